"""The one reader of a frame's labels, whether they are a factor's levels, clusters or keys.

    ["b ", "", "a", "b"]    is read as    ["b", None, "a", "b"]

Text takes its canonical spelling, and a blank is missing. Only the distinct values are looked at,
and the column is rebuilt only if one of them changes. Text that an expression makes is not read
this way: if it is padded or empty, that is on purpose.
"""

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError
from pdreg.sources import columns
from pdreg.sources.columns import BOOLEAN, Categorical, Column, Series
from pdreg.sources.spelling import all_canonical, canonical
from pdreg.sources.text import check_not_number_and_text


def read_column(series: Series, name: str, assume_complete: bool = False) -> Column:
    """A column with the meaning that its dtype gives it."""
    column = _with_python_text(columns.read(series, name, assume_complete))
    clean = respelled(series, column, name)
    return column if clean is series else columns.read(clean, name)


def read_levels(series: Series, name: str) -> Column:
    """`read_labels`, for a factor."""
    column = _with_python_text(columns.categories(series, name))
    clean = respelled(series, column, name)
    return column if clean is series else columns.categories(clean, name)


def read_labels(series: Series, name: str) -> Column:
    """A column's distinct values as categories, whatever their type."""
    column = columns.categories(series, name)
    clean = respelled(series, column, name)
    return column if clean is series else columns.categories(clean, name)


def with_labels(series: Series, name: str) -> tuple[Series, Column | None]:
    """A column for an expression to compute with, and its codes if it holds labels."""
    if series.dtype.kind not in "OU":
        return series, None
    try:
        column = _with_python_text(columns.read(series, name))
    except PdregError:  # an expression can use what means nothing alone, such as lists
        return series, None
    clean = respelled(series, column, name)
    if clean is not series:
        column = columns.read(clean, name)
    are_labels = isinstance(column.kind, Categorical) and column.kind is not BOOLEAN
    return clean, column if are_labels else None


def respelled(series: Series, column: Column, name: str) -> Series:
    """The Series that was read as this column, in canonical text; itself if it is so already."""
    if not isinstance(column.kind, Categorical) or column.kind.uniques.dtype.kind not in "OU":
        return series
    labels = np.asarray(column.kind.uniques, object).tolist()
    spelled = _canonical_labels(labels, name)
    if spelled == labels and "" not in spelled:
        return series
    spellings = np.fromiter([*spelled, None], object)  # the code of a gap, -1, takes the last
    spellings[spellings == ""] = None
    values: Array | pd.Categorical = spellings[column.data]
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, categories = pd.factorize(spellings)
        index = pd.Index(categories, tupleize_cols=False)
        values = pd.Categorical.from_codes(codes[column.data], index, series.dtype.ordered)
    clean: Series = pd.Series(values, series.index, values.dtype, series.name)
    return clean


def _with_python_text(column: Column) -> Column:
    """A factor's levels are listed several times over, which is slow from pandas' own text."""
    kind = column.kind
    if isinstance(kind, Categorical) and isinstance(kind.uniques.dtype, pd.StringDtype):
        uniques = np.asarray(kind.uniques, object)
        column.kind = Categorical(uniques, kind.ordered, kind.declared, kind.contrast)
    return column


def _canonical_labels(labels: list[str], name: str) -> list[str]:
    try:
        return all_canonical(labels)
    except TypeError:  # some are no text
        check_not_number_and_text(labels, name)
        return [canonical(label) if isinstance(label, str) else label for label in labels]
