"""Reductions of a whole array. One thread goes through it, in the order and with the types that Numba has."""

import functools
import math
import operator
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from cuda_codegen.ir.ops import Construct, Phi
from cuda_codegen.ir.types import F32, I1, I64
from cuda_codegen.ir.values import FALSE, TRUE, Value, integer
from cuda_codegen.semantics.arrays import Array, each_position, fold_positions
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.allocation import has_small_arrays
from cuda_codegen.semantics.data import Datum, Kind, convert, zero_of
from cuda_codegen.semantics.device.gradients import flat_at_zero
from cuda_codegen.semantics.numbers import (
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    Boolean,
    Complex,
    ComplexKind,
    Integer,
    Num,
    Real,
    float_for,
    number,
    where,
    written,
)
from cuda_codegen.semantics.registry import Method, apply, builtin, try_apply
from cuda_codegen.semantics.sequences import choose

Reduction = Callable[[Code, Array], Datum]
Scalar = Num | Complex


def _reduction(name: str, *aliases: Hashable) -> Callable[[Reduction], Reduction]:
    """Defines the method and NumPy's function, for arrays of plain numbers."""

    def register(reduce: Reduction) -> Reduction:
        # Numba's releases do not all add in the same order.
        @builtin(Method(Array, name), getattr(np, name), *aliases, numba_has_it=name != "sum")
        def of_numbers(code: Code, array: Array) -> Datum | None:
            is_plain = isinstance(array.kind.element, Boolean | Integer | Real | ComplexKind)
            return reduce(code, array) if is_plain else None

        return reduce

    return register


def _scalar(datum: Datum) -> Scalar:
    assert isinstance(datum, Scalar)
    return datum


def _fold(code: Code, array: Array, start: Datum, step: Callable[[Datum, Datum], Datum]) -> Datum:
    """In the order of memory."""

    def take(positions: list[Value], state: Sequence[Datum]) -> Sequence[Datum]:
        return [step(state[0], array.at(code, positions))]

    return fold_positions(code, array.shape, [start], take, array.kind.layout)[0]


def _accumulate(code: Code, array: Array, start: Datum, combine: Callable[[Scalar, Scalar], Scalar]) -> Datum:
    def step(total: Datum, item: Datum) -> Datum:
        return combine(_scalar(total), _scalar(convert(code, item, total.kind)))

    return _fold(code, array, start, step)


def _widened(code: Code, array: Array, value: int) -> Datum:
    """A number of the kind that NumPy adds and multiplies the items in."""
    kind = array.kind.element
    if isinstance(kind, Integer) and not kind.signed:
        kind = UINT64
    elif isinstance(kind, Integer | Boolean):
        kind = INT64
    return convert(code, number(code, INT64, value), kind)


@_reduction("sum")
def _sum(code: Code, array: Array) -> Datum:
    return _accumulate(code, array, _widened(code, array, 0), operator.add)


@_reduction("prod")
def _prod(code: Code, array: Array) -> Datum:
    return _accumulate(code, array, _widened(code, array, 1), operator.mul)


def _divided(code: Code, array: Array, total: Datum, size: Num, kind: Kind) -> Datum:
    """A small array's size is exact in float32, so its quotient needs no float64."""
    count: Datum = size
    if kind == FLOAT32 and (array.kind.is_small or code.numpy_rules):
        count = size.to(F32)
    return convert(code, apply(code, operator.truediv, total, count), kind)


@_reduction("mean")
def _mean(code: Code, array: Array) -> Datum:
    kind = FLOAT64 if isinstance(array.kind.element, Integer | Boolean) else array.kind.element
    size = Num(code, array.size(code))

    def of_some() -> Sequence[Value]:
        total = _accumulate(code, array, zero_of(code, kind), operator.add)
        return _divided(code, array, total, size, kind).parts()

    def of_none() -> Sequence[Value]:
        return [Num(code, part).like(math.nan).ir for part in zero_of(code, kind).parts()]

    return kind.assemble(code, iter(code.choose(size.is_zero.ir, of_none, of_some)))


@_reduction("var")
def _var(code: Code, array: Array) -> Datum:
    mean = _scalar(_mean(code, array))

    def add_square(total: Datum, item: Datum) -> Datum:
        distance = apply(code, operator.sub, item, mean)
        if isinstance(distance, Complex):
            square: Datum = (distance * distance.conjugate()).real
        else:
            square = apply(code, operator.mul, distance, distance)
        return apply(code, operator.add, total, square)

    kind = float_for(mean) if code.numpy_rules else FLOAT64
    total = _fold(code, array, number(code, kind, 0), add_square)
    return _divided(code, array, total, Num(code, array.size(code)), kind)


@_reduction("std")
def _std(code: Code, array: Array) -> Datum:
    if code.numpy_rules:
        root = apply(code, np.sqrt, _var(code, array))
    else:
        root = apply(code, operator.pow, _var(code, array), written(code, 0.5))
    return flat_at_zero(code, root) if isinstance(root, Num) and has_small_arrays(code) else root


def _beats(relation: Callable[[Num, Num], Num], item: Datum, best: Datum) -> Num:
    """The first NaN among floats wins. Complex numbers are ordered by their real parts first."""
    if isinstance(item, Complex) and isinstance(best, Complex):
        return relation(item.real, best.real) | ((item.real == best.real) & relation(item.imag, best.imag))
    assert isinstance(item, Num) and isinstance(best, Num)
    if not item.is_float:
        return relation(item, best)
    code, predicate = item.code, "ugt" if relation is operator.gt else "ult"
    is_better_or_nan = code.compare(predicate, item.ir, best.ir)
    return Num(code, code.arithmetic("and", is_better_or_nan, code.compare("ord", best.ir, best.ir)), False)


def _first_item(code: Code, array: Array, message: str) -> Datum:
    code.raise_if(Num(code, array.size(code)).is_zero.ir, ValueError, message)
    return array.at(code, [integer(I64, 0)] * array.kind.ndim)


def _extreme(word: str, relation: Callable[[Num, Num], Num], code: Code, array: Array) -> Datum:
    first = _first_item(code, array, f"zero-size array to reduction operation {word} which has no identity")
    return _fold(
        code, array, first, lambda best, item: choose(code, _beats(relation, item, best), item, best)
    )


def _place_of_extreme(name: str, relation: Callable[[Num, Num], Num], code: Code, array: Array) -> Datum:
    def step(positions: list[Value], state: Sequence[Datum]) -> Sequence[Datum]:
        (best, place), item = state, array.at(code, positions)
        assert isinstance(place, Num)
        here = zero
        for position, extent in zip(positions, array.shape, strict=True):
            here = here * Num(code, extent) + Num(code, position)
        is_better = _beats(relation, item, best)
        return choose(code, is_better, item, best), where(is_better, here, place)

    first = _first_item(code, array, f"attempt to get {name} of an empty sequence")
    zero = number(code, INT64, 0)
    return fold_positions(code, array.shape, [first, zero], step)[1]


_reduction("min", np.amin)(functools.partial(_extreme, "minimum", operator.lt))
_reduction("max", np.amax)(functools.partial(_extreme, "maximum", operator.gt))
_reduction("argmin")(functools.partial(_place_of_extreme, "argmin", operator.lt))
_reduction("argmax")(functools.partial(_place_of_extreme, "argmax", operator.gt))


def _holds_for_some(code: Code, array: Array, test: Callable[[Datum], Datum]) -> Num:
    """Stops at the first item that passes."""
    search = code.append(Construct("scope", 1))
    found = Phi(I1)

    def look_at(positions: list[Value]) -> None:
        with code.when(*test(array.at(code, positions)).parts()):
            found.add(TRUE, code.block)
            code.leave(search)

    with code.inside(search.regions[0]):
        each_position(code, array.shape, look_at, array.kind.layout)
        found.add(FALSE, code.block)
        code.leave(search)
    return Num(code, code.append(found))


@_reduction("any")
def _any(code: Code, array: Array) -> Datum:
    return _holds_for_some(code, array, functools.partial(apply, code, operator.truth))


@_reduction("all")
def _all(code: Code, array: Array) -> Datum:
    return ~_holds_for_some(code, array, functools.partial(apply, code, operator.not_))


# Numba writes these two with temporary arrays, so both front ends have ours.


@builtin(operator.contains)
def _contains(code: Code, array: Array, value: Datum) -> Num | None:
    if try_apply(code, operator.eq, [zero_of(code, array.kind.element), value]) is None:
        return None
    return _holds_for_some(code, array, lambda item: apply(code, operator.eq, item, value))


@builtin(np.count_nonzero)
def _count_nonzero(code: Code, array: Array) -> Datum | None:
    def add(count: Datum, item: Datum) -> Datum:
        (is_set,) = apply(code, bool, item).parts()
        return apply(code, operator.add, count, Num(code, is_set))

    if try_apply(code, bool, [zero_of(code, array.kind.element)]) is None:
        return None
    return _fold(code, array, number(code, INT64, 0), add)
