"""Barriers, shared memory and warps, with the adjoints under the race checker."""

import math

import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda

ALL = 0xFFFFFFFF


def block_product(out, x):
    partial, t = cuda.shared.array(16, np.float64), cuda.threadIdx.x
    partial[t] = x[cuda.grid(1)]
    half = 8
    while half:
        cuda.syncthreads()
        if t < half:
            partial[t] *= partial[t + half]
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = partial[0]


def leaving_threads(out, x):
    """Each thread leaves a value behind, and the barriers do not wait for those that have left."""
    values, t = cuda.shared.array(16, np.float64), cuda.threadIdx.x
    values[t] = x[cuda.grid(1)]
    for half in (8, 4, 2, 1):
        if t >= half:
            return
        cuda.syncthreads()
        values[t] *= values[t + half]
    out[cuda.blockIdx.x] = values[0]


def dynamic_memory(out, x):
    values, t = cuda.shared.array(0, np.float64), cuda.threadIdx.x
    fixed = cuda.shared.array(1, np.float64)
    values[t] = x[cuda.grid(1)]
    if t == 0:
        fixed[0] = 0
    cuda.syncthreads()
    cuda.atomic.add(fixed, 0, values[len(values) - 1 - t] * values[t - 1])
    cuda.syncthreads()
    out[cuda.blockIdx.x] = math.sin(fixed[0])


def until_all_agree(out, x):
    value = x[cuda.grid(1)]
    while cuda.syncthreads_or(value > 0.2):
        value *= math.cos(value) / 2
    cuda.atomic.add(out, cuda.blockIdx.x, value)


def grid_barrier(out, x):
    i, grid = cuda.grid(1), cuda.cg.this_grid()
    for _ in range(2):
        other = x[i - 17]
        grid.sync()
        x[i] *= other
        grid.sync()
    cuda.atomic.add(out, i % 3, x[i])


@pytest.mark.parametrize(
    "function", [block_product, leaving_threads, dynamic_memory, until_all_agree, grid_barrier]
)
def test_barriers(function, check, rng, checked):
    check(cuda.jit(function)[3, 16, 0, 128], 3, rng.uniform(0.5, 1.5, 48))


def test_a_tiled_product(check, rng, checked):
    @cuda.jit
    def product(c, a, b):
        left, right = cuda.shared.array((4, 4), np.float64), cuda.shared.array((4, 4), np.float64)
        (j, i), x, y, total = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y, 0.0
        for start in range(0, len(b), 4):
            left[y, x], right[y, x] = a[i, start + x], b[start + y, j]
            cuda.syncthreads()
            for k in range(4):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        c[i, j] = total

    check(product[(2, 1), (4, 4)], (4, 8), rng.normal(size=(4, 12)), rng.normal(size=(12, 8)))


def shuffles(out, x):
    i, lane = cuda.grid(1), cuda.laneid
    value = x[i] * cuda.shfl_up_sync(ALL, x[i], 3)
    value *= cuda.shfl_xor_sync(ALL, value, 5) + cuda.shfl_sync(ALL, value, 2)
    value += cuda.shfl_sync(ALL, value, lane * lane % 8) ** 2
    other = cuda.shfl_down_sync(ALL, value, 1)
    out[i] = value * other if i < len(x) - 1 else value


def leaving_lanes(out, x):
    i, value = cuda.grid(1), x[cuda.grid(1)]
    value *= cuda.shfl_xor_sync(ALL, value, 4)
    for turn in range(3):
        if cuda.laneid >= 16 >> turn:
            out[i] = value
            return
        value = math.sin(value) * cuda.shfl_xor_sync(ALL, value, 1)
    out[i] = value


@pytest.mark.parametrize("function", [shuffles, leaving_lanes])
def test_shuffles(function, check, rng, checked):
    check(cuda.jit(function)[1, 40], 40, rng.uniform(0.5, 1, 40))


def test_lanes_that_stay_in_step_with_no_barrier(check, rng):
    @cuda.jit
    def reduce(out, x):
        partial, t = cuda.shared.array(48, np.float64), cuda.threadIdx.x
        partial[t] = x[t]
        if t < 16:
            partial[32 + t] = 1
        for half in (16, 8, 4, 2, 1):
            partial[t] *= partial[t + half]
        if t == 0:
            out[0] = partial[0]

    if cuda.get_current_device().is_cpu:  # a GPU promises no such thing
        check(reduce[1, 32], 1, rng.uniform(0.8, 1.2, 32))


@pytest.mark.parametrize("count", [20, 70])
def test_sums_within_warps(check, rng, in_warps, checked, count):
    @cuda.jit
    def pull(force, place, softening):
        i = cuda.grid(1)
        if i >= len(place):
            return
        for repeat in range(2):
            fx = fy = 0.0
            for j in range(repeat, len(place)):
                if j != i:
                    dx, dy = place[j, 0] - place[i, 0], place[j, 1] - place[i, 1]
                    weight = 1 / (dx * dx + dy * dy + softening[0])
                    fx, fy = fx + weight * dx, fy + weight * dy
            force[i, repeat] = fx * fy

    check(pull[2, 64], (count, 2), rng.random((count, 2)), np.array([0.3]))


def warp_collectives(out, x):
    i = cuda.grid(1)
    total, single = cuda.warp.sum((x[i] ** 2, np.float32(1)))
    out[i] = cuda.warp.scan(x[i], lambda a, b: a * b) * cuda.warp.max(x[i]) / total * single


def block_collectives(out, x):
    i = cuda.grid(1)
    for _ in range(2):
        weight = math.exp(x[i] - cuda.block.max(x[i]))
        x[i] = weight / cuda.block.sum(weight) + cuda.block.broadcast(x[i], 3)
    out[i] = cuda.block.scan(x[i], exclusive=True) * cuda.block.min((x[i], i))[0]


def block_sort(out, x):
    values = cuda.shared.array(40, np.float64)
    values[cuda.threadIdx.x] = x[cuda.grid(1)]
    cuda.block.sort(values)
    out[cuda.grid(1)] = values[cuda.threadIdx.x] ** 2


@pytest.mark.parametrize("function", [warp_collectives, block_collectives, block_sort])
def test_collectives(function, check, rng, checked):
    check(cuda.jit(function)[2, 40], 80, rng.uniform(0.8, 1.2, 80))


@pytest.mark.parametrize("is_butterfly", [False, True])
def test_a_shuffle_may_read_a_lane_that_has_left(is_butterfly, checked, check, rng):
    @cuda.jit
    def square_another(out, x):
        t = cuda.threadIdx.x
        if t % 4 == 0:
            return
        other = cuda.shfl_xor_sync(ALL, x[t], 1) if is_butterfly else cuda.shfl_sync(ALL, x[t], t // 3)
        if (t ^ 1 if is_butterfly else t // 3) % 4:
            out[t] = other * other

    check(square_another[1, 32], 32, rng.uniform(-1, 1, 32))


def test_each_thread_keeps_what_a_loop_with_barriers_stores(check, rng):
    """Not under the checker, whose calls change where the CPU device keeps a thread's local memory."""

    @cuda.jit
    def mix(out, x):
        common, t = cuda.shared.array(8, np.float64), cuda.threadIdx.x
        value = x[t]
        for _ in range(4, 0, -1):
            common[t] = math.log(2 + math.cos(t))
            cuda.syncthreads()
            value = math.sin(value * common[7 - t] + common[0])
            cuda.syncthreads()
        cuda.atomic.add(out, 0, value)

    check(mix[1, 8], 1, rng.uniform(-1, 1, 8))


def test_the_greatest_float32_of_a_warp(gradient_of):
    @cuda.jit
    def greatest(out, x):
        out[cuda.laneid] = cuda.warp.max(x[cuda.laneid])

    assert gradient_of(greatest[1, 4], np.array([1, 5, -7, 2], np.float32)).tolist() == [0, 4, 0, 0]


def test_adjoints_assemble_for_every_architecture(in_warps, gradient_of, monkeypatch):
    @cuda.jit(cache=False)
    def everything(out, x):
        t, halves, total = cuda.threadIdx.x, cuda.shared.array(32, np.float16), np.float32(0)
        for j in range(len(x)):
            total += np.float32(1) / math.sqrt(x[j] + x[t])
        halves[31 - t] = x[t]
        cuda.syncthreads()
        if t >= 16:
            return
        cuda.syncthreads()
        out[t] = halves[t] * total * cuda.shfl_down_sync(ALL, x[t], 1)

    programs, build = [], cuda_codegen.build
    monkeypatch.setattr(cuda_codegen, "build", lambda *given: programs.append(given[0]) or build(*given))
    assert gradient_of(everything[1, 32], np.ones(32, np.float32)).any()
    assert all(name in programs[-1].ssa for name in ("meet_or", "nearly_div", "nearly_sqrt", "warp_active"))
    for target in ("sm_75", "sm_90", "sm_120"):
        assert build(programs[-1], target, {}).image
