"""From a Python function to a Program. Importing this imports Numba."""

import re
from typing import Any, NamedTuple

from numba.core import errors, target_extension, types
from numba.core.compiler_lock import global_compiler_lock

from cuda_codegen.backends.gpu import render
from cuda_codegen.errors import ResourceError
from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.language.foreign import checked_symbol
from cuda_codegen.linking import linkable
from cuda_codegen.linking.linkable import LinkableCode
from cuda_codegen.numba_target import link, symbols
from cuda_codegen.numba_target.argument_types import parse_signature
from cuda_codegen.numba_target.descriptor import NAME
from cuda_codegen.numba_target.library import Library
from cuda_codegen.numba_target.modules import adapters_of, direct_modules, links_of
from cuda_codegen.numba_target.pipeline import Compiled
from cuda_codegen.numba_target.wrapper import Wrapper, c_wrapper
from cuda_codegen.optimizer.accesses import Accesses
from cuda_codegen.optimizer.relevance import relevant_measures
from cuda_codegen.source.function import Source, class_name
from cuda_codegen.support import timing
from cuda_codegen.variants.program import Program

MAX_STATIC_SHARED_BYTES = 48 * 1024


def require_void(compiled: Compiled) -> None:
    if compiled.signature.return_type != types.none:
        raise errors.TypingError(
            f"CUDA kernel must have void return type but got {compiled.signature.return_type}: "
            "write results to an array argument",
            loc=compiled.func_ir.loc,
        )


def _compiled(source: Source, args: tuple[Any, ...], return_type: Any = None) -> Compiled:
    with target_extension.target_override(NAME):
        compiled: Compiled = source.compile(args, return_type)
    return compiled


def _frozen_links(libraries: list[Library]) -> list[LinkableCode]:
    return list(dict.fromkeys(code.frozen() for code in links_of(libraries)))


class Standalone(NamedTuple):
    modules: list[str]
    links: list[LinkableCode]
    compiled: Compiled
    is_kernel: bool
    options: dict[str, Any]


@global_compiler_lock
def standalone(source: Source, signature: Any, device: bool, abi: str, symbol: str | None) -> Standalone:
    """A kernel or a device function for other programs. It assumes no launch fact."""
    compiled, options = _compiled(source, *parse_signature(signature)), source.options
    if not device:
        if (returned := compiled.signature.return_type) != types.none:
            raise TypeError(f"CUDA kernel must have void return type, not {returned}")
        wrapper = Wrapper(compiled, options, standalone=True, symbol=symbol)
        library, name, symbol = wrapper.library, wrapper.entry, wrapper.entry
    elif abi == "c":
        name = symbol = symbol or checked_symbol(source.function.__name__.strip("<>"))
        library = c_wrapper(compiled, symbol, options)
    else:
        library, name, symbol = compiled.library, compiled.fndesc.mangled_name, symbol or compiled.symbol
    modules = direct_modules(library, options, name, symbol, is_kernel=not device)
    return Standalone(
        modules, _frozen_links(list(library.closure())), compiled, not device, options.as_data()
    )


@global_compiler_lock
def lower_kernel(source: Source, args: tuple[Any, ...]) -> Program:
    """Types and lowers a kernel for these Numba types."""
    require_void(compiled := _compiled(source, args))
    wrapper = Wrapper(compiled, source.options)
    libraries = list(wrapper.library.closure())
    exceptions = {code: entry for library in libraries for code, entry in library.exceptions.items()}
    source.exception_classes |= {class_name(kind): kind for kind, _, _ in exceptions.values()}
    with timing.stage("inlining"):
        ssa, memory = _number_memory(link.flatten(libraries, wrapper.entry), link.memory_of(libraries))
    if ssa.count("\ndefine ") > 1 or "linkageName" in ssa:  # else no callee's name is left
        ssa = symbols.renamer(libraries, {wrapper.entry: wrapper.entry})(ssa)
    links = _frozen_links(libraries)
    program = Program(
        entry=wrapper.entry,
        signature=f"({', '.join(map(str, args))})",
        options=source.options.as_data(),
        ssa=ssa,
        modules=[],
        inputs=list(wrapper.inputs),
        parameters=wrapper.parameters,
        memory=memory,
        exceptions={
            str(code): _exception_data(*entry) for code, entry in exceptions.items() if source.options.debug
        },
        cooperative=any(library.cooperative for library in libraries),
        notes=list(dict.fromkeys(note for library in libraries for note in library.notes)),
        relevant=[],
        warnings=list({str(each): each for library in libraries for each in library.warnings}.values()),
        foreign={name: adapter for name, adapter in adapters_of(libraries).items() if name in ssa},
        links=[linkable.to_data(code) for code in links],
    )
    source.with_callbacks[program.signature] = [code for code in links if code.has_callbacks]
    if program.shared_bytes > MAX_STATIC_SHARED_BYTES:
        raise ResourceError(
            f"{source.function.__name__} has {program.shared_bytes} bytes of static shared memory; "
            f"the limit is {MAX_STATIC_SHARED_BYTES}. "
            "Dynamic shared memory, cuda.shared.array(0, dtype), can be larger"
        )
    module = program.module
    entry = module.functions[program.entry]
    accesses = Accesses(module, entry)
    written = {
        name
        for value, name in zip(entry.parameters, program.inputs, strict=True)
        if value in accesses.written
    }
    for parameter in program.parameters:
        if parameter["kind"] == "array":
            parameter["written"] &= f"{parameter['name']}.data" in written
    if source.options.debug or not source.options.opt or render.is_foreign(module):
        program.modules = direct_modules(wrapper.library, source.options, wrapper.entry, wrapper.entry, True)
        program.notes.append(
            "debug=True, opt=False or an intrinsic's own LLVM IR keeps launch facts from being used"
        )
    else:
        program.relevant = relevant_measures(module, entry, program.inputs, accesses)
    if source.with_callbacks[
        program.signature
    ]:  # each variant would have its own copy of the code's variables
        program.relevant = []
    if source.options.check:
        from cuda_codegen.pipeline.checks import add_checks

        add_checks(program, compiled.library, source.function)
    return program


def _number_memory(ssa: str, memory: dict[str, dict[str, Any]]) -> tuple[str, dict[str, dict[str, Any]]]:
    """Drops the arrays that dead code had, and names the rest alike in every process."""
    pattern = re.compile(rf"{MEMORY_PREFIX}\w+")
    names = {old: f"{MEMORY_PREFIX}{index}" for index, old in enumerate(dict.fromkeys(pattern.findall(ssa)))}
    return pattern.sub(lambda match: names[match[0]], ssa), {new: memory[old] for old, new in names.items()}


def _exception_data(kind: type, args: tuple[Any, ...], place: tuple[str, str, int]) -> dict[str, Any]:
    plain = [arg if isinstance(arg, str | int | float | None) else repr(arg) for arg in args]
    return {
        "class": class_name(kind),
        "args": plain,
        **dict(zip(("function", "file", "line"), place, strict=True)),
    }
