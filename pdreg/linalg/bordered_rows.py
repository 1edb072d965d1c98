"""Matrices that are sparse along the levels of one large factor, with a narrow dense *border*.

A factor's dummies are orthogonal already. If the solver takes them first, each is a whitened
coordinate of its own, and the other columns, less their means by level, make the rest:

    z = (dummy / its length,  z2)        H = [inv(sqrt(D))  H12;  0  H22]

A row, or a coefficient, then has one level's coordinate at most. So nothing need be done for each
pair of levels. Below, there are L levels and p coordinates in the border.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.linalg import tuning

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[np.float64]"


def sparse_of(values: Floats, down: Ints, across: Ints, shape: tuple[int, int]) -> Sparse:
    """Values that share a place are added up."""
    from scipy.sparse import csr_array  # slow to import, and most fits do without it

    return csr_array((np.asarray(values, np.float64), (down, across)), shape=shape)


def sparse_diagonal(values: Floats) -> Sparse:
    each = np.arange(len(values))
    return sparse_of(values, each, each, (len(values), len(values)))


def _squared(matrix: Sparse) -> Sparse:
    squares = matrix.copy()
    np.square(squares.data, out=squares.data)
    return squares


def row_squares(matrix: Sparse) -> Floats:
    """The squared length of each row."""
    return np.asarray(_squared(matrix) @ np.ones(matrix.shape[1]))


@dataclass(frozen=True)
class BorderedRows:
    """Rows in whitened coordinates: `[levels  border]`."""

    levels: Sparse  # (k, L)
    border: Floats  # (k, p)

    __array_ufunc__ = None  # so that `array @ bordered` comes here

    @classmethod
    def of(cls, vectors: "Vectors", count: int) -> "BorderedRows":
        """The same rows, whose first `count` coordinates are the levels'."""
        if isinstance(vectors, BorderedRows):
            return vectors
        down, across = np.nonzero(vectors[:, :count])
        levels = sparse_of(vectors[down, across], down, across, (len(vectors), count))
        return cls(levels, vectors[:, count:])

    @property
    def n_levels(self) -> int:
        """L."""
        return int(self.levels.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_levels + self.border.shape[1]

    def __len__(self) -> int:
        return len(self.border)

    def __getitem__(self, rows: Ints | slice) -> "BorderedRows":
        return BorderedRows(self.levels[rows], self.border[rows])

    def __matmul__(self, columns: Floats) -> Floats:
        product: Floats = self.border @ columns[self.n_levels :]
        product += self.levels @ columns[: self.n_levels]
        return product

    def __rmatmul__(self, rows: Floats) -> Floats:
        return np.concatenate([rows @ self.levels, rows @ self.border], axis=-1)

    def times(self, scales: Floats) -> "BorderedRows":
        """Each row times its own number."""
        return BorderedRows(sparse_diagonal(scales) @ self.levels, self.border * scales[:, None])

    def squares(self, weights: Floats) -> Floats:
        """Each row's sum of squares, with a weight for each coordinate."""
        return BorderedRows(_squared(self.levels), np.square(self.border)) @ weights


Vectors = Floats | BorderedRows


def lengths_of(vectors: Vectors) -> Floats:
    if not isinstance(vectors, BorderedRows):
        return norms(vectors)
    return np.asarray(np.hypot(np.sqrt(row_squares(vectors.levels)), norms(vectors.border)))


def written_out(vectors: Vectors) -> Floats:
    if not isinstance(vectors, BorderedRows):
        return vectors
    return np.hstack([vectors.levels.toarray(), vectors.border])


class BorderedProducts(NamedTuple):
    """A sum of outer products of whitened rows: `M = [S'S  mixed; mixed'  corner]`.

    Each row of S belongs to one level if rows are independent, and to one cluster otherwise.
    """

    level_root: Sparse  # S: (any, L)
    mixed: Floats  # (L, p)
    corner: Floats  # (p, p)
    corner_sizes: Floats  # (p,): as `WhitenedProducts.term_sizes`

    @classmethod
    def diagonal(cls, count: int, roots: Floats) -> "BorderedProducts":
        """`diag(roots**2)`, of which the first `count` are the levels'."""
        squares = np.square(roots[count:])
        mixed = np.zeros((count, len(squares)))
        return cls(sparse_diagonal(roots[:count]), mixed, np.diag(squares), squares)

    @property
    def n_levels(self) -> int:
        """L."""
        return len(self.mixed)

    @property
    def level_diagonal(self) -> Floats:
        root = self.level_root
        return np.bincount(root.indices, np.square(root.data), self.n_levels).astype(float)

    @property
    def is_diagonal(self) -> bool:
        """Whether `S'S` is."""
        return bool(np.diff(self.level_root.indptr).max() <= 1)

    @property
    def term_sizes(self) -> Floats:
        return np.concatenate([self.level_diagonal, self.corner_sizes])

    def merged(self, other: "BorderedProducts") -> "BorderedProducts":
        """Of two sets of independent rows."""
        return BorderedProducts(
            sparse_diagonal(np.sqrt(self.level_diagonal + other.level_diagonal)),
            self.mixed + other.mixed,
            self.corner + other.corner,
            self.corner_sizes + other.corner_sizes,
        )

    def times(self, scale: float) -> "BorderedProducts":
        root, *others = self
        return BorderedProducts(root * scale**0.5, *(part * scale for part in others))

    def written_out(self) -> Floats:
        levels = (self.level_root.T @ self.level_root).toarray()
        return np.block([[levels, self.mixed], [self.mixed.T, self.corner]])

    def of_levels(self, columns: Floats) -> Floats:
        """`S'S x`: shape (L, k) gives (L, k)."""
        root = self.level_root
        step = max(tuning.SCORES_AT_ONCE // root.shape[0], 1)
        product = np.empty(columns.shape)
        for start in range(0, columns.shape[1], step):
            some = slice(start, start + step)
            product[:, some] = np.asarray(root.T @ (root @ columns[:, some]))
        return product

    def dot(self, columns: Floats) -> Floats:
        """`M x`: shape (L + p, k) gives (L + p, k)."""
        levels, border = columns[: self.n_levels], columns[self.n_levels :]
        upper = self.of_levels(levels) + self.mixed @ border
        return np.vstack([upper, self.mixed.T @ levels + self.corner @ border])

    def partners(self, vectors: BorderedRows) -> Floats:
        """Rows `v` such that `u'Mu = |S u1|**2 + v'u2`, for each row `u = (u1, u2)`: (k, p)."""
        return np.asarray(2 * (vectors.levels @ self.mixed) + vectors.border @ self.corner)

    def within_levels(self, levels: Sparse) -> Floats:
        """`|S u1|**2` for each row: shape (k, L) gives (k,)."""
        found: Floats = _squared(levels) @ self.level_diagonal
        several = np.flatnonzero(np.diff(levels.indptr) > 1)
        step = max(tuning.SCORES_AT_ONCE // self.n_levels, 1)
        for start in range(0, 0 if self.is_diagonal else len(several), step):
            rows = levels[several[start : start + step]].toarray()
            found[several[start : start + step]] = inner(rows, self.of_levels(rows.T).T)
        return found

    def of_each(self, vectors: BorderedRows) -> Floats:
        """`u'Mu` for each row `u`."""
        return self.within_levels(vectors.levels) + inner(self.partners(vectors), vectors.border)

    def of_pairs(self, vectors: BorderedRows) -> Floats:
        """`u'Mv` for each two rows: shape (k, k)."""
        scores = self.level_root @ vectors.levels.T
        product = self.partners(vectors) @ vectors.border.T
        product += (scores.T @ scores).toarray()
        return np.asarray((product + product.T) / 2)


def as_sparse(vectors: Vectors) -> Sparse:
    from scipy.sparse import csr_array, hstack

    if isinstance(vectors, BorderedRows):
        return csr_array(hstack([vectors.levels, as_sparse(vectors.border)], format="csr"))
    is_entry = vectors != 0
    places = np.flatnonzero(is_entry) % max(vectors.shape[1], 1)
    return sparse_rows(vectors[is_entry], places, is_entry.sum(axis=1), vectors.shape[1])


def sparse_rows(values: Floats, places: Ints, counts: Ints, width: int) -> Sparse:
    """From the entries row by row, with their places in their rows, and each row's count."""
    from scipy.sparse import csr_array

    ends = np.concatenate([[0], np.cumsum(counts)])
    return csr_array(
        (np.array(values, np.float64), places.astype(np.intp), ends), shape=(len(counts), width)
    )
