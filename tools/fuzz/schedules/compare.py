"""Runs a kernel with several schedules, and compares the bits with those of its general variant."""

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

import cuda_codegen
from cuda_dispatch import Launcher, Overload

from ..case import Case, Checks, Data, Failure
from ..lanes import in_lanes
from ..running import Arena, Memory, define, loaded, measures_of, program_of, target
from .drawing import drawn, proposed
from .watching import build_watched, fault_in, unoptimised, written_by

_MOST_DRAWS = 5  # for each schedule that is wanted


class Scheduled(NamedTuple):
    schedule: str
    overload: Overload
    is_watched: bool


def _random_for(program: cuda_codegen.Program) -> Random:
    return Random(zlib.crc32(program.ssa.encode()))


def scheduled_variants(
    program: cuda_codegen.Program, facts: cuda_codegen.Facts, checks: Checks, may_watch: bool
) -> list[Scheduled]:
    """A text that does not apply must raise a ScheduleError, and nothing else."""
    random = _random_for(program)

    def built(schedules: Iterable[str]) -> Iterator[Scheduled]:
        for schedule in schedules:
            # The checker's calls keep LLVM from some of what it does to plain code, so both kinds run.
            is_watched = may_watch and random.random() < 0.7
            try:
                if is_watched:
                    artifact = build_watched(program, facts, schedule)
                else:
                    artifact = cuda_codegen.build(program, target(), facts, schedule)
                if checks.assemble_for:
                    cuda_codegen.build(program, checks.assemble_for, facts, schedule)
            except cuda_codegen.ScheduleError:
                continue
            except Exception as error:
                error.add_note(f"with {schedule}")
                raise
            yield Scheduled(schedule, loaded(program, artifact, facts), is_watched)

    if checks.simd:
        variants = in_lanes(program, facts, random, checks.schedules)
        return [Scheduled(text, loaded(program, artifact, facts), False) for text, artifact in variants]
    if not checks.schedules:
        return []
    offered = proposed(program, facts, random)
    found = list(itertools.islice(built(random.sample(offered, len(offered))), checks.schedules // 2))
    wanted = checks.schedules - len(found)
    draws = itertools.islice(drawn(program, facts, random), _MOST_DRAWS * wanted)
    return found + list(itertools.islice(built(draws), wanted))


def _comparable(items: Data, is_unordered: bool) -> Data:
    """The bits of the items, with all NaNs alike."""
    if items.dtype.fields:
        fields = [items.getfield(field, offset).copy() for field, offset, *_ in items.dtype.fields.values()]
        return np.stack([_comparable(field, False) for field in fields], 1)
    if items.dtype.kind == "c":
        items = items.view(items.real.dtype)
    if items.dtype.kind == "f":
        items = np.where(np.isnan(items), np.nan, items).astype(items.dtype)
    bits = items.view(f"u{items.itemsize}")
    return np.sort(bits) if is_unordered else bits


def _difference(case: Case, expected: Memory, found: Memory) -> str | None:
    for name, data in case.launches[0].buffers.items():
        if expected[name] == found[name]:
            continue
        right, ours = (
            _comparable(np.frombuffer(memory[name], data.dtype), name in case.unordered)
            for memory in (expected, found)
        )
        if len(wrong := np.argwhere(right != ours)):
            first = tuple(wrong[0])
            return f"{name}[{first[0]}] is {ours[first]:#x}, not {right[first]:#x}; {len(wrong)} differ"
    return None


def _facts(program: cuda_codegen.Program, seen: cuda_codegen.Facts) -> cuda_codegen.Facts:
    """At times an integer or an extent has been seen to change."""
    random = _random_for(program)
    loose = [name for name in program.relevant if "." not in name or ".shape." in name]
    for name in random.sample(loose, min(len(loose), random.choice((0, 0, 0, 0, 1, 2)))):
        seen[name] = seen[name][0], seen[name][1] + 1
    return cuda_codegen.hot_facts(program, seen)


def _run(
    program: cuda_codegen.Program, variant: Scheduled, arena: Arena, launcher: Launcher
) -> Memory | Failure:
    results: list[Memory | None] = []

    def launch() -> None:
        results.append(arena.run(variant.overload, launcher))

    if not variant.is_watched:
        launch()
    elif fault := fault_in(launch, written_by(program, arena.arguments)):
        return Failure("fault on a GPU", f"{variant.schedule}: {fault}")
    return results[0] or Failure("launch refused", variant.schedule)


def _fault_of_its_own(program: cuda_codegen.Program, arena: Arena, launcher: Launcher) -> Failure | None:
    """Which would be the generator's."""
    if target() != cuda_codegen.HOST:
        return None
    general = Scheduled("no schedule", loaded(program, build_watched(program, {}, ""), {}), is_watched=True)
    found = _run(program, general, arena, launcher)
    return found if isinstance(found, Failure) else None


def compare_schedules(
    case: Case, checks: Checks, before_launching: Callable[[Sequence[str]], None]
) -> Failure | None:
    kernel, arena = define(case), Arena(case.launches[0])
    launcher = kernel[case.launches[0].grid, case.launches[0].block]
    program = program_of(kernel, arena.arguments, "own")
    facts = _facts(program, measures_of(program, launcher, arena.arguments))
    variants = scheduled_variants(program, facts, checks, may_watch=target() == cuda_codegen.HOST)
    with unoptimised():
        general = loaded(program, cuda_codegen.build(program, target(), {}), {}) if variants else None
    before_launching([variant.schedule for variant in variants])
    expected = general and arena.run(general, launcher)
    for variant in variants:
        found = _run(program, variant, arena, launcher)
        if isinstance(found, Failure):
            return _fault_of_its_own(program, arena, launcher) or found
        assert expected
        if difference := _difference(case, expected, found):
            return Failure("wrong result", f"{variant.schedule}: {difference}")
    return None
