"""From a Python function to the flat IR, by way of Numba and LLVM."""

import functools
from collections.abc import Sequence

from numba.core import errors, target_extension, types
from numba.core.compiler_lock import global_compiler_lock

from cuda_codegen.frontend.entry_points.lowered import Lowered
from cuda_codegen.language.foreign import checked_symbol
from cuda_codegen.numba_target.argument_types import parse_signature
from cuda_codegen.numba_target.compiled import link
from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.numba_target.compiled.modules import direct_modules
from cuda_codegen.numba_target.compiled.symbols import mangle
from cuda_codegen.numba_target.descriptor import NAME
from cuda_codegen.numba_target.lowering.wrapper import Wrapper, c_wrapper
from cuda_codegen.semantics.code import Needs
from cuda_codegen.source.function import Source
from cuda_codegen.support import timing


def _compiled(source: Source, args: Sequence[types.Type], return_type: types.Type | None = None) -> Compiled:
    with target_extension.target_override(NAME):
        compiled: Compiled = source.compile(tuple(args), return_type)
    return compiled


def _lowered(
    compiled: Compiled, root: Library, name: str, symbol: str, wrapper: Wrapper | None = None
) -> Lowered:
    """The function `name` of `root` is the entry point, and is exported as `symbol`."""
    libraries, needs = list(root.closure()), Needs()
    for library in libraries:
        needs.add(library.needs)
    with timing.stage("inlining"):
        module = link.flat_module(libraries, name, symbol)
    if wrapper:
        for parameter, named in zip(module.entry.parameters, wrapper.parameters.inputs, strict=True):
            parameter.name = named.name
    return Lowered(
        module,
        f"({', '.join(map(str, compiled.signature.args))})",
        wrapper.parameters.arguments if wrapper else [],
        needs,
        compiled.library.needs.sites,
        list({str(each): each for library in libraries for each in library.warnings}.values()),
        functools.partial(direct_modules, root, compiled.options, name, symbol, is_kernel=bool(wrapper)),
    )


@global_compiler_lock
def lower_kernel(source: Source, args: Sequence[types.Type]) -> tuple[Lowered, Compiled]:
    compiled = _compiled(source, args)
    if compiled.signature.return_type != types.none:
        raise errors.TypingError(
            f"CUDA kernel must have void return type but got {compiled.signature.return_type}: "
            "write results to an array argument",
            loc=compiled.func_ir.loc,
        )
    wrapper = Wrapper(compiled, source.options)
    return _lowered(compiled, wrapper.library, wrapper.entry, wrapper.entry, wrapper), compiled


def standalone_symbol(source: Source, args: Sequence[types.Type], abi: str | None) -> str:
    """The name of a function for other programs. A kernel has no `abi`."""
    function = source.function
    if abi == "c":
        return checked_symbol(function.__name__.strip("<>"))
    prefix = "" if abi else "cudapy."
    return mangle(f"{prefix}{function.__module__ or '<dynamic>'}.{function.__qualname__}", args)


@global_compiler_lock
def lower_standalone(
    source: Source, signature: object, device: bool, abi: str, symbol: str | None
) -> tuple[Lowered, Compiled]:
    """A kernel or a device function for other programs."""
    compiled = _compiled(source, *parse_signature(signature))
    symbol = symbol or standalone_symbol(source, compiled.fndesc.argtypes, abi if device else None)
    if not device:
        if (returned := compiled.signature.return_type) != types.none:
            raise TypeError(f"CUDA kernel must have void return type, not {returned}")
        wrapper = Wrapper(compiled, source.options, standalone=True, symbol=symbol)
        return _lowered(compiled, wrapper.library, symbol, symbol, wrapper), compiled
    if abi == "c":
        return _lowered(compiled, c_wrapper(compiled, symbol, source.options), symbol, symbol), compiled
    return _lowered(compiled, compiled.library, compiled.fndesc.mangled_name, symbol), compiled
