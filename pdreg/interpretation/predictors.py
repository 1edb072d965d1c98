"""The frame's columns that a model's terms read: which are categories, and their levels."""

from collections.abc import Iterable
from functools import partial
from itertools import compress

import pandas as pd

from pdreg.errors import PdregError, suggestion
from pdreg.formula.encoder import Factor
from pdreg.model import Model
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources.columns import Index
from pdreg.sources.labels import codes_and_labels
from pdreg.sources.levels import as_list, merged_order

_MEASURED = ("numbers", "integers", "dates", "durations", "periods")


class Predictors:
    def __init__(self, model: Model, source: Source) -> None:
        self._source = source
        self._design = design = model.design
        # The keys of the variables that read each column, in the order of the terms.
        self.readers: dict[str, list[str]] = {}
        for key in dict.fromkeys(key for term in design.formula.terms for key in term):
            for column in design.formula.expressions[key].column_names:
                self.readers.setdefault(column, []).append(key)

    def named(self, name: object, option: str) -> str:
        """The column that the user means, as in "dose" or "C(dose)"."""
        formula = self._design.formula
        column = formula.column_meant(str(name))
        if column in self.readers:
            return column
        if column in formula.absorbed_columns:
            raise PdregError(
                f"{option} names {column!r}, which is absorbed. See fixed_effects, or write "
                f"+ C({column}) before the '|'."
            )
        hint = suggestion(column, self.readers, "predictors")
        raise PdregError(f"{option} names {name!r}, which is not a column in the terms. {hint}")

    def all_named(self, names: object, option: str) -> list[str]:
        """The same for one column, a list of them, or None."""
        if not isinstance(names, list | tuple):
            names = [] if names is None else [names]
        return list(dict.fromkeys(self.named(name, option) for name in names))

    def factor_of(self, column: str) -> str | None:
        """The key of a factor whose levels are the column's own values."""
        expressions = self._design.formula.expressions
        for key in self.readers[column]:
            if self._design.is_categorical(key) and expressions[key].as_levels == column:
                return key
        return None

    def computed_factor(self, column: str) -> str | None:
        """The key of a factor, such as `cut(x, 4)`, that is all that the model makes of it."""
        key, *others = self.readers[column]
        expression = self._design.formula.expressions[key]
        is_alone = not others and expression.column_names == [column]
        is_computed = self._design.is_categorical(key) and expression.as_levels is None
        return key if is_alone and is_computed else None

    def is_categorical(self, column: str) -> bool:
        fitted = self._design.encoder.column_types[column]
        is_measured = fitted.holds in _MEASURED and fitted.categories is None
        return not is_measured or self.factor_of(column) is not None

    def levels(self, column: str, most: int | None = None) -> Index:
        """Its values in the fitted rows. Only if no factor lists them are the rows read."""
        if (key := self.factor_of(column)) is None:
            listed = self._source.reduce(partial(_values_in, column, most), merged_order)
        else:
            listed = list(self.factor(key).levels)
        return pd.Index(listed, name=column, tupleize_cols=False)

    def factor(self, key: str) -> Factor:
        """With only the levels that have rows."""
        factor, counts = self._design.encoder.kinds[key], self._design.level_counts[ColumnKey(key)]
        assert isinstance(factor, Factor)
        return factor._replace(levels=tuple(compress(factor.levels, counts)))


def check_not_absorbed(model: Model, columns: Iterable[str]) -> None:
    for column in set(columns) & set(model.design.formula.absorbed_columns):
        raise PdregError(
            f"{column} is absorbed, so it cannot be set here. See fixed_effects, or give it as by= "
            "to contrasts() or slopes()."
        )


def _values_in(column: str, most: int | None, rows: Rows) -> list[object]:
    return as_list(codes_and_labels(rows.table[column].iloc[rows.at], column)[1][:most])
