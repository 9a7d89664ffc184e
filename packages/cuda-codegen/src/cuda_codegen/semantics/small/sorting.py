"""Sorting, with NaN last. A short row goes through a network, in registers, and any other through a heap."""

import functools
import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from cuda_codegen.semantics.arrays import Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, convert
from cuda_codegen.semantics.numbers import FLOAT64, INT32, INT64, Num, number
from cuda_codegen.semantics.registry import apply, intrinsic
from cuda_codegen.semantics.sequences import choose
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import LAST_AXIS, defines, is_given
from cuda_codegen.semantics.small.fitting import settled
from cuda_codegen.semantics.small.reductions import along
from cuda_codegen.semantics.small.views import flattened

LONGEST_NETWORK = 32


def _holds(code: Code, ufunc: np.ufunc, *items: Datum) -> Num:
    return cast(Num, apply(code, ufunc, *items))


def _is_less(code: Code, a: Datum, b: Datum) -> Num:
    return _holds(code, np.less, a, b) | (_holds(code, np.isnan, b) & ~_holds(code, np.isnan, a))


def _is_earlier(code: Code, key: Datum, index: Datum, other_key: Datum, other_index: Datum) -> Num:
    """Equal keys keep their order."""
    is_first = _holds(code, np.less, index, other_index)
    return _is_less(code, key, other_key) | (is_first & ~_is_less(code, other_key, key))


@intrinsic
def goes_before(code: Code, a: Datum, b: Datum, keys: Datum) -> Num:
    """With keys, the items are positions in them."""
    if not isinstance(keys, Array):
        return _is_less(code, a, b)
    return _is_earlier(code, keys.at(code, a.parts()), a, keys.at(code, b.parts()), b)


def heap_sort(items: np.ndarray, keys: np.ndarray | None) -> None:
    """In the kernel language. The first turns build the heap, and each later one takes its top."""
    count = len(items)
    for turn in range(count + count // 2 - 1, 0, -1):
        parent, end = max(turn - count, 0), min(turn, count)
        if turn < count:
            items[0], items[turn] = items[turn], items[0]
        while 2 * parent + 1 < end:
            child = 2 * parent + 1
            if child + 1 < end and goes_before(items[child], items[child + 1], keys):
                child += 1
            if not goes_before(items[parent], items[child], keys):
                break
            items[parent], items[child] = items[child], items[parent]
            parent = child


def network(count: int) -> Iterator[tuple[int, int]]:
    """The pairs of positions to put in order, by Batcher's merge exchange."""
    top = 1 << max(count - 1, 1).bit_length() - 1
    bit = top
    while bit:
        limit, wanted, distance = top, 0, bit
        while distance:
            yield from ((low, low + distance) for low in range(count - distance) if low & bit == wanted)
            distance, limit, wanted = limit - bit, limit // 2, bit
        bit //= 2


def _exchange(code: Code, items: list[Datum], low: int, high: int, is_swapped: Num) -> None:
    first, second = items[low], items[high]
    items[low], items[high] = choose(code, is_swapped, second, first), choose(code, is_swapped, first, second)


def _short_length(lane: Array) -> int | None:
    length = storage.known_length(lane.shape[0])
    return length if length is not None and length <= LONGEST_NETWORK else None


def _write(code: Code, lane: Array, items: list[Datum]) -> None:
    for position, item in enumerate(items):
        lane.write(code, storage.values([position]), item)


def sort_lane(code: Code, lane: Array) -> None:
    if (length := _short_length(lane)) is None:
        code.run(heap_sort, lane, NONE)
        return
    items = storage.items_of(code, lane)
    for low, high in network(length):
        is_swapped = _holds(code, np.less, items[high], items[low]) | _holds(code, np.isnan, items[low])
        _exchange(code, items, low, high, is_swapped)
    _write(code, lane, items)


def _order_lane(code: Code, order: Array, lane: Array) -> None:
    if (length := _short_length(lane)) is None:
        each_position(code, order.shape, lambda at: order.write(code, at, Num(code, at[0])))
        code.run(heap_sort, order, lane)
        return
    keys = storage.items_of(code, lane)
    places: list[Datum] = [number(code, INT32, position) for position in range(length)]
    for low, high in network(length):
        is_swapped = _is_earlier(code, keys[high], places[high], keys[low], places[low])
        _exchange(code, keys, low, high, is_swapped)
        _exchange(code, places, low, high, is_swapped)
    _write(code, order, places)


def _require_numbers(array: Array) -> None:
    if not dtypes.is_number(array.kind.element):
        raise Refusal(f"an array of {array.kind.element} cannot be sorted", "take np.argsort of one field")


@defines("sort")
def _sort_in_place(
    code: Code, a: Array, axis: Datum = NONE, kind: Datum = NONE, *, stable: Datum = NONE
) -> Datum:
    _require_numbers(a)
    a.require_writable()
    if a.kind.is_small:
        a = storage.with_shape(code, a, [settled(code, extent) for extent in a.shape])
    storage.each_lane(
        code, [a], arguments.axis(code, axis, a.kind.ndim, -1), functools.partial(sort_lane, code)
    )
    return NONE


@defines(np.sort)
def _sort(
    code: Code, a: Array, axis: Datum = LAST_AXIS, kind: Datum = NONE, *, stable: Datum = NONE
) -> Array:
    is_default = axis is LAST_AXIS
    copy = storage.copy_of(code, a) if is_default or is_given(axis) else flattened(code, a)
    _sort_in_place(code, copy, NONE if is_default else axis)
    return copy


@defines(np.argsort, "argsort")
def _argsort(
    code: Code, a: Array, axis: Datum = LAST_AXIS, kind: Datum = NONE, *, stable: Datum = NONE
) -> Array:
    _require_numbers(a)
    is_default = axis is LAST_AXIS
    keys = storage.fixed(code, a) if is_default or is_given(axis) else flattened(code, a)
    order = storage.new(code, storage.shape_of(code, keys), INT64)
    lanes = arguments.axis(code, NONE if is_default else axis, keys.kind.ndim, -1)
    storage.each_lane(code, [order, keys], lanes, functools.partial(_order_lane, code))
    return order


def _middle(code: Code, array: Array) -> Datum:
    items, element = flattened(code, array), dtypes.inexact(array.kind.element)
    (count,) = storage.shape_of(code, items)
    if not count:
        return convert(code, number(code, FLOAT64, math.nan), element)
    sort_lane(code, items)
    low, high, last = (
        convert(code, items.at(code, storage.values([at])), element)
        for at in ((count - 1) // 2, count // 2, count - 1)
    )
    middle = (
        low
        if count % 2
        else apply(code, np.divide, apply(code, np.add, low, high), storage.scalar(code, 2, element))
    )
    return (
        middle
        if dtypes.is_whole(array.kind.element)
        else choose(code, _holds(code, np.isnan, last), last, middle)
    )


@defines(np.median)
def _median(code: Code, a: Array, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
    _require_numbers(a)
    return along(code, a, axis, keepdims, functools.partial(_middle, code))
