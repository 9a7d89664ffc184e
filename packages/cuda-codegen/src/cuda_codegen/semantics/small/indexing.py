"""Indexing with small arrays and lists of integers, and assignment through a mask."""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, as_index, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.assignment import assign
from cuda_codegen.semantics.containers.filling import reader
from cuda_codegen.semantics.containers.slices import ELLIPSIS, index_items, view_of
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Static, Tuple
from cuda_codegen.semantics.numbers import BOOL, Integer
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.small import arguments, shapes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.storage import Positions
from cuda_codegen.semantics.small.views import items_in_a_row

_MASK = (
    "the length of what a mask selects depends on data",
    "use np.where(mask, x, 0), assign a number through the mask, or loop with an `if`",
)


class _Selection:
    """An index with arrays in it. At each position of those, it is an index of integers and slices."""

    def __init__(self, code: Code, array: Array, items: Sequence[Datum]) -> None:
        self._code, self._array = code, array
        self._items = [storage.copy_of(code, item) if isinstance(item, Array) else item for item in items]
        picking = [
            at for at, item in enumerate(items) if isinstance(item, Array) or as_index(item) is not None
        ]
        self.picked = shapes.broadcast([storage.shape_of(code, self._items[at]) for at in picking])
        # NumPy puts the axes of the index arrays in their place if they stand together, and else first.
        self.start = 0
        if picking == list(range(picking[0], picking[-1] + 1)):
            self.start = picking[0]
            if any(item.kind == ELLIPSIS for item in items[: picking[0]]):
                taken = sum(item.kind not in (NONE, ELLIPSIS) for item in items)
                self.start += array.kind.ndim - taken - 1

    def _view(self, positions: Positions, checked: bool = True) -> Array:
        code = self._code
        checks, code.checks = code.checks, code.checks if checked else None
        view = view_of(code, self._array, Tuple([reader(code, item)(positions) for item in self._items]))
        code.checks = checks
        if view is None:
            raise Refusal(f"this index does not suit an array of {self._array.kind.ndim} dimensions")
        return view

    def shape(self) -> shapes.Shape:
        rest = storage.shape_of(self._code, self._view([storage.FIRST] * len(self.picked), checked=False))
        return (*rest[: self.start], *self.picked, *rest[self.start :])

    def each(self, whole: Array, visit: Callable[[Array, Array], object]) -> None:
        """Visits each selected view of the array, with the part of `whole` that matches it."""
        code, own = self._code, range(self.start, self.start + len(self.picked))
        kept = [axis for axis in range(whole.kind.ndim) if axis not in own]

        def visit_one(positions: list[Value]) -> None:
            part = storage.part(code, whole, kept, positions)
            visit(storage.with_shape(code, self._view(positions), part.shape), part)

        each_position(code, storage.values(self.picked), visit_one)


def _items(code: Code, index: Datum) -> list[Datum] | None:
    """None if no array or list is among them."""
    items = [storage.as_operand(code, item) for item in index_items(index)]
    arrays = [item for item in items if isinstance(item, Array)]
    for array in arrays:
        if not (isinstance(array.kind.element, Integer) or array.kind.element == BOOL):
            raise Refusal(f"an array of {array.kind.element} is no index", "convert it with `.astype(int)`")
    return items if arrays else None


def _has_mask(items: Sequence[Datum]) -> bool:
    return any(isinstance(item, Array) and item.kind.element == BOOL for item in items)


@defines(operator.getitem)
def _getitem(code: Code, array: Datum, index: Datum) -> Datum | None:
    if not isinstance(array, Array) or (items := _items(code, index)) is None:
        return None
    if _has_mask(items):
        raise Refusal(*_MASK)
    selection = _Selection(code, array, items)
    found = storage.new(code, selection.shape(), array.kind.element)
    selection.each(found, lambda view, part: storage.copy_into(code, part, view))
    return found if found.kind.ndim else found.at(code, [])


def _set_where(code: Code, array: Array, mask: Array, value: Datum) -> None:
    mask = storage.copy_of(code, mask)
    given = storage.shape_of(code, mask)
    wanted = tuple(storage.length_of(code, extent) for extent in array.shape[: len(given)])
    if given != wanted:
        raise Refusal(f"a mask of shape {given} does not suit axes of shape {wanted}")
    if isinstance(value, Array):
        if value.kind.ndim > array.kind.ndim - len(given):
            raise Refusal(*_MASK)
        value = storage.copy_of(code, value)
    kept = range(len(given), array.kind.ndim)

    def set_one(positions: list[Value]) -> None:
        with code.when(*mask.at(code, positions).parts()):
            if not assign(code, storage.part(code, array, kept, positions), value):
                raise Refusal(f"an array of {array.kind.element} cannot hold {value.kind}")

    each_position(code, mask.shape, set_one)


@defines(operator.setitem)
def _setitem(code: Code, array: Datum, index: Datum, value: Datum) -> Datum | None:
    if not isinstance(array, Array) or (items := _items(code, index)) is None:
        return None
    array.require_writable()
    value = storage.as_operand(code, value)
    if _has_mask(items):
        if len(items) > 1 or not isinstance(items[0], Array):
            raise Refusal(
                "a mask must be the whole index", "take the row or the slice first, as in `m[0][mask]`"
            )
        _set_where(code, array, items[0], value)
        return NONE
    selection = _Selection(code, array, items)
    spread = storage.new(code, selection.shape(), array.kind.element)
    if not assign(code, spread, value):
        return None
    selection.each(spread, lambda view, part: storage.copy_into(code, view, part))
    return NONE


@defines(np.ufunc.at)
def _at(code: Code, ufunc: Static, a: Array, indices: Datum, b: Datum) -> Datum:
    """A position that is named twice is updated twice. This is not atomic."""
    items = _items(code, indices) or index_items(indices)
    if _has_mask(items):
        raise Refusal(*_MASK)
    a.require_writable()
    selection, operand = _Selection(code, a, items), storage.as_operand(code, b)
    spread = storage.new(code, selection.shape(), storage.element_of(operand))
    assign(code, spread, operand)
    selection.each(spread, lambda view, part: apply(code, ufunc.value, view, part, view))
    return NONE


@defines(np.take, "take")
def _take(code: Code, a: Array, indices: Datum, axis: Datum = NONE) -> Datum:
    array = a if is_given(axis) else items_in_a_row(code, a)
    before = [apply(code, slice, NONE)] * arguments.axis(code, axis, array.kind.ndim)
    return apply(code, operator.getitem, array, Tuple([*before, storage.as_operand(code, indices)]))
