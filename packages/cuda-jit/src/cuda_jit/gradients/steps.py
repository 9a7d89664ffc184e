"""What a tape records. A step knows its arrays, which of them flow into which, and how to run backwards."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from cuda_codegen import GradientError
from cuda_codegen.gradients import UNSEEN
from cuda_dispatch import Array
from cuda_driver import Stream
from cuda_jit.arrays.layout import Layout
from cuda_jit.gradients import items
from cuda_jit.gradients.mirrors import Mirror
from cuda_jit.gradients.spans import Span, address_of

Names = frozenset[str]
_NONE: Names = frozenset()


class Shadows(Protocol):
    def __call__(self, array: Array, will_change: bool) -> Array:
        """The gradient with respect to an array, in the same layout."""


class Backward(NamedTuple):
    varied: Names  # the arrays that depend on a source before the step
    useful: Names  # those that it writes, and that the target depends on after it
    shadow: Shadows
    stream: Stream


class Step(ABC):
    """`flows` has, for each array, those that its values can reach. UNSEEN stands for any memory."""

    def __init__(
        self,
        arrays: Mapping[str, Array],
        spans: Mapping[str, Span],
        written: Names,
        flows: Mapping[str, Names],
    ) -> None:
        self.arrays, self.spans, self.written, self.flows = arrays, spans, written, flows
        self.streams = {array.foreign_stream for array in arrays.values()}

    def reached_from(self, names: Names) -> Names:
        reached = self.flows.get(UNSEEN, _NONE)
        for name in names:
            reached |= self.flows.get(name, _NONE)
        return reached

    def leading_to(self, names: Names) -> Names:
        wanted = names | {UNSEEN}
        return frozenset([name for name, reached in self.flows.items() if not reached.isdisjoint(wanted)])

    def carries_gradient(self, varied: Names, useful: Names) -> bool:
        """It also does if it only overwrites something that has one."""
        return not (self.reached_from(varied) | varied & self.written).isdisjoint(useful | {UNSEEN})

    @abstractmethod
    def run(self, backward: Backward) -> None: ...


class Copy(Step):
    """With no source, the values come from the host."""

    def __init__(self, target: Array, source: Array | None, stream: Stream) -> None:
        arrays = {"target": target} if source is None else {"target": target, "source": source}
        written = frozenset(["target"])
        spans = {name: Span.of(array) for name, array in arrays.items()}
        super().__init__(arrays, spans, written, {} if source is None else {"source": written})
        self.streams.add(int(stream))
        self._stream = stream  # so that its handle stays valid

    def run(self, backward: Backward) -> None:
        stream, was_varied = backward.stream, "target" in backward.varied
        gradient = arriving = backward.shadow(self.arrays["target"], was_varied)
        if "source" in backward.varied and self.spans["source"].overlaps(self.spans["target"]):
            spare = Mirror.copy_of(
                Mirror(Span.of(gradient), [], Span.of(gradient).first), stream, "a gradient"
            )
            arriving = spare.view(gradient)
            items.clear(gradient, stream)
            was_varied = False
        if "source" in backward.varied:
            items.add(backward.shadow(self.arrays["source"], True), arriving, stream)
        if was_varied:
            items.clear(gradient, stream)


class Sum(Step):
    """The target has the source's axes, with an extent of 1 on those that are summed. They do not overlap."""

    def __init__(self, target: Array, source: Array) -> None:
        arrays, written = {"target": target, "source": source}, frozenset(["target"])
        super().__init__(
            arrays, {name: Span.of(array) for name, array in arrays.items()}, written, {"source": written}
        )

    def run(self, backward: Backward) -> None:
        gradient, source = backward.shadow(self.arrays["target"], False), self.arrays["source"]
        strides = Layout.of(gradient).broadcast_to(source.shape).strides
        spread = Array(address_of(gradient), source.shape, strides, source.dtype, source.device_id)
        items.add(backward.shadow(source, True), spread, backward.stream)


class Unseen(Step):
    """A write by something that a tape cannot follow."""

    def __init__(self, span: Span, what: str) -> None:
        written = frozenset(["target"])
        super().__init__({}, {"target": span}, written, {UNSEEN: written})
        self._what = what

    def run(self, backward: Backward) -> None:
        raise GradientError(
            f"The target depends on an array that {self._what} wrote, which a tape cannot follow\n"
            "Fix: launch the kernels themselves, or do this before the tape begins"
        )
