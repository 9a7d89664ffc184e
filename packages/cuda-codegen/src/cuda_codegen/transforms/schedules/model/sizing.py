"""Fits blocks, and the lanes of their threads, to a launch and a machine."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.apply import MOST_LANES, MOST_THREADS, unrolled_for
from cuda_codegen.transforms.schedules.forms import Coordinate, Obstacle
from cuda_codegen.transforms.schedules.model.survey import Survey
from cuda_codegen.transforms.schedules.reading.space import Space
from cuda_codegen.transforms.schedules.steps.tiles import interior_of
from cuda_codegen.variants.schedule import Machine, Steps

Counts = Mapping[Coordinate, int]
BUSY_THREADS = 512  # on each multiprocessor, which hide latency if each has several lanes
HEAVY = 300  # operations of a thread
SHARED_BYTES = 40 * 1024
_TYPICAL_LANES = 16


def power_below(number: float) -> int:
    """The greatest power of 2 that is at most the number, or 1."""
    return 1 << max(0, int(number).bit_length() - 1)


def power_above(number: int) -> int:
    return 1 << max(0, number - 1).bit_length()


def named(counts: Counts) -> dict[str, int]:
    return {axis.name: count for axis, count in counts.items()}


def lanes_of(steps: Steps) -> int:
    return math.prod(steps.get("coarsen", {}).values())


def distinct(schedules: Iterable[Steps]) -> Iterator[Steps]:
    seen = []
    for steps in schedules:
        if steps not in seen:
            seen.append(steps)
            yield steps


class Sizing:
    """For threads that work alone. Every schedule will have the steps in `common`."""

    def __init__(self, space: Space, machine: Machine, fastmath: bool, common: Steps) -> None:
        self.space, self.fastmath, self.common = space, fastmath, common
        self.machine, self.multiprocessors = machine, machine.multiprocessors
        self.interior = space.thread.within(interior_of(space.thread))
        self.survey = Survey(unrolled_for(self.interior, _TYPICAL_LANES, common))
        self.obstacles: list[Obstacle] = []  # to schedules that would have been faster

    @property
    def is_for_any_size(self) -> bool:
        """Whether the schedules are to be tried, however little they gain."""
        return not self.multiprocessors

    def fills_machine(self, lanes: int = 1) -> bool:
        return self.interior.count // lanes >= self.multiprocessors * BUSY_THREADS

    def _fitted(self, each: Counts) -> dict[Coordinate, int]:
        """With whole short axes, and fewer lanes where an axis or the launch is too small for them."""
        box, survey = self.interior.box, self.survey
        fitted = {axis: min(count, power_below(len(box[axis]) / 2)) for axis, count in each.items()}
        for axis in survey.short:
            if box[axis].start == 0 and survey.size * len(box[axis]) <= HEAVY:
                fitted[axis] = len(box[axis])
        while (lanes := math.prod(fitted.values())) > 1:
            if lanes <= MOST_LANES and self.fills_machine(lanes // 2):
                break
            axis = max(reversed(fitted), key=fitted.__getitem__)
            fitted[axis] = 1 if axis in survey.short else fitted[axis] // 2
        return {axis: count for axis, count in fitted.items() if count > 1}

    def tiled(
        self, each: Counts, block: int, fastest: int = MOST_THREADS, first_axes: Sequence[Coordinate] = ()
    ) -> Steps:
        """A block of about this size, with at most `fastest` threads on its first axis."""
        each = self._fitted(each)
        real_threads = self.interior.count // math.prod(each.values())
        while block > 2 * WARP and real_threads < block * self.multiprocessors:
            block //= 2
        threads: dict[Coordinate, int] = {}
        for axis in dict.fromkeys([*first_axes, *self.survey.axes]):
            groups = len(self.interior.box[axis]) // each.get(axis, 1)
            count = min(block, power_above(groups), MOST_THREADS if threads else fastest)
            while count > WARP and -groups % count > groups // 8:  # too many of the last tile would be idle
                count //= 2
            if count > 1 or not threads:
                threads[axis] = count
            block //= count
        threads[next(iter(threads))] *= max(1, WARP // math.prod(threads.values()))
        if not each:
            return {"remap": named(threads)}
        return {"remap": named(threads), "coarsen": named(each)}
