"""Python functions that the driver calls, on a thread of its own, when a stream reaches them."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import itertools
from collections.abc import Callable

from cuda_driver.binding import Caller
from cuda_driver.errors import CudaDriverError

_waiting: dict[int, tuple[Caller, Callable[[int], None]]] = {}
_tickets = itertools.count(1)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
def _deliver(stream: int | None, status: int, ticket: int) -> None:
    try:
        _waiting[ticket][1](status)
    finally:
        del _waiting[ticket]


def enqueue(gpu: Caller, stream: int, callback: Callable[[int], None]) -> None:
    ticket = next(_tickets)
    _waiting[ticket] = gpu, callback
    try:
        # Unlike cuLaunchHostFunc, this also calls back after a failure, so that nobody waits forever.
        gpu.call("cuStreamAddCallback", stream, ctypes.cast(_deliver, ctypes.c_void_p).value, ticket, 0)
    except CudaDriverError:
        del _waiting[ticket]
        raise


@atexit.register
def _drain() -> None:
    """A callback that arrived after the interpreter had gone would crash the process."""
    for gpu in {gpu for gpu, _ in _waiting.copy().values()}:
        with contextlib.suppress(CudaDriverError):
            gpu.synchronize()
