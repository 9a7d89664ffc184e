"""The integers of a kernel, in Python's exact arithmetic.

A result is an int64 if a signed variable has a part in it. Any other is Python's own from -2**63 up to 2**64,
and is taken modulo 2**64 beyond. docs/language.md lists exceptions, which the writers stay away from.
"""

import operator
from collections.abc import Callable


def _wrap(value: int, signed: bool, bits: int) -> int:
    size = 1 << bits
    least = -size // 2 if signed else 0
    return (value - least) % size + least


def _arithmetic(operation: Callable[[int, int], int]) -> Callable[["Int", "Int"], "Int"]:
    def apply(a: "Int", b: "Int") -> "Int":
        if not isinstance(b, Int):
            return NotImplemented
        return result(operation(a.value, b.value), a, b)

    return apply


def _comparison(test: Callable[[int, int], bool]) -> Callable[["Int", "Int"], bool]:
    return lambda a, b: test(a.value, b.value)


class Int:
    """Operators widen to 64 bits, so only a cast or a load gives fewer."""

    __slots__ = ("bits", "is_constant", "signed", "value", "wrapped")

    def __init__(self, value: int, signed: bool = True, bits: int = 64, is_constant: bool = False) -> None:
        self.value = _wrap(value, signed, bits)
        self.signed, self.bits, self.is_constant = signed, bits, is_constant
        self.wrapped = False  # it has left the range in which it is exact, and is unsigned from then on

    def __index__(self) -> int:
        return self.value

    def __repr__(self) -> str:
        return str(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __neg__(self) -> "Int":
        return result(-self.value, self)

    def __invert__(self) -> "Int":
        return result(~self.value, self)

    def __abs__(self) -> "Int":
        return result(abs(self.value), self)

    def __lshift__(self, count: "Int") -> "Int":
        return result(self.value << _places(count), self)

    def __rshift__(self, count: "Int") -> "Int":
        return result(self.value >> _places(count), self)

    def __divmod__(self, other: "Int") -> tuple["Int", "Int"]:
        return self // other, self % other

    __add__ = _arithmetic(operator.add)
    __sub__ = _arithmetic(operator.sub)
    __mul__ = _arithmetic(operator.mul)
    __floordiv__ = _arithmetic(lambda a, b: a // b if b else 0)
    __mod__ = _arithmetic(lambda a, b: a % b if b else 0)
    __and__ = _arithmetic(operator.and_)
    __or__ = _arithmetic(operator.or_)
    __xor__ = _arithmetic(operator.xor)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)  # type: ignore[assignment]


def result(exact: int, *operands: Int) -> Int:
    """A constant that is not negative adapts to an unsigned operand."""
    signed = [each for each in operands if each.signed]
    if len(signed) == len(operands) or any(each.value < 0 or not each.is_constant for each in signed):
        return Int(exact)
    found = Int(exact, signed=False)
    found.wrapped = any(each.wrapped for each in operands) or not -(2**63) <= exact < 2**64
    if not found.wrapped:
        found.value = exact
    return found


def _places(count: Int) -> int:
    """A count that is negative or too large shifts every bit out."""
    return count.value if 0 <= count.value < 64 else 64
