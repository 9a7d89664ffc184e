"""Kernels whose threads run in the SIMD lanes of the CPU device, against NumPy and Python."""

import math

import numpy as np
import pytest
from numpy import float32, int32

from cuda_jit import cuda

rng = np.random.default_rng(0)
EVERYONE = 0xFFFFFFFF


@pytest.mark.parametrize(
    ("block", "schedule"),
    [
        ((33, 3, 2), "simd"),
        ((5, 3, 2), "simd(all=16)"),
        ((2, 12, 1), "simd(y=8)"),
        ((1, 2, 7), "simd(z=4)"),
        ((512, 2, 1), "simd(x=64)"),
    ],
)
def test_every_thread_runs_once_and_knows_its_place(run, block, schedule):
    def kernel(out):
        x, y, z = cuda.grid(3)
        out[z, y, x] += 1 + 2 * cuda.laneid + 64 * cuda.blockIdx.x + 4096 * cuda.gridDim.x

    grid = (11, 2, 2)
    out = np.zeros([g * b for g, b in zip(grid, block, strict=True)][::-1], np.int64)
    run(kernel, grid, block, out, schedule=schedule)
    z, y, x = np.indices(out.shape)
    lane = (x % block[0] + block[0] * (y % block[1] + block[1] * (z % block[2]))) % 32
    np.testing.assert_array_equal(out, 1 + 2 * lane + 64 * (x // block[0]) + 4096 * 11)


def wander(n, limit):
    total = last = 0
    for k in range(limit):
        if n == 1:
            break
        if (n + k) % 5 == 0:
            n += 1
            continue
        j = 0
        while j < n % 4:
            j += 1
            if total > 300:
                return -k - j
        last = k * 3
        total += j + 100 // n
        n = n // 2 if n % 2 == 0 else 3 * n + 1
    return total * 1000 + last


@pytest.mark.parametrize("schedule", ["simd", "simd(x=4)"])
def test_lanes_that_leave_loops_at_different_times_keep_their_values(run, schedule):
    def kernel(out, limit):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = wander(i + 1, limit)

    out = np.zeros(500, np.int64)
    run(kernel, 6, 96, out, 90, schedule=schedule)
    assert out.tolist() == [wander(i + 1, 90) for i in range(500)]


def test_idle_lanes_touch_no_memory_and_divide_by_nothing(run):
    def kernel(out, x, places, divisors):
        i = cuda.grid(1)
        if places[i] < x.size and divisors[i] != 0:
            out[i] = x[places[i]] // divisors[i] + (x[places[i]] << 33) % divisors[i]

    x, divisors = rng.integers(-(10**9), 10**9, 64, int32), rng.integers(-2, 3, 256, int32)
    places = np.where(rng.random(256) < 0.5, rng.integers(0, 64, 256), 2**45)
    out = np.full(256, 7)
    run(kernel, 2, 128, out, x, places, divisors)
    expected = [
        int(x[p]) // d + (int(x[p]) << 33) % d if p < 64 and d else 7
        for p, d in zip(places.tolist(), divisors.tolist(), strict=True)
    ]
    assert out.tolist() == expected


def test_neighbours_that_wrap_or_are_clamped(run):
    def kernel(out, x):
        i = cuda.grid(1)
        out[i - 40] = x[i - 3] + 2 * x[(i + 37) % x.size] + 4 * x[min(i + 9, x.size - 1)] + 8 * x[i & 47]

    x, out, i = rng.integers(0, 999, 192, int32), np.zeros(192, int32), np.arange(192)
    run(kernel, 3, 64, out, x)
    expected = x[i - 3] + 2 * x[(i + 37) % 192] + 4 * x[np.minimum(i + 9, 191)] + 8 * x[i & 47]
    np.testing.assert_array_equal(out[i - 40], expected)


def test_a_loop_reads_again_what_it_may_have_written(run):
    def kernel(out, same, x):
        i = cuda.grid(1)
        for k in range(300):
            out[i] = same[i] + x[i, 1] * k

    x, out = rng.integers(0, 99, (64, 3)), cuda.to_device(np.zeros(64, np.int64))
    run(kernel, 1, 64, out, out, x)
    np.testing.assert_array_equal(out.copy_to_host(), x[:, 1] * sum(range(300)))


def test_a_tiled_product_has_barriers_in_a_loop(run):
    def kernel(c, a, b):
        left, right = cuda.shared.array((8, 8), int32), cuda.shared.array((8, 8), int32)
        j, i = cuda.grid(2)
        x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, 0
        for start in range(0, a.shape[1], 8):
            left[y, x], right[y, x] = a[i, start + x], b[start + y, j]
            cuda.syncthreads()
            for k in range(8):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        c[i, j] = total

    a, b = rng.integers(0, 99, (16, 40), int32), rng.integers(0, 99, (40, 24), int32)
    c = np.zeros((16, 24), np.int64)
    run(kernel, (3, 2), (8, 8), c, a, b)
    np.testing.assert_array_equal(c, a @ b)


def test_barriers_count_only_the_threads_that_have_not_ended(run):
    def kernel(out, x):
        t, own = cuda.threadIdx.x, cuda.local.array(3, int32)
        if t >= x.size:
            return
        for k in range(3):
            own[k] = x[t] + k
        count = cuda.syncthreads_count(x[t] > 4)
        every, some = cuda.syncthreads_and(x[t] >= 0), cuda.syncthreads_or(x[t] > 9)
        out[t] = count * 1000 + every * 200 + some * 100 + own[x[t] % 3]

    x, out = rng.integers(0, 10, 75, int32), np.zeros(75, int32)
    run(kernel, 1, 160, out, x)
    np.testing.assert_array_equal(out, (x > 4).sum() * 1000 + 200 + x + x % 3)


def test_a_warp_shuffles_votes_and_stays_in_step_through_shared_memory(run):
    def kernel(out, x):
        partial, t = cuda.shared.array(64, int32), cuda.threadIdx.x
        partial[t] = value = x[t]
        out[0, t] = cuda.shfl_xor_sync(EVERYONE, value, 5) + 100 * cuda.shfl_up_sync(EVERYONE, value, 3)
        out[1, t] = cuda.ballot_sync(EVERYONE, value > 4) & 0xFFFF
        cuda.syncthreads()
        for step in (32, 16, 8, 4, 2, 1):
            if t < step:
                partial[t] += partial[t + step]
            cuda.syncwarp()
        if t == 0:
            out[2, 0] = partial[0]

    x, out, t = rng.integers(0, 10, 64, int32), np.zeros((3, 64), np.int64), np.arange(64)
    run(kernel, 1, 64, out, x)
    np.testing.assert_array_equal(out[0], x[t ^ 5] + 100 * x[np.where(t % 32 < 3, t, t - 3)])
    votes = ((x.reshape(2, 32)[:, :16] > 4) << np.arange(16)).sum(1)
    np.testing.assert_array_equal(out[1], votes.repeat(32))
    assert out[2, 0] == x.sum()


def test_atomics_and_library_calls_run_for_each_active_lane(run):
    def kernel(bins, kept, roots, x):
        i = cuda.grid(1)
        if x[i] > 0.3:
            kept[cuda.atomic.add(bins, 8, 1)] = i
            cuda.atomic.add(bins, int(x[i] * 8), 1)
            roots[i] = math.erf(x[i])

    x = rng.random(256, float32)
    bins, kept, roots, chosen = np.zeros(9, int32), np.zeros(256, int32), np.zeros(256, float32), x > 0.3
    run(kernel, 2, 128, bins, kept, roots, x)
    assert bins.tolist() == [*np.bincount((x[chosen] * 8).astype(int), minlength=8), chosen.sum()]
    assert sorted(kept[: bins[8]]) == np.flatnonzero(chosen).tolist()
    np.testing.assert_allclose(roots, chosen * [math.erf(each) for each in x], rtol=1e-6)


def takes_turns(out):
    while cuda.atomic.add(out, 0, 0) != 63 - cuda.threadIdx.x:
        pass
    cuda.atomic.add(out, 0, 1)


def meets_in_two_places(out):
    if cuda.threadIdx.x % 2:
        out[1] = 1
        cuda.syncwarp()
    else:
        cuda.syncwarp()
    cuda.atomic.add(out, 0, 1 if cuda.threadIdx.x % 2 else out[1])


@pytest.mark.parametrize("function", [takes_turns, meets_in_two_places])
def test_threads_that_wait_for_one_another_apart_stay_scalar(run, function):
    out = np.zeros(2, int32)
    run(function, 1, 64, out, applies=False)
    assert out[0] == 64


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_are_accurate_and_have_the_same_bits_in_lanes(run, dtype):
    def kernel(out, x, y):
        i = cuda.grid(1)
        if i < x.size:
            out[0, i], out[1, i], out[2, i] = math.exp(x[i]), math.log(x[i]), math.tanh(x[i])
            out[3, i], out[4, i], out[5, i] = math.sin(x[i]), math.cos(x[i]), math.pow(x[i], y[i])

    spans = [rng.uniform(-size, size, 2000) for size in (1, 110, 760, 2e5, 2e6)]
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, np.finfo(dtype).smallest_subnormal]
    x = np.concatenate([*spans, np.arange(2000) * 31 * np.pi / 2, special]).astype(dtype)
    x = np.concatenate([x, np.frombuffer(rng.bytes(16000), dtype)])
    y = rng.uniform(-9, 9, x.size).round(1).astype(dtype)
    scalar, in_lanes = np.zeros((2, 6, x.size), dtype)
    run(kernel, x.size // 128 + 1, 128, scalar, x, y, schedule="off")
    run(kernel, x.size // 128 + 1, 128, in_lanes, x, y)
    np.testing.assert_array_equal(in_lanes, scalar)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        expected = np.array([f(wide) for f in (np.exp, np.log, np.tanh, np.sin, np.cos)] + [wide**y], dtype)
    limits = np.finfo(dtype)
    np.testing.assert_allclose(scalar, expected, rtol=5 * limits.eps, atol=2 * limits.smallest_subnormal)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(scalar[numbers]), np.signbit(expected[numbers]))
