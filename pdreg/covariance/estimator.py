"""What every covariance estimator declares, and the classical one.

A new estimator is a subclass in a file of its own. It must define `measure`, which finds its meat
and hands that to `Covariance.of_meat`. It overrides whatever else differs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from pdreg.arrays import Flags, Numbers, positive
from pdreg.covariance.matrix import Covariance
from pdreg.linalg import AbsorbedSolution, Solution, SumsOfSquares
from pdreg.rows import Rows, Source


@dataclass(frozen=True)
class Estimator(ABC):
    name: str  # as in cov_type=

    @property
    def label_columns(self) -> tuple[tuple[str, str], ...]:
        """Each per-row option that it reads, with its column. A row without one is dropped."""
        return ()

    @property
    def cluster_column(self) -> str | None:
        """Of rows that are not independent, which resampling then keeps together."""
        return None

    @property
    def n_clusters(self) -> int:
        """Known once it is prepared; 0 if rows are independent."""
        return 0

    @property
    def fewest_clusters(self) -> int:
        """The same, but the smaller count if rows are clustered in two ways."""
        return self.n_clusters

    @property
    def unit(self) -> str:
        """What has one score, and so leaves no residual along a direction that it decides alone."""
        return "cluster" if self.n_clusters else "row"

    @property
    def is_classical(self) -> bool:
        return False

    @property
    def can_be_resampled(self) -> bool:
        """Whether drawing rows, or the clusters of `cluster_column`, keeps what is correlated."""
        return True

    @property
    def serves_stacks(self) -> bool:
        """Whether it has an `estimate_stack`. If not, `by=` fits its groups one by one."""
        return self.is_classical

    def describe(self) -> str | None:
        """A note for the summary."""
        return None

    def prepare(self, source: Source) -> tuple[Source, Self]:
        """The rows in use with whatever it reads from them, and itself with what it has counted."""
        return source, self

    def degrees_of_freedom(self, sums: SumsOfSquares) -> Numbers:
        return positive(sums.df_resid)

    @abstractmethod
    def measure(self, solution: Solution, source: Source) -> Covariance:
        """The covariance of a fit that has coefficients and residuals."""

    def estimate(self, solution: Solution, source: Source) -> Covariance:
        if solution.sums.sigma > 0 and solution.rank:
            estimator, solution, source = self.without_singletons(solution, source)
            covariance = estimator.measure(solution, source)
        else:  # there is nothing to measure: every error is 0 or NaN
            estimator, covariance = self, self._classical(solution)
        covariance.n_clusters = estimator.fewest_clusters
        return covariance

    def estimate_stack(self, solution: Solution, rows: Rows) -> tuple[Covariance, Flags]:
        """For a stack of groups, and which of them it holds for. The rest are fitted one by one."""
        return self._classical(solution), self.is_classical

    def without_singletons(
        self, solution: Solution, source: Source
    ) -> tuple[Self, Solution, Source]:
        """Rows that their own effects fit say nothing of the errors, and count in no correction."""
        if not (isinstance(solution, AbsorbedSolution) and solution.singletons.nobs):
            return self, solution, source
        source, estimator = self.prepare(source.derive(solution.singletons.others))
        return estimator, solution.without_singletons(), source

    def _classical(self, solution: Solution) -> Covariance:
        return Covariance(solution.sums.sigma, self.degrees_of_freedom(solution.sums))


@dataclass(frozen=True)
class Classical(Estimator):
    """`sigma**2 inv(X'WX)`: for errors that are independent, with variances `sigma**2 / w`."""

    name: str = "classical"

    @property
    def is_classical(self) -> bool:
        return True

    def measure(self, solution: Solution, source: Source) -> Covariance:
        return self._classical(solution)

    def estimate(self, solution: Solution, source: Source) -> Covariance:
        return self._classical(solution)
