"""NumPy arrays in memory that a device can reach: pinned, mapped and managed."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from cuda_driver import Memory, MemoryKind, Stream
from cuda_jit import runtime
from cuda_jit.arrays.creation import plan, plan_like
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.ndarray import DeviceNDArray, StreamLike
from cuda_jit.arrays.transfer import host_pointer

_FROM_DEVICE_ARRAY = {
    *("__cuda_array_interface__", "__cuda_memory__", "__cuda_ndarray__"),
    *("gpu_data", "alloc_size", "device_ctypes_pointer", "is_c_contiguous", "is_f_contiguous"),
    *("copy_to_device", "copy_to_host", "bind"),
}


class _SharedWithDevice(np.ndarray):
    """A NumPy array that is also a device array. Its views are too; copies and results are not."""

    _memory: Memory | None
    stream: Stream | int

    def __array_finalize__(self, parent: object) -> None:
        memory = getattr(parent, "_memory", None)
        inside = memory is not None and 0 <= host_pointer(self) - memory.host_pointer <= memory.size
        self._memory = memory if inside and self.base is not None else None
        self.stream = getattr(parent, "stream", 0)

    def __array_wrap__(self, array: Any, context: object = None, return_scalar: bool = False, /) -> Any:
        result = self if array is self else array.view(np.ndarray)
        return result[()] if return_scalar else result

    def __getattr__(self, name: str) -> Any:
        memory = self._memory if name in _FROM_DEVICE_ARRAY else None
        if memory is None or memory.host_pointer is None:
            raise AttributeError(f"This {type(self).__name__} has no attribute {name!r}")
        first = memory.view(host_pointer(self) - memory.host_pointer) if self.size else memory
        readonly = not self.flags.writeable
        view = DeviceNDArray(self.shape, self.strides, self.dtype, self.stream, first, readonly=readonly)
        return getattr(view, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)


class MappedNDArray(_SharedWithDevice):
    """An array in pinned host memory, which kernels read and write in place."""


class ManagedNDArray(_SharedWithDevice):
    """An array in unified memory, which the driver moves between the host and devices."""


_Shared = TypeVar("_Shared", bound=_SharedWithDevice)


def _allocate(kind: MemoryKind, layout: Layout, dtype: np.dtype) -> tuple[np.ndarray, Memory]:
    low, high = layout.bounds
    memory = runtime.current_context().allocate(high - low, kind)
    # np.frombuffer holds the memoryview itself, and through it the memory.
    data = np.frombuffer(memory.host_view(), np.uint8)
    return np.ndarray(layout.shape, dtype, data, -low, layout.strides), memory


def _share(cls: type[_Shared], host: np.ndarray, memory: Memory, stream: StreamLike) -> _Shared:
    array = host.view(cls)
    array._memory = memory
    array.stream = memory.context.as_stream(stream) if stream else 0
    return array


def pinned_array(shape: Any, dtype: object = np.float64, strides: Any = None, order: str = "C") -> np.ndarray:
    """An uninitialised NumPy array in page-locked memory, which copies fast and asynchronously."""
    return _allocate("pinned", *plan(shape, dtype, strides, order))[0]


def pinned_array_like(ary: object) -> np.ndarray:
    """A pinned array with the shape, dtype and order of `ary`."""
    return pinned_array(*plan_like(ary))


def mapped_array(
    shape: Any,
    dtype: object = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: StreamLike = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedNDArray:
    """An uninitialised mapped array. Write-combined memory (`wc`) is slow for the host to read."""
    kind: MemoryKind = "write_combined" if wc else "pinned"
    return _share(MappedNDArray, *_allocate(kind, *plan(shape, dtype, strides, order)), stream)


def mapped_array_like(
    ary: object, stream: StreamLike = 0, portable: bool = False, wc: bool = False
) -> MappedNDArray:
    """A mapped array with the shape, dtype and order of `ary`."""
    return mapped_array(*plan_like(ary), stream, portable, wc)


def managed_array(
    shape: Any,
    dtype: object = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: StreamLike = 0,
    attach_global: bool = True,
) -> ManagedNDArray:
    """An uninitialised managed array. Without `attach_global`, it starts attached to the host."""
    kind: MemoryKind = "managed" if attach_global else "managed_on_host"
    return _share(ManagedNDArray, *_allocate(kind, *plan(shape, dtype, strides, order)), stream)


@contextlib.contextmanager
def _registered(array: np.ndarray) -> Iterator[Memory]:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"Only a NumPy array can be pinned or mapped, not a {type(array).__name__}")
    low, high = Layout.of(array).bounds
    readonly = not array.flags.writeable
    memory = runtime.current_context().register(host_pointer(array) + low, high - low, array, readonly)
    with contextlib.closing(memory):
        yield memory.view(-low)


@contextlib.contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    """Page-lock NumPy arrays for the length of a block."""
    with contextlib.ExitStack() as stack:
        for array in arylist:
            stack.enter_context(_registered(array))
        yield


@contextlib.contextmanager
def mapped(*arylist: np.ndarray, stream: StreamLike = 0) -> Iterator[Any]:
    """Map NumPy arrays to the device for the length of a block. Gives a device array, or a list of them."""
    with contextlib.ExitStack() as stack:
        views = []
        for array in arylist:
            memory = stack.enter_context(_registered(array))
            readonly = not array.flags.writeable
            views.append(
                DeviceNDArray(array.shape, array.strides, array.dtype, stream, memory, readonly=readonly)
            )
        yield views[0] if len(views) == 1 else views
