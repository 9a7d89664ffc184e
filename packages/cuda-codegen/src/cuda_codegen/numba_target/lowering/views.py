"""Other views of an array's memory, and iteration. All are plain arithmetic on its address and shape."""

import functools
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.datamodel.models import NdIter
from numba.core.imputils import RefType, iternext_impl
from numba.np.arrayobj import make_array_nditer

from cuda_codegen.numba_target.lowering import arrays, records, slices
from cuda_codegen.numba_target.lowering.allocation import NO_ALLOCATOR
from cuda_codegen.numba_target.lowering.emit import I64, raise_if
from cuda_codegen.numba_target.lowering.memory import element_type
from cuda_codegen.numba_target.registry import Call, attribute, lowering, method, models, rule


def retyped(kind: Any, **changes: Any) -> Any:
    """An array type like `kind`, which may be a record's nested array."""
    same = {"dtype": kind.dtype, "ndim": kind.ndim, "layout": kind.layout, "aligned": kind.aligned}
    return types.Array(**same | changes, readonly=not kind.mutable)


def _product(builder: ir.IRBuilder, extents: list[ir.Value]) -> ir.Value:
    return functools.reduce(builder.mul, extents, I64(1))


def _integers(args: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The types to cast `f(1, 2)` or `f((1, 2))` to."""
    if len(args) == 1 and isinstance(args[0], types.BaseTuple):
        whole = all(isinstance(item, types.Integer) for item in args[0])
        return (types.UniTuple(types.int64, len(args[0])),) if whole else None
    return (types.int64,) * len(args) if all(isinstance(item, types.Integer) for item in args) else None


def _count(given: tuple[Any, ...]) -> int:
    return len(given[0]) if given and isinstance(given[0], types.BaseTuple) else len(given)


def _unpacked(builder: ir.IRBuilder, signature: Any, args: Any) -> list[ir.Value]:
    packed = isinstance(signature.args[-1], types.BaseTuple)
    return list(cgutils.unpack_tuple(builder, args[1], len(signature.args[1])) if packed else args[1:])


def _emit_reshape(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = arrays.parts(builder, signature.args[0], args[0])
    size, asked = _product(builder, array.shape), _unpacked(builder, signature, args)
    unknown = [builder.icmp_signed("<", extent, I64(0)) for extent in asked]
    known = _product(builder, [builder.select(u, I64(1), e) for u, e in zip(unknown, asked, strict=True)])
    rest = builder.udiv(size, builder.select(cgutils.is_null(builder, known), I64(1), known))
    shape = [builder.select(u, rest, extent) for u, extent in zip(unknown, asked, strict=True)]
    changed = builder.icmp_signed("!=", _product(builder, shape), size)
    raise_if(context, builder, changed, ValueError, "total size of new array must be unchanged")
    return arrays.make(context, builder, signature.return_type, array.data, shape)


@method(types.Array, "reshape")
def _reshape(kind: Any, *args: Any) -> Call | None:
    if kind.layout != "C" and (kind.layout, kind.ndim) != ("F", 1):
        raise errors.TypingError(f"reshape() supports contiguous array only, in C order, not {kind}")
    given = _integers(args)
    return (
        Call(retyped(kind, ndim=_count(given), layout="C"), (kind, *given), _emit_reshape) if given else None
    )


@method(types.Array, "ravel")
def _ravel(kind: Any) -> Call:
    if kind.layout != "C" and kind.ndim > 1:
        raise errors.TypingError(f"ravel() of {kind}, which is not in C order: {NO_ALLOCATOR}")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = arrays.parts(builder, kind, args[0])
        strides = array.strides if kind.ndim == 1 else None
        return arrays.make(
            context, builder, signature.return_type, array.data, [_product(builder, array.shape)], strides
        )

    return Call(retyped(kind, ndim=1, layout=kind.layout if kind.ndim == 1 else "C"), (kind,), emit)


def _emit_transpose(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data, shape, strides = arrays.parts(builder, signature.args[0], args[0])
    if len(args) == 1:
        return arrays.make(context, builder, signature.return_type, data, shape[::-1], strides[::-1])
    ndim = I64(len(shape))
    axes = [
        builder.select(builder.icmp_signed("<", axis, I64(0)), builder.add(axis, ndim), axis)
        for axis in _unpacked(builder, signature, args)
    ]
    is_axis = [[builder.icmp_signed("==", axis, I64(old)) for axis in axes] for old in range(len(shape))]
    complete = functools.reduce(builder.and_, (functools.reduce(builder.or_, row) for row in is_axis))
    raise_if(context, builder, builder.not_(complete), ValueError, "axes don't match array")

    def permuted(values: list[ir.Value]) -> list[ir.Value]:
        chosen = [values[0]] * len(values)
        for row, value in zip(is_axis[1:], values[1:], strict=True):
            chosen = [builder.select(here, value, other) for here, other in zip(row, chosen, strict=True)]
        return chosen

    return arrays.make(context, builder, signature.return_type, data, permuted(shape), permuted(strides))


@method(types.Array, "transpose")
def _transpose(kind: Any, *args: Any) -> Call | None:
    given = _integers(args)
    if given is None or (given and _count(given) != kind.ndim):
        return None
    layout = kind.layout if kind.ndim < 2 else "A" if given else {"C": "F", "F": "C", "A": "A"}[kind.layout]
    return Call(retyped(kind, layout=layout), (kind, *given), _emit_transpose)


@attribute
def _transposed(kind: Any, name: str) -> Call | None:
    return _transpose(kind) if name == "T" and arrays.is_plain(kind) else None


def _emit_view(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, view = signature.args[0], signature.return_type
    data, shape, strides = arrays.parts(builder, kind, args[0])
    old, new = (arrays.itemsize_of(context, each.dtype) for each in (kind, view))
    if old != new:
        if not kind.ndim or (kind.layout == "F" and kind.ndim > 1):
            raise errors.TypingError(f"a view of {kind} with another item size needs a contiguous last axis")
        size = builder.mul(shape[-1], I64(old))
        gaps = builder.and_(
            builder.icmp_signed("!=", strides[-1], I64(old)), builder.icmp_signed(">", shape[-1], I64(1))
        )
        wrong = builder.or_(gaps, cgutils.is_not_null(builder, builder.urem(size, I64(new))))
        raise_if(context, builder, wrong, ValueError, "new type not compatible with array")
        shape[-1], strides[-1] = builder.udiv(size, I64(new)), I64(new)
    return arrays.make(context, builder, view, data, shape, strides)


@method(types.Array, "view")
def _view(kind: Any, dtype: Any) -> Call | None:
    element = element_type(dtype)
    if isinstance(element, types.Record) and not records.can_hold(kind, element):
        element = records.misplaced(element)
    return Call(retyped(kind, dtype=element), (kind, dtype), _emit_view)


class _UnalignedNdIter(types.NumpyNdIterType):
    """Numba's own gives aligned views of the elements of any array."""

    @property
    def views(self) -> list[types.Array]:
        flags = (getattr(each, "aligned", True) for each in self.arrays)
        return [
            types.Array(dtype, 0, "C", aligned=flag) for dtype, flag in zip(self.dtypes, flags, strict=True)
        ]


models.register(_UnalignedNdIter, NdIter)


@rule(np.nditer)
def _nditer(*given: types.Type) -> Call | None:
    if len(given) != 1:
        return None
    operands = list(given[0] if isinstance(given[0], types.BaseTuple) else given)
    if all(getattr(each, "aligned", True) for each in operands):
        return None
    return Call(_UnalignedNdIter(operands), given, make_array_nditer)


@attribute
def _complex_part(kind: Any, name: str) -> Call | None:
    if name not in ("real", "imag") or not arrays.is_plain(kind) or not isinstance(kind.dtype, types.Complex):
        return None
    part = kind.dtype.underlying_float

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, shape, strides = arrays.parts(builder, kind, args[0])
        data = arrays.displaced(builder, data, part.bitwidth // 8 * (name == "imag"))
        return arrays.make(context, builder, signature.return_type, data, shape, strides)

    return Call(retyped(kind, dtype=part, layout="A"), (kind,), emit)


@method(types.Array, "fill")
def _fill(kind: Any, value: Any) -> Call | None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        slices.assign(context, builder, kind, arrays.parts(builder, kind, args[0]), kind.dtype, args[1])

    return (
        Call(types.none, (kind, kind.dtype), emit) if slices.assignable(kind, value) == kind.dtype else None
    )


@lowering.lower("iternext", types.ArrayIterator)
@iternext_impl(RefType.UNTRACKED)
def _next_row(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    kind, state = signature.args[0].array_type, context.make_helper(builder, signature.args[0], args[0])
    position, row = builder.load(state.index), signature.args[0].yield_type
    array = arrays.parts(builder, kind, state.array)
    valid = builder.icmp_signed("<", position, array.shape[0])
    result.set_valid(valid)
    with builder.if_then(valid):
        pointer = arrays.address_at(builder, kind, array, [position])
        if kind.ndim == 1:
            result.yield_(arrays.load(context, builder, kind, pointer))
        else:
            result.yield_(arrays.make(context, builder, row, pointer, array.shape[1:], array.strides[1:]))
        builder.store(builder.add(position, I64(1), flags=arrays.NSW), state.index)


def _flat_address(
    context: Any, builder: ir.IRBuilder, flat: Any, value: ir.Value, index: ir.Value
) -> ir.Value:
    kind = flat.array_type
    array = arrays.parts(builder, kind, context.make_helper(builder, flat, value).array)
    size = _product(builder, array.shape)
    arrays.check_bounds(builder, [(types.int64, index)], [size])
    rest = arrays.position_of(builder, types.int64, index, size)
    if kind.layout == "C":
        return builder.gep(array.data, [rest], inbounds=True)
    positions: list[ir.Value] = []
    for extent in array.shape[:0:-1]:
        positions.insert(0, builder.urem(rest, extent))
        rest = builder.udiv(rest, extent)
    return arrays.address_at(builder, kind, array, [rest, *positions])


def _get_flat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    flat = signature.args[0]
    return arrays.load(context, builder, flat.array_type, _flat_address(context, builder, flat, *args))


def _set_flat(context: Any, builder: Any, signature: Any, args: Any) -> None:
    flat = signature.args[0]
    arrays.store(context, builder, flat.array_type, _flat_address(context, builder, flat, *args[:2]), args[2])


@rule(operator.getitem, operator.setitem)
def _flat_item(flat: Any, index: Any, *value: Any) -> Call | None:
    if not isinstance(flat, types.NumpyFlatType) or not isinstance(index, types.Integer):
        return None
    dtype = flat.array_type.dtype
    if not value:
        return Call(dtype, (flat, types.int64), _get_flat)
    storable = slices.assignable(flat.array_type, *value) == dtype
    return Call(types.none, (flat, types.int64, dtype), _set_flat) if storable else None
