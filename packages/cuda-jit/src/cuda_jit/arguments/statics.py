"""The types of arguments whose values are compiled in: functions, and whatever a `Static` parameter gets."""

import enum
import types
from typing import Literal

import numpy as np

from cuda_codegen import source_of
from cuda_dispatch import Type, type_of

# How the native dispatcher tells the instances of a class apart: by these fields, by the identity of this
# attribute, or by their own. False is the last, for a class that other parameters take by value.
Recipes = dict[type, tuple[str, ...] | str | Literal[False] | None]

_FUNCTIONS = types.FunctionType | types.BuiltinFunctionType | np.ufunc | type(np.dot)
_TYPE_MODULES = ("numba.core.types.", "cuda_codegen.")


def _of_object(value: object) -> Type:
    return "static", value, type(value).__qualname__


def function_type(value: object, recipes: Recipes) -> Type | None:
    """None for what is no function."""
    if source := source_of(value):
        # `recompile` gives a device function a new source.
        recipes[type(value)] = "__cuda_source__" if hasattr(type(value), "__cuda_source__") else None
        return _of_object(source)
    is_builtin = callable(value) and type(value).__module__.startswith("cuda_codegen.language.")
    is_cast = isinstance(value, type) and issubclass(value, int | float | complex | np.number | np.bool_)
    if not (isinstance(value, _FUNCTIONS) or is_builtin or is_cast) or hasattr(value, "_numba_type_"):
        return None
    recipes[type(value)] = None
    return _of_object(value)


def name_type(value: object, recipes: Recipes) -> Type | None:
    """For text, a dtype or a class, which have no value on the device. None for anything else."""
    if isinstance(value, str) and not isinstance(value, enum.Enum):
        return _of_object(str(value))
    if isinstance(value, np.dtype) and value.names:  # a program can rename its fields, so it needs a copy
        return _of_object(np.dtype(value, copy=True))
    if isinstance(value, np.dtype | type | bytes) or type(value).__module__.startswith(_TYPE_MODULES):
        if not isinstance(value, np.dtypes.VoidDType):
            recipes[type(value)] = None
        return _of_object(value)
    return None


def static_type(value: object, recipes: Recipes) -> Type:
    """For a `Static` argument that is no tuple or struct."""
    if isinstance(value, enum.Enum):
        recipes[type(value)] = False
        return _of_object(value)
    if found := function_type(value, recipes) or name_type(value, recipes):
        return found
    match type_of(value):
        case ("none",):
            return ("none",)
        case "scalar", dtype if dtype.kind in "biufc":
            number = dtype.type(value)
            plain = number if isinstance(value, np.generic) else number.item()
            return "static number", type(plain), dtype, number.tobytes()
    hint = "; pass a tuple" if isinstance(value, list | range | np.ndarray) else ""
    raise TypeError(
        "a Static parameter takes a number, a string, a dtype, a function, or a tuple or struct of these, "
        f"not {type(value).__name__}{hint}"
    )
