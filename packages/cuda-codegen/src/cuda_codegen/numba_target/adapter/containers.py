"""Numba's types for slices, `flat`, text and enums, as our kinds."""

from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.kinds import Unknown, kind_of, numba_type, parts_of, value_of
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.containers.enums import EnumKind
from cuda_codegen.semantics.containers.iterators import FlatKind
from cuda_codegen.semantics.containers.slices import ELLIPSIS, SliceKind
from cuda_codegen.semantics.containers.strings import TextKind
from cuda_codegen.semantics.data import Kind
from cuda_codegen.semantics.numbers import Number

# Indices


@kind_of.register
def _ellipsis_kind(given: types.EllipsisType) -> Kind:
    return ELLIPSIS


@kind_of.register
def _slice_kind(given: types.SliceType) -> Kind:
    return SliceKind(given.has_step)


@numba_type.register
def _slice_type(kind: SliceKind) -> types.Type:
    return types.slice3_type if kind.has_step else types.slice2_type


@parts_of.register
def _slice_parts(
    kind: SliceKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return list(cgutils.unpack_tuple(builder, value, 3))


@value_of.register
def _slice_value(
    kind: SliceKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    return context.make_tuple(builder, numba_type(kind), [next(parts) for _ in range(3)])


# Numba makes its own `flat`, which is an iterator too. Our builtins only index it.


@kind_of.register
def _flat_kind(given: types.NumpyFlatType) -> Kind:
    array = kind_of(given.array_type)
    assert isinstance(array, ArrayKind)
    return FlatKind(array)


@parts_of.register
def _flat_parts(
    kind: FlatKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    flat = context.make_helper(builder, types.NumpyFlatType(numba_type(kind.array)), value)
    return parts_of(kind.array, context, builder, flat.array)


# Text


@kind_of.register(types.CharSeq)
@kind_of.register(types.UnicodeCharSeq)
def _text_kind(given: types.Type) -> Kind:
    return TextKind(given.count, isinstance(given, types.UnicodeCharSeq))


@numba_type.register
def _text_type(kind: TextKind) -> types.Type:
    return types.UnicodeCharSeq(kind.count) if kind.is_unicode else types.CharSeq(kind.count)


@registry.lowering.lower_cast(types.Bytes, types.CharSeq)
@registry.lowering.lower_cast(types.Bytes, types.UnicodeCharSeq)
def _from_bytes(
    context: BaseContext, builder: ir.IRBuilder, source: types.Type, target: types.Type, value: ir.Value
) -> ir.Value:
    """Numba's type for bytes holds no constant, so they are cut or padded when the kernel runs."""
    given = context.make_helper(builder, source, value)
    element = context.get_value_type(target)
    result = element(ir.Undefined)
    for position in range(target.count):
        byte = cgutils.alloca_once_value(builder, cgutils.int8_t(0))
        with builder.if_then(builder.icmp_signed("<", given.nitems.type(position), given.nitems)):
            builder.store(builder.load(cgutils.gep(builder, given.data, position)), byte)
        result = builder.insert_value(result, builder.zext(builder.load(byte), element.element), position)
    return result


# Enums


@kind_of.register
def _member_kind(given: types.EnumMember) -> Kind:
    value = kind_of(given.dtype)
    if not isinstance(value, Number):
        raise Unknown(f"only Numba knows the type {given}")
    return EnumKind(given.instance_class, value)


@numba_type.register
def _member_type(kind: EnumKind) -> types.Type:
    member = types.IntEnumMember if kind.is_integer else types.EnumMember
    return member(kind.cls, numba_type(kind.value))


@parts_of.register
def _member_parts(
    kind: EnumKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return parts_of(kind.value, context, builder, value)


@value_of.register
def _member_value(
    kind: EnumKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    return value_of(kind.value, context, builder, parts)
