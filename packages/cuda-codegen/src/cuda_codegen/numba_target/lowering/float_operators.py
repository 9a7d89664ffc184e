"""The operators and builtins of floats and complex numbers, and `**` for every number type."""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import types

from cuda_codegen.numba_target.lowering import complex_formulas, real_formulas
from cuda_codegen.numba_target.lowering.expression import Complex, Num, libm
from cuda_codegen.numba_target.lowering.number_types import (
    are_integers,
    are_numbers,
    are_real,
    check_divisor,
    complex_for,
    emitter,
    float_for,
    formula_call,
    plain,
)
from cuda_codegen.numba_target.registry import Call, lowering, rule


def _lower(functions: tuple[Any, ...], kinds: tuple[Any, ...], formula: Callable[..., Any]) -> None:
    """Keeps Numba's typing. Its lowerings use what libNVVM lacks, or need a nested compile."""
    for function in functions:
        lowering.lower(function, *kinds)(emitter(formula))


def _divide(context: Any, x: Num, y: Num) -> Num:
    if not (context.fastmath and x.bits == 32):
        check_divisor(context, y.is_zero, "division by zero")
    return real_formulas.divide(bool(context.fastmath), x, y)


def _divide_complex(context: Any, x: Complex, y: Complex) -> Complex:
    check_divisor(context, y.is_zero, "complex division by zero")
    return x / y


def _divmod(message: str, part: int | slice) -> Callable[..., Any]:
    def formula(context: Any, x: Num, y: Num) -> Any:
        check_divisor(context, y.is_zero, message)
        return real_formulas.floored_divmod(x, y)[part]

    return formula


_FLOATS, _COMPLEXES = (types.Float,) * 2, (types.Complex,) * 2
_lower((operator.truediv, operator.itruediv), _FLOATS, _divide)
_lower((operator.floordiv, operator.ifloordiv), _FLOATS, _divmod("division by zero", 0))
_lower((operator.mod, operator.imod), _FLOATS, _divmod("modulo by zero", 1))
_lower((divmod,), _FLOATS, _divmod("modulo by zero", slice(2)))
_lower((operator.mul, operator.imul), _COMPLEXES, lambda context, x, y: x * y)
_lower((operator.truediv, operator.itruediv), _COMPLEXES, _divide_complex)
_lower(("complex.conjugate",), (types.Complex,), lambda context, z: z.conjugate())
for _kind in (types.Float, types.Complex):
    _lower((operator.neg,), (_kind,), lambda context, x: -x)
    _lower((abs,), (_kind,), lambda context, x: abs(x))


def _power_by_integer(base: Any, exponent: Any) -> Call:
    known, count = None, types.int8 if plain(exponent) == types.boolean else plain(exponent)
    if (
        isinstance(exponent, types.IntegerLiteral)
        and abs(exponent.literal_value) <= real_formulas.SQUARING_LIMIT
    ):
        known, count = exponent.literal_value, exponent
    formula: Callable[..., Any]
    if are_integers(base):
        unsigned = not getattr(base, "signed", True) and not plain(count).signed
        result, formula = types.uint64 if unsigned else types.int64, real_formulas.integer_power
    elif are_real(base):
        result, formula = base, real_formulas.power_by_integer
    else:
        result, formula = complex_for(base, exponent), complex_formulas.power_by_integer

    def checked(context: Any, x: Any, n: Num) -> Any:
        if known < 0 if known is not None else n.signed:
            check_divisor(context, x.is_zero & (n < 0), "0 cannot be raised to a negative power")
        return formula(x, n if known is None else known)

    return Call(result, (result, count), emitter(checked))


@rule(operator.pow, operator.ipow, pow)
def _power(*kinds: Any) -> Call | None:
    if len(kinds) != 2 or not are_numbers(*kinds):
        return None
    if are_integers(kinds[1]):
        return _power_by_integer(plain(kinds[0]), kinds[1])
    if are_real(*kinds):
        kind = float_for(*kinds)
        emit = emitter(lambda context, x, y: real_formulas.power(bool(context.fastmath), x, y))
        return Call(kind, (kind, kind), emit)
    kind = complex_for(*kinds)
    return formula_call(kind, (kind, kind), complex_formulas.power)


@rule(round)
def _round(*kinds: Any) -> Call | None:
    if len(kinds) not in (1, 2) or not are_real(*kinds) or not are_integers(*kinds[1:]):
        return None
    kind = float_for(kinds[0])
    if len(kinds) == 2:
        return formula_call(kind, (kind, types.int64), real_formulas.round_as_python)
    if are_integers(kinds[0]):
        whole = types.uint64 if kinds[0] == types.uint64 else types.int64
        return formula_call(whole, (whole,), lambda n: n)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.cast(builder, libm("rint", Num(builder, values[0])).ir, kind, types.int64)

    return Call(types.int64, (kind,), emit)
