"""Running a factor's expression on a table, and telling missing rows from failed arithmetic."""

import builtins
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy

from pdreg.arrays import Array
from pdreg.errors import InvalidRowsError, PdregError, listing
from pdreg.formula.expression import (
    AS_NUMBER,
    AS_STORED,
    NOTE_GAPS,
    POWER,
    TIMES,
    call_site,
    compiled,
)
from pdreg.formula.functions import Declared, learns
from pdreg.formula.transforms import Seen, StatefulTransform, as_floats
from pdreg.formula.variable import Variable
from pdreg.rows import Rows
from pdreg.sources import columns
from pdreg.sources.columns import BOOLEAN, FLOATS, Categorical, Column, Numeric, either
from pdreg.sources.levels import as_list, check_text, recoding
from pdreg.sources.table import Table


class _NotLearnedError(Exception):
    """Evaluation has reached a transform that must see the data first."""

    def __init__(self, site: int, /, *args: Any, **kwargs: Any) -> None:
        self.site, self.arguments, self.keywords = site, args, kwargs


def _stop(site: int, /, *args: Any, **kwargs: Any) -> None:
    raise _NotLearnedError(site, *args, **kwargs)


def evaluate(factor: Variable, table: Table, as_categories: bool = False) -> Column:
    """The factor on every row of a table."""
    expression = factor.expression
    if expression.code is None:
        name = expression.columns[0][1]
        if as_categories:
            return columns.categories(table[name], name)
        return table.numeric(name) or columns.read(table[name], name, table.assume_complete)
    run = _Evaluation(factor, table)
    return run.column(run.result(), as_categories)


def gaps_before_learning(factor: Variable, table: Table) -> Array | None:
    run = _Evaluation(factor, table)
    if NOTE_GAPS in (factor.expression.code or ""):
        with suppress(_NotLearnedError):
            run.result()
    return run.gaps


def observe(factor: Variable, rows: Rows, partitioned: bool) -> dict[int, StatefulTransform]:
    """What the first transform that has not learned sees in these rows; nothing if all have."""
    run = _Evaluation(factor, rows.table)
    try:
        run.result()
    except _NotLearnedError as stop:
        seen = Seen(partial(run.used, rows), partitioned)
        try:
            return {stop.site: factor.functions[stop.site](seen, *stop.arguments, **stop.keywords)}
        except PdregError:
            raise
        except (TypeError, ValueError, IndexError, AttributeError, patsy.PatsyError) as error:
            raise run.failure(error) from None
    return {}


def invalid_rows(name: str, table: Table, mask: Array) -> InvalidRowsError:
    error = InvalidRowsError(
        f"{name} is infinite or undefined",
        table.marked(mask),
        "The log of 0 or of a negative does that, and so does a division by 0. "
        "Filter out those rows, or change the term.",
    )
    error.mask = mask
    return error


class _Evaluation:
    """One run of an expression on a table, and the rows that it finds to be missing."""

    def __init__(self, factor: Variable, table: Table) -> None:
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
                AS_STORED: self._as_stored,
                **_OPERATORS,
            }
            namespace |= self._factor.names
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
        integers = self._expression.naming | self._beyond_float64()
        yield self._operands(integers, days=False)
        yield self._operands(frozenset(self._series), days=False)
        yield self._operands(integers, days=True)
        if self.gaps is not None:
            self._complete = np.flatnonzero(~self.gaps)
            operands = self._operands(integers, days=False).items()
            yield {name: values.take(self._complete) for name, values in operands}

    def _beyond_float64(self) -> set[str]:
        """Integer columns that floats would round, such as nanoseconds, if they cannot overflow."""
        if (
            not self._factor.is_transparent
            or "np" in self._expression.names
            or "+" in str(self._expression.code)
        ):
            return set()
        exact = {
            name: column.data
            for name, column in self._inputs.items()
            if self._series[name].dtype.kind == "i"
        }
        return {
            name for name, values in exact.items() if np.nanmax(np.abs(values), initial=0) > 2**53
        }

    def _operands(self, integers: frozenset[str], days: bool) -> dict[str, Any]:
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
            elif name in integers and series.dtype.kind in "iu":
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

    def _as_stored(self, values: Any, name: str) -> Any:
        """A column as it is compared: float32's 0.1 equals a typed 0.1, and a date is no number."""
        dtype: Any = self._series[name].dtype
        if (
            getattr(self._inputs[name].kind, "unit", None) == columns.DATE
            and values.dtype.kind == "f"
        ):
            raise TypeError("a date cannot be compared with a number")
        is_narrow = dtype.kind == "f" and dtype.itemsize < 8
        return values.astype(f"f{dtype.itemsize}") if is_narrow else values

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
        own = max(getattr(source.kind, "rounding", 0.0) for source in self._inputs.values())
        learner = self._factor.outer_learner
        rounding = max(
            own * (learner.magnification if learner else 1.0), kind.rounding, FLOATS.rounding
        )
        # A power of two, so that fits to like data share a cached design.
        kind = kind._replace(rounding=2.0 ** round(math.log2(rounding)))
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


def _without_overflow(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    result = operation(left, right)
    if getattr(getattr(result, "dtype", None), "kind", "") not in ("i", "u"):
        return result
    exact = operation(left * 1.0, right)
    return exact if (abs(result - exact) > abs(exact) / 1024).any() else result


_OPERATORS = {
    AS_NUMBER: _as_number,
    TIMES: partial(_without_overflow, operator.mul),
    POWER: partial(_without_overflow, operator.pow),
}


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
    if len(set(levels)) < len(levels):
        raise PdregError(f"levels= in {name} names a level twice. List each once.")
    used, lookup = np.unique(column.data[column.data >= 0]), recoding(found, levels)
    if strays := [found[code] for code in used if lookup[code] < 0]:
        raise PdregError(f"{name} has values that are not in levels=: {listing(strays)}. Add them.")
    kind = Categorical(levels, ordered=True, contrast=declared.contrast)
    return Column(lookup[column.data], kind, column.missing)
