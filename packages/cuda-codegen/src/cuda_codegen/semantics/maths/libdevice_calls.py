"""Calls of libdevice's functions. Arguments are cast to a function's types."""

from cuda_codegen.ir.types import I16, VOID
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import Datum, KindError, Static, Tuple, convert
from cuda_codegen.semantics.integers.refined import Refined
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import Num, libm_outputs
from cuda_codegen.semantics.registry import CALL, builtin


@builtin(CALL)
def _call(code: Code, callee: Static, given: Tuple, keywords: Tuple) -> Datum | None:
    if type(callee.value).__module__ != "cuda_codegen.language.libdevice":
        return None
    from cuda_codegen.language.libdevice_table import PROTOTYPES  # which most cold starts do not need

    name = vars(callee.value)["__name__"]
    prototype, symbol = PROTOTYPES[name], f"__nv_{name}"
    are_real = all(isinstance(item, Num | Half | Refined) for item in given.items)
    if keywords.items or len(given.items) != len(prototype.arguments) or not are_real:
        kinds = ", ".join(str(item.kind) for item in given.items)
        raise KindError(f"libdevice.{name} takes ({', '.join(prototype.arguments)}), not ({kinds})")

    pairs = zip(given.items, prototype.arguments, strict=True)
    arguments = Tuple([convert(code, item, ELEMENTS[kind]) for item, kind in pairs]).parts()
    result = ELEMENTS[prototype.result].stored if prototype.result else VOID
    if name == "float2half_rn":  # ptxas may mistake the bytes of libdevice's result
        return Num(code, code.primitive("half_round_f16_f32", I16, *arguments))
    if not prototype.outputs:
        return Num(code, code.call(symbol, result, *arguments, pure=True))
    outputs = [ELEMENTS[kind].stored for kind in prototype.outputs]
    return Tuple(libm_outputs(symbol, result, [Num(code, argument) for argument in arguments], outputs))
