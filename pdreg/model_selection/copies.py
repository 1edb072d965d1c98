"""Rows written out as often as `frequency=` counts them, where their copies must be told apart.

A fit needs only the counts. But a shuffle deals the copies of one row to different folds, and the
bootstrap draws each on its own.
"""

import numpy as np

from pdreg.arrays import Ints
from pdreg.options import check_copies
from pdreg.rows import FREQUENCY, WEIGHT, Rows, Source, role

_COPY = role("copy")  # numbers the copies of a row from 0


def with_copies_as_rows(source: Source, task: str, fix: str) -> Source:
    """Each row in use, repeated by its frequency."""
    check_copies(source.reduce(lambda rows: rows.nobs), task, fix)
    return source.derive(_copies)


def first_copies(rows: Rows) -> Rows:
    """Rows that were written out, back on the frame's index."""
    return _selected(rows, np.flatnonzero(rows.values[_COPY] == 0))


def _copies(rows: Rows) -> Rows:
    repeats = np.ones(rows.size, np.intp)  # a row that is not in use keeps its place
    repeats[rows.at] = rows[FREQUENCY]
    single = rows.adding({WEIGHT: rows.per_copy(rows[WEIGHT]), FREQUENCY: np.ones(len(rows))})
    origins = np.repeat(np.arange(rows.size), repeats)
    copies = _selected(single, origins)
    starts = repeats.cumsum() - repeats
    copies.values = {**copies.values, _COPY: np.arange(len(origins)) - starts[origins]}
    return copies


def _selected(rows: Rows, positions: Ints) -> Rows:
    """These rows of the table as a table of their own, in which the same ones are in use."""
    is_used = rows.among(np.ones(rows.size, bool))[positions]
    at = slice(0, len(positions)) if is_used.all() else np.flatnonzero(is_used)
    values = {key: column[positions] for key, column in rows.values.items()}
    return Rows(rows.table.take(positions), len(positions), at, values, rows.kinds)
