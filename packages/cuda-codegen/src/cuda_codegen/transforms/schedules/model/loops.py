"""Schedules for a thread with a long loop, which each real thread goes through whole."""

import math
from collections.abc import Iterable, Iterator

from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import size_of
from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.forms import Touch, offset_of
from cuda_codegen.transforms.schedules.model.sizing import (
    SHARED_BYTES,
    Sizing,
    lanes_of,
    power_below,
)
from cuda_codegen.transforms.schedules.model.survey import work_of
from cuda_codegen.transforms.schedules.outline import carried_by, trips_of
from cuda_codegen.transforms.schedules.steps.jam import free_part
from cuda_codegen.transforms.schedules.steps.speculate import slow_operations
from cuda_codegen.transforms.schedules.steps.stage import operands_of
from cuda_codegen.variants.schedule import Steps

_UNROLLED_OPERATIONS = 512  # of a loop's body, over all lanes
LARGEST_BODY = 2048
TILE_REGISTERS = 64
_ROOMY_THREADS = 1024  # on a multiprocessor, of which each can have 64 registers
_DEEPEST_STAGE = 512
_MOST_FETCHED = 4  # items of each operand that a thread holds for the next stretch
_CREW = 8
_PADDING = 4  # items in each row of a staged tile


def registers(values: Iterable[Op]) -> int:
    return max(1, sum(max(1, size_of(value.type) // 4) for value in values if value.code != "linear"))


def _loads(loop: Op) -> list[Touch]:
    return [op for op in inside(loop) if isinstance(op, Touch) and offset_of(op).factor(loop)]


def _slides(sizing: Sizing, loop: Op) -> bool:
    """Whether a thread loads now what its neighbour loads in the next repeat, as in a filter."""
    offsets = map(offset_of, _loads(loop))
    return any(abs(offset.factor(loop)) == abs(offset.factor(sizing.survey.axes[0])) for offset in offsets)


def _staged_bytes(sizing: Sizing, steps: Steps, loop: Op) -> int:
    """For each repeat."""
    thread, threads, each = sizing.survey.thread, steps["remap"], steps.get("coarsen", {})
    widths = {axis: threads.get(axis.name, 1) * each.get(axis.name, 1) for axis in thread.box}
    operands = operands_of(thread, loop, [axis for axis, width in widths.items() if width > 1])
    return sum(size_of(load.type) * (widths[axis] + _PADDING if axis else 1) for load, axis in operands)


def with_loop(sizing: Sizing, steps: Steps, loop: Op, deepest: int = 0) -> Steps:
    """Adds how to unroll the loop, and to stage at most `deepest` of its repeats at a time."""
    outline, lanes, trips = sizing.survey.outline, lanes_of(steps), trips_of(loop) or 0
    unchanging = {loop, *outline.invariants(loop)}
    work = work_of(op for op in inside(loop) if op not in unchanging and not isinstance(op, Touch))
    speculates = not sizing.fastmath and slow_operations(outline, loop)
    block = math.prod(steps["remap"].values())
    if _slides(sizing, loop):
        longest = 64
    elif speculates:  # the repeats overlap only up to the next test of their operands
        longest = 32
    elif lanes == 1 and work <= 8:  # which needs many loads in flight
        longest = 16
    else:
        longest = 8
    by = min(longest, power_below(trips), power_below(_UNROLLED_OPERATIONS / (lanes * max(1, work))))
    steps = dict(steps)
    if deepest and (staged := _staged_bytes(sizing, steps, loop)):
        depth = power_below(min(deepest, _MOST_FETCHED * block, SHARED_BYTES / (2 * staged), trips))
        while depth > 8 and trips % depth > trips // 16:
            depth //= 2
        if lanes * work * 4 <= LARGEST_BODY:  # wide reads of shared memory take four repeats
            by = max(by, 4)
        steps["stage"], by = {"depth": depth}, min(by, depth)
    steps["unroll"] = {"by": by}
    resident = -(-sizing.interior.count // (lanes * block * max(1, sizing.multiprocessors)))
    if resident * block < _ROOMY_THREADS:  # else ptxas saves registers for blocks that never come
        steps["fit"] = {"blocks": resident}
    if speculates:
        steps["speculate"] = {}
    return steps


def jammed(sizing: Sizing, loop: Op) -> Iterator[Steps]:
    """Where an outer loop goes through some of the same operands in each of its repeats."""
    outline, fastest = sizing.survey.outline, sizing.survey.axes[0]
    for outer in outline.loops_around(loop)[-1:]:
        is_free = any(loop in inside(op) for op in free_part(outline, outer))
        if not is_free or all(outer in offset_of(load).atoms for load in _loads(loop)):
            return
        if not sizing.fills_machine() and (trips := trips_of(loop) or 0) <= TILE_REGISTERS:
            # A crew then shares the outer repeats, and each member holds the thread's own operands.
            crews = {"threads": _CREW, "run": 1, "each": 1}
            yield {"remap": {fastest.name: WARP}, "split-rows": crews, "unroll": {"upto": trips}}
        most = TILE_REGISTERS // 2 // registers(carried_by(loop))
        for lanes in (2, 1):
            steps = sizing.tiled({fastest: lanes}, 128)
            by = min(16, power_below(most / lanes_of(steps)), trips_of(outer) or 0)
            yield {**steps, "jam": {"by": by}, "unroll": {"by": 4}, "fit": {"blocks": 4}}


def looping(sizing: Sizing, loop: Op) -> Iterator[Steps]:
    """With lanes along the fastest axis, where they have loads in common."""
    survey, fastest = sizing.survey, sizing.survey.axes[0]
    held = registers([*survey.outline.invariants(loop), *carried_by(loop)])
    lanes = min(4, power_below((TILE_REGISTERS + 16) / held)) if _loads(loop) else 1
    widest = sizing.tiled({fastest: lanes}, 128)
    if survey.overlaps_along(fastest) and survey.axes[1:]:  # as with a window too large to write out
        for each in ((8, 2), (4, 4)):
            yield with_loop(sizing, sizing.tiled(dict(zip(survey.axes, each, strict=False)), 128, WARP), loop)
    if _slides(sizing, loop):
        yield with_loop(sizing, widest, loop)
        yield with_loop(sizing, sizing.tiled({fastest: 2 * lanes}, 128), loop, _DEEPEST_STAGE)
        return
    yield with_loop(sizing, widest, loop, _DEEPEST_STAGE)
    if lanes_of(widest) > 1:
        yield with_loop(sizing, sizing.tiled({fastest: lanes_of(widest) // 2}, 128), loop, _DEEPEST_STAGE)
    else:
        yield with_loop(sizing, sizing.tiled({}, 256), loop, _DEEPEST_STAGE)
    yield with_loop(sizing, widest, loop)
