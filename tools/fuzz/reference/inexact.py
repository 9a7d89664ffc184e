"""Results that are known only within a tolerance. They can be added, multiplied and stored, and no more."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NoReturn

from .floats import Float
from .formats import Format, common
from .undefined import Invalid

_SLACK = 2  # epsilons on each operand of arithmetic, which covers any fusing


def _arithmetic(operation: Callable[[float, float], float]) -> Callable[["Inexact", "Real"], "Inexact"]:
    def apply(self: "Inexact", other: "Real") -> "Inexact":
        format = common(self.format, other.format)
        ends = itertools.product(_loose_ends(self), _loose_ends(other))
        results = [format.round(operation(a, b)) for a, b in ends]
        if not all(map(math.isfinite, results)):
            return Inexact.anything(format)
        return Inexact.between(format, results)

    return apply


def _loose_ends(number: "Real") -> list[float]:
    if isinstance(number, Float):
        ends = number.candidates
    else:
        ends = [math.nan] if number.may_be_nan else [number.low, number.high]
    return [each for end in ends for each in within(number.format, _SLACK, end)]


def within(format: Format, epsilons: float, value: float, scale: float | None = None) -> list[float]:
    """The ends of a tolerance around `value`. It is relative to `scale`, or else to the value."""
    if not math.isfinite(value):
        return [value]
    error = epsilons * max(abs(value if scale is None else scale) * format.epsilon, format.tiniest)
    return [value - error, value + error]


@dataclass(frozen=True, eq=False)
class Inexact:
    format: Format
    low: float
    high: float
    may_be_nan: bool

    @staticmethod
    def between(format: Format, values: Iterable[float]) -> "Inexact":
        rounded = [format.round(value) for value in values]
        numbers = [value for value in rounded if not math.isnan(value)]
        low, high = min(numbers, default=math.inf), max(numbers, default=-math.inf)
        return Inexact(format, low, high, may_be_nan=len(numbers) < len(rounded))

    @staticmethod
    def anything(format: Format) -> "Inexact":
        """Where the manual promises no accuracy. The variants must still agree."""
        return Inexact(format, -math.inf, math.inf, may_be_nan=True)

    def __repr__(self) -> str:
        return f"from {self.low} to {self.high}" + (", or nan" if self.may_be_nan else "")

    def allows(self, found: float) -> bool:
        return self.may_be_nan if math.isnan(found) else self.low <= found <= self.high

    def bits(self) -> None:
        """They are always open."""

    def to(self, format: Format) -> "Inexact":
        return Inexact(format, format.round(self.low), format.round(self.high), self.may_be_nan)

    def __neg__(self) -> "Inexact":
        return Inexact(self.format, -self.high, -self.low, self.may_be_nan)

    def __rsub__(self, other: Float) -> "Inexact":  # type: ignore[misc]
        return -self + other

    def _steer(self, *others: object) -> NoReturn:
        raise Invalid("an inexact result steers the kernel")

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __bool__ = __index__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _steer


Real = Float | Inexact


def exact(number: Real) -> Float:
    if isinstance(number, Inexact):
        raise Invalid("an inexact result steers the kernel")
    return number
