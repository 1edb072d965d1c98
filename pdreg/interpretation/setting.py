"""The fitted rows with some columns set to each point of a grid, and their sums of the design."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, Ints
from pdreg.errors import InvalidRowsError, PdregError, listing
from pdreg.formula.absorbed import advising_on_levels
from pdreg.formula.encoder import Encoder, Evaluations
from pdreg.interpretation.grid import Grid
from pdreg.linalg import ShiftedLayout, column_sums, column_sums_at, columns_with
from pdreg.rows import ColumnKey, Rows
from pdreg.sources.frame import whole
from pdreg.sources.table import Table


class Setter(NamedTuple):
    """It computes as little again as it can."""

    encoder: Encoder
    frame: pd.DataFrame  # a row for each point
    points: Rows  # those rows, holding the constant variables
    constant: list[str]  # the keys of the variables that a point alone decides
    varying: list[str]  # and of those that read other columns too

    @classmethod
    def of(cls, encoder: Encoder, grid: Grid) -> Setter:
        constant, varying = list[str](), list[str]()
        for key, variable in encoder.variables.items():
            is_set = [name in grid.values for name in variable.expression.column_names]
            if key != encoder.response and any(is_set):
                (constant if all(is_set) and not variable.lags else varying).append(key)
        frame, places = grid.frame().drop(columns=list(grid.coded)), grid.places()
        computed = [key for key in constant if key not in grid.coded.values()]
        points = _evaluated(encoder, computed, whole(Table(frame)))
        points = points.adding({ColumnKey(key): places[name] for name, key in grid.coded.items()})
        return cls(encoder, frame, points, constant, varying)

    @classmethod
    def of_codes(cls, encoder: Encoder, key: str, levels: int) -> Setter:
        """A point for each level of a factor, whatever columns it is computed from."""
        frame = pd.DataFrame(index=pd.RangeIndex(levels))
        points = whole(Table(frame)).adding({ColumnKey(key): np.arange(levels)})
        return cls(encoder, frame, points, [key], [])

    def changed_columns(self, shifted: ShiftedLayout) -> Bools:
        return columns_with(shifted.layout, [*self.constant, *self.varying])

    def sums(self, shifted: ShiftedLayout, rows: Rows, labels: Ints | None, count: int) -> Floats:
        """`column_sums` at each point, of the columns that change: shape (points, count, width)."""
        is_varying = columns_with(shifted.layout, self.varying)
        is_set = self.changed_columns(shifted) & ~is_varying
        sums = column_sums_at(shifted, rows, self.points, is_set, labels, count)
        if len(rows) and is_varying.any():
            for point, total in enumerate(sums):
                total += column_sums(shifted, self.rows_at(point, rows), is_varying, labels, count)
        return sums

    def rows_at(self, point: int, rows: Rows, with_table: bool = False) -> Rows:
        """The rows' table keeps its own columns, unless it is asked for or needed."""
        values = dict(rows.values)
        for key, own in self.points.values.items():
            values[key] = np.broadcast_to(own[point], rows.size)
        rows = replace(rows, values=values, kinds={})
        if not (self.varying or with_table) or self.frame.columns.empty:
            return rows
        repeated = self.frame.take(np.full(rows.size, point)).set_axis(rows.table.index)
        table = rows.table.with_columns({str(name): own for name, own in repeated.items()})
        return _evaluated(self.encoder, self.varying, replace(rows, table=table))


def total_weights(rows: Rows, labels: Ints | None = None, count: int = 1) -> Floats:
    """Of each label's rows, or of all."""
    if labels is not None:
        return np.bincount(labels, rows.weights, count).astype(float)
    return np.array([len(rows) if rows.weights is None else rows.weights.sum()], float)


def _evaluated(encoder: Encoder, keys: Collection[str], rows: Rows) -> Rows:
    try:
        found = encoder.with_columns(encoder.evaluated(keys, rows.table, Evaluations()), rows)
    except InvalidRowsError:
        found = None
    if found is None or len(found) < len(rows):
        names = [encoder.variables[key].expression.name for key in keys]
        raise PdregError(
            f"{listing(names, show=str)} has no finite value at some of the values that were set. "
            "Choose others with at=."
        )
    with advising_on_levels("Choose fitted levels in at=."):
        return encoder.coded(found)
