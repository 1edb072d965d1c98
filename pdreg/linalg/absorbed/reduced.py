"""The equations of the effects, once the largest factor has been eliminated.

With `d` its levels' weights, `C` its tables with the other factors, and `B` their own products,

    [diag(d) C; C' B] [a; b] = [s; t]    becomes    S b = t - C' (s / d),    a = (s - C b) / d

where `S = B - C' diag(1 / d) C` is the Schur complement. It is singular, so some levels are
*pinned* at 0. The others are *free*. Vectors have shape (columns, the other factors' levels).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, permutations
from typing import TYPE_CHECKING

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg.absorbed.components import AllComponents, Components, with_earlier_factors
from pdreg.linalg.absorbed.tables import LevelTables, PairTable

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Reduced:
    tables: LevelTables
    largest: int
    spans: dict[int, slice]  # where each other factor's levels are in a vector
    inverse_weights: Floats  # 1 / d; 0 for a level without rows
    weights: Floats  # of the other factors' levels
    is_free: Bools
    pins: list[tuple[Components, Ints]]  # for each other factor, the level pinned in each component

    @classmethod
    def of(cls, tables: LevelTables, components: AllComponents) -> "Reduced":
        order = sorted(range(len(tables.counts)), key=lambda f: -np.count_nonzero(tables.counts[f]))
        largest, *others = order
        edges = accumulate((len(tables.counts[factor]) for factor in others), initial=0)
        spans = {factor: slice(*ends) for factor, ends in zip(others, pairwise(edges), strict=True)}
        weights = np.concatenate([np.empty(0), *(tables.weights[factor] for factor in others)])
        is_free = weights > 0
        pins = []
        for own in with_earlier_factors(components, order):
            # A pinned level takes up the others' rounding, so it had best be a heavy one.
            heaviest = own.best_levels(tables.weights[own.factor])
            is_free[spans[own.factor]][heaviest] = False
            pins.append((own, heaviest))
        return cls(
            tables, largest, spans, inverse_of(tables.weights[largest]), weights, is_free, pins
        )

    @property
    def rank(self) -> int:
        """Of all the dummies, if no free level is redundant."""
        return int(np.count_nonzero(self.inverse_weights) + np.count_nonzero(self.is_free))

    def pinning(self, levels: Ints) -> "Reduced":
        is_free = self.is_free.copy()
        is_free[levels] = False
        return replace(self, is_free=is_free)

    def right_side(self, sums: Sequence[Floats]) -> Floats:
        """`t - C' (s / d)`, from each factor's sums."""
        means = sums[self.largest] * self.inverse_weights
        right = np.empty((len(means), len(self.weights)))
        for factor, span in self.spans.items():
            right[:, span] = sums[factor] - _times(means, self._border(factor))
        return right * self.is_free

    def all_effects(self, largest_sums: Floats | float, others: Floats) -> list[Floats]:
        """Each factor's effects, from `s` and `b`."""
        effects = {factor: others[:, span] for factor, span in self.spans.items()}
        effects[self.largest] = (largest_sums - self._spread(others)) * self.inverse_weights
        return [effects[factor] for factor in sorted(effects)]

    def product(self, vectors: Floats) -> Floats:
        """`S b`, without forming S."""
        means = self._spread(vectors) * self.inverse_weights
        product = vectors * self.weights
        for factor, span in self.spans.items():
            product[:, span] -= _times(means, self._border(factor))
        for down, across in permutations(self.spans, 2):
            table = self.tables.pair(down, across)
            product[:, self.spans[across]] += _times(vectors[:, self.spans[down]], table)
        return product * self.is_free

    def matrix(self) -> "csr_array[np.float64]":
        """S, with the identity's rows and columns at the pinned levels."""
        from scipy import sparse

        means = {factor: self._mean_of_dummies(factor) for factor in self.spans}
        blocks: dict[tuple[int, int], csr_array[np.float64]] = {}
        for down in self.spans:
            for across in self.spans:
                if (across, down) in blocks:
                    blocks[down, across] = sparse.csr_array(blocks[across, down].T)
                    continue
                explained = sparse.csr_array(self._border(down).T @ means[across])
                blocks[down, across] = self._products(down, across) - explained
        whole = sparse.bmat(
            [[blocks[down, across] for across in self.spans] for down in self.spans]
        )
        free, pinned = _diagonal(self.is_free), _diagonal(~self.is_free)
        return sparse.csr_array(free @ whole @ free + pinned)

    def most_entries(self) -> float:
        """Of S. Each level of the largest factor joins every two that it shares rows with."""
        neighbours = sum(_entries_by_row(self._border(factor)) for factor in self.spans)
        return min(float(np.square(neighbours, dtype=float).sum()), len(self.weights) ** 2)

    def mean_dummies(self) -> "csr_array[np.float64]":
        """`diag(1 / d) C`: the mean of each other dummy in each level of the largest factor."""
        from scipy import sparse

        blocks = [sparse.csr_array(self._mean_of_dummies(factor)) for factor in self.spans]
        return sparse.csr_array(sparse.hstack(blocks))

    def _border(self, factor: int) -> PairTable:
        return self.tables.pair(self.largest, factor)

    def _spread(self, vectors: Floats) -> Floats:
        """`C b`: shape (columns, the largest factor's levels)."""
        total = np.zeros((len(vectors), len(self.inverse_weights)))
        for factor, span in self.spans.items():
            total += _times(vectors[:, span], self._border(factor).T)
        return total

    def _mean_of_dummies(self, factor: int) -> PairTable:
        border = self._border(factor)
        if isinstance(border, np.ndarray):
            return border * self.inverse_weights[:, None]
        return _diagonal(self.inverse_weights) @ border

    def _products(self, down: int, across: int) -> "csr_array[np.float64]":
        """A block of B."""
        from scipy.sparse import csr_array

        if down == across:
            return _diagonal(self.tables.weights[down])
        return csr_array(self.tables.pair(down, across))


def inverse_of(weights: Floats) -> Floats:
    """`1 / weights`, and 0 for a level without rows."""
    inverse: Floats = np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0)
    return inverse


def _times(vectors: Floats, table: PairTable) -> Floats:
    """Shapes (columns, a) and (a, b) give (columns, b)."""
    if isinstance(table, np.ndarray):
        return vectors @ table
    flipped = table.T
    return np.array([flipped @ vector for vector in vectors])


def _diagonal(values: Floats | Bools) -> "csr_array[np.float64]":
    from scipy.sparse import csr_array

    places = np.arange(len(values) + 1, dtype=np.int32)
    shape = len(values), len(values)
    return csr_array((values.astype(float), places[:-1], places), shape=shape)


def _entries_by_row(table: PairTable) -> Ints:
    if isinstance(table, np.ndarray):
        return np.full(len(table), table.shape[1])
    return np.diff(table.tocsr().indptr)
