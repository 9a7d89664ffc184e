"""The commonest functions of `math`, with no tables and few branches, so that SIMD lanes can run them.

Scalar code runs the same steps, and so gives the same bits. Each reduces its argument to near zero, and
takes enough terms of a Taylor series there for the precision.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from cuda_codegen.ir.types import F32, F64, I32
from cuda_codegen.ir.values import real
from cuda_codegen.semantics.numbers import Num, libm, unless, where

_LOG_2 = Fraction("0.693147180559945309417232121458176568075500134360255254120680")
_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487472")
_TANH_IS_ONE = 20.0


class _Precision(NamedTuple):
    fraction_bits: int
    bias: int  # of the exponent
    exp_limit: float  # past this, in both directions, the result is an infinity or zero
    largest_angle: float  # that three parts of pi reduce accurately
    exp_terms: int
    log_terms: int
    sine_terms: int


_PRECISIONS = {
    32: _Precision(23, 127, 105.0, 1e5, exp_terms=6, log_terms=4, sine_terms=4),
    64: _Precision(52, 1023, 750.0, 1e6, exp_terms=12, log_terms=10, sine_terms=8),
}


def _fma(a: Num, b: Num | float, c: Num | float) -> Num:
    return libm("fma", a, b, c)


def _polynomial(x: Num, coefficients: Sequence[float]) -> Num:
    """The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fma(total, x, coefficient)
    return total


def _parts(constant: Fraction, like: Num, count: int) -> list[float]:
    """Floats of this precision whose sum is nearest to the constant."""
    found = []
    for _ in range(count):
        found.append(real(like.ir.type, float(constant)).value)
        constant -= Fraction(found[-1])
    return found


def _reduced(x: Num, period: Fraction, parts: int) -> tuple[Num, Num]:
    """The nearest whole number of periods, as an integer, and what is left over."""
    rounder = x.like(1.5 * 2 ** _PRECISIONS[x.bits].fraction_bits)  # a sum with it has no fraction
    shifted = _fma(x, float(1 / period), rounder)
    periods = shifted - rounder
    for part in _parts(period, x, parts):
        x = _fma(periods, -part, x)
    return shifted.reinterpreted() - rounder.reinterpreted(), x


def _power_of_two(n: Num) -> Num:
    precision = _PRECISIONS[n.bits]
    return ((n + precision.bias) << precision.fraction_bits).reinterpreted()


def _exp_past_linear(r: Num) -> Num:
    """(exp(r) - 1 - r) / r**2"""
    return _polynomial(r, [1 / math.factorial(k + 2) for k in range(_PRECISIONS[r.bits].exp_terms)])


def _exp(x: Num) -> Num:
    limit = _PRECISIONS[x.bits].exp_limit
    x = where(x > limit, limit, x)
    n, r = _reduced(where(x < -limit, -limit, x), _LOG_2, 2)
    near_one = _fma(r * r, _exp_past_linear(r), r) + 1
    half = n >> 1  # two factors reach the subnormal numbers, and round once
    return near_one * _power_of_two(half) * _power_of_two(n - half)


def _tanh(x: Num) -> Num:
    size = where(abs(x) > _TANH_IS_ONE, _TANH_IS_ONE, abs(x))
    n, r = _reduced(size + size, _LOG_2, 2)
    scale = _power_of_two(n)
    expm1 = _fma(scale, _fma(r * r, _exp_past_linear(r), r), scale - 1)
    return libm("copysign", expm1 / (expm1 + 2), x)


def _log_of_normal(x: Num, exponent: Num | float = 0) -> Num:
    """Of x * 2**exponent. With 1 + f near 1 and s = f / (2 + f), log(1 + f) is 2 atanh(s)."""
    precision, bits = _PRECISIONS[x.bits], x.reinterpreted()
    n = (bits - x.like(math.sqrt(0.5)).reinterpreted()) >> precision.fraction_bits
    f = (bits - (n << precision.fraction_bits)).reinterpreted() - 1
    s, half_square = f / (f + 2), f * f * 0.5
    series = s * s * _polynomial(s * s, [2 / (2 * k + 3) for k in range(precision.log_terms)])
    doublings, (high, low) = n.to(I32).to(x.ir.type) + exponent, _parts(_LOG_2, x, 2)
    return _fma(doublings, high, f - (half_square - _fma(s, half_square + series, doublings * low)))


def _log(x: Num) -> Num:
    precision = _PRECISIONS[x.bits]
    is_subnormal, shift = x < 2.0 ** (1 - precision.bias), precision.fraction_bits
    usual = _log_of_normal(where(is_subnormal, x * 2.0**shift, x), where(is_subnormal, x.like(-shift), 0))
    outside = where(x == 0, -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), usual, outside)


def _sine(x: Num, quarter_turns: int, name: str) -> Num:
    """Of an angle that many quarter turns on. The C library reduces a huge one."""
    precision = _PRECISIONS[x.bits]
    quadrant, r = _reduced(x, _HALF_PI, 3)
    quadrant = quadrant + quarter_turns
    square = r * r
    terms = range(1, precision.sine_terms + 1)
    sine = _fma(r * square, _polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in terms]), r)
    past_square = _polynomial(square, [(-1) ** (k + 1) / math.factorial(2 * k + 2) for k in terms])
    cosine = _fma(square, _fma(square, past_square, -0.5), 1)
    value = where(quadrant & 1 == 0, sine, cosine)
    value = where(quadrant & 2 == 0, value, -value)
    if not quarter_turns:
        value = where(x == 0, x, value)
    return unless(abs(x) > precision.largest_angle, [value], lambda: [libm(name, x)])[0]


def _single_power(x: Num, y: Num) -> Num:
    """float64 has the digits to spare. The C library knows the cases of a sign, a zero or an infinity."""
    usual = _exp(y.to(F64) * _log_of_normal(x.to(F64))).to(F32)
    is_usual = (x > 0) & (x < math.inf) & y.isfinite
    return unless(~is_usual, [usual], lambda: [libm("pow", x, y)])[0]


_FOR_BOTH: dict[str, Callable[..., Num]] = {
    "exp": _exp,
    "log": _log,
    "tanh": _tanh,
    "sin": lambda x: _sine(x, 0, "sin"),
    "cos": lambda x: _sine(x, 1, "cos"),
}
FORMULAS = {
    **_FOR_BOTH,
    **{f"{name}f": formula for name, formula in _FOR_BOTH.items()},
    "powf": _single_power,
}
