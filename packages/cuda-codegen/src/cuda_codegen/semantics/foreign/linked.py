"""Calls of the functions that `declare_device` declares."""

from collections.abc import Sequence

from cuda_codegen.ir.types import I16, I32, PTR, VOID, Struct, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.language.foreign import ExternalFunction
from cuda_codegen.semantics.code import Adapter, Code
from cuda_codegen.semantics.foreign.adapters import call_adapter, parameters_for, spelled
from cuda_codegen.semantics.numbers import Num

_RETURNED_NONE = -2  # Numba's other status code for success


def _receive(returned: Type, instruction: str) -> list[str]:
    """Makes `%value` of the instruction's result."""
    if returned is not I16:
        return [f"%value = {instruction}"]
    # Foreign code may have made these 16 bits as a float: see `into_bits` in ir/primitives/half.py.
    move = 'call i16 asm "mov.b16 $0, $1;", "=h,h"(i16 %bits) readnone nounwind'
    return [f"%bits = {instruction}", f"%value = {move}"]


def _call_and_declaration(name: str, result: str, arguments: Sequence[str]) -> tuple[str, str]:
    head = f'{result} @"{name}"({", ".join(arguments)})'
    return f"call {head}", f"declare {head} convergent nounwind"


def _with_c_abi(code: Code, name: str, returned: Type, values: Sequence[Value], about: Adapter) -> Value:
    call, declaration = _call_and_declaration(name, spelled(returned), parameters_for(values))
    if returned is VOID:
        body = [call, "ret void"]
    else:
        body = [*_receive(returned, call), f"ret {spelled(returned)} %value"]
    return call_adapter(code, returned, values, body, about, declaration)


def _with_numba_abi(code: Code, name: str, returned: Type, values: Sequence[Value], about: Adapter) -> Value:
    """The function writes its result through a pointer, even if it has none, and returns a status."""
    result = Struct([I32] if returned is VOID else [I32, returned])
    whole, slot = spelled(result), spelled(PTR if returned is VOID else returned)
    call, declaration = _call_and_declaration(name, "i32", [f"{slot}* %slot", *parameters_for(values)])
    body = [
        f"%slot = alloca {slot}",
        f"store {slot} zeroinitializer, {slot}* %slot",
        f"%status = {call}",
        f"%first = insertvalue {whole} undef, i32 %status, 0",
    ]
    if returned is VOID:
        body.append(f"ret {whole} %first")
    else:
        body += _receive(returned, f"load {slot}, {slot}* %slot")
        body += [f"%both = insertvalue {whole} %first, {slot} %value, 1", f"ret {whole} %both"]
    outcome = call_adapter(code, result, values, body, about, declaration)
    status = Num(code, code.member(outcome, 0))
    failed = (status != 0) & (status != _RETURNED_NONE)
    code.raise_if(failed.ir, RuntimeError, f"{name} returned a status other than 0")
    return outcome if returned is VOID else code.member(outcome, 1)


def call_linked(
    code: Code, declared: ExternalFunction, returned: Type, values: Sequence[Value]
) -> list[Value]:
    """Gives the value that it returns, unless that is void."""
    code.needs.links += declared.link
    code.needs.cooperative |= declared.use_cooperative
    by_value = PTR not in (returned, *(value.type for value in values))
    about = Adapter(symbol=declared.name, abi=declared.abi, by_value=by_value)
    call = _with_numba_abi if declared.abi == "numba" else _with_c_abi
    value = call(code, declared.name, returned, values, about)
    return [] if returned is VOID else [value]
