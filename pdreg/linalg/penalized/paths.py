"""The solutions of some problems, such as a fit's folds, at each of a list of penalties."""

from collections.abc import Sequence

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg.penalized.active_set import ActiveSet
from pdreg.linalg.penalized.ridge import ridge_path
from pdreg.linalg.penalized.standardized import Standardized
from pdreg.linalg.threads import with_one_blas_thread


class Paths:
    """Solvers that go on from where they stopped, so that a path can be extended."""

    def __init__(self, problems: Sequence[Standardized], l1_ratio: float) -> None:
        self._problems, self._l1_ratio = problems, l1_ratio
        self._solvers = [ActiveSet(problem, l1_ratio) for problem in problems if l1_ratio]

    def at(self, penalties: Floats) -> list[Floats]:
        """Each problem's standardised slopes: shape (penalties, p).

        The penalties fall. Unless it is ridge, they are below those of any earlier call.
        """
        # The products are small and many, so BLAS's threads would cost more than they save.
        return with_one_blas_thread(lambda _: self._solved(penalties))

    def _solved(self, penalties: Floats) -> list[Floats]:
        if not self._l1_ratio:
            return [ridge_path(problem, penalties) for problem in self._problems]
        if penalties[-1] == 0:  # least squares: of its solutions, the shortest
            pairs = zip(self._solved_above_zero(penalties[:-1]), self._problems, strict=True)
            return [np.vstack([path, ridge_path(own, penalties[-1:])]) for path, own in pairs]
        return self._solved_above_zero(penalties)

    def _solved_above_zero(self, penalties: Floats) -> list[Floats]:
        return [solver.path(penalties) for solver in self._solvers]
