"""Subarrays and slices, and assignment to them."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.typing.arraydecl import get_array_index_type

from cuda_codegen.numba_target.lowering import arrays
from cuda_codegen.numba_target.lowering.allocation import NO_ALLOCATOR
from cuda_codegen.numba_target.lowering.emit import I64, raise_if
from cuda_codegen.numba_target.registry import Call, rule


def _items(index: Any) -> list[Any]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def _basic_index(given: Any) -> Any:
    """The type to cast an index of integers, slices, `...` and None to; None for any other."""
    items = []
    for item in _items(given):
        if isinstance(item, types.Array) and item.ndim:
            raise errors.TypingError(f"indexing with an array: {NO_ALLOCATOR}")
        if isinstance(item, arrays.INDEX):
            items.append(arrays.integer_indices(item))
        elif isinstance(item, types.SliceType | types.EllipsisType | types.NoneType):
            items.append(types.unliteral(item))
        else:
            return None
    return types.Tuple(items) if isinstance(given, types.BaseTuple) else items[0]


def _view_type(kind: Any, index: Any) -> Any:
    plain = types.Array(kind.dtype, kind.ndim, kind.layout, not kind.mutable, aligned=kind.aligned)
    view = get_array_index_type(plain, index).result
    items = _items(index)
    if not isinstance(view, types.Array):  # `...` for no axis
        return None
    # Numba calls `a[..., 1:]` contiguous, and Fortran-ordered `a[1]` too.
    if types.ellipsis not in items:
        items.append(types.ellipsis)
    at, named = (
        items.index(types.ellipsis),
        sum(isinstance(i, types.Integer | types.SliceType) for i in items),
    )
    items[at : at + 1] = [types.ellipsis] * (kind.ndim - named)
    axes = [item for item in items if item != types.none][:: -1 if kind.layout == "F" else 1]
    outer, *inner = axes[
        next((i for i, a in enumerate(axes) if not isinstance(a, types.Integer)), len(axes)) :
    ] or [None]
    contiguous = outer != types.slice3_type and all(item == types.ellipsis for item in inner)
    return view.copy(layout=kind.layout if contiguous else "A")


def _at_least(builder: ir.IRBuilder, value: ir.Value, least: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed("<", value, least), least, value)


def _at_most(builder: ir.IRBuilder, value: ir.Value, most: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed(">=", value, most), most, value)


def _span(
    context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, extent: ir.Value
) -> tuple[ir.Value, ir.Value, ir.Value]:
    """The first position, the length and the step of a slice. If it is empty, the position means nothing."""

    def wrapped(bound: ir.Value, least: ir.Value) -> ir.Value:
        from_end = _at_least(builder, builder.add(bound, extent), least)
        return builder.select(builder.icmp_signed("<", bound, I64(0)), from_end, bound)

    start, stop, step = cgutils.unpack_tuple(builder, value, 3)
    if not kind.has_step:
        start, stop = wrapped(start, I64(0)), _at_most(builder, wrapped(stop, I64(0)), extent)
        return start, _at_least(builder, builder.sub(stop, start), I64(0)), I64(1)
    raise_if(context, builder, cgutils.is_null(builder, step), ValueError, "slice step cannot be zero")
    down = builder.icmp_signed("<", step, I64(0))
    least = builder.sext(down, I64)
    start, stop = (
        _at_most(builder, wrapped(end, least), builder.add(extent, least)) for end in (start, stop)
    )
    distance = builder.select(down, builder.sub(start, stop), builder.sub(stop, start))
    pace = builder.select(down, builder.neg(step), step)
    length = builder.udiv(builder.add(_at_least(builder, distance, I64(0)), builder.sub(pace, I64(1))), pace)
    return start, length, step


def _view(
    context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, index: Any, given: ir.Value
) -> arrays.Parts:
    array, items = arrays.parts(builder, kind, value), _items(index)
    values = (
        cgutils.unpack_tuple(builder, given, len(items)) if isinstance(index, types.BaseTuple) else [given]
    )
    unnamed = kind.ndim - sum(isinstance(item, types.Integer | types.SliceType) for item in items)
    integers: list[Any] = []
    for item, entry in zip(items, values, strict=True):
        axes = unnamed if item == types.ellipsis else item != types.none
        integers += [(item, entry) if isinstance(item, types.Integer) else None] * axes
    arrays.check_bounds(builder, integers, array.shape)
    positions: list[ir.Value] = []
    shape, strides = [], []
    for item, entry in zip(items, values, strict=True):
        axis = len(positions)
        if isinstance(item, types.Integer):
            positions.append(arrays.position_of(builder, item, entry, array.shape[axis]))
        elif isinstance(item, types.SliceType):
            start, length, step = _span(context, builder, item, entry, array.shape[axis])
            positions.append(start)
            shape.append(length)
            strides.append(builder.mul(array.strides[axis], step))
        elif item == types.none:
            shape.append(I64(1))
            strides.append(I64(0))
        else:
            positions += [I64(0)] * unnamed
            shape += array.shape[axis : axis + unnamed]
            strides += array.strides[axis : axis + unnamed]
    rest = len(positions)
    data = arrays.address_at(builder, kind, array, positions)
    return arrays.Parts(data, shape + array.shape[rest:], strides + array.strides[rest:])


def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    view = _view(context, builder, signature.args[0], args[0], signature.args[1], args[1])
    return arrays.make(context, builder, signature.return_type, *view)


@rule(operator.getitem)
def _getitem(kind: Any, given: Any) -> Call | None:
    index = _basic_index(given) if arrays.is_plain(kind) else None
    view = index is not None and _view_type(kind, index)
    return Call(view, (kind, index), _get) if view else None


def assignable(kind: Any, value: Any) -> Any:
    """The type to cast `value` to for `assign`; None if it cannot fill an array of type `kind`."""
    if not kind.mutable:
        raise errors.TypingError(f"Cannot modify readonly array of type: {kind}")
    if arrays.is_storable(value, kind.dtype):
        return kind.dtype
    if isinstance(value, types.Array):
        return value if arrays.is_storable(value.dtype, kind.dtype) else None
    if (
        isinstance(value, types.BaseTuple)
        and kind.ndim
        and all(arrays.is_storable(v, kind.dtype) for v in value)
    ):
        return value
    return None


def assign(
    context: Any,
    builder: ir.IRBuilder,
    kind: Any,
    target: arrays.Parts,
    value_kind: Any,
    value: ir.Value,
    may_overlap: bool = False,
) -> None:
    """`target[...] = value`, with NumPy's broadcasting."""
    if isinstance(value_kind, types.BaseTuple):
        given = zip(cgutils.unpack_tuple(builder, value, len(value_kind)), value_kind, strict=True)
        items = [context.cast(builder, *pair, kind.dtype) for pair in given]
        if len(items) != 1:
            length = builder.icmp_signed("!=", target.shape[-1], I64(len(items)))
            raise_if(context, builder, length, ValueError, "cannot assign slice from input of different size")
            with cgutils.loop_nest(builder, target.shape[:-1], I64) as outer:
                for position, item in enumerate(items):
                    pointer = arrays.address_at(builder, kind, target, [*outer, I64(position)])
                    arrays.store(context, builder, kind, pointer, item)
            return
        value_kind, value = kind.dtype, items[0]
    if not isinstance(value_kind, types.Array):
        with cgutils.loop_nest(builder, target.shape, I64) as positions:
            arrays.store(context, builder, kind, arrays.address_at(builder, kind, target, positions), value)
        return
    source = arrays.parts(builder, value_kind, value)
    repeated = [builder.icmp_signed("==", extent, I64(1)) for extent in source.shape]
    wanted = ([I64(1)] * value_kind.ndim + target.shape)[kind.ndim :]
    for given, extent, single in zip(source.shape, wanted, repeated, strict=True):
        differs = builder.and_(builder.icmp_signed("!=", given, extent), builder.not_(single))
        raise_if(context, builder, differs, ValueError, "cannot assign slice from input of different size")
    ahead = may_overlap and builder.icmp_unsigned(
        ">", target.data, builder.bitcast(source.data, target.data.type)
    )
    with cgutils.loop_nest(builder, target.shape, I64) as counters:
        positions = list(counters)
        for axis, counter in enumerate(counters if may_overlap else ()):  # as memmove does
            backwards = builder.xor(ahead, builder.icmp_signed("<", target.strides[axis], I64(0)))
            last = builder.sub(target.shape[axis], I64(1))
            positions[axis] = builder.select(backwards, builder.sub(last, counter), counter)
        matching = ([I64(0)] * value_kind.ndim + positions)[kind.ndim :]
        read = [builder.select(single, I64(0), at) for single, at in zip(repeated, matching, strict=True)]
        item = arrays.load(context, builder, value_kind, arrays.address_at(builder, value_kind, source, read))
        item = context.cast(builder, item, value_kind.dtype, kind.dtype)
        arrays.store(context, builder, kind, arrays.address_at(builder, kind, target, positions), item)


def set_slice(context: Any, builder: Any, signature: Any, args: Any, may_overlap: bool = False) -> None:
    kind, index, value_kind = signature.args
    target = _view(context, builder, kind, args[0], index, args[1])
    assign(context, builder, _view_type(kind, index), target, value_kind, args[2], may_overlap)


@rule(operator.setitem)
def _setitem(kind: Any, given: Any, value: Any) -> Call | None:
    if not arrays.is_plain(kind) or any(isinstance(item, types.Array) for item in _items(given)):
        return None
    index = _basic_index(given)
    view = index is not None and _view_type(kind, index)
    stored = assignable(view, value) if view else None
    return None if stored is None else Call(types.none, (kind, index, stored), set_slice)
