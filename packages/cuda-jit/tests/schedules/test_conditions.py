"""A kernel on the far side of each condition. Its schedule is refused at the marked line, or else is right.

With a fault planted in the check, the same schedule goes wrong.
"""

import functools
import inspect
import linecache
import math
from typing import NamedTuple

import numpy as np
import pytest
from numpy import float32, int32
from numpy.testing import assert_array_equal

from cuda_codegen import ScheduleError
from cuda_jit import cuda

N, W = 64, 40
ROWS = np.arange(N)
# Their sizes differ so much that any other order or grouping of a sum shows.
X = (np.random.default_rng(0).normal(size=(N, W)) * 10.0 ** (np.arange(W) % 7)).astype(float32)
K = np.random.default_rng(1).integers(0, W, (N, W), int32)
ONES = np.ones((N, W), float32)
LANES, CREWS = "remap(x=32) coarsen(x=2)", "remap(x=4) split-rows(threads=8,each=2) unroll(upto=1)"
AS_AXIS, PRIVATE, GATHER = "remap(x=8) coarsen(k=4)", "remap(x=32) privatize(blocks=2)", "remap(x=32) gather"
STAGED, SPECULATED = "remap(x=32) stage(depth=8)", "remap(x=32) unroll(by=4) speculate"
NO_AXIS, NOT_STAGED, NOT_SPECULATED = "it has no axis k", "no loop of 8 or more", "no loop of it divides"


class Condition(NamedTuple):
    function: object
    schedule: str
    arguments: tuple
    expected: object  # the first argument afterwards
    refusal: str
    faults: list


CONDITIONS = {}


def condition(schedule, arguments, expected, refusal="", faults=""):
    def register(function):
        CONDITIONS[function.__name__] = Condition(
            function, schedule, arguments, expected, refusal, faults.split()
        )

    return register


def zeros(*shape, dtype=float32):
    return np.zeros(shape, dtype)


def in_order(terms, start=0):
    """Sums along the last axis, one term after another."""
    terms = np.concatenate([np.full((*terms.shape[:-1], 1), start, terms.dtype), terms], -1)
    return np.cumsum(terms, -1, terms.dtype)[..., -1]


# Any schedule


@condition(LANES, (zeros(N),) * 2, 4, "a is written, and overlaps another argument", "overlap-allowed")
def overlapping_arguments(a, b):
    i = cuda.grid(1)
    a[i] = 1
    b[i] += 1
    a[i] *= 2


@condition(LANES, (zeros(N),), ROWS % 32, "it reads laneid", "place-unseen")
def own_lane(out):
    out[cuda.grid(1)] = cuda.laneid  # refused


@condition(CREWS, (zeros(N), X), in_order(X), "it prints", "effects-unseen")
def printing(out, x):
    i, total = cuda.grid(1), float32(0)
    for k in range(W):
        total += x[i, k]
    out[i] = total
    if i == 5:
        print("once")  # refused


WAITS = "threads may wait for one another here"


@condition(LANES, (zeros(N), zeros(N, dtype=int32)), 1, WAITS, "waiting-allowed")
def waiting(out, flags):
    i, tries = cuda.grid(1), 0
    while tries < 9999:
        cuda.atomic.exch(flags, i, 1)
        if cuda.atomic.add(flags, i ^ 1, 0):  # refused
            break
        tries += 1
    out[i] = tries < 9999


@condition(LANES, (zeros(N), zeros(N, dtype=int32)), 1, WAITS, "waiting-unseen-in-branch")
def waiting_through_a_branch(out, flags):
    i, tries, step = cuda.grid(1), 0, 1
    while tries < 9999:
        cuda.atomic.exch(flags, i, 1)
        if cuda.atomic.add(flags, i ^ 1, 0):  # refused
            step = 100000
            out[i] = 1
        tries += step


@condition(LANES, (zeros(N), zeros(N, dtype=int32), K), 1, WAITS, "waiting-unseen-in-local")
def waiting_through_a_local_array(out, flags, k):
    i, tries, seen = cuda.grid(1), 0, cuda.local.array(W, int32)
    seen[:] = 0
    while tries < 9999 and not seen[k[i, 0]]:
        cuda.atomic.exch(flags, i, 1)
        seen[k[i, 0]] = cuda.atomic.add(flags, i ^ 1, 0)  # refused
        tries += 1
    out[i] = tries < 9999


@condition(LANES, (zeros(N),), 0, WAITS)
def fence(out):
    out[cuda.grid(1)] = 0
    cuda.threadfence()  # refused


@condition(LANES, (zeros(N),), 0, "it asks which lanes are active")
def active_lanes(out):
    out[cuda.grid(1)] = cuda.activemask()  # refused


@condition(LANES, (zeros(N),), 0, "it uses dynamic shared memory")
def dynamic_memory(out):
    tile = cuda.shared.array(0, float32)  # refused
    tile[0] = 0
    out[cuda.grid(1)] = tile[1]


@condition(
    "remap(x0=16)", (zeros(N),), ROWS ^ 31, "the threads of a block work together", "cooperation-unseen"
)
def exchange(out):
    tile, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    tile[t] = cuda.grid(1)  # refused
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[31 - t]


@condition(LANES, (zeros(N), X), np.where(X[:, 0] > 0, 1, 2))
def raising(out, x):
    i = cuda.grid(1)
    out[i] = 1
    if x[i, 0] > 0:
        raise ValueError("it ends the thread")
    out[i] = 2


# Loops as axes


@condition(AS_AXIS, (zeros(N, W + 2),), np.tile(np.arange(W + 2) // 2, (N, 1)), NO_AXIS, "repeats-may-meet")
def repeats_that_depend(out):
    i = cuda.grid(1)
    for k in range(W):
        out[i, k + 2] = out[i, k] + 1


@condition(AS_AXIS, (zeros(N), X), in_order(X), NO_AXIS, "repeats-share-a-cell")
def repeats_with_one_cell(out, x):
    i = cuda.grid(1)
    for k in range(W):
        out[i] += x[i, k]


@condition(AS_AXIS, (X,), np.hstack([X[:, ::2], X[:, 20:]]), NO_AXIS, "repeats-cross")
def repeats_that_cross(out):
    i = cuda.grid(1)
    for k in range(W // 2):
        out[i, k] = out[i, 2 * k]


@condition(f"{GATHER} coarsen(k=4)", (zeros(N), X), in_order(X), NO_AXIS, "one-thread-taken-for-many")
def float_atomics_of_a_row(out, x):
    i = cuda.grid(1)
    for k in range(W):
        cuda.atomic.add(out, i, x[i, k])


@condition(LANES, (zeros(350),), np.arange(350) % 100 < N, faults="stride-unchecked")
def stride_wider_than_the_grid(out):
    for i in range(cuda.grid(1), out.size, 100):
        out[i] = 1


@condition("remap(k=32)", (zeros(N * W),), np.arange(N * W) % W < 36, faults="axes-fused-wrongly")
def rows_with_gaps(out):
    for k in range(36):
        out[cuda.grid(1) * W + k] = 1


# Atomics

NOT_GATHERED = "it has no atomics that can be gathered"


@condition(PRIVATE, (zeros(N, dtype=int32),), 3, NOT_GATHERED, "kinds-mixed")
def two_operations(out):
    cuda.atomic.add(out, cuda.grid(1), 3)
    cuda.atomic.max(out, cuda.grid(1), 1)


@condition(
    "remap(x=8) coarsen(k=3)", (zeros(N, W), zeros(N, dtype=int32)), np.arange(W), NO_AXIS, "result-ignored"
)
def used_result(out, cells):
    i = cuda.grid(1)
    for k in range(W):
        out[i, k] = cuda.atomic.add(cells, i, 1)


@condition(PRIVATE, (zeros(N), zeros(N, dtype=int32)), 3, NOT_GATHERED, "target-also-read")
def target_that_is_read(out, cells):
    i = cuda.grid(1)
    cuda.atomic.add(cells, i, 3)
    out[i] = cells[i]


@condition(
    PRIVATE, (ONES[:, 0] / 3, X), in_order(X[:, 5:8], 1 / 3), faults="floats-regrouped cell-updated-twice"
)
def float_updated_thrice(out, x):
    i = cuda.grid(1)
    cuda.atomic.add(out, i, x[i, 5])
    cuda.atomic.add(out, i, x[i, 6])
    cuda.atomic.add(out, i, x[i, 7])


@condition(PRIVATE, (ONES[:, 0] / 3, X), in_order(X, 1 / 3), faults="cell-updated-in-loop")
def float_updated_in_a_loop(out, x):
    i = cuda.grid(1)
    for k in range(W):
        cuda.atomic.add(out, i, x[i, k])


@condition(PRIVATE, (float32([2**24]), ROWS), 2**24, faults="branch-taken-by-all")
def float_that_one_thread_updates(out, rows):
    if rows[cuda.grid(1)] == 5:
        for _ in range(W):
            cuda.atomic.add(out, 0, float32(1))


@condition(PRIVATE, (zeros(2, dtype=np.int64), K), np.bincount(K[:, 0] % 2) << 30, faults="bin-wraps")
def counts_past_32_bits(out, k):
    cuda.atomic.add(out, k[cuda.grid(1), 0] % 2, 2**30)


@condition(GATHER, (zeros(1, dtype=int32), zeros(N)), N - 1, faults="counter-of-any-kind")
def maximum_whose_result_is_used(out, seen):
    i = cuda.grid(1)
    seen[i] = cuda.atomic.max(out, 0, i)


@condition(GATHER, (np.ones(1, int32), ROWS), 9, faults="lane-acts-for-reader")
def lone_thread_that_reads_its_update(out, rows):
    if rows[cuda.grid(1)] == 5:
        cuda.atomic.add(out, 0, 2)
        out[0] *= 3


@condition(GATHER, (float32([2**24]), ROWS), 0)
def lone_thread_with_two_updates(out, rows):
    if rows[cuda.grid(1)] == 31:
        cuda.atomic.add(out, 0, float32(1))
        cuda.atomic.add(out, rows[0], float32(-(2**24)))


@condition(GATHER, (zeros(N // 8, dtype=int32),), 8, faults="warp-has-one-address")
def several_cells_in_a_warp(out):
    cuda.atomic.add(out, cuda.grid(1) * 5 % N // 8, 1)


@condition("remap(x=32) jam(by=4) gather", (zeros(N), X), in_order(X), faults="jammed-floats-merged")
def jammed_float_atomics(out, x):
    i = cuda.grid(1)
    for k in range(W):
        cuda.atomic.add(out, i, x[i, k])


# Staging and speculation


@condition(STAGED, (zeros(N), X), in_order(X[0]), faults="tile-without-barrier")
def staged_sum(out, x):
    total = float32(0)
    for k in range(W):
        total += x[0, k]
    out[cuda.grid(1)] = total


@condition(STAGED, (zeros(W + 2), ROWS), np.arange(W + 2) // 2, NOT_STAGED, "written-operand-staged")
def operand_that_is_written(out, rows):
    if rows[cuda.grid(1)] == 5:
        for k in range(W):
            out[k + 2] = out[k] + 1


@condition(STAGED, (zeros(N), X[0, :20].copy(), ROWS), in_order(X[0, :20]), faults="tile-past-the-end")
def operand_behind_a_test(out, x, rows):
    total = float32(0)
    for k in range(W):
        if rows[k] < 20:
            total += x[k]
    out[cuda.grid(1)] = total


@condition(STAGED, (zeros(N), X), (X[:, 0] > 0) * in_order(X[0]), faults="threads-not-kept-together")
def loop_that_some_threads_skip(out, x):
    i, total = cuda.grid(1), float32(0)
    if x[i, 0] > 0:
        for k in range(W):
            total += x[0, k]
    out[i] = total


EXTREME = np.where(K == 3, float32(1e-30), X)


@condition(SPECULATED, (zeros(N), EXTREME), in_order(2 / EXTREME), faults="extremes-unseen")
def extreme_divisors(out, x):
    i, total = cuda.grid(1), float32(0)
    for k in range(W):
        total += float32(2) / x[i, k]
    out[i] = total


@condition(SPECULATED, (ONES, zeros(N), EXTREME), 2, NOT_SPECULATED, "stores-speculated")
def stores_beside_quotients(out, totals, x):
    i, total = cuda.grid(1), float32(0)
    for k in range(W):
        out[i, k] += 1
        total += float32(2) / x[i, k]
    totals[i] = total


@condition(SPECULATED, (zeros(N), ONES * float32(1e-30)), 0, NOT_SPECULATED, "loads-speculated")
def load_that_a_root_guards(out, x):
    i, total = cuda.grid(1), float32(0)
    for k in range(W):
        if math.sqrt(x[i, k]) > 0.5:
            total += x[i + N, k]
    out[i] = total


@condition(
    "remap(x=32) unroll(upto=1)", (zeros(N), X[:1]), (ROWS == 0) * W * X[0, 0], faults="guarded-load-lifted"
)
def same_load_that_a_branch_guards(out, x):
    i, total = cuda.grid(1), 0.0
    for k in range(W):
        if x[0, k] * i == 0:
            total += x[i, 0]
    out[i] = total


# Crews


@condition(
    CREWS,
    (zeros(N, W + 2),),
    np.tile(np.arange(W + 2) // 2, (N, 1)),
    "one repeat of a loop may use an item of out",
    "repeats-share-items",
)
def split_repeats_that_depend(out):
    i = cuda.grid(1)
    for k in range(W):
        old = out[i, k]  # refused
        out[i, k + 2] = old + 1


@condition(
    CREWS,
    (zeros(N), ONES, X),
    in_order(np.where(X > 0, X, 1)),
    "this loop reads kept after it has",
    "read-after-write",
)
def split_repeats_that_read_back(out, kept, x):
    i, total = cuda.grid(1), float32(0)
    for k in range(W):
        if x[i, k] > 0:
            kept[i, k] = x[i, k]
        total += kept[i, k]  # refused
    out[i] = total


@condition(CREWS, (zeros(N), X, K), X[ROWS, K[:, 0]], "this loop fills a local array", "local-array-split")
def split_loop_that_fills_a_local_array(out, x, k):
    i, row = cuda.grid(1), cuda.local.array(W, float32)
    for j in range(W):
        row[j] = x[i, j]  # refused
    out[i] = row[k[i, 0]]


@condition(
    CREWS, (zeros(N, W), np.ones(N, int32)), 1, "the result of this atomic is used", "result-seen-by-one"
)
def split_loop_with_an_atomics_result(out, cells):
    i = cuda.grid(1)
    old = cuda.atomic.add(cells, i, 1)  # refused
    for k in range(W):
        out[i, k] = old


@condition(CREWS, (zeros(N), X), in_order(X), faults="floats-summed-in-parts")
def split_sum(out, x):
    i, total = cuda.grid(1), float32(0)
    for k in range(W):
        total += x[i, k]
    out[i] = total


@condition(CREWS, (zeros(N, W), X), np.maximum.accumulate(X, 1), faults="running-sum-in-parts")
def split_running_maximum(out, x):
    i, top = cuda.grid(1), float32(-math.inf)
    for k in range(W):
        top = max(top, x[i, k])
        out[i, k] = top


@condition(CREWS, (zeros(N, W // 2), zeros(N, W), X), X[:, ::2], faults="cells-change-members")
def split_loops_with_two_strides(out, kept, x):
    i = cuda.grid(1)
    for k in range(W):
        kept[i, k] = x[i, k]
    for k in range(W // 2):
        out[i, k] = kept[i, 2 * k]


HOLED = np.where(np.arange(W) == 21, np.nan, X).astype(float32)


@condition(CREWS, (zeros(N), HOLED), 22 + X[:, 22:].argmax(1), faults="nan-searched-apart")
def search_that_lets_nan_in(out, x):
    i, top, best = cuda.grid(1), float32(-math.inf), 0
    for k in range(W):
        if x[i, k] <= top:
            continue
        top, best = x[i, k], k
    out[i] = best


@condition(CREWS, (zeros(N), K % 3), W - 1 - (K % 3)[:, ::-1].argmax(1), faults="ties-go-either-way")
def search_for_the_last(out, x):
    i, top, best = cuda.grid(1), int32(0), 0
    for k in range(W):
        if x[i, k] >= top:
            top, best = x[i, k], k
    out[i] = best


@condition(CREWS, (zeros(N), X), in_order(in_order(X[:, :, None] + X[None, :1, :])))
def split_loop_with_an_inner_sum(out, x):
    i, total = cuda.grid(1), float32(0)
    for j in range(W):
        inner = float32(0)
        for k in range(W):
            inner += x[i, j] + x[0, k]
        total += inner
    out[i] = total


COUNTS = np.array([np.bincount(row, minlength=W) for row in K])


@condition(
    "remap(x=32) jam(by=4)", (zeros(N, W), K), COUNTS, "no loop of it has repeats", "jam-with-two-accesses"
)
def jammed_counts(out, k):
    i = cuda.grid(1)
    for j in range(W):
        out[i, k[i, j]] += 1


# Merged blocks


@condition("merge(x=2)", (zeros(N),), ROWS ^ 31, faults="shared-array-in-common")
def merged_exchange(out):
    tile, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    tile[t] = cuda.grid(1)
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[31 - t]


@condition(
    "merge(x=2)",
    (zeros(N), ROWS),
    (ROWS >= 32) * (ROWS ^ 31),
    "not all of the blocks reach this",
    "barrier-of-some-blocks",
)
def barrier_that_data_decides(out, rows):
    tile, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    if rows[cuda.blockIdx.x]:
        tile[t] = cuda.grid(1)
        cuda.syncthreads()  # refused
        out[cuda.grid(1)] = tile[31 - t]


# Loads and stores


@condition("remap(x=16) coarsen(x=4)", (zeros(N), ROWS), ROWS + 1, faults="alignment-assumed")
def misaligned_argument(out, x):
    out[cuda.grid(1)] = x[cuda.grid(1)]


@condition("remap(x=32)", (zeros(N), np.ones(4 * N - 1, float32)), 3, faults="gaps-always-read")
def gap_past_the_end(out, x):
    i = cuda.grid(1)
    out[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2]


@condition(
    "remap(x=32)",
    (zeros(N), zeros(N, W), K % 2),
    5 * (K[:, 0] % 2),
    faults="load-passes-store cells-never-meet",
)
def load_after_a_scattered_store(out, kept, k):
    i = cuda.grid(1)
    first = kept[i, 0]
    kept[i, k[i, 0]] = 5
    out[i] = first + kept[i, 1]


@condition("remap(x=32)", (zeros(N), zeros(N, 4)), 1)
def load_after_stores_that_join(out, kept):
    i = cuda.grid(1)
    bits = kept.view(int32)
    bits[i, 0] = 0x3F800000
    other = kept[i, 1]
    kept[i, 2], kept[i, 3] = 7, 8
    bits[i, 1] = 9
    out[i] = kept[i, 0] + other


@condition(LANES, (zeros(N), X[0].copy(), ROWS), np.pad(X[0], (0, N - W)), faults="guard-dropped")
def load_behind_a_test(out, x, rows):
    i = cuda.grid(1)
    if rows[i] < W:
        out[i] = x[i]


@condition(
    LANES,
    (zeros(N), np.full(W, 1, np.uint8), K),
    (K[:, 0] % 4 == 0) * 0x0101,
    faults="misaligned-where-unguarded",
)
def load_behind_a_test_of_alignment(out, octets, k):
    i = cuda.grid(1)
    start = k[i, 0] & 31
    if start % 4 == 0:
        out[i] = octets[start : start + 2].view(np.int16)[0]


@condition(LANES, (zeros(W), K + (ROWS[:, None] >= W) * W), (K[:W] < W).sum(1), faults="absent-cell-promoted")
def cell_that_some_threads_lack(out, k):
    i = cuda.grid(1)
    for j in range(W):
        if k[i, j] < W:
            out[i] += 1


@condition(LANES, (zeros(N, dtype=np.complex64), K), 1j * (K == 0).sum(1))
def complex_cell_that_may_stay_as_it_is(out, k):
    i = cuda.grid(1)
    for j in range(W):
        if k[i, j] == 0:
            out[i] += 1j


@condition(LANES, (zeros(N, W), K), COUNTS + W * (np.arange(W) == 0), faults="promoted-past-overlap")
def cell_that_another_access_meets(out, k):
    i = cuda.grid(1)
    for j in range(W):
        out[i, 0] += 1
        out[i, k[i, j]] += 1


@condition(LANES, (zeros(N, W + 2),), np.tile(np.arange(W + 2) // 2, (N, 1)), faults="wrong-repeat-carried")
def item_from_two_repeats_ago(out):
    i = cuda.grid(1)
    for k in range(W):
        out[i, k + 2] = out[i, k] + 1


@pytest.fixture(scope="module")
def prepared(launch):
    @functools.cache
    def prepare(name):
        function, _, arguments, *_ = CONDITIONS[name]
        if name == "misaligned_argument":
            arguments = arguments[0], cuda.to_device(np.arange(N + 1, dtype=float32))[1:]
        return launch(function, 2, 32, *arguments)

    return prepare


def require_right_result(launch, schedule, expected, capfd):
    found = launch.run(schedule)[0]
    assert_array_equal(found, np.broadcast_to(expected, found.shape).astype(found.dtype))
    assert capfd.readouterr().out in ("", "once\n")


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_schedule_is_refused_or_right(name, prepared, capfd):
    function, schedule, _, expected, refusal, _ = CONDITIONS[name]
    if not refusal:
        require_right_result(prepared(name), schedule, expected, capfd)
        return
    with pytest.raises(ScheduleError, match=refusal) as caught:
        prepared(name).run(schedule)
    if "# refused" in inspect.getsource(function):
        assert "# refused" in linecache.getline(*caught.value.location[:2])


@pytest.mark.parametrize(
    ("name", "fault"), [(name, fault) for name, each in CONDITIONS.items() for fault in each.faults]
)
def test_a_planted_fault_is_caught(name, fault, prepared, plant, capfd):
    _, schedule, _, expected, refusal, _ = CONDITIONS[name]
    if refusal:  # so that it is the schedule that fails, and not the test's expectation
        require_right_result(prepared(name), "", expected, capfd)
    plant(fault)
    with pytest.raises(AssertionError, match=r"Arrays are not equal|is None|once"):
        require_right_result(prepared(name), schedule, expected, capfd)


def test_every_planted_fault_has_a_kernel(planted_faults):
    assert {fault for each in CONDITIONS.values() for fault in each.faults} == planted_faults
