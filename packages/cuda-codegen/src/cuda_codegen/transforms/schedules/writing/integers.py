"""A builder that keeps integers and addresses as sums of multiples, and settles what their ranges settle.

    %a = i64 add %i, i64 1                        with 0 <= i < 100:
    %p = i64 call(index_s) %a, i64 200     ->     %p is linear(i + 1)
    %c = i1 icmp(slt) %p, i64 200                 %c is true

A range holds wherever its value is computed, even for a thread that would have skipped the code.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

from cuda_codegen.analysis import intervals
from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.intervals import Interval, hull, is_empty, meet, within
from cuda_codegen.analysis.ranges import transfer
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.ops import Call, Compare, Offset, Op, primitive
from cuda_codegen.ir.types import F32, I1, I64, PTR, Float, Int, Type, size_of
from cuda_codegen.ir.values import FALSE, TRUE, IntConstant, Value, integer, is_undefined
from cuda_codegen.transforms.schedules.forms import (
    Coordinate,
    Linear,
    Root,
    consequences,
    form_of,
    is_index,
    place_of,
)

_MOST_DATA_TERMS = 3  # a longer sum would keep its terms in registers until its end
_TAME: Interval = (-(2**61), 2**61)
_EXACT_IN_FLOAT64: Interval = (0, 2**53)
_DISTANCE = ("sharing", "distance")
_LARGEST_DIVISOR = 2**30
# For each comparison, the values of a - b at which its result changes.
_TURNING_POINTS = {"lt": (0,), "ge": (0,), "le": (1,), "gt": (1,), "eq": (0, 1), "ne": (0, 1)}


class Doubt(NamedTuple):
    """A test that is settled below `first`, and from `last` on."""

    coordinate: Coordinate
    first: int
    last: int


def _is_number(kind: Type) -> bool:
    return isinstance(kind, Int) and 1 < kind.bits <= 64


def _limits(value: Value) -> Interval:
    assert isinstance(value.type, Int)
    return value.type.limits


class Integers(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.ranges: dict[Value, Interval] = {}  # where each atom is defined
        self.doubts: list[Doubt] = []
        self._guarded: dict[Value, Interval] = {}  # what the branches that led here add
        self._guarded_sums: dict[frozenset[tuple[Value, int]], Interval] = {}
        self._available: dict[tuple[object, ...], Value] = {}
        # By remainder: the quotient, the dividend and the divisor.
        self._divisions: dict[Value, tuple[Value, Affine, int]] = {}

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed or assumed inside is forgotten after it."""
        size, guarded, sums = len(self._available), self._guarded, self._guarded_sums
        self._guarded, self._guarded_sums = dict(guarded), dict(sums)
        yield
        self._guarded, self._guarded_sums = guarded, sums
        while len(self._available) > size:
            self._available.popitem()

    # Ranges

    def _range_of_atom(self, atom: Value) -> Interval:
        return self._guarded.get(atom) or self.ranges.get(atom) or _limits(atom)

    def span(self, form: Affine) -> Interval:
        found = form.span(self._range_of_atom)
        if known := self._guarded_sums.get(form.terms):
            both = meet(found, (known[0] + form.constant, known[1] + form.constant))
            return found if is_empty(both) else both
        return found

    def exact(self, value: Value) -> Affine:
        """A form that equals the integer, read with a sign."""
        form = form_of(value)
        return form if within(self.span(form), _limits(value)) else Affine.atom(value)

    def range_of(self, value: Value) -> Interval:
        return self.span(self.exact(value))

    def assume(self, condition: Value, holds: bool) -> None:
        """Until the scope ends."""
        for part, is_true in consequences(condition, holds):
            self._guarded[part] = (1, 1) if is_true else (0, 0)
            if isinstance(part, Compare) and part.code == "icmp" and (found := self._difference(part)):
                predicate, difference = found
                self._bound(difference, intervals.given(predicate, is_true, self.span(difference), (0, 0))[0])

    def _bound(self, form: Affine, bound: Interval) -> None:
        low, high = bound[0] - form.constant, bound[1] - form.constant
        if is_empty(bound) or not form.terms:
            return
        if len(form.terms) > 1:
            self._guarded_sums[form.terms] = low, high
            self._guarded_sums[(form * -1).terms] = -high, -low
            return
        ((atom, factor),) = form.terms
        if factor < 0:
            low, high, factor = -high, -low, -factor
        left = meet(self._range_of_atom(atom), (-(-low // factor), high // factor))
        if not is_empty(left):
            self._guarded[atom] = left

    def _doubt(self, form: Affine) -> None:
        """Notes that the sign of the form is not known."""
        for atom, factor in form.terms:
            if isinstance(atom, Coordinate):
                low, high = self.span(form.without(atom))
                if factor < 0:
                    low, high, factor = -high - 1, -low - 1, -factor
                self.doubts.append(Doubt(atom, -(high // factor), -(low // factor)))

    # Writing

    def _fold_or_append(self, op: Op) -> Value:
        return self.add(op)

    def add(self, op: Op) -> Value:
        """The value of an operation that has no effect."""
        op.in_range = False
        found = folded(op, op.operands) or self._simplified(op) or self._shared(op)
        if found.type is I1 and not isinstance(found, IntConstant):
            low, high = self._range_of_atom(found)
            return integer(I1, low) if low == high else found
        return found

    def _shared(self, op: Op) -> Value:
        key = op.code, op.type, op.detail, *op.operands
        if key not in self._available:
            self._available[key] = self.append(op)
            found = self._range_of_result(op) if isinstance(op.type, Int) else None
            if found and within(found, _limits(op)):
                self.ranges[op] = found
        return self._available[key]

    def _range_of_result(self, op: Op) -> Interval | None:
        if not all(isinstance(operand.type, Int) for operand in op.operands):
            return None
        if op.code == "select":
            arms = []
            for arm, holds in zip(op.operands[1:], (True, False), strict=True):
                with self.scope():
                    self.assume(op.operands[0], holds)
                    arms.append(self.range_of(arm))
            return hull(*arms)
        known = [self.range_of(operand) for operand in op.operands]
        if op.primitive[:1] == ("index",):
            (low, high), (least, most) = known
            return (0 if low + least >= 0 else low), max(high, most - 1)
        return transfer(op, known, _limits(op))

    def linear(self, form: Affine, kind: Type = I64, root: Root | None = None) -> Value:
        if self._divisions:
            form = self._rejoined(form)
        if root and form == ZERO:
            return root
        if not root and not form.terms:
            return integer(kind, form.constant)
        if not root and not form.constant and len(form.terms) == 1:
            ((atom, factor),) = form.terms
            if factor == 1 and atom.type is kind:
                return atom
        key = "linear", kind, root, form
        if key not in self._available:
            self._available[key] = self.append(Linear(kind, form, root))
        return self._available[key]

    def address(self, root: Root, offset: Affine) -> Value:
        return self.linear(offset, PTR, root)

    def as_atom(self, form: Affine, values: range) -> Affine:
        """The form, of which the caller knows that it is among these values."""
        if len(values) == 1:
            return ZERO + values[0]
        key = "atom", form, values
        if key not in self._available:
            atom = self._available[key] = self.append(Linear(I64, form))
            atom.is_atom, self.ranges[atom] = True, (values[0], values[-1])
        return Affine.atom(self._available[key])

    def clamped(self, form: Affine, values: range) -> Affine:
        value = self.linear(form)
        first, last = integer(I64, values[0]), integer(I64, values[-1])
        value = self.select(self.compare("slt", value, first), first, value)
        return self.as_atom(form_of(self.select(self.compare("sgt", value, last), last, value)), values)

    def count_for_shift(self, count: Value) -> Value:
        """The same, unless it would give poison, as it may in a lane that has skipped the count's test."""
        most = 8 * size_of(count.type) - 1
        if within(self.range_of(count), (0, most)):
            return count
        return self.arithmetic("and", count, integer(count.type, most))

    def is_below(self, form: Affine, stop: int) -> Value:
        return self.compare("slt", self.linear(form), integer(I64, stop))

    def is_among(self, form: Affine, values: range) -> Value:
        return self.both(self.is_below(form * -1, 1 - values.start), self.is_below(form, values.stop))

    def _rejoined(self, form: Affine) -> Affine:
        """Makes `d * (n // d) + n % d` into `n`."""
        for remainder, factor in form.terms:
            if remainder in self._divisions:
                quotient, dividend, divisor = self._divisions[remainder]
                if form.factor(quotient) == factor * divisor:
                    return self._rejoined(form.without(quotient).without(remainder) + dividend * factor)
        return form

    def divided(self, form: Affine, divisor: int) -> tuple[Affine, Affine]:
        """As `divmod` does, by a positive number."""
        whole = form.multiples_of(divisor)
        rest = form - whole * divisor
        least, most = (end // divisor for end in self.span(rest))
        if least == most:
            return whole + least, rest - least * divisor
        for factor in sorted({math.gcd(each, divisor) for _, each in rest.terms} - {1}, reverse=True):
            upper = rest.multiples_of(factor)
            lower = rest - upper * factor
            low, high = (end // factor for end in self.span(lower))
            if low == high:
                quotient, remainder = self.divided(upper + low, divisor // factor)
                return whole + quotient, remainder * factor + lower - low * factor
        if most - least <= 2:  # as where an index wraps round
            for multiple in range(least + 1, most + 1):
                self._doubt(rest - multiple * divisor)
        operands = self.linear(rest), integer(I64, divisor)
        above, left = (
            self._shared(Call(primitive(f"divide_{part}_s_i64", I64, I64, I64), operands))
            for part in ("quotient", "remainder")
        )
        self._divisions[left] = above, rest, divisor
        return whole + Affine.atom(above), Affine.atom(left)

    # Rules

    def _simplified(self, op: Op) -> Value | None:
        match op:
            case Offset(_, [pointer, count]) if isinstance(pointer, Root | Linear) and op.type is PTR:
                root, offset = place_of(pointer)
                moved = form_of(count) if count.type is I64 else self.exact(count)
                return self.address(root, offset + moved * size_of(op.element))
            case Op("call", [Root() | Linear() as a, Root() | Linear() as b]) if op.primitive == _DISTANCE:
                (root, start), (other, end) = place_of(a), place_of(b)
                return self.linear(end - start) if root is other else None
            case Compare("icmp"):
                return self._compared(op)
            case Op("select", [condition, chosen, other]):
                return self._selected(condition, chosen, other)
            case Op("fptrunc", [Op("uitofp" | "sitofp", [whole], type=Float(64)) as wide], type=Float(32)):
                is_exact = _is_number(whole.type) and within(self.range_of(whole), _EXACT_IN_FLOAT64)
                return self.cast(wide.code, whole, F32) if is_exact else None
        if not op.operands or not _is_number(op.type) or not _is_number(op.operands[0].type):
            return None
        form = self._sum(op) or self._division(op)
        if form is None:
            return None
        wrapped = Affine.of({atom: I64.wrap(factor) for atom, factor in form.terms}, I64.wrap(form.constant))
        return self.linear(wrapped, op.type)

    def _sum(self, op: Op) -> Affine | None:
        match op:
            case Op("add" | "sub", [a, b]):
                found = form_of(a) + form_of(b) * (1 if op.code == "add" else -1)
                is_short = len(found.terms) - sum(map(is_index, found.atoms)) <= _MOST_DATA_TERMS
                return found if is_short else None
            case Op("mul", [a, IntConstant(factor)] | [IntConstant(factor), a]):
                return form_of(a) * factor
            case Op("shl", [a, IntConstant(count)]) if 0 <= count < 8 * size_of(op.type) and is_index(a):
                return form_of(a) * (1 << count)
            case Op("sext", [a]):
                return self.exact(a)
            case Op("trunc", [a]) if is_index(a):
                return form_of(a)
            case Op("zext", [a]) if self.range_of(a)[0] >= 0:
                return self.exact(a)
            case Op("call", [index, extent]) if op.primitive[:1] == ("index",):
                low, high = self.range_of(index)
                if low >= 0 or op.primitive[1] == "u":
                    return form_of(index)
                if high < 0:
                    return form_of(index) + form_of(extent)
                self._doubt(self.exact(index))
        return None

    def _division(self, op: Op) -> Affine | None:
        if len(op.operands) != 2 or not isinstance(op.operands[1], IntConstant):
            return None
        dividend, divisor = op.operands[0], op.operands[1].value
        match op.primitive or (op.code,):
            case ["divide", part, sign, _]:
                floors = sign == "s"
            case ["udiv" | "sdiv" | "urem" | "srem"]:
                part, floors = "quotient" if op.code.endswith("div") else "remainder", False
            case ["ashr" | "lshr"] if 0 <= divisor < 8 * size_of(op.type):
                part, floors, divisor = "quotient", op.code == "ashr", 1 << divisor
            case ["and"] if divisor & (divisor + 1) == 0:
                part, floors, divisor = "remainder", True, divisor + 1
            case _:
                return None
        form = self.exact(dividend)
        if not 0 < divisor <= _LARGEST_DIVISOR or not is_index(dividend) or not self._is_tame(form):
            return None
        if not floors and self.span(form)[0] < 0:
            return None
        quotient, remainder = self.divided(form, divisor)
        return quotient if part == "quotient" else remainder

    def _is_tame(self, form: Affine) -> bool:
        """Whether no part of the sum can overflow."""
        sizes = (abs(factor) * max(map(abs, self._range_of_atom(atom))) for atom, factor in form.terms)
        return abs(form.constant) + sum(sizes) <= _TAME[1]

    def _difference(self, comparison: Compare) -> tuple[str, Affine] | None:
        """A signed predicate, and what it compares with 0."""
        a, b = comparison.operands
        if not _is_number(a.type):
            return None
        if comparison.predicate[0] == "u" and min(self.range_of(a)[0], self.range_of(b)[0]) < 0:
            return None
        return comparison.predicate.replace("u", "s"), self.exact(a) - self.exact(b)

    def _compared(self, comparison: Compare) -> Value | None:
        if not (found := self._difference(comparison)):
            return None
        predicate, difference = found
        span = self.span(difference)
        for holds, otherwise in ((True, FALSE), (False, TRUE)):
            if any(map(is_empty, intervals.given(predicate, holds, span, (0, 0)))):
                return otherwise
        for point in _TURNING_POINTS[predicate[-2:]]:
            self._doubt(difference - point)
        return None

    def _selected(self, condition: Value, chosen: Value, other: Value) -> Value | None:
        if is_undefined(chosen) or is_undefined(other):
            return other if is_undefined(chosen) else chosen
        if chosen.type is I1 and condition.type is I1:
            if other is FALSE:
                return self.both(condition, chosen)
            if chosen is FALSE:
                return self.both(self.negated(condition), other)
            if chosen is TRUE:
                return self.arithmetic("or", condition, other)
            if other is TRUE:
                return self.arithmetic("or", self.negated(condition), chosen)
        if _is_number(chosen.type) and not is_index(other):  # as in `if c: count += 1`
            step = form_of(chosen) - form_of(other)
            if not step.terms:
                taken = Affine.atom(self._shared(Op("zext", chosen.type, [condition])))
                return self.linear(form_of(other) + taken * step.constant, chosen.type)
        return None

    def negated(self, condition: Value) -> Value:
        match condition:
            case Op("xor", [inner, flip]) if flip is TRUE:
                return inner
        return self.arithmetic("xor", condition, TRUE)

    def both(self, a: Value, b: Value) -> Value:
        return self.arithmetic("and", a, b)
