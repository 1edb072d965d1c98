"""A Series whose arithmetic raises `FloatingPointError` where it would make a NaN.

numpy flags `0 / 0` and the root of a negative, but pandas hides that flag during its own
operators and in `apply`. So to learn whether a NaN from the user's function is failed arithmetic,
the function is run again on these. pandas hands the class on to every Series derived from one.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

_Series: Any = pd.Series  # its stubs close the methods that pandas documents for subclasses

_OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
}


class StrictSeries(_Series):  # type: ignore[misc]
    @property
    def _constructor(self) -> type[StrictSeries]:
        return StrictSeries

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            _try_in_numpy(ufunc, inputs)
        return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)


def _try_in_numpy(ufunc: np.ufunc, inputs: Sequence[Any]) -> None:
    # What is no array of numbers, or needs aligning first, is left to pandas.
    with suppress(TypeError, ValueError), np.errstate(all="ignore", invalid="raise"):
        ufunc(*(np.asarray(value, float) for value in inputs))


def _strict_method(name: str, ufunc: np.ufunc, is_reflected: bool) -> Callable[..., object]:
    def method(self: StrictSeries, other: object, *args: object, **kwargs: object) -> object:
        _try_in_numpy(ufunc, (other, self) if is_reflected else (self, other))
        return getattr(pd.Series, name)(self, other, *args, **kwargs)

    return method


def _add_strict_methods() -> None:
    """Each operator has four methods, such as `__pow__`, `pow`, `__rpow__` and `rpow`."""
    for name, ufunc in _OPERATORS.items():
        for method in (f"__{name}__", name):
            setattr(StrictSeries, method, _strict_method(method, ufunc, is_reflected=False))
        for method in (f"__r{name}__", f"r{name}"):
            setattr(StrictSeries, method, _strict_method(method, ufunc, is_reflected=True))
    for method in ("div", "divide"):
        setattr(StrictSeries, method, _strict_method(method, np.divide, is_reflected=False))


_add_strict_methods()
