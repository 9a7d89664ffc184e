"""Arithmetic on 64 bits and the two flags of a tracked integer.

integer_types.py explains the flags. One that nothing reads is dead code, so a hash pays nothing.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

from cuda_codegen.ir.types import I8, I64
from cuda_codegen.ir.values import FALSE
from cuda_codegen.semantics.numbers import Num, where


@dataclass(frozen=True, eq=False)
class Exact:
    low: Num  # unsigned
    negative: Num
    wrapped: Num

    @property
    def signed(self) -> Num:
        return self.low.to(I64, signed=True)

    @property
    def magnitude(self) -> Num:
        return where(self.negative, -self.low, self.low)

    @property
    def is_large(self) -> Num:
        """Whether it is 2**63 or more."""
        return (self.signed < 0) & ~self.negative

    def without_sign(self) -> "Exact":
        return replace(self, negative=natural(self.low).negative)


def natural(low: Num) -> Exact:
    never = Num(low.code, FALSE)
    return Exact(low.to(I64, signed=False), never, never)


def from_signed(low: Num) -> Exact:
    value = natural(low)
    return replace(value, negative=value.signed < 0)


def choose(condition: Num, first: Exact, second: Exact) -> Exact:
    return Exact(
        where(condition, first.low, second.low),
        where(condition, first.negative, second.negative),
        where(condition, first.wrapped, second.wrapped),
    )


def _checked(low: Num, below_zero: Num, overflowed: Num) -> Exact:
    """A value below -2**63 has wrapped too. Its low bits then look positive."""
    wrapped = overflowed | (below_zero & (low.to(I64, signed=True) >= 0))
    return Exact(low, below_zero & ~wrapped, wrapped)


def _sum(low: Num, high: Num, wrapped: Num) -> Exact:
    """The exact value is `high * 2**64 + low`."""
    return _checked(low, high == -1, wrapped | (high > 0) | (high < -1))


def add(a: Exact, b: Exact) -> Exact:
    low = a.low + b.low
    high = (low < a.low).to(I8) - a.negative.to(I8) - b.negative.to(I8)
    return _sum(low, high, a.wrapped | b.wrapped)


def subtract(a: Exact, b: Exact) -> Exact:
    high = b.negative.to(I8) - a.negative.to(I8) - (a.low < b.low).to(I8)
    return _sum(a.low - b.low, high, a.wrapped | b.wrapped)


def negate(a: Exact) -> Exact:
    return _checked(-a.low, ~a.negative & (a.low != 0), a.wrapped)


def multiply(a: Exact, b: Exact) -> Exact:
    low = a.low * b.low
    high = low.code.call("__nv_umul64hi", I64, a.magnitude.ir, b.magnitude.ir, pure=True)
    return _checked(
        low, (a.negative ^ b.negative) & (low != 0), a.wrapped | b.wrapped | (low.like(high) != 0)
    )


def bit_length(a: Exact) -> Num:
    zeros = a.low.code.call("llvm.ctlz.i64", I64, a.magnitude.ir, FALSE, pure=True)
    return 64 - a.low.like(zeros)


def bit_count(a: Exact) -> Num:
    return a.low.like(a.low.code.call("llvm.ctpop.i64", I64, a.magnitude.ir, pure=True))


def constant_power(base: Exact, exponent: int) -> Exact:
    """The exponent is not negative."""
    found = natural(base.low.like(1))
    for bit in f"{exponent:b}":
        found = multiply(found, found)
        if bit == "1":
            found = multiply(found, base)
    return found


def power(base: Exact, exponent: Num, low: Num) -> Exact:
    """Adds the flags to the low bits of a power. One below 2**128 may wrap unnoticed."""
    count = where(exponent > 64, 64, exponent)
    if count.signed:
        count = where(count < 0, 0, count).to(I64, signed=False)
    overflowed = bit_length(base) * count >= 64 + count
    below_zero = base.negative & ((exponent & 1) == 1) & (low != 0)
    return _checked(low.to(I64, signed=False), below_zero, base.wrapped | (overflowed & (base.low != 0)))


def shift_left(a: Exact, count: Exact) -> Exact:
    within, size = count.low < 64, a.magnitude
    lost = where(within, (size << (count.low & 63)) >> (count.low & 63), 0) != size
    return _checked(where(within, a.low << count.low, 0), a.negative, a.wrapped | lost)


def shift_right(a: Exact, count: Exact) -> Exact:
    """A negative value is inverted before and after, which shifts ones in."""
    fill = where(a.negative, a.low.like(-1), 0)
    low = where(count.low < 64, (a.low ^ fill) >> count.low, 0) ^ fill
    return replace(natural(low), negative=a.negative)


def floored_divmod(a: Exact, b: Exact, divide: Callable[[Num, Num], tuple[Num, Num]]) -> tuple[Exact, Exact]:
    """`divide` gives the quotient and the remainder of unsigned integers."""
    whole, left = divide(a.magnitude, b.magnitude)
    opposite, never = a.negative ^ b.negative, natural(whole).wrapped
    rounds = opposite & (left != 0)
    whole = whole + rounds.to(I64, signed=False)
    left = where(rounds, b.magnitude - left, left)
    return (
        _checked(where(opposite, -whole, whole), opposite & (whole != 0), never),
        _checked(where(b.negative, -left, left), b.negative & (left != 0), never),
    )


def compare(name: str, a: Exact, b: Exact) -> Num:
    order: Callable[[Num, Num], Num] = getattr(operator, name)
    return where(a.negative ^ b.negative, order(b.negative.to(I8), a.negative.to(I8)), order(a.low, b.low))


FORMULAS: dict[str, Callable[..., Exact]] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "lshift": shift_left,
    "rshift": shift_right,
    "and": lambda a, b: _checked(a.low & b.low, a.negative & b.negative, natural(a.low).wrapped),
    "or": lambda a, b: _checked(a.low | b.low, a.negative | b.negative, a.wrapped | b.wrapped),
    "xor": lambda a, b: _checked(a.low ^ b.low, a.negative ^ b.negative, a.wrapped | b.wrapped),
    "neg": negate,
    "invert": lambda a: _checked(~a.low, ~a.negative, a.wrapped),
    "abs": lambda a: replace(natural(a.magnitude), wrapped=a.wrapped),
    "pos": lambda a: a,
    "int": lambda a: a,
}
