"""The products of the dummies, `D'WD`, as sums by level and by pair of levels.

One factor's own block is diagonal: its levels' weights. The block of two factors is a table with
an entry for each pair of levels that share a row, so no table has more entries than there are rows.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
lazy from scipy.sparse import csc_array, csr_array

from pdreg.arrays import Floats, Ints
from pdreg.linalg import tuning
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.linalg.sparse import Sparse
from pdreg.rows import Rows, Source

type PairTable = Floats | Sparse | csc_array[np.float64]


@dataclass(frozen=True)
class LevelTables:
    """Lists have an entry for each factor. A level without rows has a count of 0."""

    counts: list[Ints]
    weights: list[Floats]
    pairs: dict[tuple[int, int], PairTable]  # by the places of two factors, the larger one first

    @classmethod
    def of(cls, factors: Sequence[AbsorbedFactor], rows: Rows) -> LevelTables:
        codes, row_weights = [rows[factor.key] for factor in factors], rows.weights
        sizes = [factor.size for factor in factors]
        counts = [rows.count_by(own, size) for own, size in zip(codes, sizes, strict=True)]
        weights: list[Floats] = [count.astype(float) for count in counts]
        if row_weights is not None:
            weights = [
                np.bincount(own, row_weights, size).astype(float)
                for own, size in zip(codes, sizes, strict=True)
            ]
        largest_first = sorted(range(len(factors)), key=lambda place: -sizes[place])
        pairs = {
            (down, across): _pair_table(
                codes[down], codes[across], row_weights, (sizes[down], sizes[across])
            )
            for down, across in combinations(largest_first, 2)
        }
        return cls(counts, weights, pairs)

    def __add__(self, other: LevelTables) -> LevelTables:
        return LevelTables(
            list(map(operator.add, self.counts, other.counts, strict=True)),
            list(map(operator.add, self.weights, other.weights, strict=True)),
            {places: table + other.pairs[places] for places, table in self.pairs.items()},
        )

    @property
    def entries(self) -> int:
        return sum(table.size for table in self.pairs.values())

    def pair(self, down: int, across: int) -> PairTable:
        """The weight of the rows at each pair of levels: shape (down's levels, across's)."""
        if (down, across) in self.pairs:
            return self.pairs[down, across]
        return self.pairs[across, down].T


def without_empty_levels(
    source: Source, factors: Sequence[AbsorbedFactor]
) -> tuple[Source, tuple[AbsorbedFactor, ...]]:
    """The rows with codes among their own levels, so that a few rows cost little."""
    levels = source.reduce(
        lambda rows: [np.flatnonzero(np.bincount(rows[key]) > 0) for key, _ in factors],
        lambda first, second: list(map(np.union1d, first, second, strict=True)),
    )
    pairs = list(zip(factors, levels, strict=True))

    def recoded(rows: Rows) -> Rows:
        codes = {}
        for (key, size), used in pairs:
            places = np.empty(size, np.intp)
            places[used] = np.arange(len(used))
            codes[key] = places.take(rows[key])
        return rows.adding(codes)

    return source.derive(recoded), tuple(own._replace(size=len(used)) for own, used in pairs)


def _pair_table(
    down: Ints, across: Ints, weights: Floats | None, shape: tuple[int, int]
) -> PairTable:
    cells = shape[0] * shape[1]
    if tuning.DENSE_PAIRS.pays_at(cells / (len(down) + tuning.FREE_CELLS)):
        table = np.zeros(cells)
        np.add.at(table, down * shape[1] + across, 1.0 if weights is None else weights)
        return table.reshape(shape)
    return _sparse_table(down, across, weights, shape)


def _sparse_table(
    down: Ints, across: Ints, weights: Floats | None, shape: tuple[int, int]
) -> Sparse:
    """A pair may have several entries, which count as their sum."""
    # Turning the dummies from columns into rows sorts them by level, in linear time.
    amounts = np.ones(len(down)) if weights is None else weights.astype(np.float64, copy=False)
    each_row = np.arange(len(down) + 1, dtype=np.int32)
    dummies = csc_array((amounts, down.astype(np.int32), each_row), (shape[0], len(down))).tocsr()
    partners = across.astype(np.int32).take(dummies.indices)
    table = csr_array((dummies.data, partners, dummies.indptr), shape)
    repeats = np.count_nonzero(partners[1:] == partners[:-1])
    if tuning.MERGED_PAIRS.pays_at(repeats / (len(down) + 1)):
        table.sum_duplicates()
    return table
