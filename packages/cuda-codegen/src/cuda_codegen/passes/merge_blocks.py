"""Has one real block do the work of several neighbours, where blocks are many, short and independent.

    body(blockIdx.x)     ->     body(4 * blockIdx.x); body(4 * blockIdx.x + 1); ... with a quarter of the grid

A GPU starts blocks more slowly than it runs a short one, and a thread with one load in flight cannot
fill the memory bus. With the launch's shape known, each thread can take several blocks' elements.
"""

import math
from collections.abc import Callable, Collection

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import Function, Module, copy_blocks
from cuda_codegen.ir.ops import Block, Call, Jump, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import IntConstant, Value, integer

NAME = "merge-blocks"
FEWEST_THREADS = 2**22  # what is left after merging must still fill a large GPU several times
FEWEST_BLOCKS = 8
MOST_OPERATIONS = 400
MOST_REPEATS = 64
_BLOCK_INDEX, _BLOCK_COUNT = ("register", "ctaid", "x"), ("register", "nctaid", "x")


def is_large(launch: Launch) -> bool:
    shape = [launch.exactly(f"{name}.{axis}") or 0 for name in ("gridDim", "blockDim") for axis in "xyz"]
    return math.prod(shape) >= FEWEST_THREADS


def may_merge(module: Module, launch: Launch, taken_as_pure: Collection[str] = ()) -> bool:
    """Whether there are several blocks, each short and independent of the others."""
    if (launch.exactly("gridDim.x") or 0) < FEWEST_BLOCKS or launch.exactly("cluster.blocks") != 1:
        return False
    used = module.entry.used_values()

    def stands_alone(call: Call) -> bool:
        if call.callee.pure or call.callee.name in taken_as_pure:
            return call.primitive != _BLOCK_COUNT
        return call.callee.name.startswith("llvm.lifetime") or (
            call.effect is Effect.ATOMIC and call not in used
        )

    return (
        len(module.functions) == 1
        and sum(len(block.ops) for block in module.entry.blocks) <= MOST_OPERATIONS
        and all(array["space"] == "constant" for array in module.memory.values())
        and all(map(stands_alone, module.entry.calls()))
    )


def _will_be_unrolled(loop: Loop) -> bool:
    stops = [op.operands[1] for op in loop.head.ops if op.code == "icmp"]
    is_short = any(isinstance(stop, IntConstant) and 0 <= stop.value <= MOST_REPEATS for stop in stops)
    return is_short and all(block is loop.head for block, _ in loop.exits)


def _blocks_to_merge(function: Function) -> int:
    loops = Flow(function).loops.values()
    if not loops:
        return 4
    return 2 if all(map(_will_be_unrolled, loops)) else 1


def _copy(function: Function, block_index: Value, then: Block) -> list[Block]:
    """The function's blocks, for the block `block_index`, ending in a jump to `then`."""
    indices: dict[Value, Value] = {op: block_index for op in function.ops() if op.primitive == _BLOCK_INDEX}
    blocks = copy_blocks(function.blocks, indices)
    for block in blocks:
        if block.ops[-1].code == "return":
            block.ops[-1] = Jump("jump", [then])
    return blocks


def _joined(inner: Function, outer: Function, groups: int, merged: int) -> list[Block]:
    """The first `groups` blocks each run `inner` `merged` times; any later block runs `outer` once."""
    head, end = Block(), Block([Op("return", VOID)])
    builder = Builder(head)
    real = builder.primitive("register_ctaid_x", I32)
    first = builder.arithmetic("mul", real, integer(I32, merged), in_range=True)
    indices = [builder.arithmetic("add", first, integer(I32, part), in_range=True) for part in range(merged)]
    alone = builder.arithmetic("add", real, integer(I32, groups * (merged - 1)), in_range=True)
    blocks = [end]
    for index in reversed(indices):
        blocks[:0] = _copy(inner, index, blocks[0])
    single = _copy(outer, alone, end)
    merges = builder.compare("slt", real, integer(I32, groups))
    builder.append(Jump("branch", [blocks[0], single[0]], [merges]))
    blocks[-1:-1] = single
    for block in blocks:
        head.ops[:0] = [op for op in block.ops if op.code == "alloca"]
        block.ops = [op for op in block.ops if op.code != "alloca"]
    return [head, *blocks]


def merge_blocks(
    module: Module, launch: Launch, general: Module, narrowed: Callable[[Launch], Module]
) -> int:
    """Returns the gridDim.x to launch with.

    `module` is `general`, narrowed for `launch`. `narrowed` does the same for another launch.
    """
    if not may_merge(general, launch):
        raise ScheduleError("the blocks are too few or too long, or depend on one another")
    merged, blocks = _blocks_to_merge(module.entry), launch.bound("gridDim.x")[0]
    if merged == 1:
        raise ScheduleError("the blocks have long loops")
    # The last block stays alone, since without it the check of an array's end can often be dropped.
    groups = (blocks - 1) // merged
    inner = narrowed(Launch(launch.arguments, {**launch.facts, "gridDim.x": (groups * merged,) * 2}))
    module.entry.blocks = _joined(inner.entry, module.entry, groups, merged)
    return blocks - groups * (merged - 1)
