"""A formula's variables: each one's text, the values that it names, and what it has learned."""

import builtins
from collections.abc import Mapping, Sequence
from types import ModuleType

import pandas as pd

from pdreg.errors import PdregError, brief
from pdreg.formula.coding import spans_all_levels
from pdreg.formula.encoder import Factor, Kind
from pdreg.formula.environment import ABSENT, Environment
from pdreg.formula.expression import Expression
from pdreg.formula.registry import BUILT_IN
from pdreg.formula.stateful import UsersTransform
from pdreg.formula.terms import TermReader
from pdreg.formula.tokens import tokenize
from pdreg.formula.trusted import BUILTINS, CONTRASTS, UntrustedError, check_trusted
from pdreg.formula.variable import Scaling, Variable, bind_expression
from pdreg.options import MAX_COLUMNS
from pdreg.saving.fields import Facts, Fields, spelled
from pdreg.saving.transforms import learned_facts, read_learned
from pdreg.saving.values import UnsavableError, read_labels, read_value, value_facts, values_facts
from pdreg.sources.column_types import ColumnType
from pdreg.sources.columns import DATE, DURATION, Numeric
from pdreg.sources.panel import Panel

_UNITS = {None: None, "dates": DATE, "durations": DURATION}
_COUNTABLE = ("numbers", "integers", "booleans", "dates", "durations")
_NAME_IT = (
    "Compute it as a column first. Or put it in a function of your own, call that by its plain "
    "name, and give it to load() in env=."
)


class NeedsEnvError(PdregError):
    """The file is sound, but names something that only the caller can give."""


class _Names(Environment):
    """Just these names: never the caller's, and none of Python's but a few."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = {**BUILTINS, **values}

    def find(self, name: str) -> object:
        return self._values.get(name, ABSENT)


def variable_facts(variable: Variable, types: Mapping[str, ColumnType]) -> Facts:
    expression = variable.expression
    parameters, from_env = _outside_names(variable)
    learned = learned_facts(variable)
    try:
        values = _values_by_name(parameters)
        _check(expression.name, expression.column_names, types, values, from_env, learned)
    except UntrustedError as error:
        part = error if str(error) == expression.name else f"{error} in {expression.name}"
        raise PdregError(
            f"This fit cannot be saved: {part} is not among what a saved formula may use, "
            f"since load() runs no code from a file. {_NAME_IT}"
        ) from None
    scaling, panel = variable.scaling, variable.panel
    return {
        "expression": expression.name,
        "columns": expression.column_names,
        "parameters": parameters,
        "env": from_env,
        "learned": learned,
        "standardized": scaling
        and {"means": spelled(scaling.means), "deviations": spelled(scaling.deviations)},
        "panel": panel
        and {"time": panel.time, "unit": panel.unit, "times": panel.kind, "step": panel.step},
    }


def read_variable(
    fields: Fields, kind: Kind, types: Mapping[str, ColumnType], env: Environment
) -> Variable:
    text, columns = fields.text("expression"), fields.texts("columns")
    fields.require(all(name in types for name in columns), "columns", "among the file's columns")
    from_env = fields.texts("env")
    parameters = _values_by_name(fields.part("parameters").all())
    fields.require(parameters.keys().isdisjoint(("np", *CONTRASTS)), "parameters", "free names")
    learned = [part.all() for part in fields.parts("learned")]
    try:
        _check(text, columns, types, parameters, from_env, learned)
    except UntrustedError as error:
        raise UntrustedError(f"its formula has {brief(str(error))}, which is not allowed") from None
    expression = TermReader(text, columns, ()).expression(tokenize(text))
    variable = Variable(expression)
    if expression.code is not None:
        names = _Names(parameters | {name: _given(name, expression, env) for name in from_env})
        variable = bind_expression(expression, columns, None, names)
    variable = variable._replace(learned=read_learned(fields, variable))
    if fields.has("standardized"):
        fields.require(isinstance(kind, Numeric), "standardized", "null for a factor")
        assert isinstance(kind, Numeric)
        part = fields.part("standardized")
        deviations = part.floats("deviations", kind.width, finite=False)
        variable = variable._replace(scaling=Scaling(part.floats("means", kind.width), deviations))
    if variable.lags:
        part = fields.part("panel")
        step = part.count("step", 1) if part.has("step") else None
        panel = Panel(part.text("time"), part.text_or_none("unit"), part.text("times"), step)
        variable = variable._replace(panel=panel)
    return variable


def kind_facts(kind: Kind, name: str) -> Facts:
    if isinstance(kind, Numeric):
        days = next(word for word, unit in _UNITS.items() if unit == kind.unit)
        return {"kind": "numbers", "width": kind.width, "rounding": kind.rounding, "days": days}
    try:
        levels, contrast = values_facts(kind.levels), value_facts(kind.contrast)
    except UnsavableError as error:
        raise UnsavableError(f"in {name}, {error}") from None
    return {"kind": "factor", "levels": levels, "contrast": contrast, "declared": kind.declared}


def read_kind(fields: Fields, coefficients: int) -> Kind:
    """It is checked against the design's size before anything of its own size is made."""
    if fields.choice("kind", ("numbers", "factor")) == "numbers":
        width = fields.count("width", 0, min(max(coefficients, 1), MAX_COLUMNS))
        return Numeric(width, fields.size("rounding"), _UNITS[fields.choice("days", _UNITS)])
    levels = tuple(read_labels(fields, "levels"))
    fields.require(levels, "levels", "at least one level")
    factor = Factor(levels, read_value(fields.raw("contrast")), fields.flag("declared"))
    if factor.contrast is not None and spans_all_levels(factor):
        fields.require(len(levels) <= coefficients + 1, "levels", "as few as the coefficients")
    return factor


def _values_by_name(parameters: Mapping[str, object]) -> dict[str, object]:
    return {name: read_value(raw) for name, raw in parameters.items()}


def _outside_names(variable: Variable) -> tuple[Facts, list[str]]:
    """The caller's values that a file can hold, and the names of those that it cannot."""
    parameters, from_env = {}, []
    for name, value in [*variable.functions.items(), *variable.parameters.items()]:
        if isinstance(value, UsersTransform):
            raise PdregError(
                f"This fit cannot be saved: {name} is a stateful transform of your own, and what "
                "it learned is not plain data. Compute it as a column first."
            )
        is_ours = value is BUILT_IN.get(name, ABSENT) or isinstance(value, ModuleType)
        if is_ours or value is getattr(builtins, name, ABSENT):
            continue  # it is on the fixed list, or is refused
        try:
            parameters[name] = value_facts(value)
        except UnsavableError:
            from_env.append(name)
    return parameters, list(dict.fromkeys(from_env))


def _check(
    text: str,
    columns: Sequence[str],
    types: Mapping[str, ColumnType],
    parameters: Mapping[str, object],
    from_env: Sequence[str],
    learned: Sequence[Facts],
) -> None:
    are_numbers = {name: _holds_numbers(types[name]) for name in columns}
    fills_labels = any(type(own.get("label")) not in (type(None), bool) for own in learned)
    check_trusted(tokenize(text), are_numbers, parameters, from_env, fills_labels)


def _holds_numbers(column: ColumnType) -> bool:
    categories = column.categories or ()
    is_plain = all(isinstance(own, int | float | pd.Timestamp) for own in categories)
    return column.holds in _COUNTABLE and is_plain


def _given(name: str, expression: Expression, env: Environment) -> object:
    if not env.was_given(name):
        raise NeedsEnvError(
            f"{brief(expression.name)} uses {brief(name)}, which a file cannot hold. If that is "
            f"yours, give it as it was at the fit: load(path, env={{{brief(name)}: ...}})."
        )
    return env.find(name)
