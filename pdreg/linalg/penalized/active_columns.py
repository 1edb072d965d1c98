"""The columns whose slopes are not 0, with Cholesky's root of their correlations.

Given those *active* columns and their signs, the objective is quadratic. Newton's step toward its
minimum stops where a slope reaches 0, and that column leaves.

A column that depends on the others makes the step very long, in a direction that changes no fitted
value. It stops at the first 0 as any other does, and so one column replaces another.
"""

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.gradients import FromCorrelations, FromRows


class ActiveColumns:
    """k columns of p, in the order in which they entered. So many of the first never leave."""

    def __init__(self, products: FromCorrelations | FromRows, size: int, free: int = 0) -> None:
        self._products, self._free = products, free
        self._l2, self._damping = 0.0, tolerances.DAMPING
        self._at = np.empty(size, np.intp)
        self._signs, self._slopes = np.empty((2, size))
        capacity = min(size, tuning.FIRST_CAPACITY)
        self._vectors = np.empty((capacity, products.length))
        self._root = np.zeros((capacity, capacity), order="F")  # upper, of their `G + l2 I`
        self._resize(0)

    def _resize(self, count: int) -> None:
        self._count = count
        self.at, self.signs = self._at[:count], self._signs[:count]
        self.slopes, self.vectors = self._slopes[:count], self._vectors[:count]

    def set_l2(self, l2: float) -> None:
        if l2 != self._l2:
            self._l2 = l2
            self._factor_from(0)

    def clear(self) -> None:
        self._resize(0)

    def enter(self, columns: Ints, signs: Floats, vectors: Floats) -> None:
        """With slopes of 0."""
        start, stop = self._count, self._count + len(columns)
        if stop > len(self._vectors):
            self._make_room(min(2 * stop, len(self._at)))
        self._resize(stop)
        self.at[start:], self.signs[start:], self.slopes[start:] = columns, signs, 0.0
        self.vectors[start:] = vectors
        self._factor_from(start)

    def descend(self, excess: Floats) -> None:
        """Newton's steps from this excess, each as far as the signs hold, until one is whole."""
        while self._count:
            root, slopes = self._root[:, : self._count], self.slopes
            step = lapack.dtrtrs(root, lapack.dtrtrs(root, excess, trans=1)[0])[0]
            ends = slopes + step
            crossing = (ends * self.signs <= 0).nonzero()[0][self._free :]  # a free one's sign is 0
            if not len(crossing):
                slopes[:] = ends
                return
            shares = np.fmax(-slopes[crossing] / step[crossing], 0.0)  # also for 0 / 0
            share = shares.min()
            slopes += share * step
            stays = np.ones(self._count, bool)
            stays[crossing[shares == share]] = False
            self._keep(stays)
            excess = (1 - share) * excess[stays]  # the gradient is linear along the step

    def _keep(self, stays: Bools) -> None:
        """The root's rows above the first to leave stand, and the rest is made triangular again."""
        first = int(stays.argmin())
        later = stays.nonzero()[0][first:]
        moved = self._root[: self._count, later]
        self._resize(first + len(later))
        for values in (self._at, self._signs, self._slopes, self._vectors):
            values[first : self._count] = values[later]
        if len(later):
            self._root[:first, first : self._count] = moved[:first]
            self._factor_corner(first, moved[first:].T.dot(moved[first:]))

    def _factor_from(self, start: int) -> None:
        """Cholesky's root, of which so many columns stand."""
        count = self._count
        if start == count:
            return
        block = self._products.among(self.vectors[start:], self.vectors, self.at).T  # (k, new)
        corner = block[start:]
        if start:
            above = lapack.dtrtrs(self._root[:, :start], block[:start], trans=1)[0]
            self._root[:start, start:count] = above
            corner = corner - above.T.dot(above)
        corner.flat[:: count - start + 1] += self._l2 + self._damping
        self._factor_corner(start, corner)

    def _factor_corner(self, start: int, corner: Floats) -> None:
        span = slice(start, self._count)
        self._root[span, span], has_failed = lapack.dpotrf(corner, overwrite_a=True)
        if has_failed:
            self._damping *= tolerances.DAMPING_GROWTH
            self._factor_from(0)

    def _make_room(self, capacity: int) -> None:
        count, vectors, root = self._count, self._vectors, self._root
        self._vectors = np.empty((capacity, vectors.shape[1]))
        self._root = np.zeros((capacity, capacity), order="F")
        self._vectors[:count], self._root[:count, :count] = vectors[:count], root[:count, :count]
