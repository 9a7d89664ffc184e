"""Turns the launches and copies of one thread into steps, while tapes are open in it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import cuda_dispatch
from cuda_dispatch import Array, Launcher
from cuda_driver import Stream, refuse_in_capture
from cuda_jit.arrays.tracing import tracer
from cuda_jit.gradients.launches import Launch
from cuda_jit.gradients.spans import EVERYWHERE, Span
from cuda_jit.gradients.steps import Copy, Step, Unseen
from cuda_jit.variants.loaded import Variants


@contextlib.contextmanager
def detoured() -> Iterator[None]:
    """Sends every launch through Python, where a tracer sees it."""
    cuda_dispatch.detour(True)
    try:
        yield
    finally:
        cuda_dispatch.detour(False)


class Recorder:
    """`tapes` has the steps of each open tape."""

    def __init__(self, tapes: Sequence[list[Step]]) -> None:
        self.tapes = tapes

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        watcher, token = self._on_write, tracer.set(self)
        cuda_dispatch.watch_writes(*EVERYWHERE, watcher)
        try:
            with detoured():
                yield
        finally:
            cuda_dispatch.unwatch_writes(watcher)
            tracer.reset(token)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        token = tracer.set(None)
        try:
            yield
        finally:
            tracer.reset(token)

    def add(self, step: Step) -> None:
        for steps in self.tapes:
            steps.append(step)

    def _on_write(self, first: int, end: int, stream: int) -> None:
        """The writes that are recorded happen in a pause."""
        if tracer.get() is self:
            self.add(Unseen(Span(first, end), "a graph or a saved kernel"))

    def launch(
        self, run: Callable[[], None], kernel: object, launcher: Launcher, values: tuple[object, ...]
    ) -> None:
        assert isinstance(kernel, Variants)
        refuse_in_capture("A launch under a tape")
        with self.paused():
            step = Launch(kernel, launcher, values)
            step.save()
            run()
        self.add(step)

    def copy(self, run: Callable[[], None], target: Array, source: Array | None, stream: Stream) -> None:
        refuse_in_capture("A copy under a tape")
        with self.paused():
            run()
        step = Copy(target, source)
        step.streams.add(int(stream))
        self.add(step)
