"""A fit's accuracy on a second data set."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, positive
from pdreg.errors import PdregError, counted, listing, warn
from pdreg.formula.weights import with_frequencies
from pdreg.inference.original import WayBack
from pdreg.inference.prediction import (
    Intervals,
    intervals,
    new_rows,
    predictor_for,
    warn_inestimable,
    weights_of,
)
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import LinearPredictor, LinearSolution
from pdreg.model import LinearModel, Model
from pdreg.options import PerRow
from pdreg.rows import Rows, Source
from pdreg.sources.columns import FloatSeries

_COVERAGE_LEVEL = 0.95


def evaluate(
    model: LinearModel,
    new: Source,
    weights: PerRow,
    frequency: PerRow,
    unseen: str,
    back: WayBack | None = None,
) -> FloatSeries:
    if frequency is None and model.options.frequency in new.names:
        frequency = model.options.frequency
    new, column = weights_of(model, new, weights)
    if frequency is not None:
        new, counts = new.with_row_option(frequency, "frequency")
        new = new.derive(partial(with_frequencies, counts))
    source = new_rows(model, new, unseen, column, response=True)
    wanted = None  # a penalised fit has no intervals
    if isinstance(model, Model):
        wanted = Intervals.of(model, unseen, "prediction", _COVERAGE_LEVEL)
    columns = [*model.design.formula.columns, *([] if column is None else [column])]
    sums, spread = source.reduce(
        partial(_sums, model.solution, predictor_for(model, unseen), wanted, back, columns),
        merge_pairs,
    )
    size, nobs, inestimable, covered, error, absolute_error, squared_error, *gaps = sums
    warn_inestimable(int(inestimable))
    lacking = Counter(
        {name: int(count) for name, count in zip(columns, gaps, strict=True) if count}
    )
    named = listing([f"{name}: {count:,}" for name, count in lacking.most_common()], 3, str)
    if not nobs:
        cause = f"Values are missing ({named})." if lacking else "Check the new rows' levels."
        raise PdregError(f"No new row has a response and all the predictors. {cause}")
    if lacking and size - nobs > nobs:
        warn(
            f"The scores cover only {int(nobs):,} of {counted(int(size), 'row')}: values are "
            f"missing ({named})."
        )
    (weight,), (offset,), (about_own_mean,) = spread
    about_train_mean = about_own_mean + weight * offset**2
    unit = model.solution.response_unit if back is None else back.unit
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
            "n_dropped": size - nobs,
        }
    )


def _sums(
    solution: LinearSolution,
    predictor: LinearPredictor,
    wanted: Intervals | None,
    back: WayBack | None,
    columns: list[str],
    rows: Rows,
) -> tuple[Floats, Spread]:
    """Counts, weighted sums of errors and each column's gaps; and the response's spread.

    Errors, and the response less the fitted rows' mean, are over the response's unit.
    """
    unit = solution.response_unit if back is None else back.unit
    gaps = [0] * len(columns)
    if len(rows) < rows.size:
        everyone = replace(rows, at=slice(0, rows.size))
        gaps = [everyone.count(rows.table[name].isna().to_numpy()) for name in columns]
    errors = predictor.errors(rows) / unit
    is_estimable = ~np.isnan(errors)
    inestimable = rows.count(~is_estimable)
    if inestimable:
        rows, errors = rows.take(is_estimable), errors[is_estimable]
    covered = np.nan if wanted is None else _covered(wanted, rows)
    deviations = solution.deviations(rows)
    if back is not None:
        actual = back.scale.actual(rows)
        errors = (actual - back.mean(predictor.predictions(rows))) / unit
        deviations = actual - back.smearing.column_mean
    weights = rows.weighted(np.ones(len(rows)))
    sums = [errors @ weights, np.abs(errors) @ weights, np.square(errors) @ weights]
    spread = Spread.of(deviations / unit, weights)
    return np.array([rows.table_nobs(), rows.nobs, inestimable, covered, *sums, *gaps]), spread


def _covered(wanted: Intervals, rows: Rows) -> float:
    _, _, low, high = intervals(wanted, rows)
    actual = wanted.predictor.layout.response_of(rows)
    return np.nan if np.isnan(low).any() else rows.count((low <= actual) & (actual <= high))
