"""Python's own numbers as kinds and data, with their joins and conversions."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cuda_codegen.ir.types import F64, I64, Type
from cuda_codegen.ir.values import FloatConstant, IntConstant, Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.known import as_integer
from cuda_codegen.semantics.data import SPECIAL_JOINS, Datum, Kind, Refusal, Tuple, join, try_convert
from cuda_codegen.semantics.integers.refined import Refined, RefinedKind
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    Boolean,
    Complex,
    ComplexKind,
    Integer,
    Num,
    Real,
    Weak,
    number,
)
from cuda_codegen.semantics.operators import compare_integers

_D = TypeVar("_D", bound=Datum)
_PYTHON_TYPES: dict[type[Kind], type] = {Boolean: bool, Integer: int, Real: float, ComplexKind: complex}
_RANKS = list(_PYTHON_TYPES)


@dataclass(frozen=True)
class WeakKind(Weak):
    """`plain` has 64 bits. An integer that can only be one of some constants has their bounds as `span`."""

    span: tuple[int, int] | None = None

    def __str__(self) -> str:
        return self.python_type.__name__

    @property
    def python_type(self) -> type:
        return _PYTHON_TYPES[type(self.plain)]

    @property
    def stored(self) -> Type:  # type: ignore[override]
        return self.plain.stored

    @property
    def general(self) -> "WeakKind":
        return WeakKind(self.shown)

    @property
    def shown(self) -> Boolean | Integer | Real | ComplexKind:
        return self.plain.general  # type: ignore[return-value]

    def part_types(self) -> Sequence[Type]:
        return self.plain.part_types()

    def assemble(self, code: Code, parts: Iterator[Value]) -> Datum:
        return _marked(self.plain.assemble(code, parts), self)

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        found = try_convert(code, datum, self.shown)
        return None if found is None else self.assemble(code, iter(found.parts()))

    def convert(self, datum: Datum, kind: Kind) -> Datum | None:
        if isinstance(kind, WeakKind):
            return None
        plain = stripped(datum)
        assert isinstance(plain, Num | Complex)
        code = plain.real.code if isinstance(plain, Complex) else plain.code
        if isinstance(plain, Num):
            if isinstance(kind, Integer) and isinstance(self.plain, Integer):
                _require_fit(code, plain, self.span, kind.general)
            if isinstance(kind, HalfKind) and (value := constant_of(plain)) is not None:
                return kind.number(code, value)
        return try_convert(code, plain, kind)


def _marked(datum: _D, kind: WeakKind) -> _D:
    """A copy: the datum may be another variable's too."""
    if isinstance(datum, Complex):
        return replace(datum, weak=kind)
    assert isinstance(datum, Num)
    found = copy.copy(datum)
    found.weak = kind
    return found


def is_weak(datum: Datum) -> bool:
    return isinstance(datum, Num | Complex) and datum.weak is not None


def constant_of(datum: Num) -> float | None:
    if isinstance(datum.ir, FloatConstant):
        return datum.ir.value
    if not isinstance(datum.ir, IntConstant):
        return None
    value = as_integer(datum.ir, datum.signed)
    return bool(value) if datum.bits == 1 else value


def _with_items(whole: Tuple, items: Sequence[Datum]) -> Tuple:
    is_same = all(new is old for new, old in zip(items, whole.items, strict=True))
    return whole if is_same else Tuple(items, whole.named)


def weakened(datum: Datum) -> Datum:
    """A number, or each in a tuple, as Python's own."""
    match datum:
        case Tuple():
            return _with_items(datum, [weakened(item) for item in datum.items])
        case Refined():
            return weakened(datum.as_index() if datum.rules.tracked else datum.low.to(I64))
        case Complex(weak=None):
            return _marked(datum.to(F64), WeakKind(COMPLEX128))
        case Num(weak=None, bits=1):
            return _marked(datum, WeakKind(BOOL))
        case Num(weak=None, is_float=True):
            return _marked(datum if datum.bits == 64 else datum.to(F64), WeakKind(FLOAT64))
        case Num(weak=None):
            wide = datum if datum.bits == 64 else datum.to(I64)
            value = constant_of(wide)
            return _marked(wide, WeakKind(wide.kind, None if value is None else (int(value), int(value))))
    return datum


def stripped(datum: Datum) -> Datum:
    return datum.plain()


def limits_of(kind: Integer) -> tuple[int, int]:
    limits = np.iinfo(str(kind.general))
    return limits.min, limits.max


def _require_fit(code: Code, value: Num, span: tuple[int, int] | None, kind: Integer) -> None:
    """Where NumPy raises OverflowError."""
    low, high = limits_of(kind)
    if span:
        for bound in span:
            if not low <= bound <= high:
                fix = f"convert the {kind} to a type that holds {bound}, or use a number from {low} to {high}"
                code.raise_if_kept(Refusal(f"Python integer {bound} out of bounds for {kind}", fix))
    elif (code.debug or code.checks) and value.kind.general != kind:
        below = compare_integers("lt", value, number(code, kind, low))
        above = compare_integers("gt", value, number(code, kind, high))
        code.raise_if((below | above).ir, OverflowError, f"Python integer out of bounds for {kind}")


def _both_weak(first: WeakKind, second: WeakKind) -> WeakKind:
    low, high = sorted((first, second), key=lambda kind: _RANKS.index(type(kind.plain)))
    if not isinstance(high.plain, Integer):
        return high
    span = (0, 1) if low.plain == BOOL else low.span
    bounds = (*span, *high.span) if span and high.span else ()
    plain = UINT64 if UINT64 in (low.shown, high.shown) else INT64
    return WeakKind(plain, (min(bounds), max(bounds)) if bounds else None)


def _weak_and_plain(weak: WeakKind, other: Kind) -> Kind:
    """`other`, unless the weak number is of a wider sort, or is an integer that may need 64 bits."""
    other = other.shown if isinstance(other, RefinedKind) else other.general
    if isinstance(weak.plain, ComplexKind):
        is_single = other in (FLOAT32, COMPLEX64) or isinstance(other, HalfKind)
        return COMPLEX64 if is_single else join(COMPLEX128, other)
    if weak.plain == BOOL or isinstance(other, Real | ComplexKind | HalfKind):
        return other
    if isinstance(weak.plain, Integer) and isinstance(other, Integer):
        return other if weak.span or other.bits == 64 else weak.shown
    return join(weak.shown, other)


def _join(first: Kind, second: Kind) -> Kind | None:
    if isinstance(first, WeakKind):
        if isinstance(second, WeakKind):
            return _both_weak(first, second)
        return _weak_and_plain(first, second)
    return _weak_and_plain(second, first) if isinstance(second, WeakKind) else None


SPECIAL_JOINS.append(_join)
