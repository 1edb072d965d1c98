"""Per-row labels (clusters, groups, strata, folds) as codes common to all partitions.

Unlike the levels of a factor, labels can number millions, so they stay in a pandas Index. A row's
code is the place of its label among the sorted labels, whatever the order of the rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Ints
from pdreg.errors import RowsError
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources.columns import Categorical, Index, Numeric, Series, categories
from pdreg.sources.levels import sorted_levels


def codes_and_labels(series: Series, name: str) -> tuple[Array, Index]:
    """Each row's place among the sorted labels that occur, or -1 if it has none."""
    column = categories(series, name)
    uniques = _as_index(column.kind)
    if series.dtype.kind in "iu":  # every one of these occurs, and they can be many to count
        labels = uniques
    else:
        labels = _occurring(column.data[column.data >= 0], uniques)
    if not isinstance(series.dtype, pd.CategoricalDtype):  # which has the user's order
        labels = _sorted(labels)
    return _recoded(column.data, uniques, labels), labels


def encode_labels(source: Source, argument: object, key: ColumnKey) -> tuple[Source, Index]:
    """The source with each row's code under `key`, and the sorted labels that they stand for."""
    source, name = source.with_row_option(argument, key.name)
    source = source.derive(partial(_with_own_codes, name, key))
    labels = _sorted(source.reduce(partial(_labels_in, key), _union))
    return source.derive(partial(_with_common_codes, labels, key)), labels


def _with_own_codes(name: str, key: ColumnKey, rows: Rows) -> Rows:
    column = categories(rows.table[name], name)
    if column.missing is not None and column.missing[rows.at].any():
        raise RowsError(
            f"{key.name}= is missing",
            rows.table.marked(rows.among(column.missing)),
            "The model uses those rows: give them labels, or drop them before fitting.",
        )
    kind = Categorical(_as_index(column.kind))
    return replace(rows, values={**rows.values, key: column.data}, kinds={key.name: kind})


def _labels_in(key: ColumnKey, rows: Rows) -> Index:
    return _occurring(rows[key], _as_index(rows.kinds[key.name]))


def _with_common_codes(labels: Index, key: ColumnKey, rows: Rows) -> Rows:
    codes = _recoded(rows.values[key], _as_index(rows.kinds[key.name]), labels)
    return replace(rows, values={**rows.values, key: codes}, kinds={})


def _as_index(kind: Numeric | Categorical) -> Index:
    assert isinstance(kind, Categorical)
    uniques = kind.uniques
    if isinstance(uniques, pd.Index):
        return uniques
    if isinstance(uniques, pd.arrays.NumpyExtensionArray):
        uniques = uniques.to_numpy()
    index: Index = pd.Index(uniques, tupleize_cols=False)
    return index


def _occurring(codes: Array, uniques: Index) -> Index:
    return uniques[np.flatnonzero(np.bincount(codes))]


def _sorted(labels: Index) -> Index:
    try:
        return labels.sort_values()
    except TypeError:
        ordered: Index = pd.Index(sorted_levels(labels.tolist()), tupleize_cols=False)
        return ordered


def _recoded(codes: Array, uniques: Index, labels: Index) -> Ints:
    lookup = np.append(labels.get_indexer(uniques), -1)  # the code of a gap, -1, takes the last
    return lookup.take(codes)


def _union(first: Index, second: Index) -> Index:
    # An empty index may have another dtype, which would spread to the labels.
    if not len(first):
        return second
    if not len(second):
        return first
    return first.append(second).unique()
