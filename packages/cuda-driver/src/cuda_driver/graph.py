"""Launches and copies that are captured once, and replayed with one call."""

from __future__ import annotations

import functools
from typing import Self

from cuda_driver import recording
from cuda_driver.context import Context
from cuda_driver.errors import CaptureError
from cuda_driver.recording import Recording
from cuda_driver.resource import Owned, Resource
from cuda_driver.stream import Stream


class Graph(Resource):
    """In a `with` block, captures the work that the thread queues, on whichever stream, in its order.

    The work is only noted meanwhile. The driver captures it as the block ends, so nothing that happens
    inside the block can invalidate a capture. The graph keeps alive all that the work uses.
    """

    context: Context

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._recording: Recording | None = None
        self._used = False

    def __enter__(self) -> Self:
        recording.refuse_in_capture("Starting another graph")
        if self._used:
            raise CaptureError("A graph captures once; make a new one")
        self._used = True
        self.context.deallocations.clear_if_due()
        recording.thread.recording = Recording(self.context)
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        noted, recording.thread.recording = recording.thread.recording, None
        if kind is not None or noted is None:
            return
        stream = self.context.create_stream(non_blocking=True)
        with self.context.deallocations.deferred():
            handle = self.context.device.build_graph(int(stream), functools.partial(_queue, noted, stream))
        if handle:
            self._owned = Owned("graph", handle, needs=noted)
        self._recording = noted

    def replay(self, stream: object = 0) -> None:
        """Queue the captured work on `stream`. Like a launch, this does not wait for it."""
        if self._recording is None:
            raise CaptureError("This graph has no finished capture to replay, or it is closed")
        queue = self.context.as_stream(stream)
        if outer := recording.thread.recording:
            outer.add(self.context, functools.partial(_queue, self._recording))
        elif self._owned:
            self.context.device.launch_graph(self._owned.handle, queue.raw_handle)
        else:
            _queue(self._recording, queue)

    def close(self) -> None:
        """Wait for the device, and let go of all that the graph keeps alive."""
        super().close()
        self._recording = None


def _queue(noted: Recording, stream: Stream) -> None:
    for step in noted.steps:
        step(stream)
