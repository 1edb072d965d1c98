"""Hypotheses on smooth functions of the coefficients, such as `-x / (2 * I(x^2))`.

The delta method needs each one's gradient. For an analytic `f` and a tiny `h`, the imaginary part
of `f(b + ih)` is `h f'(b)` to the last digit, since nothing is subtracted (Squire and Trapp, 1998).
"""

import ast
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array, Floats
from pdreg.errors import PdregError
from pdreg.formula.coding import Coding
from pdreg.formula.constraints import SMOOTH_FUNCTIONS, listed_in, with_short_names

_STEP = 1e-30  # of each coefficient's size
_SHORT_NAME = re.compile(r"_b(\d+)_")
_OPERATORS: dict[type, Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


class Linearised(NamedTuple):
    """Some hypotheses `f(b) = constant`."""

    labels: list[str]
    estimates: Floats  # f(b): (hypotheses,)
    matrix: Floats  # its gradient: (hypotheses, coefficients)
    constants: Floats


def linearised(text: str, coding: Coding, coef: Floats) -> Linearised:
    skeleton, _ = with_short_names(text, coding)
    skeleton = skeleton.replace("^", "**").replace("==", "=").replace("np.", "")
    try:
        found = [_one(part, coding, coef) for part in listed_in(skeleton)]
    except SyntaxError, ValueError, OverflowError, RecursionError, MemoryError:
        raise PdregError(
            f"{text[:200]!r} is not a hypothesis. Write one as 'x1 / x2 = 1', with numbers, "
            f"coefficients, + - * / ^ and {', '.join(SMOOTH_FUNCTIONS)}."
        ) from None
    labels, *arrays = zip(*found, strict=True)
    return Linearised(list(labels), *map(np.array, arrays))


def _one(text: str, coding: Coding, coef: Floats) -> tuple[str, float, Floats, float]:
    left, right = text.split("=") if "=" in text else (text, "0")
    if not _SHORT_NAME.search(left):
        left, right = right, left
    if _SHORT_NAME.search(right):
        left, right = f"({left}) - ({right})", "0"
    used = sorted({int(place) for place in _SHORT_NAME.findall(left)})
    constant = float(_value(_parsed(right), {}))
    if not used or not np.isfinite(constant):
        raise ValueError(text)

    tree, values = _parsed(left), np.nan_to_num(coef[used])
    estimate = float(_value(tree, dict(zip(used, values, strict=True))))
    steps = _STEP * np.where(values == 0, 1.0, np.abs(values))
    nudged = values[:, None] + 1j * np.diag(steps)  # each coefficient in turn
    gradient = np.zeros(len(coef))
    gradient[used] = np.imag(_value(tree, dict(zip(used, nudged, strict=True)))) / steps
    if not np.isfinite(estimate):  # complex numbers have a logarithm where these have none
        estimate, gradient[used] = np.nan, np.nan
    label = _SHORT_NAME.sub(lambda match: coding.names[int(match[1])], ast.unparse(tree))
    return f"{label} = {constant + 0.0:g}", estimate, gradient, constant


def _parsed(text: str) -> ast.expr:
    return ast.parse(" ".join(text.split()), mode="eval").body


def _value(node: ast.expr, coef: dict[int, Array]) -> Array:
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.array(float(number))
        case ast.Name(id=name) if match := _SHORT_NAME.fullmatch(name):
            return coef[int(match[1])]
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](_value(node.left, coef), _value(node.right, coef))
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](_value(node.operand, coef))
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in SMOOTH_FUNCTIONS:
            return np.asarray(SMOOTH_FUNCTIONS[name](_value(argument, coef)))
    raise ValueError(ast.unparse(node))
