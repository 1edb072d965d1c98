"""CR2: residuals are enlarged by just what fitting takes from them (Bell and McCaffrey, 2002).

    meat = sum(s s'),    s = Z'W inv(sqrt(B)) e over one cluster's rows

B is the covariance of that cluster's residuals if the errors are independent and alike, which is
R's clubSandwich's working model, with weights too. It is as large as the cluster squared, but
differs from the identity in only m directions:

    B = I - U C U'

Without weights U is Z, and C the identity. With them, `U = [Z  WZ]` and `C = [-Z'W²Z  I; I  0]`,
where `Z'W²Z` is over all rows. So `inv(sqrt(B)) U = U inv(sqrt(I - C U'U))`, and the m by m
products `U'U` are all that is needed. So is any root R of those, with `F = inv(sqrt(I - R C R'))`
in the place of `inv(sqrt(B))`. `satterthwaite.py` gives the degrees of freedom.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
lazy from scipy import sparse

from pdreg.arrays import EPS, Floats, inner, norms, transposed
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.cluster_leverage import AdjustedForLeverage, is_dominant
from pdreg.covariance.matrix import Covariance
from pdreg.covariance.rooted import RootedSatterthwaite
from pdreg.covariance.satterthwaite import Satterthwaite
from pdreg.linalg import RootStack, Scaling, Solution, Sparse
from pdreg.rows import WEIGHT, Rows, Source


@dataclass(frozen=True)
class BiasReduced(AdjustedForLeverage):
    def scaling(self, solution: Solution, source: Source) -> Scaling:
        is_weighted = source.first(lambda rows: WEIGHT in rows.values)
        mean_weight = float(solution.sums.weight / solution.sums.nobs)
        return Scaling(2 if is_weighted else 1, partial(_scales, mean_weight))

    def of_products(
        self, solution: Solution, products: Floats, visible: Floats | None
    ) -> Covariance:
        products, sums_of_resid = products[..., :-1], products[:, None, :, -1]  # U'U, e'U
        size, height = solution.rank if visible is None else visible.shape[1], products.shape[1]
        last = slice(height - size, height)  # the columns of WZ
        variances = np.ascontiguousarray(products[:, last, last])
        core = np.eye(size)  # C
        if height > size:
            core = np.block([[-variances.sum(axis=0), core], [core, np.zeros_like(core)]])
        adjustments = _inverse_roots(products, core, solution.precision)[..., last]

        traces = np.trace(products[:, :size, last], axis1=1, axis2=2)
        df = Satterthwaite(variances, products @ adjustments, core, is_dominant(traces))
        return self._with_df(solution, (sums_of_resid @ adjustments)[:, 0], traces, df, visible)

    def of_roots(
        self,
        solution: Solution,
        stacks: Iterable[RootStack],
        visible: Floats | None,
        within: Floats | None,
    ) -> Covariance:
        stacks = list(stacks)
        is_weighted = stacks[0].columns.shape[2] == 2
        variance = _sum_of_variances(stacks) if is_weighted else None  # Z'W²Z
        scores, traces = np.empty((self.count, stacks[0].size)), np.empty(self.count)
        adjusted: list[Floats] = []
        for stack in stacks:
            plain, weighted = stack.columns[:, :, 0], stack.columns[:, :, -1]  # (g, r, c) each
            enlarging = _enlarging(_shrinkage(stack, variance), solution.precision)  # F
            flat = stack.columns.reshape(*stack.resid.shape, -1)
            adjusted.append((enlarging @ flat).reshape(stack.columns.shape))
            own = (stack.resid[:, None] @ adjusted[-1][:, :, -1])[:, 0]
            scores[stack.clusters] = stack.scattered(own)
            traces[stack.clusters] = inner(plain, weighted).sum(axis=1)

        total, core = _sparse_core(variance, stacks[0].size)
        df = RootedSatterthwaite(stacks, adjusted, total, core, is_dominant(traces), within)
        scores = scores if within is None else scores @ within
        return self._with_df(solution, scores, traces, df, visible)

    def numbers_for_products(self, solution: Solution, source: Source, size: int) -> float:
        """Roots have the same limit, since the degrees of freedom are saved written out."""
        return self.count * float(self.scaling(solution, source).scalings * size + 1) ** 2

    def _with_df(
        self,
        solution: Solution,
        scores: Floats,
        leverage_traces: Floats,
        df: Satterthwaite | RootedSatterthwaite,
        visible: Floats | None,
    ) -> Covariance:
        covariance = self._of_scores(solution, scores, df.is_dominant, visible)
        has_df_to_spare = bool(leverage_traces.max() < tolerances.SMALL_LEVERAGE)
        is_regular = covariance.is_regular and has_df_to_spare
        return replace(covariance, satterthwaite=df, is_regular=is_regular)


def _scales(mean_weight: float, rows: Rows) -> Floats | None:
    """What makes Z and WZ of the whitened rows, for weights whose mean is 1: shape (2, rows)."""
    weights, copies = rows.copy_weights, rows.frequencies
    if weights is None:
        return None
    scales = np.vstack([np.ones(len(weights)), weights / mean_weight])
    return np.asarray(scales * np.sqrt(mean_weight if copies is None else mean_weight * copies))


# From each cluster's products.


def _inverse_roots(products: Floats, core: Floats, precision: float) -> Floats:
    """`inv(sqrt(I - C P))` for each cluster's products P: shape (clusters, m, m)."""
    shrinkage = core @ products
    sizes = norms(shrinkage.reshape(len(products), -1))
    is_small = sizes <= min(tuning.SERIES_FOR_ROOTS.most, tolerances.SERIES_CONVERGES)
    if is_small.all():
        return _by_series(shrinkage, sizes.max())
    roots: Floats = np.empty_like(shrinkage)
    roots[is_small] = _by_series(shrinkage[is_small], sizes[is_small].max(initial=0))
    roots[~is_small] = _by_eigenvalues(products[~is_small], core, precision)
    return roots


def _by_series(shrinkage: Floats, largest: float) -> Floats:
    """`inv(sqrt(I - X)) = I + X/2 (I + 3X/4 (I + 5X/6 (...)))`, for X of at most this size."""
    terms = int(np.log(EPS) / np.log(max(largest, EPS)))
    identity = np.eye(shrinkage.shape[-1])
    total = identity + shrinkage * (1 - 0.5 / terms)
    for term in range(terms - 1, 0, -1):
        total = shrinkage @ total
        total *= 1 - 0.5 / term
        total += identity
    return total


def _by_eigenvalues(products: Floats, core: Floats, precision: float) -> Floats:
    """With `P = R'R`, it is `I + C R' f(R C R') R`, where `f(x) = (1 / sqrt(1 - x) - 1) / x`."""
    squares, axes = np.linalg.eigh(products)
    root = np.sqrt(np.maximum(squares, 0))[..., None] * transposed(axes)
    lost, directions = np.linalg.eigh(root @ core @ transposed(root))
    turned = transposed(directions) @ root
    scaled = turned / _divisor(lost, precision)[..., None]
    return np.asarray(np.eye(len(core)) + core @ transposed(turned) @ scaled)


# From each cluster's root. `variance` is Z'W²Z, with a row and column for padding, or None.


def _sum_of_variances(stacks: list[RootStack]) -> Floats:
    size = stacks[0].size + 1
    total = np.zeros(size * size)
    for stack in stacks:
        weighted = stack.columns[:, :, -1]
        places = stack.at[:, :, None] * size + stack.at[:, None]
        np.add.at(total, places.ravel(), (transposed(weighted) @ weighted).ravel())
    return total.reshape(size, size)


def _shrinkage(stack: RootStack, variance: Floats | None) -> Floats:
    """`R C R'`: shape (g, r, r)."""
    plain, weighted = stack.columns[:, :, 0], stack.columns[:, :, -1]
    if variance is None:
        return np.asarray(plain @ transposed(plain))
    own_variance = variance[stack.at[:, :, None], stack.at[:, None]]
    half = (weighted - plain @ own_variance / 2) @ transposed(plain)
    return np.asarray(half + transposed(half))


def _enlarging(shrinkage: Floats, precision: float) -> Floats:
    """`inv(sqrt(I - X)) = I + X f(X)` for symmetric X, with `f` as above."""
    lost, directions = np.linalg.eigh(shrinkage)
    scaled = directions * (lost / _divisor(lost, precision))[:, None]
    return np.asarray(np.eye(lost.shape[1]) + scaled @ transposed(directions))


def _divisor(lost: Floats, precision: float) -> Floats:
    """`1 / f(x)`, in a form that does not cancel."""
    left = np.sqrt(np.maximum(1 - lost, precision))
    return np.asarray(left * (1 + left))


def _sparse_core(variance: Floats | None, size: int) -> tuple[Sparse, Sparse]:
    """Z'W²Z and C. Beside a large factor, they are 0 between most levels."""
    identity = sparse.csr_array(sparse.identity(size))
    if variance is None:
        return identity, identity
    total = sparse.csr_array(np.asarray(variance[:-1, :-1], np.float64))
    blocks: list[list[Sparse | None]] = [[-total, identity], [identity, None]]
    return total, sparse.csr_array(sparse.bmat(blocks))
