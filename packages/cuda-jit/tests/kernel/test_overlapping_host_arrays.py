"""Host arguments that share memory behave as views of one device array. Python gives the expected values."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

from cuda_jit import cuda


@cuda.jit
def interleave(first, second):
    for i in range(min(len(first), len(second))):
        first[i] += 1
        second[i] = (second[i] + first[i]) % 100


@cuda.jit
def running_sum(source, target):
    for i in range(len(source)):
        target[i] += source[i]


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


PAIRS = {
    "shifted": lambda a: (a[:-1], a[1:]),
    "shifted back": lambda a: (a[1:], a[:-1]),
    "inside": lambda a: (a, a[5:9]),
    "reversed": lambda a: (a, a[::-1]),
    "strided": lambda a: (a[::2], a[::3]),
    "same with gaps": lambda a: (a[::2], a[::2]),
    "interleaved": lambda a: (a[::2], a[1::2]),
    "row and column": lambda a: (a.reshape(4, 6)[1], a.reshape(4, 6)[:, 2]),
    "another dtype": lambda a: (a, a.view(np.uint8)[8:]),
    "misaligned": lambda a: (a.view(np.uint8)[1:-7].view(np.int64), a.view(np.uint8)),
    "own items": lambda a: (as_strided(a.view(np.uint8)[:8].view(np.int64), (5,), (1,)), a[8:]),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_each_view_sees_the_others_writes(pair):
    got, expected = np.arange(24), np.arange(24)
    interleave[1, 1](*PAIRS[pair](got))
    interleave.py_func(*PAIRS[pair](expected))
    assert_array_equal(got, expected)


@pytest.mark.parametrize("wrap", [read_only, cuda.In], ids=["read-only", "In"])
@pytest.mark.parametrize("step", [1, 2])
def test_view_that_is_only_read_sees_writes(wrap, step):
    line = np.arange(12)
    expected = line.copy()
    expected[::step] = np.cumsum(line[::step])
    stream = cuda.stream()
    running_sum[1, 1, stream](wrap(line[::step][:-1]), line[::step][1:])
    stream.synchronize()
    assert_array_equal(line, expected)


def test_views_that_only_a_third_joins_in_a_tuple():
    @cuda.jit
    def kernel(ends, middle, seen):
        ends[0][-1], ends[1][0] = 1, 2
        seen[0] = middle[0] + 10 * middle[-1]

    line, seen = np.zeros(8, int), np.zeros(1, int)
    kernel[1, 1]((line[:3], line[5:]), line[2:6], seen)
    assert (line.tolist(), seen[0]) == ([0, 0, 1, 0, 0, 2, 0, 0], 21)


def test_records_with_a_field_and_an_item_of_theirs():
    @cuda.jit
    def kernel(counts, some, one):
        counts[2] += 1
        some[1].x += counts[2]
        one.x += one.count

    records = np.array([(i, 10 * i) for i in range(4)], [("count", "i8"), ("x", "f8")])
    kernel[1, 1](records["count"], records[["x"]][::2], records[2])
    assert records.tolist() == [(0, 0), (1, 10), (3, 26), (3, 30)]


def test_signature_for_packed_arrays_takes_views_with_gaps_unless_a_write_would_be_lost():
    @cuda.jit("void(i8[::1], i8[::1], i8[::1])")
    def kernel(a, b, out):
        out[0] = a[1] + b[1]

    line, out = np.arange(12), np.zeros(1, int)
    kernel[1, 1](line[::2], line[::3], out)
    assert out[0] == 2 + 3
    with pytest.raises(TypeError, match="No matching definition"):
        kernel[1, 1](line[::2], out, line[::3])
    assert line.tolist() == list(range(12))
