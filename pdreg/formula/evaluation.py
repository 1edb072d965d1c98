"""A variable on a table: from the interpreter's value to a `Column` that a design can use.

This is also where a stateful transform learns, and where a failure gets the variable's name.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy

from pdreg.arrays import Bools
from pdreg.errors import InvalidRowsError, PdregError
from pdreg.formula.declared import Declared
from pdreg.formula.interpreter import Interpreter, Unlearned, Waiting, invoke
from pdreg.formula.operands import Operand, in_any_column
from pdreg.formula.registry import traits_of
from pdreg.formula.steps import Intermediate, Step, plain, preferred_form
from pdreg.formula.tallies import LabelCounts
from pdreg.formula.transforms import Counted, StatefulTransform, TrainingRows, as_floats
from pdreg.formula.variable import Variable
from pdreg.rows import Rows
from pdreg.sources import columns
from pdreg.sources.columns import FLOATS, Categorical, Column, Numeric, either, without
from pdreg.sources.levels import as_list
from pdreg.sources.reader import read_column, read_levels
from pdreg.sources.table import Table
from pdreg.sources.text import LEVELS_JUDGED, check_text


def read_bare(variable: Variable, table: Table, as_categories: bool) -> Column:
    """A variable that is just a column."""
    _, name = variable.expression.columns[0]
    if as_categories:
        return read_levels(table[name], name)
    if (values := table.plain_numbers(name)) is not None:
        return columns.from_array(values, table.assume_complete)
    return read_column(table[name], name, table.assume_complete)


def invalid_rows(name: str, table: Table, mask: Bools) -> InvalidRowsError:
    error = InvalidRowsError(
        f"{name} is infinite or undefined",
        table.marked(mask),
        "The log of 0 or of a negative does that, and so does a division by 0. "
        "Filter out those rows, or change the term.",
    )
    error.mask = mask
    return error


class Evaluation(Interpreter):
    """A computed variable on a table. No part of it runs twice, whichever of these are called."""

    def gaps(self) -> Bools | None:
        """The rows that are known to be missing, though a transform may have yet to learn."""
        value = self._attempt()
        if isinstance(value, Intermediate):
            return value.step.missing
        return value.missing if isinstance(value, Operand | Waiting) else None

    def learn(self, rows: Rows, partitioned: bool) -> dict[str, StatefulTransform]:
        """What the innermost transforms that have not learned see in some of the table's rows."""
        self._attempt()
        calls = self.unlearned.items()
        return {text: self._learned(call, rows, partitioned) for text, call in calls}

    def column(self, as_categories: bool = False) -> Column:
        """The variable on every row of the table."""
        values, missing = self._per_row(self._attempt())
        declared = values if isinstance(values, Declared) else None
        values = self._checked(values if declared is None else declared.values)
        if values.ndim == 2:
            column = self._matrix(values)
        elif declared is not None or as_categories:
            column = self._as_categories(values)
        elif isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
            column = columns.from_array(values)
        else:
            column = columns.read(pd.Series(values, copy=False), self._name)
        if isinstance(column.kind, Numeric):
            column = self._numbers(column, column.kind, missing)
        else:
            column = self._categories(column, column.kind, missing)
            if declared is not None:
                column = declared.applied_to(column, self._name)
        if self.undefined is not None:
            column.missing = without(column.missing, self.undefined)
            column.invalid = either(column.invalid, self.undefined)
        return column

    @property
    def _name(self) -> str:
        return self.variable.expression.name

    def _attempt(self) -> object:
        try:
            return self.run()
        except Exception as error:  # the expression is the user's code, and may raise anything
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> PdregError:
        """The error to raise. Numbers that were read as text are the likeliest cause."""
        for name, operand in self.columns.items():
            is_text = not operand.is_numbers and operand.values.dtype.kind in "OU"
            if is_text and not operand.is_times:
                check_text(_some_values(operand), name)
        reason = str(error) if isinstance(error, PdregError) else f"{type(error).__name__}: {error}"
        if isinstance(error, TypeError | ValueError) and not isinstance(error, PdregError):
            reason = self.variable.misuse() or reason
        return PdregError(f"{self._name} could not be computed. {reason}")

    def _learned(self, call: Unlearned, rows: Rows, partitioned: bool) -> StatefulTransform:
        step = Step(call.make, call.arguments)
        counted = partial(self._training_values, rows, step.missing)
        training = TrainingRows(counted, partitioned, partial(LabelCounts.of, rows))
        form = preferred_form(step, traits_of(call.make), as_labels=False)
        arguments = [plain(argument, form) for argument in call.arguments]
        try:
            transform = invoke(partial(call.make, training), call.passing, *arguments)
        except PdregError:
            raise
        except (TypeError, ValueError, IndexError, AttributeError, patsy.PatsyError) as error:
            raise self._failure(error) from None
        assert isinstance(transform, StatefulTransform)
        return transform

    def _training_values(self, rows: Rows, missing: Bools | None, argument: object) -> Counted:
        """An argument's numbers at those of the rows where it is not missing."""
        values = as_floats(argument)
        if values.shape[:1] != (rows.size,):
            raise PdregError(f"A transform in {self._name} needs a value for each row.")
        used = values[rows.at]
        if missing is None and math.isfinite(used.sum()):
            return Counted(used, rows.frequencies)
        not_finite = in_any_column(~np.isfinite(values))
        undefined = without(without(not_finite, missing), self.handled)
        if undefined is not None and undefined[rows.at].any():
            raise invalid_rows(self._name, self.table, rows.among(undefined))
        unusable = either(not_finite, missing)
        if unusable is not None:
            rows = rows.take(~unusable[rows.at])
        return Counted(values[rows.at], rows.frequencies)

    def _per_row(self, value: object) -> tuple[Any, Bools | None]:
        """The interpreter's value as a plain one, and the rows that it found to be missing."""
        if isinstance(value, Waiting):
            raise PdregError(
                f"{self._name} has a transform that the fitted rows never reached. "
                "Compute it as a column first."
            )
        if isinstance(value, Operand):
            return value.values, value.missing
        if isinstance(value, Intermediate):
            return value.value, value.step.missing
        return value, None

    def _checked(self, values: Any) -> Any:
        """The values as an array or a pandas object, if there is one for each row."""
        if not hasattr(values, "shape"):
            values = np.asarray(values, dtype=object)
        if values.shape[:1] != (len(self.table),) or len(values.shape) > 2:
            raise PdregError(
                f"{self._name} must give one value for each of the {len(self.table):,} rows, "
                f"but has shape {values.shape}. Compute it as a column first."
            )
        if isinstance(values, pd.Series) and not values.index.equals(self.table.index):
            raise PdregError(f"{self._name} reorders the rows. Compute it as a column first.")
        return values

    def _as_categories(self, values: Any) -> Column:
        for name, column in self.labels.items():
            if values is self.columns[name].values:  # as in `C(g)`: it has been read already
                assert isinstance(column.kind, Categorical)
                return Column(column.data, column.kind._replace(declared=True), column.missing)
        return columns.categories(pd.Series(values, copy=False), self._name)

    def _matrix(self, values: Any) -> Column:
        try:
            matrix = np.asarray(values, float)
        except TypeError, ValueError:
            message = f"{self._name} gives several columns, so they must all be numbers."
            raise PdregError(message) from None
        width = matrix.shape[1]
        column = Column(matrix[:, 0] if width == 1 else matrix.T, Numeric(width=width))
        if not math.isfinite(matrix.sum()):
            column.missing = in_any_column(np.isnan(matrix))
            column.invalid = in_any_column(np.isinf(matrix))
        return column

    def _numbers(self, column: Column, kind: Numeric, missing: Bools | None) -> Column:
        """A NaN is undefined unless its row is missing, or had a gap that was not filled in."""
        is_nan = column.missing
        undefined = None if kind.unit else without(without(is_nan, missing), self.handled)
        missing = either(missing, without(is_nan, undefined))
        invalid = either(column.invalid, undefined)
        return Column(column.data, kind._replace(rounding=self._rounding(kind)), missing, invalid)

    def _rounding(self, kind: Numeric) -> float:
        inherited = self.rounding
        transform = self.variable.outer_transform
        if transform is not None and len(self.variable.learned) == 1:
            inherited *= transform.magnification
        rounding = max(inherited, kind.rounding, FLOATS.rounding)
        return 2.0 ** round(math.log2(rounding))  # so that fits to like data share a cached coding

    def _categories(self, column: Column, kind: Categorical, missing: Bools | None) -> Column:
        declares = any(transform.declares_levels for transform in self.variable.learned.values())
        if not kind.declared and (declares or not self.variable.is_transparent):
            kind = kind._replace(declared=True)  # the user's code made this text on purpose
        codes = column.data if missing is None else np.where(missing, -1, column.data)
        return Column(codes, kind, either(missing, column.missing))


def _some_values(operand: Operand) -> list[object]:
    """A column's first distinct values; none if it holds lists or the like."""
    try:
        return as_list(operand.values.dropna().unique()[:LEVELS_JUDGED])
    except TypeError, NotImplementedError:
        return []
