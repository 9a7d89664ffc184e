"""`np.round`, `np.where` and `np.clip`, on numbers. They are no ufuncs, but take their types from those."""

import operator

import numpy as np

from cuda_codegen.ir.types import F64, I64
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, convert
from cuda_codegen.semantics.maths.real_formulas import round_as_numpy
from cuda_codegen.semantics.maths.ufunc_formulas import extreme
from cuda_codegen.semantics.maths.ufunc_loops import as_operand, as_result, find_loop
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import INT64, UINT64, Complex, Num, cast, libm, where
from cuda_codegen.semantics.registry import apply, builtin


def _rounded(x: Num, digits: Num | None) -> Num:
    if digits is None:
        return libm("rint", x) if x.is_float else x.like(x.ir)
    if x.is_float:
        return round_as_numpy(x, digits)
    if x.bits == 1:
        return x & (digits >= 0)
    whole = cast(round_as_numpy(x.to(F64), digits), INT64 if x.signed else UINT64)
    return where(digits < 0, whole.to(x.ir.type, x.signed), x)


@builtin(np.round, np.around)
def _round(code: Code, value: Num | Half | Complex, digits: Num | None = None) -> Datum | None:
    if digits is not None:
        if digits.is_float:
            return None
        digits = digits.to(I64)
    if isinstance(value, Complex):
        return Complex(*(_rounded(part, digits) for part in value))
    if isinstance(value, Half):
        return convert(code, _rounded(value.widened(), digits), value.kind)
    return _rounded(value, digits)


@builtin(np.where)
def _where(
    code: Code, condition: Num | Half | Complex, chosen: Num | Half | Complex, other: Num | Half | Complex
) -> Datum:
    (kind,) = find_loop(np.maximum, [chosen.kind, other.kind]).outputs
    (holds,) = apply(code, operator.truth, condition).parts()
    pairs = zip(convert(code, chosen, kind).parts(), convert(code, other, kind).parts(), strict=True)
    return kind.assemble(code, (code.select(holds, *pair) for pair in pairs))


@builtin(np.clip)
def _clip(code: Code, value: Num | Half, low: Num | Half, high: Num | Half) -> Datum:
    (kind,) = find_loop(np.maximum, [value.kind, low.kind]).outputs
    (kind,) = find_loop(np.minimum, [kind, high.kind]).outputs
    x, least, most = (as_operand(code, each, kind) for each in (value, low, high))
    assert isinstance(x, Num) and isinstance(least, Num) and isinstance(most, Num)
    return as_result(code, extreme("le", extreme("ge", x, least), most), kind)
