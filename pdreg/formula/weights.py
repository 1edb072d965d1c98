"""The `weights=` and `frequency=` columns, checked. A row where either is 0 is left out.

A row of precision `w` and frequency `f` adds to every sum what `f` copies of it would. So the
solver sees one row of weight `w f`, and only what counts rows, or singles one out, needs `f`.
"""

from dataclasses import replace

import numpy as np

from pdreg.errors import PdregError, RowsError
from pdreg.rows import FREQUENCY, WEIGHT, Rows
from pdreg.sources import columns
from pdreg.sources.columns import DATE, FLOATS, Column, Numeric, either, if_any
from pdreg.sources.table import Table

_LARGEST_COUNT = 2.0**53  # beyond it, float64 does not hold every whole number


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


def with_frequencies(name: str, rows: Rows) -> Rows:
    """The rows that occur at all, holding their frequencies, which are their weights so far."""
    if FREQUENCY not in rows.values:  # else they were counted before, and are being read again
        column = _read_frequencies(rows.table, name)
        rows = replace(rows, values={**rows.values, FREQUENCY: column.data})
        if column.missing is not None:
            rows = rows.take(~column.missing[rows.at])
    return replace(rows, values={**rows.values, WEIGHT: rows.values[FREQUENCY]})


def _read_frequencies(table: Table, name: str) -> Column:
    """A row without a count is dropped, and is reported as one row."""
    column = columns.numbers(columns.read(table[name], name), "frequency=")
    if isinstance(column.kind, Numeric) and column.kind.unit is not None:
        raise PdregError("frequency= must be whole numbers, not dates or durations.")
    counts = np.asarray(column.data, float)
    if column.missing is not None:
        counts = np.where(column.missing, 1.0, counts)
    is_bad = (counts < 0) | (counts > _LARGEST_COUNT) | (counts != np.rint(counts))
    if is_bad.any():
        raise RowsError(
            "frequency= is negative, fractional or too large",
            table.marked(is_bad),
            "It counts identical rows, so it takes whole numbers. For precisions, use weights=.",
        )
    return Column(counts, FLOATS, either(column.missing, if_any(counts == 0)))
