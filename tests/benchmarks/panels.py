"""Absorbed effects, from the frame to clustered p-values."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest

import pdreg
from tests.benchmarks import r
from tests.benchmarks.harness import Job, Measured
from tests.benchmarks.scale import peak

YEARS = 10


def workers(moves, count=100_000):
    """Ten years of each worker, with 23 workers to a firm. `moves` says how they change firm."""
    rng = np.random.default_rng(0)
    firms = count // 23
    worker, year = np.divmod(np.arange(count * YEARS), YEARS)
    home = rng.integers(firms, size=(count, 1))
    changes = rng.random((count, YEARS)) < 0.02
    steps = {
        "every year": rng.integers(firms, size=changes.shape),
        "rarely": changes * rng.integers(firms, size=changes.shape),
        "rarely, to a neighbour": changes * rng.choice([-2, -1, 1, 2], changes.shape),
        "along a chain": np.ones(changes.shape, int),
    }[moves]
    firm = ((home + steps.cumsum(axis=1)) % firms).ravel()
    effects = rng.normal(size=count)[worker] + rng.normal(size=firms)[firm] + 0.1 * year
    x1, x2, noise = rng.normal(size=(3, len(worker)))
    x1 += effects / 2
    columns = {"x1": x1, "x2": x2, "worker": worker, "firm": firm, "year": 2000 + year}
    return pd.DataFrame({"y": x1 + 0.05 * x2 + effects + noise, **columns})


def in_r(frame, formula):
    with tempfile.NamedTemporaryFile() as file:
        frame.to_numpy(float).T.tofile(file.name)
        script = Path(__file__).with_name("fixest.R")
        seconds, *errors = r.run(script, file.name, ",".join(frame.columns), formula, "worker")
    return Measured(seconds, errors)


def in_pyfixest(frame, formula, demeaner):
    try:
        fit = pyfixest.feols(formula, frame, vcov={"CRV1": "worker"}, demeaner=demeaner)
    except ValueError:  # it did not converge
        return Measured(np.inf, np.nan)
    return fit.tidy()["Std. Error"]


def ours(frame, formula):
    return lambda: pdreg.fit(frame, formula, cluster="worker").tidy().std_error


def absorbing(factors, moves="every year", shuffled=False):
    frame, formula = workers(moves), f"y ~ x1 + x2 | {factors}"
    if shuffled:
        frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    peers = {"pyfixest, LSMR": partial(in_pyfixest, frame, formula, pyfixest.LsmrDemeaner())}
    if moves == "every year":  # otherwise its default takes minutes to fail
        peers["pyfixest"] = partial(in_pyfixest, frame, formula, pyfixest.MapDemeaner())
    if r.has("fixest"):
        peers["R's fixest"] = partial(in_r, frame, formula)
    return ours(frame, formula), peers


def tenfold(moves, measure=None):
    formula = f"y ~ x1 + x2 | {ALL_THREE}"
    large, small = (ours(workers(moves, count), formula) for count in (1_000_000, 100_000))
    if measure:
        large, small = partial(measure, large), partial(measure, small)
    return large, {"a tenth of the rows": small}


ALL_THREE = "worker + firm + year"
# The peers stop sooner, and count three factors' degrees of freedom by a rule of thumb.
AGREEMENT = 1e-3
JOBS = [
    *(
        Job(f"absorb {name}, 1,000,000 rows", partial(absorbing, *design), target, AGREEMENT)
        for name, design, target in [
            ("100,000 units", ["worker"], 2),
            ("100,000 units and years", ["worker + year"], 2),
            ("units and years, shuffled", ["worker + year", "every year", True], 2),
            ("workers, firms and years, well mixed", [ALL_THREE], 1.5),
            ("workers, firms and years, moves rare", [ALL_THREE, "rarely"], 2.5),
            (
                "workers, firms and years, moves rare and local",
                [ALL_THREE, "rarely, to a neighbour"],
                2.5,
            ),
            ("workers, firms and years, moves along a chain", [ALL_THREE, "along a chain"], 2.5),
        ]
    ),
    Job("absorb three, well mixed, 10,000,000 rows", partial(tenfold, "every year"), 0.07, None),
    Job(
        "absorb three, local moves, 10,000,000 rows",
        partial(tenfold, "rarely, to a neighbour"),
        0.07,
        None,
    ),
    Job(
        "absorb three, memory, 10,000,000 rows",
        partial(tenfold, "every year", peak),
        0.07,
        None,
    ),
]
