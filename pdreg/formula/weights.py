"""The `weights=` column, checked. A row whose weight is 0 is left out, as if it were missing."""

import numpy as np

from pdreg.errors import PdregError, RowsError
from pdreg.sources import columns
from pdreg.sources.columns import DATE, FLOATS, Column, Numeric
from pdreg.sources.table import Table


def read_weights(table: Table, name: str) -> Column:
    column = columns.numbers(columns.read(table[name], name), "weights=")
    if isinstance(column.kind, Numeric) and column.kind.unit == DATE:
        raise PdregError("weights= must be numbers, not dates.")
    weights = np.asarray(column.data, float)
    if column.invalid is None and weights.min(initial=1.0) > 0:  # which a NaN is not
        return Column(weights, FLOATS)
    is_bad = (weights < 0) | np.isinf(weights)
    if is_bad.any():
        raise RowsError(
            "weights= is negative or infinite",
            table.marked(is_bad),
            "Weights are precisions: make each finite and at least 0.",
        )
    return Column(weights, FLOATS, ~(weights > 0))
