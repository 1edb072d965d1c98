"""The option values that users pass: their types, their limits, and checks that name the fix."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from pdreg.errors import PdregError, brief
from pdreg.rows import is_held

RandomState = int | np.random.Generator
PerRow = object  # a column's name, a Series matched by index, or an array as long as the frame
By = str | int | list[str] | tuple[str, ...]
Env = Mapping[str, object] | None
Missing = Literal["drop", "raise"]
Scale = Literal["model", "original"]
Unseen = Literal["raise", "nan", "mean"]
UnseenInFolds = Literal["mean", "nan"]

MAX_COLUMNS = 10_000
# Of rows that are written out by their frequencies. Each takes 8 bytes for every variable.
MAX_COPIES = 10_000_000


def check_choice[T](name: str, value: object, allowed: Sequence[T]) -> T:
    if isinstance(value, str | numbers.Integral) and not isinstance(value, bool):
        for choice in allowed:
            if value == choice:
                return choice
    raise PdregError(
        f"{name}={brief(value)} is not known. Use one of {', '.join(map(repr, allowed))}."
    )


def check_count(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise PdregError(f"{name} must be a whole number of at least {least}, not {brief(value)}.")
    return int(value)


def check_level(level: object) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise PdregError(f"level must lie between 0.5 and 1, such as 0.95, not {brief(level)}.")
    if level < 0.5:
        raise PdregError(
            f"level={level} asks for an interval that usually misses. level is the coverage, "
            f"not alpha: did you mean level={1 - float(level):g}?"
        )
    return float(level)


def check_width(columns: int, culprit: str) -> None:
    if columns > MAX_COLUMNS:
        raise PdregError(
            f"{culprit} takes the model past the limit of {MAX_COLUMNS:,} design columns. "
            "Leave it out, or use fewer levels, terms or degrees of freedom."
        )


def check_copies(nobs: int, task: str, fix: str) -> None:
    if nobs > MAX_COPIES:
        raise PdregError(
            f"{task} must repeat the rows, and frequency= counts {nobs:,}, which is past the limit "
            f"of {MAX_COPIES:,}. {fix}"
        )


def described(column: str) -> str:
    """A per-row option, for a note."""
    return "the values given" if is_held(column) else column


def seed_from(random_state: RandomState) -> int:
    """One integer that fixes every draw, so that any process can repeat them."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return check_count("random_state, unless it is a numpy Generator,", random_state, 0)
