"""Runs the variants of a kernel on the device, and compares them with the reference and with each other."""

import cmath
import linecache
import math
import os
import zlib
from collections.abc import Callable
from typing import cast
from unittest import mock

import numpy as np

import cuda_codegen
from cuda_codegen.passes import split
from cuda_dispatch import Array, Launcher, Overload
from cuda_jit import cuda, runtime
from cuda_jit.kernel.dispatcher import CUDADispatcher

from . import reference
from .case import TYPES, Case, Checks, Failure, Launch, View

Memory = dict[str, bytes]
_ALIGNMENT = 16  # of each buffer
_NUMBAS = "Numba's"  # the first variant, by way of the other front end


def lower_thresholds() -> None:
    """The reference is too slow for the sizes at which kernels are usually split."""
    split.HUGE, split.PIECE = 150, 20


def define(case: Case) -> CUDADispatcher:
    """The kernel, with a source that `linecache` and `inspect` can read."""
    filename = f"<generated {zlib.crc32(case.source.encode()):08x}>"
    linecache.cache[filename] = (len(case.source), None, case.source.splitlines(keepends=True), filename)
    names: dict[str, object] = {"__name__": "generated", "cuda": cuda, "math": math, "cmath": cmath}
    names |= {name: getattr(cuda if name == "bfloat16" else np, name) for name in TYPES}
    names.update(case.tables)
    names.update(case.record_types)
    exec(compile(case.source, filename, "exec"), names)
    return cast(CUDADispatcher, names["kernel"])


class _Arena:
    """All the buffers of a launch in one allocation, so that a run costs one copy each way."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._places: dict[str, slice] = {}
        contents = b""
        for name, data in launch.buffers.items():
            self._places[name] = slice(len(contents), len(contents) + data.nbytes)
            contents += data.tobytes() + bytes(-data.nbytes % _ALIGNMENT)
        self._before = np.frombuffer(contents, np.uint8)
        self._device = cuda.to_device(self._before)
        self.arguments = tuple(map(self._argument, launch.arguments.values()))

    def _argument(self, value: View | np.generic) -> Array | np.generic:
        if not isinstance(value, View):
            return value
        dtype = self._launch.buffers[value.buffer].dtype
        pointer = self._device.pointer + self._places[value.buffer].start + value.offset * dtype.itemsize
        strides = tuple(stride * dtype.itemsize for stride in value.strides)
        return Array(pointer, value.shape, strides, dtype, self._device.device_id)

    def run(self, overloads: dict[str, Overload], launcher: Launcher) -> dict[str, Memory]:
        """What each variant leaves, but for those whose facts the launch breaks."""
        results = {}
        for variant, overload in overloads.items():
            self._device.copy_to_device(self._before)
            if overload.try_launch(launcher, self.arguments):
                after = self._device.copy_to_host().tobytes()
                results[variant] = {name: after[place] for name, place in self._places.items()}
        return results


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


def _program(kernel: CUDADispatcher, arena: _Arena, front_end: str) -> cuda_codegen.Program:
    """Our front end is held to take the kernel: a decline is an error."""
    with mock.patch.dict(os.environ, CUDA_JIT_FRONTEND=front_end):
        (compiled,) = cuda.jit(kernel.py_func).specialize(*arena.arguments).overloads.values()
    return cast(cuda_codegen.Program, compiled.program)


def _variants(
    kernel: CUDADispatcher, launcher: Launcher, arena: _Arena, checks: Checks
) -> dict[str, Overload]:
    """An overload for each variant, with the facts of this arena's launch."""
    context = runtime.launch_context()
    device = context.device
    program = _program(kernel, arena, "numba" if checks.front_end == "numba" else "own")

    def seen(program: cuda_codegen.Program) -> cuda_codegen.Facts:
        """Overlap counts only for arrays that are written, and one front end may drop a dead store."""
        overload = Overload(program.parameters, program.cooperative, device)
        return {name: (value, value) for name, value in overload.measure(launcher, arena.arguments).items()}

    wanted: dict[str, tuple[cuda_codegen.Program, cuda_codegen.Facts]] = {
        "general": (program, {}),
        "first": (program, cuda_codegen.first_facts(program, seen(program))),
        "hot": (program, cuda_codegen.hot_facts(program, seen(program))),
    }
    if checks.front_end == "both":
        other = _program(kernel, arena, "numba")
        wanted[_NUMBAS] = other, cuda_codegen.first_facts(other, seen(other))
    target = cuda_codegen.HOST if device.is_cpu else cuda_codegen.architecture(device.compute_capability)
    overloads = {}
    for variant, (program, facts) in wanted.items():
        artifact = cuda_codegen.build(program, target, facts)
        function = context.load_module(artifact.image).get_function(program.entry)
        overloads[variant] = Overload(program.parameters, program.cooperative, device)
        overloads[variant].add_variant(function, facts)
        if checks.assemble_for:
            cuda_codegen.build(program, checks.assemble_for, facts)
    return overloads


def compare(
    case: Case,
    expected: list[reference.Outcome],
    checks: Checks,
    before_launching: Callable[[], None],
) -> Failure | None:
    kernel, arenas = define(case), [_Arena(launch) for launch in case.launches]
    launcher = kernel[case.launches[0].grid, case.launches[0].block]
    overloads = _variants(kernel, launcher, arenas[0], checks)
    before_launching()
    for number, (arena, outcome) in enumerate(zip(arenas, expected, strict=True)):
        results = arena.run(overloads, launcher)
        if number == 0 and len(results) < len(overloads):
            return Failure("launch refused", f"only {list(results)} admit the launch that gave their facts")
        if failure := _difference(outcome.buffers, results):
            return failure._replace(detail=f"launch {number}, {failure.detail}")
    return None
