"""Moves a load out of a loop that repeats it. LLVM cannot, once it is a gather or has a mask.

before: jump head                                 before: %x = float load %own
body:   %x = float load %own            ->                jump head
"""

from cuda_codegen.analysis.counters import counter_of
from cuda_codegen.backends.cpu.simd.accesses import is_plain_access
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import TERMINATORS, Access, Op


def _leaves_alone(effect: Op, load: Access) -> bool:
    if not (isinstance(effect, Access) and is_plain_access(effect) and effect.aliasing and load.aliasing):
        return False
    return effect.aliasing.groups.isdisjoint(load.aliasing.groups)


def _hoist_from(loop: Loop, flow: Flow) -> None:
    """Only from the blocks that are sure to run, since a load or a division elsewhere might fault."""
    counter = counter_of(loop)
    entrances = [block for block in flow.predecessors[loop.head] if block not in loop.blocks]
    surely_runs = counter and counter.trip_count and counter.test.predicate == "slt"
    if not surely_runs or entrances[0].ops[-1].code != "jump":
        return
    inside = set(loop.ops())
    effects = [op for op in inside if op.has_effect and op.code not in TERMINATORS]
    for block in (loop.head, loop.head.successors[0]):
        for op in list(block.ops):
            if op.has_effect or op.code in ("phi", "alloca") or not inside.isdisjoint(op.operands):
                continue
            if not isinstance(op, Access) or all(_leaves_alone(effect, op) for effect in effects):
                block.ops.remove(op)
                inside.remove(op)
                entrances[0].ops.insert(-1, op)


def hoist_loads(function: Function) -> None:
    flow = Flow(function)
    for loop in reversed(flow.loops.values()):
        _hoist_from(loop, flow)
