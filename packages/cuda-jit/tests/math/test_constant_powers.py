"""A constant exponent may spare libdevice's pow, which rounds differently. The front ends must agree."""

import math

import numpy as np
import pytest
from numba import float32, float64

from cuda_jit import cuda

HALF, SINGLE_HALF, THREE, EXPONENTS = 0.5, np.float32(0.5), 3, (0.5, 2.0)


@cuda.jit(device=True, inline="always")
def inlined_power(base, exponent):
    return base**exponent


def as_written(x, y, out):
    held, unpacked, other = 0.5, 0.5, y[0]
    wide = float64(y[1])
    out[6], out[7], out[10] = x[6] ** held, x[7] ** unpacked, wide**3.0
    if out.size:
        out[0] = x[0] ** 0.5
        out[1] = x[1] ** HALF
        out[2] = x[2] ** +HALF
        out[3] = x[3] ** float32(0.5)
        out[4] = math.pow(x[4], float(HALF))
        out[5] = np.power(x[5], 1 / 2)
        out[8] = inlined_power(x[8], 0.5)
        out[9] = float64(other) ** 3.0
        out[11] = math.pow(y[2], THREE)


def computed(x, y, out):
    either = 0.5 if out.size else 0.25
    out[0] = x[0] ** (HALF * 1)
    out[1] = x[1] ** (1 - HALF)
    out[2] = x[2] ** EXPONENTS[0]
    out[3] = x[3] ** abs(HALF)
    out[4] = x[4] ** SINGLE_HALF
    out[5] = x[5] ** either
    out[6] = (y[0] * 1.0) ** 3.0


@cuda.jit(device=True, inline=True)
def passed_power(base, exponent):
    return base**exponent


def out_of_sight(x, y, out):
    before, both, wide = 0.5, 0.5, float64(y[0])
    first, _ = 0.5, 2.0
    pair = 0.5, x[0]
    out[0] = x[0] ** both
    out[1] = x[1] ** first
    out[2] = x[2] ** pair[0]
    out[3] = passed_power(x[3], 0.5)
    if out.size > 1:
        out[4] = (x[4] * both * 2) ** before
        out[5] = wide**3.0


@pytest.fixture(params=["own", "numba"])
def run(request, monkeypatch):
    """Gives the inputs in float64, the results, and the number of calls of pow."""
    monkeypatch.setenv("CUDA_JIT_FRONTEND", request.param)

    def launch(function, count):
        x, y, out = np.linspace(1.1, 9, 12), np.float32([1.1, 2.3, 3.7]), np.zeros(count)
        kernel = cuda.jit(function)
        kernel[1, 1](x, y, out)
        (code,) = kernel.inspect_llvm().values()
        calls = [line for line in code.splitlines() if "call" in line and "__nv_pow" in line]
        return x, y.astype(float), out, len(calls)

    return launch


def test_literals_globals_and_their_casts_round_once(run):
    x, y, out, calls = run(as_written, 12)
    assert out.tolist() == [*np.sqrt(x[:9]), *(y * y * y)]
    assert calls == 0


def test_computed_constants_are_left_to_the_library(run):
    x, y, out, calls = run(computed, 7)
    np.testing.assert_allclose(out, [*np.sqrt(x[:6]), y[0] ** 3], rtol=1e-15)
    assert calls == 7


def test_constants_past_a_branch_a_tuple_or_a_call_are_left_to_the_library(run):
    x, y, out, calls = run(out_of_sight, 6)
    np.testing.assert_allclose(out, [*np.sqrt(x[:5]), y[0] ** 3], rtol=1e-15)
    assert calls == 6
