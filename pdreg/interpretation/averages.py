"""The mean row of the design at each point of a grid: shape (points, width).

Over the *rows*, every other column keeps its values, so each mean is one that the sample could
have had. *Balanced*, as in R's emmeans, the other factors' levels count alike and numbers are held
at their means.
"""

from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats
from pdreg.errors import PdregError
from pdreg.inference.spread import Spread
from pdreg.interpretation.grid import Grid
from pdreg.interpretation.predictors import Predictors
from pdreg.interpretation.setting import Setter, total_weights
from pdreg.linalg import ShiftedLayout, column_sums
from pdreg.model import Model
from pdreg.rows import Rows, Source
from pdreg.sources import columns
from pdreg.sources.column_types import ColumnType
from pdreg.sources.columns import Series
from pdreg.sources.frame import FrameSource


def over_rows(model: Model, source: Source, grid: Grid) -> Floats:
    setter, shifted = Setter.of(model.design.encoder, grid), model.solution.predictor.shifted
    sums = source.reduce(partial(_sums, shifted, setter))
    return sums[:, :-1] / sums[:, -1:]


def _sums(shifted: ShiftedLayout, setter: Setter, rows: Rows) -> Floats:
    """Of the design's columns, and then of the weights: shape (points, width + 1)."""
    stays = ~setter.changed_columns(shifted) & (np.arange(shifted.width) < shifted.layout.response)
    sums = setter.sums(shifted, rows, None, 1)[:, 0]
    sums += column_sums(shifted, rows, stays)
    return np.column_stack([sums, np.broadcast_to(total_weights(rows), len(sums))])


def balanced(model: Model, source: Source, predictors: Predictors, grid: Grid) -> Floats:
    """Each term is averaged over its own factors, so that all their cells are never listed."""
    formula, encoder = model.design.formula, model.design.encoder
    if any(variable.lags for variable in encoder.variables.values()):
        raise PdregError("average='balanced' leaves a lag undefined. Use average='rows'.")
    free = [name for name in predictors.readers if name not in grid.values]
    factors = [
        name for name in free if predictors.is_categorical(name) or predictors.computed_factor(name)
    ]
    held = _means_of(model, source, [name for name in free if name not in factors])
    others = [Grid.of(model, predictors, [name], None) for name in factors]
    others.append(Grid.of(model, predictors, [], held))

    terms_over: dict[frozenset[str], list[int]] = {frozenset(): []}
    for place, term in enumerate(formula.terms):
        read = {name for key in term for name in formula.expressions[key].column_names}
        terms_over.setdefault(frozenset(read.intersection(factors)), []).append(place)
    matrix = None
    for own_factors, terms in terms_over.items():  # the first also gives the intercept
        found = over_rows(model, _cells(model, [grid, *others], own_factors), grid)
        matrix = found if matrix is None else matrix
        for place in terms:
            at = model.design.coding.term_columns[place]
            matrix[:, at] = found[:, at]
    assert matrix is not None
    return matrix


def _cells(model: Model, grids: list[Grid], factors: frozenset[str]) -> Source:
    """A row for each combination of some factors' levels, with the rest at their first values."""
    values: dict[str, Series] = {}
    coded: dict[str, str] = {}
    for grid in grids:
        values |= {name: own if name in factors else own[:1] for name, own in grid.values.items()}
        coded |= grid.coded
    return FrameSource(Setter.of(model.design.encoder, Grid(values, [], coded)).points)


def _means_of(model: Model, source: Source, names: list[str]) -> dict[str, object]:
    """Unweighted, as emmeans takes them."""
    if not names:
        return {}
    spreads = source.reduce(
        lambda rows: [_spread(rows, name) for name in names],
        lambda first, second: list(map(Spread.merged, first, second, strict=True)),
    )
    types = model.design.encoder.column_types
    pairs = zip(names, spreads, strict=True)
    return {name: _in_own_type(float(spread.mean[0]), types[name]) for name, spread in pairs}


def _in_own_type(number: float, fitted: ColumnType) -> object:
    """Times were counted in days. A mean of them is rounded to what the column can hold."""
    if fitted.holds in ("numbers", "integers"):
        return number
    length = pd.Timedelta(days=number).round("s")
    if fitted.holds == "durations":
        return length
    return (pd.Timestamp(0, tz="UTC") + length).tz_convert(fitted.zone)


def _spread(rows: Rows, name: str) -> Spread:
    column = columns.read(rows.table[name], name)
    if column.missing is not None:  # gaps that an expression fills
        rows = rows.take(~column.missing[rows.at])
    return Spread.of(np.asarray(column.data[rows.at], float), rows.frequencies)
