"""Numbers and names as the text that a reader expects."""

import math
from collections.abc import Callable


def number(value: float) -> str:
    """Four significant digits, written out where that is short."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(float(value))
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.3e}"
    exponent = int(f"{value:.3e}".partition("e")[2])  # after rounding: 9.99999 is 10.00
    return f"{value:,.{max(3 - exponent, 0)}f}"


def fixed(digits: int) -> Callable[[float], str]:
    return lambda value: f"{value:z,.{digits}f}" if abs(value) < 1e7 else number(value)


def decimals(digits: int) -> Callable[[float], str]:
    """So many decimals, or two significant digits of a number that would then show as 0."""

    def show(value: float) -> str:
        if not abs(value) < 1e15:  # NaN too
            return number(value)
        if value == 0 or round(float(value), digits) != 0:
            return f"{value:z,.{digits}f}"
        exponent = int(f"{value:.1e}".partition("e")[2])
        return f"{value:.{1 - exponent}f}" if exponent >= -7 else f"{value:.1e}"

    return show


def decimals_below_one(digits: int) -> Callable[[float], str]:
    """The same for an R², which also gets more decimals where it would show as 1."""

    def show(value: float) -> str:
        for places in range(digits, max(digits, 6) + 1):
            if not value < 1 or round(float(value), places) < 1:
                return decimals(places)(value)
        return ">0.999999"

    return show


def fraction(value: float) -> str:
    """An R², which is never rounded up to 1."""
    return ">0.9999" if 0.99995 <= value < 1 else fixed(4)(value)


def percent(value: float) -> str:
    return "over 99.9%" if 0.9995 <= value < 1 else f"{value:z,.1%}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else fixed(3)(value)


def count(value: float) -> str:
    return fixed(0)(value)


def printable(value: object) -> str:
    """A name or a key as one line of text, with control characters spelled out."""
    text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
