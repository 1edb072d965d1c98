"""`X'WX`, summed over batches.

Dense columns are multiplied by BLAS. For a coded block, sums by cell take the place of products:
a dummy times a column is that column's sum in the dummy's cell.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.batches import Batch, usual_plan
from pdreg.linalg.layout import Cells, Plan, cell_codes
from pdreg.linalg.products import row_products
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import ColumnKey, Rows

Weigh = Callable[[Batch], Floats | None]  # each row's weight; None for 1
Put = Callable[[Ints, Ints, Floats], None]  # takes entries of a symmetric matrix, with their places


def weighted_products(rows: Rows, shifted: ShiftedLayout, weigh: Weigh, spare: int = 0) -> Floats:
    """`sum(w x x')` over the rows of the shifted `[X y]`: shape (..., width, width)."""
    plan, dense, write = _sums(rows, shifted, weigh, spare)
    if plan.in_order:
        return dense
    width = shifted.layout.width
    matrix = np.zeros((*dense.shape[:-2], width, width))
    matrix[..., plan.dense_at[:, None], plan.dense_at] = dense
    write(partial(_mirror, matrix))
    return matrix


class ArrowProducts(NamedTuple):
    """`X'WX` without the zeros that lie between the dummies of `Layout.disjoint`."""

    diagonal: Floats  # (width,)
    others: Ints  # the columns that are not those dummies
    columns: Floats  # theirs: (width, others)

    def rows(self, at: Ints) -> Floats:
        """Shape (at, width)."""
        rows = np.zeros((len(at), len(self.diagonal)))
        rows[np.arange(len(at)), at] = self.diagonal[at]
        rows[:, self.others] = self.columns[at]
        is_other = np.isin(at, self.others)
        rows[is_other] = self.columns[:, self.others.searchsorted(at[is_other])].T
        return rows

    def whole(self) -> Floats:
        return self.rows(np.arange(len(self.diagonal)))

    def take(self, at: Ints) -> ArrowProducts:
        """Those of some of the columns."""
        others = np.flatnonzero(np.isin(at, self.others))
        columns = self.columns[np.ix_(at, self.others.searchsorted(at[others]))]
        return ArrowProducts(self.diagonal[at], others, columns)

    def merged(self, other: ArrowProducts) -> ArrowProducts:
        """Of two sets of rows."""
        diagonal, columns = self.diagonal + other.diagonal, self.columns + other.columns
        return ArrowProducts(diagonal, self.others, columns)

    def dot(self, matrix: Floats) -> Floats:
        """`X'WX A`: shape (width, k) gives (width, k)."""
        product: Floats = self.columns @ matrix[self.others] + self.diagonal[:, None] * matrix
        product[self.others] = self.columns.T @ matrix
        return product


def arrow_products(
    rows: Rows, shifted: ShiftedLayout, weigh: Weigh, spare: int = 0
) -> ArrowProducts:
    """`weighted_products`, at a cost that does not grow with the square of the levels."""
    plan, dense, write = _sums(rows, shifted, weigh, spare)
    width = shifted.layout.width
    others = np.delete(np.arange(width), shifted.layout.disjoint)
    place = np.full(width, -1)
    place[others] = np.arange(len(others))
    found = ArrowProducts(np.zeros(width), others, np.zeros((width, len(others))))

    def put(down: Ints, across: Ints, values: Floats) -> None:
        down, across = np.broadcast_arrays(down, across)
        is_diagonal = down == across
        found.diagonal[down[is_diagonal]] = values[is_diagonal]
        for rows_at, columns_at in (down, place[across]), (across, place[down]):
            is_held = columns_at >= 0
            found.columns[rows_at[is_held], columns_at[is_held]] = values[is_held]

    put(plan.dense_at[:, None], plan.dense_at, dense)
    write(put)
    return found


def _sums(
    rows: Rows, shifted: ShiftedLayout, weigh: Weigh, spare: int
) -> tuple[Plan, Floats, Callable[[Put], None]]:
    """The dense columns' products, and a function that hands out those of the coded blocks."""
    plan = usual_plan(shifted, len(rows))
    tables = _CellTables(plan) if plan.coded else None
    height = len(plan.dense_at)
    size = height * height + (tables.size if tables else 0)
    summarise = partial(_sum_of_run, height, tables, weigh)
    totals, *later = summarise_runs(rows, shifted, summarise, plan, spare, size)
    for run in later:
        for total, addition in zip(totals, run, strict=True):
            total += addition
    dense, *by_cell = totals
    return plan, dense, partial(tables.write, by_cell) if tables else lambda put: None


def _sum_of_run(
    height: int, tables: _CellTables | None, weigh: Weigh, run: Iterable[Batch]
) -> list[Floats]:
    """The dense columns' products, then the tables by cell."""
    dense = None
    by_cell = tables.zeros() if tables else []
    for batch in run:
        weights = weigh(batch)
        if tables:
            tables.add(by_cell, batch, weights)
        if weights is not None:
            batch.dense *= np.sqrt(weights)[..., None, :]
        products = row_products(batch.dense)
        dense = products if dense is None else np.add(dense, products, out=dense)
    return [np.zeros((height, height)) if dense is None else dense, *by_cell]


class _CellTables:
    """The sums by cell from which the products of coded blocks follow.

    There is a table for each block with the dense columns, and then one for each pair of blocks.
    """

    def __init__(self, plan: Plan) -> None:
        self._dense_at = plan.dense_at
        self._blocks = [(block.at, block.cells) for _, block in plan.coded if block.cells]
        self._pairs = [
            (first, second, _joint_sizes(self._blocks[first][1], self._blocks[second][1]))
            for first, second in combinations_with_replacement(range(len(self._blocks)), 2)
        ]
        self._shapes = [
            *((len(plan.dense_at), cells.count) for _, cells in self._blocks),
            *((math.prod(sizes.values()),) for _, _, sizes in self._pairs),
        ]
        self.size = sum(map(math.prod, self._shapes))

    def zeros(self) -> list[Floats]:
        return [np.zeros(shape) for shape in self._shapes]

    def add(self, tables: Sequence[Floats], batch: Batch, weights: Floats | None) -> None:
        weighted = batch.coded
        if weights is not None:
            weighted = [block._replace(multiplier=block.times(weights)) for block in weighted]
        for block, table in zip(weighted, tables, strict=False):
            table += block.cell_sums(batch.dense)
        for (first, second, sizes), table in zip(self._pairs, tables[len(weighted) :], strict=True):
            codes = cell_codes(batch.rows, list(sizes), list(sizes.values()))
            amounts = weighted[first].multiplier
            if (multiplier := batch.coded[second].multiplier) is not None:
                amounts = weighted[first].times(multiplier)
            np.add.at(table, codes, 1.0 if amounts is None else amounts)

    def write(self, tables: Sequence[Floats], put: Put) -> None:
        for (at, cells), table in zip(self._blocks, tables, strict=False):
            put(self._dense_at[:, None], at, cells.to_columns(table))
        pair_tables = tables[len(self._blocks) :]
        for (first, second, sizes), table in zip(self._pairs, pair_tables, strict=True):
            _write_pair(put, self._blocks[first], self._blocks[second], sizes, table)


def _joint_sizes(first: Cells, second: Cells) -> dict[ColumnKey, int]:
    """The factors of both, each once, with their numbers of levels."""
    return dict(zip(first.keys + second.keys, first.sizes + second.sizes, strict=True))


def _write_pair(
    put: Put,
    first: tuple[Ints, Cells],
    second: tuple[Ints, Cells],
    sizes: dict[ColumnKey, int],
    table: Floats,
) -> None:
    """Two blocks' products, from the sums in the cells of all their factors together."""
    filled = np.flatnonzero(table)
    levels = np.unravel_index(filled, tuple(sizes.values()), order="F")
    level_of = dict(zip(sizes, levels, strict=True))

    def own_cells(cells: Cells) -> Ints:
        return np.ravel_multi_index([level_of[key] for key in cells.keys], cells.sizes, order="F")

    first_at, first_cells = first
    second_at, second_cells = second
    if first_cells.picks is None or second_cells.picks is None:
        by_cell = np.zeros((first_cells.count, second_cells.count))
        by_cell[own_cells(first_cells), own_cells(second_cells)] = table[filled]
        by_column = first_cells.to_columns(second_cells.to_columns(by_cell).T)
        put(second_at[:, None], first_at, by_column)
        return
    down = first_cells.dummy_of_each(first_at)[own_cells(first_cells)]
    across = second_cells.dummy_of_each(second_at)[own_cells(second_cells)]
    has_both = (down >= 0) & (across >= 0)
    put(down[has_both], across[has_both], table[filled][has_both])


def _mirror(matrix: Floats, down: Ints, across: Ints, values: Floats) -> None:
    matrix[down, across] = matrix[across, down] = values
