"""The real functions of libdevice that a C library may lack or define otherwise, for the CPU device."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

from cuda_codegen.ir.types import F64, I32
from cuda_codegen.semantics.maths.real_formulas import repeated_product
from cuda_codegen.semantics.numbers import Num, libm, loop, unless, where

Formula = Callable[..., Num | Sequence[Num]]  # gives the result, and then any outputs

_HALF_ROOT_PI = math.sqrt(math.pi) / 2
_ROOT_HALF, _ROOT_HALF_REST = math.sqrt(0.5), -4.833646656726457e-17
_NEWTON_STEPS = 6


def _sincospi(x: Num) -> tuple[Num, Num]:
    """Reduces the argument exactly, to an eighth of a turn."""
    x = libm("fmod", x, 2.0)
    quarters = libm("rint", x + x)
    angle = (x - quarters * 0.5) * math.pi
    sine, cosine = libm("sin", angle), libm("cos", angle)
    quadrant = quarters - 4 * libm("floor", quarters * 0.25)
    odd = (quadrant == 1) | (quadrant == 3)
    first, second = where(odd, cosine, sine), where(odd, sine, cosine)
    first = where(quadrant >= 2, -first, first)
    second = where(abs(quadrant - 1.5) < 1, -second, second)
    return where(first == 0, x * 0.0, first), second + 0.0


def _erfcx(x: Num) -> Num:
    square = x * x
    scaled = libm("exp", square) * libm("erfc", x)
    corrected = where(scaled.isinf, scaled, scaled * (1 + libm("fma", x, x, -square)))
    fraction = x  # Laplace's continued fraction, for where erfc underflows
    for term in range(8, 0, -1):
        fraction = x + term / 2 / fraction
    return where(x > 25, (1 / math.sqrt(math.pi)) / fraction, corrected)


def _inverse_erf(value: Num, tail: Num) -> Num:
    """The x whose erf is `value`. `tail` is 1 - |value|, which the caller may know more exactly."""

    def in_tail() -> list[Num]:  # on the logarithm of erfc, which is nearly a parabola
        goal = libm("log", tail)
        x = libm("sqrt", -goal)
        for _ in range(_NEWTON_STEPS):
            scaled = _erfcx(x)
            x += (libm("log", scaled) - libm("fma", x, x, goal)) * scaled * _HALF_ROOT_PI
        return [where(tail == 0, math.inf, x)]

    x = value * _HALF_ROOT_PI
    for _ in range(_NEWTON_STEPS - 1):
        x -= (libm("erf", x) - value) * libm("exp", x * x) * _HALF_ROOT_PI
    return libm("copysign", unless(tail < 0.5, [x], in_tail)[0], value)


def _erfcinv(y: Num) -> Num:
    return _inverse_erf(1 - y, where(y > 1, 2 - y, y))


def _normcdf(x: Num) -> Num:
    scaled = x * -_ROOT_HALF
    lost = libm("fma", x, -_ROOT_HALF, -scaled) - x * _ROOT_HALF_REST  # erfc's tail magnifies this
    return libm("erfc", scaled) * where((x < -1) & (x > -40), 0.5 - scaled * lost, 0.5)


def _bessel_i(order: int, x: Num) -> Num:
    """The power series, whose terms all have one sign."""
    first, quarter = x * 0.5 if order else x.like(1.0), x * x * 0.25

    def step(total: Num, term: Num, k: Num) -> tuple[Num, Num, Num]:
        term = term * (quarter / (k * (k + order)))
        return total + term, term, k + 1

    start = [where(x.isnan, x, first), first, x.like(1.0)]
    return loop(start, lambda total, term, k: abs(term) > abs(total) * 2.0**-56, step)[0]


def _norm(*numbers: Num) -> Num:
    return functools.reduce(functools.partial(libm, "hypot"), numbers)


def _powi(x: Num, n: Num) -> Num:
    product = repeated_product(x, n)
    return where(n < 0, 1 / product, product)


def _in_double(formula: Formula) -> Formula:
    return lambda *numbers: formula(*(x.to(F64) for x in numbers))


def _ilogb(x: Num) -> Num:
    """C leaves it open for zero and NaN."""
    least, most = I32.limits
    exponent = where(x.isnan, least, libm("logb", x).to(F64))
    return libm("fmin", libm("fmax", exponent, least), most).to(I32)


def _frexp(x: Num) -> tuple[Num, Num]:
    """C leaves the exponent open for an infinity and NaN."""
    scale = libm("logb", x)
    exponent = where(scale.isfinite, scale + 1, 0).to(I32)
    return libm("ldexp", x, -exponent), exponent


_IN_DOUBLE: dict[str, Formula] = {
    "sinpi": lambda x: _sincospi(x)[0],
    "cospi": lambda x: _sincospi(x)[1],
    "sincospi": _sincospi,
    "erfcx": _erfcx,
    "erfinv": lambda y: _inverse_erf(y, 1 - abs(y)),
    "erfcinv": _erfcinv,
    "normcdf": _normcdf,
    "normcdfinv": lambda p: 0.0 - _erfcinv(p + p) * math.sqrt(2),
    "cyl_bessel_i0": functools.partial(_bessel_i, 0),
    "cyl_bessel_i1": functools.partial(_bessel_i, 1),
    "exp10": lambda x: libm("pow", x.like(10.0), x),
    "rcbrt": lambda x: 1 / libm("cbrt", x),
    "frsqrt_rn": lambda x: libm("rsqrt", x),
    **dict.fromkeys(("norm3d", "norm4d"), _norm),
    **dict.fromkeys(("rhypot", "rnorm3d", "rnorm4d"), lambda *numbers: 1 / _norm(*numbers)),
}

FORMULAS: dict[str, Formula] = {
    "rsqrt": lambda x: 1 / libm("sqrt", x),
    "sincos": lambda x: (libm("sin", x), libm("cos", x)),
    "powi": _powi,
    "ilogb": _ilogb,
    "frexp": _frexp,
    "fast_fdividef": operator.truediv,
}
FORMULAS |= {name: _in_double(formula) for name, formula in _IN_DOUBLE.items()}
