"""Clustered errors beside a large factor whose levels *cross* the clusters.

Each cluster meets few of the levels, so the scores are sparse there. The blind directions are found
as in `blind.across_clusters`, but within a small subspace that must hold them all.
"""

from functools import partial

import numpy as np

from pdreg.arrays import Floats, orthonormal_columns
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.blind import (
    Clustering,
    cluster_numbers,
    is_clearly_visible,
    is_in_one_cluster,
    within_clusters,
)
from pdreg.covariance.bordered import Blind
from pdreg.linalg import Batch, BorderedProducts, ClusterScores, Solution, Sparse
from pdreg.rows import Rows, Source


def crossing_meat(
    solution: Solution, source: Source, clustering: Clustering, sets: "Sparse | None" = None
) -> BorderedProducts:
    """`sum(s s')` over sigma squared, for the clusters or for some sets of them."""
    levels, border = source.reduce(
        partial(_scores, solution, clustering),
        lambda first, second: (first[0] + second[0], first[1] + second[1]),
    )
    if sets is not None:
        levels, border = sets @ levels, border.summed(sets)
    return border.beside_levels(solution.whitening.border, levels)


def blind_beside_levels(solution: Solution, source: Source, clustering: Clustering) -> Blind:
    """Every direction that lies within one cluster.

    With the clusters' numbers `c`, one that lies in cluster g has `c z'v = c[g] z'v` in every row.
    Take the covariance of that with `c` within a level, where `c` has the mean `a`:

        var(c) v1 = (c[g] - a) B v2 - T v2,    B = sum(w c z1 z2'),  T = sum(w (c - a)**2 z1 z2')

    So its part along the levels, `v1`, follows from `v2` and `c[g] v2`, which are in the border.
    """
    whitening, factor = solution.whitening, solution.whitening.large_factor
    assert factor is not None
    key, count = clustering
    numbers = cluster_numbers(count)
    (is_within,) = is_in_one_cluster([factor.cells], source, key)
    is_level = is_within[factor.own_cells]

    suspects: Floats = np.eye(whitening.border.size)
    if tuning.HALVES_RULE_OUT_BLINDNESS.pays_at(count):
        suspects = _lost_by_either_half(solution, source, clustering)
    size = suspects.shape[1]
    if not size:
        return Blind(is_level, np.empty((solution.rank, 0)))

    def products(centres: Floats | None) -> BorderedProducts:
        def weigh(batch: Batch) -> Floats:
            own = numbers.take(batch.rows[key])
            if centres is not None:
                own = np.square(own - centres.take(factor.levels_of(batch.rows)))
            return batch.rows.weighted(own)

        return source.reduce(
            partial(whitening.bordered_products, weigh=weigh, within=suspects),
            BorderedProducts.merged,
        )

    first = products(None)
    means = first.level_diagonal
    second = products(np.append(means, 0.0))
    variances = np.where(is_level, np.inf, second.level_diagonal)[:, None]
    candidates = np.block(
        [
            [first.mixed / variances, -(second.mixed + means[:, None] * first.mixed) / variances],
            [np.zeros((size, size)), np.eye(size)],
        ]
    )
    at = np.delete(np.arange(len(candidates)), np.flatnonzero(is_level))
    span = np.zeros((len(candidates), min(2 * size, len(at))))
    span[at] = orthonormal_columns(candidates[at].T)
    numbered = span.T @ first.dot(span)
    span = np.vstack([span[: factor.n_levels], suspects @ span[factor.n_levels :]])
    directions, is_blind = within_clusters(
        numbered, whitening, span, source, clustering, solution.precision
    )
    return Blind(is_level, span @ directions[:, is_blind])


def _lost_by_either_half(solution: Solution, source: Source, clustering: Clustering) -> Floats:
    """Orthonormal directions of the border that hold the part there of every blind one: (p, any).

    A blind direction is 0 in the half of the clusters that lacks its own. If that half's products
    are [D B; B' C], its part in the border is then a null vector of `C - B' inv(D) B`.
    """
    is_first = (cluster_numbers(clustering.clusters) < 0.5).astype(float)

    def weigh(batch: Batch) -> Floats:
        return batch.rows.weighted(is_first.take(batch.rows[clustering.key]))

    half = source.reduce(
        partial(solution.whitening.bordered_products, weigh=weigh), BorderedProducts.merged
    )
    size, shares = len(half.corner), half.level_diagonal
    least = max(tolerances.CLEARLY_VISIBLE, solution.precision)
    lost = [np.empty((size, 0))]
    # The two halves add up to the identity.
    for diagonal, corner in (shares, half.corner), (1 - shares, np.eye(size) - half.corner):
        scaled = half.mixed / np.sqrt(np.maximum(diagonal, tolerances.NOTHING_LEFT**2))[:, None]
        within_levels = corner - scaled.T @ scaled
        if not is_clearly_visible(within_levels * (tolerances.CLEARLY_VISIBLE / least)):
            variances, directions = np.linalg.eigh(within_levels)
            lost.append(directions[:, variances < least])
    return orthonormal_columns(np.hstack(lost).T)


def _scores(solution: Solution, clustering: Clustering, rows: Rows) -> tuple[Sparse, ClusterScores]:
    """Along the levels, and along the border."""
    key, count = clustering
    factor = solution.whitening.large_factor
    assert factor is not None
    weighted = rows.weighted(solution.residuals(rows) / solution.sums.sigma)
    border = solution.cluster_scores(solution.whitening.border, key, count, rows)
    return factor.sums_by(rows, weighted, rows[key], count), border
