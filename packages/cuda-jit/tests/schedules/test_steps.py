"""Textbook kernels at ragged sizes, with each step forced, against NumPy."""

import math
import re

import numpy as np
import pytest
from numpy import float32, int32
from numpy.testing import assert_array_equal

import cuda_codegen
from cuda_jit import cuda, runtime

random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype(float32)


def in_order(terms):
    return np.cumsum(terms, -1, terms.dtype)[..., -1]


def require_result(launch, schedules, expected, proposed, prepare=np.asarray):
    """The first also runs without the checker. The compiler must itself offer the steps in `proposed`."""
    for number, schedule in enumerate(schedules):
        for watched in (True, False) if number == 0 else (True,):
            assert_array_equal(prepare(launch.run(schedule, watched)[0]), expected, schedule)
    offered = launch.proposal().schedules
    assert any(all(step in each for step in proposed.split()) for each in offered), offered


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float64", "complex64"])
def test_elementwise_in_a_grid_stride_loop(launch, dtype):
    def double(out, x):
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[i] = x[i] + x[i]

    x = random.integers(0, 100, 1003).astype(dtype)
    require_result(launch(double, 2, 24, 0 * x, x), ["remap(x=32) coarsen(x=16)"], 2 * x, "remap")


def test_wide_accesses_reach_the_ptx(launch):
    def copy(out, x):
        out[cuda.grid(1)] = x[cuda.grid(1)]

    job = launch(copy, 4, 64, floats(256), floats(256))
    ptx = cuda_codegen.ptx_text(job.program, "sm_90", job.facts, "remap(x=32) coarsen(x=4)")
    assert "ld.global.nc.v4" in ptx and "st.global.v4" in ptx


def test_no_store_is_invented(launch):
    """Something else may be using the items that a kernel leaves alone."""

    def count(out, x):
        i = cuda.grid(1)
        for k in range(x.shape[1]):
            if x[i, k] > 100:
                out[i] += 1

    job = launch(count, 2, 32, floats(64), floats(64, 40))
    ptx = cuda_codegen.ptx_text(job.program, "sm_90", job.facts, "remap(x=32)")
    *_, last_test, store = re.findall(r"setp\.\w+\.\w+|st\.global", ptx)
    assert ptx.count("st.global") == 1 and store == "st.global"
    assert re.fullmatch(r"setp\.(eq|ne)\.[bs]32", last_test)


def test_a_masked_lane_shifts_by_no_more_than_the_bits(launch):
    def look_up(out, table, counts):
        i = cuda.grid(1)
        count = int(counts[i]) + 8
        if count < 16:
            out[i] = table[65535 >> count]

    counts, table = np.resize(np.uint8([0, 7, 56, 4, 120]), 64), floats(256)
    expected = np.where(counts < 8, table[255 >> counts.clip(0, 7)], 0)
    require_result(
        launch(look_up, 2, 32, 0 * expected, table, counts), ["remap(x=8) coarsen(x=4)"], expected, "remap"
    )


def test_a_stencil_through_a_device_function(launch):
    @cuda.jit(device=True)
    def beside(row, j):
        if j == len(row) - 1:
            return row[j - 1], float32(0)
        return row[j - 1], row[j + 1]

    def smooth(out, x):
        i, j = cuda.grid(2)
        if i < 1 or i >= x.shape[0] or j >= x.shape[1]:
            return
        left, right = beside(x[i], j)
        out[i, j] = left + right + x[i - 1, j]

    x = floats(37, 44)
    expected = np.roll(x, 1, 1) + np.pad(x[:, 1:], ((0, 0), (0, 1))) + np.roll(x, 1, 0)
    expected[0] = 0
    schedules = ["remap(y=8,x=4) coarsen(y=4,x=2)", "remap(x=3,y=5) coarsen(y=3)"]
    require_result(launch(smooth, (5, 6), (8, 8), 0 * x, x), schedules, expected, "coarsen")


def test_a_transpose_by_a_flat_index(launch):
    def transpose(out, x):
        i, j = divmod(cuda.grid(1), x.shape[1])
        if i < x.shape[0]:
            out[j, i] = x[i, j]

    x = floats(36, 52)
    job = launch(transpose, 15, 128, np.zeros((52, 36), float32), x)
    require_result(job, ["remap(x0=8,x1=4) coarsen(x0=4,x1=4)"], x.T, "x0= x1= coarsen")


@pytest.mark.parametrize("divisor", [0, -3, 64, 2**31 - 1, 2**40])
def test_a_position_divided_by_what_splits_no_axis(launch, divisor):
    def divide(out, by):
        i = cuda.grid(1)
        out[i, 0], out[i, 1] = divmod(i, by)

    with np.errstate(divide="ignore"):
        expected = np.stack(np.divmod(np.arange(64), divisor), 1)
    assert_array_equal(
        launch(divide, 2, 32, 0 * expected, divisor).run("remap(x=8) coarsen(x=2)")[0], expected
    )


def test_a_nest_of_loops_that_only_count_is_not_written_out(launch):
    def count(out):
        total = 0
        for a in range(30):
            for b in range(30):
                for c in range(30):
                    for d in range(30):
                        total += a + b + c + d
        out[cuda.grid(1)] = total

    job = launch(count, 1, 4, np.zeros(4, np.int64))
    require_result(job, ["remap(x=2) coarsen(x=2)"], [58 * 30**4] * 4, "remap")


def test_a_product_with_a_float64_sum(launch):
    def multiply(out, a, b):
        i, j = cuda.grid(2)
        if i < out.shape[0] and j < out.shape[1]:
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total

    a, b = floats(35, 44), floats(44, 28)
    expected = in_order((a[:, None, :] * b.T).astype(np.float64))
    schedules = ["remap(y=4,x=8) coarsen(y=4,x=2) stage(depth=8) unroll(by=2) fit(blocks=2)"]
    require_result(launch(multiply, (5, 4), (8, 8), 0 * expected, a, b), schedules, expected, "stage")

    a[3, 5], a[4, 9], a[4, 10], a[5], a[6], a[7] = np.nan, np.inf, -np.inf, 1e-41, -0.0, 3e38
    with np.errstate(all="ignore"):
        expected = in_order((a[:, None, :] * b.T).astype(np.float64))
    schedules = [f"{schedules[0]} speculate(widen={every})" for every in (1, 2, 3)]
    job = launch(multiply, (5, 4), (8, 8), np.zeros_like(expected), a, b)
    require_result(job, schedules, expected, "widen")


@pytest.mark.parametrize("kind", [np.complex64, np.complex128])
def test_a_product_of_complex_matrices(launch, kind):
    def multiply(out, a, b):
        i, j = cuda.grid(2)
        if i < out.shape[0] and j < out.shape[1]:
            total = kind(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total

    a, b = ((random.integers(-9, 9, (*shape, 2)) @ [1, 1j]).astype(kind) for shape in ((35, 44), (44, 28)))
    schedules = ["remap(y=4,x=8) coarsen(y=4,x=2) stage(depth=8) unroll(by=2)"]
    require_result(launch(multiply, (5, 4), (8, 8), 0 * (a @ b), a, b), schedules, a @ b, "stage")


def test_triangular_loops(launch):
    def neighbours(out, x):
        i = cuda.grid(1)
        if i < out.size:
            total = float32(0)
            for j in range(i + 1, x.size):
                total += abs(x[j] - x[i])
            for j in range(x.size - i):
                total -= x[i + j]
            out[i] = total

    x = floats(70)
    expected = [in_order(np.concatenate([abs(x[i + 1 :] - x[i]), -x[i:]])) for i in range(70)]
    schedules = ["pad remap(x=32) stage(depth=16) unroll(by=4)", "pad remap(x=8) coarsen(x=2) unroll(by=3)"]
    require_result(launch(neighbours, 3, 32, 0 * x, x), schedules, expected, "pad")


def test_a_triangle_in_which_one_thread_has_work(launch):
    def first(out):
        for j in range(4 * cuda.grid(1), 1):
            out[j] += 1

    job = launch(first, 2, 32, np.zeros(2))
    assert [job.run(schedule)[0].tolist() for schedule in job.proposal().schedules[:1]] == [[1, 0]]


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32"])
def test_more_bins_than_static_shared_memory_holds(launch, dtype):
    def count(counts, keys):
        i = cuda.grid(1)
        if i < keys.size:
            cuda.atomic.add(counts, keys[i], 1)

    keys = random.integers(0, 15_000, 3001, int32)
    keys[::5] = 14_999
    job = launch(count, 12, 256, np.zeros(15_000, dtype), keys)
    for budget in (50, 64):  # of which the first holds only some of the bins
        found = job.run(f"remap(x=64) coarsen(x=4) privatize(blocks=2,kb={budget})", watched=False)[0]
        assert_array_equal(found, np.bincount(keys))


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_the_extreme_of_a_row_is_its_first_nan(launch, name):
    reduce = getattr(np, name)

    def extreme(out, x):
        i = cuda.grid(1)
        out[i] = reduce(x[i])

    x = random.integers(-3, 4, (32, 90)).astype(float32)
    x[::3, 50::7] = x[1, 0] = np.nan
    job = launch(extreme, 1, 32, floats(32), x)
    schedule = "remap(x=4) split-rows(threads=16,each=2)"
    require_result(job, [schedule], reduce(x, axis=1), "split-rows")
    assert "shfl" in cuda_codegen.ptx_text(job.program, "sm_90", job.facts, schedule)


@pytest.mark.parametrize(("real", "extremes"), [(float32, (1e-35, 3e30)), (np.float64, (1e-300, 3e307))])
def test_forces_with_speculated_roots(launch, real, extremes):
    def pull(out, x):
        i, total = cuda.grid(1), real(0)
        if i < out.size:
            for j in range(x.size):
                if i != j:
                    total += x[j] / math.sqrt(abs(x[j] - x[i]))
            out[i] = total

    x = floats(70).astype(real)
    x[[3, 40]] = extremes
    with np.errstate(divide="ignore"):
        terms = np.where(np.eye(70), 0, x / np.sqrt(abs(x - x[:, None])))
    schedules = [
        "remap(x=32) stage(depth=16) unroll(by=4) speculate",
        "remap(x=8) coarsen(x=2) unroll(by=3) speculate",
    ]
    require_result(launch(pull, 3, 32, 0 * x, x), schedules, in_order(terms), "speculate")


def test_the_nearest_centre(launch):
    def nearest(out, points, centres):
        i, least = cuda.grid(1), float32(math.inf)
        if i < out.size:
            for c in range(len(centres)):
                distance = float32(0)
                for k in range(points.shape[1]):
                    distance += abs(points[i, k] - centres[c, k])
                if distance < least:
                    least, out[i] = distance, c

    points, centres = floats(50, 40), floats(35, 40)
    expected = in_order(abs(points[:, None] - centres)).argmin(1)
    schedules = ["remap(x=8) coarsen(x=2) jam(by=4)", "remap(x=2) split-rows(threads=32)"]
    require_result(launch(nearest, 2, 32, 0 * expected, points, centres), schedules, expected, "jam")


def test_rows_that_are_normalised(launch):
    def normalise(out, x):
        i, top, total = cuda.grid(1), float32(0), float32(0)
        if i < len(x):
            for j in range(x.shape[1]):
                top = max(top, abs(x[i, j]))
            j = 0
            while j < x.shape[1]:
                out[i, j] = x[i, j] / top
                total += out[i, j]
                j += 1
            for j in range(x.shape[1]):
                out[i, j] -= total

    x = floats(13, 148)
    scaled = x / abs(x).max(1, keepdims=True)
    schedules = ["remap(x=4) split-rows(threads=16,run=4,each=4)", "remap(x=1) split-rows(threads=96,each=3)"]
    require_result(
        launch(normalise, 1, 16, 0 * x, x), schedules, scaled - in_order(scaled)[:, None], "split-rows"
    )


def test_a_running_sum_and_an_argmax(launch):
    def scan(out, x):
        i, best = cuda.grid(1), 0
        for j in range(1, x.shape[1]):
            out[i, j] = out[i, j - 1] + x[i, j]
        for j in range(x.shape[1]):
            if x[i, j] > x[i, best]:
                best = j
        out[i, 0] = best

    x = floats(8, 75).round()
    expected = np.cumsum(x * (np.arange(75) > 0), 1, float32)
    expected[:, 0] = x.argmax(1)
    require_result(
        launch(scan, 1, 8, 0 * x, x), ["remap(x=2) split-rows(threads=32)"], expected, "split-rows"
    )


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32", "float64"])
def test_a_sum_and_extremes(launch, dtype):
    def summarise(out, x):
        i = cuda.grid(1)
        if i < x.size:
            cuda.atomic.add(out, 0, x[i])
            cuda.atomic.min(out, 1, x[i])
            cuda.atomic.max(out, 2, x[i])

    x = random.integers(3, 1000, 1003).astype(dtype)
    job = launch(summarise, 8, 128, np.array([7, 500, 0], dtype), x)
    schedules = ["remap(x=64) coarsen(x=4) privatize(blocks=3)", "remap(x=64) coarsen(x=2) gather"]
    require_result(job, schedules, [7 + x.sum(), x.min(), x.max()], "privatize")


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_bins_in_a_strided_view(launch, dtype):
    def count(out, x):
        for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
            cuda.atomic.add(out, x[i], 1)

    x, whole = random.integers(0, 256, 3001, np.uint8), cuda.to_device(np.zeros(512, dtype))
    job = launch(count, 2, 32, whole[::-2], x)
    job.run("remap(x=64) coarsen(x=16) privatize(blocks=2,copies=8)")
    assert_array_equal(whole.copy_to_host(), np.kron(np.bincount(x, minlength=256)[::-1], [0, 1]))


def test_a_counter_gives_each_place_once(launch):
    def keep(out, count, x):
        i = cuda.grid(1)
        if i < x.size and x[i] > 0:
            out[cuda.atomic.add(count, 0, 1)] = x[i]

    x = floats(1003)
    job = launch(keep, 8, 128, np.zeros((x > 0).sum(), float32), np.zeros(1, int32), x)
    require_result(job, ["remap(x=64) coarsen(x=4) gather"], np.sort(x[x > 0]), "gather", np.sort)


@pytest.mark.parametrize("dtype", [int32, float32])
def test_a_scattered_stencil_makes_one_atomic_for_each_cell(launch, dtype):
    def spread(out, x):
        j, i = cuda.grid(2)
        if 0 < i < len(x) - 1 and 0 < j < x.shape[1] - 1:
            cuda.atomic.add(out, (i, j), x[i, j])
            if x[i, j] > 0:
                for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    cuda.atomic.add(out, (i + down, j + across), x[i, j])

    x = np.pad(random.integers(-9, 9, (35, 40)), 1).astype(dtype)
    expected = x + sum(np.roll(x.clip(0), shift, axis) for shift in (-1, 1) for axis in (0, 1))
    job = launch(spread, (3, 3), (16, 16), 0 * x, x)
    require_result(
        job, ["remap(x=32) coarsen(y=8) gather", "remap(x=32) coarsen(x=2,y=2) gather"], expected, "gather"
    )


def test_merged_blocks_of_a_tiled_product(launch):
    def multiply(out, a, b):
        left, right = cuda.shared.array((8, 8), int32), cuda.shared.array((8, 8), int32)
        (j, i), x, y, total = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y, 0
        for start in range(0, a.shape[1], 8):
            left[y, x] = a[i, start + x] if i < len(a) and start + x < a.shape[1] else 0
            right[y, x] = b[start + y, j] if start + y < len(b) and j < b.shape[1] else 0
            cuda.syncthreads()
            for k in range(8):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        if i < len(out) and j < out.shape[1]:
            out[i, j] = total

    a, b = random.integers(-9, 9, (35, 20), int32), random.integers(-9, 9, (20, 38), int32)
    job = launch(multiply, (5, 5), (8, 8), 0 * (a @ b), a, b)
    require_result(job, ["merge(x=2,y=2)"], a @ b, "merge(")


def test_merged_blocks_make_one_atomic_of_their_sums(launch):
    def total(out, x):
        part, t, i = cuda.shared.array(32, int32), cuda.threadIdx.x, cuda.grid(1)
        part[t] = x[i] if i < len(x) else 0
        for distance in (16, 8, 4, 2, 1):
            cuda.syncthreads()
            if t < distance:
                part[t] += part[t + distance]
        if t == 0 and part[0] > 0:
            cuda.atomic.add(out, 0, part[0])

    x = random.integers(-9, 9, (11, 32), int32)
    x[-1, -5:] = 0
    job = launch(total, 11, 32, np.ones(1, int32), x.ravel()[:-5])
    require_result(job, ["merge(x=4) gather"], [1 + x.sum(1).clip(0).sum()], "gather")


def test_merged_blocks_keep_a_warps_lanes_in_step(launch):
    def total(out, x):
        part, t = cuda.shared.array(64, int32), cuda.threadIdx.x
        part[t] = own = x[cuda.grid(1)]
        cuda.syncthreads()
        if t < 32:
            for distance in (32, 16, 8, 4, 2, 1):
                own += part[t + distance]
                part[t] = own
        if t == 0:
            out[cuda.blockIdx.x] = own

    if not runtime.devices()[0].is_cpu:
        pytest.skip("a GPU does not promise it")
    x = random.integers(0, 1000, (4, 64), int32)
    assert_array_equal(
        launch(total, 4, 64, np.zeros(4, int32), x.ravel()).run("merge(x=2)", False)[0], x.sum(1)
    )


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("t = t // 2 + t % 3 * 1000", 40),
        ("t = (t * 1103 + 12345) % 1000003", 300),
        ("c = (c & (t != {})) & (c & (t != 3 * {}))", 40),
    ],
)
def test_a_long_chain_of_integers_or_tests(launch, define, line, count):
    """Each step uses the last twice, or there are more than Python's stack has room for."""
    body = [line.format(step, step) for step in range(count)]
    lines = ["i = cuda.grid(1)", "t, c = i * 7, i != 5", *body, "if c: out[i, t % 4] += 1"]
    names = {"i": np.arange(64)}
    exec("\n".join(lines[1:-1]), names)
    expected = (names["t"][:, None] % 4 == np.arange(4)) * names["c"][:, None] * 1
    job = launch(define("def kernel(out):\n    " + "\n    ".join(lines)), 2, 32, 0 * expected)
    require_result(job, ["remap coarsen"], expected, "remap")


@pytest.mark.parametrize(
    "text",
    [
        "remap(x=2048)",
        "remap(x=999999999) privatize",
        "remap(x=32) coarsen(x=999999999)",
        "remap(x=32) stage(depth=1024)",
        "remap(x=3) split-rows",
        "remap(x=4) split-rows(threads=8,run=3,each=4)",
        "remap(x=4) split-rows(threads=5)",
        "remap(y=4)",
        "remap(x=0)",
        "remap(x=32) speculate",
        "merge(x=9999)",
        "remap(x=32) merge(x=2)",
    ],
)
def test_a_schedule_that_cannot_be_is_refused(launch, text):
    def weigh(out, x):
        top = float32(0)
        for k in range(x.size):
            top = max(top, x[k] * cuda.grid(1))
        out[cuda.grid(1)] = top

    with pytest.raises(cuda_codegen.ScheduleError):
        launch(weigh, 2, 32, floats(64), floats(1000)).run(text)
