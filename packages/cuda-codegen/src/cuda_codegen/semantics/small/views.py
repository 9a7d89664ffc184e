"""The functions that give another view of an array, and those that copy where NumPy must."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import TRUE, Value, integer
from cuda_codegen.semantics.arrays import Array, as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.assignment import assign
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import BOOL, INT64, Complex, ComplexKind, Num, number, where
from cuda_codegen.semantics.registry import Attribute, Method, apply
from cuda_codegen.semantics.small import arguments, shapes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.shapes import Shape
from cuda_codegen.semantics.small.storage import FIRST


def transposed(code: Code, array: Array, order: Sequence[int]) -> Array:
    if list(order) == sorted(order):
        return array
    strides = array.strides(code)
    return storage.strided(
        code, array, [array.shape[axis] for axis in order], [strides[axis] for axis in order]
    )


def with_new_axes(code: Code, array: Array, axes: Sequence[int]) -> Array:
    """Of length 1, at these places of the result."""
    shape, strides = list(array.shape), list(array.strides(code))
    for axis in sorted(axes):
        shape.insert(axis, integer(I64, 1))
        strides.insert(axis, FIRST)
    if array.kind.layout == "C":
        return Array(code, replace(array.kind, ndim=len(shape)), array.data, shape)
    return storage.strided(code, array, shape, strides)


def sliced(code: Code, array: Array, axis: int, start: int, length: int) -> Array:
    shape = [integer(I64, length) if each == axis else extent for each, extent in enumerate(array.shape)]
    data = array.address(code, [*[FIRST] * axis, integer(I64, start)])
    return storage.strided(code, array, shape, array.strides(code), data)


# Other shapes


def in_c_order(code: Code, array: Array, shape: Shape) -> Array:
    return Array(code, replace(array.kind, ndim=len(shape), layout="C"), array.data, storage.values(shape))


def flattened(code: Code, array: Array) -> Array:
    """A copy, on one axis."""
    copy = storage.copy_of(code, array)
    return in_c_order(code, copy, (math.prod(storage.shape_of(code, copy)),))


def items_in_a_row(code: Code, array: Array) -> Array:
    """For reading only, so it need not matter whether it is a copy."""
    if array.kind.ndim == 1:
        return array
    if array.kind.layout == "C":
        return Array(code, replace(array.kind, ndim=1), array.data, [array.size(code)])
    return flattened(code, array)


def _steps_evenly(code: Code, array: Array, axes: Sequence[int], step: Num) -> Num:
    """Whether these axes act as one, whose stride is `step`."""
    holds, strides = number(code, BOOL, True), array.strides(code)
    for axis in reversed(axes):
        holds &= Num(code, strides[axis]) == step
        step *= Num(code, array.shape[axis])
    return holds


def _viewed_as(code: Code, array: Array, old: Shape, new: Shape) -> tuple[Num, list[Value]]:
    """Whether some strides give the array a new shape of the same size, and those strides."""
    is_possible, strides = number(code, BOOL, True), [FIRST] * len(new)
    sources = [axis for axis, extent in enumerate(old) if extent != 1]
    targets = [axis for axis, extent in enumerate(new) if extent != 1]
    while sources and 0 not in old:
        # The last axes of both shapes that hold the same items.
        merged, split = [sources.pop()], [targets.pop()]
        while (have := math.prod(old[a] for a in merged)) != (want := math.prod(new[a] for a in split)):
            if have < want:
                merged.insert(0, sources.pop())
            else:
                split.insert(0, targets.pop())
        step = Num(code, array.strides(code)[merged[-1]])
        is_possible &= _steps_evenly(code, array, merged, step)
        for axis in reversed(split):
            strides[axis], step = step.ir, step * new[axis]
    return is_possible, list(strides)


def _view_or_copy(code: Code, array: Array, shape: Shape, is_view: Num, view: Array) -> Array:
    """The strides decide, which may be known only at run time."""
    kind = replace(view.kind, is_small=True)

    def copy() -> Sequence[Value]:
        made = in_c_order(code, storage.copy_of(code, array), shape)
        return [made.data, *made.strides(code)]

    data, *strides = code.choose(is_view.ir, lambda: [view.data, *view.strides(code)], copy)
    return Array(code, kind, data, view.shape, strides)


@defines("reshape")
def _reshape_method(code: Code, a: Array, *shape: Datum, order: Datum = NONE) -> Array:
    arguments.require_c_order(order)
    asked = arguments.integers(code, shape[0] if len(shape) == 1 else Tuple(shape), "the new shape")
    array = storage.fixed(code, a)
    old = storage.shape_of(code, array)
    new = shapes.reshaped(old, asked)
    if array.kind.layout == "C":
        return in_c_order(code, array, new)
    is_view, strides = _viewed_as(code, array, old, new)
    return _view_or_copy(
        code, array, new, is_view, storage.strided(code, array, storage.values(new), strides)
    )


@defines(np.reshape)
def _reshape(code: Code, a: Array, shape: Datum, order: Datum = NONE) -> Datum:
    arguments.require_c_order(order)
    return apply(code, Method(Array, "reshape"), a, shape)


@defines(np.ravel, "ravel")
def _ravel(code: Code, a: Array, order: Datum = NONE) -> Array:
    arguments.require_c_order(order)
    if a.kind.layout == "C" or a.kind.ndim == 1:
        return items_in_a_row(code, a)
    array = storage.fixed(code, a)
    old = storage.shape_of(code, array)
    long_axes = [axis for axis, extent in enumerate(old) if extent != 1]
    is_view = _steps_evenly(code, array, long_axes, number(code, INT64, array.kind.element.size))
    shape = (math.prod(old),)
    return _view_or_copy(code, array, shape, is_view, in_c_order(code, array, shape))


@defines("flatten")
def _flatten(code: Code, a: Array, order: Datum = NONE) -> Array:
    if arguments.text(order) in ("F", "f"):
        return flattened(code, transposed(code, a, range(a.kind.ndim)[::-1]))
    arguments.require_c_order(order)
    return flattened(code, a)


@defines(np.expand_dims)
def _expand_dims(code: Code, a: Array, axis: Datum) -> Array:
    asked = arguments.integers(code, axis, "`axis`")
    return with_new_axes(code, a, shapes.axes_of(asked, a.kind.ndim + len(asked)))


@defines(np.squeeze, "squeeze")
def _squeeze(code: Code, a: Array, axis: Datum = NONE) -> Array:
    named = arguments.axes(code, axis, a.kind.ndim)
    dropped = [each for each in named if storage.length_of(code, a.shape[each]) == 1]
    if is_given(axis) and dropped != named:
        raise Refusal("only an axis of length 1 can be squeezed out")
    kept = [each for each in range(a.kind.ndim) if each not in dropped]
    return storage.part(code, a, kept, [FIRST] * len(dropped))


@defines(np.broadcast_to, takes_numbers=True)
def _broadcast_to(code: Code, array: Array, shape: Datum) -> Array:
    asked = [as_index(each) for each in (shape.items if isinstance(shape, Tuple) else [shape])]
    new = [each.to(I64) for each in asked if each is not None]
    added = len(new) - array.kind.ndim
    if len(new) < len(asked) or added < 0:
        raise Refusal(f"an array of {array.kind.ndim} dimensions cannot be broadcast to {shape.kind}")
    strides = [FIRST] * added
    for extent, stride, wanted in zip(array.shape, array.strides(code), new[added:], strict=True):
        misfits = (Num(code, extent) != 1) & (Num(code, extent) != wanted)
        if misfits.ir is TRUE:
            raise Refusal(
                f"an array of shape {storage.shape_of(code, array)} cannot be broadcast to this shape"
            )
        fail_if(code, misfits.ir, ValueError, "the array cannot be broadcast to this shape")
        strides.append(where(Num(code, extent) == 1, 0, Num(code, stride)).ir)
    return storage.read_only(code, storage.strided(code, array, [each.ir for each in new], strides))


# Other orders


@defines(np.transpose, "transpose")
def _transpose(code: Code, a: Array, axes: Datum = NONE) -> Datum:
    return apply(code, Method(Array, "transpose"), a, *filter(is_given, [axes]))


def swapped(code: Code, array: Array, first: int, second: int) -> Array:
    order = list(range(array.kind.ndim))
    first, second = (shapes.axis_of(axis, len(order)) for axis in (first, second))
    order[first], order[second] = second, first
    return transposed(code, array, order)


@defines(np.swapaxes, "swapaxes")
def _swapaxes(code: Code, a: Array, axis1: Datum, axis2: Datum) -> Array:
    return swapped(code, a, arguments.integer(code, axis1, "axis1"), arguments.integer(code, axis2, "axis2"))


@defines(np.moveaxis)
def _moveaxis(code: Code, a: Array, source: Datum, destination: Datum) -> Array:
    moved, places = (arguments.axes(code, each, a.kind.ndim) for each in (source, destination))
    if len(moved) != len(places):
        raise Refusal("np.moveaxis needs as many destinations as sources")
    order = [axis for axis in range(a.kind.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return transposed(code, a, order)


@defines(np.matrix_transpose, np.linalg.matrix_transpose, Attribute(Array, "mT"))
def _matrix_transpose(code: Code, x: Array) -> Array:
    return swapped(code, x, -2, -1)


def flipped(code: Code, array: Array, axes: Sequence[int]) -> Array:
    start, strides = [FIRST] * array.kind.ndim, list(array.strides(code))
    for axis in shapes.axes_of(axes, array.kind.ndim):
        start[axis], strides[axis] = (Num(code, array.shape[axis]) - 1).ir, (-Num(code, strides[axis])).ir
    return storage.strided(code, array, array.shape, strides, array.address(code, start))


@defines(np.flip)
def _flip(code: Code, m: Array, axis: Datum = NONE) -> Array:
    return flipped(code, m, arguments.axes(code, axis, m.kind.ndim))


@defines(np.flipud)
def _flipud(code: Code, m: Array) -> Array:
    return flipped(code, m, [0])


@defines(np.fliplr)
def _fliplr(code: Code, m: Array) -> Array:
    return flipped(code, m, [1])


# Parts


def diagonal(code: Code, array: Array, offset: Datum = NONE, is_writable: bool = False) -> Array:
    """Of the first two axes. It becomes the last."""
    if array.kind.ndim < 2:
        raise Refusal("a diagonal is taken of an array of at least two dimensions")
    above = apply(code, int, offset) if is_given(offset) else number(code, INT64, 0)
    assert isinstance(above, Num)
    above = above.to(I64)
    row, column = where(above < 0, -above, 0), where(above < 0, 0, above)
    rows, columns = Num(code, array.shape[0]) - row, Num(code, array.shape[1]) - column
    length = where(rows < columns, rows, columns)
    down, across, *others = array.strides(code)
    shape = [*array.shape[2:], where(length < 0, 0, length).ir]
    step = Num(code, down) + Num(code, across)
    view = storage.strided(code, array, shape, [*others, step.ir], array.address(code, [row.ir, column.ir]))
    return view if is_writable else storage.read_only(code, view)


@defines(np.diagonal, "diagonal")
def _diagonal(code: Code, a: Array, offset: Datum = NONE) -> Array:
    return diagonal(code, a, offset)


@defines(np.fill_diagonal)
def _fill_diagonal(code: Code, a: Array, val: Datum) -> Datum | None:
    is_done = a.kind.ndim == 2 and a.kind.is_small and assign(code, diagonal(code, a, is_writable=True), val)
    return NONE if is_done else None


@defines(np.real, takes_numbers=True)
def _real(code: Code, val: Datum) -> Datum:
    if isinstance(val, Num | Complex):
        return val.real if isinstance(val, Complex) else val
    return apply(code, Attribute(Array, "real"), storage.as_array(code, val))


@defines(np.imag, Attribute(Array, "imag"), takes_numbers=True)
def _imag(code: Code, val: Datum) -> Datum:
    if isinstance(val, Num | Complex):
        return val.imag if isinstance(val, Complex) else val.like(0)
    val = storage.as_array(code, val)
    if isinstance(val.kind.element, ComplexKind):
        return apply(code, Attribute(Array, "imag"), val)
    zero = storage.scalar(code, 0, val.kind.element)
    return storage.read_only(
        code, storage.filled(code, storage.shape_of(code, val), val.kind.element, lambda at: zero)
    )


@defines(np.shape, takes_numbers=True)
def _shape(code: Code, a: Array) -> Datum:
    return apply(code, Attribute(Array, "shape"), a)


@defines(np.ndim, takes_numbers=True)
def _ndim(code: Code, a: Array) -> Datum:
    return apply(code, Attribute(Array, "ndim"), a)


@defines(np.size, takes_numbers=True)
def _size(code: Code, a: Array, axis: Datum = NONE) -> Datum:
    return Num(code, a.shape[arguments.axis(code, axis, a.kind.ndim)] if is_given(axis) else a.size(code))


@defines("tolist")
def _tolist(code: Code, a: Array) -> Datum:
    def listed(item: Datum) -> Datum:
        if not isinstance(item, Array):
            return item
        rows = range(storage.shape_of(code, item)[0])
        return Tuple([listed(item.at(code, storage.values([row]))) for row in rows], list)

    storage.require_within_limit(storage.shape_of(code, a))
    return listed(storage.fixed(code, a) if a.kind.ndim else a.at(code, []))
