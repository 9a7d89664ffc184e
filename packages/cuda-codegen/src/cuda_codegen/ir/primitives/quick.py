"""Division and square root of float32 with no branch, for operands whose size is within `SAFE`.

They are the steps that ptxas writes for `div.rn` and `sqrt.rn`, without its call for extreme operands.
"""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family

SAFE = (2.0**-60, 2.0**60)  # no step then overflows or loses digits
_STEPS = {
    "divide": (
        "rcp.approx.ftz.f32 r, $2",
        "neg.f32 n, $2",
        "fma.rn.f32 e, n, r, 0f3F800000",
        "fma.rn.f32 r, r, e, r",
        "mul.rn.f32 q, $1, r",
        "fma.rn.f32 e, n, q, $1",
        "fma.rn.f32 $0, r, e, q",
    ),
    "root": (
        "rsqrt.approx.ftz.f32 r, $1",
        "mul.rn.ftz.f32 q, $1, r",
        "mul.rn.ftz.f32 r, r, 0f3F000000",
        "neg.f32 n, q",
        "fma.rn.f32 e, n, q, $1",
        "fma.rn.f32 $0, e, r, q",
    ),
}


def _on_gpu(declaration: Declaration, operation: str) -> str:
    names = "ab"[: len(declaration.arguments)]
    text = f"{{ .reg .f32 r, n, e, q; {'; '.join(_STEPS[operation])}; }}"
    arguments = ", ".join(f"float %{name}" for name in names)
    return (
        f'%r = call float asm "{text}", "=f{",f" * len(names)}"({arguments}) readnone nounwind\nret float %r'
    )


def _on_host(declaration: Declaration, operation: str) -> str:
    """An unsafe operand gives 1, so that a test on the CPU device would see it."""
    divisor = "%b" if operation == "divide" else "%a"
    exact = "fdiv float %a, %b" if operation == "divide" else "call float @llvm.sqrt.f32(float %a)"
    return f"""%exact = {exact}
        %first = call float @llvm.fabs.f32(float %a)
        %second = call float @llvm.fabs.f32(float {divisor})
        %least = call float @llvm.minimum.f32(float %first, float %second)
        %most = call float @llvm.maximum.f32(float %first, float %second)
        %small = fcmp olt float %least, 0x3C30000000000000
        %large = fcmp ogt float %most, 0x43B0000000000000
        %unsafe = or i1 %small, %large
        %r = select i1 %unsafe, float 1.0, float %exact
        ret float %r"""


FAMILIES["quick"] = Family(Effect.PURE, _on_gpu, _on_host)
