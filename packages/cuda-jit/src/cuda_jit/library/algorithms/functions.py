"""Turns the operators and predicates that users pass into device functions, once for each meaning.

A lambda is a new object each time that its line runs, and a function can outlive the values that it captures.
So a plain function is known by its code and by what it reads now, and not by its identity.
"""

import contextlib
import functools
import operator
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from cuda_codegen import source_of
from cuda_codegen.embedding import is_library
from cuda_codegen.language.groups import as_dtype
from cuda_jit.kernel import CUDADispatcher, jit

Function = Callable[..., Any]
MOST_KEPT = 256  # functions, and kernels of each algorithm


@functools.lru_cache(MOST_KEPT)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return tuple({*code.co_names, *(name for each in inner for name in _names_in(each))})


def _captured_by(function: types.FunctionType, names: tuple[str, ...]) -> Iterator[object]:
    yield from (function.__globals__.get(name) for name in names)
    yield from (function.__defaults__, tuple((function.__kwdefaults__ or {}).values()))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it has no value yet
            yield cell.cell_contents


class _Same:
    """Stands for an object by its identity, and keeps it alive so that no other gets that identity."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._value is self._value


def _meaning(value: object, names: tuple[str, ...], within: tuple[object, ...]) -> Hashable:
    """`names` are the attributes that may be read of it, and `within` guards against circles."""
    if value is None or isinstance(value, int | float | complex | str):
        return type(value), repr(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if any(value is outer for outer in within):
        return None
    within = (*within, value)
    if isinstance(value, tuple | list):
        return type(value), *(_meaning(item, names, within) for item in value)
    if isinstance(value, types.FunctionType) and not is_library(value.__module__):
        names = _names_in(value.__code__)
        return value.__code__, *(_meaning(each, names, within) for each in _captured_by(value, names))
    if isinstance(value, types.ModuleType) and not is_library(value.__name__):
        return value, *(_meaning(vars(value).get(name), names, within) for name in names)
    if hasattr(type(value), "__dataclass_fields__"):
        return type(value), *(
            _meaning(getattr(value, name), names, within) for name in value.__dataclass_fields__
        )  # type: ignore[attr-defined]
    return _Same(value)


class _Meant:
    def __init__(self, function: types.FunctionType) -> None:
        self.function, self._meaning = function, _meaning(function, (), ())

    def __hash__(self) -> int:
        return hash(self._meaning)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Meant) and other._meaning == self._meaning


@functools.lru_cache(MOST_KEPT)
def _compiled(meant: _Meant) -> CUDADispatcher:
    function = jit(meant.function, device=True)
    function.__cuda_source__.reachable()  # freezes what it captures, while that is what the key says
    return function


def device_function(name: str, given: Function) -> Function:
    """What kernels call for the argument `name`. Functions of one meaning give the same object."""
    if given is operator.add or given is np.add:
        return operator.add
    if source := source_of(given):
        return source  # type: ignore[return-value]
    if not callable(given):
        raise TypeError(f"{name} must be a function, not {given!r}")
    if isinstance(given, types.FunctionType) and not is_library(given.__module__):
        return _compiled(_Meant(given))
    return given


@functools.lru_cache(MOST_KEPT)
def combiner(op: Function, dtype: np.dtype) -> CUDADispatcher:
    """The operator with a result of this dtype, which the language's arithmetic would widen."""

    def combine(a: object, b: object) -> object:
        return as_dtype(op(a, b), dtype)

    return jit(combine, device=True)
