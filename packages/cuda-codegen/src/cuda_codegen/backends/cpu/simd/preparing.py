"""Brings a flat function into the form that the rest expects, or says why its threads cannot share lanes.

In that form the formulas are written out, a barrier ends its block, each loop has one block that does
nothing but go back to its head, and the function returns in one place.
"""

import functools

import llvmlite.binding as llvm

from cuda_codegen.backends.cpu.functions import THREAD
from cuda_codegen.backends.cpu.math import library
from cuda_codegen.backends.cpu.suspensions import find_suspensions
from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir import parse_llvm
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function, Module, copy_blocks
from cuda_codegen.ir.ops import Block, Call, Callee, Jump, Op, Phi, Slot, callee_name
from cuda_codegen.ir.primitives import Declaration, Effect, family_of, parts_of
from cuda_codegen.ir.primitives.table import declarations, define
from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import Value

_FORMULAS = frozenset({"index", "advance", "divide", "truncate", "half", "hide", "opaque", "quick", "nearly"})
_WARP_OPERATIONS = frozenset({"sync", "shuffle", "ballot", "reduce"})


class Tally(Op):
    """What a barrier such as `syncthreads_count` gives. It begins the block after that barrier."""

    def __init__(self, reduction: str) -> None:
        super().__init__("freeze", I32)
        self.reduction = reduction


def is_barrier(op: Op) -> bool:
    return op.primitive[:1] == ("barrier",)


def is_of_warp(op: Op) -> bool:
    return op.primitive[:1] in (("warp",), ("turn",))


def _obstacle_in(op: Op) -> str | None:
    match op.primitive:
        case ["print", *_]:
            return "it prints"
        case ["warp", operation, *_] if operation not in _WARP_OPERATIONS:
            return "it uses activemask or a match"
    if op.effect is Effect.WAIT and not (is_barrier(op) or is_of_warp(op)):
        return "it waits for other blocks"
    if op.code == "switch" or (isinstance(op, Slot) and op.operands):
        return "it has a switch or an allocation of its own"
    return None


def require_suitable(module: Module) -> None:
    obstacles = [obstacle for op in module.ops() if (obstacle := _obstacle_in(op))]
    if any(callee_name(op) in module.functions for op in module.ops()):
        obstacles.append("it calls a function that is not inlined")
    if find_suspensions(module).spins:
        obstacles.append("a loop may wait for another thread")
    if not Flow(module.entry).is_reducible:
        obstacles.append("a loop has two entrances")
    if obstacles:
        raise ScheduleError(f"the kernel cannot run in SIMD lanes, because {obstacles[0]}")


@functools.cache
def _body_of(callee: Callee) -> Function | None:
    """The same definition that scalar code calls."""
    declaration = Declaration(callee.name, callee.result.text, tuple(kind.text for kind in callee.arguments))
    if callee.name.startswith("__nv_"):
        return library.formula_for_lanes(declaration)
    family, parts = family_of(callee.name), parts_of(callee.name)
    if not family or parts[0] not in _FORMULAS:
        return None
    text = define(declaration, family.host(declaration, *parts[1:]), THREAD, linkage="")
    parsed = llvm.parse_assembly("\n".join([text, *declarations([text]).values()]), llvm.create_context())
    for function in parsed.functions:
        for block in function.blocks:
            for value in (*function.arguments, block, *block.instructions):
                value.name = ""
    body = parse_llvm.parse(str(parsed), callee.name).entry
    del body.parameters[0]
    return body


def _split_after(block: Block, position: int) -> Block:
    """The block is left without an end."""
    rest = Block(block.ops[position + 1 :])
    del block.ops[position + 1 :]
    for phi in (phi for successor in rest.successors for phi in successor.phis):
        phi.sources = [rest if source is block else source for source in phi.sources]
    return rest


def _inline(block: Block, position: int, body: Function, results: dict[Value, Value]) -> list[Block]:
    """Gives the new blocks."""
    call = block.ops[position]
    copies = copy_blocks(body.blocks, dict(zip(body.parameters, call.operands, strict=True)))
    if len(copies) == 1:
        results[call] = copies[0].ops.pop().operands[0]
        block.ops[position : position + 1] = copies[0].ops
        return []
    rest, result = _split_after(block, position), Phi(call.type)
    block.ops[-1] = Jump("jump", [copies[0]])
    for copy in copies:
        if copy.ops[-1].code == "return":
            result.add(copy.ops[-1].operands[0], copy)
            copy.ops[-1] = Jump("jump", [rest])
    rest.ops.insert(0, result)
    results[call] = result
    return [*copies, rest]


def write_out_formulas(function: Function) -> None:
    results: dict[Value, Value] = {}
    for block in list(function.blocks):
        block.ops = [op for op in block.ops if not callee_name(op).startswith("llvm.lifetime")]
        for position, op in reversed(list(enumerate(block.ops))):
            if isinstance(op, Call) and (body := _body_of(op.callee)):
                function.blocks += _inline(block, position, body, results)
    function.substitute(results)


def _end_blocks_at_barriers(function: Function) -> None:
    for block in list(function.blocks):
        for position, op in reversed(list(enumerate(block.ops))):
            if is_barrier(op):
                function.blocks.append(rest := _split_after(block, position))
                block.ops.append(Jump("jump", [rest]))
                if op.type is not VOID:
                    rest.ops.insert(0, tally := Tally(op.primitive[1]))
                    function.substitute({op: tally})


def _skip_empty_blocks(function: Function) -> None:
    """So that lanes with nothing left to do are seen to have ended."""
    for block in reversed(Flow(function).order):
        end = block.ops[-1]
        if isinstance(end, Jump) and not any(map(is_barrier, block.ops[-2:])):
            for target in end.targets:
                if len(target.ops) == 1 and target.ops[0].code == "jump" and not target.successors[0].phis:
                    end.redirect(target, target.successors[0])
            if len(set(end.targets)) == 1:
                block.ops[-1] = Jump("jump", end.targets[:1])


def _add_latch(head: Block, tails: list[Block]) -> Block:
    latch = Block([Jump("jump", [head])])
    for phi in head.phis:
        values = [phi.remove(tail) for tail in tails]
        if len(set(values)) > 1:
            latch.ops.insert(0, Phi(phi.type, values, tails))
        phi.add(latch.ops[0] if len(set(values)) > 1 else values[0], latch)
    for tail in tails:
        end = tail.ops[-1]
        assert isinstance(end, Jump)
        end.redirect(head, latch)
    return latch


def shape_control_flow(function: Function) -> Block:
    """Gives the one block that returns."""
    last = Block([Op("return", VOID)])
    for block in function.blocks:
        if block.ops[-1].code in ("return", "unreachable"):
            block.ops[-1] = Jump("jump", [last])
    function.blocks.append(last)
    _end_blocks_at_barriers(function)
    _skip_empty_blocks(function)
    flow = Flow(function)
    for block in flow.order:
        for phi in block.phis:
            sources = flow.predecessors[block]
            phi.operands, phi.sources = [phi.value_from(source) for source in sources], list(sources)
    latches = [_add_latch(head, list(loop.tails)) for head, loop in flow.loops.items()]
    function.blocks = [*(block for block in flow.order if block is not last), *latches, last]
    return last
