"""Pickles of things that the standard pickler refuses."""

import io
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        is_patsys = type(value).__module__.partition(".")[0] == "patsy"
        if is_patsys and not isinstance(value, type):  # they refuse to pickle, but are plain data
            return object.__new__, (type(value),), vars(value)
        return super().reducer_override(value)


def portable(value: Any) -> bytes:
    """A pickle that can hold the user's lambdas and modules, and patsy's contrasts."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()
