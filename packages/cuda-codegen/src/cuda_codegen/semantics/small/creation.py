"""The functions that make a small array from a shape, from numbers or from another array."""

import math
import operator
from collections.abc import Callable, Hashable

import numpy as np

from cuda_codegen.ir.types import I64, VOID
from cuda_codegen.ir.values import integer
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import required_integer
from cuda_codegen.semantics.containers.filling import reader
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple, convert, zero_of
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import FLOAT32, FLOAT64, INT64, Num, number, where, written
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.sequences import choose
from cuda_codegen.semantics.small import arguments, dtypes, shapes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.elementwise import operate
from cuda_codegen.semantics.small.shapes import Shape
from cuda_codegen.semantics.small.storage import Positions
from cuda_codegen.semantics.small.views import diagonal, items_in_a_row, with_new_axes

_Maker = Callable[[Code, Shape, Element], Array]


def _asked(dtype: Datum) -> Element | None:
    return arguments.dtype(dtype, FLOAT64) if is_given(dtype) else None


@defines(np.array, takes_numbers=True)
def _array(
    code: Code, object: Datum, dtype: Datum = NONE, *, copy: Datum = NONE, ndmin: Datum = NONE
) -> Array:
    make = storage.from_nested if arguments.integer(code, copy, "copy", 1) else storage.as_array
    array = make(code, object, _asked(dtype))
    return with_new_axes(code, array, range(arguments.integer(code, ndmin, "ndmin") - array.kind.ndim))


@defines(np.asarray, np.asanyarray, takes_numbers=True)
def _asarray(code: Code, a: Datum, dtype: Datum = NONE) -> Array:
    return storage.as_array(code, a, _asked(dtype))


@defines(np.ascontiguousarray)
def _ascontiguousarray(code: Code, a: Datum, dtype: Datum = NONE) -> Array:
    array = storage.as_array(code, a, _asked(dtype))
    return array if array.kind.layout == "C" else storage.copy_of(code, array)


@defines(np.copy, "copy")
def _copy(code: Code, a: Array, order: Datum = NONE) -> Array:
    arguments.require_c_order(order)
    return storage.copy_of(code, a)


@defines(np.astype, "astype")
def _astype(code: Code, x: Array, dtype: Datum, *, copy: Datum = NONE) -> Array:
    element = arguments.dtype(dtype, FLOAT64)
    make = storage.copy_of if arguments.integer(code, copy, "copy", 1) else storage.as_array
    return make(code, x, element)


# From a shape


def _full(code: Code, shape: Shape, element: Element, value: Datum) -> Array:
    value = storage.fixed(code, value) if isinstance(value, Array) else value
    shapes.require_fit(storage.shape_of(code, value), shape)
    return storage.filled(code, shape, element, reader(code, value))


def _empty(code: Code, shape: Shape, element: Element) -> Array:
    array = storage.new(code, shape, element)
    if code.checks:  # so that it can report a read before any write
        site = code.checks.site(space="local", shape=list(shape), itemsize=element.size)
        code.primitive("check_at", VOID, integer(I64, site))
        code.primitive("check_local", VOID, array.data, integer(I64, math.prod(shape) * element.size))
    return array


def zeros(code: Code, shape: Shape, element: Element) -> Array:
    if not dtypes.is_number(element):
        raise Refusal(f"an array of {element} cannot start as zeros", "use np.empty, and set each field")
    return _full(code, shape, element, zero_of(code, element))


def _ones(code: Code, shape: Shape, element: Element) -> Array:
    return _full(code, shape, element, storage.scalar(code, 1, element))


def _shape(code: Code, given: Datum) -> Shape:
    return arguments.integers(code, given, "the shape of a new array")


def _define_pair(plain: Callable[..., object], like: Callable[..., object], make: _Maker) -> None:
    @defines(plain, takes_numbers=True)
    def of_shape(code: Code, shape: Datum, dtype: Datum = NONE, order: Datum = NONE) -> Array:
        arguments.require_c_order(order)
        return make(code, _shape(code, shape), arguments.dtype(dtype, FLOAT64))

    @defines(like, takes_numbers=True)
    def of_model(code: Code, a: Array, dtype: Datum = NONE, *, shape: Datum = NONE) -> Array:
        extents = _shape(code, shape) if is_given(shape) else storage.shape_of(code, a)
        return make(code, extents, arguments.dtype(dtype, a.kind.element))


_define_pair(np.empty, np.empty_like, _empty)
_define_pair(np.zeros, np.zeros_like, zeros)
_define_pair(np.ones, np.ones_like, _ones)


@defines(np.full, takes_numbers=True)
def _full_of_shape(code: Code, shape: Datum, fill_value: Datum, dtype: Datum = NONE) -> Array:
    value = storage.as_operand(code, fill_value)
    return _full(code, _shape(code, shape), arguments.dtype(dtype, storage.element_of(value)), value)


@defines(np.full_like, takes_numbers=True)
def _full_like(code: Code, a: Array, fill_value: Datum, dtype: Datum = NONE, *, shape: Datum = NONE) -> Array:
    extents = _shape(code, shape) if is_given(shape) else storage.shape_of(code, a)
    return _full(code, extents, arguments.dtype(dtype, a.kind.element), storage.as_operand(code, fill_value))


# Diagonals and triangles


def _above(code: Code, positions: Positions) -> Num:
    """How far an item lies above the main diagonal."""
    return Num(code, positions[-1]) - Num(code, positions[-2])


def identity(code: Code, shape: Shape, element: Element, offset: int = 0) -> Array:
    return storage.filled(code, shape, element, lambda at: _above(code, at) == offset)


@defines(np.eye, takes_numbers=True)
def _eye(code: Code, N: Datum, M: Datum = NONE, k: Datum = NONE, dtype: Datum = NONE) -> Array:
    rows = arguments.integer(code, N, "N")
    shape = rows, arguments.integer(code, M, "M", rows)
    return identity(code, shape, arguments.dtype(dtype, FLOAT64), arguments.integer(code, k, "k"))


@defines(np.identity, takes_numbers=True)
def _identity(code: Code, n: Datum, dtype: Datum = NONE) -> Array:
    return _eye(code, n, dtype=dtype)


@defines(np.diag)
def _diag(code: Code, v: Array, k: Datum = NONE) -> Array:
    if v.kind.ndim == 2:
        return diagonal(code, v, k)
    if v.kind.ndim != 1:
        raise Refusal(f"np.diag takes an array of 1 or 2 dimensions, not {v.kind.ndim}")
    source = storage.fixed(code, v)
    size = storage.shape_of(code, source)[0] + abs(arguments.integer(code, k, "k"))
    square = zeros(code, (size, size), v.kind.element)
    storage.copy_into(code, diagonal(code, square, k, is_writable=True), source)
    return square


def _define_triangle(function: Hashable, is_kept: Callable[[Num, int], Num]) -> None:
    @defines(function)
    def triangle(code: Code, m: Array, k: Datum = NONE) -> Array:
        if m.kind.ndim < 2:
            raise Refusal("a triangle is taken of a matrix", "give the array two dimensions")
        source = storage.fixed(code, m)
        element = m.kind.element
        offset = arguments.integer(code, k, "k")

        def item_at(at: Positions) -> Datum:
            return choose(
                code, is_kept(_above(code, at), offset), source.at(code, at), zero_of(code, element)
            )

        return storage.filled(code, storage.shape_of(code, source), element, item_at)


_define_triangle(np.tril, operator.le)
_define_triangle(np.triu, operator.ge)


# Ranges


@defines(np.arange, takes_numbers=True)
def _arange(code: Code, start: Datum, stop: Datum = NONE, step: Datum = NONE, dtype: Datum = NONE) -> Array:
    if not is_given(stop):
        start, stop = number(code, INT64, 0), start
    bounds = [start, stop, step if is_given(step) else number(code, INT64, 1)]
    kind = INT64 if all(dtypes.is_whole(each.kind.shown) for each in bounds) else FLOAT64
    first, last, pace = (convert(code, bound, kind) for bound in bounds)
    assert isinstance(first, Num) and isinstance(last, Num) and isinstance(pace, Num)
    if kind == INT64:
        distance: float = required_integer(code, last - first, "the length of np.arange")
    else:
        distance = arguments.real(code, last, "stop") - arguments.real(code, first, "start")
    if not (stride := arguments.real(code, pace, "step")) or not math.isfinite(distance / stride):
        raise Refusal(f"np.arange cannot count {distance} in steps of {stride}")
    pace = (first + pace) - first if first.is_float else pace  # as NumPy rounds it
    count = max(math.ceil(distance / stride), 0)
    return storage.filled(
        code,
        (count,),
        arguments.dtype(dtype, kind),
        lambda at: first + Num(code, at[0]).to(kind.stored) * pace,
    )


def _between_arrays(code: Code, start: Datum, stop: Datum, shares: Array, dtype: Datum) -> Array:
    ends = [storage.as_array(code, each) for each in (start, stop)]
    element = dtypes.inexact(dtypes.common([end.kind.element for end in ends]))
    ndim = max(end.kind.ndim for end in ends)
    shares = with_new_axes(code, storage.as_array(code, shares, element), range(1, ndim + 1))
    rest = operate(code, np.subtract, storage.scalar(code, 1, element), shares)
    terms = operate(code, np.multiply, rest, ends[0]), operate(code, np.multiply, shares, ends[1])
    if is_given(dtype) and dtypes.is_whole(element := arguments.dtype(dtype, element)):
        raise Refusal("np.linspace between arrays gives only floats in a kernel", "round the result yourself")
    return storage.as_array(code, operate(code, np.add, *terms), element)


@defines(np.linspace, takes_numbers=True)
def _linspace(
    code: Code, start: Datum, stop: Datum, num: Datum = NONE, endpoint: Datum = NONE, *, dtype: Datum = NONE
) -> Array:
    count = arguments.integer(code, num, "num", 50)
    has_end = arguments.integer(code, endpoint, "endpoint", 1)
    if isinstance(start, Array | Tuple) or isinstance(stop, Array | Tuple):
        return _between_arrays(
            code, start, stop, _linspace(code, written(code, 0), written(code, 1), num, endpoint), dtype
        )
    first, last = convert(code, start, FLOAT64), convert(code, stop, FLOAT64)
    assert isinstance(first, Num) and isinstance(last, Num)
    steps = count - 1 if has_end else count
    step = (last - first) / max(steps, 1)
    typed = {end.kind for end in (start, stop) if not (isinstance(end, Num) and end.is_written)}
    element = arguments.dtype(dtype, FLOAT32 if code.numpy_rules and typed == {FLOAT32} else FLOAT64)

    def item_at(at: Positions) -> Datum:
        position = Num(code, at[0])
        item = where(position == max(steps, 1), last, first + position.to(first.ir.type) * step)
        return apply(code, np.floor, item) if dtypes.is_whole(element) else item

    return storage.filled(code, (count,), element, item_at)


@defines(np.meshgrid)
def _meshgrid(code: Code, *xi: Datum, indexing: Datum = NONE) -> Tuple:
    lines = [storage.fixed(code, items_in_a_row(code, storage.as_array(code, each))) for each in xi]
    order = arguments.text(indexing) if is_given(indexing) else "xy"
    if order not in ("xy", "ij"):
        raise Refusal(f"`indexing` must be 'xy' or 'ij', not {indexing.kind}")
    axes = list(range(len(lines)))
    if order == "xy":
        axes[:2] = reversed(axes[:2])
    shape = tuple(storage.shape_of(code, lines[axis])[0] for axis in axes)
    grids = []
    for line, own in zip(lines, axes, strict=True):
        spread = with_new_axes(code, line, [axis for axis in axes if axis != own])
        grids.append(_full(code, shape, line.kind.element, spread))
    return Tuple(grids)
