"""A user's own `patsy.stateful_transform`, driven through patsy's factor protocol."""

from typing import Any

import numpy as np
import patsy

from pdreg.errors import PdregError
from pdreg.formula.transforms import Seen, StatefulTransform

_CALL = patsy.EvalFactor("transform(*args, **kwargs)")


def _started(transform: Any) -> tuple[int, dict[str, Any]]:
    """How many passes over the data a call of it needs, and patsy's state for them."""
    state: dict[str, Any] = {}
    return _CALL.memorize_passes_needed(state, _environment(transform)), state


def _environment(transform: Any) -> Any:
    return patsy.EvalEnvironment.capture()  # it sees the local `transform`


def is_stateful(function: Any) -> bool:
    return hasattr(function, "__wrapped__") and _started(function)[0] > 0


class Stateful(StatefulTransform):
    def __init__(self, transform: Any, seen: Seen, /, *args: Any, **kwargs: Any) -> None:
        if seen.partitioned:
            raise PdregError("A stateful transform of your own cannot be used on a Dask frame.")
        self._state = _started(transform)[1]
        used = [
            seen.used(arg) if np.shape(arg)[:1] == np.shape(args[0])[:1] else arg for arg in args
        ]
        _CALL.memorize_chunk(self._state, 0, {"args": used, "kwargs": kwargs})
        _CALL.memorize_finish(self._state, 0)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _CALL.eval(self._state, {"args": args, "kwargs": kwargs})
