"""`promotion="numpy"`. The reference is the same function, run by Python on NumPy arrays."""

import cmath
import dataclasses
import math
import pickle
import re

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import cuda_codegen
from cuda_jit import cuda
from cuda_jit.kernel import pickling

pytestmark = pytest.mark.filterwarnings("ignore:overflow", "ignore:.*debug=True")

BITS = 64
WEIGHTS = (0.1, 0.7, 0.2)
X = np.array([0.3, 1.7, -2.9, 1e-3], np.float32)
KEYS = np.array([7, 4_000_000_123, 2**31, 255], np.uint32)
BYTES = np.array([200, 17, 255, 0], np.uint8)


def sums(out, x, keys, small, n, gain):
    total, count, least = 0.0, 0, 255
    for k in range(len(x)):
        total += x[k] / 3 + k
        count += small[k]
        least = min(least, small[k])
    out[0], out[1], out[2] = total, count, least - 1


def sizes_are_weak(out, x, keys, small, n, gain):
    out[0], out[1], out[2] = x[0] / x.size, x[0] / x.shape[0] / len(x), x[0] / n / gain
    for k, value in enumerate(x, 7):
        out[3] += value / k
    for (k,) in np.ndindex(3):
        out[4] += x[0] / (k + 3)
    for k in range(small[1], 20):
        out[5] += x[0] / k
    for weight in WEIGHTS:
        out[6] += x[0] / weight


def conversions_are_weak(out, x, keys, small, n, gain):
    out[0], out[1], out[2] = float(x[0]) / 3, x[1] / float(keys[0]), x[1] / int(x[2])
    out[3], out[4] = int(small[0]) + int(small[2]), x[1] / round(x[2]) / math.floor(x[2])
    out[5], out[6] = x[0] / math.sqrt(7), x[0] / math.sqrt(np.float64(7))
    out[7], out[8] = x[0] / np.sqrt(7.0), x[0] / np.float64(7)
    out[9] = x[math.ceil(x[0])] / x[1:2].item()


def hashes(out, x, keys, small, n, gain):
    h = 2166136261
    for key in keys:
        h = (h ^ key) * 16777619
    wide = np.uint64(keys[1]) * 0x9E3779B97F4A7C15 & (1 << BITS) - 1
    own = (n * 0x9E3779B97F4A7C15 + 1) & (1 << BITS) - 1
    out[0], out[1], out[2], out[3] = h, wide >> 40, own % 1009, (own & 0xFF) - 1000
    out[4], out[5], out[6] = -keys[0], ~small[0], keys[1] ** 3


def truth_values(out, x, keys, small, n, gain):
    out[0], out[1] = (x[0] > 0) + (x[1] > 0), (n > 0) + (gain > 0)
    out[2], out[3] = x[0] == 0.3, x[0] in (0.1, 0.3)
    out[4], out[5] = keys[1] > -1, small[0] < 300
    out[6], out[7] = x[0] / (3 * (n > 0)), x[0] / (3 * (x[0] > 0))
    out[8], out[9] = (0 < n < 9) + (0 < gain < 9), (0.3 in x) + (300 not in small)


def extremes(out, x, keys, small, n, gain):
    nan = x[0] * math.nan
    out[0], out[1], out[2] = max(x[0], 0.0) / 3, max(nan, x[0]), max(x[0], nan)
    out[3], out[4], out[5] = max(keys[0], -1), min(small[0], 300), max((x[0], 0.1, gain / 9)) / 3
    out[6], out[7] = np.clip(small[0], 0, 300) + 100, np.where(n > 0, x[0], 0.5) / 3
    out[8], out[9] = np.maximum(x[0], 0.1) / 3, 2**-n


def a_constant_that_a_loop_replaces(out, x, keys, small, n, gain):
    before = -1
    for k in range(len(keys)):
        if before >= 0:
            out[k] = keys[k] + before
        before = k


def complex_numbers(out, x, keys, small, n, gain):
    z = x[0] + 1j * x[1]
    out[0], out[1], out[2] = (z + 0.1).real, (gain + 0.1j).imag / x[0], complex(x[0], x[1]).real / 3


@dataclasses.dataclass
class Filter:
    rate: float
    level: float = 0.0

    def add(self, value):
        self.level += (value - self.level) / self.rate


def everyday_syntax(out, x, keys, small, n, gain):
    out[0], out[1] = sum(value / 3 for value in x), sum(small[k] for k in range(3))
    out[2], out[3] = math.prod([x[0], 0.1, gain]), max(value / 7 for value in x) / 3
    first, *rest = [0.1 * k for k in range(1, 4)]
    out[4] = x[0] / first / rest[1] / len(rest) / {"rate": 0.3}["rate"]
    smooth = Filter(gain)
    for k in reversed(range(len(x))):
        smooth.add(x[k] / (k + 1))
    out[5], out[6] = smooth.level, (lambda t: t / 3)(x[0])
    for k, (value, weight) in enumerate(zip(x, WEIGHTS, strict=False)):
        out[7] += value / weight / (k + 1)
    out[8] = any(value > 0 for value in x) + all(value < 9 for value in x) + isinstance(gain, float)
    out[9] = x[0] / sorted([gain, 0.2])[0] / tuple(x.shape)[-1] / (weight := 0.9) / weight


TABLE = [0.1 * k for k in range(40)]


def truths_and_tables(out, x, keys, small, n, gain):
    out[0], out[1], out[2] = n in (gain, 3), (n, gain) < (3, 1), [0.3, 0.7][n > 2] / x[0]
    match n > 2:
        case True:
            out[3] = x[0] / TABLE[small[1]]
    out[4] = isinstance(n, int) + 2 * isinstance(gain, np.floating) + 4 * isinstance(x[0] * gain, np.float32)
    out[5] = isinstance(n > 0, bool) + 2 * isinstance(x[0] > 0, bool) + 4 * isinstance(keys[0] + n, int)
    out[6] = sum([(0.1, 2, x[0])[k] / x[1] for k in range(3)])


def keywords(out, x, keys, small, n, gain):
    out[0], out[1] = np.clip(x, a_min=0.1, a_max=0.9)[1] / 3, x.clip(min=0.1)[0] / 3
    out[2], out[3] = np.clip(x[0], 0.1, a_max=0.9) / 3, np.clip(small, None, 300)[0] + 100
    out[4], out[5] = np.full(2, fill_value=gain)[0] / x[0], round(x[1], ndigits=1) / 3


def small_arrays(out, x, keys, small, n, gain):
    out[0], out[1], out[2] = (x / gain)[1], (small + 100)[0], (x[:2] / n).sum() / 3
    out[3], out[4] = np.where(x > 0.3, x, 0.1)[0] / 3, np.clip(x, 0.1, 0.9)[1] / 3
    out[5], out[6] = np.array([x[0], 0.1])[0] / 3, (keys[:2] * 3).max()
    total = np.zeros(2, np.float32)
    total += 0.1
    out[7], out[8], out[9] = total.mean() / 3, x.clip(0.1, 0.9)[1] / 3, (x[:2] / [3, 7])[1]


@pytest.mark.parametrize(
    "function",
    [
        *(everyday_syntax, truths_and_tables, keywords, small_arrays),
        *(sums, sizes_are_weak, conversions_are_weak, hashes, truth_values, extremes),
        *(a_constant_that_a_loop_replaces, complex_numbers),
    ],
)
@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}], ids=["plain", "debug"])
def test_the_bits_are_numpys(function, options):
    expected, out = np.zeros(10), np.zeros(10)
    function(expected, X, KEYS, BYTES, 3, 0.7)
    cuda.jit(function, promotion="numpy", **options)[1, 1](out, X, KEYS, BYTES, 3, 0.7)
    np.testing.assert_array_equal(out, expected)


def test_math_and_thread_indices_keep_float32():
    def wave(t):
        return 0.5 * math.sin(2 * math.pi * t) + math.hypot(t, 1) + abs(cmath.sqrt(t + 1j))

    @cuda.jit(promotion="numpy")
    def kernel(out, x):
        i = cuda.grid(1)
        near = x[i] * cuda.threadIdx.x / cuda.blockDim.x + x[i] * cuda.laneid + x[i] ** 3
        out[i] = math.sqrt(abs(near)) + cuda.selp(i > 1, x[i], 0.25) + cuda.fma(x[i], 2.0, 1)
        out[i] += math.copysign(wave(x[i]), 1)

    out, i = np.zeros(4, np.float32), np.arange(4)
    kernel[1, 4](out, X)
    expected = np.sqrt(abs(X * i / 4 + X * i + X**3)) + np.where(i > 1, X, 0.25) + 2 * X + 1
    np.testing.assert_allclose(out, expected + [wave(float(t)) for t in X], rtol=1e-5)
    assert "float32 is widened" not in kernel.explain()


def scaled(out, x, gain):
    out[0] = x[0] / gain


def test_a_python_float_is_told_from_a_float64():
    kernel, x, out = cuda.jit(scaled, promotion="numpy"), cuda.to_device(X), cuda.to_device(np.zeros(1))
    for gain in [0.7, np.float64(0.7), 3, np.int64(3)] * 2:
        kernel[1, 1](out, x, gain)
        assert out[0] == X[0] / gain
    assert [str(signature[2]) for signature in kernel.signatures] == ["float", "float64", "int", "int64"]


def test_the_default_still_compiles_once_for_both():
    kernel, x, out = cuda.jit(scaled), cuda.to_device(X), cuda.to_device(np.zeros(1))
    for gain in [0.7, np.float64(0.7)] * 2:
        kernel[1, 1](out, x, gain)
        assert out[0] == float(X[0]) / 0.7
    assert len(kernel.signatures) == 1


@pytest.mark.parametrize("inline", ["never", "always", True])
def test_a_decorated_function_keeps_its_rule_and_a_plain_one_follows_its_caller(inline):
    def twice(value):
        return value + value

    def tenth():
        return 0.1

    @cuda.jit(device=True, inline=inline, promotion="numpy")
    def divided(value, by, again=3):
        return value / by / again

    widening = cuda.jit(twice, device=True, inline=inline)
    wrapping = cuda.jit(twice, device=True, inline=inline, promotion="numpy")
    weak = cuda.jit(tenth, device=True, inline=inline, promotion="numpy")

    def kernel(out, small, x):
        out[0], out[1], out[2] = widening(small[0]), wrapping(small[0]), twice(small[0])
        out[3], out[4] = x[0] / weak(), widening(1) + wrapping(1)
        out[5], out[6] = divided(x[0], 0.7), divided(x[0], np.float64(0.7), 7)

    for promotion, expected in ("numba", [400, float(X[0]) / 0.1]), (" NumPy ", [144, X[0] / 0.1]):
        out = np.zeros(7)
        cuda.jit(kernel, promotion=promotion)[1, 1](out, BYTES, X)
        assert out.tolist() == [400, 144, *expected, 4, float(X[0] / 0.7 / 3), float(X[0]) / 0.7 / 7]


def test_a_function_that_our_library_calls_has_its_own_rule():
    @cuda.jit(promotion="numpy")
    def kernel(out, x):
        out[0] = cuda.block.reduce(x[cuda.threadIdx.x], lambda a, b: max(a, b) / 3 * 3) / 7

    out = np.zeros(1)
    kernel[1, 2](out, X)
    assert out[0] == X[1] / 3 * 3 / 7
    assert "widened" not in kernel.explain()


def adds_too_much(out, small):
    out[0] = small[0] + 300


def stores_too_much(out, small):
    small[0] = -1


def starts_too_low(out, small):
    best = -1
    if small[0] > 5:
        best = small[1]
    out[0] = best


@pytest.mark.parametrize("function", [adds_too_much, stores_too_much, starts_too_low])
def test_a_constant_that_does_not_fit_is_refused(function):
    with pytest.raises(
        TypingError, match=rf"integer (300|-1) out of bounds for uint8\n.*in {function.__name__}"
    ):
        cuda.jit(function, promotion="numpy")[1, 1](np.zeros(1), BYTES.copy())


def adds(out, small, n):
    out[0] = small[0] + n


def test_debug_reports_a_variable_that_does_not_fit():
    kernel, out = cuda.jit(adds, promotion="numpy", debug=True), np.zeros(1)
    kernel[1, 1](out, BYTES, 255)
    assert out[0] == 199
    with pytest.raises(OverflowError, match="out of bounds for uint8"):
        kernel[1, 1](out, BYTES, 256)


def test_the_checker_reports_it_too(monkeypatch):
    if not cuda.get_current_device().is_cpu:
        pytest.skip("the checker runs on the CPU device")
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")
    with pytest.raises(Exception, match="out of bounds for uint8"):
        cuda.jit(adds, promotion="numpy")[1, 1](np.zeros(1), BYTES, -1)


def tenth_of(value):
    return value * 0.1


def test_the_option_is_wherever_fastmath_is():
    assert cuda.compile(tenth_of, "(float32,)", promotion="numpy")[1] == numba.float32
    assert cuda.compile(tenth_of, "(float32,)")[1] == numba.float64
    assert cuda.compile(cuda.jit(tenth_of, promotion="numpy"), "(float32,)")[1] == numba.float32
    assert cuda.compile_ptx(tenth_of, "(float32,)", device=True, promotion="numpy")[1] == numba.float32
    assert cuda.compile_all(tenth_of, "(float32,)", promotion="numpy")[1] == numba.float32
    assert cuda.compile(lambda: 1, "()", promotion="numpy")[1] == numba.int64
    ufunc = cuda.vectorize(["float64(float32)"], promotion="numpy")(tenth_of)
    np.testing.assert_array_equal(ufunc(X), (X * 0.1).astype(float))
    with pytest.raises(ValueError, match="promotion must be 'numba' or 'numpy', not 'torch'"):
        cuda_codegen.Options.checked(promotion="torch")


def test_a_pickle_keeps_the_option():
    data, out = pickle.dumps(cuda.jit(lambda out, x: scaled(out, x, 0.7), promotion="numpy")), np.zeros(1)
    pickle.loads(data)[1, 1](out, X)
    assert out[0] == X[0] / 0.7


@pytest.mark.parametrize("signature", ["(float32,)", (numba.float32,), numba.float64(numba.float32)], ids=str)
def test_a_device_function_with_a_signature(signature):
    plain = cuda.jit(signature, device=True, promotion="numpy")(lambda value: value / 3)
    assert plain.nopython_signatures[0].return_type == getattr(signature, "return_type", numba.float32)
    with pytest.raises(RuntimeError, match="compiled only into a kernel"):
        plain.inspect_asm()
    only_ours = cuda.jit(signature, device=True, promotion="numpy")(lambda value: (np.full(2, value) / 3)[0])
    for function in plain, only_ours:
        data, out = pickle.dumps(function), np.zeros(1)
        pickling._originals.clear()  # as in another process
        copy = pickle.loads(data)
        cuda.jit(lambda out, f: out.fill(f(0.7)))[1, 1](out, copy)
        assert out[0] == np.float32(0.7) / 3


def test_inspect_types_shows_the_types_that_the_kernel_has(capsys):
    kernel = cuda.jit(sums, promotion="numpy")
    kernel[1, 1](np.zeros(3), X, KEYS, BYTES, 3, 0.7)
    kernel.inspect_types()
    listing = capsys.readouterr().out
    assert "total += x[k] / 3 + k\n#   total :: float32\n" in listing
    assert "gain :: float\n" in listing and "count :: uint8\n" in listing


def test_numbas_front_end_never_drops_the_option():
    @cuda.jit(device=True, promotion="numpy")
    def depth(n):
        return 0 if n == 0 else 1 + depth(n - 1)

    @cuda.jit
    def kernel(out):
        out[0] = depth(3)

    with pytest.raises(TypingError, match=r'promotion="numpy" needs our own front end.*depth calls itself'):
        kernel[1, 1](np.zeros(1))


def test_explain_suggests_the_option_only_where_it_helps():
    @cuda.jit(device=True)
    def half(value):
        return value * 0.5

    def function(out, x, gain):
        out[0] = half(x[0])
        out[1] = x[0] * gain
        out[2] = x[0] * out[0]

    first = function.__code__.co_firstlineno
    for gain, expected in (2.0, {-2, 2}), (np.float64(2), {-2}):
        kernel = cuda.jit(function)
        kernel[1, 1](np.zeros(3), X, gain)
        lines = re.findall(r':(\d+): with promotion="numpy"', kernel.explain())
        assert {int(line) - first for line in lines} == expected
