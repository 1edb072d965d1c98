"""A penalised fit at one penalty: the part of `Solution` that needs no sampling theory."""

import math
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Floats, norm, power_of_two_near
from pdreg.linalg.layout import Layout
from pdreg.linalg.penalized.standardized import Standardized
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.sums import SumsOfSquares
from pdreg.rows import Rows, Source

# Below this share of the total, a residual sum of squares from cross-products has under 9 digits.
_CANCELLING = 1e-6
_SAME_SQUARES = 1e-9  # of the total: rows that differ by more have been edited


@dataclass(slots=True)
class PenalizedSolution:
    predictor: LinearPredictor
    sums: SumsOfSquares  # its rank is the effective degrees of freedom, with what is not penalised
    shifted_mean: float  # of the response
    column_sizes: (
        Floats  # (columns,): the deviations of `Standardized`; 0 for one that was left out
    )

    @classmethod
    def of(
        cls, problem: Standardized, slopes: Floats, df: float, source: Source
    ) -> PenalizedSolution:
        layout = problem.shifted.layout
        predictor = problem.predictor(problem.coefficients(slopes[None])[0])
        within = problem.weight * problem.response_scale**2
        rss = problem.weight * float(problem.unexplained(slopes[None])[0])
        if rss < _CANCELLING * within:
            rss = source.reduce(lambda rows: _residual_squares(predictor, rows))
        total = problem.weight * problem.response_variance
        sums = SumsOfSquares(
            problem.nobs,
            rank=df + problem.df_absorbed + 1,
            resid_norm=math.sqrt(rss),
            df_constant=1,
            explained_norm=math.sqrt(max(total - rss, 0.0)),
            total_norm=math.sqrt(total),
            spread_norm=math.sqrt(total),
            weight=problem.weight,
            df_absorbed=problem.df_absorbed,
        )
        if layout.absorbed:
            slopes_norm = math.sqrt(max(within - rss, 0.0))
            sums = sums._replace(slopes_norm=slopes_norm, within_norm=math.sqrt(within))
        sizes = np.zeros(layout.response)
        sizes[problem.used] = problem.scales
        return cls(predictor, sums, problem.response_mean, sizes)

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
        change = abs(_residual_squares(self.predictor, rows) - float(self.sums.rss))
        intercept = float(self.predictor.coef @ self.layout.constant)
        return bool(change <= _SAME_SQUARES * (self.sums.tss + self.sums.weight * intercept**2))


def _residual_squares(predictor: LinearPredictor, rows: Rows) -> float:
    return float(norm(rows.root_weighted(predictor.errors(rows)))) ** 2
