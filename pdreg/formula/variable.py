"""A factor: an expression tied to the caller's values and to what its transforms have learned."""

import ast
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import PdregError
from pdreg.formula.environment import ABSENT, Environment
from pdreg.formula.expression import Expression
from pdreg.formula.functions import BUILT_IN, function_named, learns, variable_named
from pdreg.formula.parse import Formula, needs_backticks
from pdreg.formula.transforms import StatefulTransform
from pdreg.options import check_width
from pdreg.sources.table import unknown_column


class Variable(NamedTuple):
    expression: Expression
    functions: tuple[Any, ...] = ()  # one for each call by name
    names: Mapping[str, Any] = {}
    learned: Mapping[int, StatefulTransform] = {}  # by call
    is_transparent: bool = True  # made only of parts known to work row by row on arrays

    @property
    def learns(self) -> bool:
        return any(learns(function) for function in self.functions)

    @property
    def has_learned(self) -> bool:
        return len(self.learned) == sum(learns(function) for function in self.functions)

    @property
    def outer_learner(self) -> StatefulTransform | None:
        """Its only learner, if that is the whole expression."""
        is_outer = self.expression.is_call and list(self.learned) == [len(self.functions) - 1]
        return self.learned[len(self.functions) - 1] if is_outer else None


def bind(
    formula: Formula,
    names: tuple[str, ...],
    size: int | None,
    environment: Environment,
    bound: Mapping[str, Variable] | None = None,
) -> dict[str, Variable]:
    """The formula's factors, with the caller's functions and parameters as they are now."""
    factors = {}
    for key, expression in formula.expressions.items():
        if expression.code is None or (bound and key in bound):
            factors[key] = bound[key] if bound and key in bound else Variable(expression)
            continue
        try:
            functions = tuple(function_named(name, environment) for name in expression.calls)
            variables = {
                name: _variable(name, expression, names, size, environment)
                for name in expression.names
            }
        except PdregError as error:
            raise needs_backticks(formula.text, names) or error from None
        ours = all(BUILT_IN.get(n) is f for n, f in zip(expression.calls, functions, strict=True))
        factors[key] = Variable(
            expression, functions, variables, {}, ours and expression.arithmetic
        )
    _check_asked_size(formula, factors)
    return factors


def _check_asked_size(formula: Formula, factors: Mapping[str, Variable]) -> None:
    """Refuse polynomials and splines that are too wide together, before any is computed."""
    widths = {
        key: _asked_width(one)
        for key, one in factors.items()
        if one.expression.is_call and one.learns
    }
    total = 0
    for term in formula.terms if widths else ():
        total += math.prod(widths.get(key, 1) for key in term)
        check_width(total, f"The term {formula.term_name(term)[:100]}")


def _asked_width(factor: Variable) -> int:
    """The degree or `df` of the outermost call, if it is a plain number or a variable."""
    call: Any = ast.parse(str(factor.expression.code), mode="eval").body
    name = factor.expression.calls[-1]
    if name not in ("poly", "bs", "cr", "cc") or not learns(factor.functions[-1]):
        return 1
    keyword = "degree" if name == "poly" else "df"
    for node in [*call.args[1:2], *(one.value for one in call.keywords if one.arg == keyword)]:
        value = (
            factor.names.get(node.id) if isinstance(node, ast.Name) else getattr(node, "value", 1)
        )
        if isinstance(value, int | np.integer):
            return int(value)
    return 1


def _variable(
    name: str,
    expression: Expression,
    names: tuple[str, ...],
    size: int | None,
    environment: Environment,
) -> Any:
    value = variable_named(name, environment)
    is_array = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Index | list)
    if is_array and name in expression.operands and np.ndim(value) and len(value) == size:
        raise PdregError(
            f"{name!r} in {expression.name} is a variable with a value for each row, but data "
            f"must be columns of the frame. Add it first, as in df.assign({name}={name})."
        )
    if value is ABSENT:
        raise unknown_column(name, names, " and no variable of that name")
    return value


def having_learned(factor: Variable, learners: Mapping[int, StatefulTransform]) -> Variable:
    for learner in learners.values():
        try:
            learner.finish()
        except (ValueError, TypeError) as error:
            raise PdregError(f"{factor.expression.name} cannot be built: {error}") from None
    return factor._replace(learned={**factor.learned, **learners})
