"""The pass that lowers a kernel's tiles for one device."""

import math
from collections.abc import Collection

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Function, Memory, Module, shared_layout
from cuda_codegen.ir.ops import Call, TileOp
from cuda_codegen.ir.types import I32, PTR, aligned
from cuda_codegen.ir.values import Value
from cuda_codegen.options import OptionData
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.transforms.tiles import pool
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.lowering import Lowering
from cuda_codegen.transforms.tiles.outline import Outline
from cuda_codegen.transforms.tiles.pipelines import REGISTERS
from cuda_codegen.transforms.tiles.planning import Plan
from cuda_codegen.transforms.tiles.preparing import (
    accumulate_in_products,
    count_turns,
    dissolve_scopes,
    quicken_exponentials,
)
from cuda_codegen.transforms.tiles.uniformity import may_lose_threads, require_uniform
from cuda_codegen.transforms.tiles.writer import Writer

_STAGES_TO_TRY = (4, 2, 1)  # a shorter ring leaves more room for the rest of its loop
# The most shared memory that a block can have, in KiB, by compute capability.
_KIBIBYTES = {75: 64, 80: 163, 87: 163, 90: 227, 100: 227, 101: 227, 103: 227, 110: 227}
_OTHERWISE = 99
_MOST_REGISTERS = 255
_MOST_PARAMETERS = 200  # of 8 bytes, which leave room for tensor maps in the 4 KiB that every driver allows


def shared_capacity(target: str) -> int:
    """The CPU device, and a kernel whose target is not known yet, have the most that any GPU has."""
    digits = "".join(filter(str.isdigit, target)) if target.startswith(("sm_", "compute_")) else "90"
    return 1024 * _KIBIBYTES.get(max(int(digits), 75), _OTHERWISE)


def _move_dynamic_arrays(module: Module, function: Function, writer: Writer, reserved: int) -> None:
    """The launch's own dynamic shared memory follows the pool."""
    same: dict[Value, Value] = {}
    for block in function.all_blocks():
        ops, block.ops = block.ops, []
        with writer.inside(block):
            for op in ops:
                name = op.callee.name if isinstance(op, Call) else ""
                if name != pool.NAME and name in module.memory and module.memory[name]["space"] == "dynamic":
                    same[op] = writer.moved(writer.call(pool.NAME, PTR, pure=True), reserved)
                elif op.primitive == ("register", "dynamic"):
                    same[op] = (writer.number(writer.primitive("pool", I32)) - reserved).ir
                else:
                    block.ops.append(op)
    function.substitute(same)


def _registers(options: OptionData, threads: int) -> int:
    """The most that ptxas may give a thread."""
    most_threads, blocks, *_ = *(options["launch_bounds"] or [threads]), 1
    return min(REGISTERS // (most_threads * blocks), options["max_registers"] or _MOST_REGISTERS)


def lower_tiles(
    module: Module, target: str, options: OptionData, launch: Launch, allowed: Collection[str]
) -> None:
    """`allowed` may have Hopper's "warpgroups" and "tensor-maps". Raises TileError."""
    original = module.entry
    block = next((op.numbers for op in original.ops() if isinstance(op, TileOp) and op.name == "block"), None)
    if block is None:  # constants have ruled them all out
        return
    is_checked = any(op.primitive[:1] == ("check",) for op in original.ops())
    dissolve_scopes(original)
    require_uniform(module)
    accumulate_in_products(original)
    count_turns(original)
    quicken_exponentials(original)
    dynamic = [array["alignment"] for array in module.memory.values() if array["space"] == "dynamic"]
    registers = 0
    if "warpgroups" in allowed and not may_lose_threads(module):  # for which the others would wait
        registers = _registers(options, math.prod(block))
    has_room = len(original.parameters) <= _MOST_PARAMETERS
    with_maps = launch if "tensor-maps" in allowed and has_room else None
    # The operands of warpgroups can take more room, so the last try is without them.
    tries = list(dict.fromkeys([*((stages, registers) for stages in _STAGES_TO_TRY), (1, 0)]))
    for stages, registers in tries:
        function, writer = original.copy(), Writer(block, is_checked)
        outline = Outline(function)
        plan = Plan(outline, writer.threads, registers, options["fastmath"])
        alignment = max([pool.GROUP_ALIGNMENT if plan.by_groups else pool.ALIGNMENT, *dynamic])
        capacity = shared_capacity(target) - aligned(shared_layout(module.memory)[1], alignment)
        memory = pool.Pool(writer, capacity, feeds_groups=bool(plan.by_groups))
        try:
            Lowering(module, function, Kernel(outline, plan, writer, memory), stages, with_maps).run()
            break
        except pool.OutOfSharedMemory:
            if (stages, registers) == tries[-1]:
                raise
    if reserved := aligned(memory.most, alignment):
        if dynamic:
            _move_dynamic_arrays(module, function, writer, reserved)
        module.memory[pool.NAME] = Memory(space="dynamic", bytes=0, alignment=alignment, reserved=reserved)
        if plan.by_groups and memory.blocks > 1 and memory.blocks * reserved <= capacity:
            module.memory[pool.NAME]["blocks"] = memory.blocks
        if memory.tensor_maps:
            module.memory[pool.NAME]["tensor_maps"] = memory.tensor_maps
    remove_dead_code(function)
    module.functions[module.entry_name] = function
