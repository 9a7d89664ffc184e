"""Schedules for a kernel with atomics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.forms import is_atomic, offset_of, root_of
from cuda_codegen.transforms.schedules.model.sizing import Sizing, lanes_of
from cuda_codegen.transforms.schedules.model.survey import work_of
from cuda_codegen.transforms.schedules.steps import targets
from cuda_codegen.transforms.schedules.steps.jam import is_free_as_a_whole
from cuda_codegen.variants.schedule import Steps

_LIGHT = 32  # operations of a thread
_MOST_IN_A_ROW = 16
_LOOP_BLOCKS, _LOOP_COPIES = 8, 8  # for a kernel that has more to do than its atomics
_OTHER_SHARED_BYTES = 4 * 1024


@dataclass
class _Uses:
    """What the kernel's atomics can be made into."""

    sums: bool = False
    bins: int = 0  # the bytes of their targets
    counter: bool = False
    merged: bool = False  # those of neighbouring threads have the same address


def _most_bin_bytes(sizing: Sizing) -> int:
    return sizing.machine.shared_bytes - _OTHER_SHARED_BYTES


def _privatize(sizing: Sizing, uses: _Uses, blocks: int, copies: int) -> dict[str, int]:
    """With at most `blocks` on each multiprocessor, and fewer where large bins leave room for no more."""
    amounts = {"copies": copies} if copies else {}
    if 2 * uses.bins > targets.BIN_BYTES:  # floats need as much again, for their owners
        budget = min(2 * uses.bins, _most_bin_bytes(sizing))
        blocks = min(blocks, sizing.machine.shared_bytes // (budget + _OTHER_SHARED_BYTES))
        amounts["kb"] = budget // 1024
    return {"blocks": blocks * max(1, sizing.multiprocessors), **amounts}


def _repays_bins(sizing: Sizing, target: Sequence[Op]) -> bool:
    """Each block adds all its bins to the array. If a warp's threads meet in one bin, they merge instead."""
    thread = sizing.space.thread
    updates = sum(map(thread.outline.repeats, target)) * thread.count
    is_spread = any(sizing.survey.axes[0] in thread.outline.varies_with(each.operands[0]) for each in target)
    is_busy = updates >= len(root_of(target[0]).bytes or ()) * sizing.multiprocessors // 2
    return is_busy and (is_spread or sizing.is_for_any_size)


def _uses(sizing: Sizing) -> _Uses:
    found, thread = _Uses(), sizing.space.thread
    outline, unrolled = thread.outline, sizing.survey.outline
    for target in targets.atomic_targets(outline):
        root = root_of(target[0])
        obstacle = targets.obstacle_to_gathering(outline, target)
        if root in unrolled.accesses and targets.is_counter(unrolled, root):
            found.counter = True
        elif obstacle:
            sizing.obstacles.append(obstacle)
        elif targets.fixed_cells(target, unrolled):
            found.sums = True
            if not sizing.is_for_any_size:
                continue
        elif targets.fits_in_bins(target, _most_bin_bytes(sizing)) and _repays_bins(sizing, target):
            found.bins += len(root.bytes or ())
        for access in target:
            is_common = len(outline.varies_with(access.operands[0])) < len(thread.box)
            found.merged |= is_common and targets.is_mergeable(outline, access)
    return found


def _light(sizing: Sizing, uses: _Uses) -> Iterator[Steps]:
    """For a kernel that does little else."""
    survey = sizing.survey
    fastest, *others = survey.axes
    count = max(survey.vector_counts(fastest), default=1)
    if survey.size * count > 4 * _LIGHT:
        count = 1
    if uses.sums or uses.bins:
        private = _privatize(sizing, uses, 2, WARP if uses.bins else 0)
        shapes = [(512, min(_MOST_IN_A_ROW, 2 * count)), (1024, count)]
        if uses.bins:
            shapes.reverse()
        for block, lanes in shapes:
            yield {**sizing.tiled({fastest: lanes}, block), "privatize": private, "fit": {"blocks": 2}}
    elif uses.counter:
        for lanes, blocks in ((16, 4), (8, 6)):
            yield {**sizing.tiled({fastest: lanes}, 256), "fit": {"blocks": blocks}}
    if uses.merged and others and not uses.counter:
        for height in (8, 16):
            yield sizing.tiled({fastest: min(count, 4), others[0]: height}, 128)


def _striding(sizing: Sizing) -> Iterator[Steps]:
    """For a light loop whose repeats keep their order. Those that go together load at the same time."""
    survey, loop = sizing.survey, sizing.survey.main_loop
    if loop and work_of(inside(loop)) <= _LIGHT and is_free_as_a_whole(survey.outline, loop):
        fastest = survey.axes[0]
        for lanes in dict.fromkeys([max(survey.vector_counts(fastest), default=1), 1]):
            steps = sizing.tiled({fastest: min(lanes, 4)}, 256)
            yield {**steps, "jam": {"by": _MOST_IN_A_ROW // lanes_of(steps)}, "fit": {"blocks": 4}}


def _in_windows(sizing: Sizing) -> Iterator[Steps]:
    """Several rows for each thread. Its warp stays along a row, where an atomic touches few sectors."""
    survey = sizing.survey
    for target in targets.windows(survey.outline):
        offsets = list(map(offset_of, target))
        for axis in survey.axes[1:]:
            if any(offset + offset.factor(axis) in offsets for offset in offsets if offset.factor(axis)):
                for rows in (8, 4):
                    yield {**sizing.tiled({axis: rows}, 128), "gather": {}}
                return


def with_atomics(sizing: Sizing, shapes: Sequence[Steps]) -> Iterator[Steps]:
    """`shapes` are the schedules that the rest of the kernel suggests."""
    uses, survey = _uses(sizing), sizing.survey
    gather: Steps = {"gather": {}} if uses.counter or uses.merged else {}
    is_private = uses.sums or uses.bins
    tiled = [*_striding(sizing), *(steps for steps in shapes if "split-rows" not in steps)]
    found: list[Steps] = []
    # A few atomics after a long loop, as for a row's loss, matter less than how the loop runs.
    atomics = list(filter(is_atomic, survey.outline.ops))
    if atomics and survey.main_loop and not any(map(survey.outline.loops_around, atomics)):
        yield from (steps for steps in shapes if "split-rows" in steps)
    if not is_private or sizing.is_for_any_size:
        yield from _in_windows(sizing)
    if survey.work <= _LIGHT and not survey.outline.loops:
        found += _light(sizing, uses)
    elif is_private:
        private = _privatize(sizing, uses, _LOOP_BLOCKS, _LOOP_COPIES)
        found += [{**steps, "privatize": private} for steps in tiled[:3]]
    if gather and (not found or sizing.is_for_any_size):
        found += tiled[:3]
    yield from ({**steps, **gather} for steps in found)
    if not found or sizing.is_for_any_size:
        yield from shapes
