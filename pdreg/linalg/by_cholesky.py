"""The quick way to a decomposition: Cholesky's root of the cross-products.

It loses digits in proportion to the variance inflation, and cannot tell an aliased column from
a nearly aliased one. So its result comes with a verdict, which is the same for a single fit and
for each group of a stack.
"""

import numpy as np

from pdreg.arrays import Bools, Flags, Floats, Ints, as_column, inner
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.decomposition import Decomposition, data_noise, placed, with_response
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky


def by_cholesky(
    stats: SufficientStats, shifted: ShiftedLayout, columns: Ints | None = None
) -> tuple[Decomposition, Flags]:
    """Regress the response on some columns, or on all; and say whether that is accurate."""
    layout = shifted.layout
    is_stack = stats.matrix.ndim > 2
    if columns is None and (is_stack or not layout.has_factors or stats.matrix.diagonal().all()):
        return _decompose(stats, shifted, slice(None), layout.response)

    # The dummy of a level without rows is aliased beyond doubt, and needs no QR to tell.
    at = with_response(shifted, columns)
    is_empty = (stats.matrix.diagonal()[at] == 0) & layout.has_cells[at]
    empty, at = at[is_empty], at[~is_empty]
    rank = int(np.count_nonzero(at < layout.response))
    found, is_accurate = _decompose(stats.take(at), shifted, at, rank)
    is_kept = np.zeros(layout.width, bool)
    is_kept[at[:rank]] = True
    relations = np.zeros((len(empty), layout.width))
    relations[np.arange(len(empty)), empty] = tolerances.STRICT_RELATION
    whole = Decomposition(
        root=placed(found.root.T, at, layout.width).T,
        whitener=placed(found.whitener, at, layout.width),
        coef=placed(found.coef, at, layout.width),
        resid_norm=found.resid_norm,
        lengths=placed(found.lengths, at, layout.width),
        is_kept=is_kept,
        relations=relations,
        inflation=found.inflation,
    )
    return whole, is_accurate


def _decompose(
    stats: SufficientStats, shifted: ShiftedLayout, at: Ints | slice, rank: int
) -> tuple[Decomposition, Flags]:
    """For the columns `at` alone, of which the response comes after the first `rank`.

    The response's column of `inv(R)` is `(-b, 1) / sqrt(RSS)`. A column's variance inflation is
    its squared length times the squared length of its row of `inv(R)`.
    """
    layout, products = shifted.layout, stats.matrix
    is_single = products.ndim == 2
    if is_single and layout.has_factors and tuning.DIAGONAL_FIRST.pays_at(len(layout.disjoint)):
        is_dummy = np.isin(np.arange(layout.width)[at], layout.disjoint)
        root, inverse = _cholesky_after_diagonal(products, is_dummy)
    else:
        root, inverse = cholesky(products)
    resid_norm = root.item(rank, rank) if is_single else root[:, rank, rank]
    coef = inverse[..., rank] * as_column(-resid_norm)
    coef[..., rank] = 0.0

    squares = products.diagonal(0, -2, -1)
    lengths = np.sqrt(squares)
    inverse_squares = inner(inverse, inverse)
    inflation = np.maximum.reduce(squares * inverse_squares * layout.inflation_weights[at], -1)
    limit = tuning.PROMISED_DIGITS.choose(
        stats.nobs, tolerances.SAFE_INFLATION, tolerances.CAREFUL_INFLATION
    )
    # What is left of a column after the others must be more than the data's rounding.
    noise = data_noise(shifted, lengths, stats.weight, at) + tolerances.UNDERFLOWING_LENGTH
    noise_share = inner(np.sqrt(inverse_squares), noise)
    is_accurate = (inflation <= limit) & (noise_share < 1 / tolerances.NOISE_ROUNDINGS)

    width = lengths.shape[-1]
    is_kept = np.arange(width) < rank
    relations = np.empty((0, width))
    whitener = inverse[..., :rank]
    found = Decomposition(root, whitener, coef, resid_norm, lengths, is_kept, relations, inflation)
    return found, is_accurate


def _cholesky_after_diagonal(products: Floats, is_dummy: Bools) -> tuple[Floats, Floats]:
    """A root and its inverse, taking first the dummies, whose own products D are diagonal.

    [D B; B' C] has the root [sqrt(D), B / sqrt(D); 0, chol(C - B' inv(D) B)].
    """
    dummies, others = np.flatnonzero(is_dummy), np.flatnonzero(~is_dummy)
    count = len(dummies)
    lengths = np.sqrt(products.diagonal()[dummies])
    border = products[np.ix_(others, dummies)].T / lengths[:, None]
    corner, corner_inverse = cholesky(products[np.ix_(others, others)] - border.T @ border)

    root = np.zeros(products.shape)
    root[np.arange(count), dummies] = lengths
    root[:count, others] = border
    root[count:, others] = corner

    inverse = np.zeros(products.shape)
    inverse[dummies, np.arange(count)] = 1 / lengths
    inverse[dummies, count:] = -border @ corner_inverse / lengths[:, None]
    inverse[others, count:] = corner_inverse
    return root, inverse
