"""The threads of a pass over the rows, which it borrows from BLAS.

While a pass runs threads of its own, BLAS must keep to one. Its limit belongs to the whole
process, and only the thread that set it can restore it. So one pass at a time holds the limit,
and any pass that runs beside or inside that one stays on its own thread. So does a pass in a task
of Dask's, whose workers have the cores already.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

lazy from threadpoolctl import ThreadpoolController

from pdreg.errors import quiet
from pdreg.progress import Progress

_holding_limit = threading.Lock()
_is_worker = ContextVar("is_worker", default=False)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def blas_kernels() -> frozenset[str | None]:
    """The processor that each loaded BLAS has chosen its routines for; None if it does not say."""
    return frozenset([pool.get("architecture") for pool in _blas().info()] or [None])


def with_one_blas_thread[T](work: Callable[[int], T]) -> T:
    """Call `work` with the number of threads that it may use: as many as BLAS had."""
    if not _holding_limit.acquire(blocking=False):
        return work(1)
    try:
        return _within_limit(work)
    finally:
        _holding_limit.release()


def _within_limit[T](work: Callable[[int], T]) -> T:
    libraries = _blas().lib_controllers
    before = [library.num_threads for library in libraries]
    try:
        with _blas().limit(limits=1):
            return work(1 if _is_worker.get() else min(before, default=1))
    except BaseException:  # Ctrl-C may have struck while the limit was being set or lifted
        for library, threads in zip(libraries, before, strict=True):
            library.set_num_threads(threads)
        with _blas().limit(limits=None):  # its end gives up this thread's claim on the limit
            raise


def as_worker[T](work: Callable[[], T]) -> T:
    """Call `work` as one of several tasks that a scheduler runs at once."""
    token = _is_worker.set(True)
    try:
        return work()
    finally:
        _is_worker.reset(token)


def on_threads[T](tasks: Sequence[Callable[[], T]], threads: int) -> list[T]:
    """The tasks' results, in order. The caller's own thread is one of those that work."""
    if len(tasks) == 1:
        return [tasks[0]()]
    waiting = deque(enumerate(tasks))
    results: dict[int, T] = {}

    def work(report: Callable[[], None] = lambda: None) -> None:
        try:
            while (task := _next_of(waiting)) is not None:
                results[task[0]] = task[1]()
                report()
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    with Progress("Reading rows", len(tasks)) as progress, ThreadPoolExecutor(threads) as pool:
        helpers = [pool.submit(quiet(work)) for _ in range(min(threads, len(tasks)) - 1)]
        work(lambda: progress.reach(len(results)))
        for helper in helpers:
            helper.result()
    return [results[number] for number in range(len(tasks))]


def _next_of[T](waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
