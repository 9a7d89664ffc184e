"""The functions that join, repeat and move the items of small arrays."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cuda_codegen.ir.types import I64
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple
from cuda_codegen.semantics.numbers import BOOL, Num, written
from cuda_codegen.semantics.operators import divide_integers
from cuda_codegen.semantics.small import arguments, dtypes, shapes, storage
from cuda_codegen.semantics.small.arguments import FIRST_AXIS, defines, is_given
from cuda_codegen.semantics.small.by_numpy import moved
from cuda_codegen.semantics.small.elementwise import operate
from cuda_codegen.semantics.small.storage import Positions
from cuda_codegen.semantics.small.views import flattened, items_in_a_row, sliced, with_new_axes


def _pieces(code: Code, given: Datum) -> list[Array]:
    if isinstance(given, Tuple):
        items: Sequence[Datum] = given.items
    else:
        whole = storage.as_array(code, given)
        count = storage.length_of(code, whole.length(code).ir)
        items = [whole.at(code, storage.values([row])) for row in range(count)]
    if not items:
        raise Refusal("there must be at least one array to join")
    return [storage.fixed(code, storage.as_array(code, item)) for item in items]


def _joined(code: Code, pieces: Sequence[Array], axis: int, dtype: Datum = NONE) -> Array:
    axis = shapes.axis_of(axis, pieces[0].kind.ndim)
    own = [storage.shape_of(code, piece) for piece in pieces]
    element = arguments.dtype(dtype, dtypes.common([piece.kind.element for piece in pieces]))
    whole, start = storage.new(code, shapes.concatenated(own, axis), element), 0
    for piece, shape in zip(pieces, own, strict=True):
        storage.copy_into(code, sliced(code, whole, axis, start, shape[axis]), piece)
        start += shape[axis]
    return whole


def _at_least(code: Code, array: Array, ndim: int) -> Array:
    return with_new_axes(code, array, range(ndim - array.kind.ndim))


@defines(np.concatenate)
def _concatenate(code: Code, arrays: Datum, axis: Datum = FIRST_AXIS, *, dtype: Datum = NONE) -> Array:
    pieces = _pieces(code, arrays)
    if not is_given(axis):
        pieces = [items_in_a_row(code, piece) for piece in pieces]
    return _joined(code, pieces, 0 if axis is FIRST_AXIS else arguments.integer(code, axis, "axis"), dtype)


@defines(np.append, takes_numbers=True)
def _append(code: Code, arr: Array, values: Array, axis: Datum = NONE) -> Array:
    return _concatenate(code, Tuple([arr, values]), axis)


@defines(np.stack)
def _stack(code: Code, arrays: Datum, axis: Datum = NONE, *, dtype: Datum = NONE) -> Array:
    pieces = _pieces(code, arrays)
    along = arguments.axis(code, axis, pieces[0].kind.ndim + 1)
    return _joined(code, [with_new_axes(code, piece, [along]) for piece in pieces], along, dtype)


@defines(np.vstack)
def _vstack(code: Code, tup: Datum, *, dtype: Datum = NONE) -> Array:
    return _joined(code, [_at_least(code, piece, 2) for piece in _pieces(code, tup)], 0, dtype)


@defines(np.hstack)
def _hstack(code: Code, tup: Datum, *, dtype: Datum = NONE) -> Array:
    pieces = [_at_least(code, piece, 1) for piece in _pieces(code, tup)]
    return _joined(code, pieces, 0 if pieces[0].kind.ndim == 1 else 1, dtype)


@defines(np.column_stack)
def _column_stack(code: Code, tup: Datum) -> Array:
    columns = [with_new_axes(code, piece, range(piece.kind.ndim, 2)) for piece in _pieces(code, tup)]
    return _joined(code, columns, 1)


def _gathered(code: Code, source: Array, shape: shapes.Shape, origin: Callable[[int, Num], Num]) -> Array:
    """`origin(axis, position)` says where on that axis of the source an item comes from."""

    def item_at(at: Positions) -> Datum:
        return source.at(code, [origin(axis, Num(code, each)).ir for axis, each in enumerate(at)])

    return storage.filled(code, shape, source.kind.element, item_at)


@defines(np.tile, takes_numbers=True)
def _tile(code: Code, A: Array, reps: Datum) -> Array:
    counts = arguments.integers(code, reps, "`reps`")
    source = _at_least(code, storage.fixed(code, A), len(counts))
    old = storage.shape_of(code, source)
    counts = (1,) * (len(old) - len(counts)) + counts
    shape = tuple(extent * count for extent, count in zip(old, counts, strict=True))
    return _gathered(code, source, shape, lambda axis, at: at % max(old[axis], 1))


@defines(np.repeat, "repeat", takes_numbers=True)
def _repeat(code: Code, a: Array, repeats: Datum, axis: Datum = NONE) -> Array:
    if isinstance(repeats, Tuple):
        return moved(code, np.repeat, ["a"], {"a": a, "repeats": repeats, "axis": axis})
    source = storage.fixed(code, a if is_given(axis) else items_in_a_row(code, a))
    along = arguments.axis(code, axis, source.kind.ndim)
    count = arguments.integer(code, repeats, "repeats")
    shape = list(storage.shape_of(code, source))
    shape[along] *= count
    return _gathered(
        code, source, tuple(shape), lambda each, at: at // max(count, 1) if each == along else at
    )


@defines(np.roll)
def _roll(code: Code, a: Array, shift: Datum, axis: Datum = NONE) -> Array:
    if isinstance(axis, Tuple):
        shifts = shift.items if isinstance(shift, Tuple) else [shift] * len(axis.items)
        if len(shifts) != len(axis.items):
            raise Refusal("np.roll needs one shift, or one for each axis")
        for pair in zip(shifts, axis.items, strict=True):
            a = _roll(code, a, *pair)
        return a
    source = storage.fixed(code, a) if is_given(axis) else flattened(code, a)
    along, shape = arguments.axis(code, axis, source.kind.ndim), storage.shape_of(code, source)
    distance = shift if isinstance(shift, Num) else shift.as_index()
    if not isinstance(distance, Num) or distance.is_float:
        raise Refusal(f"np.roll takes one integer as its shift, not {shift.kind}", "roll one axis at a time")
    length = written(code, max(shape[along], 1))

    def origin(each: int, at: Num) -> Num:
        return divide_integers("remainder", at - distance.to(I64), length) if each == along else at

    rolled = _gathered(code, source, shape, origin)
    return Array(code, replace(rolled.kind, ndim=a.kind.ndim), rolled.data, storage.fixed(code, a).shape)


@defines(np.diff)
def _diff(code: Code, a: Array, n: Datum = NONE, axis: Datum = NONE) -> Array:
    along, found = arguments.axis(code, axis, a.kind.ndim, -1), storage.fixed(code, a)
    for _ in range(arguments.integer(code, n, "n", 1)):
        length = max(storage.shape_of(code, found)[along] - 1, 0)
        later, earlier = (sliced(code, found, along, start, length) for start in (1, 0))
        difference = np.not_equal if a.kind.element == BOOL else np.subtract
        found = storage.as_array(code, operate(code, difference, later, earlier))
    return found
