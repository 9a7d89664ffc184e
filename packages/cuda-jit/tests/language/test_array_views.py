import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda


def same_as_python(run, function, *args):
    """Runs `function` in Python and as a kernel; all the arrays must end alike."""
    expected = [arg.copy(order="K") if isinstance(arg, np.ndarray) else arg for arg in args]
    function(*expected)
    run(function, *args)
    for got, wanted in zip(args, expected, strict=True):
        assert_array_equal(got, wanted)


def test_slices_with_every_bound_and_step(run):
    def kernel(x, bounds, out):
        for i in range(len(bounds)):
            a, b, step = bounds[i]
            for j, view in enumerate((x[a:b:step], x[a::step], x[:b:step], x[::step])):
                out[i, j, : len(view)] = view
            for j, part in enumerate((x[a:b], x[a:], x[:b], x[:])):
                out[i, 4 + j, : part.size] = part

    ends = [-(2**62), -8, -7, -2, 0, 3, 6, 7, 8, 2**62]
    bounds = np.array(list(itertools.product(ends, ends, [-9, -3, -1, 1, 2, 9])))
    same_as_python(run, kernel, np.arange(1, 8), bounds, np.zeros((len(bounds), 8, 7), np.int8))


@pytest.mark.parametrize("layout", ["C", "F", "A"])
def test_views_of_three_axes(run, layout):
    def kernel(x, out):
        out[0, :4, :5] = x[1]
        out[1, :3, :4] = x[..., -2]
        out[2, :3, :4] = x[..., 1:][:, 2]
        out[3, :2, :3] = x[-1, 1:3, ::-2]
        out[4, :5, :4] = x.T[:, :, 1]
        out[5, :5, :3] = x.transpose(2, 0, 1)[:, :, 3]
        out[6, :, :5] = x[None, 2, 1][0]
        out[7, :2, :5] = x[1:, ...][:, 1][:, None][:, 0]
        out[8, 0, 0] = x[1][2][3] + x.flat[-7] + x.ndim + x.size + x.itemsize + len(x[0])
        for i, plane in enumerate(x):
            for row, other in zip(plane, x[0]):  # noqa: B905
                for value in row:
                    out[9, i, 0] += value * other[1]
        for value in x[1:, 2].flat:
            out[9, 4, 4] = 2 * out[9, 4, 4] + value
        for index in np.ndindex(x.shape[:2]):
            out[10][index] = x[index][0]
        x.flat[7] = -1

    x = np.arange(120).reshape(3, 4, 10)[:, :, ::2]
    same_as_python(run, kernel, x if layout == "A" else x.copy(layout), np.zeros((11, 5, 6), np.int64))


def test_a_view_past_the_end_is_harmless_until_it_is_used(run):
    def kernel(x, out):
        i = cuda.grid(1)
        row, rest = x[i], x[i:]
        if i < len(x):
            out[i] = row[0] + len(rest)

    assert run(kernel, np.full((3, 2), 10), np.zeros(6), launch=(1, 6)).tolist() == [13, 12, 11, 0, 0, 0]


def test_slice_assignment(run):
    def kernel(row, x):
        x[0] = 1.5
        x[1, ::2] = (7, 8, 9)
        x[2:4] = row
        x[4, 1:] = x[4, :-1]
        x[5, :-2] = x[5, 2:]
        x[6:, :] = row[:1]
        x[:, 0][7:].fill(3)

    same_as_python(run, kernel, np.arange(6, dtype=np.int16), np.arange(48.0).reshape(8, 6))


def test_slice_of_another_size_raises():
    @cuda.jit(debug=True, opt=False)
    def kernel(x):
        x[:2] = x[1:]

    with pytest.raises(ValueError, match="different size"):
        kernel[1, 1](np.zeros(5))


def test_reshape_view_and_complex_parts(run):
    def kernel(x, z, out):
        out[0, :4] = x.reshape(3, -1)[1]
        out[1, :2] = x.reshape((2, 3, 2))[1, 2]
        out[2] = x.ravel()[3:9]
        out[3] = x.view(np.uint8)[1, :6]
        out[4, :3] = x.view(np.int64)[0]
        out[5, :2] = z.imag[1:]
        z.real[0] = x.real[1, 1]

    z = np.array([1 + 2j, 3 + 4j, 5 + 6j], np.complex64)
    same_as_python(run, kernel, np.arange(12, dtype=np.int32).reshape(2, 6), z, np.zeros((6, 6), np.int64))


def test_reductions(run):
    def kernel(x, out):
        part = x[:, 1:]
        out[:5] = x.sum(), part.min(), part.max(), x[1].prod(), part.mean()
        out[5:10] = x.argmin(), part.argmax(), x.any(), x.all(), np.sum(x[0])
        out[10:] = np.max(x[:, 0]), x.var(), part.std(), sum(x[1]), max(x[0]), np.nanmin(x)

    x, expected = np.array([[3.0, -1, 0], [4, 9, 2]]), np.zeros(16)
    kernel(x, expected)
    assert_allclose(run(kernel, x, np.zeros(16), debug=False), expected, 1e-14)


@pytest.mark.parametrize("dtype", ["?", "u8", "f2", "c8"])
def test_membership_and_counting(run, dtype):
    def kernel(x, out):
        out[:4] = 1 in x, 1 not in x[:, 1], 0.5 in x, -1 in x[::-1, ::2]
        out[4:] = np.count_nonzero(x), np.count_nonzero(x.T[1]), np.count_nonzero(x[:0])

    x = np.array([[1, 0, 1], [0, 0, 1]], dtype)
    assert run(kernel, x, np.zeros(7)).tolist() == [1, 1, 0, 0, 3, 0, 0]


def test_views_of_local_arrays_stay_in_registers():
    @cuda.jit
    def kernel(x, out):
        own = cuda.local.array((2, 3), np.float32)
        own[0] = x[cuda.grid(1), :3]
        own[1, :] = own[0, ::-1]
        out[0] = own.ravel()[1:].sum() + own.T[2, 1]

    out = np.zeros(1, np.float32)
    kernel[1, 1](np.array([[1, 2, 4, 8]], np.float32), out)
    assert out[0] == 14
    assert ".local" not in next(iter(kernel.inspect_asm().values()))


INNER = [("tag", "u1"), ("weight", "f8"), ("pair", "i4", 2)]
FIELDS = [
    ("flag", "u1"),
    ("mass", "f8"),
    ("at", "f4", (2, 3)),
    ("name", "U3"),
    ("code", "S2"),
    ("inner", INNER),
]


@pytest.mark.parametrize("align", [True, False])
def test_records(run, align):
    def kernel(row, items):
        items[0].mass = items[1]["mass"] + items[2][1]
        items[0]["at"][1, 2] = items[1].at[0][1]
        items[1].at[0] = row
        items[1]["at"][1] = items.at[2, 0]
        items[0].name = "π%longer"
        items[0]["code"] = b"z"
        items[1].inner.pair[1] = 6
        items[2].inner = items[1].inner
        items[2].inner.weight += items["mass"][0]
        items["flag"][1:] = 9
        items[3] = items[2]
        own = cuda.local.array(1, dtype)
        own[0] = items[0]
        own[0].at = items[2].at
        items[4] = own[0]

    dtype = np.dtype(FIELDS, align=align)
    items = np.zeros(5, dtype)
    items["mass"], items["at"] = np.arange(5) + 0.5, np.arange(30).reshape(5, 2, 3)
    row, expected = np.array([-1, -2, -3]), items.copy()
    expected["mass"][0] = expected["inner"]["weight"][2] = 4
    expected["inner"]["pair"][1:3, 1] = 6
    expected["at"][0, 1, 2], expected["at"][1] = 7, [row, [12, 13, 14]]
    expected["name"][0], expected["code"][0], expected["flag"][1:] = "π%l", b"z", 9
    expected[3], expected[4] = expected[2], expected[0]
    expected["at"][4] = expected["at"][2]
    assert_array_equal(run(kernel, row, items), expected)


def test_datetimes(run):
    week = np.timedelta64(1, "W")

    def kernel(days, gaps, out):
        for i in range(len(days)):
            gaps[i] = (days[i] - days[0]) * 2 + week
            out[i] = max(days[i] + gaps[i], days[1]) if days[i] != days[1] else days[0]

    days = np.array(["2020-02-28", "2021-01-01", "2024-03-01"], "M8[D]")
    same_as_python(run, kernel, days, np.zeros(3, "m8[D]"), np.zeros(3, "M8[D]"))


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "u8"])
def test_loads_and_stores_with_cache_hints(run, dtype):
    def kernel(x, out):
        cuda.stcg(out, 0, cuda.ldca(x, (0, 1)))
        cuda.stcs(out, 1, cuda.ldcg(x, (1, -1)))
        cuda.stwb(out, 2, cuda.ldcs(x[1], 0))
        cuda.stwt(out, 3, cuda.ldlu(x[0], 0) + cuda.ldcv(out, 2))

    assert run(kernel, np.array([[1, 2], [3, 4]], dtype), np.zeros(4, dtype)).tolist() == [2, 4, 3, 4]
