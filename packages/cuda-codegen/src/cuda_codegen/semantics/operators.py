"""Python's operators and conversions on plain numbers, with the types of numba.cuda.

unsigned.py goes ahead of these where a result is small or tracked. Extensions get these types even there.
"""

import operator
from collections.abc import Callable, Hashable

from cuda_codegen.ir.types import I64, Int
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST, element_named_by
from cuda_codegen.semantics.data import Datum, Static, Tuple, convert
from cuda_codegen.semantics.integers.integer_types import COMPARISONS
from cuda_codegen.semantics.numbers import (
    BOOL,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT8,
    INT64,
    Complex,
    Num,
    as_complex,
    cast,
    cast_with_origin,
    check_divisor,
    inexact_for_operator,
    number,
    where,
)
from cuda_codegen.semantics.registry import builtin

Scalar = Num | Complex


def spellings(name: str) -> tuple[Hashable, Hashable]:
    """An operator's function, and that of its form in place."""
    return getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")


def is_integer(*data: Datum) -> bool:
    """Whether all are integers or bools."""
    return all(isinstance(datum, Num) and not datum.is_float for datum in data)


def _widens_to_signed(*operands: Num) -> bool:
    return any(operand.signed or operand.bits == 1 for operand in operands)


def _in_64_bits(*operands: Num) -> list[Num]:
    """The operands in the type of the result."""
    signed = _widens_to_signed(*operands)
    return [operand.to(I64, signed) for operand in operands]


def _inexact(code: Code, *operands: Scalar) -> list[Scalar]:
    kind = inexact_for_operator(*operands)
    return [convert(code, operand, kind) for operand in operands]  # type: ignore[misc]


def _define_arithmetic(name: str) -> None:
    compute: Callable[[Scalar, Scalar], Scalar] = getattr(operator, name)

    @builtin(*spellings(name))
    def arithmetic(code: Code, a: Scalar, b: Scalar) -> Scalar:
        if isinstance(a, Num) and isinstance(b, Num) and not (a.is_float or b.is_float):
            return compute(*_in_64_bits(a, b))
        return compute(*_inexact(code, a, b))


def _define_bitwise(name: str) -> None:
    compute: Callable[[Num, Num], Num] = getattr(operator, f"__{name}__")

    @builtin(*spellings(name))
    def bitwise(code: Code, a: Num, b: Num) -> Num | None:
        if a.bits == b.bits == 1:
            return compute(a, b)
        return compute(*_in_64_bits(a, b)) if is_integer(a, b) else None


def _define_shift(name: str) -> None:
    @builtin(*spellings(name))
    def shift(code: Code, value: Num, by: Num) -> Num | None:
        """As in NumPy, a count that is negative or past the width shifts every bit out."""
        if not is_integer(value, by):
            return None
        value, count = value.to(I64, _widens_to_signed(value)), by.to(I64, signed=False)
        within = count <= 63
        if name == "rshift" and value.signed:
            return value >> where(within, count, 63)
        return where(within, value << count if name == "lshift" else value >> count, 0)


def divide_integers(part: str, top: Num, bottom: Num) -> Num:
    """Python's "quotient" or "remainder" of two 64-bit integers, each signed or not."""
    check_divisor(
        bottom.is_zero, "integer modulo by zero" if part == "remainder" else "integer division by zero"
    )

    def divide(wanted: str, a: Num, b: Num, sign: str) -> Num:
        return Num(top.code, top.code.primitive(f"divide_{wanted}_{sign}_i64", I64, a.ir, b.ir), sign == "s")

    if top.signed == bottom.signed:
        return divide(part, top, bottom, "s" if top.signed else "u")
    # A uint64 need not fit an int64, so this divides the magnitudes and then rounds down.
    negative = (top if top.signed else bottom) < 0
    a, b = (abs(each) if each.signed else each for each in (top, bottom))
    quotient, left = (divide(wanted, a, b, "u").to(I64) for wanted in ("quotient", "remainder"))
    inexact = negative & (left != 0)
    if part == "quotient":
        return where(negative, -inexact.to(I64) - quotient, quotient)
    return where(inexact, bottom.to(I64) - left if top.signed else bottom.to(I64) + left, left)


def _with_own_sign(value: Num) -> Num:
    """In 64 bits. Only a uint64 stays unsigned."""
    return value.to(I64, signed=value.signed or value.bits < 64)


def _divide(part: str, a: Num, b: Num) -> Num:
    if _widens_to_signed(a, b):
        return divide_integers(part, _with_own_sign(a), _with_own_sign(b)).to(I64)
    return divide_integers(part, *_in_64_bits(a, b))


def _define_division(name: str, part: str) -> None:
    @builtin(*spellings(name))
    def division(code: Code, a: Num, b: Num) -> Num | None:
        return _divide(part, a, b) if is_integer(a, b) else None


@builtin(divmod)
def _divmod(code: Code, a: Num, b: Num) -> Tuple | None:
    if not is_integer(a, b):
        return None
    if not (a.signed or b.signed or a.bits == b.bits == 1):  # here a bool adapts to an unsigned integer
        a, b = a.to(I64, signed=False), b.to(I64, signed=False)
    return Tuple([_divide("quotient", a, b), _divide("remainder", a, b)])


def compare_integers(name: str, a: Num, b: Num) -> Num:
    """Exactly, whatever their widths and signs."""
    holds: Callable[[Num, Num], Num] = getattr(operator, name)
    if a.signed == b.signed:
        common = Int(max(a.bits, b.bits))
        return holds(a.to(common, a.signed), b.to(common, b.signed))
    signed, unsigned = (a, b) if a.signed else (b, a)
    if unsigned.bits < 64:
        common = Int(max(signed.bits, 2 * unsigned.bits, 8))
        return holds(a.to(common), b.to(common))
    # No integer type holds both.
    negative, as_unsigned = signed < 0, holds(a.to(I64, signed=False), b.to(I64, signed=False))
    holds_if_negative = getattr(operator, name)(*((-1, 0) if a.signed else (0, -1)))
    return negative | as_unsigned if holds_if_negative else ~negative & as_unsigned


def _define_comparison(name: str) -> None:
    holds: Callable[[Num, Num], Num] = getattr(operator, name)

    @builtin(holds)
    def comparison(code: Code, a: Scalar, b: Scalar) -> Num | None:
        if isinstance(a, Num) and isinstance(b, Num) and not (a.is_float or b.is_float):
            return compare_integers(name, a, b)
        match _inexact(code, a, b):
            case [Num() as x, Num() as y]:
                return holds(x, y)
            case [Complex() as z, Complex() as w] if name in ("eq", "ne"):
                real, imag = holds(z.real, w.real), holds(z.imag, w.imag)
                return real & imag if name == "eq" else real | imag
        return None


for _name in ("add", "sub", "mul"):
    _define_arithmetic(_name)
for _name in ("and", "or", "xor"):
    _define_bitwise(_name)
for _name in ("lshift", "rshift"):
    _define_shift(_name)
for _name in COMPARISONS:
    _define_comparison(_name)
_define_division("floordiv", "quotient")
_define_division("mod", "remainder")


@builtin(operator.neg)
def _negative(code: Code, value: Scalar) -> Scalar:
    """An integer is negated at its own width, as in NumPy."""
    if isinstance(value, Complex) or value.is_float:
        return -value
    return -value.to(I64) if value.bits == 1 else (-value).to(I64, value.signed)


@builtin(operator.pos)
def _positive(code: Code, value: Scalar) -> Scalar:
    if isinstance(value, Complex) or value.is_float:
        return value
    return value.to(I64, _widens_to_signed(value))


@builtin(operator.invert)
def _invert(code: Code, value: Num) -> Num | None:
    if value.is_float:
        return None
    return ~value if value.bits == 1 else (~value).to(I64, value.signed)


@builtin(abs)
def _abs(code: Code, value: Scalar) -> Num:
    if isinstance(value, Num) and not value.is_float and not value.signed:
        return cast(value, INT8) if value.bits == 1 else value.like(value.ir)
    return abs(value)


@builtin(bool, operator.truth)
def _truth(code: Code, value: Scalar) -> Num:
    return ~value.is_zero if isinstance(value, Complex) else cast(value, BOOL)


@builtin(CAST, numba_has_it=True, first=True)
def _complex_as_bool(code: Code, name: Static, value: Complex) -> Num | None:
    return _truth(code, value) if element_named_by(name.value) == BOOL else None


@builtin(operator.not_)
def _not(code: Code, value: Scalar) -> Num:
    return ~_truth(code, value)


@builtin(int)
def _int(code: Code, value: Num) -> Num:
    return cast(value, INT64) if value.is_float or value.bits == 1 else value.like(value.ir)


@builtin(float)
def _float(code: Code, value: Num) -> Num:
    return cast_with_origin(value, FLOAT32 if value.kind == FLOAT32 else FLOAT64)


@builtin(complex)
def _complex(code: Code, real: Scalar, imag: Num | None = None) -> Complex | None:
    """Only float32 parts make a complex64."""
    if isinstance(real, Complex):
        return as_complex(real, COMPLEX128) if imag is None else None
    part = FLOAT32 if all(each.kind == FLOAT32 for each in (real, imag) if each is not None) else FLOAT64
    return Complex(cast(real, part), number(code, part, 0) if imag is None else cast(imag, part))


def _define_identity(holds: Callable[[object, object], bool]) -> None:
    @builtin(holds, numba_has_it=True)
    def identity(code: Code, a: Datum, b: Datum) -> Num | None:
        """Only None is told by its identity."""
        first, second = (each.value if isinstance(each, Static) else each for each in (a, b))
        return number(code, BOOL, holds(first, second)) if first is None or second is None else None


_define_identity(operator.is_)
_define_identity(operator.is_not)
