"""Timing, agreement and the table."""

import gc
import os
import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

SECONDS_EACH = 0.6


class Job(NamedTuple):
    """`make` gives our call and the peers' by name. Each call returns the numbers to agree on."""

    name: str
    make: Callable
    target: float = 2.0
    tolerance: float | None = 1e-6  # None where the peer does other work, and only sets the scale


class Measured(NamedTuple):
    """What a call returns if it has measured itself."""

    amount: float
    answer: object = 0.0
    unit: str = "s"


class Deferred:
    """An answer that is put in order only when it is compared, outside the timing."""

    def __init__(self, arrange):
        self._arrange = arrange

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._arrange(), dtype)


def numbers(rows, columns, seed=0):
    """Correlated predictors with means far from 0, and a response that depends on half of them."""
    rng = np.random.default_rng(seed)
    common = rng.normal(size=rows)
    frame = pd.DataFrame(
        {f"x{i}": (common + rng.normal(size=rows)) * (1 + i % 4) + 10 + i for i in range(columns)}
    )
    signal = sum(frame[name] * rng.normal() for name in frame.columns[::2])
    return frame.assign(y=5 + signal + rng.normal(0, signal.std(), rows))


def with_factors(frame, **levels):
    rng = np.random.default_rng(1)
    for name, count in levels.items():
        codes = rng.integers(count, size=len(frame))
        labels = np.array([f"{name} {level:04}" for level in range(count)], dtype=object)
        frame = frame.assign(**{name: labels[codes]}, y=frame.y + rng.normal(size=count)[codes])
    return frame


def predictors(frame):
    return [name for name in frame.columns if name.startswith("x")]


def formula_of(frame):
    return f"y ~ {' + '.join(predictors(frame))}"


def measure(call):
    """The median of the calls that fit in the allowance, after one to warm up unless it is long."""
    gc.collect()
    time.sleep(0.15)  # lets the last library's threads stop spinning
    times, started = [], time.perf_counter()
    while True:
        before = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - before)
        spent = time.perf_counter() - started
        if isinstance(answer, Measured):
            return answer
        if (spent > SECONDS_EACH and len(times) > 3) or spent > 5:
            return Measured(statistics.median(times[1:] or times), answer)


def shown(measured):
    if measured.unit != "s":
        return f"{measured.amount:,.1f} {measured.unit}"
    milliseconds = measured.amount * 1000
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"


def agrees(ours, theirs, tolerance):
    if tolerance is None:
        return True
    ours, theirs = (np.ravel(np.asarray(one.answer, float)) for one in (ours, theirs))
    return np.allclose(theirs, ours, tolerance, tolerance * 1e-3, equal_nan=True)


def report(jobs):
    print("| Job | pdreg | Fastest peer | Its figure | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    disputed = []
    for job in jobs:
        call, peers = job.make()
        ours, theirs = measure(call), {name: measure(peer) for name, peer in peers.items()}
        wrong = [name for name in theirs if not agrees(ours, theirs[name], job.tolerance)]
        disputed += [f"{job.name}: {name}" for name in wrong]
        fastest = min(theirs, key=lambda name: theirs[name].amount)
        ratio = theirs[fastest].amount / ours.amount
        cells = [job.name, shown(ours), fastest + " †" * (fastest in wrong), shown(theirs[fastest])]
        ratio_text = (
            f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.2g}" if ratio < 1 else f"{ratio:.1f}"
        )
        target = f"{job.target:g}" + " **missed**" * bool(ratio < job.target)
        print(f"| {' | '.join([*cells, ratio_text, target])} |", flush=True)
    print(
        f"\n† Answers that differ from pdreg's: {'; '.join(disputed)}."
        if disputed
        else "\nAll answers agree."
    )


def hardware():
    packages = (
        "pdreg",
        "pandas",
        "numpy",
        "scipy",
        "statsmodels",
        "scikit-learn",
        "pyfixest",
        "polars-ds",
        "polars-ols",
        "abess",
        "dask",
    )
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    machine = f"{os.cpu_count()} cores, {platform.machine()}, BLAS kernel {'/'.join(kernels)}"
    return f"{machine}; Python {platform.python_version()}, {versions}"
