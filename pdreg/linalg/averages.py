"""Sums of rows of the design, and what a fit says of them.

A prediction is linear in its row, so the mean of many predictions is that of their mean row. That
row `l` has the estimate `l'b` and the whitened vector `H'l`, however many rows it came from.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, as_column, transposed
from pdreg.linalg.batches import Batch, dense_plan, usual_plan
from pdreg.linalg.layout import ColumnBlock, Layout, Plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import Solution
from pdreg.linalg.walk import map_batches
from pdreg.rows import ColumnKey, Rows

_TYPICAL_SAMPLE = 100  # rows, whose median is near enough to the rest to spare their digits


class Combinations(NamedTuple):
    estimates: Floats  # (k,)
    vectors: Floats  # (k, rank)
    is_estimable: Bools  # (k,)


def columns_with(layout: Layout, variables: Collection[str]) -> Bools:
    """The columns that any of these variables is a part of: shape (width,)."""
    is_part = np.zeros(layout.width, bool)
    for block in layout.design_blocks:
        keys = (*block.numbers, *(block.cells.keys if block.cells else ()))
        is_part[block.at] = any(key.name in variables for key in keys)
    return is_part


def column_sums(
    shifted: ShiftedLayout, rows: Rows, is_wanted: Bools, labels: Ints | None = None, count: int = 1
) -> Floats:
    """`sum(w x)` over each label's rows, in the wanted blocks and else 0: shape (count, width)."""
    plan = _for_some(usual_plan(shifted, len(rows)), is_wanted)

    def of_batch(batch: Batch) -> Floats:
        weights = batch.rows.weighted(np.ones(len(batch.rows)))
        if labels is None:
            return batch.sums(weights[None])
        return batch.sums_by(weights, labels[batch.span], count)

    total = np.zeros((count, shifted.width))
    if is_wanted.any():
        for sums in map_batches(rows, shifted.with_effects(None), of_batch, plan):
            total[:, is_wanted] += sums[:, is_wanted]
    return total


def column_sums_at(
    shifted: ShiftedLayout,
    rows: Rows,
    points: Rows,
    is_wanted: Bools,
    labels: Ints | None = None,
    count: int = 1,
) -> Floats:
    """`column_sums` with each point's values put in every row: shape (points, count, width).

    A block's number is a point's part `c` times a row's part `x`, and its cell is the sum of two
    such parts. So one reading of the rows serves every point. With `x0` a typical x,

        sum(w (c x - shift)) = (c x0 - shift) sum(w) + c sum(w (x - x0))
    """
    total = np.zeros((len(points), count, shifted.width))
    for block, shift in zip(shifted.layout.design_blocks, shifted.shifts.tolist(), strict=False):
        if not (len(rows) and len(block.at) and is_wanted[block.at[0]]):
            continue
        size = 1 if block.cells is None else block.cells.count
        c, point_cells = _part_of(block, points, points.values)
        x, row_cells = _part_of(block, rows, rows.values.keys() - points.values.keys())
        places = row_cells if labels is None else labels * size + row_cells
        weights = np.bincount(places, rows.weights, count * size).reshape(count, size)
        x0 = np.median(x[:: len(x) // _TYPICAL_SAMPLE + 1])
        moments = np.bincount(places, rows.weighted(x - x0), count * size).reshape(count, size)
        occur = np.flatnonzero(weights.any(axis=0))

        c = c[:, None, None]
        sums = (c * x0 - shift) * weights[:, occur].T + c * moments[:, occur].T
        _place(block, point_cells[:, None] + occur, sums, total)
    return total


def _place(block: ColumnBlock, cells: Ints, sums: Floats, out: Floats) -> None:
    """From each point's sums in some cells, (points, any, count), to (points, count, width)."""
    points = np.broadcast_to(np.arange(len(cells))[:, None], cells.shape)
    if block.cells is None:
        out[..., block.at] = transposed(sums)
    elif block.cells.picks is None:
        by_cell = np.zeros((*out.shape[:2], block.cells.count))
        by_cell[points, :, cells] = sums
        out[..., block.at] = block.cells.to_columns(by_cell)
    else:
        columns = block.cells.dummy_of_each(block.at)
        has_dummy = columns[cells] >= 0
        out[points[has_dummy], :, columns[cells[has_dummy]]] = sums[has_dummy]


def _part_of(block: ColumnBlock, rows: Rows, keys: Collection[ColumnKey]) -> tuple[Floats, Ints]:
    """Each row's product and cell, were the block's other numbers 1 and its other codes 0."""
    product, cells, stride = np.ones(len(rows)), np.zeros(len(rows), np.intp), np.intp(1)
    for key in block.numbers:
        if key in keys:
            product *= rows[key]
    if block.cells is not None:
        for key, size in zip(block.cells.keys, block.cells.sizes, strict=True):
            if key in keys:
                cells += stride * rows[key].astype(np.intp)
            stride *= size
    return product, cells


def design_rows(shifted: ShiftedLayout, rows: Rows, is_wanted: Bools | None = None) -> Floats:
    """The rows written out, in all or some of the blocks: shape (width, rows)."""
    plan = dense_plan(shifted.layout)
    if is_wanted is not None:
        plan = _for_some(plan, is_wanted)
    matrix = np.zeros((shifted.width, len(rows)))

    def fill(batch: Batch) -> None:
        matrix[plan.dense_at, batch.span] = batch.dense

    if plan.dense:
        map_batches(rows, shifted.with_effects(None), fill, plan)
    return matrix


def _for_some(plan: Plan, is_wanted: Bools) -> Plan:
    dense, dense_at = [], list[int]()
    for number, block, _ in plan.dense:
        if is_wanted[block.at[0]]:
            dense.append((number, block, len(dense_at)))
            dense_at += block.at.tolist()
    coded = [(number, block) for number, block in plan.coded if is_wanted[block.at[0]]]
    return Plan(dense, coded, np.array(dense_at, np.intp), in_order=False)


def of_differences(solution: Solution, matrix: Floats, steps: Floats | float = 1.0) -> Combinations:
    """Each is a difference between mean rows, or a derivative of one: shape (k, width).

    A derivative is estimable if the change over its step is. `steps` has shape (k,).
    """
    vectors = solution.whitening.of_written_rows(matrix)
    is_estimable = solution.is_estimable(matrix * as_column(steps))
    return Combinations(matrix @ solution.predictor.coef, vectors, is_estimable)


def of_means(solution: Solution, matrix: Floats) -> Combinations:
    """Each is a mean row, and has the mean of the fitted rows' absorbed effects, if any."""
    shifted = solution.predictor.shifted
    base = shifted.response_shift
    if shifted.effects is not None:
        matrix, base = matrix - shifted.effects.means, solution.response_mean
    found = of_differences(solution, matrix)
    return found._replace(estimates=found.estimates + base)
