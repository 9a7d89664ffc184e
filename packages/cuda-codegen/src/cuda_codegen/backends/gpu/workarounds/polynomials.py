"""Keeps libNVVM from computing the low bits of a loop's polynomial with too narrow a counter.

    %sum = i32 add %before, %counter
    %low = i32 and %sum, i32 7        ->    %low = i32 and hide(%sum), i32 7

It would write the sum of a counter as `n * (n - 1) / 2`, with an `n` of three bits where four are needed.
"""

from cuda_codegen.analysis.counters import is_step
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Call, Op, Phi, primitive
from cuda_codegen.ir.types import I32, I64, Int
from cuda_codegen.ir.values import IntConstant, Value

_CASTS = ("sext", "zext", "trunc")
_KEEP_LOW_BITS = ("and", "urem", "srem")


def _steps(phi: Phi, carried: Value) -> list[Value] | None:
    """What a repeat adds to the phi. None if it does anything else to it."""
    terms, seen, pending = [], set(), [carried]
    while pending:
        value = pending.pop()
        if value not in seen:
            seen.add(value)
            if isinstance(value, Op) and (is_step(value) or value.code in ("sub", *_CASTS)):
                pending += value.operands
            elif value is not phi:
                terms.append(value)
    return terms if phi in seen else None


def _degrees(flow: Flow) -> dict[Value, int]:
    """At least the degree of each integer in the loops' counters, or 2 if that is higher."""
    steps: dict[Value, list[Value]] = {}
    for head, loop in flow.loops.items():
        for phi in (phi for phi in head.phis if isinstance(phi.type, Int)):
            for tail in loop.tails:
                if (found := _steps(phi, phi.value_from(tail))) is not None:
                    steps.setdefault(phi, []).extend(found)
    degrees: dict[Value, int] = {}
    for _ in range(2 if steps else 0):  # a step comes after its phi, so the second round knows it
        for op in (op for block in flow.order for op in block.ops if isinstance(op.type, Int)):
            known = [degrees.get(operand, 0) for operand in op.operands]
            if op in steps:
                known += [1, *(degrees.get(step, 0) + 1 for step in steps[op])]
            if op.code == "mul":
                degrees[op] = min(sum(known), 2)
            elif is_step(op) or op.code in ("sub", "shl", "phi", *_CASTS):
                degrees[op] = min(max(known), 2)
    return degrees


def _takes_low_bits(op: Op) -> bool:
    if op.code == "trunc":
        return op.type is not I32
    return op.code in _KEEP_LOW_BITS and any(isinstance(operand, IntConstant) for operand in op.operands)


def hide_polynomials(function: Function) -> None:
    if not any(map(_takes_low_bits, function.ops())):
        return
    degrees = _degrees(Flow(function))
    for block in function.blocks:
        ops: list[Op] = []
        for op in block.ops:
            for position, operand in enumerate(op.operands if _takes_low_bits(op) else ()):
                if degrees.get(operand) == 2 and operand.type in (I32, I64):
                    ops.append(Call(primitive(f"hide_{operand.type}", operand.type, operand.type), [operand]))
                    op.operands[position] = ops[-1].at(op.location)
            ops.append(op)
        block.ops = ops
