"""Whether the functions and parameters that a formula captured hold the data.

    def bend(x):
        return x - df.x.median()

A fit of `y ~ bend(x)` keeps its own copy of `df`, so its pickle would hold every column of the
frame, the private ones too. That is refused, by the variable's name. A lookup table is not.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd

from pdreg.errors import PdregError
from pdreg.formula.environment import mentioned_by
from pdreg.formula.tolerances import LARGEST_LOOKUP
from pdreg.formula.variable import Variable
from pdreg.pickling import would_hold
from pdreg.rows import Source, in_memory
from pdreg.sources.columns import Series
from pdreg.sources.table import Table, names_of


def check_holds_no_rows(
    variables: Iterable[Variable], columns: Collection[str], source: Source
) -> None:
    """`columns` are those that the formula reads from the source."""
    data = _Data(columns, None if source.partitioned else in_memory(source).table)
    for variable in variables:
        for name, value in [*variable.functions.items(), *variable.parameters.items()]:
            if data.is_in(value):
                raise _refusal(variable, name, data.holder(name, value, visited=set()))


def _refusal(variable: Variable, name: str, holder: str) -> PdregError:
    route = "" if holder == name else f", by way of {name!r}"
    return PdregError(
        f"This result cannot be pickled or saved: {variable.expression.name} uses the variable "
        f"{holder!r}{route}. That holds the data's rows, so the copy would too. Compute what is "
        "needed from it beforehand, as in middle = df.x.median(), use that, and fit again."
    )


@dataclass
class _Data:
    """Recognises the fitted rows among other objects."""

    columns: Collection[str]
    table: Table | None  # None on Dask, where not even the number of rows is at hand

    def is_in(self, value: object) -> bool:
        return would_hold(value, self._is_data)

    def holder(self, name: str, value: object, visited: set[FunctionType]) -> str:
        """The name of the innermost variable through which a value holds the data."""
        if isinstance(value, FunctionType):
            visited.add(value)
            for inner_name, inner in mentioned_by(value).items():
                is_visited = isinstance(inner, FunctionType) and inner in visited
                if not is_visited and self.is_in(inner):
                    return self.holder(inner_name, inner, visited)
        return name

    def _is_data(self, value: object) -> bool:
        if isinstance(value, pd.DataFrame):
            has_columns = set(self.columns) <= set(names_of(value.columns))
            if has_columns and self._is_as_long(value):
                return True
            return any(self._is_column(series) for _, series in value.items())
        if isinstance(value, pd.Series):
            return self._is_column(value)
        if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0):
            return self._is_per_row(value)
        return False

    def _is_as_long(self, frame: pd.DataFrame) -> bool:
        return len(frame) >= (LARGEST_LOOKUP if self.table is None else len(self.table))

    def _is_column(self, series: Series) -> bool:
        """Whether it has a value for each row, or is a column of the frame they were cut from."""
        if self._is_per_row(series):
            return True
        if self.table is None or str(series.name) not in self.columns:
            return False
        index = self.table.index
        if not (series.index.is_unique and index.isin(series.index).all()):
            return False
        return _are_equal(series.loc[index], self.table[str(series.name)])

    def _is_per_row(self, values: Any) -> bool:
        if self.table is None or len(values) != len(self.table):
            return False
        if len(values) >= LARGEST_LOOKUP:
            return True
        return any(_are_equal(values, self.table[name]) for name in self.columns)


def _are_equal(values: Any, column: Series) -> bool:
    """Whether values are those of a column, wherever it has one."""
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return any(_are_equal(part, column) for part in values.reshape(len(values), -1).T)
    is_present = column.notna().to_numpy()
    theirs = pd.Series(list(values), dtype=object)[is_present]
    if not all(map(pd.api.types.is_scalar, theirs)) or theirs.isna().any():
        return False
    return bool(is_present.any()) and theirs.tolist() == column[is_present].tolist()
