"""Keeps Python's garbage collector out of a compile."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """The compiler makes many objects and little garbage, so collections would cost ever more time."""
    if not gc.isenabled():  # perhaps by another thread's compile, which then enables it
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
