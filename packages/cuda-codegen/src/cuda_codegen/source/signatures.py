"""Reads signatures of numbers and arrays, such as "float32(float32[::1], int64)", without Numba."""

import re
from typing import NamedTuple

import numpy as np

Description = tuple[object, ...]  # of a type, as cuda_dispatch.types has it

_CODES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16")
_DTYPES = (
    {code: code for code in _CODES}
    | {np.dtype(code).name: code for code in (*_CODES[1:], "f2")}
    | {"boolean": "b1", "bool_": "b1", "double": "f8", "intc": "i4", "intp": "i8", "uintp": "u8"}
)
_TYPE = r"(\w+)(?:\[((?:::1|:)(?:,(?:::1|:))*)\])?"


class Described(NamedTuple):
    arguments: tuple[Description, ...]
    result: Description | None  # None if it is to be inferred


def _layout(axes: list[str]) -> str | None:
    dense = [index for index, axis in enumerate(axes) if axis == "::1"]
    if dense == [len(axes) - 1]:
        return "C"
    if dense == [0]:
        return "F"
    return None if dense else "A"


def _described(name: str, axes: str | None) -> Description | None:
    if name in ("void", "none") and not axes:
        return ("none",)
    if name not in _DTYPES:
        return None
    dtype = np.dtype(_DTYPES[name])
    if not axes:
        return "scalar", dtype
    layout = _layout(axes.split(","))
    return ("array", dtype, axes.count(",") + 1, layout, False, True) if layout else None


def read_plain(signature: object) -> Described | None:
    """Reads a signature of numbers and arrays. None leaves any other, and any mistake, to Numba."""
    if not isinstance(signature, str):
        return signature if isinstance(signature, Described) else None
    text = re.sub(r"\s*([][(),:])\s*", r"\1", signature.strip())
    whole = re.fullmatch(rf"(?:{_TYPE})?\((?P<arguments>(?:{_TYPE}(?:,|(?=\))))*)\)", text)
    if not whole:
        return None
    arguments = [_described(*each) for each in re.findall(_TYPE, whole["arguments"])]
    result = _described(whole[1], whole[2]) if whole[1] else None
    if None in arguments or (whole[1] and result is None):
        return None
    return Described(tuple(filter(None, arguments)), result)
