"""Every step of a schedule assembles for every architecture."""

import math

import numpy as np
import pytest

import cuda_codegen
from cuda_codegen.variants import schedule as schedules
from cuda_dispatch import Overload
from cuda_jit import cuda, runtime


def forces(out, x, counts):
    i, total = cuda.grid(1), np.float32(0)
    for k in range(x.shape[1]):
        total += x[0, k] / math.sqrt(x[1, k] + out[i])
    out[i] = total


def pairs(out, x, counts):
    i, total = cuda.grid(1), 0.0
    for k in range(i + 1, x.shape[1]):
        total += x[i, k]
        total += 1 / math.sqrt(np.float64(x[k, i]))
    out[i] = total


def tally(out, x, counts):
    i = cuda.grid(1)
    cuda.atomic.add(counts[0], int(x[i, 0]), 1)
    if x[i, 1] > 0:
        cuda.atomic.add(out, 0, x[i, 2])
        cuda.atomic.add(out, 0, x[i, 3])


def keep(out, x, counts):
    i = cuda.grid(1)
    if x[i, 0] > 0:
        out[cuda.atomic.add(counts, (0, 0), i)] = x[i, 0]


def rows(out, x, counts):
    i, top, best, total = cuda.grid(1), np.float32(0), 0, 0.0
    for k in range(x.shape[1]):
        if x[i, k] > top:
            top, best = x[i, k], k
    for k in range(x.shape[1]):
        total += x[i, k]
        counts[i, k] = best
    out[i] = total


def weights(out, x, counts):
    i, top = cuda.grid(1), np.float32(0)
    for j in range(x.shape[0]):
        total = np.float32(0)
        for k in range(x.shape[1]):
            total += x[i, k] * x[j, k]
        top = max(top, total)
    out[i] = top


def mirror(out, x, counts):
    tile, t = cuda.shared.array(8, np.float32), cuda.threadIdx.x
    tile[t] = out[cuda.grid(1)]
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[7 - t]


def bump(out, x, counts):
    out[cuda.grid(1)] += 1


SCHEDULES = {
    forces: "remap(x=32) coarsen(x=2) stage(depth=8) unroll(by=2) speculate fit(blocks=2)",
    pairs: "pad remap(x=32) unroll(by=2) speculate(widen=2)",
    tally: "remap(x=64) privatize(blocks=2,copies=2,kb=64)",
    keep: "remap(x=64) gather",
    rows: "remap(x=4) split-rows(threads=16,run=2,each=2)",
    weights: "remap(x=32) jam(by=2)",
    mirror: "merge(x=2)",
    bump: "merge-blocks",
}


@pytest.mark.parametrize("function", SCHEDULES, ids=lambda function: function.__name__)
def test_a_schedule_assembles(function, targets):
    arrays = np.zeros(64, np.float32), np.zeros((64, 64), np.float32), np.zeros((64, 64), np.int64)
    arguments, kernel = tuple(map(cuda.to_device, arrays)), cuda.jit(function)
    (compiled,) = kernel.specialize(*arguments).overloads.values()
    program = compiled.program
    overload = Overload(program.parameters, program.cooperative, runtime.launch_context().device)
    seen = {name: (value, value) for name, value in overload.measure(kernel[8, 8], arguments).items()}
    for target in targets:
        artifact = cuda_codegen.build(
            program, target, cuda_codegen.hot_facts(program, seen), SCHEDULES[function]
        )
        assert artifact.image.startswith(b"\x7fELF")
        assert artifact.manifest["launch"]


def test_no_step_is_left_out():
    used = {name for text in SCHEDULES.values() for name in schedules.steps_of(text)}
    only_on_the_cpu_device = {"simd"}
    assert used | only_on_the_cpu_device == schedules._AMOUNTS.keys()
