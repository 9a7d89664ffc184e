"""Tiles from constants, from arrays and from the threads, and the ways back."""

import functools
import operator

import numpy as np

from cuda_codegen.ir.ops import TileOp
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import Value, zero
from cuda_codegen.language import tile as stubs
from cuda_codegen.semantics.arrays import Array, integer_indices
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple, convert
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import FLOAT64, INT64, Integer, Num, Real, where, written
from cuda_codegen.semantics.small import arguments
from cuda_codegen.semantics.small.shapes import Shape
from cuda_codegen.semantics.tiles.data import (
    Tile,
    as_element,
    by_position,
    converted,
    defines,
    mapped,
    new_tile,
    threads_of_block,
)
from cuda_codegen.semantics.tiles.views import reshaped


def _shape(code: Code, given: Datum) -> Shape:
    shape = arguments.integers(code, given, "the shape of a tile")
    if not shape or min(shape) < 1:
        raise Refusal(f"a tile cannot have the shape {shape}", "give it at least one axis, and none empty")
    return shape


def _filled(code: Code, shape: Shape, value: Datum, dtype: Datum, default: Datum) -> Tile:
    """`default` is a number of the dtype that it has if none is given."""
    number = convert(code, value, arguments.dtype(dtype, as_element(default.plain().kind)))
    return mapped(code, [], lambda _: number, shape)


@defines(stubs.full)
def _full(code: Code, shape: Datum, value: Datum, dtype: Datum = NONE) -> Tile:
    return _filled(code, _shape(code, shape), value, dtype, value)


@defines(np.full_like)
def _full_like(code: Code, a: Tile, fill_value: Datum, dtype: Datum = NONE) -> Tile:
    return _filled(code, a.shape, fill_value, dtype, convert(code, written(code, 0), a.element))


def _define_constant(number: int, stub: object, like: object) -> None:
    @defines(stub)
    def of_shape(code: Code, shape: Datum, dtype: Datum = NONE) -> Tile:
        return _full(code, shape, convert(code, written(code, number), FLOAT64), dtype)

    @defines(like)
    def of_tile(code: Code, a: Tile, dtype: Datum = NONE) -> Tile:
        return _full_like(code, a, written(code, number), dtype)


_define_constant(0, stubs.zeros, np.zeros_like)
_define_constant(1, stubs.ones, np.ones_like)


@defines(stubs.arange)
def _arange(code: Code, n: Datum, dtype: Datum = NONE) -> Tile:
    element = arguments.dtype(dtype, INT64)
    return by_position(code, _shape(code, Tuple([n])), element, lambda at: at[0])


@defines(stubs.from_threads)
def _from_threads(code: Code, value: Datum) -> Tile:
    element = as_element(value.plain().kind)
    stored = element.to_stored(code, convert(code, value, element))
    return new_tile(code, "from_threads", element, (threads_of_block(code),), [stored])


@defines(stubs.to_threads)
def _to_threads(code: Code, tile: Tile) -> Datum:
    threads = threads_of_block(code)
    if tile.size != threads:
        raise Refusal(
            f"a tile of shape {tile.shape} does not have one item for each of {threads} threads",
            "index the tile, as in `tile[i]`",
        )
    row = reshaped(code, tile, (threads,))
    return tile.element.from_stored(code, code.append(TileOp("to_threads", tile.element.stored, [row.ir])))


def _window(code: Code, array: Array, offset: Datum, ndim: int) -> list[Value]:
    """A view with as many axes as the tile, and the tile's offset on each."""
    is_list = isinstance(offset, Tuple) and offset.named is list
    offsets = integer_indices(Tuple(offset.items) if isinstance(offset, Tuple) and is_list else offset)
    if offsets is None or len(offsets) != array.kind.ndim:
        raise Refusal(f"the offset into {array.kind} must be {array.kind.ndim} integers, not {offset.kind}")
    if ndim > array.kind.ndim:
        raise Refusal(
            f"a tile of {ndim} axes does not fit {array.kind}", "leave out an axis, as in `tile[0]`"
        )
    if leading := offsets[: array.kind.ndim - ndim]:
        pairs = zip(leading, array.shape, strict=False)
        tests = (Num(code, index.ir, signed=False) < Num(code, extent) for index, extent in pairs)
        exists = functools.reduce(operator.and_, tests)  # outside the array, the part is empty
        part = array.at(code, [where(exists, index, 0).ir for index in leading])
        assert isinstance(part, Array)
        length = where(exists, Num(code, part.shape[0]), 0)
        array = Array(code, part.kind, part.data, [length.ir, *part.shape[1:]], part.strides(code))
    return [array.view, *(index.ir for index in offsets[len(leading) :])]


@defines(stubs.load)
def _load(code: Code, array: Array, offset: Datum, shape: Datum, fill: Datum = NONE) -> Tile:
    extents, element = _shape(code, shape), as_element(array.kind.element)
    outside: Value = zero(element.stored)
    if arguments.is_given(fill):
        outside = element.to_stored(code, convert(code, fill, element))
    operands = [outside, *_window(code, array, offset, len(extents))]
    return new_tile(code, "load", element, extents, operands)


def _write(code: Code, name: str, array: Array, offset: Datum, tile: Tile) -> Datum:
    if array.kind.readonly:
        raise Refusal(f"a tile cannot be written to {array.kind}")
    items = converted(code, tile, as_element(array.kind.element))
    code.append(TileOp(name, VOID, [items.ir, *_window(code, array, offset, tile.ndim)]))
    return NONE


@defines(stubs.store)
def _store(code: Code, array: Array, offset: Datum, tile: Tile) -> Datum:
    return _write(code, "store", array, offset, tile)


@defines(stubs.atomic_add)
def _atomic_add(code: Code, array: Array, offset: Datum, tile: Tile) -> Datum:
    match array.kind.element if array.kind.aligned else None:
        case Integer(bits, signed):
            form = f"{'s' if signed else 'u'}{bits}"
        case Real(stored):
            form = f"f{stored.bits}"
        case HalfKind(_, half):
            form = half
        case _:
            raise Refusal(f"cuda.tile.atomic_add needs an aligned array of numbers, not {array.kind}")
    return _write(code, f"atomic_add.{form}", array, offset, tile)
