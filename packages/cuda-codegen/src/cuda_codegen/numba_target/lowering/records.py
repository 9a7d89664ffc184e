"""Fields of records and of arrays of records, by attribute and by key."""

import math
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, datamodel, errors, types
from numba.core.base import BaseContext
from numba.np import numpy_support

from cuda_codegen.numba_target.lowering import arrays, slices
from cuda_codegen.numba_target.lowering.emit import I64
from cuda_codegen.numba_target.lowering.memory import constant_bytes
from cuda_codegen.numba_target.registry import Call, attribute, lowering, models, rule

_WORD = 4


class Misplaced(types.Record):
    """A record at an address that may not suit its fields, as inside a packed one."""

    def unify(self, context: object, other: types.Type) -> types.Type | None:
        return self if isinstance(other, types.Record) and misplaced(other) == self else None


models.register(Misplaced, datamodel.models.RecordModel)


def misplaced(record: types.Record) -> Misplaced:
    return Misplaced([(key, each._asdict()) for key, each in record.fields.items()], record.size, False)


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
    if (
        isinstance(declared, types.BaseTuple)
        and isinstance(given, types.BaseTuple)
        and len(declared) == len(given)
    ):
        items = list(map(as_aligned_as, declared, given))
        if items != list(declared):
            return types.BaseTuple.from_types(items, getattr(declared, "instance_class", None))
    if all(isinstance(kind, types.Array | types.Record) for kind in (declared, given)) and not _is_in_place(
        given
    ):
        return unaligned(declared)
    return declared


def can_hold(array: types.Array, record: types.Record) -> bool:
    """Whether a view of the array as such records has them in place."""
    if isinstance(array.dtype, types.Record) and _placement(array.dtype) < _placement(record):
        return False
    return _is_in_place(array)


def _placement(record: types.Record) -> int:
    """What the address of a record that is in place is a multiple of."""
    return math.gcd(record.size, _alignment(record))


def _alignment(kind: Any) -> int:
    if isinstance(kind, types.Record):
        return max((_alignment(field) for _, field in kind.members), default=1)
    if isinstance(kind, types.NestedArray):
        return _alignment(kind.dtype)
    try:
        return int(numpy_support.as_dtype(kind).alignment)
    except errors.NumbaNotImplementedError:  # an extension's type: its author has laid out the record
        return 1


def _field_array(record: Any, name: str, ndim: int, layout: str, readonly: bool = False) -> Any:
    """A field of `ndim` axes of records, as an array. It is unaligned where packing makes it so."""
    field = record.typeof(name)
    element, axes = (field.dtype, field.ndim) if isinstance(field, types.NestedArray) else (field, 0)
    needed = _alignment(element)
    if axes and needed == 1 and not isinstance(element, types.Record):
        needed = _WORD  # bytes load alike either way, and `view` may make words of them
    aligned = not isinstance(record, Misplaced) and (record.offset(name) | record.size) % needed == 0
    view = types.Array(element, ndim + axes, layout, readonly)
    return view if aligned else unaligned(view)


def _field_parts(builder: ir.IRBuilder, record: Any, name: str, records: arrays.Parts) -> arrays.Parts:
    field = record.typeof(name)
    shape, strides = (field.shape, field.strides) if isinstance(field, types.NestedArray) else ((), ())
    data = arrays.displaced(builder, records.data, record.offset(name))
    return arrays.Parts(data, [*records.shape, *map(I64, shape)], [*records.strides, *map(I64, strides)])


def _of_record(record: Any, name: str) -> Any:
    """The type of one record's field as an array, which has no axes unless it is nested."""
    kind = _field_array(record, name, 0, "C")
    # Nothing promises the address of a packed record that the host sliced out of other bytes.
    return kind if kind.ndim else types.Array(kind.dtype, 0, "C", aligned=kind.aligned and record.aligned)


def _locate(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, name: str) -> arrays.Parts:
    whole = isinstance(kind, types.Record)
    records = arrays.Parts(value, [], []) if whole else arrays.parts(builder, kind, value)
    field = _field_parts(builder, kind if whole else kind.dtype, name, records)
    element = context.get_data_type(_view_type(kind, name).dtype)
    return field._replace(data=builder.bitcast(field.data, element.as_pointer()))


def _view_type(kind: Any, name: str) -> Any:
    if isinstance(kind, types.Record):
        return _of_record(kind, name)
    return _field_array(kind.dtype, name, kind.ndim, "A", not kind.mutable)


def _read(kind: Any, name: str, *key: Any) -> Call:
    view = _view_type(kind, name)
    is_value = isinstance(kind, types.Record) and not view.ndim

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        field = _locate(context, builder, kind, args[0], name)
        if is_value:
            return arrays.load(context, builder, view, field.data)
        return arrays.make(context, builder, view, *field)

    return Call(view.dtype if is_value else view, (kind, *key), emit)


def _write(context: Any, builder: ir.IRBuilder, kind: Any, target: ir.Value, name: str, *value: Any) -> None:
    slices.assign(
        context, builder, _view_type(kind, name), _locate(context, builder, kind, target, name), *value
    )


def _record_of(kind: Any) -> Any:
    record = kind.dtype if arrays.is_plain(kind) else kind
    return record if isinstance(record, types.Record) else None


def _field_name(kind: Any, key: Any) -> str | None:
    record = _record_of(kind)
    if record is not None and isinstance(key, types.StringLiteral):
        if key.literal_value not in record.fields:
            raise errors.NumbaKeyError(
                f"Field '{key.literal_value}' was not found in record with fields {tuple(record.fields)}"
            )
        return str(key.literal_value)
    if record is kind and isinstance(key, types.IntegerLiteral):
        if not -len(record) <= key.literal_value < len(record):
            raise errors.NumbaIndexError(f"Requested index {key.literal_value} is out of range")
        return str(list(record.fields)[key.literal_value])
    return None


@attribute
def _attribute(kind: Any, name: str) -> Call | None:
    record = _record_of(kind)
    shadowed = record is not kind and name in (
        "shape",
        "size",
        "ndim",
        "dtype",
        "strides",
        "itemsize",
        "T",
        "flat",
    )
    return _read(kind, name) if record is not None and name in record.fields and not shadowed else None


@rule(operator.getitem, "static_getitem")
def _getitem(kind: Any, key: Any) -> Call | None:
    name = _field_name(kind, key)
    return None if name is None else _read(kind, name, key)


@rule(operator.setitem, "static_setitem")
def _setitem(kind: Any, key: Any, value: Any) -> Call | None:
    name = _field_name(kind, key)
    if name is None:
        return None
    view = _view_type(kind, name)
    stored = slices.assignable(view, value)
    if stored is None:
        from cuda_codegen.numba_target.descriptor import cuda_target

        if cuda_target.typing_context.can_convert(value, view.dtype) is None:
            raise errors.TypingError(f"cannot store {value} in the field {name!r}, which holds {view.dtype}")
        stored = view.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _write(context, builder, kind, args[0], name, stored, args[2])

    return Call(types.none, (kind, key, stored), emit)


@lowering.lower_setattr_generic(types.Record)
def _setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    _write(context, builder, signature.args[0], args[0], name, signature.args[1], args[1])


def _copy(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Record, source: ir.Value, aligned: bool
) -> ir.Value:
    copy = cgutils.alloca_once(builder, context.get_data_type(kind))
    copy.align = 16
    arrays.store(context, builder, types.Array(kind, 0, "C", aligned=aligned), copy, source)
    return copy


@lowering.lower_constant(types.Record)
def _constant(context: Any, builder: Any, kind: Any, record: Any) -> Any:
    """A copy, since nothing marks a record as read-only."""
    return _copy(context, builder, kind, constant_bytes(context, builder, record.tobytes()), aligned=True)


@lowering.lower_cast(types.Record, types.Record)
def _same_bytes(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """A record that is stored in an array of aligned ones is read as words, so it may need a copy."""
    value = builder.bitcast(value, context.get_value_type(target))
    if _is_in_place(source) or not target.aligned:
        return value
    return _copy(context, builder, target, value, aligned=False)
