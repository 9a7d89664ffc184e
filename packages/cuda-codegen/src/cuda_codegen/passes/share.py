"""Gives equal integers one name, so that a test of one bounds them all.

%a = i64 add %i, i64 1
%b = i64 add %i, i64 1     ->   uses of %b become uses of %a
"""

from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import INTEGER_ARITHMETIC
from cuda_codegen.ir.types import Int
from cuda_codegen.ir.values import Value

_SHARED = INTEGER_ARITHMETIC | {"icmp", "select", "sext", "zext", "trunc", "call"}


def share_integers(function: Function) -> None:
    same: dict[Value, Value] = {}
    available: dict[tuple[object, ...], Value] = {}  # what the blocks that dominate this one compute
    sizes: list[int] = []
    for block, entering in Flow(function).scopes():
        if not entering:
            for _ in range(len(available) - sizes.pop()):
                available.popitem()
            continue
        sizes.append(len(available))
        for op in block.ops:
            if op.code in _SHARED and isinstance(op.type, Int) and not op.has_effect:
                operands = [same.get(operand, operand) for operand in op.operands]
                earlier = available.setdefault((op.code, op.type, op.detail, *operands), op)
                if earlier is not op:
                    same[op] = earlier
        block.ops = [op for op in block.ops if op not in same]
    function.substitute(same)
