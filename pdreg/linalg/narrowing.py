"""Smaller problems that give the same fit, for when most of a design is a few factors' dummies.

A dummy without rows is aliased, and a row that is alone in its level is fitted exactly, whatever
the other coefficients are. Neither tells anything, and with thousands of levels they are most of
the work. Given a layout without them, the solver also sets apart the largest factor that is left.
"""

import operator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Ints
from pdreg.linalg.layout import Cells, ColumnBlock, Layout
from pdreg.linalg.problem import Problem
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.rows import Rows, Source


def narrowed(problem: Problem, is_wanted: Bools) -> Problem:
    """The same rows with only some columns, from the statistics of them all."""
    if is_wanted.all():
        return problem
    after_design = np.arange(len(is_wanted), problem.shifted.width)
    at = np.append(np.flatnonzero(is_wanted), after_design)
    return problem.taking(with_columns(problem.shifted, is_wanted), at)


def with_columns(
    shifted: ShiftedLayout, is_wanted: Bools, first: Cells | None = None
) -> ShiftedLayout:
    """Some of the design's columns, perhaps after other dummies.

    They keep their shifts, but may lose their anchors. So only their own coefficients can be had,
    and not those of the real columns.
    """
    layout, design, start = shifted.layout, [], 0
    if first is not None:
        assert first.picks is not None
        start = len(first.picks)
        design.append((ColumnBlock((), first, np.arange(start)), 0.0))
    places = start + is_wanted.cumsum() - 1
    for block, shift in zip(layout.design_blocks, shifted.shifts.tolist(), strict=False):
        if (is_own := is_wanted[block.at]).any():
            cells = block.cells and _with_only(block.cells, is_own)
            design.append((replace(block, cells=cells, at=places[block.at[is_own]]), shift))
    response = layout.response_block, float(shifted.response_shift)
    return ShiftedLayout.of_blocks(design, response, layout.absorbed)


def _with_only(cells: Cells, is_wanted: Bools) -> Cells:
    if cells.picks is None:
        return replace(cells, matrix=cells.coding[is_wanted])
    return replace(cells, picks=cells.picks[is_wanted])


class FactorFirst(NamedTuple):
    """A regression on a factor and other columns, less the rows that are alone in their level."""

    problem: Problem  # a dummy for each level that is left, and then the others
    dummies: int
    is_other: Bools  # those wanted, but for dummies that have none of these rows
    levels: int  # that have any rows, which is the factor's rank

    @classmethod
    def of(
        cls, source: Source, shifted: ShiftedLayout, factor: Cells, is_wanted: Bools
    ) -> FactorFirst:
        counts = source.reduce(partial(_cell_counts, factor))
        is_left = counts > 1
        is_left[counts.argmax()] = True  # the solver needs a row
        source = source.derive(partial(_in_cells, factor, is_left))
        is_other = is_wanted & source.reduce(partial(_has_rows, shifted.layout), operator.or_)
        first = replace(factor, picks=np.flatnonzero(is_left))
        problem = Problem.of(source, with_columns(shifted, is_other, first))
        return cls(problem, int(is_left.sum()), is_other, int(np.count_nonzero(counts)))


def _cell_counts(cells: Cells, rows: Rows) -> Ints:
    return rows.count_by(cells.codes(rows), cells.count)


def _in_cells(cells: Cells, is_wanted: Bools, rows: Rows) -> Rows:
    return rows.take(is_wanted[cells.codes(rows)])


def _has_rows(layout: Layout, rows: Rows) -> Bools:
    """False for the columns that mark a cell without rows."""
    has_rows = np.ones(layout.response, bool)
    for block in layout.design_blocks:
        if block.cells is not None and block.cells.picks is not None:
            has_rows[block.at] = _cell_counts(block.cells, rows)[block.cells.picks] > 0
    return has_rows
