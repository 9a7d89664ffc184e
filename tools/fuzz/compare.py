"""Runs the variants of a kernel on the device, and compares them with the reference and with each other."""

from collections.abc import Callable, Sequence

import cuda_codegen
from cuda_codegen.passes import split
from cuda_dispatch import Launcher, Overload
from cuda_jit.kernel.dispatcher import CUDADispatcher

from . import reference
from .case import Case, Checks, Failure
from .running import Arena, Memory, define, loaded, measures_of, program_of, target
from .schedules.compare import scheduled_variants

_NUMBAS = "Numba's"  # the first variant, by way of the other front end


def lower_thresholds() -> None:
    """The reference is too slow for the sizes at which kernels are usually split."""
    split.HUGE, split.PIECE = 150, 20


def _difference(expected: dict[str, reference.Buffer], results: dict[str, Memory]) -> Failure | None:
    for variant, memory in results.items():
        for name, found in memory.items():
            buffer = expected[name]
            if mismatch := buffer.mismatch(found):
                return Failure("wrong result", f"{variant} variant: {name}{mismatch}")
            if buffer.comparable(found) != buffer.comparable(results["general"][name]):
                kind = "front ends differ" if variant == _NUMBAS else "variants differ"
                return Failure(kind, f"the general and {variant} variants round {name} differently")
    return None


def _variants(
    kernel: CUDADispatcher, launcher: Launcher, arena: Arena, checks: Checks
) -> tuple[dict[str, Overload], list[str]]:
    """An overload for each variant, with the facts of this arena's launch, and the schedules among them."""
    program = program_of(kernel, arena.arguments, "numba" if checks.front_end == "numba" else "own")
    seen = measures_of(program, launcher, arena.arguments)
    hot = cuda_codegen.hot_facts(program, seen)
    wanted: dict[str, tuple[cuda_codegen.Program, cuda_codegen.Facts]] = {
        "general": (program, {}),
        "first": (program, cuda_codegen.first_facts(program, seen)),
        "hot": (program, hot),
    }
    if checks.simd:
        del wanted["first"], wanted["hot"]
    elif checks.front_end == "both":
        other = program_of(kernel, arena.arguments, "numba")
        wanted[_NUMBAS] = (
            other,
            cuda_codegen.first_facts(other, measures_of(other, launcher, arena.arguments)),
        )
    overloads = {}
    for variant, (each, facts) in wanted.items():
        overloads[variant] = loaded(each, cuda_codegen.build(each, target(), facts), facts)
        if checks.assemble_for:
            cuda_codegen.build(each, checks.assemble_for, facts)
    scheduled = {
        each.schedule: each.overload for each in scheduled_variants(program, hot, checks, may_watch=False)
    }
    return overloads | scheduled, list(scheduled)


def compare(
    case: Case,
    expected: list[reference.Outcome],
    checks: Checks,
    before_launching: Callable[[Sequence[str]], None],
) -> Failure | None:
    """`before_launching` is told the schedules that applied."""
    kernel, arenas = define(case), [Arena(launch) for launch in case.launches]
    launcher = kernel[case.launches[0].grid, case.launches[0].block]
    overloads, schedules = _variants(kernel, launcher, arenas[0], checks)
    before_launching(schedules)
    for number, (arena, outcome) in enumerate(zip(arenas, expected, strict=True)):
        results = {name: left for name, each in overloads.items() if (left := arena.run(each, launcher))}
        if number == 0 and len(results) < len(overloads):
            return Failure("launch refused", f"only {list(results)} admit the launch that gave their facts")
        if failure := _difference(outcome.buffers, results):
            return failure._replace(detail=f"launch {number}, {failure.detail}")
    return None
