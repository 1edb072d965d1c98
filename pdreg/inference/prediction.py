"""Predictions for new rows, and their intervals. They need the model, and none of its rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, Numbers
from pdreg.assume_complete import assuming_complete, every_term_has_columns
from pdreg.covariance import Covariance
from pdreg.errors import PdregError, counted, warn
from pdreg.formula.variable import check_can_lag
from pdreg.inference.distributions import t_quantile
from pdreg.linalg import (
    AbsorbedSolution,
    Batch,
    EffectLeverage,
    LevelCounts,
    LinearPredictor,
    Whitening,
)
from pdreg.model import LinearModel, Model
from pdreg.options import PerRow, Unseen, check_choice
from pdreg.rows import Rows, Source, in_memory
from pdreg.sources.columns import FloatSeries

INTERVAL_COLUMNS = ("fitted", "std_error", "low", "high")


def new_rows(
    model: LinearModel, new: Source, unseen: str, weights: str | None = None, response: bool = False
) -> Source:
    """Other data, read as the fit read its own; with its weights and response, if asked."""
    check_choice("unseen", unseen, get_args(Unseen))
    encoder = model.design.encoder
    keys = [key for key in encoder.variables if response or key != encoder.response]
    if new.partitioned:
        check_can_lag(encoder.only(keys).variables.values(), new)
        new = new.reading(encoder.only(keys, encoder.absorbed).columns)
    return new.derive(partial(encoder.read_new, keys, unseen, weights))


def with_unseen_level(counts: LevelCounts) -> LevelCounts:
    """Each factor with one more level, which stands for any that the fitted rows lacked."""
    return {key: np.append(count, 0) for key, count in counts.items()}


def has_unseen_level(counts: LevelCounts, rows: Rows) -> Bools:
    found = np.zeros(len(rows), bool)
    for key, count in counts.items():
        if not count.all():
            found |= count[rows[key]] == 0
    return found


def predictor_for(model: LinearModel, unseen: str) -> LinearPredictor:
    """The predictor of rows that `new_rows` has read."""
    predictor = model.solution.predictor
    if unseen != "mean":
        return predictor
    counts = with_unseen_level(model.design.level_counts)
    return predictor.averaging_unseen(counts).ignoring_relations()


def predict(model: LinearModel, new: Source, unseen: str) -> FloatSeries:
    predictor = predictor_for(model, unseen)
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
) -> pd.DataFrame:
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
    wanted = Intervals.of(model, unseen, kind, level)
    if wanted.effect_leverage is not None and model.covariance.is_classical:
        wanted.effect_leverage.require()
    table: pd.DataFrame = source.per_row(partial(_warned_intervals, wanted), INTERVAL_COLUMNS)
    return table


def weights_of(model: LinearModel, new: Source, weights: PerRow) -> tuple[Source, str | None]:
    """The new rows' weights: those given, or else their column of the fit's name."""
    if weights is None and model.options.weights in new.names:
        weights = model.options.weights
    return (new, None) if weights is None else new.with_row_option(weights, "weights")


def warn_inestimable(count: int) -> None:
    if count:
        warn(
            f"No prediction for {counted(count, 'row')}: the fit has aliased columns, and the "
            "rows break the relation that held among those columns in the fitted data. "
            "unseen='mean' predicts them by the fit without those columns."
        )


class Intervals(NamedTuple):
    """What an interval needs of a model: small, so that it can be sent to each partition."""

    predictor: LinearPredictor
    whitening: Whitening
    covariance: Covariance
    kind: str
    level: float
    effect_leverage: EffectLeverage | None  # if factors are absorbed

    @classmethod
    def of(cls, model: Model, unseen: str, kind: str, level: float) -> Intervals:
        predictor = predictor_for(model, unseen)
        whitening = model.solution.whitening.for_rows_of(predictor)
        solution = model.solution
        leverage = solution.effect_leverage if isinstance(solution, AbsorbedSolution) else None
        return cls(predictor, whitening, model.covariance, kind, level, leverage)

    def variance_of_effects(self, rows: Rows) -> Floats | None:
        """Over sigma². A robust covariance is of the slopes alone, and leaves it unknown."""
        if self.effect_leverage is None:
            return None
        if self.covariance.is_classical and self.effect_leverage.is_available:
            return self.effect_leverage.of_rows(rows)
        return np.full(len(rows), np.nan)


def intervals(wanted: Intervals, rows: Rows) -> Floats:
    """The `INTERVAL_COLUMNS`: shape (4, rows).

    The mean has the variance `x'Vx`, and a new row of weight w has `x'Vx + sigma² / w`.
    """
    predictor, whitening, covariance, kind, level, _ = wanted
    of_effects = wanted.variance_of_effects(rows)
    variances = covariance.of_rows(whitening, rows)  # over sigma²
    table = np.empty((len(INTERVAL_COLUMNS), len(rows)))

    def reach(batch: Batch) -> Numbers:
        df = covariance.df
        if covariance.satterthwaite is not None and kind == "confidence":
            df = covariance.degrees_of_freedom(whitening.of_batch(batch).T)
        return t_quantile((1 + level) / 2, df) * covariance.sigma

    def fill(batch: Batch) -> None:
        fitted, error, low, high = table[:, batch.span]
        predictor.predict_into(batch, fitted)
        variance = variances.of_batch(batch)
        if of_effects is not None:
            variance += of_effects[batch.span]
        if predictor.has_aliasing:
            variance[np.isnan(fitted)] = np.nan
        np.multiply(np.sqrt(variance), covariance.sigma, out=error)
        if kind == "prediction":
            weights = batch.rows.copy_weights
            variance += 1.0 if weights is None else 1 / weights
        margin = np.sqrt(variance, out=variance) * reach(batch)
        np.subtract(fitted, margin, out=low)
        np.add(fitted, margin, out=high)

    predictor.map_batches(rows, fill, variances.spare)
    return table


def _as_series(source: Source, compute: Callable[[Rows], Floats]) -> FloatSeries:
    series: FloatSeries = source.per_row(compute, "fitted")
    return series


def _warn_of_gaps(predictor: LinearPredictor, predicted: Floats) -> None:
    if predictor.has_aliasing:
        warn_inestimable(int(np.isnan(predicted).sum()))


def _warned(predictor: LinearPredictor, rows: Rows) -> Floats:
    predicted = predictor.predictions(rows)
    _warn_of_gaps(predictor, predicted)
    return predicted


def _warned_intervals(wanted: Intervals, rows: Rows) -> Floats:
    table = intervals(wanted, rows)
    fitted, error, _, _ = table
    _warn_of_gaps(wanted.predictor, fitted)
    if wanted.effect_leverage is not None and not wanted.covariance.is_classical:
        warn(
            "No intervals: robust errors do not cover absorbed effects. For classical intervals, "
            "call update(cov_type='classical') first."
        )
    elif not wanted.covariance.is_regular and (lost := np.isnan(error) & ~np.isnan(fitted)).any():
        warn(
            f"No interval for {counted(int(lost.sum()), 'row')}: one fitted row or cluster decides "
            "them, or the residuals that would measure them are all 0."
        )
    return table
