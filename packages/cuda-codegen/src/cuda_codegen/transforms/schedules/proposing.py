"""Reads a kernel, and gathers the schedules to try for it and what stands in the way of better ones."""

import math
from collections.abc import Iterable

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Module
from cuda_codegen.transforms.schedules import legality
from cuda_codegen.transforms.schedules.candidates import Model, merges_of
from cuda_codegen.transforms.schedules.forms import Obstacle
from cuda_codegen.transforms.schedules.remarks import slow_accesses
from cuda_codegen.transforms.schedules.space import space_of
from cuda_codegen.transforms.schedules.thread import Kernel
from cuda_codegen.variants.schedule import Machine, Proposal, Remark, Steps, text_of

MOST_SCHEDULES = 4
LEAST_WORK = 1_000_000  # instructions; a GPU runs fewer in the time that a launch takes
_ANY_SIZE = Machine(multiprocessors=0)
_SHORT_LOOP = 3


def _remarks(obstacles: Iterable[Obstacle], prefix: str = "") -> list[Remark]:
    found = (
        Remark(*(each.location[:2] if each.location else ("", 0)), f"{prefix}{each}") for each in obstacles
    )
    return list(dict.fromkeys(found))


def proposal_for(module: Module, launch: Launch, machine: Machine, fastmath: bool, forced: bool) -> Proposal:
    """It uses the module up."""
    try:
        kernel = Kernel(module, launch)
        thread = kernel.by_thread()
    except Obstacle as obstacle:
        return Proposal([], _remarks([obstacle], "threads cannot be rescheduled, because "))
    remarks = _remarks(slow_accesses(thread, launch.block))
    schedules: list[Steps] = []
    try:
        if legality.cooperation_in(thread.outline):
            if math.prod(launch.grid) > 1 and (forced or machine.multiprocessors):
                schedules += merges_of(kernel.by_block(), launch, _ANY_SIZE if forced else machine)
        else:
            space = space_of(thread)
            model = Model(space, launch, machine, fastmath)
            if machine.multiprocessors and model.work >= LEAST_WORK:
                schedules += model.schedules()[:MOST_SCHEDULES]
                remarks[:0] = _remarks(model.obstacles, "a faster schedule is ruled out, because ")
            if forced:
                schedules += Model(space, launch, _ANY_SIZE, fastmath, _SHORT_LOOP).schedules()
                schedules += Model(space, launch, _ANY_SIZE, fastmath).schedules()
    except Obstacle as obstacle:
        remarks[:0] = _remarks([obstacle], "threads cannot be rescheduled, because ")
    return Proposal(list(dict.fromkeys(map(text_of, schedules))), remarks)
