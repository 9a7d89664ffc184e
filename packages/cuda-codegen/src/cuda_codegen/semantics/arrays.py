"""Arrays: their kind, their attributes, and items by integer indices."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, cast

from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I64, PTR, VOID, Layout, Type, View
from cuda_codegen.ir.values import FALSE, IntConstant, Value, integer
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import (
    NONE,
    Datum,
    Kind,
    KindError,
    Refusal,
    Static,
    Tuple,
    convert,
    try_convert,
)
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.semantics.registry import Attribute, builtin
from cuda_codegen.semantics.sequences import Items

_D = TypeVar("_D", bound=Datum)
MOST_ITEMS = 1024  # of a small array


@dataclass(frozen=True)
class ArrayKind(Kind):
    element: Element
    ndim: int
    layout: Layout
    readonly: bool = False
    aligned: bool = True
    is_small: bool = False  # it may be a small array, or a view of one, so the code should know its shape
    extents: tuple[int, ...] | None = None  # of a small array, if all are constants

    def __post_init__(self) -> None:
        if self.element.is_packed:
            object.__setattr__(self, "aligned", False)

    @property
    def misplaced(self) -> "ArrayKind":
        """The same, at any address."""
        return replace(self, element=self.element.misplaced, aligned=False)

    @property
    def shown(self) -> "ArrayKind":
        return replace(self, is_small=False, extents=None) if self.is_small else self

    def __str__(self) -> str:
        words = ["array"]
        if self.readonly:
            words.insert(0, "readonly")
        if not self.aligned:
            words.insert(0, "unaligned")
        return f"{' '.join(words)}({self.element}, {self.ndim}d, {self.layout})"

    @functools.cached_property
    def view_type(self) -> View:
        return View(
            self.element.stored, self.ndim, self.layout, self.element.alignment if self.aligned else 1
        )

    def part_types(self) -> Sequence[Type]:
        return self.view_type.operand_types

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Array":
        data, *sizes = (next(parts) for _ in self.part_types())
        shape = sizes[: self.ndim] if self.extents is None else [integer(I64, n) for n in self.extents]
        return Array(code, self, data, shape, sizes[self.ndim :])

    def join(self, other: Kind) -> Kind | None:
        joined = self._holding(other)
        if joined is None and self.is_small and isinstance(other, ArrayKind | Element):
            fix = "give it one dtype and one number of axes from the start, as in `np.zeros(3, np.float32)`"
            raise Refusal(f"a variable cannot hold both {self} and {other.shown}", fix)
        return joined

    def _holding(self, other: Kind) -> "ArrayKind | None":
        if not isinstance(other, ArrayKind) or (other.element, other.ndim) != (self.element, self.ndim):
            return None
        layout = self.layout if self.layout == other.layout else "A"
        return replace(
            self,
            layout=layout,
            readonly=self.readonly or other.readonly,
            aligned=self.aligned and other.aligned,
            is_small=self.is_small or other.is_small,
            extents=self.extents if self.extents == other.extents else None,
        )

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        if not isinstance(datum, Array):
            return None
        if self._holding(datum.kind if self.is_small else datum.kind.shown) != self:
            return None
        found = Array(code, self, datum.data, datum.shape, datum.strides(code))
        found._kind = self  # even if this one's extents are constants
        return found


class Array(Items):
    """`strides` count bytes, and matter only for the layout "A"."""

    is_captured = False  # then its sizes are constants of the function

    def __init__(
        self, code: Code, kind: ArrayKind, data: Value, shape: Sequence[Value], strides: Sequence[Value] = ()
    ) -> None:
        if kind.is_small:
            known = tuple(extent.value for extent in shape if isinstance(extent, IntConstant))
            kind = replace(kind, extents=known if len(known) == len(shape) else None)
        self._kind, self.data, self.shape = kind, data, list(shape)
        self._strides = list(strides) if kind.layout == "A" else []
        self.view = code.append(Op("view", kind.view_type, self.parts()))

    @property
    def kind(self) -> ArrayKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return [self.data, *self.shape, *self._strides]

    def _inner_axes_first(self) -> Sequence[int]:
        axes = range(self._kind.ndim)
        return axes if self._kind.layout == "F" else axes[::-1]

    def size(self, code: Code) -> Value:
        size: Value = integer(I64, 1)
        for axis in self._inner_axes_first():
            size = code.arithmetic("mul", size, self.shape[axis], in_range=True)
        return size

    def strides(self, code: Code) -> list[Value]:
        if self._kind.layout == "A":
            return self._strides
        size: Value = integer(I64, 1)
        steps = {}
        for axis in self._inner_axes_first():
            steps[axis] = code.arithmetic("mul", size, integer(I64, self._kind.element.size), in_range=True)
            size = code.arithmetic("mul", size, self.shape[axis], in_range=True)
        return [steps[axis] for axis in range(self._kind.ndim)]

    def positions(self, code: Code, indices: Sequence[Num]) -> list[Value]:
        """Where these indices of the first axes lead. A negative one counts from the end."""
        check_bounds(code, indices, self.shape)
        return [position_of(index, extent) for index, extent in zip(indices, self.shape, strict=False)]

    def address(self, code: Code, positions: Sequence[Value]) -> Value:
        """Of the item, or of the first item of the subarray, at these positions on the first axes."""
        return code.append(Op("item_address", PTR, [self.view, *positions]))

    def at(self, code: Code, positions: Sequence[Value]) -> Datum:
        """The item or the subarray at these positions on the first axes."""
        kind, taken = self._kind, len(positions)
        if taken == kind.ndim:
            return kind.element.read(code, self.view, positions)
        rest = replace(kind, ndim=kind.ndim - taken, layout="C" if kind.layout == "C" else "A")
        strides = self.strides(code)[taken:] if rest.layout == "A" else ()
        return Array(code, rest, self.address(code, positions), self.shape[taken:], strides)

    def require_writable(self) -> None:
        if self._kind.readonly:
            raise KindError(f"Cannot modify readonly array of type: {self._kind}")

    def write(self, code: Code, positions: Sequence[Value], value: Datum) -> None:
        self.require_writable()
        element = self._kind.element
        element.write(code, self.view, positions, convert(code, value, element))

    def length(self, code: Code) -> Num:
        if not self.shape:
            raise KindError("an array of no dimensions has no length")
        return self.measure(code, self.shape[0])

    def measure(self, code: Code, value: Value) -> Num:
        """One of its sizes, as the program sees it."""
        found = Num(code, value)
        if (self.is_captured or self._kind.is_small) and isinstance(value, IntConstant):
            found.known = value.value
        return found

    def item(self, code: Code, position: Num) -> Datum:
        return self.at(code, [position.ir])


def fold_positions(
    code: Code,
    shape: Sequence[Value],
    start: Sequence[_D],
    step: Callable[[list[Value], Sequence[_D]], Sequence[_D]],
    order: Layout = "C",
) -> Sequence[_D]:
    """Replaces the state by `step(positions, state)` at each position. The state keeps its kinds."""
    kinds = [datum.kind.general for datum in start]
    extents = shape[::-1] if order == "F" else shape

    def state_of(parts: Sequence[Value]) -> Sequence[_D]:
        remaining = iter(parts)
        return [cast(_D, kind.assemble(code, remaining)) for kind in kinds]

    def nest(outer: list[Value], parts: Sequence[Value]) -> Sequence[Value]:
        if len(outer) == len(extents):
            return Tuple(step(outer[::-1] if order == "F" else outer, state_of(parts))).parts()
        return code.count(extents[len(outer)], parts, lambda counter, now: nest([*outer, counter], now))

    return state_of(nest([], Tuple(start).parts()))


def each_position(
    code: Code, shape: Sequence[Value], visit: Callable[[list[Value]], object], order: Layout = "C"
) -> None:
    """Loops over an array's positions. The last axis runs fastest, but for the order "F"."""

    def step(positions: list[Value], state: Sequence[Datum]) -> Sequence[Datum]:
        visit(positions)
        return state

    fold_positions(code, shape, [], step, order)


def as_index(datum: Datum) -> Num | None:
    """In 64 bits, with its own sign. None for what is no integer."""
    if isinstance(datum, Num) and not datum.is_float and datum.bits > 1:
        return datum.to(I64, datum.signed)
    return datum.as_index()  # type: ignore[return-value]


def integer_indices(given: Datum) -> list[Num] | None:
    """An integer or a tuple of them, as a list. None for any other index."""
    items = given.items if isinstance(given, Tuple) and not given.named else [given]
    indices = [index for item in items if (index := as_index(item)) is not None]
    return indices if len(indices) == len(items) else None


def position_of(index: Num, extent: Value) -> Value:
    return index.code.primitive("index_s" if index.signed else "index_u", I64, index.ir, extent)


def _is_outside(index: Num, extent: Value) -> Num:
    position = where(index < 0, index + index.like(extent), index) if index.signed else index
    return position.to(I64, signed=False) >= Num(index.code, extent, signed=False)


def check_bounds(code: Code, indices: Sequence[Num | None], shape: Sequence[Value]) -> None:
    """Under `boundscheck=True`, and in checked code. An axis that is sliced has None."""
    if code.boundscheck:
        for axis, (index, extent) in enumerate(zip(indices, shape, strict=False)):
            if index is not None:
                fail_if(
                    code, _is_outside(index, extent).ir, IndexError, f"index is out of bounds for axis {axis}"
                )
    if not code.checks:
        return
    outside, words = Num(code, FALSE), []
    axes: list[str | None] = []
    for index, extent in zip(indices, shape, strict=False):
        if index is None:
            axes.append(None)
            continue
        outside |= _is_outside(index, extent)
        axes.append("signed" if index.signed else "unsigned")
        words.append(index.ir)
    if words:
        words = [integer(I64, code.checks.site(axes=axes, ndim=len(shape))), *words, *shape]
        with code.when(outside.ir):
            code.primitive(f"check_index_{len(words)}", VOID, *words)


@builtin(operator.getitem)
def _getitem(code: Code, array: Array, given: Datum) -> Datum | None:
    indices = integer_indices(given)
    if indices is None or len(indices) > array.kind.ndim:
        return None
    return array.at(code, array.positions(code, indices))


@builtin(operator.setitem)
def _setitem(code: Code, array: Array, given: Datum, value: Datum) -> Datum | None:
    indices = integer_indices(given)
    if indices is None or len(indices) != array.kind.ndim or array.kind.readonly:
        return None
    stored = try_convert(code, value, array.kind.element)
    if stored is None:
        return None
    array.write(code, array.positions(code, indices), stored)
    return NONE


@builtin(Attribute(Array, "shape"), numba_has_it=True)
def _shape(code: Code, array: Array) -> Tuple:
    return Tuple([array.measure(code, extent) for extent in array.shape])


@builtin(Attribute(Array, "strides"), numba_has_it=True)
def _strides(code: Code, array: Array) -> Tuple:
    return Tuple([array.measure(code, stride) for stride in array.strides(code)])


@builtin(Attribute(Array, "size"), numba_has_it=True)
def _size(code: Code, array: Array) -> Num:
    return array.measure(code, array.size(code))


@builtin(Attribute(Array, "ndim"), numba_has_it=True)
def _ndim(code: Code, array: Array) -> Num:
    return array.measure(code, integer(I64, array.kind.ndim))


@builtin(Attribute(Array, "itemsize"), numba_has_it=True)
def _itemsize(code: Code, array: Array) -> Num:
    return array.measure(code, integer(I64, array.kind.element.size))


@builtin(Attribute(Array, "nbytes"), numba_has_it=True)
def _nbytes(code: Code, array: Array) -> Num:
    return array.measure(
        code, code.arithmetic("mul", array.size(code), integer(I64, array.kind.element.size))
    )


@builtin(Attribute(Array, "dtype"), numba_has_it=True)
def _dtype(code: Code, array: Array) -> Static:
    return Static(array.kind.element)
