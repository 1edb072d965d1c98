"""Average marginal effects: how the mean prediction changes with each column.

A column of the design is a product of variables. By the product rule, its derivative is a sum of
the same products, in each of which one variable gives way to its own derivative.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError, listing, warn
from pdreg.formula.contrasts import dummies_of
from pdreg.formula.encoder import Factor
from pdreg.groups.grouping import Grouping, key_columns
from pdreg.inference.distributions import t_table
from pdreg.interpretation import tolerances
from pdreg.interpretation.derivatives import derivatives, extent, first_step
from pdreg.interpretation.estimates import Estimates, as_table
from pdreg.interpretation.grid import (
    At,
    Grid,
    check_panel_stays,
    check_size,
    crossed,
    panel_columns,
)
from pdreg.interpretation.predictors import Predictors, check_not_absorbed
from pdreg.interpretation.setting import Setter, total_weights
from pdreg.linalg import column_sums, columns_with, of_differences
from pdreg.model import Model
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources.columns import Index
from pdreg.sources.labels import places_among


class _Derivative(NamedTuple):
    column: str
    keys: list[str]  # of the numeric variables that read it

    @property
    def names(self) -> list[str]:
        return [self.column]


class _Differences(NamedTuple):
    """Of each level from a reference."""

    names: list[str]
    reference: int
    setter: Setter  # a point for each level


_Slope = _Derivative | _Differences


class _Sums(NamedTuple):
    """Those of some partitions, one after another."""

    keys: list[Index]  # of each one's groups
    matrices: list[Floats]  # each of shape (groups, points, slopes, width)
    weights: list[Floats]  # of the rows that each slope is averaged over: (groups, slopes)
    ranges: Floats  # (slopes,): of each derivative's column; 0 for a difference
    moving: set[tuple[str, str]]  # each variable that changes with a column, and that column

    def merged(self, other: _Sums) -> _Sums:
        return _Sums(
            self.keys + other.keys,
            self.matrices + other.matrices,
            self.weights + other.weights,
            np.maximum(self.ranges, other.ranges),
            self.moving | other.moving,
        )


def slopes(
    model: Model, source: Source, of: object, by: object, at: At, level: float
) -> pd.DataFrame:
    predictors = Predictors(model, source)
    wanted = _wanted(model, predictors, of)
    grid = Grid.of(model, predictors, [], at)
    keys = () if by is None else key_columns(by, source.names)
    names = pd.Index([name for slope in wanted for name in slope.names], name="term")
    check_size(grid.size * len(names), model)
    summarise = partial(_sums, model, wanted, Setter.of(model.design.encoder, grid), keys)
    sums = source.reading(keys).reduce(summarise, _Sums.merged)

    groups, matrix = _means_by_group(sums, bool(keys))
    index = crossed([*groups, *grid.labels(), names])
    matrix = matrix.reshape(len(index), -1)
    # Whether a slope is estimable must not depend on its column's units, so judge a typical change.
    changes = np.where(sums.ranges, tolerances.ESTIMABLE_CHANGE * sums.ranges, 1.0)
    found = of_differences(model.solution, matrix, np.tile(changes, len(index) // len(names)))
    warn(*_cautions(model, wanted, sums, bool(grid.values), index[np.isnan(found.estimates)]))
    values, errors, df = Estimates.of(model, found, index)
    errors[np.isnan(values)] = np.nan
    return as_table([t_table(values, errors, df, level)], index)


def _wanted(model: Model, predictors: Predictors, of: object) -> list[_Slope]:
    design = model.design
    columns = predictors.all_named(of, "of=")
    check_not_absorbed(model, columns)
    if of is None:
        cannot_be_set = [*design.formula.absorbed_columns, *panel_columns(model)]
        columns = [name for name in predictors.readers if name not in cannot_be_set]
    wanted: list[_Slope] = []
    computed_factors = set()
    for column in columns:
        if predictors.is_categorical(column) and not predictors.computed_factor(column):
            wanted.append(_of_levels(model, predictors, column))
            continue
        readers = predictors.readers[column]
        if numeric := [key for key in readers if not design.is_categorical(key)]:
            check_panel_stays(model, [column])
            wanted.append(_Derivative(column, numeric))
        for key in readers:
            if (
                isinstance(factor := design.encoder.kinds[key], Factor)
                and key not in computed_factors
            ):
                computed_factors.add(key)
                setter = Setter.of_codes(design.encoder, key, len(factor.levels))
                wanted.append(_Differences(*dummies_of(factor, _name(model, key)), setter))
    if not any(slope.names for slope in wanted):
        raise PdregError("The model has no predictor that varies, and so no slope.")
    return wanted


def _of_levels(model: Model, predictors: Predictors, column: str) -> _Differences:
    grid, key = Grid.of(model, predictors, [column], None), predictors.factor_of(column)
    if key is None:
        names, reference = dummies_of(Factor(tuple(grid.values[column]), None, True), column)
    else:
        names, reference = dummies_of(predictors.factor(key), _name(model, key))
    return _Differences(names, reference, Setter.of(model.design.encoder, grid))


def _name(model: Model, key: str) -> str:
    return model.design.formula.expressions[key].name


def _sums(
    model: Model, wanted: Sequence[_Slope], setter: Setter, by: tuple[str, ...], rows: Rows
) -> _Sums:
    count = sum(len(slope.names) for slope in wanted)
    keys: Index = pd.RangeIndex(1)
    labels = None
    if by and len(rows):
        grouping = Grouping(rows.table.take(rows.positions), by)
        keys, labels = grouping.keys, grouping.codes[grouping.codes >= 0]
        rows = rows.take(grouping.codes >= 0) if len(labels) < len(rows) else rows
    if not len(rows):
        return _Sums([], [], [], np.zeros(count), set())
    check_size(len(keys) * len(setter.points) * count, model)

    summing = _Summing(model, rows, labels, len(keys))
    matrix = np.empty((len(setter.points), count, len(keys), model.solution.layout.width))
    for point, out in enumerate(matrix):
        at_point = setter.rows_at(point, rows, with_table=True)
        np.concatenate([summing.of(slope, at_point) for slope in wanted], out=out)
    by_slope = [summing.weights(slope, at_point) for slope in wanted]
    weights = np.repeat(by_slope, [len(slope.names) for slope in wanted], axis=0)
    ranges = [
        summing.extents[slope.column][0] if isinstance(slope, _Derivative) else 0.0
        for slope in wanted
        for _ in slope.names
    ]
    matrix = np.moveaxis(matrix, 2, 0)
    return _Sums([keys], [matrix], [np.transpose(weights)], np.array(ranges), summing.moving)


class _Summing:
    """The weighted sums of one partition's slopes of the design: shape (slopes, groups, width)."""

    def __init__(self, model: Model, fitted: Rows, labels: Ints | None, groups: int) -> None:
        self._encoder, self._fitted = model.design.encoder, fitted
        self._shifted = model.solution.predictor.shifted
        self._labels, self._groups = labels, groups
        variables = self._encoder.variables.values()
        computed = [own.expression for own in variables if own.expression.code and not own.lags]
        self._computed_with = {name for expression in computed for name in expression.column_names}
        self.extents: dict[str, tuple[float, float]] = {}
        self.moving: set[tuple[str, str]] = set()

    def of(self, slope: _Slope, rows: Rows) -> Floats:
        if isinstance(slope, _Derivative):
            if slope.column not in self.extents:
                self.extents[slope.column] = extent(self._fitted, slope.column)
            by_variable = [self._derivative(key, slope.column, rows) for key in slope.keys]
            return np.asarray(np.sum(by_variable, axis=0, keepdims=True))
        sums = slope.setter.sums(self._shifted, rows, self._labels, self._groups)
        differences = np.delete(sums, slope.reference, axis=0)
        differences -= sums[slope.reference]
        return differences

    def weights(self, slope: _Slope, rows: Rows) -> Floats:
        """A row whose gap an expression fills has no derivative, and does not count."""
        labels = self._labels
        if isinstance(slope, _Derivative) and slope.column in self._computed_with:
            is_known = rows.table[slope.column].notna().to_numpy()[rows.at]
            rows, labels = rows.take(is_known), None if labels is None else labels[is_known]
        return total_weights(rows, labels, self._groups)

    def _derivative(self, key: str, column: str, rows: Rows) -> Floats:
        variable = self._encoder.variables[key]
        found: Floats = np.broadcast_to(1.0, (1, len(rows)))
        if variable.expression.code is not None or variable.scaling is not None:
            step = first_step(self._encoder, key, self._fitted, self.extents[column])
            found = derivatives(self._encoder, key, column, rows, step)
        if found.any():
            self.moving.add((key, column))
        rows = rows.adding({ColumnKey(key, place): own for place, own in enumerate(found)})
        is_wanted = columns_with(self._shifted.layout, [key])
        real = self._shifted.without_shifts()  # a shift has no derivative
        return column_sums(real, rows, is_wanted, self._labels, self._groups)


def _means_by_group(sums: _Sums, has_groups: bool) -> tuple[list[Index], Floats]:
    """The groups' keys, if there are any, and their means: (groups, points, slopes, width)."""
    if not sums.keys:
        raise PdregError("by= is missing in every fitted row. Use another column.")
    keys, *later = sums.keys
    totals, weights = sums.matrices[0], sums.weights[0]
    if later:
        everyone = keys.append(later)
        keys = everyone.unique().sort_values()
        places = places_among(keys, everyone)
        totals = np.zeros((len(keys), *totals.shape[1:]))
        np.add.at(totals, places, np.concatenate(sums.matrices))
        weights = np.zeros((len(keys), totals.shape[2]))
        np.add.at(weights, places, np.concatenate(sums.weights))
    totals /= weights[:, None, :, None]
    return [keys] if has_groups else [], totals


def _cautions(
    model: Model, wanted: Sequence[_Slope], sums: _Sums, has_points: bool, undefined: Index
) -> list[str]:
    sentences = [
        f"{_name(model, key)} is flat in {slope.column} at every row, so it adds nothing to that "
        f"slope. For its steps, use contrasts({slope.column!r}, at=...)."
        for slope in wanted
        if isinstance(slope, _Derivative)
        for key in slope.keys
        if (key, slope.column) not in sums.moving
        and not (has_points or model.design.encoder.variables[key].lags)
    ]
    if len(undefined):
        sentences.append(
            f"NaN for {listing(undefined.tolist(), 3)}: some row has no finite derivative, as "
            "sqrt(x) has none at 0. Choose values with at=."
        )
    return sentences
