"""Each test makes a kernel hot, and then launches it in ways that break what the variants assume."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

from cuda_jit import cuda
from cuda_jit.variants import loaded


@pytest.fixture
def hot(jit_as, monkeypatch):
    """Only the first launch gets a hot variant."""
    monkeypatch.setattr(loaded, "MAX_HOT_VARIANTS", 1)
    return lambda function: jit_as("hot", function)


def test_sizes(hot):
    @hot
    def reverse(a, out):
        for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):
            row, column = divmod(i, a.shape[1])
            out[row, column] = a[-1 - row, column - 1]

    for shape in [(5, 3), (5, 4), (6, 3), (3, 5), (1, 1), (0, 3), (70, 9), (5, 3)]:
        a = np.arange(np.prod(shape)).reshape(shape)
        out = np.zeros_like(a)
        reverse[2, 8](a, out)
        assert_array_equal(out, np.roll(a[::-1], 1, axis=1))


def test_alignment(hot):
    @hot
    def double(a, out):
        i = cuda.grid(1)
        for k in range(4):
            out[4 * i + k] = 2 * a[4 * i + k]

    values = np.arange(140, dtype=np.float32)
    a = cuda.to_device(values)
    for source, target in [(0, 0), (1, 0), (0, 1), (2, 2), (4, 3), (4, 4)]:
        out = cuda.to_device(np.zeros(140, np.float32))
        double[1, 32](a[source : source + 128], out[target : target + 128])
        assert_array_equal(out.copy_to_host(), np.pad(2 * values[source:][:128], (target, 12 - target)))


def test_strides(hot, strided):
    @hot
    def copy(a, out):
        i, j = cuda.grid(2)
        out[i, j] = a[i, j]

    values = np.arange(200, dtype=np.int32)
    base, out = cuda.to_device(values), np.zeros((4, 6), np.int32)
    for strides in [(8, 1), (9, 1), (8, 2), (1, 5), (-8, 1), (8, -1), (0, 1), (8, 0), (1, 1)]:
        copy[1, (4, 6)](strided(base, 100, (4, 6), strides), out)
        assert_array_equal(out, as_strided(values[100:], (4, 6), np.multiply(strides, 4)))


def accumulate(a, total):
    for i in range(a.shape[0]):
        total[0] += a[i]
        total[-1] += a[0]


# The offset and stride of both arrays, of four items each.
@pytest.mark.parametrize(
    "first, second",
    [
        ((8, 2), (8, 2)),  # the same
        ((8, 2), (14, 2)),  # the last item is the other's first
        ((8, 2), (2, 2)),
        ((8, 2), (20, -2)),  # the other starts beyond, and reaches back
        ((14, -2), (2, 2)),
        ((8, 0), (2, 2)),
        ((8, 2), (9, 2)),  # interleaved
    ],
)
def test_overlap(hot, strided, first, second):
    kernel = hot(accumulate)
    for views in [((0, 2), (32, 2)), (first, second)]:
        values = np.arange(1, 41)
        base = cuda.to_device(values)
        kernel[1, 1](*(strided(base, offset, (4,), (stride,)) for offset, stride in views))
        accumulate(*(as_strided(values[offset:], (4,), (8 * stride,)) for offset, stride in views))
        assert_array_equal(base.copy_to_host(), values)


def test_overlap_in_one_byte_of_another_type(hot):
    def reread(words, octets, out):
        before = words[1]
        octets[0] = 1
        out[0] = words[1] - before

    kernel, out = hot(reread), np.zeros(1, np.int64)
    for start, change in [(16, 0), (15, 1 << 56), (8, 1)]:
        octets = cuda.to_device(np.zeros(32, np.uint8))
        kernel[1, 1](octets[:16].view(np.int64), octets[start : start + 4], out)
        assert out[0] == change


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64])
def test_integers(hot, dtype):
    def arithmetic(a, n, out):
        m = np.int64(n)
        out[0], out[1] = divmod(m + 1, 7)
        out[2] = a[m % 5 - 2]
        out[3] = m < 3
        out[4] = m // 2 + m // 4 + m // 8

    kernel, a, limits = hot(arithmetic), np.arange(10, 15), np.iinfo(dtype)
    edges = [limits.max // 2 + 1, 5, 0, -1, 2**30 - 1, 2**30, 2**31 - 1, 2**31, limits.max - 1, limits.min]
    for n in (n for n in edges if limits.min <= n <= limits.max):
        out, expected = np.zeros((2, 5), np.int64)
        kernel[1, 1](a, dtype(n), out)
        arithmetic(a, n, expected)
        assert_array_equal(out, expected)


def test_unsigned_past_the_sign_bit(hot):
    @hot
    def halve(n, out):
        out[0], out[1] = n // 3, n > 10

    out = np.zeros(2, np.uint64)
    for n in [5, 2**64 - 1, 2**64 - 5, 2**63, 2**32]:
        halve[1, 1](np.uint64(n), out)
        assert out.tolist() == [n // 3, n > 10]


def test_launch_shape(hot):
    @hot
    def describe(out):
        x, y, z = cuda.grid(3)
        width, height, depth = cuda.gridsize(3)
        if cuda.threadIdx.x < 4 and cuda.blockIdx.x < 2:
            out[x, y, z] = (width * 10 + height) * 10 + depth + 1000 * cuda.shared.array(0, np.int32).size

    launches = [((2, 1, 1), (4, 1, 1), 8), ((3, 1, 1), (4, 1, 1), 8), ((2, 1, 1), (5, 1, 1), 8)]
    launches += [((2, 2, 1), (4, 1, 2), 8), ((2, 1, 2), (4, 2, 1), 8), ((2, 1, 1), (4, 1, 1), 16)]
    for grid, block, shared in launches:
        out, expected = np.zeros((2, 12, 2, 2), np.int64)
        describe[grid, block, 0, shared](out)
        width, height, depth = np.multiply(grid, block)
        columns = [b * block[0] + t for b in range(2) for t in range(4)]
        expected[columns, :height, :depth] = (width * 10 + height) * 10 + depth + 250 * shared
        assert_array_equal(out, expected)
