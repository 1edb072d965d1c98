"""Degrees of freedom for CR2, which differ from one combination of coefficients to another.

The estimated covariance of q combinations is a sum over clusters of outer products of adjusted
scores. Under the working model, let `P[g, h]` be the q by q covariance of the scores of clusters g
and h, with the combinations scaled so that `sum(P[g, g])` is the identity. The Wishart
distribution with the same total variance has

    df = q (q + 1) / sum over g and h of (trace(P[g, h] P[g, h]) + trace(P[g, h])**2)

For one combination that is Satterthwaite's. For more it is the `eta` of the HTZ test (Pustejovsky
and Tipton, 2018). Between clusters `P[g, h] = -T[g]' C T[h]`, with C as in `bias_reduced.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, inner, transposed, unit_rows
from pdreg.covariance import tuning
from pdreg.linalg import cholesky


class Satterthwaite(NamedTuple):
    """For all k visible directions."""

    variances: Floats  # P[g, g]: (clusters, k, k)
    loadings: Floats  # T: (clusters, m, k)
    core: Floats  # C: (m, m)
    is_dominant: Bools  # (clusters,): their loadings may be huge

    def along(self, directions: Floats) -> Satterthwaite:
        """For some combinations of them, which are columns of shape (k, fewer)."""
        variances = directions.T @ self.variances @ directions
        return self._replace(variances=variances, loadings=self.loadings @ directions)

    def of_each(self, vectors: Floats) -> Floats:
        """For each row on its own: shape (any, k) gives (any,)."""
        return each_alone(self._of_sets, vectors, self.loadings[..., :1].size)

    def of_all(self, directions: Floats) -> float:
        """For the columns together, of shape (k, q)."""
        return float(self._of_sets(directions[None])[0])

    def _of_sets(self, sets: Floats) -> Floats:
        """For each set of q combinations: shape (sets, k, q) gives (sets,)."""
        count = sets.shape[-1]
        sets = sets @ cholesky(transposed(sets) @ self.variances.sum(axis=0) @ sets)[1]
        within = transposed(sets)[:, None] @ _times(self.variances, sets)
        loadings = _times(self.loadings, sets)
        partners = np.moveaxis(np.tensordot(loadings, self.core, (2, 0)), -1, 2)
        total = total_variance(within, loadings, partners, self.is_dominant)
        return np.asarray(count * (count + 1) / total)


def total_variance(
    within: Floats, loadings: Floats, partners: Floats, is_dominant: Bools
) -> Floats:
    """The denominator of `df` for each set of combinations, from P[g, g], T and C T.

    The first has shape (sets, clusters, q, q), and the others (sets, clusters, m, q).
    """
    total: Floats = variance_terms(within).sum(axis=1)
    # The sum over all pairs less that over g = h would cancel for a dominant cluster.
    _, clusters, height, _ = loadings.shape
    is_apart = is_dominant | tuning.PAIRS_ONE_BY_ONE.pays_at(clusters / max(height, 1))
    if is_apart.any():
        total += _over_pairs_with(is_apart, loadings, partners)
        loadings, partners = loadings[:, ~is_apart], partners[:, ~is_apart]
    if not is_apart.all():
        total += _over_all_pairs(loadings, partners)
        total -= variance_terms(transposed(partners) @ loadings).sum(axis=1)
    return total


def _times(matrices: Floats, sets: Floats) -> Floats:
    """Shapes (clusters, m, k) and (sets, k, q) give (sets, clusters, m, q)."""
    return np.moveaxis(np.tensordot(transposed(sets), matrices, (2, 2)), 1, -1)


def variance_terms(covariances: Floats) -> Floats:
    """`trace(P P) + trace(P)**2`: shape (..., q, q) gives (...)."""
    traces = np.einsum("...ii->...", covariances)
    return np.asarray(np.einsum("...ij,...ji->...", covariances, covariances) + traces * traces)


def _over_pairs_with(is_apart: Bools, loadings: Floats, partners: Floats) -> Floats:
    """The terms of `T[g]' C T[h]` summed one by one, over g != h with either of them apart."""
    sets, clusters, height, count = loadings.shape
    all_partners = transposed(partners).reshape(sets, clusters * count, height)
    times_counted = np.where(is_apart, 1.0, 2.0)
    apart, total = np.flatnonzero(is_apart), np.zeros(sets)
    step = tuning.NUMBERS_AT_ONCE // (clusters * count**2) + 1
    for start in range(0, len(apart), step):
        some = apart[start : start + step]
        chosen = loadings if len(some) == clusters else loadings[:, some]
        between = transposed(chosen).reshape(sets, -1, height) @ transposed(all_partners)
        terms = variance_terms(between.reshape(sets, -1, count, clusters, count).swapaxes(2, 3))
        terms[:, np.arange(len(some)), some] = 0.0
        total += terms.sum(axis=1) @ times_counted
    return total


def _over_all_pairs(loadings: Floats, partners: Floats) -> Floats:
    """The terms of `T[g]' C T[h]` summed over g and h, from moments that are sums over g alone.

    `loadings` is T and `partners` is C T, both of shape (sets, clusters, m, q).
    """
    sets, clusters, height, count = loadings.shape
    flat = [own.reshape(sets, clusters, -1) for own in (loadings, partners)]
    total = np.zeros(sets)
    for column in range(count):
        mine, theirs = (
            (transposed(own[..., column::count]) @ own).reshape(sets, height, height, count)
            for own in flat
        )
        both_orders = theirs + theirs.swapaxes(1, 2)
        total += inner(mine.reshape(sets, -1), both_orders.reshape(sets, -1))
    return total


def each_alone(of_sets: Callable[[Floats], Floats], vectors: Floats, numbers: int) -> Floats:
    """Each row as a set of one. The work for a set makes so many numbers."""
    step = tuning.NUMBERS_AT_ONCE // max(numbers, 1) + 1
    directions = unit_rows(vectors)[..., None]
    parts = [of_sets(directions[at : at + step]) for at in range(0, len(vectors), step)]
    return np.concatenate([np.empty(0), *parts])
