"""Numba's types as our kinds, and the reverse. Other files of this folder add the kinds that they know."""

import contextlib
import functools
from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext

from cuda_codegen.numba_target.adapter.opaque import OpaqueKind, opaque_kind, retyped
from cuda_codegen.numba_target.adapter.replay import llvm_type
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import NONE, Kind, KindError, Static, TupleKind
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import ComplexKind, Integer, Weak

BYTES = ir.IntType(8).as_pointer()
_I64 = ir.IntType(64)
_FIELDS = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")  # of Numba's array model


class Unknown(KindError):
    """A type that only the other side has."""


@functools.singledispatch
def kind_of(given: types.Type) -> Kind:
    raise Unknown(f"only Numba knows the type {given}")


@functools.singledispatch
def numba_type(kind: Kind) -> types.Type:
    raise Unknown(f"Numba has no type for {kind}")


@functools.singledispatch
def parts_of(kind: Kind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value) -> Sequence[ir.Value]:
    """Takes Numba's value apart. Every pointer among the parts is an `i8*`."""
    return [value]


@functools.singledispatch
def value_of(kind: Kind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]) -> ir.Value:
    """Puts Numba's value together."""
    return next(parts)


# Numbers


@kind_of.register(types.Number)
@kind_of.register(types.Boolean)
def _number_kind(given: types.Type) -> Kind:
    if isinstance(given, types.IntegerLiteral):
        return Integer(given.bitwidth, given.signed, given.literal_value)
    plain = types.unliteral(given)
    if plain.name not in ELEMENTS or not type(plain).__module__.startswith("numba."):
        raise Unknown(f"only Numba knows the type {given}")
    return ELEMENTS[plain.name]


@numba_type.register
def _number_type(kind: Element) -> types.Type:
    if isinstance(kind, Integer) and kind.constant is not None:
        return types.IntegerLiteral(kind.constant)
    name = "boolean" if str(kind) == "bool" else str(kind)
    if not hasattr(types, name):
        raise Unknown(f"Numba has no type for {kind}")
    return getattr(types, name)


@numba_type.register
def _weak_type(kind: Weak) -> types.Type:
    return numba_type(kind.plain)


@parts_of.register
def _complex_parts(
    kind: ComplexKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return [builder.extract_value(value, index) for index in range(2)]


@value_of.register
def _complex_value(
    kind: ComplexKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    return context.make_tuple(builder, numba_type(kind), [next(parts), next(parts)])


# What is all in the type


@kind_of.register
def _none_kind(given: types.NoneType) -> Kind:
    return NONE


@kind_of.register
def _string_kind(given: types.StringLiteral) -> Kind:
    return Static(given.literal_value)


@kind_of.register(types.NumberClass)
@kind_of.register(types.DType)
def _dtype_kind(given: types.Type) -> Kind:
    return Static(element_kind(given.dtype))


@kind_of.register
def _named_type_kind(given: types.TypeRef) -> Kind:
    return Static(element_kind(given.instance_type))


@kind_of.register
def _function_kind(given: types.Function) -> Kind:
    if hasattr(given, "instance_type"):  # the name of a type, which an argument can only give as a dtype
        return Static(element_kind(given.instance_type))
    return Static(given.typing_key)


@kind_of.register
def _dispatcher_kind(given: types.Dispatcher) -> Kind:
    if not hasattr(given.dispatcher, "source"):
        raise Unknown(f"only Numba knows the type {given}")
    return Static(given.dispatcher.source)


@numba_type.register
def _static_type(kind: Static) -> types.Type:
    if kind.value is None:
        return types.none
    if kind.value is Ellipsis:
        return types.ellipsis
    if isinstance(kind.value, Element):
        return types.DType(numba_type(kind.value))
    if isinstance(kind.value, str):
        return types.StringLiteral(kind.value)
    if hasattr(kind.value, "_numba_type_"):
        return kind.value._numba_type_
    raise Unknown(f"Numba has no type for {kind}")


@parts_of.register
def _no_parts(
    kind: Static, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return []


@value_of.register
def _dummy(kind: Static, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]) -> ir.Value:
    return context.get_dummy_value()


# Tuples


@kind_of.register
def _tuple_kind(given: types.BaseTuple) -> Kind:
    return TupleKind(tuple(map(kind_of, given)), getattr(given, "instance_class", None))


@numba_type.register
def _tuple_type(kind: TupleKind) -> types.Type:
    if kind.named and not issubclass(kind.named, tuple):  # a list, a dict, a struct or an inner function
        raise Unknown(f"Numba has no type for {kind.named.__name__}")
    return types.BaseTuple.from_types([numba_type(item) for item in kind.items], kind.named)


@parts_of.register
def _tuple_parts(
    kind: TupleKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    members = (builder.extract_value(value, index) for index in range(len(kind.items)))
    pairs = zip(kind.items, members, strict=True)
    return [part for item, member in pairs for part in parts_of(item, context, builder, member)]


@value_of.register
def _tuple_value(
    kind: TupleKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    items = [value_of(item, context, builder, parts) for item in kind.items]
    return context.make_tuple(builder, numba_type(kind), items)


# Elements


def element_kind(given: types.Type) -> Element:
    """For what an array holds, which is opaque if only Numba knows it."""
    with contextlib.suppress(Unknown):
        if isinstance(known := kind_of(given), Element):
            return known
    if found := opaque_kind(given):
        return found
    raise Unknown(f"only Numba knows the type {given}")


class AsElement(types.Type):
    """Stands for a value that is to be stored, so that its kind may be an opaque one."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(dtype.name)

    @property
    def key(self) -> types.Type:
        return self.dtype


@kind_of.register
def _stored_kind(given: AsElement) -> Kind:
    return element_kind(given.dtype)


@numba_type.register
def _opaque_type(kind: OpaqueKind) -> types.Type:
    return kind.numba_type


@parts_of.register
def _opaque_parts(
    kind: OpaqueKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    data = context.data_model_manager[kind.numba_type].as_data(builder, value)
    return [retyped(builder, data, llvm_type(kind.stored))]


@value_of.register
def _opaque_value(
    kind: OpaqueKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    model = context.data_model_manager[kind.numba_type]
    return model.from_data(builder, retyped(builder, next(parts), model.get_data_type()))


# Arrays


def array_kind(given: types.Array) -> ArrayKind:
    """For an extension's subclass too."""
    return ArrayKind(element_kind(given.dtype), given.ndim, given.layout, not given.mutable, given.aligned)


@kind_of.register
def _plain_array_kind(given: types.Array) -> Kind:
    if not type(given).__module__.startswith(("numba.core.", "cuda_codegen.")):
        raise Unknown(f"only Numba knows the type {given}")  # a subclass may have rules of its own
    return array_kind(given)


@numba_type.register
def _array_type(kind: ArrayKind) -> types.Type:
    return types.Array(numba_type(kind.element), kind.ndim, kind.layout, kind.readonly, aligned=kind.aligned)


@parts_of.register
def _array_parts(
    kind: ArrayKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    fields = ["shape", "strides"] if kind.layout == "A" else ["shape"]
    sizes = [
        builder.extract_value(value, [_FIELDS.index(field), axis])
        for field in fields
        for axis in range(kind.ndim)
    ]
    return [builder.bitcast(builder.extract_value(value, _FIELDS.index("data")), BYTES), *sizes]


@value_of.register
def _array_value(
    kind: ArrayKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    data, shape = next(parts), [next(parts) for _ in range(kind.ndim)]
    strides = {axis: next(parts) for axis in range(kind.ndim)} if kind.layout == "A" else {}
    size, itemsize = _I64(1), _I64(kind.element.size)
    for axis in range(kind.ndim) if kind.layout == "F" else reversed(range(kind.ndim)):
        if kind.layout != "A":
            strides[axis] = builder.mul(size, itemsize, flags=["nsw"])
        size = builder.mul(size, shape[axis], flags=["nsw"])
    array = context.get_constant_null(numba_type(kind))
    pointer = builder.bitcast(data, array.type.elements[_FIELDS.index("data")])
    for field, member in (("nitems", size), ("itemsize", itemsize), ("data", pointer)):
        array = builder.insert_value(array, member, _FIELDS.index(field))
    for axis in range(kind.ndim):
        array = builder.insert_value(array, shape[axis], [_FIELDS.index("shape"), axis])
        array = builder.insert_value(array, strides[axis], [_FIELDS.index("strides"), axis])
    return array
