"""The fit along one predictor, with the others held at typical values: what `plot("fit")` draws."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Floats
from pdreg.errors import PdregError, suggestion
from pdreg.formula.design import Design
from pdreg.inference.prediction import INTERVAL_COLUMNS, Intervals, intervals, new_rows
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.model import Model
from pdreg.rows import Rows
from pdreg.sources import columns
from pdreg.sources.frame import source_of
from pdreg.sources.labels import codes_and_labels
from pdreg.sources.reader import read_column, read_labels

_GRID_POINTS = 200
_MOST_NAMED_LEVELS = 30  # a number that is used as a factor gets a numeric axis beyond this
_MILLISECONDS_PER_DAY = 86_400_000


class Axis(NamedTuple):
    """A predictor as it is drawn: in numbers, dates, or places among its levels."""

    data: Array  # of each fitted row
    grid: Array
    grid_values: "pd.Series[Any]"  # the grid in the column's own type
    levels: list[Hashable] | None = None


class Profile(NamedTuple):
    name: str
    x: Axis
    y: Floats
    curve: pd.DataFrame  # `predict_interval` on the grid
    mean: float
    held: dict[str, object]


def profile(model: Model, rows: Rows, x: Hashable) -> Profile:
    is_factor = _predictors(model.design)
    name = next(iter(is_factor), None) if x is None else model.design.formula.column_meant(str(x))
    if name is None or name not in is_factor:
        hint = suggestion(name or "", is_factor, "predictors")
        raise PdregError(f"x= must be a column that the formula uses as a predictor. {hint}")
    table = rows.table.take(rows.positions)
    axis = _axis(table[name], name, is_factor.pop(name))
    held = {other: _typical(table[other], other, is_factor[other]) for other in is_factor}

    grid = {other: value.repeat(len(axis.grid)).array for other, value in held.items()}
    for column in model.design.formula.absorbed_columns:
        grid.setdefault(column, table[column].iloc[:1].repeat(len(axis.grid)).array)
    frame = pd.DataFrame({**grid, name: axis.grid_values})
    absorbed = model.solution.layout.absorbed
    unseen = "mean" if absorbed else "nan"
    new = new_rows(model, source_of(frame), unseen).derive(partial(_at_mean_effects, absorbed))
    # Where the curve or its band cannot be estimated, the plot has a gap, and needs no warning.
    band = partial(intervals, Intervals.of(model, unseen, "confidence", 0.95))
    return Profile(
        name,
        axis,
        model.solution.layout.response_of(rows),
        new.per_row(band, INTERVAL_COLUMNS),
        model.solution.response_mean,
        {other: value.tolist()[0] for other, value in held.items()},
    )


def _at_mean_effects(absorbed: Sequence[AbsorbedFactor], rows: Rows) -> Rows:
    """The code of an unseen level stands for the mean of the others."""
    return rows.adding({key: np.full(len(rows), size) for key, size in absorbed})


def _predictors(design: Design) -> dict[str, bool]:
    """The columns that the terms read, and whether each is used only in factors."""
    is_factor: dict[str, bool] = {}
    for key, expression in design.formula.expressions.items():
        if key != design.formula.response:
            for _, column in expression.columns:
                is_factor[column] = is_factor.get(column, True) and design.is_categorical(key)
    return is_factor


def _axis(series: "pd.Series[Any]", name: str, is_factor: bool) -> Axis:
    column = read_column(series, name)
    has_few_levels = is_factor and series.nunique() <= _MOST_NAMED_LEVELS
    if isinstance(column.kind, columns.Categorical) or has_few_levels:
        codes, labels = codes_and_labels(series, name)
        return Axis(codes, np.arange(len(labels)), pd.Series(labels), labels.tolist())
    data = np.asarray(column.data, float)
    grid = np.linspace(np.nanmin(data), np.nanmax(data), _GRID_POINTS)
    if not (column.kind.unit or is_factor):
        return Axis(data, grid, pd.Series(grid))

    # Only values that the column has will do.
    _, firsts = np.unique(data, return_index=True)
    firsts = firsts[np.unique(np.searchsorted(data[firsts], grid))]
    drawn: Array = data
    if column.kind.unit == columns.DATE:
        drawn = (data * _MILLISECONDS_PER_DAY).astype("datetime64[ms]")
    return Axis(drawn, drawn[firsts], series.iloc[firsts].reset_index(drop=True))


def _typical(series: "pd.Series[Any]", name: str, is_factor: bool) -> "pd.Series[Any]":
    """The row that holds the median, or the most common level."""
    column = read_labels(series, name) if is_factor else read_column(series, name)
    known = np.arange(len(series)) if column.missing is None else np.flatnonzero(~column.missing)
    values = column.data[known]
    if isinstance(column.kind, columns.Categorical):
        place = np.argmax(values == np.bincount(values).argmax())
    else:
        middle = (len(values) - 1) // 2
        place = np.argpartition(values, middle)[middle]
    return series.iloc[known[[place]]]
