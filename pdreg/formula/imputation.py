"""`impute`: a missing value becomes a typical one of the training rows, and its row stays."""

import copy
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdreg.arrays import Ints, Numbers
from pdreg.errors import PdregError
from pdreg.formula.quantiles import quantiles
from pdreg.formula.tallies import LabelCounts, as_factor, coded, is_categorical
from pdreg.formula.transforms import StatefulTransform, TrainingRows, as_floats
from pdreg.options import check_choice
from pdreg.sources.columns import Categorical, read


class Impute(StatefulTransform):
    """Numbers get their median or mean. Labels get the commonest; of equals, the first."""

    serves_stacks = True

    def __init__(self, training: TrainingRows, /, x: ArrayLike, method: str = "median") -> None:
        check_choice("The method of impute()", method, ("median", "mean"))
        if np.ndim(x) != 1:
            raise PdregError("impute() takes one column. Put it inside, as in poly(impute(x), 2).")
        self._count: Numbers = 0.0  # of the numbers
        self._number: Numbers = 0.0
        self._label: object = None
        self._labels: LabelCounts | None = LabelCounts(Counter(), None)  # until it is finished
        if isinstance(read(pd.Series(x, copy=False), "x").kind, Categorical):
            self._labels = training.label_counts(x)
            return
        values, frequencies = training.counted(x)
        if not len(values):
            return
        self._count = float(len(values)) if frequencies is None else frequencies.sum(axis=-1)
        if method == "mean":
            self._number = np.average(values, axis=-1, weights=frequencies)
        else:
            training.require_all("The median of impute()", "Use impute(x, 'mean').")
            self._number = quantiles(values, 1, frequencies).T[0]

    @classmethod
    def of_groups(cls, stacks: Sequence[Self], at: Ints) -> Self:
        by_row = copy.copy(stacks[0])
        by_row._number = np.hstack([own._number for own in stacks]).take(at)
        return by_row

    def __add__(self, other: Self) -> Self:
        assert self._labels is not None
        assert other._labels is not None
        both = copy.copy(self)
        both._labels = self._labels.merged(other._labels)
        both._count += other._count
        if other._count:
            both._number += (other._number - self._number) * (other._count / both._count)
        return both

    def finish(self) -> None:
        assert self._labels is not None
        if self._labels.counts:
            self._label = max(self._labels.in_order(), key=self._labels.counts.__getitem__)
        elif not np.all(self._count):
            raise PdregError("every row in use lacks the value. Leave the term out.")
        self._labels = None
        self.gives_numbers = self._label is None

    def __call__(self, x: ArrayLike, method: str = "median") -> object:
        if self._label is None:
            values = as_floats(x)
            return np.where(np.isnan(values), self._number, values)
        codes, labels = coded(x)
        if self._label not in labels:
            labels.append(self._label)
        codes = np.where(codes < 0, np.intp(labels.index(self._label)), codes)
        return as_factor(codes, labels) if is_categorical(x) else np.fromiter(labels, object)[codes]
