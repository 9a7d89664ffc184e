"""Keeps libNVVM from misjudging an offset that falls as some variable rises.

Its alias analysis reads the -3 of a sign-extended 32-bit `24 - 3 * x` as a huge positive factor. It then
takes `a[24 - 3 * x]` and `a[3 * x]` for different elements whatever x is, and keeps a stale value. nvcc
does the same to C++. So such an offset into memory that is written gets a form that it cannot take apart.
"""

from cuda_codegen.ir.primitives import PREFIX, Declaration, Effect, Family
from cuda_codegen.ir.primitives.table import FAMILIES
from cuda_codegen.optimizer.ir import Function, Instruction
from cuda_codegen.optimizer.ranges import Ranges


def hide(kind: str) -> Declaration:
    """A function that returns its integer argument, where libNVVM cannot see that. It costs nothing."""
    return Declaration(f"{PREFIX}hide_{kind}", kind, (kind,))


def _hide_on_gpu(_: Declaration, kind: str) -> str:
    assembly = {"i32": '"mov.b32 $0, $1;", "=r,r"', "i64": '"mov.b64 $0, $1;", "=l,l"'}[kind]
    return f"%r = call {kind} asm {assembly}({kind} %a) readnone nounwind\nret {kind} %r"


FAMILIES["hide"] = Family(Effect.PURE, _hide_on_gpu, lambda _, kind: f"ret {kind} %a")

# What libNVVM can simplify until a factor stands directly under the extension.
_TRANSPARENT = frozenset({"add", "sub", "mul", "shl", "or", "xor", "sext", "zext", "trunc", "select", "phi"})
_SMALL = 2**16  # a variable of no more values may become a constant when its loop is unrolled


def _reverses(instruction: Instruction, ranges: Ranges) -> bool:
    known = [each for each in ranges.operands.get(instruction, ()) if each]
    if instruction.op == "mul":
        return any(low < 0 and high - low < _SMALL for low, high in known)
    if instruction.op == "xor":  # ~x is -1 - x
        return any(low <= -1 <= high and high - low < _SMALL for low, high in known)
    return instruction.op == "sub" and len(known) == 2 and known[1][0] != known[1][1]


def descending_values(function: Function, ranges: Ranges) -> set[str]:
    users: dict[str, list[str]] = {}
    pending = []
    for instruction in function.instructions():
        if instruction.op in _TRANSPARENT or instruction.primitive[:1] in (["index"], ["advance"]):
            for arg in instruction.args[instruction.op == "select" :]:
                users.setdefault(arg, []).append(instruction.name)
            pending += [instruction.name] if _reverses(instruction, ranges) else []
    found = set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += users.get(name, ())
    return found
