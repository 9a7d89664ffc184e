"""Device arrays that start with values."""

import math

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import user_facing
from cuda_codegen.language.groups import Array
from cuda_jit.arrays import DeviceNDArray, device_array
from cuda_jit.arrays.creation import plan_like
from cuda_jit.arrays.layout import ShapeLike, as_dtype, covering
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.library.algorithms.dtypes import FLOAT32, is_half, require_kind
from cuda_jit.library.basics.elementwise import apply
from cuda_jit.library.launching import library_kernel
from cuda_jit.library.work import THREADS, as_array


@user_facing
def zeros(
    shape: ShapeLike, dtype: object = np.float64, order: str = "C", stream: StreamLike = 0
) -> DeviceNDArray:
    """A device array of zeros, like `np.zeros`."""
    array = device_array(shape, dtype, order=order, stream=stream)
    queue = array._queue(0)
    queue.fill(array.pointer, 0, array.nbytes)
    queue.conclude(not stream, array)
    return array


@user_facing
def full(
    shape: ShapeLike, fill_value: object, dtype: object = None, order: str = "C", stream: StreamLike = 0
) -> DeviceNDArray:
    """A device array of one value, or of an array that is broadcast, like `np.full`."""
    if dtype is None:
        dtype = as_array("fill_value", fill_value).dtype
    array = device_array(shape, dtype, order=order, stream=stream)
    array.fill(fill_value)
    return array


def ones(
    shape: ShapeLike, dtype: object = np.float64, order: str = "C", stream: StreamLike = 0
) -> DeviceNDArray:
    """A device array of ones, like `np.ones`."""
    return full(shape, 1, as_dtype(dtype), order, stream)


def _like(ary: object, dtype: object) -> tuple[ShapeLike, object, str]:
    shape, own, _, order = plan_like(ary)
    return shape, own if dtype is None else dtype, order


def zeros_like(ary: object, dtype: object = None, stream: StreamLike = 0) -> DeviceNDArray:
    """Zeros with the shape, dtype and order of a host or device array."""
    return zeros(*_like(ary, dtype), stream)


def ones_like(ary: object, dtype: object = None, stream: StreamLike = 0) -> DeviceNDArray:
    """Ones with the shape, dtype and order of a host or device array."""
    return ones(*_like(ary, dtype), stream)


def full_like(ary: object, fill_value: object, dtype: object = None, stream: StreamLike = 0) -> DeviceNDArray:
    """One value, with the shape, dtype and order of a host or device array."""
    shape, dtype, order = _like(ary, dtype)
    return full(shape, fill_value, dtype, order, stream)


@library_kernel
def _count_up(out: Array, first: int, step: int) -> None:
    i = cuda.grid(1)
    if i < len(out):
        out[i] = first + i * step


@user_facing
def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: object = None, stream: StreamLike = 0
) -> DeviceNDArray:
    """Evenly spaced numbers on the device, with the values and dtype of `np.arange`."""
    if stop is None:
        start, stop = 0, start
    if step == 0:
        raise ZeroDivisionError("The step of arange is zero")
    given = [np.asarray(value) for value in (start, stop, step)]
    result = np.result_type(np.intp, *given) if dtype is None else as_dtype(dtype)
    require_kind("The result of arange", result, "biuf")
    start, stop, step = (value.item() for value in given)
    are_whole = all(value.dtype.kind in "biu" for value in given)
    size = max(int(-((start - stop) // step)) if are_whole else math.ceil((stop - start) / step), 0)
    array = device_array(size, FLOAT32 if is_half(result) else result, stream=stream)
    if size:
        # NumPy rounds the first two items to the dtype, and steps by their difference.
        ends = np.array(
            [start, start + step if size > 1 else start], result if result == np.float16 else array.dtype
        )
        count_up = _count_up[covering(size, THREADS), THREADS, stream]
        if array.dtype.kind == "f":  # in three launches, because one would fuse the product with the sum
            first, second = ends.astype(array.dtype)
            count_up(array, 0, 1)
            apply(np.add, apply(np.multiply, array, second - first, out=array), first, out=array)
        else:
            count_up(array, ends.astype(np.int64)[0], np.diff(ends.astype(np.int64))[0])
    return array.astype(result, copy=False)
