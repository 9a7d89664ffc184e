"""Where launches and copies report to the tapes and to autograd, without importing those."""

import contextvars
import functools
from collections.abc import Callable
from typing import Protocol

from cuda_dispatch import Array, Launcher
from cuda_driver import Stream

Run = Callable[[], None]
Values = tuple[object, ...]


class Launchable(Protocol):
    """The variants of one signature in one context."""

    def launch(self, launcher: Launcher, args: Values) -> None: ...


class Tracer(Protocol):
    """A method that gets an operation as `run` calls it."""

    def launch(self, run: Run, kernel: Launchable, launcher: Launcher, values: Values) -> None: ...

    def copy(self, run: Run, target: Array, source: Array | None, stream: Stream) -> None:
        """The source has the target's shape and dtype. It is None for values from the host."""

    def allocated(self, array: Array) -> None: ...


tracer: contextvars.ContextVar[Tracer | None] = contextvars.ContextVar("tracer", default=None)
under_autograd: list[Callable[[Run, Launchable, Launcher, Values], None]] = []  # cuda_jit.gradients adds it


def launch(kernel: Launchable, launcher: Launcher, values: Values, is_differentiable: bool) -> None:
    run = functools.partial(kernel.launch, launcher, values)
    if is_differentiable:
        for follow in under_autograd:
            run = functools.partial(follow, run, kernel, launcher, values)
    if current := tracer.get():
        current.launch(run, kernel, launcher, values)
    else:
        run()
