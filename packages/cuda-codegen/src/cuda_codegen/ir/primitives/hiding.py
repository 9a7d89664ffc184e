"""Primitives that return their argument, where NVIDIA's compilers cannot see that."""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family

_MOVES = {"i32": '"mov.b32 $0, $1;", "=r,r"', "i64": '"mov.b64 $0, $1;", "=l,l"'}
# Zero, since shared memory is smaller than 2 GiB.
_ZERO = ".reg .b32 zero; mov.u32 zero, %dynamic_smem_size; shr.u32 zero, zero, 31;"
_FLIPS = {
    "float": f'"{{ {_ZERO} xor.b32 $0, $1, zero; }}", "=f,f"',
    "double": f'"{{ {_ZERO} .reg .b64 wide; mov.b64 wide, {{zero, zero}}; xor.b64 $0, $1, wide; }}", "=d,d"',
}


def _through(assembly: str, kind: str) -> str:
    return f"%r = call {kind} asm {assembly}({kind} %a) readnone nounwind\nret {kind} %r"


def _unchanged(_: Declaration, kind: str) -> str:
    return f"ret {kind} %a"


FAMILIES.update(
    # Hides an integer from libNVVM, at no cost.
    hide=Family(Effect.PURE, lambda _, kind: _through(_MOVES[kind], kind), _unchanged),
    # Hides a float from ptxas too, for one instruction a word.
    opaque=Family(Effect.PURE, lambda _, kind: _through(_FLIPS[kind], kind), _unchanged),
)
