"""Arrays shared with other processes on the same machine."""

import contextlib
from collections.abc import Iterator
from typing import Any

from cuda_driver import Memory, SharedMemory
from cuda_jit import runtime
from cuda_jit.arrays.creation import plan
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.ndarray import DeviceNDArray


class IpcArrayHandle:
    """Names a device array for another process. Pickle it there, and use `with handle as array`."""

    def __init__(self, array: DeviceNDArray) -> None:
        self._layout = Layout.of(array)
        self._dtype = array.dtype
        self._readonly = array.readonly
        low, high = self._layout.bounds
        array.context.as_stream(array.stream).synchronize()  # the other process cannot wait for it
        memory = Memory(array.context, array.pointer + low, high - low, owner=array._memory)
        manager = runtime.context_of(array.device_id)._plugin()
        self._ipc_handle = manager.get_ipc_handle(memory) if manager else SharedMemory.export(memory)
        self._exported: DeviceNDArray | None = array
        self._opened: Memory | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_exported": None, "_opened": None}

    def open(self) -> DeviceNDArray:
        """The array, valid until `close`."""
        if self._opened is not None:
            raise ValueError("IpcHandle is already opened")
        self._opened = self._ipc_handle.open(runtime.current_context())
        shape, strides, _ = self._layout
        first = self._opened.view(-self._layout.bounds[0])
        return DeviceNDArray(shape, strides, self._dtype, gpu_data=first, readonly=self._readonly)

    def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened is not None:
            opened.close()

    __enter__ = open

    def __exit__(self, *error: object) -> None:
        self.close()


@contextlib.contextmanager
def open_ipc_array(
    handle: Any, shape: Any, dtype: object, strides: Any = None, offset: int = 0
) -> Iterator[DeviceNDArray]:
    """Open the 64 bytes of a `CUipcMemHandle` as an array, for the length of a block."""
    layout, dtype = plan(shape, dtype, strides, "C")
    memory = SharedMemory(bytes(handle), offset, layout.bounds[1]).open(runtime.current_context())
    with contextlib.closing(memory):
        yield DeviceNDArray(layout.shape, layout.strides, dtype, gpu_data=memory)
