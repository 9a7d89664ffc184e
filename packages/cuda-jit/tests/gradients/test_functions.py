"""The derivative of every function of numbers, and those that users give."""

import cmath
import math

import numpy as np
import pytest

from cuda_codegen.language.libdevice_table import PROTOTYPES
from cuda_jit import cuda


def compare(tmp_path, expressions, x, y, dtype=np.float64, tolerance=1e-6, **options):
    """Each expression of `a` and `b`, against its own central differences in float64."""
    rows = [
        f"    a, b = x[{n}, i], y[{n}, i]\n    out[{n}, i] = {text}\n" for n, text in enumerate(expressions)
    ]
    path = tmp_path / "expressions.py"
    path.write_text("def each(out, x, y):\n    i = cuda.grid(1)\n" + "".join(rows))
    scope = {"math": math, "cmath": cmath, "np": np, "cuda": cuda, "libdevice": cuda.libdevice}
    exec(compile(path.read_text(), path, "exec"), scope)
    x, y = (np.tile(np.array(each, dtype), (len(rows), 1)) for each in (x, y))
    exact, tested = (cuda.jit(scope["each"], **each)[1, x.shape[1]] for each in ({}, options))

    def values(x, y):
        out = np.zeros(x.shape)
        (exact if options else tested)(out, x.astype(float), y.astype(float))
        return out

    out, *sources = (cuda.to_device(each) for each in (np.zeros_like(x), x, y))
    with cuda.Tape() as tape:
        tested(out, *sources)
    found = np.array([each.copy_to_host() for each in tape.gradient(out, sources)])
    step = np.float64(1e-6)
    expected = np.array(
        [values(x + step, y) - values(x - step, y), values(x, y + step) - values(x, y - step)]
    )
    is_close = np.isclose(found, expected / (2 * step), tolerance, tolerance) | ~(
        abs(expected) < 0.1
    )  # or a cut, or no number
    assert np.isfinite(expected).any(axis=(0, 2)).all()
    assert [
        text for text, holds in zip(expressions, is_close.all(axis=(0, 2)), strict=True) if not holds
    ] == []


POINTS = [0.3, -0.7, 1.6, -2.4, 13.2], [0.9, 1.7, -0.6, -1.3, 2.0]
OF_ONE = """acos acosh asin asinh atan atanh cbrt ceil cos cosh degrees erf erfc exp2 expm1 fabs floor lgamma
    log log10 log1p log2 radians sin sinh sqrt tan tanh trunc"""
OF_TWO = "atan2 copysign fmod hypot log nextafter pow remainder"
OF_COMPLEX = "acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh"
MATH = [
    *(f"math.{name}(a)" for name in OF_ONE.split()),
    *(f"math.{name}(a, b)" for name in OF_TWO.split()),
    *("math.exp(a / 4)", "math.gamma(a / 2)", "math.frexp(a)[0]", "math.modf(a)[0]", "math.ldexp(a, i)"),
    *(
        "math.hypot(a, b, 2 * a)",
        "a ** b",
        "a ** 0.5",
        "a ** -2",
        "a / b",
        "a % b",
        "a // b",
        "a % 2",
        "abs(a)",
    ),
    *(
        "max(a, b)",
        "min(a, b, 1.0)",
        "cuda.fma(a, b, a)",
        "cuda.selp(a > b, a, b)",
        "round(a) * b",
        "int(a) * b",
    ),
]


@pytest.mark.parametrize(
    ("dtype", "tolerance", "options"), [(np.float64, 1e-6, {}), (np.float32, 2e-4, {"fastmath": True})]
)
def test_the_math_module_and_the_operators(tmp_path, dtype, tolerance, options):
    compare(tmp_path, MATH, *POINTS, dtype, tolerance, **options)


def test_points_at_which_a_formula_takes_a_short_cut(tmp_path):
    smooth = ["a ** b", "a ** 2", "a ** 3", "math.expm1(a)", "np.logaddexp(a, b)", "np.power(a, b)"]
    smooth += ["np.logaddexp2(a, b)", "np.float_power(a, b)", "math.pow(a, i)", "np.square(a)"]
    compare(tmp_path, smooth, [0, 1.5, 2, 1, 1], [2, 2, 2, 0, 1])


def test_numpy_functions(tmp_path):
    functions = [each for each in vars(np).values() if isinstance(each, np.ufunc) and not each.signature]
    names = {each.__name__: each.nin for each in functions if "d" * each.nin + "->d" in each.types}
    calls = [f"np.{name}({', '.join('ab'[:count])})" for name, count in names.items() if name != "spacing"]
    compare(tmp_path, [*calls, "np.clip(a, -1.0, b)"], [0.3, -0.7, 1.6, -2.4], POINTS[1][:4])


def test_complex_functions(tmp_path):
    names = OF_COMPLEX.split()
    values = [
        *(f"cmath.{name}(complex(a, b))" for name in names),
        "complex(a, b) ** complex(b, a)",
        "cmath.rect(a, b)",
    ]
    values += ["complex(a, b) ** 3", "1 / complex(a, b)"]
    expressions = [f"({value} * (1 + 2j)).real" for value in values] + ["cmath.phase(complex(a, b))"]
    compare(tmp_path, expressions, [0.3, -1.7, 0.5, 0.0], [0.9, -0.4, 0.0, 0.6])


def test_libdevice(tmp_path):
    calls = ["libdevice.jn(3, a)", "libdevice.yn(2, a)", "libdevice.sincos(a)[1]", "libdevice.sincospi(a)[0]"]
    calls += [
        "libdevice.remquo(a, b)[0]",
        "libdevice.modf(a)[0]",
        "libdevice.powi(a, 3)",
        "libdevice.scalbn(a, 2)",
    ]
    for name, (result, arguments, outputs) in PROTOTYPES.items():
        if {result, *arguments} == {"float64"} and not outputs and not name.endswith(("_rz", "_ru", "_rd")):
            calls.append(f"libdevice.{name}({', '.join('abab'[: len(arguments)])})")
    compare(tmp_path, calls, [0.3, -0.7, 1.6], [0.9, 1.7, -0.6])


def test_where_a_function_has_no_single_slope(gradient_of):
    @cuda.jit
    def kinks(out, x):
        out[0] = abs(x[0]) + max(x[1], 0.0) + math.hypot(x[2], x[2])

    assert gradient_of(kinks[1, 1], np.zeros(3)).tolist() == [0, 0.5, 0]


def test_stop_gradient(gradient_of):
    @cuda.jit
    def straight_through(out, x):
        i = cuda.grid(1)
        error, scale = cuda.stop_gradient((math.floor(x[i]) - x[i], x[i]))
        out[i] = (x[i] + error) * scale * cuda.stop_gradient(i)

    assert gradient_of(straight_through[1, 3], np.array([1.5, 2.5, 3.5])).tolist() == [0, 2.5, 7]


def test_a_derivative_of_its_own(gradient_of):
    @cuda.with_derivative(lambda x: 1 - math.tanh(x) ** 2)
    def sign(x):
        return 1.0 if x > 0 else -1.0

    def polar_slopes(radius, angle, turns):
        cosine, sine = math.cos(angle * turns), math.sin(angle * turns)
        return (cosine, -turns * radius * sine, None), (sine, 100, None)

    @cuda.with_derivative(polar_slopes)
    @cuda.jit(device=True)
    def polar(radius, angle, turns):
        return radius * math.cos(angle * turns), radius * math.sin(angle * turns)

    @cuda.jit
    def use(out, x):
        out[0] = sign(x[0])
        out[1], out[2] = polar(x[1], x[2], 2)

    out = cuda.device_array(3)
    use[1, 1](out, np.array([0.5, 2.0, 0.25]))
    assert out.copy_to_host() == pytest.approx([1, 2 * math.cos(0.5), 2 * math.sin(0.5)])
    expected = [1 - math.tanh(0.5) ** 2, math.cos(0.5) + math.sin(0.5), 100 - 4 * math.sin(0.5)]
    assert gradient_of(use[1, 1], np.array([0.5, 2.0, 0.25])) == pytest.approx(expected)


def test_a_derivative_of_the_wrong_shape():
    @cuda.with_derivative(lambda x, y: x)
    def product(x, y):
        return x * y

    @cuda.jit
    def use(x):
        x[0] = product(x[0], x[1])

    with pytest.raises(Exception, match="a derivative gives float64 where the function takes"):
        use[1, 1](np.ones(2))
