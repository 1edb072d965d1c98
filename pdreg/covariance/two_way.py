"""Two-way clusters: for errors that may be correlated between rows that share either cluster.

    meat = meat(first) + meat(second) - meat(both)

Each is CR1's, with its own G; `both` clusters by the pairs of labels that occur. Tests have the
smaller G less 1 degrees of freedom (Cameron, Gelbach and Miller, 2011).

A difference can have negative eigenvalues, which are then set to 0. That is done in whitened
coordinates, so the result does not depend on the columns' units or coding.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from pdreg.arrays import Numbers
from pdreg.covariance import tolerances
from pdreg.covariance.blind import Clustering
from pdreg.covariance.clustered import Clustered, cr1_correction, has_few_clusters
from pdreg.covariance.matrix import Covariance, noise_of
from pdreg.covariance.visible import visibility
from pdreg.linalg import Solution, SumsOfSquares, WhitenedProducts
from pdreg.options import described
from pdreg.rows import CLUSTER, Source, role
from pdreg.sources.pairs import Pairing, encode_pairs

SECOND = role("cluster", 1)
BOTH = role("cluster", 2)

_REPAIRED = (
    "The two-way covariance was not positive semi-definite, so its negative eigenvalues were "
    "set to 0."
)
_FEW = (
    "One way has few or very unequal clusters, so these tests may reject too often. "
    "Cluster by it alone to use cov_type='CR2' or wild_test()."
)


@dataclass(frozen=True, kw_only=True)
class TwoWay(Clustered):
    """Cross-validation keeps the first way's clusters whole."""

    second_column: str
    second_count: int = 0
    pair_count: int = 0

    @property
    def label_columns(self) -> tuple[tuple[str, str], ...]:
        return (("cluster", self.column), ("cluster", self.second_column))

    @property
    def fewest_clusters(self) -> int:
        return min(self.count, self.second_count)

    @property
    def can_be_resampled(self) -> bool:
        return False

    def describe(self) -> str:
        names = f"{described(self.column)} and by {described(self.second_column)}"
        how_many = f", {self.count:,} and {self.second_count:,} clusters" if self.count else ""
        return f"Errors and tests are clustered by {names} ({self.name}{how_many})."

    def prepare(self, source: Source) -> tuple[Source, Self]:
        source, count = self._encoded(source, self.column, CLUSTER)
        source, second_count = self._encoded(source, self.second_column, SECOND)
        source, pairs = encode_pairs(source, Pairing(CLUSTER, count, SECOND, second_count), BOTH)
        return source, replace(self, count=count, second_count=second_count, pair_count=len(pairs))

    def degrees_of_freedom(self, sums: SumsOfSquares) -> Numbers:
        return float(self.fewest_clusters - 1)

    def measure(self, solution: Solution, source: Source) -> Covariance:
        clusterings = [self.clustering, Clustering(SECOND, self.second_count)]
        visible, counted, ways = visibility(solution, source, clusterings)
        correction = partial(cr1_correction, float(solution.sums.nobs), counted)
        first, second = (way.meat(visible).times(correction(len(way.sizes))) for way in ways)

        whitening = solution.whitening.along(visible)
        scores = source.reduce(partial(solution.cluster_scores, whitening, BOTH, self.pair_count))
        both = scores.cross_products(whitening).times(correction(self.pair_count))

        meat = WhitenedProducts(
            first.matrix + second.matrix - both.matrix,
            first.term_sizes + second.term_sizes + both.term_sizes,
        )
        notes = [_FEW] if any(has_few_clusters(way.sizes) for way in ways) else []
        variances, directions = np.linalg.eigh(meat.matrix)
        rounding = tolerances.SUM_NOISE**2 * (meat.term_sizes @ np.square(directions))
        if not (variances < -rounding).any():
            return replace(self._of_meat(solution, meat, visible), notes=tuple(notes))
        df = float(self.degrees_of_freedom(solution.sums))
        return Covariance(
            solution.sums.sigma,
            df,
            root=(directions * np.sqrt(np.maximum(variances, 0))).T,
            noise=noise_of(meat.term_sizes, None),
            visible=visible,
            most_constraints=df,
            is_regular=False,
            is_repaired=True,
            notes=(*notes, _REPAIRED),
        )
