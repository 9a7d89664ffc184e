"""DLPack in both directions, and PyTorch's tensors. No other library is imported here."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

import cuda_dispatch
from cuda_dispatch import EVERY_DEVICE, OUT_OF_REACH, Array
from cuda_driver import Stream
from cuda_jit import runtime
from cuda_jit.runtime.allocators import MemoryPointer

if TYPE_CHECKING:
    from cuda_jit.arrays.ndarray import DeviceNDArray, StreamLike

CPU, CUDA = 1, 2
LEGACY_STREAM, NO_STREAM = 1, -1
_TENSOR_FAULTS = {
    "is_conj": "a lazily conjugated view; call resolve_conj() first",
    "is_neg": "a lazily negated view; call resolve_neg() first",
}


def is_instance(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def check_tensor(tensor: Any) -> None:
    if tensor.layout is not sys.modules["torch"].strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError("a kernel cannot take a sparse, nested or quantized tensor; pass its dense parts")
    for method, fault in _TENSOR_FAULTS.items():
        if getattr(tensor, method)():
            raise TypeError(f"a kernel cannot take {fault}")
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(
            f"the tensor is on the device {tensor.device}, which has no memory that a kernel can reach"
        )


def library_stream(value: Any) -> Stream | None:
    """The current stream of PyTorch or CuPy, if `value` is a GPU array of theirs. It holds their object."""
    if is_tensor(value) and value.is_cuda:
        current = sys.modules["torch"].cuda.current_stream(value.device)
        device_id, handle = value.device.index, current.cuda_stream
    elif is_instance(value, "cupy", "ndarray"):
        current = sys.modules["cupy"].cuda.get_current_stream()
        device_id, handle = value.data.device_id, current.ptr
    else:
        return None
    stream = runtime.context_of(device_id).external_stream(handle)
    stream._owner = current
    return stream


def consume(value: Any, stream: int) -> tuple[Array, object]:
    """A view that is ready on `stream`, and the owner of its memory."""
    device_type, _ = value.__dlpack_device__()
    order = {"stream": stream} if device_type != CPU else {}
    if is_tensor(value):
        check_tensor(value)
        value, order = value.detach(), order if value.is_cuda else {}
    try:
        capsule = value.__dlpack__(**order, max_version=(1, 0))
    except TypeError:  # the protocol's own way to tell an older producer
        capsule = value.__dlpack__(**order)
    return cuda_dispatch.import_dlpack(capsule)


def view_of(value: Any, ready_on: int, stream: Stream | None) -> DeviceNDArray:
    from cuda_jit.arrays.ndarray import DeviceNDArray

    context = runtime.launch_context()
    view, owner = consume(value, ready_on)
    if view.device_id == OUT_OF_REACH:
        place = "a GPU, and this is the CPU device" if context.device.is_cpu else "the CPU; use to_device()"
        raise ValueError(f"Cannot view the {type(value).__name__}: it is on {place}")
    home = context if view.device_id == EVERY_DEVICE else runtime.context_of(view.device_id)
    memory = MemoryPointer(home, view.pointer, 0, owner)
    readonly = view.readonly or is_instance(value, "jax", "Array")
    return DeviceNDArray(view.shape, view.strides, view.dtype, stream, memory, readonly=readonly)


def from_dlpack(obj: Any, stream: StreamLike = 0) -> DeviceNDArray:
    """A view of any object that has `__dlpack__`, which it keeps alive.

    The data is ready on `stream`, which becomes the view's own. With no stream, this waits for it.
    """
    if not hasattr(obj, "__dlpack__"):
        raise TypeError(f"A {type(obj).__name__} does not implement DLPack")
    queue = runtime.as_stream(stream)
    array = view_of(obj, int(queue) or LEGACY_STREAM, queue if stream else None)
    if not stream:
        array.context.default_stream.synchronize()
    array._follow(queue if stream else library_stream(obj))
    return array


def host_array(value: Any) -> np.ndarray:
    """`np.asarray`, which also takes a tensor that requires gradients or holds bfloat16."""
    if not is_tensor(value) or value.is_cuda:
        return np.asarray(value)
    view, owner = consume(value.resolve_conj().resolve_neg(), NO_STREAM)
    if not view.size:
        return np.empty(view.shape, view.dtype)
    layout = {"version": 3, "shape": view.shape, "strides": view.strides, "data": (view.pointer, False)}
    interface = layout | {"typestr": f"|V{view.dtype.itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(view.dtype)


def device_of(array: DeviceNDArray) -> tuple[int, int]:
    return (CPU, 0) if array.context.device.is_cpu else (CUDA, array.device_id)


def export(
    array: DeviceNDArray,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    element, device = cuda_dispatch.dlpack_type(array.dtype), device_of(array)
    versioned = max_version is not None and max_version[0] >= 1
    wanted = device if dl_device is None else tuple(dl_device)
    if wanted != device:
        if wanted != (CPU, 0) or copy is False:
            raise BufferError(f"An array on DLPack's device {device} cannot be exported to {wanted}")
        host = array.copy_to_host()
        carrier = _HostCopy(host.ctypes.data, host.shape, host.strides, host.dtype, OUT_OF_REACH)
        carrier.owner = host
        return cuda_dispatch.export_dlpack(carrier, element, (CPU, 0), versioned, True)
    if device[0] == CUDA and stream is not None and (stream == 0 or stream < NO_STREAM):
        raise ValueError(f"DLPack forbids stream {stream}; use None, 1 (legacy), 2 (per-thread) or -1")
    if copy:
        array = array.copy()
    elif any(stride % array.itemsize for _, stride in array._layout.axes):
        raise BufferError("DLPack cannot describe strides that are not whole items; use copy=True")
    elif array.readonly and not versioned:
        raise BufferError("A read-only array needs DLPack 1.0 or later; pass max_version, or copy=True")
    if device[0] == CUDA and stream != NO_STREAM:
        consumer = array.context.external_stream(stream or LEGACY_STREAM)
        for producer in {array._queue(0), array._exporter or array._queue(0)}:
            consumer.wait_for(producer)
    return cuda_dispatch.export_dlpack(array, element, device, versioned, bool(copy))


class _HostCopy(Array):
    owner: np.ndarray
