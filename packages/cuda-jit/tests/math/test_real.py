"""The math module, powers, float division and rounding."""

import itertools
import math

import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_jit import cuda

FLOATS = [np.float32, np.float64]
SPECIAL = [
    0.0,
    -0.0,
    0.1,
    0.5,
    -0.75,
    1.0,
    -1.0,
    2.0,
    2.5,
    -3.0,
    7.25,
    1e-30,
    1e30,
    math.inf,
    -math.inf,
    math.nan,
]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def pairs(first, second, first_dtype, second_dtype):
    x, y = zip(*itertools.product(first, second), strict=True)
    return np.array(x, first_dtype), np.array(y, second_dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_one_argument(evaluate, assert_close, dtype):
    names = (
        "acos acosh asin asinh atan atanh cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh tan tanh"
    )
    close = {f"math.{name}(x)": getattr(np, name) for name in [*names.split(), "degrees", "radians"]}
    close["math.log(x, 3)"] = lambda x: np.log(x) / np.log(3)
    close["math.hypot(x, x, x)"] = lambda x: abs(x) * math.sqrt(3)
    exact = {
        f"math.{name}(x)": getattr(np, name)
        for name in ["ceil", "fabs", "floor", "isfinite", "isinf", "isnan", "sqrt", "trunc"]
    }
    exact |= {"math.modf(x)[0]": lambda x: np.modf(x)[0], "math.modf(x)[1]": lambda x: np.modf(x)[1]}
    exact["math.frexp(x)[0]"] = lambda x: np.frexp(x)[0]
    exact["math.frexp(x)[1]"] = lambda x: np.array([math.frexp(each)[1] for each in x])
    exact |= {"math.ldexp(x, -3)": lambda x: x / 8, "math.ldexp(x, 2**40)": lambda x: np.ldexp(x, 5000)}
    exact |= {"abs(x)": abs, "-x": np.negative, "math.isclose(x, 2.5 + 1e-10)": lambda x: x == 2.5}
    exact |= {"x % 1.0": lambda x: x % 1, "x // -4.0": lambda x: x // -4, "x % -2": lambda x: x % -2}
    x = np.array([*SPECIAL, *np.linspace(-4, 9, 48)], dtype)
    for text, got in evaluate([*close, *exact], dtype, x).items():
        assert_close(got, (close | exact)[text](x.astype(float)), 5 * (text in close), text)


@pytest.mark.parametrize("dtype", FLOATS)
def test_gamma_and_error_functions(evaluate, assert_close, dtype):
    x = np.linspace(0.1, 9, 40).astype(dtype)
    for text, got in evaluate([f"math.{f}(x)" for f in ("erf", "erfc", "gamma", "lgamma")], dtype, x).items():
        expected = [eval(text, {"math": math, "x": float(value)}) for value in x]
        np.testing.assert_allclose(
            got, expected, rtol=32 * np.finfo(dtype).eps, atol=8 * np.finfo(dtype).eps * ("lg" in text)
        )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("options", [{}, {"opt": False}], ids=["optimised", "plain"])
def test_functions_of_two_arguments(evaluate, assert_close, dtype, options):
    close = {"math.atan2(x, y)": np.arctan2, "math.hypot(x, y)": np.hypot, "math.pow(x, y)": np.power}
    close |= {"x ** y": np.power, "pow(x, y)": np.power}
    exact = {"x / y": np.divide, "x // y": np.floor_divide, "x % y": np.remainder, "math.fmod(x, y)": np.fmod}
    exact |= {"divmod(x, y)[0]": np.floor_divide, "divmod(x, y)[1]": np.remainder}
    exact |= {"math.nextafter(x, y)": np.nextafter, "math.copysign(x, y)": np.copysign}
    x, y = pairs(SPECIAL, SPECIAL, dtype, dtype)
    for text, got in evaluate([*close, *exact], dtype, x, y, **options).items():
        assert_close(got, (close | exact)[text](x, y), 5 * (text in close), text)


def test_result_types(result_types):
    expected = {
        **dict.fromkeys(
            ["math.sin(x)", "math.floor(x)", "x ** 2", "x ** y", "x // x", "round(x, 2)"], "float32"
        ),
        **dict.fromkeys(["math.pow(x, np.int32(y))", "math.ldexp(x, y)", "math.atan2(x, x)"], "float32"),
        **dict.fromkeys(["math.sqrt(y)", "math.floor(y)", "x ** 2.0", "math.pow(x, 2)", "y ** x"], "float64"),
        **dict.fromkeys(["y ** 2", "np.int8(y) ** np.int8(y)", "round(x)", "math.gcd(y, 6)"], "int64"),
        **{"np.uint64(y) ** 2": "uint64", "math.isnan(y)": "bool", "math.frexp(x)[1]": "int32"},
        **{"cmath.exp(x)": "complex64", "abs(cmath.rect(x, x))": "float32", "cmath.sqrt(y)": "complex128"},
    }
    assert result_types(list(expected), "float32", "int64") == expected


@pytest.mark.parametrize("dtype", FLOATS)
def test_constant_powers_need_no_library(evaluate, assert_close, dtype):
    x = np.array(SPECIAL, dtype)
    wide = x.astype(float)
    whole = {"x**0": np.ones_like(x), "x**1": x, "x**2": x * x, "x**3": x * x * x, "x**-2": 1 / (x * x)}
    for text, got in evaluate(list(whole), dtype, x).items():
        assert_close(got, whole[text], 0, text)
    assert "approx" not in evaluate.ptx and (dtype == np.float64 or "f64" not in evaluate.ptx)
    real = {"x**2.0": wide * wide, "math.pow(x, 2)": wide * wide, "x**-1.0": 1 / wide}
    real["x**0.5"] = [math.nan if -math.inf < value < 0 else math.pow(value, 0.5) for value in wide]
    for text, got in evaluate(list(real), float, x).items():
        assert_close(got, real[text], 0, text)
    assert "approx" not in evaluate.ptx


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_to_integer_powers(evaluate, assert_close, dtype):
    x, y = pairs(
        [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, 1.25, math.inf],
        [0, 1, 2, 7, -1, -6, 2**31 - 1, -(2**31)],
        dtype,
        "i4",
    )
    for text, got in evaluate(["x ** y", "x ** np.int64(y)", "math.pow(x, y)"], dtype, x, y).items():
        assert_close(got, x.astype(float) ** y, 4, text)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_integer_powers_wrap(evaluate, dtype):
    x, y = pairs([0, 1, 2, 3, 11, 127], [0, 1, 2, 13, 40, 64, 127], dtype, dtype)
    got = evaluate(["x ** y", "x ** 21"], np.uint64, x, y)
    assert got["x ** y"].tolist() == [pow(int(a), int(b), 2**64) for a, b in zip(x, y, strict=True)]
    assert got["x ** 21"].tolist() == [pow(int(a), 21, 2**64) for a in x]


def test_negative_integer_powers_truncate(evaluate):
    x, y = np.array([1, -1, -1, 2, -5, 0, -3]), np.array([-3, -3, -4, -1, -2, -1, 3])
    got = evaluate(["x ** y", "x ** -1"], np.int64, x, y)
    assert got["x ** y"].tolist() == [1, -1, 1, 0, 0, -(2**63), -27]
    assert got["x ** -1"].tolist() == [1, -1, -1, 0, 0, -(2**63), 0]


@pytest.mark.parametrize(("first", "second"), [("?", "u8"), ("i8", "u8"), ("u1", "i1"), ("f4", "i2")])
def test_extremes_of_mixed_types(evaluate, first, second):
    x, y = (np.array([0, 1, -3, 100]).astype(first), np.array([7, 0, 2, -5]).astype(second))
    texts = ["min(x, y)", "max(x, y)", "min((y, x, 1))", "max((x,))"]
    for text, got in evaluate(texts, float, x, y).items():
        pairs = zip(x.tolist(), y.tolist(), strict=True)
        assert got.tolist() == [float(eval(text, {"x": a, "y": b})) for a, b in pairs], text


def test_integer_functions(evaluate):
    x, y = pairs([0, 1, -12, 18, 2**31 + 1, -7], [0, 5, -30, 2**20], "i8", "i8")
    for text, got in evaluate(["math.gcd(x, y)", "math.lcm(x, y, 4)", "round(x)"], np.int64, x, y).items():
        assert got.tolist() == [
            eval(text, {"math": math, "x": int(a), "y": int(b)}) for a, b in zip(x, y, strict=True)
        ]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("options", [{}, {"opt": False}], ids=["optimised", "plain"])
def test_round_is_pythons(evaluate, assert_close, dtype, options):
    values = [0.5, 1.5, -2.5, 0.3425, 0.5425, 2.675, -0.285, 0.125, -0.04, 1250.0, 1350.0, 123456.789, 1e15]
    x, y = pairs(values, [-400, -20, -2, -1, 0, 1, 2, 3, 9, 30, 400], dtype, "i4")
    got = evaluate(["round(x, y)", "round(x)"], float, x, y, **options)
    assert_close(got["round(x, y)"], [dtype(round(float(a), int(b))) for a, b in zip(x, y, strict=True)], 0)
    assert got["round(x)"].tolist() == [round(float(a)) for a in x]


@pytest.mark.parametrize(
    "text", ["x / y", "x // y", "x % y", "divmod(x, y)[0]", "y ** -2", "abs(x / complex(y))"]
)
@pytest.mark.parametrize("opt", [False, True])
@pytest.mark.filterwarnings("ignore:.*debug=True")
def test_debug_reports_a_zero_divisor(evaluate, text, opt):
    with pytest.raises(ZeroDivisionError):
        evaluate([text], float, np.ones(1), np.zeros(1), debug=True, opt=opt)


def test_wrong_arguments_are_typing_errors(evaluate):
    for text in ("math.sin(x, x)", "math.sqrt(1j)", "math.ldexp(x, x)", "libdevice.sinf()"):
        with pytest.raises(TypingError):
            evaluate([text], float, np.ones(1))


def test_fastmath_approximates_float32(evaluate):
    x, y = np.linspace(0.2, 1.4, 32, dtype="f4"), np.linspace(-2, 3, 32, dtype="f4")
    expected = {
        f"math.{f}(x)": getattr(np, f)(x)
        for f in ["sin", "cos", "tan", "tanh", "exp", "log", "log2", "log10", "sqrt"]
    }
    expected |= {"x ** y": x**y, "y / x": y / x, "np.exp(y)": np.exp(y), "y ** np.float32(3)": y**3}
    for text, got in evaluate(list(expected), "f4", x, y, fastmath=True).items():
        np.testing.assert_allclose(
            got, expected[text], rtol=2e-3 if "tanh" in text else 1e-5, atol=2e-6, err_msg=text
        )
    assert all(f"{name}.approx" in evaluate.ptx for name in ("sin", "cos", "lg2", "ex2", "div", "sqrt"))


def test_a_device_function_has_its_own_fastmath():
    @cuda.jit(device=True, fastmath=True)
    def quick(x):
        return math.sin(x)

    @cuda.jit
    def kernel(x):
        x[0] = quick(x[0]) + math.cos(x[1])

    x = cuda.to_device(np.array([0.5, 1], "f4"))
    kernel[1, 1](x)
    assert x.copy_to_host()[0] == pytest.approx(math.sin(0.5) + math.cos(1), abs=2e-6)
    (ptx,) = kernel.inspect_asm().values()
    assert "sin.approx" in ptx and "cos.approx" not in ptx


@pytest.mark.parametrize("real", [np.float16, np.float32, np.float64])
def test_extremes_skip_a_nan_beside_a_converted_integer(real):
    @cuda.jit
    def extremes(out, nans, whole):
        out[0], out[1] = max(real(whole), nans[0]), max(nans[1], real(whole))
        out[2], out[3] = min(real(whole), nans[2]), min(nans[3], real(whole))

    out = np.zeros(4)
    extremes[1, 1](out, np.full(4, np.nan, real), 5)
    assert out.tolist() == [5] * 4
