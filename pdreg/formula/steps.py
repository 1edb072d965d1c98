"""A step: one call on operands, which can be made again in another form or on other rows.

Not every value in an expression has one entry for each row: `x.groupby(g)`, `g.str` and `[x, z]`
do not. Such a value is an `Intermediate`, and remembers its step. So `x.groupby(g).cumsum()` is
one step from the operands `x` and `g`, and can be replayed as a whole on a few of their rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Bools, Ints
from pdreg.formula.operands import Form, Operand, from_result, index_of
from pdreg.formula.traits import Traits
from pdreg.sources.columns import Index, either, if_any


class Intermediate(NamedTuple):
    """A value that is made of columns, but is no column itself."""

    value: Any
    step: Step


def plain(argument: object, form: Form) -> Any:
    """An argument as a function is to see it."""
    if isinstance(argument, Operand):
        return argument.offered(form)
    return argument.value if isinstance(argument, Intermediate) else argument


@dataclass(frozen=True)
class Step:
    function: Callable[..., object]
    arguments: Sequence[object]  # operands, intermediates and constants

    @cached_property
    def operands(self) -> list[Operand]:
        """The operands among its arguments, and those behind its intermediates."""
        found = []
        for argument in self.arguments:
            if isinstance(argument, Operand):
                found.append(argument)
            elif isinstance(argument, Intermediate):
                found += argument.step.operands
        return found

    @cached_property
    def missing(self) -> Bools | None:
        """The rows at which any operand is missing."""
        return either(*(operand.missing for operand in self.operands))

    @property
    def size(self) -> int:
        return len(self.operands[0].values)

    @property
    def index(self) -> Index | None:
        return index_of(self.operands)

    def run(self, form: Form) -> object:
        """The function's result, given the intermediates as they were made."""
        return self.function(*(plain(argument, form) for argument in self.arguments))

    def rerun(self, form: Form) -> object:
        """The function's result, with the intermediates made again from their operands."""
        values = [
            argument.step.rerun(form)
            if isinstance(argument, Intermediate)
            else plain(argument, form)
            for argument in self.arguments
        ]
        return self.function(*values)

    def changing(self, change: Callable[[Operand], object]) -> Step:
        """This step with each operand changed. It is ready for `rerun`."""
        arguments: list[object] = []
        for argument in self.arguments:
            if isinstance(argument, Operand):
                arguments.append(change(argument))
            elif isinstance(argument, Intermediate):
                arguments.append(Intermediate(None, argument.step.changing(change)))
            else:
                arguments.append(argument)
        return Step(self.function, arguments)

    def on_rows(self, positions: Ints) -> Step:
        return self.changing(lambda operand: operand.take(positions))

    def as_operand(self, result: object) -> Operand | None:
        return from_result(result, self.size, self.index)


class Outcome(NamedTuple):
    """What came of a step, and how."""

    result: object  # an operand, if it has a value for each row
    form: Form
    had_invalid_arithmetic: bool = False  # numpy made a NaN during the call


def preferred_form(step: Step, traits: Traits, as_labels: bool) -> Form:
    """Integers are offered as float64, unless it is known that they cannot overflow unseen."""
    integers = [operand.values for operand in step.operands if operand.is_integers]
    has_unsigned = any(values.dtype.kind == "u" for values in integers)
    is_safe = traits.takes_integers and not has_unsigned  # their differences wrap around
    return Form(
        integers=as_labels or is_safe, as_stored=traits.compares, arrays=traits.takes_arrays
    )


def perform(step: Step, form: Form, allow_days: bool) -> Outcome:
    """Make the call. Only if it refuses its arguments is it offered them in other forms."""
    try:
        return _watched(step, form, step.run)
    except Exception:  # the user's code may raise anything
        for other_form, complete_rows in _alternatives(step, form, allow_days):
            try:
                if complete_rows:
                    return _on_complete_rows(step, other_form)
                return _watched(step, other_form, step.rerun)
            except Exception:
                continue
        if step.missing is not None and step.missing.all():  # there was nothing to compute
            return Outcome(Operand(np.full(step.size, np.nan), step.missing, step.index), form)
        raise


def _alternatives(step: Step, form: Form, allow_days: bool) -> Iterator[tuple[Form, bool]]:
    """The other forms that would make a difference, each with whether to leave out the gaps."""
    forms = [form]
    if any(operand.is_integers for operand in step.operands):
        forms.append(form._replace(integers=not form.integers))  # as `table[k]` needs
    if allow_days and any(operand.is_times for operand in step.operands):
        forms.append(form._replace(days=True))  # as `np.round(day)` needs
    choices_of_rows = [False] if step.missing is None else [False, True]  # as `z.astype(int)` needs
    for complete_rows, other_form in product(choices_of_rows, forms):
        if complete_rows or other_form != form:
            yield other_form, complete_rows


def _watched(step: Step, form: Form, call: Callable[[Form], object]) -> Outcome:
    flags = []
    with np.errstate(all="ignore", invalid="call", call=lambda flag, _: flags.append(flag)):
        result = call(form)
    operand = step.as_operand(result)
    return Outcome(result if operand is None else operand, form, bool(flags))


def _on_complete_rows(step: Step, form: Form) -> Outcome:
    assert step.missing is not None
    is_complete = ~step.missing
    complete = step.on_rows(np.flatnonzero(is_complete))
    outcome = _watched(complete, form, complete.rerun)
    if not isinstance(outcome.result, Operand):
        return outcome
    # Each gap takes the value of a complete row, and is masked.
    spread = outcome.result.take(np.maximum(np.cumsum(is_complete) - 1, 0))
    if spread.index is not None:
        spread = replace(spread, index=step.index)
        if not spread.is_numbers:
            spread.values = spread.values.set_axis(step.index)
    spread.missing = either(spread.missing, if_any(step.missing))
    return outcome._replace(result=spread)
