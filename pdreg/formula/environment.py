"""The caller's functions and parameters: finding them, and fixing their values."""

import builtins
import copy
import pickle
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from pdreg.errors import outside_frames

ABSENT = object()


class Environment:
    """The names that a formula may use: those of `env=`, or else the caller's."""

    def __init__(self, env: Mapping[str, object] | None) -> None:
        self._env = env
        self._caller = next(outside_frames(), (0, None))[1]

    def find(self, name: str) -> Any:
        """What the name means, as it is now; else `ABSENT`."""
        frames, frame = [], self._caller
        while frame is not None:
            frames.append(frame)
            frame = frame.f_back
        if not frames:
            return ABSENT
        for namespace in _namespaces(frames) if self._env is None else [self._env]:
            if name in namespace:
                return _frozen(namespace[name], frames[0].f_globals, {})
        return getattr(builtins, name, ABSENT)


def _namespaces(frames: list[FrameType]) -> Iterator[Any]:
    """Locals, then those of enclosing functions: a lambda holds only the ones that it mentions."""
    inner = frames[0]
    yield inner.f_locals
    for frame in frames[1:]:
        if any(constant is inner.f_code for constant in frame.f_code.co_consts):
            inner = frame
            yield frame.f_locals
    yield frames[0].f_globals


def _frozen(value: Any, users_globals: dict[str, Any], done: dict[int, Any]) -> Any:
    """A copy that later changes to the user's variables cannot reach."""
    if id(value) in done:
        return done[id(value)]
    if isinstance(value, FunctionType):
        is_users = value.__globals__ is users_globals or "<locals>" in value.__qualname__
        is_library = hasattr(value, "__wrapped__") and value.__globals__ is not users_globals
        return (
            _frozen_function(value, users_globals, done) if is_users and not is_library else value
        )
    if isinstance(value, ModuleType | type):
        return value
    try:
        return copy.deepcopy(value)
    except (TypeError, NotImplementedError, copy.Error, pickle.PicklingError):
        return value  # a lock, a connection or one of patsy's objects: there is nothing to copy


def _frozen_function(function: FunctionType, users: dict[str, Any], done: dict[int, Any]) -> Any:
    namespace: dict[str, Any] = {"__builtins__": builtins, "__name__": function.__module__}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    clone = done[id(function)] = FunctionType(function.__code__, namespace, closure=cells)
    for name in set(_names_in(function.__code__)) & function.__globals__.keys():
        namespace[name] = _frozen(function.__globals__[name], users, done)
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        if original != CellType():
            cell.cell_contents = _frozen(original.cell_contents, users, done)
    clone.__defaults__ = tuple(_frozen(one, users, done) for one in function.__defaults__ or ())
    clone.__kwdefaults__ = _frozen(function.__kwdefaults__, users, done)
    vars(clone).update(vars(function))
    return clone


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
