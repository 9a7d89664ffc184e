"""What steers a gradient, and the barriers of an adjoint whose threads may be at different places.

stop_<type>           its argument, which counts as a constant
slope_<type>_<type>   its first argument, which also changes with the second, at the rate of the third
known_<function>_<part>_<type>   its first argument, a part of a function's result; the function's arguments
                      and its whole result follow
differentiating       true in an adjoint, and false in the kernel itself
nearly_div, nearly_sqrt   of float32, within 2 units of the last place, and with no branch on a GPU
meet, meet_or         as `barrier` and `barrier_or`, but the lanes of a warp need not wait at the same one
"""

from cuda_codegen.ir.primitives import threads  # noqa: F401  (which defines the barriers)
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family

_ANY = "{ .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.or.pred p, 0, p; selp.u32 $0, 1, 0, p; }"
_NEARLY = {
    "div": '"div.full.f32 $0, $1, $2;", "=f,f,f"(float %a, float %b)',
    "sqrt": '"sqrt.approx.f32 $0, $1;", "=f,f"(float %a)',
}


def _first(declaration: Declaration, *_: str) -> str:
    return f"ret {declaration.result} %a"


def _false(_: Declaration) -> str:
    return "ret i1 false"


def _meet_on_gpu(_: Declaration, *reduction: str) -> str:
    if reduction:
        return f'%r = call i32 asm sideeffect "{_ANY}", "=r,r,~{{memory}}"(i32 %a) convergent\nret i32 %r'
    return 'call void asm sideeffect "barrier.sync 0;", "~{memory}"() convergent\nret void'


def _nearly_on_gpu(_: Declaration, name: str) -> str:
    return f"%r = call float asm {_NEARLY[name]} readnone\nret float %r"


def _nearly_on_host(_: Declaration, name: str) -> str:
    exact = "fdiv float %a, %b" if name == "div" else "call float @llvm.sqrt.f32(float %a)"
    return f"%r = {exact}\nret float %r"


FAMILIES.update(
    stop=Family(Effect.PURE, _first, _first),
    slope=Family(Effect.PURE, _first, _first),
    known=Family(Effect.PURE, _first, _first),
    differentiating=Family(Effect.PURE, _false, _false),
    nearly=Family(Effect.PURE, _nearly_on_gpu, _nearly_on_host),
    meet=FAMILIES["barrier"]._replace(gpu=_meet_on_gpu),
)
