"""The CPU device's back end: the same variant as an object file for this machine.

The object exports one symbol, the entry point's name, for cuda_dispatch's `HostKernel`. A kernel whose
threads never wait runs a block as a loop; any other is a coroutine for each thread.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace

import llvmlite.binding as llvm

from cuda_codegen.backends.constants import initializer
from cuda_codegen.backends.cpu.math import library
from cuda_codegen.errors import HostCodeError
from cuda_codegen.ir.primitives import Declaration, Effect, family_of, parts_of
from cuda_codegen.ir.primitives.host_abi import WORDS, Wait, read, write
from cuda_codegen.ir.primitives.table import declarations, define
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.ir import Function, Instruction
from cuda_codegen.optimizer.render import render
from cuda_codegen.optimizer.specialize import Variant
from cuda_codegen.variants.program import Program, shared_layout

SPINS_PER_TURN = 16
_THREAD = "ptr %thread"
_SPIN = f"""{read("spins")}%more = add i64 %spins, 1
    {write("spins", "%more")}%phase = urem i64 %more, {SPINS_PER_TURN}
    %yields = icmp eq i64 %phase, 0
    %wait = select i1 %yields, i64 {int(Wait.SPIN)}, i64 {int(Wait.READY)}
    {write("wait", "%wait")}ret i1 %yields"""
_COROUTINE_START = f"""coroutine:
    %id = call token @llvm.coro.id(i32 64, ptr null, ptr null, ptr null)
    %frame.bytes = call i64 @llvm.coro.size.i64()
    {read("allocate", "ptr")}%frame.memory = call ptr %allocate(ptr %thread, i64 %frame.bytes)
    %frame = call ptr @llvm.coro.begin(token %id, ptr %frame.memory)
    {write("frame", "%frame", "ptr")}"""
_COROUTINE_END = f"""exited:
    {write("wait", int(Wait.EXITED))}br label %suspended
    suspended:
    call void @llvm.coro.end(ptr %frame, i1 false, token none)
    ret void"""


@functools.cache
def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(processor, features, opt=2, jit=True)


def _suspension_points(function: Function) -> set[Instruction]:
    """Where a thread waits for others, or may be in a loop that only another thread can end."""
    flow = Flow(function)
    looping = set().union(*(flow.loop(*edge) for edge in flow.back_edges))
    used = {arg for instruction in function.instructions() for arg in instruction.args}
    return {
        instruction
        for label, block in function.blocks.items()
        for instruction in block
        if instruction.effect is Effect.WAIT
        or (label in looping and instruction.effect is Effect.FENCE)
        or (label in looping and instruction.effect is Effect.ATOMIC and instruction.name in used)
    }


def _takes_thread(variant: Variant, name: str) -> bool:
    return name in variant.module.functions or name.startswith("__")


def _body(function: Function, variant: Variant, suspending: set[Instruction]) -> Iterator[str]:
    # A suspension splits its block, so a phi must name the last piece.
    last = {
        label: f"{label}.{sum(i in suspending for i in block)}" for label, block in function.blocks.items()
    }
    for label, block in function.blocks.items():
        piece = 0
        yield f"{label[1:]}.0:"
        for original in block:
            labels = [last[edge] if original.op == "phi" else f"{edge}.0" for edge in original.labels]
            instruction = replace(original, labels=labels, location="")
            if instruction.op == "call" and _takes_thread(variant, instruction.detail):
                instruction.args, instruction.types = ["%thread", *original.args], ["ptr", *original.types]
            if original in suspending:
                piece += 1
                here = f"{label}.{piece}"
                if original.effect is Effect.WAIT:
                    yield render(
                        replace(instruction, name="", type="void", detail=f"{instruction.detail}.arrive")
                    )
                else:
                    yield f"{here}.yields = call i1 @spin({_THREAD})"
                    yield f"br i1 {here}.yields, label {here}.suspend, label {here}\n{here[1:]}.suspend:"
                yield f"{here}.state = call i8 @llvm.coro.suspend(token none, i1 false)"
                yield f"switch i8 {here}.state, label %suspended [i8 0, label {here}]\n{here[1:]}:"
            yield "br label %exited" if suspending and instruction.op == "ret" else render(instruction)


def _function(function: Function, variant: Variant, name: str, suspending: set[Instruction]) -> str:
    attributes = variant.attributes if name == "body" else {}
    parameters = [
        _THREAD,
        *(f"{kind} {attributes.get(value, '')}{value}" for value, kind in function.parameters.items()),
    ]
    lines = list(_body(function, variant, suspending))
    if suspending:
        # Only the entry block's allocas go into the frame.
        allocas = [render(replace(i, location="")) for i in function.instructions() if i.op == "alloca"]
        lines = [
            _COROUTINE_START,
            *allocas,
            f"br label %{lines[0][:-1]}",
            *(x for x in lines if x not in allocas),
            _COROUTINE_END,
        ]
    kind = "presplitcoroutine" if suspending else "alwaysinline" if name == "body" else ""
    head = f'define internal {function.result} @"{name}"({", ".join(parameters)}) nounwind {kind}'
    return "\n".join([f"{head} {{", *lines, "}"])


def _run(program: Program, entry: Function, coroutine: bool) -> Iterator[str]:
    """Loads the parameters, then starts one thread or runs all the threads of a block."""
    yield "define internal void @run(ptr %parameters, ptr %given) {\nentry:"
    offsets: dict[int, int] = {}
    for parameter in program.parameters:
        pieces = 1 + 2 * parameter.get("ndim", 0) + parameter["kind"].startswith("complex")
        width = 4 if parameter["kind"] == "complex64" else 8
        offsets |= {len(offsets) + piece: parameter["offset"] + piece * width for piece in range(pieces)}
    for (value, kind), offset in zip(entry.parameters.items(), offsets.values(), strict=True):
        yield f"{value}.at = getelementptr i8, ptr %parameters, i64 {offset}"
        yield f"{value} = load {kind}, ptr {value}.at"
    arguments = "".join(f", {kind} {value}" for value, kind in entry.parameters.items())
    if coroutine:
        yield f"call void @body(ptr %given{arguments})\nret void\n}}"
        return
    words = f"[{len(WORDS)} x i64]"  # a private copy, which LLVM keeps in registers
    yield f"%thread = alloca {words}\n%copy = load {words}, ptr %given\nstore {words} %copy, ptr %thread"
    yield "".join(read(f"ntid_{axis}") for axis in "xyz") + "br label %z"
    for axis, before, inner in (("z", "entry", "y"), ("y", "z", "x"), ("x", "y", "thread.body")):
        yield f"{axis}:\n%at.{axis} = phi i64 [0, %{before}], [%next.{axis}, %{axis}.end]"
        yield f"{write(f'tid_{axis}', f'%at.{axis}')}br label %{inner}"
    yield f"""thread.body:
        %plane = mul i64 %at.z, %ntid_y
        %row = add i64 %plane, %at.y
        %start = mul i64 %row, %ntid_x
        %linear = add i64 %start, %at.x
        %lane = and i64 %linear, 31
        {write("laneid", "%lane")}call void @body({_THREAD}{arguments})
        br label %x.end"""
    for axis, after in (("x", "y.end"), ("y", "z.end"), ("z", "done")):
        yield f"{axis}.end:\n%next.{axis} = add nuw nsw i64 %at.{axis}, 1"
        yield f"%more.{axis} = icmp ult i64 %next.{axis}, %ntid_{axis}"
        yield f"br i1 %more.{axis}, label %{axis}, label %{after}"
    yield "done:\nret void\n}"


def _definitions(program: Program, declaration: Declaration) -> Iterator[str]:
    name = declaration.name
    if family := family_of(name):
        parts = parts_of(name)[1:]
        yield define(declaration, family.host(declaration, *parts), _THREAD)
        if family.host_arrival:
            arrival = declaration._replace(name=f"{name}.arrive", result="void")
            yield define(arrival, family.host_arrival(declaration, *parts), _THREAD)
    elif (array := program.memory.get(name)) and array["space"] == "constant":
        yield f"@{name}_data = internal constant {initializer(array)}"
        yield define(declaration, f"ret ptr @{name}_data", _THREAD)
    elif array:
        word, offset = (
            ("shared", shared_layout(program.memory)[0][name])
            if array["space"] == "shared"
            else ("dynamic_shared", 0)
        )
        yield define(
            declaration,
            f"{read(word, 'ptr')}%r = getelementptr i8, ptr %{word}, i64 {offset}\nret ptr %r",
            _THREAD,
        )
    elif name.startswith("__nv_"):
        yield define(declaration, library.definition(declaration), _THREAD)
    elif name.startswith("llvm."):
        yield f"declare {declaration.result} @{name}({', '.join(declaration.arguments)})"
    else:
        raise HostCodeError(
            f"the kernel calls {name.removeprefix('nvvm.')}, which is GPU code that the CPU device cannot run"
        )


def render_module(program: Program, variant: Variant) -> str:
    module = variant.module
    entry = module.functions[program.entry]
    suspending = _suspension_points(entry)
    pieces = [
        *module.globals,
        _function(entry, variant, "body", suspending),
        *_run(program, entry, bool(suspending)),
    ]
    called = {
        i.detail: i
        for function in module.functions.values()
        for i in function.instructions()
        if i.op == "call"
    }
    if any(name.startswith("asm ") for name in called):
        raise HostCodeError("the kernel has inline PTX, which the CPU device cannot run")
    for name, function in module.functions.items():
        if function is not entry:
            if any(instruction.effect is Effect.WAIT for instruction in function.instructions()):
                raise HostCodeError(
                    "the CPU device cannot run a barrier or a warp operation in a recursive function"
                )
            pieces.append(_function(function, variant, name, set()))
    support = [
        text
        for name, each in module.declarations.items()
        if name in called
        for text in _definitions(program, each)
    ]
    if suspending:
        support.append(define(Declaration("spin", "i1", ()), _SPIN, _THREAD))
        support.append(
            define(Declaration("resume", "void", ("ptr",)), "call void @llvm.coro.resume(ptr %a)\nret void")
        )
        support += declarations(
            [_COROUTINE_START, _COROUTINE_END, "call i8 @llvm.coro.suspend(token none, i1 0)"]
        ).values()
    support += [line for name, line in declarations(support).items() if name not in called]
    descriptor = f"i64 {program.shared_bytes}, ptr @run, ptr {'@resume' if suspending else 'null'}"
    return "\n".join(
        [
            *pieces,
            *support,
            f'@"{program.entry}" = constant {{i64, ptr, ptr}} {{{descriptor}}}',
            *variant.metadata,
        ]
    )


def run_once(passes: llvm.ModulePassManager, module: llvm.ModuleRef, builder: llvm.PassBuilder) -> None:
    """Runs the passes and frees them, which llvmlite's `close` fails to do: it costs 50 KB each time."""
    passes.run(module, builder)
    llvm.NewPassManager._dispose(passes)
    passes.detach()


def compile_object(program: Program, variant: Variant) -> bytes:
    machine, context = target_machine(), llvm.create_context()
    module = llvm.parse_assembly(render_module(program, variant), context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    run_once(builder.getModulePassManager(), module, builder)
    return bytes(machine.emit_object(module))
