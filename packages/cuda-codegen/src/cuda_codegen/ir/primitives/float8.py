"""Widens floats of 8 bits, in the formats e4m3 and e5m2. A float16 holds any of them exactly.

`quarter_widen_<format>` gives a float32, and `quarter_pair_<format>` two float16 for the two bytes of an i16.
"""

from cuda_codegen.ir.primitives.half import narrow, widen
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family, since


def as_float(form: str, byte: str, result: str) -> str:
    """e5m2 is the upper half of a float16. e4m3 has a bias that is less by 8, and one NaN of each sign."""
    text = f"{result}.signed = sext i8 {byte} to i16\n"
    if form == "e5m2":
        return f"{text}{result}.bits = shl i16 {result}.signed, 8\n{widen('f16', f'{result}.bits', result)}"
    return f"""{text}{result}.moved = shl i16 {result}.signed, 7
        {result}.bits = and i16 {result}.moved, -16385
        {widen("f16", f"{result}.bits", f"{result}.small")}{result}.number = fmul float {result}.small, 256.0
        {result}.size = and i8 {byte}, 127
        {result}.isnan = icmp eq i8 {result}.size, 127
        {result} = select i1 {result}.isnan, float 0x7FF8000000000000, float {result}.number\n"""


def _portably(_: Declaration, operation: str, form: str) -> str:
    if operation == "widen":
        return f"{as_float(form, '%a', '%single')}ret float %single"
    text = "%byte0 = trunc i16 %a to i8\n%upper = lshr i16 %a, 8\n%byte1 = trunc i16 %upper to i8\n"
    for n in range(2):
        text += as_float(form, f"%byte{n}", f"%single{n}") + narrow("f16", f"%single{n}", f"%half{n}")
        text += f"%wide{n} = zext i16 %half{n} to i32\n"
    return f"{text}%high = shl i32 %wide1, 16\n%word = or i32 %wide0, %high\nret i32 %word"


def _on_gpu(declaration: Declaration, operation: str, form: str) -> str:
    portable = _portably(declaration, operation, form)
    native = f'%r = call i32 asm "cvt.rn.f16x2.{form}x2 $0, $1;", "=r,h"(i16 %a) readnone\nret i32 %r'
    return since(89, native, portable) if operation == "pair" else portable


FAMILIES.update(quarter=Family(Effect.PURE, _on_gpu, _portably))
