"""The one place where a column of any dtype becomes numbers or categories."""

import datetime
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from pdreg.arrays import EPS, Array
from pdreg.errors import PdregError, listing

DATE = "days since 1970-01-01 UTC"
DURATION = "days"
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_TIME_OBJECTS = {"date", "datetime", "datetime64", "period", "timedelta", "timedelta64"}


class Numeric(NamedTuple):
    width: int = 1
    rounding: float = EPS  # the relative error that storing the values may have left
    unit: str | None = None


class Categorical(NamedTuple):
    uniques: Any  # what the codes stand for: a list, or anything with `tolist` and `take`
    ordered: bool = False  # the order of `uniques` is the user's, and is kept
    declared: bool = True  # the user made it categories: it is not just text
    contrast: Any = None


FLOATS, INTEGERS = Numeric(), Numeric(rounding=0.0)
PLAIN_KINDS = {np.dtype(float): FLOATS, np.dtype(np.int64): INTEGERS}
BOOLEAN = Categorical([False, True], ordered=True)


@dataclass(slots=True)
class Column:
    data: Array  # numbers, a row of them for each of several columns, or codes
    kind: Numeric | Categorical
    missing: Array | None = None
    invalid: Array | None = None  # infinite, or NaN although nothing was missing


def either(first: Array | None, second: Array | None) -> Array | None:
    return first if second is None else second if first is None else first | second


def read(series: "pd.Series[Any]", name: str, assume_complete: bool = False) -> Column:
    """A column with the meaning that its dtype gives it."""
    dtype: Any = series.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind in "fiub":
            return from_array(np.asarray(series.values), assume_complete)
        if dtype.kind == "O":
            return _from_objects(series, name)
    elif isinstance(dtype, pd.SparseDtype):
        return read(pd.Series(np.asarray(series.array)), name)
    elif isinstance(dtype, pd.CategoricalDtype | pd.IntervalDtype) or _is_dictionary(dtype):
        return categories(series, name)
    elif isinstance(dtype, pd.PeriodDtype):
        return read(series.dt.to_timestamp(), name)
    elif dtype.kind == "b":
        return _with_gaps(
            series.to_numpy(bool, na_value=False) - series.isna().to_numpy(np.int8), BOOLEAN
        )
    elif dtype.kind in "fiu":
        narrow = dtype.kind == "f" and dtype.itemsize < 8
        column = from_array(series.to_numpy(f"f{dtype.itemsize if narrow else 8}", na_value=np.nan))
        column.kind = column.kind if dtype.kind == "f" else INTEGERS
        return column
    if dtype.kind in "Mm":
        return _days(series)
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
    code = values.dtype.kind
    if code == "b":
        return Column(values.view(np.int8), BOOLEAN)
    if code != "f":
        return Column(values, INTEGERS)
    column = Column(values, FLOATS if values.itemsize >= 8 else _narrow_kind(values))
    if values.itemsize > 8:
        column.data = values = values.astype(float)
    if not math.isfinite(
        np.add.reduce(values[:: len(values) // 500 + 1] if assume_complete else values)
    ):
        missing, infinite = np.isnan(values), np.isinf(values)
        column.missing = missing if missing.any() else None
        column.invalid = infinite if infinite.any() else None
    return column


def _narrow_kind(values: Array) -> Numeric:
    """float32 and float16 carry their own rounding, unless they hold whole numbers exactly."""
    sample, eps = values[:: len(values) // 256 + 1], float(np.finfo(values.dtype).eps)
    inexact = (np.abs(sample - np.rint(sample)) > 0) | (np.abs(sample) > 2 / eps)
    return Numeric(rounding=eps / 4) if inexact.any() else FLOATS


def categories(series: "pd.Series[Any]", name: str, declared: bool = True) -> Column:
    """A column's distinct values as categories, whatever their type."""
    if _is_dictionary(series.dtype):
        series = _from_arrow(series)
    values: Any = series.array
    if isinstance(values, pd.Categorical):
        return _with_gaps(values.codes, Categorical(values.categories, ordered=True))
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "Oiu"
    try:
        codes, uniques = _factorize(series.to_numpy()) if is_plain else values.factorize()
    except (TypeError, NotImplementedError):
        raise _meaningless(name, "holds lists or other containers") from None
    if uniques.dtype.kind == "f" and (nan := np.isnan(np.asarray(uniques, float))).any():
        codes = np.where(nan[codes], -1, codes)  # Arrow tells NaN from null; we do not
    return _with_gaps(codes, Categorical(uniques, declared=declared))


def _factorize(values: Array) -> tuple[Array, Any]:
    # Without the hint, pandas starts with a table as long as the column, which misses the cache.
    if values.dtype != object or len(values) < 2_000 or not _repeats_objects(values):
        return pd.factorize(values, size_hint=min(len(values), 1_000))
    codes, addresses = pd.factorize(np.frombuffer(values.tobytes(), np.intp), size_hint=1_000)
    examples = np.empty(len(addresses), np.intp)
    examples[codes] = np.arange(len(codes))
    merged, uniques = pd.factorize(values[examples])
    return codes if len(uniques) == len(examples) else merged[codes], uniques


def _repeats_objects(values: Array) -> bool:
    """Readers share one object among equal texts, and addresses are far quicker to hash."""
    sample = values[:: len(values) // 200]
    return len(set(map(id, sample))) < 0.9 * len(sample)


def numbers(column: Column, what: str) -> Column:
    """The column as numbers, where booleans count as 0 and 1."""
    if column.kind is BOOLEAN:
        data = (
            column.data if column.missing is None else np.where(column.missing, np.nan, column.data)
        )
        return Column(data, INTEGERS, column.missing)
    if isinstance(column.kind, Categorical):
        if column.missing is not None and column.missing.all():
            return Column(np.full(len(column.data), np.nan), FLOATS, column.missing)
        values = pd.Series(list(column.kind.uniques[:10_000]), dtype=object)
        culprits = values[pd.to_numeric(values.astype(str), errors="coerce").isna()]
        sample = listing((culprits if len(culprits) else values).tolist(), 3)
        raise PdregError(
            f"{what} must be numeric, but holds text or categories ({sample}). Convert it with "
            "pd.to_numeric or pd.to_datetime, or compare it with a value to get 0 and 1."
        )
    return column


def _with_gaps(codes: Array, kind: Categorical) -> Column:
    return Column(codes, kind, codes < 0 if len(codes) and codes.min() < 0 else None)


def _is_dictionary(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type")


def _from_arrow(series: "pd.Series[Any]") -> "pd.Series[Any]":
    import pyarrow

    converted: pd.Series[Any] = pyarrow.array(series.array).to_pandas(date_as_object=False)
    return converted


def _from_objects(series: "pd.Series[Any]", name: str) -> Column:
    values = series.to_numpy()
    if not (len(values) and isinstance(values[0], str)):
        gaps = pd.isna(values)
        inferred = infer_dtype(values[~gaps])
        if inferred in _NUMERIC_OBJECTS:
            return from_array(np.where(gaps, np.nan, values).astype(float))
        if inferred == "boolean":
            return _with_gaps(np.where(gaps, -1, values).astype(np.int8), BOOLEAN)
        if inferred in _TIME_OBJECTS:
            return read(as_times(series), name)
        if inferred in ("complex", "time"):
            raise _meaningless(name, f"holds {inferred} values")
        if inferred.startswith("mixed") and all(
            hasattr(v, "as_integer_ratio") for v in values[~gaps]
        ):
            return from_array(np.where(gaps, np.nan, values).astype(float))
    return categories(series, name, declared=False)


def as_times(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """Python's dates, durations or pandas' periods, held as objects, in a dtype of their own."""
    sample = series.dropna().iloc[0]
    if isinstance(sample, datetime.timedelta | np.timedelta64):
        return pd.to_timedelta(series)
    if isinstance(sample, pd.Period):
        series = series.map(lambda period: period.start_time, na_action="ignore")
    return pd.to_datetime(series, utc=True).dt.tz_localize(None)


def _days(series: "pd.Series[Any]") -> Column:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = _from_arrow(series)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    times = series.to_numpy()
    per_day = np.timedelta64(1, "D") / np.array(1, f"m8[{np.datetime_data(times.dtype)[0]}]")
    days, missing = times.view(np.int64) / per_day, np.isnat(times)
    days[missing] = np.nan
    kind = Numeric(unit=DATE if times.dtype.kind == "M" else DURATION)
    return Column(days, kind, missing if missing.any() else None)


def _meaningless(name: str, fault: str) -> PdregError:
    return PdregError(
        f"{name!r} {fault}, which a regression cannot use. "
        "Convert it to numbers, text, dates or a Categorical, or leave it out."
    )
