"""From a Program and launch facts to an Artifact. Needs no Numba, and for a GPU no llvmlite."""

import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cuda_codegen.analysis.intervals import Facts
from cuda_codegen.backends.gpu import nvvm, ptxas
from cuda_codegen.errors import HostCodeError, ResourceError, ScheduleError
from cuda_codegen.linking import linkable
from cuda_codegen.linking.linkable import LTOIR, CUSource, LinkableCode, PTXSource, uses_lto
from cuda_codegen.options import OptionData
from cuda_codegen.support import interrupts, timing
from cuda_codegen.support.collector import collector_paused
from cuda_codegen.support.forking import forks_held
from cuda_codegen.support.messages import message
from cuda_codegen.variants.artifact import FORMAT_VERSION, HOST, Artifact
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.schedule import Steps, steps_of

if TYPE_CHECKING:
    from cuda_codegen.analysis.launch import Launch
    from cuda_codegen.ir.module import Module, TensorMap
    from cuda_codegen.pipeline.passes import Unit


class ForNvvm(NamedTuple):
    modules: list[str]
    fuse: bool  # whether libNVVM and ptxas may choose fused multiply-adds
    launch: dict[str, list[int]] | None = None  # the grid and the block, if a schedule sets them
    reserved_shared: int = 0  # the dynamic shared memory that tiles or large bins take
    has_warpgroups: bool = False
    tensor_maps: "Sequence[TensorMap]" = ()

    def exact(self, target: str) -> str:
        """Warpgroups are Hopper's alone, so their code must say that it is for no later GPU."""
        return "sm_90a" if self.has_warpgroups else target


def _flattened_anew(program: Program, launch: "Launch", steps: Steps, target: str = "") -> "Unit":
    from cuda_codegen.pipeline import passes

    module = program.module.copy()
    unit = passes.Unit(module, program.options, launch, not module.entry.structured, steps, target)
    passes.run(passes.FOR_EACH_SCHEDULE, unit)
    return unit


def flattened(program: Program) -> "Module":
    """With no schedule. Variants share it, and must not change it."""
    from cuda_codegen.analysis.launch import Launch

    if program._flattened is None:
        program._flattened = _flattened_anew(program, Launch(program.parameters, {}), {}).module
    return program._flattened


def _with_tiles_for(program: Program, launch: "Launch", target: str) -> "Module":
    """Other devices than Hopper get other products, and those with less shared memory shorter pipelines."""
    from cuda_codegen.pipeline.passes import LIKE_HOPPER
    from cuda_codegen.transforms.tiles import operations

    if target in LIKE_HOPPER and not all(launch.grid):  # only a hot variant knows enough for tensor maps
        return flattened(program)
    try:
        return _flattened_anew(program, launch, {}, target).module
    except operations.TileError as error:
        raise ResourceError(message(str(error), error.places, error.fix)) from None


@collector_paused()
def _variant(
    program: Program,
    facts: Facts,
    schedule: str,
    target: str = "",
    on_cpu: bool = False,
    lto: bool = False,
    pure: Collection[str] = (),
) -> "Unit":
    """`pure` names the adapters whose linked functions only compute."""
    from cuda_codegen.analysis.launch import Launch
    from cuda_codegen.pipeline import passes

    launch, steps = Launch(program.parameters, facts), steps_of(schedule)
    if steps and not all(launch.grid + launch.block):
        raise ScheduleError("a schedule needs the exact grid and block among its facts")
    if program.tiles and steps:
        raise ScheduleError("a kernel with tiles has no other schedule")
    in_lanes = "simd" in steps
    if in_lanes and (not on_cpu or program.checks.get("sites") is not None):
        raise ScheduleError("the step simd is for the CPU device, and not for a checked kernel")
    steps = {name: amounts for name, amounts in steps.items() if name != "simd"}
    if program.tiles:
        general = _with_tiles_for(program, launch, target)
    elif steps.keys() - {"merge-blocks"}:
        scheduled = _flattened_anew(program, launch, steps)
        general, launch = scheduled.module, scheduled.launch
    else:
        general = flattened(program)
    if pure:
        general = general.copy()
        for call in (call for function in general.functions.values() for call in function.calls()):
            call.callee = call.callee._replace(pure=call.callee.pure or call.callee.name in pure)
    unit = passes.Unit(general.copy(), program.options, launch, steps=steps, in_lanes=in_lanes)
    unit.general, unit.on_cpu, unit.lto, unit.sites = general, on_cpu, lto, program.checks.get("sites")
    passes.run(passes.FOR_EACH_VARIANT, unit)
    return unit


def _launch_of(unit: "Unit") -> dict[str, list[int]] | None:
    return {"grid": unit.launch.grid, "block": unit.launch.block} if unit.steps or unit.in_lanes else None


def links_of(program: Program) -> list[LinkableCode]:
    return list(map(linkable.from_data, program.links))


def _pure_adapters(program: Program, target: str) -> set[str]:
    """Those whose linked functions only compute, as far as their source shows."""
    calls = {name: about for name, about in program.foreign.items() if about.get("by_value")}
    links = links_of(program) if calls else []
    if not links or not all(isinstance(code, CUSource | PTXSource) for code in links):
        return set()
    from cuda_codegen.backends.gpu import linker
    from cuda_codegen.linking import purity

    texts = (
        linker.compiled(code, nvvm.nearest_architecture(target), program.options, False) for code in links
    )
    ptx = "\n".join(code.data.decode(errors="replace") for code in texts)
    return {
        name
        for name, call in calls.items()
        if purity.is_pure_function(ptx, call["symbol"], call["abi"] != "c")
    }


def for_nvvm(
    program: Program,
    facts: Facts,
    target: str | None,
    lto: bool = False,
    is_kernel: bool = True,
    schedule: str = "",
) -> ForNvvm:
    from cuda_codegen.backends.gpu import render
    from cuda_codegen.ir.module import reserved_bytes, tensor_maps_of

    if program.modules:
        return ForNvvm(program.modules, fuse=True)
    options = program.options
    pure = _pure_adapters(program, target) if target else ()
    unit = _variant(program, facts, schedule, target or "", lto=lto, pure=pure)
    bounds = options["launch_bounds"] or ([unit.most_threads] if unit.most_threads else [])
    if bounds and not options["launch_bounds"]:
        bounds = [*bounds, *(array["blocks"] for array in unit.module.memory.values() if "blocks" in array)]
    if unit.steps.keys() - {"merge-blocks"}:  # the user's bounds are about another block
        bounds = [math.prod(unit.launch.block), *unit.steps.get("fit", {}).values()]
    # At link time, one module that may not fuse multiply-adds would keep the C++ code from it too.
    export = render.Export(is_kernel, bounds, options["opt"], unfusable=lto and not options["fastmath"])
    adapters = [about["module"] for about in program.foreign.values()]
    modules = [render.render(unit.module, export), *adapters]
    has_warpgroups = program.tiles and any(op.primitive[:1] == ("wgmma",) for op in unit.module.ops())
    reserved = reserved_bytes(unit.module.memory)
    maps = tensor_maps_of(unit.module.memory)
    return ForNvvm(modules, lto or options["fastmath"], _launch_of(unit), reserved, has_warpgroups, maps)


def compiled(code: ForNvvm, target: str, options: OptionData, lto: bool = False) -> bytes:
    """PTX, or LTO-IR."""
    return nvvm.compile_modules(code.modules, code.exact(target), options, fuse=code.fuse, lto=lto)


@forks_held()
def llvm_text(program: Program, facts: Facts, schedule: str = "") -> str:
    """The LLVM IR that libNVVM reads for a variant."""
    return "\n".join(for_nvvm(program, facts, None, schedule=schedule).modules)


@forks_held()
def ptx_text(program: Program, target: str, facts: Facts, schedule: str = "") -> str:
    """The kernel's PTX, without the code that it is linked with."""
    return compiled(for_nvvm(program, facts, target, schedule=schedule), target, program.options).decode()


@forks_held()
def lto_ptx_text(program: Program, target: str, facts: Facts) -> str:
    """The kernel's PTX after link-time optimisation with the code that it is linked with."""
    from cuda_codegen.backends.gpu import linker

    own = compiled(for_nvvm(program, facts, target, lto=True), target, program.options, lto=True)
    return linker.linked_ptx([LTOIR(own, "the kernel"), *links_of(program)], target, program.options)


def machine_code(
    code: ForNvvm, links: Sequence[LinkableCode], target: str, options: OptionData
) -> tuple[bytes, dict[str, int]]:
    """A kernel's cubin, and what it uses of each resource."""
    target = code.exact(target)
    if not links:
        nvvm.require_known(target)
        return ptxas.assemble(lambda: compiled(code, target, options).decode(), target, options)
    from cuda_codegen.backends.gpu import linker

    lto = uses_lto(links, options)
    own = (LTOIR if lto else PTXSource)(compiled(code, target, options, lto), "the kernel")
    return linker.link([own, *links], target, options, lto)


def _for_host(
    program: Program, facts: Facts, schedule: str
) -> tuple[bytes, dict[str, list[int]] | None, int]:
    """The code, its launch, and the dynamic shared memory that it reserves."""
    from cuda_codegen.backends.cpu import machine, render
    from cuda_codegen.ir.module import reserved_bytes

    if names := {about["symbol"] or "inline PTX" for about in program.foreign.values()}:
        raise HostCodeError(
            f"the kernel calls {', '.join(sorted(names))}, which is GPU code that the CPU device cannot run"
        )
    unit = _variant(program, facts, schedule, on_cpu=True)
    if unit.in_lanes:
        from cuda_codegen.backends.cpu.simd.vectorising import vectorise

        unit.launch = vectorise(unit.module, unit.launch, steps_of(schedule)["simd"])
    text = render.render(unit.module, program.parameters, runs_block=unit.in_lanes)
    with timing.stage("LLVM"):
        return machine.compile_object(text), _launch_of(unit), reserved_bytes(unit.module.memory)


@interrupts.held()
def build(program: Program, target: str, facts: Facts, schedule: str = "") -> Artifact:
    """Compiles one variant, which is right only for launches whose measures are within `facts`.

    With a schedule, it must be launched with the grid and the block of the manifest's "launch".
    """
    resources: dict[str, int] = {}
    maps: Sequence[TensorMap] = ()
    if target == HOST:
        kind, (image, launch, reserved) = "object", _for_host(program, facts, schedule)
    else:
        options, links = program.options, links_of(program)
        code = for_nvvm(program, facts, target, uses_lto(links, options), schedule=schedule)
        launch, reserved, maps = code.launch, code.reserved_shared, code.tensor_maps
        if links or nvvm.nearest_architecture(target) == target:
            kind, (image, resources) = "cubin", machine_code(code, links, target, options)
        else:  # the driver, which is newer than the compiler, finishes the job
            kind, image = "ptx", compiled(code, target, options)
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
        "grid_x": 0,
        "schedule": schedule,
        "launch": launch,
        "resources": resources,
    }
    if reserved:
        manifest["reserved_shared"] = reserved
    if maps:
        manifest["tensor_maps"] = maps
    return Artifact(image, manifest)
