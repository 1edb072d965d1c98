"""Per-row labels (clusters, groups, strata, folds) as codes common to all partitions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import RowsError
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources.columns import categories
from pdreg.sources.levels import sorted_levels


def codes_and_labels(series: "pd.Series[Any]", name: str) -> tuple[Array, "pd.Index[Any]"]:
    """Each row's place among the sorted labels that occur, or -1 if it has none."""
    codes, uniques = _factorized(series, name)
    all_occur = series.dtype.kind in "iu"
    labels = _sorted(uniques if all_occur else _occurring(codes[codes >= 0], uniques), series)
    return _recoded(codes, uniques, labels), labels


def encode_labels(
    source: Source, argument: Any, vector: ColumnKey
) -> tuple[Source, "pd.Index[Any]"]:
    """The source with each row's code under `vector`, and the sorted labels that they stand for."""
    source, name = source.with_row_option(argument, vector[0])
    source = source.derive(partial(_with_own_codes, name, vector))
    labels = _sorted(
        source.reduce(lambda rows: _occurring(rows[vector], rows.kinds[vector[0]]), _union)
    )
    return source.derive(partial(_with_common_codes, labels, vector)), labels


def _factorized(series: "pd.Series[Any]", name: str) -> tuple[Array, "pd.Index[Any]"]:
    column = categories(series, name)
    kind: Any = column.kind
    uniques = kind.uniques
    if isinstance(uniques, pd.arrays.NumpyExtensionArray):
        uniques = uniques.to_numpy()
    return column.data, pd.Index(uniques, tupleize_cols=False)


def _occurring(codes: Array, uniques: "pd.Index[Any]") -> "pd.Index[Any]":
    return uniques[np.flatnonzero(np.bincount(codes))]


def _sorted(labels: "pd.Index[Any]", series: "pd.Series[Any] | None" = None) -> "pd.Index[Any]":
    if series is not None and isinstance(series.dtype, pd.CategoricalDtype):
        return labels  # in the user's order
    try:
        return labels.sort_values()
    except TypeError:
        ordered: pd.Index[Any] = pd.Index(sorted_levels(labels.tolist()), tupleize_cols=False)
        return ordered


def _recoded(codes: Array, uniques: "pd.Index[Any]", labels: "pd.Index[Any]") -> Array:
    return np.append(labels.get_indexer(uniques), -1).take(codes)


def _union(first: "pd.Index[Any]", second: "pd.Index[Any]") -> "pd.Index[Any]":
    if not len(first) or not len(second):
        return first if len(first) else second
    return first.append(second).unique()


def _with_own_codes(name: str, vector: ColumnKey, rows: Rows) -> Rows:
    codes, uniques = _factorized(rows.table[name], name)
    if codes[rows.at].min(initial=0) < 0:
        fix = "The model uses those rows: give them labels, or drop them before fitting."
        raise RowsError(f"{vector[0]}= is missing", rows.table.marked(rows.among(codes < 0)), fix)
    return replace(rows, values={**rows.values, vector: codes}, kinds={vector[0]: uniques})


def _with_common_codes(labels: "pd.Index[Any]", vector: ColumnKey, rows: Rows) -> Rows:
    codes = _recoded(rows.values[vector], rows.kinds[vector[0]], labels)
    return replace(rows, values={**rows.values, vector: codes}, kinds={})
