"""Schedules for a kernel with atomics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.ops import Op
from cuda_codegen.transforms.schedules import privatize
from cuda_codegen.transforms.schedules.forms import WARP, root_of
from cuda_codegen.transforms.schedules.model.sizing import Sizing
from cuda_codegen.variants.schedule import Steps

_LIGHT = 32  # operations of a thread
_MOST_IN_A_ROW = 16
_LOOP_BLOCKS, _LOOP_COPIES = 8, 8  # for a kernel that has more to do than its atomics


@dataclass
class _Targets:
    """What the kernel's atomics can be made into."""

    sums: bool = False
    bins: bool = False
    counter: bool = False
    merged: bool = False  # those of neighbouring threads have the same address


def _repays_bins(sizing: Sizing, target: Sequence[Op]) -> bool:
    """Each block adds all its bins to the array. If a warp's threads meet in one bin, they merge instead."""
    thread = sizing.space.thread
    updates = sum(map(thread.outline.repeats, target)) * thread.count
    is_spread = any(sizing.survey.axes[0] in thread.outline.varies_with(each.operands[0]) for each in target)
    is_busy = updates >= len(root_of(target[0]).bytes or ()) * sizing.multiprocessors // 2
    return is_busy and (is_spread or sizing.is_for_any_size)


def _targets(sizing: Sizing) -> _Targets:
    found, thread = _Targets(), sizing.space.thread
    outline, unrolled = thread.outline, sizing.survey.outline
    for target in privatize.atomic_targets(outline):
        root = root_of(target[0])
        obstacle = privatize.obstacle_to_gathering(sizing.space, target, sizing.fastmath)
        if root in unrolled.accesses and privatize.is_counter(unrolled, root):
            found.counter = True
        elif obstacle:
            sizing.obstacles.append(obstacle)
        elif privatize.fixed_cells(target, unrolled):
            found.sums = True
            if not sizing.is_for_any_size:
                continue
        elif privatize.fits_in_bins(target, privatize.BIN_BYTES) and _repays_bins(sizing, target):
            found.bins = True
        for access in target:
            is_common = len(outline.varies_with(access.operands[0])) < len(thread.box)
            found.merged |= is_common and privatize.is_mergeable(outline, access)
    return found


def _light(sizing: Sizing, targets: _Targets) -> Iterator[Steps]:
    """For a kernel that does little else."""
    survey = sizing.survey
    fastest, *others = survey.axes
    count = max(survey.vector_counts(fastest), default=1)
    if survey.size * count > 4 * _LIGHT:
        count = 1
    if targets.sums or targets.bins:
        private = {"blocks": 2 * max(1, sizing.multiprocessors)}
        shapes = [(512, min(_MOST_IN_A_ROW, 2 * count)), (1024, count)]
        if targets.bins:
            private["copies"] = WARP
            shapes.reverse()
        for block, lanes in shapes:
            yield {**sizing.tiled({fastest: lanes}, block), "privatize": private, "fit": {"blocks": 2}}
    elif targets.counter:
        for lanes, blocks in ((16, 4), (8, 6)):
            yield {**sizing.tiled({fastest: lanes}, 256), "fit": {"blocks": blocks}}
    if targets.merged and others and not targets.counter:
        for height in (8, 16):
            yield sizing.tiled({fastest: min(count, 4), others[0]: height}, 128)


def with_atomics(sizing: Sizing, shapes: Sequence[Steps]) -> Iterator[Steps]:
    """`shapes` are the schedules that the rest of the kernel suggests."""
    targets, survey = _targets(sizing), sizing.survey
    gather: Steps = {"gather": {}} if targets.counter or targets.merged else {}
    is_private = targets.sums or targets.bins
    tiled = [steps for steps in shapes if "split-rows" not in steps]
    found: list[Steps] = []
    if survey.work <= _LIGHT and not survey.outline.loops:
        found += _light(sizing, targets)
    elif is_private:
        private = {"blocks": _LOOP_BLOCKS * max(1, sizing.multiprocessors), "copies": _LOOP_COPIES}
        found += [{**steps, "privatize": private} for steps in tiled[:3]]
    if gather and (not found or sizing.is_for_any_size):
        found += tiled[:3]
    yield from ({**steps, **gather} for steps in found)
    if not found or sizing.is_for_any_size:
        yield from shapes
