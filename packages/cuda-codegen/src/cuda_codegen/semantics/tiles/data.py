"""A tile as a datum, and the operations that all the others are written with."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cuda_codegen.ir import types
from cuda_codegen.ir.ops import Construct, TileOp
from cuda_codegen.ir.types import I64, VOID, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import block_shape
from cuda_codegen.semantics.data import Datum, Kind, Refusal, convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.registry import BUILTINS, Attribute, Method
from cuda_codegen.semantics.small import shapes
from cuda_codegen.semantics.small.shapes import Shape

MOST_ITEMS_A_THREAD = 512
NEW_AXIS = -1
_F = TypeVar("_F", bound=Callable[..., Datum | None])
# Each takes `code`, and then NumPy's parameters under NumPy's names.
FUNCTIONS: dict[Hashable, Callable[..., Datum | None]] = {}


@dataclass(frozen=True)
class TileKind(Kind):
    element: Element
    shape: Shape

    def __str__(self) -> str:
        return f"tile({self.element}, {self.shape})"

    @property
    def tile_element(self) -> Element:
        return self.element

    def part_types(self) -> Sequence[Type]:
        return (types.Tile(self.element.stored, self.shape),)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Tile":
        return Tile(self, next(parts))

    def join(self, other: Kind) -> Kind | None:
        if not isinstance(other, TileKind | Element):
            return None
        raise Refusal(
            f"a variable cannot hold both {self} and {other.shown}",
            "give it one shape and dtype from the start, as with `cuda.tile.zeros(shape, np.float32)`",
        )


class Tile(Datum):
    def __init__(self, kind: TileKind, value: Value) -> None:
        self._kind, self.ir = kind, value
        self.element, self.shape = kind.element, kind.shape
        self.ndim, self.size = len(kind.shape), math.prod(kind.shape)

    @property
    def kind(self) -> TileKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self.ir,)


def defines(*keys: Hashable) -> Callable[[_F], _F]:
    """A key that is a string names a method."""

    def register(function: _F) -> _F:
        for given in keys:
            key = Method(Tile, given) if isinstance(given, str) else given
            FUNCTIONS[key] = function
            if isinstance(key, Method | Attribute):  # so that the front end knows of it
                BUILTINS.setdefault(key, [])
        return function

    return register


def threads_of_block(code: Code) -> int:
    """Also tells the lowering the block's shape, which joins the kernel's signature."""
    block = block_shape(code)
    threads = math.prod(block)
    if threads % 32:
        raise Refusal(
            f"tiles need a block of whole warps, but this launch has {threads} threads a block",
            "launch it with a multiple of 32",
        )
    code.append(TileOp("block", VOID, (), block))
    return threads


def as_element(kind: Kind) -> Element:
    plain = kind.shown
    if not (isinstance(plain, Element) and isinstance(plain.stored, types.Int | types.Float)):
        raise Refusal(f"a tile cannot hold {plain}", "give it bools, integers or real numbers")
    return plain


def new_tile(
    code: Code,
    name: str,
    element: Element,
    shape: Shape,
    operands: Sequence[Value],
    numbers: Sequence[int] = (),
) -> Tile:
    if not shape or min(shape) < 1:
        raise Refusal(f"a tile cannot have the shape {shape}", "give it at least one axis, and none empty")
    threads = threads_of_block(code)
    if math.prod(shape) > MOST_ITEMS_A_THREAD * threads:
        raise Refusal(
            f"a tile of shape {shape} does not fit {threads} threads, "
            f"each of which can hold {MOST_ITEMS_A_THREAD} items of it",
            "use a smaller tile in a loop, or more threads",
        )
    kind = TileKind(as_element(element), shape)
    return Tile(kind, code.append(TileOp(name, kind.part_types()[0], operands, numbers)))


def with_axes(code: Code, tile: Tile, sources: Sequence[int]) -> Tile:
    """Each axis of the result is one of the tile's, or NEW_AXIS. Those left out have one item."""
    if list(sources) == list(range(tile.ndim)):
        return tile
    shape = tuple(1 if source == NEW_AXIS else tile.shape[source] for source in sources)
    return new_tile(code, "axes", tile.element, shape, [tile.ir], sources)


def without_axes(code: Code, tile: Tile, dropped: Sequence[int]) -> Datum:
    """They have one item. With no axis left it is a number, which every thread has."""
    if kept := [axis for axis in range(tile.ndim) if axis not in dropped]:
        return with_axes(code, tile, kept)
    return tile.element.from_stored(code, code.append(TileOp("scalar", tile.element.stored, [tile.ir])))


def shape_of(datum: Datum) -> Shape:
    return datum.shape if isinstance(datum, Tile) else ()


def item_kind(datum: Datum) -> Kind:
    return datum.element if isinstance(datum, Tile) else datum.kind


def mapped(
    code: Code, operands: Sequence[Datum], compute: Callable[[Sequence[Datum]], Datum], shape: Shape = ()
) -> Tile:
    """Broadcasts the operands and `shape`. `compute` is called once, and writes the code for any one item."""
    shape = shapes.broadcast([shape, *map(shape_of, operands)])
    aligned = [
        with_axes(code, each, [*[NEW_AXIS] * (len(shape) - each.ndim), *range(each.ndim)])
        if isinstance(each, Tile)
        else each
        for each in operands
    ]
    scope = code.append(Construct("scope", 1))
    with code.inside(scope.regions[0]):
        code.append(TileOp("each", VOID))
        item = compute([_item(code, each) if isinstance(each, Tile) else each for each in aligned])
        element = as_element(item.plain().kind)
        stored = element.to_stored(code, convert(code, item, element))
        found = new_tile(code, "map", element, shape, [stored])
        code.leave(scope)
    return found


def _item(code: Code, tile: Tile) -> Datum:
    return tile.element.from_stored(code, code.append(TileOp("item", tile.element.stored, [tile.ir])))


def by_position(code: Code, shape: Shape, element: Element, compute: Callable[[list[Num]], Datum]) -> Tile:
    def of_item(_: Sequence[Datum]) -> Datum:
        at = [Num(code, code.append(TileOp("position", I64, (), [axis]))) for axis in range(len(shape))]
        return convert(code, compute(at), element)

    return mapped(code, [], of_item, shape)


def picked(code: Code, tile: Tile, positions: Sequence[Num]) -> Datum:
    """Any one item, through shared memory. A position outside the tile counts as 0."""
    operands = [tile.ir, *(position.ir for position in positions)]
    return tile.element.from_stored(code, code.append(TileOp("pick", tile.element.stored, operands)))


def converted(code: Code, tile: Tile, element: Element) -> Tile:
    if tile.element == element:
        return tile
    return mapped(code, [tile], lambda items: convert(code, items[0], element))
