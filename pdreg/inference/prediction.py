"""Predictions for new rows, and their intervals. They need the model, and none of its rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pdreg.arrays import Floats
from pdreg.assume_complete import assuming_complete, every_term_has_columns
from pdreg.covariance import Covariance
from pdreg.covariance.tolerances import BLIND_SHARE_OF_PREDICTIONS
from pdreg.errors import PdregError, counted, warn
from pdreg.inference.distributions import t_quantile
from pdreg.linalg import Batch, LinearPredictor, Solution
from pdreg.model import Model
from pdreg.options import PerRow, check_choice
from pdreg.rows import Rows, Source, in_memory

if TYPE_CHECKING:
    import pandas as pd

INTERVAL_COLUMNS = ("fitted", "std_error", "low", "high")


def new_rows(
    model: Model, new: Source, unseen: str, weights: str | None = None, response: bool = False
) -> Source:
    """Other data, read as the fit read its own; with its weights and response, if asked."""
    check_choice("unseen", unseen, ("raise", "nan"))
    encoder = model.design.encoder
    keys = [key for key in encoder.variables if response or key != encoder.response]
    if new.partitioned:
        new = new.reading(encoder.only(keys).columns)
    return new.derive(partial(encoder.read_new, keys, unseen, weights))


def predict(model: Model, new: Source, unseen: str) -> "pd.Series[float]":
    predictor = model.solution.predictor
    if new.partitioned:
        return _as_series(new_rows(model, new, unseen), partial(_warned, predictor))

    def attempt(new: Source) -> tuple[Source, Floats]:
        source = new_rows(model, new, unseen)
        return source, predictor.predictions(in_memory(source))

    def proves_complete(found: tuple[Source, Floats]) -> bool:
        gaps_would_show = every_term_has_columns(model.design) and predictor.reads_every_column
        return gaps_would_show and math.isfinite(found[1].sum())

    variables = model.design.encoder.variables.values()
    source, predicted = assuming_complete(new, variables, attempt, proves_complete)
    _warn_of_gaps(predictor, predicted)
    return _as_series(source, lambda rows: predicted)


def predict_interval(
    model: Model, new: Source, kind: str, level: float, weights: PerRow, unseen: str
) -> "pd.DataFrame":
    column = None
    if kind == "prediction":
        new, column = weights_of(model, new, weights)
        if column is None and model.options.weights is not None:
            raise PdregError(
                "The fit is weighted, so a prediction interval depends on the new row's weight. "
                "Pass weights=, or use kind='confidence'."
            )
    elif weights is not None:
        new.with_row_option(weights, "weights")  # the mean does not use them, but a typo must show
    source = new_rows(model, new, unseen)
    if column is not None:
        source = source.derive(partial(model.design.encoder.with_weights, column))
    compute = partial(_warned_intervals, model.solution, model.covariance, kind, level)
    table: pd.DataFrame = source.per_row(compute, INTERVAL_COLUMNS)
    return table


def weights_of(model: Model, new: Source, weights: PerRow) -> tuple[Source, str | None]:
    """The new rows' weights: those given, or else their column of the fit's name."""
    if weights is None and model.options.weights in new.names:
        weights = model.options.weights
    return (new, None) if weights is None else new.with_row_option(weights, "weights")


def warn_inestimable(count: int) -> None:
    if count:
        warn(
            f"No prediction for {counted(count, 'row')}: the fit has aliased columns, and the "
            "rows break the relation that held among those columns in the fitted data."
        )


def intervals(
    solution: Solution, covariance: Covariance, kind: str, level: float, rows: Rows
) -> Floats:
    """The `INTERVAL_COLUMNS`: shape (4, rows).

    The mean has the variance `x'Vx`, and a new row of weight w has `x'Vx + sigma² / w`.
    """
    predictor, whitening = solution.predictor, solution.whitening
    variances = whitening.along(covariance.spread()).squared_lengths(rows)  # over sigma²
    if covariance.visible is not None:
        whole = whitening.squared_lengths(rows)
        visible = whitening.along(covariance.visible).squared_lengths(rows)
    reach = t_quantile((1 + level) / 2, covariance.df) * covariance.sigma
    table = np.empty((len(INTERVAL_COLUMNS), len(rows)))

    def fill(batch: Batch) -> None:
        fitted, error, low, high = table[:, batch.span]
        predictor.predict_into(batch, fitted)
        variance = variances.of_batch(batch)
        if predictor.has_aliasing:
            variance[np.isnan(fitted)] = np.nan
        if covariance.visible is not None:
            share = visible.of_batch(batch) / whole.of_batch(batch)
            variance[share < 1 - BLIND_SHARE_OF_PREDICTIONS] = np.nan
        np.multiply(np.sqrt(variance), covariance.sigma, out=error)
        if kind == "prediction":
            weights = batch.rows.weights
            variance += 1.0 if weights is None else 1 / weights
        margin = np.sqrt(variance, out=variance) * reach
        np.subtract(fitted, margin, out=low)
        np.add(fitted, margin, out=high)

    predictor.map_batches(rows, fill, variances.spare)
    return table


def _as_series(source: Source, compute: Callable[[Rows], Floats]) -> "pd.Series[float]":
    series: pd.Series[float] = source.per_row(compute, "fitted")
    return series


def _warn_of_gaps(predictor: LinearPredictor, predicted: Floats) -> None:
    if predictor.has_aliasing:
        warn_inestimable(int(np.isnan(predicted).sum()))


def _warned(predictor: LinearPredictor, rows: Rows) -> Floats:
    predicted = predictor.predictions(rows)
    _warn_of_gaps(predictor, predicted)
    return predicted


def _warned_intervals(
    solution: Solution, covariance: Covariance, kind: str, level: float, rows: Rows
) -> Floats:
    table = intervals(solution, covariance, kind, level, rows)
    fitted, error, _, _ = table
    _warn_of_gaps(solution.predictor, fitted)
    if covariance.visible is not None and (blind := np.isnan(error) & ~np.isnan(fitted)).any():
        count = counted(int(blind.sum()), "row")
        warn(f"No interval for {count}: one fitted row or cluster decides them.")
    return table
