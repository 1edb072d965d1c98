"""What pdreg raises and warns, and the phrases that its messages share."""

import contextvars
import difflib
import functools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

_LONGEST_VALUE = 100  # characters of one value in a message


class PdregError(ValueError):
    """A formula, the data or an option cannot be used. The message gives the cause and the fix."""


class UnknownColumnError(PdregError):
    """A formula or an option names a column that the data does not have."""

    column: str | None = None


class TooManyFoldsError(PdregError):
    """There are more folds than the rows, groups or times allow."""

    def __init__(self, message: str, most: int = 0) -> None:
        super().__init__(message)
        self.most = most


class RowsError(PdregError):
    """Something is wrong in some rows. Those of two partitions merge."""

    def __init__(self, fault: str, rows: tuple[int, list[Any]], fix: str) -> None:
        self.fault, self.count, self.labels, self.fix = fault, rows[0], rows[1][:5], fix
        labels = listing(self.labels) + (", ..." if self.count > 5 else "")
        super().__init__(f"{fault} in {counted(self.count, 'row')} (index {labels}). {fix}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fault, (self.count, self.labels), self.fix)

    def merged(self, other: PdregError) -> RowsError:
        if not (isinstance(other, RowsError) and other.fault == self.fault):
            return self
        rows = self.count + other.count, self.labels + other.labels
        return type(self)(self.fault, rows, self.fix)


class InvalidRowsError(RowsError):
    """A term is infinite or undefined in some rows."""

    mask: Any = None  # of the table's rows


class PdregWarning(UserWarning):
    """A result stands, but part of it is undefined or needs care."""


def outside_frames() -> Iterator[tuple[int, FrameType]]:
    """The user's stack frames, innermost first, each with its depth above our caller."""
    frame: FrameType | None = sys._getframe(1)
    depth = 0
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("pdreg", "pandas", "dask", "functools", "contextlib"):
            yield depth, frame
        frame, depth = frame.f_back, depth + 1


def warn(*sentences: str) -> None:
    """Give one warning for all the sentences, at the user's line."""
    if sentences:
        depth, _ = next(outside_frames(), (0, None))
        warnings.warn(" ".join(sentences), PdregWarning, stacklevel=depth + 1)


def quiet[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Turn numpy's floating-point warnings off: pdreg finds NaN and overflow itself.

    The call gets a context of its own, so that it leaves none of its state, even after Ctrl-C.
    """

    def ignoring(*args: P.args, **kwargs: P.kwargs) -> T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    @functools.wraps(function)
    def quietly(*args: P.args, **kwargs: P.kwargs) -> T:
        return contextvars.copy_context().run(ignoring, *args, **kwargs)

    return quietly


def brief(value: object) -> str:
    """A value for a message: as Python writes it if that takes a few words, and else its type."""
    text = repr(value)
    if isinstance(value, str | bytes):
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}...{text[-1]}"
    if len(text) > _LONGEST_VALUE or "\n" in text or " at 0x" in text:
        kind = type(value).__name__
        return f"{'an' if kind[0] in 'AEIOUaeio' else 'a'} {kind}"
    return text


def listing(values: Sequence[Any], most: int = 5, show: Callable[[Any], str] = brief) -> str:
    """The first few values, for a message."""
    shown = ", ".join(show(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Iterable[str], noun: str) -> str:
    """The known names nearest to a wrong one, or else the first few of them."""
    names = list(known)
    folded = {option.strip().casefold(): option for option in names}
    close = difflib.get_close_matches(name.strip().casefold(), folded, cutoff=0.5)
    if close:
        return f"Did you mean {' or '.join(repr(folded[match]) for match in close)}?"
    return f"The {noun} are {listing(names, 10)}." if names else f"There are no {noun}."
