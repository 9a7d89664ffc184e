"""Mistakes in calls."""

import contextlib
import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import errors, ir, types

from cuda_codegen.language import local, shared
from cuda_codegen.numba_target.diagnostics import names, values, words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis
from cuda_codegen.numba_target.diagnostics.sites import Site, causes
from cuda_codegen.semantics.containers.allocation import NO_ALLOCATOR
from cuda_codegen.semantics.data import KindError
from cuda_codegen.support.boundary import entries


def call(site: Site) -> Diagnosis | None:
    found = site.expression
    callee, name = site.type_of(found.func), words.spell(site, found.func)
    if callee is None:
        return None
    if not isinstance(callee, types.Callable | types.RecursiveCall):
        fix = f"index it with square brackets: `{name}[...]`" if isinstance(callee, types.Array) else ""
        fix = fix or (f"write `{name}` without brackets" if not found.args else "")
        return Diagnosis(f"{words.it_is(site, found.func)}, which cannot be called", fix)
    function = callee.dispatcher.py_func if isinstance(callee, types.Dispatcher) else _key(callee)
    if name.endswith("_try_block"):
        return Diagnosis("kernels cannot catch exceptions", "remove the try statement")
    if not isinstance(callee, types.Dispatcher) and (diagnosis := names.host_only(name, function)):
        return diagnosis
    for explain in (_wrong_arguments, _run_time_shape, _allocation, _refusal, _wrong_types):
        if diagnosis := explain(site, function, name):
            return diagnosis
    return None


def _key(callee: types.Type) -> Any:
    return getattr(callee, "typing_key", None)


def _arguments(site: Site) -> list[types.Type]:
    return [*site.expression.args, *dict(site.expression.kws).values()]


def _wrong_arguments(site: Site, function: Any, name: str) -> Diagnosis | None:
    found = site.expression
    if not inspect.isroutine(function) or found.vararg:
        return None
    try:
        signature = inspect.signature(function)
    except ValueError:
        return None
    try:
        signature.bind(*found.args, **dict(found.kws))
    except TypeError as error:
        return Diagnosis(f"this call does not fit `{name}{words.parameters(function)}`: {error}")
    return None


def _run_time_shape(site: Site, function: Any, name: str) -> Diagnosis | None:
    if function not in (shared.array, local.array) or "must be a constant integer" not in words.gist(
        site.error
    ):
        return None
    shape = site.expression.args[0] if site.expression.args else dict(site.expression.kws)["shape"]
    kind = site.type_of(shape)
    extents = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    rule = f"the shape of `{name}` must be a constant integer or a tuple of them"
    if not all(isinstance(extent, types.Integer) for extent in extents):
        return Diagnosis(f"{rule}, not {words.short(kind) if len(extents) > 1 else words.describe(kind)}")
    if all(isinstance(extent, types.Literal) for extent in extents):
        return Diagnosis(f"the shape of `{name}` cannot be negative")
    sized_at_launch = (
        f"`{name}(0, dtype)` and give its bytes at launch: kernel[blocks, threads, stream, bytes]"
        if function is shared.array
        else "a scratch array passed as an argument"
    )
    return Diagnosis(
        f"{rule}, but `{words.spell(site, shape)}` is known only when the kernel runs",
        f"use a number or a global constant, or else {sized_at_launch}",
    )


def _gives_a_number(site: Site, function: Callable[..., object]) -> bool:
    """Asks NumPy, with small arguments of the same kinds."""

    def sample(variable: ir.Var) -> object:
        kind = site.type_of(variable)
        if isinstance(kind, types.Array):
            return np.ones((2,) * kind.ndim)
        return (
            kind.literal_value
            if isinstance(kind, types.IntegerLiteral) and abs(kind.literal_value) < 8
            else 1
        )

    found = site.expression
    if not str(getattr(function, "__module__", "")).startswith("numpy"):
        return False
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(TypeError, ValueError, IndexError):
        result = function(*map(sample, found.args), **{key: sample(each) for key, each in found.kws})
        return all(map(np.isscalar, result if isinstance(result, tuple) else [result]))
    return False


def literally(site: Site) -> Diagnosis | None:
    wants_constant = any(isinstance(cause, errors.ForceLiteralArg) for cause in causes(site.error))
    said = words.gist(causes(site.error)[-1])
    if not wants_constant and not re.search(
        "Cannot request literal type|non-Literal type in literally", said
    ):
        return None
    return Diagnosis(
        "`numba.literally` needs a constant here: a kernel is compiled for types, not for values",
        "use a global constant, or make a kernel for each value in a function that captures it",
    )


def function_pointer(site: Site) -> Diagnosis | None:
    """For a failed call of a parameter that a signature declares as a FunctionType."""
    found = site.expression
    if getattr(found, "op", None) != "call" or not isinstance(site.type_of(found.func), types.FunctionType):
        return None
    return Diagnosis(
        f"the signature of `{site.function.__name__}` makes `{words.spell(site, found.func)}` a "
        "FunctionType, but kernels have no function pointers",
        "leave out the signature: a device function without one can take a function",
    )


def _allocation(site: Site, function: Any, name: str) -> Diagnosis | None:
    if function in (str, repr, format):
        return values.NO_FORMATTING
    if not any(NO_ALLOCATOR in " ".join(str(cause).split()) for cause in causes(site.error)):
        return None
    # Numba's version makes an array on the way, which the user cannot supply.
    if _gives_a_number(site, function):
        return Diagnosis(f"`{name}` is not supported in kernels", "write a loop over the elements")
    return Diagnosis(f"`{name}` needs to allocate memory, which kernels cannot do", values.STORAGE)


def _refusal(site: Site, function: Any, name: str) -> Diagnosis | None:
    """One of our rules, or the user's own `@overload`, has said what it needs."""
    cause = causes(site.error)[-1]
    module = entries(cause)[-1].tb_frame.f_globals["__name__"]
    is_rule = module.startswith("cuda_codegen.numba_target.adapter.")
    is_rule |= isinstance(cause.__context__, KindError)  # a builtin that refused only when it was lowered
    is_generic = not is_rule and module.startswith(
        ("numba.core.", "numba.cpython.", "numba.np.", "cuda_codegen.")
    )
    is_specific = not is_generic or "dtype" in words.gist(cause).lower().partition("(")[0]
    return Diagnosis(words.gist(cause)) if isinstance(cause, errors.NumbaError) and is_specific else None


def _wrong_types(site: Site, function: Any, name: str) -> Diagnosis | None:
    found, callee = site.expression, site.type_of(site.expression.func)
    if found.vararg or isinstance(callee, types.RecursiveCall):
        return None
    given = [words.short(site.type_of(each)) for each in found.args]
    given += [f"{key}={words.short(site.type_of(each))}" for key, each in found.kws]
    what = f"`{name}` cannot be called with ({', '.join(given)}) in a kernel"
    if isinstance(callee, types.Dispatcher):
        known = [
            f"({', '.join(map(words.short, each.args))})" for each in callee.dispatcher.nopython_signatures
        ]
        is_fixed = callee.dispatcher.source.fixed_signatures is not None
        return Diagnosis(what, f"its signatures take {' or '.join(known)}") if is_fixed else None
    if found.kws:
        return Diagnosis(what, "pass the arguments by position")
    for argument in _arguments(site):
        kind = site.type_of(argument)
        if function is bool and isinstance(site.definition(found.func), ir.Global) and kind is not None:
            fix = values.index_fully(site, argument) if isinstance(kind, types.Array) else ""
            return Diagnosis(
                f"a condition must be a number or a boolean, but {words.it_is(site, argument)}", fix
            )
        if function is range and isinstance(kind, types.Array):
            return Diagnosis(
                f"`range` needs integers, but {words.it_is(site, argument)}",
                f"write `range(len({words.spell(site, argument)}))`",
            )
        if function is len:
            return Diagnosis(f"{words.it_is(site, argument)}, which has no length")
        if isinstance(kind, types.Array):
            is_scalar = getattr(function, "__module__", None) in ("math", "cmath") or function in (int, float)
            return Diagnosis(
                what, values.index_fully(site, argument) if is_scalar else "write a loop over the elements"
            )
        if fix := values.forgotten_step(site, argument):
            return Diagnosis(what, fix)
        if isinstance(kind, types.Complex) and getattr(function, "__module__", None) == "math":
            return Diagnosis(what, "use the cmath module for complex numbers")
    return Diagnosis(what)
