"""A column of new rows in the type that it had in the fit.

    fitted                       new                 becomes
    low < mid < high             "mid"               that category, in that order
    integers                     "2", 2.0            2
    dates                        "2020-05-06"        that date
    dates                        "06/05/2020"        an error: it may be May or June

A value is converted only if it can mean one thing. Anything else is an error that names the column.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, listing
from pdreg.sources import columns
from pdreg.sources.column_types import ColumnType, Holds, type_of
from pdreg.sources.columns import Categorical, Series
from pdreg.sources.levels import as_list, matching
from pdreg.sources.reader import read_labels, respelled
from pdreg.sources.text import as_number
from pdreg.sources.times import as_times, zone_name

_NUMERIC = ("numbers", "integers", "booleans")
_TEXTUAL = ("text", "mixed values")
_ISO_DATE = re.compile(
    r"\d{4}[-/]\d\d([-/]\d\d([ T]\d\d:\d\d[\d:.]*\s?(?P<offset>Z|[+-][\d:]+)?)?)?"
)
_BOOLEANS: dict[object, bool] = {"true": True, "false": False, "1": True, "0": False}
_BOOLEANS |= {True: True, False: False}  # which 1 and 0 equal
_LARGEST_EXACT_INTEGER = 2**53  # in float64


class _DoubtError(Exception):
    """What a column holds, and then what to do about it."""


def converted(series: Series, fitted: ColumnType, name: str) -> Series:
    """The column in the fitted type; itself, if it will do as it is."""
    if _will_do(series, fitted) or type_of(series, fitted.is_operand) == fitted:
        return series
    try:
        if fitted.categories is not None:
            return _as_categories(series, fitted, name)
        series = _plain_values(series, name)
        holds = type_of(series, is_operand=True).holds
        if series.isna().all():
            return _gaps(series, fitted)
        return _CONVERTERS[fitted.holds](series, holds, fitted)
    except _DoubtError as doubt:
        held, fix = doubt.args
    raise PdregError(f"{name} was {fitted.holds} in the fit, but here it holds {held}. {fix}.")


def _will_do(series: Series, fitted: ColumnType) -> bool:
    """Whether a column that no expression computes with can be read without conversion."""
    if fitted.is_operand:
        return False
    if fitted.holds in (*_TEXTUAL, "other values"):
        return True
    is_number = series.dtype.kind in "fiub"
    return is_number and fitted.holds in _NUMERIC and fitted.storage is None


def _plain_values(series: Series, name: str) -> Series:
    """The values themselves, and not their categories; with text in its canonical spelling."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object if series.hasnans else series.dtype.categories.dtype)
    if type_of(series, is_operand=True).holds in _TEXTUAL or series.dtype == object:
        try:
            return respelled(series, columns.categories(series, name), name)
        except PdregError:  # lists, or 1 beside "1": the converter will judge them
            return series
    return series


def _gaps(series: Series, fitted: ColumnType) -> Series:
    """A column without a value has whatever type its reader guessed."""
    dtypes = {"dates": "M8[ns]", "durations": "m8[ns]", "periods": fitted.storage}
    dtype = float if fitted.holds in _NUMERIC else dtypes.get(fitted.holds, object)
    gaps: Series = pd.Series(index=series.index, dtype=dtype, name=series.name)
    return gaps if fitted.zone is None else gaps.dt.tz_localize(fitted.zone)


def _each_distinct(series: Series, convert: Callable[[list[object]], Series]) -> Series:
    """The column with each distinct value converted once."""
    try:
        codes, uniques = pd.factorize(series.to_numpy(object))
    except TypeError:
        raise _DoubtError("lists or other containers", "Convert it") from None
    values = convert(uniques.tolist()).array.take(codes, allow_fill=True)
    result: Series = pd.Series(values, series.index, name=series.name)
    return result


def _refuse(culprits: list[object], fix: str) -> None:
    if culprits:
        raise _DoubtError(listing(culprits, 3), fix)


def _as_numbers(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    if holds in _TEXTUAL or (holds == "numbers" and series.dtype == object):
        series = _each_distinct(series, _parsed_numbers)
    elif holds not in _NUMERIC:
        raise _DoubtError(holds, "Convert it to numbers")
    if fitted.storage is None and not fitted.is_operand:
        return series
    is_floats = series.dtype.kind == "f"
    if fitted.holds == "numbers" and is_floats and fitted.storage is None:
        return series  # a float32 is still compared as it is stored
    if fitted.holds == "integers" and not is_floats:
        return series.astype("Int64") if holds == "booleans" else series
    floats = series.to_numpy(fitted.storage or float, na_value=np.nan)
    series = pd.Series(floats, series.index, name=series.name)
    present = floats[~np.isnan(floats)]
    are_whole = (present == np.rint(present)) & (np.abs(present) <= _LARGEST_EXACT_INTEGER)
    return series.astype("Int64") if fitted.holds == "integers" and are_whole.all() else series


def _parsed_numbers(values: list[object]) -> Series:
    numbers = list(map(as_number, values))
    strays = [value for value, number in zip(values, numbers, strict=True) if number is None]
    _refuse(strays, "It must be numeric: convert it with pd.to_numeric")
    are_integers = all(isinstance(number, int) and abs(number) < 2**63 for number in numbers)
    parsed: Series = pd.Series(numbers, dtype="Int64" if are_integers else float)
    return parsed


def _as_booleans(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    if holds == "booleans" or (holds in _NUMERIC and not fitted.is_operand):
        return series
    return _each_distinct(series, _parsed_booleans)


def _parsed_booleans(values: list[object]) -> Series:
    words = [value.lower() if isinstance(value, str) else value for value in values]
    strays = [value for value, word in zip(values, words, strict=True) if word not in _BOOLEANS]
    _refuse(strays, "Convert it to True and False")
    parsed: Series = pd.Series([_BOOLEANS[word] for word in words], dtype="boolean")
    return parsed


def _as_text(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    """A number cannot be turned back into its text: 7 may have been "007"."""
    if holds != "text":
        raise _DoubtError(holds, "Read it as text, as with read_csv's dtype=str")
    return series


def _as_mixed(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    if holds == "text":  # and so any of the fit's numbers has become text too
        numbers = [text for text in series.dropna().unique() if as_number(text) is not None]
        _refuse(numbers, "Give it one type, in the fit and here")
    return series


def _as_it_is(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    return series


def _as_dates(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    if holds in _TEXTUAL:
        series = _each_distinct(series, _parsed_dates)
    elif holds == "periods":
        series = pd.Series(pd.PeriodIndex(series).to_timestamp(), series.index)
    elif holds != "dates":
        raise _DoubtError(holds, "Convert it with pd.to_datetime and its format= or unit=")
    elif series.dtype == object:
        is_aware = getattr(series.dropna().iloc[0], "tzinfo", None) is not None
        series = as_times(series).dt.tz_localize("UTC" if is_aware else None)
    return _in_unit(_in_zone(series, fitted), fitted)


def _parsed_dates(values: list[object]) -> Series:
    fix = "Convert it with pd.to_datetime and its format=, or write dates as '2020-03-01'"
    texts = list(map(str, values))
    matches = list(map(_ISO_DATE.fullmatch, texts))
    _refuse([value for value, match in zip(values, matches, strict=True) if not match], fix)
    has_offset = {bool(match and match["offset"]) for match in matches}
    if len(has_offset) > 1:
        raise _DoubtError("times with and without a time zone", "Give all of them one")
    dates = pd.to_datetime(pd.Series(texts), format="ISO8601", errors="coerce", utc=True)
    _refuse([values[at] for at in np.flatnonzero(dates.isna())], fix)
    return dates if True in has_offset else dates.dt.tz_localize(None)


def _in_zone(series: Series, fitted: ColumnType) -> Series:
    """As a count of days, a naive time is UTC. But `day.dt.hour` may be meant in any zone."""
    zone = zone_name(series.dt.tz)
    if zone == fitted.zone:
        return series
    if zone is None:
        if fitted.is_operand and fitted.zone != "UTC":
            fix = f"Say which they are in, as with .dt.tz_localize({fitted.zone!r})"
            raise _DoubtError("times without a time zone", fix)
        series = series.dt.tz_localize("UTC")
    elif fitted.zone is None and fitted.is_operand and fitted.storage is not None:
        fix = "Drop it with .dt.tz_localize(None), as the fitted times had none"
        raise _DoubtError("times with a time zone", fix)
    try:
        return series.dt.tz_convert(fitted.zone)
    except KeyError:  # the zone has no name that pandas reads
        if fitted.is_operand:
            raise _DoubtError("times of another zone", "Convert it with .dt.tz_convert") from None
        return series


def _in_unit(series: Series, fitted: ColumnType) -> Series:
    """The unit shows in `day.astype(int)`. Times that it would round keep their own."""
    if fitted.storage is None or not fitted.is_operand:
        return series
    try:
        in_unit: Series = series.dt.as_unit(fitted.storage)  # type: ignore[arg-type]
    except ValueError:  # they are beyond its range
        return series
    return in_unit if ((in_unit == series) | series.isna()).all() else series


def _as_durations(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    if holds in _TEXTUAL:
        series = _each_distinct(series, _parsed_durations)
    elif holds != "durations":
        raise _DoubtError(holds, "Convert it with pd.to_timedelta and its unit=")
    return _in_unit(as_times(series) if series.dtype == object else series, fitted)


def _parsed_durations(values: list[object]) -> Series:
    fix = "Convert it with pd.to_timedelta and its unit="
    _refuse([value for value in values if as_number(value) is not None], fix)
    durations = pd.to_timedelta(pd.Series(list(map(str, values))), errors="coerce")
    _refuse([values[at] for at in np.flatnonzero(durations.isna())], fix)
    return durations


def _as_periods(series: Series, holds: Holds, fitted: ColumnType) -> Series:
    assert fitted.storage is not None
    dtype = pd.PeriodDtype(fitted.storage)
    fix = f"Convert it to {fitted.storage}, as with .dt.to_period"
    if holds in ("dates", "periods") and not fitted.is_operand:
        is_objects = series.dtype == object and isinstance(series.dropna().iloc[0], pd.Period)
        if not is_objects:
            return series  # it counts days, as the start of a period does

    def parsed(values: list[object]) -> Series:
        periods = [_period_written_as(str(value), dtype) for value in values]
        _refuse([value for value, one in zip(values, periods, strict=True) if one is None], fix)
        result: Series = pd.Series(periods, dtype=dtype)
        return result

    return _each_distinct(series, parsed)


def _period_written_as(text: str, dtype: pd.PeriodDtype) -> pd.Period | None:
    try:
        period: pd.Period = pd.Period(text, dtype.freq)  # type: ignore[call-overload]
    except ValueError:
        return None
    return period if str(period) == text else None


def _as_categories(series: Series, fitted: ColumnType, name: str) -> Series:
    """The fitted categories. New values follow them, unless that would give those a rank."""
    assert fitted.categories is not None
    as_labels = fitted._replace(is_operand=False, categories=None, ordered=False)
    column = read_labels(converted(series, as_labels, name), name)
    assert isinstance(column.kind, Categorical)
    found = as_list(column.kind.uniques)
    lookup = matching(found, fitted.categories, name)
    used = np.unique(column.data[column.data >= 0])
    unseen = used[lookup[used] < 0]
    strays = [found[code] for code in unseen]
    if strays and fitted.ordered:
        raise PdregError(
            f"{name} has {listing(strays)}, which has no place in the order of its fitted "
            f"categories ({listing(fitted.categories)}). Leave those rows out."
        )
    lookup[unseen] = len(fitted.categories) + np.arange(len(unseen))
    categories = pd.Index([*fitted.categories, *strays], tupleize_cols=False)
    values = pd.Categorical.from_codes(lookup[column.data], categories, fitted.ordered)
    result: Series = pd.Series(values, series.index, name=series.name)
    return result


_CONVERTERS: dict[Holds, Callable[[Series, Holds, ColumnType], Series]] = {
    "numbers": _as_numbers,
    "integers": _as_numbers,
    "booleans": _as_booleans,
    "text": _as_text,
    "dates": _as_dates,
    "durations": _as_durations,
    "periods": _as_periods,
    "mixed values": _as_mixed,
    "other values": _as_it_is,
}
