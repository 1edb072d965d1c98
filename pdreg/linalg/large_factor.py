"""The factor whose levels are whitened coordinates of their own: see `bordered_rows.py`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.batches import Batch
from pdreg.linalg.bordered_products import BorderedProducts
from pdreg.linalg.bordered_rows import BorderedRows
from pdreg.linalg.layout import Cells, ColumnBlock, Layout
from pdreg.linalg.level_products import LevelMatrix
from pdreg.linalg.quadratic import SquaredLengths
from pdreg.linalg.sparse import Sparse, sparse_of
from pdreg.rows import Rows


@dataclass(frozen=True)
class LargeFactor:
    """Its *levels* are those that have a coordinate, which a reference or an empty one has not."""

    block: ColumnBlock
    columns: Ints  # each level's dummy: (L,)
    scales: Floats  # 1 over that dummy's length
    whitener: BorderedRows  # H: (width, rank)

    @classmethod
    def in_whitener(cls, layout: Layout, whitener: BorderedRows) -> LargeFactor:
        columns = np.flatnonzero(np.diff(whitener.levels.indptr))
        order = whitener.levels.indices.argsort()
        block = layout.blocks[layout.block_of[columns[0]]]
        return cls(block, columns[order], whitener.levels.data[order], whitener)

    @property
    def n_levels(self) -> int:
        return len(self.columns)

    @property
    def cells(self) -> Cells:
        assert self.block.cells is not None
        return self.block.cells

    @cached_property
    def by_cell(self) -> Sparse:
        """The levels' coordinates of a row in each cell: shape (cells, L)."""
        width = len(self.whitener)
        return self.cells.sparse_coding(self.block.at, width) @ self.whitener.levels

    @cached_property
    def own_cells(self) -> Ints:
        """Each level's cell: shape (L,)."""
        assert self.cells.picks is not None
        return self.cells.picks[self.block.at.searchsorted(self.columns)]

    def levels_of(self, rows: Rows) -> Ints:
        """Each fitted row's level; L if it has none."""
        level_of_cell = np.full(self.cells.count, self.n_levels)
        level_of_cell[self.own_cells] = np.arange(self.n_levels)
        return np.asarray(level_of_cell.take(self.cells.codes(rows)))

    def sums(self, rows: Rows, values: Floats) -> Floats:
        """Over the rows of each level: shape (k, rows) gives (k, L)."""
        levels = self.levels_of(rows)
        return np.array([np.bincount(levels, row, self.n_levels + 1)[:-1] for row in values])

    def sums_by(self, rows: Rows, values: Floats, labels: Ints, count: int) -> Sparse:
        """`sum(v z)` over each label's rows, in the levels' coordinates: shape (count, L)."""
        codes = self.cells.codes(rows)
        return sparse_of(values, labels, codes, (count, self.cells.count)) @ self.by_cell

    def added_by_cell(self, amounts: Floats, form: SquaredLengths) -> SquaredLengths:
        """A quadratic form with the amount of each row's cell added."""

        def of_batch(batch: Batch) -> Floats:
            return form.of_batch(batch) + amounts.take(self.cells.codes(batch.rows))

        return SquaredLengths(of_batch, form.spare)

    def products(
        self, weights: Floats, sums: Floats, corner: Floats, corner_sizes: Floats
    ) -> BorderedProducts:
        """`sum(v z z')`, from each level's `sum(v)` and `sum(v z2)`, and from `sum(v z2 z2')`."""
        levels = LevelMatrix.of_diagonal(weights * self.scales * self.scales)
        return BorderedProducts(levels, sums * self.scales[:, None], corner, corner_sizes)
