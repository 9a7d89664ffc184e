"""What `CUDA_JIT_CHECK=1` adds to a kernel. frontend/marks.py says where.

A GPU thread that faults fills in the module's record and exits, which releases the barriers that wait for
it. On the CPU device, backends/cpu/instrument.py turns the marks into `watch` calls to the native checker.
"""

from cuda_codegen.ir.events import FAULT_RECORD
from cuda_codegen.ir.primitives.host_abi import read, write
from cuda_codegen.ir.primitives.table import FAMILIES, SUPPORT, Declaration, Effect, Family, argument_name

# The record: whether it is taken, threadIdx, blockIdx, then a site, up to 64 indices and as many extents.
RECORD_WORDS = 1 + 6 + 1 + 2 * 64

_ARRAY = f"[{RECORD_WORDS} x i64]"
SUPPORT[
    f"{FAULT_RECORD}_address"
] = f"""@{FAULT_RECORD} = addrspace(1) global {_ARRAY} zeroinitializer, align 8
    define internal i64* @{FAULT_RECORD}_address() alwaysinline {{
    %generic = addrspacecast {_ARRAY} addrspace(1)* @{FAULT_RECORD} to {_ARRAY}*
    %r = bitcast {_ARRAY}* %generic to i64*
    ret i64* %r
    }}"""
_EXIT = 'exit:\ncall void asm sideeffect "exit;", "~{memory}"()\nunreachable'


def _record_and_exit(count: int) -> str:
    lines = [
        f"%record = call i64* @{FAULT_RECORD}_address()",
        "%taken = atomicrmw xchg i64* %record, i64 1 monotonic",
        "%first = icmp eq i64 %taken, 0\nbr i1 %first, label %fill, label %exit\nfill:",
    ]
    registers = [f"{register}.{axis}" for register in ("tid", "ctaid") for axis in "xyz"]
    for name in registers:
        lines.append(f"%{name}.short = call i32 @llvm.nvvm.read.ptx.sreg.{name}()")
        lines.append(f"%{name} = zext i32 %{name}.short to i64")
    for word, value in enumerate([*(f"%{name}" for name in registers), *map(argument_name, range(count))], 1):
        lines.append(f"%word{word} = getelementptr i64, i64* %record, i32 {word}")
        lines.append(f"store volatile i64 {value}, i64* %word{word}")
    return "\n".join([*lines, "br label %exit", _EXIT])


def _check_on_gpu(declaration: Declaration, mark: str, *_: str) -> str:
    if mark == "index":
        return _record_and_exit(len(declaration.arguments))
    if mark != "stop":
        return "ret void"
    return f"""%record = call i64* @{FAULT_RECORD}_address()
        %taken = load volatile i64, i64* %record
        %none = icmp eq i64 %taken, 0
        br i1 %none, label %continue, label %exit
        {_EXIT}
        continue:
        ret void"""


def _watch(declaration: Declaration, _: str) -> str:
    """The arguments are an event, an address, a size, and any values to pass in memory."""
    kinds = declaration.arguments[3:]
    values = f"{{{', '.join(kinds)}}}"
    lines = [f"%values = alloca {values}"] if kinds else []
    for index, kind in enumerate(kinds):
        lines.append(f"%slot{index} = getelementptr {values}, ptr %values, i32 0, i32 {index}")
        lines.append(f"store {kind} {argument_name(index + 3)}, ptr %slot{index}")
    call = f"call void %check(ptr %thread, i64 %a, ptr %b, i64 %c, ptr {'%values' if kinds else 'null'})"
    return "\n".join([*lines, read("check", "ptr"), call, "ret void"])


def _place(declaration: Declaration) -> str:
    """Keeps the bits `%a` of the thread's place, and adds `%b`."""
    return f"""{read("place")}%kept = and i64 %place, %a
        %new = or i64 %kept, %b
        {write("place", "%new")}ret void"""


def _nothing(*_: object) -> str:
    return "ret void"


FAMILIES.update(
    check=Family(Effect.OUTPUT, _check_on_gpu, _nothing),
    watch=Family(Effect.OUTPUT, _nothing, _watch),
    place=Family(Effect.OUTPUT, _nothing, _place),
)
