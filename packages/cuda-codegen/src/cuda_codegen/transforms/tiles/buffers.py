"""A tile in shared memory: rows along its minor axis, whose pieces of 16 bytes are swizzled.

Each row exchanges its pieces by its own number, so that the same piece of eight rows lies in all 32 banks.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cuda_codegen.ir.ops import Access
from cuda_codegen.ir.types import I32, Struct, Tile, Type, Vector, aligned, size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.layouts import (
    GROUPS,
    MEMBERS,
    WIDEST_ACCESS,
    Layout,
    Place,
    Shape,
    places,
    replaced,
)
from cuda_codegen.transforms.tiles.pool import ALIGNMENT, Pool, Touch
from cuda_codegen.transforms.tiles.writer import Index, Reader, Writer, access_type

_MATRIX_ROWS = 8


def _pitch(row_bytes: int) -> int:
    return aligned(row_bytes, ALIGNMENT) if row_bytes > ALIGNMENT else 1 << (row_bytes - 1).bit_length()


def bytes_for(kind: Tile, minor: int) -> int:
    rows = math.prod(kind.shape) // kind.shape[minor]
    return aligned(rows * _pitch(kind.shape[minor] * size_of(kind.element)), ALIGNMENT)


@dataclass(frozen=True)
class Buffer:
    writer: Writer
    pool: Pool
    start: Value
    element: Type
    shape: Shape
    minor: int

    @property
    def transposed(self) -> "Buffer":
        """Of one with two axes."""
        return replace(self, shape=self.shape[::-1], minor=1 - self.minor)

    def address(self, indices: Sequence[Index]) -> Value:
        writer, size = self.writer, size_of(self.element)
        row, fixed_row = writer.number(0), 0
        for axis, (index, extent) in enumerate(zip(indices, self.shape, strict=True)):
            if axis != self.minor:
                row, fixed_row = row * extent + index.moving, fixed_row * extent + index.fixed
        pitch, along = _pitch(self.shape[self.minor] * size), indices[self.minor]
        # Whole groups of rows and of banks leave the swizzle alone, so they stay a constant.
        near_row, near_column = fixed_row % _MATRIX_ROWS, along.fixed * size % ALIGNMENT
        row, column = row + near_row, along.moving * size + near_column
        if (width := min(pitch, ALIGNMENT)) > WIDEST_ACCESS:
            column ^= row // (ALIGNMENT // width) % (width // WIDEST_ACCESS) * WIDEST_ACCESS
        far = (fixed_row - near_row) * pitch + along.fixed * size - near_column
        return writer.moved(writer.moved(self.start, row * pitch + column), far)

    def _width(self, layout: Layout) -> int:
        """The items in one access."""
        return math.gcd(
            layout[self.minor].run, self.shape[self.minor], WIDEST_ACCESS // size_of(self.element)
        )

    def write(self, layout: Layout, items: Reader) -> None:
        writer, width, minor = self.writer, self._width(layout), self.minor
        values = {place: items(place) for place in places(layout, self.shape)}
        self.pool.begin_write()
        with writer.only_if(writer.is_first_holder(layout)):
            for place in values:
                if place[minor] % width:
                    continue
                indices = writer.indices(layout, place)
                whole = writer.as_one(
                    [values[replaced(place, minor, place[minor] + n)] for n in range(width)]
                )
                with writer.only_if(writer.is_inside(indices, self.shape)):
                    writer.store(whole, self.address(indices), size_of(whole.type))

    def read(self, indices: Sequence[Index], width: int = 1) -> list[Value]:
        """A position outside the tile counts as 0."""
        kind = access_type(self.element, width)
        address = self.address(list(map(Index.within, indices, self.shape)))
        self.pool.since_barrier.add(Touch.POOL_READ)
        return self.writer.as_items(self.writer.load(kind, address, size_of(kind)), self.element)

    def reader(self, layout: Layout, shifts: Mapping[int, Index] | None = None) -> Reader:
        """It reads when it is asked, so that few items are in registers at once. `shifts` is by axis."""
        self.pool.settle()
        if not shifts and (is_transposed := self._as_matrices(layout)) is not None:
            return _MatrixReader(self, layout, is_transposed)
        width, minor = self._width(layout), self.minor

        @functools.cache
        def run_at(place: Place) -> list[Value]:
            indices = self.writer.indices(layout, place)
            for axis, shift in (shifts or {}).items():
                indices[axis] = shift._replace(fixed=place[axis])
            return self.read(indices, width)

        return lambda place: run_at(replaced(place, minor, place[minor] // width * width))[
            place[minor] % width
        ]

    def _as_matrices(self, layout: Layout) -> bool | None:
        """Whether `ldmatrix` gives this layout by transposing. None if it cannot give it."""
        size = size_of(self.element)
        if (
            len(layout) != 2
            or self.shape[1 - self.minor] % _MATRIX_ROWS
            or self.shape[self.minor] * size % 16
        ):
            return None
        along, across = layout[self.minor], layout[1 - self.minor]
        if (along.run * size, along.lanes, across.run, across.lanes) == (4, MEMBERS, 1, GROUPS):
            return False
        if (size, along.run, along.lanes, across.run, across.lanes) == (2, 1, GROUPS, 2, MEMBERS):
            return True
        return None


class _MatrixReader:
    """Reads up to four matrices at once, in the order in which `mma` takes their registers."""

    def __init__(self, buffer: Buffer, layout: Layout, is_transposed: bool) -> None:
        self._buffer, self._layout, self._is_transposed = buffer, layout, is_transposed
        self._items: dict[Place, Value] = {}
        down, across = (-(-extent // axis.span) for axis, extent in zip(layout, buffer.shape, strict=True))
        self._group = math.gcd(down, 2), math.gcd(across, 4 // math.gcd(down, 2))

    def __call__(self, place: Place) -> Value:
        if place not in self._items:
            sizes = (axis.span * count for axis, count in zip(self._layout, self._group, strict=True))
            self._read([distance // size * size for distance, size in zip(place, sizes, strict=True)])
        return self._items[place]

    def _row_of_lane(self, corner: Sequence[int]) -> Value:
        buffer, writer, indices = self._buffer, self._buffer.writer, []
        matrix = writer.thread // _MATRIX_ROWS
        for number, (axis, count) in enumerate(zip(self._layout, self._group, strict=True)):
            side = axis.run * axis.lanes.values
            moving, most = (
                matrix % count * axis.span + writer.warp(axis.warps) * side,
                count * axis.span - side,
            )
            if number != buffer.minor:
                moving, most = moving + writer.thread % _MATRIX_ROWS, most + _MATRIX_ROWS - 1
            indices.append(Index(moving, most, corner[number]).within(buffer.shape[number]))
            matrix //= count
        return buffer.address(indices)

    def _read(self, corner: Sequence[int]) -> None:
        buffer, writer, count = self._buffer, self._buffer.writer, math.prod(self._group)
        (down, across), row = self._layout, self._row_of_lane(corner)
        buffer.pool.since_barrier.add(Touch.POOL_READ)
        if writer.is_checked:  # the checker does not see into the instruction
            writer.append(Access("load", Vector(I32, 4), [row], WIDEST_ACCESS)).volatile = True
        name = f"ldmatrix_{count}_trans" if self._is_transposed else f"ldmatrix_{count}"
        found = writer.primitive(name, Struct([I32] * count) if count > 1 else I32, row)
        for matrix in range(count):
            top = corner[0] + matrix % self._group[0] * down.span
            left = corner[1] + matrix // self._group[0] * across.span
            held = itertools.product(range(top, top + down.run), range(left, left + across.run))
            word = writer.member(found, matrix) if count > 1 else found
            self._items.update(zip(held, writer.unpacked(word, buffer.element), strict=True))
