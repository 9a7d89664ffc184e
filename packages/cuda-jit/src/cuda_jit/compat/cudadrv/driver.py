"""`numba.cuda.cudadrv.driver`."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

import cuda_driver
from cuda_driver import Event, Function, Memory, MemoryInfo, Module, Stream
from cuda_jit import runtime
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.compat.cudadrv import drvapi
from cuda_jit.compat.cudadrv.error import CudaAPIError, CudaDriverError, CudaSupportError, LinkerError
from cuda_jit.compat.cudadrv.linker import Linker
from cuda_jit.runtime import device_list, set_memory_manager
from cuda_jit.runtime.allocators import (
    BaseCUDAMemoryManager,
    GetIpcHandleMixin,
    HostOnlyCUDAMemoryManager,
    IpcHandle,
    MemoryPointer,
    NumbaCUDAMemoryManager,
)
from cuda_jit.runtime.context import Context
from cuda_jit.runtime.device_list import SelectableDevice as Device

__all__ = [
    "USE_NV_BINDING",
    "AutoFreePointer",
    "BaseCUDAMemoryManager",
    "Context",
    "CudaAPIError",
    "CudaDriverError",
    "CudaSupportError",
    "Device",
    "Event",
    "Function",
    "GetIpcHandleMixin",
    "HostOnlyCUDAMemoryManager",
    "IpcHandle",
    "Linker",
    "LinkerError",
    "MemoryInfo",
    "MemoryPointer",
    "Module",
    "NumbaCUDAMemoryManager",
    "Stream",
    "device_ctypes_pointer",
    "device_extents",
    "device_memory_size",
    "device_memset",
    "device_pointer",
    "device_to_device",
    "device_to_host",
    "driver",
    "drvapi",
    "get_version",
    "host_memory_extents",
    "host_memory_size",
    "host_pointer",
    "host_to_device",
    "is_device_memory",
    "load_module_image",
    "require_device_memory",
    "set_memory_manager",
]

USE_NV_BINDING = False  # which tells programs that handles and pointers are read through `.value`


def get_version() -> tuple[int, int]:
    if runtime.devices()[0].is_cpu:
        from cuda_jit.compat.cudadrv.runtime import get_version as toolkit_version

        return toolkit_version()
    return cuda_driver.driver_version()


def _raise_driver_not_found() -> None:
    """Libraries call this in place of their GPU code when `is_available()` is false."""
    raise CudaSupportError(device_list.cuda_error() or "No CUDA driver was found")


class Driver:
    get_version = staticmethod(get_version)

    @property
    def is_available(self) -> bool:
        return device_list.is_available()

    def get_device_count(self) -> int:
        return len(device_list.gpus)

    def get_device(self, devnum: int = 0) -> Device:
        return device_list.gpus.lst[devnum]

    def list_devices(self) -> list[Device]:
        return device_list.gpus.lst


driver = Driver()


AutoFreePointer = MemoryPointer
_PendingDeallocs = cuda_driver.Deallocations  # libraries patch it to skip freeing at exit


def load_module_image(context: Context, image: bytes) -> Module:
    return context.load_module(image)


def is_device_memory(obj: object) -> bool:
    return isinstance(obj, Memory) or bool(getattr(obj, "__cuda_memory__", False))


def require_device_memory(obj: object) -> None:
    if not is_device_memory(obj):
        raise TypeError(f"Expected device memory, not a {type(obj).__name__}")


def device_ctypes_pointer(obj: object) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if obj is None else device_pointer(obj))


def device_pointer(obj: Any) -> int:
    require_device_memory(obj)
    return int(obj.device_ctypes_pointer.value or 0)


def device_memory_size(obj: object) -> int:
    return _memory(obj).size


def device_extents(obj: object) -> tuple[int, int]:
    return device_pointer(obj), device_pointer(obj) + device_memory_size(obj)


def host_pointer(obj: object, readonly: bool = False) -> int:
    return obj if isinstance(obj, int) else int(_host_array(obj).ctypes.data)


def host_memory_extents(obj: object) -> tuple[int, int]:
    return np.lib.array_utils.byte_bounds(_host_array(obj))


def host_memory_size(obj: object) -> int:
    start, end = host_memory_extents(obj)
    return end - start


def host_to_device(dst: object, src: object, size: int, stream: StreamLike = 0) -> None:
    target = _memory(dst).view(0, size)
    _run(target, stream, Stream.copy, target.pointer, _host_range(src, size), size, owners=(dst, src))


def device_to_host(dst: object, src: object, size: int, stream: StreamLike = 0) -> None:
    source = _memory(src).view(0, size)
    _run(source, stream, Stream.copy, _host_range(dst, size), source.pointer, size, owners=(dst, src))


def device_to_device(dst: object, src: object, size: int, stream: StreamLike = 0) -> None:
    target, source = _memory(dst).view(0, size), _memory(src).view(0, size)
    _run(target, stream, Stream.copy, target.pointer, source.pointer, size, owners=(dst, src))


def device_memset(dst: object, val: int, size: int, stream: StreamLike = 0) -> None:
    target = _memory(dst).view(0, size)
    _run(target, stream, Stream.fill, target.pointer, val & 0xFF, size, owners=dst)


def _memory(obj: Any) -> Memory:
    require_device_memory(obj)
    memory: Memory = getattr(obj, "gpu_data", obj)
    return memory


def _host_array(obj: Any) -> np.ndarray:
    if isinstance(obj, np.ndarray):
        return obj
    return np.frombuffer(obj.host_view() if isinstance(obj, Memory) else obj, np.uint8)


def _host_range(obj: object, size: int) -> int:
    if not isinstance(obj, int) and host_pointer(obj) + size > host_memory_extents(obj)[1]:
        raise ValueError(f"The host buffer is smaller than the {size} bytes to copy")
    return host_pointer(obj)


def _run(memory: Memory, stream: StreamLike, work: Callable[..., None], *args: int, owners: object) -> None:
    queue = memory.context.as_stream(stream)
    work(queue, *args)
    queue.conclude(not stream, owners)
