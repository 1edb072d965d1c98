"""CR2's degrees of freedom from each cluster's root, which a wide design has in place of matrices.

With R and F as in `bias_reduced.py`, let Y be R's last k columns. For combinations S, of shape
(k, q), the terms of `satterthwaite.py` are

    y = Y S,    P[g, g] = y'y,    T[g] = (F R)' y

Below, a stack has g clusters, whose roots have r rows, and c of the k coordinates.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, transposed
from pdreg.covariance import tuning
from pdreg.covariance.satterthwaite import (
    Satterthwaite,
    each_alone,
    total_variance,
    variance_terms,
)
from pdreg.linalg import RootStack, Sparse, cholesky


class RootedSatterthwaite(NamedTuple):
    """Its methods are those of `Satterthwaite`."""

    stacks: list[RootStack]  # R
    adjusted: list[Floats]  # F R for each stack: (g, r, scalings, c)
    variance: Sparse  # the sum of Y'Y: (k, k)
    core: Sparse  # C: (m, m)
    is_dominant: Bools  # (clusters,)
    within: Floats | None  # the visible directions among the k coordinates; None if all are

    def along(self, directions: Floats) -> Satterthwaite:
        within, core = self.within, self.core.toarray()
        variances, loadings = self._terms(
            (directions if within is None else within @ directions)[None]
        )
        variances, loadings = variances[0], loadings[0]
        if within is not None:
            visible = linalg.block_diag(*[within] * self._scalings)
            loadings, core = visible.T @ loadings, visible.T @ core @ visible
        return Satterthwaite(variances, loadings, core, self.is_dominant)

    def written_out(self) -> Satterthwaite:
        size = self.variance.shape[0] if self.within is None else self.within.shape[1]
        return self.along(np.eye(size))

    def of_each(self, vectors: Floats) -> Floats:
        if self.within is not None:
            vectors = vectors @ self.within.T
        numbers = len(self.is_dominant) * self.core.shape[0]
        return each_alone(self._of_sets, vectors, numbers // tuning.MORE_AT_ONCE_FOR_ROOTS)

    def of_all(self, directions: Floats) -> float:
        sets = (directions if self.within is None else self.within @ directions)[None]
        count, clusters = sets.shape[-1], len(self.is_dominant)
        rows = sum(stack.resid.size for stack in self.stacks)
        by_loadings = count**2 * clusters * min(clusters, 2 * self.core.shape[0])
        if not tuning.PAIRS_OF_ROOTS.pays_at(by_loadings / rows**2):
            return float(self._of_sets(sets)[0])
        return float(count * (count + 1) / self._by_pairs_of_roots(self._standardized(sets)[0]))

    @property
    def _scalings(self) -> int:
        return int(self.adjusted[0].shape[2])

    def _standardized(self, sets: Floats) -> Floats:
        """So that each set's `sum(P[g, g])` is the identity: shape (sets, k, q)."""
        return np.asarray(sets @ cholesky(transposed(sets) @ _times(self.variance, sets))[1])

    def _of_sets(self, sets: Floats) -> Floats:
        count = sets.shape[-1]
        variances, loadings = self._terms(self._standardized(sets))
        partners = loadings if self._scalings == 1 else _times(self.core, loadings)  # C T
        total = total_variance(variances, loadings, partners, self.is_dominant)
        return np.asarray(count * (count + 1) / total)

    def _terms(self, sets: Floats) -> tuple[Floats, Floats]:
        """P[g, g] and T[g] for each set: shapes (sets, clusters, q, q), (sets, clusters, m, q)."""
        (count, size, width), clusters = sets.shape, len(self.is_dominant)
        columns = sets.transpose(1, 0, 2).reshape(size, count * width)
        variances = np.empty((count, clusters, width, width))
        loadings = np.empty((count, clusters, width, self._scalings, size))
        for stack, adjusted in zip(self.stacks, self.adjusted, strict=True):
            own, height = stack.resid.shape
            along = stack.columns[:, :, -1] @ stack.gathered(columns)  # y: (g, r, sets * q)
            by_set = along.reshape(own, height, count, width).transpose(2, 0, 1, 3)
            variances[:, stack.clusters] = transposed(by_set) @ by_set
            touched = transposed(along) @ adjusted.reshape(own, height, -1)
            touched = touched.reshape(own, count, width, *adjusted.shape[2:])
            loadings[:, stack.clusters] = stack.scattered(touched).swapaxes(0, 1)
        return variances, transposed(loadings.reshape(count, clusters, width, self.core.shape[0]))

    def _by_pairs_of_roots(self, directions: Floats) -> float:
        """`total_variance` for more combinations than a root has rows.

        `P[g, h] = -y[g]' K y[h]`, where `K = (F R)[g] C (F R)[h]'`. The traces of its powers are
        those of `K y[h] y[g]'`, which is r by r in place of q by q.
        """
        along = [own.columns[:, :, -1] @ own.gathered(directions) for own in self.stacks]  # y
        total = sum(variance_terms(own @ transposed(own)).sum() for own in along)
        roots = [
            stack.scattered(adjusted).reshape(*stack.resid.shape, -1)
            for stack, adjusted in zip(self.stacks, self.adjusted, strict=True)
        ]
        partners = [transposed(_times(self.core, transposed(own))) for own in roots]
        for first, second in combinations_with_replacement(range(len(roots)), 2):
            kernels = _of_pairs(partners[first], roots[second])
            terms = variance_terms(kernels @ transposed(_of_pairs(along[first], along[second])))
            if first == second:
                np.fill_diagonal(terms, 0.0)
            total += terms.sum() * (1 if first == second else 2)
        return float(total)


def _times(matrix: Sparse, stacked: Floats) -> Floats:
    """Shapes (m, m) and (..., m, q) give (..., m, q)."""
    if not tuning.SPARSE_CORE.pays_at(matrix.nnz / max(matrix.shape[0] ** 2, 1)):
        return transposed(np.tensordot(stacked, matrix.toarray(), (-2, 1)))
    moved = np.moveaxis(stacked, -2, 0)
    product = np.asarray(matrix @ moved.reshape(len(moved), -1)).reshape(moved.shape)
    return transposed(np.ascontiguousarray(np.moveaxis(product, 0, -1)))


def _of_pairs(first: Floats, second: Floats) -> Floats:
    """`first[g] second[h]'`: shapes (g, r, m) and (h, s, m) give (g, h, r, s)."""
    return np.tensordot(first, second, (2, 2)).swapaxes(1, 2)
