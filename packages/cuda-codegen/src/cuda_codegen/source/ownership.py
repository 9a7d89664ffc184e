"""Tells the user's own functions and classes, whose code a kernel compiles, from those of libraries."""

import dataclasses
import enum
import functools
import os
import sys
import types

from cuda_codegen.support import services

_LIBRARIES = (
    *("numpy", "scipy", "numba", "llvmlite", "cffi", "ml_dtypes", "torch", "cupy", "jax"),
    *("cuda_codegen", "cuda_jit", "cuda_driver", "cuda_dispatch"),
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


def is_users_class(cls: type) -> bool:
    """Whether kernels read its members. An enum has rules of its own."""
    is_made = "__dataclass_fields__" in vars(cls) or "_fields" in vars(cls)  # its module may be the maker's
    is_own = is_users_module(str(cls.__module__)) or (is_made and cls.__module__ in ("types", "collections"))
    return is_own and not issubclass(cls, enum.Enum | BaseException)


def is_plain_class(cls: type) -> bool:
    """Whether all that its instances do is in the user's own code."""
    is_own = all(is_users_class(base) or base.__module__ in ("abc", "typing") for base in cls.__mro__[:-1])
    return is_own and not (hasattr(cls, "_numba_type_") or hasattr(cls, "__cuda_array_interface__"))


def is_users_object(value: object) -> bool:
    """Whether kernels can read its attributes: it is of a user's class, or a plain namespace."""
    cls = type(value)
    if cls is types.SimpleNamespace or (cls.__module__, cls.__name__) == ("argparse", "Namespace"):
        return True
    if isinstance(value, type) or not is_users_class(cls):
        return False
    return is_plain_class(cls)


def struct_fields(value: object) -> list[str] | None:
    """The fields' names, if it is an instance of a dataclass and holds nothing else."""
    if not (hasattr(type(value), "__dataclass_fields__") and is_users_object(value)):
        return None
    names = [field.name for field in dataclasses.fields(value)]  # type: ignore[arg-type]
    is_whole = all(hasattr(value, name) for name in names) and getattr(value, "__dict__", {}).keys() <= set(
        names
    )
    return names if is_whole else None
