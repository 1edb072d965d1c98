"""A column of the frame as the axis of a plot: numbers, times, or places among its levels."""

import datetime
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Floats
from pdreg.sources import columns
from pdreg.sources.columns import Series
from pdreg.sources.labels import codes_and_labels
from pdreg.sources.reader import read_column
from pdreg.sources.times import from_arrow

MOST_NAMED_LEVELS = 30  # a number that is used as a factor gets a numeric axis beyond this


class Axis(NamedTuple):
    name: str
    places: Floats  # of each row; NaN where it has none. Times count days
    levels: list[Hashable] | None = None  # if it has them, the one at each whole place
    unit: str | None = None  # of times: `columns.DATE` or `columns.DURATION`
    zone: datetime.tzinfo | None = None


def axis_of(series: Series, name: str, is_factor: bool = False) -> Axis:
    column = read_column(series, name)
    has_few_levels = is_factor and series.nunique() <= MOST_NAMED_LEVELS
    if isinstance(column.kind, columns.Categorical) or has_few_levels:
        codes, labels = codes_and_labels(series, name)
        return Axis(name, np.where(codes < 0, np.nan, codes), labels.tolist())
    places = np.asarray(column.data, float)
    is_known = np.isfinite(places)
    if column.missing is not None:
        is_known &= ~column.missing
    zone = _zone(series) if column.kind.unit == columns.DATE else None
    return Axis(name, np.where(is_known, places, np.nan), None, column.kind.unit, zone)


def has_order(series: Series) -> bool:
    """Whether its values mean something by their order, as numbers and times do and text not."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return bool(series.dtype.ordered) or has_order(pd.Series(series.dtype.categories))
    return all(map(is_ordered_value, series.dropna().iloc[:1].tolist()))


def is_ordered_value(value: object) -> bool:
    times = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
    is_number = pd.api.types.is_number(value) and not pd.api.types.is_bool(value)
    return is_number or isinstance(value, (*times, pd.Period, pd.Interval))


def _zone(series: Series) -> datetime.tzinfo | None:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = from_arrow(series)
    return next((getattr(first, "tzinfo", None) for first in series.dropna().iloc[:1]), None)
