"""The products with `G` that a search for the active columns needs, from `G` or from the rows.

Each active column has a *vector*, and the sum of those, times the slopes, is the *fit*. From `G`,
a vector is the column's row of it, and the fit is `G b`. From the rows, it is the column itself,
and the fit is `Z b`. There the gradient costs a pass over all of `Z`, so it is followed only on the
few columns that are *watched*, and the others are checked after each *stretch* of penalties.
"""

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, norms
from pdreg.linalg.penalized import tuning
from pdreg.linalg.penalized.shared_rows import StandardColumns


class FromCorrelations:
    stretch = 1 << 30  # every column is watched, so no check need interrupt a path

    def __init__(self, covariances: Floats, correlations: Floats) -> None:
        self._covariances, self._correlations = covariances, correlations
        self.length = len(covariances)  # of a vector
        self.watched: Ints = np.arange(len(covariances))

    def vectors(self, at: Ints) -> Floats:
        return self._correlations.take(at, axis=0)

    def among(self, first: Floats, second: Floats, second_at: Ints) -> Floats:
        """The correlations of two sets of columns, from their vectors: shape (first, second)."""
        return first.take(second_at, axis=1)

    def gradient(self, fit: Floats) -> Floats:
        return self._covariances - fit

    def watch(self, l1: float, active: Ints) -> Ints:
        return active

    def settled(self, fits: Floats, limits: Floats) -> int:
        return len(fits)


class FromRows:
    """Its gradients and places are those of the watched columns alone."""

    stretch = tuning.PENALTIES_PER_CHECK

    def __init__(self, covariances: Floats, columns: StandardColumns, used: Ints) -> None:
        self._all_covariances, self._columns, self._used = covariances, columns, used
        self.length = len(columns.factors)
        # The fit at the last check that passed, and the size of the whole gradient there.
        self._checked_fit, self._checked_sizes = np.zeros(self.length), np.abs(covariances)
        self._sizes = self._checked_sizes  # by which columns are watched
        self._watch(np.empty(0, np.intp))

    def vectors(self, at: Ints) -> Floats:
        return self._own.array(at)

    def among(self, first: Floats, second: Floats, second_at: Ints) -> Floats:
        products: Floats = first.dot(second.T)
        return products

    def gradient(self, fit: Floats) -> Floats:
        return self._covariances - self._own.products(fit)

    def watch(self, l1: float, active: Ints) -> Ints:
        """The active columns, and those that may enter before the penalty has fallen to this.

        It returns the active columns' new places.
        """
        columns = self.watched[active]
        is_watched = self._sizes > tuning.WATCHED_SHARE * l1
        is_watched[columns] = True
        self._watch(np.flatnonzero(is_watched))
        return self.watched.searchsorted(columns)

    def settled(self, fits: Floats, limits: Floats) -> int:
        """How many of these fits come before one at which an unwatched gradient is over its limit.

        The sizes only grow until all are settled, so each new attempt watches more columns.
        """
        last = np.abs(self._all_covariances - self._columns.products(fits[-1])[self._used])
        is_suspect = self._may_be_over(fits, limits, last)
        is_suspect[self.watched] = False
        suspects = np.flatnonzero(is_suspect)
        products = self._columns.take(self._used[suspects]).products(fits)
        sizes = np.abs(self._all_covariances[suspects] - products)  # (fits, suspects)
        is_missed = (sizes > limits[:, None]).any(axis=1)
        if not is_missed.any():
            self._checked_fit, self._checked_sizes, self._sizes = fits[-1], last, last
            return len(fits)
        self._sizes = np.maximum(self._sizes, last)
        self._sizes[suspects] = np.maximum(self._sizes[suspects], sizes.max(axis=0))
        self._sizes[self.watched] = np.inf
        return int(is_missed.argmax())

    def _may_be_over(self, fits: Floats, limits: Floats, last: Floats) -> Bools:
        """The columns that a bound does not keep under the limits. `last` is the last `|g|`.

        A fit is `(1 - t) f0 + t f1 + r`, between that of the last check and the last of these. The
        path bends little, so `r` is short. A column has length 1, and so

            |g| <= max(|g0|, |g1|) + |r|
        """
        moves = fits - self._checked_fit
        along = moves @ moves[-1]
        t = (along / (along[-1] or 1.0)).clip(0, 1)
        bends = norms(moves - np.outer(t, moves[-1]))
        return np.asarray(np.maximum(self._checked_sizes, last) > (limits - bends).min())

    def _watch(self, columns: Ints) -> None:
        self.watched = columns
        self._covariances = self._all_covariances[columns]
        self._own = self._columns.take(self._used[columns])
