"""Evaluating an expression's tree on a table, each node once.

A node's value is one of four things:

- a constant, such as `2`, `np` or the caller's `knots`;
- an `Operand`: a value for each row, with a mask of the gaps (`operands.py`);
- an `Intermediate`, such as `x.groupby(g)`, on the way to an operand (`steps.py`);
- `Waiting`, if a stateful transform below it has yet to learn.

Operators and ufuncs of numbers follow `arithmetic.py`. Every other call is a `Step`: the registry
says in which form it gets its operands, and `gaps.py` says which rows of its result are missing.

`center(log(x))` takes two walks. The first computes `log(x)`, keeps it, and lists `center` as
ready to learn. Once it has learned, the second walk carries on from the value that was kept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Ints
from pdreg.errors import PdregError
from pdreg.formula import arithmetic
from pdreg.formula.comparisons import as_compared, as_looked_up
from pdreg.formula.declared import Declared, declare
from pdreg.formula.gaps import judge, undefined_in
from pdreg.formula.lags import Lag, are_alike, moved, moved_gaps
from pdreg.formula.operands import Form, Operand, from_series
from pdreg.formula.registry import traits_of, traits_of_member
from pdreg.formula.steps import Intermediate, Step, perform, plain, preferred_form
from pdreg.formula.syntax import (
    DOUBLE_STARRED,
    POSITIONAL,
    STARRED,
    Attribute,
    Call,
    ColumnName,
    Conditional,
    MethodCall,
    Node,
    Operator,
    Python,
)
from pdreg.formula.traits import UNKNOWN, Traits
from pdreg.formula.variable import Variable
from pdreg.sources import columns
from pdreg.sources.columns import DATE, FLOATS, Column, Numeric, Series, either
from pdreg.sources.reader import with_labels
from pdreg.sources.table import Table

_PANDAS_OPERATOR = Traits(rowwise=True, takes_arrays=True)


class Waiting(NamedTuple):
    missing: Bools | None  # the rows that will be missing whatever is learned


class Unlearned(NamedTuple):
    """A call of a stateful transform whose arguments are ready."""

    make: Callable[..., Any]  # the transform's class
    passing: tuple[str, ...]
    arguments: list[object]


class Interpreter:
    """One variable on one table."""

    def __init__(self, variable: Variable, table: Table) -> None:
        self.variable = variable
        self.table = table
        self.across_rows = False  # a step was seen to look at other rows
        self.unlearned: dict[str, Unlearned] = {}  # by the call's text
        # Where a transform has hidden an undefined value, such as `log(-1)`, in a fill or a bin.
        self.undefined: Bools | None = None
        self.rounding = 0.0  # the largest of the columns'
        self.labels: dict[str, Column] = {}  # the columns of text or categories, in codes
        self.columns = {name: self._read(name) for name in variable.expression.column_names}
        self._kept: dict[Node, object] = {}

    @cached_property
    def handled(self) -> Bools | None:
        """The rows with a gap in a column whose gaps the expression deals with itself."""
        return either(*(self.columns[name].missing for name in self.variable.handled_columns))

    def run(self) -> object:
        """The expression's value, or `Waiting`."""
        self.unlearned = {}
        root = self.variable.expression.tree
        with np.errstate(all="ignore"):
            value = self._value(root, as_labels=False)
        if not isinstance(value, Waiting):
            self._kept = {root: value}
        return value

    def _read(self, name: str) -> Operand:
        values = self.table.plain_numbers(name)
        if values is not None and values.dtype.kind == "f" and math.isfinite(np.add.reduce(values)):
            operand, rounding = Operand(values, None, self.table.index, name), FLOATS.rounding
        else:
            operand, rounding = self._read_series(self.table[name], name)
        self.rounding = max(self.rounding, rounding)
        return operand

    def _read_series(self, series: Series, name: str) -> tuple[Operand, float]:
        series, labels = with_labels(series, name)
        if labels is None:
            return from_series(series, name)
        self.labels[name] = labels
        return Operand(series, labels.missing, series.index, name, is_canonical=True), 0.0

    def _value(self, node: Node, as_labels: bool) -> object:
        """`as_labels` says that a call above will name levels by this value, as `C` does."""
        if node in self._kept:
            return self._kept[node]
        if isinstance(node, ColumnName):
            return self._column(node.name)
        if isinstance(node, Conditional):
            return self._branch(node, as_labels)
        if not isinstance(node, Operator | Attribute | Call | MethodCall | Python):
            return self.variable.known_value(node)

        expected = UNKNOWN
        if isinstance(node, Call | MethodCall):
            expected = self.variable.expected_traits(node)
        as_labels = as_labels or expected.takes_labels
        values = [_bounded(child, self._value(child, as_labels)) for child in node.children]
        if expected.lags and isinstance(node, Call):
            return self._lag(node, values, as_labels)
        if any(isinstance(value, Waiting) for value in values):
            return self._wait(node, values, expected)
        match node:
            case Operator():
                return self._ufunc(node.ufunc, values, as_labels)
            case Attribute():
                traits = traits_of_member(_class_of(values[0]), node.name)
                return self._step(getattr, [values[0], node.name], traits, as_labels)
            case Python():
                return self._step(node.function, values, UNKNOWN, as_labels)
            case MethodCall():
                traits = traits_of_member(_class_of(values[0]), node.name)
                method = partial(_call_method, node.name)
                return self._call(method, (POSITIONAL, *node.passing), values, traits, as_labels)
        return self._function_call(node, values, as_labels)

    def _column(self, name: str) -> Operand:
        operand = self.columns[name]
        if operand.missing is None or name not in self.variable.handled_columns:
            return operand
        return operand.unmasked()  # what the expression makes of these gaps stands

    def _branch(self, node: Conditional, as_labels: bool) -> object:
        test, if_true, if_false = node.children
        outcome = self._value(test, as_labels)
        if isinstance(outcome, Waiting):
            return outcome
        self._kept[test] = outcome
        return self._value(if_true if plain(outcome, Form()) else if_false, as_labels)

    def _wait(self, node: Node, values: list[object], traits: Traits) -> Waiting:
        """Keep the values of a node's children for the next walk."""
        masks = []
        for child, value in zip(node.children, values, strict=True):
            if not isinstance(value, Waiting):
                self._kept[child] = value
            if isinstance(value, Operand | Waiting):
                masks.append(value.missing)
        may_keep_rows = traits.fills_gaps or traits.across_rows
        return Waiting(None if may_keep_rows else either(*masks))

    def _lag(self, node: Call, values: list[Any], as_labels: bool) -> object:
        """`lag` or `diff`. Rows that were taken from a table find their earlier ones in it."""
        function, *arguments = values
        asked = invoke(function, node.passing, *arguments)
        assert isinstance(asked, Lag)
        assert self.variable.panel is not None
        if not isinstance(asked.argument, Operand | Waiting) and not _is_declared(asked.argument):
            raise PdregError("A lag needs a value for each row, such as a column's.")
        if isinstance(asked.argument, Waiting):
            self._wait(node, values, UNKNOWN)

        whole, everywhere = self, asked.argument
        if self.table.part_of is None:
            origins = self.variable.panel.earlier_rows(self.table, asked.k)
        else:
            whole, positions = self._whole, self.table.part_of.positions
            everywhere = whole._value(node.children[1 + _place_of(asked, arguments)], as_labels)
            origins = self.variable.panel.earlier_rows(whole.table, asked.k)[positions]
            self._notice_other_rows(asked.argument, everywhere, positions)
        earlier = self._moved(everywhere, origins)
        if isinstance(earlier, Operand) and self.variable.handled_columns.intersection(
            node.columns
        ):
            self.handled = either(self.handled, moved_gaps(whole.handled, origins), earlier.missing)
            earlier = earlier.unmasked()  # the expression asks where this lag is missing
        if not asked.is_difference:
            return earlier
        if isinstance(earlier, Waiting) and isinstance(asked.argument, Waiting):
            return Waiting(either(earlier.missing, asked.argument.missing))
        return self._ufunc(np.subtract, [asked.argument, earlier], as_labels)

    @cached_property
    def _whole_table(self) -> Interpreter:
        assert self.table.part_of is not None
        return Interpreter(self.variable, self.table.part_of.whole)

    @property
    def _whole(self) -> Interpreter:
        """This variable on the table that these rows were taken from."""
        self._whole_table.variable = self.variable  # it may have learned since
        return self._whole_table

    def _moved(self, value: object, origins: Ints) -> object:
        if isinstance(value, Waiting):
            return Waiting(moved_gaps(value.missing, origins))
        if isinstance(value, Operand):
            return moved(value, origins, self.table.index)
        assert isinstance(value, Intermediate)  # of `C()`, which is made again of the moved values
        step = value.step.changing(lambda operand: moved(operand, origins, self.table.index))
        return Intermediate(step.rerun(preferred_form(step, traits_of(declare), True)), step)

    def _notice_other_rows(self, here: object, everywhere: object, positions: Ints) -> None:
        """A lag's argument that is not the same on some rows as on all looks at other rows."""
        if self.variable.is_transparent or not isinstance(here, Operand):
            return
        if isinstance(everywhere, Operand) and not are_alike(here, everywhere.take(positions)):
            self.across_rows = True

    def _function_call(self, node: Call, values: list[Any], as_labels: bool) -> object:
        function, *arguments = values
        traits = traits_of(function)
        if not traits.stateful:
            return self._call(function, node.passing, arguments, traits, as_labels)
        if traits.takes_factors:
            arguments = [
                _as_factor(one, self.table) if _is_declared(one) else one for one in arguments
            ]
        if node.text not in self.variable.learned:
            self.unlearned[node.text] = Unlearned(function, node.passing, arguments)
            return self._wait(node, values, traits)
        result = self._call(
            self.variable.learned[node.text], node.passing, arguments, traits, False
        )
        if isinstance(result, Operand) and (traits.fills_gaps or not result.is_numbers):
            self.undefined = either(self.undefined, undefined_in(arguments, self.handled))
        if isinstance(result, Operand) and result.values.ndim == 1:
            result.index = self.table.index  # so that the methods of a Series can follow
            if isinstance(result.values, pd.Categorical):
                result.values = pd.Series(result.values, result.index)
        return result

    def _call(
        self,
        function: Callable[..., object],
        passing: tuple[str, ...],
        arguments: list[object],
        traits: Traits,
        as_labels: bool,
    ) -> object:
        if traits.ufunc is not None and set(passing) == {POSITIONAL}:
            if len(arguments) == traits.ufunc.nin:
                return self._ufunc(traits.ufunc, arguments, as_labels)
            if function is traits.ufunc:  # numpy would write the result into the extra argument
                raise TypeError(f"{traits.ufunc.__name__}() takes {traits.ufunc.nin} argument(s)")
        if traits.compares and traits.takes_labels and not traits.rowwise:  # `isin`
            arguments = as_looked_up(arguments)
        if "axis" in passing:  # it may work along each row, so let its behaviour tell
            traits = replace(traits, across_rows=False)
        result = self._step(partial(invoke, function, passing), arguments, traits, as_labels)
        is_aggregate = isinstance(result, Intermediate) and pd.api.types.is_scalar(result.value)
        if isinstance(result, Intermediate) and is_aggregate and not traits.reads_shape:
            self.across_rows = True
            return result.value
        return result

    def _ufunc(self, ufunc: np.ufunc, arguments: list[object], as_labels: bool) -> object:
        operands = [argument for argument in arguments if isinstance(argument, Operand)]
        if operands and all(map(arithmetic.is_number, arguments)):
            return arithmetic.compute(ufunc, arguments)
        # Text, times and the user's objects have operators of their own.
        is_rowwise = all(isinstance(a, Operand) or pd.api.types.is_scalar(a) for a in arguments)
        traits = _PANDAS_OPERATOR if is_rowwise else UNKNOWN
        if arithmetic.is_comparison(ufunc):
            traits = replace(traits, compares=True)
            arguments = as_compared(arguments)
        if not (is_rowwise and operands):
            return self._step(arithmetic.python_operator(ufunc), arguments, traits, as_labels)
        try:
            step = Step(arithmetic.python_operator(ufunc), arguments)
            return self._perform(step, traits, as_labels, allow_days=False)
        except TypeError:
            constants = [argument for argument in arguments if not isinstance(argument, Operand)]
            if not all(map(arithmetic.is_number, constants)):
                raise
            return arithmetic.compute(ufunc, [_counted(ufunc, argument) for argument in arguments])

    def _step(
        self,
        function: Callable[..., object],
        arguments: Sequence[object],
        traits: Traits,
        as_labels: bool,
    ) -> object:
        step = Step(function, arguments)
        if not step.operands:
            return function(*arguments)
        return self._perform(step, traits, as_labels, allow_days=not traits.compares)

    def _perform(self, step: Step, traits: Traits, as_labels: bool, allow_days: bool) -> object:
        outcome = perform(step, preferred_form(step, traits, as_labels), allow_days)
        if traits.across_rows:
            self.across_rows = True
        if not isinstance(outcome.result, Operand):
            return Intermediate(outcome.result, step)
        operand, across_rows = judge(step, outcome, traits, self.handled)
        if across_rows:
            self.across_rows = True
        return operand


def invoke(function: Callable[..., object], passing: Sequence[str], *arguments: Any) -> object:
    """Call a function with each argument passed in the way that it was written."""
    by_position = []
    by_keyword = {}
    for way, argument in zip(passing, arguments, strict=True):
        if way == POSITIONAL:
            by_position.append(argument)
        elif way == STARRED:
            by_position += argument
        elif way == DOUBLE_STARRED:
            by_keyword.update(argument)
        else:
            by_keyword[way] = argument
    return function(*by_position, **by_keyword)


def _is_declared(value: object) -> bool:
    return isinstance(value, Intermediate) and isinstance(value.value, Declared)


def _as_factor(value: Intermediate, table: Table) -> Operand:
    """What `C(k)` gave, as a column of categories."""
    values, contrast, levels = value.value
    if contrast is not None or levels is not None:
        raise PdregError("Put the contrast or the levels outside, as in C(lump(g), Sum).")
    missing = value.step.missing
    factor = pd.Series(pd.Categorical(values), table.index)
    return Operand(factor if missing is None else factor.mask(missing), missing, table.index)


def _place_of(asked: Lag, arguments: Sequence[object]) -> int:
    """Which of a lag's arguments is the one to move, since it may be passed by keyword."""
    return next(place for place, value in enumerate(arguments) if value is asked.argument)


def _call_method(name: str, owner: object, /, *args: object, **kwargs: object) -> object:
    return getattr(owner, name)(*args, **kwargs)


def _class_of(value: object) -> type:
    """The class that the user's code knows a value by."""
    if isinstance(value, Operand):
        return type(value.values) if value.index is None else pd.Series
    return type(value.value) if isinstance(value, Intermediate) else type(value)


def _counted(ufunc: np.ufunc, argument: object) -> object:
    """An argument as numbers, where an operation has no meaning for it otherwise: times in days."""
    if not isinstance(argument, Operand) or argument.is_numbers:
        return argument
    column = columns.numbers(argument.as_column(), repr(argument.name or "An operand"))
    is_date = isinstance(column.kind, Numeric) and column.kind.unit == DATE
    if is_date and arithmetic.is_comparison(ufunc):
        raise PdregError("A date cannot be compared with a number. Write it as '2020-03-01'.")
    return replace(argument, values=column.data)


def _bounded(node: Node, value: object) -> object:
    """A computed integer past 64 bits as a float, or numpy would work with it digit by digit."""
    is_computed = bool(node.children)
    if is_computed and isinstance(value, int) and not -(2**63) <= value < 2**64:
        return float(value)
    return value
