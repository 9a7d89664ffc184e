"""Turns the launches and copies of one thread into steps, while tapes are open in it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cuda_dispatch
from cuda_dispatch import Array, Launcher
from cuda_driver import Stream, refuse_in_capture
from cuda_jit.arrays.tracing import Run, tracer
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


class Unrecorded:
    """A tracer that only lets things run."""

    def launch(self, run: Run, kernel: object, launcher: Launcher, values: tuple[object, ...]) -> None:
        run()

    def copy(self, run: Run, target: Array, source: Array | None, stream: Stream) -> None:
        token = tracer.set(None)
        try:
            run()
        finally:
            tracer.reset(token)

    def allocated(self, array: Array) -> None:
        pass


@dataclass
class Record:
    """What one tape has seen."""

    steps: list[Step] = field(default_factory=list)
    allocated: set[Span] = field(default_factory=set)


class Recorder:
    """`tapes` has the record of each open tape."""

    def __init__(self, tapes: Sequence[Record]) -> None:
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
    def paused(self, stays_on_device: bool = False) -> Iterator[None]:
        """With `stays_on_device`, reductions still give device arrays, as they do under any tracer."""
        token = tracer.set(Unrecorded() if stays_on_device else None)
        try:
            yield
        finally:
            tracer.reset(token)

    def add(self, step: Step) -> None:
        for record in self.tapes:
            record.steps.append(step)

    def allocated(self, array: Array) -> None:
        for record in self.tapes:
            record.allocated.add(Span.of(array))

    def _on_write(self, first: int, end: int, stream: int) -> None:
        """The writes that are recorded happen in a pause."""
        if tracer.get() is self:
            self.add(Unseen(Span(first, end), "a graph or a saved kernel"))

    def launch(self, run: Run, kernel: object, launcher: Launcher, values: tuple[object, ...]) -> None:
        assert isinstance(kernel, Variants)
        refuse_in_capture("A launch under a tape")
        token = tracer.set(None)  # as `paused` does, without the cost of a generator
        try:
            step = Launch(kernel, launcher, values)
            step.save()
            run()
        finally:
            tracer.reset(token)
        self.add(step)

    def copy(self, run: Run, target: Array, source: Array | None, stream: Stream) -> None:
        refuse_in_capture("A copy under a tape")
        with self.paused():
            run()
        self.add(Copy(target, source, stream))
