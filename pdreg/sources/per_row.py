"""Per-row options, such as `weights=`: a column's name, a Series, or an array.

Whichever is given, the rest of the package reads it as a column of the table, by name.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, brief, listing
from pdreg.sources.columns import Index, Series
from pdreg.sources.spelling import canonical_name
from pdreg.sources.table import unknown_column


def column_named(argument: object, role: str, names: tuple[str, ...]) -> str | None:
    """The column that a per-row option names; None if it holds the values itself."""
    if not isinstance(argument, Hashable):
        return None
    name = canonical_name(argument)
    if name in names:
        return name
    if isinstance(argument, tuple | range):
        return None
    if not pd.api.types.is_scalar(argument):
        raise PdregError(f"{role}= takes a column's name or its values, not {brief(argument)}.")
    raise unknown_column(name, names, f" for {role}=")


def aligned(values: Any, role: str, index: Index) -> Series:
    """A copy of a per-row option's values on the frame's index."""
    if isinstance(values, pd.Series):
        values = _in_order_of(index, values, role).array
    shape = (len(values),) if isinstance(values, list | tuple) else np.shape(values)
    if shape != (len(index),):
        raise PdregError(
            f"{role}= must be one column's name, a Series, or an array of {len(index):,} values, "
            f"one for each row; it has shape {shape}. Several columns cannot be given."
        )
    series: Series = pd.Series(values, index=index, copy=True)
    return series


def _in_order_of(index: Index, series: Series, role: str) -> Series:
    if series.index.equals(index):
        return series
    if not (series.index.is_unique and index.is_unique):
        raise PdregError(
            f"{role}= cannot be matched to the frame: the indexes differ and have "
            "duplicate labels. Make it a column, or pass .to_numpy() to match by position."
        )
    places = series.index.get_indexer(index)
    if (places < 0).any():
        raise PdregError(
            f"{role}= lacks the index labels {listing(index[places < 0].tolist())}. "
            "Give it a value for every row, or pass .to_numpy() to match by position."
        )
    return series.iloc[places]
