"""Device arrays to and from DLPack."""

import numpy as np

import cuda_dispatch
from cuda_dispatch import EVERY_DEVICE, OUT_OF_REACH, Array
from cuda_driver import Stream
from cuda_jit import runtime
from cuda_jit.arrays import tensors
from cuda_jit.arrays.ndarray import DeviceNDArray, StreamLike
from cuda_jit.arrays.tensors import CPU, CUDA, LEGACY_STREAM, NO_STREAM, consume, is_instance, library_stream
from cuda_jit.runtime.allocators import MemoryPointer


def view_of(value: object, ready_on: int, stream: Stream | None) -> DeviceNDArray:
    context = runtime.launch_context()
    view, owner = consume(value, ready_on)
    if view.device_id == OUT_OF_REACH:
        place = "a GPU, and this is the CPU device" if context.device.is_cpu else "the CPU; use to_device()"
        raise ValueError(f"Cannot view the {type(value).__name__}: it is on {place}")
    home = context if view.device_id == EVERY_DEVICE else runtime.context_of(view.device_id)
    memory = MemoryPointer(home, view.pointer, 0, owner)
    readonly = view.readonly or is_instance(value, "jax", "Array")
    array = DeviceNDArray(view.shape, view.strides, view.dtype, stream, memory, readonly=readonly)
    if tensors.is_tensor(value):
        tensors.count_writes(array, value)
    return array


def from_dlpack(obj: object, stream: StreamLike = 0) -> DeviceNDArray:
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


def export(
    array: DeviceNDArray,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    element, device = cuda_dispatch.dlpack_type(array.dtype), array.__dlpack_device__()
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
