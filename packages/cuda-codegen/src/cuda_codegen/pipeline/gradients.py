"""From a kernel's Program to the Programs that compute its gradient."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from types import CodeType

from cuda_codegen.analysis.accesses import Accesses
from cuda_codegen.analysis.launch import Launch, relevant_measures
from cuda_codegen.analysis.roles import Roles
from cuda_codegen.errors import GradientError
from cuda_codegen.frontend.entry_points.parameters import ERROR_RECORD, Parameters
from cuda_codegen.ir import printer
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Block, Location, Op, callee_name
from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import TRUE, IntConstant, Parameter, Value, integer
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.fold import fold_constants
from cuda_codegen.passes.inline import inline_the_rest
from cuda_codegen.passes.sharing import settle_sharing
from cuda_codegen.pipeline import passes
from cuda_codegen.support import interrupts
from cuda_codegen.support.collector import collector_paused
from cuda_codegen.support.messages import message
from cuda_codegen.transforms.gradient.reading.kernel import Kernel, Obstacle
from cuda_codegen.transforms.gradient.reading.windows import window_of
from cuda_codegen.transforms.gradient.sweeps.adjoint import Adjoint
from cuda_codegen.variants.gradients import Derived, Gradient, Request, Survey
from cuda_codegen.variants.program import Program


class _Derivation:
    def __init__(self, program: Program, module: Module, request: Request) -> None:
        inline_the_rest(module)
        self._program, self._request = program, request
        self.parameters = parameters = Parameters.after(
            [each for each in program.parameters if each["name"] != ERROR_RECORD],
            [each for each in module.entry.parameters if not each.name.startswith(ERROR_RECORD)],
        )
        captured = {
            array.captured_at: parameters.add_array(array.name, array.ndim, "A", array.itemsize, True)[0]
            for array in request.arrays
            if array.captured_at
        }
        _leave_out_overlaps(program, module, request)
        dynamic_bytes = Parameter(I32, "<shared>")
        self.kernel = kernel = Kernel(module, request, _replacements(module, captured, dynamic_bytes))
        self.shadowed = tuple(array.name for area in kernel.active_areas for array in area.arrays)
        described = {each["name"]: each for each in parameters.arguments}
        shadows = {
            f"{name}.data": parameters.add_array(
                f"gradient of {name}",
                described[name]["ndim"],
                described[name]["layout"],
                described[name]["itemsize"],
                True,
            )[0]
            for name in self.shadowed
        }
        parameters.add_number(dynamic_bytes.name, "int32", I32)
        parameters.inputs[-1] = dynamic_bytes
        stack = parameters.add_array("<stack>", 2, "C", 4, True)[:3]
        self.adjoint = Adjoint(kernel, shadows, dynamic_bytes, stack)

    def derived(self, body: Block, role: str) -> Derived:
        original, threads = self._program, self._request.threads
        entry = Function(f"{original.entry}_{role}", VOID, self.parameters.inputs, [body], structured=True)
        fold_constants(entry)
        remove_dead_code(entry)
        called = set(map(callee_name, entry.ops()))
        memory = self.kernel.memory | self.adjoint.addresses.memory
        module = Module(entry.name, [entry], {name: memory[name] for name in memory if name in called})
        ssa = printer.show(module)
        options = original.options.copy()
        options["debug"] = options["lineinfo"] = False
        if threads and not options["launch_bounds"]:
            options["launch_bounds"] = [threads]
        passes.run(
            passes.FOR_EACH_SCHEDULE, passes.Unit(module, options, Launch(self.parameters.arguments, {}))
        )
        accesses = Accesses(module, entry)
        written, touched = (_arrays_in(roots) for roots in (accesses.written, accesses.touched))
        arguments = [each.copy() for each in self.parameters.arguments]
        for argument in (each for each in arguments if each["kind"] == "array"):
            argument["written"] = argument["name"] in written
        checks = original.checks.copy()
        if checks:
            checks["serial"] = Roles(module, checks["sites"]).order_threads
        foreign = {name: adapter for name, adapter in original.foreign.items() if name in called}
        program = dataclasses.replace(
            original,
            entry=entry.name,
            options=options,
            ssa=ssa,
            inputs=[parameter.name for parameter in entry.parameters],
            parameters=arguments,
            memory=module.memory,
            exceptions={},
            notes=[],
            warnings=[],
            sizes=[],
            only_lent=[],
            relevant=relevant_measures(module, accesses) if original.relevant else [],
            foreign=foreign,
            links=original.links if foreign else [],
            checks=checks,
        )
        program._flattened = module
        return Derived(program, touched)


def _arrays_in(roots: Iterable[object]) -> frozenset[str]:
    return frozenset(root.name.removesuffix(".data") for root in roots if isinstance(root, Parameter))


def _leave_out_overlaps(program: Program, module: Module, request: Request) -> None:
    """An assignment from an array that overlaps no other argument needs only its plain loop."""
    sizes = Counter(array.group for array in request.arrays)
    facts = {f"{array.name}.overlaps": (0, 0) for array in request.arrays if sizes[array.group] == 1}
    settle_sharing(module, Launch(program.parameters, facts))


def _replacements(module: Module, captured: Mapping[int, Value], dynamic_bytes: Value) -> dict[Value, Value]:
    """Captured arrays become arguments, and the kernel sees only its own dynamic shared memory."""
    found: dict[Value, Value] = {}
    for op in module.ops():
        match op:
            case Op("inttoptr", [Op(primitive=("index", "u"), operands=[IntConstant(address), _])]):
                if address in captured:
                    found[op] = captured[address]
            case Op(primitive=("register", "dynamic")):
                found[op] = dynamic_bytes
            case Op(primitive=("since", _)):  # what older GPUs do gives the same, with shuffles
                found[op] = integer(I32, 0)
            case Op(primitive=("differentiating",)):
                found[op] = TRUE
    return found


def _error(kernel: Location, obstacle: Obstacle) -> GradientError:
    what = f"Cannot differentiate {kernel.function}: {obstacle.what}"
    return GradientError(message(what, (obstacle.location or kernel).chain, obstacle.fix))


@interrupts.held()
@collector_paused()
def survey(program: Program, request: Request) -> Survey:
    floats = frozenset(array.name for array in request.arrays if array.floats)
    captured = {array.name for array in request.arrays if array.captured_at}
    own = {each["name"] for each in program.parameters if each.get("written")} - {ERROR_RECORD}
    if (module := program.structured()) is None:
        reached = floats & (captured | own)
        return Survey(
            {array.name: reached for array in request.arrays}, frozenset(captured | own), frozenset()
        )
    derivation = _Derivation(program, module, request._replace(varied=floats, useful=floats))
    entry = Function("", VOID, derivation.parameters.inputs, [derivation.adjoint.body()], structured=True)
    module.memory |= derivation.adjoint.addresses.memory
    touched = _arrays_in(Accesses(module, entry).touched)
    kernel = derivation.kernel
    changed = {array.name for area in kernel.areas.all if area.writes for array in area.arrays}
    written = frozenset(changed & (captured | own) | own.difference(program.only_lent))
    layouts = {each["name"]: each.get("layout", "") for each in program.parameters}
    alone = {
        area.arrays[0].name: area for area in kernel.areas.all if len(area.roots) == len(area.arrays) == 1
    }
    windows = {
        name: window for name, area in alone.items() if (window := window_of(area, layouts.get(name, "")))
    }
    return Survey(
        kernel.flows.between_arrays(), written, touched & {each.name for each in request.arrays}, windows
    )


@interrupts.held()
@collector_paused()
def differentiate(program: Program, request: Request, kernel: CodeType) -> Gradient:
    place = Location(kernel.co_filename, kernel.co_firstlineno, kernel.co_name)
    if program.tiles:
        first = next((op.location for op in program.module.ops() if op.code == "tile"), None)
        fix = "write this kernel with threads, or give its derivative to PyTorch as a kernel of its own"
        raise _error(place, Obstacle("tile operations have no derivatives", fix, first))
    if (module := program.structured()) is None:
        what = f"Numba compiled some of it (its front end is {program.front_end})"
        fix = "move that part to a kernel that no gradient flows through, or write it as a device function"
        raise _error(place, Obstacle(what, fix, None))
    derivation = _Derivation(program, module, request)
    adjoint = derivation.adjoint
    body = adjoint.body()
    if obstacles := derivation.kernel.obstacles:
        raise _error(place, obstacles[0])
    return Gradient(
        derivation.derived(body, "adjoint"),
        derivation.shadowed,
        0 if adjoint.has_local_stack else adjoint.stack_words,
        derivation.derived(adjoint.sizing(), "sizing") if adjoint.stack_words is None else None,
        adjoint.addresses.static_bytes,
        adjoint.addresses.has_dynamic,
    )
