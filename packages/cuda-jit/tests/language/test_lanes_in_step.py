"""Kernels that leave out `syncwarp`. They mostly work on a GPU, but only the CPU device can promise it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_codegen.backends.cpu.lockstep import take_turns
from cuda_codegen.pipeline.building import flattened
from cuda_jit import cuda

X = np.arange(1, 33) ** 2


def reverse(out, x):
    s, t = cuda.shared.array(32, np.int64), cuda.threadIdx.x
    s[t] = x[t]
    out[t] = s[31 - t]


def transpose(out, x):
    s, t = cuda.shared.array((32, 32), np.int64), cuda.threadIdx.x
    for j in range(32):
        s[t, j] = x[t] * j
    out[t] = 0
    for j in range(32):
        out[t] += s[j, t]


def scan(out, x):
    s, t, step = cuda.shared.array(0, np.int64), cuda.threadIdx.x, 1
    s[t] = x[t]
    while step < 32:
        if t >= step:
            s[t] += s[t - step]
        step *= 2
    out[t] = s[t]


def sum_into_the_last(out, x):
    s, t, step = cuda.shared.array(32, np.int64), cuda.threadIdx.x, 16
    s[t] = x[t]
    while True:
        if t >= 32 - step:
            s[t] += s[t - step]
        if step == 1:
            break
        step //= 2
    out[t] = s[31]


def atomics_and_a_shuffle(out, x):
    s, t = cuda.shared.array(32, np.int64), cuda.threadIdx.x
    s[t] = 0
    cuda.syncthreads()
    cuda.atomic.add(s, t % 2, x[t])
    out[t] = cuda.shfl_xor_sync(0xFFFFFFFF, s[(t + 2) % 2], 1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (reverse, X[::-1]),
        (transpose, X.sum() * np.arange(32)),
        (scan, X.cumsum()),
        (sum_into_the_last, [X.sum()] * 32),
        (atomics_and_a_shuffle, [X[1::2].sum(), X[::2].sum()] * 16),
    ],
)
@pytest.mark.parametrize("mode", ["0", "always"])
def test_a_lane_sees_what_the_others_wrote_before(function, expected, mode, monkeypatch):
    if not cuda.get_current_device().is_cpu:
        pytest.skip("CUDA leaves the result undefined")
    monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", mode)
    cuda.jit(function)[1, 32, 0, 256](out := np.zeros(32, np.int64), X)
    assert_array_equal(out, expected)


@pytest.mark.parametrize("index", [lambda t, i: 4 * t + i, lambda t, i: 32 * i + t])
def test_scratch_space_of_each_lane_takes_no_turns(index):
    at = cuda.jit(device=True)(index)

    @cuda.jit
    def kernel(out):
        flat, rows = cuda.shared.array(128, np.int64), cuda.shared.array((32, 4), np.int64)
        t = cuda.threadIdx.x
        for i in range(4):
            flat[at(t, i)] = rows[t][i] = t + i
        for i in range(1, 4):
            flat[at(t, i)] += flat[at(t, i - 1)] + rows[t, i - 1]
            out[t] = flat[at(t, i)]

    kernel[1, 32](out := np.zeros(32, np.int64))
    assert_array_equal(out, 7 * np.arange(32) + 9)
    (overload,) = kernel.overloads.values()
    take_turns(module := flattened(overload.program).copy())
    assert ("turn",) not in [op.primitive for op in module.ops()]
