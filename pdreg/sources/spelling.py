"""One spelling for text that reads the same.

Files pad their fields, Stata writes a missing text as "", and macOS stores an accent apart from
its letter. None of that is meant to make another level, key or column. So such text is compared
in its *canonical* spelling: without outer spaces, and in Unicode's composed form (NFC).
"""

import unicodedata
from functools import partial

composed = partial(unicodedata.normalize, "NFC")


def canonical(text: str) -> str:
    return composed(text.strip())


def all_canonical(texts: list[str]) -> list[str]:
    """Each text in its canonical spelling, with no Python code run for each."""
    stripped = list(map(str.strip, texts))
    return stripped if "".join(stripped).isascii() else list(map(composed, stripped))


def canonical_name(label: object) -> str:
    """The name by which formulas and options know a column. A blank one is left as it is."""
    return canonical(str(label)) or str(label)
