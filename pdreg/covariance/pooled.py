"""CR2's degrees of freedom from sums over the clusters, whose size does not grow with their number.

In `satterthwaite.py`, `P[g, h] = S' A[g, h] S` for the combinations S, of shape (k, q). So with

    W[a, b, c, d] = sum over g and h of A[g, h][a, b] * A[g, h][c, d]        M = S S'

the denominator there is the sum of `W[a, b, c, d] (M[b, c] M[d, a] + M[a, b] M[c, d])`.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, inner, transposed
from pdreg.covariance.satterthwaite import Satterthwaite, each_alone
from pdreg.linalg import cholesky


class PooledSatterthwaite(NamedTuple):
    """Its methods are those of `Satterthwaite`."""

    variance: Floats  # the sum of A[g, g]: (k, k)
    form: Floats  # the denominator is `m' form m`, where m is M as one row: (k * k, k * k)

    @classmethod
    def of(cls, by_cluster: Satterthwaite) -> PooledSatterthwaite:
        variances, loadings, core, is_dominant = by_cluster
        partners, size = core @ loadings, variances.shape[-1]
        products = _outer_sum(variances)  # W
        # The sum over all pairs less that over g = h would cancel for a dominant cluster.
        for cluster in np.flatnonzero(is_dominant):
            between = transposed(partners) @ loadings[cluster]
            between[cluster] = 0.0
            products += _outer_sum(between) + _outer_sum(transposed(between[~is_dominant]))
        loadings, partners = loadings[~is_dominant], partners[~is_dominant]
        all_pairs = np.tensordot(_outer_sum(loadings), _outer_sum(partners), ([0, 2], [0, 2]))
        products += all_pairs.transpose(0, 2, 1, 3) - _outer_sum(transposed(loadings) @ partners)
        form = products + products.transpose(1, 2, 3, 0)
        return cls(variances.sum(axis=0), form.reshape(size * size, size * size))

    def along(self, directions: Floats) -> PooledSatterthwaite:
        both = np.kron(directions, directions)
        variance = directions.T @ self.variance @ directions
        return PooledSatterthwaite(variance, both.T @ self.form @ both)

    def of_each(self, vectors: Floats) -> Floats:
        return each_alone(self._of_sets, vectors, len(self.form))

    def of_all(self, directions: Floats) -> float:
        return float(self._of_sets(directions[None])[0])

    def _of_sets(self, sets: Floats) -> Floats:
        count = sets.shape[-1]
        sets = sets @ cholesky(transposed(sets) @ self.variance @ sets)[1]
        flat = (sets @ transposed(sets)).reshape(len(sets), -1)
        return np.asarray(count * (count + 1) / inner(flat @ self.form, flat))


def _outer_sum(matrices: Floats) -> Floats:
    """Shape (clusters, a, b) gives (a, b, a, b)."""
    return np.tensordot(matrices, matrices, (0, 0))
