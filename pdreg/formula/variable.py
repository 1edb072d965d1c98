"""A variable: an expression tied to the caller's values, and to what its transforms have learned.

It holds no rows, and gives the same values for the same rows whenever it is evaluated. `bind`
makes the variables of a formula, and refuses at once what can be seen to be wrong without rows.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import EPS, Floats, power_of_two_near
from pdreg.errors import PdregError
from pdreg.formula import habits
from pdreg.formula.declared import declare
from pdreg.formula.environment import ABSENT, Environment
from pdreg.formula.expression import Expression
from pdreg.formula.functions import ENV_ADVICE, function_named, parameter_named
from pdreg.formula.parse import Formula, likely_cause
from pdreg.formula.registry import BUILT_IN, traits_of, traits_of_member
from pdreg.formula.syntax import (
    POSITIONAL,
    STARRED,
    Attribute,
    Call,
    ColumnName,
    Conditional,
    Constant,
    FunctionName,
    MethodCall,
    Node,
    ParameterName,
    Python,
)
from pdreg.formula.traits import Traits
from pdreg.formula.transforms import StatefulTransform
from pdreg.options import check_width
from pdreg.rows import Source, in_memory
from pdreg.sources.columns import Column, Numeric
from pdreg.sources.panel import Panel
from pdreg.sources.table import unknown_column


class Scaling(NamedTuple):
    """What `standardized()` takes from each of a variable's columns, and then divides it by."""

    means: Floats
    deviations: Floats  # infinite for a column that is constant, which so becomes 0

    def applied_to(self, column: Column) -> Column:
        assert isinstance(column.kind, Numeric)
        values = (np.atleast_2d(column.data) - self.means[:, None]) / self.deviations[:, None]
        # The absolute rounding stays, on values that are only as large as their deviation.
        rounding = max(column.kind.rounding * (1 + np.abs(self.means / self.deviations).max()), EPS)
        kind = Numeric(column.kind.width, power_of_two_near(rounding))
        return Column(values.reshape(column.data.shape), kind, column.missing, column.invalid)


class Variable(NamedTuple):
    expression: Expression
    functions: Mapping[str, object] = {}
    parameters: Mapping[str, object] = {}
    stateful_calls: frozenset[str] = frozenset()  # each by its text
    learned: Mapping[str, StatefulTransform] = {}  # by the text of its call
    # Columns that it asks about, as `np.where(z.isna(), 0, z)` does. Their gaps are its to handle.
    handled_columns: frozenset[str] = frozenset()
    is_transparent: bool = True  # made only of parts that we know to work row by row
    lags: bool = False  # it calls `lag` or `diff`, and so needs a panel
    panel: Panel | None = None
    scaling: Scaling | None = None

    @property
    def learns(self) -> bool:
        """Whether it has a stateful transform."""
        return bool(self.stateful_calls)

    @property
    def computes(self) -> bool:
        """Whether it does more with a column than to take it as it is, or as `C(column, ...)`."""
        if self.expression.code is None:
            return False
        root = self.expression.tree
        if not (isinstance(root, Call) and self.known_value(root.children[0]) is declare):
            return True
        return not (len(root.columns) == 1 and isinstance(root.children[1], ColumnName))

    @property
    def has_learned(self) -> bool:
        return len(self.learned) == len(self.stateful_calls)

    @property
    def outer_transform(self) -> StatefulTransform | None:
        """The stateful transform that is the whole expression, if there is one."""
        if not self.learned:
            return None
        root = self.expression.tree
        return self.learned.get(root.text) if isinstance(root, Call) else None

    def scaled(self, scaling: Scaling) -> Variable:
        """With this scaling after any that it has."""
        if self.scaling is not None:
            means, deviations = self.scaling
            moved = np.where(np.isfinite(deviations), scaling.means * deviations, 0.0)
            scaling = Scaling(means + moved, deviations * scaling.deviations)
        return self._replace(scaling=scaling)

    def having_learned(self, transforms: Mapping[str, StatefulTransform]) -> Variable:
        """This variable with more transforms, each of which has now seen every partition."""
        for transform in transforms.values():
            try:
                transform.finish()
            except (ValueError, TypeError) as error:
                raise PdregError(f"{self.expression.name} cannot be built: {error}") from None
        return self._replace(learned={**self.learned, **transforms})

    def misuse(self) -> str | None:
        """Why it failed, if it misuses one of our functions, or the operators on conditions."""
        for node in self.expression.tree.walk():
            if isinstance(node, Call) and isinstance(called := node.children[0], FunctionName):
                function = self.functions[called.name]
                is_ours = function is BUILT_IN.get(called.name)
                if is_ours and (fault := habits.misuse(called.name, function, node.passing)):
                    return fault
        return habits.misjoined(self.expression.code or "")

    def known_value(self, node: Node) -> object:
        """A node's value, if no code need run to tell it; else None."""
        match node:
            case Constant():
                return node.value
            case FunctionName():
                return self.functions[node.name]
            case ParameterName():
                return self.parameters[node.name]
            case Attribute():
                owner = self.known_value(node.children[0])
                return getattr(owner, node.name, None) if isinstance(owner, ModuleType) else None
        return None

    def expected_traits(self, call: Call | MethodCall) -> Traits:
        """The traits of what is called, taking the owner of a method to be a Series."""
        if isinstance(call, MethodCall):
            return traits_of_member(pd.Series, call.name)
        return traits_of(self.known_value(call.children[0]))


def bind(
    formula: Formula,
    names: tuple[str, ...],
    size: int | None,
    environment: Environment,
    bound: Mapping[str, Variable] | None = None,
) -> dict[str, Variable]:
    """The formula's variables by key, with the caller's names as they are now.

    `names` and `size` are the frame's columns and its length, if that is known. The variables
    in `bound` are inherited from an earlier fit, and stay as they are.
    """
    variables = {}
    for key, expression in formula.expressions.items():
        if bound and key in bound:
            variables[key] = bound[key]
        elif expression.code is None:
            variables[key] = Variable(expression)
        else:
            try:
                variables[key] = bind_expression(expression, names, size, environment)
            except PdregError as error:
                raise likely_cause(formula.text, names) or error from None
    _check_asked_widths(formula, variables)
    return variables


def in_panel(
    variables: Mapping[str, Variable], source: Source, time: str | None, unit: str | None
) -> dict[str, Variable]:
    """The variables, with those that lag tied to the source's times."""
    check_can_lag(variables.values(), source)
    lagging = {key: variable for key, variable in variables.items() if variable.lags}
    if time is None:
        raise PdregError(
            f"{next(iter(lagging.values())).expression.name} needs to know each row's time. "
            "Pass time='year', and for a panel unit='firm' too."
        )
    panel = Panel.of(in_memory(source).table, time, unit)
    return {**variables, **{key: own._replace(panel=panel) for key, own in lagging.items()}}


def check_can_lag(variables: Iterable[Variable], source: Source) -> None:
    for variable in variables:
        if variable.lags and source.partitioned:
            raise PdregError(
                f"{variable.expression.name} is not available on a Dask frame, where a row's lag "
                "may be in another partition. Compute it as a column first."
            )


def bind_expression(
    expression: Expression, names: tuple[str, ...], size: int | None, environment: Environment
) -> Variable:
    functions = {name: function_named(name, environment) for name in expression.functions}
    parameters = {name: parameter_named(name, environment) for name in expression.parameters}
    for name, value in parameters.items():
        if value is ABSENT:
            advice = f"{ENV_ADVICE}{{{name!r}: {name}}}."
            if name in habits.VALUES:
                advice = f"For R's {name}, write {habits.VALUES[name]}."
            raise unknown_column(name, names, " and no variable of that name", advice)
    variable = Variable(expression, functions, parameters)
    _refuse_data_in_parameters(variable, size)

    stateful_calls = set()
    handled_columns = set()
    is_transparent = True
    lags = False
    for node in expression.tree.walk():
        if isinstance(node, Call | MethodCall):
            traits = variable.expected_traits(node)
            if traits.stateful and isinstance(node, Call):
                stateful_calls.add(node.text)
            lags = lags or traits.lags
            if traits.finds_gaps:
                handled_columns.update(node.columns)
        is_transparent = is_transparent and _is_transparent(node, variable)
    return variable._replace(
        stateful_calls=frozenset(stateful_calls),
        handled_columns=frozenset(handled_columns),
        is_transparent=is_transparent,
        lags=lags,
    )


def _is_transparent(node: Node, variable: Variable) -> bool:
    """Whether this one node is known to work row by row. A lag does: it goes with its row."""
    match node:
        case Call():
            traits = variable.expected_traits(node)
            return traits.rowwise or traits.lags or traits.ufunc is not None
        case Attribute():
            return variable.known_value(node) is not None
        case Python():
            return node.is_literal and not node.columns
        case MethodCall() | Conditional():
            return False
    return True


def _refuse_data_in_parameters(variable: Variable, size: int | None) -> None:
    """Data outside the frame could not follow its rows into folds, groups or predictions."""
    for name, value in variable.parameters.items():
        if not _has_length(value, size):
            continue
        if name in _names_used_as_data(variable.expression.tree, variable):
            raise PdregError(
                f"{name!r} in {variable.expression.name} is a variable with a value for each row, "
                "but data must be columns of the frame. Add it first, as in "
                f"df.assign({name}={name})."
            )


def _has_length(value: object, size: int | None) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and len(value) == size
    return isinstance(value, pd.Series | pd.DataFrame | pd.Index | list) and len(value) == size


def _names_used_as_data(node: Node, variable: Variable) -> Iterator[str]:
    """The caller's names, but for those that stand where a function takes its parameters."""
    if isinstance(node, ParameterName):
        yield node.name
    children = list(node.children)
    if isinstance(node, Call | MethodCall):
        first, *arguments = children
        by_position = [
            argument
            for argument, passing in zip(arguments, node.passing, strict=True)
            if passing in (POSITIONAL, STARRED)
        ]
        if variable.expected_traits(node).takes_parameters:
            by_position = by_position[:1] if isinstance(node, Call) else []
        children = [first, *by_position]
    for child in children:
        yield from _names_used_as_data(child, variable)


def _check_asked_widths(formula: Formula, variables: Mapping[str, Variable]) -> None:
    """Refuse polynomials and splines that are too wide together, before any is computed."""
    widths = {key: _asked_width(variable) for key, variable in variables.items() if variable.learns}
    if not widths:
        return
    total = 0
    for term in formula.terms:
        total += math.prod(widths.get(key, 1) for key in term)
        check_width(total, formula.culprit(term))


def _asked_width(variable: Variable) -> int:
    """The width that the outermost transform expects, from the arguments that are known."""
    call = variable.expression.tree
    if not isinstance(call, Call):
        return 1
    transform, *arguments = map(variable.known_value, call.children)
    if not (isinstance(transform, type) and issubclass(transform, StatefulTransform)):
        return 1
    passed = list(zip(call.passing, arguments, strict=True))
    by_position = [value for passing, value in passed if passing == POSITIONAL]
    by_keyword = {passing: value for passing, value in passed if passing.isidentifier()}
    width = transform.asked_width(by_position, by_keyword)
    return int(width) if isinstance(width, int | np.integer) else 1
