"""A batch: some rows of the shifted `[X y]`, built in a buffer that stays in cache.

It is held transposed, so that each column is contiguous. A factor with many levels stays a
vector of codes, and then costs per row and not per level.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, Numbers
from pdreg.linalg import tuning
from pdreg.linalg.layout import Cells, ColumnBlock, Layout, Plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.rows import Rows


class CodedBlock(NamedTuple):
    """A block in one batch: each row's cell, and the number that multiplies its coding."""

    at: Ints
    cells: Cells
    codes: Ints
    multiplier: Floats | None

    def times(self, values: Floats) -> Floats:
        return values if self.multiplier is None else values * self.multiplier

    def cell_sums(self, values: Floats) -> Floats:
        """Sums over the rows of each cell: shape (k, rows) gives (k, cells)."""
        count = self.cells.count
        return np.array([np.bincount(self.codes, self.times(row), count) for row in values])

    def sums(self, values: Floats) -> Floats:
        """`values @ X` for its own columns: shape (k, rows) gives (k, columns)."""
        return self.cells.to_columns(self.cell_sums(values))


@dataclass(slots=True)
class Batch:
    """Outside the solver, only `rows` and `span` are of use. The next batch overwrites this one."""

    rows: Rows
    span: slice  # its place among the rows walked
    plan: Plan
    width: int
    dense: Floats  # (..., the plan's dense columns, rows)
    coded: list[CodedBlock]

    def dot(self, coef: Floats) -> Floats:
        """`X b` for each b: shape (..., width) gives (..., rows)."""
        if coef.ndim == 2 and self.dense.ndim == 3:  # one b for each group of a stack
            return self.dot(coef[:, None])[:, 0]
        total: Floats = (coef if self.plan.in_order else coef[..., self.plan.dense_at]) @ self.dense
        for block in self.coded:
            by_cell = block.cells.to_cells(coef[..., block.at])
            total += block.times(by_cell.take(block.codes, axis=-1))
        return total

    def sums(self, values: Floats) -> Floats:
        """`values @ X`: shape (k, rows) gives (k, width)."""
        sums = np.empty((len(values), self.width))
        sums[:, self.plan.dense_at] = np.dot(values, self.dense.T)
        for block in self.coded:
            sums[:, block.at] = block.sums(values)
        return sums

    def sums_by(self, weights: Floats, labels: Ints, count: int) -> Floats:
        """`weights @ X` over the rows of each label: shape (count, width)."""
        sums = np.empty((count, self.width))
        for column, values in zip(self.plan.dense_at.tolist(), self.dense, strict=True):
            sums[:, column] = np.bincount(labels, weights * values, count)
        for block in self.coded:
            cells = block.cells.count
            by_cell = np.bincount(labels * cells + block.codes, block.times(weights), count * cells)
            sums[:, block.at] = block.cells.to_columns(by_cell.reshape(count, cells).astype(float))
        return sums


def usual_plan(shifted: ShiftedLayout, rows: float) -> Plan:
    """The plan that is quickest on so many rows. A stack of groups has no coded blocks."""
    if shifted.shifts.ndim > 1:
        return dense_plan(shifted.layout)
    fewest = tuning.CODED_FACTORS.least
    if tuning.CODED_ON_MANY_ROWS.pays_at(rows):
        fewest = min(fewest, tuning.FEWEST_CODED_ON_MANY_ROWS)
    return shifted.layout.plan(fewest)


def dense_plan(layout: Layout) -> Plan:
    return layout.plan(math.inf)


def batches(
    rows: Rows, shifted: ShiftedLayout, plan: Plan, spare: int = 0, start: int = 0
) -> Iterator[Batch]:
    """The rows in batches, shorter if the caller makes `spare` more numbers for each row.

    Their spans count from `start`.
    """
    height = len(plan.dense_at)
    step = max(tuning.BATCH_NUMBERS // max(height + spare, 1), tuning.SHORTEST_BATCH)
    count = math.ceil(len(rows) / min(step, tuning.BATCH_ROWS))
    step = math.ceil(len(rows) / count)
    buffer = np.empty(height * step)
    for span, part in rows.chunks(step):
        batch = build(part, shifted, plan, buffer[: height * len(part)].reshape(height, len(part)))
        batch.span = slice(start + span.start, start + span.stop)
        yield batch


def build(rows: Rows, shifted: ShiftedLayout, plan: Plan, dense: Floats | None = None) -> Batch:
    """All these rows as one batch. For a stack, each of their values has shape (groups, rows)."""
    is_stack = shifted.shifts.ndim > 1
    shifts = shifted.shifts.T[..., None] if is_stack else shifted.shifts.tolist()
    shape = (*shifted.shifts.shape[:-1], len(rows))
    if dense is None:
        dense = np.empty((len(plan.dense_at), *shape))
    for number, block, first in plan.dense:
        if block.cells is not None:
            out = dense[first : first + len(block.at)]
            block.cells.coding.take(block.cells.codes(rows), axis=1, out=out, mode="clip")
            if block.numbers:
                out *= _shifted_product(rows, block, shifts[number], np.empty(shape))
        elif block.numbers:
            _shifted_product(rows, block, shifts[number], dense[first])
        else:
            dense[first] = 1.0
    if shifted.effects is not None:  # but not from the last column, the constant
        shifted.effects.subtract(rows, plan.dense_at[:-1], dense)
    coded = [_coded(rows, block, shifts[number]) for number, block in plan.coded]
    if is_stack:
        dense = dense.swapaxes(0, 1)
    return Batch(rows, slice(0, shape[-1]), plan, shifted.layout.width, dense, coded)


def _coded(rows: Rows, block: ColumnBlock, shift: Numbers) -> CodedBlock:
    assert block.cells is not None
    multiplier = None
    if block.numbers:
        multiplier = _shifted_product(rows, block, shift, np.empty(len(rows)))
    return CodedBlock(block.at, block.cells, block.cells.codes(rows), multiplier)


def _shifted_product(rows: Rows, block: ColumnBlock, shift: Numbers, out: Floats) -> Floats:
    """The product of the block's numbers, less the shift, in float64 whatever their types."""
    product = rows.values[block.numbers[0]][rows.at]
    for key in block.numbers[1:]:
        product = np.multiply(product, rows[key], out, dtype=float)
    np.subtract(product, shift, out, dtype=float)
    return out
