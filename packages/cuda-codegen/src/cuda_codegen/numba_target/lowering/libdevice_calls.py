"""Calls of libdevice's functions. Each gets its type when a kernel first names it."""

import functools
from typing import Any

from numba.core import errors, types
from numba.core.typing import templates

from cuda_codegen.language import libdevice
from cuda_codegen.language.libdevice_table import PROTOTYPES
from cuda_codegen.numba_target.lowering.emit import VOID, call, primitive
from cuda_codegen.numba_target.lowering.expression import Num, libm_outputs
from cuda_codegen.numba_target.lowering.number_types import are_real, emitter
from cuda_codegen.numba_target.registry import VALUE_TYPES, Call, rule


def _call(name: str, *given: Any) -> Call:
    prototype, symbol = PROTOTYPES[name], f"__nv_{name}"
    arguments = tuple(getattr(types, kind) for kind in prototype.arguments)
    results = [getattr(types, kind) for kind in (prototype.result, *prototype.outputs) if kind]
    if len(given) != len(arguments) or not all(kind == types.float16 or are_real(kind) for kind in given):
        raise errors.TypingError(
            f"libdevice.{name} takes ({', '.join(prototype.arguments)}), not ({', '.join(map(str, given))})"
        )

    def formula(context: Any, *numbers: Num) -> Any:
        kinds, builder = [context.get_value_type(kind) for kind in results], numbers[0].builder
        if name == "float2half_rn":  # ptxas may mistake the bytes of libdevice's result
            return Num(builder, primitive(builder, "half_round_f16_f32", kinds[0], numbers[0].ir))
        if prototype.outputs:
            result = kinds.pop(0) if prototype.result else VOID
            return libm_outputs(symbol, result, numbers, kinds)
        return Num(builder, call(builder, symbol, kinds[0], *(n.ir for n in numbers), attribute="readnone"))

    return Call(types.Tuple(results) if prototype.outputs else results[0], arguments, emitter(formula))


@functools.cache
def _type_of(stub: Any) -> Any:
    from cuda_codegen.numba_target.typing_context import Function

    rule(stub)(functools.partial(_call, stub.__name__))
    return Function(templates.make_concrete_template(stub.__name__, stub, []))


VALUE_TYPES[type(libdevice.abs)] = _type_of
