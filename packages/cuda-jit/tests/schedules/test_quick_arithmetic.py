"""Speculated division and roots give the bits of true ones, in float32 for every mantissa."""

import math

import numpy as np
import pytest
from numpy import float32, float64, int64
from numpy.testing import assert_array_equal

import cuda_codegen
from cuda_jit import cuda

SCHEDULE = "remap(x=128) unroll(by=2,upto=1) speculate"
BITS = 23
# The CPU device has other code for them, so there a few mantissas test only the test.
STEPS = [pytest.param(1, marks=pytest.mark.gpu), 2**13 + 1]


def quotients(out, tops, bottoms):
    i, folded = cuda.grid(1), 0
    if i < out.size:
        for k in range(len(tops)):
            folded = folded * 1000003 + float64(tops[k, i] / bottoms[k, i]).view(int64)
        out[i] = folded


def roots(out, squares):
    i, folded = cuda.grid(1), 0
    if i < out.size:
        for k in range(len(squares)):
            folded = folded * 1000003 + float64(math.sqrt(squares[k, i])).view(int64)
        out[i] = folded


def require_bits(launch, function, operands, expected, instruction):
    """A loop that stores is not speculated on, so each thread folds its results into one number."""
    folded = np.zeros(expected.shape[1], np.int64)
    job = launch(function, len(folded) // 128 + 1, 128, folded, *operands)
    assert instruction in cuda_codegen.ptx_text(job.program, "sm_90", job.facts, SCHEDULE)
    found = job.run(SCHEDULE, watched=False)[0]
    for row in expected:
        folded = folded * 1000003 + row.astype(float64).view(int64)
    assert_array_equal(found, folded)


def hard_numerators(divisors):
    """Of 24 bits, for which the quotient comes closest to halfway between two floats.

    For a divisor `d` and an odd `q` of 25 bits, `d * q = n * 2**shift + rest` with the least `rest` there is.
    """
    twos = divisors & -divisors
    odd = divisors // twos
    inverse = odd.copy()
    for _ in range(4):  # Newton's steps, modulo 2**25
        inverse = inverse * ((2 - odd * inverse) % 2**25) % 2**25
    for shift in (24, 25):
        for rest in (-3, -1, 1, 3):
            halfway = rest * inverse % 2**shift | 2**24
            yield np.clip((divisors * halfway + 2 ** (shift - 1)) >> shift, 1, 2**24)


@pytest.mark.parametrize("step", STEPS)
def test_division(launch, step):
    divisors = np.arange(2 ** (BITS + 1) - 1, 2**BITS - 1, -step)
    ends = [np.full_like(divisors, number) for number in (2**BITS, 2 ** (BITS + 1) - 1)]
    tops = np.array([*hard_numerators(divisors), *ends, divisors - 1, divisors[::-1]], float32)
    bottoms = np.broadcast_to(divisors.astype(float32), tops.shape)
    for above, below in [
        (1, 1),
        (-(2.0**-81), 2.0**36),
        (2.0**36, -(2.0**-83)),
    ]:  # to the ends of the safe range
        operands = tops * float32(above), bottoms * float32(below)
        require_bits(launch, quotients, operands, operands[0] / operands[1], "rcp.approx")


@pytest.mark.parametrize("step", STEPS)
def test_roots(launch, step):
    mantissas = np.arange(2 ** (BITS + 1) - 1, 2**BITS - 1, -step).astype(float32)
    squares = np.array([mantissas * float32(2.0**power) for power in (-83, -82, -23, -22, 35, 36)])
    require_bits(launch, roots, [squares], np.sqrt(squares), "rsqrt.approx")


@pytest.mark.parametrize("step", STEPS)
def test_float64(launch, step):
    """Mantissas at random and at both ends, and quotients and roots that are nearly exact."""
    random, count = np.random.default_rng(0), 2**21 // step
    ends = np.arange(count) * 2.0**-52
    bottoms = np.array([1 + random.random(count), 1 + ends, 2 - 2.0**-52 - ends]).repeat(2, axis=0)
    tops = 1 + random.random(bottoms.shape)
    tops[::2] *= bottoms[::2]
    for above, below in [(1, 1), (-(2.0**-487), 2.0**472), (2.0**471, -(2.0**-487))]:
        operands = tops * above, bottoms * below
        require_bits(launch, quotients, operands, operands[0] / operands[1], "rcp.approx.ftz.f64")
    for scale in (1, 2, 2.0**-487, 2.0**471):
        squares = np.concatenate([bottoms, bottoms * bottoms]) * scale
        require_bits(launch, roots, [squares], np.sqrt(squares), "rsqrt.approx.ftz.f64")
