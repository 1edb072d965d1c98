"""The solver works on columns less a typical value, so that offsets cost no digits.

A timestamp near 1.7e9 that varies by 10 is nearly a multiple of the constant; less its median, it
is nothing like one. A column is shifted only if the design spans what is subtracted, so the fit is
the same, and only the coefficients of those *anchors* change:

    a + b x = (a + b s) + b (x - s)

Other parts pass a `ShiftedLayout` along, but what the solver hands out is in the real columns.
"""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, Numbers
from pdreg.linalg.absorbed.effects import Effects
from pdreg.linalg.layout import AbsorbedFactor, Cells, ColumnBlock, Layout
from pdreg.rows import ColumnKey


class ShiftedLayout:
    """A layout with the amount that is subtracted from each block's numbers.

    If it has absorbed factors, their effects are subtracted too, once some rows have given them.
    """

    def __init__(self, layout: Layout, shifts: Floats, effects: Effects | None = None) -> None:
        self.layout = layout
        self.effects = effects
        self.shifts = shifts  # (..., blocks)
        self.column_shifts = shifts.take(layout.block_of, axis=-1)  # (..., width)

    @classmethod
    def around(cls, layout: Layout, typical: Mapping[ColumnKey, float]) -> ShiftedLayout:
        """Shift each block that allows it by the product of its numbers' typical values."""
        shifts = [
            math.prod([typical[key] for key in block.numbers]) if can_shift else 0.0
            for block, can_shift in zip(layout.blocks, layout.anchors.can_shift, strict=True)
        ]
        return cls(layout, np.array(shifts))

    @classmethod
    def of_blocks(
        cls,
        design: Sequence[tuple[ColumnBlock, float]],
        response: tuple[ColumnBlock, float],
        absorbed: tuple[AbsorbedFactor, ...],
    ) -> ShiftedLayout:
        """From each block with its shift."""
        layout = Layout([block for block, _ in design], response[0], absorbed)
        shifts = np.zeros(len(layout.blocks))
        shifts[: len(design) + 1] = [shift for _, shift in (*design, response)]
        return cls(layout, shifts)

    @classmethod
    def union(cls, members: Sequence[ShiftedLayout]) -> ShiftedLayout:
        """Every column of these, once, within the first one's absorbed factors.

        Their common response is shifted only if all agree.
        """
        distinct: dict[Hashable, tuple[ColumnBlock, float]] = {}
        width = 0
        for member in members:
            for key, (block, shift) in member._columns.items():
                if key not in distinct:
                    at = np.arange(width, width + len(block.at))
                    distinct[key] = replace(block, at=at), shift
                    width += len(at)
        response, shift = members[0]._response
        is_common = all(member._response[1] == shift for member in members)
        common = response, shift if is_common else 0.0
        return cls.of_blocks(list(distinct.values()), common, members[0].layout.absorbed)

    @classmethod
    def side_by_side(cls, parts: Sequence[tuple[ShiftedLayout, Ints]]) -> ShiftedLayout:
        """Some columns of each layout, in turn. They are whole blocks, in rising order."""
        design = []
        width = 0
        for part, columns in parts:
            for block, shift in part._design:
                if block.at[0] in columns:
                    design.append(
                        (replace(block, at=width + columns.searchsorted(block.at)), shift)
                    )
            width += len(columns)
        last, _ = parts[-1]
        return cls.of_blocks(design, last._response, last.layout.absorbed)

    def extended(
        self, extra: Sequence[tuple[ColumnKey, ...]], response: ColumnKey | None
    ) -> ShiftedLayout:
        """With more columns, each a product (`()` is the constant), and perhaps a new response."""
        added = [
            (ColumnBlock(numbers, None, np.array([place])), 0.0)
            for place, numbers in enumerate(extra, self.layout.response)
        ]
        target = self._response
        if response is not None:
            target = ColumnBlock((response,), None, np.empty(0, np.intp)), 0.0
        return self.of_blocks([*self._design, *added], target, self.layout.absorbed)

    def with_effects(self, effects: Effects | None) -> ShiftedLayout:
        return ShiftedLayout(self.layout, self.shifts, effects)

    def absorbing(self, factors: tuple[AbsorbedFactor, ...]) -> ShiftedLayout:
        return self.of_blocks(self._design, self._response, factors)

    def with_dummies(self, factors: Sequence[AbsorbedFactor]) -> ShiftedLayout:
        """With columns for some absorbed factors: a constant if none is left, and contrasts."""
        absorbed = tuple(factor for factor in self.layout.absorbed if factor not in factors)
        design, width = self._design, self.layout.response
        if not absorbed:
            design.append((ColumnBlock((), None, np.array([width])), 0.0))
            width += 1
        for key, size in factors:
            if size > 1:
                cells = Cells((key,), (size,), np.arange(1, size), None)
                design.append((ColumnBlock((), cells, np.arange(width, width + size - 1)), 0.0))
                width += size - 1
        return self.of_blocks(design, self._response, absorbed)

    def without_shifts(self, blocks: Collection[int] | None = None) -> ShiftedLayout:
        """With these blocks, or all, as they really are."""
        shifts = self.shifts.copy()
        shifts[slice(None) if blocks is None else list(blocks)] = 0.0
        return ShiftedLayout(self.layout, shifts)

    def locate(self, other: ShiftedLayout) -> Ints:
        """Where each of the other's columns is among these; -1 if absent or shifted otherwise."""
        places = np.full(other.layout.width, -1)
        if other.layout.absorbed != self.layout.absorbed:
            return places
        for key, (block, _) in other._columns.items():
            if key in self._columns:
                places[block.at] = self._columns[key][0].at
        if other.response_shift == self.response_shift:
            places[other.layout.response] = self.layout.response
        return places

    @property
    def width(self) -> int:
        return self.layout.width

    @property
    def response_shift(self) -> Numbers:
        return self.column_shifts.T[self.layout.response]  # type: ignore[no-any-return]

    @property
    def offsets(self) -> Floats:
        """How much of each anchor was subtracted from each column: shape (..., anchors, width)."""
        return self.layout.anchors.amounts * self.column_shifts[..., None, :]

    def unshift(self, coef: Floats) -> Floats:
        """Coefficients of the shifted columns as those of the real ones: shape (..., width, k)."""
        real = coef.copy()
        real[..., self.layout.anchors.span, :] -= self.offsets @ coef
        return real

    def real_coef(self, coef: Floats) -> Floats:
        """A fit's coefficients, shape (..., width), as those of the real design and response."""
        real = coef.copy()
        real[..., self.layout.response] = -1.0  # X b - y
        real[..., self.layout.anchors.span] -= (
            real * self.column_shifts
        ) @ self.layout.anchors.amounts.T
        return real[..., : self.layout.response]

    def coef_without_empty(self, coef: Floats, is_zero: Bools) -> Floats:
        """The same fit, but with a real coefficient of 0 for each dummy that `is_zero` marks.

        One without rows that takes up shifts would otherwise predict those for its new rows.
        """
        coef, design = coef.copy(), slice(self.layout.response)
        is_empty = is_zero[design] & self.layout.has_cells[design]
        coef[..., design] -= np.where(is_empty, self.real_coef(coef), 0.0)
        return coef

    @property
    def _design(self) -> list[tuple[ColumnBlock, float]]:
        return list(zip(self.layout.design_blocks, self.shifts.tolist(), strict=False))

    @property
    def _response(self) -> tuple[ColumnBlock, float]:
        return self.layout.response_block, float(self.response_shift)

    @cached_property
    def _columns(self) -> dict[Hashable, tuple[ColumnBlock, float]]:
        """Every block but the response, by what makes its columns equal to another's."""
        columns: dict[Hashable, tuple[ColumnBlock, float]] = {}
        for block, shift in zip(self.layout.blocks, self.shifts.tolist(), strict=True):
            if block is not self.layout.response_block:
                cells = block.cells and block.cells.identity
                columns[frozenset(block.numbers), cells, shift] = block, shift
        return columns
