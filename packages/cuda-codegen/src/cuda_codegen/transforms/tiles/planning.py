"""Chooses each tile's layout.

Products choose theirs. A layout then spreads to what is computed from a tile, and back to what it is computed
from, so that few tiles have to change theirs through shared memory. What is left gets a coalesced one.
"""

import math
from collections.abc import Iterator

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Op, TileOp
from cuda_codegen.ir.types import size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.tiles import layouts
from cuda_codegen.transforms.tiles.layouts import Axis, Layout, projected
from cuda_codegen.transforms.tiles.operations import is_tile, name_of, type_of
from cuda_codegen.transforms.tiles.outline import Outline
from cuda_codegen.transforms.tiles.windows import minor_axis


def forms_of(product: Op) -> list[str]:
    """Empty unless the tensor cores compute it."""
    return product.name.split(".")[1:] if isinstance(product, TileOp) else []


def is_transpose(op: Op) -> bool:
    return (
        isinstance(op, TileOp)
        and op.name == "axes"
        and op.numbers == (1, 0)
        and len(type_of(op.operands[0]).shape) == 2
    )


def source_layout(op: TileOp, layout: Layout) -> Layout:
    """Of the operand of `axes`."""
    axes = dict(zip(op.numbers, layout, strict=True))
    return tuple(axes.get(number, Axis()) for number in range(len(type_of(op.operands[0]).shape)))


def result_layout(op: TileOp, layout: Layout) -> Layout:
    return tuple(layout[source] if source >= 0 else Axis() for source in op.numbers)


class Plan:
    def __init__(self, outline: Outline, threads: int) -> None:
        self._outline, self._threads = outline, threads
        self._tiles = [op for op in outline.ops if is_tile(op)]
        self.formulas: set[Value] = set()
        for op in self._tiles:
            if self._is_formula(op):
                self.formulas.add(op)
        # Operands of products go straight to shared memory.
        self.buffered = {op for op in self._tiles if name_of(op) == "load" and self._is_factor(op)}
        self.buffered |= {user for op in self.buffered for user in self._transposes(op)}
        self._tiles = [op for op in self._tiles if op not in self.formulas and op not in self.buffered]
        self.layouts: dict[Value, Layout] = {}
        self._start()
        self._spread()
        for op in sorted(self._tiles, key=self._priority):
            if op not in self.layouts:
                self.layouts[op] = self.coalesced(op)
                self._spread()

    def _sources(self, op: Op) -> list[Value]:
        """The tiles whose items a thread reads in step with this one's."""
        if op in self._outline.map_of:
            return self._outline.operands_of(self._outline.map_of[op], "item")
        return op.operands[2:] if name_of(op) == "matmul" else list(filter(is_tile, op.operands))

    def _is_formula(self, op: Op) -> bool:
        if op in self._outline.map_of:
            inner = walk(Block(self._outline.map_of[op].body))
            if any(each.code in ("load", "load_item", "alloca") or name_of(each) == "pick" for each in inner):
                return False
        return name_of(op) in ("map", "axes") and self.formulas.issuperset(self._sources(op))

    def _transposes(self, tile: Op) -> Iterator[Op]:
        for user in filter(is_transpose, self._outline.users[tile]):
            yield user
            yield from self._transposes(user)

    def _is_factor(self, load: Op) -> bool:
        tiles = [load, *self._transposes(load)]
        users = self._outline.users
        return any(
            name_of(user) == "matmul" and tile in user.operands[:2] for tile in tiles for user in users[tile]
        )

    def _start(self) -> None:
        products = [op for op in self._tiles if name_of(op) == "matmul"]
        chained = self._chained([op for op in products if forms_of(op)])
        for op in self._tiles:
            kind = type_of(op)
            if name_of(op) == "from_threads":
                self.layouts[op] = layouts.one_for_each_thread(self._threads)
            elif op in products and forms_of(op):
                interleaved = 2 if self._has_rows_of_bytes(op.operands[1]) else 1
                self.layouts[op] = layouts.of_sums(kind.shape, self._threads, op in chained, interleaved)
            elif op in products:
                self.layouts[op] = layouts.of_exact_sums(kind.shape, size_of(kind.element), self._threads)

    def _has_rows_of_bytes(self, factor: Value, minor: int = 1) -> bool:
        """Then `ldmatrix` gives a lane two columns at once."""
        if not (isinstance(factor, Op) and factor in self.buffered and size_of(type_of(factor).element) == 1):
            return False
        if is_transpose(factor):
            return self._has_rows_of_bytes(factor.operands[0], 1 - minor)
        return minor_axis(factor.operands[1], type_of(factor)) == minor

    def _chained(self, products: list[Op]) -> set[Value]:
        """Those joined by a first operand, which stays in registers if each warp holds whole rows."""
        found: set[Value] = set()
        for product in products:
            seen = reached(
                product.operands[:1], lambda tile: self._sources(tile) if isinstance(tile, Op) else ()
            )
            if feeding := seen.intersection(products):
                found |= {product, *feeding}
        return found

    def _spread(self) -> None:
        while self._forwards() or self._backwards():
            pass

    def _forwards(self) -> bool:
        before = len(self.layouts)
        for op in self._tiles:
            shape = type_of(op).shape
            if op in self.layouts:
                continue
            for source in self._sources(op):
                if (layout := self.layouts.get(source)) is None:
                    continue
                if isinstance(op, TileOp) and op.name == "axes":
                    self.layouts[op] = projected(result_layout(op, layout), shape)
                elif name_of(op) == "reduce" or type_of(source).shape == shape:
                    self.layouts.setdefault(
                        op, projected(layout, shape) if name_of(op) == "reduce" else layout
                    )
        return len(self.layouts) > before

    def _wishes(self, op: Op, layout: Layout) -> Iterator[tuple[Value, Layout]]:
        if isinstance(op, TileOp) and op.name == "axes":
            yield op.operands[0], source_layout(op, layout)
        elif name_of(op) != "reduce":
            for source in self._sources(op):
                yield source, operand_layout(op, source, layout)

    def _backwards(self) -> bool:
        """One step at a time, since what has been chosen should first spread forwards."""
        free = set(self._tiles) - self.layouts.keys()
        for op in reversed(self._tiles):
            if op not in self.layouts:
                continue
            for source, layout in self._wishes(op, self.layouts[op]):
                if source in free and name_of(source) != "reduce":  # which follows its operand
                    self.layouts[source] = layout
                    return True
        return False

    def _priority(self, op: Op) -> tuple[int, bool, int]:
        """The largest first, and of those a load of the narrowest items, which needs the longest runs."""
        kind = type_of(op)
        return -math.prod(kind.shape), name_of(op) != "load", size_of(kind.element)

    def coalesced(self, tile: Value) -> Layout:
        kind = type_of(tile)
        minor = layouts.last_long_axis(kind.shape)
        if isinstance(tile, TileOp) and tile.name == "load":
            minor = minor_axis(tile.operands[1], kind)
        return layouts.coalesced(kind.shape, size_of(kind.element), self._threads, minor)


def operand_layout(op: Value, operand: Value, layout: Layout) -> Layout:
    """For one that is broadcast to the shape of `op`."""
    extents = zip(layout, type_of(op).shape, type_of(operand).shape, strict=True)
    return tuple(axis if own == whole else Axis() for axis, whole, own in extents)
