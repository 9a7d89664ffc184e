"""`/`, `//`, `%`, `divmod`, `**` and `round` where they need floats, and the parts of a number."""

from cuda_codegen.ir.types import I8, I64
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Tuple
from cuda_codegen.semantics.maths import complex_formulas, real_formulas
from cuda_codegen.semantics.maths.arguments import Scalar, as_floats, in_64_bits
from cuda_codegen.semantics.numbers import (
    INT64,
    Complex,
    ComplexKind,
    Integer,
    Num,
    Real,
    as_complex,
    cast,
    cast_with_origin,
    check_divisor,
    complex_for,
    float_for,
    inexact_for_operator,
    libm,
)
from cuda_codegen.semantics.operators import is_integer, spellings
from cuda_codegen.semantics.registry import Attribute, Method, builtin

# Division


@builtin(*spellings("truediv"))
def _divide(code: Code, a: Scalar, b: Scalar) -> Scalar:
    kind = inexact_for_operator(a, b)
    if isinstance(kind, ComplexKind):
        z, w = as_complex(a, kind), as_complex(b, kind)
        check_divisor(w.is_zero, "complex division by zero")
        return z / w
    assert isinstance(a, Num) and isinstance(b, Num)
    x, y = cast(a, kind), cast(b, kind)
    if code.debug and not real_formulas.is_approximate(x):
        check_divisor(y.is_zero, "division by zero")
    return real_formulas.divide(x, y)


def _floored(a: Num, b: Num, message: str) -> tuple[Num, Num]:
    kind = inexact_for_operator(a, b)
    assert isinstance(kind, Real)
    x, y = cast(a, kind), cast_with_origin(b, kind)
    check_divisor(y.is_zero, message)
    return real_formulas.floored_divmod(x, y)


@builtin(*spellings("floordiv"))
def _quotient(code: Code, a: Num, b: Num) -> Num | None:
    return None if is_integer(a, b) else _floored(a, b, "division by zero")[0]


@builtin(*spellings("mod"))
def _remainder(code: Code, a: Num, b: Num) -> Num | None:
    return None if is_integer(a, b) else _floored(a, b, "modulo by zero")[1]


@builtin(divmod)
def _divmod(code: Code, a: Num, b: Num) -> Tuple | None:
    return None if is_integer(a, b) else Tuple(_floored(a, b, "modulo by zero"))


# Powers


def _count(base: Scalar, exponent: Num) -> Num | int:
    """An integer exponent: a Python int where it is a literal that is small enough to unroll."""
    literal = exponent.kind.constant if isinstance(exponent.kind, Integer) else None
    count: Num | int = exponent.to(I8) if exponent.bits == 1 else exponent
    if literal is not None and abs(literal) <= real_formulas.SQUARING_LIMIT:
        count = literal
    if real_formulas.may_be_negative(count):
        check_divisor(base.is_zero & (exponent < 0), "0 cannot be raised to a negative power")
    return count


@builtin(*spellings("pow"), pow)
def _real_power(code: Code, base: Num, exponent: Num) -> Num:
    if exponent.is_float:
        return real_formulas.power(*as_floats(base, exponent))
    if base.is_float:
        return real_formulas.power_by_integer(base.like(base.ir), _count(base, exponent))
    base = base.to(I64, signed=any(each.signed or each.bits == 1 for each in (base, exponent)))
    return real_formulas.integer_power(base, _count(base, exponent))


@builtin(*spellings("pow"), pow)
def _complex_power(code: Code, base: Scalar, exponent: Scalar) -> Complex | None:
    if isinstance(base, Num) and isinstance(exponent, Num):
        return None
    kind = complex_for(base, exponent)
    z = as_complex(base, kind)
    if isinstance(exponent, Num) and not exponent.is_float:
        return complex_formulas.power_by_integer(z, _count(z, exponent))
    return complex_formulas.power(z, as_complex(exponent, kind))


# Rounding


@builtin(round)
def _round(code: Code, x: Num) -> Num:
    return cast(libm("rint", x), INT64) if x.is_float else in_64_bits(x)


@builtin(round)
def _round_to_digits(code: Code, x: Num, digits: Num) -> Num | None:
    if digits.is_float:
        return None
    return real_formulas.round_as_python(cast(x, float_for(x)), digits.to(I64))


# Parts. As in numba.cuda, a bool has none.


@builtin(Attribute(Num, "real"), Attribute(Complex, "real"))
def _real(code: Code, value: Scalar) -> Num | None:
    part = value.real if isinstance(value, Complex) else value
    return None if part.bits == 1 else part.like(part.ir)


@builtin(Attribute(Num, "imag"), Attribute(Complex, "imag"))
def _imaginary(code: Code, value: Scalar) -> Num | None:
    if isinstance(value, Complex):
        return value.imag
    return None if value.bits == 1 else value.like(0)


@builtin(Method(Num, "conjugate"), numba_has_it=True)
def _real_conjugate(code: Code, value: Num) -> Num | None:
    return _real(code, value)


@builtin(Method(Complex, "conjugate"))
def _conjugate(code: Code, value: Complex) -> Complex:
    return value.conjugate()
