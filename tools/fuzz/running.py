"""Compiles a case, and runs its variants on the device."""

import cmath
import linecache
import math
import os
import zlib
from typing import Any, cast
from unittest import mock

import numpy as np

import cuda_codegen
from cuda_dispatch import Array, Launcher, Overload
from cuda_jit import cuda, runtime
from cuda_jit.kernel.dispatcher import CUDADispatcher

from .case import TYPES, Case, Launch, View

Memory = dict[str, bytes]
Arguments = tuple[Array | np.generic, ...]
_ALIGNMENT = 16  # of each buffer


def executed(source: str, names: dict[str, object]) -> dict[str, Any]:
    """The globals that a source leaves. `linecache` and `inspect` can read it, as if it were a file."""
    filename = f"<generated {zlib.crc32(source.encode()):08x}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), names)
    return names


def define(case: Case) -> CUDADispatcher:
    names: dict[str, object] = {"__name__": "generated", "cuda": cuda, "math": math, "cmath": cmath, "np": np}
    names |= {name: getattr(cuda if name == "bfloat16" else np, name) for name in TYPES}
    names.update(case.tables)
    names.update(case.record_types)
    return cast(CUDADispatcher, executed(case.source, names)["kernel"])


class Arena:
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

    def run(self, overload: Overload, launcher: Launcher) -> Memory | None:
        """What a variant leaves, unless the launch breaks its facts."""
        self._device.copy_to_device(self._before)
        if not overload.try_launch(launcher, self.arguments):
            return None
        after = self._device.copy_to_host().tobytes()
        return {name: after[place] for name, place in self._places.items()}


def program_of(kernel: CUDADispatcher, arguments: Arguments, front_end: str) -> cuda_codegen.Program:
    """Our front end is held to take the kernel: a decline is an error."""
    with mock.patch.dict(os.environ, CUDA_JIT_FRONTEND=front_end):
        (compiled,) = cuda.jit(kernel.py_func).specialize(*arguments).overloads.values()
    return cast(cuda_codegen.Program, compiled.program)


def _overload(program: cuda_codegen.Program) -> Overload:
    return Overload(program.parameters, program.cooperative, runtime.launch_context().device)


def measures_of(
    program: cuda_codegen.Program, launcher: Launcher, arguments: Arguments
) -> cuda_codegen.Facts:
    """Overlap counts only for arrays that are written, and one front end may drop a dead store."""
    measures = _overload(program).measure(launcher, arguments)
    return {name: (value, value) for name, value in measures.items()}


def target() -> str:
    device = runtime.launch_context().device
    return cuda_codegen.HOST if device.is_cpu else cuda_codegen.architecture(device.compute_capability)


def loaded(
    program: cuda_codegen.Program, artifact: cuda_codegen.Artifact, facts: cuda_codegen.Facts
) -> Overload:
    function = runtime.launch_context().load_module(artifact.image).get_function(program.entry)
    overload = _overload(program)
    overload.reserve_shared(function, artifact.manifest.get("reserved_shared", 0))
    overload.add_variant(function, facts, launch=artifact.manifest["launch"])
    return overload
