"""The integers of a kernel, in Python's exact arithmetic."""

import operator
from collections.abc import Callable


def wrap(value: int, signed: bool, bits: int = 64) -> int:
    least = -(2 ** (bits - 1)) if signed else 0
    return (value - least) % 2**bits + least


def _arithmetic(operation: Callable[[int, int], int]) -> Callable[["Int", "Int"], "Int"]:
    def apply(a: "Int", b: "Int") -> "Int":
        if not isinstance(b, Int):
            return NotImplemented
        return Int(operation(a.value, b.value), a.signed or b.signed)

    return apply


def _comparison(test: Callable[[int, int], bool]) -> Callable[["Int", "Int"], bool]:
    return lambda a, b: test(a.value, b.value)


class Int:
    """Operators widen to 64 bits, so only a cast or a load gives fewer."""

    __slots__ = ("bits", "signed", "value")

    def __init__(self, value: int, signed: bool = True, bits: int = 64) -> None:
        self.value, self.signed, self.bits = wrap(value, signed, bits), signed, bits

    def __index__(self) -> int:
        return self.value

    def __repr__(self) -> str:
        return str(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __neg__(self) -> "Int":
        return Int(-self.value, self.signed)

    def __invert__(self) -> "Int":
        return Int(~self.value, self.signed)

    def __abs__(self) -> "Int":
        return Int(abs(self.value), self.signed)

    def __lshift__(self, count: "Int") -> "Int":
        return Int(self.value << _places(count), self.signed)

    def __rshift__(self, count: "Int") -> "Int":
        return Int(self.value >> _places(count), self.signed)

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


def _places(count: Int) -> int:
    """A count that is negative or too large shifts every bit out."""
    return count.value if 0 <= count.value < 64 else 64
