"""How the columns of `[X y]` are made from per-row numbers and codes.

The formula layer describes the design here, and the solver builds any rows of it on demand. For
`y ~ x * g` with three levels, the blocks are:

    the constant    no numbers, no cells    column 0
    x               numbers (x)             column 1
    g               cells of g              columns 2 and 3
    x:g             numbers (x), cells      columns 4 and 5
    y               numbers (y)             column 6
"""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.sparse import Sparse, sparse_of
from pdreg.linalg.tolerances import LENIENCY_OF_COUNTS
from pdreg.rows import ColumnKey, Rows


@dataclass(frozen=True, eq=False)
class Cells:
    """The level combinations of some factors, first factor fastest, and the columns coding them."""

    keys: tuple[ColumnKey, ...]
    sizes: tuple[int, ...]  # each factor's number of levels
    picks: Ints | None  # for dummy coding: the cell that each column marks
    matrix: Floats | None  # for any other coding: shape (columns, cells)

    @cached_property
    def count(self) -> int:
        return math.prod(self.sizes)

    @cached_property
    def coding(self) -> Floats:
        """Each column's value in each cell: shape (columns, cells)."""
        if self.matrix is not None:
            return self.matrix
        assert self.picks is not None
        return np.equal.outer(self.picks, np.arange(self.count)).astype(float)

    @cached_property
    def identity(self) -> Hashable:
        """Equal for equal codings of the same factors."""
        coding = self.coding if self.picks is None else self.picks
        return self.keys, coding.shape, coding.tobytes()

    def codes(self, rows: Rows) -> Ints:
        """Each row's cell."""
        return cell_codes(rows, self.keys, self.sizes)

    def dummy_of_each(self, at: Ints) -> Ints:
        """Which of its dummies, at these places, marks each cell; -1 for a reference cell."""
        columns = np.full(self.count, -1)
        columns[self.picks] = at
        return columns

    def sparse_coding(self, at: Ints, width: int) -> Sparse:
        """Its columns in each cell, at these places among all the columns: shape (cells, width)."""
        if self.picks is not None:
            return sparse_of(np.ones(len(at)), self.picks, at, (self.count, width))
        columns, cells = np.nonzero(self.coding)
        return sparse_of(self.coding[columns, cells], cells, at[columns], (self.count, width))

    def to_cells(self, coef: Floats) -> Floats:
        """Each cell's value, from coefficients: shape (..., columns) gives (..., cells)."""
        if self.picks is None:
            return np.asarray(coef @ self.coding)
        by_cell = np.zeros((*coef.shape[:-1], self.count))
        by_cell[..., self.picks] = coef
        return by_cell

    def to_columns(self, sums: Floats) -> Floats:
        """Each column's sum, from the cells' sums: shape (..., cells) gives (..., columns)."""
        if self.picks is None:
            return np.asarray(sums @ self.coding.T)
        return sums[..., self.picks]


def cell_codes(rows: Rows, keys: Sequence[ColumnKey], sizes: Sequence[int]) -> Ints:
    """Each row's combination of the levels of some factors, first factor fastest."""
    codes = rows[keys[-1]]
    for key, size in zip(keys[-2::-1], sizes[-2::-1], strict=True):
        codes = codes * size + rows[key]
    return codes


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """A product of numbers, times the coding of some cells. With neither, it is the constant."""

    numbers: tuple[ColumnKey, ...]
    cells: Cells | None
    at: Ints  # the positions of its columns
    rounding: float = 0.0  # the relative error that its numbers may carry

    @property
    def codes_factors_only(self) -> bool:
        return self.cells is not None and not self.numbers


class AbsorbedFactor(NamedTuple):
    """A factor whose levels have effects, and no columns."""

    key: ColumnKey
    size: int


class Plan(NamedTuple):
    """Which blocks a batch writes out as numbers, and which it keeps as one code per row."""

    dense: list[tuple[int, ColumnBlock, int]]  # with each block's number and first row in a batch
    coded: list[tuple[int, ColumnBlock]]
    dense_at: Ints  # the layout's column in each row of a batch
    in_order: bool  # those are all the layout's columns, in its order


class Layout:
    """The design's columns, then the response, then a constant if the design shows none.

    That last column is never fitted. It is there so that the response's mean is known. With
    absorbed factors, all the others are taken within those factors: see `absorbed/`.
    """

    def __init__(
        self,
        design: Sequence[ColumnBlock],
        response: ColumnBlock,
        absorbed: tuple[AbsorbedFactor, ...] = (),
    ) -> None:
        self.absorbed = absorbed
        self.design_blocks = list(design)
        self.response = sum(len(block.at) for block in design)  # its position
        self.response_block = replace(response, at=np.array([self.response]))
        self.blocks = [*design, self.response_block]
        # The combination of columns that is 1 in every row.
        self.constant = _constant_in(() if absorbed else design, self.response + 1)
        self.spans_constant = bool(self.constant.any())
        if not self.spans_constant:
            self.blocks.append(ColumnBlock((), None, np.array([self.response + 1])))
            self.constant = np.append(self.constant, 1.0)
        self.width = len(self.constant)

        # By column:
        self.block_of = np.empty(self.width, np.intp)
        for number, block in enumerate(self.blocks):
            self.block_of[block.at] = number
        self.rounding = np.array([block.rounding for block in self.blocks])[self.block_of]
        self.has_cells = np.array([block.cells is not None for block in self.blocks])[self.block_of]
        self.has_factors = bool(self.has_cells.any())
        is_count = np.array([not block.numbers for block in self.blocks])[self.block_of]
        is_count &= self.has_factors and not absorbed
        self.inflation_weights = np.where(is_count, 1 / LENIENCY_OF_COUNTS, 1.0)

        self._plans: dict[tuple[float, bool], Plan] = {}

    def response_of(self, rows: Rows) -> Floats:
        return np.asarray(rows[self.response_block.numbers[0]], float)

    def less_fit(self, coef: Floats) -> Floats:
        """The combination of columns that is `y - X b`. Both have shape (..., width)."""
        combination = -coef
        combination[..., self.response] = 1.0
        return combination

    @cached_property
    def disjoint(self) -> Ints:
        """The widest block of dummies. No row has two of them."""
        if self.absorbed:  # less their effects, they are dummies no more
            return np.empty(0, np.intp)
        dummies = [
            block.at
            for block in self.design_blocks
            if not block.numbers and block.cells and block.cells.picks is not None
        ]
        return max(dummies, key=len, default=np.empty(0, np.intp))

    @cached_property
    def anchors(self) -> Anchors:
        return _find_anchors(self)

    def with_blocks(self, blocks: list[ColumnBlock]) -> Layout:
        """The same columns, to be built from other cells."""
        other = copy.copy(self)
        vars(other).update(blocks=blocks, anchors=self.anchors, _plans={})
        return other

    def plan(self, fewest_coded: float, factors_only: bool = False) -> Plan:
        """Keep as codes the blocks of so many columns or more (and with no numbers, if asked)."""
        if self.absorbed:
            fewest_coded = math.inf
        if (fewest_coded, factors_only) not in self._plans:
            dense, coded, dense_at = [], [], list[int]()
            for number, block in enumerate(self.blocks):
                can_be_coded = block.codes_factors_only if factors_only else block.cells is not None
                if can_be_coded and len(block.at) >= fewest_coded:
                    coded.append((number, block))
                else:
                    dense.append((number, block, len(dense_at)))
                    dense_at += block.at.tolist()
            in_order = dense_at == list(range(self.width))
            plan = Plan(dense, coded, np.array(dense_at), in_order)
            self._plans[fewest_coded, factors_only] = plan
        return self._plans[fewest_coded, factors_only]


def _constant_in(design: Sequence[ColumnBlock], width: int) -> Floats:
    """Coefficients that give 1 in every row, where the coding alone guarantees it; else zeros."""
    constant = np.zeros(width)
    for block in design:
        cells = block.cells
        if block.numbers:
            continue
        if cells is None or (cells.picks is not None and len(cells.picks) == cells.count):
            constant[block.at] = 1
            break
        if cells.matrix is not None and (is_ones := (cells.matrix == 1).all(axis=1)).any():
            constant[block.at[is_ones.argmax()]] = 1
            break
    return constant


class Anchors(NamedTuple):
    """The columns that take up a shift: the constant for `x`, the dummies of `g` for `g:x`."""

    at: Ints
    span: slice | Ints  # the same, as a slice if they are adjacent, which is quicker to index by
    amounts: Floats  # (anchors, width): the anchors that add up to a column without its numbers
    can_shift: list[bool]  # by block: whether the design spans it without its numbers


def _find_anchors(layout: Layout) -> Anchors:
    found = [_anchor_of(block, layout) if block.numbers else None for block in layout.blocks]
    columns = [anchor[0] for anchor in found if anchor is not None]
    at = np.unique(np.concatenate(columns)) if columns else np.empty(0, np.intp)
    amounts = np.zeros((len(at), layout.width))
    for block, anchor in zip(layout.blocks, found, strict=True):
        if anchor is not None:
            amounts[at.searchsorted(anchor[0])[:, None], block.at] = anchor[1]
    are_adjacent = len(at) > 0 and at[-1] - at[0] == len(at) - 1
    span = slice(at[0], at[-1] + 1) if are_adjacent else at
    return Anchors(at, span, amounts, [anchor is not None for anchor in found])


def _anchor_of(block: ColumnBlock, layout: Layout) -> tuple[Ints, Floats] | None:
    """The columns, and the amounts of them, that add up to the block without its numbers."""
    ones = np.flatnonzero(layout.constant)
    cells = block.cells
    if cells is None and layout.absorbed:  # the effects take up its shift
        return ones[:0], np.empty((0, 1))
    if cells is None:
        return (ones, np.ones((len(ones), 1))) if layout.spans_constant else None
    for margin in layout.design_blocks:
        theirs = margin.cells
        if margin.numbers or theirs is None or theirs.keys != cells.keys:
            continue
        if theirs.identity == cells.identity:
            return margin.at, np.eye(len(margin.at))
        if theirs.picks is None or cells.picks is None:
            continue
        same_cell = np.equal.outer(theirs.picks, cells.picks).astype(float)
        is_reference = 1 - same_cell.sum(axis=0)
        if not is_reference.any():
            return margin.at, same_cell
        if layout.spans_constant and len(theirs.picks) == cells.count - 1:
            # The reference level's dummy is the constant less all the other levels'.
            amounts = np.vstack([same_cell - is_reference, np.tile(is_reference, (len(ones), 1))])
            return np.concatenate([margin.at, ones]), amounts
    return None
