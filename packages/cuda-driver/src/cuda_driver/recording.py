"""The work that a thread has put aside for a graph, in place of queueing it."""

from __future__ import annotations

import threading
from collections.abc import Callable

from cuda_driver.errors import CaptureError
from cuda_driver.resource import Home

Step = Callable[..., object]  # queues the work on the stream that it is given


class Recording:
    def __init__(self, context: Home) -> None:
        self.context = context
        self.steps: list[Step] = []
        self.owners: list[object] = []

    def add(self, context: Home, step: Step) -> None:
        if context.device is not self.context.device:
            raise CaptureError(f"A graph of device {self.context.device.id} cannot capture work on another")
        self.steps.append(step)


class _Thread(threading.local):
    recording: Recording | None = None


thread = _Thread()


def current_recording() -> Recording | None:
    """What this thread is capturing, if anything. `add(context, step)` on it records `step(stream)`."""
    return thread.recording


def refuse_in_capture(operation: str) -> None:
    """Raise, with nothing done, if this thread is capturing."""
    if thread.recording:
        raise CaptureError(f"{operation} cannot be captured in a graph; do it outside the `with` block")
