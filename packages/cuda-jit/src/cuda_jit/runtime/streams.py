"""Streams and events of the current device."""

from cuda_driver import Event, Stream
from cuda_jit.runtime.selection import current_context


def stream() -> Stream:
    """A new stream. Its work is ordered with that of the legacy default stream."""
    return current_context().create_stream()


def default_stream() -> Stream:
    """The legacy default stream, or the per-thread one if `NUMBA_CUDA_PER_THREAD_DEFAULT_STREAM` is 1."""
    return current_context().default_stream


def legacy_default_stream() -> Stream:
    """The stream that is ordered with every blocking stream."""
    return current_context().legacy_default_stream


def per_thread_default_stream() -> Stream:
    """The calling thread's own default stream."""
    return current_context().per_thread_default_stream


def event(timing: bool = True) -> Event:
    """A new event. Without `timing` it is cheaper, but cannot be timed."""
    return current_context().create_event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """Milliseconds between two events that have been recorded and reached."""
    return evtstart.elapsed_time(evtend)
