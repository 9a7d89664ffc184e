import dataclasses
import functools
import itertools
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda, runtime
from cuda_jit.checking import CheckError

rng = np.random.default_rng(0)
SHAPES = [(1, 1, 1), (31, 1, 1), (32, 1, 1), (33, 1, 1), (100, 1, 1), (1024, 1, 1), (5, 7, 3)]
GROUPS = pytest.mark.parametrize("group", [cuda.warp, cuda.block], ids=["warp", "block"])


def rank():
    return (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x


def groups_of(group, values):
    size = 32 if group is cuda.warp else len(values)
    return [values[start : start + size] for start in range(0, len(values), size)]


def compose(first, then):
    """Of maps x -> a * x + b, which do not commute."""
    return first[0] * then[0] % 1009, (first[1] * then[0] + then[1]) % 1009


@pytest.fixture(params=["unchecked", "checked"])
def with_and_without_checks(request, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CHECK", str(int(request.param == "checked")))


@GROUPS
def test_operands_keep_their_order_in_groups_of_any_size(group, with_and_without_checks):
    @cuda.jit
    def combine(out, maps):
        t = rank()
        for again in range(2):
            own = maps[t, 0], maps[t, 1] + again
            out[0, t] = group.reduce(own, compose)
            out[1, t] = group.scan(own, compose)
            out[2, t] = group.scan(own, compose, (3, 4))
            out[3, t] = group.scan(own, compose, init=(3, 4), exclusive=True)
            out[4, t] = group.broadcast(own, 0)

    for shape in SHAPES:
        maps = rng.integers(1, 1000, (np.prod(shape), 2))
        out, want = np.zeros((5, *maps.shape), np.int64), []
        combine[1, shape](out, maps)
        for part in groups_of(group, maps + np.array([0, 1])):
            own, started = list(itertools.accumulate(part, compose)), [(3, 4)]
            started += [compose((3, 4), each) for each in own]
            want.append([[own[-1]] * len(part), own, started[1:], started[:-1], [part[0]] * len(part)])
        assert_array_equal(out, np.concatenate(want, axis=1))


@pytest.mark.parametrize("dtype", ["?", "i1", "i4", "u4", "u8", "f2", "f4", "c8"])
def test_sums_and_extremes_are_numpys(dtype):
    @cuda.jit
    def summarise(sums, extremes, x):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        sums[0, b, t], sums[1, b, t] = cuda.block.sum(x[b, t]), cuda.block.scan(x[b, t], exclusive=True)
        extremes[0, b, t], extremes[1, b, t] = cuda.block.min(x[b, t]), cuda.block.max(x[b, t])

    x = rng.integers(-(2**63), 2**63 - 1, (3, 70)).astype(dtype if np.dtype(dtype).kind in "iu" else "i1")
    x = (x // 16 if np.dtype(dtype).kind in "bfc" else x).astype(dtype)
    if x.dtype.kind == "f":
        x[1, 40], x[2] = np.nan, -abs(x[2]) - 1
    sums, extremes = np.zeros((2, *x.shape), x.sum().dtype), np.zeros((2, *x.shape), dtype)
    summarise[3, 70](sums, extremes, x)
    assert_array_equal(sums[0], np.broadcast_to(x.sum(1)[:, None], x.shape))
    assert_array_equal(sums[1], np.insert(x.cumsum(1)[:, :-1], 0, 0, axis=1))
    assert_array_equal(extremes, np.broadcast_to(np.array([x.min(1), x.max(1)])[..., None], extremes.shape))


def test_all_threads_get_the_same_float32_bits_and_a_constant_does_not_widen_them():
    @cuda.jit
    def add_up(out, x):
        t = cuda.threadIdx.x
        out[0, t], out[1, t] = cuda.block.sum(x[t]), cuda.block.scan(x[t], init=0.0)

    x, out = rng.random(200, np.float32), np.zeros((2, 200))
    add_up[1, 200](out, x)
    assert len(set(out[0])) == 1
    assert_array_equal(out, out.astype(np.float32))
    assert_allclose(out, [np.full(200, x.sum()), x.cumsum()], 1e-5)


class Hit(NamedTuple):
    distance: float
    index: int


@dataclasses.dataclass
class Span:
    low: float
    high: float

    def __add__(self, other):
        return Span(min(self.low, other.low), max(self.high, other.high))


@dataclasses.dataclass(order=True)
class Bid:
    price: float
    bidder: int


@GROUPS
def test_tuples_and_structs(group):
    @cuda.jit
    def summarise(out, x):
        t = cuda.threadIdx.x
        out[t, 0], out[t, 1] = group.sum((x[t], x[t] > 0.5))
        out[t, 2] = group.min(Hit(x[t], t)).index
        span = group.sum(Span(x[t], x[t]))
        out[t, 3] = span.high - span.low
        out[t, 4] = group.max(Bid(x[t], t)).bidder
        out[t, 5] = group.reduce(Hit(x[t], t), lambda a, b: b if b.distance > a.distance else a).index

    x, out = rng.random(27), np.zeros((27, 6))
    summarise[1, 27](out, x)
    assert_allclose(out, [[x.sum(), (x > 0.5).sum(), x.argmin(), np.ptp(x), x.argmax(), x.argmax()]] * 27)


@GROUPS
def test_small_arrays(group, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CHECK", str(int(group is cuda.block)))

    @cuda.jit
    def combine(out, x):
        t = cuda.threadIdx.x
        own = x[t].copy()
        out[0, t] = group.scan(own, lambda a, b: a @ b)
        out[1, t] = group.sum(own)
        out[2, t] = group.max(x[t])
        out[3, t] = group.scan(x[t], exclusive=True)
        out[4, t] = group.broadcast(own, 3)
        out[5, t] = group.min((own[0, 0], own))[1]

    size = 20 if group is cuda.warp else 70
    x = np.eye(2) + rng.normal(size=(size, 2, 2)) / 9
    out = np.zeros((6, *x.shape))
    combine[1, size](out, x)
    products = list(itertools.accumulate(x, np.matmul))
    want = np.broadcast_arrays(products, x.sum(0), x.max(0), x.cumsum(0) - x, x[3], x[x[:, 0, 0].argmin()])
    assert_allclose(out, want, atol=1e-12)


@functools.cache
def sorting_kernel(key, checks):
    @cuda.jit
    def sort(x):
        row = cuda.shared.array(0, x.dtype)[: len(x)]
        for k in range(rank(), len(x), cuda.blockDim.x * cuda.blockDim.y):
            row[k] = x[k]
        cuda.block.sort(row, key)
        for k in range(rank(), len(x), cuda.blockDim.x * cuda.blockDim.y):
            x[k] = row[k]

    return sort


@pytest.mark.parametrize("checks", "01")
def test_sort_is_stable_with_nan_last_for_any_length_and_block(checks, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CHECK", checks)
    for size, block in [
        (1, 4),
        (2, 1),
        (37, 1),
        (64, 8),
        (65, 8),
        (129, 3),
        (300, (8, 5)),
        (1000, 32),
        (50, 256),
    ]:
        x = rng.choice([0.0, -0.0, np.nan, -np.nan, np.inf, 1, -1, 2.5], size).astype(np.float32)
        want = np.sort(x, kind="stable")
        sorting_kernel(None, checks)[1, block, 0, x.nbytes](x)
        assert x.tobytes() == want.tobytes()


def test_records_are_sorted_by_a_key():
    x = np.zeros(200, [("name", "i4"), ("a", "u1"), ("b", "f8")])
    x["name"], x["a"], x["b"] = range(200), rng.integers(0, 4, 200), rng.integers(0, 4, 200)
    x["b"][::7] = np.nan
    want = x["name"][np.lexsort((-x["b"], x["a"]))]
    sorting_kernel(lambda item: (item.a, -item.b), "0")[1, 16, 0, x.nbytes](x)
    assert_array_equal(x["name"], want)


@pytest.mark.parametrize(("group", "kind"), [(cuda.warp, "mask"), (cuda.block, "barrier")])
def test_the_checker_reports_a_thread_that_has_returned(group, kind, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")

    @cuda.jit
    def total(out, x):
        i = cuda.grid(1)
        if i >= len(x):
            return
        out[i] = group.sum(x[i])

    with pytest.raises(CheckError, match=r"(?s)only 20 of the 32 threads.*out\[i\] = group.sum") as caught:
        total[1, 32](np.zeros(20), np.ones(20))
    assert caught.value.kind == kind


def test_the_checker_reports_calls_in_two_branches(monkeypatch):
    if not runtime.devices()[0].is_cpu:
        pytest.skip("only the CPU device does this")
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")

    @cuda.jit
    def total(out):
        if cuda.threadIdx.x < 32:
            out[0] = cuda.block.sum(1)
        else:
            out[1] = cuda.block.sum(2)

    with pytest.raises(CheckError, match="different barriers"):
        total[1, 64](np.zeros(2))


@pytest.mark.filterwarnings("ignore:debug=True with opt=True")
def test_debug_raises_for_a_thread_that_has_returned():
    @cuda.jit(debug=True)
    def total(out):
        if cuda.threadIdx.x < 4:
            out[0] = cuda.block.sum(1)

    with pytest.raises(RuntimeError, match="every thread of the block must call"):
        total[1, 8](np.zeros(1))


@pytest.mark.filterwarnings("ignore:debug=True with opt=True")
@pytest.mark.parametrize(
    ("front_end", "options"),
    [("numba", {}), ("auto", {"debug": True}), ("auto", {"debug": True, "opt": False})],
)
def test_either_front_end_and_debug(front_end, options, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)

    @cuda.jit(**options)
    def number(out):
        out[cuda.threadIdx.x] = cuda.block.scan(2, exclusive=True) + cuda.warp.max(cuda.threadIdx.x)

    out = np.zeros(40, np.int64)
    number[1, 40](out)
    assert_array_equal(out, 2 * np.arange(40) + np.where(np.arange(40) < 32, 31, 39))


def test_numpy_promotion():
    @cuda.jit(promotion="numpy")
    def add_up(out, x):
        t, total = cuda.threadIdx.x, 0.0
        total += x[t] * 0.1
        out[0, t], out[1, t] = cuda.block.sum(total), cuda.block.scan(t, init=5, exclusive=True)
        out[2, t] = cuda.warp.sum(np.uint8(200))

    out = np.zeros((3, 32))
    add_up[1, 32](out, np.ones(32, np.float32))
    assert_array_equal(out[0], np.float32(0.1) * 32)
    assert_array_equal(out[1:], [5 + np.arange(32).cumsum() - np.arange(32), [6400] * 32])


def test_mistakes_are_named_at_the_users_line():
    def no_start(x):
        x[0] = cuda.block.scan(x[0], max, exclusive=True)

    def text(x):
        x[0] = cuda.warp.broadcast("a", 0) == "a"

    def matrix(x):
        cuda.block.sort(cuda.shared.array((2, 2), np.int32))

    def local(x):
        cuda.block.sort(cuda.local.array(4, np.int32))

    for function, words in [
        (no_start, "exclusive scan.*x.0. = cuda.block.scan.*init="),
        (text, "can exchange numbers.*broadcast"),
        (matrix, "1-d array.*block.sort"),
        (local, "shared.*block.sort"),
    ]:
        with pytest.raises(TypingError, match=f"(?s){words}"):
            cuda.jit(function)[1, 32](np.zeros(1))
