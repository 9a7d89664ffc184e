"""Chooses each tile's layout.

Products choose theirs. A layout then spreads to what is computed from a tile, and back to what it is computed
from, so that few tiles have to change theirs through shared memory. What is left gets a coalesced one.
"""

import math
from collections.abc import Collection, Iterator

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Construct, Op, Phi, TileOp
from cuda_codegen.ir.primitives.warpgroups import DEPTH_BYTES, SWIZZLES
from cuda_codegen.ir.types import size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.tiles import layouts
from cuda_codegen.transforms.tiles.layouts import Axis, Layout, projected
from cuda_codegen.transforms.tiles.operations import forms_of, is_tile, name_of, type_of
from cuda_codegen.transforms.tiles.outline import Outline
from cuda_codegen.transforms.tiles.pool import ALIGNMENT
from cuda_codegen.transforms.tiles.windows import minor_axis

# Warpgroups add these formats up with only some 14 bits. So that needs `fastmath`, and starts from zero.
SHORT_SUMS = ("e4m3", "e5m2")
_MOST_COLUMNS = 256  # of one instruction
_SPARE_REGISTERS = 40  # that a thread needs at least, beside a product's sums and words


def is_transpose(op: Op) -> bool:
    return (
        isinstance(op, TileOp)
        and op.name == "axes"
        and op.numbers == (1, 0)
        and len(type_of(op.operands[0]).shape) == 2
    )


def untransposed(tile: Value) -> Value:
    while isinstance(tile, Op) and is_transpose(tile):
        tile = tile.operands[0]
    return tile


def source_layout(op: TileOp, layout: Layout) -> Layout:
    """Of the operand of `axes`."""
    axes = dict(zip(op.numbers, layout, strict=True))
    return tuple(axes.get(number, Axis()) for number in range(len(type_of(op.operands[0]).shape)))


def result_layout(op: TileOp, layout: Layout) -> Layout:
    return tuple(layout[source] if source >= 0 else Axis() for source in op.numbers)


class Plan:
    def __init__(self, outline: Outline, threads: int, group_registers: int, fastmath: bool) -> None:
        """`group_registers` is the most that a thread can have, or 0 where there are no warpgroups."""
        self._outline, self._threads, self._group_registers = outline, threads, group_registers
        self._fastmath = fastmath
        self.by_groups: set[Op] = set()  # the products that warpgroups compute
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
            elif forms_of(op) and (layout := self._layout_for_groups(op, op in chained)):
                self.layouts[op] = layout
                self.by_groups.add(op)
            elif forms_of(op):
                interleaved = 2 if self._has_rows_of_bytes(op.operands[1]) else 1
                self.layouts[op] = layouts.of_sums(kind.shape, self._threads, op in chained, interleaved)
            elif op in products:
                self.layouts[op] = layouts.of_exact_sums(kind.shape, size_of(kind.element), self._threads)

    def _minor(self, factor: Value) -> int | None:
        """Of an operand that goes straight to shared memory."""
        if not (isinstance(factor, Op) and factor in self.buffered):
            return None
        if is_transpose(factor):
            return 1 if self._minor(factor.operands[0]) == 0 else 0
        return minor_axis(factor.operands[1], type_of(factor))

    def _has_rows_of_bytes(self, factor: Value) -> bool:
        """Then `ldmatrix` gives a lane two columns at once."""
        return size_of(type_of(factor).element) == 1 and self._minor(factor) == 1

    def is_read_in_place(self, product: Op, operand: int) -> bool:
        """Whether warpgroups can take it as it was loaded. They transpose only 16 bits, and round nothing."""
        factor = product.operands[operand]
        size, minor = size_of(type_of(factor).element), self._minor(factor)
        return (size == 2 and minor is not None) or (size == 1 and minor == 1 - operand)

    def _layout_for_groups(self, product: Op, is_chained: bool) -> Layout | None:
        """None if warpgroups cannot compute it, or would do so slowly."""
        shape, second, forms = type_of(product).shape, product.operands[1], forms_of(product)
        size, depth = size_of(type_of(second).element), type_of(second).shape[0]
        layout = layouts.of_group_sums(shape, self._threads)
        if not layout or depth * size % DEPTH_BYTES or set(forms) == {"s8", "u8"}:
            return None
        if forms[0] in SHORT_SUMS and not self._fastmath:
            return None
        columns = shape[1] // layout[1].warps.values  # of a warpgroup
        if columns > _MOST_COLUMNS or (size == 1 and columns % 16) or (is_chained and columns < shape[1]):
            return None
        if self._minor(second) != 0:  # its rows run across k, and a warpgroup starts at a slab
            starts_well = columns == shape[1] or columns * size % ALIGNMENT == 0
            if size != 2 or columns * size < min(SWIZZLES) or not starts_well:
                return None
        registers = math.prod(shape) // self._threads + _SPARE_REGISTERS
        if forms[0] in SHORT_SUMS:
            registers += columns // 2
        if not self.is_read_in_place(product, 0):
            registers += shape[0] // layout[0].span * depth * size // 8
        return layout if registers <= self._group_registers else None

    def lagging(self, loop: Construct, ring: Collection[Op]) -> list[Op]:
        """The loop's products, if none must be complete before the next turn's have started."""
        if not self._outline.ends_plainly(loop):
            return []
        products = [op for op in walk(loop.body) if op in self.by_groups]
        return products if all(self._may_lag(each, loop, ring) for each in products) else []

    def _may_lag(self, product: Op, loop: Construct, ring: Collection[Op]) -> bool:
        """Whether it only adds to a variable of the loop, from operands that stay where they are."""
        outline, total = self._outline, product.operands[-1]
        if len(product.operands) < 3 or product not in loop.body.ops or forms_of(product)[0] in SHORT_SUMS:
            return False
        if not (
            isinstance(total, Phi) and total in loop.regions[0].ops and outline.users[product] == [total]
        ):
            return False
        if any(user is not product and loop in outline.around[user] for user in outline.users[total]):
            return False
        for number, factor in enumerate(map(untransposed, product.operands[:2])):
            if not self.is_read_in_place(product, number) or (
                factor not in ring and loop in outline.around[factor]
            ):
                return False
        return True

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
        if forms_of(op) and self.is_reused(first := op.operands[0], op):
            yield first, layouts.of_factors(layout, size_of(type_of(first).element))[0]

    def is_reused(self, factor: Value, product: Op) -> bool:
        """Whether a loop multiplies it again and again, and so should not change its layout each time."""
        loops = self._outline.loops_around
        return isinstance(factor, Op) and not set(loops(factor)).issuperset(loops(product))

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
