"""Arithmetic on ranges of integers. A range is of signed values, except that a truth value is 0 or 1."""

import operator
from collections.abc import Callable

from cuda_codegen.ir.types import I32, I64

Interval = tuple[int, int]  # the least and the greatest value
Facts = dict[str, Interval]  # bounds on the measures of a launch, such as "x.shape.0"

INT32: Interval = I32.limits
INT64: Interval = I64.limits
EMPTY: Interval = (1, 0)
_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"gt": "lt", "ge": "le"}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def is_empty(a: Interval) -> bool:
    return a[0] > a[1]


def within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def meet(a: Interval, b: Interval) -> Interval:
    """Empty, with its ends crossed, if the two are disjoint."""
    return max(a[0], b[0]), min(a[1], b[1])


def plus(a: Interval, b: Interval) -> Interval:
    return a[0] + b[0], a[1] + b[1]


def minus(a: Interval, b: Interval) -> Interval:
    return a[0] - b[1], a[1] - b[0]


def unsigned(a: Interval, whole: Interval) -> Interval:
    """The same bits, read without a sign. `whole` is the range of their type."""
    span = whole[1] - whole[0] + 1
    if a[0] >= 0:
        return a
    if a[1] < 0:
        return a[0] + span, a[1] + span
    return 0, span - 1


def _corners(operation: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    values = operation(a[0], b[0]), operation(a[0], b[1]), operation(a[1], b[0]), operation(a[1], b[1])
    return min(values), max(values)


def quotient(a: Interval, b: Interval) -> Interval:
    """Of floor division, where a zero divisor gives zero."""
    if b[0] < 0:
        most = max(-a[0], a[1])
        return -most, most
    found = _corners(operator.floordiv, a, (max(b[0], 1), max(b[1], 1)))
    return hull(found, (0, 0)) if b[0] == 0 else found


def remainder(a: Interval, b: Interval) -> Interval:
    if a[0] >= 0 and a[1] < b[0]:
        return a
    most = max(b[1] - 1, 0)
    if a[0] >= 0:
        most = min(most, a[1])
    return min(b[0] + 1, 0), most


def _truncated_quotient(top: int, bottom: int) -> int:
    return -(-top // bottom) if top < 0 else top // bottom


def _bitwise(code: str, a: Interval, b: Interval) -> Interval:
    if a[0] == a[1] and b[0] == b[1]:
        value: int = _BITWISE[code](a[0], b[0])
        return value, value
    naturals = [high for low, high in (a, b) if low >= 0]
    if code == "and" and naturals:
        return 0, min(naturals)
    limit = 1 << max(a[1], ~a[0], b[1], ~b[0]).bit_length()  # the result has no more bits than these have
    if len(naturals) < 2:
        return -limit, limit - 1
    return (max(a[0], b[0]) if code == "or" else 0), limit - 1


def _shift(code: str, a: Interval, b: Interval, whole: Interval) -> Interval | None:
    counts = meet(b, (0, whole[1].bit_length()))  # any other count gives poison
    if is_empty(counts):
        return None
    if code == "shl":
        return _corners(operator.lshift, a, counts)
    return _corners(operator.rshift, unsigned(a, whole) if code == "lshr" else a, counts)


def exact(code: str, a: Interval, b: Interval, whole: Interval) -> Interval | None:
    """The result of integer arithmetic, if nothing wrapped. None where nothing is known."""
    match code:
        case "add":
            return plus(a, b)
        case "sub":
            return minus(a, b)
        case "mul":
            return _corners(operator.mul, a, b)
        case "and" | "or" | "xor":
            return _bitwise(code, a, b)
        case "shl" | "ashr" | "lshr":
            return _shift(code, a, b, whole)
        case "udiv":
            return quotient(unsigned(a, whole), unsigned(b, whole))
        case "urem":
            return remainder(unsigned(a, whole), unsigned(b, whole))
        case "sdiv" if b[0] > 0:
            return _corners(_truncated_quotient, a, b)
        case "srem" if b[0] > 0:
            return max(min(a[0], 0), 1 - b[1]), min(max(a[1], 0), b[1] - 1)
    return None


def given(predicate: str, holds: bool, a: Interval, b: Interval) -> tuple[Interval, Interval]:
    """What is left of both ranges when an icmp holds, or fails. One is empty if that cannot happen."""
    sign, relation = predicate[:-2], predicate[-2:]
    if not holds:
        relation = _NEGATED[relation]
    if relation == "eq":
        return meet(a, b), meet(a, b)
    if relation == "ne":
        return _without(a, b), _without(b, a)
    if relation in _MIRRORED:
        b, a = given(sign + _MIRRORED[relation], True, b, a)
        return a, b
    if sign == "u" and b[0] < 0:  # as unsigned, b may be huge
        return a, b
    if sign == "u":
        a = max(a[0], 0), a[1]
    gap = 1 if relation == "lt" else 0
    return (a[0], min(a[1], b[1] - gap)), (max(b[0], a[0] + gap), b[1])


def _without(a: Interval, b: Interval) -> Interval:
    low, high = a
    if b == (low, low):
        return low + 1, high
    if b == (high, high):
        return low, high - 1
    return a
