"""Which group each row belongs to."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from pdreg.arrays import Ints
from pdreg.errors import PdregError, counted, listing
from pdreg.rows import Source, in_memory, stable_order
from pdreg.sources.column_types import type_of
from pdreg.sources.columns import Index
from pdreg.sources.conversion import converted
from pdreg.sources.frame import FrameSource, column_named, whole
from pdreg.sources.labels import key_codes, places_among
from pdreg.sources.levels import as_list, matching
from pdreg.sources.spelling import canonical
from pdreg.sources.table import Table


def key_columns(by: object, names: tuple[str, ...]) -> tuple[str, ...]:
    is_several = isinstance(by, list) or (isinstance(by, tuple) and str(by) not in names)
    listed = by if is_several and isinstance(by, list | tuple) else [by]
    columns = [column_named(key, "by", names) for key in listed]
    if not columns or None in columns or len(set(columns)) < len(columns):
        raise PdregError(
            "by= takes a column's name, or a list of different ones. Assign the keys first."
        )
    return tuple(map(str, columns))


class Grouping:
    """Sorted keys, and each row's place among them: -1 where a key is missing."""

    def __init__(self, table: Table, by: tuple[str, ...]) -> None:
        self.by = by
        each, levels = zip(*(key_codes(table[name], name) for name in by), strict=True)
        self.codes: Ints = each[0]
        self.keys: Index = levels[0].rename(by[0])
        if len(by) > 1:
            self.codes, examples = _combined(each, [len(labels) for labels in levels])
            self.keys = pd.MultiIndex(list(levels), [codes[examples] for codes in each], names=by)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, other: Grouping) -> Ints:
        """The group that has each key of other rows, whatever their types; -1 if none has."""
        if not isinstance(self.keys, pd.MultiIndex):
            return _matching_keys(self.keys, other.keys, self.by[0])
        assert isinstance(other.keys, pd.MultiIndex)
        wanted = [
            _matching_keys(self.keys.levels[at], other.keys.levels[at], name)[other.keys.codes[at]]
            for at, name in enumerate(self.by)
        ]
        own = pd.MultiIndex.from_arrays([codes.astype(np.intp) for codes in self.keys.codes])
        return own.get_indexer(pd.MultiIndex.from_arrays(wanted))

    def positions(self, group: int) -> Ints:
        order, ends = self._sorted_rows
        return order[ends[group] : ends[group + 1]]

    def source(self, everything: Source, group: int) -> Source:
        """The group's rows as a frame of their own."""
        table = in_memory(everything).table.take(self.positions(group))
        return FrameSource(whole(table.on_its_own()), (), everything.is_narrowed)

    def describe(self, groups: Sequence[int]) -> str:
        """For a message."""
        return f"{counted(len(groups), 'group')} ({listing(self.keys[list(groups)].tolist())})"

    @cached_property
    def _sorted_rows(self) -> tuple[Ints, Ints]:
        """The rows by group, those without one first, and where each group starts."""
        counts = np.bincount(self.codes + 1, minlength=len(self) + 1)
        return stable_order(self.codes), counts.cumsum()


def canonical_key(key: object) -> object:
    """A key as the groups have it, though it was taken from the frame with its spaces."""
    if isinstance(key, tuple):
        return tuple(map(canonical_key, key))
    return canonical(key) if isinstance(key, str) else key


def _matching_keys(fitted: Index, new: Index, name: str) -> Ints:
    if fitted.dtype == new.dtype and fitted.dtype != object:
        return places_among(fitted, new)
    in_type = converted(pd.Series(new), type_of(pd.Series(fitted), is_operand=False), name)
    return matching(as_list(in_type.array), as_list(fitted), name)[:-1]


def _combined(each: Sequence[Ints], sizes: Sequence[int]) -> tuple[Ints, Ints]:
    """Each row's place among the combinations that occur, and a row of each combination."""
    known = np.flatnonzero(np.min(each, axis=0) >= 0)
    combined = each[0][known]
    for codes, size in zip(each[1:], sizes[1:], strict=True):
        combined, _ = pd.factorize(combined * size + codes[known], sort=True)
    places = np.full(len(each[0]), -1)
    places[known] = combined
    examples = np.zeros(combined.max(initial=-1) + 1, np.intp)
    examples[combined] = known
    return places, examples
