"""A root of `[X y]` as good as QR's, for when the cross-products were not good enough.

Plain QR would write out every dummy and is slow on many rows. So the root is made in two parts:

    R = [R_dummies, along; 0, remainder]

The dummies' own cross-products are sums of weights, whose Cholesky root is safe. The other
columns are cleared of the dummies row by row. If the first cross-products can also make them
roughly orthogonal, their new cross-products are safe too (CholeskyQR2: Fukaya and others, 2014);
otherwise they go through QR.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Floats, Ints, inner
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.batches import Batch
from pdreg.linalg.layout import Plan
from pdreg.linalg.products import row_products
from pdreg.linalg.refine import refinement_plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats, merged_roots, root_by_qr
from pdreg.linalg.triangular import cholesky, upper_inverse
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import Rows, Source


class _Dummies(NamedTuple):
    at: Ints  # the coded columns that have rows, the independent ones first
    root: Floats  # (independent ones, all of them)
    whitener: Floats  # the inverse of the root's leading triangle

    @property
    def independent(self) -> Ints:
        return self.at[: len(self.root)]

    def coordinates(self, products: Floats) -> Floats:
        """Some columns in the root's directions, from their products: (k, width) to (rank, k)."""
        return self.whitener.T @ products[:, self.independent].T

    def clearing(self, others: Ints, along: Floats, width: int) -> Floats:
        """The combinations that make each other column less its fit on the dummies."""
        combinations = np.zeros((len(others), width))
        combinations[np.arange(len(others)), others] = 1.0
        combinations[:, self.independent] = -(self.whitener @ along).T
        return combinations


def careful_root(source: Source, shifted: ShiftedLayout, stats: SufficientStats) -> SufficientStats:
    """The same statistics as a root, given their cross-products."""
    products, width = stats.matrix, shifted.layout.width
    has_many_rows = tuning.PROMISED_DIGITS.pays_at(float(stats.nobs))
    plan = refinement_plan(shifted)
    if has_many_rows:
        plan = shifted.layout.plan(tuning.CODED_IN_QR.least, factors_only=True)
    if not np.isfinite(products).all() or not (plan.coded or has_many_rows):
        return source.reduce(partial(SufficientStats.as_root, shifted))

    dummies, others = _root_of_dummies(products, plan), plan.dense_at
    along = dummies.coordinates(products[others])
    along, remainder = _by_second_cholesky(
        source, shifted, plan, dummies, along, products
    ) or _after_clearing(source, shifted, plan, dummies, along)
    root = np.zeros((len(along) + len(remainder), width))
    root[: len(along), dummies.at] = dummies.root
    root[:, others] = np.vstack([along, remainder])
    return replace(stats, matrix=root, is_root=True)


def _root_of_dummies(products: Floats, plan: Plan) -> _Dummies:
    at = np.concatenate([np.empty(0, np.intp), *(block.at for _, block in plan.coded)])
    at = at[products.diagonal()[at] > 0]
    lengths = np.sqrt(products.diagonal()[at])
    cosines = products[np.ix_(at, at)] / np.outer(lengths, lengths)
    root, inverse = cholesky(cosines)
    if (root.diagonal() > tolerances.SUSPECT_DUMMY_PIVOT).all():
        return _Dummies(at, root * lengths, inverse / lengths[:, None])
    root, pivots, rank, _ = lapack.dpstrf(cosines, tol=tolerances.ALIASED_DUMMY_PIVOT)
    order = pivots - 1
    root = np.triu(root[:rank]) * lengths[order]
    return _Dummies(at[order], root, upper_inverse(root[:, :rank]))


def _by_second_cholesky(
    source: Source,
    shifted: ShiftedLayout,
    plan: Plan,
    dummies: _Dummies,
    along: Floats,
    products: Floats,
) -> tuple[Floats, Floats] | None:
    """`along` and `remainder`; None if the cross-products have no digit left to start from."""
    others, width = plan.dense_at, shifted.layout.width
    _, rough_inverse = cholesky(products[np.ix_(others, others)] - along.T @ along)
    inflations = inner(rough_inverse, rough_inverse) * products.diagonal()[others]
    if not inflations.max() < tolerances.ROUGH_INFLATION:
        return None
    nearly_orthogonal = rough_inverse.T @ dummies.clearing(others, along, width)
    sums = source.reduce(partial(_products_of_combinations, shifted, plan, nearly_orthogonal))
    missed = dummies.coordinates(sums[:, :width])
    second_root, _ = cholesky(sums[:, width:] - missed.T @ missed)
    if np.isnan(second_root).any():
        return None
    # Undo the inverse as it was rounded. Reversed, its triangle is solved without pivoting.
    undone = np.linalg.solve(rough_inverse.T[::-1, ::-1], np.vstack([missed, second_root]).T[::-1])
    undone = undone[::-1].T
    return along + undone[: len(along)], undone[len(along) :]


def _after_clearing(
    source: Source, shifted: ShiftedLayout, plan: Plan, dummies: _Dummies, along: Floats
) -> tuple[Floats, Floats]:
    others, width = plan.dense_at, shifted.layout.width
    clearing = None
    if len(along):  # clear twice, for what cancellation leaves
        clearing = dummies.clearing(others, along, width)
        sums = source.reduce(partial(_products_of_combinations, shifted, plan, clearing))
        along = along + dummies.coordinates(sums[:, :width])
        clearing = dummies.clearing(others, along, width)
    return along, source.reduce(partial(root_by_qr, shifted, plan, clearing), merged_roots)


def _products_of_combinations(
    shifted: ShiftedLayout, plan: Plan, combinations: Floats, rows: Rows
) -> Floats:
    """Each combination times the coded columns, and then times each other: (k, width + k)."""
    count, width = combinations.shape

    def summarise(run: Iterable[Batch]) -> Floats:
        total = np.zeros((count, width + count))
        for batch in run:
            values = batch.dot(combinations)
            for block in batch.coded:
                total[:, block.at] += block.sums(batch.rows.weighted(values))
            total[:, width:] += row_products(batch.rows.root_weighted(values))
        return total

    totals = summarise_runs(rows, shifted, summarise, plan, count, count * (width + count))
    return sum(totals[1:], totals[0])
