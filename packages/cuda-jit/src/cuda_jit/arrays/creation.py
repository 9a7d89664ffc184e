"""Making device arrays."""

import math
import operator
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from cuda_dispatch import current_pool
from cuda_jit import runtime
from cuda_jit.arrays import interface, tensors
from cuda_jit.arrays.layout import Layout, Shape, ShapeLike, as_dtype, as_order, as_shape
from cuda_jit.arrays.ndarray import DeviceNDArray, StreamLike
from cuda_jit.arrays.record import DeviceRecord
from cuda_jit.arrays.tracing import tracer

_MAX_RANK = 64
_plain_dtypes: dict[object, np.dtype] = {}  # by what the caller wrote


def plan(shape: ShapeLike, dtype: object, strides: Any, order: str) -> tuple[Layout, np.dtype]:
    """The layout and dtype that the arguments of an array constructor ask for."""
    dtype, extents = as_dtype(dtype), as_shape(shape)
    extents, dtype = extents + dtype.shape, dtype.base
    if strides is None:
        return Layout.contiguous(extents, dtype.itemsize, as_order(order)), dtype
    steps = tuple(map(operator.index, strides if np.iterable(strides) else (strides,)))
    if len(steps) != len(extents):
        raise ValueError(f"The strides {steps} do not match the shape {extents}")
    return Layout(extents, steps, dtype.itemsize), dtype


def plan_like(ary: object) -> tuple[Shape, np.dtype, None, str]:
    """The shape, dtype, strides and order of a contiguous array like `ary`."""
    model = interface.device_view(ary)
    like = tensors.host_array(ary) if model is None else model
    steps = [abs(stride) for _, stride in Layout.of(like).axes]
    fortran = len(steps) > 1 and all(steps) and steps == sorted(steps)
    return like.shape, like.dtype, None, "F" if fortran else "C"


def device_array(
    shape: ShapeLike,
    dtype: object = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: StreamLike = 0,
) -> DeviceNDArray:
    """An uninitialised array on the current device, like `numpy.empty`."""
    array: DeviceNDArray | None = None
    if strides is None and order == "C" and (pool := current_pool(True)):
        try:
            if (array := pool.take(shape, _plain_dtypes[dtype])) is None:
                pool.reclaim(False)
                array = pool.take(shape, _plain_dtypes[dtype])
        except (KeyError, TypeError):
            pass
    if array is None:
        layout, element = plan(shape, dtype, strides, order)
        if element.kind in "biufc" and not as_dtype(dtype).shape and element.metadata is None:
            _plain_dtypes[dtype if isinstance(dtype, Hashable) else element] = element
        array = _allocate(layout, element)
    if current := tracer.get():
        current.allocated(array)
    if stream:
        array.stream = array.context.as_stream(stream)
    return array


def _allocate(layout: Layout, dtype: np.dtype) -> DeviceNDArray:
    """A contiguous array holds its block itself, which lets the pool follow the launches that use it."""
    context, shape = runtime.launch_context(), layout.shape
    pool = context._pool
    pool.blocks.make_arrays_of(DeviceNDArray)
    pool.blocks.make_current()
    if (
        not context._plugin()
        and 0 < math.prod(shape) * dtype.itemsize <= sys.maxsize
        and len(shape) <= _MAX_RANK
    ):
        order = next((o for o in "CF" if layout == Layout.contiguous(shape, dtype.itemsize, o)), None)
        array: DeviceNDArray | None = pool.array(shape, dtype, order == "F") if order else None
        if array is not None:
            return array
    low, high = layout.bounds
    memory = context.allocate(high - low)
    array = DeviceNDArray.__new__(DeviceNDArray)
    array._attach(memory, memory.pointer - low, layout, dtype, 0, False)
    return array


def device_array_like(ary: object, stream: StreamLike = 0) -> DeviceNDArray:
    """An uninitialised contiguous array with the shape, dtype and order of a host or device array."""
    return device_array(*plan_like(ary), stream=stream)


def to_device(obj: object, stream: StreamLike = 0, copy: bool = True, to: Any = None) -> Any:
    """Copy an array or record to the current device: to new memory, or to the device array `to`.

    With `copy=False` the memory is only allocated. What is already on a device is not copied.
    """
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream)
        return to
    if type(obj) is np.ndarray:
        if not stream and obj.dtype in _plain_dtypes and (pool := current_pool()):
            array = pool.take(obj.shape, obj.dtype)
            if (
                array is not None
                and array.strides == obj.strides
                and (not copy or pool.copy(array, obj, True))
            ):
                return array
    elif isinstance(obj, DeviceNDArray | DeviceRecord):
        return obj
    elif interface.is_cuda_array(obj):
        return interface.as_cuda_array(obj)
    elif not isinstance(obj, np.ndarray) and (view := interface.device_view(obj)) is not None:
        return view
    host = tensors.host_array(obj)
    result: DeviceNDArray | DeviceRecord
    if isinstance(obj, np.void):
        result = DeviceRecord(host.dtype, stream)
    else:
        strides = host.strides if host.flags.forc else Layout.of(host).packed().strides
        result = device_array(host.shape, host.dtype, strides, stream=stream)
    if copy:
        result.copy_to_device(host, stream)
    return result
