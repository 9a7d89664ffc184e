import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda

rng = np.random.default_rng(0)
HOST = rng.integers(-99, 99, (4, 5, 6))


def same(got, want):
    assert type(got) is (cuda.DeviceNDArray if isinstance(want, np.ndarray) else type(want))
    assert_array_equal(np.asarray(got), want, strict=True)


def on_device(value):
    if isinstance(value, tuple):
        return tuple(map(on_device, value))
    return cuda.to_device(value) if isinstance(value, np.ndarray) else value


def test_creation():
    model = np.ones((3, 2), np.float32, order="F")
    for name, args in [
        ("zeros", [(2, 3)]),
        ("zeros", [0, "i1"]),
        ("ones", [(), bool]),
        ("full", [(2, 2), 7]),
        ("full", [(2, 2), [1.5, 2], np.float16]),
        ("zeros_like", [model]),
        ("ones_like", [model, int]),
        ("full_like", [model, 2.5]),
    ]:
        want, got = getattr(np, name)(*args), getattr(cuda, name)(*args)
        same(got, want)
        assert got.is_f_contiguous() == want.flags.f_contiguous
    same(cuda.full(3, 1.5, cuda.bfloat16).astype(np.float32), np.full(3, 1.5, np.float32))


@pytest.mark.parametrize(
    "args",
    [
        (5,),
        (3, 3),
        (9, -4, -3),
        (0.1, 7.3, 0.07),
        (2.5,),
        (0, 1, 0.1, "f4"),
        (1, 9, 2, "u1"),
        (0, 5, 0.5, int),
    ],
)
def test_arange(args):
    same(cuda.arange(*args), np.arange(*args))


@pytest.mark.parametrize(
    ("function", "a", "b"),
    [
        (operator.add, np.uint8([200, 3]), 100),
        (operator.sub, 1, np.float32([[0.1], [2]])),
        (operator.mul, np.int32([[3], [4]]), np.float32([0.1, 2, 3])),
        (operator.truediv, np.int8([1, 7]), 3),
        (operator.floordiv, np.int64([-7, 7]), 2),
        (operator.mod, np.float64([-7.5, 7]), 2),
        (operator.pow, np.float32([0.1, 3]), 2),
        (operator.pow, 2, np.int16([0, 9])),
        (operator.add, np.array([True, False]), True),
        (operator.xor, np.array([True, False]), np.array(True)),
        (operator.lshift, np.uint16([1, 999]), 9),
        (operator.lt, np.uint8([0, 255]), 300),
        (operator.ge, np.int64([-1, 2**62 + 1]), np.uint64([2**63, 2**62 + 2])),
        (operator.gt, 0.1, np.float32([0.1, np.nan, 0])),
        (operator.mul, np.zeros((0, 3), np.float32), 2j),
    ],
)
def test_operators_have_numpys_dtypes_and_values(function, a, b):
    same(function(on_device(a), on_device(b)), function(a, b))


def test_bfloat16_and_times():
    d = cuda.to_device(np.float32([1.5, 256])).astype(cuda.bfloat16)
    assert (d + 1).dtype == d.dtype
    same((d + 1).astype(np.float32), np.float32([2.5, 256]))
    same(d + cuda.ones(2, np.float32), np.float32([2.5, 257]))
    days = np.array(["2026-03-01", "NaT"], "M8[D]")
    same(cuda.to_device(days) - cuda.to_device(days[:1]), days - days[:1])


def test_unary_operators_and_astype():
    d = cuda.to_device(HOST)
    for function in operator.neg, abs, operator.invert, lambda a: a[::-1, 2].astype("f4"):
        same(function(d), function(HOST))
    assert d.astype(d.dtype, copy=False) is d
    with pytest.warns(np.exceptions.ComplexWarning):
        same(cuda.full(2, 1 + 2j).astype(float), np.ones(2))


def test_in_place_operators_write_the_array_and_mind_overlap():
    d, want = cuda.to_device(HOST), HOST.copy()
    alias = d
    for array in d, want:
        array += array[0]
        array[1:] += array[:-1]
    same(alias, want)
    with pytest.raises(TypeError, match=r"int64.*float64"):
        d += 0.5
    with pytest.raises(ValueError, match="shape"):
        d[0] += d
    with pytest.raises(OverflowError):
        cuda.zeros(2, np.uint8) + 300
    with pytest.raises(ValueError, match="negative"):
        d**-1
    same(alias, want)


def test_only_a_comparison_of_several_items_has_no_truth():
    d = cuda.arange(4)
    for flags in d > 0, (d > 0) & (d < 3), ~(d > 0), (d > 0)[1:], d.equal(np.arange(4)), (d > 0).copy():
        with pytest.raises(ValueError, match=r"any\(\)"):
            bool(flags)
    assert (d > 0)[1:2] and not d[:1] > 0 and d and cuda.zeros(2, bool)


def test_numpy_keeps_giving_host_arrays():
    d = cuda.to_device(HOST)
    assert d != cuda.to_device(HOST) and {d: 1}[d]
    results = [
        d + HOST,
        d > HOST,
        d * np.int8(2),
        np.float64(2) * d,
        np.max(d, 0),
        np.mean(d, 1),
        np.any(d, 2),
    ]
    assert {type(result) for result in results} == {np.ndarray}
    assert np.sum(d, where=HOST > 0, initial=5) == HOST[HOST > 0].sum() + 5


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.data(), st.lists(st.sampled_from([1, 2, 5, 33, 70]), max_size=3), st.booleans())
def test_sums_over_any_axes_of_any_view(data, shape, keepdims):
    host = np.asarray(rng.integers(-99, 99, shape))
    key = (*(slice(None, None, data.draw(st.sampled_from([1, 1, -1, 2]))) for _ in shape), ...)
    axes = data.draw(st.none() | arrays.valid_tuple_axes(len(shape)))
    same(cuda.to_device(host)[key].sum(axes, keepdims=keepdims), host[key].sum(axes, keepdims=keepdims))


def test_the_other_reductions():
    x = rng.random((3, 3000), np.float32)
    x[1, 77] = np.nan
    d, flags = cuda.to_device(x), x[0] > 0.5
    same(d.min(1), x.min(1))
    same(d.max(), x.max())
    assert_allclose(d.mean(0), x.mean(0), 1e-6, strict=True)
    same(cuda.to_device(flags).mean(), flags.mean())
    same((d > 0.5).any(1), (x > 0.5).any(1))
    same(d.all(), x.all())
    same(d[:0].sum(0), x[:0].sum(0))
    same(d[:0].all(), np.True_)
    with pytest.raises(ValueError, match="no items"):
        d[:0].max()
    with pytest.raises(np.exceptions.AxisError):
        d.sum(2)


KEYS = [
    np.array([3, -1, 0, 3]),
    [[0, 1], [2, 2]],
    [],
    np.array([1, 2], np.uint8),
    HOST > 0,
    HOST[:, :, 0] > 0,
    HOST[:, 0, 0] > 999,
    (slice(None, None, -2), np.array([4, 0])),
    (..., HOST[0, 0] > 0),
    (np.array([[0], [3]]), np.array([1, 2, 4])),
    (np.array([0, 3]), slice(1, 4), np.array([5, 0])),
    (1, None, slice(None), np.array([5, 0])),
    (slice(None), 2, np.array([5, 0])),
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("place", [on_device, lambda key: key], ids=["device", "host"])
def test_indexing_by_arrays(key, place):
    d, want = cuda.to_device(HOST), HOST.copy()
    same(d[place(key)], HOST[key])
    for value in 7, rng.integers(0, 99, HOST[key].shape):
        d[place(key)] = place(value)
        want[key] = value
        same(d, want)


@pytest.mark.parametrize("place", [on_device, lambda key: key], ids=["device", "host"])
def test_bad_indices_change_nothing(place):
    d = cuda.to_device(HOST)
    for key, words in [
        (np.array([0, 4]), "Index 4 is out of bounds for axis 0"),
        ((0, np.array([-6])), "Index -6 is out of bounds for axis 1"),
        (np.array([0.0]), "float64"),
        (np.ones(5, bool), "does not match"),
        ((np.array([0, 1]), np.array([0, 1, 2])), "do not broadcast"),
    ]:
        with pytest.raises(IndexError, match=words):
            d[place(key)]
        with pytest.raises(IndexError, match=words):
            d[place(key)] = 0
    same(d, HOST)


def test_results_follow_the_arrays_stream_and_a_graph_takes_them():
    stream = cuda.stream()
    d = cuda.to_device(HOST, stream)
    assert {each.stream for each in (d + 1, d.sum(0), d[[0]], d.astype("f4"))} == {stream}
    index = cuda.to_device(np.array([2, 0]))
    with cuda.graph() as graph:
        result = (d + cuda.ones(6, int))[index].sum(1)
    d += 1
    cuda.synchronize()
    graph.replay()
    cuda.synchronize()
    same(result, (HOST + 2)[[2, 0]].sum(1))


@pytest.mark.parametrize("other", [2, np.array([0, 5, 2, 3])])
def test_a_comparison_for_equality_takes_a_stream(other):
    stream = cuda.stream()
    flags = cuda.to_device(np.arange(4)).equal(other, stream=stream)
    assert flags.stream is stream
    assert flags.copy_to_host().tolist() == (np.arange(4) == other).tolist()
