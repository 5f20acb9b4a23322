"""Prints a Stan model's log density, without a Jacobian, at each row of a JSON matrix.

Usage: python stan_density.py FOLDER POINTS, where FOLDER has model.stan and data.json.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy
import stanli

# stanli always adds the Jacobian, so the parameters are declared again without their constraints.
PLAIN_TYPES = {
    r"<(lower|upper)=[^>]*>": "",
    r"\bordered\[": "vector[",
    r"\bcholesky_factor_corr\[(\w+)\]": r"matrix[\1, \1]",
}

folder, points = map(Path, sys.argv[1:])
code = (folder / "model.stan").read_text()
for constrained, plain in PLAIN_TYPES.items():
    code = re.sub(constrained, plain, code)
with tempfile.TemporaryDirectory() as scratch:
    source = Path(scratch) / "model.stan"
    source.write_text(code)
    model = stanli.Model(stan_file=str(source), data=json.loads((folder / "data.json").read_text()))
print(*(model.log_prob_grad(numpy.array(at, float))[0] for at in json.loads(points.read_text())))
