"""What held-out errors are set beside: the response's spread, and the errors in the sample."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pdreg.arrays import Floats, power_of_two_near
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import SumsOfSquares
from pdreg.rows import Rows, Source

OfRows = Callable[[Rows], Floats]


class InSample(Protocol):
    """The part of a `Solution` that scoring needs."""

    @property
    def sums(self) -> SumsOfSquares: ...

    @property
    def response_unit(self) -> float: ...

    def residuals(self, rows: Rows) -> Floats: ...

    def deviations(self, rows: Rows) -> Floats: ...


class Measured(NamedTuple):
    """`InSample`, for any response and any residuals."""

    actual: OfRows
    of_residuals: OfRows
    mean: float
    sums: SumsOfSquares
    response_unit: float

    @classmethod
    def of(cls, source: Source, actual: OfRows, residuals: OfRows) -> Measured:
        size = source.first(lambda rows: float(np.abs(actual(rows)).max(initial=0)))
        unit = power_of_two_near(size or 1.0)
        summarise = partial(_sums, actual, residuals, unit)
        (nobs, rss), ((weight,), (mean,), (squares,)) = source.reduce(summarise, merge_pairs)
        resid_norm, spread_norm = math.sqrt(rss) * unit, math.sqrt(squares) * unit
        sums = SumsOfSquares(
            int(nobs), math.nan, resid_norm, spread_norm=spread_norm, weight=weight
        )
        return cls(actual, residuals, mean * unit, sums, unit)

    def residuals(self, rows: Rows) -> Floats:
        return self.of_residuals(rows)

    def deviations(self, rows: Rows) -> Floats:
        return self.actual(rows) - self.mean


def _sums(actual: OfRows, residuals: OfRows, unit: float, rows: Rows) -> tuple[Floats, Spread]:
    rss = rows.weighted(np.square(residuals(rows) / unit)).sum()
    return np.array([rows.nobs, rss]), Spread.of(actual(rows) / unit, rows.weights)
