"""The products with `G` that a search for the active columns needs, from `G` or from the rows.

Each active column has a *vector*, and the sum of those, times the slopes, is the *fit*. From `G`,
a vector is the column's row of it, and the fit is `G b`. From the rows, it is the column itself,
and the fit is `Z b`. There the gradient costs a pass over all of `Z`, so it is followed only on the
few columns that are *watched*, and the others are checked after each *stretch* of penalties.
"""

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg.penalized import tuning


class FromCorrelations:
    stretch = 1 << 30  # every column is watched, so no check need interrupt a path

    def __init__(self, covariances: Floats, correlations: Floats) -> None:
        self._covariances, self.vectors = covariances, correlations

    def among(self, first: Floats, second: Floats, second_at: Ints) -> Floats:
        """The correlations of two sets of columns, from their vectors: shape (first, second)."""
        return first.take(second_at, axis=1)

    def gradient(self, fit: Floats) -> Floats:
        return self._covariances - fit

    def watch(self, l1: float, active: Ints) -> None:
        pass

    def settled(self, fits: Floats, limits: Floats) -> int:
        return len(fits)


class FromRows:
    stretch = tuning.PENALTIES_PER_CHECK

    def __init__(self, covariances: Floats, columns: Floats) -> None:
        self._covariances, self.vectors = covariances, columns
        self._sizes = np.abs(covariances)  # of the whole gradient, at the last check
        self._is_watched: Bools = np.zeros(len(covariances), bool)

    def among(self, first: Floats, second: Floats, second_at: Ints) -> Floats:
        products: Floats = first.dot(second.T)
        return products

    def gradient(self, fit: Floats) -> Floats:
        """0 for a column that is not watched."""
        gradient = np.zeros(len(self._covariances))
        gradient[self._watched] = self._own_covariances - self._own_vectors.dot(fit)
        return gradient

    def watch(self, l1: float, active: Ints) -> None:
        """The active columns, and those that may enter before the penalty has fallen to this."""
        self._is_watched = self._sizes > tuning.WATCHED_SHARE * l1
        self._is_watched[active] = True
        (self._watched,) = self._is_watched.nonzero()
        self._own_covariances = self._covariances[self._watched]
        self._own_vectors = self.vectors.take(self._watched, axis=0)

    def settled(self, fits: Floats, limits: Floats) -> int:
        """How many of these fits come before one at which an unwatched gradient is over its limit.

        The sizes only grow until all are settled, so each new attempt watches more columns.
        """
        sizes = np.abs(self._covariances - fits @ self.vectors.T)  # (fits, p)
        is_missed = ((sizes > limits[:, None]) & ~self._is_watched).any(axis=1)
        if not is_missed.any():
            self._sizes = sizes[-1]
            return len(fits)
        self._sizes = np.maximum(self._sizes, sizes.max(axis=0))
        self._sizes[self._is_watched] = np.inf
        return int(is_missed.argmax())
