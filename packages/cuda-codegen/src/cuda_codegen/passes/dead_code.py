"""Removes what has no effect and is not used, on either level.

%a = i64 add %x, i64 1
%b = i64 mul %x, %x          ->   %b = i64 mul %x, %x
store %b, %p                      store %b, %p
"""

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.values import Value


def remove_dead_code(function: Function) -> None:
    if function.structured:
        _remove_from_regions(function)
        return
    pending = [op for op in function.ops() if op.has_effect]
    live: set[Value] = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if operand not in live:
                live.add(operand)
                if isinstance(operand, Op):
                    pending.append(operand)
    for block in function.blocks:
        block.ops = [op for op in block.ops if op in live]


def _remove_from_regions(function: Function) -> None:
    """An `if` or a scope also goes, if nothing in it or after it depends on the way that it takes."""
    needs: dict[Value, list[Op]] = {}  # besides its operands
    pending: list[Op] = []

    def survey(block: Block, around: list[Op]) -> None:
        previous: list[Op] = []
        for op in block.ops:
            needs[op] = previous + around if isinstance(op, Phi) else list(around)
            if isinstance(op, Construct):
                previous = [op]
                for region in op.regions:
                    survey(region, [op])
                if op.is_loop:  # it may never end
                    pending.append(op)
            elif isinstance(op, Exit):
                needs[op.construct].append(op)
            elif op.has_effect:
                pending.append(op)
        if block.ops and not isinstance(block.ops[-1], Exit):
            pending.extend(around)

    survey(function.blocks[0], [])
    live: set[Value] = set(pending)
    while pending:
        op = pending.pop()
        for value in (*op.operands, *needs[op]):
            if value not in live:
                live.add(value)
                if isinstance(value, Op):
                    pending.append(value)
    for block in function.all_blocks():
        block.ops = [op for op in block.ops if op in live or (op is block.ops[-1] and isinstance(op, Exit))]
