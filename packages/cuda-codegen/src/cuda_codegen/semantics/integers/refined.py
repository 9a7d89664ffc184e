"""The small and tracked integers of integer_types.py as data, with their joins and conversions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from cuda_codegen.ir.types import I1, I64, Int, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import SPECIAL_JOINS, Datum, Kind, convert, join
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.integers import exact, integer_types
from cuda_codegen.semantics.integers.exact import Exact
from cuda_codegen.semantics.integers.integer_types import IntegerType
from cuda_codegen.semantics.numbers import Boolean, Integer, Num
from cuda_codegen.semantics.sequences import choose

_BOOL_RULES = IntegerType(8, signed=True)


@dataclass(frozen=True)
class RefinedKind(Kind):
    """It prints as the type that users see."""

    rules: IntegerType

    def __str__(self) -> str:
        return str(self.shown)

    @property
    def shown(self) -> Integer:
        return Integer(self.rules.bits, self.rules.signed)

    @property
    def passed(self) -> Kind:
        return RefinedKind(integer_types.passed(self.rules))

    def part_types(self) -> Sequence[Type]:
        return (I64, I1, I1) if self.rules.tracked else (I64,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Refined":
        return Refined(self.rules, [Num(code, next(parts), signed=False) for _ in self.part_types()])

    def join(self, other: Kind) -> Kind | None:
        return join(self.shown, other) if isinstance(other, Element) else None

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        return from_exact(self.rules, held_by(self.rules, datum)) if is_any_integer(datum) else None


class Refined(Datum):
    """Its parts are its low 64 bits and, if it is tracked, the two flags."""

    def __init__(self, rules: IntegerType, parts: Sequence[Num]) -> None:
        self.rules, self.low, self._parts = rules, parts[0], parts

    @property
    def kind(self) -> RefinedKind:
        return RefinedKind(self.rules)

    def parts(self) -> Sequence[Value]:
        return [part.ir for part in self._parts]

    @property
    def exact(self) -> Exact:
        if not self.rules.tracked:
            return exact.from_signed(self.low) if self.rules.negative else exact.natural(self.low)
        value = Exact(*self._parts)
        return value if self.rules.negative else value.without_sign()

    @property
    def shown(self) -> Num:
        """Its low bits, in the type that users see."""
        return self.low.to(Int(self.rules.bits), self.rules.signed)

    def as_index(self) -> Num:
        return self.low.to(I64, signed=self.rules.shows_sign)

    def converted(self, kind: Kind) -> Datum | None:
        code = self.low.code
        if isinstance(kind, RefinedKind):
            return None
        if isinstance(kind, Integer | Boolean) or not (self.rules.tracked and self.rules.shows_sign):
            return convert(code, self.as_index(), kind)
        as_signed = convert(code, self.as_index(), kind)
        as_unsigned = convert(code, self.low, kind)
        return choose(code, self.exact.negative, as_signed, as_unsigned)


AnyInteger = Num | Refined


def is_any_integer(datum: Datum) -> TypeGuard[AnyInteger]:
    """Whether it is a bool, or a plain, small or tracked integer."""
    return isinstance(datum, Refined) or (isinstance(datum, Num) and not datum.is_float)


def rules_of(kind: Kind) -> IntegerType | None:
    if isinstance(kind, Integer | RefinedKind):
        return kind.rules
    return _BOOL_RULES if isinstance(kind, Boolean) else None


def described(datum: AnyInteger) -> IntegerType:
    """It has a constant only if it was written as one."""
    return rules_of(datum.kind) or _BOOL_RULES


def exact_of(datum: AnyInteger) -> Exact:
    if isinstance(datum, Refined):
        return datum.exact
    return exact.from_signed(datum) if datum.signed else exact.natural(datum)


def held_by(target: IntegerType, datum: AnyInteger) -> Exact:
    """Its value in a variable of a joined type."""
    value = exact_of(datum)
    return value if integer_types.keeps_sign(described(datum), target) else value.without_sign()


def from_exact(rules: IntegerType, value: Exact) -> AnyInteger:
    if rules.is_plain:
        return value.low.to(Int(rules.bits), rules.signed)
    parts = [value.low, value.negative, value.wrapped] if rules.tracked else [value.low]
    return Refined(replace(rules, constant=None), parts)


def _join_integers(first: Kind, second: Kind) -> Kind | None:
    """Two plain integers, such as a uint64 and an int64, may need a tracked one to hold them."""
    one, other = rules_of(first), rules_of(second)
    if one is None or other is None:
        return None
    joined = integer_types.join(one, other)
    if not joined.is_plain:
        return RefinedKind(joined)
    return None if one.is_plain and other.is_plain else Integer(joined.bits, joined.signed)


SPECIAL_JOINS.append(_join_integers)
