"""Builds SIMD variants of a kernel, as for this machine and as for one with narrower vectors."""

import itertools
from collections.abc import Iterator
from random import Random
from unittest import mock

import cuda_codegen
from cuda_codegen.backends.cpu import machine

_AXES, _WIDTHS = ("x", "x", "y", "all"), (2, 4, 8, 16, 32)


def _built(
    program: cuda_codegen.Program, facts: cuda_codegen.Facts, random: Random
) -> Iterator[tuple[str, cuda_codegen.Artifact]]:
    drawn = f"simd({random.choice(_AXES)}={random.choice(_WIDTHS)})"
    for schedule in random.sample(["simd", drawn], 2):
        vectors = random.choice([machine.vector_unit(), machine.VectorUnit(8, has_masks=False)])
        try:
            with mock.patch.object(machine, "vector_unit", return_value=vectors):
                artifact = cuda_codegen.build(program, cuda_codegen.HOST, facts, schedule)
        except cuda_codegen.ScheduleError:
            continue
        yield schedule, artifact


def in_lanes(
    program: cuda_codegen.Program, facts: cuda_codegen.Facts, random: Random, most: int
) -> list[tuple[str, cuda_codegen.Artifact]]:
    return list(itertools.islice(_built(program, facts, random), most))
