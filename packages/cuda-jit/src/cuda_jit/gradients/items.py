"""Adds one gradient to another, and clears one, in any layouts."""

import numpy as np

from cuda_codegen import GradientError
from cuda_codegen import language as cuda
from cuda_dispatch import Array
from cuda_driver import Stream
from cuda_jit.arrays.layout import Layout, covering
from cuda_jit.gradients.floats import floats_in, is_misplaced
from cuda_jit.gradients.mirrors import address_on, allocate, copy_items
from cuda_jit.gradients.spans import Span, address_of
from cuda_jit.library.launching import library_kernel

_THREADS, _MOST_BLOCKS = 256, 4096
_Axes = tuple[tuple[int, int, int], ...]


@library_kernel
def _add(target: np.ndarray, source: np.ndarray, starts: tuple[int, int], axes: _Axes, count: int) -> None:
    """Each axis has its extent and its steps in both arrays, the innermost first."""
    for number in range(cuda.grid(1), count, cuda.gridsize(1)):
        (to, at), rest = starts, number
        for extent, target_step, source_step in axes:
            position, rest = rest % extent, rest // extent
            to, at = to + position * target_step, at + position * source_step
        cuda.atomic.add(target, to, source[at])


def _flat(array: Array, part: np.dtype[np.generic], offset: int) -> tuple[Array, int]:
    """The floats of this type from the array's lowest address on, and which of them its first item has."""
    first, end, address = array._extent
    count = (end - first - offset) // part.itemsize
    floats = Array(first + offset, (count,), (part.itemsize,), part, array.device_id)
    return floats, (address - first) // part.itemsize


def _merged_axes(target: Array, source: Array) -> list[tuple[int, int, int]]:
    """As few as go through both arrays alike, with their strides, from the target's innermost outwards."""
    merged: list[tuple[int, int, int]] = []
    axes = (axis for axis in zip(target.shape, target.strides, source.strides, strict=True) if axis[0] > 1)
    for extent, to, at in sorted(axes, key=lambda axis: abs(axis[1])):
        inner, inner_to, inner_at = merged[-1] if merged else (0, 0, 0)
        if merged and (to, at) == (inner * inner_to, inner * inner_at):
            merged[-1] = inner * extent, inner_to, inner_at
        else:
            merged.append((extent, to, at))
    return merged


def add(target: Array, source: Array, stream: Stream) -> None:
    """They have one shape and dtype. Where items of the target share an address, it gets their sum."""
    if is_misplaced(target) or is_misplaced(source):
        raise GradientError(
            "A gradient flows through a copy of floats that are not aligned\nFix: use aligned arrays"
        )
    size, axes = target.size, _merged_axes(target, source)
    if not size:
        return
    for part, offset in floats_in(target.dtype):
        (to, first), (at, start) = _flat(target, part, offset), _flat(source, part, offset)
        steps = tuple(
            (extent, a // part.itemsize, b // part.itemsize) for extent, a, b in axes or [(1, 0, 0)]
        )
        _add[min(covering(size, _THREADS), _MOST_BLOCKS), _THREADS, stream](
            to, at, (first, start), steps, size
        )


def clear(array: Array, stream: Stream) -> None:
    first, end = Span.of(array)
    if Layout.of(array).is_dense():
        stream.fill(first, 0, end - first)
        return
    zero = allocate((), array.dtype, "a zero")
    stream.fill(address_on(zero, stream), 0, zero.nbytes)
    everywhere = Array(address_of(zero), array.shape, (0,) * array.ndim, array.dtype, array.device_id)
    copy_items(array, everywhere, stream)
