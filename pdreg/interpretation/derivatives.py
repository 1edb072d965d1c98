"""Each row's derivative of a variable by one of the columns that it reads.

A variable may be any code, so this takes differences: with the slopes `s-` and `s+` to a step on
either side, their mean is the derivative, exactly so for a quadratic. No one step serves every row:
`log(x)` needs a tiny one near 0, and a timestamp's square a long one. So the step starts as long as
rounding asks, and shrinks for the rows where `s-` and `s+` still disagree.

At a kink, the mean of the two sides is taken. At a jump, it is the slope of the side that has one.
"""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import EPS, Bools, Floats, Ints, power_of_two_near
from pdreg.formula.encoder import Encoder, Evaluations
from pdreg.interpretation import tolerances
from pdreg.rows import ColumnKey, Rows
from pdreg.sources import columns
from pdreg.sources.columns import Numeric, Series
from pdreg.sources.table import Table
from pdreg.sources.times import as_times, from_arrow

_LARGEST_EXACT_INTEGER = 2**52  # in float64, with a bit to spare for a step


class _Slopes(NamedTuple):
    """Each has shape (the variable's columns, rows)."""

    central: Floats
    below: Floats
    above: Floats


def extent(rows: Rows, name: str) -> tuple[float, float]:
    """A column's range in these rows, and its largest size, with times in days."""
    values = np.asarray(columns.read(rows.table[name], name).data)[rows.at]
    return _extent(values)


def first_step(encoder: Encoder, key: str, rows: Rows, reach: tuple[float, float]) -> float:
    """A small share of the column's range; more if it, or the variable, is far from 0."""
    spread, size = reach
    spread = spread or size or 1.0
    own_spread, own_size = _extent(_values(encoder, key, rows))
    offset = max(size / spread, own_size / own_spread if own_spread else 1.0, 1.0)
    return power_of_two_near(spread * min(tolerances.FIRST_STEP * offset, tolerances.LONGEST_STEP))


def derivatives(encoder: Encoder, key: str, name: str, rows: Rows, step: float) -> Floats:
    """Shape (the variable's columns, rows); NaN where there is none, as for `sqrt(x)` at 0."""
    values = _values(encoder, key, rows)
    last = _slopes(encoder, key, name, rows, values, step)
    found, typical = last.central, _typical_size(last.central)

    def agree(first: Floats, second: Floats, share: float, rounding: Floats | float = 0.0) -> Bools:
        allowed = share * (np.abs(first).max(axis=0) + typical) + rounding
        return np.asarray(np.abs(first - second).max(axis=0) < allowed + np.finfo(float).tiny)

    def is_straight(slopes: _Slopes, values: Floats, step: float) -> Bools:
        rounding = tolerances.ROUNDINGS * EPS / step * np.abs(values).max(axis=0)
        return agree(slopes.below, slopes.above, tolerances.STRAIGHT, rounding)

    places: Ints = np.flatnonzero(~is_straight(last, values, step))
    last = _Slopes(*(own[:, places] for own in last))
    for _ in range(tolerances.MOST_SHRINKINGS):
        if not len(places):
            break
        step /= tolerances.SHRINKING
        now = _slopes(encoder, key, name, rows.take(places), values[:, places], step)
        is_done = is_straight(now, values[:, places], step)
        is_done |= agree(now.central, last.central, tolerances.SETTLED)
        chosen = now.central.copy()
        sides = ((now.below, last.below), (now.above, last.above))
        for (side, last_side), (other, last_other) in permutations(sides):
            # Across a jump, the slope grows as the step shrinks.
            is_bounded = np.abs(other) < tolerances.JUMP_GROWTH * np.abs(last_other) + typical
            has_jump = ~is_bounded.all(axis=0)
            is_one_sided = ~is_done & has_jump & agree(side, last_side, tolerances.STRAIGHT)
            chosen[:, is_one_sided] = side[:, is_one_sided]
            is_done |= is_one_sided
        found[:, places] = chosen
        places, last = places[~is_done], _Slopes(*(own[:, ~is_done] for own in now))
    found[:, places] = np.nan
    return found


def _slopes(
    encoder: Encoder, key: str, name: str, rows: Rows, values: Floats, step: float
) -> _Slopes:
    table, at = rows.table, rows.at
    # A lag reads other rows than these.
    if not (rows.is_whole_table or encoder.variables[key].lags):
        table, at = table.take(rows.positions), slice(0, len(rows))
    sides = []
    for moved, distance in (_moved(table, name, -step), _moved(table, name, step)):
        column = encoder.evaluated([key], table.with_columns({name: moved}), Evaluations())[key]
        slopes = np.atleast_2d(column.data)[:, at] - values
        slopes /= distance if isinstance(distance, float) else distance[at]
        if column.missing is not None:
            slopes[:, column.missing[at]] = np.nan
        sides.append(slopes)
    return _Slopes((sides[0] + sides[1]) / 2, *sides)


def _moved(table: Table, name: str, step: float) -> tuple[Series, Floats | float]:
    """The column plus about this step, and what was really added: times move by whole ticks."""
    series = table[name]
    column = columns.read(series, name)
    if isinstance(column.kind, Numeric) and column.kind.unit:
        if isinstance(series.dtype, pd.ArrowDtype):
            series = from_arrow(series).set_axis(series.index)
        if series.dtype.kind not in "Mm":
            series = as_times(series.astype(object))
        tick = pd.Timedelta(1, series.dt.unit).as_unit(series.dt.unit)
        ticks_per_day = pd.Timedelta(days=1) / tick
        ticks = _whole(step * ticks_per_day)
        return series + ticks * tick, ticks / ticks_per_day
    if series.dtype.kind in "iu" and _extent(column.data)[1] > _LARGEST_EXACT_INTEGER:
        whole = _whole(step)
        return series + whole if whole > 0 else series - -whole, float(whole)
    values = np.asarray(column.data, float)
    moved = values + step
    distances = moved - values
    if column.missing is not None:  # a gap stays one, so what fills it does not change
        distances[column.missing] = step
    return pd.Series(moved, series.index, name=series.name, copy=False), distances


def _whole(step: float) -> int:
    return int(math.copysign(max(round(abs(step)), 1), step))


def _values(encoder: Encoder, key: str, rows: Rows) -> Floats:
    kind = encoder.kinds[key]
    assert isinstance(kind, Numeric)
    return np.array([rows[ColumnKey(key, place)] for place in range(kind.width)], float)


def _extent(values: Floats) -> tuple[float, float]:
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    return (0.0, 0.0) if math.isnan(low) else (high - low, max(abs(low), abs(high)))


def _typical_size(slopes: Floats) -> float:
    """What a slope near 0, such as a parabola's at its turn, is measured against."""
    sizes = np.abs(slopes[:, :: slopes.shape[1] // tolerances.TYPICAL_SAMPLE + 1]).max(axis=0)
    finite = sizes[np.isfinite(sizes)]
    return float(np.quantile(finite, 0.25)) if len(finite) else 0.0
