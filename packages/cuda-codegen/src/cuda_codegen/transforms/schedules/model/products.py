"""Schedules for threads that have operands in common along each of two axes, as in a product of matrices."""

import math
from collections.abc import Iterator, Sequence

from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.transforms.schedules.forms import Coordinate, Touch
from cuda_codegen.transforms.schedules.model.loops import LARGEST_BODY, TILE_REGISTERS, registers, with_loop
from cuda_codegen.transforms.schedules.model.sizing import Sizing, distinct, lanes_of
from cuda_codegen.transforms.schedules.model.survey import work_of
from cuda_codegen.transforms.schedules.outline import carried_by
from cuda_codegen.transforms.schedules.steps.speculate import slow_operations
from cuda_codegen.transforms.schedules.steps.stage import operands_of
from cuda_codegen.transforms.schedules.steps.tiles import Tiling
from cuda_codegen.variants.schedule import Steps

# Lanes along the fastest axis and the next. Those that are no power of 2 fit other sizes of matrix.
_RECTANGLES = [(8, 8), (8, 6), (4, 12), (4, 8), (4, 4), (2, 4), (2, 2)]
_BLOCKS = [(256, 16), (128, 16), (128, 8)]  # threads, and those along the fastest axis
_MOST_TILINGS = 4
_RESIDENT_THREADS = 512  # on a multiprocessor, of which each can have 128 registers
_DEEP, _SHALLOW = 16, 8  # a thread with many sums has no registers for a deep stage
_MANY_SUMS = 48
_OPERATIONS_IN_A_CONVERSION = 7  # of float32 to float64, by the time that it takes
# The costs of a repeat, over that of one lane's arithmetic: an operand's load, and a thread of the frame.
_LOAD, _FRAME_THREAD = 2, 16
_SMALL_BLOCK_PENALTY = 1.06


def _shares_both_ways(sizing: Sizing, loop: Op, pair: Sequence[Coordinate]) -> bool:
    return {axis for _, axis in operands_of(sizing.survey.thread, loop, pair)} >= set(pair)


def _waits_for_conversions(sizing: Sizing, loop: Op) -> bool:
    """Whether it does little but add float32 terms to float64 sums."""
    slow = [] if sizing.fastmath else slow_operations(sizing.survey.outline, loop, widens=True)
    arithmetic = work_of(op for op in inside(loop) if not isinstance(op, Touch))
    return arithmetic <= _OPERATIONS_IN_A_CONVERSION * sum(op.code == "fadd" for op in slow)


def _cost(sizing: Sizing, steps: Steps) -> float:
    """Of the busiest multiprocessor. Large tiles load less, but can leave others idle at the end."""
    thread, multiprocessors = sizing.space.thread, max(1, sizing.multiprocessors)
    threads, each = (
        {thread.axis(name): count for name, count in steps.get(step, {}).items()}
        for step in ("remap", "coarsen")
    )
    tiling = Tiling(thread.box, sizing.interior.box, threads, each)
    of_thread = tiling.lanes + _LOAD * (sum(each.values()) + max(0, 2 - len(each)))
    penalty = 1 if tiling.threads >= _BLOCKS[0][0] else _SMALL_BLOCK_PENALTY
    of_tiles = -(-tiling.tiles // multiprocessors) * tiling.threads * of_thread * penalty
    return of_tiles + _FRAME_THREAD * tiling.frame_size / multiprocessors


def _tilings(sizing: Sizing, pair: Sequence[Coordinate], most_lanes: int) -> list[Steps]:
    """The cheapest block for each rectangle, and the cheapest of those first."""
    rectangles = [each for each in _RECTANGLES if math.prod(each) <= most_lanes] or _RECTANGLES[-1:]
    found = []
    for rectangle in rectangles:
        lanes = dict(zip(pair, rectangle, strict=True))
        blocks = (sizing.tiled(lanes, size, fastest, pair) for size, fastest in _BLOCKS)
        found.append(min(blocks, key=lambda steps: _cost(sizing, steps)))
    return sorted(distinct(found), key=lambda steps: _cost(sizing, steps))


def _staged(sizing: Sizing, steps: Steps, loop: Op) -> Steps:
    has_many_sums = lanes_of(steps) * registers(carried_by(loop)) >= _MANY_SUMS
    fit = {"blocks": max(1, _RESIDENT_THREADS // math.prod(steps["remap"].values()))}
    return {**with_loop(sizing, steps, loop, _SHALLOW if has_many_sums else _DEEP), "fit": fit}


def products(sizing: Sizing, loop: Op) -> Iterator[Steps]:
    fastest, *others = sizing.survey.axes
    pairs = [[fastest, axis] for axis in others if _shares_both_ways(sizing, loop, [fastest, axis])]
    if not pairs:
        return
    most = min(TILE_REGISTERS // registers(carried_by(loop)), LARGEST_BODY // work_of(inside(loop)))
    if _waits_for_conversions(sizing, loop):  # speculation keeps a second copy of the sums
        steps = _staged(sizing, _tilings(sizing, pairs[0], most // 2)[0], loop)
        yield {**steps, "unroll": {"by": _DEEP}, "speculate": {"widen": 2}}
    for steps in _tilings(sizing, pairs[0], most)[:_MOST_TILINGS]:
        yield _staged(sizing, steps, loop)
