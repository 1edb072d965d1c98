"""Which group each row belongs to."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.rows import Source, in_memory, stable_order
from pdreg.sources.frame import FrameSource, column_named, whole
from pdreg.sources.labels import codes_and_labels
from pdreg.sources.table import Table


def key_columns(by: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    listed = (
        list(by)
        if isinstance(by, list) or (isinstance(by, tuple) and str(by) not in names)
        else [by]
    )
    columns = [column_named(one, "by", names) for one in listed]
    if not columns or None in columns or len(set(columns)) < len(columns):
        raise PdregError(
            "by= takes a column's name, or a list of different ones. Assign the keys first."
        )
    return tuple(map(str, columns))


class Grouping:
    """Sorted keys, and each row's place among them: -1 where a key is missing."""

    def __init__(self, table: Table, by: tuple[str, ...]) -> None:
        self.by = by
        each, levels = zip(*(codes_and_labels(table[name], name) for name in by), strict=True)
        self.codes: Array = each[0]
        self.keys: pd.Index[Any] = levels[0].rename(by[0])
        if len(by) > 1:
            known = np.flatnonzero(np.min(each, axis=0) >= 0)
            combined = each[0][known]
            for codes, labels in zip(each[1:], levels[1:], strict=True):
                combined = pd.factorize(combined * len(labels) + codes[known], sort=True)[0]
            self.codes, examples = (
                np.full(len(table), -1),
                np.zeros(combined.max(initial=-1) + 1, np.intp),
            )
            self.codes[known], examples[combined] = combined, known
            self.keys = pd.MultiIndex(list(levels), [codes[examples] for codes in each], names=by)

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        return stable_order(self.codes), np.bincount(
            self.codes + 1, minlength=len(self.keys) + 1
        ).cumsum()

    def positions(self, group: int) -> Array:
        order, ends = self._rows
        return order[ends[group] : ends[group + 1]]

    def source(self, everything: Source, group: int) -> Source:
        """The group's rows as a frame of their own."""
        table = in_memory(everything).table
        return FrameSource(whole(table.take(self.positions(group))), (), everything.is_narrowed)
