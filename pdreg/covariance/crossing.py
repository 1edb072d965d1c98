"""Clustered errors beside a large factor whose levels *cross* the clusters.

Each cluster meets few of the levels, so the scores are sparse there. The blind directions are found
as in `blind.across_clusters`, but within a small subspace that must hold them all.

A whitened row is `z = (z1, z2)`, and a direction is `v = (v1, v2)`: first along the L levels, and
then along the p coordinates of the border.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pdreg.arrays import Bools, Floats, orthonormal_columns
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.blind import (
    Clustering,
    cluster_numbers,
    is_clearly_visible,
    is_in_one_cluster,
    within_clusters,
)
from pdreg.covariance.bordered import Blind
from pdreg.covariance.matrix import orthonormal_among
from pdreg.linalg import (
    Batch,
    BorderedProducts,
    ClusterScores,
    LargeFactor,
    LevelScores,
    Solution,
    Sparse,
)
from pdreg.rows import Rows, Source


def crossing_meat(
    solution: Solution,
    source: Source,
    clustering: Clustering,
    lags: int = 0,
    spacing: Sparse | None = None,
) -> BorderedProducts:
    """`sum(s s')` over sigma squared. Or HAC's meat, if the clusters are times with these lags."""
    levels, border = source.reduce(
        partial(_scores, solution, clustering),
        lambda first, second: (first[0] + second[0], first[1] + second[1]),
    )
    if spacing is not None:
        levels, border = spacing @ levels, border.moved(spacing)
    return border.beside_levels(solution.whitening.border, LevelScores(levels, lags))


def blind_beside_levels(solution: Solution, source: Source, clustering: Clustering) -> Blind:
    """Every direction that lies within one cluster.

    1. A level whose rows are all in one cluster is such a direction.
    2. Any other has a part in the border. A few *suspect* directions there hold all those parts.
    3. Each suspect allows only two parts along the levels. That gives a few *candidates*.
    4. The blind ones among those are found as if there were no large factor.
    """
    factor = _large_factor(solution)
    (is_within,) = is_in_one_cluster([factor.cells], source, clustering.key)
    is_blind_level = is_within[factor.own_cells]

    suspects: Floats = np.eye(solution.whitening.border.size)  # (p, s)
    if tuning.HALVES_RULE_OUT_BLINDNESS.pays_at(clustering.clusters):
        suspects = _lost_by_either_half(solution, source, clustering)
    if not suspects.size:
        return Blind(is_blind_level, np.empty((solution.rank, 0)))

    candidates, numbered = _candidates(solution, source, clustering, suspects, is_blind_level)
    directions, is_blind = within_clusters(
        numbered, solution.whitening, candidates, source, clustering, solution.precision
    )
    return Blind(is_blind_level, candidates @ directions[:, is_blind])


def _candidates(
    solution: Solution,
    source: Source,
    clustering: Clustering,
    suspects: Floats,
    is_blind_level: Bools,
) -> tuple[Floats, Floats]:
    """Orthonormal columns that span the other blind directions, and `sum(w c z z')` along them.

    Each row has its cluster's random number `c`. If `v` lies within cluster g, then in every row

        (c - c[g]) z'v = 0

    Within one level, let `c` have the mean `a`. Multiply by `w (c - a) z1`, and sum over its rows:

        var(c) v1 = B (c[g] v2) - (T + a B) v2
        B = sum(w c z1 z2'),    T = sum(w (c - a)**2 z1 z2')

    So whatever `c[g]` is, `v` combines `(B u / var(c), 0)` and `(-(T + a B) u / var(c), u)` over
    the s suspects `u`. That makes 2 s columns at most.
    """
    factor, numbers = _large_factor(solution), cluster_numbers(clustering.clusters)

    def number_of(rows: Rows) -> Floats:
        return numbers.take(rows[clustering.key])

    by_number = _products(solution, source, number_of, suspects)
    means = by_number.levels.diagonal  # a: (L,)

    def squared_deviation(rows: Rows) -> Floats:
        deviations: Floats = number_of(rows) - np.append(means, 0.0).take(factor.levels_of(rows))
        return np.square(deviations)

    by_deviation = _products(solution, source, squared_deviation, suspects)
    variances = np.where(is_blind_level, np.inf, by_deviation.levels.diagonal)[:, None]

    # Until the end, the border's coordinates are amounts of the suspects.
    size = suspects.shape[1]
    levels_alone = np.vstack([by_number.mixed / variances, np.zeros((size, size))])
    beside_suspects = -(by_deviation.mixed + means[:, None] * by_number.mixed) / variances
    columns = np.hstack([levels_alone, np.vstack([beside_suspects, np.eye(size)])])

    is_used = np.append(~is_blind_level, np.ones(size, bool))
    basis = orthonormal_among(columns, is_used)
    along_levels, along_suspects = np.split(basis, [factor.n_levels])
    return np.vstack([along_levels, suspects @ along_suspects]), basis.T @ by_number.dot(basis)


def _lost_by_either_half(solution: Solution, source: Source, clustering: Clustering) -> Floats:
    """Orthonormal directions of the border that hold the part there of every blind one: (p, any).

    A blind direction is 0 in the half of the clusters that lacks its own. If that half's products
    are [D B; B' C], its part in the border is then a null vector of `C - B' inv(D) B`.
    """
    is_first = (cluster_numbers(clustering.clusters) < 0.5).astype(float)
    half = _products(solution, source, lambda rows: is_first.take(rows[clustering.key]))
    size, shares = len(half.corner), half.levels.diagonal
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


def _products(
    solution: Solution,
    source: Source,
    multiplier: Callable[[Rows], Floats],
    within: Floats | None = None,
) -> BorderedProducts:
    """`sum(w m z z')` for each row's multiplier `m`; perhaps for some directions of the border."""

    def weigh(batch: Batch) -> Floats:
        return batch.rows.weighted(multiplier(batch.rows))

    of_rows = partial(solution.whitening.bordered_products, weigh=weigh, within=within)
    return source.reduce(of_rows, BorderedProducts.merged)


def _large_factor(solution: Solution) -> LargeFactor:
    assert solution.whitening.large_factor is not None
    return solution.whitening.large_factor


def _scores(solution: Solution, clustering: Clustering, rows: Rows) -> tuple[Sparse, ClusterScores]:
    """Along the levels, and along the border."""
    key, count = clustering
    weighted = rows.weighted(solution.residuals(rows) / solution.sums.sigma)
    border = solution.cluster_scores(solution.whitening.border, key, count, rows)
    return _large_factor(solution).sums_by(rows, weighted, rows[key], count), border
