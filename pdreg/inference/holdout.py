"""A fit's accuracy on a second data set."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.inference.covariance import Covariance
from pdreg.inference.prediction import interval_table, new_rows, warn_inestimable, weights_of
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.inference.statistics import positive
from pdreg.linalg.evaluate import (
    prediction_errors,
    response_of,
)
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.rows import WEIGHT, Rows, Source


def evaluate(
    model: Model, covariance: Covariance, new: Source, weights: Any, unseen: str
) -> "pd.Series[float]":
    solution, unit = model.solution, model.solution.unit
    new, name = weights_of(model, new, weights)
    source = new_rows(model, new, unseen, name, response=True)
    sums, response = source.reduce(partial(_accuracy, solution, covariance), merge_pairs)
    nobs, inestimable, covered, error, size, squares = sums
    warn_inestimable(int(inestimable))
    if not nobs:
        raise PdregError(
            "No new row has a response and all the predictors. Check for missing values."
        )
    offset = response.mean - solution.shifted_mean / unit
    has_weights = name is not None or model.options.requirements.weights is None
    return pd.Series(
        {
            "nobs": nobs,
            "r2": 1 - squares / positive(response.squares),
            "r2_train_mean": 1 - squares / positive(response.squares + response.weight * offset**2),
            "rmse": math.sqrt(squares / response.weight) * unit,
            "mae": size / response.weight * unit,
            "bias": error / response.weight * unit,
            "coverage": covered / nobs if has_weights else np.nan,
        }
    )


def _accuracy(solution: Solution, covariance: Covariance, rows: Rows) -> tuple[Array, Spread]:
    basis, parts = solution.basis, solution.parts
    errors = prediction_errors(rows, basis, parts.coef, parts.null) / solution.unit
    inestimable = np.isnan(errors)
    if inestimable.any():
        rows, errors = rows.take(~inestimable), errors[~inestimable]
    _, _, low, high = interval_table(solution, covariance, "prediction", 0.95, rows)
    actual = response_of(rows, basis)
    covered = np.nan if np.isnan(low).any() else ((low <= actual) & (actual <= high)).sum()
    weights = rows[WEIGHT] if rows.weights is not None else np.ones(len(rows))
    sums = [errors @ weights, np.abs(errors) @ weights, np.square(errors) @ weights]
    spread = Spread.of((actual - basis.response_shift) / solution.unit, weights)
    return np.array([len(rows), inestimable.sum(), covered, *sums]), spread
