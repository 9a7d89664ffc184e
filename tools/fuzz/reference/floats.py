"""Floats whose arithmetic is correctly rounded, but for the choice of what to fuse."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

import numpy as np

from .formats import FLOAT32, FLOAT64, Format, common
from .integers import Int
from .undefined import Invalid, agreed

_MAX_CANDIDATES = 16
_Operation = Callable[["Float", "Float"], "Float"]


def _promoting(operation: _Operation, reflected: bool = False) -> Callable[["Float", object], "Float"]:
    """A method that first gives its operands one format."""

    def apply(self: "Float", other: object) -> "Float":
        if isinstance(other, Int):
            other = Float(_format_beside(self.format, other), [other.value])
        if not isinstance(other, Float):
            return NotImplemented  # type: ignore[no-any-return]
        both = common(self.format, other.format)
        first, second = (other, self) if reflected else (self, other)
        return operation(first.to(both), second.to(both))

    return apply


def _format_beside(format: Format, integer: Int) -> Format:
    return {8: format, 16: FLOAT32}.get(integer.bits, FLOAT64)


def _comparison(test: Callable[[float, float], bool]) -> Callable[["Float", "Float"], bool]:
    def apply(a: "Float", b: "Float") -> bool:
        if not isinstance(b, Float):
            return NotImplemented
        return agreed(itertools.starmap(test, combinations(a, b)))

    return apply


def combinations(*operands: "Float") -> Iterator[tuple[float, ...]]:
    return itertools.product(*(each.candidates for each in operands))


def each_rounded(format: Format, operation: Callable[..., float], *operands: "Float") -> "Float":
    """A float64 has over twice the digits of the others, so that rounding its result again does no harm."""
    return Float(format, (float(operation(*values)) for values in combinations(*operands)))


def fused(format: Format, a: float, b: float, c: float) -> float:
    """`a * b + c`, rounded once."""
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    return format.round(Fraction(a) * Fraction(b) + Fraction(c))


def _is_exactly(number: "Float", value: float) -> bool:
    """A compiler drops an operand that changes nothing, and then sees the product in the other."""
    return [candidate.hex() for candidate in number.candidates] == [value.hex()]


def _add(a: "Float", b: "Float") -> "Float":
    sums = [x + y for x, y in combinations(a, b)]
    for product, addend in ((a, b), (b, a)):
        if product.factors and product.factors[0].format == a.format:
            sums += itertools.starmap(
                functools.partial(fused, a.format), combinations(*product.factors, addend)
            )
    factors = a.factors if _is_exactly(b, -0.0) else b.factors if _is_exactly(a, -0.0) else None
    return Float(a.format, sums, factors)


def _subtract(a: "Float", b: "Float") -> "Float":
    return _add(a, -b)


def _multiply(a: "Float", b: "Float") -> "Float":
    for product, other in ((a, b), (b, a)):
        if product.factors and _is_exactly(other, 1.0):
            return product
    may_fuse = a.format.size > 2
    return Float(a.format, (x * y for x, y in combinations(a, b)), (a, b) if may_fuse else None)


def _divide(a: "Float", b: "Float") -> "Float":
    return a if _is_exactly(b, 1.0) else each_rounded(a.format, np.divide, a, b)


def _as_numpy(ufunc: np.ufunc, a: "Float", b: "Float") -> "Float":
    """For `//` and `%`, which take several steps, in float32 at least."""
    format = common(a.format, FLOAT32)
    return each_rounded(format, functools.partial(ufunc, dtype=format.name), a, b)


class Float:
    """Every value that is right, since a product may or may not be fused into the sum that uses it."""

    def __init__(
        self,
        format: Format,
        exact: Iterable[float],
        factors: "tuple[Float, Float] | None" = None,
    ) -> None:
        self.format, self.factors = format, factors
        # `hex` tells the two zeros apart, and no two NaNs.
        self.candidates = list({value.hex(): value for value in map(format.round, exact)}.values())
        if len(self.candidates) > _MAX_CANDIDATES:
            raise Invalid("too many roundings")

    def __repr__(self) -> str:
        return " or ".join(map(str, self.candidates))

    def allows(self, found: float) -> bool:
        return found.hex() in map(float.hex, self.candidates)

    def bits(self) -> bytes | None:
        """None if they are open: neither IEEE 754 nor LLVM fixes the sign or payload of a NaN."""
        value, *others = self.candidates
        return None if others or math.isnan(value) else self.format.encode(value)

    def to(self, format: Format) -> "Float":
        if format == self.format:
            return self
        # A compiler undoes a widening that is narrowed again, and then sees the product.
        undone = self.factors is not None and format.size >= self.factors[0].format.size
        return Float(format, self.candidates, self.factors if undone else None)

    def __bool__(self) -> bool:
        return agreed(map(bool, self.candidates))

    def __neg__(self) -> "Float":
        factors = (-self.factors[0], self.factors[1]) if self.factors else None
        return Float(self.format, map(operator.neg, self.candidates), factors)

    def __abs__(self) -> "Float":
        return Float(self.format, map(abs, self.candidates))

    def __pow__(self, exponent: Int) -> "Float":
        """Up to 3, where repeated squaring and repeated multiplying are the same."""
        if not 1 <= exponent.value <= 3:
            raise Invalid("a power that the reference does not define")
        return functools.reduce(_multiply, [self.to(common(self.format, FLOAT32))] * exponent.value)

    __add__ = __radd__ = _promoting(_add)
    __mul__ = __rmul__ = _promoting(_multiply)
    __sub__ = _promoting(_subtract)
    __rsub__ = _promoting(_subtract, reflected=True)
    __truediv__ = _promoting(_divide)
    __rtruediv__ = _promoting(_divide, reflected=True)
    __floordiv__ = _promoting(functools.partial(_as_numpy, np.floor_divide))
    __mod__ = _promoting(functools.partial(_as_numpy, np.remainder))
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)  # type: ignore[assignment]
    __ne__ = _comparison(operator.ne)  # type: ignore[assignment]
