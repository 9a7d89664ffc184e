"""Runs the variants of a kernel on the device, and compares them with the reference and with each other."""

import cmath
import linecache
import math
import zlib
from collections.abc import Callable
from typing import cast

import numpy as np

import cuda_codegen
from cuda_codegen.passes import merge_blocks
from cuda_dispatch import Array, Launcher, Overload
from cuda_jit import cuda, runtime
from cuda_jit.kernel.dispatcher import CUDADispatcher

from . import reference
from .case import TYPES, Case, Failure, Launch, View

Memory = dict[str, bytes]
_ALIGNMENT = 16  # of each buffer
_VARIANTS = ("general", "first", "hot")


def merge_small_launches() -> None:
    """The reference is too slow for launches of the size at which blocks are usually merged."""
    merge_blocks.FEWEST_THREADS = 0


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
                return Failure(
                    "variants differ", f"the general and {variant} variants round {name} differently"
                )
    return None


def _variants(
    kernel: CUDADispatcher, launcher: Launcher, arena: _Arena, assemble_for: str | None
) -> dict[str, Overload]:
    """An overload for each variant, with the facts of this arena's launch."""
    context = runtime.launch_context()
    device = context.device
    (compiled,) = kernel.specialize(*arena.arguments).overloads.values()
    program = compiled.program
    overloads = {variant: Overload(program.parameters, program.cooperative, device) for variant in _VARIANTS}
    seen = {name: (n, n) for name, n in overloads["general"].measure(launcher, arena.arguments).items()}
    target = cuda_codegen.HOST if device.is_cpu else cuda_codegen.architecture(device.compute_capability)
    all_facts = [{}, cuda_codegen.first_facts(program, seen), cuda_codegen.hot_facts(program, seen)]
    for overload, facts in zip(overloads.values(), all_facts, strict=True):
        artifact = cuda_codegen.build(program, target, facts)
        function = context.load_module(artifact.image).get_function(program.entry)
        overload.add_variant(function, facts, grid_x=artifact.manifest["grid_x"])
        if assemble_for:
            cuda_codegen.build(program, assemble_for, facts)
    return overloads


def compare(
    case: Case,
    expected: list[reference.Outcome],
    assemble_for: str | None,
    before_launching: Callable[[], None],
) -> Failure | None:
    """With `assemble_for`, also has libNVVM and ptxas compile each variant for that architecture."""
    kernel, arenas = define(case), [_Arena(launch) for launch in case.launches]
    launcher = kernel[case.launches[0].grid, case.launches[0].block]
    overloads = _variants(kernel, launcher, arenas[0], assemble_for)
    before_launching()
    for number, (arena, outcome) in enumerate(zip(arenas, expected, strict=True)):
        results = arena.run(overloads, launcher)
        if number == 0 and len(results) < len(overloads):
            return Failure("launch refused", f"only {list(results)} admit the launch that gave their facts")
        if failure := _difference(outcome.buffers, results):
            return failure._replace(detail=f"launch {number}, {failure.detail}")
    return None
