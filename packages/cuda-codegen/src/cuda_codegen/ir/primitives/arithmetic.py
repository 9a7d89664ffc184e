"""Integer operations that the optimiser expands by what it knows of their operands, and casts."""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family


def _index(_: Declaration, sign: str) -> str:
    """The position that index `a` names on an axis of length `b`."""
    if sign == "u":
        return "ret i64 %a"
    return """%negative = icmp slt i64 %a, 0
        %wrapped = add i64 %a, %b
        %r = select i1 %negative, i64 %wrapped, i64 %a
        ret i64 %r"""


def _advance(declaration: Declaration, sign: str, _: str) -> str:
    """`a + b`, saturated, so that a loop which steps past the integer limit ends."""
    t = declaration.result
    if sign == "u":
        return f"""%sum = add {t} %a, %b
            %wrapped = icmp ult {t} %sum, %a
            %r = select i1 %wrapped, {t} -1, {t} %sum
            ret {t} %r"""
    most = 2 ** (int(t[1:]) - 1) - 1
    return f"""%sum = add {t} %a, %b
        %down = icmp slt {t} %b, 0
        %fell = icmp slt {t} %sum, %a
        %wrapped = xor i1 %down, %fell
        %limit = select i1 %down, {t} {-most - 1}, {t} {most}
        %r = select i1 %wrapped, {t} %limit, {t} %sum
        ret {t} %r"""


def _divide(declaration: Declaration, result: str, sign: str, _: str) -> str:
    """Python's `//` or `%`, with NumPy's answers for a zero divisor and for the least integer over -1."""
    t = declaration.result
    if sign == "u":
        return f"""%zero = icmp eq {t} %b, 0
            %divisor = select i1 %zero, {t} 1, {t} %b
            %floor = udiv {t} %a, %divisor
            %quotient = select i1 %zero, {t} 0, {t} %floor
            %remainder = urem {t} %a, %divisor
            ret {t} %{result}"""
    return f"""%next = add {t} %b, 1
        %trivial = icmp ult {t} %next, 2
        %divisor = select i1 %trivial, {t} 1, {t} %b
        %truncated = sdiv {t} %a, %divisor
        %whole = mul {t} %truncated, %divisor
        %left = sub {t} %a, %whole
        %signs = xor {t} %left, %divisor
        %opposite = icmp slt {t} %signs, 0
        %inexact = icmp ne {t} %left, 0
        %adjust = and i1 %opposite, %inexact
        %minus = sext i1 %adjust to {t}
        %floor = add {t} %truncated, %minus
        %product = mul {t} %a, %b
        %quotient = select i1 %trivial, {t} %product, {t} %floor
        %extra = and {t} %minus, %divisor
        %remainder = add {t} %left, %extra
        ret {t} %{result}"""


# Inline PTX, since LLVM would fold an out-of-range constant to poison.
def _truncate_on_gpu(declaration: Declaration, target: str, source: str) -> str:
    t = declaration.result
    registers = {"16": "h", "32": "r", "64": "l", "f32": "f", "f64": "d"}
    assembly = f'"cvt.rzi.{target}.{source} $0, $1;", "={registers[target[1:]]},{registers[source]}"'
    return f"%r = call {t} asm {assembly}({declaration.arguments[0]} %a) readnone\nret {t} %r"


def _truncate_on_host(declaration: Declaration, target: str, source: str) -> str:
    t, real = declaration.result, declaration.arguments[0]
    for_nan = -(2 ** (int(target[1:]) - 1)) if source == "f64" or t == "i64" else 0  # as PTX defines it
    return f"""%saturated = call {t} @llvm.fpto{target[0]}i.sat.{t}.{source}({real} %a)
        %nan = fcmp uno {real} %a, %a
        %r = select i1 %nan, {t} {for_nan}, {t} %saturated
        ret {t} %r"""


FAMILIES.update(
    index=Family(Effect.PURE, _index, _index),
    advance=Family(Effect.PURE, _advance, _advance),
    divide=Family(Effect.PURE, _divide, _divide),
    truncate=Family(Effect.PURE, _truncate_on_gpu, _truncate_on_host),
)
