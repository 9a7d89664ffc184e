"""libdevice on both devices. Exact functions are checked with Python's integers and fractions."""

import itertools
import math
import operator
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pytest

from cuda_codegen.backends.cpu.math import library
from cuda_codegen.errors import HostCodeError
from cuda_codegen.ir.primitives import Declaration
from cuda_codegen.language import libdevice
from cuda_codegen.language.libdevice_table import PROTOTYPES

MODES = ["rn", "rz", "ru", "rd"]
PRECISIONS = pytest.mark.parametrize(("dtype", "f"), [(np.float32, "f"), (np.float64, "")])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def columns(values, count, dtype):
    return list(np.array(list(itertools.product(values, repeat=count)), dtype).T)


def rounded(exact, mode, dtype):
    """The neighbour of a fraction that the mode picks."""
    limit = Fraction(float(np.finfo(dtype).max))
    near = dtype(float(max(-limit, min(limit, exact))))
    below = near if Fraction(float(near)) <= exact else np.nextafter(near, dtype(-math.inf))
    above = near if Fraction(float(near)) >= exact else np.nextafter(near, dtype(math.inf))
    if mode != "rn":
        return above if mode == "ru" or (mode == "rz" and exact < 0) else below
    if abs(exact) > limit:
        return max(below, above, key=abs)
    return min(below, above, key=lambda v: (abs(Fraction(float(v)) - exact), v.view(f"u{v.itemsize}") % 2))


def test_every_function_runs(evaluate):
    texts = [
        f"libdevice.{name}({', '.join('x' * len(arguments))}){'[0]' * bool(outputs)}"
        for name, (_, arguments, outputs) in PROTOTYPES.items()
    ]
    got = evaluate(texts, float, np.ones(1))
    assert not any(np.isnan(values).any() for values in got.values())
    for name in ("j0", "j1", "y0", "y1", "jn", "yn", "logb", "ilogb", "fdim", "scalbn", "remainder"):
        (single,), (double,) = ([v for t, v in got.items() if f".{name}{f}(" in t] for f in ("f", ""))
        assert single == pytest.approx(double, rel=1e-5)
    assert got["libdevice.j0(x)"] == pytest.approx(0.7651976865579666)


@PRECISIONS
def test_special_functions(evaluate, dtype, f):
    def bessel(order, x):
        scales = (math.factorial(k) * math.factorial(k + order) for k in range(30))
        return float(sum(Fraction(x / 2) ** (2 * k + order) / scale for k, scale in enumerate(scales)))

    normal = NormalDist()
    expected = {
        "normcdfinv({x})": normal.inv_cdf,
        "erfinv({x})": lambda x: (
            -normal.inv_cdf((1 - x) / 2) / math.sqrt(2) if x > 1e-3 else x * math.sqrt(math.pi) / 2
        ),
        "erfcinv({x})": lambda x: -normal.inv_cdf(x / 2) / math.sqrt(2),
        "erfcinv(1 + {q})": lambda x: normal.inv_cdf((1 - quarter(x)) / 2) / math.sqrt(2),
        "normcdf(-4 * {x})": lambda x: math.erfc(4 * x / math.sqrt(2)) / 2,
        "erfcx(-2 * {x})": lambda x: math.exp(4 * x * x) * math.erfc(-2 * x),
        "erfcx(1e4)": lambda x: (1 - 0.5e-8) / 1e4 / math.sqrt(math.pi),
        "sinpi({q} + 1000)": lambda x: round(math.sin(math.pi * quarter(x)), 15),
        "cospi({q} - 3)": lambda x: -round(math.cos(math.pi * quarter(x)), 15),
        "sincospi(-{x} / 2)[0]": lambda x: -math.sin(math.pi * x / 2),
        "sincos({x})[1]": math.cos,
        "cyl_bessel_i0(8 * {x})": lambda x: bessel(0, 8 * x),
        "cyl_bessel_i1(-8 * {x})": lambda x: bessel(1, -8 * x),
        "exp10({x})": lambda x: 10**x,
        "rsqrt({x})": lambda x: x**-0.5,
        "rcbrt(-{x})": lambda x: -1 / math.cbrt(x),
        "rhypot({x}, 2)": lambda x: 1 / math.hypot(x, 2),
        "norm4d({x}, 1, 2, 3)": lambda x: math.hypot(x, 1, 2, 3),
        "rnorm3d({x}, 1, 2)": lambda x: 1 / math.hypot(x, 1, 2),
        "powi({x} + 1, -3)": lambda x: (x + 1) ** -3,
        "modf(-5 * {q})[0]": lambda x: math.modf(-5 * quarter(x))[0],
        "frexp({x})[1]": lambda x: math.frexp(x)[1],
        "remquo(7, 2)[1]": lambda x: 4,
        "round({q} * 2)": lambda x: math.floor(quarter(x) * 2 + 0.5),
        "llround({q} * -2)": lambda x: -math.floor(quarter(x) * 2 + 0.5),
        "llrint({q} * 2)": lambda x: round(quarter(x) * 2),
    }

    def quarter(x):
        return math.floor(4 * x) / 4

    x = np.array([1e-30, 1e-9, 0.125, 0.25, 0.375, 0.4375, 0.5625, 0.75, 0.9375, 0.9990234375], dtype)
    texts = [
        f"libdevice.{t.replace('(', f + '(', 1)}".format(x="x", q="(math.floor(4 * x) / 4)") for t in expected
    ]
    for (text, got), reference in zip(evaluate(texts, float, x).items(), expected.values(), strict=True):
        wanted = [reference(float(value)) for value in x]
        np.testing.assert_allclose(got, wanted, rtol=32 * np.finfo(dtype).eps, err_msg=text)


@pytest.mark.parametrize(("dtype", "f"), [(np.float32, "f"), (np.float64, "")])
def test_exponents_where_c_libraries_differ(evaluate, dtype, f):
    info = np.finfo(dtype)
    x = np.array([0, -math.inf, math.nan, -12, info.max, 3 * info.smallest_subnormal], dtype)
    texts = [f"libdevice.ilogb{f}(x)", f"libdevice.frexp{f}(x)[0]", f"libdevice.frexp{f}(x)[1]"]
    logarithms, fractions, exponents = evaluate(texts, float, x).values()
    expected = [math.frexp(each) for each in x.tolist()]
    np.testing.assert_array_equal(np.stack([fractions, exponents], -1), expected)
    assert logarithms.tolist() == [-(2**31), 2**31 - 1, -(2**31), *(e - 1 for _, e in expected[3:])]


def test_inverse_error_functions_at_their_ends(evaluate):
    got = evaluate(
        [f"libdevice.{f}(x)" for f in ("erfinv", "erfcinv", "normcdfinv")],
        float,
        np.array([-1.0, 0, 1, 2, 3]),
    )
    inf, nan = math.inf, math.nan
    expected = [[-inf, 0, inf, nan, nan], [nan, inf, 0, -inf, nan], [nan, -inf, inf, nan, nan]]
    np.testing.assert_array_equal(list(got.values()), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_with_a_rounding_mode(evaluate, assert_close, dtype):
    limits, letter = np.finfo(dtype), "f" if dtype == np.float32 else "d"
    x, y = columns([1, -1, 0.1, -1 / 3, 7e5, 3e-9, limits.max * 0.75, -limits.tiny * 1.3], 2, dtype)
    operations = {f"{letter}{name}_@(x, y)": getattr(operator, name) for name in ("add", "sub", "mul")}
    operations |= {f"{letter}div_@(x, y)": operator.truediv, f"{letter}rcp_@(x)": lambda a, b: 1 / a}
    operations[f"{letter}sqrt_@(abs(x))"] = lambda a, b: Fraction(math.isqrt(int(abs(a) * 4**1200)), 2**1200)
    operations[f"fma{'f' * (letter == 'f')}_@(x, 0.375, y)"] = lambda a, b: a * Fraction(3, 8) + b
    cases = [
        (f"libdevice.{t.replace('@', mode)}", op, mode) for t, op in operations.items() for mode in MODES
    ]
    got = evaluate([text for text, _, _ in cases], dtype, x, y)
    for text, operation, mode in cases:
        exact = [operation(Fraction(float(a)), Fraction(float(b))) for a, b in zip(x, y, strict=True)]
        zero = -0.0 if mode == "rd" else 0.0
        expected = np.array([rounded(value, mode, dtype) if value else zero for value in exact], dtype)
        kept = (np.minimum(abs(x), abs(y)) > 1e-20) | ("fma_" not in text)  # the CPU device's stated limit
        assert_close(got[text][kept], expected[kept], 0, text)


def test_conversions_with_a_rounding_mode(evaluate):
    x = np.array([0, -1, 2**24 + 1, -(2**24) - 3, 2**31 - 1, 2**53 + 1, -(2**62) - 5, 2**63 - 1, -(2**63)])
    y = np.array([0.5, 1.5, -2.5, -0.25, 0.1, 3e9, -3e9, 1e300, 16777217.0])
    sources = {"int": np.int32, "uint": np.uint32, "ll": np.int64, "ull": np.uint64}
    to_float, to_integer = {}, {}
    for mode, rounding in zip(MODES, (round, math.trunc, math.ceil, math.floor), strict=True):
        to_float[f"libdevice.double2float_{mode}(y)"] = [rounded(Fraction(v), mode, np.float32) for v in y]
        for name, kind in sources.items():
            for target, dtype in {"float": np.float32, "double": np.float64}.items():
                if f"{name}2{target}_{mode}" in PROTOTYPES:
                    exact = map(Fraction, x.astype(kind).tolist())
                    to_float[f"libdevice.{name}2{target}_{mode}(x)"] = [
                        rounded(v, mode, dtype) for v in exact
                    ]
                low, high = np.iinfo(kind).min, np.iinfo(kind).max
                whole = [rounding(max(low, min(high, v))) for v in y.astype(dtype).tolist()]
                to_integer[f"libdevice.{target}2{name}_{mode}(y)"] = np.array(whole, kind).view(
                    f"i{kind().itemsize}"
                )
    for expected, dtype in ((to_float, float), (to_integer, np.int64)):
        for text, got in evaluate(list(expected), dtype, x, y).items():
            np.testing.assert_array_equal(got, expected[text], err_msg=text)


def test_integer_and_bit_functions(evaluate):
    def u(n, bits=32):
        return n % 2**bits

    def low24(n):
        return (n + 2**23) % 2**24 - 2**23

    expected = {
        "abs(x)": lambda a, b: abs(a),
        "brev(x)": lambda a, b: int(f"{u(a):032b}"[::-1], 2),
        "clz(x)": lambda a, b: 32 - u(a).bit_length(),
        "clzll(x)": lambda a, b: 64 - u(a, 64).bit_length(),
        "ffs(x)": lambda a, b: (a & -a).bit_length(),
        "popcll(x)": lambda a, b: u(a, 64).bit_count(),
        "min(x, y)": min,
        "umax(x, y)": lambda a, b: max(u(a), u(b)),
        "ullmin(x, y)": lambda a, b: min(u(a, 64), u(b, 64)),
        "hadd(x, y)": lambda a, b: a + b >> 1,
        "urhadd(x, y)": lambda a, b: u(a) + u(b) + 1 >> 1,
        "mulhi(x, y)": lambda a, b: a * b >> 32,
        "umulhi(x, y)": lambda a, b: u(a) * u(b) >> 32,
        "mul64hi(x << 20, y << 20)": lambda a, b: a * b >> 24,
        "umul64hi(x, y)": lambda a, b: u(a, 64) * u(b, 64) >> 64,
        "mul24(x, y)": lambda a, b: low24(a) * low24(b),
        "umul24(x, y)": lambda a, b: u(a, 24) * u(b, 24),
        "sad(x, y, 3)": lambda a, b: abs(a - b) + 3,
        "usad(x, y, 3)": lambda a, b: abs(u(a) - u(b)) + 3,
        "byte_perm(x, y, 0x5432)": lambda a, b: u(a) >> 16 | b << 16,
        "float_as_int(x)": lambda a, b: int(np.float32(a).view("i4")),
        "double2hiint(x)": lambda a, b: int(np.float64(a).view("i8")) >> 32,
        "double2loint(libdevice.hiloint2double(1 << 30, y))": lambda a, b: b,
        "float2half_rn(x % 1000)": lambda a, b: int(np.float16(a % 1000).view("i2")),
        "half2float(0x4500)": lambda a, b: 5,
        "saturatef(x)": lambda a, b: int(a > 0),
    }
    x, y = columns([0, 1, -1, 40, 0x12345678, -0x789ABCDE, 2**31 - 1], 2, np.int32)
    got = evaluate([f"libdevice.{text}" for text in expected], np.int64, x, y)
    for (text, values), reference in zip(got.items(), expected.values(), strict=True):
        assert u(values).tolist() == [u(n) for n in map(reference, x.tolist(), y.tolist())], text


def test_stubs_refuse_to_run_on_the_host():
    with pytest.raises(NotImplementedError, match="sinf"):
        libdevice.sinf(1.0)


@pytest.mark.parametrize("name", ["__nv_unheard_of", "__nv_sinf"])
def test_the_cpu_device_refuses_a_wrong_declaration(name):
    with pytest.raises(HostCodeError, match=name):
        library.definition(Declaration(name, "double", ("double",)))
