"""Array values, and indexing with integers in the form that the optimiser narrows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from cuda_codegen.numba_target.lowering.emit import BYTES, I64, primitive

_FIELDS = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")  # of Numba's array model
NSW = ("nsw",)  # an offset inside an array cannot overflow
INDEX = types.Integer | types.IntEnumMember


class Parts(NamedTuple):
    data: ir.Value
    shape: list[ir.Value]
    strides: list[ir.Value]


def itemsize_of(context: Any, dtype: Any) -> int:
    return int(context.get_abi_sizeof(context.get_data_type(dtype)))


def parts(builder: ir.IRBuilder, kind: Any, array: ir.Value) -> Parts:
    shape, strides = (
        [builder.extract_value(array, [_FIELDS.index(field), axis]) for axis in range(kind.ndim)]
        for field in ("shape", "strides")
    )
    return Parts(builder.extract_value(array, _FIELDS.index("data")), shape, strides)


def make(
    context: Any,
    builder: ir.IRBuilder,
    kind: Any,
    data: ir.Value,
    shape: Sequence[ir.Value],
    strides: Sequence[ir.Value] | None = None,
) -> ir.Value:
    """An array value. Without `strides` it is contiguous, in the order of its type."""
    size, itemsize = I64(1), I64(itemsize_of(context, kind.dtype))
    steps = {}
    for axis in range(kind.ndim)[:: 1 if kind.layout == "F" else -1]:
        steps[axis] = strides[axis] if strides else builder.mul(size, itemsize, flags=NSW)
        size = builder.mul(size, shape[axis], flags=NSW)
    array = context.get_constant_null(kind)
    pointer = builder.bitcast(data, context.get_data_type(kind.dtype).as_pointer())
    for field, value in (("nitems", size), ("itemsize", itemsize), ("data", pointer)):
        array = builder.insert_value(array, value, _FIELDS.index(field))
    for axis in range(kind.ndim):
        array = builder.insert_value(array, shape[axis], [_FIELDS.index("shape"), axis])
        array = builder.insert_value(array, steps[axis], [_FIELDS.index("strides"), axis])
    return array


def displaced(builder: ir.IRBuilder, pointer: ir.Value, offset: int) -> ir.Value:
    return builder.gep(builder.bitcast(pointer, BYTES), [I64(offset)], inbounds=True)


def integer_indices(kind: Any) -> Any:
    """The 64-bit type to cast an integer or a tuple of integers to; None for any other index."""
    if isinstance(kind, types.Integer):
        return types.int64 if kind.signed else types.uint64
    if isinstance(kind, types.IntEnumMember):
        return types.int64
    if isinstance(kind, types.BaseAnonymousTuple) and all(isinstance(item, INDEX) for item in kind):
        return types.Tuple([integer_indices(item) for item in kind])
    return None


def index_count(kind: Any) -> int:
    return len(kind) if isinstance(kind, types.BaseTuple) else 1


def address(builder: ir.IRBuilder, kind: Any, array: Parts, index_kind: Any, index: ir.Value) -> ir.Value:
    """The address of the element, or of the first element of the subarray, at these leading indices."""
    many = isinstance(index_kind, types.BaseTuple)
    given = list(
        zip(index_kind, cgutils.unpack_tuple(builder, index), strict=True) if many else [(index_kind, index)]
    )
    check_bounds(builder, given, array.shape)
    positions = [
        position_of(builder, item, value, extent)
        for (item, value), extent in zip(given, array.shape, strict=False)
    ]
    return address_at(builder, kind, array, positions)


def check_bounds(builder: ir.IRBuilder, given: Sequence[Any], shape: Sequence[ir.Value]) -> None:
    """In checked code only. `given` has the type and value of each leading index, or None for a slice."""
    if hasattr(builder, "checks") and any(given):
        builder.checks.require_within(given, shape)


def position_of(builder: ir.IRBuilder, kind: Any, index: ir.Value, extent: ir.Value) -> ir.Value:
    return primitive(builder, "index_s" if kind.signed else "index_u", I64, index, extent)


def address_at(builder: ir.IRBuilder, kind: Any, array: Parts, positions: Sequence[ir.Value]) -> ir.Value:
    """Like `address`, for positions that are not negative."""
    offset = I64(0)
    if kind.layout == "A":
        for position, stride in zip(positions, array.strides, strict=False):
            offset = builder.add(offset, builder.mul(position, stride, flags=NSW), flags=NSW)
        return builder.bitcast(
            builder.gep(builder.bitcast(array.data, BYTES), [offset], inbounds=True), array.data.type
        )
    for axis in range(kind.ndim)[:: -1 if kind.layout == "F" else 1]:
        offset = builder.mul(offset, array.shape[axis], flags=NSW)
        if axis < len(positions):
            offset = builder.add(offset, positions[axis], flags=NSW)
    return builder.gep(array.data, [offset], inbounds=True)


def _alignment(context: Any, kind: Any) -> int:
    return int(context.get_abi_alignment(context.get_data_type(kind.dtype))) if kind.aligned else 1


def load(context: Any, builder: ir.IRBuilder, kind: Any, pointer: ir.Value) -> ir.Value:
    """The element at `pointer` of an array of type `kind`."""
    return context.unpack_value(builder, kind.dtype, pointer, align=_alignment(context, kind))


def store(context: Any, builder: ir.IRBuilder, kind: Any, pointer: ir.Value, value: ir.Value) -> None:
    if isinstance(kind.dtype, types.Record):  # as words: libNVVM would move an array of bytes one by one
        size = kind.dtype.size
        width = record_alignment(kind.dtype) if kind.aligned else 1
        source, target = (
            builder.bitcast(end, ir.IntType(8 * width).as_pointer()) for end in (value, pointer)
        )
        with cgutils.for_range(builder, I64(size // width)) as loop:
            word = builder.load(builder.gep(source, [loop.index], inbounds=True), align=width)
            builder.store(word, builder.gep(target, [loop.index], inbounds=True), align=width)
    else:
        context.pack_value(builder, kind.dtype, value, pointer, align=_alignment(context, kind))


def record_alignment(record: Any) -> int:
    """What the address of every such record is a multiple of."""
    return min(int(record.dtype.alignment), 8) if record.aligned else 1


def is_plain(kind: Any) -> bool:
    """Whether this is an array, and not an extension's subclass with rules of its own."""
    return type(kind) in (types.Array, types.NestedArray)
