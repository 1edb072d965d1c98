"""Dates and durations as numbers of days, however pandas, Arrow or Python holds them.

A slope per nanosecond cannot be read, and the unit of storage must not change a coefficient.
So every time counts days: a date since 1970-01-01 UTC, where a naive time is taken as UTC.
"""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow

from pdreg.arrays import Array, Floats

type Series = pd.Series[Any]  # of any dtype: pandas' stubs have no name for that

DATE = "days since 1970-01-01 UTC"
DURATION = "days"

_DATEUTIL_ZONE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(?P<name>\w.*)'\)")


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """The name by which pandas finds a zone again, whichever library made it, if it has one."""
    if zone is None:
        return None
    if found := _DATEUTIL_ZONE.fullmatch(str(zone)):
        return found["name"]
    offset = None if str(zone) == "tzlocal()" else zone.utcoffset(None)  # that is any machine's
    return str(zone if offset is None else datetime.timezone(offset))


def from_arrow(series: Series) -> Series:
    """An Arrow column in the dtype that pandas has for it."""
    converted: Series = pyarrow.array(series.array).to_pandas(date_as_object=False)
    return converted


def as_times(series: Series) -> Series:
    """Python's dates, durations or pandas' periods, held as objects, in a dtype of their own."""
    example = series.dropna().iloc[0]
    if isinstance(example, datetime.timedelta | np.timedelta64):
        return pd.to_timedelta(series)
    if isinstance(example, pd.Period):
        series = series.map(lambda period: period.start_time, na_action="ignore")
    return pd.to_datetime(series, utc=True).dt.tz_localize(None)


def naive_times(series: Series) -> Array:
    """Dates in UTC, or durations, as numpy's own."""
    if isinstance(series.dtype, pd.ArrowDtype):
        series = from_arrow(series)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    return series.to_numpy()


def in_days(times: Array) -> Floats:
    """numpy's dates or durations in days, with NaN for NaT."""
    tick, _ = np.datetime_data(times.dtype)
    ticks_per_day = np.timedelta64(1, "D") / np.array(1, f"m8[{tick}]")
    days: Floats = times.view(np.int64) / ticks_per_day
    days[np.isnat(times)] = np.nan
    return days
