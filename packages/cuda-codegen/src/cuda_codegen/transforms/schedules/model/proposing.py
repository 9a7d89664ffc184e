"""Reads a kernel, and gathers the schedules to try for it and what stands in the way of better ones."""

import contextlib
import math
from collections.abc import Iterable, Iterator

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.forms import Obstacle, is_atomic
from cuda_codegen.transforms.schedules.model.atomics import with_atomics
from cuda_codegen.transforms.schedules.model.crews import in_crews, walks_along_rows
from cuda_codegen.transforms.schedules.model.loops import jammed, looping
from cuda_codegen.transforms.schedules.model.merges import merges_of
from cuda_codegen.transforms.schedules.model.products import products
from cuda_codegen.transforms.schedules.model.remarks import slow_accesses
from cuda_codegen.transforms.schedules.model.sizing import Sizing, distinct
from cuda_codegen.transforms.schedules.model.streams import streaming
from cuda_codegen.transforms.schedules.outline import trips_of
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.reading.padding import padded
from cuda_codegen.transforms.schedules.reading.space import Space, space_of
from cuda_codegen.transforms.schedules.reading.thread import Kernel
from cuda_codegen.variants.schedule import Machine, Proposal, Remark, Steps, text_of

MOST_SCHEDULES = 4
LEAST_WORK = 1_000_000  # instructions; a GPU runs fewer in the time that a launch takes
_ANY_SIZE = Machine(multiprocessors=0)
_KEEP_LOOPS: Steps = {"unroll": {"upto": 3}}  # so that the loops of a small launch are scheduled too
_SHORTEST_SHARED_ROW = 16
_NONE_AT_ALL = "threads cannot be rescheduled, because "


def _is_badly_launched(sizing: Sizing, launch: Launch) -> bool:
    size, width = math.prod(launch.block), launch.block[0]
    is_well_shaped = 2 * WARP <= size <= 512 and size % WARP == 0 and (width >= 16 or width == size)
    is_spread = math.prod(launch.grid) >= sizing.multiprocessors
    coalesces = sizing.survey.axes[0].name.rstrip("0") == "x"
    return sizing.space.has_loops or not (is_well_shaped and is_spread and coalesces)


def _in_crews_though_short(sizing: Sizing) -> Iterator[Steps]:
    """For rows whose loops could be written out, but which fill several sectors."""
    rolled = Sizing(sizing.space, sizing.machine, sizing.fastmath, _KEEP_LOOPS)
    loop = rolled.survey.main_loop
    if loop and (trips_of(loop) or 0) >= _SHORTEST_SHARED_ROW and walks_along_rows(rolled, loop):
        yield from ({**steps, **_KEEP_LOOPS} for steps in in_crews(rolled, loop))


def _shapes(sizing: Sizing, launch: Launch) -> Iterator[Steps]:
    survey = sizing.survey
    loop = survey.main_loop
    if not loop:
        yield from streaming(sizing)
        if survey.rows_to_align(survey.axes[0]) and not sizing.common:
            yield from _in_crews_though_short(sizing)
    elif squares := list(products(sizing, loop)):
        yield from squares
        yield next(looping(sizing, loop))
    elif together := list(jammed(sizing, loop)):
        yield from together
        yield from looping(sizing, loop)
    elif walks_along_rows(sizing, loop):
        yield from in_crews(sizing, loop)
        yield from looping(sizing, loop)
    else:
        best, *others = looping(sizing, loop)
        yield best
        if not sizing.fills_machine() or sizing.is_for_any_size:
            yield from in_crews(sizing, loop)
        yield from others
    has_atomics = any(map(is_atomic, survey.outline.ops))
    if _is_badly_launched(sizing, launch) or has_atomics or sizing.is_for_any_size:
        yield sizing.tiled({}, 256) if len(survey.axes) == 1 else sizing.tiled({}, 128, WARP)


def _schedules(sizing: Sizing, launch: Launch) -> list[Steps]:
    found: list[Steps] = []
    for steps in distinct(with_atomics(sizing, list(distinct(_shapes(sizing, launch))))):
        common = {name: {**steps.get(name, {}), **amounts} for name, amounts in sizing.common.items()}
        found.append({**steps, **common})
    return found


def _remarks(obstacles: Iterable[Obstacle], prefix: str = "") -> list[Remark]:
    found: dict[Remark, None] = {}
    for obstacle in obstacles:
        file, line = obstacle.location[:2] if obstacle.location else ("", 0)
        found[Remark(file, line, f"{prefix}{obstacle}")] = None
    return list(found)


def _for_free_threads(
    space: Space, launch: Launch, machine: Machine, fastmath: bool, forced: bool
) -> tuple[list[Steps], list[Remark]]:
    schedules, remarks = [], []
    if machine.multiprocessors:
        sizing = Sizing(space, machine, fastmath, {})
        if sizing.survey.work_with_atomics * space.thread.count >= LEAST_WORK:
            schedules += _schedules(sizing, launch)[:MOST_SCHEDULES]
            remarks += _remarks(sizing.obstacles, "a faster schedule is ruled out, because ")
    if forced:
        for common in (_KEEP_LOOPS, {}):
            sizing = Sizing(space, _ANY_SIZE, fastmath, common)
            schedules += _schedules(sizing, launch)
            remarks += _remarks(sizing.obstacles, "a faster schedule is ruled out, because ")
    return schedules, remarks


def proposal_for(module: Module, launch: Launch, machine: Machine, fastmath: bool, forced: bool) -> Proposal:
    """It uses the module up."""
    schedules: list[Steps] = []
    remarks: list[Remark] = []
    try:
        kernel = Kernel(module, launch)
        thread = kernel.by_thread()
        remarks = _remarks(slow_accesses(thread, launch.block))
        if not legality.cooperation_in(thread.outline):
            schedules, remarks[:0] = _for_free_threads(space_of(thread), launch, machine, fastmath, forced)
            with contextlib.suppress(Obstacle):
                square, _ = _for_free_threads(space_of(padded(thread)), launch, machine, fastmath, forced)
                gains = [{"pad": {}, **steps} for steps in square if steps not in schedules]
                schedules[:0] = gains[: MOST_SCHEDULES - 1]
        elif math.prod(launch.grid) > 1 and (forced or machine.multiprocessors):
            schedules += merges_of(kernel.by_block(), launch, _ANY_SIZE if forced else machine)
    except Obstacle as obstacle:
        remarks[:0] = _remarks([obstacle], _NONE_AT_ALL)
    return Proposal(list(dict.fromkeys(map(text_of, schedules))), list(dict.fromkeys(remarks)))
