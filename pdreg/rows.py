"""The rows that a computation sees, and the contract by which it reaches them.

A statistic is written once, as a function of `Rows` whose results merge. A source applies it to
one pandas frame or to every partition of a Dask frame.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError

T = TypeVar("T")


class ColumnKey(NamedTuple):
    """Names one number per row: a column of one of the formula's variables, or a role."""

    name: str
    place: int = 0  # among the columns of a spline, or among repeats
    is_role: bool = False  # the name is that of an option, which a variable may have too


def role(name: str, place: int = 0) -> ColumnKey:
    """The key of numbers that say how a row is used, such as its weight or its fold."""
    return ColumnKey(name, place, is_role=True)


WEIGHT: ColumnKey = role("weights")
CLUSTER: ColumnKey = role("cluster")
POSITION: ColumnKey = role("position")


@dataclass(slots=True)
class Rows:
    """Some rows of one table. Choosing rows copies no values: only `at` changes."""

    table: Any  # the raw columns, for the layers that read them
    size: int  # rows in the table, and the length of every vector
    at: slice | Array
    values: Mapping[ColumnKey, Array]
    kinds: Mapping[str, Any]  # what the formula layer found each factor to be
    offset: int = 0  # rows in earlier partitions, once the source is numbered

    def __len__(self) -> int:
        at = self.at
        return int(at.stop - at.start) if isinstance(at, slice) else len(at)

    def __getitem__(self, vector: ColumnKey) -> Array:
        return self.values[vector][self.at]

    @property
    def weights(self) -> Array | None:
        return self[WEIGHT] if WEIGHT in self.values else None

    def weighted(self, values: Array) -> Array:
        return values * self[WEIGHT] if WEIGHT in self.values else values

    def root_weighted(self, values: Array) -> Array:
        """The values on the scale on which every row's error has the same variance."""
        return values * np.sqrt(self[WEIGHT]) if WEIGHT in self.values else values

    @property
    def positions(self) -> Array:
        """Where the rows are in the table."""
        at = self.at
        return np.arange(at.start, at.stop) if isinstance(at, slice) else at

    def among(self, mask: Array) -> Array:
        """A mask of the table's rows, cleared outside these."""
        inside = np.zeros(self.size, bool)
        inside[self.at] = mask[self.at]
        return inside

    def take(self, chosen: Array) -> "Rows":
        """The rows picked by a mask, or by positions among these rows."""
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        at = self.at
        return self._at(chosen + at.start if isinstance(at, slice) else at[chosen])

    def chunks(self, step: int) -> Iterator[tuple[slice, "Rows"]]:
        """Consecutive runs of at most `step` rows, each with its place among these rows."""
        length, at = len(self), self.at
        if 0 < length <= step:
            yield slice(0, length), self
            return
        for start in range(0, length, step):
            span = slice(start, min(start + step, length))
            if isinstance(at, slice):
                yield span, self._at(slice(at.start + span.start, at.start + span.stop))
            else:
                yield span, self._at(at[span])

    def split(self, labels: Array) -> Iterator[tuple[int, Array, "Rows"]]:
        """Each label that is not negative, with the places of its rows and those rows."""
        order = stable_order(labels)
        ordered = labels[order]
        edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
        for start, stop in pairwise(edges):
            if stop > start and ordered[start] >= 0:
                yield int(ordered[start]), order[start:stop], self.take(order[start:stop])

    def adding(self, vectors: Mapping[ColumnKey, Array]) -> "Rows":
        """These rows with more vectors, each given as one number for each of these rows."""
        values = dict(self.values)
        for vector, numbers in vectors.items():
            if isinstance(self.at, slice) and len(self) == self.size:
                values[vector] = numbers
            else:
                values[vector] = np.zeros(self.size, numbers.dtype)
                values[vector][self.at] = numbers
        return Rows(self.table, self.size, self.at, values, self.kinds, self.offset)

    def compact(self) -> "Rows":
        """These rows as a table of their own."""
        values = {vector: self[vector] for vector in self.values}
        table = self.table.take(self.positions)
        return Rows(table, len(self), slice(0, len(self)), values, self.kinds, self.offset)

    def _at(self, at: slice | Array) -> "Rows":
        return Rows(self.table, self.size, at, self.values, self.kinds, self.offset)


def stable_order(labels: Array) -> Array:
    """Positions that sort integer labels. numpy sorts 16 bits or fewer in linear time."""
    if labels.itemsize > 2 and len(labels) and labels.max() < 2**15:
        labels = labels.astype(np.int16)
    return np.argsort(labels, kind="stable")


class Source(Protocol):
    """Where rows come from."""

    partitioned: bool

    @property
    def names(self) -> tuple[str, ...]:
        """The columns, as text."""

    @property
    def is_narrowed(self) -> bool:
        """Whether pickling has left some of the frame's columns behind."""

    def reading(self, names: Collection[str]) -> Self:
        """This source, with these columns within reach too."""

    def narrowed(self, names: Collection[str], factors: Collection[str]) -> Self:
        """This source with only these columns and factors, for a pickle."""

    def assuming_complete(self) -> Self:
        """This source, searching only a sample of each float column for gaps."""

    def with_own_copy(self, names: Collection[str]) -> Self:
        """This source with these columns copied, so that no edit to an array can reach them."""

    def restarted(self) -> Self:
        """This source as it was before anything was derived from it."""

    def with_row_option(self, argument: Any, role: str) -> tuple[Self, str]:
        """This source with a per-row argument within reach, and the name to read it by."""

    def derive(self, step: Callable[[Rows], Rows]) -> Self:
        """The source whose rows are `step` of these."""

    def numbered(self) -> tuple[Self, int]:
        """This source with each partition's `offset` set, and the number of rows."""

    def reduce(
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        """One pass: summarise each partition and merge the summaries, in order."""

    def first(self, summarise: Callable[[Rows], T]) -> T:
        """The summary of the first partition that has rows."""

    def paired(self, other: Any, summarise: Callable[[Rows, Rows], T]) -> T:
        """One pass over this source and another of the same rows. The summaries are added."""

    def per_row(self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]) -> Any:
        """A Series, or a frame for several names, on the whole index and NaN at unused rows."""


def with_positions(rows: Rows) -> Rows:
    """The rows of a numbered source, each with its position among all of them."""
    return rows.adding({POSITION: np.arange(rows.offset, rows.offset + len(rows))})


def without_label(label: ColumnKey, value: int, rows: Rows) -> Rows:
    return rows.take(rows[label] != value)


def in_memory(source: Source, what: str = "This") -> Rows:
    """All the rows at once, for work that cannot be done in partitions."""
    if source.partitioned:
        raise PdregError(
            f"{what} is not available on a Dask frame. Fit a sample that fits in memory, "
            "as in ddf.sample(frac=0.01).compute().reg.fit(...)."
        )
    return source.first(lambda rows: rows)


def held_name(role: str, taken: Collection[str]) -> str:
    """A new name under which a source can hold a per-row argument that was given as values."""
    return next(name for number in count(1) if (name := f"<{role} given {number}>") not in taken)


def is_held(name: str) -> bool:
    return bool(re.fullmatch(r"<\w+ given \d+>", name))


def is_large(source: Source) -> bool:
    """Whether the rows are in memory, and so many that reading them is most of the work."""
    return not source.partitioned and source.numbered()[1] > 20_000
