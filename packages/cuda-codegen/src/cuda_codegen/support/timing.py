"""Measures how long each stage of a compile takes."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any


class _Clock(threading.local):
    seconds: Any = None  # by stage, while this thread records
    stage = ""
    since = 0.0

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
