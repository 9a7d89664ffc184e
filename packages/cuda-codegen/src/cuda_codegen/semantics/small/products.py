"""Products of vectors and matrices. The axis that is summed over may have any length."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, each_position, fold_positions
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.assignment import assign
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Static, convert, zero_of
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.maths.ufunc_loops import find_loop
from cuda_codegen.semantics.numbers import INT64, Complex, Num
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.small import dtypes, shapes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.elementwise import operate
from cuda_codegen.semantics.small.fitting import settled
from cuda_codegen.semantics.small.reductions import whole
from cuda_codegen.semantics.small.storage import FIRST, Positions
from cuda_codegen.semantics.small.views import diagonal, items_in_a_row, swapped, with_new_axes

_Rows = Callable[[Positions], tuple[Positions, Positions]]
_CROSSED = (1, 2), (2, 0), (0, 1)


def _element(a: Array, b: Array) -> Element:
    return dtypes.common([a.kind.element, b.kind.element])


def _aligned(code: Code, a: Array, b: Array) -> tuple[Array, Array]:
    """With one length for the last axes of both. The launch is asked for it only beside a small array."""
    if not (a.kind.ndim and b.kind.ndim):
        raise Refusal("this product needs arrays, not numbers", "multiply by a number with `*`")
    first, second = a.shape[-1], b.shape[-1]
    if a.kind.is_small or b.kind.is_small:
        first, second = settled(code, first), settled(code, second)
    lengths = [storage.known_length(first), storage.known_length(second)]
    if None not in lengths and first is not second:
        raise Refusal(
            f"the product sums over axes of different lengths, {lengths[0]} and {lengths[1]}",
            "transpose an operand, or slice it",
        )
    differ = Num(code, first) != Num(code, second)
    fail_if(code, differ.ir, ValueError, "the product sums over axes of different lengths")
    length = first if lengths[1] is None else second
    return storage.with_shape(code, a, [*a.shape[:-1], length]), storage.with_shape(
        code, b, [*b.shape[:-1], length]
    )


def _sums_of_products(
    code: Code, shape: shapes.Shape, a: Array, b: Array, rows: _Rows, conjugates: bool = False
) -> Datum:
    """Along the last axes. `rows` gives the positions on the others, for each item of the result."""
    element = dtypes.computed_in(_element(a, b))
    multiply, add = (find_loop(ufunc, [element, element]) for ufunc in (np.multiply, np.add))
    zero = zero_of(code, element)

    def step(at: Positions, along: Positions, total: Sequence[Datum]) -> Sequence[Datum]:
        here, there = rows(at)
        first, second = a.at(code, [*here, *along]), b.at(code, [*there, *along])
        if conjugates and isinstance(first, Complex):
            first = first.conjugate()
        return add.apply(code, [*total, *multiply.apply(code, [first, second])])

    def item_at(at: Positions) -> Datum:
        return fold_positions(code, a.shape[-1:], [zero], functools.partial(step, at))[0]

    if not shape or storage.known_length(a.shape[-1]) is not None:
        return storage.computed(code, shape, _element(a, b), item_at)
    # A loop of unknown length stays a loop, so all items share one.
    totals = storage.filled(code, shape, element, lambda at: zero)

    def add_to_all(along: Positions) -> None:
        each_position(
            code, totals.shape, lambda at: totals.write(code, at, *step(at, along, [totals.at(code, at)]))
        )

    each_position(code, a.shape[-1:], add_to_all)
    return storage.as_array(code, totals, _element(a, b))


def _outer_shape(code: Code, array: Array) -> shapes.Shape:
    return tuple(storage.length_of(code, extent) for extent in array.shape[:-1])


def _inner(code: Code, a: Array, b: Array) -> Datum:
    """Each row of one with each row of the other."""
    a, b = _aligned(code, a, b)
    first, second = _outer_shape(code, a), _outer_shape(code, b)
    return _sums_of_products(code, first + second, a, b, lambda at: (at[: len(first)], at[len(first) :]))


def _row_by_row(code: Code, a: Array, b: Array, conjugates: bool) -> Datum:
    """The other axes are broadcast."""
    a, b = _aligned(code, a, b)
    first, second = _outer_shape(code, a), _outer_shape(code, b)

    def within(shape: shapes.Shape, at: Positions) -> Positions:
        own = at[len(at) - len(shape) :]
        return [FIRST if extent == 1 else position for extent, position in zip(shape, own, strict=True)]

    shape = shapes.broadcast([first, second])
    return _sums_of_products(
        code, shape, a, b, lambda at: (within(first, at), within(second, at)), conjugates
    )


def _columns(code: Code, array: Array) -> Array:
    return swapped(code, array, -2, -1) if array.kind.ndim > 1 else array


def _given_to(code: Code, out: Datum, result: Datum) -> Datum:
    if not is_given(out):
        return result
    if not (isinstance(out, Array) and assign(code, out, result)):
        raise Refusal(f"the result cannot be written to {out.kind}")
    return out


@defines(operator.matmul, np.matmul, np.linalg.matmul)
def matmul(code: Code, x1: Array, x2: Array, out: Datum = NONE) -> Datum:
    if min(x1.kind.ndim, x2.kind.ndim) < 2:
        return _given_to(code, out, _inner(code, x1, _columns(code, x2)))
    rows = with_new_axes(code, x1, [x1.kind.ndim - 1])
    columns = with_new_axes(code, _columns(code, x2), [x2.kind.ndim - 2])
    return _given_to(code, out, _row_by_row(code, rows, columns, conjugates=False))


@defines(operator.imatmul)
def _matmul_in_place(code: Code, a: Array, b: Array) -> Datum:
    dtypes.require_same_kind("matmul", _element(a, b), a.kind.element)
    return matmul(code, a, b, out=a)


@defines(np.dot, "dot")
def _dot(code: Code, a: Array, b: Array, out: Datum = NONE) -> Datum:
    if not (a.kind.ndim and b.kind.ndim):
        return _given_to(code, out, operate(code, np.multiply, a, b))
    return _given_to(code, out, _inner(code, a, _columns(code, b)))


@defines(np.inner)
def _inner_product(code: Code, a: Array, b: Array) -> Datum:
    return _inner(code, a, b) if a.kind.ndim and b.kind.ndim else operate(code, np.multiply, a, b)


@defines(np.vecdot, np.linalg.vecdot)
def _vecdot(code: Code, x1: Array, x2: Array) -> Datum:
    return _row_by_row(code, x1, x2, conjugates=True)


@defines(np.vdot)
def _vdot(code: Code, a: Array, b: Array) -> Datum:
    return _vecdot(code, items_in_a_row(code, a), items_in_a_row(code, b))


@defines(np.outer, np.linalg.outer)
def _outer(code: Code, a: Array, b: Array) -> Datum:
    return operate(
        code, np.multiply, with_new_axes(code, items_in_a_row(code, a), [1]), items_in_a_row(code, b)
    )


@defines(np.ufunc.outer)
def _outer_of_ufunc(code: Code, ufunc: Static, a: Array, b: Array) -> Datum:
    spread = with_new_axes(code, a, range(a.kind.ndim, a.kind.ndim + b.kind.ndim))
    return operate(code, cast(np.ufunc, ufunc.value), spread, b)


@defines(np.cross, np.linalg.cross)
def _cross(code: Code, a: Array, b: Array) -> Datum:
    a, b, element = storage.fixed(code, a), storage.fixed(code, b), _element(a, b)
    first, second = storage.shape_of(code, a), storage.shape_of(code, b)
    if not {first[-1:], second[-1:]} <= {(2,), (3,)}:
        raise Refusal(f"np.cross takes vectors of 2 or 3 items, not arrays of shapes {first} and {second}")
    of = functools.partial(operate, code)

    def components(array: Array, count: int) -> list[Datum]:
        others = range(array.kind.ndim - 1)
        given = [storage.part(code, array, others, storage.values([axis])) for axis in range(count)]
        found: list[Datum] = [storage.as_array(code, each, element) for each in given]
        return [*found, zero_of(code, element)]

    u, v = components(a, first[-1]), components(b, second[-1])
    x, y, z = (of(np.subtract, of(np.multiply, u[j], v[k]), of(np.multiply, u[k], v[j])) for j, k in _CROSSED)
    if first[-1] == second[-1] == 2:
        return z
    found = storage.new(code, (*shapes.broadcast([first[:-1], second[:-1]]), 3), element)
    for axis, component in enumerate((x, y, z)):
        assign(code, storage.part(code, found, range(found.kind.ndim - 1), storage.values([axis])), component)
    return found


@defines(np.trace, "trace")
def _trace(code: Code, a: Array, offset: Datum = NONE) -> Datum:
    items = diagonal(code, a, offset)
    shape, element = _outer_shape(code, items), dtypes.of_sum(a.kind.element)
    if a.kind.is_small or code.numpy_rules or shape:
        return storage.computed(
            code, shape, element, lambda at: whole(code, "sum", storage.subarray(code, items, at))
        )

    def add(positions: list[Value], total: Sequence[Datum]) -> Sequence[Datum]:
        return [apply(code, operator.add, total[0], items.at(code, positions))]

    # Numba adds the items to an int64 zero, so it widens float32.
    start = apply(code, operator.add, zero_of(code, INT64), zero_of(code, a.kind.element))
    return fold_positions(code, items.shape, [convert(code, start, start.kind.shown)], add)[0]


@defines(np.polyval)
def _polyval(code: Code, p: Array, x: Datum) -> Datum:
    if p.kind.ndim != 1:
        raise Refusal("the coefficients of a polynomial lie on one axis")
    points = storage.as_operand(code, x)
    total = operate(code, np.multiply, zero_of(code, p.kind.element), points)
    for coefficient in storage.items_of(code, p):
        total = operate(code, np.add, operate(code, np.multiply, total, points), coefficient)
    return total
