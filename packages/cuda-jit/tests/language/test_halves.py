import math

import numpy as np
import pytest
from numba import types
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RANDOM = np.random.default_rng(1)


def brain_bits(values):
    """The nearest bfloat16 of each float64, found by scaling, which is exact."""
    exponent = np.maximum(np.frexp(values)[1], -125)
    rounded = np.ldexp(np.rint(np.ldexp(values, 8 - exponent)), exponent - 8)
    return (rounded.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def brain_values(array):
    return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def arithmetic(a, b, out):
    i = cuda.grid(1)
    x, y = a[i], b[i]
    out[0, i] = x + y
    out[1, i] = x - y
    out[2, i] = x * y
    out[3, i] = x * y + x
    out[4, i] = -x
    out[5, i] = abs(x)
    out[6, i] = max(x, y)
    out[7, i] = (x < y) + 2 * (x == y) + 4 * (x != y) + 8 * (x >= y) + 16 * bool(x)
    out[8, i] = x / y if y else 0


def expected_arithmetic(x, y, rounded):
    flags = (x < y) + 2 * (x == y) + 4 * (x != y) + 8 * (x >= y) + 16 * (x != 0)
    exact = [x + y, x - y, x * y, rounded(x * y) + x, -x, abs(x), np.fmax(x, y), flags * 1.0]
    return [rounded(row) for row in (*exact, np.where(y != 0, x / y, 0))]


def test_float16_arithmetic_rounds_each_step(run):
    a, b = RANDOM.integers(0, 2**16, (2, 2048)).astype(np.uint16).view(np.float16)
    got = run(arithmetic, a, b, np.zeros((9, 2048)), launch=(8, 256))
    x, y = a.astype(float), b.astype(float)
    assert_array_equal(got, expected_arithmetic(x, y, lambda v: v.astype(np.float16).astype(float)))


def test_bfloat16_arithmetic_rounds_each_step(run):
    a, b = RANDOM.integers(0, 2**16, (2, 2048)).astype(np.uint16).view(cuda.bfloat16)
    got = run(arithmetic, a, b, np.zeros((9, 2048)), launch=(8, 256))
    expected = expected_arithmetic(brain_values(a), brain_values(b), lambda v: brain_values(brain_bits(v)))
    assert_array_equal(got, expected)


def test_conversions_round_once(run):
    def kernel(x, half, brain, whole):
        i = cuda.grid(1)
        half[i] = x[i]
        brain[i] = cuda.bfloat16(x[i])
        whole[0, i] = np.int32(half[i])
        whole[1, i] = types.float16(whole[1, i]) + np.float16(np.int8(-3))

    x = np.array([1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, -2.75, 1e-7, 1e300, -1e-300, 65519.9, 1 + 2**-8])
    half, brain, whole = np.zeros(8, np.float16), np.zeros(8, cuda.bfloat16), np.full((2, 8), 2051)
    run(kernel, x, half, brain, whole, launch=(1, 8))
    assert_array_equal(half, x.astype(np.float16))
    assert_array_equal(brain["bfloat16"], brain_bits(x))
    assert whole.tolist() == [[1, 1, -2, 0, 2**31 - 1, 0, 65504, 1], [2048] * 8]


def test_mixed_types_promote_as_in_numpy(run):
    third = np.float16(1 / 3)

    def kernel(h, out):
        b = cuda.bfloat16(h)
        out[0] = h * np.int8(7)
        out[1] = h * np.int16(7)
        out[2] = h * 0.1
        out[3] = h + b
        out[4] = third * h
        total = b
        for _ in range(3):
            total += np.float32(1e-3)
        out[5] = total
        out[6] = h**2

    got = run(kernel, third, np.zeros(7))
    brain, step = np.float32(brain_values(brain_bits(np.array([float(third)])))[0]), np.float32(1e-3)
    expected = [third * np.int8(7), third * np.int16(7), float(third) * 0.1, third + brain, third * third]
    assert got.tolist() == [
        *map(float, expected),
        float(brain + step + step + step),
        float(np.float32(third) ** 2),
    ]


def test_math_and_fp16_functions(run):
    def kernel(x, out):
        i = cuda.grid(1)
        h = x[i]
        out[0, i] = math.sqrt(h)
        out[1, i] = math.floor(h)
        out[2, i] = cuda.fp16.hexp10(h)
        out[3, i] = cuda.fp16.hrcp(h)
        out[4, i] = cuda.fp16.hfma(h, h, 0.25)
        out[5, i] = cuda.fp16.hlt(h, 1) + math.isnan(h)
        out[6, i] = math.atan2(h, h + h)

    x = np.linspace(0.1, 4, 32).astype(np.float16)
    got, v = run(kernel, x, np.zeros((7, 32)), launch=(1, 32)), x.astype(float)
    assert_array_equal(got[:6], got[:6].astype(np.float16))
    assert_allclose(got, [v**0.5, v // 1, 10**v, 1 / v, v * v + 0.25, v < 1, np.arctan2(v, 2 * v)], 1e-3)


def test_functions_that_numba_computes_in_float32_do_not_overflow(run):
    def kernel(h, out):
        out[:] = (
            h**2,
            math.pow(h, h / h + h / h),
            math.hypot(h, h),
            math.sinh(h / h * h // 50),
            cuda.fma(h, h, h),
        )

    expected = [1e6, 1e6, math.hypot(1000, 1000), math.sinh(20), 1001000]
    assert_allclose(run(kernel, np.float16(1000), np.zeros(5)), expected, 1e-6)


def test_halves_in_shared_memory_shuffles_and_atomics(run):
    weights = brain_bits(np.array([1.0, 2])).view(cuda.bfloat16)

    def kernel(brain, half):
        tile = cuda.shared.array(32, cuda.bfloat16)
        own = cuda.local.array(1, np.float16)
        lane = cuda.laneid
        tile[lane] = own[0] = lane % 4
        cuda.syncthreads()
        cuda.atomic.add(brain, 1, tile[31 - lane] * weights[1])
        cuda.atomic.sub(half, lane % 2, cuda.shfl_xor_sync(-1, own[0], 1))

    brain = np.zeros(2, cuda.bfloat16)
    assert run(kernel, brain, np.zeros(2, np.float16), launch=(2, 32)).tolist() == [-64, -32]
    assert brain_values(brain).tolist() == [0, 192]


@pytest.mark.parametrize("options", [{}, {"opt": False}])
@pytest.mark.parametrize("cc", [(7, 5), (8, 0), (9, 0), (12, 0)])
def test_bfloat16_uses_what_the_architecture_has(cc, options):
    def kernel(x):
        cuda.atomic.add(x, 0, x[1] * x[2] + cuda.bfloat16(cuda.grid(1)))

    signature = (cuda.bfloat16[:],)
    ptx, _ = cuda.compile_ptx(kernel, signature, cc=cc, **options)
    assert ("fma.rn.bf16" in ptx, "atom.add.noftz.bf16" in ptx) == (cc >= (8, 0), cc >= (9, 0))
    cubin, _ = cuda.compile(
        kernel, "void(bfloat16[:])", cc=cc, device=False, abi="numba", output="cubin", **options
    )
    assert cubin.startswith(b"\x7fELF")
