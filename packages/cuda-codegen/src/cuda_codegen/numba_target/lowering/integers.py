"""Integer arithmetic, which is never undefined, and comparisons of signed with unsigned."""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from cuda_codegen.numba_target.lowering.emit import I64, primitive
from cuda_codegen.numba_target.registry import Call, lowering, rule

Integer = types.Integer


def _binary(*functions: Any) -> Any:
    def register(implementation: Any) -> Any:
        for function in functions:
            lowering.lower(function, Integer, Integer)(implementation)
        return implementation

    return register


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[ir.Value]:
    return [
        context.cast(builder, *pair, signature.return_type) for pair in zip(args, signature.args, strict=True)
    ]


def _wrapping(name: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return getattr(builder, name)(*_operands(context, builder, signature, args))


# Numba marks these `nsw`, which makes overflow undefined.
for _name in ("add", "sub", "mul"):
    _binary(getattr(operator, _name), getattr(operator, f"i{_name}"))(functools.partial(_wrapping, _name))


def divide_integers(part: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    top, bottom = args
    if context.error_model.raise_on_fp_zero_division:
        with cgutils.if_zero(builder, bottom):
            message = "integer modulo by zero" if part == "remainder" else "integer division by zero"
            context.error_model.fp_zero_division(builder, (message,))

    def divide(part: str, signed: bool, top: ir.Value, bottom: ir.Value) -> ir.Value:
        return primitive(builder, f"divide_{part}_{'s' if signed else 'u'}_{top.type}", top.type, top, bottom)

    top_signed, bottom_signed = (kind.signed for kind in signature.args)
    if top_signed == bottom_signed:
        return divide(part, top_signed, top, bottom)
    # A uint64 need not fit an int64, so this divides the magnitudes and then rounds down.
    signed = top if top_signed else bottom
    negative = builder.icmp_signed("<", signed, I64(0))
    magnitude = builder.select(negative, builder.neg(signed), signed)
    pair = (magnitude, bottom) if top_signed else (top, magnitude)
    quotient, left = (divide(name, False, *pair) for name in ("quotient", "remainder"))
    inexact = builder.and_(negative, builder.icmp_unsigned("!=", left, I64(0)))
    if part == "quotient":
        return builder.select(negative, builder.sub(builder.sext(inexact, I64), quotient), quotient)
    return builder.select(
        inexact, builder.sub(bottom, left) if top_signed else builder.add(bottom, left), left
    )


_binary(operator.floordiv, operator.ifloordiv)(functools.partial(divide_integers, "quotient"))
_binary(operator.mod, operator.imod)(functools.partial(divide_integers, "remainder"))


@_binary(divmod)
def _divmod(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.pack_array(
        builder, [divide_integers(p, context, builder, signature, args) for p in ("quotient", "remainder")]
    )


def _shift(left: bool, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """As in NumPy, a count that is negative or past the width shifts every bit out."""
    value, count = _operands(context, builder, signature, args)
    last = count.type(count.type.width - 1)
    within = builder.icmp_unsigned("<=", count, last)
    if not left and signature.return_type.signed:
        return builder.ashr(value, builder.select(within, count, last))
    return builder.select(within, (builder.shl if left else builder.lshr)(value, count), value.type(0))


_binary(operator.lshift, operator.ilshift)(functools.partial(_shift, True))
_binary(operator.rshift, operator.irshift)(functools.partial(_shift, False))


def is_mixed(first: Any, second: Any) -> bool:
    """Whether one is a uint64 and the other a signed integer, which no integer type holds both of."""
    kinds = [types.unliteral(kind) for kind in (first, second)]
    return types.uint64 in kinds and any(isinstance(kind, Integer) and kind.signed for kind in kinds)


def widened(*kinds: Any) -> tuple[Any, ...]:
    return tuple(types.int64 if kind.signed else types.uint64 for kind in kinds)


def compare_mixed(
    builder: ir.IRBuilder, symbol: str, first_signed: bool, first: ir.Value, second: ir.Value
) -> ir.Value:
    negative = builder.icmp_signed("<", first if first_signed else second, I64(0))
    unsigned = builder.icmp_unsigned(symbol, first, second)
    holds_for_negative = symbol == "!=" or symbol[0] == ("<" if first_signed else ">")
    return (
        builder.or_(negative, unsigned)
        if holds_for_negative
        else builder.and_(builder.not_(negative), unsigned)
    )


def _comparison(symbol: str, first: Any, second: Any) -> Call | None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return compare_mixed(builder, symbol, first.signed, *args)

    return Call(types.boolean, widened(first, second), emit) if is_mixed(first, second) else None


for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    rule(getattr(operator, _name))(functools.partial(_comparison, _symbol))


@rule(divmod)
def _mixed_divmod(first: Any, second: Any) -> Call | None:
    result = types.UniTuple(types.int64, 2)
    return Call(result, widened(first, second), _divmod) if is_mixed(first, second) else None


@lowering.lower_cast(types.Float, Integer)
def _truncate(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Saturates as the GPU's instruction does. No instruction gives 8 bits, so those wrap from 16."""
    bits = max(target.bitwidth, 16)
    name = f"truncate_{'s' if target.signed else 'u'}{bits}_f{source.bitwidth}"
    return builder.trunc(primitive(builder, name, ir.IntType(bits), value), ir.IntType(target.bitwidth))


@lowering.lower_cast(types.IntEnumMember, types.Number)
def _enum_value(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return context.cast(builder, value, source.dtype, target)


@rule(int)
def _enum_as_int(*args: Any) -> Call | None:
    if len(args) != 1 or not isinstance(args[0], types.IntEnumMember):
        return None
    return Call(types.int64, (types.int64,), lambda context, builder, signature, values: values[0])
