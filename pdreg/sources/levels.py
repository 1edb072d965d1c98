"""The levels of categories: which occur, in what order, and whether text was meant as levels."""

import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing
from pdreg.options import MAX_COLUMNS, check_width
from pdreg.sources.columns import Categorical

_NUMBER = re.compile(
    r"\s*[(+\-\N{MINUS SIGN}]?\s*(?:[$€£¥₹]\s*)?-?"
    r"(?P<digits>\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*?|[.,]\d+)(?P<power>[eE][+-]?\d+)?"
    r"\s*[%$€£¥₹]?\)?-?\s*"
)
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d{1,2}([-/.]\d{1,2})?|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T]\d{1,2}:\d\d.*)?\s*"
)
_FEW_LEVELS = 10


class Levels(NamedTuple):
    """The levels found in some rows."""

    listed: list[Any]  # in the user's order if there is one, and then with unused levels too
    present: frozenset[Any]
    kind: Categorical

    def merged(self, other: "Levels", name: str) -> "Levels":
        present = self.present | other.present
        check_width(len(present) - 1, f"{name!r}, with {len(present):,} or more distinct values,")
        return Levels(list(dict.fromkeys([*self.listed, *other.listed])), present, self.kind)

    def in_order(self) -> tuple[Any, ...]:
        if not self.kind.ordered:
            return tuple(sorted_levels(self.listed))
        # A contrast given as a matrix has a row for every declared level, used or not.
        fixed = isinstance(self.kind.contrast, list | np.ndarray) or hasattr(
            self.kind.contrast, "matrix"
        )
        return tuple(level for level in self.listed if fixed or level in self.present)


def as_list(uniques: Any) -> list[Any]:
    """Python scalars, so that names read `[T.2]` and not `[T.np.int64(2)]`."""
    if not isinstance(uniques, list) and uniques.dtype.kind == "f" and uniques.dtype.itemsize < 8:
        return [float(str(value)) for value in np.asarray(uniques, f"f{uniques.dtype.itemsize}")]
    listed = uniques if isinstance(uniques, list) else uniques.tolist()
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def recoding(found: Sequence[Any], levels: Sequence[Any]) -> Array:
    """A table from the codes of `found` to those of `levels`. Strangers, and -1, give -1."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([*(places.get(level, -1) for level in found), -1])


def sorted_levels(levels: Sequence[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(
            levels, key=lambda v: (0, v, "") if isinstance(v, numbers.Real) else (1, 0, str(v))
        )


def levels_in(codes: Array, kind: Categorical, name: str, all_rows: bool) -> Levels:
    """The levels that these codes use."""
    if all_rows and not kind.ordered and kind.uniques.dtype.kind != "f":
        used = np.arange(len(kind.uniques))
    else:
        used = np.flatnonzero(np.bincount(codes))
    if len(used) > MAX_COLUMNS + 1:
        if not kind.declared:
            check_text(as_list(kind.uniques.take(used[:1000])), name)
        check_width(len(used), f"{name!r}, with {len(used):,} distinct values,")
    listed = as_list(kind.uniques)
    present = listed if len(used) == len(listed) else [listed[code] for code in used]
    return Levels(
        listed if kind.ordered else present, frozenset(present), kind._replace(uniques=[])
    )


def check_text(levels: Sequence[Any], name: str) -> None:
    """Refuse text that is numbers or dates read wrongly, or levels typed in two ways."""
    texts = [str(level) for level in levels]
    as_categories = f"or write C({name}) if they really are categories."
    dates = [
        text for text in texts if _DATE.fullmatch(text) and not re.fullmatch(r"\d+\.\d+", text)
    ]
    if len(texts) > _FEW_LEVELS and 2 * len(dates) > len(texts):
        raise PdregError(
            f"{name} is text that looks like dates ({listing(dates, 3)}). "
            f"Convert it with pd.to_datetime, {as_categories}"
        )
    matches = [match for text in texts if (match := _NUMBER.fullmatch(text))]
    measured = any(match["power"] or not match["digits"].strip().isdigit() for match in matches)
    if 2 * len(matches) > len(texts) and (measured or len(texts) > _FEW_LEVELS) and not dates:
        others = [text for text in texts if not _NUMBER.fullmatch(text)]
        raise PdregError(
            f"{name} is text, but most of its values look like numbers "
            f"({listing([match.string for match in matches], 3)})"
            f"{f', apart from {listing(others)}' if others else ''}. Convert it with "
            "pd.to_numeric(..., errors='coerce') or read it with read_csv's decimal=, thousands= "
            f"and na_values=, {as_categories}"
        )
    plain = [_plainly(text) for text in texts]
    spellings = Counter(plain)
    if alike := [level for level, text in zip(levels, plain, strict=True) if spellings[text] > 1]:
        raise PdregError(
            f"{name} has levels that differ only in spaces, case, a full stop or encoding "
            f"({listing(alike, show=ascii)}). Make them one, as with .str.strip() or .replace(), "
            f"{as_categories}"
        )


def _plainly(text: str) -> str:
    """A level without what typing varies. Codes of one letter, such as A and a or Aa, keep case."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = text.removesuffix(".") if text[-2:-1].isalpha() else text
    return text.casefold() if len(set(text.casefold())) > 1 else text
