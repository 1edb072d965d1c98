"""The types of the fitted columns, which new rows are given before an expression sees them."""

from collections.abc import Iterable
from typing import get_args

import numpy as np
import pandas as pd

from pdreg.errors import PdregError
from pdreg.formula.imputation import Impute
from pdreg.formula.pooling import Lump
from pdreg.formula.syntax import Attribute, Call, ColumnName, MethodCall, Node, Operator
from pdreg.formula.trusted import is_zone
from pdreg.formula.variable import Variable
from pdreg.saving.fields import Facts, Fields
from pdreg.saving.values import read_labels, read_zone, values_facts
from pdreg.sources.column_types import ColumnType, Holds

_UNNAMED_ZONE = "unnamed"  # of times that only count days, to which no zone matters
_TIME_UNITS = (None, "s", "ms", "us", "ns")
_STORAGES = {
    "numbers": (None, "float16", "float32"),
    "dates": _TIME_UNITS,
    "durations": _TIME_UNITS,
}
_METHODS_OF_VALUES = ("isin", "isna", "notna", "isnull", "notnull", "astype")


def column_facts(name: str, column: ColumnType, variables: Iterable[Variable]) -> Facts:
    zone, categories = column.zone, column.categories
    if zone is not None and not is_zone(zone):
        if column.is_operand:
            raise PdregError(
                f"This fit cannot be saved: the time zone of {name} has no name. Give it one, as "
                "with .dt.tz_convert('Europe/Paris'), and fit again."
            )
        zone = _UNNAMED_ZONE
    if categories and not column.ordered and all(_reads_values(own, name) for own in variables):
        categories = ()  # they may name each row, and rows that the fit never saw
    return {
        "name": name,
        "holds": column.holds,
        "storage": column.storage,
        "zone": zone,
        "in_expression": column.is_operand,
        "categories": None if categories is None else values_facts(categories),
        "ordered": column.ordered,
    }


def read_column(fields: Fields) -> ColumnType:
    holds = fields.choice("holds", get_args(Holds))
    if holds == "periods":
        storage: str | None = pd.PeriodDtype(fields.text("storage")).name
    else:
        storage = fields.choice("storage", _STORAGES.get(holds, (None,)))
    zone = read_zone(fields) if holds == "dates" else None
    categories = tuple(read_labels(fields, "categories")) if fields.has("categories") else None
    is_operand, ordered = fields.flag("in_expression"), fields.flag("ordered")
    return ColumnType(holds, storage, zone, is_operand, categories, ordered)


def _reads_values(variable: Variable, name: str) -> bool:
    """Whether it takes only each row's value from a Categorical, and not the list of categories."""
    if not variable.computes:
        return True
    root = variable.expression.tree
    readers = [node for node in root.walk() if any(_is_column(own, name) for own in node.children)]
    return all(_takes_values(node, variable) for node in readers)


def _is_column(node: Node, name: str) -> bool:
    return isinstance(node, ColumnName) and node.name == name


def _takes_values(node: Node, variable: Variable) -> bool:
    match node:
        case Call():
            return variable.known_value(node.children[0]) in (Lump, Impute)
        case Operator():
            return node.ufunc in (np.equal, np.not_equal) and len(node.columns) == 1
        case MethodCall():
            return node.name in _METHODS_OF_VALUES
        case Attribute():
            return node.name in ("str", "dt")
    return False
