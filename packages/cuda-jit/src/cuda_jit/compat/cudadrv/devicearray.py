"""`numba.cuda.cudadrv.devicearray`."""

from typing import Any

import numpy as np

from cuda_driver import Memory
from cuda_jit.arrays import DeviceNDArray, DeviceRecord, is_cuda_array, to_device
from cuda_jit.arrays.host_memory import ManagedNDArray, MappedNDArray
from cuda_jit.arrays.ipc import IpcArrayHandle
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.ndarray import StreamLike

__all__ = [
    "DeviceNDArray",
    "DeviceNDArrayBase",
    "DeviceRecord",
    "IpcArrayHandle",
    "ManagedNDArray",
    "MappedNDArray",
    "array_core",
    "auto_device",
    "from_array_like",
    "from_record_like",
    "is_contiguous",
    "is_cuda_ndarray",
    "require_cuda_ndarray",
    "sentry_contiguous",
    "verify_cuda_ndarray_interface",
]

DeviceNDArrayBase = DeviceNDArray


def is_cuda_ndarray(obj: object) -> bool:
    return bool(getattr(obj, "__cuda_ndarray__", False))


def require_cuda_ndarray(obj: object) -> None:
    if not is_cuda_ndarray(obj):
        raise ValueError(f"Expected a device array, not a {type(obj).__name__}")


def verify_cuda_ndarray_interface(obj: object) -> None:
    require_cuda_ndarray(obj)
    for name, kind in {"shape": tuple, "strides": tuple, "dtype": np.dtype, "size": int}.items():
        if not isinstance(getattr(obj, name), kind):
            raise AttributeError(f"The {name} of a device array must be a {kind.__name__}")


def from_array_like(ary: Any, stream: StreamLike = 0, gpu_data: Memory | None = None) -> DeviceNDArray:
    return DeviceNDArray(ary.shape, ary.strides, ary.dtype, stream, gpu_data)


def from_record_like(rec: Any, stream: StreamLike = 0, gpu_data: Memory | None = None) -> DeviceRecord:
    return DeviceRecord(rec.dtype, stream, gpu_data)


def auto_device(
    obj: object, stream: StreamLike = 0, copy: bool = True, user_explicit: bool = False
) -> tuple[Any, bool]:
    """`obj` on the device, and whether that took new memory."""
    return to_device(obj, stream, copy), not (is_cuda_ndarray(obj) or is_cuda_array(obj))


def array_core(ary: Any) -> Any:
    """A broadcast array without its repeats."""
    return (
        ary[tuple(slice(None) if stride else 0 for stride in ary.strides)] if ary.size and ary.ndim else ary
    )


def is_contiguous(ary: object) -> bool:
    """Whether an array is C-contiguous, its broadcast axes aside."""
    return Layout.of(ary).core().is_contiguous("C")


def sentry_contiguous(ary: object) -> None:
    if not (is_contiguous(ary) or Layout.of(ary).core().is_contiguous("F")):
        raise ValueError("The array is not contiguous")
