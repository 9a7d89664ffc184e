"""Schedules that share a thread's long loops out among a crew."""

import math
from collections.abc import Iterator, Sequence

from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import size_of
from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.apply import MOST_LANES, MOST_THREADS, unrolled_for
from cuda_codegen.transforms.schedules.forms import VECTOR_BYTES, Obstacle, offset_of, root_of
from cuda_codegen.transforms.schedules.model.sizing import SHARED_BYTES, Sizing, power_above, power_below
from cuda_codegen.transforms.schedules.model.survey import work_of
from cuda_codegen.transforms.schedules.outline import trips_of
from cuda_codegen.transforms.schedules.steps.phases import loops_to_split
from cuda_codegen.transforms.schedules.steps.rows import stored_type
from cuda_codegen.transforms.schedules.writing.widen import alignment_of_terms
from cuda_codegen.variants.schedule import Steps

_BLOCK = 256
_MOST_CREWS = 8
_MOST_EACH, _SHORT_EACH = 32, 8
_WIDE_CREWS, _NARROW_CREWS = (32, 16), (2, 64)  # crews in a block, and their size
_FEW_ROWS = 128  # for each multiprocessor
_UNROLLED_OPERATIONS = 1024
_SEGMENT = 64  # bytes of each row that a warp should touch at once


def walks_along_rows(sizing: Sizing, loop: Op) -> list[Op]:
    """The accesses that are contiguous for a thread, and far apart for neighbouring threads."""
    survey, own = sizing.survey, set(inside(loop))
    return [
        stream.op
        for stream in survey.streams
        if stream.op in own
        and 0 < abs(offset_of(stream.op).factor(loop)) <= VECTOR_BYTES
        and survey.sectors(stream, survey.axes[0]) == WARP
    ]


def _run_of(loop: Op, walking: Sequence[Op]) -> int:
    """The repeats whose items one aligned access takes."""
    run = math.gcd(VECTOR_BYTES, trips_of(loop) or 0) if walking else 1
    for access in walking:
        offset = offset_of(access)
        aligned = alignment_of_terms(root_of(access), offset.without(loop))
        run = math.gcd(run, max(1, aligned // abs(offset.factor(loop))))
    return run


def _crews_in_block(sizing: Sizing, loop: Op, walking: Sequence[Op], run: int) -> int:
    crews = min(_MOST_CREWS, power_below(sizing.space.thread.count / max(1, 2 * sizing.multiprocessors)))
    if not walking:
        return crews
    step = max(abs(offset_of(access).factor(loop)) for access in walking)
    return min(crews, max(2, power_below(WARP * run * step / _SEGMENT)))


def in_crews(sizing: Sizing, main: Op) -> Iterator[Steps]:
    trips, walking = trips_of(main) or 0, walks_along_rows(sizing, main)
    try:
        outline = unrolled_for(sizing.space.thread, MOST_LANES, sizing.common).outline
        loops = loops_to_split(outline, min(trips, WARP))
    except Obstacle as obstacle:
        if walking:
            sizing.obstacles.append(obstacle)
        return
    passed = max(  # bytes of shared memory for each repeat
        sum(size_of(stored_type(value)) for value in (*phases.inputs, *phases.outputs))
        for phases in loops.values()
    )
    run = _run_of(main, walking)
    work = max(work_of(inside(loop)) for loop in loops)
    most = max(run, min(_MOST_EACH, power_below(_UNROLLED_OPERATIONS / work)))
    crews = _crews_in_block(sizing, main, walking, run)
    rows_of_each = sizing.space.thread.count // max(1, sizing.multiprocessors)
    whole = power_above(-(-trips // most))  # members, for the loop to be one stretch
    size = max(WARP // crews, min(_BLOCK // crews, whole))
    if crews * size == _BLOCK:
        shapes = [(crews, size), (max(1, crews // 2), size)]
    elif crews * size == WARP and crews < _MOST_CREWS:
        shapes = [(2 * crews, size), (crews, size)]
    else:
        shapes = [(crews, size), (crews, 2 * size)]
    if len(loops) > 1 and size < whole <= MOST_THREADS and trips * passed <= SHARED_BYTES:
        # With a whole row in registers, later loops need not read it again.
        fitting = min(crews, 2 * _BLOCK / whole, SHARED_BYTES / max(1, trips * passed))
        shapes = [(power_below(fitting), whole), (crews, size)]
    elif not walking and crews == _MOST_CREWS:
        shapes[1] = WARP, _BLOCK // WARP
    plans = [(crews, size, most) for crews, size in shapes]
    if walking and passed:  # short stretches leave shared memory for more rows, whose sums overlap
        has_few_rows = len(loops) == 1 and WARP <= rows_of_each <= _FEW_ROWS
        plans.append((*(_WIDE_CREWS if has_few_rows else _NARROW_CREWS), min(most, _SHORT_EACH)))
    for crews, size, limit in plans:
        room = SHARED_BYTES // max(1, crews * size * passed)
        each = max(run, min(limit, -(-trips // (size * run)) * run, power_below(room)))
        if size <= trips and crews * size % WARP == 0:
            split = {"threads": size, "run": run, "each": each}
            yield {"remap": {sizing.survey.axes[0].name: crews}, "split-rows": split}
