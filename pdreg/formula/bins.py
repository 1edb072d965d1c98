"""`cut` and `qcut`: numbers as a factor of intervals, whose edges are learned.

A bin holds its upper edge, as in pandas and R. The outer bins are open, so a new value beyond the
training rows' range belongs to the nearest one:

    cut(x, 3), with x from 0 to 9:    (-inf, 3]    (3, 6]    (6, inf)
"""

import copy
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdreg.arrays import Floats
from pdreg.errors import PdregError
from pdreg.formula.quantiles import quantiles
from pdreg.formula.tallies import as_factor
from pdreg.formula.transforms import (
    Counted,
    StatefulTransform,
    TrainingRows,
    as_floats,
    on_scale_of,
    unit_of,
)
from pdreg.options import check_count, check_width
from pdreg.sources.columns import DATE, narrow_float_type

_DIGITS = range(4, 18)  # of an edge in a bin's name; 17 tell any two floats apart
_TIME_UNITS = ("D", "m", "s", "us")
_MICROSECONDS_A_DAY = 86_400e6


class _Bins(StatefulTransform):
    def __init__(self, x: ArrayLike, values: Floats, edges: Floats) -> None:
        self._low = float(values.min(initial=np.inf))
        self._high = float(values.max(initial=-np.inf))
        self._edges = edges  # between the bins
        self._are_dates = unit_of(x) == DATE
        self._labels: list[object] = []

    def __add__(self, other: Self) -> Self:
        both = copy.copy(self)
        both._low = min(self._low, other._low)
        both._high = max(self._high, other._high)
        return both

    def finish(self) -> None:
        """Edges that coincide are one, and an edge with no training row beyond it goes."""
        edges = np.unique(self._edges)
        self._edges = edges[(edges >= self._low) & (edges < self._high)]
        names = _as_dates(self._edges) if self._are_dates else _as_numbers(self._edges)
        ends = [*(f"{name}]" for name in names), "inf)"]
        self._labels = [f"({low}, {high}" for low, high in zip(["-inf", *names], ends, strict=True)]

    def __call__(self, x: ArrayLike, *args: object, **kwargs: object) -> pd.Categorical:
        values = as_floats(x)
        codes = np.where(np.isfinite(values), self._edges.searchsorted(values), -1)
        return as_factor(codes, self._labels)


class Cut(_Bins):
    """So many bins of equal width, or those between the given edges."""

    def __init__(self, training: TrainingRows, /, x: ArrayLike, bins: int | ArrayLike) -> None:
        values, _ = _one_column("cut", training, x)
        self._count = 0 if np.ndim(bins) else _checked_count("cut", bins)
        super().__init__(x, values, np.empty(0) if self._count else _given_edges(x, bins))

    def finish(self) -> None:
        if self._count:
            self._edges = np.linspace(self._low, self._high, self._count + 1)[1:-1]
        super().finish()


class QuantileCut(_Bins):
    """So many bins with equal shares of the rows; fewer, if ties make edges coincide."""

    def __init__(self, training: TrainingRows, /, x: ArrayLike, q: int) -> None:
        count = _checked_count("qcut", q)
        training.require_all("qcut()", "Use cut(), with a number of bins or their edges.")
        values, frequencies = _one_column("qcut", training, x)
        super().__init__(x, values, quantiles(values, count - 1, frequencies))


def _one_column(name: str, training: TrainingRows, x: ArrayLike) -> Counted:
    if np.ndim(x) != 1:
        raise PdregError(f"{name}() takes one column of numbers, as in {name}(x, 4).")
    return training.counted(x)


def _checked_count(name: str, bins: object) -> int:
    count = check_count(f"The number of bins of {name}()", bins, 2)
    check_width(count, f"{name}() with {count:,} bins")
    return count


def _given_edges(x: ArrayLike, bins: object) -> Floats:
    edges = on_scale_of(x, bins)
    is_rising = edges.ndim == 1 and all(low < high for low, high in pairwise(edges))
    if not (is_rising and len(edges)) or np.isnan(edges).any():
        raise PdregError("The edges of cut() must be a list that rises, as in cut(x, [10, 20]).")
    narrow = narrow_float_type(x.dtype) if isinstance(x, pd.Series | np.ndarray) else None
    # A float32 that prints as 0.1 is above float64's 0.1, but is meant to lie on that edge.
    return edges if narrow is None else edges.astype(narrow).astype(float)


def _as_numbers(edges: Floats) -> list[str]:
    """With the fewest digits that tell them apart."""
    for digits in _DIGITS:
        names = [f"{edge:.{max(digits, len(f'{abs(edge):.0f}'))}g}" for edge in edges]
        if len(set(names)) == len(names):
            break
    return names


def _as_dates(edges: Floats) -> list[str]:
    times = np.rint(edges * _MICROSECONDS_A_DAY).astype("M8[us]")
    for unit in _TIME_UNITS:
        names: list[str] = np.datetime_as_string(times, unit).tolist()  # type: ignore[call-overload]
        if len(set(names)) == len(names):
            return names
    return _as_numbers(edges)
