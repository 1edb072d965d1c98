"""CR2: residuals are enlarged by just what fitting takes from them (Bell and McCaffrey, 2002).

    meat = sum(s s'),    s = Z'W inv(sqrt(B)) e over one cluster's rows

B is the covariance of that cluster's residuals if the errors are independent and alike, which is
R's clubSandwich's working model, with weights too. It is as large as the cluster squared, but
differs from the identity in only m directions:

    B = I - U C U'

Without weights U is Z, and C the identity. With them, `U = [Z  WZ]` and `C = [-Z'W²Z  I; I  0]`,
where `Z'W²Z` is over all rows. So `inv(sqrt(B)) U = U inv(sqrt(I - C U'U))`, and the m by m
products `U'U` are all that is needed. `satterthwaite.py` gives the degrees of freedom.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pdreg.arrays import EPS, Floats, norms, transposed
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.cluster_leverage import (
    AdjustedForLeverage,
    cluster_products,
    is_dominant,
    meat_of,
)
from pdreg.covariance.matrix import Covariance
from pdreg.covariance.satterthwaite import Satterthwaite
from pdreg.covariance.visible import visibility
from pdreg.linalg import Solution
from pdreg.rows import WEIGHT, Rows, Source


@dataclass(frozen=True)
class BiasReduced(AdjustedForLeverage):
    def adjusted(self, solution: Solution, source: Source) -> Covariance:
        visible = visibility(solution, source, [self.clustering]).visible
        whitening, sums = solution.whitening.along(visible), solution.sums
        size = whitening.size
        is_weighted = source.first(lambda rows: WEIGHT in rows.values)
        height = 2 * size if is_weighted else size  # m
        columns = partial(_columns, float(sums.weight / sums.nobs), float(sums.sigma))
        with_resid = cluster_products(
            solution, source, whitening, self.clustering, columns, height + 1
        )
        products, sums_of_resid = with_resid[:, :-1, :-1], with_resid[:, -1:, :-1]  # U'U, e'U

        last = slice(height - size, height)  # the columns of WZ
        variances = np.ascontiguousarray(products[:, last, last])
        core = np.eye(size)  # C
        if is_weighted:
            core = np.block([[-variances.sum(axis=0), core], [core, np.zeros_like(core)]])
        adjustments = _inverse_roots(products, core, solution.precision)[..., last]

        leverages = products[:, :size, last]
        dominant = is_dominant(leverages)
        meat, large = meat_of((sums_of_resid @ adjustments)[:, 0], dominant)
        covariance = self._of_meat(solution, meat, visible, large)
        has_df_to_spare = np.trace(leverages, axis1=1, axis2=2).max() < tolerances.SMALL_LEVERAGE
        return replace(
            covariance,
            satterthwaite=Satterthwaite(variances, products @ adjustments, core, dominant),
            is_regular=covariance.is_regular and bool(has_df_to_spare),
        )


def _columns(
    mean_weight: float, sigma: float, rows: Rows, whitened: Floats, resid: Floats
) -> Floats:
    """U and then the residuals over sigma, for weights whose mean is 1: shape (m + 1, rows)."""
    weights, copies = rows.copy_weights, rows.frequencies
    if weights is None:
        return np.vstack([whitened, resid / sigma])
    columns = np.vstack([whitened, whitened * (weights / mean_weight), resid / sigma])
    return np.asarray(columns * np.sqrt(mean_weight if copies is None else mean_weight * copies))


def _inverse_roots(products: Floats, core: Floats, precision: float) -> Floats:
    """`inv(sqrt(I - C P))` for each cluster's products P: shape (clusters, m, m)."""
    shrinkage = core @ products
    sizes = norms(shrinkage.reshape(len(products), -1))
    is_small = sizes <= min(tuning.SERIES_FOR_ROOTS.most, tolerances.SERIES_CONVERGES)
    if is_small.all():
        return _by_series(shrinkage, sizes.max())
    roots = np.empty_like(shrinkage)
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
    left = np.sqrt(np.maximum(1 - lost, precision))
    turned = transposed(directions) @ root
    scaled = turned / (left * (1 + left))[..., None]
    return np.asarray(np.eye(len(core)) + core @ transposed(turned) @ scaled)
