"""Arithmetic that is exact only for ordinary operands, and quicker than the usual instruction.

Division and square root are the steps that ptxas writes for `div.rn` and `sqrt.rn`, without its call for
extreme operands. `add` gives `a + float64(b)` for a finite float32 `b`, without the slow conversion.
"""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family

# The top word of an operand's size, within which no step of a division or a root overflows or loses digits:
# 2**-60 to 2**60 for float32, and 2**-487 to 2**473 for float64.
SAFE_WORDS = range(0x2180_0000, 0x5D80_0001)
_STEPS = {
    ("divide", "f32"): (
        "rcp.approx.ftz.f32 r, $2",
        "neg.f32 n, $2",
        "fma.rn.f32 e, n, r, 0f3F800000",
        "fma.rn.f32 r, r, e, r",
        "mul.rn.f32 q, $1, r",
        "fma.rn.f32 e, n, q, $1",
        "fma.rn.f32 $0, r, e, q",
    ),
    ("root", "f32"): (
        "rsqrt.approx.ftz.f32 r, $1",
        "mul.rn.ftz.f32 q, $1, r",
        "mul.rn.ftz.f32 r, r, 0f3F000000",
        "neg.f32 n, q",
        "fma.rn.f32 e, n, q, $1",
        "fma.rn.f32 $0, e, r, q",
    ),
    ("divide", "f64"): (
        "rcp.approx.ftz.f64 r, $2",
        "mov.b64 {low, high}, r",
        "mov.b32 low, 1",
        "mov.b64 r, {low, high}",
        "neg.f64 n, $2",
        "fma.rn.f64 e, n, r, 1.0",
        "fma.rn.f64 e, e, e, e",
        "fma.rn.f64 r, r, e, r",
        "fma.rn.f64 e, n, r, 1.0",
        "fma.rn.f64 r, r, e, r",
        "mul.rn.f64 q, $1, r",
        "fma.rn.f64 e, n, q, $1",
        "fma.rn.f64 $0, r, e, q",
    ),
    ("root", "f64"): (
        "rsqrt.approx.ftz.f64 r, $1",
        "mov.b64 {low, high}, $1",
        "add.u32 low, high, 0xFCB00000",
        "mov.b64 {_, high}, r",
        "mov.b64 r, {low, high}",
        "mul.rn.f64 n, r, r",
        "neg.f64 n, n",
        "fma.rn.f64 e, $1, n, 1.0",
        "fma.rn.f64 q, e, 0.375, 0.5",
        "mul.rn.f64 e, r, e",
        "fma.rn.f64 r, q, e, r",
        "mul.rn.f64 q, $1, r",
        "mov.b64 {low, high}, r",
        "sub.u32 high, high, 0x100000",  # halves it
        "mov.b64 r, {low, high}",
        "neg.f64 n, q",
        "fma.rn.f64 e, q, n, $1",
        "fma.rn.f64 $0, e, r, q",
    ),
    # The bits of a float32, moved to their places in a float64, stand for 2**-896 times its value.
    ("add", "f64"): (
        "mov.b32 low, $2",
        "shr.s32 high, low, 3",
        "and.b32 high, high, 0x8FFFFFFF",
        "shl.b32 low, low, 29",
        "mov.b64 bits, {low, high}",
        "fma.rn.f64 $0, bits, 0d77F0000000000000, $1",
    ),
}
_CONSTRAINTS = {"float": "f", "double": "d"}
_TOP_WORD = {
    "float": "%{0}.word = bitcast float %{0} to i32",
    "double": """%{0}.bits = bitcast double %{0} to i64
        %{0}.top = lshr i64 %{0}.bits, 32
        %{0}.word = trunc i64 %{0}.top to i32""",
}


def _on_gpu(declaration: Declaration, operation: str, kind: str) -> str:
    result, types = declaration.result, declaration.arguments
    registers = f".reg .{kind} r, n, e, q; .reg .b32 low, high; .reg .b64 bits"
    text = f"{{ {registers}; {'; '.join(_STEPS[operation, kind])}; }}"
    constraints = ",".join(_CONSTRAINTS[each] for each in (result, *types))
    arguments = ", ".join(f"{each} %{name}" for each, name in zip(types, "ab", strict=False))
    call = f'call {result} asm "{text}", "={constraints}"({arguments}) readnone nounwind'
    return f"%r = {call}\nret {result} %r"


def _is_within(name: str, kind: str, words: range) -> str:
    return f"""{_TOP_WORD[kind].format(name)}
        %{name}.size = and i32 %{name}.word, {2**31 - 1}
        %{name}.above = sub i32 %{name}.size, {words.start}
        %{name}.safe = icmp ult i32 %{name}.above, {len(words)}"""


def _on_host(declaration: Declaration, operation: str, kind: str) -> str:
    """An unsafe operand gives 1, so that a test on the CPU device would see it."""
    result = declaration.result
    if operation == "add":
        lines = ["%wide = fpext float %b to double", "%exact = fadd double %a, %wide"]
        lines += [_is_within("b", "float", range(0x7F80_0000)), "%safe = and i1 %b.safe, true"]
    elif operation == "divide":
        lines = [f"%exact = fdiv {result} %a, %b", *(_is_within(name, result, SAFE_WORDS) for name in "ab")]
        lines.append("%safe = and i1 %a.safe, %b.safe")
    else:
        lines = [f"%exact = call {result} @llvm.sqrt.{kind}({result} %a)"]
        lines += [_is_within("a", result, SAFE_WORDS), "%safe = and i1 %a.safe, true"]
    return "\n".join([*lines, f"%r = select i1 %safe, {result} %exact, {result} 1.0", f"ret {result} %r"])


FAMILIES["quick"] = Family(Effect.PURE, _on_gpu, _on_host)
