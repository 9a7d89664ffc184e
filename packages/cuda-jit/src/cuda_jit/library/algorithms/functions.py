"""Turns the operators and predicates that users pass into device functions, once for each meaning.

A lambda is a new object each time that its line runs, and a function can outlive the values that it captures.
So a plain function is known by its code and by what it reads now, and not by its identity.
"""

import contextlib
import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from cuda_codegen import Source, source_of
from cuda_codegen.embedding import (
    SPECIAL_NAMES,
    is_library,
    is_users_class,
    is_users_object,
    prepared_call,
    struct_fields,
)
from cuda_codegen.language.groups import as_dtype
from cuda_jit.kernel import CUDADispatcher, jit

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
MOST_KEPT = 256  # plain functions
_MOST_KEPT_WITH_ARRAYS = 4  # of those that capture device arrays, which their kernels keep alive
_COMPUTED = property, functools.cached_property, types.FunctionType, staticmethod, classmethod


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


@functools.lru_cache(MOST_KEPT)
def _names_read(code: types.CodeType, *opnames: str) -> tuple[str, ...]:
    return tuple({each.argval for each in _instructions(code) if each.opname in opnames})


def _captured_by(function: types.FunctionType) -> Iterator[object]:
    yield from map(function.__globals__.get, _names_read(function.__code__, "LOAD_GLOBAL"))
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it has no value yet
            yield cell.cell_contents


class _Meaning:
    """Equal for functions that compile to the same code."""

    def __init__(self, function: types.FunctionType) -> None:
        self.function = function
        self.holds_device_arrays = False
        self._seen: dict[int, object] = {}  # it keeps them alive, so that no other gets their identity
        self._attributes: set[str] = set()  # that any of the code reads, of whatever object
        self._asked: set[int] = set()  # how many of those were known as each object was read
        self._key = self._of_function(function)
        while self._asked - {len(self._attributes)}:
            self._seen.clear()
            self._asked.clear()
            self._key = self._of_function(function)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Meaning) and other._key == self._key

    def _of_function(self, function: types.FunctionType) -> tuple[object, ...]:
        self._attributes.update(_names_read(function.__code__, "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"))
        return function.__code__, *map(self._of, _captured_by(function))

    def _members(self, owner: object) -> list[object]:
        """Of a module, a class or an object of the user's."""
        self._asked.add(len(self._attributes))
        if isinstance(owner, types.ModuleType):
            return [vars(owner).get(name) for name in sorted(self._attributes)]
        if isinstance(owner, type):
            names = sorted(vars(owner).keys() & (self._attributes | SPECIAL_NAMES))
            return [id(owner), *owner.__bases__, *(vars(owner)[name] for name in names)]
        names = struct_fields(owner) or sorted(self._attributes)
        stored = (name for name in names if not isinstance(getattr(type(owner), name, None), _COMPUTED))
        return [type(owner), *(getattr(owner, name, None) for name in stored)]

    def _of(self, value: object) -> tuple[object, ...]:
        if isinstance(value, np.ndarray | np.generic) and not hasattr(value, "__cuda_array_interface__"):
            return value.dtype, value.shape, value.tobytes()
        if value is None or isinstance(value, int | float | complex | str):
            return type(value), repr(value)
        if id(value) in self._seen:
            return ("again", list(self._seen).index(id(value)))
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType) and not is_library(value.__module__):
            return self._of_function(value)
        if (parts := self._members(value) if _has_members(value) else _parts_of(value)) is not None:
            return type(value), *map(self._of, parts)
        self.holds_device_arrays |= hasattr(type(value), "__dlpack__")
        return (id(value),)


def _has_members(value: object) -> bool:
    if isinstance(value, types.ModuleType):
        return not is_library(value.__name__)
    return is_users_class(value) if isinstance(value, type) else is_users_object(value)


def _parts_of(value: object) -> list[object] | None:
    """What compiled code can read of a container. None for any other value."""
    if isinstance(value := prepared_call(value) or value, tuple | list | set):
        return [type(value), *value]
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    return None


def _compile(meaning: _Meaning) -> Source:
    source: Source = jit(meaning.function, device=True).__cuda_source__
    source.reachable()  # freezes what it captures, while that is what the key says
    return source


_compiled = functools.lru_cache(MOST_KEPT)(_compile)
_compiled_with_arrays = functools.lru_cache(_MOST_KEPT_WITH_ARRAYS)(_compile)


def _calling(given: Function) -> Function:
    def call(*arguments: object) -> object:
        return given(*arguments)

    return call


def device_function(name: str, given: Function) -> Function:
    """What kernels call for the argument `name`. Functions of one meaning give the same object."""
    if given is operator.add or given is np.add:
        return operator.add
    source = source_of(given)
    if not (source or callable(given)):
        raise TypeError(f"{name} must be a function, not {given!r}")
    is_object = not source and (prepared_call(given) or is_users_object(given))
    if is_object or (isinstance(given, types.FunctionType) and not is_library(given.__module__)):
        meaning = _Meaning(cast(types.FunctionType, _calling(given) if is_object else given))
        source = _compiled_with_arrays(meaning) if meaning.holds_device_arrays else _compiled(meaning)
    return cast(Function, source or given)


def require_arguments(name: str, function: Function, count: int) -> None:
    if source := source_of(function):
        signature = inspect.signature(source.function)
        try:
            signature.bind(*range(count))
        except TypeError:
            wanted = "one argument" if count == 1 else "two arguments"
            raise TypeError(f"{name} must take {wanted}, but takes {signature}") from None


def kept_with_function(make: F) -> F:
    """Caches `make(function, *settings)` for as long as the function lives, and so lets both be dropped."""
    for_builtins = functools.lru_cache(MOST_KEPT)(make)

    @functools.wraps(make)
    def cached(function: Function, *settings: Hashable) -> object:
        if not hasattr(type(function), "__cuda_source__"):
            return for_builtins(function, *settings)
        kept = vars(source_of(function)).setdefault("_made_by_library", {})
        key = (make, *settings)
        return kept.get(key) or kept.setdefault(key, make(function, *settings))

    cached.cache_clear = for_builtins.cache_clear  # type: ignore[attr-defined]
    return cast(F, cached)


def combiner(op: Function, dtype: np.dtype) -> CUDADispatcher:
    """The operator with a result of this dtype, which the language's arithmetic would widen."""

    def combine(a: object, b: object) -> object:
        return as_dtype(op(a, b), dtype)

    return jit(combine, device=True)
