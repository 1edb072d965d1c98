"""Matrices that are sparse along the levels of one large factor, with a narrow dense *border*.

A factor's dummies are orthogonal already. If the solver takes them first, each is a whitened
coordinate of its own, and the other columns, less their means by level, make the rest:

    z = (dummy / its length,  z2)        H = [inv(sqrt(D))  H12;  0  H22]

A row, or a coefficient, then has one level's coordinate at most. So nothing need be done for each
pair of levels. Below, there are L levels and p coordinates in the border.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csr_array, hstack

from pdreg.arrays import Floats, Ints, norms
from pdreg.linalg.sparse import (
    Sparse,
    row_squares,
    sparse_diagonal,
    sparse_of,
    sparse_rows,
    squared,
)


@dataclass(frozen=True)
class BorderedRows:
    """Rows in whitened coordinates: `[levels  border]`."""

    levels: Sparse  # (k, L)
    border: Floats  # (k, p)

    __array_ufunc__ = None  # so that `array @ bordered` comes here

    @classmethod
    def of(cls, vectors: Vectors, count: int) -> BorderedRows:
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

    def __getitem__(self, rows: Ints | slice) -> BorderedRows:
        return BorderedRows(self.levels[rows], self.border[rows])

    def __matmul__(self, columns: Floats) -> Floats:
        product: Floats = self.border @ columns[self.n_levels :]
        product += self.levels @ columns[: self.n_levels]
        return product

    def __rmatmul__(self, rows: Floats) -> Floats:
        return np.concatenate([rows @ self.levels, rows @ self.border], axis=-1)

    def __mul__(self, scales: Floats) -> BorderedRows:
        """Each coordinate times its own number: shape (1, L + p)."""
        of_levels, of_border = np.split(scales[0], [self.n_levels])
        return BorderedRows(self.levels @ sparse_diagonal(of_levels), self.border * of_border)

    def times(self, scales: Floats) -> BorderedRows:
        """Each row times its own number."""
        return BorderedRows(sparse_diagonal(scales) @ self.levels, self.border * scales[:, None])

    def squares(self, weights: Floats) -> Floats:
        """Each row's sum of squares, with a weight for each coordinate."""
        return BorderedRows(squared(self.levels), np.square(self.border)) @ weights


Vectors = Floats | BorderedRows


def lengths_of(vectors: Vectors) -> Floats:
    if not isinstance(vectors, BorderedRows):
        return norms(vectors)
    return np.asarray(np.hypot(np.sqrt(row_squares(vectors.levels)), norms(vectors.border)))


def written_out(vectors: Vectors) -> Floats:
    if not isinstance(vectors, BorderedRows):
        return vectors
    return np.hstack([vectors.levels.toarray(), vectors.border])


def as_sparse(vectors: Vectors) -> Sparse:
    if isinstance(vectors, BorderedRows):
        return csr_array(hstack([vectors.levels, as_sparse(vectors.border)], format="csr"))
    is_entry = vectors != 0
    places = np.flatnonzero(is_entry) % max(vectors.shape[1], 1)
    return sparse_rows(vectors[is_entry], places, is_entry.sum(axis=1), vectors.shape[1])
