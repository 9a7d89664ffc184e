"""Numba's records as our kinds, and the ways in which Numba asks for their fields."""

import operator
from collections.abc import Iterator, Sequence

import numpy as np
from llvmlite import ir
from numba.core import datamodel, errors, types, typing
from numba.core.base import BaseContext

from cuda_codegen.ir.values import Value
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.arrays import storing
from cuda_codegen.numba_target.adapter.builtins import call_of, write
from cuda_codegen.numba_target.adapter.kinds import (
    BYTES,
    element_kind,
    kind_of,
    numba_type,
    parts_of,
    value_of,
)
from cuda_codegen.numba_target.adapter.memory import value_made_by
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.records import Field, RecordKind, constant_record
from cuda_codegen.support import services


class Misplaced(types.Record):
    """A record at an address that may not suit its fields, as inside a packed one."""

    def unify(self, context: object, other: types.Type) -> types.Type | None:
        return self if isinstance(other, types.Record) and misplaced(other) == self else None


registry.models.register(Misplaced, datamodel.models.RecordModel)


def misplaced(record: types.Record) -> Misplaced:
    return Misplaced([(key, each._asdict()) for key, each in record.fields.items()], record.size, False)


@kind_of.register
def _record_kind(given: types.Record) -> RecordKind:
    extension = None if type(given) in (types.Record, Misplaced) else given
    fields = []
    for name, (held, offset, alignment, title) in given.fields.items():
        element, shape = (held.dtype, held.shape) if isinstance(held, types.NestedArray) else (held, ())
        fields.append(Field(name, element_kind(element), shape, offset, alignment, title))
    return RecordKind(tuple(fields), given.size, not given.aligned, isinstance(given, Misplaced), extension)


@numba_type.register
def _record_type(kind: RecordKind) -> types.Type:
    if kind.extension is not None:
        return kind.extension
    fields = []
    for name, element, shape, offset, alignment, title in kind.fields:
        held = types.NestedArray(numba_type(element), shape) if shape else numba_type(element)
        fields.append((name, {"type": held, "offset": offset, "alignment": alignment, "title": title}))
    return (Misplaced if kind.is_misplaced else types.Record)(fields, kind.itemsize, not kind.is_packed)


@parts_of.register
def _record_parts(
    kind: RecordKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return [builder.bitcast(value, BYTES)]


@value_of.register
def _record_value(
    kind: RecordKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    return builder.bitcast(next(parts), ir.ArrayType(BYTES.pointee, kind.itemsize).as_pointer())


# Declared signatures


def unaligned(kind: types.Array | types.Record) -> types.Array | types.Record:
    """The same array or record, at any address."""
    if isinstance(kind, types.Record):
        return misplaced(kind)
    element = misplaced(kind.dtype) if isinstance(kind.dtype, types.Record) else kind.dtype
    return types.Array(element, kind.ndim, kind.layout, not kind.mutable, aligned=False)


def _is_in_place(kind: types.Array | types.Record) -> bool:
    """Numba calls every array of packed records unaligned, wherever it is."""
    element = kind.dtype if isinstance(kind, types.Array) else kind
    return not isinstance(element, Misplaced) if isinstance(element, types.Record) else bool(kind.aligned)


def as_aligned_as(declared: types.Type, given: types.Type | None) -> types.Type:
    """The type of a parameter, with no more alignment than its argument has."""
    if isinstance(declared, types.BaseTuple) and isinstance(given, types.BaseTuple):
        items = list(map(as_aligned_as, declared, given))
        if len(declared) == len(given) and items != list(declared):
            return types.BaseTuple.from_types(items, getattr(declared, "instance_class", None))
    have_addresses = all(isinstance(kind, types.Array | types.Record) for kind in (declared, given))
    return unaligned(declared) if have_addresses and not _is_in_place(given) else declared


# Fields


def _holds_records(given: types.Type) -> bool:
    return isinstance(given.dtype if isinstance(given, types.Array) else given, types.Record)


@registry.attribute
def _getattr(owner: types.Type, name: str) -> Call | None:
    call = call_of(getattr, owner, types.literal(name)) if _holds_records(owner) else None
    if call is None:
        return None

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        return call.emit(context, builder, signature, [*values, None])

    return Call(call.result, (owner,), emit)


def _is_key(owner: types.Type, key: types.Type) -> bool:
    if isinstance(key, types.StringLiteral):
        return _holds_records(owner)
    return isinstance(owner, types.Record) and isinstance(key, types.IntegerLiteral)


@registry.rule("static_getitem")
def _getitem(owner: types.Type, key: types.Type) -> Call | None:
    return call_of(operator.getitem, owner, key) if _is_key(owner, key) else None


@registry.rule(operator.setitem, "static_setitem")
def _setitem(owner: types.Type, key: types.Type, value: types.Type) -> Call | None:
    field = _getitem(owner, key)
    if field is None:
        return None
    held = field.result.dtype if isinstance(field.result, types.Array) else field.result
    place = owner, key
    call = call_of(operator.setitem, *place, value) or storing(operator.setitem, place, value, held)
    if call is None and not services.numba_target.can_convert(value, held):
        raise errors.TypingError(
            f"cannot store {value} in the field {key.literal_value!r}, which holds {held}"
        )
    return call or storing(operator.setitem, place, held, held)


@registry.lowering.lower_setattr_generic(types.Record)
def _setattr(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    values: Sequence[ir.Value],
    name: str,
) -> None:
    call = _setitem(signature.args[0], types.literal(name), signature.args[1])
    assert call
    call.emit(context, builder, signature, [values[0], None, values[1]])


# Whole records


@registry.lowering.lower_constant(types.Record)
def _constant(context: BaseContext, builder: ir.IRBuilder, given: types.Record, value: np.void) -> ir.Value:
    return value_made_by(context, builder, lambda code: constant_record(code, value, _record_kind(given)))


@registry.lowering.lower_cast(types.Record, types.Record)
def _same_bytes(
    context: BaseContext, builder: ir.IRBuilder, source: types.Record, target: types.Record, value: ir.Value
) -> ir.Value:
    """A record that is stored in an array of aligned ones is read as words, so it may need a copy."""

    def copy(code: Code, address: Sequence[Value]) -> Sequence[Value]:
        return _record_kind(target).copy_of(code, address[0], alignment=1).parts()

    if target.aligned and not _is_in_place(source):
        (value,) = write(context, builder, [builder.bitcast(value, BYTES)], copy)
    return builder.bitcast(value, context.get_value_type(target))
