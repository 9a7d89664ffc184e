"""The dtypes that the algorithms take, work in and give."""

import functools
import operator

import numpy as np

from cuda_codegen.language import bfloat16, float8_e4m3fn, float8_e5m2
from cuda_jit.library.algorithms.functions import Function

FLOAT32 = np.dtype(np.float32)
_KIND_NAMES = {"biuf": "real numbers", "biufc": "numbers", "biufcmM": "numbers or times", "iu": "integers"}


@functools.cache
def is_half(dtype: np.dtype) -> bool:
    return dtype.name in ("float16", "bfloat16") or dtype == bfloat16.dtype


def is_float8(dtype: np.dtype) -> bool:
    return any(dtype.name == each.name or dtype == each.dtype for each in (float8_e4m3fn, float8_e5m2))


def kind_of(dtype: np.dtype) -> str:
    """NumPy's letter, which for bfloat16 too is that of the floats."""
    return "f" if dtype.kind == "V" and is_half(dtype) else dtype.kind


def require_kind(name: str, dtype: np.dtype, kinds: str) -> None:
    if kind_of(dtype) not in kinds:
        raise TypeError(f"{name} must hold {_KIND_NAMES[kinds]}, but has dtype {dtype}")


def require_conversion(source: np.dtype, target: np.dtype) -> None:
    """Real numbers convert to any number. The rest keep their kind."""
    kinds = kind_of(source), kind_of(target)
    if not (source == target or (kinds[0] in "biuf" and kinds[1] in "biufc") or kinds == ("c", "c")):
        raise TypeError(f"Items of dtype {source} cannot give a result of dtype {target}")


def result_dtype(items: np.dtype, op: Function) -> np.dtype:
    if op is operator.add and items.kind in "biu" and items.itemsize < 4:
        return np.dtype(np.uint64 if items.kind == "u" else np.int64)
    return items


def working_dtype(result: np.dtype, op: Function) -> np.dtype:
    """A sum in 16 bits would soon stop growing."""
    return FLOAT32 if op is operator.add and is_half(result) else result


def as_scalar(name: str, value: object, dtype: np.dtype) -> np.generic:
    """An argument for a kernel that converts it to `dtype`. An integer must fit exactly."""
    given = np.asarray(value)
    if given.ndim or given.dtype.kind in "SU" or (given.dtype.kind == "c" and dtype.kind != "c"):
        raise TypeError(f"{name} must be one value of dtype {dtype}, not {value!r}")
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if not limits.min <= given.item() <= limits.max or given.item() % 1:
            raise ValueError(f"{name} is {value!r}, which dtype {dtype} cannot hold")
    scalar: np.generic = given.astype(FLOAT32 if is_half(dtype) else dtype).flat[0]
    return scalar
