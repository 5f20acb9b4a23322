"""Prints the Stan back end with the most effective draws a second on a model, and that figure.

Usage: python stan_nuts.py FOLDER, where FOLDER has model.stan and data.json. Each back end runs
four chains with its defaults on one core, and is timed without its compiling. The figure is the
least bulk effective size of any parameter, as a median over three seeds.

It needs arviz, nutpie 0.16 and stanli 0.24. A model that stanli refuses needs cmdstanpy and CmdStan.
"""

import functools
import json
import re
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import arviz
import nutpie
import stanli
from nutpie.compile_stan import CompiledStanModel

from stan_gradient import build_cmdstan

# Takes a seed, and gives the seconds spent and the draws.
Sampler = Callable[[int], tuple[float, object]]


def with_stanli(model: stanli.Model, seed: int) -> tuple[float, object]:
    start = time.perf_counter()
    fit = model.sample(seed=seed, parallel_chains=1, refresh=0)
    return time.perf_counter() - start, fit.to_arviz().posterior


def nutpie_model(folder: Path, data: dict) -> CompiledStanModel:
    """nutpie reaches stanli's gradients through the BridgeStan interface."""
    mir, name = stanli._resolve_program(str(folder / "model.stan"), None, None, None, None)
    program = {"build_id": stanli.build_id(), "mir": mir, "name": name}
    library = nutpie._lib.StanLibrary(str(stanli._runtime_lib_path()))
    payload = json.dumps({**data, "__stanli": program})
    model = nutpie._lib.StanModel(library, {}, {}, {}, 1, payload, None)
    return CompiledStanModel(code="", library=library, dims={}, _coords={}, data={}, model=model)


def with_nutpie(model: CompiledStanModel, low_rank: bool, seed: int) -> tuple[float, object]:
    sample = functools.partial(
        nutpie.sample, model, chains=4, cores=1, seed=seed, progress_bar=False,
        low_rank_modified_mass_matrix=low_rank,
    )
    # Converting its draws takes long and is no part of sampling, so the timed run skips that.
    start = time.perf_counter()
    sample(return_raw_trace=True)
    return time.perf_counter() - start, sample().posterior


def with_cmdstan(model: object, data: dict, seed: int) -> tuple[float, object]:
    with tempfile.TemporaryDirectory() as output:
        fit = model.sample(
            data=data, seed=seed, parallel_chains=1, show_progress=False, output_dir=output
        )
        text = "".join(file.read_text() for file in Path(output).glob("*.csv"))
        columns = zip(fit.column_names, fit.draws().T)
        draws = {name: values for name, values in columns if not name.endswith("__")}
    seconds = sum(map(float, re.findall(r"(\S+) seconds \(Total\)", text)))
    return seconds, arviz.from_dict(posterior=draws).posterior


def samplers(folder: Path, scratch: Path) -> dict[str, Sampler]:
    data = json.loads((folder / "data.json").read_text())
    try:
        model = stanli.Model(stan_file=str(folder / "model.stan"), data=data)
    except RuntimeError:
        return {"CmdStan": functools.partial(with_cmdstan, build_cmdstan(folder, scratch), data)}
    bridged = nutpie_model(folder, data)
    return {
        "stanli": functools.partial(with_stanli, model),
        "nutpie": functools.partial(with_nutpie, bridged, False),
        "low-rank": functools.partial(with_nutpie, bridged, True),
    }


def rate(sampler: Sampler, seed: int) -> float:
    seconds, draws = sampler(seed)
    return min(float(sizes.min()) for sizes in arviz.ess(draws).data_vars.values()) / seconds


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        rates = {
            name: statistics.median(rate(sampler, seed) for seed in (1, 2, 3))
            for name, sampler in samplers(folder, Path(scratch)).items()
        }
    best = max(rates, key=rates.get)
    print(best, rates[best])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
