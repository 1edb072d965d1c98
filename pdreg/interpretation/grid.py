"""A grid: combinations of values for some columns, and the fitted rows with those values set."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import InvalidRowsError, PdregError, brief, listing
from pdreg.formula.absorbed import advising_on_levels
from pdreg.formula.encoder import Encoder, Evaluations
from pdreg.interpretation.predictors import Predictors
from pdreg.model import Model
from pdreg.rows import Rows
from pdreg.sources.columns import Index, Series
from pdreg.sources.conversion import converted
from pdreg.sources.frame import whole
from pdreg.sources.table import Table

MOST_POINTS = 100_000
MOST_NUMBERS = 100_000_000  # in the mean rows of the design

At = Mapping[str, object] | None


class Grid(NamedTuple):
    """Every combination of its columns' values, the last column varying fastest."""

    values: dict[str, Series]  # of each column, in the type that it was fitted in
    shown: list[str]  # the columns that label the points: all but those given as one bare value

    @classmethod
    def of(cls, model: Model, predictors: Predictors, varied: Sequence[str], at: At) -> "Grid":
        """The varied columns come first. They take their levels, unless `at` gives them values."""
        if at is not None and not isinstance(at, Mapping):
            raise PdregError(f"at= is a dict, such as {{'x': [1, 2]}}, not {brief(at)}.")
        given = {predictors.named(name, "at="): own for name, own in (at or {}).items()}
        values = {}
        for column in dict.fromkeys([*varied, *given]):
            listed = given[column] if column in given else _own_values(predictors, column)
            values[column] = _in_fitted_type(model, column, listed)
        if (size := math.prod(map(len, values.values()))) > MOST_POINTS:
            raise PdregError(
                f"{listing(list(values), show=str)} have {size:,} combinations, which is past the "
                f"limit of {MOST_POINTS:,}. Use fewer columns, or choose some values with at=."
            )
        check_panel_stays(model, values)
        is_list = pd.api.types.is_list_like
        return cls(values, [name for name in values if name in varied or is_list(given[name])])

    def with_last(self, columns: Sequence[str]) -> "Grid":
        """With these columns varying fastest."""
        order = [*(name for name in self.values if name not in columns), *columns]
        values = {name: self.values[name] for name in order}
        return Grid(values, [name for name in order if name in self.shown])

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def frame(self) -> pd.DataFrame:
        """A row for each point."""
        shape = [len(own) for own in self.values.values()]
        places = np.indices(shape).reshape(len(shape), self.size)
        pairs = zip(self.values.items(), places, strict=True)
        columns = {name: own.array.take(at) for (name, own), at in pairs}
        return pd.DataFrame(columns, index=pd.RangeIndex(self.size))

    def labels(self, without: Collection[str] = ()) -> list[Index]:
        """The values of each column that labels the points."""
        shown = [name for name in self.shown if name not in without]
        return [pd.Index(self.values[name], name=name, tupleize_cols=False) for name in shown]


def crossed(levels: Sequence[Index]) -> Index:
    """An index of every combination, the last level varying fastest."""
    if len(levels) == 1:
        return levels[0]
    places = np.indices([len(own) for own in levels]).reshape(len(levels), -1)
    taken = [own.take(at) for own, at in zip(levels, places, strict=True)]
    arrays = [own.get_level_values(level) for own in taken for level in range(own.nlevels)]
    return pd.MultiIndex.from_arrays(arrays)


def check_size(estimates: int, model: Model) -> None:
    columns = len(model.solution.coef)
    if estimates * columns > MOST_NUMBERS:
        raise PdregError(
            f"{estimates:,} estimates of {columns:,} coefficients are past the limit of "
            f"{MOST_NUMBERS:,} numbers. Ask for fewer columns, levels or groups."
        )


class Setter:
    """Gives rows the values of one point of a grid, computing as little again as it can."""

    def __init__(self, encoder: Encoder, grid: Grid) -> None:
        self._encoder, self._frame = encoder, grid.frame()
        self.constant: list[str] = []  # the keys of variables that the point alone decides
        self.varying: list[str] = []  # and of those that read other columns too
        for key, variable in encoder.variables.items():
            is_set = [name in grid.values for name in variable.expression.column_names]
            if key != encoder.response and any(is_set):
                (self.constant if all(is_set) and not variable.lags else self.varying).append(key)
        # A row for each point, which holds the constant variables.
        self.points = self._evaluated(self.constant, whole(Table(self._frame)))

    def rows_at(self, point: int, rows: Rows, with_table: bool = False) -> Rows:
        """The rows' table keeps its own columns, unless it is asked for or needed."""
        values = dict(rows.values)
        for key, own in self.points.values.items():
            values[key] = np.broadcast_to(own[point], rows.size)
        rows = replace(rows, values=values, kinds={})
        if not (self.varying or with_table) or self._frame.columns.empty:
            return rows
        repeated = self._frame.take(np.full(rows.size, point)).set_axis(rows.table.index)
        table = rows.table.with_columns({str(name): own for name, own in repeated.items()})
        return self._evaluated(self.varying, replace(rows, table=table))

    def _evaluated(self, keys: Collection[str], rows: Rows) -> Rows:
        encoder = self._encoder
        try:
            found = encoder.with_columns(encoder.evaluated(keys, rows.table, Evaluations()), rows)
        except InvalidRowsError:
            found = None
        if found is None or len(found) < len(rows):
            names = [encoder.variables[key].expression.name for key in keys]
            raise PdregError(
                f"One of {listing(names, show=str)} has no finite value at the values that were "
                "set. Choose others with at=."
            )
        with advising_on_levels("Choose fitted levels in at=."):
            return encoder.coded(found)


def _own_values(predictors: Predictors, column: str) -> Index:
    """Its levels. A number has none, unless it takes just two values, as 0 and 1."""
    if predictors.is_categorical(column):
        return predictors.levels(column)
    if len(values := predictors.levels(column, most=3)) > 2:
        raise PdregError(
            f"{column} is a number, so give it values, as in at={{{column!r}: [1, 2]}}. "
            f"For its average effect, use slopes({column!r})."
        )
    return values


def _in_fitted_type(model: Model, column: str, values: object) -> Series:
    listed = list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]
    series = pd.Series(listed, name=column, dtype=None if listed else float)
    if series.empty or series.isna().any() or series.duplicated().any():
        raise PdregError(f"at= must give {column} one or more different values, none missing.")
    return converted(series, model.design.encoder.column_types[column], column)


def check_panel_stays(model: Model, columns: Collection[str]) -> None:
    lags = any(variable.lags for variable in model.design.encoder.variables.values())
    for column in (model.options.time, model.options.unit):
        if lags and column in columns:
            raise PdregError(
                f"{column} says where each row's lag is, and so cannot be set. Assign the lags as "
                "columns first."
            )
