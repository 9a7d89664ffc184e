"""`cuda.fp16` and `cuda.bf16`, against exact arithmetic."""

import bisect
import math
import operator
import re
from fractions import Fraction

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_allclose, assert_array_equal

import cuda_codegen
from cuda_codegen.source.text import function_from
from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RANDOM = np.random.default_rng(2)
ROUNDINGS = {"rn": round, "rz": math.trunc, "rd": math.floor, "ru": math.ceil}
INTEGERS = {
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "int64": "ll",
    "uint64": "ull",
}


class Format:
    def __init__(self, name, dtype, module, prefix):
        self.name, self.dtype, self._module, self._prefix = name, dtype, module, prefix
        positive = self.values(np.arange(2**15, dtype=np.uint16))
        finite = positive[np.isfinite(positive)].tolist()
        self._steps = [*finite, 2 * finite[-1] - finite[-2]]  # the last stands for infinity

    def __getitem__(self, name):
        return getattr(self._module, self._prefix + name)

    def values(self, array):
        bits = array.view(np.uint16)
        if self.name == "half":
            return bits.view(np.float16).astype(float) * 1  # which makes every NaN quiet
        return (bits.astype(np.uint32) << 16).view(np.float32).astype(float)

    def rounded(self, exact, rounding="rn"):
        if exact == 0 or not math.isfinite(exact):
            return float(exact)
        size, last = min(Fraction(abs(exact)), Fraction(self._steps[-1]) - 1), len(self._steps) - 1
        index = bisect.bisect_right(self._steps, size) - 1
        low, high = map(Fraction, self._steps[index : index + 2])
        sign = 1 if exact > 0 else -1
        index = abs(ROUNDINGS[rounding](sign * (index + (size - low) / (high - low))))
        return math.copysign(math.inf if index == last else self._steps[index], sign)

    def samples(self, count):
        """Random bits, numbers near 1, and the special values."""
        one, infinity = (bisect.bisect_left(self._steps, end) for end in (1, self._steps[-1]))
        special = [0, 0x8000, 1, one, infinity - 1, infinity, infinity | 0x8000, 0x7FFF] * 8
        near_one = (
            RANDOM.integers(one - 1500, one + 1500, count // 2) | RANDOM.integers(0, 2, count // 2) << 15
        )
        bits = np.concatenate([special, near_one, RANDOM.integers(0, 2**16, count)])[:count]
        return RANDOM.permutation(bits).astype(np.uint16).view(self.dtype)


@pytest.fixture(scope="module", params=["fp16", "bf16"])
def form(request):
    if request.param == "fp16":
        return Format("half", np.float16, cuda.fp16, "__")
    return Format("bfloat16", cuda.bfloat16, cuda.bf16, "")


def applying(calls):
    """A kernel that stores `function(table[row, i], ...)` in one row of its output for each of `calls`."""
    lines = ["def kernel(tables, out):", "    i = cuda.grid(1)"]
    for row, (_, columns) in enumerate(calls):
        lines.append(f"    out[{row}, i] = f{row}({', '.join(f'tables[{column}][i]' for column in columns)})")
    scope = {"cuda": cuda, **{f"f{row}": function for row, (function, _) in enumerate(calls)}}
    return function_from("\n".join(lines), "<calls>", scope)


def results(calls, tables, dtype=float):
    out = np.zeros((len(calls), len(tables[0])), dtype)
    cuda.jit(applying(calls))[len(tables[0]) // 64, 64](tuple(map(cuda.to_device, tables)), out)
    return out


def near_ties(dtype, count):
    """Numbers of every size with 9 or 12 leading bits, and their neighbours in the last place."""
    limits, numbers = np.iinfo(dtype), []
    for _ in range(count - 2):
        leading = int(RANDOM.integers(2**8, 2**9) << RANDOM.choice([0, 3]) | 1) * int(RANDOM.choice([-1, 1]))
        numbers.append((leading << int(RANDOM.integers(0, limits.bits - 8))) + int(RANDOM.integers(-1, 2)))
    wrapped = [(number - limits.min) % 2**limits.bits + limits.min for number in numbers]
    return np.array([limits.min, limits.max, *wrapped], dtype)


def test_conversions_to_16_bits_round_once_as_they_are_named(form):
    singles = RANDOM.integers(0, 2**32, 256).astype(np.uint32).view(np.float32)
    singles[:128] = near_ties(np.int32, 128) * 2.0**-20
    singles[:4] = np.inf, -np.inf, 0, np.finfo(np.float32).max
    doubles = near_ties(np.int64, 256) * 2.0**-50
    tables = [*(near_ties(name, 256) for name in INTEGERS), singles, doubles]
    cases = [
        (form[f"{name}2{form.name}_{rounding}"], column, rounding)
        for column, name in enumerate([*INTEGERS.values(), "float"])
        for rounding in ROUNDINGS
    ]
    cases += [(form[f"float2{form.name}"], 6, "rn"), (form[f"double2{form.name}"], 7, "rn")]
    cases += [(form.dtype, column, "rn") for column in range(8)]
    got = results([(function, [column]) for function, column, _ in cases], tables)
    for row, (function, column, rounding) in zip(got, cases, strict=True):
        assert_array_equal(row, [form.rounded(x, rounding) for x in tables[column].tolist()], repr(function))


def test_bytes_and_truth_values_convert_exactly(form):
    tables = [np.arange(256, dtype=np.uint8).view(kind) for kind in ("i1", "u1")] + [np.arange(256) % 3 == 0]
    assert_array_equal(results([(form.dtype, [column]) for column in range(3)], tables), tables)


def test_a_constant_rounds_once():
    @cuda.jit
    def kernel(out):
        out[0] = cuda.bfloat16(0x4040_0001)
        out[1] = cuda.bfloat16(0x1010_0000_0000_0001)

    kernel[1, 1](out := np.zeros(2))
    assert out.tolist() == [0x4080_0000, 0x1020_0000_0000_0000]


def test_conversions_to_integers_saturate(form):
    def expected(x, name, rounding):
        limits = np.iinfo(name)
        if math.isnan(x):
            return 2**63 if limits.bits == 64 else 0
        return min(max(ROUNDINGS[rounding](min(max(x, -1e30), 1e30)), limits.min), limits.max) % 2**64

    cases = [(name, c, rounding) for name, c in INTEGERS.items() for rounding in ROUNDINGS]
    cases += [("int8", "char", "rz"), ("uint8", "uchar", "rz")]
    halves = form.samples(256)
    got = results(
        [(form[f"{form.name}2{c}_{rounding}"], [0]) for _, c, rounding in cases], [halves], np.uint64
    )
    for row, (name, _, rounding) in zip(got, cases, strict=True):
        assert row.tolist() == [expected(x, name, rounding) for x in form.values(halves).tolist()], name


def test_arithmetic_comparisons_and_bits(form):
    def once(formula):
        def exact(*values):
            finite = all(map(math.isfinite, values))
            return form.rounded(formula(*map(Fraction, values)) if finite else formula(*values))

        return exact

    def saturated(function):
        return lambda *values: np.fmin(np.fmax(function(*values), 0), 1)

    def has_nan(a, b):
        return math.isnan(a) or math.isnan(b)

    exact = {name: once(getattr(operator, name)) for name in ("add", "sub", "mul")}
    fma = once(lambda a, b, c: a * b + c)
    binary = {
        **exact,
        **{f"{name}_rn": function for name, function in exact.items()},
        **{f"{name}_sat": saturated(function) for name, function in exact.items()},
        **{"max": np.fmax, "min": np.fmin, "max_nan": np.maximum, "min_nan": np.minimum},
        "div": lambda a, b: form.rounded(float(np.float64(a) / b)),
    }
    for name in ("eq", "ne", "ge", "gt", "le", "lt"):
        holds = getattr(operator, name)
        binary[name] = lambda a, b, holds=holds: holds(a, b) and not has_nan(a, b)
        binary[f"{name}u"] = lambda a, b, holds=holds: holds(a, b) or has_nan(a, b)
    unary = {
        "abs": abs,
        "neg": operator.neg,
        "isnan": math.isnan,
        "isinf": lambda a: (a == math.inf) - (a == -math.inf),
    }
    ternary = {"fma": fma, "fma_sat": saturated(fma), "fma_relu": lambda *values: np.maximum(fma(*values), 0)}
    cases = [
        (name, f, count)
        for count, group in enumerate((unary, binary, ternary), 1)
        for name, f in group.items()
    ]

    tables = [form.samples(256) for _ in range(3)]
    got = results([(form[f"h{name}"], range(count)) for name, _, count in cases], tables)
    columns = [form.values(table).tolist() for table in tables]
    for row, (name, function, count) in zip(got, cases, strict=True):
        assert_array_equal(row, list(map(function, *columns[:count])), name)

    bits = tables[0].view(np.uint16)
    calls = [(form[f"{form.name}_as_{c}"], [0]) for c in ("short", "ushort")]
    calls += [(form[f"{c}_as_{form.name}"], [1]) for c in ("short", "ushort")]
    calls.append((form[f"{form.name}2float"], [0]))
    assert_array_equal(results(calls, [tables[0], bits]), [bits.view(np.int16), bits, *[columns[0]] * 3])


def test_a_tiny_addend_decides_a_tie_and_zeros_have_an_order():
    from cuda_jit.cuda import bf16

    @cuda.jit
    def kernel(x, out):
        out[0] = bf16.hfma(x[0], x[0], x[1])
        out[1] = bf16.hfma(x[0], x[2], -x[1])
        out[2:] = (
            bf16.hmax(x[3], -x[3]),
            bf16.hmax(-x[3], x[3]),
            bf16.hmin(x[3], -x[3]),
            bf16.hmin(-x[3], x[3]),
        )
        out[0] += bf16.int32_to_bfloat16_ru(257) - bf16.bfloat16_to_int16_rd(258)

    kernel[1, 1](np.array([17, 2.0**-100, 19, 0]), out := np.zeros(6))
    assert out[:2].tolist() == [290, 322]  # 289 and 323 are ties
    assert np.signbit(out[2:]).tolist() == [False, False, True, True]


def test_mathematical_functions(form):
    names = [
        "sqrt",
        "sin",
        "cos",
        "tanh",
        "log",
        "log2",
        "log10",
        "exp",
        "exp2",
        "floor",
        "ceil",
        "trunc",
        "rint",
    ]
    formulas = {name: getattr(np, name) for name in names}
    formulas |= {
        "rcp": np.reciprocal,
        "rsqrt": lambda x: x**-0.5,
        "exp10": lambda x: 10**x,
        "tanh_approx": np.tanh,
    }
    module, x = (cuda.fp16 if form.name == "half" else cuda.bf16), np.arange(1, 65) / 16
    got = results([(getattr(module, f"h{name}"), [0]) for name in formulas], [x])
    assert_array_equal(got, [[form.rounded(value) for value in row] for row in got.tolist()])
    assert_allclose(
        got, [formula(x) for formula in formulas.values()], 2.0 ** (-10 if form.name == "half" else -7)
    )


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_a_uint16_promotes_to_float32_as_in_numpy(half):
    def mixed(h, u):
        return h * u, u / h, h + u, h // u, h % u, max(h, u), h**u, math.ldexp(h, u), np.add(h, u)

    assert set(cuda.compile_ptx(mixed, f"({half}, uint16)", device=True)[1]) == {numba.float32}


def test_wrong_calls_are_explained():
    with pytest.raises(TypingError, match=r"hadd takes \(bfloat16, bfloat16\), not \(complex64\)"):
        cuda.compile_ptx(lambda x: cuda.bf16.hadd(x), "(complex64,)", device=True)
    with pytest.raises(NotImplementedError, match="only inside a kernel"):
        cuda.bf16.hadd(1, 2)


PACKED = np.dtype([("tag", "u1"), ("sum", "f2"), ("rounded", "f2"), ("before", "f2"), ("brain", "u2")])


def store_bytes(records, x, total, low):
    h = np.float16(x[0])
    brain = cuda.bfloat16(x[0]) * cuda.bfloat16(x[1])
    records[0]["sum"] = h + h
    records[0]["rounded"] = x[1]
    records[0]["before"] = cuda.atomic.add(total, 0, h)
    records[0]["brain"] = cuda.bf16.bfloat16_as_uint16(brain)
    low[0] = np.float16(h * h).view(np.uint16)
    low[1] = np.uint8(cuda.bf16.bfloat16_as_int16(cuda.bfloat16(x[2])))
    low[2] = cuda.libdevice.float2half_rn(x[2])
    cuda.stcg(low, 3, cuda.fp16.hfma(h, h, h).view(np.uint16))
    low[4] = np.float32(x[0] * x[1]).view(np.uint32)


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}, {"opt": False}])
def test_bytes_of_a_result_are_its_bits(options):
    x, records, low = np.array([3.0078125, 5, 7.125], np.float32), np.zeros(1, PACKED), np.zeros(5, np.uint8)
    cuda.jit(store_bytes, **options)[1, 1](records, x, np.full(1, 2, np.float16), low)
    h = x.astype(np.float16)
    assert records[0].tolist() == (0, h[0] + h[0], 5, 2, 0x4170)
    halves = np.array([h[0] * h[0], h[2], float(h[0]) ** 2 + float(h[0])], np.float16).view(np.uint8)
    assert low.tolist() == [halves[0], 0xE4, halves[2], halves[4], (x[0] * x[1]).view(np.uint32) & 255]


def conversions_to_integers(cubin):
    return re.findall(r"F2I\S*", cuda_codegen.disassemble(cubin))


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}, {"opt": False}])
def test_ptxas_does_not_convert_the_bytes_of_a_result(options):
    signature = (
        numba.from_dtype(PACKED)[::1],
        numba.float32[::1],
        numba.types.float16[::1],
        numba.uint8[::1],
    )
    program = cuda_codegen.Source(store_bytes, cuda_codegen.Options.checked(**options)).lower_kernel(
        signature
    )
    for cc in ("sm_90", "sm_120"):
        alone, _ = cuda.compile(
            store_bytes, signature, device=False, abi="numba", output="cubin", cc=cc, **options
        )
        assert not conversions_to_integers(alone)
        assert not conversions_to_integers(cuda_codegen.build(program, cc, {}).image)


def test_ptxas_does_not_convert_the_bytes_of_foreign_results():
    if dict(cuda_codegen.find_toolchain())["nvJitLink"].startswith("not found"):
        pytest.skip("needs nvJitLink")
    source = cuda.CUSource("""extern "C" __device__ short twice(short x) {
        asm("add.f16 %0, %0, %0;" : "+h"(x)); return x; }""")
    linked = cuda.declare_device("twice", "int16(int16)", link=source, abi="c")
    half = cuda.inline_ptx("mul.f16 %0, %1, %1;", "int16(int16)")
    single = cuda.inline_ptx("mul.f32 %0, %1, %1;", "int32(int32)")

    def kernel(low, x):
        low[0], low[1], low[2] = linked(x[0]), half(x[0]), single(x[0])

    cubin, _ = cuda.compile(kernel, "void(u1[:], i2[:])", device=False, abi="numba", output="cubin", cc=90)
    assert not conversions_to_integers(cubin)
