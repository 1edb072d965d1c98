"""A Dask frame as a source: steps are noted, and each pass runs them on the workers."""

import copy
import operator
import pickle
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback
from distributed import as_completed, futures_of

from pdreg.arrays import Array
from pdreg.errors import PdregError, RowsError, quiet
from pdreg.pickling import portable
from pdreg.progress import Progress
from pdreg.rows import Rows, held_name, is_held
from pdreg.sources.frame import column_named, to_pandas, whole
from pdreg.sources.table import Table, names_of, repeated_column, unknown_column

T = TypeVar("T")
Step = Callable[[Rows], Rows] | list[int]  # a function, or each partition's offset
_FAN_IN = 8


@dataclass
class PartitionedSource:
    frame: Any
    read: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    is_narrowed: bool = False
    partitioned: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        narrowed = self.is_narrowed or len(self.read) < len(self.frame.columns)
        return _restored, (
            self._projected().optimize(),
            self.read,
            portable(self.steps),
            narrowed,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in names_of(self.frame) if not is_held(name))

    def reading(self, names: Collection[str]) -> "PartitionedSource":
        known = names_of(self.frame)
        for name in names:
            if known.count(name) != 1:
                raise repeated_column(name) if name in known else unknown_column(name, self.names)
        read = tuple(dict.fromkeys([*self.read, *names]))
        return self if read == self.read else replace(self, read=read)

    def narrowed(self, names: Collection[str], factors: Collection[str]) -> "PartitionedSource":
        return self  # its steps may read columns of other models that chose the rows

    def assuming_complete(self) -> "PartitionedSource":
        return self  # a second attempt would read everything again

    def with_own_copy(self, names: Collection[str]) -> "PartitionedSource":
        return self  # it holds no rows

    def restarted(self) -> "PartitionedSource":
        return PartitionedSource(self.frame, is_narrowed=self.is_narrowed)

    def with_row_option(self, argument: Any, role: str) -> tuple["PartitionedSource", str]:
        source, name = self, held_name(role, names_of(self.frame))
        if isinstance(argument, dd.Series):
            source = replace(self, frame=self.frame.assign(**{name: argument}))
        elif (named := column_named(argument, role, names_of(self.frame))) is not None:
            name = named
        else:
            raise PdregError(f"On a Dask frame, {role}= must be a column's name or a Dask Series.")
        return source.reading([name]), name

    def derive(self, step: Step) -> "PartitionedSource":
        return replace(self, steps=(*self.steps, step))

    def numbered(self) -> tuple["PartitionedSource", int]:
        offsets = [0, *accumulate(self.reduce(lambda rows: [len(rows)]))]
        return self.derive(offsets), offsets[-1]

    def reduce(
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        result: T = _merged_tree(self._tasks(partial(_on_rows, self.steps, summarise)), merge)
        return result

    def first(self, summarise: Callable[[Rows], T]) -> T:
        tasks = self._tasks(
            partial(_on_rows, self.steps, lambda rows: (len(rows), summarise(rows)))
        )
        for start in (
            2**power - 1 for power in range(len(tasks).bit_length())
        ):  # ever more at once
            try:
                count, summary = _merged_tree(
                    tasks[start : 2 * start + 1], lambda a, b: a if a[0] else b
                )
            except RowsError:
                self.reduce(len)  # raises it for the rows of all the partitions
                raise
            if count:
                break
        result: T = summary
        return result

    def paired(self, other: Any, summarise: Callable[[Rows, Rows], T]) -> T:
        if not other.partitioned or dask.base.tokenize(self.frame) != dask.base.tokenize(
            other.frame
        ):
            raise PdregError(
                "On Dask, two fits can be tested only if both are of one frame. Refit them."
            )
        mine, theirs = self.steps, other.steps

        def both(partition: pd.DataFrame, number: int) -> T:
            return summarise(_rows(mine, partition, number), _rows(theirs, partition, number))

        result: T = _merged_tree(self.reading(other.read)._tasks(both), operator.add)
        return result

    def per_row(self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]) -> Any:
        job = portable(partial(_on_rows, self.steps, partial(_as_pandas, compute, names)))
        meta = _as_pandas(compute, names, whole(Table(dd.utils.make_meta(self.frame))))
        if not any(
            isinstance(step, list) for step in self.steps
        ):  # it stays aligned with the frame
            return self._projected().map_partitions(partial(_values, job), meta=meta)
        # Cut as for the pass that counted the offsets, and beyond the optimiser's reach after that.
        values = (
            self._projected().map_partitions(partial(_numbered_values, job), meta=meta).optimize()
        )
        return dd.from_delayed(values.to_delayed(), meta=meta, divisions=values.divisions)

    def _projected(self) -> Any:
        return self.frame[[label for label in self.frame.columns if str(label) in self.read]]

    def _tasks(self, job: Callable[[pd.DataFrame, int], Any]) -> list[Any]:
        """A summary for each partition. Fused with its read, so that none waits in memory."""
        summaries = self._projected().map_partitions(
            partial(_summary, portable(job)), meta=(None, object), enforce_metadata=False
        )
        return list(summaries.to_delayed())


def _restored(frame: Any, read: tuple[str, ...], steps: bytes, narrowed: bool) -> PartitionedSource:
    return PartitionedSource(frame, read, pickle.loads(steps), narrowed)


def _rows(steps: Sequence[Step], partition: pd.DataFrame, number: int) -> Rows:
    rows = whole(Table(partition))
    for step in steps:
        rows = replace(rows, offset=step[number]) if isinstance(step, list) else step(rows)
    return rows


def _on_rows(
    steps: Sequence[Step], compute: Callable[[Rows], T], partition: pd.DataFrame, number: int
) -> T:
    return compute(_rows(steps, partition, number))


def _as_pandas(compute: Callable[[Rows], Array], names: str | tuple[str, ...], rows: Rows) -> Any:
    nothing = np.empty(0 if isinstance(names, str) else (len(names), 0))
    return to_pandas(rows, compute(rows) if len(rows) else nothing, names)


@quiet
def _run(job: bytes, partition: pd.DataFrame, number: int) -> Any:
    """The job's result, or its error without the causes, which may not pickle."""
    try:
        return pickle.loads(job)(partition, number)
    except PdregError as error:
        return copy.copy(error)


def _values(job: bytes, partition: pd.DataFrame, number: int = 0) -> Any:
    result = _run(job, partition, number)
    if isinstance(result, PdregError):
        raise result
    return result


def _numbered_values(job: bytes, partition: pd.DataFrame, partition_info: Any = None) -> Any:
    return _values(job, partition, partition_info["number"])


def _summary(job: bytes, partition: pd.DataFrame, partition_info: Any = None) -> "pd.Series[Any]":
    return _packed(_run(job, partition, partition_info["number"]))


def _packed(summary: Any) -> "pd.Series[Any]":
    """A summary as a partition: our own pickle, since it may hold what Dask's cannot."""
    return pd.Series([portable(summary)], dtype=object)


@quiet
def _merge(merge: bytes, *packed: "pd.Series[Any]") -> "pd.Series[Any]":
    summaries = [pickle.loads(one.iloc[0]) for one in packed]
    if errors := [summary for summary in summaries if isinstance(summary, PdregError)]:
        first = errors[0]
        return _packed(
            reduce(RowsError.merged, errors[1:], first) if isinstance(first, RowsError) else first
        )
    try:
        return _packed(reduce(pickle.loads(merge), summaries))
    except PdregError as error:
        return _packed(error)


def _merged_tree(tasks: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    node = partial(dask.delayed(_merge), portable(merge))

    def merged(level: Sequence[Any]) -> list[Any]:
        return [node(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]

    level = _with_progress(merged(tasks)) if len(tasks) > _FAN_IN else merged(tasks)
    while len(level) > 1:
        level = merged(level)
    result = pickle.loads(level[0].compute().iloc[0])
    if isinstance(result, PdregError):
        raise result
    return result


def _with_progress(tasks: list[Any]) -> list[Any]:
    """The tasks, computed. A local scheduler calls back as it goes; a cluster gives futures."""
    keys = {task.key for task in tasks}
    with Progress("Reading partitions", len(tasks)) as progress:
        with Callback(posttask=lambda key, *_: progress.advance(key in keys)):
            done = list(dask.persist(*tasks))
        futures = futures_of(done)
        for _ in as_completed(futures, loop=futures[0].client.loop) if futures else ():
            progress.advance()
    return done
