"""CR1: for errors that may be correlated in any way within a cluster, but not between clusters.

    meat = G / (G - 1) * (n - 1) / (n - K) * sum(s s'),    s = sum(w e z) over one cluster's rows

for G clusters, with G - 1 degrees of freedom (Liang and Zeger, 1986). K counts the coefficients,
but factors that are nested in the clusters count only as the constant, as in R's fixest.

The scores add up to 0 along any direction that lies within one cluster, so the estimate is blind
there. `blind.py` finds those directions from the design and the clusters.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdreg.arrays import Floats, Ints, Numbers
from pdreg.covariance.blind import Clustering, Nested
from pdreg.covariance.bordered import BorderedCovariance
from pdreg.covariance.crossing import blind_beside_levels, crossing_meat
from pdreg.covariance.estimator import Estimator
from pdreg.covariance.matrix import Covariance
from pdreg.covariance.visible import counted_in_k, visibility
from pdreg.errors import PdregError
from pdreg.linalg import Solution, SumsOfSquares, WhitenedProducts
from pdreg.options import described
from pdreg.rows import CLUSTER, ColumnKey, Source
from pdreg.sources.labels import encode_labels

# With fewer clusters of equal size, CR1's tests reject clearly too often.
FEW_CLUSTERS = 30
_FEW = (
    "With few or very unequal clusters, these tests reject too often. "
    "Prefer cov_type='CR2' or wild_test()."
)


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

    @property
    def clustering(self) -> Clustering:
        return Clustering(CLUSTER, self.count)

    def describe(self) -> str:
        how_many = f", {self.count:,} clusters" if self.count else ""
        return (
            f"Errors and tests are clustered by {described(self.column)} ({self.name}{how_many})."
        )

    def prepare(self, source: Source) -> tuple[Source, Self]:
        source, count = self._encoded(source, self.column, CLUSTER)
        return source, replace(self, count=count)

    def degrees_of_freedom(self, sums: SumsOfSquares) -> Numbers:
        return float(self.count - 1)

    def measure(self, solution: Solution, source: Source) -> Covariance:
        clustering, nobs = self.clustering, float(solution.sums.nobs)
        nested = Nested.of(solution, source, clustering)
        covariance: Covariance
        if nested.span is not None:  # a large factor crosses the clusters
            counted = counted_in_k(solution, nested.span.shape[1])
            meat = crossing_meat(solution, source, clustering)
            meat = meat.times(float(cr1_correction(nobs, counted, self.count)))
            blind = blind_beside_levels(solution, source, clustering)
            df = float(self.degrees_of_freedom(solution.sums))
            covariance = BorderedCovariance.of(solution.sums.sigma, df, meat, blind, None, df)
            sizes = source.reduce(lambda rows: rows.count_by(rows[CLUSTER], self.count))
        else:
            visible, counted, (way,) = visibility(solution, source, [clustering], [nested])
            correction, sizes = cr1_correction(nobs, counted, self.count), way.sizes
            covariance = self._of_meat(solution, way.meat(visible).times(correction), visible)
        return replace(covariance, notes=(_FEW,)) if has_few_clusters(sizes) else covariance

    def _of_meat(
        self,
        solution: Solution,
        meat: WhitenedProducts,
        visible: Floats | None,
        large_scores: Floats | None = None,
    ) -> Covariance:
        sigma, df = solution.sums.sigma, float(self.degrees_of_freedom(solution.sums))
        return Covariance.of_meat(sigma, df, meat, visible, large_scores, most_constraints=df)

    @staticmethod
    def _encoded(source: Source, column: str, key: ColumnKey) -> tuple[Source, int]:
        """The rows with their clusters' codes, and the number of clusters."""
        source, labels = encode_labels(source, column, key)
        if len(labels) < 2:
            raise PdregError(
                "cluster= puts every row in one cluster, and clustered errors need at least two. "
                "Cluster on a finer grouping, or use cov_type='HC3'."
            )
        return source, len(labels)


def cr1_correction(nobs: Numbers, counted: int, clusters: Numbers) -> Numbers:
    return clusters / (clusters - 1) * (nobs - 1) / (nobs - counted)


def has_few_clusters(sizes: Ints) -> bool:
    """Unequal clusters are worth `sum(n)**2 / sum(n**2)` equal ones."""
    return bool(float(sizes.sum()) ** 2 < FEW_CLUSTERS * np.square(sizes, dtype=float).sum())
