"""A pandas frame whose columns are read by their names as text.

A formula can only name a column in text, though its label may be 7 or ("a", "b"). A table also
holds the per-row options that were given as values, and can stand for some of the frame's rows
without copying the columns that nobody reads.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Bools, Ints
from pdreg.errors import PdregError, UnknownColumnError, suggestion
from pdreg.sources.columns import Column, Index, Series
from pdreg.sources.reader import read_labels
from pdreg.sources.spelling import all_canonical
from pdreg.sources.storage import ordinary
from pdreg.sources.tuning import DIRECT_ARRAYS, REMEMBER_NAMES

_PLAIN_DTYPES = (np.dtype(float), np.dtype(np.int64))
_LABELS_SHOWN = 5


class _Listed(NamedTuple):
    labels: Any  # an ExtensionArray, whose stubs lack `equals`
    names: tuple[str, ...]


# Listing a wide frame's columns takes longer than a small fit, and calls come in runs. The pair
# is replaced whole, so threads cannot mix the labels of one frame with the names of another.
_last_listed: _Listed | None = None


def names_of(labels: Index) -> tuple[str, ...]:
    """A frame's column labels as text, in its canonical spelling."""
    global _last_listed
    # Only labels of text can be compared: 1 and 1.0 are equal, but are named differently.
    if not (REMEMBER_NAMES.pays_at(len(labels)) and isinstance(labels.dtype, pd.StringDtype)):
        return _as_names(labels)
    listed = _last_listed
    if listed is None or not listed.labels.equals(labels.array):
        listed = _Listed(labels.array.copy(), _as_names(labels))
        _last_listed = listed
    return listed.names


def _as_names(labels: Index) -> tuple[str, ...]:
    texts = list(map(str, labels.tolist()))
    names = all_canonical(texts)
    if "" in names:  # a blank name is left as it is
        return tuple(name or text for name, text in zip(names, texts, strict=True))
    return tuple(names)


def unknown_column(
    name: str, names: Iterable[str], where: str = "", advice: str = ""
) -> UnknownColumnError:
    names = list(names)
    sentences = [f"There is no column {name!r}{where}.", suggestion(name, names, "columns")]
    if len(names) == 1 and {";", "\t", "|"} & set(names[0]):
        sentences.append(
            "That looks like a whole header: give read_csv the file's separator as sep=."
        )
    if advice:
        sentences.append(advice)
    error = UnknownColumnError(" ".join(sentences))
    error.column = name
    return error


def repeated_column(name: str) -> PdregError:
    return PdregError(
        f"More than one column is named {name!r}, outer spaces aside. Rename or drop all but one."
    )


def _plain_numbers(frame: pd.DataFrame, name: str) -> Array | None:
    # pandas has no public way round the Series. Should this one go, reading is only slower.
    array_at, labels = getattr(frame, "_get_column_array", None), frame.columns
    if array_at is None or not DIRECT_ARRAYS.pays_at(0) or type(labels) is not pd.Index:
        return None  # its subclasses, such as that of dates, find labels by more than equality
    try:
        place = labels.get_loc(name)
    except KeyError, TypeError:
        return None
    values = array_at(place) if isinstance(place, int) else None
    return values if type(values) is np.ndarray and values.dtype in _PLAIN_DTYPES else None


class Part(NamedTuple):
    whole: Table
    positions: Ints  # of the part's rows in it


@dataclass(slots=True)
class Table:
    frame: pd.DataFrame
    extras: Mapping[str, Series] = field(default_factory=dict)  # per-row options given as values
    chosen: Ints | None = None  # the frame's rows that it stands for; None for all
    assume_complete: bool = False  # see `columns.from_array`
    part_of: Part | None = None  # if it was taken from another, in which its rows' lags are

    _names: tuple[str, ...] = field(default=(), init=False, repr=False)
    # Taking a Series from a frame costs more than most of what is then done with a small one.
    _series: dict[str, Series] = field(default_factory=dict, init=False, repr=False)
    _plain: dict[str, Array | None] = field(default_factory=dict, init=False, repr=False)
    _labels: dict[str, Column] = field(default_factory=dict, init=False, repr=False)
    # For each panel and distance that a lag has asked for, where each row's earlier one is.
    earlier_rows: dict[Hashable, Ints] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.frame.index if self.chosen is None else self.chosen)

    def __getitem__(self, name: str) -> Series:
        if name not in self._series:
            stored = self.extras[name] if name in self.extras else self._frame_column(name)
            series = ordinary(stored)
            self._series[name] = series if self.chosen is None else series.iloc[self.chosen]
        return self._series[name]

    def labels(self, name: str, called: str) -> Column:
        """A column as categories. Messages refer to it as it is `called`, such as "cluster="."""
        if name not in self._labels:
            self._labels[name] = read_labels(self[name], called)
        return self._labels[name]

    def without_assumption(self) -> Table:
        """A table that searches for gaps again, and keeps the Series that this one has taken."""
        table = replace(self, assume_complete=False)
        table._names, table._series, table._plain = self._names, self._series, self._plain
        return table

    def with_columns(self, added: Mapping[str, Series]) -> Table:
        """This table with more columns, or with others in the place of some."""
        extras = {name: self[name] for name in self.extras} | dict(added)
        return Table(self.to_frame(), extras, None, self.assume_complete, self.part_of)

    def _frame_column(self, name: str) -> Series:
        try:
            series = self.frame[name]
        except KeyError, TypeError:  # its label may be no text, or be spelled otherwise
            if name not in self.names:
                raise unknown_column(name, self.names) from None
            if self.names.count(name) > 1:
                raise repeated_column(name) from None
            series = self.frame.iloc[:, self.names.index(name)]
        if series.ndim > 1:
            raise repeated_column(name)
        return series

    @property
    def names(self) -> tuple[str, ...]:
        if not self._names:
            self._names = names_of(self.frame.columns)
        return self._names

    @property
    def index(self) -> Index:
        return self.frame.index if self.chosen is None else self.frame.index[self.chosen]

    def plain_numbers(self, name: str) -> Array | None:
        """The column's own array, if it is float64 or int64: that is quicker than a Series."""
        if name not in self._plain:
            self._plain[name] = None if name in self.extras else _plain_numbers(self.frame, name)
        values = self._plain[name]
        return values if values is None or self.chosen is None else values[self.chosen]

    def take(self, positions: Ints) -> Table:
        chosen = positions if self.chosen is None else self.chosen[positions]
        part = Part(self, positions)
        if self.part_of is not None:
            part = Part(self.part_of.whole, self.part_of.positions[positions])
        return Table(self.frame, self.extras, chosen, part_of=part)

    def on_its_own(self) -> Table:
        """These rows as if there were no others."""
        return Table(self.frame, self.extras, self.chosen)

    def to_frame(self) -> pd.DataFrame:
        return self.frame if self.chosen is None else self.frame.iloc[self.chosen]

    def marked(self, mask: Bools) -> tuple[int, list[object]]:
        """How many rows a mask marks, and the first few of their labels, for a `RowsError`."""
        positions = np.flatnonzero(mask)
        return len(positions), self.index[positions[:_LABELS_SHOWN]].tolist()
