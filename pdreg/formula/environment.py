"""The caller's functions and parameters: finding them, and fixing their values.

A fit must predict tomorrow as it does today, though the caller goes on to change `knots`, or a
global that their function reads. So each value is copied when the formula is bound, and a
function of the user's is rebuilt over copies of the variables that it mentions.
"""

import builtins
import copy
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from types import CellType, CodeType, FrameType, FunctionType, LazyImportType, ModuleType
from typing import cast

from pdreg.errors import PdregError, outside_frames

ABSENT = sentinel("ABSENT")


class Environment:
    """The names that a formula may use: those of `env=`, or else the caller's.

    It is made at an entry point, and lives only as long as that call.
    """

    def __init__(self, env: Mapping[str, object] | None) -> None:
        if env is not None and not isinstance(env, Mapping):
            raise PdregError(
                "env= must be a mapping of names to values, such as {'knee': 200} or globals(), "
                f"not {type(env).__name__}."
            )
        self._env = env
        self._caller = next((frame for _, frame in outside_frames()), None)

    def was_given(self, name: str) -> bool:
        """Whether `env=` has it. A file may use no other name."""
        return self._env is not None and name in self._env

    def find(self, name: str) -> object:
        """A copy of what the name means now; else `ABSENT`."""
        namespaces = _namespaces(self._stack) if self._env is None else [self._env]
        for namespace in namespaces:
            if name in namespace:
                value = namespace[name]
                if isinstance(value, LazyImportType):  # only code that names it would set it off
                    value = value.resolve()
                return self._freezer.frozen(value)
        return getattr(builtins, name, ABSENT)

    @cached_property
    def _stack(self) -> list[FrameType]:
        return list(_stack_from(self._caller))

    @cached_property
    def _freezer(self) -> _Freezer:
        # With env=, the user's own module is further up the stack than their wrapper's.
        return _Freezer(self._stack[:1] if self._env is None else self._stack)


def _stack_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _namespaces(stack: Sequence[FrameType]) -> Iterator[Mapping[str, object]]:
    """Locals, then those of enclosing functions: a lambda holds only the ones that it mentions."""
    if not stack:
        return
    inner = stack[0]
    yield inner.f_locals
    for frame in stack[1:]:
        encloses = any(constant is inner.f_code for constant in frame.f_code.co_consts)
        if encloses:
            inner = frame
            yield frame.f_locals
    yield stack[0].f_globals


class _Freezer:
    """Makes copies that later changes to the user's variables cannot reach.

    It makes one of each value, so that `is` keeps its meaning among them.
    """

    def __init__(self, users_frames: Sequence[FrameType]) -> None:
        self._users_frames = users_frames
        self._clones: dict[FunctionType, FunctionType] = {}  # functions may call each other
        self._partials: dict[partial[object], partial[object]] = {}
        # A bare `object()` is a marker. It has nothing to copy, even as a part of another value.
        values = [value for frame in users_frames for value in frame.f_globals.copy().values()]
        self._copies = {id(value): value for value in values if type(value) is object}

    def frozen(self, value: object) -> object:
        if isinstance(value, FunctionType):
            return self._clone(value) if self._is_users(value) else value
        if type(value) is partial:
            return self._partial(value)
        if isinstance(value, ModuleType | type | LazyImportType) or type(value) is object:
            return value
        finished = len(self._copies)
        try:
            return copy.deepcopy(value, self._copies)
        except TypeError, NotImplementedError, copy.Error, pickle.PicklingError:
            while len(self._copies) > finished:  # those are half made
                self._copies.popitem()
            return value  # a lock, a connection or one of patsy's objects: there is nothing to copy

    def _partial(self, given: partial[object]) -> partial[object]:
        if given in self._partials:
            return self._partials[given]
        function = cast(Callable[..., object], self.frozen(given.func))
        keywords = {name: self.frozen(value) for name, value in given.keywords.items()}
        clone = partial(function, *map(self.frozen, given.args), **keywords)
        vars(clone).update(vars(given))
        return self._partials.setdefault(given, clone)  # its function may have mentioned it

    def _is_users(self, function: FunctionType) -> bool:
        if any(function.__globals__ is frame.f_globals for frame in self._users_frames):
            return True
        is_library_decorator = hasattr(function, "__wrapped__")
        return "<locals>" in function.__qualname__ and not is_library_decorator

    def _clone(self, function: FunctionType) -> FunctionType:
        if function in self._clones:
            return self._clones[function]
        namespace: dict[str, object] = {"__builtins__": builtins, "__name__": function.__module__}
        cells = {name: CellType() for name in function.__code__.co_freevars}
        clone = FunctionType(function.__code__, namespace, closure=tuple(cells.values()))
        self._clones[function] = clone
        for name, value in _globals_of(function).items():
            namespace[name] = self.frozen(value)
        for name, value in _enclosed_by(function).items():
            cells[name].cell_contents = self.frozen(value)
        clone.__defaults__ = tuple(map(self.frozen, function.__defaults__ or ()))
        keyword_defaults = function.__kwdefaults__ or {}
        clone.__kwdefaults__ = {name: self.frozen(v) for name, v in keyword_defaults.items()}
        vars(clone).update(vars(function))
        return clone


def mentioned_by(function: FunctionType) -> dict[str, object]:
    """The variables from outside a function that its code reads."""
    return _globals_of(function) | _enclosed_by(function)


def _globals_of(function: FunctionType) -> dict[str, object]:
    known = function.__globals__
    return {name: known[name] for name in _names_in(function.__code__) if name in known}


def _enclosed_by(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # the enclosing function has not assigned it yet
            continue
    return values


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
