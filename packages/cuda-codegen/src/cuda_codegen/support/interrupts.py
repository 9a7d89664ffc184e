"""Lets Ctrl-C end a compile only where that is safe.

Elsewhere it could leave Numba half imported, which cannot be repaired, or its locks held.
"""

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from cuda_codegen.support.forking import forks_held


class _Holder:
    """A signal handler that keeps one Ctrl-C for later. A second one is delivered at once."""

    def __init__(self, handler: Callable[..., object]) -> None:
        self._handler = handler
        self._waiting: list[Callable[[], Any]] = []

    def __call__(self, *arguments: object) -> None:
        if self._waiting:
            self.deliver()
        else:
            self._waiting.append(functools.partial(self._handler, *arguments))

    def deliver(self) -> None:
        if self._waiting:
            self._waiting.pop()()


def _handler() -> Any:
    return signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Holds a Ctrl-C back until `safe_point` or the end of the block, and a fork until the end."""
    with forks_held(), _ctrl_c_held():
        yield


@contextlib.contextmanager
def _ctrl_c_held() -> Iterator[None]:
    handler = _handler()
    if not callable(handler) or isinstance(handler, _Holder):
        yield
        return
    holder = _Holder(handler)
    try:
        signal.signal(signal.SIGINT, holder)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        holder.deliver()


def safe_point() -> None:
    if isinstance(holder := _handler(), _Holder):
        holder.deliver()
