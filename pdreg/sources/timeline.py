"""The `time=` column as an order, and what one step back in it is.

Whole numbers and periods are *regular*: they step by their smallest spacing, so that in 2000, 2002,
2006 nothing comes one step before 2006. Dates have no such spacing, as months and trading days
differ in length. They step to the previous distinct one, and so do numbers with fractions.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Bools, Ints
from pdreg.errors import PdregError, RowsError
from pdreg.rows import Rows, Source
from pdreg.sources import columns
from pdreg.sources.columns import Numeric, Series, if_any
from pdreg.sources.table import Table
from pdreg.sources.times import as_times, naive_times
from pdreg.sources.tuning import SORTED_SEARCH

# No spacing is this large, and sums of a few such numbers stay exact in int64.
_FARTHEST = 2**61
# The last digits of 20214, 202112 and 20211231: how many, their largest value, and what they count.
_CALENDAR_CODES = ((1, 4, "quarter"), (2, 53, "month or a week"), (2, 31, "day"))
_YEARS = range(1800, 2200)


class Times(NamedTuple):
    values: Array  # numbers in the order of the times; anything where a row has none
    missing: Bools | None
    kind: str  # for a message; only times of one kind can share a step
    is_regular: bool

    def distinct(self) -> Array:
        known = self.values if self.missing is None else self.values[~self.missing]
        return np.sort(pd.unique(known))


class Timeline(NamedTuple):
    """The distinct times of some rows, in order."""

    times: Array
    nobs: Array  # at each
    is_regular: bool

    @classmethod
    def of(cls, times: Array, nobs: Array | None, is_regular: bool) -> Timeline:
        if nobs is None:  # a sort, with no row's place to keep track of
            return cls(*np.unique(times, return_counts=True), is_regular)
        places, distinct = pd.factorize(times, sort=True)
        return cls(distinct, np.bincount(places, nobs), is_regular)

    def merged(self, other: Timeline) -> Timeline:
        if not (len(self.times) and len(other.times)):
            return self if len(self.times) else other
        times, nobs = np.append(self.times, other.times), np.append(self.nobs, other.nobs)
        return Timeline.of(times, nobs, self.is_regular and other.is_regular)


def timeline_of(source: Source, name: str) -> Timeline:
    """Of rows that all have a time."""
    return source.reduce(partial(_timeline_in, name), Timeline.merged)


def places_in_time(name: str, distinct: Array, rows: Rows) -> Ints:
    """Where each row's time is among the sorted ones."""
    times = read_times(rows.table, name).values[rows.at]
    if not SORTED_SEARCH.pays_at(len(distinct)):
        return np.asarray(distinct.searchsorted(times))
    order, places = times.argsort(), np.empty(len(times), np.intp)
    places[order] = distinct.searchsorted(times[order])
    return places


def _timeline_in(name: str, rows: Rows) -> Timeline:
    times = read_times(rows.table, name)
    return Timeline.of(times.values[rows.at], rows.frequencies, times.is_regular)


def read_times(table: Table, name: str) -> Times:
    series = table[name]
    missing = if_any(series.isna().to_numpy())
    if isinstance(series.dtype, pd.CategoricalDtype):
        if series.dtype.ordered:
            return Times(series.cat.codes.to_numpy(np.int64), missing, "ordered categories", True)
        series = pd.Series(series.to_numpy())
    if series.dtype == object:
        series = series.infer_objects()
    if isinstance(series.dtype, pd.PeriodDtype):
        return Times(pd.PeriodIndex(series).asi8, missing, str(series.dtype), True)
    if series.dtype.kind in "iu":
        return Times(series.to_numpy(np.int64, na_value=0), missing, "numbers", True)
    if not series.notna().any():
        return Times(np.zeros(len(series), np.int64), missing, "numbers", True)

    column = None if pd.api.types.is_string_dtype(series.dropna()) else columns.read(series, name)
    if column is None or not isinstance(column.kind, Numeric):
        raise PdregError(
            "time= must be whole numbers, periods or dates: text has no order in time. Convert "
            "it with pd.to_datetime, or make it an ordered Categorical."
        )
    if column.kind.unit is not None:
        return Times(_ticks(series), missing, "dates", False)
    if column.invalid is not None:
        raise RowsError("time= is infinite", table.marked(column.invalid), "Give finite times.")
    values = np.nan_to_num(np.asarray(column.data, float))
    if (values == np.rint(values)).all() and np.abs(values).max() < _FARTHEST:
        return Times(values.astype(np.int64), missing, "numbers", True)
    return Times(values, missing, "numbers", False)


def smallest_spacing(distinct: Array, is_regular: bool) -> int | None:
    """The step of regular times, which are sorted; None for others."""
    if not is_regular:
        return None
    return int(np.diff(distinct).min()) if len(distinct) > 1 else 1


def check_evenly_counted(distinct: Array, is_regular: bool) -> None:
    """Refuse dates that are written as numbers, whose steps at the end of a period are long."""
    if not is_regular or len(np.unique(np.diff(distinct))) < 2:
        return
    for digits, most, name in _CALENDAR_CODES:
        periods, within = np.divmod(distinct, 10**digits)
        years = periods // 100 if name == "day" else periods
        is_coded = ((within >= 1) & (within <= most)).all() and periods[0] < periods[-1]
        if is_coded and years[0] >= _YEARS.start and years[-1] < _YEARS.stop:
            raise PdregError(
                f"time= has numbers such as {distinct[-1]}, which look like a year and a {name}. "
                "They do not count evenly, so make them periods or dates: see pd.to_datetime's "
                "format=, and .dt.to_period()."
            )


def count_before(distinct: Array, step: int | None, k: int) -> Ints:
    """For each of the sorted times, how many come more than `k` steps before it."""
    if step is None:
        return np.clip(np.arange(len(distinct)) - _bounded(k), 0, len(distinct))
    return np.asarray(distinct.searchsorted(distinct - _bounded(k * step)))


def steps_back(distinct: Array, step: int | None, k: int) -> Ints:
    """For each of the sorted times, the place of the one `k` steps before it; -1 if none is."""
    if step is None:
        distinct, step = np.arange(len(distinct)), 1
    places = np.minimum(count_before(distinct, step, k), len(distinct) - 1)
    return np.where(distinct[places] == distinct - _bounded(k * step), places, -1)


def _bounded(distance: int) -> int:
    return max(-_FARTHEST, min(distance, _FARTHEST))


def _ticks(series: Series) -> Ints:
    """Dates or durations as integers. In days, those a nanosecond apart would be one."""
    return naive_times(as_times(series) if series.dtype == object else series).view(np.int64)
