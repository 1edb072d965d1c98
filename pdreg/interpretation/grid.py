"""A grid: every combination of some values for some of the frame's columns."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Ints
from pdreg.errors import PdregError, brief, listing
from pdreg.interpretation.predictors import Predictors
from pdreg.model import Model
from pdreg.sources.columns import Index, Series
from pdreg.sources.conversion import converted

MOST_POINTS = 100_000
MOST_NUMBERS = 100_000_000  # in the mean rows of the design

At = Mapping[str, object] | None


class Grid(NamedTuple):
    """Every combination of its columns' values, the last column varying fastest."""

    values: dict[str, Series]  # of each column, in the type that it was fitted in
    shown: list[str]  # the columns that label the points: all but those given as one bare value
    # Columns whose values here are the levels of a factor that is computed from them, with its key.
    coded: Mapping[str, str] = {}

    @classmethod
    def of(cls, model: Model, predictors: Predictors, varied: Sequence[str], at: At) -> Grid:
        """The varied columns come first. They take their levels, unless `at` gives them values."""
        if at is not None and not isinstance(at, Mapping):
            raise PdregError(f"at= is a dict, such as {{'x': [1, 2]}}, not {brief(at)}.")
        given = {predictors.named(name, "at="): own for name, own in (at or {}).items()}
        values, coded = {}, {}
        for column in dict.fromkeys([*varied, *given]):
            if column not in given and (key := predictors.computed_factor(column)) is not None:
                values[column], coded[column] = pd.Series(predictors.factor(key).levels), key
                continue
            listed = given[column] if column in given else _own_values(predictors, column)
            values[column] = _in_fitted_type(model, column, listed)
        if (size := math.prod(map(len, values.values()))) > MOST_POINTS:
            raise PdregError(
                f"{listing(list(values), show=str)} have {size:,} combinations, which is past the "
                f"limit of {MOST_POINTS:,}. Use fewer columns, or choose some values with at=."
            )
        check_panel_stays(model, values)
        is_list = pd.api.types.is_list_like
        shown = [name for name in values if name in varied or is_list(given[name])]
        return cls(values, shown, coded)

    def with_last(self, columns: Sequence[str]) -> Grid:
        """With these columns varying fastest."""
        order = [*(name for name in self.values if name not in columns), *columns]
        values = {name: self.values[name] for name in order}
        return Grid(values, [name for name in order if name in self.shown], self.coded)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def places(self) -> dict[str, Ints]:
        """Which of each column's values each point has."""
        shape = [len(own) for own in self.values.values()]
        return dict(zip(self.values, np.indices(shape).reshape(len(shape), self.size), strict=True))

    def frame(self) -> pd.DataFrame:
        """A row for each point."""
        columns = {name: self.values[name].array.take(at) for name, at in self.places().items()}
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


def panel_columns(model: Model) -> list[str]:
    """Those that say where each row's lag is, if the model has any."""
    lags = any(variable.lags for variable in model.design.encoder.variables.values())
    return [name for name in (model.options.time, model.options.unit) if lags and name is not None]


def check_panel_stays(model: Model, columns: Collection[str]) -> None:
    for column in set(panel_columns(model)).intersection(columns):
        raise PdregError(
            f"{column} says where each row's lag is, and so cannot be set. Assign the lags as "
            "columns first."
        )
