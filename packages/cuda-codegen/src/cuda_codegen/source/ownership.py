"""Tells the user's own functions and classes, whose code a kernel compiles, from those of libraries."""

import functools
import os
import sys
import types

from cuda_codegen.support import services

_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "cuda_codegen",
    "cuda_jit",
    "cuda_driver",
    "cuda_dispatch",
)


@functools.cache
def is_users_module(name: str) -> bool:
    package, *inner = name.split(".")
    if package in _LIBRARIES:
        return "tests" in inner
    if package == "__main__" or package not in sys.stdlib_module_names:
        return True
    # A file of the user's may have the name of one of Python's.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is not None and not file.startswith(os.path.dirname(os.__file__))


def is_helper(value: object) -> bool:
    """Whether it is a plain function of the user's, which no extension of Numba defines for kernels."""
    return (
        isinstance(value, types.FunctionType)
        and is_users_module(str(value.__globals__.get("__name__")))
        and not hasattr(value, "_numba_type_")
        and not services.numba_target.is_extended(value)
    )
