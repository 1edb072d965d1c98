"""The fit along one predictor, with the others held at typical values."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, suggestion
from pdreg.inference.covariance import Covariance
from pdreg.inference.prediction import INTERVAL_COLUMNS, interval_table, new_rows
from pdreg.linalg.evaluate import response_of
from pdreg.model import Model
from pdreg.rows import in_memory
from pdreg.sources import columns
from pdreg.sources.frame import source_of
from pdreg.sources.labels import codes_and_labels

_GRID = 200


class Profile(NamedTuple):
    name: str
    x: Array  # numbers, dates, or places among the levels
    y: Array
    grid: Array
    levels: list[Any] | None
    curve: pd.DataFrame  # `predict_interval` on the grid
    mean: float
    held: dict[str, Any]


def profile(model: Model, covariance: Covariance, x: Any) -> Profile:
    design, solution, rows = model.design, model.solution, in_memory(model.source)
    uses: dict[str, list[bool]] = {}
    for key, expression in design.formula.expressions.items():
        for _, used in expression.columns if key != design.formula.response else ():
            uses.setdefault(used, []).append(design.is_categorical(key))
    name = next(iter(uses), None) if x is None else str(x)
    if name not in uses:
        hint = suggestion(name or "", uses, "predictors")
        raise PdregError(f"x= must be a column that the formula uses as a predictor. {hint}")
    table = rows.table.take(rows.positions)
    held = {
        other: _typical(table[other], other, all(uses[other])) for other in uses if other != name
    }
    series, levels = table[name], None
    column = columns.read(series, name)
    if isinstance(column.kind, columns.Categorical) or (all(uses[name]) and series.nunique() <= 30):
        values, labels = codes_and_labels(series, name)
        grid, points, levels = np.arange(len(labels)), pd.Series(labels), labels.tolist()
    else:
        values = np.asarray(column.data, float)
        grid = np.linspace(np.nanmin(values), np.nanmax(values), _GRID)
        points = pd.Series(grid)
        if column.kind.unit or all(uses[name]):  # only values of the column's own will do
            _, firsts = np.unique(values, return_index=True)
            firsts = firsts[np.unique(np.searchsorted(values[firsts], grid))]
            grid, points = values[firsts], series.iloc[firsts].reset_index(drop=True)
        if column.kind.unit == columns.DATE:
            values, grid = ((days * 86_400_000).astype("datetime64[ms]") for days in (values, grid))
    new = pd.DataFrame({name: points, **{k: v.repeat(len(points)).array for k, v in held.items()}})
    # Where the curve or its band cannot be estimated, the plot has a gap, and needs no warning.
    compute = partial(interval_table, solution, covariance, "confidence", 0.95)
    curve = new_rows(model, source_of(new), "nan").per_row(compute, INTERVAL_COLUMNS)
    mean = solution.shifted_mean + solution.basis.response_shift
    shown = {other: value.tolist()[0] for other, value in held.items()}
    return Profile(
        name, values, response_of(rows, solution.basis), grid, levels, curve, mean, shown
    )


def _typical(series: "pd.Series[Any]", name: str, as_levels: bool) -> "pd.Series[Any]":
    """The row that holds the median, or the most common level."""
    column = columns.categories(series, name) if as_levels else columns.read(series, name)
    known = np.arange(len(series)) if column.missing is None else np.flatnonzero(~column.missing)
    values = column.data[known]
    if isinstance(column.kind, columns.Categorical):
        place = np.argmax(values == np.bincount(values).argmax())
    else:
        place = np.argpartition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2]
    return series.iloc[known[[place]]]
