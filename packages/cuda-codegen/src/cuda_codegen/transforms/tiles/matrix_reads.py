"""Reads the tensor cores' operands from shared memory with `ldmatrix`, for the layouts that it can give."""

import itertools
import math
from collections.abc import Sequence
from typing import Protocol

from cuda_codegen.ir.ops import Access
from cuda_codegen.ir.types import I32, Struct, Type, Vector, size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.numbers import where
from cuda_codegen.transforms.tiles.layouts import GROUPS, MEMBERS, WIDEST_ACCESS, Axis, Layout, Place, Shape
from cuda_codegen.transforms.tiles.pool import Pool, Touch
from cuda_codegen.transforms.tiles.writer import Index, Reader, Writer

MATRIX_ROWS = 8


class Rows(Protocol):
    """What this needs of a Buffer."""

    writer: Writer
    pool: Pool
    element: Type
    shape: Shape
    minor: int

    def address(self, indices: Sequence[Index]) -> Value: ...


def _read_matrices(buffer: Rows, row: Value, count: int, is_transposed: bool) -> list[Value]:
    writer = buffer.writer
    buffer.pool.since_barrier.add(Touch.POOL_READ)
    if writer.is_checked:  # the checker does not see into the instruction
        writer.append(Access("load", Vector(I32, 4), [row], WIDEST_ACCESS)).volatile = True
    name = f"ldmatrix_{count}_trans" if is_transposed else f"ldmatrix_{count}"
    found = writer.primitive(name, Struct([I32] * count) if count > 1 else I32, row)
    return [writer.member(found, matrix) for matrix in range(count)] if count > 1 else [found]


def _evenly_spaced(axis: Axis, extent: int) -> int:
    """How many of a thread's runs follow at equal distances."""
    return axis.repeats if axis.repeats > 1 else -(-extent // axis.span)


class _MatrixReader:
    """Reads up to four matrices at once, in the order in which `mma` takes their registers."""

    def __init__(self, buffer: Rows, layout: Layout, is_transposed: bool) -> None:
        self._buffer, self._layout, self._is_transposed = buffer, layout, is_transposed
        self._items: dict[Place, Value] = {}
        down, across = map(_evenly_spaced, layout, buffer.shape)
        self._group = math.gcd(down, 2), math.gcd(across, 4 // math.gcd(down, 2))
        self._steps = [axis.distance(axis.run) for axis in layout]  # from one matrix to the next

    def __call__(self, place: Place) -> Value:
        if place not in self._items:
            sizes = (step * count for step, count in zip(self._steps, self._group, strict=True))
            self._read([distance // size * size for distance, size in zip(place, sizes, strict=True)])
        return self._items[place]

    def _row_of_lane(self, corner: Sequence[int]) -> Value:
        buffer, writer, indices = self._buffer, self._buffer.writer, []
        matrix = writer.thread // MATRIX_ROWS
        for number, (axis, count) in enumerate(zip(self._layout, self._group, strict=True)):
            step, of_warp = self._steps[number], axis.side * axis.repeats
            moving = matrix % count * step + writer.warp(axis.warps) * of_warp
            most = (count - 1) * step + axis.span - of_warp
            if number != buffer.minor:
                moving, most = moving + writer.thread % MATRIX_ROWS, most + MATRIX_ROWS - 1
            indices.append(Index(moving, most, corner[number]).within(buffer.shape[number]))
            matrix //= count
        return buffer.address(indices)

    def _read(self, corner: Sequence[int]) -> None:
        buffer, writer, count = self._buffer, self._buffer.writer, math.prod(self._group)
        (down, across), row = self._layout, self._row_of_lane(corner)
        words = _read_matrices(buffer, row, count, self._is_transposed)
        for matrix, word in enumerate(words):
            top = corner[0] + matrix % self._group[0] * self._steps[0]
            left = corner[1] + matrix // self._group[0] * self._steps[1]
            held = itertools.product(range(top, top + down.run), range(left, left + across.run))
            self._items.update(zip(held, writer.unpacked(word, buffer.element), strict=True))


class _ByteReader:
    """For a second operand of bytes whose rows run along n. `ldmatrix` can only transpose pairs of them.

    So a matrix gives a lane two columns of two rows, and two give it a word of each column. The upper
    members get their rows from the two in the other order, which keeps each matrix's rows in different banks.
    """

    def __init__(self, buffer: Rows, across: Axis) -> None:
        self._buffer, self._across = buffer, across
        self._depth = math.gcd(buffer.shape[0], 4 * MATRIX_ROWS)
        self._items: dict[Place, Value] = {}

    def __call__(self, place: Place) -> Value:
        if place not in self._items:
            self._read(place[0] // self._depth * self._depth, place[1] // 2 * 2)
        return self._items[place]

    def _read(self, top: int, left: int) -> None:
        buffer, writer, lane = self._buffer, self._buffer.writer, self._buffer.writer.thread
        member, second = lane // 2 % 4, lane // MATRIX_ROWS % 2
        k = (lane // 16 * 16 + member * 4 + (second ^ member // 2) * 2 + lane % 2) % self._depth
        column = Index(writer.warp(self._across.warps) * 16, self._across.span - 16, left)
        row = buffer.address([Index(k, self._depth - 1, top), column.within(buffer.shape[1])])
        words = _read_matrices(buffer, row, self._depth // MATRIX_ROWS, is_transposed=True)
        even_bytes = where(lane % 4 < 2, writer.number(0x6420), 0x2064)
        for block, side in itertools.product(range(len(words) // 2), range(2)):
            pair, chosen = words[2 * block : 2 * block + 2], even_bytes + side * 0x1111
            items = writer.unpacked(writer.primitive("permute", I32, *pair, chosen.ir), buffer.element)
            self._items.update({(top + 16 * block + n, left + side): item for n, item in enumerate(items)})


def matrix_reader(buffer: Rows, layout: Layout) -> Reader | None:
    size, minor = size_of(buffer.element), buffer.minor
    if (
        len(layout) != 2
        or buffer.shape[1 - minor] % MATRIX_ROWS
        or buffer.shape[minor] * size % WIDEST_ACCESS
    ):
        return None
    along, across = (layout[axis]._replace(warps=Axis().warps, repeats=1) for axis in (minor, 1 - minor))
    if size <= 4 and (along, across) == (Axis(4 // size, MEMBERS), Axis(1, GROUPS)):
        return _MatrixReader(buffer, layout, is_transposed=False)
    if size == 2 and (along, across) == (Axis(1, GROUPS), Axis(2, MEMBERS)):
        return _MatrixReader(buffer, layout, is_transposed=True)
    if (size, minor, along, layout[0]) == (1, 1, Axis(2, GROUPS), Axis(4, MEMBERS)) and not buffer.shape[
        0
    ] % 16:
        return _ByteReader(buffer, layout[1])
    return None
