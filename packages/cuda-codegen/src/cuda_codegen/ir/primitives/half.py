"""`half_<operation>_<f16 or bf16>`: floats of 16 bits, which are held as i16.

`half_widen_<format>_<type>` and `half_round_<format>_<type>` convert to and from another type. Rounding is
to the nearest, unless the name ends in `_rz`, `_rd` or `_ru`: towards zero, down or up.
"""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, argument_name, since

_REGISTERS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}
# sm_80 has only a fused multiply-add for bfloat16: the constant, then the three operands.
_BRAIN_FMA = {"add": ("0x3F80", "$1, k, $2"), "sub": ("0xBF80", "$2, k, $1"), "mul": ("0x8000", "$1, $2, k")}
_ROUNDINGS = {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}  # with their names in PTX
# Whether a positive and a negative number are rounded away from zero.
_OUTWARDS = {"rz": ("false", "false"), "rd": ("false", "true"), "ru": ("true", "false")}


def into_bits(instruction: str) -> str:
    """PTX that runs `instruction`, whose result is `result`, and moves that to operand 0.

    ptxas gives a register the type of what wrote it. If that is a float, then `st.u8` of the register
    converts the number, and does not take its low byte. The move leaves no trace in the machine code.
    """
    return f"{{ .reg .b16 result; {instruction}; mov.b16 $0, result; }}"


def widen(form: str, bits: str, result: str) -> str:
    """Portable code that makes the float `result` of an i16."""
    if form == "f16":
        return f"{result}.half = bitcast i16 {bits} to half\n{result} = fpext half {result}.half to float\n"
    return f"""{result}.low = zext i16 {bits} to i32
        {result}.high = shl i32 {result}.low, 16
        {result} = bitcast i32 {result}.high to float\n"""


def narrow(form: str, single: str, result: str) -> str:
    """Portable code that rounds a float to the nearest i16 `result`, ties to even."""
    if form == "f16":
        return (
            f"{result}.half = fptrunc float {single} to half\n{result} = bitcast half {result}.half to i16\n"
        )
    return f"""{result}.bits = bitcast float {single} to i32
        {result}.upper = lshr i32 {result}.bits, 16
        {result}.odd = and i32 {result}.upper, 1
        {result}.bias = add i32 {result}.odd, 32767
        {result}.sum = add i32 {result}.bits, {result}.bias
        {result}.shifted = lshr i32 {result}.sum, 16
        {result}.number = trunc i32 {result}.shifted to i16
        {result}.nan = fcmp uno float {single}, {single}
        {result} = select i1 {result}.nan, i16 32767, i16 {result}.number\n"""


def _to_odd(double: str) -> str:
    """`%single`, with its last bit set if anything was lost, so that rounding it again does no harm."""
    return f"""%near = fptrunc double {double} to float
        %back = fpext float %near to double
        %inexact = fcmp one double %back, {double}
        %back.bits = bitcast double %back to i64
        %given.bits = bitcast double {double} to i64
        %larger = icmp ugt i64 %back.bits, %given.bits
        %grew = and i1 %larger, %inexact
        %step = sext i1 %grew to i32
        %sticky = zext i1 %inexact to i32
        %near.bits = bitcast float %near to i32
        %chopped = add i32 %near.bits, %step
        %odd = or i32 %chopped, %sticky
        %single = bitcast i32 %odd to float\n"""


def _as_double(kind: str, given: str) -> str:
    """`%double`, which rounds to 16 bits as `%a` does."""
    convert = {"s": "sitofp", "u": "uitofp", "f": "bitcast"}[kind[0]]
    if kind not in ("s64", "u64"):
        return f"%double = {convert} {given} %a to double\n"
    # A double cannot hold the 11 low bits of a huge integer, so the next bit tells whether any was set.
    offset, limit = (2**53, 2**54) if kind == "s64" else (0, 2**53)
    return f"""%offset = add i64 %a, {offset}
        %huge = icmp uge i64 %offset, {limit}
        %low = and i64 %a, 2047
        %carried = add i64 %low, 2047
        %marked = or i64 %a, %carried
        %high = and i64 %marked, -2048
        %exact = select i1 %huge, i64 %high, i64 %a
        %double = {convert} i64 %exact to double\n"""


def _fused(form: str) -> str:
    """`%double`, which rounds to 16 bits as `%a * %b + %c` does: it is odd if the sum lost anything."""
    doubles = (f"{widen(form, f'%{v}', f'%{v}.32')}%{v}.64 = fpext float %{v}.32 to double\n" for v in "abc")
    return f"""{"".join(doubles)}%product = fmul double %a.64, %b.64
        %sum = fadd double %product, %c.64
        %c.kept = fsub double %sum, %product
        %product.kept = fsub double %sum, %c.kept
        %c.lost = fsub double %c.64, %c.kept
        %product.lost = fsub double %product, %product.kept
        %lost = fadd double %product.lost, %c.lost
        %any = fcmp one double %lost, 0.0
        %sum.bits = bitcast double %sum to i64
        %lost.bits = bitcast double %lost to i64
        %signs = xor i64 %sum.bits, %lost.bits
        %inwards = ashr i64 %signs, 63
        %sum.chopped = add i64 %sum.bits, %inwards
        %sum.odd = or i64 %sum.chopped, 1
        %double.bits = select i1 %any, i64 %sum.odd, i64 %sum.bits
        %double = bitcast i64 %double.bits to double\n"""


def _directed(form: str, rounding: str) -> str:
    """Returns `%r`, the nearest to `%single`, or its neighbour if it lies on the wrong side."""
    positive, negative = _OUTWARDS[rounding]
    return f"""{widen(form, "%r", "%nearest")}%differs = fcmp one float %nearest, %single
        %nearest.bits = bitcast float %nearest to i32
        %single.bits = bitcast float %single to i32
        %is.outside = icmp ugt i32 %nearest.bits, %single.bits
        %negative = icmp slt i32 %single.bits, 0
        %outwards = select i1 %negative, i1 {negative}, i1 {positive}
        %other.side = xor i1 %is.outside, %outwards
        %wrong = and i1 %other.side, %differs
        %direction = select i1 %outwards, i16 1, i16 -1
        %neighbour = add i16 %r, %direction
        %directed = select i1 %wrong, i16 %neighbour, i16 %r
        ret i16 %directed"""


def _portable(
    declaration: Declaration, operation: str, form: str, other: str = "", rounding: str = "rn"
) -> str:
    if operation == "widen":
        extend, t = "fpext" if other == "f64" else "bitcast", declaration.result
        return f"{widen(form, '%a', '%x')}%r = {extend} float %x to {t}\nret {t} %r"
    if operation == "round" and other == "f32":
        body = "%single = bitcast float %a to float\n"
    elif operation == "round":
        body = _as_double(other, declaration.arguments[0]) + _to_odd("%double")
    elif operation == "fma":
        body = _fused(form) + _to_odd("%double")
    else:  # float32 has over twice the digits, so rounding twice gives what rounding once does
        body = f"{widen(form, '%a', '%x')}{widen(form, '%b', '%y')}%single = f{operation} float %x, %y\n"
    ending = "ret i16 %r" if rounding == "rn" else _directed(form, rounding)
    return f"{body}{narrow(form, '%single', '%r')}{ending}"


def _assembly(declaration: Declaration, text: str) -> str:
    result, kinds = declaration.result, declaration.arguments
    constraints = ",".join(_REGISTERS[kind] for kind in (result, *kinds))
    arguments = ", ".join(f"{kind} {argument_name(index)}" for index, kind in enumerate(kinds))
    return f'%out = call {result} asm "{text}", "={constraints}"({arguments}) readnone\nret {result} %out'


def _on_gpu(
    declaration: Declaration, operation: str, form: str, other: str = "", rounding: str = "rn"
) -> str:
    portable = _portable(declaration, operation, form, other, rounding)
    if operation == "widen":
        return _assembly(declaration, f"cvt.{other}.f16 $0, $1;") if form == "f16" else portable
    first_architecture = 80  # for bfloat16
    if operation == "round":
        instruction = f"cvt.{_ROUNDINGS[rounding]}.{form}.{other} result, $1"
        if other != "f32" or rounding not in ("rn", "rz"):
            first_architecture = 90
    elif form == "bf16" and operation in _BRAIN_FMA:
        instruction = ".reg .b16 k; mov.b16 k, {}; fma.rn.bf16 result, {}".format(*_BRAIN_FMA[operation])
    else:  # An explicit rounding keeps ptxas from fusing, which it might do in one variant only.
        operands = ", ".join(f"${index + 1}" for index in range(len(declaration.arguments)))
        instruction = f"{operation}.rn.{form} result, {operands}"
    native = _assembly(declaration, into_bits(instruction))
    return native if form == "f16" else since(first_architecture, native, portable)


FAMILIES["half"] = Family(Effect.PURE, _on_gpu, _portable)
