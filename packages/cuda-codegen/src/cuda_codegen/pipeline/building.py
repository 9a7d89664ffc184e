"""From a Program and launch facts to an Artifact. Needs no Numba, and for a GPU no llvmlite."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cuda_codegen.backends.gpu import nvvm, ptxas
from cuda_codegen.errors import HostCodeError
from cuda_codegen.linking import linkable
from cuda_codegen.linking.linkable import LTOIR, CUSource, LinkableCode, PTXSource, uses_lto
from cuda_codegen.support import interrupts
from cuda_codegen.support.forking import forks_held
from cuda_codegen.variants.artifact import FORMAT_VERSION, HOST, Artifact
from cuda_codegen.variants.facts import Facts
from cuda_codegen.variants.program import Program

if TYPE_CHECKING:
    from cuda_codegen.optimizer.specialize import Variant


def _variant(program: Program, facts: Facts) -> tuple["Variant", int]:
    """The code for these facts, and the gridDim.x to launch it with: 0 for the launch's own."""
    from cuda_codegen.merging import merge_blocks
    from cuda_codegen.optimizer.specialize import specialize

    return merge_blocks(program, facts) or (specialize(program, facts), 0)


def _links(program: Program) -> list[LinkableCode]:
    return list(map(linkable.from_data, program.links))


def _knowing_pure_calls(program: Program, target: str) -> Program:
    """Tells the optimiser which linked functions only compute, as far as their source shows."""
    calls = {name: about for name, about in program.foreign.items() if about.get("by_value")}
    links = _links(program) if calls and not program.modules else []
    if not links or not all(isinstance(code, CUSource | PTXSource) for code in links):
        return program
    from cuda_codegen.backends.gpu import linker
    from cuda_codegen.linking import purity

    texts = (
        linker.compiled(code, nvvm.nearest_architecture(target), program.options, False) for code in links
    )
    ptx = "\n".join(code.data.decode(errors="replace") for code in texts)
    pure = {
        n for n, call in calls.items() if purity.is_pure_function(ptx, call["symbol"], call["abi"] != "c")
    }
    informed = copy.copy(program)
    informed.module = dataclasses.replace(program.module, pure=program.module.pure | pure)
    return informed


def _for_nvvm(program: Program, facts: Facts, unfusable: bool = False) -> tuple[list[str], int]:
    from cuda_codegen.backends.gpu import render

    if program.modules:
        return program.modules, 0
    variant, grid_x = _variant(program, facts)
    adapters = (about["module"] for about in program.foreign.values())
    return [render.render_module(program, variant, facts, unfusable), *adapters], grid_x


def _fuses(program: Program) -> bool:
    return bool(program.modules or program.options["fastmath"])


@forks_held()
def llvm_text(program: Program, facts: Facts) -> str:
    """What libNVVM reads."""
    return "\n".join(_for_nvvm(program, facts)[0])


@forks_held()
def ptx_text(program: Program, target: str, facts: Facts) -> str:
    """The kernel's PTX, without the code that it is linked with."""
    modules, _ = _for_nvvm(_knowing_pure_calls(program, target), facts)
    return nvvm.compile_modules(modules, target, program.options, fuse=_fuses(program)).decode()


@forks_held()
def lto_ptx_text(program: Program, target: str, facts: Facts) -> str:
    """The kernel's PTX after link-time optimisation with the code that it is linked with."""
    from cuda_codegen.backends.gpu import linker

    modules, _ = _for_nvvm(_knowing_pure_calls(program, target), facts, unfusable=not _fuses(program))
    own = nvvm.compile_modules(modules, target, program.options, fuse=True, lto=True)
    return linker.linked_ptx([LTOIR(own, "the kernel"), *_links(program)], target, program.options)


def machine_code(
    modules: Sequence[str], links: Sequence[LinkableCode], target: str, options: Mapping[str, Any], fuse: bool
) -> tuple[bytes, dict[str, int]]:
    """A kernel's cubin, and what it uses of each resource."""
    if not links:
        nvvm.require_known(target)
        return ptxas.assemble(
            lambda: nvvm.compile_modules(modules, target, options, fuse=fuse).decode(), target, options
        )
    from cuda_codegen.backends.gpu import linker

    lto = uses_lto(links, options)
    own = nvvm.compile_modules(modules, target, options, fuse=fuse, lto=lto)
    return linker.link([(LTOIR if lto else PTXSource)(own, "the kernel"), *links], target, options, lto)


def _for_host(program: Program, facts: Facts) -> tuple[bytes, int]:
    from cuda_codegen.backends.cpu import lockstep, polling, render

    if names := {about["symbol"] or "inline PTX" for about in program.foreign.values()}:
        raise HostCodeError(
            f"the kernel calls {', '.join(sorted(names))}, which is GPU code that the CPU device cannot run"
        )
    variant, grid_x = _variant(lockstep.with_turns(program), facts)
    if program.checks:
        from cuda_codegen.backends.cpu.instrument import instrument

        variant.module = instrument(program, variant.module)
    variant.module = polling.with_polls(variant.module, program.entry)
    return render.compile_object(program, variant), grid_x


@interrupts.held()
def build(program: Program, target: str, facts: Facts) -> Artifact:
    """The code is right only for launches whose measures are within `facts`."""
    resources: dict[str, int] = {}
    if target == HOST:
        kind, (image, grid_x) = "object", _for_host(program, facts)
    else:
        options, fuse, links = program.options, _fuses(program), _links(program)
        # At link time, one module that may not fuse multiply-adds would keep the C++ code from it too.
        lto = uses_lto(links, options)
        modules, grid_x = _for_nvvm(_knowing_pure_calls(program, target), facts, unfusable=lto and not fuse)
        if links or nvvm.nearest_architecture(target) == target:
            kind, (image, resources) = "cubin", machine_code(modules, links, target, options, fuse or lto)
        else:  # the driver, which is newer than the compiler, finishes the job
            kind, image = "ptx", nvvm.compile_modules(modules, target, options, fuse=fuse)
    manifest = {
        "format": FORMAT_VERSION,
        "target": target,
        "image": kind,
        "entry": program.entry,
        "signature": program.signature,
        "parameters": program.parameters,
        "cooperative": program.cooperative,
        "exceptions": program.exceptions,
        "facts": {measure: list(bounds) for measure, bounds in facts.items()},
        "grid_x": grid_x,
        "resources": resources,
    }
    return Artifact(image, manifest)
