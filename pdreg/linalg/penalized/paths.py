"""The solutions of some problems, such as a fit's folds, at each of a list of penalties."""

from collections.abc import Sequence

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg.penalized import tuning
from pdreg.linalg.penalized.active_set import ActiveSet, Descent
from pdreg.linalg.penalized.arrow import Arrow
from pdreg.linalg.penalized.homotopy import lasso_paths
from pdreg.linalg.penalized.many_levels import ManyLevels
from pdreg.linalg.penalized.ridge import ridge_path
from pdreg.linalg.penalized.standardized import Standardized
from pdreg.linalg.penalized.thresholded import Thresholded
from pdreg.threads import with_one_blas_thread


class Paths:
    """Solvers that go on from where they stopped, so that a path can be extended."""

    def __init__(self, problems: Sequence[Standardized], l1_ratio: float) -> None:
        self._problems, self._l1_ratio = problems, l1_ratio
        self._solvers: dict[int, Descent] = {}

    def at(self, penalties: Floats) -> list[Floats]:
        """Each problem's standardised slopes: shape (penalties, p).

        The penalties fall. Unless it is ridge, they are below those of any earlier call.
        """
        if not self._l1_ratio or not penalties.any():  # at 0, the shortest least-squares solution
            return [ridge_path(problem, penalties) for problem in self._problems]
        if penalties[-1] == 0:
            pairs = zip(self.at(penalties[:-1]), self.at(penalties[-1:]), strict=True)
            return [np.vstack(pair) for pair in pairs]
        # The products are small and many, so BLAS's threads would cost more than they save.
        return with_one_blas_thread(lambda _: self._sparse(penalties))

    def _sparse(self, penalties: Floats) -> list[Floats]:
        found: list[Floats | None] = [None] * len(self._problems)
        width = max(problem.size for problem in self._problems)
        if self._l1_ratio == 1 and width and tuning.HOMOTOPY.pays_at(width):
            found = lasso_paths(self._problems, penalties)
        return [
            self._solver(place).path(penalties) if path is None else path
            for place, path in enumerate(found)
        ]

    def _solver(self, place: int) -> Descent:
        if place not in self._solvers:
            self._solvers[place] = _solver_of(self._problems[place], self._l1_ratio)
        return self._solvers[place]


def _solver_of(problem: Standardized, l1_ratio: float) -> Descent:
    if isinstance(problem.correlations, ManyLevels):
        arrow = Arrow.of(problem, keeps_copies=l1_ratio < 1)
        if tuning.THRESHOLDED_LEVELS.pays_at(len(arrow.diagonal) / len(arrow.corner)):
            return Thresholded(problem, l1_ratio, arrow)
    return ActiveSet(problem, l1_ratio)
