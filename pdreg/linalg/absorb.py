"""A factor of `[X y]` as good as QR's, without writing out the dummies of large factors.

The dummies' own cross-products are sums of weights, which are safe to factor. The other
columns are cleared of the dummies row by row, and only what is left of them goes through QR.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import cho_solve, lapack

from pdreg.linalg.blocks import walk
from pdreg.linalg.layout import Basis
from pdreg.linalg.refine import NARROW, precise_plan
from pdreg.linalg.summary import Summary, cross_products, factor, stacked_factor, triangle
from pdreg.rows import Array, Rows, Source


def careful_summary(source: Source, basis: Basis, gram: Summary | None = None) -> Summary:
    """The summary as a factor. `gram` saves a pass, if the cross-products are at hand."""
    plan = precise_plan(basis)
    if not plan.coded:
        return source.reduce(partial(factor, basis=basis))
    gram = gram or source.reduce(partial(cross_products, basis=basis))
    dummies = np.concatenate([piece.at for _, piece in plan.coded])
    dummies = dummies[gram.matrix.diagonal()[dummies] > 0]
    lengths = np.sqrt(gram.matrix.diagonal()[dummies])
    cosines = gram.matrix[np.ix_(dummies, dummies)] / np.outer(lengths, lengths)
    upper, pivots, rank, _ = lapack.dpstrf(cosines, tol=1e-11)
    dummies, upper = dummies[pivots - 1], np.triu(upper[:rank]) * lengths[pivots - 1]
    lead, independent = (upper[:, :rank], False), dummies[:rank]

    # Each row of `clearing` makes one of the other columns, less its fit on the dummies.
    clearing = np.zeros((len(plan.dense_at), basis.layout.width))
    clearing[np.arange(len(clearing)), plan.dense_at] = 1.0
    clearing[:, independent] = -cho_solve(lead, gram.matrix[np.ix_(independent, plan.dense_at)]).T
    missed = source.reduce(partial(_products_with, clearing, basis))
    clearing[:, independent] -= cho_solve(lead, missed[:, independent].T).T
    remainder = source.reduce(
        partial(stacked_factor, basis=basis, columns=lambda b: b.dot(clearing), narrow=NARROW),
        lambda first, second: triangle(np.vstack([first, second])),
    )
    matrix = np.zeros((rank + len(remainder), basis.layout.width))
    matrix[:rank, dummies] = upper
    matrix[:rank, plan.dense_at] = -upper[:, :rank] @ clearing[:, independent].T
    matrix[rank:, plan.dense_at] = remainder
    return replace(gram, matrix=matrix, is_factor=True)


def _products_with(combinations: Array, basis: Basis, rows: Rows) -> Array:
    total = np.zeros(combinations.shape)
    for block in walk(rows, basis, precise_plan(basis)):
        values, weights = block.dot(combinations), block.rows.weights
        total += block.sums(values if weights is None else values * weights)
    return total
