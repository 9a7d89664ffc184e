"""Complex numbers. Sums and products follow Python's formulas; the rest has the manual's tolerances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .floats import Float, combinations
from .formats import FLOAT32, Format, common
from .functions import INEXACT, approximate
from .inexact import Inexact, Real, exact, within

_DIVISION_EPSILONS = 32
_CMATH_EPSILONS = 8
_MODERATE = 2.0**40  # the accuracy of a formula is not promised where its steps overflow or underflow


@dataclass(frozen=True, eq=False)
class Complex:
    real: Real
    imag: Real

    @staticmethod
    def of(real: "Real | Complex", imag: Real | None = None) -> "Complex":
        if isinstance(real, Complex):
            return real
        if imag is None:
            imag = Float(real.format, [0.0])
        return Complex(real, imag).to(common(real.format, imag.format, FLOAT32))

    def to(self, part: Format) -> "Complex":
        return Complex(self.real.to(part), self.imag.to(part))

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    def __abs__(self) -> Inexact:
        return approximate(INEXACT["hypot"], self.real, self.imag)

    def __add__(self, other: "Real | Complex") -> "Complex":
        other = Complex.of(other)
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Real | Complex") -> "Complex":
        return self + -Complex.of(other)

    def __rsub__(self, other: Real) -> "Complex":  # type: ignore[misc]
        return Complex.of(other) - self

    def __mul__(self, other: "Real | Complex") -> "Complex":
        other = Complex.of(other)
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real)

    def __truediv__(self, other: "Real | Complex") -> "Complex":
        return _approximate(np.divide, _DIVISION_EPSILONS, self, Complex.of(other))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Complex) and self.real == other.real and self.imag == other.imag

    __radd__ = __add__
    __rmul__ = __mul__


def _is_moderate(part: float) -> bool:
    return part == 0 or 1 / _MODERATE < abs(part) < _MODERATE


def _approximate(ufunc: np.ufunc, epsilons: int, *operands: Complex) -> Complex:
    """The tolerance of both parts is relative to the larger."""
    format = common(*(z.real.format for z in operands))
    reals: list[float] = []
    imags: list[float] = []
    for parts in combinations(*(exact(part) for z in operands for part in (z.real, z.imag))):
        result = complex(ufunc(*np.array(parts, np.longdouble).view(np.clongdouble)))
        scale = float(np.maximum(abs(result.real), abs(result.imag)))
        if not all(map(_is_moderate, (*parts, scale))):
            return Complex(Inexact.anything(format), Inexact.anything(format))
        reals += within(format, epsilons, result.real, scale)
        imags += within(format, epsilons, result.imag, scale)
    return Complex(Inexact.between(format, reals), Inexact.between(format, imags))


def _cmath(ufunc: np.ufunc) -> Callable[[Complex], Complex]:
    return lambda z: _approximate(ufunc, _CMATH_EPSILONS, z)


CMATH = {name: _cmath(getattr(np, name)) for name in ("exp", "log", "sqrt", "sin", "cos", "sinh", "tanh")}
