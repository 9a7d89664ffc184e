"""Writes an adapter, in the text of LLVM 7 that libNVVM reads."""

import hashlib
from collections.abc import Sequence

from cuda_codegen.ir.gpu_target import HEADER
from cuda_codegen.ir.types import Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Adapter, Code


def spelled(kind: Type) -> str:
    return kind.text.replace("ptr", "i8*")


def parameters_for(values: Sequence[Value]) -> list[str]:
    """Each with its type, as they stand in the adapter's head and in a call that passes them on."""
    return [f"{spelled(value.type)} %argument{index}" for index, value in enumerate(values)]


def call_adapter(
    code: Code,
    result: Type,
    values: Sequence[Value],
    body: Sequence[str],
    about: Adapter,
    declaration: str = "",
) -> Value:
    """Its name comes from its text, so that all functions share an adapter that does the same."""
    parameters, lines = ", ".join(parameters_for(values)), "\n  ".join(body)
    rest = f"({parameters}) alwaysinline {{\n  {lines}\n}}\n{declaration}\n"
    name = f"__foreign_{hashlib.sha256(rest.encode()).hexdigest()[:16]}"
    module = f"{HEADER}define linkonce_odr {spelled(result)} @{name}{rest}"
    code.needs.foreign[name] = {"module": module, **about}
    return code.call(name, result, *values, pure=about.get("pure", False))
