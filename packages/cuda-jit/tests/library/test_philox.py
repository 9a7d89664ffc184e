"""Philox, against the known answers that its authors publish with Random123, and against its host form."""

import math

import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.cuda import random

# The counter, the key and the result.
KNOWN = """
00000000 00000000 00000000 00000000  00000000 00000000  6627e8d5 e169c58d bc57ac4c 9b00dbd8
ffffffff ffffffff ffffffff ffffffff  ffffffff ffffffff  408f276d 41c83b0e a20bc7c6 6d5451fd
243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1
"""
ROWS = np.array([int(word, 16) for word in KNOWN.split()], np.uint32).reshape(3, 10)
COUNT = 2**15


@pytest.mark.parametrize("promotion", ["numba", "numpy"])
def test_known_answers(promotion):
    @cuda.jit(promotion=promotion)
    def kernel(out, rows, wide):
        i = cuda.grid(1)
        row = rows[i]
        out[0, i] = random.philox4x32((row[0], row[1], row[2], row[3]), (row[4], row[5]))
        out[1, i] = random.philox_words(wide[i, 2], np.int64(wide[i, 1]), wide[i, 0])

    out = np.zeros((2, 3, 4), np.uint32)
    kernel[1, 3](out, ROWS, ROWS.view(np.uint64))
    np.testing.assert_array_equal(out, [ROWS[:, 6:]] * 2)
    assert [random.philox4x32(row[:4], row[4:6]) for row in ROWS] == list(map(tuple, ROWS[:, 6:]))


@cuda.jit
def draw_all(out, seed, count):
    i = cuda.grid(1)
    stream, draw = i // 8, i % 8
    out[0, i] = random.philox_uniform_float32(seed, stream, draw)
    out[1, i] = random.philox_uniform_float64(seed, stream, draw)
    out[2, i] = random.philox_normal_float32(seed, stream, draw)
    out[3, i] = random.philox_normal_float64(seed, stream, draw=draw)
    out[4, i] = random.philox_integer(seed, stream, draw, count)


def drawn(seed, count):
    out = np.zeros((5, COUNT))
    draw_all[COUNT // 256, 256](out, seed, count)
    return out


@pytest.mark.parametrize(("seed", "count"), [(1, 6), (-5, 2**52 + 1), (2**64 - 1, 1)])
def test_the_host_gives_the_same(seed, count):
    out = drawn(seed, count)
    for i in range(0, COUNT, 1001):
        key = seed, i // 8, i % 8
        first, second, *_ = map(int, random.philox_words(*key))
        assert out[0, i] == random.philox_uniform_float32(*key) == (first >> 8) / 2**24
        assert out[1, i] == random.philox_uniform_float64(*key) == ((first << 32 | second) >> 11) / 2**53
        assert out[2, i] == pytest.approx(random.philox_normal_float32(*key), abs=1e-5)
        assert out[3, i] == pytest.approx(random.philox_normal_float64(*key), abs=1e-13)
        assert out[4, i] == random.philox_integer(*key, count) == (first << 32 | second) * count >> 64


def test_the_distributions():
    out, ranks = drawn(2026, 6), (np.arange(COUNT) + 0.5) / COUNT
    below = [*out[:2], *((1 + np.vectorize(math.erf)(out[2:4] / math.sqrt(2))) / 2)]
    for sample in below:  # Kolmogorov and Smirnov's bound for one chance in a thousand
        assert abs(np.sort(sample) - ranks).max() < 1.95 / math.sqrt(COUNT)
        assert abs(np.corrcoef(sample[1:], sample[:-1])[0, 1]) < 4 / math.sqrt(COUNT)
    np.testing.assert_allclose(np.bincount(out[4].astype(int)), COUNT / 6, rtol=0.06)


def test_float32_draws_use_no_float64_and_no_memory():
    @cuda.jit
    def kernel(out, seed):
        i = cuda.grid(1)
        out[i] = random.philox_uniform_float32(seed, i)

    kernel[1, 4](np.zeros(4, np.float32), 1)
    (ptx,) = kernel.inspect_asm().values()
    assert ".f64" not in ptx and ".local" not in ptx
