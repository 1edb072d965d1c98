"""Blocks of the shifted design matrix, built one at a time in a buffer that stays in cache.

A factor with many levels stays a vector of codes, so that it costs per row and not per level.
"""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.layout import Cells, ColumnBlock, Layout, Plan, ShiftedLayout, cell_codes
from pdreg.linalg.threads import one_thread
from pdreg.progress import Progress
from pdreg.rows import Rows

# Under 2**14 rows, for the exact sums in `refine`; no power of two, which makes cache lines clash.
BLOCK_ROWS = 16_000
_BLOCK_NUMBERS = 400_000
_FEWEST_ROWS = 2_000
NARROW = 64  # columns


class CodedPiece(NamedTuple):
    """A piece in one block: each row's cell, and the number that multiplies its coding."""

    at: Array
    cells: Cells
    codes: Array
    multiplier: Array | None

    def times(self, values: Array) -> Array:
        return values if self.multiplier is None else values * self.multiplier

    def cell_sums(self, values: Array) -> Array:
        return np.array(
            [np.bincount(self.codes, self.times(row), self.cells.count) for row in values]
        )

    def sums(self, values: Array) -> Array:
        """Each of its columns times each row of `values`, summed over the block."""
        return self.cells.to_columns(self.cell_sums(values))


@dataclass(slots=True)
class Block:
    """Some rows of `[X y]`, transposed. The next block of the walk overwrites it."""

    span: slice  # its place among the rows walked
    rows: Rows
    plan: Plan
    width: int
    dense: Array
    coded: list[CodedPiece]

    def dot(self, coef: Array) -> Array:
        """Each row times the coefficients, which lie along the last axis."""
        total: Array = (coef if self.plan.in_order else coef[..., self.plan.dense_at]) @ self.dense
        for part in self.coded:
            total += part.times(part.cells.to_cells(coef[..., part.at]).take(part.codes, axis=-1))
        return total

    def sums(self, values: Array) -> Array:
        """Each column times each row of `values`, summed over the block's rows."""
        sums = np.empty((len(values), self.width))
        sums[:, self.plan.dense_at] = values @ self.dense.T
        for part in self.coded:
            sums[:, part.at] = part.sums(values)
        return sums


def is_thin(matrix: Array) -> bool:
    """Whether BLAS is quicker by vectors than by matrices, which it packs in tiles of 4 rows."""
    return len(matrix) < 16 and len(matrix) % 4 > 0 and matrix.shape[1] >= 6_000


def products(matrix: Array) -> Array:
    """The product of each pair of rows."""
    if not is_thin(matrix):
        return np.asarray(matrix @ matrix.T)
    pairs = np.empty((len(matrix),) * 2)
    for place, row in enumerate(matrix):
        pairs[place, place:] = pairs[place:, place] = matrix[place:] @ row
    return pairs


def usual_plan(layout: Layout, count: int) -> Plan:
    """Codes cost more per call and less per row, so they pay sooner on many rows."""
    return layout.plan(8 if count > 4_000 else 40)


def dense_plan(layout: Layout) -> Plan:
    return layout.plan(math.inf)


def walk(
    rows: Rows, basis: ShiftedLayout, plan: Plan | None = None, spare: int = 0
) -> Iterator[Block]:
    """The rows as blocks, shorter if the caller makes `spare` more numbers for each row."""
    count = len(rows)
    plan = plan or usual_plan(basis.layout, count)
    height = len(plan.dense_at)
    step = min(BLOCK_ROWS, max(_BLOCK_NUMBERS // (height + spare), _FEWEST_ROWS))
    if count <= _FEWEST_ROWS:
        if count:
            yield build(rows, basis, plan)
        return
    buffer = np.empty(height * min(step, count))
    with (
        Progress("Reading rows", count) as progress,
        one_thread if height <= NARROW else nullcontext(),
    ):
        for span, part in rows.chunks(step):
            block = build(part, basis, plan, buffer[: height * len(part)].reshape(height, -1))
            block.span = span
            yield block
            progress.advance(len(part))


def build(rows: Rows, basis: ShiftedLayout, plan: Plan, dense: Array | None = None) -> Block:
    count, shifts = len(rows), basis.shifts
    if dense is None:
        dense = np.empty((len(plan.dense_at), count))
    for number, piece, row in plan.dense:
        cells = piece.cells
        if cells is not None:
            out = dense[row : row + len(piece.at)]
            codes = cell_codes(rows, cells.keys, cells.sizes)
            cells.coding.take(codes, axis=1, out=out, mode="clip")
            if piece.numbers:
                out *= _product(rows, piece, shifts[number], np.empty(count))
        elif piece.numbers:
            _product(rows, piece, shifts[number], dense[row])
        else:
            dense[row] = 1.0
    coded = [
        CodedPiece(
            piece.at,
            piece.cells,
            cell_codes(rows, piece.cells.keys, piece.cells.sizes),
            _product(rows, piece, shifts[number], np.empty(count)) if piece.numbers else None,
        )
        for number, piece in plan.coded
        if piece.cells is not None
    ]
    return Block(slice(0, count), rows, plan, basis.layout.width, dense, coded)


def _product(rows: Rows, piece: ColumnBlock, shift: float, out: Array) -> Array:
    numbers = piece.numbers
    product = rows.values[numbers[0]][rows.at]
    for vector in numbers[1:]:
        product = np.multiply(product, rows[vector], out, dtype=float)
    np.subtract(product, shift, out, dtype=float)
    return out
