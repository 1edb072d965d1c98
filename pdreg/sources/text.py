"""Whether text was meant as categories.

One stray "?" makes `read_csv` read a column of numbers as text, and a dummy for each value would
then fit without complaint. So would "North" and "north " as two levels. Both are refused here.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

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
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d{1,2}([-/.]\d{1,2})?|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T]\d{1,2}:\d\d.*)?\s*"
)
_DECIMAL = re.compile(r"\d+\.\d+")  # 2020.5 would pass for a year and a month


def check_text(levels: Sequence[object], name: str) -> None:
    """Refuse text that is numbers or dates read wrongly, or levels typed in two ways."""
    texts = list(map(str, levels))
    fault = _are_dates(texts) or _are_numbers(texts) or _are_retyped(texts)
    if fault:
        raise PdregError(f"{name} {fault}, or write C({name}) if they really are categories.")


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
    plain_forms = list(map(_plain_form, texts))
    counts = Counter(plain_forms)
    alike = [text for text, form in zip(texts, plain_forms, strict=True) if counts[form] > 1]
    if not alike:
        return None
    return (
        "has levels that differ only in spaces, case, a full stop or encoding "
        f"({listing(alike, show=ascii)}). Make them one, as with .str.strip() or .replace()"
    )


def _plain_form(text: str) -> str:
    """A level without what typing varies. Codes of one letter, such as A and a or Aa, keep case."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if text[-2:-1].isalpha():
        text = text.removesuffix(".")
    folded = text.casefold()
    return folded if len(set(folded)) > 1 else text
