"""Prints the Stan back end that ran a model, and its microseconds for a log density and gradient.

Usage: python stan_gradient.py FOLDER, where FOLDER has model.stan and data.json. It needs stanli.
A model that stanli refuses needs cmdstanpy and CmdStan.
"""

import csv
import ctypes
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import stanli

# The calls are made from C, so that Python's overhead does not count against stanli.
REPEAT = """
void repeat(int (*gradient)(void *, double *, double *, double *), void *model, double *point,
            double *slope, long count) {
    double value;
    while (count--) gradient(model, point, &value, slope);
}
"""


def time_stanli(model: stanli.Model, scratch: Path) -> float:
    library = scratch / "repeat.so"
    command = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", str(library)]
    subprocess.run(command, input=REPEAT, text=True, check=True)
    repeat = ctypes.CDLL(str(library)).repeat
    repeat.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_long]
    point = numpy.random.default_rng(1).uniform(-0.1, 0.1, model.n_unconstrained)
    _, slope = model.log_prob_grad(point)
    gradient = ctypes.cast(stanli._lib.stanli_grad, ctypes.c_void_p)

    def each(count: int) -> float:
        start = time.perf_counter()
        repeat(gradient, model._m, point.ctypes.data, slope.ctypes.data, count)
        return (time.perf_counter() - start) / count

    count = int(0.05 / each(200)) + 1
    return min(each(count) for _ in range(5))


def build_cmdstan(folder: Path, scratch: Path) -> object:
    import cmdstanpy

    return cmdstanpy.CmdStanModel(
        stan_file=shutil.copy(folder / "model.stan", scratch),
        stanc_options={"O1": True},
        cpp_options={"STAN_NO_RANGE_CHECKS": True},
    )


def time_cmdstan(folder: Path, data: dict, scratch: Path) -> float:
    build_cmdstan(folder, scratch).sample(
        data=data, chains=1, seed=1, iter_sampling=4000, show_progress=False, output_dir=scratch
    )
    text = next(scratch.glob("*.csv")).read_text()
    rows = csv.DictReader(line for line in text.splitlines() if not line.startswith("#"))
    steps = sum(float(row["n_leapfrog__"]) + 1 for row in rows)
    return float(re.search(r"(\S+) seconds \(Sampling\)", text)[1]) / steps


def main(folder: Path) -> None:
    data = json.loads((folder / "data.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        try:
            model = stanli.Model(stan_file=str(folder / "model.stan"), data=data)
        except RuntimeError:
            print("CmdStan", 1e6 * time_cmdstan(folder, data, Path(scratch)))
        else:
            print("stanli", 1e6 * time_stanli(model, Path(scratch)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
