"""The lasso and the elastic net, exactly, by Newton's steps on the columns that are not 0.

With the gradient `g = c - G b`, and the penalty split into `l1` and `l2`, `b` is optimal when

    g - l2 b = l1 sign(b)     on the *active* columns, whose coefficients are not 0
    |g| <= l1                 on the others

`active_columns.py` meets the first line, and then the columns that break the second enter. Every
step lowers the objective, so no set comes twice (Osborne, Presnell and Turlach, 2000). Each penalty
starts from the last one's answer.
"""

from collections.abc import Iterator

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.active_columns import ActiveColumns
from pdreg.linalg.penalized.gradients import FromCorrelations, FromRows
from pdreg.linalg.penalized.standardized import Standardized


class Descent:
    """A solution that can be moved to smaller penalties."""

    def __init__(self, problem: Standardized, l1_ratio: float) -> None:
        self._size, self._l1_ratio = problem.size, l1_ratio
        self._tolerance = tolerances.OPTIMALITY * problem.response_scale
        self._penalty = np.abs(problem.covariances).max(initial=0.0) / l1_ratio

    def path(self, penalties: Floats) -> Floats:
        """The solution at each of some falling penalties: shape (penalties, p)."""
        stops = _with_strides(self._penalty, penalties)
        slopes = np.zeros((len(stops), self._size))
        done = 0
        while done < len(stops):
            done += self._follow(stops[done:], slopes[done:])
        return slopes if len(stops) == len(penalties) else slopes[np.isin(stops, penalties)]

    def _follow(self, penalties: Floats, slopes: Floats) -> int:
        """Fill in the slopes at the first few penalties, and say at how many."""
        raise NotImplementedError

    def _steps(self) -> Iterator[int]:
        """As many as one penalty may take."""
        yield from range(tolerances.MOST_STEPS_PER_COLUMN * (self._size + 1))
        raise PdregError(
            f"The fit did not converge at a penalty of {self._penalty:.3g}. Use a larger penalty, "
            "or an l1_ratio below 1."
        )

    def _is_met(self, excess: Floats, slopes: Floats) -> bool:
        """The active columns' conditions. If they are not, rounding may be why."""
        if excess.dot(excess) <= self._tolerance**2:
            return True
        self._tolerance = max(self._tolerance, tolerances.GRADIENT_ROUNDING * np.abs(slopes).sum())
        return False


class ActiveSet(Descent):
    def __init__(self, problem: Standardized, l1_ratio: float) -> None:
        super().__init__(problem, l1_ratio)
        self._products = _products_of(problem)
        self._active = ActiveColumns(self._products, problem.size)  # places among the watched

    def _follow(self, penalties: Floats, slopes: Floats) -> int:
        active, products = self._active, self._products
        penalties, slopes = penalties[: products.stretch], slopes[: products.stretch]
        l1 = penalties * self._l1_ratio
        active.at[:] = products.watch(l1[-1], active.at)
        self._find_gradient()
        slopes[:], fits = 0.0, []
        for out, self._penalty in zip(slopes, penalties.tolist(), strict=True):
            self._solve(self._penalty * self._l1_ratio, self._penalty * (1 - self._l1_ratio))
            out[products.watched[active.at]] = active.slopes
            fits.append(self._fit)
        return products.settled(np.array(fits), l1 + self._tolerance)

    def _find_gradient(self) -> None:
        self._fit: Floats = self._active.slopes.dot(self._active.vectors)
        self._gradient = self._products.gradient(self._fit)

    def _solve(self, l1: float, l2: float) -> None:
        active = self._active
        active.set_l2(l2)
        excess = self._excess(l1, l2)
        for _ in self._steps():
            active.descend(excess)
            self._find_gradient()
            sizes = np.abs(self._gradient)
            sizes[active.at] = 0.0
            (entering,) = (sizes > l1 + self._tolerance).nonzero()
            if len(entering):
                self._enter(entering, keeps_copies=bool(l2))
            excess = self._excess(l1, l2)
            if not len(entering) and self._is_met(excess, active.slopes):
                return

    def _excess(self, l1: float, l2: float) -> Floats:
        """How far each active column is from its condition."""
        active = self._active
        excess: Floats = self._gradient[active.at] - l1 * active.signs
        return excess - l2 * active.slopes if l2 else excess

    def _enter(self, columns: Ints, keeps_copies: bool) -> None:
        vectors = self._products.vectors(columns)
        if len(columns) > 1 and not keeps_copies:
            among = self._products.among(vectors, vectors, columns)
            is_same = np.abs(among) > 1 - tolerances.SAME_COLUMN
            if np.count_nonzero(is_same) > len(columns):
                is_first = ~np.tril(is_same, -1).any(axis=1)
                columns, vectors = columns[is_first], vectors[is_first]
        self._active.enter(columns, np.sign(self._gradient[columns]), vectors)


def _products_of(problem: Standardized) -> FromCorrelations | FromRows:
    if problem.columns is None:
        return FromCorrelations(problem.covariances, problem.correlation_matrix())
    return FromRows(problem.covariances, problem.columns, problem.used)


def _with_strides(start: float, penalties: Floats) -> Floats:
    """The penalties, with more wherever the way down from the start is a long one."""
    stops = []
    for penalty in penalties.tolist():
        while (start := start * tuning.SHORTEST_STRIDE) > penalty:
            stops.append(start)
        stops.append(start := penalty)
    return np.array(stops)
