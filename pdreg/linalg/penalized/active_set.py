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

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.standardized import Standardized


class ActiveSet:
    """A solution that can be moved to smaller penalties. It has k active columns of p."""

    def __init__(self, problem: Standardized, l1_ratio: float) -> None:
        self._problem, self._l1_ratio = problem, l1_ratio
        self._tolerance = tolerances.OPTIMALITY * problem.response_scale
        self._damping = tolerances.DAMPING
        self._gradient = problem.covariances  # (p,)
        self._penalty = np.abs(problem.covariances).max(initial=0.0) / l1_ratio
        self._l2 = 0.0
        # The first k entries of each are in use, in the order in which the columns entered.
        self._count = 0
        self._at = np.empty(problem.size, np.intp)
        self._signs, self._slopes = np.empty((2, problem.size))
        capacity = min(problem.size, tuning.FIRST_CAPACITY)
        self._rows = np.empty((capacity, problem.size))  # of `G`
        self._root = np.empty((capacity, capacity), order="F")  # upper, of their `G + l2 I`

    def path(self, penalties: Floats) -> Floats:
        """The solution at each of some falling penalties: shape (penalties, p)."""
        slopes = np.zeros((len(penalties), self._problem.size))
        for out, penalty in zip(slopes, penalties.tolist(), strict=True):
            while self._penalty > penalty:
                self._penalty = max(penalty, self._penalty * tuning.SHORTEST_STRIDE)
                self._solve(self._penalty * self._l1_ratio, self._penalty * (1 - self._l1_ratio))
            out[self._at[: self._count]] = self._slopes[: self._count]
        return slopes

    def _solve(self, l1: float, l2: float) -> None:
        if l2 != self._l2:
            self._l2 = l2
            self._factor_from(0)
        excess = self._excess(l1)
        for _ in range(tolerances.MOST_STEPS_PER_COLUMN * (self._problem.size + 1)):
            is_whole = self._step(excess)
            if is_whole:
                sizes = np.abs(self._gradient)
                sizes[self._at[: self._count]] = 0.0
                (entering,) = (sizes > l1 + self._tolerance).nonzero()
                if len(entering):
                    self._enter(entering)
            excess = self._excess(l1)
            if is_whole and not len(entering) and excess.dot(excess) <= self._tolerance**2:
                return
        raise PdregError(
            f"The fit did not converge at a penalty of {self._penalty:.3g}. Use a larger penalty, "
            "or an l1_ratio below 1."
        )

    def _excess(self, l1: float) -> Floats:
        """How far each active column is from its condition: shape (k,)."""
        count = self._count
        excess: Floats = self._gradient[self._at[:count]] - l1 * self._signs[:count]
        return excess - self._l2 * self._slopes[:count] if self._l2 else excess

    def _step(self, excess: Floats) -> bool:
        """Newton's step, as far as the signs hold. True if that is the whole of it."""
        count = self._count
        if not count:
            return True
        root, slopes = self._root[:, :count], self._slopes[:count]
        step = lapack.dtrtrs(root, lapack.dtrtrs(root, excess, 0, 1)[0])[0]
        (crossing,) = ((slopes + step) * self._signs[:count] <= 0).nonzero()
        if len(crossing):
            shares = np.nan_to_num(-slopes[crossing] / step[crossing])
            share = shares.min()
            slopes += share * step
            self._leave(crossing[shares == share])
        else:
            slopes += step
        count = self._count
        self._gradient = self._problem.covariances - self._slopes[:count].dot(self._rows[:count])
        return not len(crossing)

    def _enter(self, columns: Ints) -> None:
        start, stop = self._count, self._count + len(columns)
        if stop > len(self._rows):
            self._make_room(min(2 * stop, self._problem.size))
        self._at[start:stop] = columns
        self._signs[start:stop] = np.sign(self._gradient[columns])
        self._slopes[start:stop] = 0.0
        self._rows[start:stop] = self._problem.correlations_of(columns)
        self._count = stop
        self._factor_from(start)

    def _leave(self, places: Ints) -> None:
        first = int(places[0])
        stays = np.ones(self._count, bool)
        stays[:first] = stays[places] = False
        (later,) = stays.nonzero()
        self._count = first + len(later)
        for values in (self._at, self._signs, self._slopes, self._rows):
            values[first : self._count] = values[later]
        self._factor_from(first, self._root[:first, later])

    def _factor_from(self, start: int, above: Floats | None = None) -> None:
        """Cholesky's root, of which the first columns stand, and perhaps their rows, `above`."""
        count = self._count
        if start == count:
            return
        block = self._rows[start:count].take(self._at[:count], axis=1).T  # (k, new columns)
        corner = block[start:]
        if start:
            if above is None:
                above = lapack.dtrtrs(self._root[:, :start], block[:start], 0, 1)[0]
            self._root[:start, start:count] = above
            corner = corner - above.T.dot(above)
        corner.flat[:: count - start + 1] += self._l2 + self._damping
        self._root[start:count, start:count], has_failed = lapack.dpotrf(corner)
        if has_failed:
            self._damping *= tolerances.DAMPING_GROWTH
            self._factor_from(0)

    def _make_room(self, capacity: int) -> None:
        count, rows, root = self._count, self._rows, self._root
        self._rows = np.empty((capacity, self._problem.size))
        self._root = np.empty((capacity, capacity), order="F")
        self._rows[:count], self._root[:count, :count] = rows[:count], root[:count, :count]
