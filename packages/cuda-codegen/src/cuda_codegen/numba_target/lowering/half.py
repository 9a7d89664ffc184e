"""float16 and bfloat16. What has no instruction of its own is done in float32 and rounded back."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import errors, types
from numba.core.datamodel import models

from cuda_codegen.language import bits
from cuda_codegen.language.half import BrainFloat
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.half_types import HALVES, bfloat16, fits_half, nearest_bfloat16, promoted
from cuda_codegen.numba_target.lowering.emit import F32, F64, I16, primitive
from cuda_codegen.numba_target.registry import Call, rule

Scalar = types.Number | types.Boolean


def _model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, I16) if kind in HALVES else models.FloatModel(manager, kind)


registry.models.register(types.Float, _model)
registry.models.register(type(bfloat16), _model)
registry.VALUE_TYPES[BrainFloat] = lambda _: types.NumberClass(bfloat16)


def bits_of(kind: types.Float, value: float) -> ir.Constant:
    if kind == types.float16:
        return I16(int(np.float16(value).view(np.int16)))
    return I16(nearest_bfloat16(value))


@registry.lowering.lower_constant(types.float16)
@registry.lowering.lower_constant(bfloat16)
def _constant(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return bits_of(kind, value)


def converts(source: Any, target: Any) -> bool:
    """Whether `convert` does this cast."""
    numbers = isinstance(source, Scalar) and isinstance(target, Scalar)
    return numbers and source != target and (source in HALVES or target in HALVES)


def convert(
    context: Any, builder: ir.IRBuilder, value: ir.Value, source: Any, target: Any, rounding: str = "rn"
) -> ir.Value:
    if source in HALVES:
        wide, kind = (types.float64, F64) if target == types.float64 else (types.float32, F32)
        value = primitive(builder, f"half_widen_{HALVES[source]}_f{wide.bitwidth}", kind, value)
        return context.cast(builder, value, wide, target)
    if isinstance(source, types.Complex):
        raise errors.TypingError(f"cannot convert {source} to {target}: take its real part")
    if isinstance(source, types.IntegerLiteral) and abs(source.literal_value) < 2**53:  # a float holds it
        return context.get_constant(target, source.literal_value)
    if fits_half(source):  # no register has 8 bits
        value = context.cast(builder, value, source, types.int16)
        if target != types.float16 or not isinstance(
            source, types.Integer
        ):  # only float16 converts from them
            source = types.int16
    letter = "f"
    if isinstance(source, types.Integer):
        letter = "s" if source.signed else "u"
    name = f"half_round_{HALVES[target]}_{letter}{source.bitwidth}"
    return primitive(builder, name if rounding == "rn" else f"{name}_{rounding}", I16, value)


def _instruction(name: str) -> Callable[..., ir.Value]:
    return lambda builder, kind, *values: primitive(builder, f"half_{name}_{HALVES[kind]}", I16, *values)


NATIVE: dict[str, Callable[..., ir.Value]] = {
    **{name: _instruction(name) for name in ("add", "sub", "mul", "fma")},
    "neg": lambda builder, kind, value: builder.xor(value, I16(-0x8000)),
    "abs": lambda builder, kind, value: builder.and_(value, I16(0x7FFF)),
}
_OPERATORS: dict[Any, Callable[..., ir.Value]] = {
    **{getattr(operator, i + name): NATIVE[name] for name in ("add", "sub", "mul") for i in ("", "i")},
    operator.neg: NATIVE["neg"],
    abs: NATIVE["abs"],
}
# As in numba.cuda, the rest give float32: the square of a float16 must not overflow at 256.
_KEEP_16_BITS = {
    *_OPERATORS,
    *(operator.truediv, operator.itruediv, operator.pos, max, min, math.fabs, math.sqrt, math.tanh),
    *(
        math.ceil,
        math.floor,
        math.trunc,
        math.sin,
        math.cos,
        math.exp,
        math.exp2,
        math.log,
        math.log2,
        math.log10,
    ),
}
_TAKE_A_COUNT = {operator.pow, operator.ipow, pow, math.pow, math.ldexp, np.ldexp, round}


def _in_float32(function: Any, args: tuple[Any, ...], rounded: Any) -> Call | None:
    from cuda_codegen.numba_target.descriptor import cuda_target

    typing_context = cuda_target.typing_context
    callee = typing_context.resolve_value_type(function)
    wide = [types.float32 if kind in HALVES else kind for kind in args]
    inner = typing_context.resolve_function_type(callee, tuple(wide), {})
    if inner is None:
        return None

    def narrowed(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return types.Tuple([narrowed(item) for item in kind])
        return rounded if kind == types.float32 else kind

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = [context.cast(builder, *triple) for triple in zip(values, args, inner.args, strict=True)]
        result = context.get_function(callee, inner)(builder, values)
        return context.cast(builder, result, inner.return_type, signature.return_type)

    return Call(narrowed(inner.return_type), args, emit)


def _on_halves(function: Any, *args: Any) -> Call | None:
    if HALVES.keys().isdisjoint(args) or not (common := promoted(*args)):
        return None
    if common in HALVES and function in _OPERATORS:
        return Call(
            common,
            (common,) * len(args),
            lambda context, builder, signature, values: _OPERATORS[function](builder, common, *values),
        )
    if function is np.ldexp and args[0] in HALVES:  # its integer is a count
        common = args[0]
    if common == types.float32 and function not in _TAKE_A_COUNT:  # Numba would widen a uint16 to float64
        args = tuple(types.float32 if kind == types.uint16 else kind for kind in args)
    keeps = common in HALVES and (function in _KEEP_16_BITS or isinstance(function, np.ufunc))
    return _in_float32(function, args, common if keeps else types.float32)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
for _function in (
    *(getattr(operator, prefix + name) for name in _ARITHMETIC for prefix in ("", "i")),
    *(
        getattr(operator, name)
        for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "not_", "truth")
    ),
    *(abs, bool, complex, divmod, float, int, max, min, pow, round, bits.fma, bits.cbrt),
    *(value for name, value in vars(math).items() if callable(value) and name[0] != "_"),
    *{value for value in vars(np).values() if isinstance(value, np.ufunc)},
):
    rule(_function, first=True)(functools.partial(_on_halves, _function))
