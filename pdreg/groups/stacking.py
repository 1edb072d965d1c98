"""The groups that can be solved in stacks, with the columns that their own fits would have.

The design of all the groups together is read once. A group's own differs from it in what the
transforms have learned (`transforms.py`), and in the levels that it has (`cohorts.py`).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pdreg.arrays import Array, Bools, Floats, Ints
from pdreg.formula.design import Design
from pdreg.groups import tuning
from pdreg.groups.cohorts import Cohorts
from pdreg.groups.transforms import Learned, learned_by_group
from pdreg.linalg import (
    ByPredictor,
    GroupPredictors,
    Solved,
    SortedRows,
    Stack,
    for_each_stack,
    solve_stack,
)
from pdreg.rows import ColumnKey, Rows
from pdreg.sources.columns import Numeric


@dataclass
class Stacking:
    by_group: SortedRows  # of the rows in use
    cohorts: Cohorts
    learned: Learned
    # For all the table's rows: the variables that learn, and the groups' own codes.
    own_numbers: dict[ColumnKey, Array]
    own_codes: Mapping[ColumnKey, Array]
    predictors: GroupPredictors  # once the stacks are fitted

    @classmethod
    def of(cls, design: Design, rows: Rows, of_row: Ints, is_wanted: Bools) -> Stacking:
        """From the common design, the rows to fit, and the group of each row of their table."""
        groups, count = of_row[rows.at], len(is_wanted)
        by_group = SortedRows.of(groups, count)
        counts = by_group.counts
        is_wanted = is_wanted & (counts > 0) & (counts <= tuning.STACKED_ROWS.most)
        own = None
        if is_wanted.any():
            own = learned_by_group(design.encoder, rows, of_row, by_group, is_wanted)
        if own is None:
            return cls(by_group, Cohorts.none(count), {}, {}, {}, GroupPredictors.empty([], count))

        kinds, numbers = dict(design.encoder.kinds), {}
        for key, column in own.columns.items():
            assert isinstance(column.kind, Numeric)
            kinds[key] = column.kind  # what was learned decides how much rounding it carries
            for place, values in enumerate(np.atleast_2d(column.data)):
                numbers[ColumnKey(key, place)] = values
        design = replace(design, encoder=replace(design.encoder, kinds=kinds))
        cohorts = Cohorts.of(design, rows, groups, own.holds)
        codes = replace(rows, values={}).adding(cohorts.own_codes(rows, groups)).values
        predictors = GroupPredictors.empty([cohort.layout for cohort in cohorts.each], count)
        return cls(by_group, cohorts, own.learned, numbers, codes, predictors)

    def for_each(self, rows: Rows, is_wanted: Bools, work: Callable[[Stack], None]) -> None:
        """Work on each stack of the wanted groups. The rows are those that it was made of."""
        rows = replace(rows, values={**rows.values, **self.own_numbers, **self.own_codes})
        for_each_stack(rows, self.by_group, np.where(is_wanted, self.cohorts.of_group, -1), work)

    def solve(
        self, rows: Rows, is_wanted: Bools, work: Callable[[Solved], None], for_coef: bool = True
    ) -> None:
        """The same with their solutions. A group for which one is not accurate may come again."""

        def solve(stack: Stack) -> None:
            for solved in solve_stack(stack, self.cohorts.of_stack(stack).layout, for_coef):
                work(solved)

        self.for_each(rows, is_wanted, solve)

    def keep_predictor(self, solved: Solved) -> None:
        self.predictors.store(self.cohorts.of_stack(solved.stack).layout, solved)

    def applied(self, compute: ByPredictor, rows: Rows, groups: Ints) -> tuple[Floats, Bools]:
        """To rows that have the common codes; and which have a level that their group lacks.

        Such a row gets the mean over the group's levels, weighted by their shares of its rows.
        """
        codes = self.cohorts.own_codes(rows, groups)
        has_unseen = np.zeros(len(rows), bool)
        for own in codes.values():
            has_unseen |= own < 0
        return self._averaged(compute, rows.adding(codes), groups), has_unseen

    def _averaged(self, compute: ByPredictor, rows: Rows, groups: Ints) -> Floats:
        values, cohorts = np.empty(len(rows)), self.cohorts.of_group[groups]
        for key, levels in self.cohorts.levels.items():
            unseen = np.flatnonzero((rows[key] < 0) & (cohorts >= 0))
            if len(unseen):
                places, codes, shares = levels.with_shares(groups[unseen])
                at = unseen[places]
                at_each_level = rows.take(at).compact().adding({key: codes})
                each = self._averaged(compute, at_each_level, groups[at])
                values[unseen] = np.bincount(places, shares * each)
                cohorts[unseen] = -1
        for cohort, places, part in rows.split(cohorts):
            layout = self.cohorts.each[cohort].layout
            values[places] = self.predictors.applied(layout, part, groups[places], compute)
        return values
