"""A value that is one of several things at run time: a number or None, or one of some functions."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.frontend.heap import Function, Generator, Reference
from cuda_codegen.ir.ops import Compare, Op
from cuda_codegen.ir.types import I32, Type
from cuda_codegen.ir.values import TRUE, IntConstant, Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import (
    NONE,
    SPECIAL_JOINS,
    Datum,
    Kind,
    Static,
    TupleKind,
    convert,
    join,
    try_convert,
    zero_of,
)
from cuda_codegen.semantics.numbers import BOOL, INT32, Num, number, where

_PLAIN = "plain"  # the family of numbers, arrays and tuples


def family(kind: Kind) -> Hashable:
    """Kinds of one family are joined into one. Those of two become alternatives."""
    if isinstance(kind, Static):
        return kind
    if isinstance(kind, Reference):
        return Reference, kind.cls
    if not isinstance(kind, TupleKind) or not kind.named:
        return _PLAIN
    return kind.named, kind.items[0] if issubclass(kind.named, Function) else None


def is_alternative(datum: Datum) -> bool:
    """Whether a variable can hold it beside things of other kinds."""
    return family(datum.kind) != _PLAIN


@dataclass(frozen=True)
class EitherKind(Kind):
    options: tuple[Kind, ...]  # each of a family of its own. None comes first.

    def __str__(self) -> str:
        return " or ".join(map(str, self.options))

    def part_types(self) -> Sequence[Type]:
        return [I32, *(part for option in self.options for part in option.part_types())]

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Either":
        tag = INT32.assemble(code, parts)
        return Either(tag, [option.assemble(code, parts) for option in self.options])

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        families = [family(option) for option in self.options]
        given = datum.options if isinstance(datum, Either) else [datum]
        if any(family(option.kind) not in families for option in given):
            return None
        positions = [families.index(family(option.kind)) for option in given]
        tag = number(code, INT32, positions[0])
        if isinstance(datum, Either) and positions == list(range(len(given))):
            tag = datum.tag
        elif isinstance(datum, Either):
            for own, position in enumerate(positions):
                tag = where(datum.tag == own, position, tag)
        held = dict(zip(positions, given, strict=True))
        options = [
            convert(code, held[position], kind) if position in held else zero_of(code, kind)
            for position, kind in enumerate(self.options)
        ]
        return Either(tag, options)

    @property
    def general(self) -> Kind:
        return EitherKind(tuple(option.general for option in self.options))

    @property
    def passed(self) -> Kind:
        return EitherKind(tuple(option.passed for option in self.options))


class Either(Datum):
    """It is the option at the position `tag`. The other options mean nothing."""

    def __init__(self, tag: Num, options: Sequence[Datum]) -> None:
        self.tag, self.options = tag, tuple(options)

    @property
    def kind(self) -> EitherKind:
        return EitherKind(tuple([option.kind for option in self.options]))

    def parts(self) -> Sequence[Value]:
        return [self.tag.ir, *(part for option in self.options for part in option.parts())]

    @property
    def may_be_none(self) -> bool:
        return self.options[0].kind == NONE

    @property
    def is_none(self) -> Num:
        return self.tag == 0 if self.may_be_none else number(self.tag.code, BOOL, False)

    def without_none(self, error: type[Exception] = TypeError, message: str = "") -> Datum:
        """For a use that None does not have. Like Python, the thread raises an exception if it is None."""
        wanted = next(option.kind.shown for option in self.options if option.kind != NONE)
        self.tag.code.raise_if(self.is_none.ir, error, message or f"expected {wanted}, got None")
        return self.not_none()

    def not_none(self) -> Datum:
        """For where it is known not to be None."""
        if not self.may_be_none:
            return self
        return self.options[1] if len(self.options) == 2 else Either(self.tag - 1, self.options[1:])

    def plain(self) -> "Either":
        return Either(self.tag, [option.plain() for option in self.options])

    def converted(self, kind: Kind) -> Datum | None:
        if isinstance(kind, EitherKind) or len(self.options) > 2 or not self.may_be_none:
            return None
        return try_convert(self.tag.code, self.without_none(), kind)


def _options(kind: Kind) -> Sequence[Kind]:
    return kind.options if isinstance(kind, EitherKind) else [kind]


def _alternatives(first: Kind, second: Kind) -> Kind | None:
    if (
        family(first) == family(second)
        and not isinstance(first, EitherKind)
        and not isinstance(second, EitherKind)
    ):
        return None
    by_family: dict[Hashable, list[Kind]] = {}
    for option in (*_options(first), *_options(second)):
        by_family.setdefault(family(option), []).append(option)
    if any(isinstance(each, TupleKind) and each.named is Generator for each in (first, second)):
        return None  # it may hold values that are not among its parts
    # A number in place of a function or a struct is a mistake.
    if len(by_family) == 1 or (_PLAIN in by_family and by_family.keys() != {_PLAIN, NONE}):
        return None
    options = [functools.reduce(join, kinds) for kinds in by_family.values()]
    return EitherKind(tuple(sorted(options, key=lambda option: option != NONE)))


SPECIAL_JOINS.insert(0, _alternatives)


class Presence:
    """Which values the tests on the way to a place have shown not to be None. Their uses need no check."""

    def __init__(self) -> None:
        self.tags: frozenset[Value] = frozenset()
        self._shown: dict[tuple[Value, bool], frozenset[Value]] = {}

    def shown_by(self, condition: Value, outcome: bool) -> frozenset[Value]:
        """The tags that are not 0 if a condition has this outcome."""
        match condition:
            case Op("xor", [inner, other]) if other is TRUE:
                return self.shown_by(inner, not outcome)
            case Compare("icmp", [tag, IntConstant(0)], predicate="eq") if not outcome:
                return frozenset([tag])
        return self._shown.get((condition, outcome), frozenset())

    def note(self, condition: Value, outcome: bool, tags: frozenset[Value]) -> None:
        if tags:
            self._shown[condition, outcome] = tags

    def assume(self, condition: Value, outcome: bool) -> None:
        self.tags |= self.shown_by(condition, outcome)

    def narrowed(self, datum: Either) -> Datum:
        return datum.not_none() if datum.tag.ir in self.tags else datum
