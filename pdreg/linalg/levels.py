"""Levels that the fitted rows did not have.

Such a level has no effect of its own. It takes the mean of the seen levels' effects, weighted by
their shares of the rows, and so does each cell that it is part of. Predictions are linear in the
design, so that is also the mean of the predictions for those levels.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
lazy from scipy.sparse import kron

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg.batches import build
from pdreg.linalg.layout import Cells, Layout
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sparse import Sparse, sparse_of
from pdreg.rows import ColumnKey, Rows

# The fitted rows at each level of each factor. It may list levels beyond the design's, with 0 rows.
LevelCounts = Mapping[ColumnKey, Ints]


@dataclass(frozen=True, eq=False)
class _AveragedCells(Cells):
    """Cells to predict with. Nothing can be fitted to them."""

    fitted: Cells
    counts: tuple[Ints, ...]

    @cached_property
    def coding(self) -> Floats:
        return self.to_cells(np.eye(len(self.fitted.coding)))

    def sparse_coding(self, at: Ints, width: int) -> Sparse:
        by_factor = list(map(_averaging, self.counts, self.fitted.sizes, strict=True))
        by_cell = reduce(lambda earlier, later: kron(later, earlier, format="csr"), by_factor)
        return by_cell @ self.fitted.sparse_coding(at, width)

    def to_cells(self, coef: Floats) -> Floats:
        leading = coef.shape[:-1]
        # An axis for each factor, the first one last.
        table = self.fitted.to_cells(coef).reshape(*leading, *self.fitted.sizes[::-1])
        for axis, counts in enumerate(self.counts, 1):
            table = np.moveaxis(table, -axis, -1)
            levels = table.shape[-1]
            mean = table @ (counts[:levels] / counts.sum())
            filled = np.empty((*table.shape[:-1], len(counts)))
            filled[..., :levels] = table
            filled[..., counts == 0] = mean[..., None]
            table = np.moveaxis(filled, -1, -axis)
        return table.reshape(*leading, self.count)


def _averaging(counts: Ints, levels: int) -> Sparse:
    """Each level as a mixture of the design's: shape (counts, levels)."""
    seen, unseen = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    shares = counts[seen] / counts.sum()
    return sparse_of(
        np.concatenate([np.ones(len(seen)), np.tile(shares, len(unseen))]),
        np.concatenate([seen, unseen.repeat(len(seen))]),
        np.tile(seen, 1 + len(unseen)),
        (len(counts), levels),
    )


def averaging_unseen(shifted: ShiftedLayout, counts: LevelCounts) -> ShiftedLayout:
    """The same columns, for rows that may have levels whose count is 0."""
    blocks = []
    for block in shifted.layout.blocks:
        if block.cells is not None:
            sizes = zip(block.cells.keys, block.cells.sizes, strict=True)
            own = tuple(counts.get(key, np.ones(size, int)) for key, size in sizes)
            if not all(count.all() for count in own):
                cells = _AveragedCells(
                    block.cells.keys, tuple(map(len, own)), None, None, block.cells, own
                )
                block = replace(block, cells=cells)
        blocks.append(block)
    return ShiftedLayout(shifted.layout.with_blocks(blocks), shifted.shifts, shifted.effects)


def held_out_rows(shifted: ShiftedLayout, rows: Rows, counts: LevelCounts) -> Floats:
    """Some of the fitted rows, written out: shape (rows, width).

    Each is as the fit without it would read it: a level whose count is 1 is unseen there.
    """
    batch = build(rows, shifted, shifted.layout.plan(0))
    matrix = np.empty((len(rows), shifted.width), order="F")  # it is filled by columns
    matrix[:, batch.plan.dense_at] = batch.dense.T
    for block in batch.coded:
        sizes = zip(block.cells.keys, block.cells.sizes, strict=True)
        shares, *later = (_level_shares(rows[key], size, counts.get(key)) for key, size in sizes)
        for slower in later:
            shares = (slower[:, :, None] * shares[:, None, :]).reshape(len(rows), -1)
        matrix[:, block.at] = block.times(block.cells.to_columns(shares).T).T
    return matrix


def _level_shares(codes: Ints, size: int, counts: Ints | None) -> Floats:
    """1 at each row's own level or, if it is alone there, the others' shares: (rows, size)."""
    if counts is None:
        is_alone, shares = np.zeros(len(codes), bool), np.zeros((size, len(codes))).T
    else:
        is_alone = counts[codes] == 1
        shares = np.outer(counts / (counts.sum() - 1), is_alone).T
    shares[np.arange(len(codes)), codes] = ~is_alone
    return shares


def columns_of_new_references(layout: Layout, counts: LevelCounts) -> Bools | None:
    """The columns that a fit to rows with these counts would not have, though they have rows.

    If a factor's reference level is absent, its first seen level takes that place and loses its
    dummies. None if a factor that lacks levels has other contrasts: all its columns then change.
    """
    lacking = {key for key, count in counts.items() if not count.all()}
    is_gone = np.zeros(layout.response, bool)
    for block in layout.design_blocks:
        cells = block.cells
        if cells is None or not lacking.intersection(cells.keys):
            continue
        if cells.picks is None:
            return None
        marked = np.unravel_index(cells.picks, cells.sizes, order="F")
        for key, levels in zip(cells.keys, marked, strict=True):
            if key in lacking:
                references = np.delete(counts[key], levels)
                if len(references) and not references.any():
                    is_gone[block.at[levels == np.flatnonzero(counts[key])[0]]] = True
    return is_gone


def recoding_levels(layout: Layout, factor: ColumnKey, size: int) -> Bools:
    """The levels without which a factor would be coded otherwise: shape (size,).

    Those are its reference or, under other contrasts than dummies, all.
    """
    is_recoding = np.zeros(size, bool)
    for cells in (block.cells for block in layout.design_blocks):
        if cells is not None and factor in cells.keys:
            has_dummy = np.zeros(size, bool)
            if cells.picks is not None:
                marked = np.unravel_index(cells.picks, cells.sizes, order="F")
                has_dummy[marked[cells.keys.index(factor)]] = True
            is_recoding |= ~has_dummy
    return is_recoding


def factors_in(layout: Layout, columns: Ints) -> set[ColumnKey]:
    """The factors that these columns code."""
    blocks = [layout.blocks[number] for number in np.unique(layout.block_of[columns])]
    return {key for block in blocks if block.cells for key in block.cells.keys}


def factors_only_in_slopes(layout: Layout, columns: Ints) -> set[ColumnKey]:
    """Those of them that always multiply a number."""
    if not any(block.cells and block.numbers for block in layout.design_blocks):
        return set()
    is_pure = np.array([not block.numbers for block in layout.blocks])[layout.block_of[columns]]
    return factors_in(layout, columns) - factors_in(layout, columns[is_pure])
