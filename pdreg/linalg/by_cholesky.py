"""The quick way to a decomposition: Cholesky's root of the cross-products.

It loses digits in proportion to the variance inflation, and cannot tell an aliased column from
a nearly aliased one. So its result comes with a verdict, which is the same for a single fit and
for each group of a stack.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Flags, Floats, Ints, Numbers, as_column, inner
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.bordered import Bordered, InverseRoot
from pdreg.linalg.bordered_rows import BorderedRows, Vectors
from pdreg.linalg.decomposition import (
    Decomposition,
    data_noise,
    is_empty_dummy,
    placed,
    with_response,
)
from pdreg.linalg.layout import Layout
from pdreg.linalg.relations import Relations
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky


def by_cholesky(stats: SufficientStats, shifted: ShiftedLayout) -> tuple[Decomposition, Flags]:
    """Regress the response on all the columns, in a fit or a stack; and say if it is accurate."""
    layout = shifted.layout
    root, inverse = cholesky(stats.matrix)
    squares = stats.squares
    inflation, is_accurate = _verdict(stats, shifted, squares, inner(inverse, inverse))
    is_kept = np.arange(layout.width) < layout.response
    relations = Relations.of_empty(layout.width)
    found = _regression(layout, root, inverse, squares, is_kept, relations, inflation)
    return found, is_accurate


def accurate_cholesky(
    stats: SufficientStats, shifted: ShiftedLayout, columns: Ints | None
) -> Decomposition | None:
    """One fit's regression on some columns, or on all; None unless that is accurate."""
    if columns is None and _is_one_block(stats, shifted.layout):
        found, is_accurate = by_cholesky(stats, shifted)
        return found if is_accurate else None
    root = CholeskyRoot.if_accurate(stats, shifted, with_response(shifted, columns))
    return None if root is None else root.regression(shifted.layout)


class CholeskyRoot(NamedTuple):
    """That of some columns and the response, before it is written out."""

    inverse: InverseRoot
    squares: Floats  # (width,): of those columns' lengths
    empty: Ints  # the dummies that were left out for want of rows
    inflation: Numbers

    @classmethod
    def if_accurate(
        cls, stats: SufficientStats, shifted: ShiftedLayout, at: Ints
    ) -> CholeskyRoot | None:
        layout = shifted.layout
        is_empty = is_empty_dummy(shifted, stats.squares)[at]
        empty, at = at[is_empty], at[~is_empty]
        if len(at) > stats.nobs:
            return None
        split = Bordered.of_products(stats, layout, at)
        corner, of_corner = cholesky(split.corner)
        if np.isnan(corner.diagonal()).any():
            return None
        inverse = InverseRoot(split._replace(corner=corner), of_corner)
        squares = placed(stats.squares[at], at, layout.width)
        inflation, is_accurate = _verdict(stats, shifted, squares, inverse.row_squares())
        return cls(inverse, squares, empty, inflation) if is_accurate else None

    def regression(self, layout: Layout) -> Decomposition:
        is_kept = np.zeros(layout.width, bool)
        is_kept[self.inverse.columns] = True
        is_kept[layout.response :] = False
        relations = Relations.of_empty(layout.width, self.empty)
        root, inverse = self.inverse.root, self.inverse.rows()
        return _regression(layout, root, inverse, self.squares, is_kept, relations, self.inflation)


def _is_one_block(stats: SufficientStats, layout: Layout) -> bool:
    """Whether no dummies are to be left out or taken first."""
    if not layout.has_factors:
        return True
    has_large_factor = tuning.DIAGONAL_FIRST.pays_at(len(layout.disjoint))
    return bool(stats.squares.all()) and not has_large_factor


def _verdict(
    stats: SufficientStats, shifted: ShiftedLayout, squares: Floats, inverse_squares: Floats
) -> tuple[Numbers, Flags]:
    """The largest variance inflation, and whether the root is accurate.

    A column's inflation is its squared length times the squared length of its row of `inv(R)`.
    """
    inflation = np.maximum.reduce(squares * inverse_squares * shifted.layout.inflation_weights, -1)
    limit = tuning.PROMISED_DIGITS.choose(
        stats.nobs, tolerances.SAFE_INFLATION, tolerances.CAREFUL_INFLATION
    )
    # What is left of a column after the others must be more than the data's rounding.
    noise = data_noise(shifted, np.sqrt(squares), stats.weight) + tolerances.UNDERFLOWING_LENGTH
    noise_share = inner(np.sqrt(inverse_squares), noise)
    return inflation, (inflation <= limit) & (noise_share < 1 / tolerances.NOISE_ROUNDINGS)


def _regression(
    layout: Layout,
    root: Floats | Bordered,
    inverse: Vectors,
    squares: Floats,
    is_kept: Bools,
    relations: Relations,
    inflation: Numbers,
) -> Decomposition:
    """The response's column of `inv(R)` is `(-b, 1) / sqrt(RSS)`."""
    rank, response = int(np.count_nonzero(is_kept)), layout.response
    resid_norm: Numbers
    whitener: Vectors
    if isinstance(root, Bordered):
        resid_norm = root.corner.item(rank - len(root.dummies), rank - len(root.dummies))
    else:
        resid_norm = root.item(rank, response) if root.ndim == 2 else root[:, rank, response]
    if isinstance(inverse, BorderedRows):
        size = rank - inverse.n_levels
        whitener, last = (
            BorderedRows(inverse.levels, inverse.border[:, :size]),
            inverse.border[:, size],
        )
    else:
        whitener, last = inverse[..., :rank], inverse[..., rank]
    coef = last * as_column(-resid_norm)
    coef[..., response] = 0.0
    lengths = np.sqrt(squares)
    return Decomposition(root, whitener, coef, resid_norm, lengths, is_kept, relations, inflation)
