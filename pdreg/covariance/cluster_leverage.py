"""What CR2 and CR3 share: each cluster's cross-products, and a meat of adjusted scores.

A cluster's *leverage* is the matrix `H = sum(w z z')` over its rows. The leverages add up to the
identity, and along a visible direction each is under 1.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.covariance import tuning
from pdreg.covariance.absorbed import widened
from pdreg.covariance.blind import Clustering
from pdreg.covariance.clustered import Clustered
from pdreg.covariance.matrix import Covariance
from pdreg.errors import PdregError
from pdreg.linalg import Columns, Solution, WhitenedProducts, Whitening, products_by_cluster
from pdreg.rows import Source


@dataclass(frozen=True)
class AdjustedForLeverage(Clustered):
    def measure(self, solution: Solution, source: Source) -> Covariance:
        wider, embedding = widened(solution, source, self.clustering, f"cov_type={self.name!r}")
        covariance = self.adjusted(wider, source)
        return covariance if embedding is None else covariance.restricted_to(embedding)

    @abstractmethod
    def adjusted(self, solution: Solution, source: Source) -> Covariance:
        """`measure`, for a fit whose absorbed factors are all nested in the clusters."""


def cluster_products(
    solution: Solution,
    source: Source,
    whitening: Whitening,
    clustering: Clustering,
    columns: Columns,
    height: int,
) -> Floats:
    """Each cluster's cross-products of so many columns: shape (clusters, height, height)."""
    shape = (clustering.clusters, height, height)
    if np.prod(shape, dtype=float) > tuning.MOST_CLUSTER_PRODUCTS:
        raise PdregError(
            f"CR2 and CR3 need a matrix for each cluster, and {clustering.clusters:,} clusters by "
            f"{whitening.size:,} coefficients is too many. Leave cov_type= out, for CR1."
        )
    return source.reduce(
        partial(products_by_cluster, whitening, solution.residuals, columns, clustering.key, shape)
    )


def is_dominant(leverages: Floats) -> Bools:
    """The few clusters that may hold over half of some direction. Adjusting magnifies only them."""
    is_over_half: Bools = np.trace(leverages, axis1=1, axis2=2) > 0.5
    return is_over_half


def meat_of(scores: Floats, dominant: Bools) -> tuple[WhitenedProducts, Floats | None]:
    """From scores of shape (clusters, k): the meat of most, and the large scores apart."""
    others = scores[~dominant]
    return WhitenedProducts.of(others.T @ others), scores[dominant] if dominant.any() else None
