"""Devices, streams, memory and modules on the CUDA driver, which is loaded on first use."""

from cuda_driver.binding import check, driver_version, entry_point
from cuda_driver.context import Context
from cuda_driver.device import Axis, Device, MemoryInfo, MemoryKind, ResourceKind
from cuda_driver.errors import CaptureError, CudaAPIError, CudaDriverError, CudaSupportError, NoGpuError
from cuda_driver.event import Event
from cuda_driver.foreign import stream_handle, torch_stream
from cuda_driver.gpu import Gpu, current_gpu, gpus
from cuda_driver.graph import Graph
from cuda_driver.ipc import SharedMemory
from cuda_driver.memory import Memory
from cuda_driver.module import Function, FunctionAttributes, Module
from cuda_driver.recording import current_recording, refuse_in_capture
from cuda_driver.resource import Deallocations
from cuda_driver.stream import Stream

__version__ = "0.2.0"
__all__ = [
    "Axis",
    "CaptureError",
    "Context",
    "CudaAPIError",
    "CudaDriverError",
    "CudaSupportError",
    "Deallocations",
    "Device",
    "Event",
    "Function",
    "FunctionAttributes",
    "Gpu",
    "Graph",
    "Memory",
    "MemoryInfo",
    "MemoryKind",
    "Module",
    "NoGpuError",
    "ResourceKind",
    "SharedMemory",
    "Stream",
    "check",
    "current_gpu",
    "current_recording",
    "driver_version",
    "entry_point",
    "gpus",
    "refuse_in_capture",
    "stream_handle",
    "torch_stream",
]
