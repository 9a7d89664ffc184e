"""The floats within an array's items, and what the compiler is told of an array."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from cuda_codegen.gradients import ArrayTraits
from cuda_dispatch import BFLOAT16, Array
from cuda_jit.arrays.layout import Layout
from cuda_jit.gradients.spans import address_of

DType = np.dtype[np.generic]


def _floats(dtype: DType, offset: int) -> Iterator[tuple[DType, int]]:
    if dtype == BFLOAT16 or dtype.kind == "f":
        yield dtype, offset
    elif dtype.kind == "c":
        part = np.dtype(f"f{dtype.itemsize // 2}")
        yield from ((part, offset), (part, offset + part.itemsize))
    elif dtype.subdtype:
        for index in range(math.prod(dtype.shape)):
            yield from _floats(dtype.base, offset + index * dtype.base.itemsize)
    elif dtype.fields:
        for field, start, *_ in dtype.fields.values():
            yield from _floats(field, offset + start)


@functools.cache
def floats_in(dtype: DType) -> tuple[tuple[DType, int], ...]:
    """The type and the offset of each."""
    return tuple(dict.fromkeys(_floats(dtype, 0)))


@functools.cache
def _form(dtype: DType) -> str:
    forms = {"bf16" if part == BFLOAT16 else f"f{8 * part.itemsize}" for part, _ in floats_in(dtype)}
    return "mixed" if len(forms) > 1 else "".join(forms)


def may_repeat(array: Array) -> bool:
    """Whether two of its items may share a byte."""
    return array.layout == "A" and Layout.of(array).may_repeat()


def is_misplaced(array: Array) -> bool:
    if array.aligned and not array.dtype.fields:
        return False
    steps = [stride for _, stride in Layout.of(array).axes]
    address = address_of(array)
    return any(
        bits % part.itemsize for part, offset in floats_in(array.dtype) for bits in (address + offset, *steps)
    )


@functools.lru_cache(4096)
def _traits(name: str, dtype: DType, group: int, has_repeats: bool, has_misplaced: bool) -> ArrayTraits:
    is_record = bool(dtype.fields) and dtype != BFLOAT16
    return ArrayTraits(name, _form(dtype), group, is_record, has_repeats, has_misplaced)


def traits_of(name: str, array: Array, group: int, is_captured: bool) -> ArrayTraits:
    traits = _traits(name, array.dtype, group, may_repeat(array), is_misplaced(array))
    if is_captured:
        return traits._replace(captured_at=address_of(array), ndim=array.ndim, itemsize=array.dtype.itemsize)
    return traits
