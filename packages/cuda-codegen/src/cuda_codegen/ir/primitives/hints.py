"""`hinted_<ld or st>_<cache operator>_<bits>`. A value of 8 bits travels as an i16."""

from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, Effect, Family

_REGISTERS = {"8": "h", "16": "h", "32": "r", "64": "l"}


def _on_gpu(declaration: Declaration, access: str, policy: str, bits: str) -> str:
    register, name = _REGISTERS[bits], f"{access}.{policy}.b{bits}"
    if access == "st":
        arguments = f"i8* %a, {declaration.arguments[1]} %b"
        return (
            f'call void asm sideeffect "{name} [$0], $1;", "l,{register},~{{memory}}"({arguments})\nret void'
        )
    t = declaration.result
    return f'%r = call {t} asm sideeffect "{name} $0, [$1];", "={register},l,~{{memory}}"(i8* %a)\nret {t} %r'


def _on_host(declaration: Declaration, access: str, _: str, bits: str) -> str:
    narrow, widen = ("trunc", "zext") if bits == "8" else ("bitcast", "bitcast")
    if access == "st":
        value = f"%value = {narrow} {declaration.arguments[1]} %b to i{bits}"
        return f"{value}\nstore volatile i{bits} %value, ptr %a\nret void"
    t = declaration.result
    return f"%value = load volatile i{bits}, ptr %a\n%r = {widen} i{bits} %value to {t}\nret {t} %r"


FAMILIES["hinted"] = Family(Effect.ATOMIC, _on_gpu, _on_host)
