"""Members of enums whose values are numbers of one kind. A member is its value when the kernel runs."""

import enum
import functools
import operator
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from cuda_codegen.ir.types import Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant, element_of
from cuda_codegen.semantics.data import Datum, Kind, KindError, Static, Tuple, convert, try_convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import BOOL, COMPLEX128, FLOAT64, INT64, Num, Number, number
from cuda_codegen.semantics.registry import CALL, Attribute, adaptation, apply, builtin, try_apply

_SAFE_FOR_INTEGERS = (INT64, FLOAT64, COMPLEX128)
_TAKE_INTEGERS = (int, float, bool, range)  # besides the operators
_TAKE_MEMBERS = (operator.is_, operator.is_not, operator.getitem, operator.setitem)


@dataclass(frozen=True)
class EnumKind(Kind):
    cls: type[enum.Enum]
    value: Number

    def __str__(self) -> str:
        return f"{'IntEnum' if self.is_integer else 'Enum'}<{self.value}>({self.cls.__name__})"

    @property
    def is_integer(self) -> bool:
        return issubclass(self.cls, enum.IntEnum)

    def part_types(self) -> Sequence[Type]:
        return self.value.part_types()

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Member":
        return Member(code, self, self.value.assemble(code, parts))

    def join(self, other: Kind) -> Kind | None:
        return other.general if self.is_integer and other.general in _SAFE_FOR_INTEGERS else None


class Member(Datum):
    def __init__(self, code: Code, kind: EnumKind, value: Datum) -> None:
        self._code, self._kind, self.value = code, kind, value

    @property
    def kind(self) -> EnumKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return self.value.parts()

    def converted(self, kind: Kind) -> Datum | None:
        if self._kind.is_integer and isinstance(kind, Element):
            return try_convert(self._code, self.value, kind)
        return None

    def as_index(self) -> Datum | None:
        return as_index(self.value) if self._kind.is_integer else None


def enum_kind(cls: type[enum.Enum]) -> EnumKind:
    values = [member.value for member in cls.__members__.values()]
    are_numbers = all(isinstance(value, int | float | complex | np.number) for value in values)
    kinds = {element_of(np.asarray(value).dtype) for value in values} if are_numbers else set()
    kind = kinds.pop() if len(kinds) == 1 else None
    if not isinstance(kind, Number):
        raise KindError(f"the values of {cls.__name__} are not numbers of one type")
    return EnumKind(cls, kind)


@constant.register(enum.Enum)
@constant.register(enum.IntEnum)
def _captured(member: enum.Enum, code: Code) -> Datum:
    if all(
        isinstance(each.value, str) for each in type(member)
    ):  # as for a string, there is no value to hold
        return Static(member)
    return enum_kind(type(member)).assemble(code, iter(constant(member.value, code).parts()))


@builtin(getattr, operator.getitem, numba_has_it=True)
def _by_name(code: Code, owner: Static, name: Static) -> Datum | None:
    if not isinstance(owner.value, enum.EnumType) or name.value not in owner.value.__members__:
        return None
    return constant(owner.value[str(name.value)], code)


@builtin(CALL, numba_has_it=True)
def _by_value(code: Code, callee: Static, arguments: Tuple, keywords: Tuple) -> Datum | None:
    """As in `Material(kinds[i])`."""
    if not isinstance(callee.value, enum.EnumType) or len(arguments.items) != 1 or keywords.items:
        return None
    (given,), kind = arguments.items, enum_kind(cast(type[enum.Enum], callee.value))
    if issubclass(kind.cls, enum.Flag):
        return None
    value = given.value if isinstance(given, Member) else given
    others = (cast(Num, apply(code, operator.ne, value, constant(each.value, code))) for each in kind.cls)
    fail_if(
        code,
        functools.reduce(operator.and_, others).ir,
        ValueError,
        f"this is no value of {kind.cls.__name__}",
    )
    return Member(code, kind, convert(code, value, kind.value))


@builtin(getattr, numba_has_it=True)
def _text_of(code: Code, member: Static, name: Static) -> Static | None:
    is_known = isinstance(member.value, enum.Enum) and name.value in ("name", "value")
    return Static(getattr(member.value, str(name.value))) if is_known else None


@builtin(operator.eq, numba_has_it=True, first=True)
def _same_text(code: Code, first: Static, second: Static) -> Num | None:
    has_member = isinstance(first.value, enum.Enum) or isinstance(second.value, enum.Enum)
    return number(code, BOOL, first.value == second.value) if has_member else None


@builtin(operator.ne, numba_has_it=True, first=True)
def _other_text(code: Code, first: Static, second: Static) -> Num | None:
    is_same = _same_text(code, first, second)
    return None if is_same is None else ~is_same


@builtin(iter, numba_has_it=True)
def _members(code: Code, cls: Static) -> Datum | None:
    if not isinstance(cls.value, enum.EnumType):
        return None
    members: list[enum.Enum] = list(cls.value)
    return Tuple([constant(member, code) for member in members])


@builtin(Attribute(Member, "value"), numba_has_it=True)
def _value(code: Code, member: Member) -> Datum:
    return member.value


@builtin(operator.is_, numba_has_it=True)
def _is_of_another_class(code: Code, first: Member, second: Member) -> Datum | None:
    return number(code, BOOL, False) if first.kind != second.kind else None


@builtin(operator.is_not, numba_has_it=True)
def _is_not_of_another_class(code: Code, first: Member, second: Member) -> Datum | None:
    return number(code, BOOL, True) if first.kind != second.kind else None


@builtin(operator.eq, operator.is_, numba_has_it=True)
def _same(code: Code, first: Member, second: Member) -> Datum | None:
    return apply(code, operator.eq, first.value, second.value) if first.kind == second.kind else None


@builtin(operator.ne, operator.is_not, numba_has_it=True)
def _different(code: Code, first: Member, second: Member) -> Datum | None:
    return apply(code, operator.ne, first.value, second.value) if first.kind == second.kind else None


@adaptation
def _as_integers(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """An IntEnum computes as its value does."""
    if not any(isinstance(each, Member) and each.kind.is_integer for each in arguments):
        return None
    is_operator = getattr(key, "__module__", "") == "_operator" and key not in _TAKE_MEMBERS
    if not is_operator and key not in _TAKE_INTEGERS:
        return None
    values = [each.value if isinstance(each, Member) and each.kind.is_integer else each for each in arguments]
    return try_apply(code, key, values)
