"""Lowers the loads, stores and atomic additions of tiles."""

from cuda_codegen.ir.ops import TileOp
from cuda_codegen.ir.types import size_of
from cuda_codegen.transforms.tiles import layouts
from cuda_codegen.transforms.tiles.buffers import Buffer, bytes_for
from cuda_codegen.transforms.tiles.holders import Registers
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.operations import type_of
from cuda_codegen.transforms.tiles.windows import Window, minor_axis

_SECTOR_BYTES = 32


def lower_load(kernel: Kernel, op: TileOp, is_global: bool) -> None:
    pool, kind, (fill, view, *offsets) = kernel.pool, type_of(op), op.operands
    kernel.before_access(op)
    window = Window(kernel.writer, kind, view, offsets)
    if op in kernel.plan.buffered:
        minor = minor_axis(view, kind)
        start = pool.take(bytes_for(kind, minor), kernel.outline.last_need(op))
        buffer = kernel.holders[op] = Buffer(kernel.writer, pool, start, kind.element, kind.shape, minor)
        pool.begin_write()
        window.copy_to(buffer, fill, is_global)
        pool.is_copying = True
    else:
        kernel.hold(op, window.load(kernel.plan.layouts[op], fill).__getitem__)
    kernel.after_access(op)


def _to_write(kernel: Kernel, op: TileOp) -> Registers:
    """In a layout whose warps write whole sectors, if there is room in shared memory to change to one."""
    tile, kind, pool = op.operands[0], type_of(op.operands[0]), kernel.pool
    minor, size = minor_axis(op.operands[1], kind), size_of(kind.element)
    layout = layouts.coalesced(kind.shape, size, kernel.writer.threads, minor)
    if isinstance(held := kernel.holders.get(tile), Registers):
        own, best = (axis.run * axis.lanes.values for axis in (held.layout[minor], layout[minor]))
        room = max(pool.most, pool.capacity // 2) - pool.used
        if (
            own >= min(_SECTOR_BYTES // size, best)
            or bytes_for(kind, layouts.last_long_axis(kind.shape)) > room
        ):
            return held
    return kernel.registers(tile, layout, kernel.reader(tile, layout))


def lower_write(kernel: Kernel, op: TileOp) -> None:
    held, (_, view, *offsets) = _to_write(kernel, op), op.operands
    kernel.before_access(op)
    window = Window(kernel.writer, held.kind, view, offsets)
    if op.name == "store":
        window.store(held.layout, held.items)
    else:
        window.add(op.name.partition(".")[2], held.layout, held.items)
    kernel.after_access(op)
