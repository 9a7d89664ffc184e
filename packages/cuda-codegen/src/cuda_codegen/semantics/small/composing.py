"""Defines a function of NumPy's by a plain function in the kernel language, which calls simpler ones."""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Annotated, TypeVar

import numpy as np

from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Static
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import Num, written
from cuda_codegen.semantics.registry import intrinsic, name_of
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given

_F = TypeVar("_F", bound=Callable[..., object])
# A parameter's annotation says what its argument is made into, unless that is None.
Fixed = Annotated[np.ndarray, "with a constant shape"]
AnySize = Annotated[np.ndarray, "of any shape"]
Constant = Annotated[int, "that the launch may have to give"]


def _prepared(code: Code, parameter: inspect.Parameter, given: Datum) -> Datum:
    wanted = parameter.annotation
    if not is_given(given):
        return given
    if wanted == Constant | Fixed:
        wanted = Constant if isinstance(given, Num) else Fixed
    if wanted in (Fixed, Fixed | None):
        return storage.fixed(code, storage.as_array(code, given))
    if wanted in (Constant, Constant | None):
        return written(code, arguments.integer(code, given, parameter.name))
    return storage.as_array(code, given) if wanted == AnySize else given


def composes(*keys: Hashable, takes_numbers: bool = False, numba_has_it: bool = False) -> Callable[[_F], _F]:
    """With `numba_has_it`, Numba's own keeps the calls that it has always had, and so their dtypes."""

    def register(function: _F) -> _F:
        @defines(*keys, takes_numbers=takes_numbers)
        def run(code: Code, /, *given: Datum, **named: Datum) -> Datum | None:
            is_small = any(isinstance(each, Array) and each.kind.is_small for each in given)
            if numba_has_it and len(given) == 1 and not (named or is_small or code.numpy_rules):
                return None
            signature = _signature(function)
            try:
                bound = signature.bind(*given, **named)
            except TypeError as error:
                takes = ", ".join(signature.parameters)
                raise Refusal(f"{name_of(keys[0])}(): {error}", f"in a kernel it takes {takes}") from None
            for name, argument in bound.arguments.items():
                if isinstance(argument, Datum):
                    bound.arguments[name] = _prepared(code, signature.parameters[name], argument)
            found: Datum = code.run(function, *bound.args, **bound.kwargs)
            return found

        return function

    return register


_signature = functools.cache(inspect.signature)


@intrinsic
def as_floats(code: Code, a: Array) -> Array:
    """A copy, in which integers have become float64."""
    return storage.copy_of(code, a, dtypes.inexact(a.kind.element))


@intrinsic
def refuse(code: Code, why: Static) -> Datum:
    """For a branch that constants choose."""
    raise Refusal(str(why.value))


@intrinsic
def require(code: Code, holds: Num, why: Static) -> Datum:
    """The next synchronisation raises ValueError unless it holds."""
    fail_if(code, (~holds).ir, ValueError, str(why.value))
    return NONE
