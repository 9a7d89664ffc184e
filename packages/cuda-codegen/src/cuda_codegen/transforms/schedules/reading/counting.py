"""Makes a `while` loop that only counts into a `for`, whose repeats are known.

    while i < n: ...; i += 32      ->      for i in range(i, n, 32): ...

Only where the counter cannot wrap round, as a range never does.
"""

from collections.abc import Mapping

from cuda_codegen.analysis.intervals import INT32, Interval, within
from cuda_codegen.ir.module import Function, walk
from cuda_codegen.ir.ops import Block, Compare, Construct, Exit, Op, Phi
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import IntConstant, Value, integer

# For each test, the sign of the step, and how far past the bound the range stops.
_TESTS = {"slt": (1, 0), "sle": (1, 1), "sgt": (-1, 0), "sge": (-1, -1)}
_FAR_FROM_LIMITS: Interval = (-(2**62), 2**62)


def _step_of(counter: Phi, holder: Block) -> int | None:
    steps = set()
    for value, source in zip(counter.operands, counter.sources, strict=True):
        match value:
            case _ if source is holder:
                pass
            case Op("add" | "sub", [old, IntConstant(step)]) if old is counter and within(
                (step, step), INT32
            ):
                steps.add(step if value.code == "add" else -step)
            case _:
                return None
    return steps.pop() if len(steps) == 1 else None


def _cannot_wrap(bound: Value, parameters: Mapping[Value, Interval]) -> bool:
    """Whether a counter that steps past it stays far from the end of its type."""
    if isinstance(bound, IntConstant):
        return within((bound.value, bound.value), _FAR_FROM_LIMITS)
    if bound in parameters:
        return within(parameters[bound], _FAR_FROM_LIMITS)
    return isinstance(bound, Op) and bound.code in ("sext", "zext")


def _count(function: Function, loop: Construct, holder: Block, parameters: Mapping[Value, Interval]) -> None:
    (body,) = loop.regions
    carried = body.phis
    match body.ops[len(carried) : len(carried) + 2]:
        case [Compare("icmp", [Phi() as counter, bound]) as test, Construct("if") as choice]:
            goes_on, ends = (
                [op.construct for op in region.ops[:1] if isinstance(op, Exit)] for region in choice.regions
            )
        case _:
            return
    own, rest = set(walk(body)), body.ops[len(carried) + 2 :]
    if (
        (goes_on, ends) != ([choice], [loop])
        or choice.regions[1].ops[0].code != "break"
        or isinstance(rest[0], Phi)
    ):
        return
    if counter not in carried or counter.type is not I64 or bound in own or test.predicate not in _TESTS:
        return
    step, (sign, beyond) = _step_of(counter, holder), _TESTS[test.predicate]
    if not step or step * sign < 0 or not _cannot_wrap(bound, parameters):
        return
    if [op for op in function.ops() if test in op.operands] != [choice]:
        return
    stop = Op("add", I64, [bound, integer(I64, beyond)])
    holder.ops.insert(holder.ops.index(loop), stop)
    loop.code, loop.type = "for", I64
    loop.operands = [counter.value_from(holder), stop, integer(I64, step)]
    loop.regions, body.ops = [Block(carried), body, choice.regions[1]], rest
    for op in walk(body):  # the old counter stays, for what reads it after the loop
        op.operands = [loop if operand is counter else operand for operand in op.operands]


def count_loops(function: Function, parameters: Mapping[Value, Interval]) -> None:
    for block in function.all_blocks():
        for op in list(block.ops):
            if isinstance(op, Construct) and op.code == "while":
                _count(function, op, block, parameters)
