"""A factor of `[X y]` as good as QR's, without writing out the dummies of large factors.

The dummies' own cross-products are sums of weights, which are safe to factor. The other
columns are cleared of the dummies row by row. If the first cross-products can also make them
roughly orthogonal, their cross-products are then safe; otherwise they go through QR.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack, solve_triangular

from pdreg.arrays import Array
from pdreg.linalg import blocks
from pdreg.linalg.blocks import walk
from pdreg.linalg.decompose import FEW_ROWS
from pdreg.linalg.factors import cholesky, triangle, upper_inverse
from pdreg.linalg.layout import Plan, ShiftedLayout
from pdreg.linalg.refine import precise_plan
from pdreg.linalg.summary import SufficientStats, factor, stacked_factor
from pdreg.linalg.threads import one_thread
from pdreg.rows import Rows, Source

_ROUGH_INFLATION = 1e13  # up to here, cross-products still give a digit or two


def careful_summary(source: Source, basis: ShiftedLayout, gram: SufficientStats) -> SufficientStats:
    """The summary as a factor, given the cross-products that were not good enough."""
    layout, products = basis.layout, gram.matrix
    plan = precise_plan(basis) if gram.nobs < FEW_ROWS else layout.plan(4, counts_only=True)
    if not np.isfinite(products).all() or not (plan.coded or gram.nobs >= FEW_ROWS):
        return source.reduce(partial(factor, basis=basis))
    dummies, upper = _factor_of_dummies(products, plan)
    rank, others = len(upper), plan.dense_at
    lead, inverse = dummies[:rank], upper_inverse(upper[:, :rank])
    along = inverse.T @ products[np.ix_(lead, others)]

    # Each row of `clearing` makes one of the other columns, less its fit on the dummies.
    clearing = np.zeros((len(others), layout.width))
    clearing[np.arange(len(others)), others], clearing[:, lead] = 1.0, -(inverse @ along).T
    rough = cholesky(products[np.ix_(others, others)] - along.T @ along)
    remainder = None
    if (
        rough
        and (np.square(rough[1]).sum(axis=1) * products.diagonal()[others]).max() < _ROUGH_INFLATION
    ):
        sums, own = _split(source.reduce(partial(_products, rough[1].T @ clearing, basis, plan)))
        missed = inverse.T @ sums[:, lead].T
        if second := cholesky(own - missed.T @ missed):
            with one_thread:
                undone = solve_triangular(rough[1], np.vstack([missed, second[0]]).T, trans="T").T
            along, remainder = along + undone[:rank], undone[rank:]
    if remainder is None:
        if rank:
            sums, _ = _split(source.reduce(partial(_products, clearing, basis, plan)))
            along = along + inverse.T @ sums[:, lead].T
            clearing[:, lead] = -(inverse @ along).T
        remainder = source.reduce(
            partial(
                stacked_factor, basis=basis, plan=plan, combinations=clearing if rank else None
            ),
            lambda first, second: triangle(np.vstack([first, second])),
        )
    matrix = np.zeros((rank + len(remainder), layout.width))
    matrix[:rank, dummies], matrix[:, others] = upper, np.vstack([along, remainder])
    return replace(gram, matrix=matrix, is_factor=True)


def _factor_of_dummies(products: Array, plan: Plan) -> tuple[Array, Array]:
    """The coded columns, independent ones first, and a factor with a row for each of those."""
    dummies = np.concatenate([np.empty(0, np.intp), *(piece.at for _, piece in plan.coded)])
    dummies = dummies[products.diagonal()[dummies] > 0]
    if not len(dummies):
        return dummies, np.empty((0, 0))
    lengths = np.sqrt(products.diagonal()[dummies])
    cosines = products[np.ix_(dummies, dummies)] / np.outer(lengths, lengths)
    if (whole := cholesky(cosines)) and whole[0].diagonal().min() > 1e-4:
        return dummies, whole[0] * lengths
    upper, pivots, rank, _ = lapack.dpstrf(cosines, tol=1e-11)
    return dummies[pivots - 1], np.triu(upper[:rank]) * lengths[pivots - 1]


def _products(combinations: Array, basis: ShiftedLayout, plan: Plan, rows: Rows) -> Array:
    """Each combination times the coded columns, and then times each combination."""
    count, width = combinations.shape
    total = np.zeros((count, width + count))
    for block in walk(rows, basis, plan, spare=count):
        values = block.dot(combinations)
        for part in block.coded:
            total[:, part.at] += part.sums(block.rows.weighted(values))
        total[:, width:] += blocks.products(block.rows.root_weighted(values))
    return total


def _split(products: Array) -> tuple[Array, Array]:
    return products[:, : -len(products)], products[:, -len(products) :]
