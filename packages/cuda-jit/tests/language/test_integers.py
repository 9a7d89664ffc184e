import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cuda_jit import cuda


def edges(dtype):
    info = np.iinfo(dtype)
    values = {info.min, info.min + 1, -7, -1, 0, 1, 3, 31, 64, info.max // 2 + 1, info.max - 1, info.max}
    return [value for value in sorted(values) if value >= info.min]


def binary(a, b, out):
    i = cuda.grid(1)
    x, y = a[i], b[i]
    out[i, 0] = x + y
    out[i, 1] = x - y
    out[i, 2] = x * y
    out[i, 3] = x // y
    out[i, 4] = x % y
    out[i, 5] = x & y
    out[i, 6] = x ^ y
    out[i, 7] = min(x, y)
    out[i, 8] = max(x, y)
    out[i, 9] = (x < y) + 2 * (x == y) + 4 * (x >= y) + 8 * (x != y)
    out[i, 10] = x << y
    out[i, 11] = x >> y
    out[i, 12], out[i, 13] = divmod(x, y)


PAIRS = "i8 i8, u8 u8, i8 u8, u8 i8, u8 i1, i4 u8, i4 i4, u4 u4, i4 u4, u4 i8, i1 u1, u2 i2, u1 u8"


@pytest.mark.parametrize("left, right", [pair.split() for pair in PAIRS.split(",")])
def test_operators_are_exact_modulo_64_bits(run, left, right):
    pairs = list(itertools.product(edges(left), edges(right)))
    a, b = (
        np.array(column, dtype) for column, dtype in zip(zip(*pairs, strict=True), (left, right), strict=True)
    )
    got = run(binary, a, b, np.zeros((len(pairs), 14), np.uint64), launch=(1, len(pairs)), debug=False)
    for (x, y), row in zip(pairs, got.tolist(), strict=True):
        divided, count = divmod(x, y) if y else (0, 0), y if 0 <= y < 64 else 64
        flags = (x < y) + 2 * (x == y) + 4 * (x >= y) + 8 * (x != y)
        exact = [
            x + y,
            x - y,
            x * y,
            *divided,
            x & y,
            x ^ y,
            min(x, y),
            max(x, y),
            flags,
            x << count,
            x >> count,
        ]
        assert row == [value % 2**64 for value in (*exact, *divided)], (x, y)


def test_uint64_with_constants_and_in_branches(run):
    def kernel(x, k, out):
        out[0] = (x + 1) >> 1
        out[1] = (3 * x) // 7
        out[2] = x % 10
        state = x
        for _ in range(3):
            state = state * 6364136223846793005 + 1442695040888963407
            state ^= state >> 33
        out[3] = state
        out[4] = x if k > 0 else k
        out[5] = (x ^ 0xFFFFFFFFFFFFFFF0) + (x > -1)
        total = 0
        total += x
        out[6] = total

    x = state = 2**63 + 12345
    for _ in range(3):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        state ^= state >> 33
    expected = [(x + 1) >> 1, 3 * x % 2**64 // 7, x % 10, state, x, (x ^ 2**64 - 16) + 1, x]
    assert run(kernel, np.uint64(x), 1, np.zeros(7, np.uint64)).tolist() == expected


def test_sums_of_narrow_unsigned_integers_can_go_negative(run):
    def kernel(pixels, words, out):
        total = pixels[0]
        for pixel in pixels:
            total += pixel
        out[0] = pixels[0] + pixels[1] - 128
        out[1] = (total - 100) // 2
        out[2] = pixels[0] * pixels[1] - 7 < 0
        for i in range(np.uint64(1)):
            out[3] = i - 1
        out[4] = words[0] * words[0] % 1000

    got = run(kernel, np.array([1, 2], np.uint8), np.array([2**32 - 1], np.uint32), np.zeros(5))
    assert got.tolist() == [-125, -48, 1, -1, (2**32 - 1) ** 2 % 1000]


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
def test_widened_integers_go_negative_through_powers_and_calls(run, dtype):
    add = cuda.jit(device=True)(lambda a, b: a + b)
    first = cuda.jit(device=True)(lambda words: words[0])

    def kernel(x, words, out):
        a, b = x
        out[0] = (a - b) ** 3
        out[1] = pow(a - b, 3)
        out[2] = min(a + b, 255) - 128
        out[3] = abs(a + b) - 128
        out[4] = add(a, b) - 128
        out[5] = max(words[0], a) - 1
        out[6] = first(words) - 1
        out[7] = words[0] ** 1

    got = run(kernel, np.array([1, 3], dtype), np.array([3 * 2**62], np.uint64), np.zeros(8))
    assert got.tolist() == [-8, -8, -124, -124, -124, *[3 * 2.0**62] * 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_to_integer_saturates(run, dtype):
    def kernel(x, out):
        i = cuda.grid(1)
        out[i] = np.int16(x[i]), np.uint16(x[i]), np.int32(x[i]), np.uint32(x[i]), int(x[i]), np.uint8(x[i])

    x = np.array([-1e30, -70000.5, -1.9, 0.9, 300.5, 3e9, 1e30], dtype)
    got = run(kernel, x, np.zeros((7, 6), np.int64), launch=(1, 7))
    limits = [np.iinfo(name) for name in ("i2", "u2", "i4", "u4", "i8", "u2")]
    expected = [[min(max(int(value), each.min), each.max) for each in limits] for value in x]
    assert got.tolist() == [[*row[:5], row[5] % 256] for row in expected]


def test_ranges_near_the_limits(run):
    def kernel(bounds, out):
        i = cuda.grid(1)
        for value in range(bounds[i, 0], bounds[i, 1], bounds[i, 2]):
            out[i, 0] += 1
            out[i, 1] = value
        out[i, 2] = len(range(bounds[i, 0], bounds[i, 1], bounds[i, 2]))

    for dtype in ("i4", "i8", "u8"):
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        bounds = [(high - 10, high, 4), (0, 0, 1), (5, 2, 1), (0, 10, 3)]
        bounds += [(low + 10, low, -4), (5, -5, -1), (2, 5, -1)] if low else []
        got = run(kernel, np.array(bounds, dtype), np.zeros((len(bounds), 3), dtype), launch=(1, len(bounds)))
        spans = [range(*row) for row in bounds]
        assert got.tolist() == [[len(span), span[-1] if span else 0, len(span)] for span in spans]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8"])
def test_bit_intrinsics(run, dtype):
    def kernel(x, out):
        i = cuda.grid(1)
        out[i] = cuda.popc(x[i]), cuda.clz(x[i]), cuda.ffs(x[i]), cuda.selp(x[i], 5, 9)

    values, width = edges(dtype), np.iinfo(dtype).bits
    got = run(kernel, np.array(values, dtype), np.zeros((len(values), 4), dtype), launch=(1, len(values)))
    for value, row in zip(values, got.view(f"u{width // 8}").tolist(), strict=True):
        bits = value % 2**width
        counts = [bits.bit_count(), width - bits.bit_length(), (bits & -bits).bit_length()]
        assert row == [*counts, 5 if bits else 9]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_reversed_bits_are_unsigned_and_fill_a_register(run, dtype):
    def kernel(x, out):
        out[cuda.grid(1)] = cuda.brev(x[cuda.grid(1)]) >> 3

    values, width = edges(dtype), max(np.iinfo(dtype).bits, 32)
    got = run(kernel, np.array(values, dtype), np.zeros(len(values), np.int64), launch=(1, len(values)))
    assert got.tolist() == [int(f"{value % 2**width:0{width}b}"[::-1], 2) >> 3 for value in values]


def test_fma_rounds_once_and_cbrt(run):
    def kernel(x, out):
        out[0] = cuda.fma(x, x, -np.float32(1 + 2**-11))
        out[1] = cuda.cbrt(-27)

    assert_allclose(run(kernel, np.float32(1 + 2**-12), np.zeros(2)), [2**-24, -3], 1e-15)
