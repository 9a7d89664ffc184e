"""Compiles off the launching thread, one job at a time."""

import atexit
import contextlib
import threading
from collections.abc import Callable

from cuda_codegen.embedding import forks_held

# Held for the length of a job. The exit must not catch libNVVM or LLVM at work.
_working = threading.RLock()
atexit.register(_working.acquire)


def submit(job: Callable[[], None]) -> None:
    def work() -> None:
        with forks_held(), _working:
            job()

    with contextlib.suppress(RuntimeError):  # no thread can start while the interpreter exits
        threading.Thread(target=work, name="cuda-jit compiler", daemon=True).start()
