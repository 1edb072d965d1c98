"""Columns whose storage pandas can hold but not work with, in an ordinary one.

pandas cannot hash big-endian numbers, as FITS and SAS files give them, pick rows of Arrow's string
views, or convert an Arrow dictionary that has a null entry.
"""

import numpy as np
import pandas as pd
lazy import pyarrow

from pdreg.sources.times import Series, from_arrow


def ordinary(series: Series) -> Series:
    """The same values, in a dtype that every operation takes."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        if not dtype.isnative:
            series = series.astype(dtype.newbyteorder("="))
    elif isinstance(dtype, pd.ArrowDtype):
        series = _from_arrow(series, dtype)
    if not series.flags.allows_duplicate_labels:  # a resample or a probe repeats rows
        series = series.set_flags(allows_duplicate_labels=True)
    return series


def is_dictionary(dtype: object) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type")


def from_dictionary(series: Series) -> Series:
    """An Arrow dictionary as a Categorical, in its order. Its entries may repeat, or be null."""
    array = pyarrow.array(series.array)
    if isinstance(array, pyarrow.ChunkedArray):
        array = array.combine_chunks()
    entry_codes, categories = array.dictionary.to_pandas(date_as_object=False).factorize()
    entries = array.indices.cast(pyarrow.int64()).fill_null(-1).to_numpy()
    codes = np.append(entry_codes, -1)[entries]
    values = pd.Categorical.from_codes(codes, categories, ordered=array.type.ordered)
    converted: Series = pd.Series(values, series.index, name=series.name)
    return converted


def _from_arrow(series: Series, dtype: pd.ArrowDtype) -> Series:
    stored = dtype.pyarrow_dtype
    if is_dictionary(dtype):
        return from_dictionary(series)
    if str(stored) in ("string_view", "binary_view"):
        values = pyarrow.array(series.array).to_pylist()
        unviewed: Series = pd.Series(values, series.index, object, series.name)
        return unviewed
    if pyarrow.types.is_temporal(stored) and dtype.kind in "Mm":
        times: Series = pd.Series(from_arrow(series).array, series.index, name=series.name)
        return times
    return series
