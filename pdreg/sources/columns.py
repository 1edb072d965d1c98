"""The one place where a column of any dtype becomes numbers or categories.

pandas holds the same data in many ways: numpy, nullable, Arrow, sparse or Python objects. Above
this module there are only two kinds of column, each a plain numpy array with a mask of its gaps:

    Int64     [3, <NA>, 5]        numbers  [3.0, nan, 5.0]
    str       ["b", None, "a"]    codes    [0, -1, 1], which stand for ["b", "a"]
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.types import infer_dtype, is_string_dtype

from pdreg.arrays import EPS, Array, Bools
from pdreg.errors import PdregError, listing
from pdreg.sources.factorize import factorize
from pdreg.sources.storage import from_dictionary, is_dictionary
from pdreg.sources.text import are_numbers_with_labels
from pdreg.sources.times import DATE as DATE
from pdreg.sources.times import DURATION as DURATION
from pdreg.sources.times import Series as Series
from pdreg.sources.times import as_times, in_days, naive_times
from pdreg.sources.tuning import FRACTION_SAMPLE, GAP_SAMPLE

# pandas takes these subscripts only in its stubs, and an alias is evaluated only on demand.
type FloatSeries = pd.Series[float]
type Index = pd.Index[Any]
type Uniques = Array | Index | ExtensionArray

# What `infer_dtype` calls a column of objects.
_NUMBER_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_TIME_OBJECTS = {"date", "datetime", "datetime64", "period", "timedelta", "timedelta64"}

_VALUES_SEARCHED = 10_000  # for the ones that a message shows


class Numeric(NamedTuple):
    """The kind of a column of numbers, or of several side by side, such as a spline's."""

    width: int = 1
    rounding: float = EPS  # the relative error that storing the values may have left
    unit: str | None = None  # DATE or DURATION, if the numbers count days


class Categorical(NamedTuple):
    """The kind of a column of codes."""

    uniques: Uniques  # what the codes stand for
    ordered: bool = False  # the order of `uniques` is the user's, and is kept
    declared: bool = True  # the user made it categories: it is not just text
    contrast: object = None


FLOATS = Numeric()
INTEGERS = Numeric(rounding=0.0)
BOOLEAN = Categorical(np.array([False, True]), ordered=True)


@dataclass(slots=True)
class Column:
    data: Array  # numbers or codes, of shape (rows,); or numbers of shape (width, rows)
    kind: Numeric | Categorical
    missing: Bools | None = None  # None when no row is marked, here and in every such mask
    invalid: Bools | None = None  # infinite, or NaN although nothing was missing


def either(*masks: Bools | None) -> Bools | None:
    """The rows that any of the masks marks."""
    union = None
    for mask in masks:
        if mask is not None:
            union = mask if union is None else union | mask
    return union


def without(mask: Bools | None, cleared: Bools | None) -> Bools | None:
    """The rows that the first mask marks and the second does not."""
    if mask is None or cleared is None:
        return mask
    return if_any(mask & ~cleared)


def if_any(mask: Bools) -> Bools | None:
    return mask if mask.any() else None


def read(series: Series, name: str, assume_complete: bool = False) -> Column:
    """A column with the meaning that its dtype gives it."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind in "fiub":
            return from_array(np.asarray(series.values), assume_complete)
        if dtype.kind == "O":
            return _from_objects(series, name)
    elif isinstance(dtype, pd.SparseDtype):
        return read(pd.Series(np.asarray(series.array)), name)
    elif isinstance(dtype, pd.CategoricalDtype | pd.IntervalDtype) or is_dictionary(dtype):
        return _from_categories(series, name)
    elif isinstance(dtype, pd.PeriodDtype):
        return _from_times(pd.Series(pd.PeriodIndex(series).to_timestamp()))
    elif dtype.kind in "fiub":
        return _from_nullable(series)
    if dtype.kind in "Mm":
        return _from_times(series)
    if dtype.kind in "SU" or (dtype.kind == "O" and is_string_dtype(dtype)):
        return categories(series, name, declared=False)
    if dtype.kind == "O":  # Arrow's decimals, nulls and nested types, and other extensions
        return _from_objects(series.astype(object), name)
    raise _meaningless(name, f"has dtype {dtype}")


def from_array(values: Array, assume_complete: bool = False) -> Column:
    """A column from numpy numbers or booleans, which it shares if it can.

    If `assume_complete`, only a sample is searched for gaps, which saves reading the column twice.
    The caller must then start again if what it computes is not finite.
    """
    if values.dtype.kind == "b":
        return Column(values.view(np.int8), BOOLEAN)
    if values.dtype.kind != "f":
        return Column(values, INTEGERS)
    kind = _narrow_kind(values) if values.itemsize < 8 else FLOATS
    if values.itemsize > 8:
        values = values.astype(float)
    searched = values[:: len(values) // GAP_SAMPLE + 1] if assume_complete else values
    if math.isfinite(np.add.reduce(searched)):
        return Column(values, kind)
    return Column(values, kind, if_any(np.isnan(values)), if_any(np.isinf(values)))


def narrow_float_type(dtype: Any) -> np.dtype[Any] | None:
    """numpy's float32 or float16, if a numpy, nullable or Arrow dtype stores that."""
    stored = dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype
    if stored.kind == "f" and stored.itemsize < 8:
        return np.dtype(f"f{stored.itemsize}")
    return None


def _narrow_kind(values: Array) -> Numeric:
    """float32 and float16 carry their own rounding, unless every value is an exact integer."""
    eps = float(np.finfo(values.dtype).eps)
    largest_exact = 2 / eps
    for part in (values[:FRACTION_SAMPLE], values):
        has_fraction = np.abs(part - np.rint(part)) > 0
        if has_fraction.any() or (np.abs(part) > largest_exact).any():
            return Numeric(rounding=eps / 4)  # the mean error of rounding to the nearest
    return FLOATS


def categories(series: Series, name: str, declared: bool = True) -> Column:
    """A column's distinct values as categories, whatever their type."""
    if is_dictionary(series.dtype):
        series = from_dictionary(series)
    values = series.array
    if isinstance(values, pd.Categorical):
        return _from_codes(values.codes, Categorical(values.categories, ordered=True))
    uniques: Uniques
    try:
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "Oiu":
            codes, uniques = factorize(series.to_numpy())
        else:
            codes, uniques = values.factorize()
    except TypeError, NotImplementedError:
        raise _meaningless(name, "holds lists or other containers") from None
    if uniques.dtype.kind == "f":  # Arrow tells NaN from null; we do not
        is_nan = np.isnan(np.asarray(uniques, float))
        if is_nan.any():
            codes = np.where(is_nan[codes], -1, codes)
    return _from_codes(codes, Categorical(uniques, declared=declared))


def numbers(column: Column, what: str) -> Column:
    """The column as numbers, where booleans count as 0 and 1. `what` names it in the error."""
    if isinstance(column.kind, Numeric):
        return column
    if column.kind is BOOLEAN:
        if column.missing is None:
            return Column(column.data, INTEGERS)
        return Column(np.where(column.missing, np.nan, column.data), INTEGERS, column.missing)
    if is_all_missing(column):
        return Column(np.full(len(column.data), np.nan), FLOATS, column.missing)
    values = pd.Series(list(column.kind.uniques[:_VALUES_SEARCHED]), dtype=object)
    culprits = values[pd.to_numeric(values.astype(str), errors="coerce").isna()]
    shown = culprits if len(culprits) else values
    raise PdregError(
        f"{what} must be numeric, but holds text or categories ({listing(shown.tolist(), 3)}). "
        "Convert it with pd.to_numeric or pd.to_datetime, or compare it with a value to get 0 "
        "and 1."
    )


def is_all_missing(column: Column) -> bool:
    return column.missing is not None and bool(column.missing.all())


def _from_codes(codes: Array, kind: Categorical) -> Column:
    has_gaps = codes.min(initial=0) < 0
    return Column(codes, kind, codes < 0 if has_gaps else None)


def _from_categories(series: Series, name: str) -> Column:
    """`read_stata` makes a Categorical of any numbers that have a label, which declares nothing."""
    column = categories(series, name)
    assert isinstance(column.kind, Categorical)
    uniques = column.kind.uniques
    if uniques.dtype == object and are_numbers_with_labels(uniques.tolist()):
        column.kind = column.kind._replace(declared=False)
    return column


def _from_nullable(series: Series) -> Column:
    """Numbers or booleans that keep a mask of their gaps: pandas' own, or Arrow's."""
    if series.dtype.kind == "b":
        codes = series.to_numpy(bool, na_value=False).astype(np.int8)
        codes[series.isna().to_numpy()] = -1
        return _from_codes(codes, BOOLEAN)
    narrow = narrow_float_type(series.dtype)
    column = from_array(series.to_numpy(float if narrow is None else narrow, na_value=np.nan))
    if series.dtype.kind != "f":
        column.kind = INTEGERS
    return column


def _from_objects(series: Series, name: str) -> Column:
    values = series.to_numpy()
    if len(values) and isinstance(values[0], str):
        return categories(series, name, declared=False)
    gaps = pd.isna(values)
    present = values[~gaps]
    inferred = infer_dtype(present)
    if inferred == "boolean":
        return _from_codes(np.where(gaps, -1, values).astype(np.int8), BOOLEAN)
    if inferred in _TIME_OBJECTS:
        return read(as_times(series), name)
    if inferred in ("complex", "time"):
        raise _meaningless(name, f"holds {inferred} values")
    if inferred in _NUMBER_OBJECTS or (inferred.startswith("mixed") and _are_real(present)):
        return from_array(np.where(gaps, np.nan, values).astype(float))
    return categories(series, name, declared=False)


def _are_real(values: Array) -> bool:
    """Whether each is an int, a float, a Decimal or a Fraction, which share no base class."""
    return all(hasattr(value, "as_integer_ratio") for value in values)


def _from_times(series: Series) -> Column:
    times = naive_times(series)
    unit = DATE if times.dtype.kind == "M" else DURATION
    return Column(in_days(times), Numeric(unit=unit), if_any(np.isnat(times)))


def _meaningless(name: str, fault: str) -> PdregError:
    return PdregError(
        f"{name!r} {fault}, which a regression cannot use. "
        "Convert it to numbers, text, dates or a Categorical, or leave it out."
    )
