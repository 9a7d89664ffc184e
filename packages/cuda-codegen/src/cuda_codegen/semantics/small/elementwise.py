"""Operators and ufuncs that give a new array, and the other functions that work item by item."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import cast

import numpy as np

from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.filling import reader
from cuda_codegen.semantics.data import NONE, Datum, Kind, Refusal, Tuple, convert, zero_of
from cuda_codegen.semantics.maths.operator_ufuncs import IN_PLACE, OPERATORS
from cuda_codegen.semantics.maths.ufuncs import fill_outputs
from cuda_codegen.semantics.numbers import (
    BOOL,
    FLOAT64,
    Complex,
    ComplexKind,
    Num,
    Real,
    number,
    where,
    written,
)
from cuda_codegen.semantics.registry import Method, apply
from cuda_codegen.semantics.small import dtypes, shapes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given


def _item_kind(operand: Datum) -> Kind:
    return operand.kind.element if isinstance(operand, Array) else operand.kind


def mapped(
    code: Code,
    operands: Sequence[Datum],
    kinds: Sequence[Kind],
    compute: Callable[[Sequence[Datum]], Sequence[Datum]],
) -> Sequence[Datum]:
    """Broadcasts the operands, and gives an array of each of these kinds."""
    operands = [storage.fixed(code, each) if isinstance(each, Array) else each for each in operands]
    shape = shapes.broadcast([storage.shape_of(code, operand) for operand in operands])
    readers = [reader(code, operand) for operand in operands]
    if not shape:
        return compute([read([]) for read in readers])
    results = [storage.new(code, shape, dtypes.common([kind])) for kind in kinds]

    def fill_one(positions: list[Value]) -> None:
        for result, item in zip(results, compute([read(positions) for read in readers]), strict=True):
            result.write(code, positions, item)

    each_position(code, storage.values(shape), fill_one)
    return results


def apply_ufunc(code: Code, ufunc: np.ufunc, inputs: Sequence[Datum], outputs: Sequence[Datum] = ()) -> Datum:
    code.has_used_small_arrays = True
    operands = [storage.as_operand(code, each) for each in inputs]
    kinds = [_item_kind(operand) for operand in operands]
    loop = dtypes.loop_for(ufunc, kinds, code.numpy_rules)
    if FLOAT64 in loop.outputs:
        code.note_widening(map(str, kinds))
    for output, result in zip(outputs, loop.outputs, strict=False):
        if isinstance(output, Array):
            dtypes.require_same_kind(loop.name, result, output.kind.element)
            if output.kind.readonly:
                raise Refusal("this array is read-only", "work on its `.copy()`")
    if outputs:
        fill_outputs(code, loop, operands, outputs)
    results = outputs or mapped(code, operands, loop.outputs, functools.partial(loop.apply, code))
    return Tuple(results) if ufunc.nout > 1 else results[0]


def operate(code: Code, ufunc: np.ufunc, *inputs: Datum) -> Datum:
    return apply_ufunc(code, ufunc, inputs)


def _define_operator(key: Hashable, ufunc: np.ufunc) -> None:
    @defines(key)
    def of_arrays(code: Code, *operands: Datum) -> Datum | None:
        is_ours = len(operands) == ufunc.nin and all(map(is_given, operands))
        return apply_ufunc(code, ufunc, operands) if is_ours else None


# Where the left side is a number or a tuple, `x += v` gives the variable a new array.
for _key, _ufunc in (OPERATORS | IN_PLACE).items():
    _define_operator(_key, _ufunc)


def _of_each_item(code: Code, key: Hashable, *given: Datum) -> Datum:
    """A builtin of numbers, for arrays."""
    operands = [storage.as_operand(code, each) for each in given]
    samples = [zero_of(code, each.kind.element) if isinstance(each, Array) else each for each in operands]
    kind = apply(code, key, *samples).kind
    return mapped(code, operands, [kind], lambda items: [apply(code, key, *items)])[0]


@defines(np.where)
def _where(code: Code, condition: Datum, x: Datum = NONE, y: Datum = NONE) -> Datum:
    if not (is_given(x) and is_given(y)):
        raise Refusal(
            "the length of `np.where(condition)` depends on data", "loop over the items with an `if`"
        )
    return _of_each_item(code, np.where, condition, x, y)


@defines(np.clip, "clip", takes_numbers=True)
def _clip(
    code: Code, a: Datum, a_min: Datum = NONE, a_max: Datum = NONE, *, min: Datum = NONE, max: Datum = NONE
) -> Datum:
    found = storage.as_operand(code, a)
    bounds = [(np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)]
    for ufunc, bound in bounds:
        if is_given(bound):
            found = operate(code, ufunc, found, bound)
    return storage.copy_of(code, found) if found is a and isinstance(found, Array) else found


@defines(np.round, np.around, "round", takes_numbers=True)
def _round(code: Code, a: Datum, decimals: Datum = NONE) -> Datum:
    return _of_each_item(code, np.round, a, *filter(is_given, [decimals]))


@defines("conj", "conjugate")
def conjugate(code: Code, a: Array) -> Datum:
    """The method gives a real array itself."""
    return operate(code, np.conjugate, a) if isinstance(a.kind.element, ComplexKind) else a


@defines(np.angle, takes_numbers=True)
def _angle(code: Code, z: Array) -> Datum:
    def of_item(items: Sequence[Datum]) -> list[Datum]:
        (item,) = items
        real, imag = item if isinstance(item, Complex) else (item, zero_of(code, item.kind))
        return [apply(code, np.arctan2, imag, real)]

    return mapped(code, [z], [dtypes.real_part(dtypes.inexact(z.kind.element))], of_item)[0]


@defines(np.nan_to_num, takes_numbers=True)
def _nan_to_num(
    code: Code, x: Array, *, nan: Datum = NONE, posinf: Datum = NONE, neginf: Datum = NONE
) -> Datum | None:
    element = x.kind.element
    if dtypes.is_whole(element):
        return mapped(code, [x], [element], lambda items: items)[0]
    if not (x.kind.ndim or isinstance(element, Real)):  # Numba's takes a complex number
        return None
    if not isinstance(element, Real):
        raise Refusal(
            f"np.nan_to_num does not take {element} in a kernel", "convert it to float32 or float64"
        )
    most = float(np.finfo(str(element)).max)
    for_nan, high, low = (
        cast(Num, convert(code, given, element)) if is_given(given) else number(code, element, default)
        for given, default in ((nan, 0), (posinf, most), (neginf, -most))
    )

    def of_item(items: Sequence[Datum]) -> list[Datum]:
        item = cast(Num, items[0])
        return [where(item.isnan, for_nan, where(item.isinf, where(item > 0, high, low), item))]

    return mapped(code, [x], [element], of_item)[0]


def _is_close(code: Code, a: Datum, b: Datum, rtol: Datum, atol: Datum) -> Datum:
    element = dtypes.inexact(dtypes.common([a.kind, b.kind]))
    a, b = storage.converted(code, a, element), storage.converted(code, b, element)
    of = functools.partial(apply, code)
    tolerance = of(np.add, atol, of(np.multiply, rtol, of(np.absolute, b)))
    is_near = of(
        np.logical_and,
        of(np.less_equal, of(np.absolute, of(np.subtract, a, b)), tolerance),
        of(np.isfinite, b),
    )
    return of(np.logical_or, is_near, of(np.equal, a, b))


@defines(np.isclose, takes_numbers=True)
def _isclose(code: Code, a: Datum, b: Datum, rtol: Datum = NONE, atol: Datum = NONE) -> Datum:
    relative = rtol if is_given(rtol) else written(code, 1e-5)
    absolute = atol if is_given(atol) else written(code, 1e-8)
    operands = [storage.as_operand(code, each) for each in (a, b, relative, absolute)]
    return mapped(code, operands, [BOOL], lambda items: [_is_close(code, *items)])[0]


@defines(np.allclose, takes_numbers=True)
def _allclose(code: Code, a: Datum, b: Datum, rtol: Datum = NONE, atol: Datum = NONE) -> Datum:
    return apply(code, Method(Array, "all"), storage.as_array(code, _isclose(code, a, b, rtol, atol)))


@defines(np.array_equal)
def _array_equal(code: Code, a1: Array, a2: Array) -> Datum:
    if storage.shape_of(code, a1) != storage.shape_of(code, a2):
        return zero_of(code, BOOL)
    return apply(code, Method(Array, "all"), storage.as_array(code, operate(code, np.equal, a1, a2)))


def _define_truth(key: Hashable) -> None:
    @defines(key)
    def of_only_item(code: Code, a: Array) -> Datum | None:
        if not a.kind.is_small:
            return None
        if np.prod(storage.shape_of(code, a)) != 1:
            raise Refusal(
                "the truth of an array of several items is ambiguous",
                "test one item, or use `.any()` or `.all()`",
            )
        return apply(code, key, *storage.items_of(code, a))


for _key in (operator.truth, operator.not_, bool):
    _define_truth(_key)
