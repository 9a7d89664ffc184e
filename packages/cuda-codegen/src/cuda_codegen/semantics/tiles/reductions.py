"""Reductions along axes, and running totals. The order of their additions depends on the block's size."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.narrow_floats.float8 import Float8Kind
from cuda_codegen.semantics.numbers import BOOL, INT64, Integer, Num, written
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.small import arguments, dtypes
from cuda_codegen.semantics.tiles.data import (
    Tile,
    by_position,
    converted,
    defines,
    mapped,
    new_tile,
    picked,
    without_axes,
)
from cuda_codegen.semantics.tiles.views import reshaped


def _combiner(name: str, element: Element) -> str:
    """Its name in transforms/tiles/reductions.py."""
    if not dtypes.is_whole(element):
        return f"f{name}"
    if name in ("add", "mul"):
        return name
    return f"{'s' if isinstance(element, Integer) and element.signed else 'u'}{name}"


def _reduced(code: Code, name: str, a: Tile, axes: Sequence[int]) -> Tile:
    """The axes stay, with one item each, and 16-bit floats come out as float32."""
    if isinstance(a.element, Float8Kind):
        raise Refusal(f"a tile of {a.element} cannot be reduced", "convert it with `.astype(np.float32)`")
    a = converted(code, a, dtypes.computed_in(a.element))
    shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(a.shape))
    return new_tile(code, f"reduce.{_combiner(name, a.element)}", a.element, shape, [a.ir])


def _finished(code: Code, a: Tile, element: Element, axes: Sequence[int], keepdims: Datum) -> Datum:
    a = converted(code, a, element)
    return a if arguments.integer(code, keepdims, "keepdims") else without_axes(code, a, axes)


def _define_extreme(name: str, *keys: Hashable, element: Element | None = None) -> None:
    @defines(*keys)
    def extreme(code: Code, a: Tile, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
        axes = arguments.axes(code, axis, a.ndim)
        items = converted(code, a, element or a.element)
        return _finished(code, _reduced(code, name, items, axes), items.element, axes, keepdims)


def _define_total(name: str, *keys: Hashable) -> None:
    @defines(*keys)
    def total(
        code: Code, a: Tile, axis: Datum = NONE, dtype: Datum = NONE, *, keepdims: Datum = NONE
    ) -> Datum:
        axes = arguments.axes(code, axis, a.ndim)
        element = arguments.dtype(dtype, dtypes.of_sum(a.element))
        combiner = {"add": "max", "mul": "min"}[name] if element == BOOL else name
        found = _reduced(code, combiner, converted(code, a, element), axes)
        return _finished(code, found, element, axes, keepdims)


def _average(code: Code, a: Tile, axes: Sequence[int], lost: int = 0) -> Tile:
    total = _reduced(code, "add", a, axes)
    count = max(math.prod(a.shape[axis] for axis in axes) - lost, 0)
    divisor = convert(code, written(code, count), total.element)
    return mapped(code, [total], lambda items: apply(code, np.divide, items[0], divisor))


@defines(np.mean, "mean")
def _mean(code: Code, a: Tile, axis: Datum = NONE, dtype: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
    axes = arguments.axes(code, axis, a.ndim)
    element = arguments.dtype(dtype, dtypes.inexact(a.element))
    return _finished(code, _average(code, converted(code, a, element), axes), element, axes, keepdims)


def _define_spread(name: str) -> None:
    @defines(name, getattr(np, name))
    def spread(
        code: Code,
        a: Tile,
        axis: Datum = NONE,
        dtype: Datum = NONE,
        *,
        ddof: Datum = NONE,
        keepdims: Datum = NONE,
    ) -> Datum:
        axes = arguments.axes(code, axis, a.ndim)
        element = arguments.dtype(dtype, dtypes.inexact(a.element))
        items = converted(code, a, dtypes.computed_in(element))
        squares = mapped(
            code,
            [items, _average(code, items, axes)],
            lambda pair: apply(code, np.square, apply(code, np.subtract, *pair)),
        )
        found = _average(code, squares, axes, arguments.integer(code, ddof, "ddof"))
        if name == "std":
            found = mapped(code, [found], lambda items: apply(code, np.sqrt, *items))
        return _finished(code, found, element, axes, keepdims)


def _define_search(name: str) -> None:
    @defines(f"arg{name}", getattr(np, f"arg{name}"))
    def search(code: Code, a: Tile, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
        """The first position that holds the extreme, or a NaN."""
        axes = arguments.axes(code, axis, a.ndim)
        items = converted(code, a, dtypes.computed_in(a.element))

        def rank(at: list[Num]) -> Num:
            found = at[axes[0]]
            for each in axes[1:]:
                found = found * a.shape[each] + at[each]
            return found

        def candidate(triple: Sequence[Datum]) -> Datum:
            item, best, position = triple
            is_nan = apply(code, np.not_equal, item, item)
            is_best = apply(code, np.logical_or, apply(code, np.equal, item, best), is_nan)
            return apply(code, np.where, is_best, position, convert(code, written(code, a.size), INT64))

        operands = [items, _reduced(code, name, items, axes), by_position(code, a.shape, INT64, rank)]
        return _finished(
            code, _reduced(code, "min", mapped(code, operands, candidate), axes), INT64, axes, keepdims
        )


@defines(np.count_nonzero)
def _count_nonzero(code: Code, a: Tile, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
    axes = arguments.axes(code, axis, a.ndim)
    ones = converted(code, converted(code, a, BOOL), INT64)
    return _finished(code, _reduced(code, "add", ones, axes), INT64, axes, keepdims)


def _with_earlier(code: Code, ufunc: np.ufunc, a: Tile, axis: int, distance: int) -> Tile:
    """Combines each item with the one `distance` before it."""
    neutral = convert(code, written(code, ufunc.identity), a.element)

    def item(at: list[Num]) -> Datum:
        earlier = picked(code, a, [*at[:axis], at[axis] - distance, *at[axis + 1 :]])
        earlier = apply(code, np.where, at[axis] >= distance, earlier, neutral)
        return apply(code, ufunc, earlier, picked(code, a, at))

    return by_position(code, a.shape, a.element, item)


def _define_running(name: str, ufunc: np.ufunc) -> None:
    @defines(name, getattr(np, name))
    def running(code: Code, a: Tile, axis: Datum = NONE, dtype: Datum = NONE) -> Tile:
        element = arguments.dtype(dtype, dtypes.of_sum(a.element))
        totals = converted(code, converted(code, a, element), dtypes.computed_in(element))
        totals = totals if arguments.is_given(axis) else reshaped(code, totals, (a.size,))
        along = arguments.axis(code, axis, totals.ndim)
        for step in range((totals.shape[along] - 1).bit_length()):
            totals = _with_earlier(code, ufunc, totals, along, 2**step)
        return converted(code, totals, element)


_define_extreme("max", "max", np.max, np.amax)
_define_extreme("min", "min", np.min, np.amin)
_define_extreme("max", "any", np.any, element=BOOL)
_define_extreme("min", "all", np.all, element=BOOL)
_define_total("add", "sum", np.sum)
_define_total("mul", "prod", np.prod)
_define_spread("var")
_define_spread("std")
_define_search("max")
_define_search("min")
_define_running("cumsum", np.add)
_define_running("cumprod", np.multiply)
