"""A Dask frame as a source: steps are noted, and each pass runs them on the workers.

`Source`, in `rows.py`, says what each method is for, and `tasks.py` runs a pass.
"""

import operator
import pickle
import zlib
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, RowsError
from pdreg.pickling import portable
from pdreg.rows import Rows, Source, held_name, is_held
from pdreg.sources.alignment import beside
from pdreg.sources.columns import Series
from pdreg.sources.frame import to_pandas, whole
from pdreg.sources.per_row import column_named
from pdreg.sources.table import Table, names_of, repeated_column, unknown_column
from pdreg.sources.tasks import DaskFrame, merged, summary_tasks
from pdreg.sources.tuning import LANDMARK_ROWS


class _Mark(NamedTuple):
    """What a partition is known by."""

    rows: int
    checksum: int  # of a few spaced rows


class Numbering(NamedTuple):
    """The step that tells each partition how many rows come before it.

    A position decides a row's fold, so rows that moved between two passes would be scored by a
    fit that had seen them. Each pass therefore checks that the partition is as it was counted.
    """

    offsets: list[int]
    names: tuple[str, ...]  # the columns that the marks are of
    marks: list[_Mark]

    def applied_to(self, rows: Rows, number: int) -> Rows:
        if number >= len(self.marks) or _mark(self.names, rows) != self.marks[number]:
            raise PdregError(
                "The Dask frame's rows change, or change their order, from one computation to the "
                "next, as after a shuffle. Call .persist() on it, and fit again."
            )
        return replace(rows, offset=self.offsets[number])


def _mark(names: Sequence[str], rows: Rows) -> _Mark:
    spaced = rows.table.take(np.arange(0, rows.size, rows.size // LANDMARK_ROWS + 1))
    cells = [cell for name in names for cell in spaced[name].tolist()]
    values = repr([cell for cell in cells if pd.api.types.is_scalar(cell)])  # which has no address
    return _Mark(len(rows), zlib.crc32(values.encode()))


Step = Callable[[Rows], Rows] | Numbering


@dataclass
class PartitionedSource:
    frame: DaskFrame
    read: tuple[str, ...] = ()  # the columns that a pass loads
    steps: tuple[Step, ...] = ()
    is_narrowed: bool = False
    partitioned: bool = True

    def __reduce__(self) -> tuple[object, ...]:
        is_narrowed = self.is_narrowed or len(self.read) < len(self.frame.columns)
        return _unpickled, (portable((self._projected(), self.read, self.steps, is_narrowed)),)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in names_of(self.frame.columns) if not is_held(name))

    def reading(self, names: Collection[str]) -> PartitionedSource:
        known = names_of(self.frame.columns)
        for name in names:
            if name not in known:
                raise unknown_column(name, self.names)
            if known.count(name) > 1:
                raise repeated_column(name)
        return replace(self, read=tuple(dict.fromkeys([*self.read, *names])))

    def narrowed(self, names: Collection[str], variables: Collection[str]) -> PartitionedSource:
        return self  # its steps may read columns of other models that chose the rows

    def assuming_complete(self) -> PartitionedSource:
        return self  # a second attempt would read everything again

    def with_own_copy(self, names: Collection[str]) -> PartitionedSource:
        return self  # it holds no rows

    def restarted(self) -> PartitionedSource:
        return PartitionedSource(self.frame, is_narrowed=self.is_narrowed)

    def with_row_option(self, argument: object, role: str) -> tuple[PartitionedSource, str]:
        known = names_of(self.frame.columns)
        if isinstance(argument, dd.Series):
            held = held_name(role, known)
            frame = self.frame.assign(**{held: argument})
            return replace(self, frame=frame).reading([held]), held
        name = column_named(argument, role, known)
        if name is None:
            raise PdregError(f"On a Dask frame, {role}= must be a column's name or a Dask Series.")
        return self.reading([name]), name

    def derive(self, step: Step) -> PartitionedSource:
        return replace(self, steps=(*self.steps, step))

    def numbered(self) -> tuple[PartitionedSource, int]:
        names = self.read
        marks = self.reduce(lambda rows: [_mark(names, rows)])
        offsets = [0, *accumulate(mark.rows for mark in marks)]
        return self.derive(Numbering(offsets, names, marks)), offsets[-1]

    def reduce[T](
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        job = partial(_on_rows, self.steps, summarise)
        return merged(summary_tasks(self._projected(), job), merge)

    def first[T](self, summarise: Callable[[Rows], T]) -> T:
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

    def paired[T](self, other: Source, summarise: Callable[[Rows, Rows], T]) -> T:
        if not (isinstance(other, PartitionedSource) and _is_same(self.frame, other.frame)):
            raise PdregError(
                "On Dask, two fits can be tested only if both are of one frame. Refit them."
            )
        job = partial(_on_both, self.steps, other.steps, summarise)
        summary: T = merged(summary_tasks(self.reading(other.read)._projected(), job), operator.add)
        return summary

    def per_row(self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]) -> DaskFrame:
        as_pandas = partial(_as_pandas, compute, names)
        meta = as_pandas(whole(Table(dd.utils.make_meta(self.frame))))
        # Dask may cut the frame otherwise than for the pass that numbered it, so it counts again.
        totals: list[DaskFrame] = []
        for place, step in enumerate(self.steps):
            if isinstance(step, Numbering):
                mark = partial(_on_counted_rows, self.steps[:place], _is_used)
                is_used = beside(self.frame, self._labels, mark, totals, ("used", int))
                totals.append(is_used.cumsum())
        job = partial(_on_counted_rows, self.steps, as_pandas)
        return beside(self.frame, self._labels, job, totals, meta)

    @property
    def _labels(self) -> list[Hashable]:
        """The frame's own labels of the columns that a pass loads."""
        named = zip(self.frame.columns, names_of(self.frame.columns), strict=True)
        return [label for label, name in named if name in self.read]

    def _projected(self) -> DaskFrame:
        return self.frame[self._labels]


def _unpickled(state: bytes) -> PartitionedSource:
    return PartitionedSource(*pickle.loads(state))


def _is_same(first: DaskFrame, second: DaskFrame) -> bool:
    return bool(dask.base.tokenize(first) == dask.base.tokenize(second))


def _first_with_rows[T](first: tuple[int, T], second: tuple[int, T]) -> tuple[int, T]:
    count, _ = first
    return first if count else second


def _rows(steps: Sequence[Step], partition: pd.DataFrame, number: int) -> Rows:
    rows = whole(Table(partition))
    for step in steps:
        rows = step.applied_to(rows, number) if isinstance(step, Numbering) else step(rows)
    return rows


def _on_rows[T](
    steps: Sequence[Step], compute: Callable[[Rows], T], partition: pd.DataFrame, number: int
) -> T:
    return compute(_rows(steps, partition, number))


def _on_counted_rows[T](
    steps: Sequence[Step], compute: Callable[[Rows], T], partition: pd.DataFrame, *totals: Series
) -> T:
    """For each numbering, a total holds how many rows are in use up to each of the partition's."""
    rows = whole(Table(partition))
    remaining = list(totals)
    for step in steps:
        if not isinstance(step, Numbering):
            rows = step(rows)
        elif len(total := remaining.pop(0)):
            rows = replace(rows, offset=int(total.iloc[-1]) - len(rows))
    return compute(rows)


def _is_used(rows: Rows) -> Series:
    """How often each of the partition's rows is in use: once at most, unless it is written out."""
    frame, chosen = rows.table.frame, rows.table.chosen
    used = rows.positions if chosen is None else chosen[rows.at]
    return pd.Series(np.bincount(used, minlength=len(frame)), frame.index, name="used")


def _on_both[T](
    first: Sequence[Step],
    second: Sequence[Step],
    compute: Callable[[Rows, Rows], T],
    partition: pd.DataFrame,
    number: int,
) -> T:
    return compute(_rows(first, partition, number), _rows(second, partition, number))


def _as_pandas(
    compute: Callable[[Rows], Array], names: str | tuple[str, ...], rows: Rows
) -> Series | pd.DataFrame:
    if len(rows):
        return to_pandas(rows, compute(rows), names)
    shape = (0,) if isinstance(names, str) else (len(names), 0)
    return to_pandas(rows, np.empty(shape), names)
