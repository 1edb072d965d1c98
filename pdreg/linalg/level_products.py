"""A meat's part A among the L levels of a large factor, which is sparse or has sparse factors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdreg.arrays import Floats, inner
from pdreg.linalg import tuning
from pdreg.linalg.bordered_rows import as_sparse
from pdreg.linalg.moving import bartlett_sums
from pdreg.linalg.sparse import Sparse, sparse_diagonal, sparse_of, squared


class LevelProducts(ABC):
    """A, in either of the two forms below."""

    @property
    @abstractmethod
    def diagonal(self) -> Floats: ...

    @property
    @abstractmethod
    def is_diagonal(self) -> bool: ...

    @property
    @abstractmethod
    def work(self) -> int:
        """The numbers that `dot` goes through for each column."""

    @abstractmethod
    def times(self, scale: float) -> LevelProducts: ...

    @abstractmethod
    def dot(self, columns: Floats) -> Floats:
        """`A x`: shape (L, k) gives (L, k)."""

    @abstractmethod
    def of_pairs(self, rows: Sparse) -> Floats:
        """`u'Av` for each two rows: shape (k, L) gives (k, k)."""

    @property
    def size(self) -> int:
        """L."""
        return len(self.diagonal)

    def of_each(self, rows: Sparse) -> Floats:
        """`u'Au` for each row `u`: shape (k, L) gives (k,)."""
        found: Floats = squared(rows) @ self.diagonal
        if self.is_diagonal:
            return found
        of_several_levels = np.flatnonzero(np.diff(rows.indptr) > 1)
        step = max(tuning.SCORES_AT_ONCE // self.size, 1)
        for start in range(0, len(of_several_levels), step):
            some = of_several_levels[start : start + step]
            dense = rows[some].toarray()
            found[some] = inner(dense, self.dot(dense.T).T)
        return found

    def written_out(self) -> Floats:
        return self.of_pairs(sparse_diagonal(np.ones(self.size)))

    def upper_triangle(self) -> Sparse:
        if self.is_diagonal:
            return sparse_diagonal(self.diagonal)
        return as_sparse(np.triu(self.written_out()))


@dataclass(frozen=True)
class LevelMatrix(LevelProducts):
    """A itself. It is diagonal if rows are independent."""

    matrix: Sparse

    @classmethod
    def of_diagonal(cls, diagonal: Floats) -> LevelMatrix:
        return cls(sparse_diagonal(diagonal))

    @classmethod
    def of_upper_triangle(cls, upper: Sparse) -> LevelMatrix:
        return cls(upper + upper.T.tocsr() - sparse_diagonal(upper.diagonal()))

    @cached_property
    def diagonal(self) -> Floats:
        return np.asarray(self.matrix.diagonal())

    @cached_property
    def is_diagonal(self) -> bool:
        return bool(np.count_nonzero(self.matrix.data) == np.count_nonzero(self.diagonal))

    @property
    def work(self) -> int:
        return int(self.matrix.nnz)

    def times(self, scale: float) -> LevelMatrix:
        return LevelMatrix(self.matrix * scale)

    def dot(self, columns: Floats) -> Floats:
        return np.asarray(self.matrix @ columns)

    def of_pairs(self, rows: Sparse) -> Floats:
        return np.asarray((rows @ self.matrix @ rows.T).toarray())


@dataclass(frozen=True)
class LevelScores(LevelProducts):
    """The scores that make it, which have far fewer entries: `A = S'KS`.

    A row of S is the score of a cluster or a time. K weighs two rows that are j apart by
    `1 - j / (lags + 1)`, or by 0 beyond the lags.
    """

    scores: Sparse  # S: (any, L)
    lags: int = 0  # with none, K is the identity

    @cached_property
    def diagonal(self) -> Floats:
        """Each level's sum of squared moving sums, over `lags + 1`: see `moving.py`."""
        if not self.lags:
            return np.asarray(np.ones(self.scores.shape[0]) @ squared(self.scores))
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
        return np.bincount(times // span, durations * np.square(sums), self.scores.shape[1]) / width

    @cached_property
    def is_diagonal(self) -> bool:
        return not self.lags and bool(np.diff(self.scores.indptr).max() <= 1)

    @property
    def work(self) -> int:
        return int(self.scores.nnz + (self.scores.shape[0] if self.lags else 0))

    def times(self, scale: float) -> LevelScores:
        return replace(self, scores=self.scores * scale**0.5)

    def dot(self, columns: Floats) -> Floats:
        step = max(tuning.SCORES_AT_ONCE // self.scores.shape[0], 1)
        product = np.empty(columns.shape)
        for start in range(0, columns.shape[1], step):
            some = slice(start, start + step)
            weighted = bartlett_sums(np.asarray(self.scores @ columns[:, some]).T, self.lags)
            product[:, some] = self.scores.T @ weighted.T
        return product

    def of_pairs(self, rows: Sparse) -> Floats:
        scores = self.scores @ rows.T.tocsr()
        if not self.lags:
            return np.asarray((scores.T @ scores).toarray())
        total = np.zeros((rows.shape[0], rows.shape[0]))
        step = max(tuning.SCORES_AT_ONCE // (2 * self.lags + 1), 1)
        for start in range(0, scores.shape[0], step):
            weighted = self._weights(start, step) @ scores
            total += (scores[start : start + step].T @ weighted).toarray()
        return total

    def _weights(self, start: int, most: int) -> Sparse:
        """Some rows of K."""
        count = self.scores.shape[0]
        own = np.arange(start, min(start + most, count))
        near = own[:, None] + np.arange(-self.lags, self.lags + 1)
        down, place = np.nonzero((near >= 0) & (near < count))
        weights = 1 - np.abs(place - self.lags) / (self.lags + 1)
        return sparse_of(weights, down, near[down, place], (len(own), count))
