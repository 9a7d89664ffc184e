"""The `Device` protocol on the CUDA driver."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from cuda_driver.binding import bindings, call, check, driver_function
from cuda_driver.context import Context
from cuda_driver.device import Axis, Device, MemoryInfo, MemoryKind, ResourceKind
from cuda_driver.errors import INVALID_VALUE, NOT_READY, CudaDriverError, NoGpuError
from cuda_driver.gpu import callbacks, capture, strided
from cuda_driver.module import Module

_PORTABLE_AND_MAPPED = 1 | 2
_WRITE_COMBINED = 4
_READ_ONLY = 8
_ATTACH_GLOBAL, _ATTACH_HOST = 1, 2
_DISABLE_TIMING = 2
_LAZY_PEER_ACCESS = 1
_DEVICE_MEMORY = 2
_IPC_HANDLE_BYTES = 64
_PER_THREAD_STREAM = 2  # the last of the handles that mean a default stream of the current context
_PEER_ACCESS_ALREADY_ENABLED = 704
_REACHED_BY_EVERY_GPU = frozenset({"managed", "managed_on_host", "pinned", "write_combined", "registration"})

# kind: (the function that allocates, its flags)
_ALLOCATE: dict[MemoryKind, tuple[str, tuple[int, ...]]] = {
    "device": ("cuMemAlloc", ()),
    "managed": ("cuMemAllocManaged", (_ATTACH_GLOBAL,)),
    "managed_on_host": ("cuMemAllocManaged", (_ATTACH_HOST,)),
    "pinned": ("cuMemHostAlloc", (_PORTABLE_AND_MAPPED,)),
    "write_combined": ("cuMemHostAlloc", (_PORTABLE_AND_MAPPED | _WRITE_COMBINED,)),
}
_RELEASE: dict[ResourceKind, str] = {
    "device": "cuMemFree",
    "managed": "cuMemFree",
    "managed_on_host": "cuMemFree",
    "pinned": "cuMemFreeHost",
    "write_combined": "cuMemFreeHost",
    "registration": "cuMemHostUnregister",
    "ipc": "cuIpcCloseMemHandle",
    "module": "cuModuleUnload",
    "stream": "cuStreamDestroy",
    "event": "cuEventDestroy",
    "graph": "cuGraphExecDestroy",
}


class Gpu(Device):
    """One GPU. Its primary context is created when first needed, and lasts as long as the process."""

    is_cpu = False

    def __init__(self, ordinal: int) -> None:
        self.id = ordinal
        self._device = call("cuDeviceGet", ordinal)
        self._context = 0
        self._exclusive = threading.RLock()  # waiting for the device would end a capture
        self.name = call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode()
        identity = call("cuDeviceGetUuid", self._device)
        digits = ctypes.string_at(identity.getPtr(), 16).hex()
        self.uuid = f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def attempt(self, name: str, *arguments: object) -> tuple[Any, ...]:
        """Call a driver function in this GPU's context. Gives its `CUresult`, then its outputs."""
        function = driver_function(name)
        if name in capture.BESIDE_CAPTURES:
            function = functools.partial(capture.relaxed, function)
        own, current = self.primary_context(), self.current_context()
        if current == own:
            return tuple(function(*arguments))
        self.set_current_context(own)
        try:
            return tuple(function(*arguments))
        finally:
            self.set_current_context(current)

    def call(self, name: str, *arguments: object) -> Any:
        """Like `attempt`, but raises on failure. Gives the output, or a tuple if there are several."""
        result = self.attempt(name, *arguments)
        check(result[0], name)
        return result[1] if len(result) == 2 else result[1:]

    def _is_ready(self, name: str, handle: int) -> bool:
        (code,) = self.attempt(name, handle)
        if code != NOT_READY:
            check(code, name)
        return not code

    def attribute(self, name: str) -> int | None:
        key = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}", None)
        if key is None:
            return None
        code, value = bindings().cuDeviceGetAttribute(key, self._device)
        if code == INVALID_VALUE:  # the bindings are newer than the driver
            return None
        check(code, "cuDeviceGetAttribute")
        return int(value)

    def primary_context(self) -> int:
        if not self._context:
            self._context = int(call("cuDevicePrimaryCtxRetain", self._device))
        return self._context

    def current_context(self) -> int:
        return int(call("cuCtxGetCurrent"))

    def set_current_context(self, context: int) -> None:
        call("cuCtxSetCurrent", context)

    def synchronize(self) -> None:
        with self._exclusive:
            self.call("cuCtxSynchronize")
        capture.release_all_from_graphs()

    def users_of(self, kind: ResourceKind) -> Sequence[Device]:
        if kind not in _REACHED_BY_EVERY_GPU:
            return [self]
        return [gpu for gpu in gpus() if gpu._context and gpu.id != self.id] + [self]

    def current_device(self) -> Device:
        return self if len(gpus()) == 1 else current_gpu() or self

    def can_access_peer(self, peer: int) -> bool:
        if not 0 <= peer < len(gpus()):
            raise IndexError(f"There is no device {peer}; the ids are 0 to {len(gpus()) - 1}")
        return peer != self.id and bool(call("cuDeviceCanAccessPeer", self._device, gpus()[peer]._device))

    def enable_peer_access(self, context: int) -> None:
        (code,) = self.attempt("cuCtxEnablePeerAccess", context, 0)
        if code != _PEER_ACCESS_ALREADY_ENABLED:  # as by another library
            check(code, "cuCtxEnablePeerAccess")

    def release(self, kind: ResourceKind, handle: int) -> None:
        self.call(_RELEASE[kind], handle)

    def load_module(self, context: Context, image: bytes) -> Module:
        return Module(context, self, image)

    def set_profiling(self, enabled: bool) -> None:
        self.call("cuProfilerStart" if enabled else "cuProfilerStop")

    def memory_info(self) -> MemoryInfo:
        return MemoryInfo(*self.call("cuMemGetInfo"))

    def allocate(self, kind: MemoryKind, size: int) -> int:
        function, flags = _ALLOCATE[kind]
        return int(self.call(function, size, *flags))

    def register(self, host_pointer: int, size: int) -> None:
        self.call("cuMemHostRegister", host_pointer, size, _PORTABLE_AND_MAPPED)

    def register_readonly(self, host_pointer: int, size: int) -> None:
        # The flag would also forbid copies to writable pages, so it is only for pages that need it.
        (code,) = self.attempt("cuMemHostRegister", host_pointer, size, _PORTABLE_AND_MAPPED)
        if code:
            self.call("cuMemHostRegister", host_pointer, size, _PORTABLE_AND_MAPPED | _READ_ONLY)

    def map_host(self, host_pointer: int) -> int:
        return int(self.call("cuMemHostGetDevicePointer", host_pointer, 0))

    def locate(self, pointer: int) -> int:
        if len(gpus()) == 1:
            return self.id
        names = ("MEMORY_TYPE", "IS_MANAGED", "DEVICE_ORDINAL")
        keys = [getattr(bindings().CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}") for name in names]
        memory_type, managed, ordinal = self.call("cuPointerGetAttributes", len(keys), keys, pointer)
        return int(ordinal) if memory_type == _DEVICE_MEMORY and not managed else self.id

    def export_memory(self, pointer: int) -> tuple[bytes, int]:
        base, _ = self.call("cuMemGetAddressRange", pointer)
        handle = self.call("cuIpcGetMemHandle", base)
        return ctypes.string_at(handle.getPtr(), _IPC_HANDLE_BYTES), pointer - int(base)

    def import_memory(self, handle: bytes) -> int:
        if len(handle) != _IPC_HANDLE_BYTES:
            raise ValueError(f"An IPC handle has {_IPC_HANDLE_BYTES} bytes, not {len(handle)}")
        native = bindings().CUipcMemHandle()
        ctypes.memmove(native.getPtr(), handle, _IPC_HANDLE_BYTES)
        return int(self.call("cuIpcOpenMemHandle", native, _LAZY_PEER_ACCESS))

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        self.call("cuMemcpyAsync", target, source, size, stream)

    def copy_strided(
        self, context: Context, target: int, source: int, axes: Sequence[Axis], itemsize: int, stream: int
    ) -> None:
        strided.copy(context, target, source, axes, itemsize, stream)

    def fill(self, target: int, byte: int, size: int, stream: int) -> None:
        self.call("cuMemsetD8Async", target, byte, size, stream)

    def create_stream(self, non_blocking: bool) -> int:
        return int(self.call("cuStreamCreate", int(non_blocking)))

    def locate_stream(self, stream: int, device_id: int | None) -> Device | None:
        if len(gpus()) == 1:
            return self
        if device_id is not None:
            return gpus()[device_id]
        if stream <= _PER_THREAD_STREAM:
            return None
        previous = self.current_context()
        self.set_current_context(int(self.call("cuStreamGetCtx", stream)))
        try:
            return gpus()[int(call("cuCtxGetDevice"))]
        finally:
            self.set_current_context(previous)

    def synchronize_stream(self, stream: int) -> None:
        self.call("cuStreamSynchronize", stream)

    def query_stream(self, stream: int) -> bool:
        return self._is_ready("cuStreamQuery", stream)

    def add_callback(self, stream: int, callback: Callable[[int], None]) -> None:
        callbacks.enqueue(self, stream, callback)

    def create_event(self, timing: bool) -> int:
        return int(self.call("cuEventCreate", 0 if timing else _DISABLE_TIMING))

    def record_event(self, event: int, stream: int) -> None:
        self.call("cuEventRecord", event, stream)

    def wait_event(self, event: int, stream: int) -> None:
        self.call("cuStreamWaitEvent", stream, event, 0)

    def synchronize_event(self, event: int) -> None:
        self.call("cuEventSynchronize", event)

    def query_event(self, event: int) -> bool:
        return self._is_ready("cuEventQuery", event)

    def elapsed_time(self, start: int, end: int) -> float:
        milliseconds = ctypes.c_float()
        self.call("cuEventElapsedTime", ctypes.byref(milliseconds), start, end)
        return milliseconds.value

    def build_graph(self, stream: int, queue_work: Callable[[], None]) -> int:
        with self._exclusive:
            return capture.build_graph(self, stream, queue_work)

    def launch_graph(self, graph: int, stream: int) -> None:
        self.call("cuGraphLaunch", graph, stream)

    def is_capturing(self) -> bool:
        return capture.is_underway(self)

    def is_captured(self, stream: int) -> bool:
        return capture.is_captured(self, stream)

    def give_to_graph(self, stream: int, owners: object) -> bool:
        return capture.give_to_graph(self, stream, owners)


@functools.cache
def gpus() -> tuple[Gpu, ...]:
    """Every visible GPU. Raises `NoGpuError` if there is none, and `CudaSupportError` if CUDA fails."""
    found = tuple(Gpu(ordinal) for ordinal in range(call("cuDeviceGetCount")))
    if not found:
        raise NoGpuError("The CUDA driver reports no GPU")
    return found


def current_gpu() -> Gpu | None:
    """The GPU whose primary context is current on this thread, if any context is."""
    context = int(call("cuCtxGetCurrent"))
    if not context:
        return None
    gpu = gpus()[int(call("cuCtxGetDevice"))]
    if context != gpu.primary_context():
        raise CudaDriverError(
            f"The current context, {context:#x}, is not the primary context of GPU {gpu.id}; "
            "have the library that made it use the primary context"
        )
    return gpu
