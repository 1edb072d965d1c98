"""Groups that lack some of a factor's levels, each with just the columns of its own fit.

Number each group's levels from 0. Groups that have as many levels then have the same design, but
for the names: they are a *cohort*, and can share a stack. For `y ~ k` with the levels a to d:

    the group has    its codes    its columns            which in the common design are
    a, b, d          0, 1, 2      1, k == 1, k == 2      Intercept, k[T.b], k[T.d]
    a, c, d          0, 1, 2      1, k == 1, k == 2      Intercept, k[T.c], k[T.d]

Where more than their number may matter, as with `C(k, Sum)`, a cohort has the very same levels.

A small group has few levels of an absorbed factor too, so in a stack those are dummies.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array, Bools, Ints
from pdreg.errors import PdregError
from pdreg.formula.coding import Coding, code
from pdreg.formula.design import Design
from pdreg.formula.encoder import Factor
from pdreg.groups import tuning
from pdreg.groups.estimates import changed_meaning, common_places
from pdreg.groups.levels import OwnLevels
from pdreg.linalg import Stack
from pdreg.linalg.layout import Cells, ColumnBlock, Layout
from pdreg.rows import ColumnKey, Rows
from pdreg.sources.text import has_numbers_or_dates

Levels = Mapping[ColumnKey, OwnLevels]  # of every factor, absorbed or not


class Cohort(NamedTuple):
    layout: Layout
    effects: int  # so many of its first columns stand for absorbed factors
    is_recoded: bool  # some coefficients mean something else than in the common design
    has_single_level: bool  # of some factor, which its fits warn of


@dataclass
class Cohorts:
    each: list[Cohort]
    of_group: Ints  # -1 for a group that cannot be stacked
    places: Ints  # (groups, any): of a group's columns in the common design; -1 for none
    levels: Levels

    @classmethod
    def none(cls, groups: int) -> Cohorts:
        return cls([], np.full(groups, -1), np.empty((groups, 0), np.intp), {})

    @classmethod
    def of(cls, design: Design, rows: Rows, groups: Ints, is_wanted: Bools) -> Cohorts:
        """From the common design, the rows in use, and the group of each."""
        count, absorbed = len(is_wanted), dict(design.coding.absorbed)
        sizes = {key: len(counts) for key, counts in design.level_counts.items()} | absorbed
        levels = {key: OwnLevels.of(rows, key, size, groups, count) for key, size in sizes.items()}
        presence = {key: own.has_level() for key, own in levels.items() if key not in absorbed}
        nobs = np.bincount(groups, minlength=count)
        each, of_group, found = list[Cohort](), np.full(count, -1), []
        for members in _members(design, levels, presence, is_wanted):
            first = members[0]
            try:
                own = _with_levels(design, {key: has[first] for key, has in presence.items()})
            except PdregError:  # their own fits will say why
                continue
            layout = _with_dummies(own.coding, {key: levels[key].counts[first] for key in absorbed})
            members = members[nobs[members] > layout.response]
            if len(members) and tuning.STACKED_COLUMNS.pays_at(layout.width):
                effects = layout.response - len(own.coding.names)
                is_recoded = bool(changed_meaning(own, design).any())
                of_group[members] = len(each)
                each.append(Cohort(layout, effects, is_recoded, _has_single_level(own)))
                found.append((members, _places(own, design, levels, members)))
        places = np.full((count, max((own.layout.response for own in each), default=0)), -1)
        for cohort, (members, theirs) in zip(each, found, strict=True):
            places[members, cohort.effects : cohort.layout.response] = theirs
        return cls(each, of_group, places, levels)

    def of_stack(self, stack: Stack) -> Cohort:
        cohort: Cohort = self.each[self.of_group[stack.groups[0]]]
        return cohort

    def where(self, test: Callable[[Cohort], bool]) -> Bools:
        """For each group, whether it has a cohort that passes the test."""
        return np.array([*map(test, self.each), False])[self.of_group]

    def own_codes(self, rows: Rows, groups: Ints) -> dict[ColumnKey, Ints]:
        """The codes of these rows within their groups; -1 for a level that the group lacks."""
        return {key: levels.own_codes(groups, rows[key]) for key, levels in self.levels.items()}


def _factor(design: Design, key: ColumnKey) -> Factor:
    factor = design.encoder.kinds[key.name]
    assert isinstance(factor, Factor)
    return factor


def _has_single_level(design: Design) -> bool:
    return any(len(_factor(design, key).levels) == 1 for key in design.level_counts)


def _members(
    design: Design, levels: Levels, presence: Mapping[ColumnKey, Bools], is_wanted: Bools
) -> list[Ints]:
    """The groups of each cohort. `presence` has shape (groups, levels) for each factor."""
    marks: list[Array] = [is_wanted, *(own.counts for own in levels.values())]
    for key, has_level in presence.items():
        if len(set(map(type, _factor(design, key).levels))) > 1:
            is_wanted = is_wanted & has_level.all(axis=1)  # fewer types may sort in another order
        if _only_count_matters(design, key):
            marks.append(has_level[:, 0])  # the reference
        else:
            marks += list(np.packbits(has_level, axis=1).T)
    wanted = np.flatnonzero(is_wanted)
    table = np.array(marks)[:, wanted]
    order = np.lexsort(table)
    changes = np.flatnonzero(np.diff(table[:, order]).any(axis=0)) + 1
    return np.split(wanted[order], changes) if len(wanted) else []


def _only_count_matters(design: Design, key: ColumnKey) -> bool:
    """Whether its columns are plain dummies, and no choice of its levels could be refused."""
    factor = _factor(design, key)
    cells = [block.cells for block in design.coding.blocks if block.cells]
    return (
        factor.contrast is None
        and all(own.picks is not None for own in cells if key in own.keys)
        and (factor.declared or not has_numbers_or_dates(factor.levels))
    )


def _with_levels(design: Design, presence: Mapping[ColumnKey, Bools]) -> Design:
    """The design of a group that has these levels."""
    kinds = dict(design.encoder.kinds)
    for key, has_level in presence.items():
        factor = _factor(design, key)
        kinds[key.name] = factor._replace(levels=tuple(compress(factor.levels, has_level)))
    encoder = replace(design.encoder, kinds=kinds)
    return replace(design, encoder=encoder, coding=code(design.formula, encoder))


def _with_dummies(coding: Coding, absorbed: Mapping[ColumnKey, int]) -> Layout:
    """Its layout, after a constant and contrasts for absorbed factors of so many levels."""
    if not absorbed:
        return coding.layout
    blocks, width = [ColumnBlock((), None, np.array([0]))], 1
    for key, size in absorbed.items():
        if size > 1:
            cells = Cells((key,), (size,), np.arange(1, size), None)
            blocks.append(ColumnBlock((), cells, np.arange(width, width + size - 1)))
            width += size - 1
    blocks += [replace(block, at=block.at + width) for block in coding.blocks]
    return Layout(blocks, coding.response)


def _places(own: Design, together: Design, levels: Levels, members: Ints) -> Ints:
    """Where the members' columns are in the common design. `own` is the first member's design."""
    first = common_places(own, together)
    places = np.tile(first, (len(members), 1))
    common = {
        (block.numbers, block.cells.keys): (block.at, block.cells)
        for block in together.coding.blocks
        if block.cells
    }
    for block in own.coding.blocks:
        cells = block.cells
        if cells is None or cells.picks is None or (first[block.at] < 0).all():
            continue
        # Each dummy marks a cell of the group's own levels, which is a cell of the common ones.
        own_codes = np.unravel_index(cells.picks, cells.sizes, order="F")
        codes = [
            levels[key].common_codes(members[:, None], theirs)
            for key, theirs in zip(cells.keys, own_codes, strict=True)
        ]
        at, common_cells = common[block.numbers, cells.keys]
        place_of_cell = common_cells.dummy_of_each(at)
        marked = place_of_cell[np.ravel_multi_index(codes, common_cells.sizes, order="F")]
        places[:, block.at] = np.where(first[block.at] < 0, -1, marked)
    return places
