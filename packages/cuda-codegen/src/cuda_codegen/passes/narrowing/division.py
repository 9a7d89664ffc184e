"""Python's `//` and `%` by a divisor that is not negative, in the fewest steps that the ranges allow."""

from cuda_codegen.analysis.inequalities import Laps
from cuda_codegen.analysis.intervals import INT32, Interval, within
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.ops import Code
from cuda_codegen.ir.types import I32, Int
from cuda_codegen.ir.values import Value, integer


def is_short_division(top: Interval, bottom: Interval) -> bool:
    """Whether an unsigned division of 32 bits will do, as for the sum of an int32 and an index."""
    return within(top, (-(2**32), 2**32 - 1)) and within(bottom, INT32)


def is_power_of_two(bottom: Interval) -> bool:
    return bottom[0] == bottom[1] and bottom[0].bit_count() == 1


def near_remainder(builder: Builder, a: Value, b: Value, laps: Laps) -> Value:
    """`a % b` with no division, as for `(i + 1) % n` where `i < n`."""
    if laps.below:
        raised = builder.arithmetic("add", a, b)
        a = builder.select(builder.compare("slt", a, integer(a.type, 0)), raised, a)
    if laps.above:
        lowered = builder.arithmetic("sub", a, b)
        a = builder.select(builder.compare("sge", a, b), lowered, a)
    return a


def floor_division(
    builder: Builder, quotient: bool, a: Value, b: Value, top: Interval, bottom: Interval
) -> Value:
    """The quotient or the remainder of `a`, which is within `top`, and `b`, which is within `bottom`."""
    kind, arithmetic = a.type, builder.arithmetic
    assert isinstance(kind, Int)
    zero, (least, most) = integer(kind, 0), bottom

    def unsigned(code: Code, dividend: Value) -> Value:
        if kind is I32 or not is_short_division(top, bottom):
            return arithmetic(code, dividend, b)
        short = arithmetic(code, builder.cast("trunc", dividend, I32), builder.cast("trunc", b, I32))
        return builder.cast("zext", short, kind)

    if is_power_of_two(bottom):
        if quotient:
            return arithmetic("ashr", a, integer(kind, least.bit_length() - 1))
        return arithmetic("and", a, integer(kind, least - 1))
    if least == 0:
        divisor = builder.select(builder.compare("eq", b, zero), integer(kind, 1), b)
        result = floor_division(builder, quotient, a, divisor, top, (1, most))
        return builder.select(builder.compare("eq", b, zero), zero, result)
    if not quotient and within(top, (-least, 2 * least - 1)):
        return near_remainder(builder, a, b, Laps(below=top[0] < 0, above=top[1] >= least))
    if top[0] >= 0:
        return unsigned("udiv" if quotient else "urem", a)
    # For a negative number, a // b is ~(~a // b).
    sign = arithmetic("ashr", a, integer(kind, kind.bits - 1))
    floor = arithmetic("xor", unsigned("udiv", arithmetic("xor", a, sign)), sign)
    return floor if quotient else arithmetic("sub", a, arithmetic("mul", floor, b))
