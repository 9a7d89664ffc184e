"""tools/check_algorithms.py goes through every dtype. These tests take one for each path."""

import gc
import itertools
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda
from cuda_jit.library.algorithms.kernels.reduce import STRETCH
from cuda_jit.library.algorithms.kernels.sort import MOST_RANKED
from cuda_jit.library.algorithms.kernels.tiling import tiling_for

run, rng = cuda.algorithms, np.random.default_rng(0)
examples = settings(max_examples=25, deadline=None, derandomize=True, database=None)
THRESHOLD = 0


def sizes(kernel, itemsize, *others):
    tile = tiling_for(kernel, itemsize).tile
    edges = st.sampled_from([0, 32, tile // 8, tile, 2 * tile, *others])
    return st.builds(lambda edge, step: max(edge + step, 0), edges, st.integers(-1, 1)) | st.integers(
        0, 3 * tile
    )


def same(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert got.tobytes() == want.tobytes()


def compose(first, then):
    """Of maps x -> a * x + b modulo 2**16, with a and b packed in one integer. They do not commute."""
    a, b = first >> 16, first & 0xFFFF
    return (a * (then >> 16) & 0xFFFF) << 16 | (b * (then >> 16) + then) & 0xFFFF


def maps(size):
    return rng.integers(0, 2**32, size) | 1 << 16


def prefixes(x, *init):
    return np.array(list(itertools.accumulate([*init, *x.tolist()], compose)), np.int64)


@examples
@given(sizes("scan", 8, tiling_for("reduce", 8).tile), st.booleans())
def test_reduce_and_scan_keep_the_order_of_operands(size, has_init):
    x, init = maps(size), [0x30005] if has_init else []
    d, want = cuda.to_device(x), prefixes(x, *init)
    same(run.scan(d, compose, *init), want[len(init) :])
    if has_init:
        same(run.scan(d, compose, *init, exclusive=True), want[:-1])
    if want.size:
        same(run.reduce(d, compose, *init), want[-1])
    same(d, x)


def test_a_scan_looks_back_through_three_levels_and_repeats_its_bits():
    x = rng.random((32 * 32 + 34) * tiling_for("scan", 8).tile + 1)
    d = cuda.to_device(x)
    first, total = run.scan(d).copy_to_host(), run.reduce(d)
    assert_allclose(first, x.cumsum(), 1e-12)
    assert_allclose(total, x.sum(), 1e-13)
    same(run.scan(d), first)
    same(run.reduce(d), total)


@pytest.mark.parametrize(("dtype", "result"), [("?", "i8"), ("u1", "u8"), ("i4", "i4"), ("f2", "f2")])
def test_dtypes_of_sums(dtype, result):
    x = np.full(3000, 2**30 if dtype == "i4" else 3).astype(dtype)
    want = x.astype(np.int64).cumsum().astype(result)
    same(run.scan(x), want)
    same(run.reduce(x), want[-1])
    same(run.reduce(x[:0]), np.zeros((), result))


def test_dtype_and_out():
    x = np.full(100, 2**30, np.int32)
    d, want = cuda.to_device(x), x.cumsum()
    same(run.scan(d, dtype=np.int64), want)
    for out in cuda.zeros(100, np.int64), np.zeros(100, np.int64):
        assert run.scan(d, out=out) is out
        same(out, want)
    for out in cuda.zeros((), np.int64), cuda.zeros(1, np.int64), np.zeros(1, np.int64):
        assert run.reduce(d, out=out) is out
        assert np.asarray(out).item() == want[-1]
    same(run.argsort(d, dtype=np.int32), np.arange(100, dtype=np.int32))
    room = cuda.zeros(3, np.int64)
    same(run.unique(d, out=room), [2**30])
    same(room, [2**30, 0, 0])


def test_out_may_overlap_the_input():
    x = rng.integers(0, 99, 20_001)
    d = cuda.to_device(x)
    same(run.scan(d, out=d), x.cumsum())
    d = cuda.to_device(x)
    same(run.scan(d[:-1], out=d[1:]), x[:-1].cumsum())
    d = cuda.to_device(x[:999])
    same(run.sort(d, out=d), np.sort(x[:999]))


@examples
@given(sizes("sort", 4, MOST_RANKED, tiling_for("argsort", 4).tile, 7 * MOST_RANKED))
def test_sorts_are_stable_with_nan_last(size):
    x = rng.integers(0, 2**32, size, np.uint32).view(np.float32)
    x[::2] = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1], x[::2].size)
    d, order = cuda.to_device(x), np.argsort(x, kind="stable")
    same(run.argsort(d), order)
    same(run.sort(d), x[order])
    assert_array_equal(run.unique(d), np.unique(x))
    same(d, x)


def test_a_sort_of_one_pass_and_one_of_complex_numbers():
    x = rng.integers(-128, 128, 9000).astype(np.int8)
    same(run.argsort(x), np.argsort(x, kind="stable"))
    z = rng.choice([0, -1, 2, np.nan], 400).astype(np.float32).view(np.complex64)
    same(run.sort(z), np.sort(z, kind="stable"))


def test_the_sort_of_more_than_2_to_the_30_items_on_fewer(monkeypatch):
    monkeypatch.setattr("cuda_jit.library.algorithms.sorting._MOST_SHORT", 0)
    x = rng.integers(-(2**15), 2**15, 20_000).astype(np.int16)
    same(run.argsort(x), np.argsort(x, kind="stable"))


@examples
@given(sizes("select", 4, 33 * tiling_for("select", 4).tile), st.sampled_from([0, 0.01, 0.5, 1]))
def test_select(size, share):
    x = (rng.random(size) - share).astype(np.float32)
    same(run.select(cuda.to_device(x), lambda item: item < 0), x[x < 0])


def test_select_takes_records():
    x = np.zeros(300, [("mass", "f4"), ("name", "i8")])
    x["mass"], x["name"] = rng.random(300), range(300)
    same(run.select(x, lambda item: item.mass > 0.5), x[x["mass"] > 0.5])


def test_a_function_is_known_by_what_it_reads_now(monkeypatch):
    def above(item):
        return item > THRESHOLD

    d = cuda.arange(10)
    assert [len(run.select(d, lambda item: item < limit)) for limit in (3, 5, 3)] == [3, 5, 3]  # noqa: B023
    assert len(run.select(d, above)) == 9
    monkeypatch.setattr(sys.modules[__name__], "THRESHOLD", 7)
    assert len(run.select(d, above)) == 2
    assert run.reduce(d, max) == run.reduce(d, np.maximum) == 9


def test_a_dropped_function_lets_go_of_the_array_that_it_captures():
    def count(table):
        return len(run.select(cuda.arange(4), cuda.jit(lambda i: table[i], device=True)))

    table = cuda.to_device(np.array([True, False, True, True]))
    assert count(table) == 3
    alive = weakref.ref(table)
    del table
    gc.collect()
    assert alive() is None


@examples
@given(st.lists(st.sampled_from([0, 1, 5, 32, 33, 300, STRETCH - 1, STRETCH, 3 * STRETCH]), max_size=12))
def test_segments(lengths):
    offsets = np.cumsum([7, *lengths])
    x = maps(offsets[-1] + 9)
    want = [prefixes(x[a:b], 0x30005)[-1] for a, b in itertools.pairwise(offsets)]
    got = run.reduce_segments(cuda.to_device(x), cuda.to_device(offsets), compose, 0x30005)
    same(got, np.array(want, np.int64))


def test_many_short_segments_and_one_long():
    offsets = np.cumsum([0, *rng.integers(0, 4, 9000), 20_000, 1])
    x = rng.integers(0, 99, offsets[-1])
    same(run.reduce_segments(x, offsets), np.diff(np.insert(x.cumsum(), 0, 0)[offsets]))


@pytest.mark.parametrize(
    ("bins", "limits"), [(10, (-1, 1)), (7, None), (1, (0, 0)), (20_000, (-2, 2)), ([-1, 0, 0.1, 3], None)]
)
def test_histogram_puts_edges_where_numpy_does(bins, limits):
    x = np.concatenate([rng.normal(size=5000), np.linspace(-1, 1, 201), [np.nan, np.inf] if limits else []])
    x = x.astype(np.float32)
    same(run.histogram(cuda.to_device(x), bins, limits), np.histogram(x, bins, limits)[0])


def test_strided_views_give_the_bits_of_their_copies():
    x = rng.random(40_000, np.float32)
    view, copy = cuda.to_device(x)[::-3], cuda.to_device(x[::-3].copy())
    for algorithm in run.reduce, run.scan, run.sort:
        same(algorithm(view), algorithm(copy))


def test_tensors_streams_and_graphs():
    torch = pytest.importorskip("torch")
    tensor = torch.arange(20_000, device="cpu" if cuda.get_current_device().is_cpu else "cuda").flip(0)
    x, stream = np.arange(20_000)[::-1], cuda.stream()
    result = run.scan(tensor, stream=stream)
    assert result.stream is stream
    same(result, x.cumsum())
    same(run.scan(tensor, out=torch.empty_like(tensor)).cpu(), x.cumsum())

    d, total, offsets = (
        cuda.zeros(20_000, np.int64),
        cuda.zeros(1, np.int64),
        cuda.to_device(np.array([0, 5, 9])),
    )
    with cuda.graph() as graph:
        sums, ordered, parts = run.scan(d), run.sort(d), run.reduce_segments(d, offsets)
        counts = run.histogram(d, 2, (0, 20_000))
        run.reduce(d, out=total)
        for waits in run.reduce, run.unique:
            with pytest.raises(cuda.CaptureError, match="waits for the device"):
                waits(d)
    for values in x, x // 2:
        d.copy_to_device(values.copy())
        graph.replay()
        cuda.synchronize()
        same(sums, values.cumsum())
        same(ordered, np.sort(values))
        same(parts, [values[:5].sum(), values[5:9].sum()])
        same(counts, np.histogram(values, 2, (0, 20_000))[0])
        same(total, [values.sum()])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d: run.scan(d.reshape(2, 5)), TypeError, r"1-d array.*\(2, 5\)"),
        (lambda d: run.sort(np.array(["a"])), TypeError, "dtype <U1"),
        (lambda d: run.histogram(np.ones(2, complex), 2, (0, 1)), TypeError, "complex128"),
        (lambda d: run.reduce(np.ma.ones(3)), TypeError, "masked"),
        (lambda d: run.reduce(d, 3), TypeError, "op must be a function"),
        (lambda d: run.scan(d, lambda a: a), TypeError, r"op must take two arguments, but takes \(a\)"),
        (lambda d: run.reduce(d[:0], max), ValueError, "empty array.*init="),
        (lambda d: run.scan(d, max, exclusive=True), ValueError, "exclusive scan.*init="),
        (lambda d: run.scan(d, init=0.5), ValueError, "init is 0.5"),
        (lambda d: run.scan(d, out=d[1:]), ValueError, r"out has shape \(9,\)"),
        (lambda d: run.scan(np.ones(10), out=d), TypeError, "out has dtype int64"),
        (lambda d: run.scan(d, out=[0] * 10), TypeError, "out must be"),
        (lambda d: run.scan(np.ones(2, complex), dtype=float), TypeError, "complex128.*float64"),
        (lambda d: run.argsort(np.ones(999), dtype=np.int8), ValueError, "int8 cannot hold"),
        (lambda d: run.unique(d, out=d[:2]), ValueError, "room for 2 items.* 10"),
        (lambda d: run.reduce_segments(d, np.array([0.0, 1])), TypeError, "offsets.*float64"),
        (lambda d: run.reduce_segments(d, d[:0]), ValueError, "offsets is empty"),
        (lambda d: run.reduce_segments(d, [0, 11]), ValueError, r"offsets\[1\] is 11"),
        (lambda d: run.reduce_segments(d, cuda.to_device([0, 5, 4])), ValueError, r"offsets\[2\] is 4"),
        (lambda d: run.reduce_segments(d, cuda.to_device([-1, 5])), ValueError, r"offsets\[0\] is -1"),
        (lambda d: run.reduce_segments(d, cuda.to_device([0, 5, 5]), max), ValueError, "Segment 1.*init="),
    ],
)
def test_bad_arguments(call, error, words):
    d = cuda.arange(10)
    with pytest.raises(error, match=words):
        call(d)
    same(d, np.arange(10))


def test_running_out_of_memory_is_a_clean_error():
    endless = cuda.to_device(np.broadcast_to(np.float32(1), 2**46))
    for algorithm in run.scan, run.sort, run.argsort:
        with pytest.raises(cuda.CudaAPIError, match="memory"):
            algorithm(endless)
    assert run.reduce(cuda.arange(10)) == 45


EVERYTHING = """
    import sys
    x = np.random.default_rng(0).integers(0, 999, 20_000).astype(np.int16)
    d, run = cuda.to_device(x), cuda.algorithms
    assert run.reduce(d) == x.sum() and (run.scan(d) == x.cumsum()).all()
    assert (run.argsort(d) == np.argsort(x, kind="stable")).all()
    assert (run.select(d, lambda v: v > 500) == x[x > 500]).all()
    assert (run.histogram(d, 5, (0, 999)) == np.histogram(x, 5, (0, 999))[0]).all()
    assert run.reduce_segments(d, [1, 20_000], max)[0] == x[1:].max()
    assert (d[d > 7] * 2).max() == 2 * x.max()

    @cuda.jit
    def total(out):
        out[cuda.threadIdx.x] = cuda.block.sum(1)

    total[1, 50](d)
    assert d[0] == 50
    print(sorted({"numba", "cuda_codegen.frontend.calls"} & set(sys.modules)))
"""


def test_the_checker_passes_them_and_a_second_process_needs_no_compiler(run_script, tmp_path):
    settings = {"CUDA_JIT_CHECK": "1", "CUDA_JIT_CACHE_DIR": str(tmp_path / "cache")}
    assert "frontend" in run_script(EVERYTHING, **settings)
    assert run_script(EVERYTHING, **settings) == "[]"
