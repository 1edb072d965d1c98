"""A penalised fit at one penalty: the part of `Solution` that needs no sampling theory."""

import math
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Floats, norm, power_of_two_near
from pdreg.linalg.layout import Layout
from pdreg.linalg.penalized.standardized import INTERCEPT, Standardized
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sums import SumsOfSquares
from pdreg.rows import Rows, Source

# Below this share of the total, a residual sum of squares from cross-products has under 9 digits.
_CANCELLING = 1e-6
_SAME_SQUARES = 1e-9  # of the total: rows that differ by more have been edited


def predictor_of(shifted: ShiftedLayout, coef: Floats) -> LinearPredictor:
    """Every row is estimable: a penalty settles what dependent columns leave open."""
    return LinearPredictor(shifted, coef, np.empty((0, shifted.width)))


@dataclass(slots=True)
class PenalizedSolution:
    predictor: LinearPredictor
    sums: SumsOfSquares  # its rank is the effective degrees of freedom, with the intercept
    shifted_mean: float  # of the response
    column_sizes: Floats  # (columns,): the standard deviations; 0 for one that was left out

    @classmethod
    def of(
        cls, problem: Standardized, slopes: Floats, df: float, nobs: int, source: Source
    ) -> "PenalizedSolution":
        layout = problem.shifted.layout
        predictor = predictor_of(problem.shifted, problem.coefficients(slopes[None])[0])
        total = problem.weight * problem.response_scale**2
        rss = problem.weight * float(problem.unexplained(slopes[None])[0])
        if rss < _CANCELLING * total:
            rss = source.reduce(lambda rows: _residual_squares(predictor, rows))
        sums = SumsOfSquares(
            nobs,
            rank=df + 1,
            resid_norm=math.sqrt(rss),
            df_constant=1,
            explained_norm=math.sqrt(max(total - rss, 0.0)),
            total_norm=math.sqrt(total),
            spread_norm=math.sqrt(total),
            weight=problem.weight,
        )
        sizes = np.zeros(layout.response)
        sizes[problem.used] = problem.scales
        return cls(predictor, sums, float(problem.means[layout.response]), sizes)

    @property
    def layout(self) -> Layout:
        return self.predictor.layout

    @property
    def coef(self) -> Floats:
        return self.predictor.shifted.real_coef(self.predictor.coef)

    @property
    def response_mean(self) -> float:
        return self.shifted_mean + float(self.predictor.shifted.response_shift)

    @property
    def response_unit(self) -> float:
        return power_of_two_near(float(self.sums.spread_norm / self.sums.weight**0.5))

    def residuals(self, rows: Rows) -> Floats:
        return self.predictor.errors(rows)

    def fitted_values(self, rows: Rows) -> Floats:
        return self.predictor.predictions(rows)

    def deviations(self, rows: Rows) -> Floats:
        shift = self.predictor.shifted.response_shift
        return self.layout.response_of(rows) - shift - self.shifted_mean

    def is_fit_of(self, rows: Rows) -> bool:
        change = abs(_residual_squares(self.predictor, rows) - self.sums.rss)
        intercept = self.predictor.coef[INTERCEPT]
        return bool(change <= _SAME_SQUARES * (self.sums.tss + self.sums.weight * intercept**2))


def _residual_squares(predictor: LinearPredictor, rows: Rows) -> float:
    return float(norm(rows.root_weighted(predictor.errors(rows)))) ** 2
