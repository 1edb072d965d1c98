"""Borrowing BLAS's threads for a pass over the rows.

While a pass runs threads of its own, BLAS must keep to one. Its limit belongs to the whole
process, and only the thread that set it can restore it. So one pass at a time holds the limit,
and any pass that runs beside or inside that one stays on its own thread.
"""

import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_holding_limit = threading.Lock()


@functools.cache
def _blas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def with_one_blas_thread(work: Callable[[int], T]) -> T:
    """Call `work` with the number of threads that it may use: as many as BLAS had."""
    if not _holding_limit.acquire(blocking=False):
        return work(1)
    try:
        threads = min((library.num_threads for library in _blas().lib_controllers), default=1)
        # The outer limit changes nothing. It restores if Ctrl-C strikes inside the inner one.
        with _blas().limit(limits=None), _blas().limit(limits=1):
            return work(threads)
    finally:
        _holding_limit.release()
