"""Groups that lack some of a factor's levels, each with just the columns of its own fit.

Number each group's levels from 0. Groups that have as many levels then have the same design, but
for the names: they are a *cohort*, and can share a stack. For `y ~ k` with the levels a to d:

    the group has    its codes    its columns            which in the common design are
    a, b, d          0, 1, 2      1, k == 1, k == 2      Intercept, k[T.b], k[T.d]
    a, c, d          0, 1, 2      1, k == 1, k == 2      Intercept, k[T.c], k[T.d]

Where more than their number may matter, as with `C(k, Sum)`, a cohort has the very same levels.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array, Bools, Ints
from pdreg.errors import PdregError
from pdreg.formula.coding import code
from pdreg.formula.design import Design
from pdreg.formula.encoder import Factor
from pdreg.groups import tuning
from pdreg.groups.estimates import changed_meaning, common_places
from pdreg.linalg.layout import Layout
from pdreg.rows import ColumnKey, Rows
from pdreg.sources.text import has_numbers_or_dates


class Cohort(NamedTuple):
    layout: Layout
    is_recoded: bool  # some coefficients mean something else than in the common design
    has_single_level: bool  # of some factor, which its fits warn of


@dataclass
class Cohorts:
    each: list[Cohort]
    of_group: Ints  # -1 for a group that cannot be stacked
    places: Ints  # (groups, any): of a group's columns in the common design; -1 for none
    # For each factor that some group lacks a level of: (groups, levels), with -1 for those.
    own_codes: dict[ColumnKey, Ints]

    @classmethod
    def none(cls, groups: int) -> "Cohorts":
        return cls([], np.full(groups, -1), np.empty((groups, 0), np.intp), {})

    @classmethod
    def of(cls, design: Design, rows: Rows, groups: Ints, is_wanted: Bools) -> "Cohorts":
        """From the common design, the rows in use, and the group of each."""
        presence = _presence(design, rows, groups, is_wanted)
        own_codes = {
            key: np.where(has_level, has_level.cumsum(axis=1, dtype=np.int32) - 1, -1)
            for key, has_level in presence.items()
        }
        width = min(len(design.coding.names), tuning.STACKED_COLUMNS.most)
        places = np.full((len(is_wanted), int(max(width, 0))), -1)
        cohorts = cls([], np.full(len(is_wanted), -1), places, own_codes)
        counts = np.bincount(groups, minlength=len(is_wanted))
        for members in _members(design, presence, is_wanted):
            try:
                own = _with_levels(design, {key: has[members[0]] for key, has in presence.items()})
            except PdregError:  # their own fits will say why
                continue
            columns = len(own.coding.names)
            members = members[counts[members] > columns]
            if len(members) and tuning.STACKED_COLUMNS.pays_at(own.coding.layout.width):
                cohorts.of_group[members] = len(cohorts.each)
                places[members, :columns] = _places(own, design, presence, members)
                is_recoded = bool(changed_meaning(own, design).any())
                cohorts.each.append(Cohort(own.coding.layout, is_recoded, _has_single_level(own)))
        return cohorts

    def where(self, test: Callable[[Cohort], bool]) -> Bools:
        """For each group, whether it has a cohort that passes the test."""
        return np.array([*map(test, self.each), False])[self.of_group]

    def recoded(self, rows: Rows, groups: Ints) -> dict[ColumnKey, Ints]:
        """The codes of these rows within their groups; -1 for a level that the group lacks."""
        return {
            key: codes.take(groups * codes.shape[1] + rows[key]).astype(np.intp)
            for key, codes in self.own_codes.items()
        }


def _factor(design: Design, key: ColumnKey) -> Factor:
    factor = design.encoder.kinds[key.name]
    assert isinstance(factor, Factor)
    return factor


def _has_single_level(design: Design) -> bool:
    return any(len(_factor(design, key).levels) == 1 for key in design.level_counts)


def _presence(design: Design, rows: Rows, groups: Ints, is_wanted: Bools) -> dict[ColumnKey, Bools]:
    """Which levels each group has, shape (groups, levels), of the factors where some lack one."""
    presence = {}
    for key, counts in design.level_counts.items():
        has_level = np.zeros((len(is_wanted), len(counts)), bool)
        has_level.ravel()[groups * len(counts) + rows[key]] = True
        if not has_level[is_wanted].all():
            presence[key] = has_level
    return presence


def _members(design: Design, presence: Mapping[ColumnKey, Bools], is_wanted: Bools) -> list[Ints]:
    """The groups of each cohort."""
    marks: list[Array] = [np.zeros(len(is_wanted), np.intp)]
    for key, has_level in presence.items():
        if len(set(map(type, _factor(design, key).levels))) > 1:
            is_wanted = is_wanted & has_level.all(axis=1)  # fewer types may sort in another order
        if _only_count_matters(design, key):
            marks += [has_level.sum(axis=1), has_level[:, 0]]  # the first is the reference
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


def _places(
    own: Design, together: Design, presence: Mapping[ColumnKey, Bools], members: Ints
) -> Ints:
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
        own_levels = np.unravel_index(cells.picks, cells.sizes, order="F")
        levels = [
            presence[key][members].nonzero()[1].reshape(len(members), -1)[:, codes]
            if key in presence
            else codes
            for key, codes in zip(cells.keys, own_levels, strict=True)
        ]
        at, common_cells = common[block.numbers, cells.keys]
        place_of_cell = np.full(common_cells.count, -1)
        place_of_cell[common_cells.picks] = at
        marked = place_of_cell[np.ravel_multi_index(levels, common_cells.sizes, order="F")]
        places[:, block.at] = np.where(first[block.at] < 0, -1, marked)
    return places
