"""Ufuncs and reductions on inputs that are more than plain values."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_jit import cuda


@cuda.guvectorize(
    "void(f8[:], f8[:], f8[:])", "(n),(n)->()", nopython=True, identity=None, writable_args=(0,)
)
def take_first(queue, other, out):
    first = queue[0]
    queue[0] = -1
    out[0] = first + other[-1]


@cuda.vectorize(["f8(f8, f8)"], nopython=True)
def add(a, b):  # named like NumPy's, and different
    return a + 2 * b


@pytest.mark.parametrize("stream", [lambda: 0, cuda.stream], ids=["no stream", "stream"])
def test_write_to_a_host_input_comes_back(stream):
    table = np.arange(12.0).reshape(4, 3)
    firsts = take_first(table[::2, ::-1], cuda.to_device(np.zeros(3)), stream=stream())
    assert firsts.copy_to_host().tolist() == [2, 8]
    assert table[:, 2].tolist() == [-1, 5, -1, 11]


def test_overlapping_host_input_sees_the_write():
    line = np.array([1.0, 2, 3])
    assert take_first(line[1:], line[:2]) == 2 - 1
    assert line.tolist() == [1, -1, 3]


def test_input_that_is_cast_or_read_only_is_kept():
    narrow, frozen = np.ones(2, np.float32), np.broadcast_to(1.0, 2)
    assert take_first(narrow, np.zeros(2)) == take_first(frozen, np.zeros(2)) == 1
    assert narrow.tolist() == frozen.tolist() == [1, 1]


def test_object_mode_is_refused():
    with pytest.raises(TypeError, match="nopython"):
        cuda.guvectorize("void(f8[:])", "(n)", nopython=False)


def test_pandas_aligns_by_label_and_runs_our_function():
    pd = pytest.importorskip("pandas")
    a, b = pd.Series([1.0, 2.0], index=["x", "y"]), pd.Series([10.0, 20.0], index=["y", "x"])
    assert add(a, b).to_dict() == {"x": 41, "y": 22}
    assert add(a, cuda.to_device(np.ones(2))).copy_to_host().tolist() == [3, 4]
    assert take_first(a, b) == 1 + 10
    table = pd.DataFrame(np.arange(6.0).reshape(2, 3))
    assert_array_equal(add(table, 1), table + 2)
    assert_array_equal(take_first(table, np.zeros(3)), [0, 3])


class Taker:
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return type(self), ufunc, method, len(inputs), list(options)


class Subtaker(Taker):
    pass


class Decliner(list):
    def __array_ufunc__(self, *args, **options):
        return NotImplemented


class Objector:
    __array_ufunc__ = None


def test_argument_takes_the_call_in_numpys_order():
    assert add(Taker(), Subtaker()) == (Subtaker, add, "__call__", 2, [])
    assert add(Decliner(), 1, Taker()) == (Taker, add, "__call__", 2, ["out"])
    assert add.reduce(Taker()) == (Taker, add, "reduce", 1, [])
    assert take_first(np.ones(2), Taker()) == (Taker, take_first, "__call__", 2, [])
    assert add(Decliner([1.0]), 1).tolist() == [3]
    with pytest.raises(TypeError, match="Objector does not support"):
        add(1, Objector())


smallest = cuda.reduce(lambda a, b: min(a, b))


def test_default_init_warns_only_when_it_changes_the_result():
    items, result = np.array([4.0, 2, 9]), cuda.device_array(1)
    with pytest.warns(RuntimeWarning, match="init=None") as caught:
        assert smallest(items) == 0
        smallest(items, res=result)
    assert [warning.filename for warning in caught] == [__file__] * 2
    with warnings.catch_warnings(action="error"):
        assert [smallest(items, init=0), smallest(items, init=None), smallest(-items)] == [0, 2, -9]


def test_reduction_leaves_out_masked_items():
    readings = np.ma.array([-1.0, -9999, -2, -3], mask=[False, True, False, False])
    assert [smallest(readings), smallest(readings, size=3), smallest(readings[1:2], init=5)] == [-3, -2, 5]
