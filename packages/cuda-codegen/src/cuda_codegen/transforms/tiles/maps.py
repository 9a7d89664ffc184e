"""Writes a map's code once for each item that a thread holds."""

import functools
from collections.abc import Sequence

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Op, TileOp
from cuda_codegen.ir.types import I32, I64
from cuda_codegen.ir.values import Value, zero
from cuda_codegen.semantics.numbers import where
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.holders import Formula
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.layouts import Layout, Place
from cuda_codegen.transforms.tiles.operations import Map, name_of, type_of
from cuda_codegen.transforms.tiles.planning import operand_layout
from cuda_codegen.transforms.tiles.writer import Index


def picked(buffer: Buffer, positions: Sequence[Value]) -> Value:
    pairs = zip(map(buffer.writer.number, positions), buffer.shape, strict=True)
    indices = [Index(where(at < extent, at, 0).to(I32, signed=False), extent - 1) for at, extent in pairs]
    return buffer.read(indices)[0]


class _Items:
    """The reader of a map's tile in one layout."""

    def __init__(self, kernel: Kernel, body: Sequence[Op], result: Op, layout: Layout) -> None:
        self._writer, self._body, self._result, self._layout = kernel.writer, body, result, layout
        self._shape = type_of(result).shape
        self._readers = {
            op: kernel.reader(op.operands[0], operand_layout(result, op.operands[0], layout))
            for op in body
            if name_of(op) == "item"
        }
        tiles = dict.fromkeys(op.operands[0] for op in body if name_of(op) == "pick")
        self._buffers = {tile: kernel.in_shared(tile) for tile in tiles}
        if tiles:
            kernel.pool.settle()
        # What lies past the tile's edge may be anything, and so must not index an array or steer a loop.
        self._is_harmless = not any(op in kernel.touches or op.has_effect for op in walk(Block(body)))

    def __call__(self, place: Place) -> Value:
        return self._writer.once((self._result, self._layout, place), lambda: self._item(place))

    def _item(self, place: Place) -> Value:
        writer, values = self._writer, dict[Value, Value]()
        for op, items in self._readers.items():
            extents = zip(place, type_of(op.operands[0]).shape, self._shape, strict=True)
            values[op] = items(tuple(distance if own == whole else 0 for distance, own, whole in extents))
        indices = writer.indices(self._layout, place)
        if self._is_harmless:
            return self._computed(indices, values)
        is_inside = writer.is_inside(indices, self._shape)
        nothing = zero(type_of(self._result).element)
        return writer.choose(is_inside.ir, lambda: [self._computed(indices, values)], lambda: [nothing])[0]

    def _computed(self, indices: Sequence[Index], values: dict[Value, Value]) -> Value:
        for op in self._body:
            if not isinstance(op, TileOp):
                self._writer.repeat_code([op], values)
            elif op.name == "position":
                values[op] = indices[op.numbers[0]].whole.to(I64).ir
            elif op.name == "pick":
                positions = [values.get(position, position) for position in op.operands[1:]]
                values[op] = picked(self._buffers[op.operands[0]], positions)
        (item,) = self._result.operands
        return values.get(item, item)


def lower_map(kernel: Kernel, found: Map) -> None:
    if (result := found.result) is None:
        return
    reader = functools.partial(_Items, kernel, found.body, result)
    if result in kernel.plan.formulas:
        kernel.holders[result] = Formula(reader)
        return
    items = reader(kernel.plan.layouts[result])
    access = next((op for op in walk(Block(found.body)) if op in kernel.touches), None)
    if access:
        kernel.before_access(access)
    kernel.hold(result, items)
    if access:
        kernel.after_access(access)
