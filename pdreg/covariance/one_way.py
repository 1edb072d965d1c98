"""CR1 by one column: of the clustered estimators, the one that serves a stack of groups too."""

from dataclasses import dataclass

from pdreg.arrays import Flags, positive
from pdreg.covariance.blind import is_clearly_visible
from pdreg.covariance.clustered import Clustered, cr1_correction
from pdreg.covariance.matrix import Covariance
from pdreg.linalg import Solution, WhitenedProducts, row_products, scores_in_stack
from pdreg.rows import CLUSTER, Rows


@dataclass(frozen=True)
class OneWay(Clustered):
    @property
    def serves_stacks(self) -> bool:
        return True

    def estimate_stack(self, solution: Solution, rows: Rows) -> tuple[Covariance, Flags]:
        """It holds for a group with no blind direction, in which K counts every coefficient."""
        scores, clusters = scores_in_stack(solution, rows, CLUSTER)
        df = positive(clusters - 1)
        correction = cr1_correction(solution.sums.nobs, solution.rank, df + 1)
        meat = WhitenedProducts.of(row_products(scores)).times(correction)
        covariance = Covariance.of_meat(solution.sums.sigma, df, meat)
        covariance.n_clusters = clusters  # type: ignore[assignment]  # each group's
        return covariance, is_clearly_visible(meat.matrix)
