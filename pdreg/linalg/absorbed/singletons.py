"""Singletons: rows that are alone in a level, whose effect then fits them exactly (Correia, 2015).

Without such a row another may be alone, so they are peeled off in turn. That needs no rows: if a
level has one row left, the sum of its rows' codes in another factor is that row's code there.
"""

import operator
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.rows import ColumnKey, Rows, Source


class Singletons(NamedTuple):
    nobs: int
    counts_left: dict[ColumnKey, Ints]  # of the other rows, at each factor's levels

    def others(self, rows: Rows) -> Rows:
        """The rows that are no singletons."""
        marks = [(counts > 0).take(rows[key]) for key, counts in self.counts_left.items()]
        return rows.take(np.all(marks, axis=0))


NO_SINGLETONS = Singletons(0, {})


def find_singletons(
    source: Source, factors: Sequence[AbsorbedFactor], counts: Sequence[Ints]
) -> Singletons:
    return peeled(source, factors, counts)[0]


def peeled(
    source: Source, factors: Sequence[AbsorbedFactor], counts: Sequence[Ints], kept: int = 0
) -> tuple[Singletons, list[Bools]]:
    """The singletons, and each factor's *spare* levels. The factor at the place `kept` has none.

    Each singleton needs one level to fit it. Any other level that has only singletons is spare:
    its dummy is a combination of those that are needed.
    """
    waiting = [np.flatnonzero(count == 1) for count in counts]
    if not any(map(len, waiting)):
        return NO_SINGLETONS, [np.zeros(len(count), bool) for count in counts]
    may_be_spare = [(count > 0) & (place != kept) for place, count in enumerate(counts)]
    code_sums = source.reduce(
        partial(_code_sums, factors),
        lambda first, second: list(map(operator.add, first, second, strict=True)),
    )
    left = [count.copy() for count in counts]
    nobs = 0
    while any(map(len, waiting)):
        for factor in range(len(factors)):
            levels, waiting[factor] = np.unique(waiting[factor]), np.empty(0, np.intp)
            codes = code_sums[factor][:, levels[left[factor][levels] == 1]]  # (factors, rows)
            nobs += codes.shape[1]
            for other, own in enumerate(codes.astype(np.intp)):
                np.subtract.at(left[other], own, 1)
                for sums, removed in zip(code_sums[other], codes, strict=True):
                    np.subtract.at(sums, own, removed)
                waiting[other] = np.append(waiting[other], own[left[other][own] == 1])
            # The last row of one of the kept factor's levels is fitted by that level.
            needed, partners = codes[[factor, kept]].astype(np.intp)
            partners, lasts = np.unique(partners, return_index=True)
            may_be_spare[factor][np.delete(needed, lasts[left[kept][partners] == 0])] = False
    found = Singletons(nobs, {own.key: count for own, count in zip(factors, left, strict=True)})
    return found, [may & (count == 0) for may, count in zip(may_be_spare, left, strict=True)]


def _code_sums(factors: Sequence[AbsorbedFactor], rows: Rows) -> list[Floats]:
    """For each factor, the sum of every factor's codes in each level: shape (factors, levels)."""
    codes = [rows[factor.key] for factor in factors]
    return [
        np.array([np.bincount(own, other, factor.size) for other in codes], float)
        for own, factor in zip(codes, factors, strict=True)
    ]
