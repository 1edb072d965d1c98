"""`df.reg`."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from pdreg import api, api_penalized


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function on the accessor's frame, with its own signature and help less `data`."""

    def method(self: RegressionAccessor, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True  # IPython leaves such a frame out
        return function(self._frame, *args, **kwargs)

    signature = inspect.signature(function)
    data, *rest = signature.parameters.values()
    own = data.replace(name="self", annotation=inspect.Parameter.empty)
    method.__signature__ = signature.replace(parameters=[own, *rest])  # type: ignore[attr-defined]
    method.__name__, method.__qualname__ = function.__name__, f"reg.{function.__name__}"
    method.__doc__ = re.sub(r" *data\n.*\n", "", function.__doc__ or "", count=1)
    return method


@pd.api.extensions.register_dataframe_accessor("reg")
class RegressionAccessor:
    """Linear regression on this frame: `fit` one formula, `compare` several, or `select` terms."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __repr__(self) -> str:
        return (
            "<df.reg: .fit('y ~ x'), .compare([...]), .select('y ~ .'), .ridge(...), .lasso(...)>"
        )

    fit = _as_method(api.fit)
    compare = _as_method(api.compare)
    select = _as_method(api.select)
    ridge = _as_method(api_penalized.ridge)
    lasso = _as_method(api_penalized.lasso)
