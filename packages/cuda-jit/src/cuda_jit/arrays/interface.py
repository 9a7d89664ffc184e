"""`__cuda_array_interface__`, version 3, in both directions."""

import contextlib
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from cuda_driver import Context, Stream, current_recording
from cuda_jit import runtime, settings
from cuda_jit.arrays import dlpack, tensors
from cuda_jit.arrays.layout import Layout, as_dtype, as_shape
from cuda_jit.arrays.ndarray import DeviceNDArray
from cuda_jit.arrays.record import DeviceRecord
from cuda_jit.runtime.allocators import MemoryPointer

_NUMBERS = {dtype.str: dtype for dtype in map(np.dtype, "?bBhHiIlLefdFD")}


def describe(array: DeviceNDArray) -> dict[str, Any]:
    layout, dtype, stream = array._layout, array.dtype, array.stream
    if not stream and array._exporter and int(array._exporter) > tensors.LEGACY_STREAM:
        stream = array._exporter
    description = {
        "version": 3,
        "data": (0 if 0 in layout.shape else array.pointer, array.readonly),
        "shape": layout.shape,
        "strides": None if layout.is_contiguous("C") else layout.strides,
        "typestr": dtype.str,
        "stream": (int(stream) or tensors.LEGACY_STREAM) if stream else None,
    }
    if dtype.names is not None:
        try:
            description["descr"] = dtype.descr
        except ValueError:
            # For fields that overlap or are out of order, NumPy too gives only the size.
            description["descr"] = [("", dtype.str)]
    return description


def _dtype_named(typestr: object) -> np.dtype:
    if isinstance(typestr, str) and typestr in _NUMBERS:
        return _NUMBERS[typestr]
    with contextlib.suppress(SyntaxError):  # NumPy parses some strings as Python
        if typestr is not None and (dtype := as_dtype(typestr)).isnative:
            return dtype
    raise TypeError(f"The CUDA array interface has the typestr {typestr!r}, which a device cannot use")


def from_cuda_array_interface(
    desc: Mapping[str, Any], owner: object = None, sync: bool = True
) -> DeviceNDArray:
    """A view of the memory that `desc` describes, which keeps `owner` alive.

    The stream that `desc` names becomes the array's own. It is waited for first, unless `sync` is false, and
    all work on the view is ordered with it. `NUMBA_CUDA_ARRAY_INTERFACE_SYNC=0` turns both off.
    """
    if not isinstance(desc, Mapping):
        raise TypeError(f"The CUDA array interface must be a dict, not a {type(desc).__name__}")
    missing = [key for key in ("shape", "typestr", "data") if key not in desc]
    if missing:
        raise ValueError(f"The CUDA array interface lacks {', '.join(missing)}")
    if desc.get("mask") is not None:
        raise NotImplementedError("Masked arrays are not supported")
    handle = desc.get("stream")
    if handle == 0:
        raise ValueError("The CUDA array interface forbids stream 0; use None, 1 (legacy) or 2 (per-thread)")

    dtype, shape = _dtype_named(desc["typestr"]), as_shape(desc["shape"])
    if dtype.kind == "V" and any(field[0] for field in desc.get("descr") or ()):
        dtype = np.lib.format.descr_to_dtype(desc["descr"])
    strides = desc.get("strides")
    strides = Layout.contiguous(shape, dtype.itemsize).strides if strides is None else tuple(strides)
    address, readonly = desc["data"]
    pointer = operator.index(address or 0)

    context = runtime.current_context()
    if 0 not in shape:
        if not pointer:
            raise ValueError(f"The CUDA array interface gives a null pointer for shape {shape}")
        context = runtime.context_of(context.device.locate(pointer))
    stream = None if handle is None else _exporters_stream(context, handle, owner)
    memory = MemoryPointer(context, pointer, 0, owner)  # the size of the allocation is not known
    array = DeviceNDArray(shape, strides, dtype, stream, memory, readonly=bool(readonly))
    if stream:
        _order_with_exporter(array, stream, sync)
    return array


def _exporters_stream(context: Context, handle: int, owner: object) -> Stream:
    """CuPy destroys a stream with its last object, which the array does not hold, so the view must."""
    current = tensors.library_stream(owner)
    return current if current and int(current) == handle else context.external_stream(handle)


def _order_with_exporter(view: DeviceNDArray, stream: Stream, wait: bool) -> None:
    if not settings.numba_switch("CUDA_ARRAY_INTERFACE_SYNC", True):
        return
    view._follow(stream)
    if wait:
        # The producer's work is no part of a graph that this thread is capturing.
        (stream._wait if current_recording() else stream.synchronize)()


def is_cuda_array(obj: object) -> bool:
    """Whether `obj` offers `__cuda_array_interface__`."""
    tensor: Any = obj  # whose interface raises if it requires gradients
    return bool(tensor.is_cuda) if tensors.is_tensor(obj) else hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: object, sync: bool = True) -> DeviceNDArray:
    """A view of a tensor, or of any object that has `__cuda_array_interface__`, which it keeps alive."""
    if tensors.is_tensor(obj):
        current = tensors.library_stream(obj)
        is_side_stream = current is not None and int(current) != 0
        view = dlpack.view_of(obj, tensors.NO_STREAM, current if is_side_stream else None)
        if current:
            _order_with_exporter(view, current, wait=sync and is_side_stream)
        return view
    desc = getattr(obj, "__cuda_array_interface__", None)
    if desc is None:
        raise TypeError(f"A {type(obj).__name__} does not implement the CUDA array interface")
    return from_cuda_array_interface(desc, obj, sync)


def device_view(value: object) -> DeviceNDArray | None:
    """`value` as a device array, without waiting for it; None if it is on the host."""
    if isinstance(value, DeviceNDArray):
        return value
    if isinstance(value, DeviceRecord):
        return value.array
    if isinstance(value, np.ndarray):
        return None
    if is_cuda_array(value):
        return as_cuda_array(value, sync=False)
    locate = getattr(value, "__dlpack_device__", None)
    return dlpack.from_dlpack(value) if locate and locate()[0] == tensors.CUDA else None


def retain_until_done(stream: object, *owners: object) -> None:
    """Keep `owners` alive until the work now queued on `stream` is done. Never blocks."""
    runtime.as_stream(stream).retain(*owners)
