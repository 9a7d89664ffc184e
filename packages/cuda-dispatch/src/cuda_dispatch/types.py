"""Argument types as plain tuples, which cuda-codegen reads without importing this package.

("scalar", dtype)                                    numbers, times and records
("array", dtype, ndim, layout, readonly, aligned)    layout: "C", "F", "A", or "CF" when it is both
("weak", dtype)                                      a Python number, under promotion="numpy"
("tuple", cls, items)                                cls: `tuple`, a named tuple's class, or a dataclass
("static", value, class_name)                        a function, text, a dtype or an enum member, compiled in
("static number", cls, dtype, bytes)                 a number that is compiled in
("sizes", ((name, parameter, axis, value), ...))     follows the arguments: what is compiled in of the launch
("enum", cls)
("none",)
("pointer", compiler_type)                           takes an integer address
("other", compiler_type)                             anything else that the compiler knows
"""

import enum
from typing import Any

import numpy as np

from cuda_dispatch._native import Array

Type = tuple[Any, ...]
Signature = tuple[Type, ...]

MAX_TUPLE_DEPTH = 15
_PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


def type_of(value: object, depth: int = 0) -> Type | None:
    """The type of an array, a number, an enum member, None or a tuple of these; otherwise None."""
    if isinstance(value, Array):
        both = value.layout == "C" and value.f_contiguous and value.ndim > 1
        layout = "CF" if both else value.layout
        return "array", value._frozen_dtype, value.ndim, layout, value.readonly, value.aligned
    if isinstance(value, enum.Enum):
        return "enum", type(value)
    if isinstance(value, np.generic):
        return ("scalar", value.dtype) if value.dtype.kind in "biufcmM" else None
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        if not 0 <= value < 2**64:
            raise OverflowError(f"{value} does not fit in 64 bits")
        return "scalar", np.dtype(np.uint64)
    if isinstance(value, tuple):
        if depth >= MAX_TUPLE_DEPTH:
            raise ValueError(f"tuples nest at most {MAX_TUPLE_DEPTH} deep")
        items = tuple(type_of(item, depth + 1) for item in value)
        return None if None in items else ("tuple", tuple_class(value), items)
    for python_type, numpy_type in _PYTHON_SCALARS.items():
        if isinstance(value, python_type):
            return "scalar", np.dtype(numpy_type)
    return ("none",) if value is None else None


def tuple_class(value: tuple[Any, ...]) -> type:
    """The class of a named tuple, and `tuple` for any other."""
    return type(value) if hasattr(value, "_fields") else tuple


def principal(given: Type) -> Type:
    """The type to compile for: an array that is contiguous both ways counts as C-ordered."""
    match given:
        case "array", dtype, ndim, "CF", *flags:
            return "array", dtype, ndim, "C", *flags
        case "tuple", cls, items:
            return "tuple", cls, tuple(map(principal, items))
    return given
