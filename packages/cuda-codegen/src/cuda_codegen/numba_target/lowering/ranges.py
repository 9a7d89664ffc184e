"""`range` loops as compare-and-increment. Numba's count their iterations first, with a division."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types, typing
from numba.core.base import BaseContext
from numba.core.datamodel import models

from cuda_codegen.numba_target import refined, registry
from cuda_codegen.numba_target.lowering import exact, unsigned
from cuda_codegen.numba_target.lowering.emit import I64, primitive
from cuda_codegen.numba_target.lowering.exact import Exact
from cuda_codegen.numba_target.lowering.expression import Num, where
from cuda_codegen.numba_target.refined import ExactRange, ExactRangeIterator
from cuda_codegen.numba_target.registry import Call, lowering
from cuda_codegen.semantics import integer_types

_SIGNED_RANGE, _UNSIGNED_RANGE = types.range_state64_type, types.unsigned_range_state64_type


@lowering.lower("getiter", types.RangeType)
def _begin(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, stop, step = cgutils.unpack_tuple(builder, args[0], 3)
    with cgutils.if_zero(builder, step):
        context.call_conv.return_user_exc(builder, ValueError, ("range() arg 3 must not be zero",))
    iterator = context.get_constant_null(signature.return_type)
    for position, member in enumerate((cgutils.alloca_once_value(builder, start), stop, step)):
        iterator = builder.insert_value(iterator, member, position)
    return iterator


@lowering.lower("iternext", types.RangeIteratorType)
def _next(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    slot, stop, step = cgutils.unpack_tuple(builder, args[0], 3)
    current, signed = builder.load(slot), signature.args[0].yield_type.signed
    if signed:
        below, above = (builder.icmp_signed(symbol, current, stop) for symbol in "<>")
        valid = builder.select(builder.icmp_signed(">", step, step.type(0)), below, above)
    else:
        valid = builder.icmp_unsigned("<", current, stop)
    builder.store(
        primitive(builder, f"advance_{'s' if signed else 'u'}_{step.type}", step.type, current, step), slot
    )
    return cgutils.make_anonymous_struct(builder, [current, valid])


# An exact range is a signed one and a bias, which is 2**63 where a bound is too large for an int64.
registry.models.register(
    ExactRange,
    lambda manager, kind: models.StructModel(
        manager, kind, [("range", _SIGNED_RANGE), ("bias", types.int64)]
    ),
)
registry.models.register(
    ExactRangeIterator,
    lambda manager, kind: models.StructModel(
        manager, kind, [("iterator", _SIGNED_RANGE.iterator_type), ("bias", types.int64)]
    ),
)


def _not_negative(bound: Exact) -> Num:
    return where(bound.negative, 0, bound.low)


def _at_most_signed(bound: Exact) -> Num:
    return where(bound.is_large, 2**63 - 1, bound.low)


def _pack_range(builder: ir.IRBuilder, kind: types.Type, start: Exact, stop: Exact, step: Exact) -> ir.Value:
    def members(*numbers: Num) -> ir.Value:
        return cgutils.make_anonymous_struct(builder, [number.ir for number in numbers])

    if kind == _UNSIGNED_RANGE:
        return members(start.low, _not_negative(stop), step.low)
    if kind == _SIGNED_RANGE:
        return members(start.low, _at_most_signed(stop), _at_most_signed(step))
    biased = start.is_large | (stop.is_large & ~start.negative)
    bias = where(biased, start.low.like(-(2**63)), 0)
    end = where(biased, _not_negative(stop), _at_most_signed(stop))
    return cgutils.make_anonymous_struct(
        builder, [members(start.low ^ bias, end ^ bias, _at_most_signed(step)), bias.ir]
    )


def unsigned_range(context: typing.BaseContext, args: Sequence[types.Type]) -> Call | None:
    """`range` where Numba would take a negative argument to be a huge one."""
    if not (1 <= len(args) <= 3 and all(map(refined.is_integer, args))):
        return None
    given = [refined.describe(kind) for kind in args]
    if not any(kind.may_be_negative for kind in given) or all(kind.signed for kind in given):
        return None
    usual = context.resolve_function_type(context.resolve_value_type(range), tuple(args), {})
    if usual.return_type != _UNSIGNED_RANGE:
        return None
    zero, one = (dataclasses.replace(integer_types.INT64, constant=n) for n in (0, 1))
    item = integer_types.loop_variable(*(zero, *given, one) if len(given) == 1 else (*given, one)[:3])
    kind = _SIGNED_RANGE if item.signed else _UNSIGNED_RANGE
    if item.negative:
        kind = ExactRange(refined.numba_type(item))

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        bounds = [
            unsigned.unpack(context, builder, *pair) for pair in zip(signature.args, values, strict=True)
        ]
        zero, one = (exact.natural(Num(builder, I64(n))) for n in (0, 1))
        return _pack_range(builder, kind, *(zero, *bounds, one) if len(bounds) == 1 else (*bounds, one)[:3])

    return Call(kind, tuple(map(types.unliteral, args)), emit)


@lowering.lower("getiter", ExactRange)
def _begin_exact(
    context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: Sequence[ir.Value]
) -> ir.Value:
    signed, bias = cgutils.unpack_tuple(builder, args[0], 2)
    iterator = _begin(
        context, builder, typing.signature(_SIGNED_RANGE.iterator_type, _SIGNED_RANGE), [signed]
    )
    return cgutils.make_anonymous_struct(builder, [iterator, bias])


@lowering.lower("iternext", ExactRangeIterator)
def _next_exact(
    context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: Sequence[ir.Value]
) -> ir.Value:
    iterator, bias = cgutils.unpack_tuple(builder, args[0], 2)
    pair = _next(context, builder, typing.signature(None, _SIGNED_RANGE.iterator_type), [iterator])
    current, valid = cgutils.unpack_tuple(builder, pair, 2)
    item = Num(builder, builder.xor(current, bias))
    value = exact.choose(Num(builder, bias) == 0, exact.from_signed(item), exact.natural(item))
    packed = unsigned.pack(builder, signature.args[0].yield_type.description, value)
    return cgutils.make_anonymous_struct(builder, [packed, valid])


@lowering.lower_cast(ExactRange, types.RangeType)
def _without_bias(
    context: BaseContext, builder: ir.IRBuilder, source: ExactRange, target: types.RangeType, value: ir.Value
) -> ir.Value:
    signed, bias = cgutils.unpack_tuple(builder, value, 2)
    start, stop, step = cgutils.unpack_tuple(builder, signed, 3)
    return cgutils.make_anonymous_struct(builder, [builder.xor(start, bias), builder.xor(stop, bias), step])


@lowering.lower_cast(types.RangeType, ExactRange)
def _with_bias(
    context: BaseContext, builder: ir.IRBuilder, source: types.RangeType, target: ExactRange, value: ir.Value
) -> ir.Value:
    members = cgutils.unpack_tuple(builder, value, 3)
    return _pack_range(
        builder, target, *(unsigned.unpack(context, builder, source.dtype, each) for each in members)
    )
