"""Marks in a stream, to wait for and to time."""

from __future__ import annotations

from cuda_driver import recording
from cuda_driver.resource import Handle, Owned, Resource
from cuda_driver.stream import StreamContext


class Event(Resource):
    """A point in a stream's work. One that was never recorded counts as reached."""

    context: StreamContext

    def __init__(self, context: StreamContext, timing: bool) -> None:
        super().__init__(context)
        self._handle = context.device.create_event(timing)
        self._owned = Owned("event", self._handle)
        self.handle = Handle(self._handle)
        self.timing = timing

    def record(self, stream: object = 0) -> None:
        """Mark the end of the work that `stream` has now. It must be of the event's own device."""
        queue = self.context.as_stream(stream)
        if (noted := recording.thread.recording) and not self.timing:
            noted.owners.append(self)  # a graph keeps the order of its work, so it needs no mark
            return
        recording.refuse_in_capture("Recording an event with timing=True")
        self.context.device.record_event(self._handle, int(queue))

    def wait(self, stream: object = 0) -> None:
        """Hold later work on `stream` until the event is reached. The host goes on.

        The stream may be of any device. By default it is the default stream of the current one.
        """
        device, waiting = self.context._locate_stream(stream)
        if (noted := recording.thread.recording) and any(owner is self for owner in noted.owners):
            return
        recording.refuse_in_capture("Waiting for an event that was recorded outside the graph")
        device.wait_event(self._handle, waiting)

    def synchronize(self) -> None:
        """Wait until the event is reached."""
        recording.refuse_in_capture("event.synchronize()")
        self.context.device.synchronize_event(self._handle)
        self.context._release_finished()
        self.context._report()

    def query(self) -> bool:
        """Whether the event has been reached."""
        recording.refuse_in_capture("event.query()")
        return self.context.device.query_event(self._handle)

    def elapsed_time(self, evtend: Event) -> float:
        """Milliseconds from this event to `evtend`. Both must have been recorded and reached."""
        if not (self.timing and evtend.timing):
            raise ValueError("An event created with timing=False cannot be timed")
        return self.context.device.elapsed_time(self._handle, evtend._handle)
