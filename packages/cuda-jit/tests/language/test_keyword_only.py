"""Keyword-only parameters are bound as in Python, whatever kind of function has them."""

import numba
import numpy as np
import pytest
from numba import extending
from numba.core.errors import TypingError

from cuda_jit import cuda


def digits(hundreds, tens=5, *, units=7, sign):
    return sign * (100 * hundreds + 10 * tens + units)


def overloaded(function):
    def stub(hundreds, tens=5, *, units=7, sign):
        raise NotImplementedError

    extending.overload(stub, target="generic")(lambda hundreds, tens=5, *, units=7, sign: function)
    return stub


DECORATORS = {
    "device": cuda.jit(device=True),
    "signature": cuda.jit("int64(int64, int64, int64, int64)", device=True),
    "inline": cuda.jit(device=True, inline="always"),
    "njit": numba.njit,
    "njit signature": numba.njit("int64(int64, int64, int64, int64)"),
    "overload": overloaded,
    "register_jitable": extending.register_jitable,
}


@pytest.mark.parametrize("kind", DECORATORS)
def test_callees(run, kind):
    callee = DECORATORS[kind](digits)

    def kernel(n, out):
        out[0] = callee(1, 2, sign=1)
        out[1] = callee(n, sign=-1, units=2)
        out[2] = callee(units=n, sign=1, tens=0, hundreds=9)

    assert run(kernel, 3, np.zeros(3), debug=False).tolist() == [127, -352, 903]


def test_after_star_arguments_and_in_recursion(run):
    @cuda.jit(device=True)
    def weighted(*values, weight=1):
        return weight * (values[0] + len(values))

    @cuda.jit(device=True)
    def power(exponent, *, base=2):
        if exponent == 0:
            return 1
        return base * power(exponent - 1, base=base)

    def kernel(n, out):
        pair = n, 5
        out[0], out[1], out[2] = weighted(n, 5), weighted(n, 5, 6, weight=10), weighted(*pair)
        out[3], out[4] = power(n), power(n, base=n)

    assert run(kernel, 3, np.zeros(5)).tolist() == [5, 60, 5, 8, 27]


@pytest.mark.parametrize("signature", [None, "void(float64[:], int64, int64)"])
def test_kernels(signature):
    def function(out, tens=5, *, units=7):
        out[0] = 10 * tens + units

    kernel, out = cuda.jit(signature)(function) if signature else cuda.jit(function), cuda.device_array(1)
    for args, keywords, expected in ((2,), {}, 27), ((), {"units": 1}, 51), ((3,), {"units": 4}, 34):
        kernel[1, 1](out, *args, **keywords)
        assert out[0] == expected
    with pytest.raises(TypeError, match="positional"):
        kernel[1, 1](out, 1, 2)


def test_a_kernel_with_star_arguments():
    @cuda.jit
    def kernel(out, *values, weight=2.5):
        out[0] = weight * values[1]

    out = cuda.device_array(1)
    for _ in range(2):  # the second launch needs no Python
        kernel[1, 1](out, 1, 4)
        assert out[0] == 10
        kernel[1, 1](out, 1, 4, 9, weight=3)
        assert out[0] == 12
    kernel.forall(1)(out, 1, 2, weight=4)
    assert out[0] == 8


def test_an_unsigned_difference_keeps_its_sign(run):
    @cuda.jit(device=True)
    def half(*, of):
        return of // 2

    def kernel(pixels, out):
        out[0] = half(of=pixels[0] - pixels[1])

    assert run(kernel, np.array([3, 10], np.uint8), np.zeros(1))[0] == -4


def test_a_positional_argument_is_refused():
    callee = cuda.jit(digits, device=True)

    @cuda.jit
    def kernel(out):
        out[0] = callee(1, 2, 3, 1)

    with pytest.raises(TypingError, match="too many positional arguments"):
        kernel[1, 1](np.zeros(1))
