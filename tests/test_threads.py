"""Threads and Ctrl-C leave the process as it was."""

import inspect
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pdreg.dask
from pdreg import progress, threads
from pdreg.linalg import map_runs, walk
from pdreg.sources.frame import whole
from pdreg.sources.table import Table
from tests.support import forcing, random_frame


def test_threads_do_not_disturb_each_other(data):
    def job(seed):
        fit = data.sample(200, random_state=seed).reg.fit(f"y ~ poly(x, {seed % 3 + 1}) + g")
        return fit.cv().r2, fit.r2

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, range(48))) == [job(seed) for seed in range(48)]


def test_threads_can_be_the_first_to_look_up_a_fits_levels():
    rng = np.random.default_rng(0)
    units = rng.permutation(np.repeat(np.arange(20_000) * 1_000_003, 2))
    panel = pd.DataFrame({"y": rng.normal(size=len(units)), "x": rng.normal(size=len(units))})
    panel["unit"] = units
    new = [panel.head(5).copy() for _ in range(4)]
    together = threading.Barrier(len(new))

    def predict(fit, rows):
        together.wait()
        return fit.predict(rows)

    with ThreadPoolExecutor(len(new)) as pool:
        for _ in range(20):
            fit = panel.reg.fit("y ~ x | unit")
            for predicted in pool.map(predict, [fit] * len(new), new):
                assert np.allclose(predicted, fit.fitted.head(5))


def test_blas_gets_its_threads_back():
    before, frame = threadpool_info(), random_frame(40_000)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: frame.reg.fit("y ~ x + z").loo().r2, range(8)))) == 1
    assert threadpool_info()[: len(before)] == before


def test_fits_that_overlap_in_any_order_restore_the_limit():
    before, frames = threadpool_info(), [random_frame(rows) for rows in (3_000, 60_000, 400_000)]
    with ThreadPoolExecutor(3) as pool:
        for _ in range(5):
            list(pool.map(lambda frame: frame.reg.fit("y ~ x + z + v").loo(), frames))
            assert threadpool_info()[: len(before)] == before


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_a_task_of_dasks_starts_no_threads(scheduler, monkeypatch):
    asked = []

    def counting(tasks, count):
        asked.append((count, max(pool["num_threads"] for pool in blas_pools())))
        return threads.on_threads(tasks, count)

    monkeypatch.setattr(walk, "on_threads", counting)
    frame = random_frame(30_000)
    with threadpool_limits(2), forcing(True, "threads"), dask.config.set(scheduler=scheduler):
        frame.reg.fit("y ~ x + z")
        assert asked.pop() == (2, 1)
        fit = pdreg.fit(dd.from_pandas(frame, npartitions=3), "y ~ x + z", cov_type="HC1")
        assert set(asked) == {(1, 1)}
        fit.resid.compute()
        assert {count for count, _ in asked} == {1}


def blas_pools():
    return [pool for pool in threadpool_info() if pool["user_api"] == "blas"]


class Interrupter:
    """Raises KeyboardInterrupt as a function is entered, which is where Python looks for Ctrl-C."""

    def __init__(self, after):
        self.left = after

    def __call__(self, frame, event, argument):
        name = frame.f_code.co_filename
        if "threadpoolctl" in name or "pdreg" in Path(name).parts[-3:-1]:
            self.left -= 1
            if self.left == 0 and not frame.f_code.co_flags & inspect.CO_GENERATOR:
                raise KeyboardInterrupt


def test_ctrl_c_anywhere_in_a_fit():
    frame = random_frame(3_000)
    before, expected = threadpool_info(), frame.reg.fit("y ~ x + z").coef
    tracer, interrupts = sys.gettrace(), []
    for after in itertools.count(1):
        interrupter = Interrupter(after)
        sys.settrace(interrupter)
        try:
            frame.reg.fit("y ~ x + z")
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)  # as a REPL keeps it, with the frames of its traceback
        finally:
            sys.settrace(tracer)
        assert threadpool_info()[: len(before)] == before
        assert not threads._holding_limit.locked()
        assert progress._outermost.get() is None
        assert frame.reg.fit("y ~ x + z").coef.equals(expected)
        if interrupter.left > 0:
            break
    assert len(interrupts) > 100


def test_an_error_on_one_thread_stops_the_others():
    before, running = threadpool_info(), threading.active_count()

    def fail(span, run):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        map_runs(whole(Table(pd.DataFrame(index=range(10**6)))), fail, columns=10)
    assert (threadpool_info(), threading.active_count()) == (before, running)
