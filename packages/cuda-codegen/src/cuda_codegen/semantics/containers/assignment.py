"""Assignment to a view, from an element, a tuple or an array, with NumPy's broadcasting."""

import operator

from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.allocation import has_small_arrays, small_arrays
from cuda_codegen.semantics.containers.filling import fill_from, is_same_view
from cuda_codegen.semantics.containers.slices import view_of
from cuda_codegen.semantics.data import NONE, Datum, Tuple, try_convert, zero_of
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import Num, Number
from cuda_codegen.semantics.registry import Method, builtin

_OTHER_SIZE = "cannot assign slice from input of different size"


def _copy(code: Code, target: Array, source: Array) -> bool:
    if try_convert(code, zero_of(code, source.kind.element), target.kind.element) is None:
        return False
    if not is_same_view(target, source):  # as at the end of `a[i] += b`
        fill_from(code, [target], [source], lambda items: items, _OTHER_SIZE)
    return True


def _needs_an_array(target: Array, value: Tuple) -> bool:
    """Whether it is nested, or the target is a small array, whose shape it must then fit."""
    if not isinstance(target.kind.element, Number | HalfKind):
        return False
    return target.kind.is_small or any(isinstance(item, Array | Tuple) for item in value.items)


def assign(code: Code, target: Array, value: Datum) -> bool:
    """`target[...] = value`. Returns whether the value can fill such an array."""
    target.require_writable()
    if isinstance(value, Tuple) and has_small_arrays(code) and _needs_an_array(target, value):
        value = small_arrays().as_array(code, value, target.kind.element)
    if isinstance(value, Array):
        return _copy(code, target, value)
    given = value.items if isinstance(value, Tuple) and target.kind.ndim else [value]
    items = [item for each in given if (item := try_convert(code, each, target.kind.element)) is not None]
    if len(items) < len(given):
        return False
    if len(items) == 1:
        each_position(code, target.shape, lambda positions: target.write(code, positions, items[0]))
        return True

    def write_row(outer: list[Value]) -> None:
        for position, item in enumerate(items):
            target.write(code, [*outer, integer(I64, position)], item)

    code.raise_if((Num(code, target.shape[-1]) != len(items)).ir, ValueError, _OTHER_SIZE)
    each_position(code, target.shape[:-1], write_row)
    return True


@builtin(operator.setitem)
def _setitem(code: Code, array: Array, given: Datum, value: Datum) -> Datum | None:
    target = view_of(code, array, given)
    if target is None or (isinstance(value, Array) and value.kind.ndim and not target.kind.ndim):
        return None
    return NONE if assign(code, target, value) else None


@builtin(Method(Array, "fill"))
def _fill(code: Code, array: Array, value: Datum) -> Datum | None:
    return NONE if not isinstance(value, Array | Tuple) and assign(code, array, value) else None
