"""Linear hypotheses written as text, such as `x1 = 2 * x2, x3 = 0`."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import patsy

from pdreg.arrays import Array
from pdreg.errors import PdregError, suggestion

_ARITHMETIC = re.compile(r"_b\d+_|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[-+*/(),=\s]")


class Constraints(NamedTuple):
    matrix: Array  # a row per constraint, a column per coefficient
    constants: Array

    def labels(self, names: Sequence[str]) -> list[str]:
        labels = []
        for row, constant in zip(self.matrix, self.constants, strict=True):
            left = ""
            for at in np.flatnonzero(row).tolist():
                times = "" if abs(row[at]) == 1 else f"{abs(row[at]):g} * "
                left += f" {'-' if row[at] < 0 else '+'} {times}{names[at]}"
            left = left.strip().removeprefix("+ ")
            labels.append(f"{re.sub('^- ', '-', left)} = {constant + 0:g}")
        return labels


def constraints(text: str, names: Sequence[str]) -> Constraints:
    """Read constraints on coefficients, however their names are spaced."""
    if not isinstance(text, str):
        raise PdregError(f"A hypothesis is text, such as 'x1 = x2', not {type(text).__name__}.")
    skeleton, used = _with_short_names(text, names)
    if leftover := _ARITHMETIC.sub(" ", skeleton).split():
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
    raise PdregError(f"{text!r} is not a linear hypothesis ({reason}). Write it as 'x1 = 2 * x2'.")


@functools.lru_cache(maxsize=256)
def _parsed(skeleton: str, used: tuple[int, ...]) -> tuple[Array, Array]:
    parsed = patsy.DesignInfo([f"_b{at}_" for at in used]).linear_constraint(skeleton)
    if not (np.isfinite(parsed.coefs).all() and np.isfinite(parsed.constants).all()):
        raise ValueError("it is not finite")
    return parsed.coefs, parsed.constants[:, 0]


def _with_short_names(text: str, names: Sequence[str]) -> tuple[str, list[int]]:
    squeezed = _squeezed(text)
    present = [at for at, name in enumerate(names) if _squeezed(name) in squeezed]
    spellings, used = Counter(_squeezed(names[at]) for at in present), []
    for at in sorted(present, key=lambda at: -len(_squeezed(names[at]))):
        pattern = re.escape(names[at])
        if spellings[_squeezed(names[at])] == 1:  # otherwise only its spaces tell it from another
            optional = {"**": r"(?:\*\*|\^)", "'": "['\"]", '"': "['\"]"}
            pieces = re.findall(r"\*\*|\w+|\S", names[at])
            pattern = r"\s*".join(optional.get(piece, re.escape(piece)) for piece in pieces)
        text, count = re.subn(
            rf"(?<![\w.`])(?:{pattern}|`{pattern}`)(?![\w\[(`])", f" _b{at}_ ", text
        )
        if count:
            used.append(at)
    return text, used


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text).replace("^", "**").replace('"', "'")
