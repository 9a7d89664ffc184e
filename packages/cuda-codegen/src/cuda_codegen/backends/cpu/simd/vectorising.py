"""Makes the entry point, which runs one thread, into a function that runs a block of threads in lanes."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.backends.cpu import machine, polling
from cuda_codegen.backends.cpu.simd import preparing
from cuda_codegen.backends.cpu.simd.accesses import item_type
from cuda_codegen.backends.cpu.simd.control import BlockWriter
from cuda_codegen.backends.cpu.simd.gangs import Gangs, place_threads, possible_gangs
from cuda_codegen.backends.cpu.simd.hoisting import hoist_loads
from cuda_codegen.backends.cpu.simd.order import Order, ends_at_barrier
from cuda_codegen.backends.cpu.simd.spreads import UNIFORM, Spreads
from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Access, Block, Op
from cuda_codegen.ir.types import size_of
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.fold import fold_constants

MOST_OPERATIONS = 4000  # LLVM would take many seconds over the vectors of a larger kernel
_THREADS_IN_A_CALL = 8192  # of a kernel with so little work that to start a block would be most of it
_NEED_OWN_CALL = (("barrier",), ("cluster",), ("spend",))  # the last is in each long loop
_MOST_BLOCKS = 2**30
_REPEATS = 8  # a guess, for each loop
_GUESSED_ACCESS_COST = 4


class _Plan(NamedTuple):
    gangs: Gangs
    order: Order
    spreads: Spreads

    def _cost_of(self, op: Op, block: Block) -> float:
        if not isinstance(op, Access) or op.code not in ("load", "store"):
            return 1
        spread = self.spreads.at(op.address, block)
        if spread != UNIFORM and spread.step != size_of(item_type(op)):
            return 2 * self.gangs.width
        return 1 if spread.is_certain else _GUESSED_ACCESS_COST

    @property
    def cost(self) -> float:
        """Of a block of threads, roughly. Most of it is in the accesses that go lane by lane."""
        total = 0.0
        for block in self.order.blocks:
            depth = sum(block in loop.blocks for loop in self.order.flow.loops.values())
            total += _REPEATS**depth * sum(self._cost_of(op, block) for op in block.ops)
        return total * self.gangs.total / self.gangs.blocks


def _plan(entry: Function, gangs: Gangs, grid_x: int) -> _Plan:
    function = entry.copy()
    place_threads(function, gangs, grid_x, has_barriers=any(map(preparing.is_barrier, function.ops())))
    order = Order(function, preparing.shape_control_flow(function))
    return _Plan(gangs, order, Spreads(order))


def _waits_together(plan: _Plan) -> bool:
    """Whether no lane can come to a barrier, or to a warp operation, after others have passed it."""

    def exchanges(op: Op) -> bool:
        return op.primitive[:1] == ("warp",)

    order = plan.order
    before_exchanges = order.leading_to(exchanges)
    for block, elsewhere in plan.spreads.waiting.during.items():
        if ends_at_barrier(block) and elsewhere - {order.last}:
            return False
        if any(map(exchanges, block.ops)) and not elsewhere.isdisjoint(before_exchanges):
            return False
    return True


def _blocks_in_a_call(module: Module, launch: Launch) -> int:
    """Short blocks that have nothing of their own run together, and so go through memory in long rows."""
    has_shared = any(array["space"] != "constant" for array in module.memory.values())
    needs_own_call = any(op.primitive[:1] in _NEED_OWN_CALL for op in module.entry.ops())
    if has_shared or needs_own_call or launch.bound("cluster.blocks")[1] > 1 or launch.grid[0] > _MOST_BLOCKS:
        return 1
    calls = -(-launch.grid[0] // (_THREADS_IN_A_CALL // math.prod(launch.block)))
    return -(-launch.grid[0] // calls)


def vectorise(module: Module, launch: Launch, asked: Mapping[str, int]) -> Launch:
    """`asked` may name the axis along which lanes lie, with their number. Gives the launch to make."""
    entry, vectors = module.entry, machine.vector_unit()
    fold_constants(entry)
    preparing.require_suitable(module)
    hoist_loads(entry)
    polling.count_loops(entry, in_strips=False)
    preparing.write_out_formulas(entry)
    remove_dead_code(entry)
    if sum(1 for _ in entry.ops()) > MOST_OPERATIONS:
        raise ScheduleError("the kernel is too large to run in SIMD lanes")
    needs_warps = any(map(preparing.is_of_warp, entry.ops()))
    blocks, (grid_x, *other_axes) = _blocks_in_a_call(module, launch), launch.grid
    plans = [
        _plan(entry, gangs._replace(blocks=blocks), grid_x)
        for gangs in possible_gangs(launch.block, asked, vectors.lanes, needs_warps)
    ]
    if not (plans := list(filter(_waits_together, plans))):
        raise ScheduleError(
            "the kernel cannot run in SIMD lanes, because threads may wait in different places"
        )
    gangs, order, spreads = min(plans, key=lambda plan: plan.cost)
    entry.blocks = BlockWriter(order, spreads, gangs, vectors.has_masks).write()
    module.functions = {entry.name: entry}
    return launch.reshaped([-(-grid_x // blocks), *other_axes], launch.block)
