"""A pandas frame as a source: one partition, on which every step runs at once."""

import functools
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing
from pdreg.rows import Rows, Source, held_name
from pdreg.sources.table import Table, unknown_column

T = TypeVar("T")

_ALWAYS_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame as it is now. Under copy-on-write that takes no copy of the data."""
    protected = _ALWAYS_COPY_ON_WRITE or pd.get_option("mode.copy_on_write") is True
    return frame.copy(deep=not protected)


def whole(table: Table) -> Rows:
    size = len(table)
    return Rows(table, size, slice(0, size), {}, {})


def column_named(argument: Any, role: str, names: tuple[str, ...]) -> str | None:
    """The column that a per-row argument names; None if it holds the values itself."""
    if not isinstance(argument, Hashable) or (
        isinstance(argument, tuple | range) and str(argument) not in names
    ):
        return None
    if str(argument) not in names:
        raise unknown_column(str(argument), names, f" for {role}=")
    return str(argument)


@functools.lru_cache(maxsize=64)
def _labels(names: tuple[str, ...]) -> "pd.Index[str]":
    return pd.Index(names)


def labels(names: Iterable[str]) -> "pd.Index[str]":
    """An index of fixed names. Making one anew costs more than the table that it labels."""
    return _labels(tuple(names)).view()


def to_pandas(rows: Rows, computed: Array, names: str | tuple[str, ...]) -> Any:
    """One number per row in use, or several, on the table's whole index."""
    if not (isinstance(rows.at, slice) and len(rows) == rows.size):
        spread = np.full((*computed.shape[:-1], rows.size), np.nan)
        spread[..., rows.at] = computed
        computed = spread
    index = rows.table.index.view()
    if isinstance(names, str):
        return pd.Series(computed, index=index, name=names, copy=False)
    return pd.DataFrame(computed.T, index=index, columns=labels(names), copy=False)


@dataclass(slots=True)
class FrameSource:
    rows: Rows
    read: tuple[str, ...] = ()  # the columns that a pickle must hold
    is_narrowed: bool = False
    partitioned: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        table, wanted = self.rows.table, set(self.read)
        keep = [name in wanted for name in self.names]
        frame = replace(table, frame=table.frame.loc[:, keep]).to_frame()
        frame.attrs = {}
        # A vector that is just a column is stored once, as the column.
        plain = {
            _place(np.asarray(table[name].values)): name
            for name in wanted
            if isinstance(table[name].dtype, np.dtype)
        }
        values: Any = {vector: plain.get(_place(x), x) for vector, x in self.rows.values.items()}
        extras = {name: table[name] for name in table.extras if name in wanted}
        rows = replace(self.rows, table=Table(frame, extras), values=values, kinds={})
        return _restored, (rows, self.read, self.is_narrowed or not all(keep))

    @property
    def names(self) -> tuple[str, ...]:
        names: tuple[str, ...] = self.rows.table.names
        return names

    def reading(self, names: Collection[str]) -> "FrameSource":
        return FrameSource(self.rows, (*self.read, *names), self.is_narrowed)

    def assuming_complete(self) -> "FrameSource":
        table = replace(self.rows.table, assume_complete=True)
        return replace(self, rows=replace(self.rows, table=table))

    def with_own_copy(self, names: Collection[str]) -> "FrameSource":
        frame = self.rows.table.frame.copy(deep=False)
        for place, name in enumerate(self.names):
            if name in names:
                frame.isetitem(place, frame.iloc[:, place].array.copy())
        return replace(self, rows=replace(self.rows, table=replace(self.rows.table, frame=frame)))

    def restarted(self) -> "FrameSource":
        return FrameSource(
            whole(replace(self.rows.table, assume_complete=False)), (), self.is_narrowed
        )

    def narrowed(self, names: Collection[str], factors: Collection[str]) -> "FrameSource":
        values = {v: x for v, x in self.rows.values.items() if v.is_role or v.name in factors}
        return FrameSource(replace(self.rows, values=values), tuple(names), self.is_narrowed)

    def with_row_option(self, argument: Any, role: str) -> tuple["FrameSource", str]:
        rows, table = self.rows, self.rows.table
        if isinstance(argument, str) and argument in table.extras:
            return self.reading([argument]), argument
        name = column_named(argument, role, self.names)
        if name is None:
            if table.chosen is not None:
                table = Table(table.to_frame(), {name: table[name] for name in table.extras})
            name = held_name(role, table.extras)
            extras = {**table.extras, name: _aligned(argument, role, table.index)}
            rows = replace(rows, table=replace(table, extras=extras))
        return FrameSource(rows, (*self.read, name), self.is_narrowed), name

    def derive(self, step: Callable[[Rows], Rows]) -> "FrameSource":
        return FrameSource(step(self.rows), self.read, self.is_narrowed)

    def numbered(self) -> tuple["FrameSource", int]:
        return self, len(self.rows)

    def reduce(
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        return summarise(self.rows)

    def first(self, summarise: Callable[[Rows], T]) -> T:
        return summarise(self.rows)

    def paired(self, other: Any, summarise: Callable[[Rows, Rows], T]) -> T:
        if not isinstance(other, FrameSource):
            raise PdregError("One fit is of a pandas frame and the other is not. Use one frame.")
        return summarise(self.rows, other.rows)

    def per_row(self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]) -> Any:
        return to_pandas(self.rows, compute(self.rows), names)


def _place(values: Array) -> tuple[Any, ...]:
    return values.ctypes.data, values.strides, values.dtype


def _restored(rows: Rows, read: tuple[str, ...], is_narrowed: bool) -> FrameSource:
    rows.values = {
        vector: np.asarray(rows.table[x].values) if isinstance(x, str) else x
        for vector, x in rows.values.items()
    }
    return FrameSource(rows, read, is_narrowed)


def _aligned(values: Any, role: str, index: "pd.Index[Any]") -> "pd.Series[Any]":
    """A copy of a per-row argument on the frame's index."""
    if isinstance(values, pd.Series):
        if not values.index.equals(index):
            if not (values.index.is_unique and index.is_unique):
                raise PdregError(
                    f"{role}= cannot be matched to the frame: the indexes differ and have "
                    "duplicate labels. Make it a column, or pass .to_numpy() to match by position."
                )
            places = values.index.get_indexer(index)
            if (places < 0).any():
                raise PdregError(
                    f"{role}= lacks the index labels {listing(index[places < 0].tolist())}. "
                    "Give it a value for every row, or pass .to_numpy() to match by position."
                )
            values = values.iloc[places]
        values = values.array
    shape = (len(values),) if isinstance(values, list | tuple) else np.shape(values)
    if shape != (len(index),):
        raise PdregError(
            f"{role}= must be one column's name, a Series, or an array of {len(index):,} values, "
            f"one for each row; it has shape {shape}. Several columns cannot be given."
        )
    return pd.Series(values, index=index, copy=True)


@functools.singledispatch
def source_of(data: Any, keep: bool = True) -> Source:
    """The source of a frame's rows. `keep` shields it from later edits to the frame."""
    fix = "import pdreg.dask first" if "dask" in type(data).__module__ else "convert it first"
    raise PdregError(f"The data must be a pandas DataFrame, not {type(data).__name__}: {fix}.")


@source_of.register
def _(data: pd.DataFrame, keep: bool = True) -> Source:
    return FrameSource(whole(Table(snapshot(data) if keep else data)))


def new_source(new: Any) -> Source:
    """The source of rows to predict, which may be typed in as a dict of values or of columns."""
    if isinstance(new, Mapping):
        try:
            new = pd.DataFrame(dict(new) if any(map(np.ndim, new.values())) else [dict(new)])
        except ValueError as error:
            raise PdregError(f"The new data is not a table: {error}.") from None
    return source_of(new, keep=False)
