"""Which rows of a call's result are missing, judged by what the call does.

A missing value drops its row; an undefined one, such as `log(-1)`, is an error. Both are NaN, and
a function can also hide a gap behind a value. Where the answer is in doubt, the step is replayed:
on the gap rows alone, with its undefined arguments mended, or with strict arithmetic.

    the call gave    and its argument    for example          so the row is
    a value          was missing         f(z), z.gt(2)        missing: it gives that alone too
                                         z.shift(1)           kept: the value is another row's
    NaN              was undefined       f(log(z))            undefined: mending it mends the NaN
    NaN              was there           lambda z: z ** 0.5   undefined: arithmetic made the NaN
                                         z.where(z < 99)      missing

A call that has no gaps in its arguments or its result is never replayed.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats
from pdreg.formula.operands import Form, Operand, in_any_column
from pdreg.formula.steps import Outcome, Step
from pdreg.formula.strict import StrictSeries
from pdreg.formula.tolerances import SAME_NEAR_ZERO, SAME_RELATIVE
from pdreg.formula.traits import UNKNOWN, Traits
from pdreg.sources.columns import either, if_any, without


class Judgement(NamedTuple):
    operand: Operand  # with only the missing rows in its mask
    across_rows: bool  # the replay showed that the call looks at other rows


def judge(step: Step, outcome: Outcome, traits: Traits, handled: Bools | None) -> Judgement:
    """Settle the gaps of a step's result.

    `handled` marks the rows where the expression itself deals with a gap. A NaN there is left
    unmasked, so that `np.where(z.isna(), 0, f(z))` can replace it.
    """
    result = outcome.result
    assert isinstance(result, Operand)
    new_nan = without(result.missing, step.missing)
    nan_from_gaps = without(result.missing, new_nan)
    unhandled_nan = without(new_nan, handled)
    hidden, across_rows = _hidden_gaps(step, outcome, traits)
    missing = either(
        nan_from_gaps, _new_gaps(step, outcome, traits, unhandled_nan, handled), hidden
    )

    has_handled_nan = without(new_nan, unhandled_nan) is not None
    if has_handled_nan:
        result = result.unmasked()  # integers and booleans cannot hold a NaN as they are
    values = result.values
    if isinstance(values, pd.Series) and step.missing is not None and missing is not None:
        values = values.mask(missing)  # so that the next call sees the gaps
    return Judgement(replace(result, values=values, missing=missing), across_rows)


def undefined_in(arguments: Iterable[object], handled: Bools | None) -> Bools | None:
    """The rows at which an argument is infinite, or is NaN without being missing."""
    operands = [argument for argument in arguments if isinstance(argument, Operand)]
    return either(*(_undefined_rows(operand, handled) for operand in operands))


def _new_gaps(
    step: Step, outcome: Outcome, traits: Traits, nan: Bools | None, handled: Bools | None
) -> Bools | None:
    """The table's second half: which of the NaN that the call has made are missing."""
    assert isinstance(outcome.result, Operand)
    if nan is None or not outcome.result.is_floats:
        return nan
    made_here = without(nan, _from_undefined_operands(step, outcome.form, nan, handled))
    if made_here is not None and _arithmetic_fails(step, outcome, traits):
        return None
    return made_here


def _hidden_gaps(step: Step, outcome: Outcome, traits: Traits) -> tuple[Bools | None, bool]:
    """Its first half: the gaps that stay though the call gave a value; and if it looks across."""
    assert isinstance(outcome.result, Operand)
    covered = without(step.missing, outcome.result.missing)
    if covered is None or traits.fills_gaps:
        return None, False
    if not traits.rowwise and _differs_alone(step, outcome.form, outcome.result, covered):
        return None, True
    return covered, False


def _differs_alone(step: Step, form: Form, result: Operand, rows: Bools) -> bool:
    """Whether these rows get other values without the rest."""
    positions = np.flatnonzero(rows)
    alone = _replayed(step.on_rows(positions), form)
    if alone is None or alone.values.shape[1:] != result.values.shape[1:]:
        return False  # nothing shows that the values came from other rows
    together = result.take(positions)
    if alone.missing is not None:
        return True
    if together.is_numbers and alone.is_numbers:
        return not are_close(np.asarray(together.values, float), np.asarray(alone.values, float))
    return not np.array_equal(np.asarray(together.values, object), np.asarray(alone.values, object))


def are_close(first: Floats, second: Floats) -> bool:
    """Whether two computations agree but for rounding."""
    if first.shape != second.shape:
        return False
    slack = SAME_NEAR_ZERO * np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(second, first, SAME_RELATIVE, slack, equal_nan=True))


def _from_undefined_operands(
    step: Step, form: Form, nan: Bools, handled: Bools | None
) -> Bools | None:
    """Which of these NaN go when the undefined values of the operands are replaced."""
    undefined = undefined_in(step.operands, handled)
    if undefined is None:
        return None
    mended = _replayed(step.changing(lambda operand: _mended(operand, handled)), form)
    if mended is None:
        return if_any(nan & undefined)
    return without(nan, mended.missing)


def _undefined_rows(operand: Operand, handled: Bools | None) -> Bools | None:
    if not operand.is_floats:
        return None
    return without(in_any_column(~np.isfinite(operand.values)), either(operand.missing, handled))


def _mended(operand: Operand, handled: Bools | None) -> Operand:
    """The operand with one of its finite values in place of each undefined one."""
    undefined = _undefined_rows(operand, handled)
    if undefined is None:
        return operand
    finite = operand.values[np.isfinite(operand.values)]
    values = operand.values.copy()
    values[undefined] = finite[0] if len(finite) else 1.0
    return replace(operand, values=values)


def _arithmetic_fails(step: Step, outcome: Outcome, traits: Traits) -> bool:
    """Whether arithmetic made a NaN anywhere inside the call."""
    if outcome.had_invalid_arithmetic:
        return True
    if traits is not UNKNOWN or not any(operand.is_numbers for operand in step.operands):
        return False
    try:  # pandas may have hidden numpy's flag
        step.changing(partial(_strictly, outcome.form)).rerun(outcome.form)
    except Exception as error:  # the user's code may raise anything
        return isinstance(error, FloatingPointError)
    return False


def _strictly(form: Form, operand: Operand) -> object:
    values = operand.offered(form)
    return StrictSeries(values) if isinstance(values, pd.Series) else values


def _replayed(step: Step, form: Form) -> Operand | None:
    """The result of a changed step; None if it refuses, or gives no value for each row."""
    try:
        return step.as_operand(step.rerun(form))
    except Exception:  # the user's code may raise anything
        return None
