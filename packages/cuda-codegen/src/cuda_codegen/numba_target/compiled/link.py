"""Joins a kernel's functions, and has LLVM inline them and put their variables in registers."""

import re
from collections import Counter
from collections.abc import Sequence

import llvmlite.binding as llvm

from cuda_codegen.backends.cpu.machine import run_once, target_machine
from cuda_codegen.backends.gpu import render
from cuda_codegen.ir.gpu_target import HEADER
from cuda_codegen.ir.module import Memory, Module
from cuda_codegen.ir.parse_llvm import OFFSET_MARK, parse
from cuda_codegen.ir.primitives import Declaration
from cuda_codegen.numba_target.compiled import symbols
from cuda_codegen.numba_target.compiled.library import Library

# The instructions that inlining one function at all its call sites may add.
INLINE_BUDGET = 60_000
# No InstCombine: its canonical forms hide what the range analysis looks for. SROA leaves a variable in
# memory while a dead aggregate holds its address, so dead code goes first.
_PASSES = """sroa always_inliner global_dead_code_eliminate aggressive_dce sroa sccp aggressive_dce sroa
    simplify_cfg jump_threading simplify_cfg loop_simplify strip_non_debug_symbols strip_dead_prototype"""


# The lowering puts `nsw` only on the parts of an element's offset. LLVM adds it to other sums too.
_OFFSET_ARITHMETIC = re.compile(r" = (?:add|mul) nsw i64 .*")


def _worth_inlining(libraries: list[Library]) -> set[str]:
    """Everything, so that facts reach all the code, unless that would make the kernel huge."""
    functions = [f for library in libraries for f in library.module.functions if f.blocks]
    calls = {
        f.name: [
            i.callee.name
            for b in f.blocks
            for i in b.instructions
            if hasattr(getattr(i, "callee", 0), "name")
        ]
        for f in functions
    }
    sites = Counter(callee for callees in calls.values() for callee in callees)
    sizes: dict[str, int] = {}
    for function in functions:
        name, callees = function.name, calls[function.name]
        size = sum(len(block.instructions) for block in function.blocks) + sum(
            sizes.get(c, 0) for c in callees
        )
        if size * (sites[name] - 1) <= INLINE_BUDGET:
            sizes[name] = size
    return set(sizes)


def flat_module(libraries: list[Library], entry: str, symbol: str) -> Module:
    """`libraries` lists callees first. The function `entry` gets the name `symbol`."""
    context = llvm.create_context()
    # LLVM would upgrade NVVM's intrinsics to forms that libNVVM cannot read.
    texts = [library.text.replace('@"llvm.nvvm.', '@"nvvm.') for library in libraries]
    texts = [_OFFSET_ARITHMETIC.sub(rf"\g<0>, {OFFSET_MARK} !{{}}", text) for text in texts]
    module, *others = (llvm.parse_assembly(text, context) for text in reversed(texts))
    for other in others:
        for function in other.functions:
            function.linkage = "external"  # the linker drops what nothing refers to yet
        module.link_in(other)
    inlined = _worth_inlining(libraries)
    module.get_function(entry).linkage = "external"
    for function in module.functions:
        if not function.is_declaration and function.name != entry:
            function.linkage = "internal"
            if function.name in inlined:
                function.add_function_attribute("alwaysinline")
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES.split():
        getattr(passes, f"add_{name}_pass")()
    run_once(
        passes, module, llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(0))
    )
    text = re.sub(r" +; preds = .*", "", str(module))
    if entry != symbol or text.count("\ndefine ") > 1:  # else no name has to change
        text = symbols.renamer(libraries, {entry: symbol})(text)
    return parse(text, symbol)


def memory_of(libraries: list[Library]) -> dict[str, Memory]:
    return {name: array for library in libraries for name, array in library.needs.memory.items()}


def for_nvvm(libraries: list[Library], kernel: str | None = None, bounds: Sequence[int] = ()) -> list[str]:
    """The modules as they were lowered, and one more that defines the primitives which they call."""
    declared = {
        function.name: Declaration(
            function.name, str(function.ftype.return_type), tuple(map(str, function.ftype.args))
        )
        for library in libraries
        for function in library.module.functions
        if not function.blocks
    }
    texts = [library.text for library in libraries]
    if kernel:
        texts[-1] += render.annotate_kernel(kernel, str(libraries[-1].module.globals[kernel].type), bounds)
    return [
        *reversed(texts),  # libNVVM drops a linkonce function that nothing refers to yet
        HEADER + render.definitions(declared.values(), memory_of(libraries), linkage="linkonce_odr"),
    ]
