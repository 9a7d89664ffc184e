"""Measures how long each stage of a compile takes."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any


class _Clock(threading.local):
    seconds: Any = None  # by stage, while this thread records
    stage = ""
    since = 0.0
    listener: Callable[[str], None] | None = None

    def switch(self, stage: str) -> None:
        now = time.perf_counter()
        if self.seconds is not None:
            self.seconds[self.stage] += now - self.since
        self.stage, self.since = stage, now


_clock = _Clock()


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """A stage's time leaves out that of the stages within it."""
    outer = _clock.stage
    if _clock.listener:
        _clock.listener(name)
    _clock.switch(name)
    try:
        yield
    finally:
        _clock.switch(outer)


@contextlib.contextmanager
def record(rest: str) -> Iterator[dict[str, float]]:
    """Gives the seconds of each stage. Those outside any stage go under `rest`."""
    outer, _clock.seconds = _clock.seconds, None
    try:
        with stage(rest):
            _clock.seconds = Counter()
            yield _clock.seconds
    finally:
        _clock.seconds = outer


@contextlib.contextmanager
def announced(listener: Callable[[str], None]) -> Iterator[None]:
    """Calls `listener` with the name of each stage that this thread begins."""
    outer, _clock.listener = _clock.listener, listener
    try:
        yield
    finally:
        _clock.listener = outer
