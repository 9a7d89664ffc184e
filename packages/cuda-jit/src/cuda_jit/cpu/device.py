"""The `Device` protocol on the host. Work is done by the time the call that queues it returns."""

import ctypes
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import NoReturn, cast

import numpy as np

from cuda_driver import (
    Axis,
    Context,
    CudaAPIError,
    CudaDriverError,
    Device,
    MemoryInfo,
    MemoryKind,
    Module,
    ResourceKind,
)
from cuda_jit.cpu import memory

_CONTEXT = 1
_OUT_OF_MEMORY = 2
_INVALID_HANDLE = 400

# Those of a small recent GPU, for programs that size their launches from the device.
_ATTRIBUTES = {
    "COMPUTE_CAPABILITY_MAJOR": 8,
    "COMPUTE_CAPABILITY_MINOR": 0,
    "WARP_SIZE": 32,
    "MULTIPROCESSOR_COUNT": 16,
    "MAX_THREADS_PER_BLOCK": 1024,
    "MAX_BLOCK_DIM_X": 1024,
    "MAX_BLOCK_DIM_Y": 1024,
    "MAX_BLOCK_DIM_Z": 64,
    "MAX_GRID_DIM_X": 2**31 - 1,
    "MAX_GRID_DIM_Y": 65535,
    "MAX_GRID_DIM_Z": 65535,
    "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
    "MAX_BLOCKS_PER_MULTIPROCESSOR": 32,
    "MAX_SHARED_MEMORY_PER_BLOCK": 48 << 10,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 227 << 10,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 228 << 10,
    "RESERVED_SHARED_MEMORY_PER_BLOCK": 1 << 10,
    "MAX_REGISTERS_PER_BLOCK": 65536,
    "MAX_REGISTERS_PER_MULTIPROCESSOR": 65536,
    "TOTAL_CONSTANT_MEMORY": 64 << 10,
    "MAX_PITCH": 2**31 - 1,
    "TEXTURE_ALIGNMENT": memory.ALIGNMENT,
    "CLOCK_RATE": 1_000_000,
    "MEMORY_CLOCK_RATE": 1_000_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 128,
    "L2_CACHE_SIZE": 4 << 20,
    "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 2,
    "INTEGRATED": 1,
    "UNIFIED_ADDRESSING": 1,
    "CAN_MAP_HOST_MEMORY": 1,
    "MANAGED_MEMORY": 1,
    "CONCURRENT_MANAGED_ACCESS": 1,
    "PAGEABLE_MEMORY_ACCESS": 1,
    "HOST_REGISTER_SUPPORTED": 1,
    "COOPERATIVE_LAUNCH": 1,
}


class CpuDevice(Device):
    id = 0
    name = "cuda-jit CPU device"
    uuid = "GPU-00000000-0000-0000-0000-000000000000"
    is_cpu = True

    def __init__(self) -> None:
        self._thread = threading.local()
        self._handles = itertools.count(16)  # above those of the default streams
        self._recorded: dict[int, float] = {}

    def attribute(self, name: str) -> int | None:
        if name in _ATTRIBUTES:
            return _ATTRIBUTES[name]
        from cuda.bindings.driver import CUdevice_attribute

        # Whatever else a GPU can report, this device does not have.
        return 0 if hasattr(CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}") else None

    def primary_context(self) -> int:
        return _CONTEXT

    def current_context(self) -> int:
        return getattr(self._thread, "context", 0)

    def set_current_context(self, context: int) -> None:
        self._thread.context = context

    def release(self, kind: ResourceKind, handle: int) -> None:
        if kind == "event":
            self._recorded.pop(handle, None)
        elif kind not in ("stream", "registration"):
            memory.free(handle)

    def load_module(self, context: Context, image: bytes) -> Module:
        from cuda_jit.cpu.module import HostModule

        return cast(Module, HostModule(self, image))

    def memory_info(self) -> MemoryInfo:
        return memory.amounts()

    def allocate(self, kind: MemoryKind, size: int) -> int:
        fits = size <= self.memory_info().total  # Linux may promise more, and kill the process later
        pointer = fits and memory.allocate(size)
        if not pointer:
            raise CudaAPIError(_OUT_OF_MEMORY, "aligned_alloc failed with CUDA_ERROR_OUT_OF_MEMORY")
        return int(pointer)

    def map_host(self, host_pointer: int) -> int:
        return host_pointer

    def locate(self, pointer: int) -> int:
        if not memory.is_readable(pointer):
            raise ValueError(f"The CPU device cannot reach address {pointer:#x}; is the array on a GPU?")
        return self.id

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        ctypes.memmove(target, source, size)

    def copy_strided(
        self, context: Context, target: int, source: int, axes: Sequence[Axis], itemsize: int, stream: int
    ) -> None:
        shape = tuple(axis.extent for axis in axes)
        np.copyto(
            _items_at(target, shape, tuple(axis.target_stride for axis in axes), itemsize),
            _items_at(source, shape, tuple(axis.source_stride for axis in axes), itemsize),
        )

    def fill(self, target: int, byte: int, size: int, stream: int) -> None:
        ctypes.memset(target, byte, size)

    def create_stream(self, non_blocking: bool) -> int:
        return next(self._handles)

    def add_callback(self, stream: int, callback: Callable[[int], None]) -> None:
        callback(0)

    def create_event(self, timing: bool) -> int:
        return next(self._handles)

    def record_event(self, event: int, stream: int) -> None:
        self._recorded[event] = time.perf_counter()

    def elapsed_time(self, start: int, end: int) -> float:
        if start not in self._recorded or end not in self._recorded:
            raise CudaAPIError(_INVALID_HANDLE, "Both events must be recorded before they are timed")
        return 1000 * (self._recorded[end] - self._recorded[start])

    def _nothing_to_do(self, *arguments: object, **options: object) -> None:
        pass

    def _always_done(self, *arguments: object, **options: object) -> bool:
        return True

    def _no_ipc(self, *arguments: object, **options: object) -> NoReturn:
        raise CudaDriverError("Sharing memory between processes (IPC) needs a GPU; this is the CPU device")

    synchronize = synchronize_stream = synchronize_event = wait_event = _nothing_to_do
    register = set_profiling = _nothing_to_do
    query_stream = query_event = _always_done
    export_memory = import_memory = _no_ipc


def _items_at(pointer: int, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> np.ndarray:
    typestr = f"u{itemsize}" if itemsize in (1, 2, 4, 8) else f"V{itemsize}"
    interface = {"version": 3, "data": (pointer, False), "shape": shape, "strides": strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"typestr": np.dtype(typestr).str}))
