"""Keeps ptxas from unrolling the loops that it would get wrong.

tail: jump(head)     ->     tail: jump(head, keep_rolled)
"""

from collections.abc import Callable

from cuda_codegen.analysis.counters import is_step
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Jump, Op
from cuda_codegen.ir.types import I32, I64
from cuda_codegen.ir.values import IntConstant, Value

_MOST_UNROLLING_BITS = 7
_COUNTING = frozenset({"icmp", "and", "or", "xor", "select", "phi", "add", "sub", "sext", "zext", "trunc"})


def _is_huge_step(op: Op) -> bool:
    if op.type not in (I32, I64) or not (op.code == "sub" or is_step(op)):
        return False
    steps = (operand for operand in op.operands if isinstance(operand, IntConstant))
    return any(abs(step.value) >> (step.type.bits - _MOST_UNROLLING_BITS) for step in steps)


def _is_step_down(op: Op) -> bool:
    match op:
        case Op("sub", [_, IntConstant(step)]):
            return step > 0
        case Op(_, [_, IntConstant(step)] | [IntConstant(step), _]):
            return is_step(op) and step < 0
    return False


def _deciding(loop: Loop) -> list[Op]:
    """The loop's own arithmetic that its ends depend on."""
    inside: set[Value] = set(loop.ops())
    pending = [operand for block, _ in loop.exits for operand in block.ops[-1].operands]
    found = []
    while pending:
        value = pending.pop()
        if value in inside and isinstance(value, Op):
            inside.remove(value)
            found.append(value)
            pending += value.operands if value.code in _COUNTING or is_step(value) else ()
    return found


def _keep_rolled(function: Function, is_risky: Callable[[Op], bool]) -> None:
    if not any(map(is_risky, function.ops())):
        return
    for loop in Flow(function).loops.values():
        if any(map(is_risky, _deciding(loop))):
            for end in (tail.ops[-1] for tail in loop.tails):
                assert isinstance(end, Jump)
                end.keep_rolled = True


def keep_huge_steps_rolled(function: Function) -> None:
    """ptxas multiplies a constant step by its unrolling factor. If that overflows, the loop never ends."""
    _keep_rolled(function, _is_huge_step)


def keep_countdowns_rolled(function: Function) -> None:
    """For link-time optimisation, whose PTX negations.py never sees."""
    _keep_rolled(function, _is_step_down)
