"""Predictions, their intervals, and their accuracy on a second data set."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, counted, warn
from pdreg.inference.covariance import BLIND_SHARE, Covariance
from pdreg.inference.statistics import Spread, positive, t_quantile
from pdreg.linalg.blocks import walk
from pdreg.linalg.evaluate import (
    QuadraticForm,
    prediction_errors,
    predictions,
    response_of,
    shifted_predictions,
)
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.options import check_choice
from pdreg.rows import WEIGHT, Array, Rows, Source, is_large

INTERVAL_COLUMNS = ("fitted", "std_error", "low", "high")


def new_rows(
    model: Model,
    new: Source,
    unseen: str,
    weights: str | None = None,
    response: bool = False,
    hopeful: bool = False,
) -> Source:
    """Other data, read as the fit read its own."""
    check_choice("unseen", unseen, ("raise", "nan"))
    model.design.require_rowwise(model.source, "to predict")
    encoder = replace(model.design.encoder, hopeful=hopeful)

    keys = [key for key in encoder.factors if response or key != encoder.response]
    if new.partitioned:
        new = new.reading(encoder.only(keys).columns)
    return new.derive(partial(encoder.read_new, keys, unseen, weights))


def predict(model: Model, new: Source, unseen: str) -> Any:
    if is_large(new) and not len(model.solution.parts.null):
        with suppress(PdregError):
            source = new_rows(model, new, unseen, hopeful=True)
            predicted = source.first(partial(_predicted, model.solution))
            if math.isfinite(predicted.sum()):
                return source.per_row(lambda rows: predicted, "fitted")
    return new_rows(model, new, unseen).per_row(partial(_predicted, model.solution), "fitted")


def _predicted(solution: Solution, rows: Rows) -> Array:
    predicted = predictions(rows, solution.basis, solution.parts.coef, solution.parts.null)
    if len(solution.parts.null):
        _warn_inestimable(int(np.isnan(predicted).sum()))
    return predicted


def _warn_inestimable(count: int) -> None:
    if count:
        warn(
            f"No prediction for {counted(count, 'row')}: the fit has aliased columns, and the "
            "rows break the relation that held among those columns in the fitted data."
        )


def _weights_of(model: Model, new: Source, weights: Any) -> tuple[Source, str | None]:
    if weights is None and model.options.needs.weights in new.names:
        weights = model.options.needs.weights
    return (new, None) if weights is None else new.holding(weights, "weights")


def predict_interval(
    model: Model,
    covariance: Covariance,
    new: Source,
    kind: str,
    level: float,
    weights: Any,
    unseen: str,
) -> Any:
    name = None
    if kind == "prediction":
        new, name = _weights_of(model, new, weights)
        if name is None and model.options.needs.weights is not None:
            raise PdregError(
                "The fit is weighted, so a prediction interval depends on the new row's weight. "
                "Pass weights=, or use kind='confidence'."
            )
    source = new_rows(model, new, unseen)
    if name is not None:
        source = source.derive(partial(model.design.encoder.with_weights, name))
    compute = partial(_intervals, model.solution, covariance, kind, level)
    return source.per_row(compute, INTERVAL_COLUMNS)


def _intervals(
    solution: Solution, covariance: Covariance, kind: str, level: float, rows: Rows
) -> Array:
    table = _interval_table(solution, covariance, kind, level, rows)
    if len(solution.parts.null):
        _warn_inestimable(int(np.isnan(table[0]).sum()))
    if covariance.visible is not None and (
        count := int((np.isnan(table[1]) > np.isnan(table[0])).sum())
    ):
        warn(f"No interval for {counted(count, 'row')}: one fitted row or cluster decides them.")
    return table


def _interval_table(
    solution: Solution, covariance: Covariance, kind: str, level: float, rows: Rows
) -> Array:
    parts, root = solution.parts, solution.parts.root
    forms = []
    if covariance.visible is not None:
        forms = [
            QuadraticForm(one, solution, len(rows)) for one in (root, root @ covariance.visible)
        ]
        root = root @ covariance.visible
    if covariance.meat is not None:
        sizes, directions = np.linalg.eigh(covariance.meat)
        root = root @ (directions * np.sqrt(np.maximum(sizes, 0)))
    form, reach = QuadraticForm(root, solution, len(rows)), t_quantile(level, covariance.df)
    table = np.empty((4, len(rows)))
    for block in walk(rows, solution.basis, spare=form.spare + len(parts.null)):
        fitted, error, low, high = table[:, block.span]
        np.add(
            shifted_predictions(block, parts.coef, parts.null),
            solution.basis.response_shift,
            out=fitted,
        )
        variance, weights = form(block), block.rows.weights
        if len(parts.null):
            variance[np.isnan(fitted)] = np.nan
        if forms:
            variance[forms[1](block) < forms[0](block) * (1 - 100 * BLIND_SHARE)] = np.nan
        np.multiply(np.sqrt(variance), covariance.sigma, out=error)
        if kind == "prediction":
            variance += 1.0 if weights is None else 1 / weights
        margin = np.sqrt(variance, out=variance) * (reach * covariance.sigma)
        np.subtract(fitted, margin, out=low)
        np.add(fitted, margin, out=high)
    return table


class _Accuracy(NamedTuple):
    response: Spread  # less its shift
    sums: Array  # rows, inestimable rows, covered rows; weighted error, its size, and its square

    def merged(self, other: "_Accuracy") -> "_Accuracy":
        return _Accuracy(self.response.merged(other.response), self.sums + other.sums)


def evaluate(
    model: Model, covariance: Covariance, new: Source, weights: Any, unseen: str
) -> "pd.Series[float]":
    solution, unit = model.solution, model.solution.unit
    new, name = _weights_of(model, new, weights)
    source = new_rows(model, new, unseen, name, response=True)
    response, sums = source.reduce(partial(_accuracy, solution, covariance), _Accuracy.merged)
    nobs, inestimable, covered, error, size, squares = sums
    _warn_inestimable(int(inestimable))
    if not nobs:
        raise PdregError(
            "No new row has a response and all the predictors. Check for missing values."
        )
    offset = response.mean - solution.shifted_mean / unit
    has_weights = name is not None or model.options.needs.weights is None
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


def _accuracy(solution: Solution, covariance: Covariance, rows: Rows) -> _Accuracy:
    basis, parts = solution.basis, solution.parts
    errors = prediction_errors(rows, basis, parts.coef, parts.null) / solution.unit
    inestimable = np.isnan(errors)
    if inestimable.any():
        rows, errors = rows.take(~inestimable), errors[~inestimable]
    _, _, low, high = _interval_table(solution, covariance, "prediction", 0.95, rows)
    actual = response_of(rows, basis)
    covered = np.nan if np.isnan(low).any() else ((low <= actual) & (actual <= high)).sum()
    weights = rows[WEIGHT] if rows.weights is not None else np.ones(len(rows))
    sums = [errors @ weights, np.abs(errors) @ weights, np.square(errors) @ weights]
    spread = Spread.of((actual - basis.response_shift) / solution.unit, weights)
    return _Accuracy(spread, np.array([len(rows), inestimable.sum(), covered, *sums]))
