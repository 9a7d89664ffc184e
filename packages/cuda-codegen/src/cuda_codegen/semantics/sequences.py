"""What a `for` loop can go through, and tuples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.types import I64, Type
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, KindError, NeedsUnrolling, Tuple, convert, join
from cuda_codegen.semantics.numbers import INT64, Integer, Num, as_python, number, where
from cuda_codegen.semantics.registry import builtin


class Items(Datum):
    """Something with a length, whose items can be had by position."""

    is_rolled = True  # or else a loop over them is better written out, turn by turn
    is_switched = False  # a loop over them has an arm for each

    def length(self, code: Code) -> Num:
        raise NotImplementedError

    def item(self, code: Code, position: Num) -> Datum:
        """The position is an int64 from 0 to the length."""
        raise NotImplementedError

    def iterate(self, code: Code) -> "Items":
        """What one loop goes through. The loop asks that for each of its items once, in order."""
        return self

    def finish(self) -> None:
        """A loop that was written out has taken the last."""


@dataclass(frozen=True)
class RangeKind(Kind):
    counter: Integer

    def __str__(self) -> str:
        return f"range_state_{self.counter}"

    def part_types(self) -> Sequence[Type]:
        return (self.counter.stored,) * 3

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Range":
        return Range(*(self.counter.assemble(code, parts) for _ in range(3)))


class Range(Items):
    """A loop over one counts from `start`, and gives `counted(counter)`."""

    def __init__(self, start: Num, stop: Num, step: Num) -> None:
        self.start, self.stop, self.step = start, stop, step

    @property
    def kind(self) -> Kind:
        return RangeKind(Integer(self.start.bits, self.start.signed))

    def parts(self) -> Sequence[Value]:
        return self.start.ir, self.stop.ir, self.step.ir

    def counted(self, code: Code, counter: Num) -> Datum:
        return as_python(code, counter)

    def check_step(self, code: Code) -> None:
        code.raise_if(self.step.is_zero.ir, ValueError, "range() arg 3 must not be zero")

    def length(self, code: Code) -> Num:
        self.check_step(code)
        up = self.step > 0
        low, high = where(up, self.start, self.stop), where(up, self.stop, self.start)
        distance, pace = (
            each.to(each.ir.type, signed=False) for each in (high - low, where(up, self.step, -self.step))
        )
        return where(low < high, (distance - 1) // pace + 1, 0).to(I64)

    def item(self, code: Code, position: Num) -> Datum:
        return self.counted(code, self.start + self.step * position.to(self.start.ir.type, self.start.signed))


def choose(code: Code, condition: Num, chosen: Datum, other: Datum) -> Datum:
    """One of two data of the same kind, with no branch."""
    pairs = zip(chosen.parts(), other.parts(), strict=True)
    return chosen.kind.assemble(code, (code.select(condition.ir, *pair) for pair in pairs))


class _TupleItems(Items):
    def __init__(self, code: Code, whole: Tuple) -> None:
        self._items = list(whole.items)
        self.is_rolled = len({item.kind.shown for item in whole.items}) == 1
        if self.is_rolled:
            kind = whole.items[0].kind.general
            for item in whole.items:
                kind = join(kind, item.kind)
            self._items = [convert(code, item, kind) for item in whole.items]

    def length(self, code: Code) -> Num:
        return number(code, INT64, len(self._items))

    def item(self, code: Code, position: Num) -> Datum:
        if isinstance(position.ir, IntConstant) and 0 <= position.ir.value < len(self._items):
            return self._items[position.ir.value]
        if not self.is_rolled:
            raise NeedsUnrolling(
                f"the items of {Tuple(self._items).kind.shown} differ in type, "
                "so only a constant can choose one",
                "give all items one type",
            )
        found = self._items[0]
        for index, item in enumerate(self._items[1:], 1):
            found = choose(code, position == index, item, found)
        return found


def items_of(code: Code, datum: Datum) -> Items:
    if isinstance(datum, Tuple):
        return _TupleItems(code, datum)
    if not isinstance(datum, Items):
        raise KindError(f"a loop cannot go through {datum.kind}")
    return datum.iterate(code)


def unpack(code: Code, datum: Datum, count: int) -> Sequence[Datum]:
    """For an assignment to `count` targets."""
    if isinstance(datum, Tuple):
        if len(datum.items) != count:
            raise KindError(f"{datum.kind} cannot be unpacked to {count} names")
        return datum.items
    items = items_of(code, datum)
    with code.when((items.length(code) != count).ir):
        code.raise_(ValueError, ())
    return [items.item(code, number(code, INT64, position)) for position in range(count)]


@builtin(len, numba_has_it=True)
def _len(code: Code, whole: Items) -> Num:
    return whole.length(code)
