"""`compile` and `compile_ptx`: code for other programs to load or link."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cuda_codegen.backends.gpu import nvvm, ptxas
from cuda_codegen.language.foreign import checked_abi, checked_symbol
from cuda_codegen.linking.linkable import CUSource, LinkableCode, linkables, uses_lto
from cuda_codegen.options import Options
from cuda_codegen.pipeline import building, compiler
from cuda_codegen.source.function import Source, source_of
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.forking import forks_held

DEFAULT_ARCHITECTURE = "sm_75"
OUTPUTS = ("ptx", "cubin", "ltoir")


def target_of(cc: Any) -> str:
    return nvvm.architecture(cc or os.environ.get("NUMBA_CUDA_DEFAULT_PTX_CC") or DEFAULT_ARCHITECTURE)


def source_with(pyfunc: Any, options: Options) -> Source:
    """A function under these options. One that is decorated keeps what it is linked with."""
    if decorated := source_of(pyfunc):
        options = dataclasses.replace(options, link=decorated.options.link + options.link)
    function = decorated.function if decorated else getattr(pyfunc, "py_func", pyfunc)
    if not hasattr(function, "__code__"):
        raise TypeError(f"only a Python function can be compiled, not {pyfunc!r}")
    return Source(function, options)


def checked_for(pyfunc: object, **options: Any) -> Options:
    """A decorated function keeps its rule of promotion, unless another is given: its results depend on it."""
    decorated = source_of(pyfunc)
    if decorated and options.get("promotion") is None:
        options["promotion"] = decorated.options.promotion
    return Options.checked(**options)


class Standalone:
    """A kernel or a device function for other programs. It assumes no launch fact."""

    def __init__(self, source: Source, signature: object, device: bool, abi: str, symbol: str | None) -> None:
        self.program, self.return_type = compiler.lower_standalone(source, signature, device, abi, symbol)
        self.is_kernel = not device
        self.options, self.links = self.program.options, building.links_of(self.program)

    def for_nvvm(self, target: str, lto: bool = False) -> building.ForNvvm:
        return building.for_nvvm(self.program, {}, target, lto, self.is_kernel)


def machine_code(unit: Standalone, target: str) -> tuple[bytes, dict[str, int]]:
    """The cubin, and what it uses of each resource. A device function's is relocatable."""
    if unit.is_kernel:
        code = unit.for_nvvm(target, uses_lto(unit.links, unit.options))
        return building.machine_code(code, unit.links, target, unit.options)
    nvvm.require_known(target)
    return ptxas.assemble(str(code_of(unit, target, "ptx")), target, unit.options, relocatable=True)


def code_of(unit: Standalone, target: str, output: str) -> str | bytes:
    if output == "cubin":
        return machine_code(unit, target)[0]
    lto = output == "ltoir"
    code = building.compiled(unit.for_nvvm(target, lto), target, unit.options, lto)
    return code if lto else code.decode()


def _checked_output(output: str, allowed: Sequence[str]) -> str:
    kind = output.strip().lower().replace("-", "").replace("_", "")
    if kind not in allowed:
        raise NotImplementedError(
            f"Unsupported output type: {output}; it must be one of {', '.join(allowed)}"
        )
    return kind


def _unit(
    pyfunc: object, sig: object, device: bool, abi: str, abi_info: Mapping[str, str] | None, **options: object
) -> Standalone:
    convention = checked_abi(abi)
    if convention == "c" and not device:
        raise NotImplementedError("The C ABI is not supported for kernels")
    symbol = checked_symbol(abi_info["abi_name"]) if abi_info and "abi_name" in abi_info else None
    return Standalone(source_with(pyfunc, checked_for(pyfunc, **options)), sig, device, convention, symbol)


@user_facing
@forks_held()
def compile(
    pyfunc: Callable[..., object],
    sig: object,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: bool = False,
    cc: object = None,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: Mapping[str, str] | None = None,
    output: str = "ptx",
    forceinline: bool = False,
    launch_bounds: int | Sequence[int] | None = None,
    *,
    max_registers: int | None = None,
    link: Sequence[object] = (),
    lto: bool | None = None,
    pipeline_class: type | None = None,
    promotion: str | None = None,
) -> tuple[Any, Any]:
    """Compiles a device function or a kernel, and returns the code and the return type.

    `output` is "ptx", "cubin" or "ltoir". With the C ABI, a device function takes and returns plain
    values, under its own name. With Numba's, it returns a status code and its first parameter points to
    the result. `abi_info["abi_name"]` chooses the symbol. Only a kernel's cubin includes what it links.
    """
    kind, target = _checked_output(output, OUTPUTS), target_of(cc)
    unit = _unit(
        pyfunc,
        sig,
        device,
        abi,
        abi_info,
        debug=debug,
        lineinfo=lineinfo,
        opt=opt,
        fastmath=fastmath,
        launch_bounds=launch_bounds,
        max_registers=max_registers,
        link=link,
        lto=lto,
        pipeline_class=pipeline_class,
        promotion=promotion,
    )
    return code_of(unit, target, kind), unit.return_type


@user_facing
@forks_held()
def compile_all(
    pyfunc: Callable[..., object],
    sig: object,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = True,
    fastmath: bool = False,
    cc: object = None,
    opt: bool | None = None,
    abi: str = "c",
    abi_info: Mapping[str, str] | None = None,
    output: str = "ltoir",
    forceinline: bool = False,
    launch_bounds: int | Sequence[int] | None = None,
    **options: object,
) -> tuple[list[Any], Any]:
    """`compile` to "ltoir" or "ptx", with all that a linker needs: a list of codes, and the return type.

    The function's code is first. Linked CUDA C++ follows in the same form, and other code as `LinkableCode`.
    """
    from cuda_codegen.backends.gpu import linker

    kind, target = _checked_output(output, ("ptx", "ltoir")), target_of(cc)
    options |= {"debug": debug, "lineinfo": lineinfo, "opt": opt, "fastmath": fastmath}
    unit = _unit(pyfunc, sig, device, abi, abi_info, launch_bounds=launch_bounds, **options)

    def linkable(code: LinkableCode) -> Any:
        if not isinstance(code, CUSource):
            return code
        data = linker.compiled(code, target, unit.options, lto=kind == "ltoir").data
        return data.decode() if kind == "ptx" else data

    return [code_of(unit, target, kind), *map(linkable, unit.links)], unit.return_type


@user_facing
def compile_ptx(
    pyfunc: Callable[..., Any],
    sig: Any,
    debug: bool | None = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: bool = False,
    cc: object = None,
    opt: bool | None = None,
    abi: str = "numba",
    abi_info: Mapping[str, str] | None = None,
    forceinline: bool = False,
    launch_bounds: int | Sequence[int] | None = None,
    **options: Any,
) -> tuple[str, Any]:
    """`compile` to PTX, by default of a kernel with Numba's ABI."""
    given = debug, lineinfo, device, fastmath, cc, opt, abi, abi_info
    return compile(pyfunc, sig, *given, "ptx", forceinline, launch_bounds, **options)


@forks_held()
def link(
    inputs: Sequence[object],
    cc: object = None,
    *,
    lto: bool | None = None,
    lineinfo: bool = False,
    max_registers: int | None = None,
) -> bytes:
    """Links files, and code from memory such as `CUSource(text)` and `LTOIR(code)`, into a cubin."""
    from cuda_codegen.backends.gpu import linker

    codes = linkables(inputs)
    options = Options(lineinfo=lineinfo, max_registers=max_registers, lto=lto).as_data()
    return linker.link(codes, target_of(cc), options, uses_lto(codes, options))[0]
