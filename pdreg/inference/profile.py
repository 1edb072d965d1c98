"""The fit along one predictor, with the others held at typical values: what `plot("fit")` draws.

Raw points would not follow such a curve, since their other predictors differ. So each row is moved
to the values that are held, and keeps its residual: a *partial residual* (Larsen and McCleary).

    point = fit(the row's x, its curve's value of `by`, the values held) + residual
"""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, Ints
from pdreg.errors import InvalidRowsError, PdregError, suggestion
from pdreg.formula.design import Design
from pdreg.formula.parse import AbsorbedTerm, absorbed_name
from pdreg.inference.column_axis import MOST_NAMED_LEVELS, Axis, axis_of
from pdreg.inference.prediction import Intervals, intervals, new_rows
from pdreg.model import Model
from pdreg.rows import ColumnKey, Rows, in_memory
from pdreg.sources import columns
from pdreg.sources.columns import Series
from pdreg.sources.frame import source_of
from pdreg.sources.labels import codes_and_labels
from pdreg.sources.reader import read_column, read_labels
from pdreg.sources.table import Table

MOST_CURVES = 8  # more would repeat the colours of most styles
_GRID_POINTS = 200
_SLICES = 3  # of a numeric `by`, which gets a curve for each


class Curve(NamedTuple):
    level: Hashable  # of `by`
    rows: Ints  # the places of its points among the fitted rows
    points: Floats
    grid: Floats
    fitted: Floats
    low: Floats
    high: Floats


class Profile(NamedTuple):
    x: Axis
    by: str | None
    curves: list[Curve]
    n_levels: int  # of `by`, drawn or not
    is_sliced: bool  # `by` is a number, and a curve's rows have other values than the curve
    held: dict[str, object]
    averaged: list[str]  # the absorbed factors that are at the mean of their effects
    is_band_of_slopes: bool  # it leaves out the error of that mean
    is_estimable: bool  # if not, some curves are those of the fit without its aliased columns
    mean: float
    weights: Floats | None


class _Group(NamedTuple):
    level: Hashable
    rows: Ints
    example: int  # the row whose value of `by` its curve has


def profile(model: Model, rows: Rows, x: Hashable, by: Hashable) -> Profile:
    design, table = model.design, rows.table.take(rows.positions)
    is_factor = predictors(design)
    along = _x_meant(model, x)
    split = _by_meant(design, table, along, by)
    axis = axis_of(table[along], along, is_factor[along])
    groups = _groups(design, rows, table, split, np.flatnonzero(~np.isnan(axis.places)))
    moved = {along, split}
    held = {
        name: _typical(table[name], name, is_factor[name])
        for name in is_factor
        if name not in moved
    }
    averaged = [term for term in design.formula.absorbed if not set(term) <= moved]
    for name in design.formula.absorbed_columns:
        if name not in moved:  # any level will do, as its effect is replaced
            held.setdefault(name, table[name].iloc[:1])

    wanted = Intervals.of(model, "mean", "confidence", 0.95)
    is_band_of_slopes = (
        wanted.effect_leverage is not None
        and not (model.covariance.is_classical and wanted.effect_leverage.is_available)
        and len(averaged) == len(design.formula.absorbed)
    )
    if is_band_of_slopes:
        wanted = wanted._replace(effect_leverage=None)
    estimable = model.solution.predictor._replace(
        shifted=wanted.predictor.shifted, level_relation=None
    )

    resid = model.solution.residuals(rows)
    curves, is_estimable = [], True
    commonest = sorted(range(len(groups)), key=lambda at: -len(groups[at].rows))[:MOST_CURVES]
    for group in (groups[at] for at in sorted(commonest)):
        fixed = held if split is None else {**held, split: table[split].iloc[[group.example]]}
        read = partial(_read, model, averaged, fixed, along)
        values = table[along].iloc[group.rows]
        grid, grid_values = _grid(design, axis._replace(places=axis.places[group.rows]), values)
        on_grid = read(grid_values)
        is_estimable &= bool(estimable.is_estimable(on_grid).all())
        fitted, _, low, high = intervals(wanted, on_grid)
        points = wanted.predictor.predictions(read(values)) + resid[group.rows]
        curves.append(Curve(group.level, group.rows, points, grid, fitted, low, high))
    return Profile(
        axis,
        split,
        curves,
        len(groups),
        split is not None and table[split].nunique() > len(groups),
        {name: value.tolist()[0] for name, value in held.items() if name in is_factor},
        [absorbed_name(term) for term in averaged],
        is_band_of_slopes,
        is_estimable,
        model.solution.response_mean,
        rows.weights,
    )


def predictors(design: Design) -> dict[str, bool]:
    """The columns that the terms read, and whether each is used only in factors."""
    is_factor: dict[str, bool] = {}
    for key, expression in design.formula.expressions.items():
        if key != design.formula.response:
            for _, column in expression.columns:
                is_factor[column] = is_factor.get(column, True) and design.is_categorical(key)
    return is_factor


def _predictor_meant(design: Design, option: str, typed: Hashable) -> str:
    known = predictors(design)
    name = "" if typed is None else design.formula.column_meant(str(typed))
    if name not in known:
        hint = suggestion(name, known, "predictors")
        raise PdregError(f"{option}= must be a column that the formula uses as a predictor. {hint}")
    return name


def _columns_of(design: Design, term: tuple[str, ...]) -> list[str]:
    return [name for key in term for name in design.formula.expressions[key].column_names]


def _is_aliased(model: Model, name: str) -> bool:
    """Whether all the columns that read this predictor are."""
    design = model.design
    pairs = zip(design.formula.terms, design.coding.term_columns, strict=True)
    own = np.concatenate([at for term, at in pairs if name in _columns_of(design, term)])
    return bool(len(own) and model.solution.is_aliased[own].all())


def _x_meant(model: Model, x: Hashable) -> str:
    if x is None:  # the first that has an effect
        x = min(predictors(model.design), key=partial(_is_aliased, model), default=None)
    name = _predictor_meant(model.design, "x", x)
    if _is_aliased(model, name):
        raise PdregError(
            f"{name} is aliased, so the fit has no curve along it. Give another x=, or remove the "
            "terms that determine it."
        )
    return name


def _by_meant(design: Design, table: Table, x: str, by: Hashable) -> str | None:
    if by is False:
        return None
    if by is not None:
        name = _predictor_meant(design, "by", by)
        if name == x:
            raise PdregError(f"x= and by= are both {x}. Give by= another predictor.")
        return name
    is_factor = predictors(design)
    terms = [_columns_of(design, term) for term in design.formula.terms]
    partners = dict.fromkeys(name for term in terms if x in term for name in term if name != x)
    # A number with two values is a dummy made by hand.
    return next((name for name in partners if is_factor[name] or table[name].nunique() == 2), None)


def _groups(design: Design, rows: Rows, table: Table, by: str | None, known: Ints) -> list[_Group]:
    """The rows of each curve. Those of a number are a slice of it, and get its median there."""
    if by is None:
        return [_Group(None, known, 0)]
    series = table[by]
    axis = axis_of(series, by)
    known = known[~np.isnan(axis.places[known])]
    expressions = design.formula.expressions
    readers = [key for key, expression in expressions.items() if by in expression.column_names]
    is_level = any(design.is_categorical(key) and expressions[key].as_levels for key in readers)
    if axis.levels is not None or is_level or series.nunique() <= MOST_CURVES:
        codes = codes_and_labels(series, by)[0][known]
    elif design.is_categorical(readers[0]) and len(expressions[readers[0]].column_names) == 1:
        codes = rows[ColumnKey(readers[0])][known]  # its bins, as in cut(z, 3)
    else:
        edges = np.quantile(axis.places[known], np.arange(1, _SLICES) / _SLICES)
        codes = np.searchsorted(edges, axis.places[known])
    order = np.argsort(codes, kind="stable")
    groups = []
    for members in np.split(known[order], np.flatnonzero(np.diff(codes[order])) + 1):
        example = int(members[_place_of_median(axis.places[members])])
        level = (
            series.iloc[example] if axis.levels is None else axis.levels[int(axis.places[example])]
        )
        groups.append(_Group(level, members, example))
    return groups


def _grid(design: Design, axis: Axis, series: Series) -> tuple[Floats, Series]:
    """Places across the rows' range, and the column's values there."""
    grid = np.linspace(axis.places.min(), axis.places.max(), _GRID_POINTS)
    expressions = design.formula.expressions.items()
    is_levels = axis.name in design.formula.absorbed_columns or any(
        design.is_categorical(key) and expression.as_levels == axis.name
        for key, expression in expressions
        if expression.columns
    )
    if axis.levels is None and not (axis.unit or is_levels or predictors(design)[axis.name]):
        return grid, pd.Series(grid)

    # Only values that the column has will do.
    distinct, firsts = np.unique(axis.places, return_index=True)
    if axis.levels is None and len(distinct) > MOST_NAMED_LEVELS:
        firsts = firsts[np.unique(np.searchsorted(distinct, grid))]
    return axis.places[firsts], series.iloc[firsts]


def _read(
    model: Model, averaged: list[AbsorbedTerm], fixed: Mapping[str, Series], x: str, values: Series
) -> Rows:
    """Rows with these values of x, as the fit reads them."""
    frame = {name: value.repeat(len(values)).array for name, value in fixed.items()}
    try:
        source = new_rows(model, source_of(pd.DataFrame({**frame, x: values.array})), "mean")
    except InvalidRowsError:
        source = None
    if source is None or len(rows := in_memory(source)) < len(values):
        raise PdregError(
            f"A term is undefined for some values of {x} while the other predictors are held. "
            "Assign that term as a column first, or use plot('added')."
        )
    # The code of an unseen level stands for the mean of the others.
    factors = [model.design.encoder.absorbed[term].factor for term in averaged]
    return rows.adding({key: np.full(len(rows), size) for key, size in factors})


def _typical(series: Series, name: str, is_factor: bool) -> Series:
    """The row that holds the median, or the most common level."""
    column = read_labels(series, name) if is_factor else read_column(series, name)
    known = np.arange(len(series)) if column.missing is None else np.flatnonzero(~column.missing)
    values = column.data[known]
    if isinstance(column.kind, columns.Categorical):
        place = int(np.argmax(values == np.bincount(values).argmax()))
    else:
        place = _place_of_median(values)
    return series.iloc[known[[place]]]


def _place_of_median(values: Floats) -> int:
    middle = (len(values) - 1) // 2
    return int(np.argpartition(values, middle)[middle])
