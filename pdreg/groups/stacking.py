"""The groups that can be solved in stacks, with the columns that their own fits would have.

The design of all the groups together is read once. A group's own differs from it in what the
transforms have learned (`transforms.py`), and in the levels that it has (`cohorts.py`).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pdreg.arrays import Array, Bools, Floats, Ints
from pdreg.fitting import PreparedData
from pdreg.formula.rowwise import looks_across
from pdreg.groups import tuning
from pdreg.groups.cohorts import Cohorts
from pdreg.groups.grouping import Grouping
from pdreg.groups.transforms import Learned, learned_by_group
from pdreg.linalg import (
    GroupPredictors,
    Solved,
    SortedRows,
    Stack,
    for_each_stack,
    solve_stack,
)
from pdreg.rows import ColumnKey, Rows, in_memory
from pdreg.sources.columns import Numeric


@dataclass
class Stacking:
    by_group: SortedRows  # of the rows in use
    cohorts: Cohorts
    learned: Learned
    own_values: dict[ColumnKey, Array]  # the columns that differ from the common design's

    @classmethod
    def of(cls, together: PreparedData, grouping: Grouping) -> "Stacking":
        design, rows = together.designs[0], in_memory(together.source)
        groups = grouping.codes[rows.at]
        by_group = SortedRows.of(groups, len(grouping))
        is_wanted = (by_group.counts > 0) & (by_group.counts <= tuning.STACKED_ROWS.most)
        own = None
        if is_wanted.any() and _can_be_stacked(together):
            own = learned_by_group(design.encoder, rows, grouping.codes, by_group, is_wanted)
        if own is None:
            return cls(by_group, Cohorts.none(len(grouping)), {}, {})

        # What a transform has learned decides how much rounding its columns carry.
        kinds = {
            key: column.kind
            for key, column in own.columns.items()
            if isinstance(column.kind, Numeric)
        }
        encoder = replace(design.encoder, kinds={**design.encoder.kinds, **kinds})
        cohorts = Cohorts.of(replace(design, encoder=encoder), rows, groups, own.holds)
        values = dict(replace(rows, values={}).adding(cohorts.recoded(rows, groups)).values)
        for key, column in own.columns.items():
            for place, numbers in enumerate(np.atleast_2d(column.data)):
                values[ColumnKey(key, place)] = numbers
        return cls(by_group, cohorts, own.learned, values)

    def solve(self, rows: Rows, is_wanted: Bools, work: Callable[[Solved], None]) -> None:
        """Work on each stack of the wanted groups. One that is not accurate may come again."""
        cohorts = self.cohorts

        def solve(stack: Stack) -> None:
            cohort = cohorts.each[cohorts.of_group[stack.groups[0]]]
            for solved in solve_stack(stack, cohort.layout):
                work(solved)

        own_rows = replace(rows, values={**rows.values, **self.own_values})
        for_each_stack(own_rows, self.by_group, np.where(is_wanted, cohorts.of_group, -1), solve)

    def predictions(
        self, predictors: GroupPredictors, rows: Rows, groups: Ints
    ) -> tuple[Floats, Bools]:
        """Of rows that have the common codes; and which have a level that their group lacks."""
        codes = self.cohorts.recoded(rows, groups)
        has_unseen = np.zeros(len(rows), bool)
        for own in codes.values():
            has_unseen |= own < 0
        cohorts = np.where(has_unseen, -1, self.cohorts.of_group[groups])
        predicted = np.full(len(rows), np.nan)
        for cohort, places, part in rows.adding(codes).split(cohorts):
            layout = self.cohorts.each[cohort].layout
            predicted[places] = predictors.predictions(layout, part, groups[places])
        return predicted, has_unseen


def _can_be_stacked(together: PreparedData) -> bool:
    design, rows = together.designs[0], in_memory(together.source)
    variables = design.encoder.variables.values()
    return (
        together.options.estimator.serves_stacks
        and not design.formula.absorbed
        and not any(variable.lags or looks_across(variable, rows) for variable in variables)
    )
