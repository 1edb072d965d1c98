"""Operators and numpy's ufuncs on numbers, under one rule for their types.

- Integers stay exact, in int64. Where a result would not fit, or is no integer, it is float64.
  So for nanoseconds near 1.7e18, `-a + b` and `b - a` are both exact, and `a * b` cannot wrap.
- Booleans count as 0 and 1. They stay booleans only through `&`, `|`, `~` and products.
- float32 is compared as it is stored, so that it equals a typed 0.1, and is widened otherwise.

A row is missing if an operand is. Any other NaN that is made here is undefined, as `log(-1)` is.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pdreg.arrays import Array, Bools
from pdreg.formula.operands import Operand, index_of
from pdreg.formula.tolerances import LARGEST_INTEGER
from pdreg.sources.columns import either

_COMPARISONS: dict[np.ufunc, Callable[..., Any]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    **_COMPARISONS,
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: operator.abs,
    np.invert: operator.invert,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
}
_BITWISE = {np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert}
_KEEP_BOOLEANS = {*_BITWISE, np.multiply, np.maximum, np.minimum}
_DIVISIONS: set[np.ufunc] = {np.floor_divide, np.remainder, np.fmod}

# The ufuncs that take integers to integers. Each has a bound on the size of its result, as a
# function of the largest sizes of its operands.
_BOUNDS: dict[np.ufunc, Callable[..., float]] = {
    np.add: operator.add,
    np.subtract: operator.add,
    np.multiply: operator.mul,
    np.power: operator.pow,
    np.square: np.square,
    np.lcm: operator.mul,
    np.left_shift: lambda size, places: size * 2.0**places,
    **dict.fromkeys([np.negative, np.positive, np.absolute, np.sign], abs),
    **dict.fromkeys([np.floor, np.ceil, np.trunc], abs),
    **dict.fromkeys([np.maximum, np.minimum, np.fmax, np.fmin, *_DIVISIONS], max),
}
_ONLY_INTEGERS = {*_BITWISE, np.right_shift, np.gcd}
# numpy defines these for integers alone. This is their result in float64.
_IN_FLOATS: dict[np.ufunc, Callable[..., Any]] = {
    np.left_shift: lambda values, places: values * 2.0**places,
    np.lcm: lambda one, other: np.abs(one / np.maximum(np.gcd(one, other), 1) * other),
}


def python_operator(ufunc: np.ufunc) -> Callable[..., Any]:
    """The operator that a ufunc stands for, which pandas defines for text and times too."""
    return _OPERATORS.get(ufunc, ufunc)


def is_comparison(ufunc: np.ufunc) -> bool:
    return ufunc in _COMPARISONS


def is_number(argument: object) -> bool:
    """Whether it is a real number or a boolean, or an operand of those."""
    if isinstance(argument, Operand):
        return argument.is_numbers
    is_real = isinstance(argument, int | float | np.integer | np.floating | np.bool_)
    return is_real and not isinstance(argument, np.timedelta64)  # which numpy counts an integer


def compute(ufunc: np.ufunc, arguments: Sequence[object]) -> Operand:
    """A ufunc of arguments that all pass `is_number`, and of which at least one is an operand."""
    operands = [argument for argument in arguments if isinstance(argument, Operand)]
    missing = either(*(operand.missing for operand in operands))
    values = [
        argument.values if isinstance(argument, Operand) else argument for argument in arguments
    ]
    result = _by_type(ufunc, values, missing)
    return Operand(result, missing, index_of(operands) if result.ndim == 1 else None)


def _by_type(ufunc: np.ufunc, values: list[Any], missing: Bools | None) -> Any:
    function = python_operator(ufunc)
    kinds = set(map(_kind, values))
    if is_comparison(ufunc) or (kinds == {"b"} and ufunc in _KEEP_BOOLEANS):
        return function(*values)
    if "f" not in kinds and ufunc in _ONLY_INTEGERS:
        return function(*values)
    if "f" not in kinds and ufunc in _BOUNDS:
        return _exactly(ufunc, [_as_integers(value, missing) for value in values])
    return function(*map(_as_floats, values))


def _exactly(ufunc: np.ufunc, integers: list[Any]) -> Array:
    """A ufunc of integers: in int64 if that holds the answer at every row, and else in float64."""
    function = python_operator(ufunc)
    if not _gives_integers(ufunc, integers):
        return np.asarray(function(*map(_as_floats, integers)))
    sizes = list(map(_largest_size, integers))
    if not max(*sizes, _BOUNDS[ufunc](*sizes)) < LARGEST_INTEGER:
        # The bound is loose where large numbers cancel, so look at the rows.
        if ufunc in _IN_FLOATS:
            estimate = np.asarray(_IN_FLOATS[ufunc](*integers))
        else:
            estimate = np.asarray(function(*map(_as_floats, integers)))
        if not np.abs(estimate).max(initial=0) < LARGEST_INTEGER:
            return estimate
    if max(sizes) >= LARGEST_INTEGER:  # an operand does not fit, but Python's integers hold any
        integers = [np.asarray(value).astype(object) for value in integers]
    return np.asarray(function(*integers), np.int64)


def _gives_integers(ufunc: np.ufunc, integers: list[Any]) -> bool:
    if ufunc in _DIVISIONS:
        return bool(np.all(integers[1] != 0))  # numpy's integers would give 0, and not NaN
    if ufunc is np.power:
        return bool(np.all(integers[1] >= 0))
    return True


def _kind(value: Any) -> str:
    """numpy's letter for its type: f for floats, b for booleans, and i or u for integers."""
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype.kind)
    if isinstance(value, bool):
        return "b"
    return "i" if isinstance(value, int) else "f"


def _as_floats(value: Any) -> Any:
    return np.asarray(value, float) if isinstance(value, np.ndarray) else float(value)


def _as_integers(value: Any, missing: Bools | None) -> Any:
    """Integers with 1 at the gaps, so that a gap can neither overflow nor divide by 0."""
    if not isinstance(value, np.ndarray):
        return int(value)
    if value.dtype == bool:
        value = value.astype(np.int64)
    if missing is not None:
        value = value.copy()
        value[missing] = 1
    return value


def _largest_size(integers: Any) -> np.float64:
    """As numpy's float, whose arithmetic gives infinity where Python's raises an error."""
    if isinstance(integers, int):
        return np.float64(abs(integers))
    return np.float64(max(int(integers.max(initial=0)), -int(integers.min(initial=0))))
