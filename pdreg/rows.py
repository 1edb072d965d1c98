"""The rows that a computation sees, and the contract by which it reaches them.

A statistic is written once, as a function of `Rows` whose results merge. A source applies it to
one pandas frame or to every partition of a Dask frame.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from pdreg.arrays import Array, Bools, Floats, Ints
from pdreg.errors import PdregError
from pdreg.fast_paths import FastPath

if TYPE_CHECKING:
    from pdreg.sources.columns import Categorical, Numeric
    from pdreg.sources.table import Table


# By rows. numpy sorts integers of 16 bits in linear time, which soon repays narrowing them.
RADIX_SORT = FastPath("sort codes as 16-bit integers", least=200)
_LARGEST_INT16 = np.iinfo(np.int16).max


class ColumnKey(NamedTuple):
    """Names one number per row: a column of one of the formula's variables, or a role."""

    name: str
    place: int = 0  # among the columns of a spline, or among repeats
    is_role: bool = False  # the name is that of an option, which a variable may have too


def role(name: str, place: int = 0) -> ColumnKey:
    """The key of numbers that say how a row is used, such as its weight or its fold."""
    return ColumnKey(name, place, is_role=True)


WEIGHT: ColumnKey = role("weights")  # of all a row's copies together: precision times frequency
FREQUENCY: ColumnKey = role("frequency")  # how many identical rows, its *copies*, a row stands for
CLUSTER: ColumnKey = role("cluster")
POSITION: ColumnKey = role("position")


@dataclass(slots=True)
class Rows:
    """Some rows of one table. Choosing rows copies no values: only `at` changes."""

    table: Table  # the raw columns, for the layers that read them
    size: int  # rows in the table, and the length of each array in `values`
    at: slice | Ints  # where these rows are in the table
    values: Mapping[ColumnKey, Array]
    kinds: Mapping[str, Numeric | Categorical]  # what each variable was found to be here
    offset: int = 0  # rows in earlier partitions, once the source is numbered

    def __len__(self) -> int:
        if isinstance(self.at, slice):
            return int(self.at.stop - self.at.start)
        return len(self.at)

    def __getitem__(self, key: ColumnKey) -> Array:
        return self.values[key][self.at]

    @property
    def is_whole_table(self) -> bool:
        """Whether these are all the table's rows, in its order."""
        return isinstance(self.at, slice) and len(self) == self.size

    @property
    def weights(self) -> Floats | None:
        return self[WEIGHT] if WEIGHT in self.values else None

    def weighted(self, values: Array) -> Array:
        return values * self[WEIGHT] if WEIGHT in self.values else values

    def root_weighted(self, values: Array) -> Array:
        """The values on the scale on which every row's error has the same variance."""
        return values * np.sqrt(self[WEIGHT]) if WEIGHT in self.values else values

    @property
    def frequencies(self) -> Floats | None:
        return self[FREQUENCY] if FREQUENCY in self.values else None

    @property
    def copy_weights(self) -> Floats | None:
        """The precision of each one of a row's copies."""
        return self.per_copy(self[WEIGHT]) if WEIGHT in self.values else None

    def per_copy(self, values: Array) -> Array:
        """One copy's share of what a row's copies have together, such as their leverage."""
        return values / self[FREQUENCY] if FREQUENCY in self.values else values

    def copy_root_weighted(self, values: Array) -> Array:
        """`root_weighted`, for one copy of each row."""
        weights = self.copy_weights
        return values if weights is None else values * np.sqrt(weights)

    @property
    def nobs(self) -> int:
        """The number of rows, with every copy counted."""
        return int(self[FREQUENCY].sum()) if FREQUENCY in self.values else len(self)

    def table_nobs(self) -> int:
        """The same for all the table's rows, in use or not."""
        return int(self.values[FREQUENCY].sum()) if FREQUENCY in self.values else self.size

    def count(self, mask: Bools) -> int:
        """The same for those of these rows that a mask marks."""
        if FREQUENCY in self.values:
            return int(self[FREQUENCY].sum(where=mask))
        return int(np.count_nonzero(mask))

    def count_by(self, labels: Ints, size: int = 0) -> Ints:
        """The same for the rows of each label."""
        return np.bincount(labels, self.frequencies, size).astype(np.intp, copy=False)

    @property
    def log_weights(self) -> Floats:
        """What each weighted row adds to the likelihood: its copies' logarithms of precision."""
        logs: Floats = np.log(self.per_copy(self[WEIGHT]))
        return logs * self[FREQUENCY] if FREQUENCY in self.values else logs

    @property
    def positions(self) -> Ints:
        """Where the rows are in the table."""
        if isinstance(self.at, slice):
            return np.arange(self.at.start, self.at.stop)
        return self.at

    def among(self, mask: Bools) -> Bools:
        """A mask of the table's rows, cleared outside these."""
        inside = np.zeros(self.size, bool)
        inside[self.at] = mask[self.at]
        return inside

    def take(self, chosen: Array) -> Rows:
        """The rows picked by a mask, or by positions among these rows."""
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        if isinstance(self.at, slice):
            return self._at(chosen + self.at.start)
        return self._at(self.at[chosen])

    def chunks(self, step: int) -> Iterator[tuple[slice, Rows]]:
        """Consecutive runs of at most `step` rows, each with its place among these rows."""
        length = len(self)
        if 0 < length <= step:
            yield slice(0, length), self
            return
        for start in range(0, length, step):
            span = slice(start, min(start + step, length))
            if isinstance(self.at, slice):
                yield span, self._at(slice(self.at.start + span.start, self.at.start + span.stop))
            else:
                yield span, self._at(self.at[span])

    def split(self, labels: Ints) -> Iterator[tuple[int, Ints, Rows]]:
        """Each label that is not negative, with the places of its rows and those rows."""
        order = stable_order(labels)
        ordered = labels[order]
        changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(order)]):
            if stop > start and ordered[start] >= 0:
                places = order[start:stop]
                yield int(ordered[start]), places, self.take(places)

    def adding(self, added: Mapping[ColumnKey, Array]) -> Rows:
        """These rows with more values, each given as one number for each of these rows."""
        values = dict(self.values)
        for key, numbers in added.items():
            if self.is_whole_table:
                values[key] = numbers
            else:
                values[key] = np.zeros(self.size, numbers.dtype)
                values[key][self.at] = numbers
        return Rows(self.table, self.size, self.at, values, self.kinds, self.offset)

    def compact(self) -> Rows:
        """These rows as a table of their own."""
        values = {key: self[key] for key in self.values}
        table = self.table.take(self.positions)
        return Rows(table, len(self), slice(0, len(self)), values, self.kinds, self.offset)

    def _at(self, at: slice | Ints) -> Rows:
        return Rows(self.table, self.size, at, self.values, self.kinds, self.offset)


def stable_order(labels: Ints) -> Ints:
    """The positions that sort codes, which are -1 or more. Equal ones keep their order."""
    is_wide = labels.itemsize > np.dtype(np.int16).itemsize
    if is_wide and RADIX_SORT.pays_at(len(labels)) and labels.max(initial=0) <= _LARGEST_INT16:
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

    def narrowed(self, names: Collection[str], variables: Collection[str]) -> Self:
        """This source with only these columns and variables, for a pickle."""

    def assuming_complete(self) -> Self:
        """This source, in which only a sample of each bare float column is searched for gaps.

        The caller must start again without it if what it computes is not finite. Expressions and
        weights are searched whole, and the assumption ends with `prepare` or `restarted`.
        """

    def with_own_copy(self, names: Collection[str]) -> Self:
        """This source with these columns copied, so that no edit to an array can reach them."""

    def restarted(self) -> Self:
        """This source as it was before anything was derived from it."""

    def with_row_option(self, argument: object, role: str) -> tuple[Self, str]:
        """This source with a per-row option within reach, and the name to read it by."""

    def derive(self, step: Callable[[Rows], Rows]) -> Self:
        """The source whose rows are `step` of these."""

    def numbered(self) -> tuple[Self, int]:
        """This source with each partition's `offset` set, and the number of rows."""

    def reduce[T](
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        """One pass: summarise each partition and merge the summaries, in order."""

    def first[T](self, summarise: Callable[[Rows], T]) -> T:
        """The summary of the first partition that has rows."""

    def paired[T](self, other: Source, summarise: Callable[[Rows, Rows], T]) -> T:
        """One pass over this source and another of the same rows. The summaries are added."""

    def per_row(self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]) -> Any:
        """A Series, or a frame for several names, on the whole index and NaN at unused rows.

        It is pandas' or Dask's, as the source is.
        """


def with_positions(rows: Rows) -> Rows:
    """The rows of a numbered source, each with its position among all of them."""
    return rows.adding({POSITION: np.arange(rows.offset, rows.offset + len(rows))})


def without_label(label: ColumnKey, value: int, rows: Rows) -> Rows:
    """The rows whose label, such as their fold, is any other than this one."""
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
    """A new name under which a source can hold a per-row option that was given as values."""
    candidates = (f"<{role} given {number}>" for number in count(1))
    return next(name for name in candidates if name not in taken)


def is_held(name: str) -> bool:
    return bool(re.fullmatch(r"<\w+ given \d+>", name))
