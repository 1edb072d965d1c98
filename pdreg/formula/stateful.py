"""A user's own `patsy.stateful_transform`.

patsy offers no way to reach the class behind one. So it is driven as patsy drives it, through the
methods of a factor whose code is a single call.
"""

from typing import Any, NamedTuple

import numpy as np
import patsy

from pdreg.errors import PdregError
from pdreg.formula.transforms import StatefulTransform, TrainingRows

_CALL = patsy.EvalFactor("transform(*args, **kwargs)")


def is_stateful(function: object) -> bool:
    if not hasattr(function, "__wrapped__"):
        return False
    passes: int = _CALL.memorize_passes_needed({}, _environment_of(function))
    return passes > 0


def _environment_of(transform: object) -> object:
    return patsy.EvalEnvironment.capture()  # it sees the local `transform`


class UsersTransform(NamedTuple):
    """The user's function. It is called as a class of `StatefulTransform` would be."""

    function: object

    def __call__(self, training: TrainingRows, /, *args: Any, **kwargs: Any) -> StatefulTransform:
        if training.partitioned:
            raise PdregError("A stateful transform of your own cannot be used on a Dask frame.")
        rows = np.shape(args[0])[:1]
        used = [training.values_of(arg) if np.shape(arg)[:1] == rows else arg for arg in args]
        state: dict[str, object] = {}
        _CALL.memorize_passes_needed(state, _environment_of(self.function))
        _CALL.memorize_chunk(state, 0, {"args": used, "kwargs": kwargs})
        _CALL.memorize_finish(state, 0)
        return _Learned(state)


class _Learned(StatefulTransform):
    def __init__(self, state: dict[str, object]) -> None:
        self._state = state

    def __call__(self, *args: object, **kwargs: object) -> object:
        return _CALL.eval(self._state, {"args": args, "kwargs": kwargs})
