"""A root of `[X y]` as good as QR's, for when the cross-products were not good enough.

Plain QR would write out every dummy and is slow on many rows. So the root is made in two parts:

    R = [R_dummies, along; 0, remainder]

The dummies' own cross-products are sums of weights, whose Cholesky root is safe. The other
columns are cleared of the dummies row by row. If the first cross-products can also make them
roughly orthogonal, their new cross-products are safe too (CholeskyQR2: Fukaya and others, 2014);
otherwise they go through QR.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Floats, inner
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.batches import Batch
from pdreg.linalg.bordered import Bordered, InverseRoot
from pdreg.linalg.layout import Layout, Plan
from pdreg.linalg.products import row_products
from pdreg.linalg.refine import refinement_plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats, merged_roots, root_by_qr
from pdreg.linalg.triangular import cholesky, upper_inverse
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import Rows, Source


def careful_root(source: Source, shifted: ShiftedLayout, stats: SufficientStats) -> Bordered:
    """A root of the same statistics, given their cross-products."""
    has_many_rows = tuning.PROMISED_DIGITS.pays_at(float(stats.nobs))
    plan = refinement_plan(shifted)
    if has_many_rows:
        plan = shifted.layout.plan(tuning.CODED_IN_QR.least, factors_only=True)
    if not np.isfinite(stats.squares).all() or not (plan.coded or has_many_rows):
        return Bordered.of_root(source.reduce(partial(SufficientStats.as_root, shifted)).matrix)

    dummies, others = _root_of_dummies(stats, shifted.layout, plan), plan.dense_at
    products = stats.products_of(others)
    along = dummies.coordinates(products).T
    along, remainder = _by_second_cholesky(
        source, shifted, plan, dummies, along, products[:, others]
    ) or _after_clearing(source, shifted, plan, dummies, along)

    root = dummies.root
    padding = np.zeros((len(remainder), len(root.others)))
    root = root._replace(corner=np.vstack([root.corner, padding]))
    return root.with_columns(others, np.vstack([along, remainder]))


def _root_of_dummies(stats: SufficientStats, layout: Layout, plan: Plan) -> InverseRoot:
    """Of the coded columns that have rows, the independent ones first."""
    at = np.concatenate([np.empty(0, np.intp), *(block.at for _, block in plan.coded)])
    split = Bordered.of_products(stats, layout, at[stats.squares[at] > 0])
    lengths = np.sqrt(stats.squares[split.others])
    cosines = split.corner / np.outer(lengths, lengths)
    root, inverse = cholesky(cosines)
    if (root.diagonal() > tolerances.SUSPECT_DUMMY_PIVOT).all():
        return InverseRoot(split._replace(corner=root * lengths), inverse / lengths[:, None])
    root, pivots, rank, _ = lapack.dpstrf(cosines, tol=tolerances.ALIASED_DUMMY_PIVOT)
    if cosines.diagonal().max() <= tolerances.ALIASED_DUMMY_PIVOT:  # LAPACK keeps any first pivot
        rank = 0
    order = pivots - 1
    root = np.triu(root[:rank]) * lengths[order]
    split = split._replace(others=split.others[order], border=split.border[:, order], corner=root)
    return InverseRoot(split, upper_inverse(root[:, :rank]))


def _by_second_cholesky(
    source: Source,
    shifted: ShiftedLayout,
    plan: Plan,
    dummies: InverseRoot,
    along: Floats,
    products: Floats,
) -> tuple[Floats, Floats] | None:
    """`along` and `remainder`; None if the cross-products have no digit left to start from."""
    others, width = plan.dense_at, shifted.layout.width
    _, rough_inverse = cholesky(products - along.T @ along)
    inflations = inner(rough_inverse, rough_inverse) * products.diagonal()
    if not inflations.max() < tolerances.ROUGH_INFLATION:
        return None
    nearly_orthogonal = rough_inverse.T @ dummies.less_fits(others, dummies.slopes(along.T))
    sums = source.reduce(partial(_products_of_combinations, shifted, plan, nearly_orthogonal))
    missed = dummies.coordinates(sums[:, :width]).T
    second_root, _ = cholesky(sums[:, width:] - missed.T @ missed)
    if np.isnan(second_root).any():
        return None
    # Undo the inverse as it was rounded. Reversed, its triangle is solved without pivoting.
    undone = np.linalg.solve(rough_inverse.T[::-1, ::-1], np.vstack([missed, second_root]).T[::-1])
    undone = undone[::-1].T
    return along + undone[: len(along)], undone[len(along) :]


def _after_clearing(
    source: Source, shifted: ShiftedLayout, plan: Plan, dummies: InverseRoot, along: Floats
) -> tuple[Floats, Floats]:
    others, width = plan.dense_at, shifted.layout.width
    clearing = None
    if len(along):  # clear twice, for what cancellation leaves
        clearing = dummies.less_fits(others, dummies.slopes(along.T))
        sums = source.reduce(partial(_products_of_combinations, shifted, plan, clearing))
        along = along + dummies.coordinates(sums[:, :width]).T
        clearing = dummies.less_fits(others, dummies.slopes(along.T))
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
