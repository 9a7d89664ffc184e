"""Numba's `range` loops as compare-and-increment, where its own would count with a division first."""

from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba.core import cgutils, types, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models

from cuda_codegen.ir.values import Parameter, Value
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import call_of, write
from cuda_codegen.numba_target.adapter.kinds import numba_type, value_of
from cuda_codegen.numba_target.registry import lowering
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.type_system.refined import ExactRange, ExactRangeIterator
from cuda_codegen.semantics import ranges
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.numbers import INT32, INT64, UINT64
from cuda_codegen.semantics.registry import Builtin, Direct
from cuda_codegen.semantics.sequences import RangeKind

_SIGNED = types.range_state64_type
_BY_COUNTER = {INT32: types.range_state32_type, INT64: _SIGNED, UINT64: types.unsigned_range_state64_type}


@numba_type.register
def _range_type(kind: RangeKind) -> types.Type:
    return _BY_COUNTER[kind.counter]


@value_of.register
def _range_value(
    kind: RangeKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    return cgutils.make_anonymous_struct(builder, [next(parts) for _ in range(3)])


@lowering.lower("getiter", types.RangeType)
def _begin(
    context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: Sequence[ir.Value]
) -> ir.Value:
    start, stop, step = cgutils.unpack_tuple(builder, args[0], 3)
    with cgutils.if_zero(builder, step):
        context.call_conv.return_user_exc(builder, ValueError, ("range() arg 3 must not be zero",))
    iterator = context.get_constant_null(signature.return_type)
    for position, member in enumerate((cgutils.alloca_once_value(builder, start), stop, step)):
        iterator = builder.insert_value(iterator, member, position)
    return iterator


@lowering.lower("iternext", types.RangeIteratorType)
def _next(
    context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: Sequence[ir.Value]
) -> ir.Value:
    slot, stop, step = cgutils.unpack_tuple(builder, args[0], 3)
    current, signed = builder.load(slot), signature.args[0].yield_type.signed
    if signed:
        below, above = (builder.icmp_signed(symbol, current, stop) for symbol in "<>")
        valid = builder.select(builder.icmp_signed(">", step, step.type(0)), below, above)
    else:
        valid = builder.icmp_unsigned("<", current, stop)

    def advance(code: Code, operands: Sequence[Parameter]) -> list[Value]:
        return [code.primitive(f"advance_{'s' if signed else 'u'}_{step.type}", operands[0].type, *operands)]

    (following,) = write(context, builder, [current, step], advance)
    builder.store(following, slot)
    return cgutils.make_anonymous_struct(builder, [current, valid])


# An exact range is a signed one and a bias, and so is its iterator.


def _model(manager: DataModelManager, kind: ExactRange | ExactRangeIterator) -> models.DataModel:
    signed = _SIGNED if isinstance(kind, ExactRange) else _SIGNED.iterator_type
    return models.StructModel(manager, kind, [("signed", signed), ("bias", types.int64)])


registry.models.register(ExactRange, _model)
registry.models.register(ExactRangeIterator, _model)


@numba_type.register
def _exact_type(kind: ranges.ExactRangeKind) -> types.Type:
    return ExactRange(refined.Refined(ranges.EXACT_ITEM))


@value_of.register
def _exact_value(
    kind: ranges.ExactRangeKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    signed = value_of(RangeKind(INT64), context, builder, parts)
    return cgutils.make_anonymous_struct(builder, [signed, next(parts)])


def _apply(
    builtin: Builtin,
    context: BaseContext,
    builder: ir.IRBuilder,
    kind: types.Type,
    values: Sequence[ir.Value],
) -> ir.Value:
    """All the values have this type."""
    call = call_of(Direct(builtin), *[kind] * len(values))
    assert call
    return call.emit(context, builder, None, values)


@lowering.lower("getiter", ExactRange)
def _begin_exact(
    context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: Sequence[ir.Value]
) -> ir.Value:
    signed, bias = cgutils.unpack_tuple(builder, args[0], 2)
    iterator = _begin(context, builder, typing.signature(_SIGNED.iterator_type, _SIGNED), [signed])
    return cgutils.make_anonymous_struct(builder, [iterator, bias])


@lowering.lower("iternext", ExactRangeIterator)
def _next_exact(
    context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: Sequence[ir.Value]
) -> ir.Value:
    iterator, bias = cgutils.unpack_tuple(builder, args[0], 2)
    pair = _next(context, builder, typing.signature(None, _SIGNED.iterator_type), [iterator])
    counter, valid = cgutils.unpack_tuple(builder, pair, 2)
    item = _apply(ranges.exact_item, context, builder, types.int64, [counter, bias])
    return cgutils.make_anonymous_struct(builder, [item, valid])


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
    return _apply(ranges.exact_range, context, builder, source.dtype, cgutils.unpack_tuple(builder, value, 3))
