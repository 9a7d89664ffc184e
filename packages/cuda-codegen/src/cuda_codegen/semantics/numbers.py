"""Numbers, with Python's operators, so that a formula is compiled as it is written.

Those operators are the machine's: both operands have one type, and so has the result. operators.py has the
kernel language's own.
"""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from cuda_codegen.ir.ops import Code as OpCode
from cuda_codegen.ir.ops import Member, Slot
from cuda_codegen.ir.types import F32, F64, I1, I8, I32, VOID, Float, Int, Struct, Type, alignment_of
from cuda_codegen.ir.values import Value, integer, real, undefined
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.integers import integer_types
from cuda_codegen.semantics.integers.integer_types import IntegerType

_D = TypeVar("_D", bound=Datum)


class Number(Element):
    """The kind of a bool, an integer, a float32 or float64, or a complex number."""

    def join(self, other: Kind) -> Kind | None:
        if not isinstance(other, Number):
            return None
        if isinstance(self, Boolean | Integer) and isinstance(other, Boolean | Integer):
            return _join_integers(self, other)
        return _inexact([self, other], _SINGLE_IN_JOINS)

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        return cast(datum, self) if isinstance(datum, Num) else None


@dataclass(frozen=True)
class Boolean(Number):
    stored = I8

    def __str__(self) -> str:
        return "bool"

    def part_types(self) -> Sequence[Type]:
        return (I1,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Num":
        return Num(code, next(parts), signed=False)

    def from_stored(self, code: Code, value: Value) -> "Num":
        return Num(code, value) != 0

    def to_stored(self, code: Code, datum: Datum) -> Value:
        return code.cast("zext", datum.parts()[0], I8)


@dataclass(frozen=True)
class Integer(Number):
    """A plain integer. `constant` is the value of one that was written as such: Numba's literal."""

    bits: int
    signed: bool
    constant: int | None = None
    is_given: bool = False  # the constant is a `Static` argument

    def __str__(self) -> str:
        if self.constant is not None:
            return f"Literal[int]({self.constant})"
        return f"{'' if self.signed else 'u'}int{self.bits}"

    @property
    def rules(self) -> IntegerType:
        return IntegerType(self.bits, self.signed, constant=self.constant)

    @property
    def stored(self) -> Type:  # type: ignore[override]
        return Int(self.bits)

    @property
    def general(self) -> "Integer":
        return self if self.constant is None else Integer(self.bits, self.signed)

    def part_types(self) -> Sequence[Type]:
        return (self.stored,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Num":
        value = next(parts)
        if self.constant is None:
            return Num(code, value, self.signed)
        found = written(code, self.constant)
        found.is_given = self.is_given
        return found


@dataclass(frozen=True)
class Real(Number):
    stored: Float

    def __str__(self) -> str:
        return f"float{self.stored.bits}"

    def part_types(self) -> Sequence[Type]:
        return (self.stored,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Num":
        return Num(code, next(parts))


@dataclass(frozen=True)
class ComplexKind(Number):
    part: Real

    def __str__(self) -> str:
        return f"complex{2 * self.part.stored.bits}"

    @property
    def stored(self) -> Type:  # type: ignore[override]
        return Struct(self.part_types())

    def part_types(self) -> Sequence[Type]:
        return (self.part.stored,) * 2

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Complex":
        return Complex(Num(code, next(parts)), Num(code, next(parts)))

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        return as_complex(datum, self) if isinstance(datum, Num | Complex) else None

    def from_stored(self, code: Code, value: Value) -> "Complex":
        return self.assemble(code, (code.member(value, index) for index in range(2)))

    def to_stored(self, code: Code, datum: Datum) -> Value:
        whole: Value = undefined(self.stored)
        for index, part in enumerate(datum.parts()):
            whole = code.append(Member("insertvalue", self.stored, [whole, part], [index]))
        return whole


@dataclass(frozen=True)
class Weak(Number):
    """The kind of Python's own number under `promotion="numpy"`. promotion/weak.py has its rules."""

    plain: Number

    def convert(self, datum: Datum, kind: Kind) -> Datum | None:
        """A datum of this kind, to another."""
        raise NotImplementedError


BOOL = Boolean()
INT8, INT16, INT32, INT64 = (Integer(bits, signed=True) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (Integer(bits, signed=False) for bits in (8, 16, 32, 64))
FLOAT32, FLOAT64 = Real(F32), Real(F64)
COMPLEX64, COMPLEX128 = ComplexKind(FLOAT32), ComplexKind(FLOAT64)

_SINGLE = {FLOAT32, COMPLEX64}
# What stays in single precision beside a float32. Numba's operators leave out uint16.
_SINGLE_IN_JOINS = {*_SINGLE, BOOL, INT8, UINT8, INT16, UINT16}
_SINGLE_IN_OPERATORS = _SINGLE_IN_JOINS - {UINT16}
_KINDS: dict[tuple[Type, bool], Number] = {
    **{
        (kind.stored, kind.signed): kind
        for kind in (INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64)
    },
    **{(kind.part_types()[0], signed): kind for kind in (BOOL, FLOAT32, FLOAT64) for signed in (False, True)},
}


def _join_integers(first: Boolean | Integer, second: Boolean | Integer) -> Kind | None:
    """None for those that only a tracked integer holds both of."""
    if isinstance(first, Boolean) or isinstance(second, Boolean):
        return (second if isinstance(first, Boolean) else first).general
    joined = integer_types.join(first.rules, second.rules)
    return Integer(joined.bits, joined.signed) if joined.is_plain else None


def _inexact(kinds: Sequence[Kind], single: set[Number]) -> Real | ComplexKind:
    given = {kind.general for kind in kinds}
    part = FLOAT32 if not given.isdisjoint(_SINGLE) and given <= single else FLOAT64
    return ComplexKind(part) if any(isinstance(kind, ComplexKind) for kind in given) else part


def inexact_for_operator(*data: Datum) -> Real | ComplexKind:
    return _inexact([datum.kind for datum in data], _SINGLE_IN_OPERATORS)


def float_for(*data: Datum) -> Real:
    """float32 where an argument has single precision and no other needs more."""
    found = _inexact([datum.kind for datum in data], _SINGLE_IN_JOINS)
    return found.part if isinstance(found, ComplexKind) else found


def complex_for(*data: Datum) -> ComplexKind:
    return ComplexKind(float_for(*data))


def _arithmetic(
    of_floats: OpCode | None, signed: OpCode | None, unsigned: OpCode | None = None, swap: bool = False
) -> Callable[["Num", "Num | float"], "Num"]:
    def apply(self: "Num", other: "Num | float") -> "Num":
        code = signed if self.signed else unsigned or signed
        if self.is_float:
            code = of_floats
        assert code
        first, second = self.ir, self.like(other).ir
        return self.like(
            self.code.arithmetic(code, second, first) if swap else self.code.arithmetic(code, first, second)
        )

    return apply


def _comparison(relation: str) -> Callable[["Num", "Num | float"], "Num"]:
    def apply(self: "Num", other: "Num | float") -> "Num":
        if self.is_float:
            prefix = "u" if relation == "ne" else "o"
        elif relation in ("eq", "ne"):
            prefix = ""
        else:
            prefix = "s" if self.signed else "u"
        return Num(
            self.code, self.code.compare(prefix + relation, self.ir, self.like(other).ir), signed=False
        )

    return apply


class Origin(NamedTuple):
    """What the source shows of a number, through variables and casts to floats, but through no arithmetic.

    It chooses among formulas that round differently, so it must not depend on what a front end folds.
    """

    constant: float | None = None
    widened: bool = False  # it is a float64 that was cast from a float32


class Num(Datum):
    """A float, an integer or a truth value. The other operand has the same type, or is a Python number."""

    known: float | None = None  # what Python makes of it, if the function's own constants settle that
    is_written = False  # as a constant, and not computed from some
    is_pythons = False  # that constant is Python's own number, and not NumPy's
    is_given = False  # as a `Static` argument
    weak: Weak | None = None
    origin = Origin()

    def __init__(self, code: Code, value: Value, signed: bool = True) -> None:
        kind = value.type
        assert isinstance(kind, Int | Float)
        self.code, self.ir, self.signed = code, value, signed and kind is not I1
        self.is_float, self.bits = isinstance(kind, Float), kind.bits

    @property
    def kind(self) -> Number:
        kind = _KINDS[self.ir.type, self.signed]
        if self.is_written and isinstance(kind, Integer) and isinstance(self.known, int):
            kind = replace(kind, constant=self.known, is_given=self.is_given)
        return replace(self.weak, plain=kind) if self.weak else kind

    def converted(self, kind: Kind) -> Datum | None:
        return self.weak.convert(self, kind) if self.weak else None

    def plain(self) -> "Num":
        if not self.weak:
            return self
        found = copy.copy(self)
        found.weak = None
        return found

    def parts(self) -> Sequence[Value]:
        return (self.ir,)

    def like(self, value: "Num | Value | float") -> "Num":
        if isinstance(value, Num):
            return value
        if not isinstance(value, Value):
            value = real(self.ir.type, value) if self.is_float else integer(self.ir.type, int(value))
        return Num(self.code, value, self.signed)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", None), _arithmetic("fdiv", None, swap=True)
    __floordiv__, __mod__ = _arithmetic(None, "sdiv", "udiv"), _arithmetic(None, "srem", "urem")  # as in C
    __and__ = _arithmetic(None, "and")
    __or__ = _arithmetic(None, "or")
    __xor__ = _arithmetic(None, "xor")
    __lshift__, __rshift__ = _arithmetic(None, "shl"), _arithmetic(None, "ashr", "lshr")
    __lt__ = _comparison("lt")
    __le__ = _comparison("le")
    __gt__ = _comparison("gt")
    __ge__ = _comparison("ge")
    __eq__, __ne__ = _comparison("eq"), _comparison("ne")  # type: ignore[assignment]

    def __bool__(self) -> bool:
        raise TypeError("the value is known only when the kernel runs: use where()")

    def __neg__(self) -> "Num":
        return self.like(-0.0 if self.is_float else 0) - self

    def __invert__(self) -> "Num":
        return self ^ -1

    def __abs__(self) -> "Num":
        return libm("fabs", self) if self.is_float else where(self < 0, -self, self)

    def to(self, kind: Type, signed: bool = True) -> "Num":
        """C's conversion. A float that becomes an integer must be within its range."""
        assert isinstance(kind, Int | Float)
        if isinstance(kind, Float) and self.ir.type is I1:
            return self.to(I32).to(kind)  # as Numba does; the way decides what `zero-sums` may drop
        code: OpCode
        if isinstance(kind, Int) and self.is_float:
            code = "fptosi" if signed else "fptoui"
        elif self.is_float:
            code = "fpext" if kind is F64 else "fptrunc"
        elif isinstance(kind, Float):
            code = "sitofp" if self.signed else "uitofp"
        elif kind.bits > self.bits:
            code = "sext" if self.signed else "zext"
        else:
            code = "trunc"
        return Num(self.code, self.code.cast(code, self.ir, kind), signed)

    def reinterpreted(self) -> "Num":
        """The bits of a float as a signed integer, or the reverse."""
        return Num(
            self.code,
            self.code.cast("bitcast", self.ir, Int(self.bits) if self.is_float else Float(self.bits)),
        )

    @property
    def is_zero(self) -> "Num":
        return self == 0

    @property
    def isnan(self) -> "Num":
        return self != self

    @property
    def isinf(self) -> "Num":
        return abs(self) == float("inf")

    @property
    def isfinite(self) -> "Num":
        return abs(self) < float("inf")

    @property
    def signbit(self) -> "Num":
        return self.reinterpreted() < 0


def number(code: Code, kind: Boolean | Integer | Real, value: float) -> Num:
    (part,) = kind.part_types()
    constant = real(part, value) if isinstance(kind, Real) else integer(part, int(value))
    return Num(code, constant, kind.signed if isinstance(kind, Integer) else True)


def written(code: Code, value: float) -> Num:
    """A Python bool, int or float that stands in the source, or in a global."""
    kind: Boolean | Integer | Real = FLOAT64
    if isinstance(value, bool):
        kind = BOOL
    elif isinstance(value, int):
        kind = INT64 if value < 2**63 else UINT64
    found = number(code, kind, value)
    found.known, found.is_written, found.is_pythons = value, True, True
    if kind != BOOL:
        found.origin = Origin(value)
    return as_python(code, found)


def as_python(code: Code, value: _D) -> _D:
    """For a number that would be Python's own, and not NumPy's."""
    return code.promotion.weakened(value) if code.promotion else value


def cast(value: Num, kind: Number) -> Num:
    """The kernel language's conversion. A float saturates, as with the GPU's instruction."""
    if isinstance(kind, Boolean):
        return value if value.bits == 1 else value != 0
    if not isinstance(kind, Integer):
        own: Num | None = value.code.own_cast(value.code, value, kind) if value.code.own_cast else None
        return value.to(kind.stored) if own is None else own
    if value.is_float:
        bits = max(kind.bits, 16)  # no instruction gives 8 bits, so those wrap from 16
        name = f"truncate_{'s' if kind.signed else 'u'}{bits}_f{value.bits}"
        value = Num(value.code, value.code.primitive(name, Int(bits), value.ir))
    return value.to(kind.stored, kind.signed)


def cast_with_origin(value: Num, kind: Real) -> Num:
    """A cast such as `float32(0.5)`, after which the number still counts as it was written."""
    found = cast(value, kind)
    widened = kind == FLOAT64 and (value.kind == FLOAT32 or value.origin.widened)
    found.origin = Origin(value.origin.constant, widened)
    return found


def where(condition: Num, chosen: Num | float, other: Num | float) -> Num:
    model = chosen if isinstance(chosen, Num) else other
    assert isinstance(model, Num)
    return model.like(condition.code.select(condition.ir, model.like(chosen).ir, model.like(other).ir))


def libm(name: str, first: Num, *others: Num | float, result: Type | None = None) -> Num:
    """Calls the libdevice function for the precision of `first`."""
    symbol = f"__nv_{name}f" if first.bits == 32 else f"__nv_{name}"
    values = [first.like(value).ir for value in (first, *others)]
    return first.like(first.code.call(symbol, result or first.ir.type, *values, pure=True))


def libm_outputs(symbol: str, result: Type, args: Sequence[Num], outputs: Sequence[Type]) -> list[Num]:
    """The result, unless it is void, and then what the function writes through its trailing pointers."""
    code = args[0].code
    slots = [code.append(Slot(kind, alignment_of(kind))) for kind in outputs]
    returned = code.call(symbol, result, *(arg.ir for arg in args), *slots)
    values = [code.load(slot.element, slot, slot.alignment) for slot in slots]
    return [Num(code, value) for value in (values if result is VOID else [returned, *values])]


def _parts(data: Sequence[Datum]) -> list[Value]:
    return [part for datum in data for part in datum.parts()]


def _like(code: Code, models: Sequence[_D], parts: Sequence[Value]) -> list[_D]:
    remaining = iter(parts)
    return [model.kind.general.assemble(code, remaining) for model in models]  # type: ignore[misc]


def unless(rare: Num, usual: Sequence[_D], otherwise: Callable[[], Sequence[_D]]) -> list[_D]:
    """`usual`, or the result of `otherwise`, which runs only when `rare` holds."""
    return _like(
        rare.code, usual, rare.code.choose(rare.ir, lambda: _parts(otherwise()), lambda: _parts(usual))
    )


def loop(start: Sequence[_D], more: Callable[..., Num], step: Callable[..., Sequence[_D]]) -> list[_D]:
    """Replaces the state, which begins with a Num, by `step(*state)` while `more(*state)` holds."""
    assert isinstance(start[0], Num)
    code = start[0].code
    state = functools.partial(_like, code, start)
    return state(
        code.repeat(_parts(start), lambda now: more(*state(now)).ir, lambda now: _parts(step(*state(now))))
    )


def check_divisor(is_zero: Num, message: str) -> None:
    """Raises ZeroDivisionError under debug=True."""
    if is_zero.code.debug:
        is_zero.code.raise_if(is_zero.ir, ZeroDivisionError, message)


@dataclass(frozen=True, eq=False)
class Complex(Datum):
    real: Num
    imag: Num
    weak: Weak | None = field(default=None, kw_only=True)

    @property
    def kind(self) -> Number:
        return self.weak or (COMPLEX64 if self.real.bits == 32 else COMPLEX128)

    def converted(self, kind: Kind) -> Datum | None:
        return self.weak.convert(self, kind) if self.weak else None

    def plain(self) -> "Complex":
        return Complex(self.real, self.imag) if self.weak else self

    def parts(self) -> Sequence[Value]:
        return self.real.ir, self.imag.ir

    def __iter__(self) -> Iterator[Num]:
        return iter((self.real, self.imag))

    def like(self, real: float, imag: float = 0.0) -> "Complex":
        return Complex(self.real.like(real), self.real.like(imag))

    def to(self, kind: Type) -> "Complex":
        return Complex(self.real.to(kind), self.imag.to(kind))

    def replaced(self, condition: Num, real: Num | float, imag: Num | float) -> "Complex":
        return Complex(where(condition, real, self.real), where(condition, imag, self.imag))

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    def __abs__(self) -> Num:
        return libm("hypot", *self)

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Complex") -> "Complex":
        (a, b), (c, d) = self, other
        return Complex(a * c - b * d, a * d + b * c)

    def __truediv__(self, other: "Complex") -> "Complex":
        """Smith's method, which squares nothing. A zero divisor gives NumPy's infinities."""
        (a, b), (c, d) = self, other
        flat, zero = abs(c) >= abs(d), other.is_zero
        large, small = where(flat, c, d), where(flat, d, c)
        ratio = small / large
        real = where(flat, b, a) * ratio + where(flat, a, b)
        imag = where(flat, -a, b) * ratio + where(flat, b, -a)
        scale = where(zero, 0.0, large + small * ratio)
        return Complex(where(zero, a, real) / scale, where(zero, b, imag) / scale)

    @property
    def is_zero(self) -> Num:
        return (self.real == 0) & (self.imag == 0)

    @property
    def isnan(self) -> Num:
        return self.real.isnan | self.imag.isnan

    @property
    def isinf(self) -> Num:
        return self.real.isinf | self.imag.isinf

    @property
    def isfinite(self) -> Num:
        return self.real.isfinite & self.imag.isfinite


def as_complex(value: Num | Complex, kind: ComplexKind) -> Complex:
    if isinstance(value, Complex):
        return value.to(kind.part.stored)
    real = cast(value, kind.part)
    return Complex(real, real.like(0))
