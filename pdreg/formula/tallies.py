"""How many training rows have each label: what `lump` and `impute` learn from."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Ints
from pdreg.rows import Rows
from pdreg.sources.columns import Categorical, categories
from pdreg.sources.levels import as_list, merged_order, sorted_levels


class LabelCounts(NamedTuple):
    counts: Counter[object]  # of the labels that occur
    order: list[object] | None  # a Categorical's

    @classmethod
    def of(cls, rows: Rows, argument: object) -> LabelCounts:
        """From an argument that has a value for each row of the table."""
        codes, labels = coded(argument)
        sizes = rows.count_by(codes[rows.at].astype(np.intp) + 1, len(labels) + 1)[1:]
        pairs = zip(labels, sizes.tolist(), strict=True)
        counts = Counter({label: size for label, size in pairs if size})
        return cls(counts, labels if is_categorical(argument) else None)

    def merged(self, other: LabelCounts) -> LabelCounts:
        order = self.order or other.order
        if self.order and other.order:
            order = merged_order(self.order, other.order)
        return LabelCounts(self.counts + other.counts, order)

    def in_order(self) -> list[object]:
        """The labels that occur, as a factor would have them."""
        if self.order is None:
            return sorted_levels(list(self.counts))
        return [label for label in self.order if label in self.counts]


def coded(argument: object) -> tuple[Ints, list[object]]:
    """Each row's code, which is -1 at a gap, and the labels that the codes stand for."""
    column = categories(pd.Series(argument, copy=False), "The argument")
    assert isinstance(column.kind, Categorical)
    return column.data, as_list(column.kind.uniques)


def is_categorical(argument: object) -> bool:
    return isinstance(getattr(argument, "dtype", None), pd.CategoricalDtype)


def as_factor(codes: Ints, labels: list[object]) -> pd.Categorical:
    """A factor whose levels keep this order."""
    index = pd.Index(labels, dtype=object, tupleize_cols=False)
    return pd.Categorical.from_codes(codes, index)
