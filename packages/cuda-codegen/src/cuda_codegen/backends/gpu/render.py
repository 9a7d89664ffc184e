"""Writes the LLVM 7 text that libNVVM reads."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cuda_codegen.backends.constants import initializer
from cuda_codegen.backends.gpu.nvvm import HEADER as HEADER
from cuda_codegen.ir.primitives import MEMORY_PREFIX, Declaration, family_of, parts_of
from cuda_codegen.ir.primitives.table import declarations, define
from cuda_codegen.optimizer.ir import Function, Instruction, Module
from cuda_codegen.optimizer.render import for_llvm7, render, typed_pointers
from cuda_codegen.optimizer.specialize import Facts, Variant
from cuda_codegen.variants.program import Program

CONSTANT_BANK_BYTES = 60 * 1024  # of 64: libdevice and ptxas put their own constants there too
_GLOBAL, _SHARED, _CONSTANT = 1, 3, 4


def is_foreign(module: Module) -> bool:
    """Whether an intrinsic wrote IR that only its original typed pointers can tell libNVVM about."""
    typed = (
        d
        for name, d in module.declarations.items()
        if name.startswith("nvvm.") or name.startswith("llvm.mem")
    )
    return (
        bool(module.globals)
        or any("ptr" in " ".join(declaration.arguments) for declaration in typed)
        or any(
            instruction.type[0] in "<?"
            for function in module.functions.values()
            for instruction in function.instructions()
        )
    )


def _arrays(memory: Mapping[str, Mapping[str, Any]], linkage: str) -> Iterator[str]:
    bank = CONSTANT_BANK_BYTES
    for name, array in sorted(memory.items(), key=lambda item: item[1]["bytes"]):
        kind, space = f"[{array['bytes']} x i8]", _SHARED
        if array["space"] == "constant":
            bank -= array["bytes"] + array["alignment"]
            space = _CONSTANT if bank >= 0 else _GLOBAL
            yield f"@{name}_data = internal addrspace({space}) constant {initializer(array)}"
        elif array["space"] == "dynamic":
            yield f"@{name}_data = external addrspace({space}) global {kind}, align {array['alignment']}"
        else:
            alignment = f"align {array['alignment']}"
            yield f"@{name}_data = internal addrspace({space}) global {kind} undef, {alignment}"
        body = f"""%generic = addrspacecast {kind} addrspace({space})* @{name}_data to {kind}*
            %r = bitcast {kind}* %generic to i8*
            ret i8* %r"""
        yield define(Declaration(name, "i8*", ()), body, linkage=linkage)


def definitions(
    declared: Iterable[Declaration],
    memory: Mapping[str, Mapping[str, Any]],
    linkage: str,
    known: Iterable[str] = (),
) -> str:
    """Defines the primitives and arrays among `declared`, and declares what they call, but for `known`."""
    bodies = [
        define(declaration, family.gpu(declaration, *parts_of(declaration.name)[1:]), linkage=linkage)
        for declaration in declared
        if (family := family_of(declaration.name))
    ]
    called = (line for name, line in declarations(bodies).items() if name not in known)
    return "\n".join([*bodies, *called, *_arrays(memory, linkage), ""])


def annotate_kernel(name: str, pointer_type: str, launch_bounds: Sequence[int]) -> str:
    keys = "kernel", "maxntidx", "minctasm", "cluster_max_blocks"
    properties = zip(keys, (1, *launch_bounds), strict=False)
    pairs = "".join(f', !"{key}", i32 {value}' for key, value in properties)
    kernel = f'{pointer_type} @"{name}"'
    # Link-time optimisation drops a kernel that is not marked as used.
    used = f'@llvm.used = appending global [1 x i8*] [i8* bitcast ({kernel} to i8*)], section "llvm.metadata"'
    return f"\n{used}\n!nvvm.annotations = !{{!999998}}\n!999998 = !{{{kernel}{pairs}}}\n"


def _unfusable(instruction: Instruction, unique: int) -> Iterator[Instruction]:
    """The same sum or product as an intrinsic that no later stage fuses with another."""
    op, kind = instruction.op, instruction.type
    if op not in ("fadd", "fsub", "fmul") or kind not in ("float", "double"):
        yield instruction
        return
    first, second = instruction.args
    if op == "fsub":
        yield replace(instruction, op="fneg", name=f"%negated{unique}", args=[second], types=[kind])
        second = f"%negated{unique}"
    callee = f"llvm.nvvm.{'mul' if op == 'fmul' else 'add'}.rn.{kind[0]}"
    yield replace(instruction, op="call", detail=callee, args=[first, second], flags="")


def _function(function: Function, variant: Variant, is_entry: bool, unfusable: bool) -> Iterator[str]:
    attributes = variant.attributes if is_entry else {}
    parameters = ", ".join(
        f"{kind} {attributes.get(name, '')}{name}" for name, kind in function.parameters.items()
    )
    location = f" !dbg {function.location}" if function.location else ""
    linkage = "" if is_entry else "internal "
    head = f'{linkage}{function.result} @"{function.name}"({parameters})'
    yield f"define {head} convergent nounwind{location} {{"
    unique = itertools.count()
    for label, block in function.blocks.items():
        yield f"{label[1:]}:"
        for instruction in block:
            if instruction.detail.startswith("llvm.lifetime"):
                instruction = replace(instruction, args=["-1", *instruction.args[-1:]], types=["i64", "ptr"])
            for each in _unfusable(instruction, next(unique)) if unfusable else (instruction,):
                yield from map(render, for_llvm7(each, next(unique)))
    yield "}"


def _line_tables(metadata: list[str]) -> str:
    """LLVM's line tables in LLVM 7's words, as one compile unit."""
    text = "\n".join(metadata)
    units = re.findall(r"^(!\d+) = distinct !DICompileUnit", text, re.MULTILINE)
    if not units:
        return ""
    text = re.sub(r"^!llvm.dbg.cu = .*", f"!llvm.dbg.cu = !{{{units[0]}}}", text, flags=re.MULTILINE)
    return re.sub(
        r"spFlags: [\w |]+, unit: !\d+", f"isDefinition: true, isOptimized: true, unit: {units[0]}", text
    )


def render_module(program: Program, variant: Variant, facts: Facts, unfusable: bool = False) -> str:
    """`unfusable` keeps the kernel's own roundings even if libNVVM is allowed to fuse."""
    module = variant.module
    functions = (
        _function(f, variant, name == program.entry, unfusable) for name, f in module.functions.items()
    )
    lines = list(itertools.chain.from_iterable(functions))
    called = {
        i.detail for function in module.functions.values() for i in function.instructions() if i.op == "call"
    }
    used = [declaration for name, declaration in module.declarations.items() if name in called]
    rounded = {f"llvm.nvvm.{op}.rn.{kind[0]}": kind for op in ("add", "mul") for kind in ("float", "double")}
    rounded = {name: kind for name, kind in rounded.items() if unfusable and name[5:] not in called}
    lines += [f'declare {kind} @"{name}"({kind}, {kind})' for name, kind in rounded.items()]
    for name, result, arguments in used:
        if not family_of(name) and not name.startswith(MEMORY_PREFIX):
            arguments = ("i64", "ptr") if name.startswith("llvm.lifetime") else arguments
            lines.append(f'declare {result} @"{name}"({", ".join(arguments)})')
    code = re.sub(r'@"llvm\.lifetime\.(\w+)\.p0"', r"@llvm.lifetime.\1.p0i8", "\n".join(lines))
    code = typed_pointers(code).replace('@"nvvm.', '@"llvm.nvvm.')
    typed = [Declaration(name, typed_pointers(r), tuple(map(typed_pointers, a))) for name, r, a in used]
    known = {f"llvm.{name}" if name.startswith("nvvm.") else name for name in called}
    known |= rounded.keys()
    memory = {name: array for name, array in program.memory.items() if name in called}
    entry_type = typed_pointers(f"void ({', '.join(module.functions[program.entry].parameters.values())})*")
    # With the block's size known, ptxas leaves enough registers for all its threads.
    block = [facts.get(f"blockDim.{axis}") for axis in "xyz"]
    size = (
        [math.prod(b[1] for b in block if b)] if all(block) and not program.options["max_registers"] else []
    )
    return "\n".join(
        [
            HEADER,
            code,
            definitions(typed, memory, "internal", known),
            annotate_kernel(program.entry, entry_type, program.options["launch_bounds"] or size),
            _line_tables(module.metadata),
            *variant.metadata,
        ]
    )
