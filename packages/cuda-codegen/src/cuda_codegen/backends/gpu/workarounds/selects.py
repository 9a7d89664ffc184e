"""Keeps a select of two low halves from becoming one of the 64-bit values.

    %s = i32 select %c, %a.low, %b.low     ->     %t = i32 select %c, %a.low, %b.low
                                                  %s = i32 call(hide_i32, pure) %t

libNVVM would widen it, and ptxas can make a 16-bit `min` of that.
"""

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Call, Op, primitive
from cuda_codegen.ir.types import I32
from cuda_codegen.ir.values import Constant, Value


def _selects_halves(op: Op) -> bool:
    if op.code != "select" or op.type is not I32:
        return False
    arms = [arm for arm in op.operands[1:] if not isinstance(arm, Constant)]
    return bool(arms) and all(isinstance(arm, Op) and arm.code == "trunc" for arm in arms)


def keep_selects_narrow(function: Function) -> None:
    hidden: dict[Value, Value] = {}
    for block in function.blocks:
        if not any(map(_selects_halves, block.ops)):
            continue
        ops, block.ops = block.ops, []
        for op in ops:
            if _selects_halves(op):
                select = op.copy(op.operands)
                hidden[op] = call = Call(primitive("hide_i32", I32, I32), [select]).at(op.location)
                block.ops += [select, call]
            else:
                block.ops.append(op)
    function.substitute(hidden)
