"""What a model says, with the fit included.

marginaleffects needs polars below 2, so it runs in the Python that MARGINALEFFECTS_PYTHON names.
"""

import os
import subprocess
import tempfile
from functools import partial

import numpy as np
import pingouin

from tests.benchmarks.harness import Job, Measured, formula_of, numbers, predictors, with_factors

CURVED = "y ~ x0 * g + x1 + I(x1**2) + x2 * x3 + np.log(x4)"
THEIR_PYTHON = os.environ.get("MARGINALEFFECTS_PYTHON")
THEIR_PROGRAM = """
import sys, timeit
import marginaleffects, numpy as np, pandas as pd, statsmodels.formula.api as smf
frame = pd.read_csv(sys.argv[1], dtype={"g": "category"})
def slopes():
    return marginaleffects.avg_slopes(smf.ols(sys.argv[2], frame).fit())
table = slopes().to_pandas()
print(np.median(timeit.repeat(slopes, number=1, repeat=3)), *table.estimate.sort_values())
"""


def curved(rows):
    frame = with_factors(numbers(rows, 5), g=4)
    return frame.assign(x4=frame.x4.abs())


def our_slopes(frame):
    return lambda: np.sort(frame.reg.fit(CURVED).slopes().estimate)


def by_marginaleffects(frame):
    with tempfile.NamedTemporaryFile() as file:
        frame.to_csv(file.name, index=False)
        command = [THEIR_PYTHON, "-c", THEIR_PROGRAM, file.name, CURVED]
        seconds, *estimates = map(float, subprocess.check_output(command).split())
    return Measured(seconds, estimates)


def slopes_beside_peer():
    frame = curved(30_000)
    return our_slopes(frame), {"marginaleffects": partial(by_marginaleffects, frame)}


def slopes_beside_fit():
    frame = curved(1_000_000)
    return our_slopes(frame), {"a plain fit": lambda: frame.reg.fit(CURVED).p_values}


def our_shares(frame):
    return lambda: frame.reg.fit(formula_of(frame)).importance().shapley_r2


def importance():
    frame = numbers(2_000, 12)

    def theirs():
        return pingouin.linear_regression(frame[predictors(frame)], frame.y, relimp=True).relimp[1:]

    return our_shares(frame), {"pingouin": theirs}


def many_terms():
    return our_shares(numbers(2_000, 20)), {"one second": lambda: Measured(1.0)}


JOBS = [
    *([Job("slopes, 30,000 rows", slopes_beside_peer, 15, 1e-4)] if THEIR_PYTHON else []),
    Job("slopes, 1,000,000 rows", slopes_beside_fit, 0.1, None),
    Job("importance, 12 terms", importance, 5),
    Job("importance, 20 terms", many_terms, 1, None),
]
