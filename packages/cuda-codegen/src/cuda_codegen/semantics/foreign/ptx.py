"""Calls of the templates that `inline_ptx` declares."""

import re
from collections.abc import Sequence

from cuda_codegen.ir.module import result_type
from cuda_codegen.ir.types import F32, F64, I16, I32, I64, PTR, VOID, Int, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.language.foreign import InlinePtx
from cuda_codegen.linking import purity
from cuda_codegen.semantics.code import Adapter, Code
from cuda_codegen.semantics.data import KindError
from cuda_codegen.semantics.foreign.adapters import call_adapter, parameters_for, spelled

_CONSTRAINTS = {I16: "h", I32: "r", I64: "l", F32: "f", F64: "d", PTR: "l"}


def register_for(parts: Sequence[Type], shown: object) -> Type:
    """For an operand with these parts. `shown` is its type as the user wrote it."""
    if len(parts) != 1 or parts[0] not in _CONSTRAINTS:
        raise KindError(f"inline PTX takes pointers and numbers of 16 to 64 bits, not {shown}")
    return parts[0]


def _assembly(template: str, operands: int) -> str:
    """The template in LLVM's notation, as the text of a string constant."""

    def operand(match: re.Match[str]) -> str:
        if not match[1]:
            return {"$": "$$", "%%": "%"}[match[0]]
        if int(match[1]) >= operands:
            raise KindError(f"inline PTX names {match[0]}, but its signature has {operands} operands")
        return f"${{{int(match[1])}}}"

    text = re.sub(r"\$|%%|%(\d+)", operand, re.sub(r"//.*", "", template))
    return "".join(f"\\{byte:02X}" for byte in text.encode())


def call_ptx(
    code: Code, declared: InlinePtx, outputs: Sequence[Type], values: Sequence[Value]
) -> list[Value]:
    inputs = [value.type for value in values]
    pure = bool(outputs) and PTR not in (*outputs, *inputs) and purity.is_pure_template(declared.template)
    constraints = [f"=&{_CONSTRAINTS[kind]}" for kind in outputs] + [_CONSTRAINTS[kind] for kind in inputs]
    if not pure:
        constraints.append("~{memory}")
    # A move makes ptxas forget that a float instruction wrote the register.
    moves = [f"\nmov.b{kind.bits} %{i}, %{i};" for i, kind in enumerate(outputs) if isinstance(kind, Int)]
    text = _assembly(declared.template + "".join(moves), len(outputs) + len(inputs))
    result = result_type(outputs)
    keyword, attribute = ("asm", "readnone") if pure else ("asm sideeffect", "convergent")
    call = f'call {spelled(result)} {keyword} "{text}", "{",".join(constraints)}"'
    call += f"({', '.join(parameters_for(values))}) {attribute} nounwind"
    body = [call, "ret void"] if result is VOID else [f"%value = {call}", f"ret {spelled(result)} %value"]
    value = call_adapter(code, result, values, body, Adapter(symbol="", pure=pure))
    if len(outputs) == 1:
        return [value]
    return [code.member(value, index) for index in range(len(outputs))]
