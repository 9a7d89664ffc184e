"""Has one real block do the work of several neighbours, where blocks are many, short and independent.

A GPU starts blocks more slowly than it runs a short one, and a thread with one load in flight cannot
fill the memory bus. With the launch's shape known, each thread can take several blocks' elements.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from cuda_codegen.ir.primitives import PREFIX, Declaration, Effect
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.ir import Function, Instruction
from cuda_codegen.optimizer.specialize import Variant, specialize
from cuda_codegen.variants.facts import Facts
from cuda_codegen.variants.program import Program

FEWEST_THREADS = 2**22  # what is left after merging must still fill a large GPU several times
MOST_INSTRUCTIONS = 400
MOST_REPEATS = 64
_BLOCK_INDEX, _BLOCK_COUNT = f"{PREFIX}register_ctaid_x", f"{PREFIX}register_nctaid_x"
_SCOPES = re.compile(r", !(?:alias.scope|noalias) !\d+")


def _is_short_and_independent(program: Program) -> bool:
    module = program.module
    entry = module.functions[program.entry]
    used = {arg for instruction in entry.instructions() for arg in instruction.args}

    def stands_alone(call: Instruction) -> bool:
        if call.detail in module.pure:
            return call.detail != _BLOCK_COUNT
        return call.detail.startswith("llvm.lifetime") or (
            call.effect is Effect.ATOMIC and call.name not in used
        )

    return (
        len(module.functions) == 1
        and sum(map(len, entry.blocks.values())) <= MOST_INSTRUCTIONS
        and all(array["space"] == "constant" for array in program.memory.values())
        and all(stands_alone(instruction) for instruction in entry.instructions() if instruction.op == "call")
    )


def _blocks_to_merge(function: Function) -> int:
    """Four for straight code, two where every loop will be unrolled, and otherwise one."""
    flow = Flow(function)
    for tail, head in flow.back_edges:
        members = flow.loop(tail, head)
        stops = [i.args[1] for i in function.blocks[head] if i.op == "icmp"]
        leaves_elsewhere = any(not members.issuperset(flow.successors[label]) for label in members - {head})
        if leaves_elsewhere or not any(stop.isdigit() and int(stop) <= MOST_REPEATS for stop in stops):
            return 1
    return 2 if flow.back_edges else 4


def _copy(
    function: Function, tag: str, block_index: str, then: str
) -> Iterator[tuple[str, list[Instruction]]]:
    """The function's blocks under new names, for the block `block_index`, ending in a jump to `then`."""

    def renamed(value: str) -> str:
        return f"{value}.{tag}" if value[:1] == "%" and value not in function.parameters else value

    def copied(old: Instruction) -> Instruction:
        if old.op == "ret":
            return Instruction("br", labels=[then])
        if old.detail == _BLOCK_INDEX:
            return Instruction("bitcast", renamed(old.name), "i32", [block_index], ["i32"])
        names = {"args": list(map(renamed, old.args)), "labels": list(map(renamed, old.labels))}
        return replace(old, name=renamed(old.name), **names)  # type: ignore[arg-type]

    for label, block in function.blocks.items():
        yield renamed(label), list(map(copied, block))


def _join(inner: Function, outer: Function, groups: int, merged: int) -> Function:
    """The first `groups` blocks each run `inner` `merged` times; any later block runs `outer` once."""

    def arithmetic(op: str, name: str, a: str, b: int) -> Instruction:
        return Instruction(op, name, "i32", [a, str(b)], ["i32", "i32"], flags="nsw ")

    starts = [f"{next(iter(inner.blocks))}.part{part}" for part in range(merged)]
    head = [
        Instruction("call", "%real", "i32", detail=_BLOCK_INDEX),
        arithmetic("mul", "%first", "%real", merged),
        *(arithmetic("add", f"%block{part}", "%first", part) for part in range(merged)),
        arithmetic("add", "%single", "%real", groups * (merged - 1)),
        Instruction("icmp", "%merges", "i1", ["%real", str(groups)], ["i32", "i32"], "slt"),
        Instruction(
            "br", args=["%merges"], types=["i1"], labels=[starts[0], f"{next(iter(outer.blocks))}.single"]
        ),
    ]
    blocks = {"%head": head}
    for part, then in enumerate([*starts[1:], "%end"]):
        blocks.update(_copy(inner, f"part{part}", f"%block{part}", then))
    for label, block in _copy(outer, "single", "%single", "%end"):  # its alias scopes are another variant's
        blocks[label] = [replace(i, suffix=_SCOPES.sub("", i.suffix)) for i in block]
    for block in list(blocks.values())[1:]:
        head[:0] = (instruction for instruction in block if instruction.op == "alloca")
        block[:] = (instruction for instruction in block if instruction.op != "alloca")
    return replace(inner, blocks={**blocks, "%end": [Instruction("ret")]})


def merge_blocks(program: Program, facts: Facts) -> tuple[Variant, int] | None:
    """The merged variant and the gridDim.x to launch it with, or None where merging would not pay."""
    shape = [facts.get(f"{name}.{axis}", (0, 1)) for name in ("gridDim", "blockDim") for axis in "xyz"]
    if any(low != high for low, high in shape) or facts.get("cluster.blocks") != (1, 1) or program.modules:
        return None
    blocks = shape[0][0]
    if math.prod(low for low, _ in shape) < FEWEST_THREADS or blocks < 8:
        return None
    if program.options["lineinfo"] or not _is_short_and_independent(program):
        return None
    outer = specialize(program, facts)
    if (merged := _blocks_to_merge(outer.module.functions[program.entry])) == 1:
        return None
    # The last block stays alone, since without it the check of an array's end can often be dropped.
    groups = (blocks - 1) // merged
    inner = specialize(program, facts | {"gridDim.x": (groups * merged,) * 2})
    joined = _join(
        inner.module.functions[program.entry], outer.module.functions[program.entry], groups, merged
    )
    inner.module = replace(
        inner.module,
        functions={program.entry: joined},
        declarations={**inner.module.declarations, _BLOCK_INDEX: Declaration(_BLOCK_INDEX, "i32", ())},
    )
    return inner, blocks - groups * (merged - 1)
