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

from cuda_codegen.language import bits, fp16
from cuda_codegen.language.half import BrainFloat
from cuda_codegen.lowering.emit import F32, F64, I16, call, primitive
from cuda_codegen.target import registry
from cuda_codegen.target.half_types import HALVES, bfloat16, fits_half, promoted
from cuda_codegen.target.registry import Call, rule

Scalar = types.Number | types.Boolean


def _model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, I16) if kind in HALVES else models.FloatModel(manager, kind)


registry.models.register(types.Float, _model)
registry.models.register(type(bfloat16), _model)
registry.VALUE_TYPES[BrainFloat] = lambda _: types.NumberClass(bfloat16)


@registry.lowering.lower_constant(types.float16)
@registry.lowering.lower_constant(bfloat16)
def _constant(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == types.float16:
        return I16(int(np.float16(value).view(np.int16)))
    single = int(np.float32(value).view(np.uint32))
    return I16(0x7FFF if math.isnan(value) else (single + 0x7FFF + (single >> 16 & 1)) >> 16)


def converts(source: Any, target: Any) -> bool:
    """Whether `convert` does this cast."""
    numbers = isinstance(source, Scalar) and isinstance(target, Scalar)
    return numbers and source != target and (source in HALVES or target in HALVES)


def convert(context: Any, builder: ir.IRBuilder, value: ir.Value, source: Any, target: Any) -> ir.Value:
    if source in HALVES:
        wide, kind = (types.float64, F64) if target == types.float64 else (types.float32, F32)
        value = primitive(builder, f"half_widen_{HALVES[source]}_f{wide.bitwidth}", kind, value)
        return context.cast(builder, value, wide, target)
    if isinstance(source, types.Complex):
        raise errors.TypingError(f"cannot convert {source} to {target}: take its real part")
    if isinstance(source, types.IntegerLiteral):
        return context.get_constant(target, source.literal_value)
    if fits_half(source):  # no register has 8 bits
        value = context.cast(builder, value, source, types.int16)
        source = source if isinstance(source, types.Integer) else types.uint8
    letter = "f" if isinstance(source, types.Float) else "s" if source.signed else "u"
    return primitive(builder, f"half_round_{HALVES[target]}_{letter}{source.bitwidth}", I16, value)


def _instruction(name: str) -> Callable[..., ir.Value]:
    return lambda builder, kind, *values: primitive(builder, f"half_{name}_{HALVES[kind]}", I16, *values)


_NATIVE: dict[Any, Callable[..., ir.Value]] = {
    **{getattr(operator, i + name): _instruction(name) for name in ("add", "sub", "mul") for i in ("", "i")},
    operator.neg: lambda builder, kind, value: builder.xor(value, I16(-0x8000)),
    abs: lambda builder, kind, value: builder.and_(value, I16(0x7FFF)),
    fp16.hfma: _instruction("fma"),
}
# As in numba.cuda, the rest give float32: the square of a float16 must not overflow at 256.
_KEEP_16_BITS = {
    *_NATIVE,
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


def _in_float32(function: Any, args: tuple[Any, ...], rounded: Any) -> Call | None:
    from cuda_codegen.target.descriptor import cuda_target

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
    if common in HALVES and function in _NATIVE:
        return Call(
            common,
            (common,) * len(args),
            lambda context, builder, signature, values: _NATIVE[function](builder, common, *values),
        )
    if function is np.ldexp and args[0] in HALVES:  # its integer is a count
        common = args[0]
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


def _libdevice(name: str) -> Callable[[ir.IRBuilder, ir.Value], ir.Value]:
    return lambda builder, x: call(builder, f"__nv_{name}f", F32, x, attribute="readnone")


_FP16_OPERATORS = {
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "neg", "eq", "ne", "ge", "gt", "le", "lt")
    },
    **{"div": operator.truediv, "abs": abs, "max": max, "min": min, "fma": fp16.hfma},
}
_FP16_FUNCTIONS: dict[str, Callable[[ir.IRBuilder, ir.Value], ir.Value]] = {
    **{name: _libdevice(name) for name in ("sin", "cos", "log", "log2", "log10", "exp", "exp2", "exp10")},
    **{name: _libdevice(name) for name in ("sqrt", "rsqrt", "floor", "ceil", "trunc", "rint")},
    "rcp": lambda builder, x: builder.fdiv(F32(1), x),
}


def _fp16(name: str, *args: Any) -> Call | None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = _FP16_FUNCTIONS[name](
            builder, context.cast(builder, values[0], types.float16, types.float32)
        )
        return context.cast(builder, result, types.float32, types.float16)

    if not all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in args):
        return None
    if name in _FP16_OPERATORS:
        return _on_halves(_FP16_OPERATORS[name], *[types.float16] * len(args))
    return Call(types.float16, (types.float16,), emit)


for _name in (*_FP16_OPERATORS, *_FP16_FUNCTIONS):
    rule(getattr(fp16, f"h{_name}"))(functools.partial(_fp16, _name))
