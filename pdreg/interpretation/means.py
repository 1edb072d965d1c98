"""Adjusted means, and the differences between them."""

import math

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError, warn
from pdreg.formula.contrasts import dummies_of
from pdreg.inference.distributions import t_table
from pdreg.inference.multiple import adjusted_table, tukey_table
from pdreg.interpretation import averages
from pdreg.interpretation.estimates import Estimates, as_table
from pdreg.interpretation.grid import MOST_POINTS, At, Grid, check_size, crossed
from pdreg.interpretation.predictors import Predictors, check_not_absorbed
from pdreg.linalg import of_differences, of_means
from pdreg.model import Model
from pdreg.rows import Source


def means(
    model: Model, source: Source, by: object, at: At, average: str, level: float
) -> pd.DataFrame:
    predictors = Predictors(model, source)
    grid = Grid.of(model, predictors, predictors.all_named(by, "by="), at)
    check_not_absorbed(model, list(grid.values))
    if average == "balanced" and model.design.formula.absorbed:
        raise PdregError(
            "average='balanced' is not available for means with absorbed effects. Use "
            "average='rows', or write those factors as + C(firm)."
        )
    if not grid.shown:
        raise PdregError("means() needs a column to vary, as in means('dose').")
    index = crossed(grid.labels())
    matrix = _mean_rows(model, source, predictors, grid, average)
    values, errors, df = Estimates.of(model, of_means(model.solution, matrix), index)
    if model.design.formula.absorbed:
        errors = np.hypot(errors, _error_of_mean_effect(model))
    return as_table([t_table(values, errors, df, level)], index)


def _error_of_mean_effect(model: Model) -> float:
    """It is the mean of the response, which is uncorrelated with the slopes."""
    if model.covariance.is_classical:
        return float(model.covariance.sigma) / math.sqrt(model.solution.sums.weight)
    warn("The errors are NaN: robust errors do not cover absorbed effects. contrasts() has them.")
    return math.nan


def contrasts(
    model: Model,
    source: Source,
    of: object,
    by: object,
    kind: str,
    adjust: str,
    at: At,
    average: str,
    level: float,
) -> pd.DataFrame:
    predictors = Predictors(model, source)
    compared, within = predictors.all_named(of, "of="), predictors.all_named(by, "by=")
    if not compared or set(compared) & set(within):
        raise PdregError("contrasts() compares the levels of one column, within those of others.")
    check_not_absorbed(model, compared)
    grid = Grid.of(model, predictors, [*within, *compared], at).with_last(compared)
    names = [_label(one) for one in crossed(grid.labels()[-len(compared) :])]
    earlier, later = _pairs(kind, len(names), _reference(predictors, grid, compared))

    labels = [
        f"{names[second]} - {names[first]}" for first, second in zip(earlier, later, strict=True)
    ]
    index = crossed([*grid.labels(without=compared), pd.Index(labels, name="contrast")])
    check_size(len(index), model)
    matrix = _mean_rows(model, source, predictors, grid, average)
    matrix = matrix.reshape(-1, len(names), matrix.shape[-1])  # (families, means, width)
    differences = (matrix[:, later] - matrix[:, earlier]).reshape(len(index), -1)
    found = Estimates.of(model, of_differences(model.solution, differences), index)

    if adjust == "auto":
        adjust = "tukey" if kind == "pairwise" else "holm"
    tables = []
    for values, errors, df in zip(*(own.reshape(len(matrix), -1) for own in found), strict=True):
        if adjust == "tukey":
            known = len(np.union1d(earlier[errors > 0], later[errors > 0]))
            tables.append(tukey_table(values, errors, df, level, known))
        else:
            tables.append(adjusted_table(values, errors, df, level, adjust))
    return as_table(tables, index)


def _mean_rows(
    model: Model, source: Source, predictors: Predictors, grid: Grid, average: str
) -> Floats:
    check_size(grid.size, model)
    if average == "rows":
        return averages.over_rows(model, source, grid)
    return averages.balanced(model, source, predictors, grid)


def _pairs(kind: str, count: int, reference: int) -> tuple[Ints, Ints]:
    """The places of each contrast's earlier and later mean."""
    if count < 2:
        raise PdregError("A contrast needs two levels or values, and there is one.")
    places = np.arange(count)
    if kind == "sequential":
        return places[:-1], places[1:]
    if kind == "reference":
        return np.full(count - 1, reference), np.delete(places, reference)
    if math.comb(count, 2) > MOST_POINTS:
        raise PdregError(
            f"{count:,} levels have over {MOST_POINTS:,} pairs. Use kind='reference', or choose "
            "some levels with at=."
        )
    return np.triu_indices(count, 1)


def _reference(predictors: Predictors, grid: Grid, compared: list[str]) -> int:
    """The place of the level that the formula measures from; else the first."""
    key = predictors.factor_of(compared[0])
    if len(compared) > 1 or key is None:
        return 0
    factor, values = predictors.factor(key), grid.values[compared[0]].tolist()
    reference = factor.levels[dummies_of(factor, key)[1]]
    return values.index(reference) if reference in values else 0


def _label(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_label, value))})"
    is_day = isinstance(value, pd.Timestamp) and value == value.normalize()
    return str(value.date()) if is_day else str(value)  # type: ignore[attr-defined]
