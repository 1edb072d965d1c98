"""What the interpreter passes from node to node: a value for each row, and a mask of the gaps.

Numbers and booleans are plain numpy arrays, whatever dtype pandas had for them. Since the mask
travels beside the values, an integer column with gaps stays exact, and `z > 2` remembers that
its False at a missing `z` means nothing. Text, categories and times stay as pandas holds them.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pdreg.arrays import Array, Bools, Ints
from pdreg.errors import PdregError
from pdreg.sources import columns
from pdreg.sources.columns import BOOLEAN, Column, Index, Numeric, Series, if_any
from pdreg.sources.times import as_times

_LARGEST_INT64 = np.iinfo(np.int64).max


class Form(NamedTuple):
    """How operands are handed to a function. By default numbers are Series of float64."""

    integers: bool = False  # integers stay integers
    as_stored: bool = False  # float32 stays float32
    days: bool = False  # dates and durations are numbers
    arrays: bool = False  # numbers are bare arrays, whose integers and booleans show no gaps


@dataclass(slots=True)
class Operand:
    # Of shape (rows,) or (rows, width). An array of floats, int64, booleans, or uint64 too large
    # for int64; or else whatever pandas or numpy made. At a gap, an array may hold anything.
    values: Any
    missing: Bools | None = None
    index: Index | None = None  # if the user's code knows it as a Series
    name: str | None = None
    is_canonical: bool = False  # it is a column of labels as they were read, and not computed

    @property
    def is_numbers(self) -> bool:
        """Whether it holds numbers or booleans."""
        return isinstance(self.values, np.ndarray) and self.values.dtype.kind in "fiub"

    @property
    def is_integers(self) -> bool:
        return self.is_numbers and self.values.dtype.kind in "iu"

    @property
    def is_floats(self) -> bool:
        return self.is_numbers and self.values.dtype.kind == "f"

    @property
    def is_times(self) -> bool:
        dtype = getattr(self.values, "dtype", None)
        if self.values.ndim != 1 or dtype is None:
            return False
        return dtype.kind in "Mm" or isinstance(dtype, pd.PeriodDtype)

    def as_column(self) -> Column:
        """Its one column, with the meaning that its dtype gives it."""
        return columns.read(pd.Series(self.values, copy=False), self.name or "It")

    def take(self, positions: Ints) -> Operand:
        missing = None if self.missing is None else if_any(self.missing[positions])
        index = None if self.index is None else self.index[positions]
        is_pandas = isinstance(self.values, pd.Series | pd.DataFrame)
        values = self.values.iloc[positions] if is_pandas else self.values[positions]
        return Operand(values, missing, index, self.name)

    def offered(self, form: Form) -> Any:
        """The values for a function to work on, with NaN or NA at the gaps."""
        if form.days and self.is_times:
            return replace(self, values=self.as_column().data).offered(form)
        if not self.is_numbers:
            # The function may write to its argument, which may be the user's own column.
            return self.values if form.arrays else self.values.copy()
        values = self._numbers(form)
        if form.arrays:
            return values
        if self.index is None:
            return values.copy()
        if self.missing is not None and values.dtype.kind == "b":
            values = pd.arrays.BooleanArray(values, self.missing)
        elif self.missing is not None and values.dtype.kind in "iu":
            values = pd.arrays.IntegerArray(values, self.missing)
        return pd.Series(values, index=self.index, name=self.name, copy=True)

    def unmasked(self) -> Operand:
        """The operand with its gaps as plain NaN or NA, which nothing tracks."""
        if not self.is_numbers:
            return replace(self, missing=None)
        if self.values.dtype == bool and self.index is not None:
            return replace(self, values=self.offered(Form()), missing=None)
        floats = self.values if self.is_floats else self.values.astype(float)
        values = replace(self, values=floats).offered(Form(as_stored=True, arrays=True))
        return replace(self, values=values, missing=None)

    def _numbers(self, form: Form) -> Any:
        kind = self.values.dtype.kind
        if kind == "b" or (kind in "iu" and form.integers):
            return self.values
        values = self.values if kind == "f" and form.as_stored else np.asarray(self.values, float)
        if self.missing is None:
            return values
        values = values.copy()
        values[self.missing] = np.nan
        return values


def index_of(operands: Iterable[Operand]) -> Index | None:
    """The index of those operands that are Series."""
    return next((operand.index for operand in operands if operand.index is not None), None)


def from_series(series: Series, name: str | None = None) -> tuple[Operand, float]:
    """A Series as an operand, and the relative error that storing its numbers may have left."""
    column = None
    if not isinstance(series.dtype, pd.StringDtype | pd.CategoricalDtype):
        with suppress(PdregError):  # an expression can use what means nothing alone, such as lists
            column = columns.read(series, name or "")
    if column is None:
        return Operand(series, if_any(series.isna().to_numpy()), series.index, name), 0.0

    values: Any = series
    rounding = column.kind.rounding if isinstance(column.kind, Numeric) else 0.0
    if column.kind is BOOLEAN:
        values = column.data > 0
    elif isinstance(column.kind, Numeric) and column.kind.unit is not None:
        values = as_times(series) if series.dtype == object else series
    elif series.dtype.kind in "iu":
        values = _widened(_exact_integers(series))
    elif isinstance(column.kind, Numeric):
        values = column.data
    return Operand(values, column.missing, series.index, name), rounding


def from_result(result: Any, size: int, index: Index | None) -> Operand | None:
    """What a call returned as an operand, if it has a value for each row, in their order.

    Its mask marks every NaN and NA: `gaps.py` decides which of them are missing values.
    """
    if isinstance(result, list) and len(result) == size and all(map(_is_single, result)):
        result = pd.Series(result, index=index, dtype=None if result else float)
    is_array = isinstance(result, np.ndarray | pd.Series | pd.DataFrame | pd.Index | ExtensionArray)
    if not is_array or result.shape[:1] != (size,):
        return None
    if isinstance(result, pd.Series):
        if index is not None and not result.index.equals(index):
            return None
        return from_series(result, result.name if isinstance(result.name, str) else None)[0]
    if isinstance(result, np.ma.MaskedArray):
        result = np.ma.filled(result.astype(float), np.nan)
    if isinstance(result, np.ndarray):
        return _from_array(np.asarray(result))
    return Operand(result, rows_with_nan(result))


def rows_with_nan(values: Any) -> Bools | None:
    """The rows that hold a NaN, NA or None in any column."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
        return None
    is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    if is_floats and not math.isnan(values.sum()):
        return None
    return in_any_column(np.asarray(pd.isna(values)))


def in_any_column(marks: Bools) -> Bools | None:
    """The rows that have a mark, from marks of shape (rows, ...)."""
    return if_any(np.asarray(marks.any(axis=tuple(range(1, marks.ndim)))))


def _from_array(values: Array) -> Operand:
    if values.dtype.kind in "iu":
        return Operand(_widened(values))
    if values.dtype == object and values.ndim == 1:
        operand, _ = from_series(pd.Series(values, dtype=object, copy=False))
        if operand.is_numbers:
            return Operand(operand.values, operand.missing)
    return Operand(values, rows_with_nan(values))


def _is_single(value: object) -> bool:
    return bool(pd.api.types.is_scalar(value))


def _exact_integers(series: Series) -> Array:
    if isinstance(series.dtype, np.dtype | pd.SparseDtype):
        return np.asarray(series.values)
    return series.to_numpy(f"{series.dtype.kind}8", na_value=0)


def _widened(integers: Array) -> Array:
    if integers.dtype == np.uint64 and integers.max(initial=0) > _LARGEST_INT64:
        return integers
    return integers.astype(np.int64, copy=False)
