"""A tile's attributes, and its items in another arrangement."""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from cuda_codegen.semantics.arrays import as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.compile_time.sizes import required_integer
from cuda_codegen.semantics.containers.slices import Slice
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Static, Tuple, convert
from cuda_codegen.semantics.numbers import Num, where, written
from cuda_codegen.semantics.registry import Attribute, apply
from cuda_codegen.semantics.small import arguments, dtypes, shapes
from cuda_codegen.semantics.small.shapes import Shape
from cuda_codegen.semantics.tiles.data import (
    NEW_AXIS,
    Tile,
    by_position,
    converted,
    defines,
    mapped,
    picked,
    with_axes,
    without_axes,
)

defines(Attribute(Tile, "shape"))(lambda code, a: Tuple([written(code, extent) for extent in a.shape]))
defines(Attribute(Tile, "ndim"))(lambda code, a: written(code, a.ndim))
defines(Attribute(Tile, "size"))(lambda code, a: written(code, a.size))
defines(Attribute(Tile, "dtype"))(lambda code, a: Static(a.element))
defines(len)(lambda code, a: written(code, a.shape[0]))


def _integers(code: Code, given: Sequence[Datum], name: str) -> Shape:
    """From separate arguments, or from one tuple."""
    return arguments.integers(code, given[0] if len(given) == 1 else Tuple(given), name)


@defines(Attribute(Tile, "T"), np.transpose, "transpose")
def _transpose(code: Code, a: Tile, *axes: Datum) -> Tile:
    if not any(map(arguments.is_given, axes)):
        return with_axes(code, a, range(a.ndim)[::-1])
    order = shapes.axes_of(_integers(code, axes, "an axis"), a.ndim)
    if len(order) != a.ndim:
        raise Refusal(f"the axes {order} do not match a tile of shape {a.shape}")
    return with_axes(code, a, order)


def reshaped(code: Code, a: Tile, shape: Shape) -> Tile:
    long_axes = [axis for axis, extent in enumerate(a.shape) if extent > 1]
    if [a.shape[axis] for axis in long_axes] == [extent for extent in shape if extent > 1]:
        remaining = iter(long_axes)
        sources = [next(remaining) if extent > 1 else NEW_AXIS for extent in shape]
        return a if shape == a.shape else with_axes(code, a, sources)

    def item(at: list[Num]) -> Datum:
        terms = (position * math.prod(shape[axis + 1 :]) for axis, position in enumerate(at))
        flat = Num(code, functools.reduce(operator.add, terms).ir, signed=False)
        return picked(code, a, [flat // math.prod(a.shape[n + 1 :]) % a.shape[n] for n in range(a.ndim)])

    return by_position(code, shape, a.element, item)


@defines(np.reshape, "reshape")
def _reshape(code: Code, a: Tile, *shape: Datum) -> Tile:
    return reshaped(code, a, shapes.reshaped(a.shape, _integers(code, shape, "the shape of a tile")))


@defines(np.ravel, "ravel", "flatten")
def _ravel(code: Code, a: Tile) -> Tile:
    return reshaped(code, a, (a.size,))


@defines(np.expand_dims)
def _expand_dims(code: Code, a: Tile, axis: Datum) -> Tile:
    sources = list(range(a.ndim))
    sources.insert(arguments.axis(code, axis, a.ndim + 1), NEW_AXIS)
    return with_axes(code, a, sources)


@defines(np.squeeze, "squeeze")
def _squeeze(code: Code, a: Tile, axis: Datum = NONE) -> Datum:
    axes = arguments.axes(code, axis, a.ndim)
    if arguments.is_given(axis) and any(a.shape[each] > 1 for each in axes):
        raise Refusal(f"only an axis of one item can be squeezed out, and the tile's shape is {a.shape}")
    return without_axes(code, a, [each for each in axes if a.shape[each] == 1])


@defines(np.broadcast_to)
def _broadcast_to(code: Code, array: Tile, shape: Datum) -> Tile:
    extents = arguments.integers(code, shape, "the shape of a tile")
    shapes.require_fit(array.shape, extents)
    return mapped(code, [array], lambda items: convert(code, items[0], array.element), extents)


@defines(np.concatenate)
def _concatenate(code: Code, arrays: Tuple, axis: Datum = NONE) -> Tile:
    given = [each for each in arrays.items if isinstance(each, Tile)]
    if len(given) < len(arrays.items):
        raise Refusal("only tiles can be joined with a tile")
    along = arguments.axis(code, axis, given[0].ndim)
    element = dtypes.common([t.element for t in given])
    first, *others = (converted(code, each, element) for each in given)

    def item(at: list[Num]) -> Datum:
        found, start = picked(code, first, at), first.shape[along]
        for tile in others:
            own = picked(code, tile, [*at[:along], at[along] - start, *at[along + 1 :]])
            found = apply(code, np.where, at[along] >= start, own, found)
            start += tile.shape[along]
        return found

    return by_position(code, shapes.concatenated([each.shape for each in given], along), element, item)


def _position(index: Num, extent: int) -> Num:
    constant = integer_of(index)
    if constant is not None and not -extent <= constant < extent:
        raise Refusal(f"index {constant} is out of bounds for an axis of {extent} items")
    return where(index < 0, index + extent, index) if index.signed else index


def _selection(code: Code, index: Datum, extent: int) -> range | Num:
    if isinstance(index, Slice):
        bounds = (index.start, index.stop, index.step)
        start, stop, step = (required_integer(code, each, "a bound of a tile's slice") for each in bounds)
        if not step:
            raise Refusal("slice step cannot be zero")
        return range(extent)[start:stop:step]
    if (number := as_index(index)) is None:
        raise Refusal(f"a tile cannot be indexed by {index.kind}", "use integers, slices, None or `np.where`")
    return _position(number, extent)


@defines(operator.getitem)
def _getitem(code: Code, a: Datum, given: Datum) -> Datum | None:
    if isinstance(a, Tuple):
        return None
    if not isinstance(a, Tile):
        raise Refusal("a tile cannot index an array", "use `cuda.tile.map` with a function of one index")
    indices = list(given.items) if isinstance(given, Tuple) else [given]
    rest = Static(...)
    left_out = a.ndim - sum(index.kind not in (NONE, rest) for index in indices)
    has_rest = sum(index.kind == rest for index in indices)
    if left_out < 0 or has_rest > 1:
        raise Refusal(f"too many indices for a tile of shape {a.shape}")
    chosen: list[range | Num] = []  # for each axis of the tile
    sources: list[int] = []  # for each axis of the result, among the ranges
    for index in indices if has_rest else [*indices, rest]:
        if index.kind == NONE:
            sources.append(NEW_AXIS)
            continue
        for _ in range(left_out if index.kind == rest else 1):
            extent = a.shape[len(chosen)]
            selection = range(extent) if index.kind == rest else _selection(code, index, extent)
            if isinstance(selection, range):
                sources.append(sum(isinstance(each, range) for each in chosen))
            chosen.append(selection)
    return _selected(code, a, chosen, sources)


def _selected(code: Code, a: Tile, chosen: Sequence[range | Num], sources: Sequence[int]) -> Datum:
    ranges = [each for each in chosen if isinstance(each, range)]
    if ranges == list(map(range, a.shape)):
        return with_axes(code, a, sources)

    def item(at: list[Num]) -> Datum:
        free = iter(at)
        return picked(code, a, [next(free) * r.step + r.start if isinstance(r, range) else r for r in chosen])

    if ranges:
        return with_axes(code, by_position(code, tuple(map(len, ranges)), a.element, item), sources)
    return by_position(code, (1,) * len(sources), a.element, item) if sources else item([])


@defines(iter)
def _rows(code: Code, a: Tile) -> Datum:
    rows = (_getitem(code, a, written(code, row)) for row in range(a.shape[0]))
    return Tuple([row for row in rows if row is not None])
