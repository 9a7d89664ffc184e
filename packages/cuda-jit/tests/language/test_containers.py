"""Both front ends take views, tuples, enums, records and loops over them, and give Python's answers."""

import collections
import enum

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda

Pair = collections.namedtuple("Pair", "x y", defaults=[2])
POINT = np.dtype([("tag", "u1"), ("at", "f4", 4), ("name", "U3"), ("code", "S2")])
ORIGIN = np.array([(7, (1, 2, 3, 4), "ab", b"z")], POINT)[0]
TABLE = np.arange(24).reshape(4, 6)
STRIDED, COLUMNS = TABLE[1:, ::2], np.asfortranarray(TABLE)


class Side(enum.IntEnum):
    LEFT = 1
    RIGHT = 3


class Weight(enum.Enum):
    LIGHT = 0.5
    HEAVY = 2.5


def launched(monkeypatch, front_end, function, args):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)
    copies = [arg.copy(order="K") if isinstance(arg, np.ndarray) else arg for arg in args]
    cuda.jit(function, cache=False)[1, 1](*copies)
    return copies


@pytest.fixture(params=["own", "numba"])
def same_as_python(request, monkeypatch):
    def compare(function, *args):
        got = launched(monkeypatch, request.param, function, args)
        function(*args)
        for found, expected in zip(got, args, strict=True):
            assert_array_equal(found, expected)

    return compare


def test_an_array_shifts_along_itself_through_any_view(same_as_python):
    def kernel(x, points, n):
        x[0, 1:] = x[0, :-1]
        x.T[2:, 1] = x.T[:-2, 1]
        x.ravel()[13:18] = x.reshape(-1)[12:17]
        points["at"][0, 1:] = points["at"][0, :-1]
        rows = x[2], x[3]
        rows[n][1:] = rows[n][:-1]

    same_as_python(kernel, TABLE.copy(), np.array([ORIGIN]), 1)


def test_tuples(same_as_python):
    def kernel(a, b, out):
        both = a + b[::-1]
        out[:5] = both
        out[5:8] = both[1:4]
        out[8:14] = a < b, a <= a, a > b[:1], a >= b, a == b[:2], a != b
        out[14:18] = 2 in a, 5 not in b, bool(a), not a[:0]
        out[18:] = Pair(a[1]).y, Pair(y=a[0], x=4)[-1], len(both)

    same_as_python(kernel, (1, 2), (1, 2, 0), np.zeros(21))


def test_loops(same_as_python):
    def kernel(x, out):
        for i, (row, first, step) in enumerate(zip(x, x[:, 0], range(5, 0, -2)), 1):  # noqa: B905
            out[0, i] = row[-1] * first + step
        for (i, j), value in np.ndenumerate(x[1:, ::2]):
            out[1, i] = 3 * out[1, i] + value * j
        for i, j, k in np.ndindex(2, 1, 3):
            out[2, k] = 2 * out[2, k] + i + j + k
        for value in x.T.flat:
            out[3, 0] = (3 * out[3, 0] + value) % 1009
        for _ in np.ndindex(3, 0):
            out[3, 1] += 1

    same_as_python(kernel, TABLE.copy(), np.zeros((4, 4), np.int64))


def test_a_second_loop_over_an_iterator_goes_on_where_the_first_stopped():
    @cuda.jit
    def kernel(x, out):
        pairs = enumerate(x)
        for turn in range(2):
            for _, value in pairs:
                out[turn] = value
                break

    out = np.zeros(2)
    kernel[1, 1](np.array([5, 6, 7]), out)
    assert out.tolist() == [5, 6]


def test_enums(same_as_python):
    def kernel(side, weight, out):
        other = Side.LEFT if side is Side.RIGHT else Side["RIGHT"]
        out[other] = side * 2 + weight.value
        out[0] = side
        out[2:] = weight == Weight.HEAVY, weight is not Weight.LIGHT, side != other, other < 2
        out[3] += (side is weight) + 2 * (side is not weight)

    same_as_python(kernel, Side.RIGHT, Weight.HEAVY, np.zeros(6))


def test_captured_arrays_records_and_text(same_as_python):
    def kernel(points, out):
        out[:3] = STRIDED[2]
        out[3:7] = COLUMNS[:, 1]
        points[0] = ORIGIN
        points[1]["name"], points[1]["code"] = "longer", b"q"
        out[7:] = points[0]["name"] == "ab", points[0]["name"] == "a", points[1]["code"] != b"q"

    same_as_python(kernel, np.zeros(2, POINT), np.zeros(10))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f4", "f8", "c8"])
def test_reductions_have_the_same_bits_in_both_front_ends(monkeypatch, dtype):
    def kernel(x, out):
        part = x[1:, ::2]
        out[:5] = x.sum(), part.sum(), x.mean(), part.var(), x.std()
        out[5:10] = part.prod(), x.min(), np.max(part), x.any(), part.all()

    x = np.asfortranarray(np.random.default_rng(3).uniform(0, 9, (3, 4)).astype(dtype))
    x = x * (1 + 0.3j) if dtype == "c8" else x
    expected = np.zeros(10, complex)
    ours, numbas = (launched(monkeypatch, name, kernel, (x, expected))[1] for name in ("own", "numba"))
    kernel(x, expected)
    assert_array_equal(ours, numbas)
    assert_allclose(ours, expected, 1e-6)


def test_the_first_nan_is_the_extreme(same_as_python):
    def kernel(x, out):
        for i, row in enumerate(x):
            out[i] = row.min(), row.max(), row.argmin(), row.argmax()

    same_as_python(
        kernel, np.array([[2, np.nan, 1, np.nan], [np.nan, 1, 2, 3], [1, 4, 4, 1]]), np.zeros((3, 4))
    )


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_number_argument_fills_a_view(same_as_python, dtype):
    def kernel(value, out):
        out[1::2] = value

    same_as_python(kernel, np.dtype(dtype).type(1.5), np.zeros(4, dtype))


def test_dates_move_through_views():
    @cuda.jit
    def kernel(days, out):
        out[0] = days[::-1]
        out[1, :2] = days[0], days[2]
        out[1, 2:].fill(days.flat[1])

    days = np.array(["2020-02-28", "2021-01-01", "2024-03-01"], "M8[D]")
    kernel[1, 1](days, out := np.zeros((2, 3), days.dtype))
    assert_array_equal(out, [days[::-1], days[[0, 2, 1]]])
