"""Operations on float16, to which their arguments are converted. Operators and `math` work on it too."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_codegen.language._stub import device_only


def _stub(name: str, shape: Callable[..., Any], meaning: str) -> Callable[..., Any]:
    shape.__name__ = shape.__qualname__ = name
    shape.__doc__ = f"`{meaning}` in float16."
    return device_only(shape)


def _unary(name: str, meaning: str) -> Callable[[Any], Any]:
    return _stub(name, lambda a: None, meaning)


def _binary(name: str, meaning: str) -> Callable[[Any, Any], Any]:
    return _stub(name, lambda a, b: None, meaning)


hfma = _stub("hfma", lambda a, b, c: None, "fma(a, b, c)")
hadd = _binary("hadd", "a + b")
hsub = _binary("hsub", "a - b")
hmul = _binary("hmul", "a * b")
hdiv = _binary("hdiv", "a / b")
heq = _binary("heq", "a == b")
hne = _binary("hne", "a < b or a > b")
hge = _binary("hge", "a >= b")
hgt = _binary("hgt", "a > b")
hle = _binary("hle", "a <= b")
hlt = _binary("hlt", "a < b")
hmax = _binary("hmax", "max(a, b)")
hmin = _binary("hmin", "min(a, b)")
hneg = _unary("hneg", "-a")
hrcp = _unary("hrcp", "1 / a")
hrsqrt = _unary("hrsqrt", "1 / sqrt(a)")
hexp10 = _unary("hexp10", "10 ** a")
habs = _unary("habs", "abs(a)")
hsin = _unary("hsin", "sin(a)")
hcos = _unary("hcos", "cos(a)")
hlog = _unary("hlog", "log(a)")
hlog2 = _unary("hlog2", "log2(a)")
hlog10 = _unary("hlog10", "log10(a)")
hexp = _unary("hexp", "exp(a)")
hexp2 = _unary("hexp2", "exp2(a)")
hsqrt = _unary("hsqrt", "sqrt(a)")
hfloor = _unary("hfloor", "floor(a)")
hceil = _unary("hceil", "ceil(a)")
htrunc = _unary("htrunc", "trunc(a)")
hrint = _unary("hrint", "rint(a)")


@functools.cache
def _others() -> dict[str, object]:
    """The rest are made on first use. They have CUDA's names, such as `__hadd_sat` and `__int2half_rz`."""
    from cuda_codegen.language.half_functions import ARITY, HalfFunction, functions_of

    functions = list(functions_of("float16"))
    return {
        "__half": np.float16,
        "atomicAdd": HalfFunction("atomic_add", "float16", "float16"),
        **{f"__{function.name_in_c}": function for function in functions},
        **{function.__name__: function for function in functions if function.operation in ARITY},
    }


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return list(_others())
    if name not in _others():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _others()[name]
