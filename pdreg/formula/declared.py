"""`C()`: declaring that values are categories, and which levels and contrast they have."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, listing
from pdreg.sources.columns import Categorical, Column
from pdreg.sources.levels import as_list, matching


class Declared(NamedTuple):
    """What `C()` returns."""

    values: Any  # anything that has a value for each row
    contrast: object
    levels: Iterable[object] | None

    def applied_to(self, column: Column, name: str) -> Column:
        """The column of its values, with its levels and contrast."""
        assert isinstance(column.kind, Categorical)
        if self.levels is None:
            kind = column.kind._replace(contrast=self.contrast)
            return Column(column.data, kind, column.missing)
        levels = as_list(list(self.levels))
        if len(set(levels)) < len(levels):
            raise PdregError(f"levels= in {name} names a level twice. List each once.")
        found = as_list(column.kind.uniques)
        lookup = matching(found, levels, name)
        used = np.unique(column.data[column.data >= 0])
        strays = [found[code] for code in used if lookup[code] < 0]
        if strays:
            raise PdregError(
                f"{name} has values that are not in levels=: {listing(strays)}. Add them."
            )
        uniques = pd.Index(levels, dtype=object, tupleize_cols=False)
        kind = Categorical(uniques, ordered=True, contrast=self.contrast)
        return Column(lookup[column.data], kind, column.missing)


def declare(
    data: object, contrast: object = None, levels: Iterable[object] | None = None
) -> Declared:
    if not isinstance(data, Declared):
        return Declared(data, contrast, levels)
    return Declared(
        data.values,
        data.contrast if contrast is None else contrast,
        data.levels if levels is None else levels,
    )
