"""Bartlett's weighted sum of autocovariances, as the cross-products of moving sums.

Let `m[t]` be the sum of the scores from `t - lags` to `t`, where those beyond the ends are 0. Two
scores `j` apart share `lags + 1 - j` such windows, so

    sum(m m') / (lags + 1) = sum over all pairs (1 - j / (lags + 1)) s[t] s[t + j]'

That costs the same for any number of lags, and is positive semi-definite as computed.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg.products import row_products


class MovingProducts(NamedTuple):
    """Of one stretch of time. Its ends are kept, so that it can be joined to its neighbours."""

    lags: int
    matrix: Floats  # sum(m m'): (k, k)
    head: Floats  # its first scores: (k, at most lags)
    tail: Floats  # its last

    @classmethod
    def of(cls, scores: Floats, lags: int) -> MovingProducts:
        """From scores of shape (k, times)."""
        matrix = row_products(moving_sums(scores, lags))
        return cls(lags, matrix, scores[:, :lags].copy(), _last(scores, lags).copy())

    def followed_by(self, later: MovingProducts) -> MovingProducts:
        lags = self.lags
        # Only the windows that span the join hold scores of both.
        before = _last(moving_sums(self.tail, lags), lags)
        after = moving_sums(later.head, lags)[:, :lags]
        across = before @ after.T
        return MovingProducts(
            lags,
            self.matrix + later.matrix + across + across.T,
            np.hstack([self.head, later.head])[:, :lags],
            _last(np.hstack([self.tail, later.tail]), lags),
        )


def moving_sums(scores: Floats, lags: int) -> Floats:
    """Every window that holds a score: shape (k, times) gives (k, times + lags)."""
    size, times = scores.shape
    if not lags:
        return scores
    if not times:
        return np.zeros((size, lags))
    totals = np.empty((size, times + 2 * lags + 1))
    totals[:, : lags + 1] = 0.0
    np.cumsum(scores, axis=1, out=totals[:, lags + 1 : lags + 1 + times])
    totals[:, lags + 1 + times :] = totals[:, lags + times, None]
    return np.asarray(totals[:, lags + 1 :] - totals[:, : times + lags])


def bartlett_sums(scores: Floats, lags: int) -> Floats:
    """For each t, the sum over j of `(1 - |j| / (lags + 1)) s[t + j]`: shape (k, times)."""
    if not lags:
        return scores
    twice = moving_sums(moving_sums(scores, lags), lags)
    return twice[:, lags:-lags] / (lags + 1)


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :]
