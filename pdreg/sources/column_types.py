"""The type that a column had in a fit, as plain data.

Files forget types: an ordered Categorical, a date and a postcode all come back from a CSV as
something else, and `s >= "mid"` then means something else too. A fit keeps each column's type, so
that `conversion.py` can give it to new rows.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pdreg.arrays import Array
from pdreg.sources.columns import Index, Series, narrow_float_type
from pdreg.sources.levels import as_list, merged_order
from pdreg.sources.spelling import canonical
from pdreg.sources.times import zone_name

Holds = Literal[
    "numbers",
    "integers",
    "booleans",
    "text",
    "dates",
    "durations",
    "periods",
    "mixed values",
    "other values",
]

_BY_KIND: dict[str, Holds] = {
    "f": "numbers",
    "i": "integers",
    "u": "integers",
    "b": "booleans",
    "M": "dates",
    "m": "durations",
    "U": "text",
}
# By what `infer_dtype` calls a column of objects. Integers among them are computed as floats.
_BY_INFERENCE: dict[str, Holds] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal"), "numbers"),
    **dict.fromkeys(("date", "datetime", "datetime64", "period"), "dates"),
    **dict.fromkeys(("timedelta", "timedelta64"), "durations"),
    **dict.fromkeys(("mixed", "mixed-integer"), "mixed values"),
    "boolean": "booleans",
    "string": "text",
}


class ColumnType(NamedTuple):
    holds: Holds
    storage: str | None = None  # "float32", a time's unit, or a period's dtype
    zone: str | None = None  # of dates
    # An expression computes with it, so every detail matters. Otherwise it is just numbers, or
    # labels that are matched to a factor's levels.
    is_operand: bool = False
    categories: tuple[object, ...] | None = None  # of an operand that is a Categorical
    ordered: bool = False

    def merged(self, other: ColumnType) -> ColumnType:
        """The type of a column that has these types in two partitions."""
        if self.categories is not None and other.categories is not None:
            return self._replace(categories=tuple(merged_order(self.categories, other.categories)))
        return other if self.holds == "other values" else self  # as a column of gaps does


NUMBERS = ColumnType("numbers")
TEXT = ColumnType("text")


def type_of(series: Series, is_operand: bool) -> ColumnType:
    dtype = series.dtype
    if isinstance(dtype, pd.StringDtype) and not is_operand:
        return TEXT
    if not isinstance(dtype, pd.CategoricalDtype):
        return _type_of_values(series, is_operand)
    found = _type_of_values(dtype.categories, is_operand)
    if not is_operand:
        return found
    spelled = [canonical(c) if isinstance(c, str) else c for c in as_list(dtype.categories)]
    categories = tuple(category for category in dict.fromkeys(spelled) if category != "")
    return found._replace(categories=categories, ordered=bool(dtype.ordered))


def type_of_numbers(values: Array, is_operand: bool) -> ColumnType:
    """The type of a column of float64 or int64."""
    return ColumnType(_BY_KIND[values.dtype.kind], None, None, is_operand)


def _type_of_values(values: Series | Index, is_operand: bool) -> ColumnType:
    dtype = values.dtype
    if isinstance(dtype, pd.StringDtype):
        return ColumnType("text", None, None, is_operand)
    if isinstance(dtype, pd.PeriodDtype):
        return ColumnType("periods", dtype.name, None, is_operand)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return ColumnType("dates", dtype.unit, zone_name(dtype.tz), is_operand)
    if dtype.kind not in _BY_KIND:
        return ColumnType(_held_as_objects(values, is_operand), None, None, is_operand)
    storage = None
    if dtype.kind == "f" and (narrow := narrow_float_type(dtype)) is not None:
        storage = narrow.name
    elif dtype.kind in "Mm" and isinstance(dtype, np.dtype):
        storage, _ = np.datetime_data(dtype.str)
    return ColumnType(_BY_KIND[dtype.kind], storage, None, is_operand)


def _held_as_objects(values: Series | Index, is_operand: bool) -> Holds:
    objects = np.asarray(values.array, object)
    if not is_operand and len(objects) and isinstance(objects[0], str):
        return "text"  # labels are matched one by one, so others may be among them
    inferred = infer_dtype(objects, skipna=True)
    if inferred.startswith("mixed"):  # perhaps only with blanks, or with NaT
        present = [value for value in objects[~pd.isna(objects)] if not _is_blank(value)]
        inferred = infer_dtype(np.fromiter(present, object))
    return _BY_INFERENCE.get(inferred, "other values")


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()
