"""Arithmetic on constants, with the results that a kernel gives. NumPy's own wraps at the operands' width."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cuda_codegen.semantics import integer_types
from cuda_codegen.semantics.integer_types import INT64, UINT64, IntegerType

_SINGLE = (np.float16, np.float32)


@dataclass(frozen=True)
class Integer:
    """`exact` is negative for a difference whose sign is hidden too."""

    kind: IntegerType
    exact: int
    wrapped: bool = False

    def __index__(self) -> int:
        return self.exact if self.kind.shows_sign else self.exact % 2**64

    def read_by(self, name: str, *others: "Integer") -> int:
        signed = integer_types.reads_sign(name, self.kind, *(other.kind for other in others))
        return self.exact if signed else self.exact % 2**64


def integer(value: object) -> Integer | None:
    """A Python or NumPy integer with the type that a kernel gives it; None for any other value."""
    if isinstance(value, Integer):
        return value
    if isinstance(value, bool | np.bool_):
        return Integer(IntegerType(8, signed=True), int(value))
    if isinstance(value, np.integer):
        return Integer(IntegerType(8 * value.itemsize, isinstance(value, np.signedinteger)), int(value))
    if isinstance(value, int):
        return Integer(replace(INT64 if value < 2**63 else UINT64, constant=int(value)), int(value))
    return None


def fitted(kind: IntegerType, exact: int, wrapped: bool = False) -> Integer:
    """What is left of a value in a variable of this type."""
    if kind.tracked:
        wrapped = wrapped or not -(2**63) <= exact < 2**64
        return Integer(kind, exact % 2**64 if wrapped else exact, wrapped)
    size = 2**kind.bits
    least = -size // 2 if kind.may_be_negative else 0
    return Integer(kind, (exact - least) % size + least)


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ArithmeticError("a negative power of an integer is not folded")
    # Past 64, only the low bits are left, and the fact that they have wrapped.
    return int(base**exponent) if exponent <= 64 or abs(base) <= 1 else pow(base, exponent, 2**64) + 2**64


def _count(count: int) -> int:
    return count if 0 <= count < 64 else 64


_EXACT: dict[str, Callable[..., int]] = {
    "pow": _power,
    "lshift": lambda value, count: value << _count(count),
    "rshift": lambda value, count: value >> _count(count),
    "and": operator.and_,
    "or": operator.or_,
    "int": int,
}


def _extreme(name: str, first: Integer, second: Integer) -> Integer:
    kind = integer_types.result(name, first.kind, second.kind)
    order = operator.le if name == "min" else operator.ge
    chosen = first if order(first.read_by(name, second), second.read_by(name, first)) else second
    exact = chosen.exact if integer_types.keeps_sign(chosen.kind, kind) else chosen.exact % 2**64
    return fitted(kind, exact, chosen.wrapped)


def on_integers(name: str, *operands: Integer) -> Integer | bool:
    """An operation that `integer_types.result` knows, or a comparison."""
    if name in ("min", "max"):
        return functools.reduce(functools.partial(_extreme, name), operands)
    values = [each.read_by(name, *operands[:i], *operands[i + 1 :]) for i, each in enumerate(operands)]
    exact = (_EXACT.get(name) or getattr(operator, name))(*values)
    if name in integer_types.COMPARISONS:
        return bool(exact)
    first = operands[0].kind
    if integer_types.wraps_at_own_width(name, first):
        exact %= 2**first.bits
    kind = integer_types.result(name, *(each.kind for each in operands))
    carriers = operands[:1] if name in ("lshift", "pow") else operands
    found = fitted(kind, exact, name in integer_types.KEEP_WRAPPED and any(each.wrapped for each in carriers))
    if all(each.kind.constant is not None for each in operands):
        return replace(found, kind=replace(kind, constant=found.exact))
    return found


def _on_floats(function: Callable[..., object], operands: list[object]) -> object:
    """float32 stays so only beside its like and integers of up to 16 bits, or under an integer power."""

    def fits_single(value: object) -> bool:
        if isinstance(value, Integer):
            return value.kind.bits <= 16 or (function in (pow, operator.pow) and value is operands[1])
        return isinstance(value, _SINGLE)

    single = all(map(fits_single, operands)) and any(isinstance(value, _SINGLE) for value in operands)
    real = np.float32 if single else np.float64
    with np.errstate(all="raise"):
        found = function(*(real(value) for value in operands))  # type: ignore[arg-type]
    if isinstance(found, int) and not isinstance(found, bool):
        return Integer(INT64, found)
    return real(found) if isinstance(found, float) else found


def apply(function: Callable[..., object], *given: object) -> object:
    """An operator or a numeric builtin. Raises ArithmeticError or TypeError for what it does not fold."""
    if function in (min, max) and len(given) == 1 and isinstance(given[0], tuple):
        given = given[0]
    if function is divmod:
        return apply(operator.floordiv, *given), apply(operator.mod, *given)
    operands = [integer(value) or value for value in given]
    if not all(isinstance(value, Integer | float | np.floating) for value in operands):
        return function(*(int(value) if isinstance(value, Integer) else value for value in given))
    integers = [value for value in operands if isinstance(value, Integer)]
    name = function.__name__.rstrip("_")
    if len(integers) < len(operands) or function in (operator.truediv, math.log2, math.sqrt):
        return _on_floats(function, operands)
    if name in ("not", "round", "ceil", "floor"):
        return function(*map(int, integers))
    return on_integers(name, *integers)
