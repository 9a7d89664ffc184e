"""Defines a function of libdevice for the CPU device: by a formula, an intrinsic or the C library."""

import ctypes
import functools
import sys
from collections.abc import Sequence

from cuda_codegen.backends.cpu.math import bits, elementary, rounding, special
from cuda_codegen.backends.llvm import Metadata, Writer
from cuda_codegen.errors import HostCodeError
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Call, Location, Op
from cuda_codegen.ir.primitives import Declaration
from cuda_codegen.ir.primitives.table import argument_name
from cuda_codegen.ir.types import F32, F64, I16, I32, I64, PTR, VOID, Type, alignment_of
from cuda_codegen.ir.values import Parameter, Value, undefined
from cuda_codegen.language.libdevice_table import PROTOTYPES, Prototype
from cuda_codegen.passes.flatten import flatten
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.numbers import Num

_TYPES: dict[str | None, Type] = {
    "float32": F32, "float64": F64, "int16": I16, "int32": I32, "int64": I64, None: VOID,
}  # fmt: skip
# These are exact, so LLVM may fold and vectorise them.
_INTRINSICS = {
    **{name: name for name in ("ceil", "copysign", "fabs", "floor", "fma", "round", "sqrt", "trunc")},
    **{"rint": "roundeven", "nearbyint": "roundeven"},
}
# A function's float32 twin may share its formula.
_FORMULAS: dict[str, special.Formula] = {**bits.FORMULAS, **rounding.FORMULAS, **special.FORMULAS}


def _plain_name(symbol: str) -> str:
    """A fast function is computed as the accurate one is."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    return name if name in PROTOTYPES else f"fast_{name}"


def is_elementary(symbol: str) -> bool:
    return _plain_name(symbol) in elementary.FORMULAS


class _Expander(Code):
    """Expands each call of libdevice in place, so that formulas can use one another."""

    def call_outermost(self, symbol: str, result: Type, arguments: Sequence[Value]) -> Value:
        """Inside another formula, an elementary function is the C library's."""
        name = _plain_name(symbol)
        if formula := elementary.FORMULAS.get(name):
            return self._expand(formula, PROTOTYPES[name], arguments)
        return self.call(symbol, result, *arguments)

    def call(self, name: str, result: Type, *arguments: Value, pure: bool = False) -> Value:
        if not name.startswith("__nv_"):
            return super().call(name, result, *arguments, pure=pure)
        name = _plain_name(name)
        twin = name[:-1] if name.endswith("f") and name[:-1] in PROTOTYPES else name
        if formula := _FORMULAS.get(name) or _FORMULAS.get(twin):
            return self._expand(formula, PROTOTYPES[name], arguments)
        if twin in _INTRINSICS:
            suffix = "f32" if result is F32 else "f64"
            return super().call(f"llvm.{_INTRINSICS[twin]}.{suffix}", result, *arguments)
        if sys.platform != "win32" and not hasattr(ctypes.CDLL(None), name):  # there, the loader checks
            raise HostCodeError(f"the kernel needs {name}, which this machine's C library lacks")
        return super().call(name, result, *arguments, pure=not PROTOTYPES[name].outputs)

    def _expand(self, formula: special.Formula, prototype: Prototype, arguments: Sequence[Value]) -> Value:
        count = len(prototype.arguments)
        found = formula(*(Num(self, argument) for argument in arguments[:count]))
        results = [found] if isinstance(found, Num) else list(found)
        returned = results.pop(0).to(_TYPES[prototype.result]).ir if prototype.result else undefined(VOID)
        for value, kind, pointer in zip(results, prototype.outputs, arguments[count:], strict=True):
            self.store(value.to(_TYPES[kind]).ir, pointer, alignment_of(_TYPES[kind]))
        return returned


class _BodyWriter(Writer):
    def __init__(self, function: Function) -> None:
        super().__init__(function, Metadata())
        self.names |= {parameter: parameter.name for parameter in function.parameters}

    def call(self, op: Call) -> str:
        text = f"call {op.type} @{op.callee.name}({self.operands(op)})"
        if op.callee.name.startswith("llvm."):
            return text
        # LLVM would fold a constant in other arithmetic than the library's, and only some variants have it.
        return f"{text} nobuiltin nounwind willreturn{' readnone' if op.callee.pure else ''}"


def _function(declaration: Declaration) -> Function:
    prototype = PROTOTYPES.get(declaration.name.removeprefix("__nv_"))
    if not prototype:
        raise HostCodeError(f"the kernel calls {declaration.name}, which the CPU device does not have")
    result = _TYPES[prototype.result]
    kinds = [_TYPES[kind] for kind in prototype.arguments] + [PTR] * len(prototype.outputs)
    spelled = tuple(kind.text for kind in kinds)
    if (result.text, spelled) != (declaration.result, declaration.arguments):
        raise HostCodeError(f"{declaration.name} is {result}({', '.join(spelled)}) in libdevice")

    parameters = [Parameter(kind, argument_name(index)) for index, kind in enumerate(kinds)]
    code = _Expander(Location("", 0, declaration.name))
    value = code.call_outermost(declaration.name, result, parameters)
    code.append(Op("return", VOID, [] if result is VOID else [value]))
    function = Function(declaration.name, result, parameters, [code.block], structured=True)
    flatten(Module(function.name, [function]))
    return function


def formula_for_lanes(declaration: Declaration) -> Function | None:
    """A `__nv_` function that seldom or never needs the C library. Where it does, it calls itself."""
    function = _function(declaration)
    if any(parameter.type is PTR for parameter in function.parameters):
        return None
    for call in function.calls():
        if not call.callee.name.startswith("llvm."):
            if not is_elementary(declaration.name):
                return None
            call.callee = call.callee._replace(name=declaration.name)
    return function


@functools.cache
def definition(declaration: Declaration) -> str:
    """The body of a `__nv_` function."""
    function = _function(declaration)
    writer = _BodyWriter(function)
    return "\n".join([f"br label %{writer.labels[function.blocks[0]]}", *writer.body()])
