"""Per-row labels (clusters, groups, strata, folds) as codes common to all partitions.

Unlike the levels of a factor, labels can number millions, so they stay in a pandas Index. A row's
code is the place of its label among the sorted labels, whatever the order of the rows.
"""

import threading
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Ints
from pdreg.errors import RowsError
from pdreg.rows import ColumnKey, Rows, Source, in_memory
from pdreg.sources.columns import Categorical, Column, Index, Numeric, Series, narrow_float_type
from pdreg.sources.levels import as_list, matching, sorted_levels
from pdreg.sources.reader import read_labels
from pdreg.sources.text import check_keys

# An Index fills its hash table at the first lookup, and another thread could find it half full.
_looking_up = threading.Lock()


class _Found(NamedTuple):
    """The labels of some partitions."""

    labels: Index
    is_categorical: bool  # the user has declared them, so they are not questioned


def codes_and_labels(series: Series, name: str) -> tuple[Array, Index]:
    """Each row's place among the sorted labels that occur, or -1 if it has none."""
    column = read_labels(series, name)
    used = _used(column, slice(None))
    if not _kind_of(column).ordered:  # a Categorical has the user's order
        used = _in_order(column, used)
    return _recoded(column, used)


def key_codes(series: Series, name: str) -> tuple[Array, Index]:
    """`codes_and_labels`, for labels that must not be one key typed in two ways."""
    codes, labels = codes_and_labels(series, name)
    _check(_Found(labels, isinstance(series.dtype, pd.CategoricalDtype)), name)
    return codes, labels


def encode_labels(source: Source, argument: object, key: ColumnKey) -> tuple[Source, Index]:
    """The source with each row's code under `key`, and the sorted labels that they stand for."""
    source, name = source.with_row_option(argument, key.name)
    return encode_column(source, name, key, f"{key.name}=")


def encode_column(source: Source, name: str, key: ColumnKey, called: str) -> tuple[Source, Index]:
    """The same for a column that is within reach. Messages refer to it as it is `called`."""
    if source.partitioned:
        return _encode_partitions(source, name, key, called)
    rows = in_memory(source)
    column = _complete_labels(name, called, rows)
    at = slice(None) if rows.is_whole_table else rows.at
    codes, labels = _recoded(column, _in_order(column, _used(column, at)))
    _check(_Found(labels, _kind_of(column).ordered), called)
    return source.derive(partial(_holding, key, codes)), labels


def places_among(labels: Index, wanted: Index) -> Ints:
    """Where each wanted label is, or -1. An interval is found only by an equal one."""
    if isinstance(labels, pd.IntervalIndex):
        labels = labels.astype(object)
    with _looking_up:
        return labels.get_indexer(wanted)


def fitted_places(labels: Index, column: Column, name: str) -> Ints:
    """A table from a new column's codes to places among fitted labels, or -1. It ends with -1."""
    found = _as_index(column.kind)
    lookup = np.append(places_among(labels, found), -1)
    strays = np.flatnonzero(lookup[:-1] < 0)
    if len(strays) and (found.dtype != labels.dtype or labels.dtype == object):
        lookup[strays] = matching(as_list(found.take(strays)), as_list(labels), name)[:-1]
    return lookup


def _complete_labels(name: str, called: str, rows: Rows) -> Column:
    column = rows.table.labels(name, called)
    if column.missing is not None and column.missing[rows.at].any():
        raise RowsError(
            f"{called} is missing",
            rows.table.marked(rows.among(column.missing)),
            "The model uses those rows: give them labels, or drop them before fitting.",
        )
    return column


def _holding(key: ColumnKey, codes: Array, rows: Rows) -> Rows:
    return replace(rows, values={**rows.values, key: codes}, kinds={})


def _used(column: Column, at: slice | Ints) -> Ints:
    """The codes that occur in these rows."""
    kind = _kind_of(column)
    is_everything = isinstance(at, slice) and at == slice(None)
    if is_everything and not kind.ordered and kind.uniques.dtype.kind != "f":
        return np.arange(len(kind.uniques))  # they were found in these very rows, and none is NaN
    occurs = np.zeros(len(kind.uniques) + 1, bool)  # the code of a gap, -1, takes the last
    occurs[column.data[at]] = True
    return np.flatnonzero(occurs[:-1])


def _in_order(column: Column, used: Ints) -> Ints:
    """These codes, in the order of their labels."""
    return used[_sorting(_as_index(column.kind).take(used))]


def _sorting(labels: Index) -> Ints:
    if labels.dtype.kind in "iu" and labels.is_monotonic_increasing:
        return np.arange(len(labels))
    try:
        return labels.argsort()
    except TypeError:
        ordered = np.fromiter(sorted_levels(labels.tolist()), object)
        return labels.get_indexer(pd.Index(ordered, dtype=object, tupleize_cols=False))


def _recoded(column: Column, used: Ints) -> tuple[Array, Index]:
    """Each row's place among these codes, and their labels."""
    uniques = _as_index(column.kind)
    places = np.arange(len(used))
    if column.data.dtype == np.intp and len(used) == len(uniques) and (used == places).all():
        return column.data, uniques
    lookup = np.full(len(uniques) + 1, -1)  # the code of a gap, -1, takes the last
    lookup[used] = places
    return lookup.take(column.data), uniques.take(used)


def _kind_of(column: Column) -> Categorical:
    assert isinstance(column.kind, Categorical)
    return column.kind


def _as_index(kind: Numeric | Categorical) -> Index:
    assert isinstance(kind, Categorical)
    uniques = kind.uniques
    if isinstance(uniques, pd.Index):
        return uniques
    if narrow_float_type(uniques.dtype) == np.float16:  # no Index holds float16
        uniques = np.array(as_list(uniques), float)
    if isinstance(uniques, pd.arrays.NumpyExtensionArray):
        uniques = uniques.to_numpy()
    index: Index = pd.Index(uniques, tupleize_cols=False)
    return index


def _check(found: _Found, name: str) -> None:
    if found.labels.dtype.kind in "OU" and not found.is_categorical:
        check_keys(np.asarray(found.labels, object).tolist(), name)


def _encode_partitions(
    source: Source, name: str, key: ColumnKey, called: str
) -> tuple[Source, Index]:
    found = source.reduce(partial(_labels_in, name, called), _union)
    _check(found, called)
    labels = found.labels.take(_sorting(found.labels))
    return source.derive(partial(_with_common_codes, labels, name, key, called)), labels


def _labels_in(name: str, called: str, rows: Rows) -> _Found:
    column = _complete_labels(name, called, rows)
    labels = _as_index(column.kind).take(_used(column, rows.at))
    return _Found(labels, _kind_of(column).ordered)


def _with_common_codes(labels: Index, name: str, key: ColumnKey, called: str, rows: Rows) -> Rows:
    column = rows.table.labels(name, called)
    lookup = np.append(places_among(labels, _as_index(column.kind)), -1)
    return _holding(key, lookup.take(column.data), rows)


def _union(first: _Found, second: _Found) -> _Found:
    # An empty index may have another dtype, which would spread to the labels.
    if not len(first.labels):
        return second
    if not len(second.labels):
        return first
    return first._replace(labels=first.labels.append(second.labels).unique())
