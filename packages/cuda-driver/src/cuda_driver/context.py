"""A device's primary context: where streams, events, memory and modules come from."""

from __future__ import annotations

import contextlib
import functools
import gc
import operator
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from cuda_driver import recording
from cuda_driver.device import Device, MemoryInfo, MemoryKind
from cuda_driver.errors import OUT_OF_MEMORY, CudaAPIError
from cuda_driver.event import Event
from cuda_driver.foreign import stream_device, stream_handle
from cuda_driver.memory import Memory
from cuda_driver.resource import Deallocations, Handle, InFlight
from cuda_driver.stream import Stream

if TYPE_CHECKING:
    from cuda_driver.module import Module

_T = TypeVar("_T")


class Context:
    """The primary context of `device`, which other CUDA libraries in the process share.

    It and all that it makes can be used from any thread, whether or not it is current there.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.handle = Handle(device.primary_context())
        self.deallocations = Deallocations(device)
        self.in_flight = InFlight(device)
        self.default_stream = Stream(self, 0)
        self.legacy_default_stream = Stream(self, 1)
        self.per_thread_default_stream = Stream(self, 2)

    def __repr__(self) -> str:
        return f"<CUDA context {self.handle:#x} of device {self.device.id}>"

    def make_current(self) -> None:
        """Make this the current context of the calling thread."""
        self.device.set_current_context(self.handle)

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        """Make this context current on the calling thread for the length of a block."""
        previous = self.device.current_context()
        self.make_current()
        try:
            yield
        finally:
            self.device.set_current_context(previous)

    def synchronize(self) -> None:
        """Wait for all queued work, then release what was waiting for it."""
        recording.refuse_in_capture("Waiting for the device")
        self._finish()

    def _finish(self) -> None:
        self.device.synchronize()
        self._release_finished()
        self.deallocations.clear()

    def _release_finished(self) -> None:
        self.in_flight.sweep(thorough=True)

    def _release_unowned(self) -> None:
        self.deallocations.clear()

    def get_memory_info(self) -> MemoryInfo:
        """Free and total bytes, once memory that has no owner is released."""
        self._release_unowned()
        return self.device.memory_info()

    def allocate(self, size: int, kind: MemoryKind = "device") -> Memory:
        """`size` uninitialised bytes."""
        size = operator.index(size)
        if not 0 <= size <= sys.maxsize:
            raise ValueError(f"Cannot allocate {size} bytes")
        if size == 0:  # which the driver refuses
            return Memory(self, 0, 0, host_pointer=None if kind == "device" else 0)
        return self._allocate(kind, size)

    def _allocate(self, kind: MemoryKind, size: int) -> Memory:
        return Memory.adopt(self, kind, self._acquire(kind, size, size), size)

    def _acquire(self, kind: MemoryKind, size: int, requested: int) -> int:
        try:
            return self._reclaiming(functools.partial(self.device.allocate, kind, size))
        except CudaAPIError as error:
            if error.code != OUT_OF_MEMORY:
                raise
            free, total = self.device.memory_info()
            sizes = (
                f"{requested:,} bytes of {kind} memory requested; the device has {free:,} of {total:,} free"
            )
            raise CudaAPIError(error.code, f"{error.msg}: {sizes}") from None

    def register(self, host_pointer: int, size: int, owner: object = None, readonly: bool = False) -> Memory:
        """Page-lock and map host memory. Close the result before that memory is freed."""
        if size == 0:
            return Memory(self, 0, 0, host_pointer=host_pointer, owner=owner)
        register = self.device.register_readonly if readonly else self.device.register
        register(host_pointer, size)
        return Memory.adopt(self, "registration", host_pointer, size, owner)

    def load_module(self, image: bytes) -> Module:
        """Load a cubin, a fat binary or PTX."""
        return self._reclaiming(functools.partial(self.device.load_module, self, image))

    def create_stream(self, non_blocking: bool = False) -> Stream:
        """A new stream. It is ordered with the legacy default stream unless `non_blocking`."""
        self.deallocations.clear_without_waiting()
        stream = Stream(self, self.device.create_stream(non_blocking), owned=True)
        stream._is_blocking = not non_blocking
        return stream

    def external_stream(self, handle: int) -> Stream:
        """Wrap a stream that something else owns and keeps alive."""
        handle = operator.index(handle)
        if not 0 <= handle < 1 << 64:
            raise ValueError(f"{handle} is not a stream handle")
        return Stream(self, handle, external=True)

    def as_stream(self, value: object) -> Stream:
        """`value` if it is a stream; the default stream for 0 or None; else another library's stream."""
        if isinstance(value, Stream):
            return value
        if value is None or (isinstance(value, int) and value == 0):
            return self.default_stream
        stream = self.external_stream(stream_handle(value))
        stream._owner = value
        return stream

    def _locate_stream(self, value: object) -> tuple[Device, int]:
        """The device and the handle of a stream that may be of any device. 0 is the current device's."""
        stream = self.as_stream(value)
        if stream is value and not stream.external:
            return stream.context.device, stream.raw_handle
        device = self.device.locate_stream(stream.raw_handle, stream_device(stream._owner))
        if device is None:
            device = stream.context.device if stream is value else self._current_device()
        return device, stream.raw_handle

    def _current_device(self) -> Device:
        return self.device.current_device()

    def create_event(self, timing: bool = True) -> Event:
        """A new event. Without `timing` it is cheaper, but cannot be timed."""
        self.deallocations.clear_without_waiting()
        return Event(self, timing)

    def _reclaiming(self, acquire: Callable[[], _T]) -> _T:
        self.deallocations.clear_if_due()
        try:
            return acquire()
        except CudaAPIError as error:
            if error.code != OUT_OF_MEMORY:
                raise
        if not self.device.is_capturing():
            self._finish()
        gc.collect()
        self._release_unowned()
        return acquire()
