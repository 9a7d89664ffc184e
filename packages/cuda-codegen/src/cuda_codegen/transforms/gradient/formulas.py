"""The derivatives of the functions whose formulas take short cuts, as most complex ones do on the axes."""

import math
from collections.abc import Callable, Sequence

from cuda_codegen.semantics.numbers import Complex, Num, libm, where


def _sinh(z: Complex) -> Complex:
    x, y = z
    return Complex(libm("sinh", x) * libm("cos", y), libm("cosh", x) * libm("sin", y))


def _cosh(z: Complex) -> Complex:
    x, y = z
    return Complex(libm("cosh", x) * libm("cos", y), libm("sinh", x) * libm("sin", y))


def _sin(z: Complex) -> Complex:
    real, imag = _sinh(Complex(-z.imag, z.real))
    return Complex(imag, -real)


def _power_by_base(z: Complex, exponent: Complex, w: Complex) -> Complex:
    is_linear = (exponent.real == 1) & (exponent.imag == 0)
    return (exponent * w / z).replaced(z.is_zero, where(is_linear, z.real.like(1), 0), 0)


def _power_by_exponent(z: Complex, _: Complex, w: Complex) -> Complex:
    logarithm = Complex(libm("log", abs(z)), libm("atan2", z.imag, z.real))
    return (w * logarithm).replaced(z.is_zero, 0, 0)


# Along each argument, from the arguments and the result.
_COMPLEX: dict[str, Sequence[Callable[..., Complex]]] = {
    "exp": [lambda z, w: w],
    "exp2": [lambda z, w: w * w.like(math.log(2))],
    "expm1": [lambda z, w: w + w.like(1)],
    "sqrt": [lambda z, w: w.like(0.5) / w],
    "sinh": [lambda z, w: _cosh(z)],
    "cosh": [lambda z, w: _sinh(z)],
    "tanh": [lambda z, w: w.like(1) - w * w],
    "asinh": [lambda z, w: w.like(1) / _cosh(w)],
    "acos": [lambda z, w: w.like(-1) / _sin(w)],
    "acosh": [lambda z, w: w.like(1) / _sinh(w)],
    "atanh": [lambda z, w: z.like(1) / (z.like(1) - z * z)],
    "power": [_power_by_base, _power_by_exponent],
}


def argument_count(function: str) -> int:
    """In real numbers."""
    return 2 * len(_COMPLEX[function]) if function in _COMPLEX else 2


def slope(function: str, part: int, position: int, values: Sequence[Num]) -> Num:
    """Of one part of the result, along one real argument. `values` are the arguments, and then the result."""
    if function.startswith("logadd"):
        return libm(function.removeprefix("logadd"), values[position] - values[2])
    if function == "rect":
        _, angle, real, imag = values
        change = Complex(-imag, real) if position else Complex(libm("cos", angle), libm("sin", angle))
    else:
        numbers = [Complex(*pair) for pair in zip(values[::2], values[1::2], strict=True)]
        change = _COMPLEX[function][position // 2](*numbers)
        if position % 2:
            change = Complex(-change.imag, change.real)
    return list(change)[part]
