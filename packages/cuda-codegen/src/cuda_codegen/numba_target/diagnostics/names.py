"""Mistakes with global names and attributes."""

import builtins
import difflib
import math
from collections.abc import Iterable

import numpy as np
from numba.core import ir, types

from cuda_codegen import language
from cuda_codegen.numba_target.diagnostics import values, words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis, only_in_ours
from cuda_codegen.numba_target.diagnostics.sites import Site
from cuda_codegen.source.ownership import is_users_class, is_users_object

_IMPORTS = {"math": "import math", "cmath": "import cmath", "np": "import numpy as np"}
_RANDOM = "draw random numbers with cuda.random's xoroshiro128p functions"
_INSTEAD = {  # by the module of a function that kernels cannot call
    "random": _RANDOM,
    "numpy.random": _RANDOM,
    "time": "time kernels on the host, with cuda.event",
    "cuda_jit": "call it on the host, before or after the launch",
}
_CUDA_C = {"__syncthreads": "syncthreads", "atomicAdd": "atomic.add", "warpSize": "warpsize"}


def _closest(name: str, known: Iterable[str], prefix: str = "") -> str:
    by_case = {each.lower(): each for each in known if not each.startswith("_")}
    matches = difflib.get_close_matches(name.lower(), by_case, n=1, cutoff=0.75)
    return f"did you mean `{prefix}{by_case[matches[0]]}`?" if matches else ""


def captured_value(site: Site) -> Diagnosis:
    name, value = site.expression.name, site.expression.value
    if value is not ir.UNDEFINED:
        return _unusable(name, value)
    function = site.function
    if name in _IMPORTS:
        fix = f"add `{_IMPORTS[name]}`"
    elif name in _CUDA_C or name in language.__all__:
        fix = f"write `cuda.{_CUDA_C.get(name, name)}`"
    elif hasattr(math, name) and len(name) > 2:
        fix = f"write `math.{name}`, with `import math`"
    else:
        fix = _closest(name, [*function.__code__.co_varnames, *function.__globals__, *vars(builtins)])
    return Diagnosis(f"NameError: name '{name}' is not defined", fix)


def _module_of(value: object) -> str:
    return str(getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__)


def host_only(name: str, function: object) -> Diagnosis | None:
    for package, fix in _INSTEAD.items():
        if callable(function) and f"{_module_of(function)}.".lstrip("_").startswith(f"{package}."):
            return Diagnosis(f"`{name}` runs only on the host, so a kernel cannot call it", fix)
    return None


def _unusable(name: str, value: object) -> Diagnosis:
    if hasattr(type(value), "__cuda_array_interface__"):
        return Diagnosis(f"the kernel cannot capture the device array `{name}`", "pass it as an argument")
    if isinstance(value, list | frozenset | dict | range):
        return only_in_ours(f"the {type(value).__name__} `{name}`")
    if isinstance(value, np.ndarray):
        return Diagnosis(f"`{name}` is an array of dtype {value.dtype}, which a kernel cannot use")
    if found := host_only(name, value):
        return found
    if is_users_class(value) if isinstance(value, type) else is_users_object(value):
        return only_in_ours(f"`{name}`, which is a class or an object of one")
    if _module_of(value) == "cuda_codegen.language.tile":
        return only_in_ours(f"`{name}`")
    if callable(value):
        return Diagnosis(f"`{name}` is not supported in kernels")
    return Diagnosis(
        f"`{name}` is an object of the class {type(value).__name__}, which a kernel cannot use",
        "put the numbers that it holds in variables or a namedtuple, or pass them as arguments",
    )


def attribute(site: Site) -> Diagnosis | None:
    owner, name = site.expression.value, site.expression.attr
    kind, text = site.type_of(owner), words.spell(site, owner)
    if isinstance(kind, types.Module):
        if hasattr(kind.pymod, name):
            return _unusable(f"{text}.{name}", getattr(kind.pymod, name))
        fix = (
            f"write `{text}.{_CUDA_C[name]}`"
            if name in _CUDA_C
            else _closest(name, dir(kind.pymod), f"{text}.")
        )
        return Diagnosis(f"`{text}` has no attribute '{name}'", fix)
    if found := values.use_of_container(site):
        return found
    known: Iterable[str] = getattr(kind, "fields", None) or getattr(kind, "components", None) or ()
    fix = f"use one of {', '.join(known)}" if known else ""
    if str(kind) == "Dim3":
        return Diagnosis(f"`{text}` has no attribute '{name}'", "use .x, .y or .z")
    if isinstance(kind, types.Array):
        if hasattr(np.ndarray, name):
            return Diagnosis(f"an array's `{name}` is not supported in kernels")
        fix = fix or _closest(name, ("shape", "size", "ndim", "strides", "dtype"), f"{text}.")
        fix = f"write `len({text})` or `{text}.size`" if name in ("len", "length") else fix
    return Diagnosis(f"{words.it_is(site, owner)}, which has no attribute '{name}'", fix)


def set_attribute(site: Site) -> Diagnosis | None:
    statement = site.statement
    if isinstance(site.type_of(statement.target), types.Record):
        return None
    return Diagnosis(f"a kernel cannot assign to `{words.spell(site, statement.target)}.{statement.attr}`")
