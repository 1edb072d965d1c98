"""The quick way to a decomposition: Cholesky's root of the cross-products.

It loses digits in proportion to the variance inflation, and cannot tell an aliased column from
a nearly aliased one. So its result comes with a verdict, which is the same for a single fit and
for each group of a stack.
"""

import numpy as np

from pdreg.arrays import Bools, Flags, Floats, Ints, as_column, inner
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.bordered import Bordered
from pdreg.linalg.decomposition import Decomposition, data_noise, placed, with_response
from pdreg.linalg.layout import Layout
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky


def by_cholesky(
    stats: SufficientStats,
    shifted: ShiftedLayout,
    columns: Ints | None = None,
    omitted: Ints | None = None,
) -> tuple[Decomposition, Flags]:
    """Regress the response on some columns, or on all; and say whether that is accurate.

    The response's column of `inv(R)` is `(-b, 1) / sqrt(RSS)`. A column's variance inflation is
    its squared length times the squared length of its row of `inv(R)`.
    """
    layout, products = shifted.layout, stats.matrix
    squares = products.diagonal(0, -2, -1)
    is_single, response = products.ndim == 2, layout.response
    is_kept = np.arange(layout.width) < response
    relations = np.empty((0, layout.width))
    if not is_single or (columns is None and omitted is None and _is_one_block(squares, layout)):
        rank = response
        root, inverse = cholesky(products)
    else:
        at = with_response(shifted, columns)
        is_left_out = is_empty_dummy(stats, layout)
        empty = at[is_left_out[at]]
        relations = np.zeros((len(empty), layout.width))
        relations[np.arange(len(empty)), empty] = tolerances.STRICT_RELATION
        if omitted is not None:
            is_left_out[omitted] = True
        at = at[~is_left_out[at]]
        squares = placed(squares[at], at, layout.width)
        is_kept &= placed(np.ones(len(at)), at, layout.width) > 0
        rank = int(np.count_nonzero(is_kept))
        split = Bordered.of_products(products, layout, at)
        corner, of_corner = cholesky(split.corner)
        root, inverse = split._replace(corner=corner).whole(), split.inverse(of_corner)
    resid_norm = root.item(rank, response) if is_single else root[:, rank, response]
    coef = inverse[..., rank] * as_column(-resid_norm)
    coef[..., response] = 0.0

    lengths = np.sqrt(squares)
    inverse_squares = inner(inverse, inverse)
    inflation = np.maximum.reduce(squares * inverse_squares * layout.inflation_weights, -1)
    limit = tuning.PROMISED_DIGITS.choose(
        stats.nobs, tolerances.SAFE_INFLATION, tolerances.CAREFUL_INFLATION
    )
    # What is left of a column after the others must be more than the data's rounding.
    noise = data_noise(shifted, lengths, stats.weight) + tolerances.UNDERFLOWING_LENGTH
    noise_share = inner(np.sqrt(inverse_squares), noise)
    is_accurate = (inflation <= limit) & (noise_share < 1 / tolerances.NOISE_ROUNDINGS)

    whitener = inverse[..., :rank]
    found = Decomposition(root, whitener, coef, resid_norm, lengths, is_kept, relations, inflation)
    return found, is_accurate


def is_empty_dummy(stats: SufficientStats, layout: Layout) -> Bools:
    """The dummy of a level without rows is aliased beyond doubt: shape (width,)."""
    is_empty: Bools = (stats.matrix.diagonal() == 0) & layout.has_cells
    return is_empty


def _is_one_block(squares: Floats, layout: Layout) -> bool:
    """Whether no dummies are to be left out or taken first."""
    if not layout.has_factors:
        return True
    return bool(squares.all()) and not tuning.DIAGONAL_FIRST.pays_at(len(layout.disjoint))
