"""How a small array is held: in a fresh slot, which loops fill. passes/small/ makes registers of that."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cuda_codegen.ir.ops import Slot
from cuda_codegen.ir.types import I64, Row
from cuda_codegen.ir.values import IntConstant, Value, integer
from cuda_codegen.semantics.arrays import MOST_ITEMS, Array, ArrayKind, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import required_integer
from cuda_codegen.semantics.data import Datum, Refusal, Tuple, convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import BOOL, INT64, Complex, ComplexKind, Num, number
from cuda_codegen.semantics.sequences import Range
from cuda_codegen.semantics.small import dtypes
from cuda_codegen.semantics.small.shapes import Shape

Positions = Sequence[Value]
FIRST: Value = integer(I64, 0)


def values(numbers: Sequence[int]) -> list[Value]:
    return [integer(I64, each) for each in numbers]


def scalar(code: Code, value: int, element: Element) -> Datum:
    return convert(code, number(code, INT64, value), element)


def element_of(operand: Datum) -> Element:
    return operand.kind.element if isinstance(operand, Array) else dtypes.common([operand.kind])


def length_of(code: Code, extent: Value) -> int:
    return required_integer(code, extent, "the shape of this array")


def shape_of(code: Code, operand: Datum) -> Shape:
    """The launch may have to give it."""
    return tuple(length_of(code, extent) for extent in operand.shape) if isinstance(operand, Array) else ()


def known_length(extent: Value) -> int | None:
    return extent.value if isinstance(extent, IntConstant) else None


def with_shape(code: Code, array: Array, shape: Positions) -> Array:
    """The same view, for extents that are equal to its own."""
    if list(shape) == array.shape:
        return array
    return Array(code, array.kind, array.data, shape, array.strides(code) if array.kind.layout == "A" else ())


def fixed(code: Code, array: Array) -> Array:
    """The same view, with constant extents."""
    return with_shape(code, array, values(shape_of(code, array)))


def strided(
    code: Code, array: Array, shape: Positions, strides: Positions, data: Value | None = None
) -> Array:
    """Another view of the same memory."""
    return Array(code, replace(array.kind, ndim=len(shape), layout="A"), data or array.data, shape, strides)


def read_only(code: Code, view: Array) -> Array:
    return Array(code, replace(view.kind, readonly=True), view.data, view.shape, view.strides(code))


def require_within_limit(shape: Shape) -> None:
    if any(extent < 0 for extent in shape):
        raise Refusal(f"an array cannot have the shape {shape}")
    if math.prod(shape) > MOST_ITEMS:
        raise Refusal(
            f"this makes an array of shape {shape}, and a small array has at most {MOST_ITEMS} items",
            "loop over its items, write to an argument with `out=` or `+=`, or use cuda.local.array",
        )


def new(code: Code, shape: Shape, element: Element) -> Array:
    """With no values yet."""
    require_within_limit(shape)
    slot = code.append(Slot(Row(element.stored, max(math.prod(shape), 1)), max(8, element.alignment)))
    slot.is_fresh = True
    return Array(code, ArrayKind(element, len(shape), "C", is_small=True), slot, values(shape))


def converted(code: Code, item: Datum, element: Element) -> Datum:
    """As `astype` does it, which drops an imaginary part."""
    if isinstance(item, Complex) and not isinstance(element, ComplexKind):
        item = ~item.is_zero if element == BOOL else item.real
    return convert(code, item, element)


def filled(code: Code, shape: Shape, element: Element, item_at: Callable[[Positions], Datum]) -> Array:
    array = new(code, shape, element)
    each_position(code, array.shape, lambda at: array.write(code, at, converted(code, item_at(at), element)))
    return array


def computed(code: Code, shape: Shape, element: Element, item_at: Callable[[Positions], Datum]) -> Datum:
    """As in NumPy, a result of no dimensions is a number."""
    return filled(code, shape, element, item_at) if shape else converted(code, item_at([]), element)


def copy_of(code: Code, array: Array, element: Element | None = None) -> Array:
    source = fixed(code, array)
    return filled(
        code, shape_of(code, source), element or source.kind.element, lambda at: source.at(code, at)
    )


def copy_into(code: Code, target: Array, source: Array) -> None:
    """They have one shape, and are apart."""
    element = target.kind.element
    each_position(
        code, target.shape, lambda at: target.write(code, at, converted(code, source.at(code, at), element))
    )


def items_of(code: Code, array: Array) -> list[Datum]:
    """In C order."""
    source = fixed(code, array)
    return [source.at(code, values(index)) for index in np.ndindex(shape_of(code, source))]


def from_items(code: Code, shape: Shape, element: Element, items: Sequence[Datum]) -> Array:
    array = new(code, shape, element)
    for index, item in zip(np.ndindex(shape), items, strict=True):
        array.write(code, values(index), item)
    return array


def _leaves(code: Code, given: Datum, index: Shape = ()) -> Iterator[tuple[Shape, Shape, Datum]]:
    """The numbers and arrays in nested lists, each with its index and the shape that it implies."""
    if isinstance(given, Range):
        count = required_integer(code, given.length(code), "the length of the range")
        given = filled(code, (count,), INT64, lambda at, items=given: items.item(code, Num(code, at[0])))  # type: ignore[misc]
    if not isinstance(given, Tuple):
        leaf = fixed(code, given) if isinstance(given, Array) else given
        yield index, shape_of(code, leaf), leaf
        return
    for position, item in enumerate(given.items):
        for inner, shape, leaf in _leaves(code, item, (*index, position)):
            yield inner, (len(given.items), *shape), leaf


def from_nested(code: Code, given: Datum, element: Element | None = None) -> Array:
    """`np.array(given)`"""
    leaves = list(_leaves(code, given))
    shapes = list(dict.fromkeys(shape for _, shape, _ in leaves)) or [(0,)]
    if len(shapes) > 1:
        raise Refusal(
            f"the items give the array both the shape {shapes[0]} and {shapes[1]}",
            "give all of them one length",
        )
    element = element or dtypes.common([element_of(leaf) for _, _, leaf in leaves])
    array = new(code, shapes[0], element)
    for index, _, leaf in leaves:
        if isinstance(leaf, Array) and leaf.kind.ndim:
            copy_into(code, subarray(code, array, values(index)), leaf)
        else:
            item = leaf.at(code, []) if isinstance(leaf, Array) else leaf
            array.write(code, values(index), converted(code, item, element))
    return array


def as_array(code: Code, given: Datum, element: Element | None = None) -> Array:
    """`np.asarray(given)`"""
    if isinstance(given, Array) and element in (None, given.kind.element):
        return given
    return from_nested(code, given, element)


def as_operand(code: Code, given: Datum) -> Datum:
    """A number stays one."""
    return from_nested(code, given) if isinstance(given, Tuple | Range) else given


def subarray(code: Code, array: Array, positions: Positions) -> Array:
    """At these positions on the first axes, which leave at least one."""
    found = array.at(code, positions) if positions else array
    assert isinstance(found, Array)
    return found


def part(code: Code, array: Array, kept: Sequence[int], others: Positions) -> Array:
    """The view along the `kept` axes, at these positions on the others."""
    if list(kept) == list(range(len(others), array.kind.ndim)) and kept:
        return subarray(code, array, others)
    remaining, strides = iter(others), array.strides(code)
    start = [FIRST if axis in kept else next(remaining) for axis in range(array.kind.ndim)]
    shape = [array.shape[axis] for axis in kept]
    return strided(code, array, shape, [strides[axis] for axis in kept], array.address(code, start))


def each_lane(code: Code, arrays: Sequence[Array], axis: int, visit: Callable[..., object]) -> None:
    """Calls `visit` with each array's view along one axis, at every position on the others."""
    others = [extent for each, extent in enumerate(arrays[0].shape) if each != axis]
    each_position(code, others, lambda at: visit(*(part(code, array, [axis], at) for array in arrays)))
