"""The operations on tiles, as semantics/tiles/ writes them, and the error for a kernel that misuses them.

    block(x, y, z)                          the block's shape
    load fill, view, offsets                store tile, view, offsets; atomic_add.<format> is like store
    axes(sources) tile                      reorders axes, and adds or drops those of one item
    reduce.<combiner> tile                  along the axes that have one item in its type
    matmul[.<format>.<format>] a, b[, sum]  with formats, on the tensor cores
    from_threads value; to_threads tile; scalar tile; pick tile, positions

A *map* is a scope that starts with `each` and ends with `map value`. It computes any one item of its
tile, from `item tile`, `position(axis)` and `pick`.
"""

from typing import NamedTuple, cast

from cuda_codegen.ir.ops import Location, Op, TileOp
from cuda_codegen.ir.types import Tile
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.data import Refusal


class TileError(Refusal):
    def __init__(self, what: str, fix: str, place: Location | None) -> None:
        super().__init__(what, fix)
        self.places = place.chain if place else ()


class Map(NamedTuple):
    body: list[Op]  # what lies between `each` and `map`
    result: TileOp | None  # None if nothing uses it


def name_of(value: Value) -> str:
    """Without what follows a dot. Empty for what is no tile operation."""
    return value.name.partition(".")[0] if isinstance(value, TileOp) else ""


def forms_of(op: Value) -> list[str]:
    """Empty for all but a product on the tensor cores."""
    return op.name.split(".")[1:] if isinstance(op, TileOp) and name_of(op) == "matmul" else []


def is_tile(value: Value) -> bool:
    return isinstance(value.type, Tile)


def type_of(tile: Value) -> Tile:
    return cast(Tile, tile.type)


def as_map(op: Op) -> Map | None:
    ops = op.regions[0].ops if op.code == "scope" else []
    start = next((at for at, each in enumerate(ops) if name_of(each) == "each"), None)
    if start is None:
        return None
    result = next((each for each in ops if isinstance(each, TileOp) and each.name == "map"), None)
    return Map([each for each in ops[:-1] if name_of(each) not in ("each", "map", "block")], result)
