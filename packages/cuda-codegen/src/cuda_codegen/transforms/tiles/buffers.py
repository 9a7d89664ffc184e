"""A tile in shared memory: rows along its minor axis, whose pieces of 16 bytes are swizzled.

Each row exchanges its pieces by its own number, so that the same piece of eight rows lies in all 32 banks.
Longer rows than 128 bytes are cut into *slabs* of that width, one after another, as Hopper wants them.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cuda_codegen.ir.types import Tile, Type, aligned, power_of_two_from, size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.layouts import WIDEST_ACCESS, Layout, Place, Shape, places, replaced
from cuda_codegen.transforms.tiles.matrix_reads import MATRIX_ROWS, matrix_reader
from cuda_codegen.transforms.tiles.pool import ALIGNMENT, Pool, Touch
from cuda_codegen.transforms.tiles.writer import Index, Reader, Writer, access_type


def slab_width(kind: Tile, minor: int) -> int:
    return min(power_of_two_from(kind.shape[minor] * size_of(kind.element)), ALIGNMENT)


def bytes_for(kind: Tile, minor: int) -> int:
    rows = math.prod(kind.shape) // kind.shape[minor]
    pitch = aligned(kind.shape[minor] * size_of(kind.element), slab_width(kind, minor))
    return aligned(rows * pitch, ALIGNMENT)


@dataclass(eq=False)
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

    @property
    def size(self) -> int:
        return bytes_for(Tile(self.element, self.shape), self.minor)

    @property
    def width(self) -> int:
        """Of a slab, in bytes."""
        return slab_width(Tile(self.element, self.shape), self.minor)

    @property
    def slab_bytes(self) -> int:
        return math.prod(self.shape) // self.shape[self.minor] * self.width

    def address(self, indices: Sequence[Index]) -> Value:
        writer, size, width = self.writer, size_of(self.element), self.width
        row, fixed_row = writer.number(0), 0
        for axis, (index, extent) in enumerate(zip(indices, self.shape, strict=True)):
            if axis != self.minor:
                row, fixed_row = row * extent + index.moving, fixed_row * extent + index.fixed
        along = indices[self.minor]
        # Whole groups of rows and whole slabs leave the swizzle alone, so they stay a constant.
        near_row, (far_slabs, near_column) = fixed_row % MATRIX_ROWS, divmod(along.fixed * size, width)
        row, column = row + near_row, along.moving * size + near_column
        near = row * width
        if along.most * size + near_column >= width:
            near, column = near + column // width * self.slab_bytes, column % width
        if width > WIDEST_ACCESS:
            column ^= row // (ALIGNMENT // width) % (width // WIDEST_ACCESS) * WIDEST_ACCESS
        far = (fixed_row - near_row) * width + far_slabs * self.slab_bytes
        return writer.moved(writer.moved(self.start, near + column), far)

    def _run(self, layout: Layout) -> int:
        """The items in one access."""
        return math.gcd(
            layout[self.minor].run, self.shape[self.minor], WIDEST_ACCESS // size_of(self.element)
        )

    def write(self, layout: Layout, items: Reader) -> None:
        writer, width, minor = self.writer, self._run(layout), self.minor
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
        if not shifts and (matrices := matrix_reader(self, layout)):
            return matrices
        width, minor = self._run(layout), self.minor

        @functools.cache
        def run_at(place: Place) -> list[Value]:
            indices = self.writer.indices(layout, place)
            for axis, shift in (shifts or {}).items():
                indices[axis] = shift._replace(fixed=place[axis])
            return self.read(indices, width)

        return lambda place: run_at(replaced(place, minor, place[minor] // width * width))[
            place[minor] % width
        ]
