"""Arrays that kernels work on."""

from cuda_jit.arrays import dlpack, interface, ipc, ndarray, pickling, record
from cuda_jit.arrays.creation import device_array, device_array_like, to_device
from cuda_jit.arrays.interface import (
    as_cuda_array,
    from_cuda_array_interface,
    is_cuda_array,
    retain_until_done,
)
from cuda_jit.arrays.ndarray import DeviceNDArray
from cuda_jit.arrays.record import DeviceRecord

__all__ = [
    "DeviceNDArray",
    "DeviceRecord",
    "as_cuda_array",
    "device_array",
    "device_array_like",
    "from_cuda_array_interface",
    "is_cuda_array",
    "retain_until_done",
    "to_device",
]

DeviceNDArray._conversions = ndarray.Conversions(
    device_view=interface.device_view,
    to_interface=interface.describe,
    to_dlpack=dlpack.export,
    to_ipc_handle=ipc.IpcArrayHandle,
    to_record=record.record_of,
    to_pickle=pickling.reduce,
)
