"""The correlations of a design that has a factor of many levels, which are never made dense.

Before they are centred, the scaled columns have products `P` that are mostly 0. With `m` for their
means, `G = P - m m'`. No row has two of the factor's dummies, so their part of `P` is diagonal:

    G = [diag(d) - a a'   B]      d = 1 / (1 - share),  a = their part of m
        [B'               C]

where a level's *share* is of the weight. The other columns are the *border*.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner
from pdreg.linalg.cross_products import ArrowProducts
from pdreg.linalg.sparse import Sparse, sparse_of


class ManyLevels(NamedTuple):
    """`G`, of p columns: L dummies, and k in the border."""

    levels: Ints  # (L,): their places among the p
    border: Ints  # (k,)
    diagonal: Floats  # (L,): `d`
    means: Floats  # (p,): `m`
    products: Sparse  # (p, k): the border's columns of `P`

    @classmethod
    def of(cls, sums: ArrowProducts, used: Ints, lengths: Floats, means: Floats) -> ManyLevels:
        """Of the layout's used columns, from their lengths about their means, and from `m`."""
        is_border = np.isin(used, sums.others)
        levels, border = np.flatnonzero(~is_border), np.flatnonzero(is_border)
        filled = np.flatnonzero(sums.columns != 0)
        down, across = np.divmod(filled, len(sums.others))
        all_sums = sparse_of(sums.columns.take(filled), down, across, sums.columns.shape)
        products = submatrix(all_sums, used, sums.others.searchsorted(used[border]))
        products.data /= lengths.repeat(np.diff(products.indptr))
        products.data /= lengths[border][products.indices]
        diagonal = sums.diagonal[used[levels]] / np.square(lengths[levels])
        return cls(levels, border, diagonal, means, products)

    def with_border(self, at: Ints, among: Ints | slice = slice(None)) -> Floats:
        """Some columns' correlations with the border, or with some of it: shape (at, among)."""
        block: Floats = submatrix(self.products, at, among).toarray()
        block -= np.outer(self.means[at], self.means[self.border[among]])
        return block

    def dense(self, is_kept: Bools | slice = slice(None)) -> Floats:
        """`G` for those of the levels, and then the border."""
        levels = self.levels[is_kept]
        beside = self.with_border(np.concatenate([levels, self.border]))
        among = np.diag(self.diagonal[is_kept]) - np.outer(self.means[levels], self.means[levels])
        return np.hstack([np.vstack([among, beside[: len(levels)].T]), beside])

    def whole(self) -> Floats:
        """`G`: shape (p, p)."""
        order = np.concatenate([self.levels, self.border]).argsort()
        return self.dense().take(order, axis=0).take(order, axis=1)

    def variances(self, slopes: Floats) -> Floats:
        """`b'G b` for each b: shape (m, p) gives (m,)."""
        doubled = slopes.copy()
        doubled[:, self.levels] *= 2  # `products` has `B` on only one side of the diagonal
        with_border = inner(doubled @ self.products, slopes[:, self.border])
        among_levels = np.square(slopes[:, self.levels]) @ self.diagonal
        variances: Floats = among_levels + with_border - np.square(slopes @ self.means)
        return variances


def submatrix(matrix: Sparse, down: Ints, across: Ints | slice) -> Sparse:
    rows: Any = matrix[down]  # scipy's stubs know too few kinds of index
    return cast(Sparse, rows[:, across])
