"""Writes a variant as one LLVM module for this machine.

It exports one symbol, the entry point's name, for cuda_dispatch's `HostKernel`. A kernel whose threads never
wait runs a block as a loop; any other is a coroutine for each thread. SIMD code runs a block by itself.
"""

from collections.abc import Iterator, Sequence

from cuda_codegen.analysis.launch import Argument
from cuda_codegen.backends.cpu.functions import DECLARATIONS, ENTRY, THREAD, HostWriter
from cuda_codegen.backends.cpu.math import library
from cuda_codegen.backends.cpu.suspensions import Suspensions, find_suspensions
from cuda_codegen.backends.llvm import Metadata, initializer
from cuda_codegen.errors import HostCodeError
from cuda_codegen.ir.module import Function, Module, shared_layout
from cuda_codegen.ir.ops import Callee
from cuda_codegen.ir.primitives import Declaration, family_of, parts_of
from cuda_codegen.ir.primitives.host_abi import WORDS, Wait, read, write
from cuda_codegen.ir.primitives.table import declarations, define
from cuda_codegen.ir.types import size_of

SPINS_PER_TURN = 16
_SPIN = f"""{read("spins")}%more = add i64 %spins, 1
    {write("spins", "%more")}%phase = urem i64 %more, {SPINS_PER_TURN}
    %yields = icmp eq i64 %phase, 0
    %wait = select i1 %yields, i64 {int(Wait.SPIN)}, i64 {int(Wait.READY)}
    {write("wait", "%wait")}ret i1 %yields"""
_RESUME = "call void @llvm.coro.resume(ptr %a)\nret void"
_WORDS = f"[{len(WORDS)} x i64]"
# A private copy, which LLVM keeps in registers.
_OWN_THREAD = (
    f"%thread = alloca {_WORDS}\n%copy = load {_WORDS}, ptr %given\nstore {_WORDS} %copy, ptr %thread"
)


def _load_parameters(entry: Function, arguments: Sequence[Argument]) -> Iterator[str]:
    starts = {argument["name"]: argument["offset"] for argument in arguments}
    offset = 0
    for number, parameter in enumerate(entry.parameters):
        # The other parts of an array or a complex number follow its first.
        owner = parameter.name.removesuffix(".data").removesuffix(".real")
        offset = starts.get(owner, offset)
        yield f"%p{number}.at = getelementptr i8, ptr %parameters, i64 {offset}"
        yield f"%p{number} = load {parameter.type}, ptr %p{number}.at"
        offset += size_of(parameter.type)


def _loop_over_threads(call: str) -> Iterator[str]:
    yield _OWN_THREAD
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
        {write("laneid", "%lane")}{call}
        br label %x.end"""
    for axis, after in (("x", "y.end"), ("y", "z.end"), ("z", "done")):
        yield f"{axis}.end:\n%next.{axis} = add nuw nsw i64 %at.{axis}, 1"
        yield f"%more.{axis} = icmp ult i64 %next.{axis}, %ntid_{axis}"
        yield f"br i1 %more.{axis}, label %{axis}, label %{after}"
    yield "done:"


def _run(
    entry: Function, arguments: Sequence[Argument], is_coroutine: bool, runs_block: bool
) -> Iterator[str]:
    """Starts one thread of a coroutine, or else runs all the threads of a block."""
    yield "define internal void @run(ptr %parameters, ptr %given) {\nentry:"
    yield from _load_parameters(entry, arguments)
    values = "".join(f", {parameter.type} %p{number}" for number, parameter in enumerate(entry.parameters))
    if is_coroutine:
        yield f"call void @{ENTRY}(ptr %given{values})"
    elif runs_block:
        yield f"{_OWN_THREAD}\ncall void @{ENTRY}({THREAD}{values})"
    else:
        yield from _loop_over_threads(f"call void @{ENTRY}({THREAD}{values})")
    yield "ret void\n}"


def _array(module: Module, declaration: Declaration) -> Iterator[str]:
    name = declaration.name
    array = module.memory[name]
    if array["space"] == "constant":
        yield f"@{name}_data = internal constant {initializer(array)}"
        yield define(declaration, f"ret ptr @{name}_data", THREAD)
        return
    word, offset = "dynamic_shared", 0
    if array["space"] == "shared":
        word, offset = "shared", shared_layout(module.memory)[0][name]
    body = f"{read(word, 'ptr')}%r = getelementptr i8, ptr %{word}, i64 {offset}\nret ptr %r"
    yield define(declaration, body, THREAD)


def _definitions(module: Module, callee: Callee) -> Iterator[str]:
    name = callee.name
    declaration = Declaration(name, callee.result.text, tuple(kind.text for kind in callee.arguments))
    if family := family_of(name):
        parts = parts_of(name)[1:]
        yield define(declaration, family.host(declaration, *parts), THREAD)
        if family.host_arrival:
            arrival = declaration._replace(name=f"{name}.arrive", result="void")
            yield define(arrival, family.host_arrival(declaration, *parts), THREAD)
    elif callee.is_memory:
        yield from _array(module, declaration)
    elif name.startswith("__nv_"):
        text = define(declaration, library.definition(declaration), THREAD)
        # Inlined, it would take longer to compile than a call of the C library does.
        yield text.replace("alwaysinline", "noinline", 1) if library.is_elementary(name) else text
    elif name.startswith("llvm."):
        yield f"declare {declaration.result} @{name}({', '.join(declaration.arguments)})"
    elif callee.is_assembly:
        raise HostCodeError("the kernel has inline PTX, which the CPU device cannot run")
    else:
        raise HostCodeError(
            f"the kernel calls {name.removeprefix('nvvm.')}, which is GPU code that the CPU device cannot run"
        )


def render(module: Module, arguments: Sequence[Argument], runs_block: bool = False) -> str:
    """With `runs_block`, one call of the entry point runs all the threads of a block."""
    entry, metadata = module.entry, Metadata()
    suspensions = Suspensions(set(), set(), set()) if runs_block else find_suspensions(module)
    is_coroutine = entry.name in suspensions.coroutines
    callees = module.callees()
    support = [text for callee in callees.values() for text in _definitions(module, callee)]
    if is_coroutine:
        support.append(define(Declaration("spin", "i1", ()), _SPIN, THREAD))
        support.append(define(Declaration("resume", "void", ("ptr",)), _RESUME))
    support += [line for name, line in (declarations(support) | DECLARATIONS).items() if name not in callees]
    lines = list(module.definitions)
    for function in module.functions.values():
        lines += HostWriter(module, function, metadata, suspensions).definition()
    lines += _run(entry, arguments, is_coroutine, runs_block)
    descriptor = (
        f"i64 {shared_layout(module.memory)[1]}, ptr @run, ptr {'@resume' if is_coroutine else 'null'}"
    )
    return "\n".join(
        [*lines, *support, f'@"{entry.name}" = constant {{i64, ptr, ptr}} {{{descriptor}}}', *metadata.lines]
    )
