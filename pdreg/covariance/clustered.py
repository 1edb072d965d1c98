"""CR1: for errors that may be correlated in any way within a cluster, but not between clusters.

    meat = G / (G - 1) * (n - 1) / (n - K) * sum(s s'),    s = sum(w e z) over one cluster's rows

for G clusters, with G - 1 degrees of freedom (Liang and Zeger, 1986). K counts the coefficients,
but factors that are nested in the clusters count only as the constant, as in R's fixest.

The scores add up to 0 along any direction that lies within one cluster, so the estimate is blind
there. `blind.py` finds those directions from the design and the clusters.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from pdreg.arrays import Numbers
from pdreg.covariance import tuning
from pdreg.covariance.blind import across_clusters, beyond_nested_factors, is_clearly_visible
from pdreg.covariance.estimator import Estimator
from pdreg.covariance.matrix import Covariance
from pdreg.errors import PdregError
from pdreg.linalg import Solution, SumsOfSquares
from pdreg.options import described
from pdreg.rows import CLUSTER, Source
from pdreg.sources.labels import encode_labels


@dataclass(frozen=True)
class Clustered(Estimator):
    column: str
    count: int = 0  # of clusters

    @property
    def label_columns(self) -> tuple[tuple[str, str], ...]:
        return (("cluster", self.column),)

    @property
    def cluster_column(self) -> str:
        return self.column

    @property
    def n_clusters(self) -> int:
        return self.count

    def describe(self) -> str:
        how_many = f", {self.count:,} clusters" if self.count else ""
        return (
            f"Errors and tests are clustered by {described(self.column)} ({self.name}{how_many})."
        )

    def prepare(self, source: Source) -> tuple[Source, Self]:
        source, labels = encode_labels(source, self.column, CLUSTER)
        if len(labels) < 2:
            raise PdregError(
                "cluster= puts every row in one cluster, and clustered errors need at least two. "
                "Cluster on a finer grouping, or use cov_type='HC3'."
            )
        return source, replace(self, count=len(labels))

    def degrees_of_freedom(self, sums: SumsOfSquares) -> Numbers:
        return float(self.count - 1)

    def _estimate(self, solution: Solution, source: Source) -> Covariance:
        nobs, clusters = float(solution.sums.nobs), self.count
        visible = beyond_nested_factors(solution, source, clusters)
        whitening = solution.whitening.along(visible)
        counted = solution.rank if visible is None else whitening.size + 1  # K

        scores = source.reduce(partial(solution.cluster_scores, whitening, CLUSTER, clusters))
        correction = clusters / (clusters - 1) * (nobs - 1) / (nobs - counted)
        meat = scores.cross_products(whitening).times(correction)

        may_skip = tuning.SCORES_RULE_OUT_BLINDNESS.pays_at(clusters)
        if not (may_skip and is_clearly_visible(meat.matrix)):
            rest = across_clusters(whitening, source, clusters, solution.precision)
            if rest is not None:
                meat = meat.along(rest)
                visible = rest if visible is None else visible @ rest
        sigma, df = solution.sums.sigma, self.degrees_of_freedom(solution.sums)
        return Covariance.of_meat(sigma, df, meat, visible, most_constraints=clusters - 1)
