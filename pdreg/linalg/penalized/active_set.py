"""The lasso and the elastic net, exactly, by Newton's steps on the columns that are not 0.

With the gradient `g = c - G b`, and the penalty split into `l1` and `l2`, `b` is optimal when

    g - l2 b = l1 sign(b)     on the *active* columns, whose coefficients are not 0
    |g| <= l1                 on the others

Given the active columns and their signs, the first line is a linear system. A step toward its
solution stops where a coefficient reaches 0, and that column leaves. After a whole step, columns
that break the second line enter. Every step lowers the objective, so no set comes twice (Osborne,
Presnell and Turlach, 2000). Each penalty starts from the last one's answer.

A column that depends on the active ones makes the step very long, in a direction that changes no
fitted value. It stops at the first 0 as any other does, and so one column replaces another.
"""

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Bools, Floats, Ints
from pdreg.errors import PdregError
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.gradients import FromCorrelations, FromRows
from pdreg.linalg.penalized.standardized import Standardized


class ActiveSet:
    """A solution that can be moved to smaller penalties. It has k active columns of p."""

    def __init__(self, problem: Standardized, l1_ratio: float) -> None:
        self._problem, self._l1_ratio = problem, l1_ratio
        self._tolerance = tolerances.OPTIMALITY * problem.response_scale
        self._damping = tolerances.DAMPING
        self._products = _products_of(problem)
        self._gradient: Floats = np.empty(
            0
        )  # of the watched columns, among which `_at` has its places
        self._penalty = np.abs(problem.covariances).max(initial=0.0) / l1_ratio
        self._l2 = 0.0
        # The first k entries of each are in use, in the order in which the columns entered.
        self._count = 0
        self._at = np.empty(problem.size, np.intp)
        self._signs, self._slopes = np.empty((2, problem.size))
        capacity = min(problem.size, tuning.FIRST_CAPACITY)
        self._vectors = np.empty((capacity, self._products.length))
        self._root = np.zeros((capacity, capacity), order="F")  # upper, of their `G + l2 I`

    def path(self, penalties: Floats) -> Floats:
        """The solution at each of some falling penalties: shape (penalties, p)."""
        stops = _with_strides(self._penalty, penalties)
        slopes = np.zeros((len(stops), self._problem.size))
        done = 0
        while done < len(stops):
            stretch = slice(done, done + self._products.stretch)
            done += self._follow(stops[stretch], slopes[stretch])
        return slopes if len(stops) == len(penalties) else slopes[np.isin(stops, penalties)]

    def _follow(self, penalties: Floats, slopes: Floats) -> int:
        """Fill in the slopes at some penalties, and count how many of the first are settled."""
        l1 = penalties * self._l1_ratio
        self._at[: self._count] = self._products.watch(l1[-1], self._at[: self._count])
        self._find_gradient()
        slopes[:], fits = 0.0, []
        for out, self._penalty in zip(slopes, penalties.tolist(), strict=True):
            self._solve(self._penalty * self._l1_ratio, self._penalty * (1 - self._l1_ratio))
            out[self._products.watched[self._at[: self._count]]] = self._slopes[: self._count]
            fits.append(self._fit)
        return self._products.settled(np.array(fits), l1 + self._tolerance)

    def _find_gradient(self) -> None:
        self._fit = self._slopes[: self._count].dot(self._vectors[: self._count])
        self._gradient = self._products.gradient(self._fit)

    def _solve(self, l1: float, l2: float) -> None:
        if l2 != self._l2:
            self._l2 = l2
            self._factor_from(0)
        excess = self._excess(l1)
        for _ in range(tolerances.MOST_STEPS_PER_COLUMN * (self._problem.size + 1)):
            self._descend(excess)
            self._find_gradient()
            sizes = np.abs(self._gradient)
            sizes[self._at[: self._count]] = 0.0
            (entering,) = (sizes > l1 + self._tolerance).nonzero()
            if len(entering):
                self._enter(entering)
            excess = self._excess(l1)
            if not len(entering):
                if excess.dot(excess) <= self._tolerance**2:
                    return
                rounding = tolerances.GRADIENT_ROUNDING * np.abs(self._slopes[: self._count]).sum()
                self._tolerance = max(self._tolerance, rounding)
        raise PdregError(
            f"The fit did not converge at a penalty of {self._penalty:.3g}. Use a larger penalty, "
            "or an l1_ratio below 1."
        )

    def _excess(self, l1: float) -> Floats:
        """How far each active column is from its condition: shape (k,)."""
        count = self._count
        excess: Floats = self._gradient[self._at[:count]] - l1 * self._signs[:count]
        return excess - self._l2 * self._slopes[:count] if self._l2 else excess

    def _descend(self, excess: Floats) -> None:
        """Newton's steps, each as far as the signs hold, until one is whole."""
        while count := self._count:
            root, slopes = self._root[:, :count], self._slopes[:count]
            step = lapack.dtrtrs(root, lapack.dtrtrs(root, excess, 0, 1)[0])[0]
            ends = slopes + step
            (crossing,) = (ends * self._signs[:count] <= 0).nonzero()
            if not len(crossing):
                slopes[:] = ends
                return
            shares = np.fmax(-slopes[crossing] / step[crossing], 0.0)  # also for 0 / 0
            share = shares.min()
            slopes += share * step
            stays = np.ones(count, bool)
            stays[crossing[shares == share]] = False
            self._keep(stays)
            excess = (1 - share) * excess[stays]  # the gradient is linear along the step

    def _enter(self, columns: Ints) -> None:
        vectors = self._products.vectors(columns)
        if len(columns) > 1 and not self._l2:
            is_same = (
                np.abs(self._products.among(vectors, vectors, columns)) > 1 - tolerances.SAME_COLUMN
            )
            if np.count_nonzero(is_same) > len(columns):
                is_first = ~np.tril(is_same, -1).any(axis=1)
                columns, vectors = columns[is_first], vectors[is_first]
        start, stop = self._count, self._count + len(columns)
        if stop > len(self._vectors):
            self._make_room(min(2 * stop, self._problem.size))
        self._at[start:stop] = columns
        self._signs[start:stop] = np.sign(self._gradient[columns])
        self._slopes[start:stop] = 0.0
        self._vectors[start:stop] = vectors
        self._count = stop
        self._factor_from(start)

    def _keep(self, stays: Bools) -> None:
        """The root's rows above the first to leave stand, and the rest is made triangular again."""
        first = int(stays.argmin())
        later = stays.nonzero()[0][first:]
        moved = self._root[: self._count, later]
        self._count = first + len(later)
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
        vectors = self._vectors[:count]
        block = self._products.among(vectors[start:], vectors, self._at[:count]).T  # (k, new)
        corner = block[start:]
        if start:
            above = lapack.dtrtrs(self._root[:, :start], block[:start], 0, 1)[0]
            self._root[:start, start:count] = above
            corner = corner - above.T.dot(above)
        corner.flat[:: count - start + 1] += self._l2 + self._damping
        self._factor_corner(start, corner)

    def _factor_corner(self, start: int, corner: Floats) -> None:
        span = slice(start, self._count)
        self._root[span, span], has_failed = lapack.dpotrf(corner)
        if has_failed:
            self._damping *= tolerances.DAMPING_GROWTH
            self._factor_from(0)

    def _make_room(self, capacity: int) -> None:
        count, vectors, root = self._count, self._vectors, self._root
        self._vectors = np.empty((capacity, vectors.shape[1]))
        self._root = np.zeros((capacity, capacity), order="F")
        self._vectors[:count], self._root[:count, :count] = vectors[:count], root[:count, :count]


def _products_of(problem: Standardized) -> FromCorrelations | FromRows:
    if problem.correlations is not None:
        return FromCorrelations(problem.covariances, problem.correlations)
    assert problem.columns is not None
    return FromRows(problem.covariances, problem.columns, problem.used)


def _with_strides(start: float, penalties: Floats) -> Floats:
    """The penalties, with more wherever the way down from the start is a long one."""
    stops = []
    for penalty in penalties.tolist():
        while (start := start * tuning.SHORTEST_STRIDE) > penalty:
            stops.append(start)
        stops.append(start := penalty)
    return np.array(stops)
