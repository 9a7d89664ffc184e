"""Starts a load that follows a loop ahead of it, so that the loop hides the wait for memory.

    before: jump(head)                        before: %v = float load %p
    ...                              ->               jump(head)
    after:  %v = float load %p                ...

NVIDIA's compilers move no load across a loop. This moves only the first reads of an array that nothing
writes, since later ones tend to hit a cache, and only where they were sure to run.
"""

from collections.abc import Container

from cuda_codegen.analysis.accesses import Accesses, Root
from cuda_codegen.analysis.counters import counter_of
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Block, Op, Phi, operands_of
from cuda_codegen.ir.types import size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached

_MOST_BYTES = 8  # each four take a register throughout the loop


def load_early(module: Module) -> None:
    entry = module.entry
    flow = Flow(entry)
    loops = [(loop, ends) for loop in _outermost(flow) if (ends := _around(loop, flow))]
    if not loops:
        return
    accesses = Accesses(module, entry)
    unchanging = {array for array, promises in entry.promises.items() if "unchanging" in promises}
    first_read: dict[Root, Block] = {}
    for block in flow.order:
        for load in (op for op in block.ops if op.code == "load"):
            for array in accesses.roots(load.operands[0]):
                first_read.setdefault(array, block)
    for loop, (before, after) in loops:
        unread = {array for array in unchanging if first_read.get(array) is after}
        loads = [op for op in _sure_loads(after) if accesses.roots(op.operands[0]) <= unread]
        _move(loads, loop, before, after)


def _outermost(flow: Flow) -> list[Loop]:
    found: list[Loop] = []
    nested: set[Block] = set()
    for head, loop in flow.loops.items() if flow.is_reducible else ():
        if head not in nested:
            found.append(loop)
            nested |= loop.blocks
    return found


def _around(loop: Loop, flow: Flow) -> tuple[Block, Block] | None:
    """The blocks before and after a loop, if the one is sure to lead to the other."""
    entries = [block for block in flow.predecessors[loop.head] if block not in loop.blocks]
    exits = [target for _, target in loop.exits]
    if len(entries) != 1 or len(exits) != 1 or entries[0].ops[-1].code != "jump":
        return None
    if len(flow.predecessors[exits[0]]) != 1 or not any(op.code == "load" for op in exits[0].ops):
        return None
    counter = counter_of(loop)
    if counter and counter.trip_count is not None:  # a short one is unrolled, and a long one gains nothing
        return None
    return None if any(map(_may_stop_or_wait, loop.ops())) else (entries[0], exits[0])


def _may_stop_or_wait(op: Op) -> bool:
    return op.has_effect and op.code != "store" and not op.targets


def _sure_loads(block: Block) -> list[Op]:
    loads = []
    for op in block.ops:
        if _may_stop_or_wait(op):
            break
        if op.code == "load":
            loads.append(op)
    return loads


def _move(loads: list[Op], loop: Loop, before: Block, after: Block) -> None:
    """Moves those loads, with their addresses, that need nothing from the loop."""
    if not loads:
        return
    late: Container[Value] = {*loop.ops(), *after.ops}
    own: Container[Value] = set(after.ops)
    moved: set[Value] = set()
    room = _MOST_BYTES
    for load in loads:
        needed = reached(load.operands, lambda value: operands_of(value) if value in own else ())
        steps = [value for value in needed if isinstance(value, Op) and value in late]
        is_free = all(op in own and not isinstance(op, Phi) and op.code != "load" for op in steps)
        if is_free and (room := room - max(size_of(load.type), 4)) >= 0:
            moved.update(steps, [load])
    before.ops[-1:-1] = [op for op in after.ops if op in moved]
    after.ops = [op for op in after.ops if op not in moved]
