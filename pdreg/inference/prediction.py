"""Predictions and their intervals."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError, counted, warn
from pdreg.inference.covariance import BLIND_SHARE, Covariance
from pdreg.inference.statistics import t_quantile
from pdreg.linalg.blocks import walk
from pdreg.linalg.evaluate import (
    QuadraticForm,
    predictions,
    shifted_predictions,
)
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.options import check_choice
from pdreg.rows import Rows, Source, is_large

INTERVAL_COLUMNS = ("fitted", "std_error", "low", "high")


def new_rows(
    model: Model,
    new: Source,
    unseen: str,
    weights: str | None = None,
    response: bool = False,
) -> Source:
    """Other data, read as the fit read its own."""
    check_choice("unseen", unseen, ("raise", "nan"))
    model.design.require_rowwise(model.source, "to predict")
    encoder = model.design.encoder

    keys = [key for key in encoder.variables if response or key != encoder.response]
    if new.partitioned:
        new = new.reading(encoder.only(keys).columns)
    return new.derive(partial(encoder.read_new, keys, unseen, weights))


def predict(model: Model, new: Source, unseen: str) -> Any:
    if is_large(new) and not len(model.solution.parts.null):
        with suppress(PdregError):
            source = new_rows(model, new.assuming_complete(), unseen)
            predicted = source.first(partial(_predicted, model.solution))
            if math.isfinite(predicted.sum()):
                return source.per_row(lambda rows: predicted, "fitted")
    return new_rows(model, new, unseen).per_row(partial(_predicted, model.solution), "fitted")


def _predicted(solution: Solution, rows: Rows) -> Array:
    predicted = predictions(rows, solution.basis, solution.parts.coef, solution.parts.null)
    if len(solution.parts.null):
        warn_inestimable(int(np.isnan(predicted).sum()))
    return predicted


def warn_inestimable(count: int) -> None:
    if count:
        warn(
            f"No prediction for {counted(count, 'row')}: the fit has aliased columns, and the "
            "rows break the relation that held among those columns in the fitted data."
        )


def weights_of(model: Model, new: Source, weights: Any) -> tuple[Source, str | None]:
    if weights is None and model.options.requirements.weights in new.names:
        weights = model.options.requirements.weights
    return (new, None) if weights is None else new.with_row_option(weights, "weights")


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
    if kind == "confidence" and weights is not None:
        new.with_row_option(
            weights, "weights"
        )  # the mean does not depend on them, but a typo should show
    if kind == "prediction":
        new, name = weights_of(model, new, weights)
        if name is None and model.options.requirements.weights is not None:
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
    table = interval_table(solution, covariance, kind, level, rows)
    if len(solution.parts.null):
        warn_inestimable(int(np.isnan(table[0]).sum()))
    if covariance.visible is not None and (
        count := int((np.isnan(table[1]) > np.isnan(table[0])).sum())
    ):
        warn(f"No interval for {counted(count, 'row')}: one fitted row or cluster decides them.")
    return table


def interval_table(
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
