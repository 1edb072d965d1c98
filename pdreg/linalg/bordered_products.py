"""Sums of outer products of the rows of `bordered_rows.py`, such as a robust covariance's meat."""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, inner
from pdreg.linalg.bordered_rows import BorderedRows
from pdreg.linalg.level_products import LevelMatrix, LevelProducts
from pdreg.linalg.sparse import Sparse


class BorderedProducts(NamedTuple):
    """A sum of outer products of whitened rows: `M = [A  B; B'  C]`."""

    levels: LevelProducts  # A
    mixed: Floats  # B: (L, p)
    corner: Floats  # C: (p, p)
    corner_sizes: Floats  # (p,): as `WhitenedProducts.term_sizes`

    @classmethod
    def diagonal(cls, count: int, roots: Floats) -> BorderedProducts:
        """`diag(roots**2)`, of which the first `count` are the levels'."""
        squares = np.square(roots[count:])
        mixed = np.zeros((count, len(squares)))
        return cls(
            LevelMatrix.of_diagonal(np.square(roots[:count])), mixed, np.diag(squares), squares
        )

    @property
    def n_levels(self) -> int:
        """L."""
        return len(self.mixed)

    @property
    def term_sizes(self) -> Floats:
        return np.concatenate([self.levels.diagonal, self.corner_sizes])

    def merged(self, other: BorderedProducts) -> BorderedProducts:
        """Of two sets of independent rows."""
        return BorderedProducts(
            LevelMatrix.of_diagonal(self.levels.diagonal + other.levels.diagonal),
            self.mixed + other.mixed,
            self.corner + other.corner,
            self.corner_sizes + other.corner_sizes,
        )

    def times(self, scale: float) -> BorderedProducts:
        levels, *others = self
        return BorderedProducts(levels.times(scale), *(part * scale for part in others))

    def written_out(self) -> Floats:
        return np.block([[self.levels.written_out(), self.mixed], [self.mixed.T, self.corner]])

    def dot(self, columns: Floats) -> Floats:
        """`M x`: shape (L + p, k) gives (L + p, k)."""
        levels, border = columns[: self.n_levels], columns[self.n_levels :]
        upper = self.levels.dot(levels) + self.mixed @ border
        return np.vstack([upper, self.mixed.T @ levels + self.corner @ border])

    def partners(self, vectors: BorderedRows) -> Floats:
        """Rows `v` such that `u'Mu = u1'A u1 + v'u2`, for each row `u = (u1, u2)`: (k, p)."""
        return np.asarray(2 * (vectors.levels @ self.mixed) + vectors.border @ self.corner)

    def within_levels(self, rows: Sparse) -> Floats:
        """`u1'A u1` for each row: shape (k, L) gives (k,)."""
        return self.levels.of_each(rows)

    def of_each(self, vectors: BorderedRows) -> Floats:
        """`u'Mu` for each row `u`."""
        return self.within_levels(vectors.levels) + inner(self.partners(vectors), vectors.border)

    def of_pairs(self, vectors: BorderedRows) -> Floats:
        """`u'Mv` for each two rows: shape (k, k)."""
        product = self.partners(vectors) @ vectors.border.T
        product += self.levels.of_pairs(vectors.levels)
        return np.asarray((product + product.T) / 2)
