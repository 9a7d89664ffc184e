"""Elements that only Numba knows, such as dates and an extension's types. Our builtins just move them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from llvmlite import ir
from numba.core import datamodel, types

from cuda_codegen.ir.types import F32, F64, I16, PTR, Int, Row, Struct, Type, size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.numba_target import registry
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.elements import Element

_FLOATS: dict[type[ir.Type], Type] = {ir.HalfType: I16, ir.FloatType: F32, ir.DoubleType: F64}


@dataclass(frozen=True)
class OpaqueKind(Element):
    numba_type: types.Type
    stored: Type

    def __str__(self) -> str:
        return str(self.numba_type)

    def part_types(self) -> Sequence[Type]:
        return (self.stored,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> Datum:
        return _Opaque(self, next(parts))


class _Opaque(Datum):
    def __init__(self, kind: OpaqueKind, value: Value) -> None:
        self._kind, self._value = kind, value

    @property
    def kind(self) -> OpaqueKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self._value,)


def _same_bytes(given: ir.Type) -> Type:
    """Our type with that size and alignment."""
    if isinstance(given, ir.IntType):
        return Int(given.width)
    if isinstance(given, ir.ArrayType):
        return Row(_same_bytes(given.element), given.count)
    if isinstance(given, ir.VectorType):
        return Int(8 * given.count * size_of(_same_bytes(given.element)))
    if isinstance(given, ir.BaseStructType):
        return Struct([_same_bytes(member) for member in given.elements], given.packed)
    return PTR if given.is_pointer else _FLOATS[type(given)]


def opaque_kind(given: types.Type) -> OpaqueKind | None:
    """None for a type whose values are not what memory holds of them."""
    try:
        model = registry.models.chain(datamodel.default_manager)[given]
        stored = _same_bytes(model.get_data_type())
    except (KeyError, NotImplementedError):
        return None
    is_by_address = isinstance(model, datamodel.models.RecordModel)
    return None if is_by_address or "<{" in stored.text else OpaqueKind(given, stored)


def retyped(builder: ir.IRBuilder, value: ir.Value, wanted: ir.Type) -> ir.Value:
    """The same bytes as another LLVM type of the same form, whose pointers may point to other types."""
    if value.type == wanted:
        return value
    if not isinstance(wanted, ir.Aggregate):
        return builder.bitcast(value, wanted)
    whole = ir.Constant(wanted, ir.Undefined)
    for index, member in enumerate(wanted.elements):
        whole = builder.insert_value(
            whole, retyped(builder, builder.extract_value(value, index), member), index
        )
    return whole
