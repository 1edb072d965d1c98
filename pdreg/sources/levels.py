"""The levels of a factor: which occur in the rows in use, and in what order.

Each partition codes its values as it meets them. Its `Levels` merge with those of the others,
and `recoding` then turns its own codes into the common ones.
"""

import datetime
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Ints
from pdreg.errors import PdregError, listing
from pdreg.options import MAX_COLUMNS, check_width
from pdreg.sources.columns import Categorical, Uniques, narrow_float_type
from pdreg.sources.spelling import canonical
from pdreg.sources.text import LEVELS_JUDGED, as_number, check_text
from pdreg.sources.tuning import COUNT_BY_COMPARING


class Levels(NamedTuple):
    """The levels found in some rows. The last three fields are those of `Categorical`."""

    listed: list[object]  # in the user's order if there is one, and then with unused levels too
    counts: dict[object, int]  # the rows at each level that occurs
    ordered: bool
    declared: bool
    contrast: object

    def merged(self, other: Levels, name: str) -> Levels:
        counts = dict(self.counts)
        for level, count in other.counts.items():
            counts[level] = counts.get(level, 0) + count
        check_width(len(counts) - 1, f"{name!r}, with {len(counts):,} or more distinct values,")
        return self._replace(listed=merged_order(self.listed, other.listed), counts=counts)

    def in_order(self) -> tuple[object, ...]:
        if not self.ordered:
            return tuple(sorted_levels(self.listed))
        if isinstance(self.contrast, list | np.ndarray) or hasattr(self.contrast, "matrix"):
            return tuple(self.listed)  # the matrix has a row for every level, used or not
        return tuple(level for level in self.listed if level in self.counts)


def merged_order(first: Sequence[Any], second: Sequence[Any]) -> list[object]:
    """The categories of two partitions. Those that a reader found are sorted, and so stay so."""
    merged = list(dict.fromkeys([*first, *second]))
    were_sorted = all(list(levels) == sorted_levels(levels) for levels in (first, second))
    return sorted_levels(merged) if were_sorted else merged


def levels_in(
    codes: Array, kind: Categorical, name: str, frequencies: Array | None = None
) -> Levels:
    """The levels that these codes use."""
    count = len(kind.uniques)
    if frequencies is None and COUNT_BY_COMPARING.pays_at(count):
        sizes = np.array([np.count_nonzero(codes == code) for code in range(count)])
    else:
        sizes = np.bincount(codes, frequencies).astype(np.intp, copy=False)
    (used,) = sizes.nonzero()
    if len(used) > MAX_COLUMNS + 1:
        if not kind.declared:
            check_text(as_list(kind.uniques.take(used[:LEVELS_JUDGED])), name)
        check_width(len(used), f"{name!r}, with {len(used):,} distinct values,")
    known = as_list(kind.uniques)
    present = known if len(used) == len(known) else [known[code] for code in used]
    listed = known if kind.ordered else present
    counts = dict(zip(present, sizes[used].tolist(), strict=True))
    return Levels(listed, counts, kind.ordered, kind.declared, kind.contrast)


def as_list(uniques: Uniques | list[object]) -> list[object]:
    """Python scalars, so that names read `[T.2]` and not `[T.np.int64(2)]`."""
    if not isinstance(uniques, list):
        narrow = narrow_float_type(uniques.dtype)
        if narrow is not None:  # by way of its text, so that float32's 0.1 is the level 0.1
            return [float(str(value)) for value in np.asarray(uniques, narrow)]
    listed = uniques if isinstance(uniques, list) else uniques.tolist()
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def recoding(found: Sequence[object], levels: Sequence[object]) -> Ints:
    """A table from the codes of `found` to those of `levels`, with -1 for a value not there.

    One more -1 stands at its end, so that the code of a missing value, -1, stays as it is.
    """
    places = {level: place for place, level in enumerate(levels)}
    codes = [places.get(level, -1) for level in found]
    return np.array([*codes, -1])


def matching(found: Sequence[object], levels: Sequence[object], name: str) -> Ints:
    """`recoding`, in which a label also matches a level that a file would turn into it.

    So 7 matches the level "007", and "(1, 2]" that interval. Text never matches other text.
    """
    lookup = recoding(found, levels)
    (unmatched,) = (lookup[:-1] < 0).nonzero()
    if not len(unmatched):
        return lookup
    places: dict[object, list[int]] = {}
    for place, level in enumerate(levels):
        places.setdefault(_as_read(level), []).append(place)
    for code in unmatched.tolist():
        label = found[code]
        alike = [at for at in places.get(_as_read(label), []) if _may_be(label, levels[at])]
        if len(alike) > 1:
            raise PdregError(
                f"{name} has {label!r}, which may be any of {listing([levels[a] for a in alike])}. "
                "Read it as text, as with read_csv's dtype=str."
            )
        if alike:
            lookup[code] = alike[0]
    return lookup


def _as_read(label: object) -> object:
    """What is left of a label after a trip through a text file."""
    if isinstance(label, datetime.date):
        return pd.Timestamp(label)
    text = canonical(str(label))
    number = as_number(text)
    return text if number is None else number


def _may_be(label: object, level: object) -> bool:
    if isinstance(label, str) and isinstance(level, str):
        return canonical(label) == canonical(level)
    return True


def sorted_levels(levels: Sequence[Any]) -> list[object]:
    """Levels in their natural order. Where types are mixed, numbers come first."""
    try:
        return sorted(levels)
    except TypeError:
        reals = [level for level in levels if isinstance(level, numbers.Real)]
        others = [level for level in levels if not isinstance(level, numbers.Real)]
        return [*sorted(reals), *sorted(others, key=str)]
