"""Drops a zero that is added to a float which cannot be -0.0.

    %p = double fmul %x, %x
    %s = double fadd double 0.0, %p     ->   %p

The value stays the same, but the product is left for the next sum to fuse. LLVM does this as it inlines
Numba's code, so `total = 0.0; total += x * x; total += y` rounds alike from both front ends. At that point
it sees a function's arguments, but not what a call returned. So this pass comes straight after `inline`.
"""

import math

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Op, Phi
from cuda_codegen.ir.types import F32, F64
from cuda_codegen.ir.values import FloatConstant, Value

_KEEP_SIGN = frozenset({"fadd", "fmul", "fdiv", "fpext", "phi"})
_MOST_STEPS = 6  # as far back as LLVM looks


def _settled(value: Value) -> Value:
    """A constant argument may not have been converted yet."""
    return (folded(value, value.operands) or value) if isinstance(value, Op) else value


def _is_result_of_call(op: Op) -> bool:
    return isinstance(op, Phi) and len(op.operands) == 1


def _is_never_negative(value: Value, steps: int = _MOST_STEPS) -> bool:
    value = _settled(value)
    if isinstance(value, FloatConstant):
        return math.copysign(1, value.value) > 0
    if not isinstance(value, Op) or _is_result_of_call(value) or not steps:
        return False
    if value.code == "uitofp" or (value.code == "fmul" and value.operands[0] is value.operands[1]):
        return True
    if value.code not in _KEEP_SIGN:
        return False
    return all(_is_never_negative(each, steps - 1) for each in set(value.operands))


def _is_zero(value: Value) -> bool:
    value = _settled(value)
    return isinstance(value, FloatConstant) and value.value == 0


def _beside_zero(op: Op) -> Value | None:
    if op.code not in ("fadd", "fsub") or op.type not in (F32, F64):
        return None
    first, second = op.operands
    if _is_zero(second):
        return first
    return second if op.code == "fadd" and _is_zero(first) else None


def drop_zero_sums(function: Function) -> None:
    if not function.structured:  # it has been through LLVM
        return
    same: dict[Value, Value] = {}
    for op in function.ops():
        other = _beside_zero(op)
        if other is not None and _is_never_negative(other):
            same[op] = other
    function.replace(same)
