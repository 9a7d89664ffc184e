"""Other views of an array's memory. All are plain arithmetic on its address and its shape."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from cuda_codegen.ir.types import I64, Layout
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import Array, as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import element_for
from cuda_codegen.semantics.containers.allocation import has_small_arrays, refuse_to_allocate
from cuda_codegen.semantics.containers.records import RecordKind, can_hold
from cuda_codegen.semantics.data import Datum, KindError, Static, Tuple
from cuda_codegen.semantics.numbers import ComplexKind, Num, where
from cuda_codegen.semantics.registry import Attribute, Method, builtin, try_apply

_TRANSPOSED: dict[Layout, Layout] = {"C": "F", "F": "C", "A": "A"}


def _integers(given: Sequence[Datum]) -> list[Num] | None:
    """The arguments of `f(1, 2)` or of `f((1, 2))`, as int64."""
    items = given[0].items if len(given) == 1 and isinstance(given[0], Tuple) else given
    found = [index.to(I64) for item in items if (index := as_index(item)) is not None]
    return found if len(found) == len(items) else None


@builtin(Method(Array, "reshape"))
def _reshape(code: Code, array: Array, *given: Datum) -> Array | None:
    kind = array.kind
    is_contiguous = kind.layout == "C" or (kind.layout, kind.ndim) == ("F", 1)
    if has_small_arrays(code) and (kind.is_small or not is_contiguous):
        return None
    if not is_contiguous:
        raise KindError(f"reshape() supports contiguous array only, in C order, not {kind}")
    asked = _integers(given)
    if asked is None or not given:
        return None
    size = Num(code, array.size(code), signed=False)
    known = functools.reduce(operator.mul, [where(extent < 0, 1, extent) for extent in asked], size.like(1))
    rest = size // where(known.is_zero, 1, known)
    shape = [where(extent < 0, rest, extent) for extent in asked]
    is_changed = functools.reduce(operator.mul, shape, size.like(1)) != size
    code.raise_if(is_changed.ir, ValueError, "total size of new array must be unchanged")
    return Array(
        code, replace(kind, ndim=len(shape), layout="C"), array.data, [extent.ir for extent in shape]
    )


@builtin(Method(Array, "ravel"))
def _ravel(code: Code, array: Array) -> Array | None:
    kind = array.kind
    if kind.ndim == 1:
        return array
    if kind.layout != "C" and kind.ndim:
        if has_small_arrays(code):
            return None
        refuse_to_allocate(f"ravel() of {kind}, which is not in C order")
    return Array(code, replace(kind, ndim=1, layout="C"), array.data, [array.size(code)])


@builtin(Attribute(Array, "T"))
def _reversed_axes(code: Code, array: Array) -> Array:
    if array.kind.ndim < 2:
        return array
    kind = replace(array.kind, layout=_TRANSPOSED[array.kind.layout])
    return Array(code, kind, array.data, array.shape[::-1], array.strides(code)[::-1])


@builtin(Method(Array, "transpose"))
def _transpose(code: Code, array: Array, *given: Datum) -> Array | None:
    if not given:
        return _reversed_axes(code, array)
    ndim, asked = array.kind.ndim, _integers(given)
    if not asked or len(asked) != ndim:
        return None
    axes = [where(axis < 0, axis + ndim, axis) for axis in asked]
    is_named = [functools.reduce(operator.or_, [axis == old for axis in axes]) for old in range(ndim)]
    code.raise_if((~functools.reduce(operator.and_, is_named)).ir, ValueError, "axes don't match array")

    def along(axis: Num, values: Sequence[Value]) -> Value:
        chosen = values[0]
        for old in range(1, ndim):
            chosen = code.select((axis == old).ir, values[old], chosen)
        return chosen

    shape, strides = ([along(axis, values) for axis in axes] for values in (array.shape, array.strides(code)))
    return Array(
        code, replace(array.kind, layout="A") if ndim > 1 else array.kind, array.data, shape, strides
    )


@builtin(Method(Array, "view"))
def _view(code: Code, array: Array, dtype: Datum) -> Array:
    kind, element = array.kind, element_for(dtype)
    if isinstance(element, RecordKind) and not can_hold(kind, element):
        element = element.misplaced
    shape, strides = list(array.shape), list(array.strides(code))
    old, new = kind.element.size, element.size
    if old != new:
        if not kind.ndim or (kind.layout == "F" and kind.ndim > 1):
            raise KindError(f"a view of {kind} with another item size needs a contiguous last axis")
        size = Num(code, shape[-1], signed=False) * old
        has_gaps = (Num(code, strides[-1]) != old) & (Num(code, shape[-1]) > 1)
        code.raise_if((has_gaps | (size % new != 0)).ir, ValueError, "new type not compatible with array")
        shape[-1], strides[-1] = (size // new).ir, integer(I64, new)
    return Array(code, replace(kind, element=element), array.data, shape, strides)


def _complex_part(name: str, position: int, code: Code, array: Array) -> Datum | None:
    element = array.kind.element
    if isinstance(element, RecordKind):
        return try_apply(code, getattr, [array, Static(name)])
    if not isinstance(element, ComplexKind):
        return array if name == "real" else None
    data = code.offset(array.data, integer(I64, position * element.part.size))
    kind = replace(array.kind, element=element.part, layout="A")
    return Array(code, kind, data, array.shape, array.strides(code))


builtin(Attribute(Array, "real"))(functools.partial(_complex_part, "real", 0))
builtin(Attribute(Array, "imag"))(functools.partial(_complex_part, "imag", 1))
