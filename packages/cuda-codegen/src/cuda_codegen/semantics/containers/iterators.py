"""`enumerate`, `zip`, `np.ndindex`, `np.ndenumerate` and an array's `flat`."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cuda_codegen.ir.ops import Slot
from cuda_codegen.ir.types import I64, Type
from cuda_codegen.ir.values import TRUE, Value, integer
from cuda_codegen.semantics.arrays import Array, ArrayKind, as_index, check_bounds, position_of
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, Static, Tuple, try_convert
from cuda_codegen.semantics.numbers import INT64, Num, as_python, number, where
from cuda_codegen.semantics.registry import Attribute, Method, builtin
from cuda_codegen.semantics.sequences import Items, Range, items_of


class _Computed(Items):
    def __init__(self, length: Num, item: Callable[[Num], Datum], sources: Sequence[Items] = ()) -> None:
        self._length, self._item, self._sources = length, item, sources
        self.is_rolled = all(source.is_rolled for source in sources)

    def finish(self) -> None:
        for source in self._sources:
            source.finish()

    def length(self, code: Code) -> Num:
        return self._length

    def item(self, code: Code, position: Num) -> Datum:
        return self._item(position)


class _Once(Items):
    """A second loop over one of Python's iterators goes on where the first stopped. Ours would restart."""

    _made_in: int | None  # how many loops were open

    def _use_up(self, code: Code) -> None:
        if self._made_in != code.open_loops:
            raise KindError(f"only one loop, where it is made, can go through {self.kind}")
        self._made_in = None


@dataclass(frozen=True)
class IteratorKind(Kind):
    name: str

    def __str__(self) -> str:
        return f"{self.name}(...)"

    def part_types(self) -> Sequence[Type]:
        raise KindError(f"only a loop can take {self}")

    def assemble(self, code: Code, parts: Iterator[Value]) -> Datum:
        raise KindError(f"only a loop can take {self}")


class _Iterator(_Once):
    def __init__(self, code: Code, name: str, items: Items) -> None:
        self._name, self._items, self._made_in = name, items, code.open_loops

    @property
    def kind(self) -> Kind:
        return IteratorKind(self._name)

    def parts(self) -> Sequence[Value]:
        return ()

    def length(self, code: Code) -> Num:
        raise KindError(f"{self.kind} has no length")

    def iterate(self, code: Code) -> Items:
        self._use_up(code)
        return self._items


@builtin(enumerate, numba_has_it=True)
def enumerated(code: Code, whole: Tuple | Items, start: Datum | None = None) -> Datum | None:
    first = number(code, INT64, 0) if start is None else as_index(start)
    if first is None:
        return None
    items, offset = items_of(code, whole), first.to(I64)
    pairs = _Computed(
        items.length(code), lambda at: Tuple([as_python(code, at + offset), items.item(code, at)]), [items]
    )
    return _Iterator(code, "enumerate", pairs)


@builtin(zip, numba_has_it=True)
def zipped(code: Code, first: Tuple | Items, *others: Tuple | Items) -> Datum:
    columns = [items_of(code, whole) for whole in (first, *others)]
    shortest = functools.reduce(lambda a, b: where(b < a, b, a), [column.length(code) for column in columns])
    rows = _Computed(shortest, lambda at: Tuple([column.item(code, at) for column in columns]), columns)
    return _Iterator(code, "zip", rows)


def once(code: Code, name: str, items: Items) -> Datum:
    """An iterator that has this name, over the items."""
    return _Iterator(code, name, items)


def backwards(code: Code, items: Items) -> Datum:
    if type(items) is Range and items.start.signed and items.step.ir is items.step.like(1).ir:
        return once(code, "reversed", Range(items.stop - 1, items.start - 1, -items.step))
    length = items.length(code)
    return once(code, "reversed", _Computed(length, lambda at: items.item(code, length - 1 - at), [items]))


def _in_c_order(code: Code, shape: Sequence[Num], item: Callable[[list[Value]], Datum]) -> Items:
    """Counts each axis, and carries into the one before: a division for each item would cost far more."""
    size = functools.reduce(operator.mul, shape, number(code, INT64, 1))
    if len(shape) == 1:
        return _Computed(size, lambda at: item([at.ir]))
    counters = [code.append(Slot(I64, 8)) for _ in shape]
    for counter in counters:
        code.store(integer(I64, 0), counter, 8)

    def take_next(_: Num) -> Datum:
        positions = [code.load(I64, counter, 8) for counter in counters]
        carry = Num(code, TRUE)
        for axis in reversed(range(len(shape))):
            following = Num(code, positions[axis]) + carry.to(I64)
            carry = following == shape[axis]
            code.store(where(carry, 0, following).ir, counters[axis], 8)
        return item(positions)

    return _Computed(size, take_next)


def _index(code: Code, positions: Sequence[Value]) -> Tuple:
    return as_python(code, Tuple([Num(code, position) for position in positions]))


@builtin(np.ndindex, numba_has_it=True)
def _ndindex(code: Code, *given: Datum) -> Datum | None:
    items = given[0].items if len(given) == 1 and isinstance(given[0], Tuple) else given
    extents = [index.to(I64) for item in items if (index := as_index(item)) is not None]
    if len(extents) < len(items):
        return None
    shape = [where(extent < 0, 0, extent) for extent in extents]
    return _Iterator(code, "ndindex", _in_c_order(code, shape, functools.partial(_index, code)))


@builtin(np.ndenumerate, numba_has_it=True)
def _ndenumerate(code: Code, array: Array) -> Datum:
    shape = [Num(code, extent) for extent in array.shape]
    pairs = _in_c_order(code, shape, lambda at: Tuple([_index(code, at), array.at(code, at)]))
    return _Iterator(code, "ndenumerate", pairs)


@dataclass(frozen=True)
class FlatKind(Kind):
    array: ArrayKind

    def __str__(self) -> str:
        return f"array.flat({self.array})"

    def part_types(self) -> Sequence[Type]:
        return self.array.part_types()

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Flat":
        return Flat(self.array.assemble(code, parts), made_in=None)


class Flat(_Once):
    def __init__(self, array: Array, made_in: int | None) -> None:
        self.array, self._made_in = array, made_in

    @property
    def kind(self) -> FlatKind:
        return FlatKind(self.array.kind)

    def parts(self) -> Sequence[Value]:
        return self.array.parts()

    def length(self, code: Code) -> Num:
        return Num(code, self.array.size(code))

    def _simplest(self, code: Code) -> Array:
        """The same items in the same order, on one axis if they are contiguous."""
        kind = self.array.kind
        if kind.layout != "C" and kind.ndim:
            return self.array
        row = ArrayKind(kind.element, 1, "C", kind.readonly, kind.aligned)
        return Array(code, row, self.array.data, [self.array.size(code)])

    def iterate(self, code: Code) -> Items:
        self._use_up(code)
        array = self._simplest(code)
        return _in_c_order(code, [Num(code, extent) for extent in array.shape], lambda at: array.at(code, at))

    def locate(self, code: Code, index: Num) -> tuple[Array, list[Value]]:
        array, size = self._simplest(code), self.array.size(code)
        check_bounds(code, [index], [size])
        rest = Num(code, position_of(index, size), signed=False)
        positions: list[Value] = []
        for extent in array.shape[:0:-1]:
            positions.insert(0, (rest % rest.like(extent)).ir)
            rest //= rest.like(extent)
        return array, [rest.ir, *positions]


@builtin(Attribute(Array, "flat"), numba_has_it=True)
def _flat(code: Code, array: Array) -> Flat:
    return Flat(array, code.open_loops)


@builtin(operator.getitem)
def _get_flat(code: Code, flat: Flat, given: Datum) -> Datum | None:
    index = as_index(given)
    if index is None:
        return None
    array, positions = flat.locate(code, index.to(I64))
    return array.at(code, positions)


@builtin(operator.setitem)
def _set_flat(code: Code, flat: Flat, given: Datum, value: Datum) -> Static | None:
    index, stored = as_index(given), try_convert(code, value, flat.array.kind.element)
    if index is None or stored is None:
        return None
    array, positions = flat.locate(code, index.to(I64))
    array.write(code, positions, stored)
    return NONE


@builtin(Method(Array, "item"), numba_has_it=True)
def _only_item(code: Code, array: Array) -> Datum:
    message = "item(): can only convert an array of size 1 to a Python scalar"
    code.raise_if((Num(code, array.size(code)) != 1).ir, ValueError, message)
    return array.at(code, [integer(I64, 0)] * array.kind.ndim)
