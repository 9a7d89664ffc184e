"""Signatures in Numba's types. Calling any of these but `of_kernel` imports the compiler."""

import itertools
import re
from typing import Any

import numpy as np

from cuda_codegen.embedding import forks_held
from cuda_dispatch import Signature, Type

_CODES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16")
_DTYPES = (
    {code: code for code in _CODES}
    | {np.dtype(code).name: code for code in (*_CODES[1:], "f2")}
    | {"boolean": "b1", "bool_": "b1", "double": "f8", "intc": "i4", "intp": "i8", "uintp": "u8"}
)
_ARGUMENT = r"(\w+)(?:\[((?:::1|:)(?:,(?:::1|:))*)\])?"


def _plain_type(name: str, axes: str) -> tuple[Any, ...] | None:
    slices = axes.split(",")
    dense = [index for index, axis in enumerate(slices) if axis == "::1"]
    layout = "C" if dense == [len(slices) - 1] else "F" if dense == [0] else None if dense else "A"
    if name not in _DTYPES or not layout:
        return None
    dtype = np.dtype(_DTYPES[name])
    return ("array", dtype, len(slices), layout, False, True) if axes else ("scalar", dtype)


def of_kernel(signature: Any) -> Signature:
    """The argument types. A string of numbers and arrays is read without Numba, for a cache hit's sake."""
    text = re.sub(r"\s*([][(),:])\s*", r"\1", signature.strip()) if isinstance(signature, str) else ""
    if re.fullmatch(rf"(?:void|none)?\((?:{_ARGUMENT}(?:,|(?=\))))*\)", text):
        given = [_plain_type(*argument) for argument in re.findall(_ARGUMENT, text.partition("(")[2])]
        if all(given):
            return tuple(filter(None, given))
    args, return_type = parse(signature)
    if return_type is not None and str(return_type) != "none":
        raise TypeError(f"CUDA kernel must have void return type, not {return_type}")
    return from_numba(args)


@forks_held()
def parse(signature: Any) -> tuple[tuple[Any, ...], Any]:
    from cuda_codegen import extending

    return extending.parse_signature(signature)


@forks_held()
def to_numba(signature: Signature) -> tuple[Any, ...]:
    from cuda_codegen import extending

    return tuple(map(extending.to_numba, signature))


@forks_held()
def from_numba(args: tuple[Any, ...]) -> Signature:
    from cuda_codegen import extending

    return tuple(map(extending.from_numba, args))


def _choices(kind: Type) -> list[Type]:
    if kind[0] == "tuple":
        return [("tuple", kind[1], items) for items in alternatives(kind[2])]
    if kind[0] == "other":
        from numba.core import types

        if isinstance(kind[1], types.Optional):
            return [*_choices(from_numba((kind[1].type,))[0]), ("none",)]
    return [kind]


def alternatives(signature: Signature) -> list[Signature]:
    """A signature for each way to give its `optional` arguments, or leave them None. The first gives all."""
    return list(itertools.product(*map(_choices, signature)))


def show(signature: Signature) -> str:
    return f"({', '.join(map(repr, to_numba(signature)))})"
