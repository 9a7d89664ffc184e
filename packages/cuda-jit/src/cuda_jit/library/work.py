"""The stream and the memory of one operation on arrays, from its arguments to its result."""

import contextlib
from collections import defaultdict
from typing import Self

import numpy as np

from cuda_dispatch import current_pool
from cuda_driver import CaptureError, Stream, current_recording
from cuda_jit import runtime
from cuda_jit.arrays import DeviceNDArray, device_array, tensors, to_device
from cuda_jit.arrays.dlpack import from_dlpack
from cuda_jit.arrays.interface import device_view
from cuda_jit.arrays.layout import Shape, covering
from cuda_jit.arrays.ndarray import StreamLike

Operand = np.ndarray | DeviceNDArray
THREADS = 256  # in a block of a kernel that has no tiling


def _on_device(given: object) -> DeviceNDArray | None:
    """As for a kernel, other libraries' CPU arrays are the CPU device's own."""
    if isinstance(given, np.ndarray):
        return None
    view = device_view(given)
    if view is None and hasattr(given, "__dlpack__") and runtime.current_context().device.is_cpu:
        return from_dlpack(given)
    return view


def as_array(name: str, given: object) -> Operand:
    """A device array over the same memory, or else a host array."""
    if isinstance(given, DeviceNDArray):
        return given
    if isinstance(given, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask a device would not see")
    if (view := _on_device(given)) is not None:
        return view
    host: np.ndarray = tensors.host_array(given) if tensors.is_tensor(given) else np.asarray(given)
    return host if host.dtype.isnative else host.astype(host.dtype.newbyteorder("="))


def as_vector(name: str, given: object) -> Operand:
    array = given if type(given) is DeviceNDArray else as_array(name, given)
    if array.ndim != 1:
        raise TypeError(f"{name} must be a 1-d array, not one of shape {array.shape}")
    return array


def as_output(out: object) -> Operand | None:
    if out is None:
        return None
    view = out if isinstance(out, np.ndarray) else _on_device(out)
    if view is None:
        raise TypeError(f"out must be a host or device array, not a {type(out).__name__}")
    if view.readonly if isinstance(view, DeviceNDArray) else not view.flags.writeable:
        raise ValueError("out is read-only")
    return view


def overlaps(first: DeviceNDArray, second: DeviceNDArray) -> bool:
    """It reads no `pointer`, after which the pool could reuse the arrays only by waiting for the device."""
    (low, high, _), (other_low, other_high, _) = first._extent, second._extent
    return low < other_high and other_low < high


class Mailbox:
    """One item of host memory that a kernel writes in place, which is quicker than a copy after it.

    One that an exception leaves uncollected is not used again, since a kernel may yet write it.
    """

    def __init__(self, dtype: np.dtype, idle: list["Mailbox"]) -> None:
        self._context, self._idle = runtime.current_context(), idle
        memory = self._context.allocate(dtype.itemsize, "pinned")
        self.host = np.frombuffer(memory.host_view(), dtype, 1)
        self.array = DeviceNDArray(1, dtype.itemsize, dtype, gpu_data=memory)

    def collect(self, stream: StreamLike) -> np.generic:
        """Waits for the stream, and gives what its launches have written."""
        self._context.as_stream(stream).synchronize()
        value: np.generic = self.host.copy()[0]
        self._idle.append(self)
        return value


# By dtype, and by the current context, of which its pool is the quickest sign.
_idle_mailboxes: dict[tuple[object, np.dtype], list[Mailbox]] = defaultdict(list)


class Work:
    """A `with` block whose launches use `stream`, and are ordered with all other work on the arrays.

    The stream is the one that is given, or else that of the first array which has one.
    """

    _leader: DeviceNDArray | None = None  # the array whose stream was taken
    _ordering: contextlib.AbstractContextManager[None] | None = None

    def __init__(self, stream: StreamLike, *arrays: Operand | None) -> None:
        self.stream = stream
        for array in arrays:
            if isinstance(array, DeviceNDArray) and array.stream:
                self._order_with([each for each in arrays if isinstance(each, DeviceNDArray)])
                break

    def _order_with(self, arrays: list[DeviceNDArray]) -> None:
        ordered = [array for array in arrays if array.stream]
        if not self.stream:  # then the work on arrays with no stream is on the default one
            self._leader, self.stream, ordered = ordered[0], ordered[0].stream, arrays
        self._ordering = self.queue.ordered_with(*(array._queue(0) for array in ordered))

    def __enter__(self) -> Self:
        if self._ordering:
            self._ordering.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        if self._ordering:
            self._ordering.__exit__(None, None, None)

    @property
    def queue(self) -> Stream:
        return runtime.as_stream(self.stream)

    @property
    def is_captured(self) -> bool:
        """Into a graph of ours or of another library, so that there is no result to wait for."""
        return bool(current_recording() or (self.stream and self.queue._is_captured()))

    def on_device(self, array: Operand) -> DeviceNDArray:
        if isinstance(array, DeviceNDArray):
            return array
        uploaded: DeviceNDArray = to_device(array, self.stream)
        return uploaded

    def new(self, shape: int | Shape, dtype: np.dtype, order: str = "C") -> DeviceNDArray:
        array = device_array(shape, dtype, None, order, self.stream)
        if self._leader is not None:  # it inherits a stream that the program may never have named
            array._follow(self._leader._exporter)
        return array

    def over(self, count: int, threads: int = THREADS) -> tuple[int, int, StreamLike]:
        """The configuration of a launch of at least `count` threads."""
        return covering(count, threads), threads, self.stream

    def mailbox(self, dtype: np.dtype, purpose: str) -> Mailbox:
        if self.is_captured:
            raise CaptureError(f"{purpose} waits for the device, and cannot be captured in a graph")
        idle = _idle_mailboxes[current_pool() or runtime.current_context(), dtype]
        try:
            return idle.pop()
        except IndexError:
            return Mailbox(dtype, idle)
