"""Slices, and the views that an index of integers, slices, `...` and None gives."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cuda_codegen.ir.types import I64, Layout, Type
from cuda_codegen.ir.values import IntConstant, Value, integer
from cuda_codegen.semantics.arrays import Array, as_index, check_bounds, position_of
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.windows import WindowLength
from cuda_codegen.semantics.containers.allocation import has_small_arrays, refuse_to_allocate
from cuda_codegen.semantics.data import NONE, Datum, Kind, Static, Tuple
from cuda_codegen.semantics.numbers import INT64, Num, number, where
from cuda_codegen.semantics.registry import builtin

ELLIPSIS = Static(...)
_LEAST, _MOST = I64.limits
_LEFT_OUT = integer(I64, _LEAST), integer(I64, _MOST)


@dataclass(frozen=True)
class SliceKind(Kind):
    has_step: bool

    def __str__(self) -> str:
        return "slice<a:b:c>" if self.has_step else "slice<a:b>"

    def part_types(self) -> Sequence[Type]:
        return (I64,) * 3

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Slice":
        start, stop, step = (Num(code, next(parts)) for _ in range(3))
        return Slice(start, stop, step, self.has_step)


class Span(NamedTuple):
    """The positions that a slice takes of one axis. If there are none, `first` means nothing."""

    first: Num
    length: Num
    step: Num


def _at_least(value: Num, least: Num | int) -> Num:
    return where(value < least, least, value)


def _at_most(value: Num, most: Num) -> Num:
    return most if value.ir is integer(I64, _MOST) else where(value > most, most, value)


@dataclass(frozen=True, eq=False)
class Slice(Datum):
    """A bound that was left out is the farthest int64. `written` is there if all bounds are constants."""

    start: Num
    stop: Num
    step: Num
    has_step: bool
    written: slice | None = None

    @property
    def kind(self) -> SliceKind:
        return SliceKind(self.has_step)

    def parts(self) -> Sequence[Value]:
        return self.start.ir, self.stop.ir, self.step.ir

    def cut_from_both_ends(self) -> int | None:
        """How many items a slice such as `1:` or `1:-1` leaves out."""
        match self.start.ir, self.stop.ir:
            case IntConstant(start), IntConstant(stop) if 0 <= start < 2**32 and -(2**32) < stop < 0:
                return start - stop
            case IntConstant(start), IntConstant(stop) if start >= 0 and stop == _MOST:
                return start
        return None

    def span(self, code: Code, extent: Num) -> Span:
        def wrapped(bound: Num, least: Num | int) -> Num:
            return where(bound < 0, _at_least(bound + extent, least), bound)

        if not self.has_step:
            if (cut := self.cut_from_both_ends()) is not None:  # so that equal lengths look equal
                return Span(self.start, _at_least(extent - cut, 0), extent.like(1))
            start, stop = wrapped(self.start, 0), _at_most(wrapped(self.stop, 0), extent)
            return Span(start, _at_least(stop - start, 0), extent.like(1))
        code.raise_if(self.step.is_zero.ir, ValueError, "slice step cannot be zero")
        down = self.step < 0
        least = Num(code, code.cast("sext", down.ir, I64))
        start, stop = (_at_most(wrapped(end, least), extent + least) for end in (self.start, self.stop))
        distance = _at_least(where(down, start - stop, stop - start), 0)
        pace = where(down, -self.step, self.step)
        return Span(start, (distance + (pace - 1)).to(I64, signed=False) // pace, self.step)


@builtin(slice, numba_has_it=True)
def _slice(code: Code, first: Datum, second: Datum | None = None, third: Datum | None = None) -> Slice | None:
    given = [NONE, first, NONE] if second is None else [first, second, NONE if third is None else third]
    bounds: list[Num | None] = []
    for bound in given:
        index = as_index(bound)
        if index is None and bound.kind != NONE:
            return None
        bounds.append(None if index is None else index.to(I64))
    start, stop, step = bounds
    if step is None:
        step = number(code, INT64, 1)
    if start is None:
        start = where(step < 0, step.like(_MOST), 0)
    if stop is None:
        stop = where(step < 0, step.like(_LEAST), _MOST)
    constants = [bound.known if isinstance(bound, Num) else None for bound in given]
    is_constant = all(
        value is not None or bound.kind == NONE for value, bound in zip(constants, given, strict=True)
    )
    return Slice(start, stop, step, third is not None, slice(*constants) if is_constant else None)


Selector = Num | Slice | Static  # a position, a slice, `...` for one whole axis, or None for a new axis


def index_items(given: Datum) -> Sequence[Datum]:
    """A list is one item, which stands for an array."""
    return given.items if isinstance(given, Tuple) and given.named is not list else [given]


def _selectors(given: Datum, ndim: int) -> list[Selector] | None:
    """One for each axis, and the Nones among them. None for an index of another sort."""
    found: list[Selector] = []
    for item in index_items(given):
        if isinstance(item, Slice) or (isinstance(item, Static) and item in (NONE, ELLIPSIS)):
            found.append(item)
        elif (index := as_index(item)) is not None:
            found.append(index)
        else:
            return None
    left_out = ndim - sum(not isinstance(item, Static) for item in found)
    dots = [at for at, item in enumerate(found) if item.kind == ELLIPSIS]
    if left_out < 0 or len(dots) > 1:
        return None
    at = dots[0] if dots else len(found)
    return [*found[:at], *[ELLIPSIS] * left_out, *found[at + 1 :]]


def _layout(layout: Layout, axes: Sequence[Selector]) -> Layout:
    """A view stays contiguous if only its outermost axis is cut, and with no step."""
    kept = list(axes[::-1] if layout == "F" else axes)
    while kept and isinstance(kept[0], Num):
        del kept[0]
    if kept and kept[0].kind == SliceKind(has_step=True):
        return "A"
    return layout if all(axis.kind == ELLIPSIS for axis in kept[1:]) else "A"


def _as_window(code: Code, given: Slice, length: Num, is_of_small_array: bool) -> Value:
    """The same length, which also tells what it is if the array's end does not cut the slice short."""
    step = given.step.ir
    is_given = [end.ir not in _LEFT_OUT for end in (given.start, given.stop)]
    if isinstance(length.ir, IntConstant) or not isinstance(step, IntConstant) or not any(is_given):
        return length.ir
    if not given.has_step and given.cut_from_both_ends() is not None:
        return length.ir
    end_of_array = length.like(0 if step.value > 0 else -1)
    start, stop = (end if end.ir not in _LEFT_OUT else end_of_array for end in (given.start, given.stop))
    match start.ir, stop.ir:
        case IntConstant(), IntConstant() if is_of_small_array:
            return length.ir
        case IntConstant(first), IntConstant(last) if all(is_given) and (first < 0) != (last < 0):
            return length.ir
    distance = stop - start if step.value > 0 else start - stop
    return code.append(
        WindowLength(code.block, length.ir, distance.ir, abs(step.value), least=0 if all(is_given) else 1)
    )


def view_of(code: Code, array: Array, given: Datum) -> Array | None:
    """None for an index of another sort. Integers on all axes give an array of no dimensions."""
    selectors = _selectors(given, array.kind.ndim)
    if selectors is None:
        return None
    axes = [selector for selector in selectors if selector.kind != NONE]
    check_bounds(code, [axis if isinstance(axis, Num) else None for axis in axes], array.shape)
    sizes = zip(array.shape, array.strides(code), strict=True)
    positions: list[Value] = []
    shape: list[Value] = []
    strides: list[Value] = []
    for selector in selectors:
        if selector.kind == NONE:
            shape.append(integer(I64, 1))
            strides.append(integer(I64, 0))
            continue
        extent, stride = next(sizes)
        if isinstance(selector, Num):
            positions.append(position_of(selector, extent))
        elif isinstance(selector, Slice):
            span = selector.span(code, Num(code, extent))
            positions.append(span.first.ir)
            shape.append(_as_window(code, selector, span.length, array.kind.is_small))
            strides.append(code.arithmetic("mul", stride, span.step.ir))
        else:
            positions.append(integer(I64, 0))
            shape.append(extent)
            strides.append(stride)
    kind = replace(array.kind, ndim=len(shape), layout=_layout(array.kind.layout, axes))
    return Array(code, kind, array.address(code, positions), shape, strides)


@builtin(operator.getitem)
def _getitem(code: Code, array: Array, given: Datum) -> Datum | None:
    for item in given.items if isinstance(given, Tuple) else [given]:
        if isinstance(item, Array) and item.kind.ndim and not has_small_arrays(code):
            refuse_to_allocate("indexing with an array")
    view = view_of(code, array, given)
    return view if view is None or view.kind.ndim else view.at(code, [])
