"""The covariance of the coefficients: classical, heteroskedasticity-robust, or clustered.

It is held in the coordinates of the solution's root, in which the classical covariance is
sigma squared times the identity. A linear combination of coefficients is a vector there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from pdreg.inference.statistics import Sums, positive
from pdreg.linalg.blocks import Block, walk
from pdreg.linalg.decompose import norms
from pdreg.linalg.evaluate import QuadraticForm, block_residuals, leverages
from pdreg.linalg.scores import cluster_scores
from pdreg.linalg.solve import Solution
from pdreg.linalg.summary import weighted_products
from pdreg.model import Model
from pdreg.rows import CLUSTER, Array, Rows

_SINGULAR = 1e-11


@dataclass(slots=True)
class Covariance:
    sigma: float
    df: float  # of t and F tests
    meat: Array | None = None  # over sigma squared; None for the identity
    # Directions that one row or one cluster decides alone. Its residuals are 0 along them
    # whatever the noise, so a robust estimate cannot see their variance.
    blind: Array | None = None

    def is_blind(self, vectors: Array) -> Array:
        if self.blind is None:
            return np.zeros(len(vectors), bool)
        return np.asarray(norms(vectors @ self.blind) > 1e-6 * norms(vectors))

    def errors(self, vectors: Array) -> Array:
        """The standard error of each row's combination."""
        lengths = norms(vectors)
        if self.meat is None:
            return lengths * self.sigma
        unit = vectors / positive(lengths)[:, None]
        factors = np.sqrt(np.maximum(np.einsum("ij,ij->i", unit @ self.meat, unit), 0))
        return np.where(self.is_blind(vectors), np.nan, lengths * factors * self.sigma)

    def matrix(self, vectors: Array) -> Array:
        scaled = np.where(self.is_blind(vectors)[:, None], np.nan, vectors * self.sigma)
        return np.asarray((scaled if self.meat is None else scaled @ self.meat) @ scaled.T)

    def is_singular(self, directions: Array) -> bool:
        """Whether a joint test along these orthonormal columns has no covariance to use."""
        if self.meat is None or not self.sigma > 0 or not directions.shape[1]:
            return False
        if directions.shape[1] > self.df or self.is_blind(directions.T).any():
            return True
        return _is_singular(directions.T @ self.meat @ directions)

    def standardised(self, directions: Array, sizes: Array) -> Array:
        """Departures along orthonormal columns as independent t values, each given those before."""
        sizes = sizes / float(positive(self.sigma))
        if self.meat is None or not self.sigma > 0 or not len(sizes):
            return sizes
        if self.is_singular(directions):
            return sizes * np.nan
        return np.linalg.solve(np.linalg.cholesky(directions.T @ self.meat @ directions), sizes)


def _is_singular(matrix: Array) -> bool:
    return bool(lapack.dpstrf(matrix, tol=_SINGULAR * matrix.diagonal().max())[2] < len(matrix))


def covariance_of(model: Model) -> Covariance:
    solution, kind = model.solution, model.options.cov_type
    nobs, rank = solution.nobs, solution.rank
    sigma = solution.resid_norm / positive(nobs - rank) ** 0.5
    df = float(model.clusters - 1 if kind == "CR1" else positive(nobs - rank))
    if kind == "classical" or not sigma > 0 or not rank:
        return Covariance(sigma, df)
    if kind == "CR1":
        scores = model.source.reduce(partial(cluster_scores, solution, sigma, model.clusters))
        meat = scores.products(solution) * (model.clusters / df * (nobs - 1) / (nobs - rank))
        return Covariance(sigma, df, meat, _within_clusters(model) if _is_singular(meat) else None)
    meat, alone = model.source.reduce(partial(_row_meat, solution, sigma, kind), _merge_meats)
    return Covariance(sigma, df, meat, np.linalg.qr(alone.T)[0] if len(alone) else None)


def robust_weights(kind: str, resid: Array, leverage: Array, sums: Sums) -> Any:
    """What each row's squared residual counts for in the meat."""
    if kind in ("HC0", "HC1"):
        return resid * resid * (sums.nobs / sums.df_resid if kind == "HC1" else 1.0)
    return np.square(resid / (1 - leverage)) if kind == "HC3" else resid * resid / (1 - leverage)


def _row_meat(solution: Solution, sigma: float, kind: str, rows: Rows) -> tuple[Array, Array]:
    """The meat, and the rows of leverage 1, in the root's coordinates."""
    root, sums, slack = solution.parts.root, Sums.of(solution), solution.leverage_slack
    form, alone = QuadraticForm(root, solution, len(rows)), [np.empty((0, solution.rank))]

    def weigh(block: Block) -> Array:
        resid, weights = block_residuals(block, solution) / sigma, block.rows.weights
        leverage = leverages(block, form)
        counts = robust_weights(kind, resid if weights is None else resid * weights, leverage, sums)
        if leverage.max() > 1 - slack:
            chosen = leverage > 1 - slack
            counts[chosen] = 0.0
            alone.extend(one.dot(root.T).T for one in walk(block.rows.take(chosen), solution.basis))
        return np.asarray(counts)

    return _whitened_products(solution, weigh, rows), np.vstack(alone)


def _merge_meats(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return first[0] + second[0], np.vstack([first[1], second[1]])


def _whitened_products(solution: Solution, weigh: Callable[[Block], Array], rows: Rows) -> Array:
    root = solution.parts.root
    if solution.benign:
        return np.asarray(root.T @ weighted_products(rows, solution.basis, weigh) @ root)
    total = np.zeros((solution.rank,) * 2)
    for block in walk(rows, solution.basis, spare=solution.rank):
        whitened = block.dot(root.T) * np.sqrt(weigh(block))
        total += whitened @ whitened.T
    return total


def _within_clusters(model: Model) -> Array | None:
    """The directions whose fitted values lie within single clusters.

    Scaling each cluster by a number of its own keeps exactly those in the design's span.
    """
    solution, rng = model.solution, np.random.default_rng(0)
    escaped = np.zeros((solution.rank,) * 2)
    for _ in range(1 + min(math.ceil(solution.rank / (solution.nobs - solution.rank)), 50)):
        scales = rng.random(model.clusters)
        once, twice = model.source.reduce(partial(_scaled_products, solution, scales))
        escaped += twice - once @ once
    sizes, directions = np.linalg.eigh(escaped)
    blind = directions[:, sizes < solution.leverage_slack / 10]
    return blind if blind.size else None


def _scaled_products(solution: Solution, scales: Array, rows: Rows) -> Array:
    def weigh(power: int, block: Block) -> Array:
        scale, weights = scales[block.rows[CLUSTER]] ** power, block.rows.weights
        return np.asarray(scale if weights is None else scale * weights)

    return np.array([_whitened_products(solution, partial(weigh, power), rows) for power in (1, 2)])


def coefficient_errors(solution: Solution, covariance: Covariance) -> Array:
    if covariance.meat is None:
        errors = solution.unit_errors * covariance.sigma
    else:
        errors = covariance.errors(solution.real_root)
    if len(solution.parts.null):
        errors[~solution.parts.kept[: len(errors)]] = np.nan
    return errors
