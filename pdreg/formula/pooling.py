"""`lump`: a factor whose rare levels are one level, which also takes those never seen."""

import copy
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdreg.errors import PdregError
from pdreg.formula.tallies import LabelCounts, as_factor, coded
from pdreg.formula.transforms import StatefulTransform, TrainingRows
from pdreg.options import check_count
from pdreg.sources.levels import matching

POOL = "(other)"


class Lump(StatefulTransform):
    """Levels with fewer than `min_count` training rows are pooled, and the pool comes last.

    If none is rare, there is no pool to predict from. A new level then keeps its label, and is
    unseen like that of any factor.
    """

    declares_levels = True

    def __init__(self, training: TrainingRows, /, x: ArrayLike, min_count: int = 10) -> None:
        self._min_count = check_count("min_count of lump()", min_count, 1)
        if np.ndim(x) != 1:
            raise PdregError("lump() takes one column of labels, as in lump(g, min_count=10).")
        self._labels: LabelCounts | None = training.label_counts(x)  # until it is finished
        self._kept: list[object] = []
        self._has_pool = False

    def __add__(self, other: Self) -> Self:
        assert self._labels is not None
        assert other._labels is not None
        both = copy.copy(self)
        both._labels = self._labels.merged(other._labels)
        return both

    def finish(self) -> None:
        assert self._labels is not None
        counts = self._labels.counts
        common = [label for label in self._labels.in_order() if counts[label] >= self._min_count]
        self._kept = [label for label in common if label != POOL]
        self._has_pool = len(self._kept) < len(counts)
        self._labels = None

    def __call__(self, x: ArrayLike, min_count: int = 10) -> pd.Categorical:
        codes, labels = coded(x)
        lookup = matching(labels, self._kept, "lump()")
        (others,) = (lookup[:-1] < 0).nonzero()
        if self._has_pool:
            lookup[others] = len(self._kept)
            return as_factor(lookup[codes], [*self._kept, POOL])
        lookup[others] = len(self._kept) + np.arange(len(others))
        return as_factor(lookup[codes], [*self._kept, *(labels[code] for code in others)])
