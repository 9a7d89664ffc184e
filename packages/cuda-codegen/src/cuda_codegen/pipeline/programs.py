"""From what a front end has lowered to a Program."""

import re

from cuda_codegen.analysis.accesses import Accesses
from cuda_codegen.analysis.launch import Launch, relevant_measures
from cuda_codegen.analysis.roles import NumberedSite, Roles
from cuda_codegen.backends.gpu.render import needs_typed_pointers
from cuda_codegen.errors import ResourceError
from cuda_codegen.frontend.entry_points.lowered import Lowered
from cuda_codegen.ir import printer
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Call
from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.ir.values import IntConstant
from cuda_codegen.linking import linkable
from cuda_codegen.pipeline import passes
from cuda_codegen.semantics.code import Raised
from cuda_codegen.source.function import Source, class_name
from cuda_codegen.support import timing
from cuda_codegen.variants.program import Checks, Program

MAX_STATIC_SHARED_BYTES = 48 * 1024


def _name_alike_in_every_process(module: Module) -> None:
    """Numbers the arrays and callees in the order of their use, and drops the arrays of dead code."""
    calls = [op for op in module.ops() if isinstance(op, Call)]
    arrays = dict.fromkeys(call.callee.name for call in calls if call.callee.is_memory)
    names = {old: f"{MEMORY_PREFIX}{number}" for number, old in enumerate(arrays)}
    module.memory = {new: module.memory[old] for old, new in names.items()}
    for number, function in enumerate(module.functions.values()):
        if "#" in function.name:
            plain = re.sub(r"\W", "_", function.name.partition("#")[0], flags=re.ASCII)
            names[function.name] = function.name = f"device_{plain}_{number}"
    module.functions = {function.name: function for function in module.functions.values()}
    for call in calls:
        if call.callee.name in names:
            call.callee = call.callee._replace(name=names[call.callee.name])


def _exception_data(raised: Raised) -> dict[str, object]:
    plain = [arg if isinstance(arg, str | int | float | None) else repr(arg) for arg in raised.args]
    function, file, line = raised.place
    return {"class": class_name(raised.kind), "args": plain, "function": function, "file": file, "line": line}


def _reported(module: Module) -> set[int]:
    """The statuses of the exceptions that reach the host without `debug=True`."""
    statuses = (op.operands[0] for op in module.ops() if op.primitive == ("report",))
    return {status.value for status in statuses if isinstance(status, IntConstant)}


def _checks(source: Source, lowered: Lowered) -> Checks:
    code = source.function.__code__
    lines = {(code.co_filename, line) for _, _, line in code.co_lines()}
    sites: list[NumberedSite] = []
    for number, site in lowered.needs.sites.items():
        # What was inlined before it had types is part of the kernel, but its lines are not.
        in_kernel = number in lowered.own_sites
        line = site["line"] if in_kernel and (site["file"], site["line"]) in lines else 0
        sites.append({**site, "number": str(number), "in_kernel": in_kernel, "kernel_line": line})  # type: ignore[typeddict-item]
    exceptions = {
        str(status): {"class": raised.kind.__name__, "message": ", ".join(map(str, raised.args))}
        for status, raised in lowered.needs.exceptions.items()
    }
    return {"sites": sites, "serial": Roles(lowered.module, sites).order_threads, "exceptions": exceptions}


def _why_no_facts(source: Source, program: Program) -> str:
    if source.options.check:
        return "CUDA_JIT_CHECK=1 adds checks, and keeps launch facts from being used"
    if source.options.debug or program.modules:
        return "debug=True, opt=False or an intrinsic's own LLVM IR keeps launch facts from being used"
    if source.with_callbacks[program.signature]:
        return (
            "linked code with callbacks keeps launch facts from being used: "
            "each variant would copy its variables"
        )
    return ""


def program_of(source: Source, lowered: Lowered, front_end: str) -> Program:
    """Runs the passes that every variant shares."""
    module, needs, options = lowered.module, lowered.needs, source.options
    module.memory = needs.memory
    from_numba = bool(module.compiled_by_numba) or not module.entry.structured
    unit = passes.Unit(module, options.as_data(), Launch(lowered.arguments, {}), from_numba)
    with timing.stage("shared passes"):
        passes.run(passes.ONCE, unit)
        _name_alike_in_every_process(module)
        ssa = printer.show(module)
        passes.run(passes.FOR_EACH_SCHEDULE, unit)
    accesses = Accesses(module, module.entry)
    written = {parameter.name for parameter in module.entry.parameters if parameter in accesses.written}
    stored = {parameter.name for parameter in module.entry.parameters if parameter in accesses.stored}
    for argument in lowered.arguments:
        if argument["kind"] == "array":
            argument["written"] &= f"{argument['name']}.data" in written
    links = list(dict.fromkeys(code.frozen() for code in needs.links))
    called = module.callees() if needs.foreign else {}
    reported = _reported(module) if needs.exceptions else ()
    program = Program(
        entry=module.entry_name,
        signature=lowered.signature,
        options=options.as_data(),
        ssa=ssa,
        modules=[],
        inputs=[parameter.name for parameter in module.entry.parameters],
        parameters=lowered.arguments,
        memory=module.memory,
        exceptions={
            str(status): _exception_data(each)
            for status, each in needs.exceptions.items()
            if options.debug or status in reported
        },
        cooperative=needs.cooperative,
        notes=list(dict.fromkeys(needs.notes)),
        relevant=[],
        warnings=list(lowered.warnings),
        foreign={name: adapter for name, adapter in needs.foreign.items() if name in called},
        links=[linkable.to_data(code) for code in links],
        checks=_checks(source, lowered) if options.check else {},
        front_end=front_end,
        only_lent=sorted(name.removesuffix(".data") for name in written - stored),
        sizes=list(lowered.sizes),
        tiles=unit.contents.tiles,
    )
    program._flattened = module
    if program.shared_bytes > MAX_STATIC_SHARED_BYTES:
        raise ResourceError(
            f"{source.function.__name__} has {program.shared_bytes} bytes of static shared memory; "
            f"the limit is {MAX_STATIC_SHARED_BYTES}. "
            "Dynamic shared memory, cuda.shared.array(0, dtype), can be larger"
        )
    source.exception_classes |= {class_name(raised.kind): raised.kind for raised in needs.exceptions.values()}
    source.with_callbacks[program.signature] = [code for code in links if code.has_callbacks]
    if lowered.as_lowered and (not options.opt or needs_typed_pointers(module)):
        program.modules = lowered.as_lowered()
    if note := _why_no_facts(source, program):
        program.notes.append(note)
    else:
        program.relevant = relevant_measures(module, accesses)
    return program
