"""Records, and the fields of records and of arrays of them. A record's datum is its address."""

import functools
import math
import operator
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cuda_codegen.ir.ops import Op, Slot
from cuda_codegen.ir.types import I8, I64, PTR, Int, Row, Type, View
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import Array, ArrayKind, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import OTHER_ELEMENTS, constant, element_of
from cuda_codegen.semantics.containers.assignment import assign
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, Static
from cuda_codegen.semantics.device.memory import constant_bytes
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.registry import builtin

_WORD = 4
# Of an array of records, these are the array's own attributes even if a field has the name.
_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "strides", "itemsize", "T", "flat")


class Field(NamedTuple):
    name: str
    element: Element
    shape: tuple[int, ...]  # of a nested array
    offset: int
    alignment: int | None = None  # this and the title only tell types apart
    title: str | None = None

    def __str__(self) -> str:
        kind = f"nestedarray({self.element}, {self.shape})" if self.shape else self.element
        details = f"type={kind};offset={self.offset}"
        if self.alignment is not None:
            details += f";alignment={self.alignment}"
        elif self.title is not None:
            details += f";title={self.title}"
        return f"{self.name}[{details}]"


@dataclass(frozen=True)
class RecordKind(Element):
    """A misplaced record lies at an address that may not suit its fields, as inside a packed one."""

    fields: tuple[Field, ...]  # by offset
    itemsize: int
    is_packed: bool = False
    is_misplaced: bool = False
    extension: Hashable = None  # its type, if an extension has a class of records of its own
    order: tuple[str, ...] = ()  # the fields' names as the dtype lists them, if that is not by offset

    @property
    def names(self) -> tuple[str, ...]:
        return self.order or tuple(field.name for field in self.fields)

    def __str__(self) -> str:
        return f"Record({','.join(map(str, self.fields))};{self.itemsize};{not self.is_packed})"

    @property
    def stored(self) -> Type:  # type: ignore[override]
        return Row(I8, self.itemsize)

    @functools.cached_property
    def alignment(self) -> int:
        if self.is_packed:
            return 1
        return math.gcd(8, self.itemsize, max((field.element.alignment for field in self.fields), default=1))

    @property
    def misplaced(self) -> "RecordKind":
        return replace(self, is_packed=True, is_misplaced=True, extension=None)

    def part_types(self) -> Sequence[Type]:
        return (PTR,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Record":
        return Record(self, next(parts))

    def join(self, other: Kind) -> Kind | None:
        return self if isinstance(other, RecordKind) and other.misplaced == self else None

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        if not isinstance(datum, Record) or datum.kind.misplaced != self.misplaced:
            return None
        if self.is_packed:
            return Record(self, datum.address)
        return self.copy_of(code, datum.address, datum.kind.alignment)

    def read(self, code: Code, view: Value, positions: Sequence[Value]) -> Datum:
        return Record(self, code.append(Op("item_address", PTR, [view, *positions])))

    def write(self, code: Code, view: Value, positions: Sequence[Value], datum: Datum) -> None:
        assert isinstance(view.type, View)
        (target,), (source,) = self.read(code, view, positions).parts(), datum.parts()
        self._move(code, target, source, view.type.alignment)

    def copy_of(self, code: Code, source: Value, alignment: int) -> "Record":
        """In the thread's own memory."""
        copy = code.append(Slot(self.stored, 16))
        self._move(code, copy, source, alignment)
        return Record(self, copy)

    def _move(self, code: Code, target: Value, source: Value, alignment: int) -> None:
        """As words: libNVVM would move an array of bytes one by one."""
        word = Int(8 * alignment)

        def move_word(at: list[Value]) -> None:
            value = code.load(word, code.offset(source, at[0], word), alignment)
            code.store(value, code.offset(target, at[0], word), alignment)

        each_position(code, [integer(I64, self.itemsize // alignment)], move_word)


class Record(Datum):
    def __init__(self, kind: RecordKind, address: Value) -> None:
        self._kind, self.address = kind, address

    @property
    def kind(self) -> RecordKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self.address,)


def _record_of(dtype: np.dtype[np.generic]) -> RecordKind | None:
    if dtype.fields is None or dtype.hasobject:
        return None
    fields = []
    for name, (whole, offset, *title) in dtype.fields.items():
        held = whole
        shape: tuple[int, ...] = ()
        while held.shape:
            held, shape = held.base, shape + held.shape
        if shape and held == np.bool_:
            raise KindError(f"a record's field cannot be an array of bool, as in {dtype}: make it uint8")
        fields.append(Field(name, element_of(held), shape, offset, title=title[0] if title else None))
    fields.sort(key=lambda field: (field.offset, field.name))
    kind = RecordKind(tuple(fields), dtype.itemsize, is_packed=not dtype.isalignedstruct)
    is_reordered = dtype.names and dtype.names != kind.names and len(dtype.names) == len(fields)
    return replace(kind, order=dtype.names or ()) if is_reordered else kind


OTHER_ELEMENTS.append(_record_of)


def constant_record(code: Code, value: np.void, kind: RecordKind) -> Record:
    """A copy, since nothing marks a record as read-only."""
    return kind.copy_of(code, constant_bytes(code, value.tobytes()), kind.alignment)


@constant.register(np.void)
def _captured(value: np.void, code: Code) -> Datum:
    kind = element_of(value.dtype)
    return constant_record(code, value, kind) if isinstance(kind, RecordKind) else Static(value)


# Alignment


def _needed(element: Element) -> int:
    """The alignment that would suit every number within it."""
    if isinstance(element, RecordKind):
        return max((_needed(field.element) for field in element.fields), default=1)
    return element.alignment


def _placement(record: RecordKind) -> int:
    """What the address of a record that is in place is a multiple of."""
    return math.gcd(record.itemsize, _needed(record))


def can_hold(array: ArrayKind, record: RecordKind) -> bool:
    """Whether a view of the array as such records has them in place."""
    held = array.element
    if isinstance(held, RecordKind):
        return not held.is_misplaced and _placement(held) >= _placement(record)
    return array.aligned


def _is_in_place(record: RecordKind, field: Field) -> bool:
    needed = _needed(field.element)
    if field.shape and needed == 1 and not isinstance(field.element, RecordKind):
        needed = _WORD  # bytes load alike either way, and `view` may make words of them
    return not record.is_misplaced and (field.offset | record.itemsize) % needed == 0


# Fields


def _field(record: RecordKind, owner: Record | Array, key: Datum) -> Field | None:
    """By name, or for one record by a constant position."""
    if isinstance(key, Static) and isinstance(key.value, str):
        names = tuple(field.name for field in record.fields)
        if key.value not in names:
            raise KindError(f"Field '{key.value}' was not found in record with fields {names}")
        return record.fields[names.index(key.value)]
    if isinstance(owner, Record) and isinstance(key, Num) and key.is_written and type(key.known) is int:
        if not -len(record.fields) <= key.known < len(record.fields):
            raise KindError(f"Requested index {key.known} is out of range")
        return record.fields[key.known]
    return None


def _field_view(code: Code, owner: Record | Array, key: Datum) -> Array | None:
    """A field as an array. That of one record has no axes unless it is nested."""
    record = owner.kind if isinstance(owner, Record) else owner.kind.element
    if not isinstance(record, RecordKind) or (field := _field(record, owner, key)) is None:
        return None
    inner = [integer(I64, extent) for extent in field.shape]
    data = code.offset(owner.parts()[0], integer(I64, field.offset))
    kind = ArrayKind(field.element, len(inner), "C")
    if not _is_in_place(record, field):
        kind = kind.misplaced
    if isinstance(owner, Record):
        # Nothing promises the address of a packed record that the host sliced out of other bytes.
        return Array(
            code, replace(kind, aligned=False) if record.is_packed and not inner else kind, data, inner
        )
    strides = [*owner.strides(code), *Array(code, kind, data, inner).strides(code)]
    kind = replace(kind, ndim=len(strides), layout="A", readonly=owner.kind.readonly)
    return Array(code, kind, data, [*owner.shape, *inner], strides)


def _is_field(owner: Record | Array, name: Static) -> bool:
    if isinstance(owner, Array) and name.value in _ARRAY_ATTRIBUTES:
        return False
    record = owner.kind if isinstance(owner, Record) else owner.kind.element
    return isinstance(record, RecordKind) and any(field.name == name.value for field in record.fields)


@builtin(operator.getitem)
def _getitem(code: Code, owner: Record | Array, key: Datum) -> Datum | None:
    view = _field_view(code, owner, key)
    if view is not None and isinstance(owner, Record) and not view.kind.ndim:
        return view.at(code, [])
    return view


@builtin(operator.setitem)
def _setitem(code: Code, owner: Record | Array, key: Datum, value: Datum) -> Datum | None:
    view = _field_view(code, owner, key)
    return NONE if view is not None and assign(code, view, value) else None


@builtin(getattr)
def _getattr(code: Code, owner: Record | Array, name: Static) -> Datum | None:
    return _getitem(code, owner, name) if _is_field(owner, name) else None


@builtin(setattr, numba_has_it=True)
def _setattr(code: Code, owner: Record, name: Static, value: Datum) -> Datum | None:
    return _setitem(code, owner, name, value) if _is_field(owner, name) else None
