"""Both front ends fuse the same product into a sum, and the one that 0.1.0 did."""

from fractions import Fraction

import numpy as np
import pytest
from numba import extending

from cuda_jit import cuda

SIZE = 64
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((2, SIZE))
PIXELS = RANDOM.integers(0, 256, SIZE, np.uint8)


@cuda.jit(device=True)
def squared(x):
    return x * x


@cuda.jit(device=True)
def plus_square(total, x):
    return total + x * x


@extending.register_jitable
def by_numba(y):
    return y


def square(x, y, pixel):
    total = 0.0
    total += x * x
    return total + y


def weighted_pixel(x, y, pixel):
    return 0.0 + pixel * 0.299 + y


def weighted_square(x, y, pixel):
    return 0.0 + x**2 * (0.3 if x > 0 else 0.7) + y


def zero_as_argument(x, y, pixel):
    return plus_square(0, x) + y


def beside_numbas_code(x, y, pixel):
    return 0.0 + x * x + by_numba(y)


def may_be_negative(x, y, pixel):
    return 0.0 + x * 0.3 + y


def masked(x, y, pixel):
    return 0.0 + (x > 0) * 0.3 * x**2 + y


def square_as_result(x, y, pixel):
    return 0.0 + squared(x) + y


# Each function, the factors of its product, and whether that is fused with `+ y`.
CASES = [
    (square, X, X, True),
    (weighted_pixel, PIXELS, 0.299, True),
    (weighted_square, X * X, np.where(X > 0, 0.3, 0.7), True),
    (zero_as_argument, X, X, True),
    (beside_numbas_code, X, X, True),
    (may_be_negative, X, 0.3, False),
    (masked, (X > 0) * 0.3, X * X, False),
    (square_as_result, X, X, False),
]


@pytest.mark.parametrize("front_end", ["auto", "numba"])
@pytest.mark.parametrize("function, first, second, is_fused", CASES, ids=[case[0].__name__ for case in CASES])
def test_product_is_fused_past_a_zero(monkeypatch, front_end, function, first, second, is_fused):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)
    total = cuda.jit(function, device=True)

    @cuda.jit
    def kernel(out, xs, ys, pixels):
        i = cuda.grid(1)
        out[i] = total(xs[i], ys[i], pixels[i])

    kernel[1, SIZE](out := np.zeros(SIZE), X, Y, PIXELS)
    exact = np.frompyfunc(Fraction, 1, 1)
    fused, unfused = (exact(first) * exact(second) + exact(Y)).astype(float), first * second + Y
    assert (fused != unfused).any()
    np.testing.assert_array_equal(out, fused if is_fused else unfused)


def test_zero_is_still_added_to_a_negative_zero(either_front_end):
    @cuda.jit
    def kernel(out, x):
        out[0] = 0.0 + x * 0.5

    kernel[1, 1](out := np.ones(1), -0.0)
    assert out.tobytes() == np.zeros(1).tobytes()
