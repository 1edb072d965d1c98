"""Whether text was meant as categories.

One stray "?" makes `read_csv` read a column of numbers as text, and a dummy for each value would
then fit without complaint. So would "North" and "north " as two levels. Both are refused here.
"""

import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import cast

from pdreg.errors import PdregError, listing

# Up to so many whole numbers or dates are plausible as levels: grades, doses or survey waves.
FEW_LEVELS = 10

# Of a column with more distinct values than this, so many are enough to tell what they are.
LEVELS_JUDGED = 1_000

_NUMBER = re.compile(
    r"\s*[(+\-\N{MINUS SIGN}]?\s*(?:[$€£¥₹]\s*)?-?"
    r"(?P<digits>\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*?|[.,]\d+)(?P<power>[eE][+-]?\d+)?"
    r"\s*[%$€£¥₹]?\)?-?\s*"
)
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_INVISIBLE = re.compile(r"[\0\u200b-\u200d\u2060\ufeff]")  # as exports and web pages leave
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d{1,2}([-/.]\d{1,2})?|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T]\d{1,2}:\d\d.*)?\s*"
)
_DECIMAL = re.compile(r"\d+\.\d+")  # 2020.5 would pass for a year and a month


def check_text(levels: Sequence[object], name: str) -> None:
    """Refuse text that is numbers or dates read wrongly, or levels typed in two ways."""
    texts = list(map(str, levels))
    fault = _are_labelled(levels) or _are_dates(texts) or _are_numbers(texts) or _are_retyped(texts)
    if fault:
        raise PdregError(f"{name} {fault}, or write C({name}) if they really are categories.")


def has_numbers_or_dates(levels: Sequence[object]) -> bool:
    """If not, and `check_text` accepts these levels, it accepts any of them without the rest."""
    return any(_NUMBER.fullmatch(text) or _is_date(text) for text in map(str, levels))


def check_not_stringified(levels: Sequence[object], name: str) -> None:
    """Refuse text that Dask may have made of numbers, as it does of any column of objects."""
    if all(isinstance(level, str) and str(as_number(level)) == level for level in levels):
        raise PdregError(
            f"{name} is text, but all its values are numbers ({listing(levels, 3)}), and Dask "
            "turns numbers held as objects into such text. Convert it with dd.to_numeric, or "
            f"write C({name}) if they really are categories."
        )


def check_keys(keys: Sequence[object], name: str) -> None:
    """Refuse clusters or groups that may be one, typed or read in two ways."""
    texts = keys
    if set(map(type, keys)) != {str}:
        check_not_number_and_text(keys, name)
        texts = [key for key in keys if isinstance(key, str)]
    fault = _are_retyped(cast(Sequence[str], texts))
    if fault:
        raise PdregError(f"{name} {fault}, or use .astype('category') if they really differ.")


def check_not_number_and_text(labels: Sequence[object], name: str) -> None:
    """Refuse 1 beside "1". To merge them would be a guess: the number may have been "001"."""
    found = {label for label in labels if _is_number(label)}
    if not found:
        return
    twins = [label for label in labels if isinstance(label, str) and as_number(label) in found]
    if twins:
        raise PdregError(
            f"{name} holds some values both as numbers and as text ({listing(twins, 3)}), as "
            "read_csv gives on a long file. Give it one type, as with read_csv's dtype=str."
        )


def are_numbers_with_labels(levels: Sequence[object]) -> bool:
    """Whether these are a measurement, some of whose values have a label such as "Refused"."""
    types = set(map(type, levels))
    return str in types and len(types) > 1 and sum(map(_is_number, levels)) > FEW_LEVELS


def as_number(value: object) -> int | float | None:
    """A number, or text that is one as Python writes it, with no separator or unit; else None."""
    if isinstance(value, str):
        text = value.strip()
        if not _PLAIN_NUMBER.fullmatch(text):
            return None
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real | Decimal) else None


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def _are_labelled(levels: Sequence[object]) -> str | None:
    if not are_numbers_with_labels(levels):
        return None
    labels = [level for level in levels if isinstance(level, str)]
    return (
        f"is text or categories, but holds numbers apart from {listing(labels)}. Convert it with "
        "pd.to_numeric(..., errors='coerce'), which makes those missing"
    )


def _is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text)) and not _DECIMAL.fullmatch(text)


def _are_dates(texts: Sequence[str]) -> str | None:
    dates = list(filter(_is_date, texts))
    if len(texts) <= FEW_LEVELS or len(dates) <= len(texts) / 2:
        return None
    return f"is text that looks like dates ({listing(dates, 3)}). Convert it with pd.to_datetime"


def _are_numbers(texts: Sequence[str]) -> str | None:
    matches = [match for match in map(_NUMBER.fullmatch, texts) if match]
    if len(matches) <= len(texts) / 2 or any(map(_is_date, texts)):
        return None
    are_whole = all(match["digits"].strip().isdigit() and not match["power"] for match in matches)
    if are_whole and len(texts) <= FEW_LEVELS:
        return None
    examples = listing([match.string for match in matches], 3)
    others = [text for text in texts if not _NUMBER.fullmatch(text)]
    exceptions = f", apart from {listing(others)}" if others else ""
    return (
        f"is text, but most of its values look like numbers ({examples}){exceptions}. Convert it "
        "with pd.to_numeric(..., errors='coerce') or read it with read_csv's decimal=, thousands= "
        "and na_values="
    )


def _are_retyped(texts: Sequence[str]) -> str | None:
    if _are_clearly_distinct(texts):
        return None
    plain_forms = list(map(_plain_form, texts))
    counts = Counter(plain_forms)
    alike = [text for text, form in zip(texts, plain_forms, strict=True) if counts[form] > 1]
    if not alike:
        return None
    return (
        "has values that differ only in spaces, case, a full stop or encoding "
        f"({listing(alike, show=ascii)}). Make them one, as with .str.lower() or .replace()"
    )


def _are_clearly_distinct(texts: Sequence[str]) -> bool:
    """Whether they differ even without case, spaces and stops. Many are checked as one text."""
    joined = unicodedata.normalize("NFKC", _INVISIBLE.sub("", "\1".join(texts))).casefold()
    bare = "".join(joined.replace(".", "").split()).split("\1")
    return len(set(bare)) == len(bare) == len(texts)


def _plain_form(text: str) -> str:
    """A level without what typing varies. Codes of one letter, such as A and a or Aa, keep case."""
    text = " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).split())
    if text[-2:-1].isalpha():
        text = text.removesuffix(".")
    folded = text.casefold()
    return folded if len(set(folded)) > 1 else text
