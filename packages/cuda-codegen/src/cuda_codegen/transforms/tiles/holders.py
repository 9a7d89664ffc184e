"""Where a tile is while the kernel runs. Any holder can give its items in any layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from cuda_codegen.ir.types import Tile
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.buffers import Buffer, bytes_for
from cuda_codegen.transforms.tiles.layouts import Layout, Place, last_long_axis
from cuda_codegen.transforms.tiles.pool import Pool
from cuda_codegen.transforms.tiles.writer import Reader, Writer


class Holder(Protocol):
    def reader(self, layout: Layout) -> Reader: ...


@dataclass(frozen=True)
class Formula:
    """A tile that comes from no memory, such as a mask. It is computed where it is used."""

    reader: Callable[[Layout], Reader]


@dataclass(frozen=True)
class Registers:
    writer: Writer
    pool: Pool
    kind: Tile
    layout: Layout
    items: Mapping[Place, Value]

    def reader(self, layout: Layout) -> Reader:
        if layout == self.layout:
            return self.items.__getitem__
        return staged(self.writer, self.pool, self.kind, self.layout, self.items.__getitem__).reader(layout)


def staged(
    writer: Writer, pool: Pool, kind: Tile, layout: Layout, items: Reader, minor: int | None = None
) -> Buffer:
    """A copy in shared memory, for the present step only."""
    if minor is None:
        minor = last_long_axis(kind.shape)
    buffer = Buffer(
        writer, pool, pool.take(bytes_for(kind, minor), pool.step), kind.element, kind.shape, minor
    )
    buffer.write(layout, items)
    return buffer
