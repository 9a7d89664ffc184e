"""The `math` module, with the result types and the accuracy that docs/math.md gives."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .floats import Float, combinations, each_rounded, fused
from .formats import FLOAT32, Format, common
from .inexact import Inexact, Real, exact, within
from .integers import Int
from .undefined import Invalid, agreed


class Accuracy(NamedTuple):
    function: Callable[..., float]
    epsilons: int = 5
    keeps_16_bits: bool = False
    least_scale: float = 0  # the error is absolute for results below this


def _extended(ufunc: np.ufunc) -> Callable[..., float]:
    """In long double, so that the reference's own error is far below a float64's last place."""
    return lambda *values: float(ufunc(*map(np.longdouble, values)))


def _gamma(x: float) -> float:
    """Python raises where C gives an infinity or a NaN."""
    try:
        return math.gamma(x)
    except OverflowError:
        return math.copysign(math.inf, x)
    except ValueError:
        return math.copysign(math.inf, x) if x == 0 else math.nan


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


INEXACT = {
    **{
        name: Accuracy(_extended(getattr(np, name)), keeps_16_bits=True)
        for name in ("cos", "exp", "exp2", "log", "log2", "log10", "sin", "tanh")
    },
    **{
        name: Accuracy(_extended(getattr(np, name)))
        for name in "acos acosh asin asinh atan atan2 atanh cbrt cosh expm1 hypot log1p pow sinh tan".split()  # noqa: SIM905
    },
    "erf": Accuracy(math.erf, 32),
    "erfc": Accuracy(math.erfc, 32),
    "gamma": Accuracy(_gamma, 32),
    "lgamma": Accuracy(_lgamma, 32, least_scale=1),
}


def _at_least_float32(*operands: Real) -> Format:
    return common(FLOAT32, *(each.format for each in operands))


def approximate(accuracy: Accuracy, *operands: Real) -> Inexact:
    format = _at_least_float32(*operands)
    ends = []
    for values in combinations(*map(exact, operands)):
        result = accuracy.function(*values)
        ends += within(format, accuracy.epsilons, result, max(abs(result), accuracy.least_scale))
    found = Inexact.between(format, ends)
    return found.to(operands[0].format) if accuracy.keeps_16_bits else found


def _keeping_format(ufunc: np.ufunc) -> Callable[[Float], Float]:
    return lambda x: each_rounded(x.format, ufunc, exact(x))


def _test(question: Callable[[float], bool]) -> Callable[[Float], bool]:
    return lambda x: agreed(map(question, exact(x).candidates))


def _fmod(x: Float, y: Float) -> Float:
    return each_rounded(_at_least_float32(x, y), np.fmod, x, y)


def _copysign(x: Float, y: Float) -> Float:
    if any(map(math.isnan, y.candidates)):
        raise Invalid("the sign of a NaN")
    return each_rounded(_at_least_float32(x, y), math.copysign, x, y)


def _ldexp(x: Float, exponent: Int) -> Float:
    return each_rounded(_at_least_float32(x), lambda value: np.ldexp(value, exponent.value), x)


def _frexp(x: Float) -> tuple[Float, Int]:
    fractions, exponents = zip(*map(math.frexp, x.candidates), strict=True)
    return Float(_at_least_float32(x), fractions), Int(agreed(exponents), bits=32)


def _modf(x: Float) -> tuple[Float, Float]:
    fractions, wholes = zip(*map(math.modf, x.candidates), strict=True)
    return Float(_at_least_float32(x), fractions), Float(_at_least_float32(x), wholes)


def fma(a: Float, b: Float, c: Float) -> Float:
    """For three operands of one format."""
    return each_rounded(a.format, functools.partial(fused, a.format), a, b, c)


def extreme(choose: Callable[[float, float], float], a: Float, b: Float, skips_nan: bool = True) -> Float:
    """`choose` is `min` or `max`. Of two zeros, either is right."""
    found = []
    for x, y in combinations(a, b):
        if not (math.isnan(x) or math.isnan(y)):
            found += [choose(x, y), choose(y, x)]
        elif skips_nan:
            found.append(y if math.isnan(x) else x)
        else:
            found.append(math.nan)
    return Float(common(a.format, b.format), found)


MATH: dict[str, Callable[..., object]] = {
    **{name: functools.partial(approximate, accuracy) for name, accuracy in INEXACT.items()},
    **{name: _keeping_format(getattr(np, name)) for name in ("ceil", "fabs", "floor", "sqrt", "trunc")},
    **{name: _test(getattr(math, name)) for name in ("isfinite", "isinf", "isnan")},
    "copysign": _copysign,
    "fmod": _fmod,
    "frexp": _frexp,
    "ldexp": _ldexp,
    "modf": _modf,
}
