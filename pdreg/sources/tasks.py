"""One pass over a Dask frame: a summary of each partition, merged in a tree on the workers.

Functions and summaries travel as our own pickles, since they may hold what Dask's cannot, such
as patsy's contrasts. A `PdregError` travels as a summary too. So the faulty rows of all the
partitions are counted, and the user gets the error that pandas would have given.
"""

import copy
import functools
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask
import pandas as pd
from dask.callbacks import Callback
from distributed import Client, as_completed, futures_of

from pdreg.errors import PdregError, RowsError, quiet
from pdreg.pickling import portable
from pdreg.progress import Progress
from pdreg.sources.columns import Series
from pdreg.sources.tuning import MERGE_FAN_IN
from pdreg.threads import as_worker, with_one_blas_thread

type DaskFrame = Any  # Dask is only partly annotated
type Task = Any
type Job[T] = Callable[[pd.DataFrame, int], T]  # of a partition and its number


def summary_tasks(frame: DaskFrame, job: Job[object]) -> list[Task]:
    """A summary for each partition. Fused with its read, so that no partition waits in memory."""
    summarise = functools.partial(_summary, portable(job))
    summaries = frame.map_partitions(summarise, meta=(None, object), enforce_metadata=False)
    return list(summaries.to_delayed())


def merged[T](tasks: Sequence[Task], merge: Callable[[T, T], T]) -> T:
    """Compute the summaries, and merge them in the order of their partitions."""
    # Workers that are threads of this process share its BLAS. A cluster limits its own.
    return with_one_blas_thread(lambda _: _merged_in_a_tree(tasks, merge))


def _merged_in_a_tree[T](tasks: Sequence[Task], merge: Callable[[T, T], T]) -> T:
    merge_task = functools.partial(dask.delayed(_merge), portable(merge))

    def next_level(level: Sequence[Task]) -> list[Task]:
        starts = range(0, len(level), MERGE_FAN_IN)
        return [merge_task(*level[start : start + MERGE_FAN_IN]) for start in starts]

    level = next_level(tasks)
    if len(level) > 1:
        level = _computed_with_progress(level)
    while len(level) > 1:
        level = next_level(level)
    summary: T = _raising(_unpacked(level[0].compute()))
    return summary


def result_of(job: bytes, *arguments: object) -> object:
    """What a pickled job gives."""
    return _raising(_run(job, *arguments))


@quiet
def _run(job: bytes, *arguments: object) -> object:
    """The job's result, or its error without the causes, which may not pickle."""
    try:
        return as_worker(functools.partial(pickle.loads(job), *arguments))
    except PdregError as error:
        return copy.copy(error)


def _raising[T](result: T) -> T:
    if isinstance(result, PdregError):
        raise result
    return result


def _summary(job: bytes, partition: pd.DataFrame, partition_info: Mapping[str, int]) -> Series:
    return _packed(_run(job, partition, partition_info["number"]))


def _packed(summary: object) -> Series:
    """A summary in the form of a partition."""
    return pd.Series([portable(summary)], dtype=object)


def _unpacked(packed: Series) -> Any:
    return pickle.loads(packed.iloc[0])


@quiet
def _merge(merge: bytes, *packed: Series) -> Series:
    summaries = list(map(_unpacked, packed))
    errors = [summary for summary in summaries if isinstance(summary, PdregError)]
    if errors:
        return _packed(functools.reduce(_merge_errors, errors))
    try:
        return _packed(functools.reduce(pickle.loads(merge), summaries))
    except PdregError as error:
        return _packed(error)


def _merge_errors(first: PdregError, second: PdregError) -> PdregError:
    return first.merged(second) if isinstance(first, RowsError) else first


def _computed_with_progress(tasks: list[Task]) -> list[Task]:
    """The tasks, computed. A local scheduler calls back as it goes; a cluster gives futures."""
    keys = {task.key for task in tasks}
    with Progress("Reading partitions", len(tasks)) as progress:

        def count(key: object, *details: object) -> None:
            if key in keys:
                progress.advance()

        # A callback is the hooks start, start_state, pretask, posttask and finish. It is passed
        # to this one computation, since `with Callback()` would apply to those of every thread.
        callbacks = [*Callback.active, (None, None, None, count, None)]
        is_local = _is_local(dask.base.get_scheduler(collections=tasks))
        done = dask.persist(*tasks, callbacks=callbacks) if is_local else dask.persist(*tasks)
        futures = futures_of(done)
        if futures:
            for _ in as_completed(futures, loop=futures[0].client.loop):
                progress.advance()
    return list(done)


def _is_local(scheduler: object) -> bool:
    return not isinstance(getattr(scheduler, "__self__", None), Client)
