"""Schedules for a kernel: those that the compiler proposes, and random ones."""

import contextlib
import math
from collections.abc import Iterator
from random import Random
from unittest import mock

import cuda_codegen
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.transforms.schedules import apply
from cuda_codegen.transforms.schedules.forms import is_atomic
from cuda_codegen.transforms.schedules.model import proposing
from cuda_codegen.transforms.schedules.outline import trips_of
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.reading.thread import Kernel, Thread
from cuda_codegen.variants.schedule import text_of

Steps = dict[str, dict[str, int]]


def proposed(program: cuda_codegen.Program, facts: cuda_codegen.Facts, random: Random) -> list[str]:
    """For the CPU device, for a GPU so small that these launches fill it, or for a real one."""
    machine = cuda_codegen.Machine(random.choice((0, 1, 2, 132)))
    with mock.patch.object(proposing, "LEAST_WORK", 0):
        return cuda_codegen.propose(program, facts, machine, forced=True).schedules


def _lanes(random: Random, thread: Thread, most: int) -> dict[str, int]:
    counts: dict[str, int] = {}
    for axis, values in random.sample(list(thread.box.items()), len(thread.box)):
        room = min(len(values), most // math.prod(counts.values()))
        if (count := min(random.choice((1, 2, 2, 3, 4, 4, 4, 8, 16)), room)) > 1:
            counts[axis.name] = count
    return counts


def _threads(random: Random, thread: Thread, total: int) -> dict[str, int]:
    *first, last = random.sample([axis.name for axis in thread.box], random.randint(1, len(thread.box)))
    counts = {}
    for name in first:
        counts[name] = random.choice([count for count in range(1, 33) if total % count == 0])
        total //= counts[name]
    return {**counts, last: total}


def _tiled(random: Random, thread: Thread) -> Steps:
    outline = thread.outline
    steps = {"remap": _threads(random, thread, random.choice((32, 32, 64, 64, 96, 128, 1, 6, 40)))}
    if random.random() < 0.7 and (lanes := _lanes(random, thread, 16 if len(outline.ops) < 60 else 6)):
        steps["coarsen"] = lanes
    if any(map(is_atomic, outline.ops)):
        if random.random() < 0.6:
            steps["privatize"] = {
                "blocks": random.choice((1, 2, 3, 50)),
                "copies": random.choice((1, 3, 8, 32)),
            }
            if random.random() < 0.3:
                steps["privatize"]["kb"] = random.choice((1, 2, 60))
        if random.random() < 0.6:
            steps["gather"] = {}
    if longest := max((trips_of(loop) or 0 for loop in outline.loops), default=0):
        steps["unroll"] = {"by": random.choice((1, 2, 3, 4)), "upto": random.choice((1, 1, 3, 8))}
        if random.random() < 0.3:
            steps["jam"] = {"by": random.choice((2, 3, 4))}
        elif random.random() < 0.7:
            steps["stage"] = {"depth": min(longest, random.choice((1, 3, 4, 8, 8, 16)))}
        if random.random() < 0.7 and any(op.code == "fdiv" for op in outline.ops):
            steps["speculate"] = {}
        if random.random() < 0.4 and any(op.code == "fpext" for op in outline.ops):
            steps["speculate"] = {"widen": random.choice((1, 2, 3))}
    return steps


def _in_rows(random: Random, thread: Thread) -> Steps:
    crews, run = random.choice((1, 2, 4, 8, 32)), random.choice((1, 1, 2, 4))
    threads = max(1, random.choice((32, 32, 64, 96)) // crews)
    return {
        "remap": _threads(random, thread, crews),
        "split-rows": {"threads": threads, "run": run, "each": run * random.choice((1, 1, 2, 3))},
        "unroll": {"upto": random.choice((1, 3))},
    }


def drawn(program: cuda_codegen.Program, facts: cuda_codegen.Facts, random: Random) -> Iterator[str]:
    """Without end, unless no schedule can take the kernel. Many of them turn out not to apply."""
    with contextlib.suppress(cuda_codegen.ScheduleError):
        if not (module := program.structured()):
            return
        kernel = Kernel(module, Launch(program.parameters, facts))
        cooperates = legality.cooperation_in(kernel.by_thread().outline)
        thread = kernel.by_block() if cooperates or random.random() < 0.04 else None
        while thread:
            lanes = _lanes(random, thread, 8) or {"x": 1}
            gather: Steps = {"gather": {}} if random.random() < 0.5 else {}
            yield text_of({"merge": lanes, "unroll": {"upto": random.choice((1, 4, 32))}, **gather})
        pad: Steps = {}
        try:
            thread, pad = apply.free_space(kernel, {"pad": {}}).thread, {"pad": {}}
        except cuda_codegen.ScheduleError:
            thread = apply.free_space(kernel, {}).thread
        has_long_loop = any((trips_of(loop) or 0) >= 8 for loop in thread.outline.loops)
        while thread.box:
            draw = _in_rows if has_long_loop and random.random() < 0.45 else _tiled
            yield text_of(pad | draw(random, thread))
