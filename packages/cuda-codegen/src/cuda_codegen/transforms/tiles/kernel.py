"""What the parts of the lowering share: the kernel's plan, and the holder of each tile so far."""

from cuda_codegen.analysis.accesses import LOADS
from cuda_codegen.ir.ops import Op, TileOp
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.values import Value, zero
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.holders import Holder, Registers, staged
from cuda_codegen.transforms.tiles.layouts import Layout, places
from cuda_codegen.transforms.tiles.operations import name_of, type_of
from cuda_codegen.transforms.tiles.outline import Outline
from cuda_codegen.transforms.tiles.planning import Plan
from cuda_codegen.transforms.tiles.pool import Pool, Touch
from cuda_codegen.transforms.tiles.writer import Reader, Writer


def _touch_of(op: Op) -> Touch | None:
    """What an operation does to arrays."""
    if op.code in LOADS or name_of(op) == "load":
        return Touch.ARRAY_READ
    if op.code in ("store", "store_item", "atomicrmw", "cmpxchg") or name_of(op) in ("store", "atomic_add"):
        return Touch.ARRAY_WRITE
    is_foreign = op.code == "call" and op.has_effect and op.effect not in (Effect.OUTPUT, Effect.WAIT)
    return Touch.ARRAY_WRITE if is_foreign else None


class Kernel:
    def __init__(self, outline: Outline, plan: Plan, writer: Writer, pool: Pool) -> None:
        self.outline, self.plan, self.writer, self.pool = outline, plan, writer, pool
        self.holders: dict[Value, Holder] = {}
        self.touches = {op: touch for op in outline.ops if (touch := _touch_of(op))}

    def reader(self, tile: Value, layout: Layout) -> Reader:
        if tile in self.holders:
            return self.holders[tile].reader(layout)
        return lambda _: zero(type_of(tile).element)  # a variable that has not been assigned

    def registers(self, tile: Value, layout: Layout, items: Reader) -> Registers:
        values = {place: items(place) for place in places(layout, type_of(tile).shape)}
        return Registers(self.writer, self.pool, type_of(tile), layout, values)

    def hold(self, tile: Value, items: Reader) -> None:
        """The items are in the tile's planned layout."""
        self.holders[tile] = self.registers(tile, self.plan.layouts[tile], items)

    def in_registers(self, tile: Value) -> Registers:
        """In whichever layout it has."""
        if isinstance(holder := self.holders.get(tile), Registers):
            return holder
        layout = self.plan.coalesced(tile)
        return self.registers(tile, layout, self.reader(tile, layout))

    def in_shared(self, tile: Value) -> Buffer:
        if isinstance(holder := self.holders.get(tile), Buffer):
            return holder
        held = self.in_registers(tile)
        return staged(self.writer, self.pool, held.kind, held.layout, held.items.__getitem__)

    # The program cannot tell which thread accesses an item, so the block's accesses keep their order.

    def _rivals(self, access: Op) -> list[Op]:
        own = self.touches[access]
        return [other for other, touch in self.touches.items() if Touch.ARRAY_WRITE in (own, touch)]

    def before_access(self, access: Op) -> None:
        earlier = [other for other in self._rivals(access) if self.outline.may_follow(access, other)]
        self.pool.wait_for(*{self.touches[other] for other in earlier})

    def after_access(self, access: Op) -> None:
        """A thread's own access may lie in a branch, where no barrier can stand, so its barrier is here."""
        self.pool.since_barrier.add(self.touches[access])
        of_threads = [other for other in self._rivals(access) if not isinstance(other, TileOp)]
        if any(self.outline.may_follow(other, access) for other in of_threads):
            self.pool.barrier()
