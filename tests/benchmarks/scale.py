"""Memory, growth with the number of rows, and Dask."""

import atexit
import functools
import gc
import os
import shutil
import statistics
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import Job, Measured, formula_of, numbers, with_factors

MILLION = 1_000_000


def peak(call):
    tracemalloc.start()
    call()
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Measured(extra / 1e6, unit="MB")


def memory():
    frame = numbers(4 * MILLION, 10)
    size = Measured(frame.memory_usage().sum() / 1e6, unit="MB")
    return lambda: peak(lambda: frame.reg.fit(formula_of(frame)).tidy()), {
        "the input": lambda: size
    }


def analysis(frame):
    fit = frame.reg.fit(f"{formula_of(frame)} + g", cov_type="HC3")
    return (
        fit.cv(),
        fit.loo(),
        fit.anova(),
        fit.augment(),
        fit.diagnostics(),
        frame.reg.select(fit.formula),
    )


def growth(of_memory):
    large = with_factors(numbers(10 * MILLION, 10), g=50)
    small = large[:MILLION].copy()
    if of_memory:
        tenfold = Measured(10 * peak(partial(analysis, small)).amount, unit="MB")
        return partial(peak, partial(analysis, large)), {"10 times a tenth": lambda: tenfold}
    return partial(analysis, large), {
        "10 times a tenth": lambda: [bool(analysis(small)) for _ in range(10)]
    }


@functools.cache
def parquet_files():
    """100 files of a million rows, and a cluster of two workers with 1 GB each."""
    from distributed import Client

    import pdreg.dask  # noqa: F401

    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    for seed in range(100):
        numbers(MILLION, 10, seed).to_parquet(folder / f"{seed:03}.parquet")
    os.sync()  # or the disk is still busy while the first job runs
    client = Client(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    atexit.register(client.close)
    return sorted(map(str, folder.iterdir()))


def settle():
    gc.enable()
    gc.collect()
    time.sleep(1)  # or the scheduler still has the last result


def median_of_three(call):
    return Measured(statistics.median(timeit.repeat(call, settle, number=1, repeat=3)))


def on_dask(peer):
    import dask.dataframe as dd

    whole, tenth = dd.read_parquet(parquet_files()), dd.read_parquet(parquet_files()[:10])
    whole.reg.fit("y ~ .")  # the workers import pdreg, and the files come into the page cache
    others = {
        "reading and summing": lambda: whole.sum().compute(),
        "10 times a tenth": lambda: [tenth.reg.fit("y ~ .") for _ in range(10)],
    }
    return partial(median_of_three, lambda: whole.reg.fit("y ~ .")), {
        peer: partial(median_of_three, others[peer])
    }


JOBS = [
    Job("extra peak memory of a fit, 4,000,000 by 10", memory, 4),
    Job("growth in time: a whole analysis of 10,000,000 rows", partial(growth, False), 0.8, None),
    Job("growth in memory: the same", partial(growth, True), 0.8, None),
]
DASK_JOBS = [
    Job("Dask, 100,000,000 by 10 of Parquet", partial(on_dask, "reading and summing"), 0.67, None),
    Job("Dask, growth in time", partial(on_dask, "10 times a tenth"), 0.8, None),
]
