"""Turns the operators and predicates that users pass into device functions, once for each meaning.

A lambda is a new object each time that its line runs, and a function can outlive the values that it captures.
So a plain function is known by its code and by what it reads now, and not by its identity.
"""

import contextlib
import dataclasses
import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from cuda_codegen import Source, source_of
from cuda_codegen.embedding import is_library
from cuda_codegen.language.groups import as_dtype
from cuda_jit.kernel import CUDADispatcher, jit

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
MOST_KEPT = 256  # plain functions
_MOST_KEPT_WITH_ARRAYS = 4  # of those that capture device arrays, which their kernels keep alive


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
        self._key = self._of(function, function.__code__)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Meaning) and other._key == self._key

    def _of(self, value: object, reader: types.CodeType) -> tuple[object, ...]:
        if isinstance(value, np.ndarray | np.generic) and not hasattr(value, "__cuda_array_interface__"):
            return value.dtype, value.shape, value.tobytes()
        if value is None or isinstance(value, int | float | complex | str):
            return type(value), repr(value)
        if id(value) in self._seen:
            return ("again", list(self._seen).index(id(value)))
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType) and not is_library(value.__module__):
            return value.__code__, *(self._of(each, value.__code__) for each in _captured_by(value))
        if (parts := _parts_of(value, reader)) is not None:
            return type(value), *(self._of(part, reader) for part in parts)
        self.holds_device_arrays |= hasattr(type(value), "__dlpack__")
        return (id(value),)


def _parts_of(value: object, reader: types.CodeType) -> list[object] | None:
    """What compiled code can read of a container. None for any other value."""
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, types.ModuleType) and not is_library(value.__name__):
        return list(map(vars(value).get, _names_read(reader, "LOAD_ATTR", "LOAD_METHOD")))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _compile(meaning: _Meaning) -> Source:
    source: Source = jit(meaning.function, device=True).__cuda_source__
    source.reachable()  # freezes what it captures, while that is what the key says
    return source


_compiled = functools.lru_cache(MOST_KEPT)(_compile)
_compiled_with_arrays = functools.lru_cache(_MOST_KEPT_WITH_ARRAYS)(_compile)


def device_function(name: str, given: Function) -> Function:
    """What kernels call for the argument `name`. Functions of one meaning give the same object."""
    if given is operator.add or given is np.add:
        return operator.add
    source = source_of(given)
    if not (source or callable(given)):
        raise TypeError(f"{name} must be a function, not {given!r}")
    if not source and isinstance(given, types.FunctionType) and not is_library(given.__module__):
        meaning = _Meaning(given)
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
