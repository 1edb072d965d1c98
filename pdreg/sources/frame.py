"""A pandas frame as a source: one partition, on which every step runs at once.

`Source`, in `rows.py`, says what each method is for.
"""

import functools
import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.rows import ColumnKey, Rows, Source, held_name
from pdreg.sources.columns import Index, Series
from pdreg.sources.per_row import aligned
from pdreg.sources.per_row import column_named as column_named
from pdreg.sources.table import Table
from pdreg.sources.tuning import CACHED_INDEXES


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame as it is now. pandas copies on writing, so that takes no copy of the data."""
    return frame.copy(deep=False)


def whole(table: Table) -> Rows:
    """All the rows of a table, with nothing read yet."""
    size = len(table)
    return Rows(table, size, slice(0, size), {}, {})


def labels(names: Iterable[str]) -> Index:
    """An index of fixed names. Making one anew costs more than the table that it labels."""
    return _cached_index(tuple(names)).view()


@functools.lru_cache(maxsize=CACHED_INDEXES)
def _cached_index(names: tuple[str, ...]) -> Index:
    return pd.Index(names)


def to_pandas(rows: Rows, computed: Array, names: str | tuple[str, ...]) -> Series | pd.DataFrame:
    """Numbers of shape (rows,) or (names, rows) on the table's whole index, NaN at unused rows."""
    if not rows.is_whole_table:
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

    def __reduce__(self) -> tuple[object, ...]:
        """Only the columns that were read, and each of them once."""
        part = self.rows.table.part_of  # its lags are in the whole, so that is kept
        table = self.rows.table if part is None else part.whole
        read = set(self.read)
        is_read = [name in read for name in self.names]
        frame = replace(table, frame=table.frame.loc[:, is_read]).to_frame()
        frame.attrs = {}
        extras = {name: table[name] for name in table.extras if name in read}
        shared = _keys_of_columns(self.rows, read)
        computed = {key: values for key, values in self.rows.values.items() if key not in shared}
        kept = Table(frame, extras) if part is None else Table(frame, extras).take(part.positions)
        rows = replace(self.rows, table=kept, values=computed, kinds={})
        return _unpickled, (rows, shared, self.read, self.is_narrowed or not all(is_read))

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.table.names

    def reading(self, names: Collection[str]) -> FrameSource:
        return FrameSource(self.rows, (*self.read, *names), self.is_narrowed)

    def narrowed(self, names: Collection[str], variables: Collection[str]) -> FrameSource:
        kept = {
            key: values
            for key, values in self.rows.values.items()
            if key.is_role or key.name in variables
        }
        return FrameSource(replace(self.rows, values=kept), tuple(names), self.is_narrowed)

    def assuming_complete(self) -> FrameSource:
        return self._on(replace(self.rows.table, assume_complete=True))

    def with_own_copy(self, names: Collection[str]) -> FrameSource:
        table = self.rows.table
        wanted = set(names)
        if wanted.issuperset(self.names):
            return self._on(replace(table, frame=table.frame.copy()))
        frame = table.frame.copy(deep=False)
        for position, name in enumerate(self.names):
            if name in wanted:
                frame.isetitem(position, frame.iloc[:, position].array.copy())
        return self._on(replace(table, frame=frame))

    def restarted(self) -> FrameSource:
        table = replace(self.rows.table, assume_complete=False)
        return FrameSource(whole(table), (), self.is_narrowed)

    def with_row_option(self, argument: object, role: str) -> tuple[FrameSource, str]:
        table = self.rows.table
        if isinstance(argument, str) and argument in table.extras:
            return self.reading([argument]), argument
        name = column_named(argument, role, self.names)
        if name is not None:
            return self.reading([name]), name
        name = held_name(role, table.extras)
        table = table.with_columns({name: aligned(argument, role, table.index)})
        return self._on(table).reading([name]), name

    def derive(self, step: Callable[[Rows], Rows]) -> FrameSource:
        return FrameSource(step(self.rows), self.read, self.is_narrowed)

    def numbered(self) -> tuple[FrameSource, int]:
        return self, len(self.rows)

    def reduce[T](
        self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        return summarise(self.rows)

    def first[T](self, summarise: Callable[[Rows], T]) -> T:
        return summarise(self.rows)

    def paired[T](self, other: Source, summarise: Callable[[Rows, Rows], T]) -> T:
        if not isinstance(other, FrameSource):
            raise PdregError("One fit is of a pandas frame and the other is not. Use one frame.")
        return summarise(self.rows, other.rows)

    def per_row(
        self, compute: Callable[[Rows], Array], names: str | tuple[str, ...]
    ) -> Series | pd.DataFrame:
        return to_pandas(self.rows, compute(self.rows), names)

    def _on(self, table: Table) -> FrameSource:
        return FrameSource(replace(self.rows, table=table), self.read, self.is_narrowed)


def _keys_of_columns(rows: Rows, names: Collection[str]) -> dict[ColumnKey, str]:
    """The keys whose values are one of these columns itself, in the same memory, with its name."""
    columns = {}
    for name in names:
        series = rows.table[name]
        if isinstance(series.dtype, np.dtype):
            columns[_memory_of(np.asarray(series.values))] = name
    return {
        key: columns[_memory_of(values)]
        for key, values in rows.values.items()
        if _memory_of(values) in columns
    }


def _memory_of(values: Array) -> tuple[object, ...]:
    return values.ctypes.data, values.strides, values.dtype


def _unpickled(
    rows: Rows, shared: Mapping[ColumnKey, str], read: tuple[str, ...], is_narrowed: bool
) -> FrameSource:
    columns = {key: np.asarray(rows.table[name].values) for key, name in shared.items()}
    return FrameSource(replace(rows, values={**rows.values, **columns}), read, is_narrowed)


@functools.singledispatch
def source_of(data: object, keep: bool = True) -> Source:
    """The source of a frame's rows. `keep` shields it from later edits to the frame."""
    fix = "import pdreg.dask first" if "dask" in type(data).__module__ else "convert it first"
    if isinstance(data, str):
        fix = "the frame comes first, as in pdreg.fit(df, 'y ~ x')"
    raise PdregError(f"The data must be a pandas DataFrame, not {type(data).__name__}: {fix}.")


@source_of.register
def _source_of_frame(data: pd.DataFrame, keep: bool = True) -> Source:
    frame = snapshot(data) if keep else data
    return FrameSource(whole(Table(frame)))


def new_source(new: object) -> Source:
    """The source of rows to predict, which may also be a dict, a list of dicts or a Series."""
    if isinstance(new, Mapping):
        new = _typed_in(dict(new))
    elif isinstance(new, pd.Series):
        new = _from_series(new)
    elif isinstance(new, list | tuple) and all(isinstance(row, Mapping) for row in new):
        new = pd.DataFrame([dict(row) for row in new])
    return source_of(new, keep=False)


def _from_series(series: Series) -> pd.DataFrame:
    """A row such as `df.iloc[0]` has names as its index. A column such as `df.x` has a name."""
    if isinstance(series.name, str) and not any(isinstance(label, str) for label in series.index):
        return series.to_frame()
    label = 0 if series.name is None else series.name
    index = pd.Index([label], tupleize_cols=False)
    return pd.DataFrame([series.tolist()], index, series.index)


def _typed_in(columns: dict[object, Any]) -> pd.DataFrame:
    try:
        is_one_row = all(np.ndim(value) == 0 for value in columns.values())
        return pd.DataFrame([columns] if is_one_row else columns)
    except ValueError as error:
        raise PdregError(f"The new data is not a table: {error}.") from None
