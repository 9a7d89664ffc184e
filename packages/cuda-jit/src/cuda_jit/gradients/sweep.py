"""Runs a tape's steps backwards, over only those that lead from a source to the target."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cuda_dispatch import Array
from cuda_driver import Stream
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.gradients.mirrors import ALIGNMENT, Mirror, address_on, allocate, copy_items
from cuda_jit.gradients.spans import Span, Spans, hulls_of
from cuda_jit.gradients.steps import Backward, Names, Step


class _Active(NamedTuple):
    step: Step
    varied: Names
    useful: Names
    receiving: Names  # the arrays that it passes a gradient on to


def _within(step: Step, names: Iterable[str], spans: Spans) -> Names:
    return frozenset([name for name in names if spans.overlaps(step.spans[name])])


def _grow(spans: Spans, step: Step, names: Names) -> None:
    for name in names:
        if name in step.spans:
            spans.add(step.spans[name])


def _active_steps(steps: Sequence[Step], target: Array, sources: Iterable[Array]) -> list[_Active]:
    """The last first."""
    depending, varied = Spans(map(Span.of, sources)), []
    for step in steps:
        varied.append(_within(step, step.spans, depending))
        _grow(depending, step, step.reached_from(varied[-1]) & step.written)
    needed, found = Spans([Span.of(target)]), []
    for step, before in zip(reversed(steps), reversed(varied), strict=True):
        useful = _within(step, step.spans.keys() & step.written, needed)
        if step.carries_gradient(before, useful):
            leading = step.leading_to(useful)
            found.append(_Active(step, before, useful, leading & before))
            _grow(needed, step, leading)
    return found


def _new_gradient(source: Array) -> DeviceNDArray:
    return allocate(source.shape, source.dtype, "a gradient", "F" if source.layout == "F" else "C")


def _room_for(region: Span) -> tuple[int, int]:
    """Regions for which this is equal can use each other's mirrors."""
    return region.end - region.first, region.first % ALIGNMENT


class _Shadows:
    """One mirror for each region, which is a stretch of arrays that overlap. It is made at its first use."""

    def __init__(self, region_of: Mapping[Span, Span], sources: Sequence[Array], stream: Stream) -> None:
        self._region_of, self._stream = region_of, stream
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
        return Mirror(region, [gradient], address_on(gradient, self._stream))

    def _start_at_zero(self, mirror: Mirror) -> None:
        self._mirrors[mirror.span] = mirror
        self._stream.fill(mirror.start, 0, mirror.size)

    def __call__(self, array: Array, will_change: bool) -> Array:
        region = self._region_of[Span.of(array)]
        if region not in self._mirrors:
            self._start_at_zero(self._new(region))
        elif will_change and region == self._lent:
            seed, mirror = self._mirrors[region], self._new(region)
            self._stream.copy(mirror.start, seed.start, mirror.size)
            self._mirrors[region], self._lent = mirror, None
        return self._mirrors[region].view(array)

    def seed(self, target: Array, seed: Array) -> None:
        """The seed itself serves, for as long as nothing changes it."""
        span = Span.of(target)
        is_alike = target.layout != "A" and seed.strides == target.strides and seed.aligned
        if is_alike and self._region_of[span] == span:
            self._mirrors[span] = Mirror(span, [seed], address_on(seed, self._stream))
            self._lent = span
        else:
            copy_items(self(target, True), seed, self._stream)

    def hand_over(self, finished: Iterable[Span], upcoming: Iterable[Span]) -> None:
        """Frees the mirrors of finished regions, but for those that arrays which now need one can take.

        All of a sweep's work is on one stream, so a new use follows the old.
        """
        spare = {}
        for region in finished:
            if (mirror := self._mirrors.pop(region, None)) and region != self._lent:
                spare[_room_for(region)] = mirror
        for span in upcoming:
            region = self._region_of[span]
            is_due = region not in self._mirrors and region not in self._whole
            if is_due and (old := spare.pop(_room_for(region), None)):
                self._start_at_zero(Mirror(region, old.owners, old.start))

    def result(self, source: Array) -> DeviceNDArray:
        span = Span.of(source)
        shadow = self(source, True)
        if self._whole.get(span) is source and self._region_of[span] == span:
            del self._whole[span]
            (gradient,) = self._mirrors[span].owners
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
    uses = [
        (each.step.spans[name], number) for number, each in enumerate(active) for name in each.step.arrays
    ]
    spans = [Span.of(target), *map(Span.of, sources), *(span for span, _ in uses)]
    region_of = hulls_of({span: span for span in spans})
    last_use = {region_of[span]: number for span, number in uses}
    for source in sources:
        last_use.pop(region_of[Span.of(source)], None)
    finished = defaultdict(list)
    for region, number in last_use.items():
        finished[number].append(region)
    shadows = _Shadows(region_of, sources, stream)
    shadows.seed(target, seed)
    for number, (step, varied, useful, receiving) in enumerate(active):
        if number - 1 in finished:
            shadows.hand_over(finished[number - 1], [step.spans[name] for name in receiving])
        step.run(Backward(varied, useful, shadows, stream))
    shadows.hand_over(finished[len(active) - 1], [])
    return list(map(shadows.result, sources))
