"""A tuple or a struct as the value of a record, and a record's fields as a tuple."""

import operator

from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.objects import structs
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.arrays import Array, integer_indices
from cuda_codegen.semantics.containers.records import Record, RecordKind
from cuda_codegen.semantics.data import NONE, Datum, KindError, Static, Tuple


def fields_of(frame: Frame, record: Record) -> Datum:
    # As a list, whose items keep their own types in a loop.
    return frame.apply(
        iter,
        [Tuple([frame.apply(operator.getitem, [record, Static(name)]) for name in record.kind.names], list)],
    )


def _fill(frame: Frame, record: Record, value: Datum) -> Datum:
    """A tuple goes by position, as in NumPy, and any other struct by the names of its fields."""
    cls, names, items = class_of(value), record.kind.names, frame.items(value)
    assert cls
    given = names if issubclass(cls, tuple) else structs.field_names(frame, cls)
    if len(items) != len(names) or set(given) != set(names):
        raise KindError(f"a record with the fields {', '.join(names)} cannot be assigned {value.kind}")
    for name, item in zip(given, items, strict=True):
        frame.apply(operator.setitem, [record, Static(name), item])
    return NONE


def store(frame: Frame, holder: Datum, index: Datum, value: Datum) -> Datum | None:
    """For `holder[index] = value`, if that is one record."""
    if not (class_of(value) is tuple or structs.struct_class(value)) or isinstance(value, Static):
        return None
    if isinstance(holder, Array):
        indices = integer_indices(index)
        if (
            not isinstance(holder.kind.element, RecordKind)
            or indices is None
            or len(indices) != holder.kind.ndim
        ):
            return None
        holder.require_writable()
    elif not isinstance(holder, Record):
        return None
    target = frame.apply(operator.getitem, [holder, index])
    return _fill(frame, target, value) if isinstance(target, Record) else None


def store_field(frame: Frame, holder: Datum, name: Datum, value: Datum) -> Datum | None:
    return store(frame, holder, name, value) if isinstance(holder, Record) else None
