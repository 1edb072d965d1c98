"""Aliased columns in some of a stack's groups, such as a predictor that is constant in them.

The cross-products show the first column that may be aliased, and how the earlier ones would make
it. If the rows bear that out beyond doubt, the group is solved again without the column, and may
then show another. As in `by_qr.py`, what remains of the column is measured against its error.
"""

from dataclasses import replace

import numpy as np

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.linalg import tolerances
from pdreg.linalg.batches import Batch
from pdreg.linalg.decomposition import possible_error
from pdreg.linalg.layout import Layout
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky
from pdreg.linalg.walk import map_batches
from pdreg.rows import Rows


def first_aliased(rows: Rows, shifted: ShiftedLayout, stats: SufficientStats) -> Ints:
    """Each group's first column that earlier ones determine; -1 if none, or if in doubt."""
    layout = shifted.layout
    each, everything = np.arange(len(stats.matrix)), np.arange(layout.width)
    if layout.response < 2 or not _anchors_come_first(layout):
        return np.full(len(each), -1)
    root, inverse = cholesky(stats.matrix)
    squares = stats.squares
    is_clear = np.square(root.diagonal(0, -2, -1)) > squares / tolerances.ROUGH_INFLATION
    suspect = is_clear.argmin(axis=1)

    # Column j less its fit on the earlier ones, whose slopes are `inv(R[:j, :j]) R[:j, j]`.
    is_earlier = everything < suspect[:, None]
    along = np.where(is_earlier, root[each, :, suspect], 0.0)
    relation = -inner(np.where(is_earlier[:, None], inverse, 0.0), along[:, None])
    relation[each, suspect] = 1.0

    def length(batch: Batch) -> Floats:
        return norms(batch.rows.root_weighted(batch.dot(relation)))

    (remainder,) = map_batches(rows, shifted, length)
    of_smallest = replace(stats, nobs=float(np.min(stats.nobs)))
    noise = possible_error(of_smallest, shifted, np.sqrt(squares), everything)
    is_aliased = remainder <= tolerances.SURELY_ALIASED * inner(noise, np.abs(relation))
    return np.where(
        is_aliased & np.isfinite(noise).all(axis=1) & (suspect < layout.response), suspect, -1
    )


def _anchors_come_first(layout: Layout) -> bool:
    """If so, the first few shifted columns span what the real ones do, whatever the shifts."""
    anchors, columns = layout.anchors.amounts.nonzero()
    return bool((layout.anchors.at[anchors] < columns).all())


def without_column(layout: Layout, column: int) -> Layout:
    blocks = []
    for block in layout.design_blocks:
        is_kept, cells = block.at != column, block.cells
        if cells is not None and cells.picks is not None:
            cells = replace(cells, picks=cells.picks[is_kept])
        elif cells is not None:
            cells = replace(cells, matrix=cells.coding[is_kept])
        if len(at := block.at[is_kept]):
            blocks.append(replace(block, cells=cells, at=np.where(at > column, at - 1, at)))
    return Layout(blocks, layout.response_block)
