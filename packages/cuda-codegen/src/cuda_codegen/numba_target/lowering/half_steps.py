"""`np.nextafter` and `np.spacing` of float16 and bfloat16, which step by their own last bit."""

import math
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext

from cuda_codegen.numba_target.lowering.expression import Num, where

_SIGN, _NAN = -0x8000, 0x7FFF
Widen = Callable[[Num], Num]  # from 16 bits to a float32


def _nextafter(kind: types.Type, widen: Widen, bits: Num, goal: Num) -> Num:
    x, towards = widen(bits), widen(goal)
    stepped = where((x < towards) ^ (bits < 0), bits + 1, bits - 1)
    stepped = where((bits & ~_SIGN) == 0, (goal & _SIGN) | 1, stepped)
    same = bits if kind == types.float16 else goal  # these differ in the sign of a zero, as in NumPy
    return where(x.isnan | towards.isnan, _NAN, where(x == towards, same, stepped))


def _spacing(kind: types.Type, widen: Widen, bits: Num) -> Num:
    """NumPy measures a float16 upwards, and any other float away from zero."""
    x = widen(bits)
    if kind == types.float16:
        following = where(x < 0, bits - 1, (bits & ~_SIGN) + 1)
    else:
        following = where(x < 0, bits, bits & ~_SIGN) + 1
    return where(x.isfinite, widen(following) - x, math.nan)


FORMULAS: dict[str, Callable[..., Num]] = {"nextafter": _nextafter, "spacing": _spacing}


def apply(
    name: str, context: BaseContext, builder: ir.IRBuilder, kind: types.Type, values: Sequence[ir.Value]
) -> ir.Value:
    def widen(bits: Num) -> Num:
        return Num(builder, context.cast(builder, bits.ir, kind, types.float32))

    found = FORMULAS[name](kind, widen, *(Num(builder, value) for value in values))
    return context.cast(builder, found.ir, types.float32, kind) if found.is_float else found.ir
