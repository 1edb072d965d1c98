"""How our names and the caller's share one namespace.

The caller's own `log` or `center` replaces ours. One that was imported from a library does not:
`from math import log` at the top of a script is not meant for its formulas.
"""

import numpy as np

from pdreg.errors import PdregError
from pdreg.formula import habits
from pdreg.formula.environment import ABSENT, Environment
from pdreg.formula.registry import BUILT_IN
from pdreg.formula.stateful import UsersTransform, is_stateful

ENV_ADVICE = "If it is defined elsewhere, as when the fit is called through a wrapper, pass env="

_ALWAYS_OURS = ("C", "I", "Q")  # they are part of the formula language
# These have look-alikes of our names.
_LIBRARIES = {"patsy", "numpy", "math", "cmath", "sklearn", "sympy", "scipy", "bs4", "logging"}


def function_named(name: str, environment: Environment) -> object:
    """The function that a name stands for where it is called."""
    if name in _ALWAYS_OURS:
        return BUILT_IN[name]
    found = environment.find(name)
    if name in BUILT_IN and (not callable(found) or _is_imported(found)):
        return BUILT_IN[name]
    if not callable(found):
        raise PdregError(
            f"There is no function {name!r} where the formula is used. {_hint(name)} "
            f"{ENV_ADVICE}{{{name!r}: {name}}}."
        )
    return UsersTransform(found) if is_stateful(found) else found


def parameter_named(name: str, environment: Environment) -> object:
    """The caller's value of a name, else ours, else `ABSENT`."""
    is_contrast = name[0].isupper() and isinstance(BUILT_IN.get(name), type)
    if name == "np" or is_contrast:
        return BUILT_IN[name]
    found = environment.find(name)
    return BUILT_IN.get(name, ABSENT) if found is ABSENT else found


def _is_imported(function: object) -> bool:
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    return isinstance(function, np.ufunc) or package in _LIBRARIES


def _hint(name: str) -> str:
    if name in habits.FUNCTIONS:
        return f"Write {habits.FUNCTIONS[name]}."
    if callable(getattr(np, name, None)):
        return f"Write np.{name}."
    return "Define it first, or check its spelling."
