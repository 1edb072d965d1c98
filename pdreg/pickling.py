"""Pickles of things that the standard pickler refuses.

A fit holds the user's functions, which may be lambdas or live in a notebook, and patsy's
contrasts, which refuse to be pickled. Both must reach Dask's workers, and other processes.
"""

import io
import operator
from collections.abc import Callable
from types import FunctionType, GetSetDescriptorType, LazyImportType

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> object:
        is_patsys = type(value).__module__.partition(".")[0] == "patsy"
        if is_patsys and not isinstance(value, type):  # they refuse to pickle, but are plain data
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, GetSetDescriptorType) and value.__name__ == "__weakref__":
            # patsy copies this unused slot from a stateful transform's class to its function.
            # It names no class of its own, so it could not be loaded.
            return type(None), ()
        if isinstance(value, LazyImportType):
            return operator.getitem, ([_imported(value)], 0)
        try:
            return super().reducer_override(value)
        except NameError:  # of an annotation whose name is imported only for type checkers
            if not isinstance(value, FunctionType):
                raise
            return super().reducer_override(_without_annotations(value))


def _imported(pending: LazyImportType) -> object:
    """None if it is not installed, as it need not be for a branch that is never taken."""
    try:
        return pending.resolve()
    except ImportError:
        return None


def _without_annotations(function: FunctionType) -> FunctionType:
    bare = FunctionType(
        function.__code__,
        function.__globals__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
        kwdefaults=function.__kwdefaults__,
    )
    vars(bare).update(vars(function))
    return bare


def portable(value: object) -> bytes:
    """A pickle that can hold the user's lambdas and modules, and patsy's contrasts."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


def would_hold(value: object, is_sought: Callable[[object], bool]) -> bool:
    """Whether the portable pickle of a value would hold a sought object, at any depth."""
    found = []

    class Searcher(_Pickler):
        def persistent_id(self, part: object) -> str | None:
            """The pickler asks this of every object, and skips those that are given an id."""
            if is_sought(part):
                found.append(part)
            return "skipped" if found else None

    Searcher(io.BytesIO()).dump(value)
    return bool(found)
