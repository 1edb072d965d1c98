"""A Dask frame as a source: steps are noted, and each pass runs them on the workers.

`Source`, in `rows.py`, says what each method is for, and `tasks.py` runs a pass.
"""

import operator
import pickle
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, RowsError
from pdreg.pickling import portable
from pdreg.rows import Rows, Source, held_name, is_held
from pdreg.sources.columns import Series
from pdreg.sources.frame import to_pandas, whole
from pdreg.sources.per_row import column_named
from pdreg.sources.table import Table, names_of, repeated_column, unknown_column
from pdreg.sources.tasks import DaskFrame, merged, numbered_result_of, result_of, summary_tasks

T = TypeVar("T")


class Numbering(NamedTuple):
    """The step that tells each partition how many rows come before it."""

    offsets: list[int]


Step = Callable[[Rows], Rows] | Numbering


@dataclass
class PartitionedSource:
    frame: DaskFrame
    read: tuple[str, ...] = ()  # the columns that a pass loads
    steps: tuple[Step, ...] = ()
    is_narrowed: bool = False
    partitioned: bool = True

    def __reduce__(self) -> tuple[object, ...]:
        frame = self._projected().optimize()
        is_narrowed = self.is_narrowed or len(self.read) < len(self.frame.columns)
        return _unpickled, (frame, self.read, portable(self.steps), is_narrowed)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in names_of(self.frame.columns) if not is_held(name))

    def reading(self, names: Collection[str]) -> "PartitionedSource":
        known = names_of(self.frame.columns)
        for name in names:
            if name not in known:
                raise unknown_column(name, self.names)
            if known.count(name) > 1:
                raise repeated_column(name)
        return replace(self, read=tuple(dict.fromkeys([*self.read, *names])))

    def narrowed(self, names: Collection[str], variables: Collection[str]) -> "PartitionedSource":
        return self  # its steps may read columns of other models that chose the rows

    def assuming_complete(self) -> "PartitionedSource":
        return self  # a second attempt would read everything again

    def with_own_copy(self, names: Collection[str]) -> "PartitionedSource":
        return self  # it holds no rows

    def restarted(self) -> "PartitionedSource":
        return PartitionedSource(self.frame, is_narrowed=self.is_narrowed)

    def with_row_option(self, argument: object, role: str) -> tuple["PartitionedSource", str]:
        known = names_of(self.frame.columns)
        if isinstance(argument, dd.Series):
            held = held_name(role, known)
            frame = self.frame.assign(**{held: argument})
            return replace(self, frame=frame).reading([held]), held
        name = column_named(argument, role, known)
        if name is None:
            raise PdregError(f"On a Dask frame, {role}= must be a column's name or a Dask Series.")
        return self.reading([name]), name

    def derive(self, step: Step) -> "PartitionedSource":
        return replace(self, steps=(*self.steps, step))

    def numbered(self) -> tuple["PartitionedSource", int]:
        counts = self.reduce(lambda rows: [len(rows)])
        offsets = [0, *accumulate(counts)]
        return self.derive(Numbering(offsets)), offsets[-1]

    def reduce(
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        job = partial(_on_rows, self.steps, summarise)
        return merged(summary_tasks(self._projected(), job), merge)

    def first(self, summarise: Callable[[Rows], T]) -> T:
        job = partial(_on_rows, self.steps, lambda rows: (len(rows), summarise(rows)))
        tasks = summary_tasks(self._projected(), job)
        batch = 1  # it doubles, so that a long run of empty partitions takes few computations
        summary: T
        while True:
            try:
                count, summary = merged(tasks[:batch], _first_with_rows)
            except RowsError:
                self.reduce(len)  # raises it for the rows of all the partitions
                raise
            tasks = tasks[batch:]
            if count or not tasks:
                return summary
            batch *= 2

    def paired(self, other: Source, summarise: Callable[[Rows, Rows], T]) -> T:
        if not (isinstance(other, PartitionedSource) and _is_same(self.frame, other.frame)):
            raise PdregError(
                "On Dask, two fits can be tested only if both are of one frame. Refit them."
            )
        job = partial(_on_both, self.steps, other.steps, summarise)
        summary: T = merged(summary_tasks(self.reading(other.read)._projected(), job), operator.add)
        return summary

    def per_row(self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]) -> DaskFrame:
        as_pandas = partial(_as_pandas, compute, names)
        job = portable(partial(_on_rows, self.steps, as_pandas))
        meta = as_pandas(whole(Table(dd.utils.make_meta(self.frame))))
        frame = self._projected()
        if not any(isinstance(step, Numbering) for step in self.steps):
            return frame.map_partitions(partial(result_of, job), meta=meta)  # aligned with it
        # Cut as for the pass that counted the offsets, and beyond the optimiser's reach after that.
        values = frame.map_partitions(partial(numbered_result_of, job), meta=meta).optimize()
        return dd.from_delayed(values.to_delayed(), meta=meta, divisions=values.divisions)

    def _projected(self) -> DaskFrame:
        return self.frame[[label for label in self.frame.columns if str(label) in self.read]]


def _unpickled(
    frame: DaskFrame, read: tuple[str, ...], steps: bytes, is_narrowed: bool
) -> PartitionedSource:
    return PartitionedSource(frame, read, pickle.loads(steps), is_narrowed)


def _is_same(first: DaskFrame, second: DaskFrame) -> bool:
    return bool(dask.base.tokenize(first) == dask.base.tokenize(second))


def _first_with_rows(first: tuple[int, T], second: tuple[int, T]) -> tuple[int, T]:
    count, _ = first
    return first if count else second


def _rows(steps: Sequence[Step], partition: pd.DataFrame, number: int) -> Rows:
    rows = whole(Table(partition))
    for step in steps:
        if isinstance(step, Numbering):
            rows = replace(rows, offset=step.offsets[number])
        else:
            rows = step(rows)
    return rows


def _on_rows(
    steps: Sequence[Step], compute: Callable[[Rows], T], partition: pd.DataFrame, number: int
) -> T:
    return compute(_rows(steps, partition, number))


def _on_both(
    first: Sequence[Step],
    second: Sequence[Step],
    compute: Callable[[Rows, Rows], T],
    partition: pd.DataFrame,
    number: int,
) -> T:
    return compute(_rows(first, partition, number), _rows(second, partition, number))


def _as_pandas(
    compute: Callable[[Rows], Array], names: str | tuple[str, ...], rows: Rows
) -> "Series | pd.DataFrame":
    if len(rows):
        return to_pandas(rows, compute(rows), names)
    shape = (0,) if isinstance(names, str) else (len(names), 0)
    return to_pandas(rows, np.empty(shape), names)
