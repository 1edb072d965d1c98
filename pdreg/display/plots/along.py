"""A horizontal axis for any column: numbers, dates on their own clock, or named levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import dates

from pdreg.arrays import Array, Floats
from pdreg.display.plots.canvas import Axes, letter_width, literal, literals, size_in_points
from pdreg.inference.column_axis import Axis
from pdreg.sources.times import DATE, DURATION

_MICROSECONDS_PER_DAY = 86_400_000_000
_SLOT = 0.7  # of the distance between two levels, the part that one's marks take


def coordinates(axis: Axis, places: Floats) -> Array:
    """Places on the axis, as matplotlib takes them."""
    if axis.unit != DATE:
        return places
    return np.rint(places * _MICROSECONDS_PER_DAY).astype(np.int64).view("datetime64[us]")


def side_by_side(number: int, count: int) -> float:
    """How far from a level's place to draw one of several groups."""
    return _SLOT * ((number + 0.5) / count - 0.5)


def jittered(places: Floats, groups: int = 1) -> Floats:
    """Points of one level, spread out so that they do not hide each other."""
    reach = 0.3 * _SLOT / groups
    return places + np.random.default_rng(0).uniform(-reach, reach, len(places))


def mark(ax: Axes, axis: Axis) -> None:
    """Give the axis its ticks and its label."""
    label = literal(axis.name)
    if axis.levels is not None:
        _name_levels(ax, axis.levels)
    elif axis.unit == DATE:
        locator: Any = dates.AutoDateLocator(axis.zone, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, axis.zone))  # type: ignore[no-untyped-call]
        label += "" if axis.zone is None else f" ({literal(axis.zone)})"
    elif axis.unit == DURATION:
        label += " (days)"
    elif not (axis.places % 1 > 0).any():  # no tick is at the year 2001.5
        ax.locator_params("x", integer=True)
    ax.set_xlabel(label)


def _name_levels(ax: Axes, levels: Sequence[object]) -> None:
    width, letter = size_in_points(ax)[0], 1.3 * letter_width()
    step = int(len(levels) * 1.7 * letter / width) + 1
    labels = literals(levels[::step], 20)
    is_crowded = len(labels) * (max(map(len, labels), default=0) + 1) * letter > width
    ax.set_xticks(range(0, len(levels), step), labels, rotation=90 if is_crowded else 0)
    ax.set_xlim(-0.5, len(levels) - 0.5)
