"""The equations of the effects, once the largest factor has been eliminated.

With `d` its levels' weights, `C` its tables with the other factors, and `B` their own products,

    [diag(d) C; C' B] [a; b] = [s; t]    becomes    S b = t - C' (s / d),    a = (s - C b) / d

where `S = B - C' diag(1 / d) C` is the Schur complement. It is singular, so some levels are
*pinned* at 0. The others are *free*. Vectors have shape (columns, the other factors' levels).
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, combinations_with_replacement, pairwise, permutations, product
from typing import cast

import numpy as np
lazy from scipy import sparse

from pdreg.arrays import Bools, Floats, Ints, Numbers
from pdreg.linalg import tuning
from pdreg.linalg.absorbed.components import AllComponents, Components, with_earlier_factors
from pdreg.linalg.absorbed.tables import LevelTables, PairTable
from pdreg.linalg.sparse import Sparse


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
    def of(cls, tables: LevelTables, components: AllComponents) -> Reduced:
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

    def pinning(self, levels: Ints) -> Reduced:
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
        effects[self.largest] = (
            largest_sums - self._spread(others, self.spans)
        ) * self.inverse_weights
        return [effects[factor] for factor in sorted(effects)]

    def product(self, vectors: Floats) -> Floats:
        """`S b`, without forming the blocks between factors that have many levels."""
        result = np.zeros_like(vectors)
        for (down, across), block in self._thin_blocks.items():
            result[:, self.spans[across]] += _times(vectors[:, self.spans[down]], block)
        wide = {
            own: span for own, span in self.spans.items() if (own, own) not in self._thin_blocks
        }
        means = self._spread(vectors, wide) * self.inverse_weights if wide else 0.0
        for factor, span in wide.items():
            result[:, span] += vectors[:, span] * self.weights[span]
            result[:, span] -= _times(np.asarray(means), self._border(factor))
        for down, across in permutations(wide, 2):
            result[:, wide[across]] += _times(
                vectors[:, wide[down]], self.tables.pair(down, across)
            )
        return result * self.is_free

    def matrix(self) -> Sparse:
        """S, with the identity's rows and columns at the pinned levels."""
        blocks = dict(self._thin_blocks)
        for down, across in combinations_with_replacement(self.spans, 2):
            if (down, across) not in blocks:
                blocks[down, across] = self._block(down, across)
                blocks[across, down] = blocks[down, across].T
        grid = [[sparse.csr_array(blocks[down, own]) for own in self.spans] for down in self.spans]
        free, pinned = _diagonal(self.is_free), _diagonal(~self.is_free)
        return sparse.csr_array(free @ sparse.bmat(grid) @ free + pinned)

    def likely_entries(self) -> float:
        """Of S, from a sample of its rows. Levels meet through those of the largest factor."""
        total = 0.0
        for down, across in product(map(self._border, self.spans), repeat=2):
            cells = down.shape[1] * across.shape[1]
            if isinstance(down, np.ndarray) or isinstance(across, np.ndarray):
                total += cells
                continue
            sample = down[:, :: down.shape[1] // tuning.SAMPLED_LEVELS + 1]
            total += (sample.T @ across).size * down.shape[1] / sample.shape[1]
        return total

    def mean_dummies(self) -> Sparse:
        """`diag(1 / d) C`: the mean of each other dummy in each level of the largest factor."""
        blocks = [sparse.csr_array(self._mean_of_dummies(factor)) for factor in self.spans]
        return sparse.csr_array(sparse.hstack(blocks))

    def _border(self, factor: int) -> PairTable:
        return self.tables.pair(self.largest, factor)

    def _spread(self, vectors: Floats, spans: Mapping[int, slice]) -> Numbers:
        """`C b` over some factors: shape (columns, the largest factor's levels)."""
        parts = [_times(vectors[:, span], self._border(own).T) for own, span in spans.items()]
        return reduce(operator.iadd, parts) if parts else 0.0

    @cached_property
    def _thin_blocks(self) -> dict[tuple[int, int], PairTable]:
        """The blocks of S in which one factor has few levels, such as years."""
        blocks: dict[tuple[int, int], PairTable] = {}
        for thin in self.spans:
            if tuning.THIN_BLOCKS.pays_at(len(self.tables.weights[thin])):
                for other in self.spans:
                    blocks[other, thin] = self._block(other, thin)
                    blocks[thin, other] = blocks[other, thin].T
        return blocks

    def _block(self, down: int, across: int) -> PairTable:
        """Of S."""
        explained = self._border(down).T @ self._mean_of_dummies(across)
        weights = self.tables.weights[down]
        if down != across:
            return cast(PairTable, self.tables.pair(down, across) - explained)
        own = np.diag(weights) if isinstance(explained, np.ndarray) else _diagonal(weights)
        return cast(PairTable, own - explained)

    def _mean_of_dummies(self, factor: int) -> PairTable:
        border = self._border(factor)
        if isinstance(border, np.ndarray):
            return border * self.inverse_weights[:, None]
        return cast(PairTable, _diagonal(self.inverse_weights) @ border)


def inverse_of(weights: Floats) -> Floats:
    """`1 / weights`, and 0 for a level without rows."""
    inverse: Floats = np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0)
    return inverse


def _times(vectors: Floats, table: PairTable) -> Floats:
    """Shapes (columns, a) and (a, b) give (columns, b)."""
    return np.asarray(vectors @ table)


def _diagonal(values: Floats | Bools) -> Sparse:
    places = np.arange(len(values) + 1, dtype=np.int32)
    return sparse.csr_array(
        (values.astype(np.float64), places[:-1], places), shape=(len(values), len(values))
    )
