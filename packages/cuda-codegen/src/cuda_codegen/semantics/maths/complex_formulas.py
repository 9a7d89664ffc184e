"""Functions of complex numbers, with the infinities, NaNs and signed zeros of Python's `cmath`.

The inverse functions use the formulas of Kahan's "Branch Cuts for Complex Elementary Functions".
"""

import functools
import math
from collections.abc import Callable

from cuda_codegen.ir.types import F64, I32
from cuda_codegen.semantics.maths.arguments import known_as
from cuda_codegen.semantics.maths.real_formulas import repeated_product, sincos
from cuda_codegen.semantics.numbers import Complex, Num, libm, unless, where

_HUGE = 1e150  # its square is still finite
_SQUARING_LIMIT = 100  # as in Python and NumPy


def _in_double(formula: Callable[..., Complex]) -> Callable[..., Complex]:
    """For formulas whose steps would lose too many of a float32's digits."""

    @functools.wraps(formula)
    def widened(*numbers: Complex) -> Complex:
        return formula(*(z.to(F64) for z in numbers)).to(numbers[0].real.ir.type)

    return widened


def _known(formula: Callable[..., Complex]) -> Callable[..., Complex]:
    """For formulas that treat an axis apart, and so have another slope there than their function."""

    @functools.wraps(formula)
    def marked(*numbers: Complex | Num) -> Complex:
        parts = [part for z in numbers for part in (z if isinstance(z, Complex) else [z])]
        return Complex(*known_as(formula.__name__, list(formula(*numbers)), parts))

    return marked


def _rotated(formula: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """The circular function -i f(iz) of a hyperbolic one."""

    def circular(z: Complex) -> Complex:
        real, imag = formula(Complex(-z.imag, z.real))
        return Complex(imag, -real)

    return circular


def _signed(magnitude: Num | float, model: Num) -> Num:
    """copysign, but blind to the sign of a NaN, which differs between devices."""
    return libm("copysign", model.like(magnitude), where(model.isnan, 1.0, model))


def _is_huge(z: Complex) -> Num:
    return (abs(z.real) > _HUGE) | (abs(z.imag) > _HUGE)


def phase(z: Complex) -> Num:
    return libm("atan2", z.imag, z.real)


def _from_polar(radius: Num, angle: Num, on_axis: Num) -> Complex:
    sine, cosine = sincos(angle)
    z = Complex(radius * cosine, where(angle == 0, on_axis, radius * sine))
    unknown = ~angle.isfinite
    return z.replaced(unknown & (radius == 0), 0.0, 0.0).replaced(unknown & radius.isinf, math.inf, math.nan)


@_known
def rect(radius: Num, angle: Num) -> Complex:
    return _from_polar(radius, angle, where(radius.isnan, 0.0, angle * _signed(1.0, radius)))


@_known
def exp(z: Complex) -> Complex:
    radius = libm("exp", z.real)
    return _from_polar(where(z.real.isfinite & ~z.imag.isfinite, math.nan, radius), z.imag, z.imag)


def _log_magnitude(z: Complex) -> Num:
    x, y = abs(z.real), abs(z.imag)
    large, small = where(x < y, y, x), where(x < y, x, y)
    # Scaling keeps the magnitude from overflowing, and from losing digits as a subnormal.
    limit, shift = 2.0**1000, 60
    over, under = large > limit, large < 1 / limit
    scale = where(over, 2.0**-shift, where(under, 2.0**shift, x.like(1.0)))
    offset = where(over, shift * math.log(2), where(under, -shift * math.log(2), x.like(0.0)))
    magnitude = libm("hypot", x * scale, y * scale)
    near_one = (magnitude > 0.71) & (magnitude < 1.73)
    return unless(
        near_one,
        [libm("log", magnitude) + offset],
        lambda: [libm("log1p", (large - 1) * (large + 1) + small * small) * 0.5],
    )[0]


@_in_double
def log(z: Complex, base: Complex | None = None) -> Complex:
    natural = Complex(_log_magnitude(z), phase(z))
    return natural if base is None else natural / log(base)


@_in_double
def log10(z: Complex) -> Complex:
    return Complex(*(part / math.log(10) for part in log(z)))


@_in_double
def log2(z: Complex) -> Complex:
    return Complex(*(part / math.log(2) for part in log(z)))


@_in_double
def log1p(z: Complex) -> Complex:
    x, y = z
    real, imag = log(Complex(x + 1, y))
    small = (abs(x) < 0.25) & (abs(y) < 0.25)
    return Complex(where(small, libm("log1p", x * (x + 2) + y * y) * 0.5, real), imag)


@_in_double
@_known
def exp2(z: Complex) -> Complex:
    return _from_polar(libm("exp2", z.real), z.imag * math.log(2), z.imag)


@_in_double
@_known
def expm1(z: Complex) -> Complex:
    half = libm("sin", z.imag * 0.5)
    return Complex(libm("expm1", z.real) * libm("cos", z.imag) - 2 * half * half, exp(z).imag)


@_in_double
@_known
def sqrt(z: Complex) -> Complex:
    x, y = abs(z.real), abs(z.imag)
    tiny = (x < 1 / _HUGE) & (y < 1 / _HUGE)
    root_of_scale = where(_is_huge(z), 0.5, where(tiny, 2.0**54, x.like(1.0)))
    scale = root_of_scale * root_of_scale
    large = libm("sqrt", (x * scale + libm("hypot", x * scale, y * scale)) * 0.5) / root_of_scale
    small = y / (large + large)
    left = z.real < 0
    root = Complex(where(left, small, large), _signed(where(left, large, small), z.imag))
    return root.replaced(z.is_zero, 0.0, z.imag).replaced(y.isinf, math.inf, z.imag)


@_known
def sinh(z: Complex) -> Complex:
    x, y = z
    sine, cosine = sincos(y)
    real = where(~y.isfinite & ((x == 0) | x.isinf), abs(x), libm("sinh", x) * cosine)
    return Complex(real, where(y == 0, y, libm("cosh", x) * sine))


@_known
def cosh(z: Complex) -> Complex:
    x, y = z
    sine, cosine = sincos(y)
    imag = where(y == 0, where(x.isnan, 0.0, y * _signed(1.0, x)), libm("sinh", x) * sine)
    unknown = ~y.isfinite
    real = where(unknown & x.isinf, math.inf, libm("cosh", x) * cosine)
    return Complex(real, where(unknown & (x == 0), 0.0, imag))


@_in_double
@_known
def tanh(z: Complex) -> Complex:
    """The addition theorem for tanh(x) and tan(y), in a form that neither overflows nor cancels."""
    x, y = z
    across, along, secant = libm("tanh", x), libm("tan", y), 1 / libm("cosh", x)
    both = across * along
    divisor = 1 + both * both
    imag = where(y == 0, y, along / divisor * secant * secant)
    result = Complex(across * (1 + along * along) / divisor, imag)
    return result.replaced(x.isinf, across, where(y.isfinite, imag, 0.0))


def _unless_huge(z: Complex, usual: Complex, asymptote: Callable[[Num], Complex]) -> Complex:
    """`asymptote` gets log(2|z|)."""
    return unless(_is_huge(z), [usual], lambda: [asymptote(_log_magnitude(z) + math.log(2))])[0]


@_in_double
@_known
def asinh(z: Complex) -> Complex:
    x, y = z
    (a, b), (c, d) = sqrt(Complex(1 + y, -x)), sqrt(Complex(1 - y, x))
    usual = Complex(libm("asinh", a * d - c * b), where(y == 0, y, libm("atan2", y, a * c - b * d)))
    return _unless_huge(z, usual, lambda size: Complex(_signed(size, x), libm("atan2", y, abs(x))))


@_in_double
@_known
def acos(z: Complex) -> Complex:
    x, y = z
    (a, b), (c, d) = sqrt(Complex(1 - x, -y)), sqrt(Complex(1 + x, y))
    usual = Complex(where(x == 0, math.pi / 2, 2 * libm("atan2", a, c)), libm("asinh", c * b - d * a))
    return _unless_huge(z, usual, lambda size: Complex(libm("atan2", abs(y), x), _signed(size, -y)))


@_known
def acosh(z: Complex) -> Complex:
    angle, size = acos(z)
    return Complex(abs(size), where(z.imag.isnan, math.nan, libm("copysign", angle, z.imag)))


@_in_double
@_known
def atanh(z: Complex) -> Complex:
    x, y = abs(z.real), z.imag
    real = where(x == 0, 0.0, libm("log1p", 4 * x / ((1 - x) * (1 - x) + y * y)) * 0.25)
    at_pole = (x == 1) & (abs(y) < 1 / _HUGE)  # where the square of y would vanish
    (real,) = unless(at_pole, [real], lambda: [(math.log(2) - libm("log", abs(y))) * 0.5])
    imag = libm("atan2", y + y, (1 - x) * (1 + x) - y * y) * 0.5

    def far() -> list[Num]:
        half = libm("hypot", x * 0.5, y * 0.5)
        return [where(z.isinf, 0.0, x * 0.25 / half / half), where(y.isnan, y, _signed(math.pi / 2, y))]

    real, imag = unless(_is_huge(z), [real, imag], far)
    return Complex(_signed(real, z.real), imag)


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))


sin, tan, asin, atan = map(_rotated, (sinh, tanh, asinh, atanh))


def power_by_integer(base: Complex, exponent: Num | int) -> Complex:
    product = repeated_product(base, exponent)
    if isinstance(exponent, int):
        return base.like(1) / product if exponent < 0 else product
    if not exponent.signed:
        return product
    return unless(exponent < 0, [product], lambda: [base.like(1) / product])[0]


@_in_double
def _polar_power(base: Complex, exponent: Complex) -> Complex:
    magnitude, angle, (a, b) = abs(base), phase(base), exponent
    radius = libm("pow", magnitude, a) * libm("exp", -angle * b)
    result = rect(radius, angle * a + where(b == 0, 0.0, b * libm("log", magnitude)))
    of_zero = where(a > 0, 0.0, a.like(math.nan))
    return result.replaced(base.is_zero, of_zero, of_zero)


@_known
def power(base: Complex, exponent: Complex) -> Complex:
    a, b = exponent
    whole = (b == 0) & (abs(a) <= _SQUARING_LIMIT) & (libm("rint", a) == a)
    product = power_by_integer(base, where(whole, a, 0.0).to(I32))
    return unless(~whole, [product], lambda: [_polar_power(base, exponent)])[0]
