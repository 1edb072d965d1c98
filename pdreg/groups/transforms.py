"""Stateful transforms that learn from each group's own rows, for all the groups in one table.

In the design of all the groups together, `center(x)` has subtracted the mean of all the rows. Here
the variable is evaluated again, with an `EachGroup` in the transform's place, which hands every
row to what its own group has learned. What is around the call, or inside it, is computed once.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.errors import PdregError
from pdreg.formula.encoder import Encoder
from pdreg.formula.evaluation import Evaluation
from pdreg.formula.interpreter import Unlearned, invoke
from pdreg.formula.operands import Form, Operand
from pdreg.formula.steps import Intermediate, plain
from pdreg.formula.syntax import POSITIONAL
from pdreg.formula.tallies import LabelCounts
from pdreg.formula.transforms import Counted, StatefulTransform, TrainingRows, as_floats
from pdreg.formula.variable import Variable
from pdreg.groups import tuning
from pdreg.linalg import SortedRows, Stack, for_each_stack
from pdreg.rows import FREQUENCY, WEIGHT, ColumnKey, Rows
from pdreg.sources.columns import Column, Numeric, without

_ARGUMENT = ColumnKey("argument")
_AS_ARRAYS = Form(arrays=True)


@dataclass
class EachGroup(StatefulTransform):
    """One call's transforms, for a table whose rows are of many groups."""

    learned: list[StatefulTransform]  # one for each stack, if they serve stacks; else, each group
    places: Ints  # of each group among those that have learned; -1 if it has not
    magnification: float
    groups: Ints | None = None  # of each of the table's rows

    def __call__(self, x: Any, /, *args: object, **kwargs: object) -> object:
        """The rows of a group that has not learned get values that mean nothing."""
        assert self.groups is not None
        places = np.maximum(self.places, 0)[self.groups]
        numbers, values = as_floats(x), None
        for at, transform in self._parts(places):
            own = np.asarray(transform(numbers[at], *args, **kwargs))
            if values is None:
                values = np.empty((len(places), *own.shape[1:]), order="F")
            values[at] = own
        return values

    def _parts(self, places: Ints) -> Iterator[tuple[slice | Ints, StatefulTransform]]:
        """Some of the rows at a time, with their transform."""
        first = self.learned[0]
        if first.serves_stacks:
            for start in range(0, len(places), tuning.TRANSFORMED_ROWS):
                span = slice(start, start + tuning.TRANSFORMED_ROWS)
                yield span, first.of_groups(self.learned, places[span])
        else:
            by_place = SortedRows.of(places, len(self.learned))
            for place in np.flatnonzero(by_place.counts).tolist():
                yield by_place.rows_of(place), self.learned[place]


Learned = Mapping[str, Mapping[str, EachGroup]]  # by variable, and then by call


class OwnColumns(NamedTuple):
    """The variables that learn, with each row's values as its own group would have them."""

    learned: Learned
    columns: dict[str, Column]
    holds: Bools  # by group: if not, it must be fitted on its own


def learned_by_group(
    encoder: Encoder, rows: Rows, groups: Ints, by_group: SortedRows, is_wanted: Bools
) -> OwnColumns | None:
    """None if there is a variable that only a fit to one group's rows can compute.

    `groups` has an entry for each row of the table, and `by_group` sorts those that are in use.
    """
    learner = _Learner(rows, groups, by_group, is_wanted.copy())
    learned, columns = {}, {}
    for key in encoder.stateful_keys:
        variable = encoder.variables[key]
        if not (variable.is_transparent and isinstance(encoder.kinds[key], Numeric)):
            return None
        if not all(transform.gives_numbers for transform in variable.learned.values()):
            return None
        if not rows.is_whole_table and _drops_rows_after_learning(variable, rows):
            return None
        found = learner.evaluated(variable)
        if found is None:
            return None
        learned[key], columns[key] = found
    return OwnColumns(learned, columns, learner.holds)


def for_rows_of(groups: Ints, encoder: Encoder, learned: Learned) -> Encoder:
    """The encoder for a table whose rows belong to these groups."""
    variables = dict(encoder.variables)
    for key, calls in learned.items():
        variables[key] = _for_rows_of(groups, variables[key], calls)
    return replace(encoder, variables=variables)


def _for_rows_of(groups: Ints, variable: Variable, calls: Mapping[str, EachGroup]) -> Variable:
    return variable._replace(
        learned={text: replace(each, groups=groups) for text, each in calls.items()}
    )


@dataclass
class _Learner:
    rows: Rows
    groups: Ints
    by_group: SortedRows
    holds: Bools

    def evaluated(self, variable: Variable) -> tuple[dict[str, EachGroup], Column] | None:
        """As in a single fit, the innermost transforms learn first."""
        calls: dict[str, EachGroup] = {}
        evaluation = Evaluation(variable._replace(learned={}), self.rows.table)
        while not evaluation.variable.has_learned:
            evaluation.gaps()
            for text, call in evaluation.unlearned.items():
                if not _takes_one_column(call):
                    return None
                calls[text] = self._each_group(call, variable.learned[text].serves_stacks)
                if not self.holds.any():
                    return None
            evaluation.variable = _for_rows_of(self.groups, variable, calls)
        try:
            column = evaluation.column()
        except PdregError:  # the groups' own fits will tell which of them is at fault
            return None
        if column.missing is not None:
            self.holds[self.groups[self.rows.among(column.missing)]] = False
        if column.invalid is not None:  # in any row, since a fold's test rows will need theirs
            self.holds[self.groups[column.invalid & (self.groups >= 0)]] = False
        return calls, column

    def _each_group(self, call: Unlearned, serves_stacks: bool) -> EachGroup:
        x, *others = (plain(argument, _AS_ARRAYS) for argument in call.arguments)
        rows, by_group = self._training_rows(as_floats(x))
        self.holds &= by_group.counts > 0
        example = x.take([0])  # a transform asks it only for its type: the numbers are counted

        def learn(counted: Counted) -> StatefulTransform:
            training = TrainingRows(lambda _: counted, False, partial(LabelCounts.of, rows))
            transform = invoke(partial(call.make, training), call.passing, example, *others)
            assert isinstance(transform, StatefulTransform)
            transform.finish()
            return transform

        def learn_stack(stack: Stack) -> tuple[Ints, StatefulTransform]:
            return stack.groups, learn(Counted(stack.rows[_ARGUMENT], stack.rows[WEIGHT]))

        found = []
        if serves_stacks:
            found = for_each_stack(rows, by_group, np.where(self.holds, 0, -1), learn_stack)
        else:
            values, frequencies = rows[_ARGUMENT], rows.weights
            for group in np.flatnonzero(self.holds).tolist():
                at = by_group.rows_of(group)
                counted = Counted(values[at], None if frequencies is None else frequencies[at])
                with suppress(Exception):  # its own fit will say why
                    found.append((np.array([group]), learn(counted)))

        places, count = np.full(len(self.holds), -1), 0
        for groups, transform in found:
            places[groups] = np.where(transform.holds, count + np.arange(len(groups)), -1)
            count += len(groups)
        self.holds &= places >= 0
        learned = [transform for _, transform in found]
        magnification = max((transform.magnification for transform in learned), default=1.0)
        return EachGroup(learned, places, magnification)

    def _training_rows(self, values: Floats) -> tuple[Rows, SortedRows]:
        """The rows in use that have a value. Their weights are their frequencies."""
        held = {_ARGUMENT: values}
        if FREQUENCY in self.rows.values:
            held[WEIGHT] = self.rows.values[FREQUENCY].astype(float)
        rows = replace(self.rows, values=held)
        has_value = np.isfinite(rows[_ARGUMENT])
        if has_value.all():
            return rows, self.by_group
        rows = rows.take(has_value)
        return rows, SortedRows.of(self.groups[rows.at], len(self.holds))


def _drops_rows_after_learning(variable: Variable, rows: Rows) -> bool:
    """If so, the rows in use are not those that a group's own fit would learn from."""
    before = Evaluation(variable._replace(learned={}), rows.table).gaps()
    return without(Evaluation(variable, rows.table).gaps(), before) is not None


def _takes_one_column(call: Unlearned) -> bool:
    """Whether its first argument is one number for each row, and the rest are settings."""
    x, *others = call.arguments
    if call.passing[0] != POSITIONAL or not isinstance(x, Operand) or x.values.ndim != 1:
        return False
    has_others = any(isinstance(other, Operand | Intermediate) for other in others)
    return (x.is_numbers or x.is_times) and not has_others
