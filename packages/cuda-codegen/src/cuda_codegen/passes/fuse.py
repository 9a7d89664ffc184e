"""Fuses each float product that is only ever added or subtracted, on either level.

    %p = float fmul %a, %b
    %s = float fadd %p, %c     ->   %s = float call(llvm.fma.f32, pure) %a, %b, %c

This happens once, before any fact is used, and no later stage may fuse. So all variants round alike.
"""

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import F32, F64
from cuda_codegen.ir.values import Value

_SUMS = ("fadd", "fsub")
_INTRINSICS = {F32: "llvm.fma.f32", F64: "llvm.fma.f64"}


def _fused(builder: Builder, total: Op, products: dict[Value, Op]) -> Value:
    first, second = total.operands
    product, addend = (products[first], second) if first in products else (products[second], first)
    a, b = product.operands
    if total.code == "fsub" and product is first:
        addend = builder.append(Op("fneg", total.type, [addend]))
    elif total.code == "fsub":
        a = builder.append(Op("fneg", total.type, [a]))
    return builder.call(_INTRINSICS[total.type], total.type, a, b, addend, pure=True)  # type: ignore[index]


def fuse_multiply_adds(function: Function) -> None:
    products: dict[Value, Op] = {
        op: op for op in function.ops() if op.code == "fmul" and op.type in _INTRINSICS
    }
    if products:
        for op in function.ops():
            if op.code not in _SUMS or op.operands[0] is op.operands[1]:
                for operand in op.operands:
                    products.pop(operand, None)
    if not products:
        return
    replacements: dict[Value, Value] = {}
    for block in function.all_blocks():
        ops, block.ops, builder = block.ops, [], Builder(block)
        for op in ops:
            if op.code in _SUMS and not products.keys().isdisjoint(op.operands):
                builder.location = op.location
                replacements[op] = _fused(builder, op, products)
            else:
                block.ops.append(op)
    function.substitute(replacements)
