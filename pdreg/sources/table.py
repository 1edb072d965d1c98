"""A pandas frame whose columns are read by their names as text."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, UnknownColumnError, suggestion
from pdreg.sources.columns import PLAIN_KINDS, Column

_SMALL = 20_000  # cells


class _Last:
    """Listing a wide frame's columns takes longer than a small fit, and calls come in runs."""

    columns: tuple[Any, tuple[str, ...]] = (None, ())


def names_of(frame: Any) -> tuple[str, ...]:
    labels, (known, names) = frame.columns, _Last.columns
    if not isinstance(labels.dtype, pd.StringDtype):
        return tuple(map(str, labels.tolist()))
    if known is None or not labels.equals(known):
        names = tuple(map(str, labels.tolist()))
        _Last.columns = (labels.copy(deep=True), names)
    return names


def unknown_column(name: str, names: Iterable[str], where: str = "") -> UnknownColumnError:
    names = list(names)
    hint = suggestion(name, names, "columns")
    if len(names) == 1 and {";", "\t", "|"} & set(names[0]):
        hint += " That looks like a whole header: give read_csv the file's separator as sep=."
    error = UnknownColumnError(f"There is no column {name!r}{where}. {hint}")
    error.column = name
    return error


def repeated_column(name: str) -> PdregError:
    return PdregError(f"More than one column is named {name!r}. Rename or drop all but one.")


@dataclass(slots=True)
class Table:
    frame: pd.DataFrame
    extras: Mapping[str, Any] = field(default_factory=dict)  # per-row arguments given as values
    chosen: Array | None = None  # rows are taken column by column, so unused columns cost nothing
    assume_complete: bool = False  # see `columns.from_array`

    _names: tuple[str, ...] = field(default=(), init=False, repr=False)
    _numbers: dict[str, Column] | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.frame.index if self.chosen is None else self.chosen)

    def __getitem__(self, name: str) -> "pd.Series[Any]":
        column: Any = self.extras.get(name)
        if column is None:
            try:
                column = self.frame[name]
            except (KeyError, TypeError):
                names = self.names
                if name not in names:
                    raise unknown_column(name, names) from None
                column = self.frame[self.frame.columns[names.index(name)]]
            if column.ndim > 1:
                raise repeated_column(name)
        series: pd.Series[Any] = column if self.chosen is None else column.iloc[self.chosen]
        return series

    @property
    def names(self) -> tuple[str, ...]:
        self._names = self._names or names_of(self.frame)
        return self._names

    def read_ahead(self, wanted: int) -> None:
        """Take a small frame of plain numbers as one array, if most of its columns are wanted.

        The whole array takes about as long as two columns do as Series.
        """
        if self._numbers is None and 2 * wanted > len(self.names):
            self._numbers = self._all_numbers()

    def numeric(self, name: str) -> Column | None:
        """The column, if it was read ahead."""
        return self._numbers.get(name) if self._numbers else None

    def _all_numbers(self) -> dict[str, Column]:
        frame, names = self.frame, self.names
        if self.chosen is not None or len(names) > 40 or len(names) * len(frame.index) > _SMALL:
            return {}
        kinds: list[Any] = [PLAIN_KINDS.get(dtype) for dtype in frame.dtypes.values]
        if None in kinds or len(set(names)) < len(names):
            return {}
        matrix = frame.to_numpy(float).T
        if not math.isfinite(np.add.reduce(matrix, None)):
            return {}
        return dict(zip(names, map(Column, matrix, kinds), strict=True))

    @property
    def index(self) -> "pd.Index[Any]":
        return self.frame.index if self.chosen is None else self.frame.index[self.chosen]

    def take(self, positions: Array) -> "Table":
        return Table(
            self.frame, self.extras, positions if self.chosen is None else self.chosen[positions]
        )

    def to_frame(self) -> pd.DataFrame:
        return self.frame if self.chosen is None else self.frame.iloc[self.chosen]

    def marked(self, mask: Array) -> tuple[int, list[Any]]:
        """How many rows a mask marks, and the first few of their labels, for a `RowsError`."""
        positions = np.flatnonzero(mask)
        return len(positions), self.index[positions[:5]].tolist()
