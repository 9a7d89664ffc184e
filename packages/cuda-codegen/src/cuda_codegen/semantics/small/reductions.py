"""Reductions along axes, and running totals. The axes that are reduced may have any length."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import cast

import numpy as np

from cuda_codegen.ir.ops import Block
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, fold_positions
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Static, convert
from cuda_codegen.semantics.device.gradients import flat_at_zero
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import FLOAT32, Num, where, written
from cuda_codegen.semantics.registry import Method, apply
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import FIRST_AXIS, defines, is_given
from cuda_codegen.semantics.small.elementwise import operate
from cuda_codegen.semantics.small.views import items_in_a_row, sliced, with_new_axes

Reduce = Callable[[Array], Datum]


def along(code: Code, array: Array, axis: Datum, keepdims: Datum, reduce: Reduce) -> Datum:
    """Applies the reduction of a whole array to each view along these axes."""
    reduced = sorted(arguments.axes(code, axis, array.kind.ndim))
    kept = [each for each in range(array.kind.ndim) if each not in reduced]
    if kept:
        shape = tuple(storage.length_of(code, array.shape[each]) for each in kept)
        with code.inside(Block()):  # this only finds the dtype
            element = storage.element_of(
                reduce(storage.part(code, array, reduced, [storage.FIRST] * len(kept)))
            )
        found: Datum = storage.filled(
            code, shape, element, lambda at: reduce(storage.part(code, array, reduced, at))
        )
    else:
        found = reduce(array)
    if arguments.integer(code, keepdims, "keepdims"):
        return with_new_axes(code, storage.as_array(code, found), reduced)
    return found


def whole(code: Code, name: str, array: Array) -> Datum:
    """containers/reductions.py has these, but for the floats of 16 bits."""
    element = array.kind.element
    if not dtypes.is_number(element):
        raise Refusal(f"{name}() needs an array of numbers, not of {element}")
    if not isinstance(element, HalfKind):
        return apply(code, Method(Array, name), array)
    found = apply(code, Method(Array, name), storage.copy_of(code, array, FLOAT32))
    return found if dtypes.is_whole(found.kind) else convert(code, found, element)


def _in_dtype(code: Code, name: str, dtype: Datum, array: Array) -> Datum:
    if not is_given(dtype):
        return whole(code, name, array)
    element = arguments.dtype(dtype, array.kind.element)
    return storage.converted(code, whole(code, name, storage.as_array(code, array, element)), element)


def _define_plain(name: str, *functions: Hashable) -> None:
    @defines(name, *functions, takes_numbers=True)
    def reduction(code: Code, a: Array, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
        return along(code, a, axis, keepdims, functools.partial(whole, code, name))


def _masked(code: Code, a: Array, mask: Datum, others: Datum) -> Array:
    """With `others` in place of the items that `where=` leaves out."""
    filler = storage.converted(code, others, a.kind.element)
    return storage.as_array(code, apply(code, np.where, mask, a, filler)) if is_given(mask) else a


def _define_extreme(name: str, ufunc: np.ufunc) -> None:
    @defines(name, getattr(np, name), getattr(np, f"a{name}"), takes_numbers=True)
    def extreme(
        code: Code,
        a: Array,
        axis: Datum = NONE,
        *,
        keepdims: Datum = NONE,
        initial: Datum = NONE,
        where: Datum = NONE,
    ) -> Datum:
        reduce = functools.partial(whole, code, name)
        if not is_given(initial):
            if is_given(where):
                raise Refusal(f"{name}() needs `initial` beside `where`")
            return along(code, a, axis, keepdims, reduce)
        found = along(code, _masked(code, a, where, initial), axis, keepdims, reduce)
        return operate(code, ufunc, found, storage.converted(code, initial, a.kind.element))


def _define_total(name: str, identity: int) -> None:
    @defines(name, getattr(np, name), takes_numbers=True)
    def total(
        code: Code,
        a: Array,
        axis: Datum = NONE,
        dtype: Datum = NONE,
        *,
        keepdims: Datum = NONE,
        where: Datum = NONE,
    ) -> Datum:
        reduce = functools.partial(_in_dtype, code, name, dtype)
        if not is_given(where):
            return along(code, a, axis, keepdims, reduce)
        found = along(code, _masked(code, a, where, written(code, identity)), axis, keepdims, reduce)
        if name != "mean":
            return found
        ones = storage.as_array(code, apply(code, np.ones_like, a))
        share = along(code, _masked(code, ones, where, written(code, 0)), axis, keepdims, reduce)
        return operate(code, np.divide, found, share)


def _define_spread(name: str) -> None:
    @defines(name, getattr(np, name))
    def spread(
        code: Code,
        a: Array,
        axis: Datum = NONE,
        dtype: Datum = NONE,
        *,
        ddof: Datum = NONE,
        keepdims: Datum = NONE,
    ) -> Datum:
        def corrected(view: Array) -> Datum:
            variance, size = _in_dtype(code, "var", dtype, view), Num(code, view.size(code))
            element = dtypes.computed_in(storage.element_of(variance))
            count, lost = (convert(code, each, element) for each in (size, ddof))
            assert isinstance(count, Num) and isinstance(lost, Num)
            scale = count / where(count < lost, 0, count - lost)
            found = apply(code, operator.mul, convert(code, variance, element), scale)
            if name == "std":
                found = flat_at_zero(code, cast(Num, apply(code, np.sqrt, found)))
            return convert(code, found, variance.kind)

        reduce = corrected if is_given(ddof) else functools.partial(_in_dtype, code, name, dtype)
        return along(code, a, axis, keepdims, reduce)


_define_extreme("min", np.minimum)
_define_extreme("max", np.maximum)
for _name in ("argmin", "argmax", "any", "all"):
    _define_plain(_name, getattr(np, _name))
for _name, _identity in (("sum", 0), ("prod", 1), ("mean", 0)):
    _define_total(_name, _identity)
for _name in ("var", "std"):
    _define_spread(_name)


@defines(np.count_nonzero)
def _count_nonzero(code: Code, a: Array, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
    return along(code, a, axis, keepdims, functools.partial(apply, code, np.count_nonzero))


@defines(np.ptp)
def _ptp(code: Code, a: Array, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum | None:
    def distance(view: Array) -> Datum:
        return operate(code, np.subtract, whole(code, "max", view), whole(code, "min", view))

    is_numbas = not (a.kind.is_small or is_given(axis) or is_given(keepdims) or code.numpy_rules)
    return None if is_numbas else along(code, a, axis, keepdims, distance)


@defines(np.average)
def _average(
    code: Code, a: Array, axis: Datum = NONE, weights: Datum = NONE, *, keepdims: Datum = NONE
) -> Datum:
    if not is_given(weights):
        return along(code, a, axis, keepdims, functools.partial(whole, code, "mean"))
    given = storage.as_array(code, weights)
    element = dtypes.inexact(dtypes.common([a.kind.element, given.kind.element]))
    given = storage.as_array(code, given, element)
    if given.kind.ndim == 1 and is_given(axis):
        own = arguments.axis(code, axis, a.kind.ndim)
        given = with_new_axes(code, given, [each for each in range(a.kind.ndim) if each != own])
    elif storage.shape_of(code, given) != storage.shape_of(code, a):
        raise Refusal("the weights have another shape than the array", "name the `axis` that they lie along")
    weighted = storage.as_array(code, operate(code, np.multiply, a, given))
    totals = (
        along(code, each, axis, keepdims, functools.partial(whole, code, "sum")) for each in (weighted, given)
    )
    return operate(code, np.divide, *totals)


def _combined(code: Code, ufunc: np.ufunc, lane: Array, keeps_each: bool) -> Datum:
    """Combines the items of a copy from the first on, and may leave each total in its item's place."""
    element = lane.kind.element
    loop = dtypes.loop_for(ufunc, [element, element], numpy_rules=True)
    (length,) = storage.shape_of(code, lane)
    if not length:
        if ufunc.identity is None and not keeps_each:
            raise Refusal(f"np.{ufunc.__name__} cannot reduce an empty array")
        return storage.scalar(code, int(ufunc.identity or 0), element)
    rest = sliced(code, lane, 0, 1, length - 1)

    def step(positions: list[Value], state: Sequence[Datum]) -> Sequence[Datum]:
        total = convert(code, loop.apply(code, [state[0], rest.at(code, positions)])[0], element)
        if keeps_each:
            rest.write(code, positions, total)
        return [total]

    return fold_positions(code, rest.shape, [lane.at(code, [storage.FIRST])], step)[0]


def _total_element(ufunc: np.ufunc, array: Array) -> Element:
    element = array.kind.element
    if ufunc.nin != 2:
        raise Refusal(f"np.{ufunc.__name__} does not combine two numbers")
    if ufunc in (np.add, np.multiply):
        return dtypes.of_sum(element)
    return dtypes.loop_for(ufunc, [element, element], numpy_rules=True).outputs[0]


@defines(np.ufunc.reduce)
def _reduce(
    code: Code, ufunc: Static, array: Array, axis: Datum = FIRST_AXIS, *, keepdims: Datum = NONE
) -> Datum:
    function = cast(np.ufunc, ufunc.value)

    def of_view(view: Array) -> Datum:
        items = items_in_a_row(code, storage.copy_of(code, view, _total_element(function, view)))
        return _combined(code, function, items, keeps_each=False)

    return along(code, array, written(code, 0) if axis is FIRST_AXIS else axis, keepdims, of_view)


@defines(np.ufunc.accumulate)
def _accumulate(code: Code, ufunc: Static, array: Array, axis: Datum = NONE, dtype: Datum = NONE) -> Array:
    function = cast(np.ufunc, ufunc.value)
    totals = storage.copy_of(code, array, arguments.dtype(dtype, _total_element(function, array)))
    lanes = arguments.axis(code, axis, totals.kind.ndim)
    storage.each_lane(code, [totals], lanes, lambda lane: _combined(code, function, lane, keeps_each=True))
    return totals


def _define_running(name: str, ufunc: np.ufunc) -> None:
    @defines(name, getattr(np, name))
    def running(code: Code, a: Array, axis: Datum = NONE, dtype: Datum = NONE) -> Array:
        return _accumulate(code, Static(ufunc), a if is_given(axis) else items_in_a_row(code, a), axis, dtype)


_define_running("cumsum", np.add)
_define_running("cumprod", np.multiply)
