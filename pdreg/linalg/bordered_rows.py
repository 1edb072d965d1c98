"""Matrices that are sparse along the levels of one large factor, with a narrow dense *border*.

A factor's dummies are orthogonal already. If the solver takes them first, each is a whitened
coordinate of its own, and the other columns, less their means by level, make the rest:

    z = (dummy / its length,  z2)        H = [inv(sqrt(D))  H12;  0  H22]

A row, or a coefficient, then has one level's coordinate at most. So nothing need be done for each
pair of levels. Below, there are L levels and p coordinates in the border.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.linalg import tuning
from pdreg.linalg.moving import bartlett_sums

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

    def __mul__(self, scales: Floats) -> "BorderedRows":
        """Each coordinate times its own number: shape (1, L + p)."""
        of_levels, of_border = np.split(scales[0], [self.n_levels])
        return BorderedRows(self.levels @ sparse_diagonal(of_levels), self.border * of_border)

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


@dataclass(frozen=True)
class LevelProducts:
    """A meat among the levels alone, held as the sparse scores that make it: `A = S'KS`.

    A row of S is the score of a cluster or a time; or, if rows are independent, of one level.
    K weighs two rows that are j apart by `1 - j / (lags + 1)`, or by 0 beyond the lags.
    """

    scores: Sparse  # S: (any, L)
    lags: int = 0  # with none, K is the identity

    @classmethod
    def of_roots(cls, roots: Floats) -> "LevelProducts":
        """`diag(roots**2)`."""
        return cls(sparse_diagonal(roots))

    @property
    def size(self) -> int:
        """L."""
        return int(self.scores.shape[1])

    @property
    def work(self) -> int:
        """The numbers that `dot` goes through for each column."""
        return int(self.scores.nnz + (self.scores.shape[0] if self.lags else 0))

    @cached_property
    def is_diagonal(self) -> bool:
        return not self.lags and bool(np.diff(self.scores.indptr).max() <= 1)

    @cached_property
    def diagonal(self) -> Floats:
        """Each level's sum of squared moving sums, over `lags + 1`: see `moving.py`."""
        if not self.lags:
            return np.asarray(np.ones(self.scores.shape[0]) @ _squared(self.scores))
        # Lay the levels' times end to end. A moving sum changes only as a score enters or leaves.
        entries, width = self.scores.tocsc().tocoo(), self.lags + 1
        span = self.scores.shape[0] + width
        enters = entries.col.astype(np.int64) * span + entries.row
        times = np.concatenate([enters, enters + width])
        order = times.argsort(kind="stable")
        times = times[order]
        sums = np.concatenate([entries.data, -entries.data])[order].cumsum()
        durations = np.diff(times, append=times[-1:])
        durations[np.where(order < entries.nnz, 1, -1).cumsum() == 0] = 0  # those sums are empty
        return np.bincount(times // span, durations * np.square(sums), self.size) / width

    def times(self, scale: float) -> "LevelProducts":
        return replace(self, scores=self.scores * scale**0.5)

    def dot(self, columns: Floats) -> Floats:
        """`A x`: shape (L, k) gives (L, k)."""
        step = max(tuning.SCORES_AT_ONCE // self.scores.shape[0], 1)
        product = np.empty(columns.shape)
        for start in range(0, columns.shape[1], step):
            some = slice(start, start + step)
            weighted = bartlett_sums(np.asarray(self.scores @ columns[:, some]).T, self.lags)
            product[:, some] = self.scores.T @ weighted.T
        return product

    def of_each(self, rows: Sparse) -> Floats:
        """`u'Au` for each row `u`: shape (k, L) gives (k,)."""
        found: Floats = _squared(rows) @ self.diagonal
        if self.is_diagonal:
            return found
        of_several_levels = np.flatnonzero(np.diff(rows.indptr) > 1)
        step = max(tuning.SCORES_AT_ONCE // self.size, 1)
        for start in range(0, len(of_several_levels), step):
            some = of_several_levels[start : start + step]
            dense = rows[some].toarray()
            found[some] = inner(dense, self.dot(dense.T).T)
        return found

    def of_pairs(self, rows: Sparse) -> Floats:
        """`u'Av` for each two rows: shape (k, L) gives (k, k)."""
        scores = self.scores @ rows.T.tocsr()
        if not self.lags:
            return np.asarray((scores.T @ scores).toarray())
        total = np.zeros((rows.shape[0], rows.shape[0]))
        step = max(tuning.SCORES_AT_ONCE // (2 * self.lags + 1), 1)
        for start in range(0, scores.shape[0], step):
            weighted = self._weights(start, step) @ scores
            total += (scores[start : start + step].T @ weighted).toarray()
        return total

    def written_out(self) -> Floats:
        return self.of_pairs(sparse_diagonal(np.ones(self.size)))

    def _weights(self, start: int, most: int) -> Sparse:
        """Some rows of K."""
        count = self.scores.shape[0]
        own = np.arange(start, min(start + most, count))
        near = own[:, None] + np.arange(-self.lags, self.lags + 1)
        down, place = np.nonzero((near >= 0) & (near < count))
        weights = 1 - np.abs(place - self.lags) / (self.lags + 1)
        return sparse_of(weights, down, near[down, place], (len(own), count))


class BorderedProducts(NamedTuple):
    """A sum of outer products of whitened rows: `M = [A  B; B'  C]`."""

    levels: LevelProducts  # A
    mixed: Floats  # B: (L, p)
    corner: Floats  # C: (p, p)
    corner_sizes: Floats  # (p,): as `WhitenedProducts.term_sizes`

    @classmethod
    def diagonal(cls, count: int, roots: Floats) -> "BorderedProducts":
        """`diag(roots**2)`, of which the first `count` are the levels'."""
        squares = np.square(roots[count:])
        mixed = np.zeros((count, len(squares)))
        return cls(LevelProducts.of_roots(roots[:count]), mixed, np.diag(squares), squares)

    @property
    def n_levels(self) -> int:
        """L."""
        return len(self.mixed)

    @property
    def term_sizes(self) -> Floats:
        return np.concatenate([self.levels.diagonal, self.corner_sizes])

    def merged(self, other: "BorderedProducts") -> "BorderedProducts":
        """Of two sets of independent rows."""
        return BorderedProducts(
            LevelProducts.of_roots(np.sqrt(self.levels.diagonal + other.levels.diagonal)),
            self.mixed + other.mixed,
            self.corner + other.corner,
            self.corner_sizes + other.corner_sizes,
        )

    def times(self, scale: float) -> "BorderedProducts":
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
