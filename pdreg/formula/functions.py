"""The names that every formula can use, and how they share a namespace with the caller's."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy

from pdreg.errors import PdregError
from pdreg.formula.environment import ABSENT, Environment
from pdreg.formula.splines import BSpline, Cubic, Tensor
from pdreg.formula.stateful import Stateful, is_stateful
from pdreg.formula.transforms import Center, Poly, Standardize, StatefulTransform, as_floats, like


@dataclass(frozen=True)
class Declared:
    """What `C()` returns: values that are categories, whatever their type."""

    values: Any
    contrast: Any
    levels: Any


def declare(data: Any, contrast: Any = None, levels: Any = None) -> Declared:
    if isinstance(data, Declared):
        contrast = data.contrast if contrast is None else contrast
        data, levels = data.values, data.levels if levels is None else levels
    return Declared(data, contrast, levels)


def identity(x: Any) -> Any:
    return x


def _of_numbers(function: np.ufunc, x: Any) -> Any:
    return like(x, function(as_floats(x)))


def _quote(name: Any) -> None:
    raise PdregError("Q() takes a column's name in quotes. Or write the name in backticks.")


BUILT_IN: dict[str, Any] = {
    "C": declare,
    "I": identity,
    "Q": _quote,
    "np": np,
    "pd": pd,
    "center": Center,
    "standardize": Standardize,
    "scale": Standardize,
    "poly": Poly,
    "bs": BSpline,
    "cr": partial(Cubic, "cr"),
    "cc": partial(Cubic, "cc"),
    "te": Tensor,
    **{
        name: partial(_of_numbers, getattr(np, name))
        for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")
    },
    **{
        name: getattr(patsy, name)
        for name in ("Treatment", "Sum", "Poly", "Helmert", "Diff", "ContrastMatrix")
    },
}
# These have look-alikes of our names, which arrive by import and are not meant for formulas.
_LIBRARIES = {"patsy", "numpy", "math", "cmath", "sklearn", "sympy", "scipy", "bs4", "logging"}
_ELSEWHERE = {
    "ln": "log(x)",
    "factor": "C(x)",
    "ns": "cr(x, df=4, constraints='center')",
    "lag": "x.shift(1)",
    "offset": "the offset on the left, as in 'y - z ~ x'",
}


def learns(function: Any) -> bool:
    made_by = function.func if isinstance(function, partial) else function
    return isinstance(made_by, type) and issubclass(made_by, StatefulTransform)


def function_named(name: str, environment: Environment) -> Any:
    found = environment.find(name)
    is_imported = isinstance(found, np.ufunc) or (
        str(getattr(found, "__module__", None)).partition(".")[0] in _LIBRARIES
    )
    if name in BUILT_IN and (not callable(found) or is_imported or name in ("C", "I", "Q")):
        return BUILT_IN[name]
    if not callable(found):
        known = _ELSEWHERE.get(name) or (f"np.{name}" if callable(getattr(np, name, None)) else "")
        hint = f"Write {known}." if known else "Define it first, or check its spelling."
        raise PdregError(f"There is no function {name!r} where the formula is used. {hint}")
    return partial(Stateful, found) if is_stateful(found) else found


def variable_named(name: str, environment: Environment) -> Any:
    """The caller's variable, else ours, else `ABSENT`."""
    if name == "np" or (name[0].isupper() and isinstance(BUILT_IN.get(name), type)):
        return BUILT_IN[name]
    found = environment.find(name)
    return BUILT_IN.get(name, found) if found is ABSENT else found
