"""Linear hypotheses written as text, such as `x1 = 2 * x2, x3 = 0`.

They become `matrix @ coef = constants`. patsy does the arithmetic, but a coefficient's name can
hold any operator, as `I(x ** 2):g[T.a-b]` does. So each name is first replaced by a short one.
"""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import patsy

from pdreg.arrays import Floats
from pdreg.errors import PdregError, suggestion
from pdreg.formula.coding import Coding
from pdreg.formula.tuning import CACHED_FORMULAS
from pdreg.sources.spelling import composed

_ARITHMETIC = re.compile(r"_b\d+_|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[-+*/(),=\s]")
_MOST_REORDERED = 5  # variables of an interaction. Six have 720 orders, and none is ever typed
_OTHER_SPELLINGS = {"**": r"(?:\*\*|\^)", "'": "['\"]", '"': "['\"]"}
SMOOTH_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name) for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt")
}
_SMOOTH = re.compile(rf"\^|\b(?:np\.)?(?:{'|'.join(SMOOTH_FUNCTIONS)})(?=\s*\(.*_b\d+_)")


class NotLinearError(PdregError):
    """A hypothesis that `smooth.py` may still be able to read."""


class Constraints(NamedTuple):
    matrix: Floats  # of shape (constraints, coefficients)
    constants: Floats  # of shape (constraints,)

    def labels(self, names: Sequence[str]) -> list[str]:
        """Each constraint written out, such as `x1 - 2 * x2 = 0`."""
        constants = self.constants + 0.0  # which turns -0 into 0
        return [
            f"{_written(row, names)} = {constant:g}"
            for row, constant in zip(self.matrix, constants, strict=True)
        ]


def _written(multipliers: Floats, names: Sequence[str]) -> str:
    text = ""
    for at in np.flatnonzero(multipliers).tolist():
        size = abs(multipliers[at])
        if multipliers[at] < 0:
            text += " - " if text else "-"
        elif text:
            text += " + "
        text += names[at] if size == 1 else f"{size:g} * {names[at]}"
    return text


def constraints(text: str, coding: Coding) -> Constraints:
    """Read constraints on coefficients, however their names are spaced and ordered."""
    if not isinstance(text, str):
        raise PdregError(f"A hypothesis is text, such as 'x1 = x2', not {type(text).__name__}.")
    names = coding.names
    skeleton, used = with_short_names(text, coding)
    leftover = _ARITHMETIC.sub(" ", _SMOOTH.sub(" ", skeleton)).split()
    if leftover:
        if {"<", ">", "!"} & set("".join(leftover)):
            raise PdregError(
                "Write a hypothesis with '='. For one side, use t_test's alternative=."
            )
        hint = suggestion("".join(leftover), names, "coefficients")
        raise PdregError(f"{leftover[0]!r} in {text!r} is not a coefficient. {hint}")
    if not used:
        raise PdregError(f"{text!r} names no coefficient. Write a hypothesis as 'x1 = 2 * x2'.")
    try:
        coefs, constants = _parsed(skeleton.replace("==", "="), tuple(used))
    except (patsy.PatsyError, ValueError, ZeroDivisionError, RecursionError) as error:
        reason = getattr(error, "message", error)
    else:
        matrix = np.zeros((len(coefs), len(names)))
        matrix[:, used] = coefs
        return Constraints(matrix, constants)
    raise NotLinearError(
        f"{text!r} is not a linear hypothesis ({reason}). Write it as 'x1 = 2 * x2'. "
        "Only t_test takes other expressions."
    )


@functools.lru_cache(maxsize=CACHED_FORMULAS)
def _parsed(skeleton: str, used: tuple[int, ...]) -> tuple[Floats, Floats]:
    parsed = patsy.DesignInfo([f"_b{at}_" for at in used]).linear_constraint(skeleton)
    if not (np.isfinite(parsed.coefs).all() and np.isfinite(parsed.constants).all()):
        raise ValueError("it is not finite")
    return parsed.coefs, parsed.constants[:, 0]


def coefficient_meant(text: str, coding: Coding) -> str:
    """The coefficient that some text names as it was typed; else that text."""
    skeleton, used = with_short_names(text, coding)
    return coding.names[used[0]] if used and skeleton.strip() == f"_b{used[0]}_" else text


def listed_in(text: str) -> list[str]:
    """The parts of some text between its commas, but for those inside brackets."""
    parts = [""]
    depth = 0
    for character in text:
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def with_short_names(text: str, coding: Coding) -> tuple[str, list[int]]:
    """The text with `_b3_` for the name at position 3, and the positions that it names."""
    text = composed(text)
    squeezed_text = _squeezed(text)
    squeezed = {
        at: [_squeezed(part) for part in parts]
        for at, parts in enumerate(coding.name_parts)
        if all(_squeezed(part) in squeezed_text for part in parts)
    }
    spellings = Counter(map(frozenset, squeezed.values()))
    used = []
    # The longest go first, since `x` is also a part of `x:z`.
    for at in sorted(squeezed, key=lambda at: len(":".join(squeezed[at])), reverse=True):
        differs_only_in_spaces = spellings[frozenset(squeezed[at])] > 1
        spell = re.escape if differs_only_in_spaces else _in_any_spacing
        name = _in_any_order([spell(part) for part in coding.name_parts[at]])
        whole_name = rf"(?<![\w.`])(?:{name}|`(?:{name})`)(?![\w\[(`])"
        text, count = re.subn(whole_name, f" _b{at}_ ", text)
        if count:
            used.append(at)
    return text, used


def _in_any_order(parts: Sequence[str]) -> str:
    """A pattern for an interaction of these patterns."""
    orders = permutations(parts) if len(parts) <= _MOST_REORDERED else [parts]
    return "|".join(r"\s*:\s*".join(order) for order in orders)


def _in_any_spacing(name: str) -> str:
    """A pattern for the name with any spaces, either kind of quote, and `^` for `**`."""
    words = re.findall(r"\*\*|\w+|\S", name)
    return r"\s*".join(_OTHER_SPELLINGS.get(word, re.escape(word)) for word in words)


def _squeezed(text: str) -> str:
    """The text without what `_in_any_spacing` lets vary."""
    return "".join(text.split()).replace("^", "**").replace('"', "'")
