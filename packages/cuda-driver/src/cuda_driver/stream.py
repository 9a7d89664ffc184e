"""Queues of work that run in order."""

from __future__ import annotations

import contextlib
import operator
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cuda_driver import recording
from cuda_driver.device import Axis, Device
from cuda_driver.errors import api_error
from cuda_driver.foreign import stream_device, stream_handle
from cuda_driver.resource import Deallocations, Handle, InFlight, Owned, Resource

if TYPE_CHECKING:
    import asyncio

_LEGACY = 1
_NO_EVENTS = contextlib.nullcontext()
_DEFAULT_NAMES = {0: "Default", 1: "Legacy default", 2: "Per-thread default"}


class StreamContext:
    """The part of a `Context` that orders work, which is all that streams, events and memory need of it."""

    _some_report = False  # whether any context has an `_after_wait`

    def __init__(self, device: Device) -> None:
        self.device = device
        self.handle = Handle(device.primary_context())
        self.deallocations = Deallocations(device)
        self.in_flight = InFlight(device)
        self._after_wait: Callable[[], None] | None = None  # may raise what a finished kernel has reported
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
        if previous != self.handle:
            self.make_current()
        try:
            yield
        finally:
            self.device.set_current_context(previous)

    def synchronize(self) -> None:
        """Wait for all queued work, then release what was waiting for it."""
        recording.refuse_in_capture("Waiting for the device")
        self._finish()
        self._report()

    def _report(self) -> None:
        if self._after_wait:
            self._after_wait()

    def _finish(self) -> None:
        self.device.synchronize()
        self._release_finished()
        self.deallocations.clear()

    def _release_finished(self) -> None:
        self.in_flight.sweep(thorough=True)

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


class Stream(Resource):
    """A stream of a context. `int(stream)` is its handle."""

    context: StreamContext
    _owner: object = None  # another library's object for this stream

    def __init__(
        self, context: StreamContext, handle: int, owned: bool = False, external: bool = False
    ) -> None:
        super().__init__(context)
        self.handle = Handle(handle)
        self.external = external
        self.raw_handle = int(handle)
        self._is_blocking = self.raw_handle in _DEFAULT_NAMES  # known to be ordered with the legacy stream
        if owned:
            self._owned = Owned("stream", handle)

    def __int__(self) -> int:
        return self.raw_handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.raw_handle

    def __repr__(self) -> str:
        if self.raw_handle in _DEFAULT_NAMES:
            return f"<{_DEFAULT_NAMES[self.raw_handle]} CUDA stream on {self.context}>"
        return f"<{'External ' * self.external}CUDA stream {self.raw_handle:#x} on {self.context}>"

    def synchronize(self) -> None:
        """Wait for all the work that is queued."""
        recording.refuse_in_capture("Waiting for a stream")
        self._wait()

    def _wait(self) -> None:
        self.context.device.synchronize_stream(self.raw_handle)
        self.context._release_finished()
        self.context._report()

    def query(self) -> bool:
        """Whether all queued work is done."""
        recording.refuse_in_capture("stream.query()")
        return self.context.device.query_stream(self.raw_handle)

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        """Synchronize at the end of a block."""
        yield self
        self.synchronize()

    def wait_for(self, other: object) -> None:
        """Hold later work on this stream until `other` has done what it has now. The host goes on."""
        if other is self:
            return
        device, handle = self.context._locate_stream(other)
        is_same = device is self.context.device and (handle or _LEGACY) == (self.raw_handle or _LEGACY)
        if is_same or recording.thread.recording:
            return
        event = device.create_event(timing=False)
        try:
            device.record_event(event, handle)
            self.context.device.wait_event(event, self.raw_handle)
        finally:
            device.release("event", event)  # the driver keeps it until the wait is over

    def ordered_with(self, *others: Stream | None) -> contextlib.AbstractContextManager[None]:
        """A block whose work on this stream comes after the others' earlier work and before their later."""
        if not any(others):
            return _NO_EVENTS
        apart = [other for other in others if other and self._needs_event_for(other)]
        return self._between_events(dict.fromkeys(apart)) if apart else _NO_EVENTS

    @contextlib.contextmanager
    def _between_events(self, apart: Collection[Stream]) -> Iterator[None]:
        for other in apart:
            self.wait_for(other)
        try:
            yield
        finally:
            for other in apart:
                other.wait_for(self)

    def _needs_event_for(self, other: Stream) -> bool:
        if other.context.device is self.context.device:
            if self.raw_handle == other.raw_handle:
                return False
            # An event on the legacy stream would also hold up every other blocking stream.
            if self._is_blocking and other._is_blocking and min(self.raw_handle, other.raw_handle) <= _LEGACY:
                return False
        # Work outside a capture cannot be waited for inside it.
        return self._is_captured() == other._is_captured()

    def _is_captured(self) -> bool:
        return self.context.device.is_captured(self.raw_handle)

    def retain(self, *owners: object) -> None:
        """Keep `owners` alive until the work queued so far is done. Never blocks."""
        if noted := recording.thread.recording:
            noted.owners.append(owners)
        elif not self.context.device.give_to_graph(self.raw_handle, owners):
            self.context.in_flight.add(self.raw_handle, owners)

    def conclude(self, wait: bool, *owners: object) -> None:
        """End an operation that uses `owners`. In a graph there is nothing to wait for yet."""
        if wait and not recording.thread.recording:
            self._wait()
        else:
            self.retain(*owners)

    def _submit(self, step: Callable[[Stream], object], *owners: object) -> None:
        if noted := recording.thread.recording:
            noted.add(self.context, step)
            noted.owners.append(owners)
        else:
            step(self)

    def copy(self, target: int, source: int, size: int) -> None:
        """Queue a copy between host or device addresses. The ranges must not overlap."""
        if size:
            self._submit(lambda on: on.context.device.copy(target, source, size, on.raw_handle))

    def copy_strided(self, target: int, source: int, axes: Sequence[Axis], itemsize: int) -> None:
        """Queue a copy of items between two layouts in device memory, which must not overlap."""
        if itemsize and all(axis.extent for axis in axes):
            copy = self.context.device.copy_strided
            self._submit(lambda on: copy(on.context, target, source, axes, itemsize, on.raw_handle))

    def fill(self, target: int, byte: int, size: int) -> None:
        """Queue setting `size` bytes of device memory to `byte`."""
        if size:
            self._submit(lambda on: on.context.device.fill(target, byte, size, on.raw_handle))

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: object = None) -> None:
        """Call `callback(stream, status, arg)` once the queued work is done; status 0 is success.

        Later work waits for it. It may run on a thread of the driver, so it must not use CUDA.
        """
        recording.refuse_in_capture("A stream callback")
        if not callable(callback):
            raise TypeError(f"The callback must be callable, not {callback!r}")

        def run(status: int) -> None:
            try:
                callback(self, status, arg)
            except Exception as error:
                warnings.warn(f"Exception in stream callback: {error!r}", RuntimeWarning, stacklevel=1)

        self.context.device.add_callback(self.raw_handle, run)

    def async_done(self) -> asyncio.Future[Stream]:
        """A future of the running event loop that gives this stream once the queued work is done."""
        import asyncio

        loop = asyncio.get_running_loop()
        future: asyncio.Future[Stream] = loop.create_future()

        def resolve(status: int) -> None:
            if future.done():
                return
            if status:
                future.set_exception(api_error(status, "Work on the stream"))
            else:
                future.set_result(self)

        self.add_callback(
            lambda _, status, __: loop.is_closed() or loop.call_soon_threadsafe(resolve, status)
        )
        return future
