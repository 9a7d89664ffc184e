"""libdevice's functions on the CPU device."""

import ctypes
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from cuda_codegen.backends.cpu.math import bits, rounding, special
from cuda_codegen.errors import HostCodeError
from cuda_codegen.ir.primitives import Declaration
from cuda_codegen.ir.primitives.table import argument_name
from cuda_codegen.language.libdevice_table import PROTOTYPES, Prototype
from cuda_codegen.numba_target.lowering.emit import F32, F64, I16, I32, I64, VOID, call
from cuda_codegen.numba_target.lowering.expression import Num

_TYPES = {"float32": F32, "float64": F64, "int16": I16, "int32": I32, "int64": I64, None: VOID}
# These are exact, so LLVM may fold and vectorise them.
_INTRINSICS = {
    **{name: name for name in ("ceil", "copysign", "fabs", "floor", "fma", "round", "sqrt", "trunc")},
    **{"rint": "roundeven", "nearbyint": "roundeven", "fmin": "minimumnum", "fmax": "maximumnum"},
}
# A formula gets the arguments, and gives the result and then the outputs. Its float32 twin may share it.
_FORMULAS: dict[str, Callable[..., Any]] = bits.FORMULAS | rounding.FORMULAS | special.FORMULAS


class _Builder(ir.IRBuilder):
    """Expands each call of libdevice in place, so that formulas can use one another."""

    def call(self, function: ir.Function, args: Sequence[ir.Value]) -> ir.Value:
        if not function.name.startswith("__nv_"):
            return super().call(function, args)
        name = function.name.removeprefix("__nv_").removeprefix("fast_")
        name = name if name in PROTOTYPES else f"fast_{name}"
        prototype = PROTOTYPES[name]
        twin = name[:-1] if name.endswith("f") and name[:-1] in PROTOTYPES else name
        if formula := _FORMULAS.get(name) or _FORMULAS.get(twin):
            return self._expand(formula, prototype, args)
        result = _TYPES[prototype.result]
        if twin in _INTRINSICS:
            return call(self, f"llvm.{_INTRINSICS[twin]}.{result.intrinsic_name}", result, *args)
        if not hasattr(ctypes.CDLL(None), name):
            raise HostCodeError(f"the kernel needs {name}, which this machine's C library lacks")
        return call(self, name, result, *args)

    def _expand(self, formula: Callable[..., Any], prototype: Prototype, args: Sequence[ir.Value]) -> Any:
        count = len(prototype.arguments)
        found = formula(*(Num(self, arg) for arg in args[:count]))
        results = list(found) if prototype.outputs else [found]
        returned = results.pop(0).to(_TYPES[prototype.result]).ir if prototype.result else None
        for value, kind, pointer in zip(results, prototype.outputs, args[count:], strict=True):
            self.store(value.to(_TYPES[kind]).ir, pointer)
        return returned


@functools.cache
def definition(declaration: Declaration) -> str:
    """The body of a `__nv_` function."""
    prototype = PROTOTYPES.get(declaration.name.removeprefix("__nv_"))
    if not prototype:
        raise HostCodeError(f"the kernel calls {declaration.name}, which the CPU device does not have")
    result = _TYPES[prototype.result]
    kinds = [_TYPES[kind] for kind in prototype.arguments]
    expected = (str(result), *map(str, kinds), *["ptr"] * len(prototype.outputs))
    if expected != (declaration.result, *declaration.arguments):
        raise HostCodeError(f"{declaration.name} is {expected[0]}({', '.join(expected[1:])}) in libdevice")
    pointers = [_TYPES[kind].as_pointer() for kind in prototype.outputs]
    function = ir.Function(ir.Module(), ir.FunctionType(result, kinds + pointers), "body")
    for index, arg in enumerate(function.args):
        arg.name = argument_name(index)[1:]
    builder = _Builder(function.append_basic_block("entry"))
    value = call(builder, declaration.name, result, *function.args)
    builder.ret(value) if prototype.result else builder.ret_void()
    body = str(function).replace('"', "").partition("entry:\n")[2].rpartition("}")[0]
    # LLVM would fold a constant in other arithmetic than the library's, and only some variants have it.
    return re.sub(r"call .* @(?!llvm\.).*\)", _opaque, body)


def _opaque(found: re.Match[str]) -> str:
    writes = "*" in found[0] or "ptr " in found[0]
    return f"{found[0]} nobuiltin nounwind willreturn{'' if writes else ' readnone'}"
