"""A fit's accuracy on a second data set."""

import math
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, positive
from pdreg.covariance import Covariance
from pdreg.errors import PdregError
from pdreg.inference.prediction import intervals, new_rows, warn_inestimable, weights_of
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import Solution
from pdreg.model import Model
from pdreg.options import PerRow
from pdreg.rows import Rows, Source

_COVERAGE_LEVEL = 0.95


def evaluate(model: Model, new: Source, weights: PerRow, unseen: str) -> "pd.Series[float]":
    new, column = weights_of(model, new, weights)
    source = new_rows(model, new, unseen, column, response=True)
    sums, spread = source.reduce(partial(_sums, model.solution, model.covariance), merge_pairs)
    nobs, inestimable, covered, error, absolute_error, squared_error = sums
    warn_inestimable(int(inestimable))
    if not nobs:
        raise PdregError(
            "No new row has a response and all the predictors. Check for missing values."
        )
    (weight,), (offset,), (about_own_mean,) = spread
    about_train_mean = about_own_mean + weight * offset**2
    unit = model.solution.response_unit
    knows_variances = column is not None or model.options.weights is None
    return pd.Series(
        {
            "nobs": nobs,
            "r2": 1 - squared_error / positive(about_own_mean),
            "r2_train_mean": 1 - squared_error / positive(about_train_mean),
            "rmse": math.sqrt(squared_error / weight) * unit,
            "mae": absolute_error / weight * unit,
            "bias": error / weight * unit,
            "coverage": covered / nobs if knows_variances else np.nan,
        }
    )


def _sums(solution: Solution, covariance: Covariance, rows: Rows) -> tuple[Floats, Spread]:
    """Counts and weighted sums of errors, and the response less the fitted rows' mean.

    Errors and the response are over the response's unit.
    """
    unit = solution.response_unit
    errors = solution.predictor.errors(rows) / unit
    is_estimable = ~np.isnan(errors)
    inestimable = len(rows) - np.count_nonzero(is_estimable)
    if inestimable:
        rows, errors = rows.take(is_estimable), errors[is_estimable]
    _, _, low, high = intervals(solution, covariance, "prediction", _COVERAGE_LEVEL, rows)
    actual = solution.layout.response_of(rows)
    covered = np.nan if np.isnan(low).any() else ((low <= actual) & (actual <= high)).sum()
    weights = rows.weighted(np.ones(len(rows)))
    sums = [errors @ weights, np.abs(errors) @ weights, np.square(errors) @ weights]
    spread = Spread.of(solution.deviations(rows) / unit, weights)
    return np.array([len(rows), inestimable, covered, *sums]), spread
