"""A factor: an expression tied to the caller's values and to what its transforms have learned."""

import builtins
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import InvalidRowsError, PdregError, listing
from pdreg.formula import scope
from pdreg.formula.expression import AS_NUMBER, NOTE_GAPS, Expression, call_site, compiled
from pdreg.formula.functions import BUILT_IN, Declared, function_named, learns, variable_named
from pdreg.formula.parse import Formula, needs_backticks
from pdreg.formula.transforms import Learner, Seen, as_floats
from pdreg.rows import Array, Rows
from pdreg.sources import columns
from pdreg.sources.columns import BOOLEAN, FLOATS, Categorical, Column, Numeric, either
from pdreg.sources.levels import as_list, check_text
from pdreg.sources.table import Table, unknown_column


class Factor(NamedTuple):
    expression: Expression
    functions: tuple[Any, ...] = ()  # one for each call by name
    variables: Mapping[str, Any] = {}
    learned: Mapping[int, Learner] = {}  # by call
    is_transparent: bool = True  # made only of parts known to work row by row on arrays

    @property
    def learns(self) -> bool:
        return any(learns(function) for function in self.functions)

    @property
    def has_learned(self) -> bool:
        return len(self.learned) == sum(learns(function) for function in self.functions)

    @property
    def outer_learner(self) -> Learner | None:
        """Its only learner, if that is the whole expression."""
        is_outer = self.expression.is_call and list(self.learned) == [len(self.functions) - 1]
        return self.learned[len(self.functions) - 1] if is_outer else None


def bind(
    formula: Formula,
    names: tuple[str, ...],
    size: int | None,
    bound: Mapping[str, Factor] | None = None,
) -> dict[str, Factor]:
    """The formula's factors, with the caller's functions and parameters as they are now."""
    factors = {}
    for key, expression in formula.expressions.items():
        if expression.code is None or (bound and key in bound):
            factors[key] = bound[key] if bound and key in bound else Factor(expression)
            continue
        try:
            functions = tuple(function_named(name) for name in expression.calls)
            variables = {
                name: _variable(name, expression, names, size) for name in expression.variables
            }
        except PdregError as error:
            raise needs_backticks(formula.text, names) or error from None
        ours = all(BUILT_IN.get(n) is f for n, f in zip(expression.calls, functions, strict=True))
        factors[key] = Factor(expression, functions, variables, {}, ours and expression.arithmetic)
    return factors


def _variable(name: str, expression: Expression, names: tuple[str, ...], size: int | None) -> Any:
    value = variable_named(name)
    is_array = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Index | list)
    if is_array and name in expression.operands and np.ndim(value) and len(value) == size:
        raise PdregError(
            f"{name!r} in {expression.name} is a variable with a value for each row, but data "
            f"must be columns of the frame. Add it first, as in df.assign({name}={name})."
        )
    if value is scope.ABSENT:
        raise unknown_column(name, names, " and no variable of that name")
    return value


class _NotLearnedError(Exception):
    """Evaluation has reached a transform that must see the data first."""

    def __init__(self, site: int, /, *args: Any, **kwargs: Any) -> None:
        self.site, self.arguments, self.keywords = site, args, kwargs


def _stop(site: int, /, *args: Any, **kwargs: Any) -> None:
    raise _NotLearnedError(site, *args, **kwargs)


def evaluate(
    factor: Factor, table: Table, as_categories: bool = False, hopeful: bool = False
) -> Column:
    """The factor on every row of a table."""
    expression = factor.expression
    if expression.code is None:
        name = expression.columns[0][1]
        if as_categories:
            return columns.categories(table[name], name)
        return table.numeric(name) or columns.read(table[name], name, hopeful)
    run = _Evaluation(factor, table)
    return run.column(run.result(), as_categories)


def gaps_before_learning(factor: Factor, table: Table) -> Array | None:
    run = _Evaluation(factor, table)
    if NOTE_GAPS in (factor.expression.code or ""):
        try:
            run.result()
        except _NotLearnedError:
            return run.gaps
    return run.gaps


def observe(factor: Factor, rows: Rows, partitioned: bool) -> dict[int, Learner]:
    """What the first transform that has not learned sees in these rows; nothing if all have."""
    run = _Evaluation(factor, rows.table)
    try:
        run.result()
    except _NotLearnedError as stop:
        seen = Seen(partial(run.used, rows), partitioned)
        try:
            return {stop.site: factor.functions[stop.site](seen, *stop.arguments, **stop.keywords)}
        except (TypeError, IndexError, AttributeError) as error:
            raise run.failure(error) from None
    return {}


def having_learned(factor: Factor, learners: Mapping[int, Learner]) -> Factor:
    for learner in learners.values():
        try:
            learner.finish()
        except (ValueError, TypeError) as error:
            raise PdregError(f"{factor.expression.name} cannot be built: {error}") from None
    return factor._replace(learned={**factor.learned, **learners})


def invalid_rows(name: str, table: Table, mask: Array) -> InvalidRowsError:
    error = InvalidRowsError(
        f"{name} is infinite or undefined in {table.describe_rows(mask)}, as the log of 0 or of a "
        "negative, or a division by 0, would be. Filter out those rows, or change the term."
    )
    error.rows = mask
    return error


class _Evaluation:
    """One run of an expression on a table, and the rows that it finds to be missing."""

    def __init__(self, factor: Factor, table: Table) -> None:
        self._factor, self._expression, self._table = factor, factor.expression, table
        names = dict.fromkeys(name for _, name in factor.expression.columns)
        self._series = {name: table[name] for name in names}
        self._inputs = {name: _input(series, name) for name, series in self._series.items()}
        self._complete: Array | None = None  # the rows evaluated, when those are not all
        self.gaps: Array | None = None
        for name in factor.expression.required:
            self.gaps = either(self.gaps, self._inputs[name].missing)

    def result(self) -> Any:
        failures = []
        for operands in self._attempts():
            namespace = {
                "__builtins__": builtins,
                NOTE_GAPS: self._note_gaps,
                AS_NUMBER: _as_number,
            }
            namespace |= self._factor.variables
            namespace |= {variable: operands[name] for variable, name in self._expression.columns}
            for site, function in enumerate(self._factor.functions):
                stopping = partial(_stop, site) if learns(function) else function
                namespace[call_site(site)] = self._factor.learned.get(site, stopping)
            try:
                return eval(compiled(self._expression.code), namespace)
            except _NotLearnedError:
                raise
            except Exception as error:  # the expression is the user's code, and may raise anything
                failures.append(error)
        raise self.failure(failures[0]) from failures[0]

    def failure(self, error: Exception) -> PdregError:
        for name, series in self._series.items():
            if series.dtype.kind in "OU" and isinstance(self._inputs[name].kind, Categorical):
                check_text(as_list(series.dropna().unique()[:1000]), name)
        reason = error if isinstance(error, PdregError) else f"{type(error).__name__}: {error}"
        return PdregError(f"{self._expression.name} could not be computed. {reason}")

    def _attempts(self) -> Iterator[dict[str, Any]]:
        """The operands in the safest form first, then in forms that some code insists on."""
        integers = self._expression.makes_levels
        yield self._operands(integers, days=False)
        if not integers:
            yield self._operands(True, days=False)
        yield self._operands(integers, days=True)
        if self.gaps is not None:
            self._complete = np.flatnonzero(~self.gaps)
            operands = self._operands(integers, days=False).items()
            yield {name: values.take(self._complete) for name, values in operands}

    def _operands(self, integers: bool, days: bool) -> dict[str, Any]:
        """Columns in types that neither overflow nor hold NA: arrays where that is safe."""
        operands: dict[str, Any] = {}
        for name, series in self._series.items():
            column = self._inputs[name]
            if column.kind is BOOLEAN and (
                column.missing is None or name in self._expression.required
            ):
                operands[name] = column.data > 0
            elif not isinstance(column.kind, Numeric):
                operands[name] = series
            elif column.kind.unit and not days:
                operands[name] = columns.as_times(series) if series.dtype == object else series
            elif integers and series.dtype.kind in "iu":
                wide: Any = "Int64" if column.missing is not None else np.int64
                operands[name] = series if series.dtype == np.uint64 else series.astype(wide)
            else:
                operands[name] = np.asarray(column.data, float).view()
                operands[name].flags.writeable = False  # it may be the user's own data
        if self._factor.is_transparent and all(
            isinstance(v, np.ndarray) for v in operands.values()
        ):
            return operands
        index = self._table.index
        return {
            name: pd.Series(v, index=index, name=name, copy=True) for name, v in operands.items()
        }

    def _whole(self, partial_rows: Array, fill: Any) -> Array:
        if self._complete is None:
            return partial_rows
        whole = np.full((*partial_rows.shape[:-1], len(self._table)), fill, partial_rows.dtype)
        whole[..., self._complete] = partial_rows
        return whole

    def _count(self) -> int:
        return len(self._table if self._complete is None else self._complete)

    def _note_gaps(self, values: Any) -> Any:
        if np.shape(values) == (self._count(),):
            self.gaps = either(self.gaps, self._whole(np.asarray(pd.isna(values)), False))
        return values

    def used(self, rows: Rows, argument: Any) -> Array:
        values = as_floats(argument)
        if values.shape[:1] != (self._count(),):
            raise PdregError(f"A transform in {self._expression.name} needs a value for each row.")
        values = self._whole(values.T, np.nan).T[rows.at]
        finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        if finite.all():
            return values
        bad = np.zeros(rows.size, bool)
        bad[rows.at] = ~finite
        if (bad if self.gaps is None else bad & ~self.gaps).any():
            raise invalid_rows(self._expression.name, self._table, bad)
        return np.asarray(values[finite])

    def column(self, result: Any, as_categories: bool) -> Column:
        name = self._expression.name
        declared = result if isinstance(result, Declared) else None
        result = declared.values if declared else result
        if not hasattr(result, "shape"):
            result = np.asarray(result, dtype=None if np.ndim(result) != 1 else object)
        if result.shape[:1] != (self._count(),) or len(result.shape) > 2:
            raise PdregError(
                f"{name} must give one value for each of the {self._count():,} rows, "
                f"but has shape {result.shape}. Compute it as a column first."
            )
        is_labelled = isinstance(result, pd.Series) and self._complete is None
        if is_labelled and not result.index.equals(self._table.index):
            raise PdregError(f"{name} reorders the rows. Compute it as a column first.")
        if len(result.shape) == 2:
            column = _matrix(result, name)
        elif declared or as_categories:
            column = columns.categories(pd.Series(result, copy=False), name)
            column = _with_levels(column, declared, name) if declared else column
        elif isinstance(result, np.ndarray) and result.dtype.kind in "fiub":
            column = columns.from_array(result)
        else:
            column = columns.read(pd.Series(result, copy=False), name)
        return self._with_gaps(column)

    def _with_gaps(self, column: Column) -> Column:
        """Tell rows that are missing from rows where the arithmetic failed."""
        kind = column.kind
        missing, invalid = (
            m if m is None else self._whole(m, False) for m in (column.missing, column.invalid)
        )
        if isinstance(kind, Categorical):
            if not kind.declared and not self._factor.is_transparent:
                kind = kind._replace(declared=True)
            return Column(self._whole(column.data, -1), kind, either(self.gaps, missing))
        unfilled = None
        for source in self._inputs.values():
            unfilled = either(unfilled, source.missing)
        if missing is not None:
            excused = missing if kind.unit else missing & (False if unfilled is None else unfilled)
            self.gaps, invalid = either(self.gaps, excused), either(invalid, missing & ~excused)
        rounding, learner = FLOATS.rounding, self._factor.outer_learner
        if learner is not None:
            own = max(getattr(source.kind, "rounding", 0.0) for source in self._inputs.values())
            # A power of two, so that fits to like data share a cached design.
            rounding = 2.0 ** round(np.log2(max(own * learner.magnification, rounding)))
        kind = kind._replace(rounding=max(kind.rounding, rounding))
        return Column(self._whole(column.data, 0), kind, self.gaps, invalid)


def _input(series: "pd.Series[Any]", name: str) -> Column:
    """A column's kind and gaps. An expression can use what would mean nothing by itself."""
    if not isinstance(series.dtype, pd.StringDtype | pd.CategoricalDtype):
        try:
            return columns.read(series, name)
        except PdregError:
            pass
    missing = series.isna().to_numpy()
    return Column(missing, Categorical([]), missing if missing.any() else None)


def _as_number(values: Any) -> Any:
    return values * 1.0 if getattr(getattr(values, "dtype", None), "kind", "") == "b" else values


def _matrix(result: Any, name: str) -> Column:
    try:
        data = np.asarray(result, float).T
    except (TypeError, ValueError):
        raise PdregError(f"{name} gives several columns, so they must all be numbers.") from None
    column = Column(data[0] if len(data) == 1 else data, Numeric(width=len(data)))
    if not np.isfinite(data.sum()):
        column.missing, column.invalid = np.isnan(data).any(axis=0), np.isinf(data).any(axis=0)
    return column


def _with_levels(column: Column, declared: Declared, name: str) -> Column:
    kind: Any = column.kind
    if declared.levels is None:
        return replace(column, kind=kind._replace(contrast=declared.contrast))
    levels, found = as_list(list(declared.levels)), as_list(kind.uniques)
    places = {level: place for place, level in enumerate(levels)}
    if len(places) < len(levels):
        raise PdregError(f"levels= in {name} names a level twice. List each once.")
    used = np.unique(column.data[column.data >= 0])
    if strays := [found[code] for code in used if found[code] not in places]:
        raise PdregError(f"{name} has values that are not in levels=: {listing(strays)}. Add them.")
    lookup = np.array([*(places.get(level, -1) for level in found), -1])
    kind = Categorical(levels, ordered=True, contrast=declared.contrast)
    return Column(lookup[column.data], kind, column.missing)
