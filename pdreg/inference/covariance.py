"""The covariance of the coefficients: classical, heteroskedasticity-robust, or clustered.

It is held in the coordinates of the solution's root, in which the classical covariance is
sigma squared times the identity. A linear combination of coefficients is a vector there.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pdreg.arrays import Array
from pdreg.inference.clusters import across_clusters, beyond_cluster_effects
from pdreg.inference.statistics import Sums, positive
from pdreg.linalg.blocks import Block, walk
from pdreg.linalg.decompose import norms
from pdreg.linalg.evaluate import Leverage, whitened_products
from pdreg.linalg.factors import cholesky
from pdreg.linalg.scores import cluster_scores
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.rows import Rows

BLIND_SHARE = 1e-10  # of a vector's squared length: under this, it lies within the visible


@dataclass(slots=True)
class Covariance:
    """Along a direction that one row or cluster decides alone, its residuals are 0 whatever the
    noise. A robust estimate is blind there, and covers only the directions that are `visible`.
    """

    sigma: float
    df: float  # of t and F tests
    meat: Array | None = None  # of the visible directions, over sigma squared; None if classical
    visible: Array | None = None  # orthonormal columns; None if all directions are

    def seen(self, vectors: Array) -> Array:
        """Each row in the meat's coordinates; NaN if it reaches where the estimate is blind."""
        if self.visible is None:
            return vectors
        seen: Array = vectors @ self.visible
        seen[np.square(norms(seen) / norms(vectors)) < 1 - BLIND_SHARE] = np.nan
        return seen

    def errors(self, vectors: Array) -> Array:
        """The standard error of each row's combination."""
        lengths = norms(vectors)
        if self.meat is None:
            return lengths * self.sigma
        unit = self.seen(vectors) / positive(lengths)[:, None]
        variances = np.einsum("ij,ij->i", unit @ self.meat, unit) if self.meat.size else np.nan
        return np.asarray(lengths * np.sqrt(np.maximum(variances, 0)) * self.sigma)

    def matrix(self, vectors: Array) -> Array:
        scaled = self.seen(vectors) * self.sigma
        return np.asarray((scaled if self.meat is None else scaled @ self.meat) @ scaled.T)

    def standardised(self, directions: Array, sizes: Array) -> Array:
        """Departures along orthonormal columns as independent t values, each given those before."""
        sizes = sizes / float(positive(self.sigma))
        if self.meat is None or not len(sizes):
            return sizes
        if len(sizes) <= min(self.df, len(self.meat)):
            seen = self.seen(directions.T)
            if (inverse := inverse_root(seen @ self.meat @ seen.T)) is not None:
                return np.asarray(sizes @ inverse)
        return sizes * np.nan


def inverse_root(meat: Array) -> Array | None:
    """The inverse of a covariance's Cholesky factor; None if it is singular."""
    factors = cholesky(meat) if meat.size else None
    if (
        factors is None
        or not np.square(factors[1]).sum(axis=1).max() * meat.diagonal().max() < 1e11
    ):
        return None
    return factors[1]


def covariance_of(model: Model) -> Covariance:
    solution, kind = model.solution, model.options.cov_type
    nobs, rank = solution.nobs, solution.rank
    sigma = Sums(nobs, rank, solution.resid_norm).sigma
    df = float(model.clusters - 1 if kind == "CR1" else positive(nobs - rank))
    if kind == "classical" or not sigma > 0 or not rank:
        return Covariance(sigma, df)
    if kind == "CR1":
        visible = beyond_cluster_effects(model)
        root = solution.parts.root if visible is None else solution.parts.root @ visible
        scores = model.source.reduce(partial(cluster_scores, solution, root, sigma, model.clusters))
        meat = scores.products(solution, root) * (model.clusters / df * (nobs - 1) / (nobs - rank))
        rest = across_clusters(model, root) if meat.size and inverse_root(meat) is None else None
    else:
        meat, alone = model.source.reduce(partial(_row_meat, solution, sigma, kind), _merge_meats)
        visible = None
        rest = np.linalg.qr(alone.T, "complete")[0][:, len(alone) :] if len(alone) else None
    if rest is None:
        return Covariance(sigma, df, meat, visible)
    return Covariance(sigma, df, rest.T @ meat @ rest, rest if visible is None else visible @ rest)


def robust_weights(kind: str, resid: Array, leverage: Array, sums: Sums) -> Any:
    """What each row's squared residual counts for in the meat."""
    if kind in ("HC0", "HC1"):
        return resid * resid * (sums.nobs / sums.df_resid if kind == "HC1" else 1.0)
    return np.square(resid / (1 - leverage)) if kind == "HC3" else resid * resid / (1 - leverage)


def _row_meat(solution: Solution, sigma: float, kind: str, rows: Rows) -> tuple[Array, Array]:
    """The meat, and the rows of leverage 1, in the root's coordinates."""
    root, sums, slack = solution.parts.root, Sums.of(solution), solution.leverage_slack
    measure, alone = Leverage(solution, len(rows)), [np.empty((0, solution.rank))]

    def weigh(block: Block) -> Array:
        resid, leverage = measure(block)
        counts = robust_weights(kind, block.rows.weighted(resid / sigma), leverage, sums)
        if leverage.max() > 1 - slack:
            chosen = leverage > 1 - slack
            counts[chosen] = 0.0
            alone.extend(one.dot(root.T).T for one in walk(block.rows.take(chosen), solution.basis))
        return np.asarray(counts)

    return whitened_products(solution, root, weigh, rows), np.concatenate(alone)


def _merge_meats(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return first[0] + second[0], np.vstack([first[1], second[1]])


def coefficient_errors(solution: Solution, covariance: Covariance) -> Array:
    if covariance.meat is None:
        errors = solution.unit_errors * covariance.sigma
    else:
        errors = covariance.errors(solution.real_root)
    if len(solution.parts.null):
        errors[~solution.parts.kept[: len(errors)]] = np.nan
    return errors
