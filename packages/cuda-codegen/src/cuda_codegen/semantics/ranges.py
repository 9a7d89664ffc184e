"""`range()`: the type that it counts in, and bounds that are unsigned or past 2**63."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cuda_codegen.ir.types import I64, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.semantics.integers import exact, integer_types
from cuda_codegen.semantics.integers.exact import Exact
from cuda_codegen.semantics.integers.refined import (
    AnyInteger,
    Refined,
    described,
    exact_of,
    from_exact,
    is_any_integer,
)
from cuda_codegen.semantics.numbers import INT32, INT64, UINT64, Integer, Num, cast, number, where
from cuda_codegen.semantics.registry import builtin
from cuda_codegen.semantics.sequences import Range, RangeKind

_Bound = TypeVar("_Bound", bound=AnyInteger)

UNSIGNED_ITEM = integer_types.loop_variable(integer_types.UINT64, integer_types.UINT64, integer_types.UINT64)
EXACT_ITEM = integer_types.loop_variable(integer_types.EITHER, integer_types.UINT64, integer_types.UINT64)


@dataclass(frozen=True)
class UnsignedRangeKind(RangeKind):
    counter: Integer = UINT64

    def assemble(self, code: Code, parts: Iterator[Value]) -> "UnsignedRange":
        return UnsignedRange(*(UINT64.assemble(code, parts) for _ in range(3)))


class UnsignedRange(Range):
    """A loop's own variable is tracked, so that `i - 1` can be -1. `enumerate` and `zip` give plain items."""

    @property
    def kind(self) -> Kind:
        return UnsignedRangeKind()

    def counted(self, code: Code, counter: Num) -> Datum:
        return from_exact(UNSIGNED_ITEM, exact.natural(counter))

    def item(self, code: Code, position: Num) -> Datum:
        return self.start + self.step * position


@dataclass(frozen=True)
class ExactRangeKind(Kind):
    def __str__(self) -> str:
        return "range_state_exact"

    def part_types(self) -> Sequence[Type]:
        return (I64,) * 4

    def assemble(self, code: Code, parts: Iterator[Value]) -> "ExactRange":
        return ExactRange(*(INT64.assemble(code, parts) for _ in range(4)))


class ExactRange(Range):
    """Its items may be negative or past 2**63. It counts in int64, less a bias of 2**63 for large bounds."""

    def __init__(self, start: Num, stop: Num, step: Num, bias: Num) -> None:
        super().__init__(start, stop, step)
        self.bias = bias

    @property
    def kind(self) -> Kind:
        return ExactRangeKind()

    def parts(self) -> Sequence[Value]:
        return [*super().parts(), self.bias.ir]

    def counted(self, code: Code, counter: Num) -> Datum:
        return exact_item(code, counter, self.bias)


def exact_item(code: Code, counter: Num, bias: Num) -> AnyInteger:
    item = counter ^ bias
    return from_exact(EXACT_ITEM, exact.choose(bias == 0, exact.from_signed(item), exact.natural(item)))


def _not_negative(bound: Exact) -> Num:
    return where(bound.negative, 0, bound.low)


def _at_most_signed(bound: Exact) -> Num:
    return where(bound.is_large, 2**63 - 1, bound.signed)


def exact_range(code: Code, *bounds: AnyInteger) -> ExactRange:
    start, stop, step = map(exact_of, bounds)
    biased = start.is_large | (stop.is_large & ~start.negative)
    bias = where(biased, start.signed.like(-(2**63)), 0)
    end = where(biased, _not_negative(stop).to(I64), _at_most_signed(stop))
    return ExactRange(start.signed ^ bias, end ^ bias, _at_most_signed(step), bias)


def _counter_for(given: Sequence[Num]) -> Integer:
    """As in Numba: the fewest conversions that can lose, then that change the sign, then that widen."""

    def cost(counter: Integer) -> tuple[int, int, int]:
        lossy = changed = widened = 0
        for bound in given:
            if bound.signed == counter.signed and 1 < bound.bits <= counter.bits:
                widened += bound.bits < counter.bits
            elif bound.bits == 1 or (counter.signed and bound.bits < counter.bits):
                changed += 1
            else:
                lossy += 1
        return lossy, changed, widened

    return min((INT32, INT64, UINT64), key=cost)


def _all_three(code: Code, given: Sequence[_Bound], counter: Integer) -> list[_Bound | Num]:
    """The start, the stop and the step."""
    start = [number(code, counter, 0)] if len(given) == 1 else []
    bounds: list[_Bound | Num] = [*start, *given, number(code, counter, 1)]
    return bounds[:3]


def mostly_unsigned(code: Code, *given: AnyInteger) -> Range:
    """A range that Numba would count in uint64. A negative bound or step must not be taken for a huge one."""
    bounds = _all_three(code, given, UINT64)
    item = integer_types.loop_variable(*map(described, bounds))
    if item.negative:
        return exact_range(code, *bounds)
    start, stop, step = map(exact_of, bounds)
    if item.signed:
        return Range(start.signed, _at_most_signed(stop), _at_most_signed(step))
    return UnsignedRange(start.low, _not_negative(stop), step.low)


@builtin(range, numba_has_it=True)
def _range(code: Code, *arguments: Datum) -> Range | None:
    given = [datum for datum in arguments if is_any_integer(datum)]
    if len(given) < len(arguments) or not 1 <= len(given) <= 3:
        return None
    plain = [bound.shown if isinstance(bound, Refined) else bound for bound in given]
    counter = _counter_for(plain)
    if counter == UINT64:
        return mostly_unsigned(code, *given)
    return Range(*(cast(bound, counter) for bound in _all_three(code, plain, counter)))


@builtin(len, numba_has_it=True, first=True)
def _length(code: Code, whole: Range) -> Num:
    """As in Numba, it has the type that the range counts in."""
    return whole.length(code).to(whole.start.ir.type, whole.start.signed)


@builtin(operator.contains, numba_has_it=True)
def _contains(code: Code, whole: Range, value: Num) -> Num | None:
    if value.is_float or not (value.signed and whole.start.signed):
        return None
    whole.check_step(code)
    start, stop, step, item = (each.to(I64) for each in (whole.start, whole.stop, whole.step, value))
    rises = step > 0
    is_between = where(rises, (start <= item) & (item < stop), (stop < item) & (item <= start))
    distance, pace = (
        each.to(I64, signed=False) for each in (where(rises, item - start, start - item), abs(step))
    )
    return is_between & (distance % pace == 0)
