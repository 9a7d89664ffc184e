"""Runs a tape's steps backwards, over only those that lead from a source to the target."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cuda_dispatch import Array
from cuda_driver import Stream
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.gradients.mirrors import ALIGNMENT, Mirror, address_on, allocate, copy_items
from cuda_jit.gradients.spans import Span, Spans
from cuda_jit.gradients.steps import Backward, Names, Step


class _Active(NamedTuple):
    step: Step
    varied: Names
    useful: Names


def _within(step: Step, spans: Spans) -> Names:
    return frozenset(name for name, span in step.spans.items() if spans.overlaps(span))


def _grow(spans: Spans, step: Step, names: Names) -> None:
    for name in names & step.spans.keys():
        spans.add(step.spans[name])


def _active_steps(steps: Sequence[Step], target: Array, sources: Iterable[Array]) -> list[_Active]:
    """The last first."""
    depending, varied = Spans(map(Span.of, sources)), []
    for step in steps:
        varied.append(_within(step, depending))
        _grow(depending, step, step.reached_from(varied[-1]) & step.written)
    needed, found = Spans([Span.of(target)]), []
    for step, before in zip(reversed(steps), reversed(varied), strict=True):
        useful = _within(step, needed) & step.written
        if step.carries_gradient(before, useful):
            found.append(_Active(step, before, useful))
            _grow(needed, step, step.leading_to(useful))
    return found


def _new_gradient(source: Array) -> DeviceNDArray:
    return allocate(source.shape, source.dtype, "a gradient", "F" if source.layout == "F" else "C")


class _Shadows:
    """One mirror for each stretch of arrays that overlap. It is made when it is first used."""

    def __init__(self, regions: Spans, sources: Sequence[Array], stream: Stream) -> None:
        self._regions, self._stream = regions, stream
        self._mirrors: dict[Span, Mirror] = {}
        self._lent: Span | None = None
        # The mirror of a source that stands alone can be the array that is returned.
        self._whole = {
            Span.of(each): each
            for each in sources
            if each.layout != "A" and Span.of(each).first % ALIGNMENT == 0
        }

    def _new(self, region: Span) -> Mirror:
        if region not in self._whole:
            return Mirror.new(region, self._stream, "a gradient")
        gradient = _new_gradient(self._whole[region])
        return Mirror(region, gradient, address_on(gradient, self._stream))

    def __call__(self, array: Array, will_change: bool) -> Array:
        region = self._regions.holding(Span.of(array))
        if region not in self._mirrors:
            mirror = self._mirrors[region] = self._new(region)
            self._stream.fill(mirror.start, 0, mirror.size)
        elif will_change and region == self._lent:
            seed, mirror = self._mirrors[region], self._new(region)
            self._stream.copy(mirror.start, seed.start, mirror.size)
            self._mirrors[region], self._lent = mirror, None
        return self._mirrors[region].view(array)

    def seed(self, target: Array, seed: Array) -> None:
        """The seed itself serves, for as long as nothing changes it."""
        span = Span.of(target)
        is_alike = target.layout != "A" and seed.strides == target.strides and seed.aligned
        if is_alike and self._regions.holding(span) == span:
            self._mirrors[span] = Mirror(span, seed, address_on(seed, self._stream))
            self._lent = span
        else:
            copy_items(self(target, True), seed, self._stream)

    def drop(self, region: Span) -> None:
        self._mirrors.pop(region, None)

    def result(self, source: Array) -> DeviceNDArray:
        span = Span.of(source)
        shadow = self(source, True)
        if self._whole.get(span) is source and self._regions.holding(span) == span:
            del self._whole[span]
            gradient = self._mirrors[span].owner
            assert isinstance(gradient, DeviceNDArray)
            return gradient
        gradient = _new_gradient(source)
        copy_items(gradient, shadow, self._stream)
        return gradient


def gradients(
    steps: Sequence[Step], target: Array, seed: Array, sources: Sequence[Array], stream: Stream
) -> list[DeviceNDArray]:
    """The seed has the target's shape and dtype."""
    active = _active_steps(steps, target, sources)
    in_steps = [
        [span for name, span in each.step.spans.items() if name in each.step.arrays] for each in active
    ]
    regions = Spans(
        [Span.of(target), *map(Span.of, sources), *(span for spans in in_steps for span in spans)]
    )
    last_use = {regions.holding(span): number for number, spans in enumerate(in_steps) for span in spans}
    for source in sources:
        last_use.pop(regions.holding(Span.of(source)), None)
    finished = defaultdict(list)
    for region, number in last_use.items():
        finished[number].append(region)
    shadows = _Shadows(regions, sources, stream)
    shadows.seed(target, seed)
    for number, (step, varied, useful) in enumerate(active):
        step.run(Backward(varied, useful, shadows, stream))
        for region in finished[number]:
            shadows.drop(region)
    return list(map(shadows.result, sources))
