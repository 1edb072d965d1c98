"""What CR2 and CR3 share: a summary of each cluster's rows, and a meat of adjusted scores.

A cluster's *leverage* is the matrix `H = sum(w z z')` over its rows. The leverages add up to the
identity, and along a visible direction each is under 1.

The summary is of the columns `[U e]`, where U holds the whitened rows under one or two scalings,
and `e` the residuals over sigma. It is their cross-products, or in a wide design a root of those.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, orthogonal_complement, transposed
from pdreg.covariance import tuning
from pdreg.covariance.absorbed import widened
from pdreg.covariance.blind import Nested, across_clusters
from pdreg.covariance.bordered import Blind
from pdreg.covariance.clustered import Clustered
from pdreg.covariance.crossing import blind_beside_levels
from pdreg.covariance.matrix import Covariance, noise_of
from pdreg.covariance.visible import rules_out_blindness, visibility
from pdreg.errors import PdregError
from pdreg.linalg import (
    ClusterRoots,
    RootStack,
    Scaling,
    Solution,
    WhitenedProducts,
    merged_by_cluster,
    products_by_cluster,
    roots_by_cluster,
    whitened_stacks,
    with_threads_for,
)
from pdreg.rows import CLUSTER, Rows, Source


@dataclass(frozen=True)
class AdjustedForLeverage(Clustered):
    def measure(self, solution: Solution, source: Source) -> Covariance:
        wider, embedding = widened(solution, source, self.clustering, f"cov_type={self.name!r}")
        nested = Nested.of(wider, source, self.clustering)
        size = nested.size_of_rest(wider.rank)
        rows = float(wider.sums.nobs) / self.count
        if tuning.CLUSTER_ROOTS.pays_at(size * min(tuning.TALL_CLUSTER * size / rows, 1)):
            covariance = self._in_roots(wider, source, nested)
        else:
            covariance = self._in_products(wider, source, nested)
        return covariance if embedding is None else covariance.restricted_to(embedding)

    @abstractmethod
    def scaling(self, solution: Solution, source: Source) -> Scaling:
        """That which makes U."""

    @abstractmethod
    def of_products(
        self, solution: Solution, products: Floats, visible: Floats | None
    ) -> Covariance:
        """From `U'[U e]` along the visible directions: shape (clusters, m, m + 1)."""

    @abstractmethod
    def of_roots(
        self,
        solution: Solution,
        stacks: Iterable[RootStack],
        visible: Floats | None,
        within: Floats | None,
    ) -> Covariance:
        """From roots of `[U e]`. `within` is `visible` in their coordinates, or None for all."""

    @abstractmethod
    def numbers_for_products(self, solution: Solution, source: Source, size: int) -> float:
        """In its largest array, for so many whitened coordinates."""

    def numbers_for_roots(self, solution: Solution, source: Source, size: int) -> float:
        return self.numbers_for_products(solution, source, size)

    def _in_products(self, solution: Solution, source: Source, nested: Nested) -> Covariance:
        visible = nested.rest
        if nested.span is not None and nested.span.size:
            visible = orthogonal_complement(nested.span)
        whitening, scaling = solution.whitening.along(visible), self.scaling(solution, source)
        self._check_limit(
            self.numbers_for_products(solution, source, whitening.size), whitening.size
        )
        residuals = partial(_residuals_over_sigma, solution)
        products = source.reduce(
            partial(products_by_cluster, whitening, residuals, scaling, *self.clustering)
        )

        scores = products[:, products.shape[1] - whitening.size :, -1]  # CR1's
        if not rules_out_blindness(WhitenedProducts.of(scores.T @ scores), self.count):
            rest = across_clusters(whitening, source, self.clustering, solution.precision)
            if rest is not None:
                visible = rest if visible is None else visible @ rest
                kept = linalg.block_diag(*[rest] * scaling.scalings)
                products = kept.T @ products @ linalg.block_diag(kept, np.eye(1))
        return self.of_products(solution, products, visible)

    def _in_roots(self, solution: Solution, source: Source, nested: Nested) -> Covariance:
        if nested.span is None:
            visible = visibility(solution, source, [self.clustering], [nested]).visible
            whitening, within = solution.whitening.along(visible), None
            roots = self._roots(solution, source, whitening.size)
            stacks = whitened_stacks(roots, whitening)
        else:  # each of a large factor's levels keeps its own coordinate, so that roots stay narrow
            blind = blind_beside_levels(solution, source, self.clustering)
            roots = self._roots(solution, source, solution.rank - blind.size)
            stacks = map(partial(_visible_part, blind), whitened_stacks(roots, solution.whitening))
            visible = within = blind.visible()
        largest = max(root.columns.size for root in roots.values())
        return with_threads_for(largest, lambda: self.of_roots(solution, stacks, visible, within))

    def _roots(self, solution: Solution, source: Source, size: int) -> ClusterRoots:
        self._check_limit(self.numbers_for_roots(solution, source, size), size)
        residuals = partial(_residuals_over_sigma, solution)
        scaling = self.scaling(solution, source)
        of_rows = partial(roots_by_cluster, solution.whitening, residuals, scaling, CLUSTER)
        return source.reduce(of_rows, merged_by_cluster)

    def _check_limit(self, numbers: float, size: int) -> None:
        if numbers > tuning.MOST_CLUSTER_PRODUCTS:
            raise PdregError(
                f"{self.name} needs a matrix for each cluster, and {self.count:,} clusters by "
                f"{size:,} coefficients is too many. Leave cov_type= out, for CR1."
            )

    def _of_scores(
        self, solution: Solution, scores: Floats, dominant: Bools, visible: Floats | None
    ) -> Covariance:
        """From the adjusted scores, of shape (clusters, visible directions)."""
        others, large = scores[~dominant], scores[dominant] if dominant.any() else None
        if self.count > scores.shape[1]:
            return self._of_meat(solution, WhitenedProducts.of(others.T @ others), visible, large)
        # So few scores are a smaller root than any of their meat, which is singular.
        df = float(self.degrees_of_freedom(solution.sums))
        noise = noise_of(np.square(others).sum(axis=0), large)
        return Covariance(solution.sums.sigma, df, scores, noise, visible, df, is_regular=False)


def is_dominant(leverage_traces: Floats) -> Bools:
    """The clusters that may hold over half of some direction. Adjusting magnifies only them."""
    return leverage_traces > 0.5


def _residuals_over_sigma(solution: Solution, rows: Rows) -> Floats:
    resid = solution.residuals(rows)
    resid /= solution.sums.sigma
    return resid


def _visible_part(blind: Blind, stack: RootStack) -> RootStack:
    """The roots less their parts along the blind directions, each of which lies in one cluster."""
    if not blind.size:
        return stack
    is_visible = 1 - stack.gathered(blind.marks[:, None])  # (g, c, 1)
    others = stack.gathered(blind.others)  # (g, c, any)
    count, height, scalings, width = stack.columns.shape
    columns = stack.columns.reshape(count, height * scalings, width) * transposed(is_visible)
    columns -= columns @ others @ transposed(others)
    return stack._replace(columns=columns.reshape(stack.columns.shape))
