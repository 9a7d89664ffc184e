"""Operators on numbers. With a NumPy scalar each is its ufunc, and among Python's own numbers Python's."""

import operator
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import F64, I64
from cuda_codegen.ir.values import IntConstant
from cuda_codegen.promotion.loops import loop_for, operands_for
from cuda_codegen.promotion.weak import WeakKind, constant_of, is_weak, stripped, weakened
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.compile_time.python_values import in_python
from cuda_codegen.semantics.data import Datum, Refusal, Tuple
from cuda_codegen.semantics.maths.operator_ufuncs import IN_PLACE, OPERATORS
from cuda_codegen.semantics.maths.real_formulas import integer_power
from cuda_codegen.semantics.maths.ufunc_formulas import FORMULAS
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import UINT64, Complex, Num
from cuda_codegen.semantics.operators import is_integer
from cuda_codegen.semantics.registry import try_apply

UFUNCS = OPERATORS | IN_PLACE
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_WRAPPING = (*_BITWISE, np.add, np.subtract, np.multiply)
_NATIVE_FOR_HALVES = {np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul}


def _integer_constant(datum: Datum) -> int | None:
    value = constant_of(datum) if isinstance(datum, Num) and datum.weak and not datum.is_float else None
    return None if value is None else int(value)


def by_ufunc(code: Code, ufunc: np.ufunc, operands: Sequence[Datum]) -> Datum | None:
    loop = loop_for(ufunc, operands)
    converted = operands_for(code, loop, operands)
    if ufunc is np.power and (exponent := _integer_constant(operands[1])) is not None:
        base = converted[0]
        if base.kind == loop.inputs[0] and isinstance(base, Num | Complex):
            return _constant_power(code, base, exponent)
    if ufunc in _NATIVE_FOR_HALVES and isinstance(loop.outputs[0], HalfKind):
        return try_apply(code, _NATIVE_FOR_HALVES[ufunc], converted)
    results = loop.apply(code, converted)
    return Tuple(results) if ufunc.nout > 1 else results[0]


def _constant_power(code: Code, base: Num | Complex, exponent: int) -> Datum | None:
    """By multiplying."""
    if not (isinstance(base, Num) and is_integer(base)):
        return try_apply(code, operator.pow, [base, constant(exponent, code)])
    if exponent < 0:
        code.raise_if_kept(Refusal("integers to negative integer powers are not allowed", "use a float"))
    return base.like(integer_power(base, exponent).ir)


def _folded(code: Code, function: Callable[..., object], operands: Sequence[Datum]) -> Datum | None:
    """Constants are computed by Python, whose integers have no limit on the way."""
    values = []
    for datum in operands:
        if not isinstance(datum, Num) or (value := constant_of(datum)) is None:
            return None
        values.append(value if datum.known is None else datum.known)
    result = in_python(function, *values)
    if not (isinstance(result, float | complex) or (isinstance(result, int) and -(2**63) <= result < 2**64)):
        return None
    found = constant(result, code)
    if isinstance(found, Num):
        found.is_written = False
    return found


def _fits_int64(ufunc: np.ufunc, operands: Sequence[Datum]) -> bool:
    """Whether the result does, though an operand is past it."""
    spans = [kind.span for datum in operands if isinstance(kind := datum.kind, WeakKind)]
    if ufunc is np.bitwise_and:
        return any(span and span[0] >= 0 and span[1] < 2**63 for span in spans)
    return ufunc is np.right_shift and bool(spans[1] and spans[1][0] > 0)


def _as_base(code: Code, base: Num, exponent: Num) -> Num:
    """Python gives a float for a negative exponent. We do where the exponent is written so, as in `2**-n`."""
    match exponent.ir:
        case IntConstant(value) if value < 0 and exponent.signed:
            return base.to(F64)
        case Op("sub", [IntConstant(0), _]):
            return base.to(F64)
    if code.debug or code.checks:
        message = "a negative exponent needs a float as its base"
        code.raise_if((exponent < 0).ir, ValueError, message)
    return base


def _among_weak(code: Code, key: Callable[..., object], operands: Sequence[Datum]) -> Datum | None:
    if (folded := _folded(code, key, operands)) is not None:
        return folded
    ufunc, plain = UFUNCS[key], list(map(stripped, operands))
    numbers = [datum for datum in plain if isinstance(datum, Num)]
    if len(numbers) < len(plain) or not is_integer(*numbers):
        return try_apply(code, key, plain)
    if ufunc not in _BITWISE:
        numbers = [each.to(I64) if each.bits == 1 else each for each in numbers]
    if ufunc is np.power:
        numbers[0] = _as_base(code, *numbers)
    # An integer past 2**63 is a step of a hash, so what is made from it stays unsigned.
    if ufunc in _WRAPPING and any(each.kind.general == UINT64 for each in numbers):
        found = cast(
            Datum | None, FORMULAS[ufunc.__name__, "i"](*(each.to(I64, signed=False) for each in numbers))
        )
    else:
        found = try_apply(code, key, numbers)
    if found is not None and found.kind.shown == UINT64 and _fits_int64(ufunc, operands):
        return Num(code, found.parts()[0])
    return found


def operate(code: Code, key: Callable[..., object], operands: Sequence[Datum]) -> Datum | None:
    if not all(map(is_weak, operands)):
        return by_ufunc(code, UFUNCS[key], operands)
    found = _among_weak(code, key, operands)
    return None if found is None else weakened(found)
