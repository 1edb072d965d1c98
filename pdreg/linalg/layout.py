"""How the columns of `[X y]` are made from per-row vectors, and how they are shifted.

The engine works on columns from which a typical value has been subtracted, so that offsets
cost no digits. A column may be shifted only if the design spans what is subtracted: the
constant for `x`, the dummies of `g` for `g:x`. Those columns are its *anchors*.
"""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.rows import ColumnKey, Rows

# Counts are summed without error, so columns of dummies tolerate this much more collinearity.
_LENIENCY_OF_COUNTS = 100.0


@dataclass(frozen=True, eq=False)
class Cells:
    """The level combinations of some factors, first factor fastest, and the columns coding them."""

    keys: tuple[ColumnKey, ...]
    sizes: tuple[int, ...]
    picks: Array | None  # for dummy coding: the cell that each column marks
    matrix: Array | None  # for any other coding: a row per column, a column per cell

    @cached_property
    def count(self) -> int:
        return math.prod(self.sizes)

    @cached_property
    def coding(self) -> Array:
        if self.matrix is not None:
            return self.matrix
        return np.asarray(np.equal.outer(np.asarray(self.picks), np.arange(self.count)), float)

    @cached_property
    def identity(self) -> Hashable:
        coding = np.asarray(self.matrix if self.picks is None else self.picks)
        return self.keys, coding.shape, coding.tobytes()

    def to_cells(self, by_column: Array) -> Array:
        """Each cell's value, from coefficients along the last axis."""
        if self.picks is None:
            return np.asarray(by_column @ self.coding)
        by_cell = np.zeros((*by_column.shape[:-1], self.count))
        by_cell[..., self.picks] = by_column
        return by_cell

    def to_columns(self, by_cell: Array) -> Array:
        """Each column's sum, from the cells' sums along the last axis."""
        return by_cell @ self.coding.T if self.picks is None else by_cell[..., self.picks]


def cell_codes(rows: Rows, vectors: Sequence[ColumnKey], sizes: Sequence[int]) -> Array:
    codes = rows[vectors[-1]]
    for vector, size in zip(vectors[-2::-1], sizes[-2::-1], strict=True):
        codes = codes * size + rows[vector]
    return codes


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """A product of numbers, times the coding of some cells. With neither, it is the constant."""

    numbers: tuple[ColumnKey, ...]
    cells: Cells | None
    at: Array  # the positions of its columns
    rounding: float = 0.0  # the relative error that its numbers may carry

    @property
    def is_counts(self) -> bool:
        return self.cells is not None and not self.numbers


class Plan(NamedTuple):
    """Which pieces a block holds as numbers, and which as one code per row."""

    dense: list[tuple[int, ColumnBlock, int]]  # with each piece's number and first row in the block
    coded: list[tuple[int, ColumnBlock]]
    dense_at: Array
    in_order: bool  # the block's rows are exactly the layout's columns


class Layout:
    """The design's columns, then the response, then a constant if the design shows none."""

    def __init__(self, design: Sequence[ColumnBlock], response: ColumnBlock) -> None:
        self.response = sum(len(piece.at) for piece in design)
        self.response_piece = replace(response, at=np.array([self.response]))
        self.blocks = [*design, self.response_piece]
        self.constant = _constant_in(design, self.response + 1)
        self.spans_constant = bool(self.constant.any())
        if not self.spans_constant:
            self.blocks.append(ColumnBlock((), None, np.array([self.response + 1])))
            self.constant = np.append(self.constant, 1.0)
        self.width = len(self.constant)
        self.piece_of = np.empty(self.width, np.intp)
        for number, piece in enumerate(self.blocks):
            self.piece_of[piece.at] = number
        self.rounding = np.array([piece.rounding for piece in self.blocks])[self.piece_of]
        self.has_cells = np.array([piece.cells is not None for piece in self.blocks])[self.piece_of]
        self.has_factors = bool(self.has_cells.any())
        counts = np.array([not piece.numbers for piece in self.blocks])[self.piece_of]
        self.strictness = np.where(counts & self.has_factors, 1 / _LENIENCY_OF_COUNTS, 1.0)
        dummies = [p.at for p in design if p.is_counts and p.cells and p.cells.picks is not None]
        self.disjoint = max(dummies, key=len, default=np.empty(0, np.intp))  # no row has two
        self._find_anchors()
        self._plans: dict[tuple[float, bool], Plan] = {}

    def plan(self, narrow: float, counts_only: bool = False) -> Plan:
        """Keep as codes the pieces of over `narrow` columns (with no numbers, if asked)."""
        if (narrow, counts_only) not in self._plans:
            dense, coded, at = [], [], list[int]()
            for number, piece in enumerate(self.blocks):
                if piece.cells and len(piece.at) > narrow and not (counts_only and piece.numbers):
                    coded.append((number, piece))
                else:
                    dense.append((number, piece, len(at)))
                    at += piece.at.tolist()
            in_order = at == list(range(self.width))
            self._plans[narrow, counts_only] = Plan(dense, coded, np.array(at), in_order)
        return self._plans[narrow, counts_only]

    def for_residuals(self, coef: Array) -> Array:
        """The combination of columns that is the response less these coefficients' fit."""
        combination = -coef
        combination[..., self.response] = 1.0
        return combination

    def _find_anchors(self) -> None:
        counts = [piece for piece in self.blocks if piece.is_counts]
        found = {
            number: anchor
            for number, piece in enumerate(self.blocks)
            if piece.numbers and (anchor := self._anchor(piece, counts)) is not None
        }
        self.shiftable = [number in found for number in range(len(self.blocks))]
        rows = [at for at, _ in found.values()]
        self.anchors = np.unique(np.concatenate(rows)) if rows else np.empty(0, np.intp)
        self.anchoring = np.zeros((len(self.anchors), self.width))
        for number, (at, amounts) in found.items():
            self.anchoring[self.anchors.searchsorted(at)[:, None], self.blocks[number].at] = amounts

    def _anchor(self, piece: ColumnBlock, counts: list[ColumnBlock]) -> tuple[Array, Array] | None:
        """The columns, and the amounts of them, that add up to the piece without its numbers."""
        ones, cells = np.flatnonzero(self.constant), piece.cells
        if cells is None:
            return (ones, np.ones((len(ones), 1))) if self.spans_constant else None
        for other in counts:
            theirs = other.cells
            if theirs is None or theirs.keys != cells.keys:
                continue
            if theirs.identity == cells.identity:
                return other.at, np.eye(len(other.at))
            if theirs.picks is not None and cells.picks is not None:
                same = np.equal.outer(theirs.picks, cells.picks).astype(float)
                reference = 1 - same.sum(axis=0)  # the constant less all the other levels
                if not reference.any():
                    return other.at, same
                if self.spans_constant and len(theirs.picks) == cells.count - 1:
                    amounts = np.vstack([same - reference, np.tile(reference, (len(ones), 1))])
                    return np.concatenate([other.at, ones]), amounts
        return None


def _constant_in(design: Sequence[ColumnBlock], width: int) -> Array:
    """Coefficients that give 1 in every row, where the coding alone guarantees it; else zeros."""
    constant = np.zeros(width)
    for piece in design:
        cells = piece.cells
        if piece.numbers:
            continue
        if cells is None or (cells.picks is not None and len(cells.picks) == cells.count):
            constant[piece.at] = 1
            break
        if cells.matrix is not None and (ones := (cells.matrix == 1).all(axis=1)).any():
            constant[piece.at[ones.argmax()]] = 1
            break
    return constant


class ShiftedLayout:
    """A layout with the amount subtracted from each piece's numbers."""

    def __init__(self, layout: Layout, shifts: list[float]) -> None:
        self.layout, self.shifts = layout, shifts
        self.column_shifts: Array = np.array(shifts)[layout.piece_of]
        # How much of each anchor was subtracted from each column.
        self.offsets: Array = layout.anchoring * self.column_shifts

    @classmethod
    def of_design(
        cls, layout: Layout, shifts: list[float], response_shift: float
    ) -> "ShiftedLayout":
        """From the shifts of the design's pieces. A constant added by the layout has none."""
        return cls(layout, [*shifts, response_shift, 0.0][: len(layout.blocks)])

    @classmethod
    def around(cls, layout: Layout, typical: Mapping[ColumnKey, float]) -> "ShiftedLayout":
        shifts = []
        for piece, shiftable in zip(layout.blocks, layout.shiftable, strict=True):
            shift = float(shiftable)
            if shiftable:
                for vector in piece.numbers:
                    shift *= typical[vector]
            shifts.append(shift)
        return cls(layout, shifts)

    @property
    def response_shift(self) -> float:
        return float(self.column_shifts[self.layout.response])

    def without_shifts(self, pieces: Collection[int] | None = None) -> "ShiftedLayout":
        shifts = enumerate(self.shifts)
        return ShiftedLayout(
            self.layout, [0.0 if pieces is None or i in pieces else s for i, s in shifts]
        )

    def regression(
        self, extra: Sequence[tuple[ColumnKey, ...]], response: ColumnKey | None = None
    ) -> "ShiftedLayout":
        """The design with more columns (`()` is the constant), and perhaps another response."""
        layout, count = self.layout, int(self.layout.piece_of[self.layout.response])
        added = [
            ColumnBlock(one, None, np.array([layout.response + i])) for i, one in enumerate(extra)
        ]
        target = (
            layout.blocks[count]
            if response is None
            else ColumnBlock((response,), None, np.empty(0))
        )
        extended = Layout([*layout.blocks[:count], *added], target)
        shifts = [*self.shifts[:count], *[0.0] * len(added)]
        return ShiftedLayout.of_design(
            extended, shifts, self.response_shift if response is None else 0.0
        )

    def unshift(self, coef: Array) -> Array:
        """Coefficients of the shifted columns (along the first axis) as those of the real ones."""
        real = coef.copy()
        real[self.layout.anchors] -= self.offsets @ coef
        return real

    def real_coef(self, coef: Array) -> Array:
        """A fit's coefficients as those of the real columns, the response's shift included."""
        coef = coef.copy()
        coef[self.layout.response] = -1.0
        return self.unshift(coef)

    def real_columns(self, factor: Array) -> Array:
        """A factor of the shifted columns as a factor of the real ones."""
        return np.asarray(factor + factor[:, self.layout.anchors] @ self.offsets)


def union(bases: Sequence[ShiftedLayout]) -> tuple[ShiftedLayout, list[Array]]:
    """One basis that holds every column of these once, and where each one's columns are in it.

    The bases share a response, which is left unshifted unless all shift it alike.
    """
    pieces, shifts, known = list[ColumnBlock](), list[float](), dict[Hashable, Array]()
    width, places = 0, []
    for basis in bases:
        place = np.empty(basis.layout.width, np.intp)
        for piece, shift in zip(basis.layout.blocks, basis.shifts, strict=True):
            if len(piece.at) and piece.at[0] == basis.layout.response:
                continue
            key = (frozenset(piece.numbers), piece.cells and piece.cells.identity, shift)
            if key not in known:
                known[key] = np.arange(width, width + len(piece.at))
                pieces.append(replace(piece, at=known[key]))
                shifts.append(shift)
                width += len(piece.at)
            place[piece.at] = known[key]
        places.append(place)
    for basis, place in zip(bases, places, strict=True):
        place[basis.layout.response] = width
    layout, own = (
        Layout(pieces, bases[0].layout.response_piece),
        {one.response_shift for one in bases},
    )
    return ShiftedLayout.of_design(layout, shifts, own.pop() if len(own) == 1 else 0.0), places
