"""Loads a loop's operands some turns ahead, into a ring of buffers.

    for k in range(n):             start the copies for turns 0 and 1
        use(load(k))         ->    for k in range(n):
                                       wait for turn k; barrier; start the copies for turn k + 2
                                       use(ring[k % 3])

The one barrier also tells that every thread is done with the turn before, whose buffer is filled next.
Where warpgroups' products lag, that is the turn before the last.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.accesses import LOADS
from cuda_codegen.ir.module import inside, walk
from cuda_codegen.ir.ops import Construct, Exit, Op, Phi, TileOp
from cuda_codegen.ir.types import I32, aligned, size_of
from cuda_codegen.ir.values import IntConstant, Value, integer
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.tiles.buffers import Buffer, bytes_for
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.operations import forms_of, is_tile, name_of, type_of
from cuda_codegen.transforms.tiles.planning import SHORT_SUMS, untransposed
from cuda_codegen.transforms.tiles.pool import Pool, Touch
from cuda_codegen.transforms.tiles.warpgroups import show_reads_to_checker
from cuda_codegen.transforms.tiles.windows import Window, minor_axis

REGISTERS = 2**16  # of a multiprocessor
# What a thread needs beside its sums, roughly. Warpgroups leave their operands in shared memory.
_OTHER_REGISTERS, _OTHER_REGISTERS_IN_GROUPS = 64, 32
_DRIVER_BYTES = 1024  # of shared memory, for each block


def _leaves_arrays_alone(op: Op) -> bool:
    if isinstance(op, TileOp):
        return name_of(op) not in ("store", "atomic_add")
    return bool(op.regions) or isinstance(op, Exit) or not op.has_effect or op.primitive[:1] == ("check",)


def _is_plain(loop: Construct) -> bool:
    """Whether it runs all its turns, and nothing in it can change what a later turn loads."""
    *inner, last = walk(loop.body)
    own, step = set(inner), loop.operands[2]
    if not (isinstance(step, IntConstant) and 0 < step.value < 2**24):
        return False
    if not (last is loop.body.ops[-1] and isinstance(last, Exit) and last.code == "continue"):
        return False
    stays = all(op.construct in own for op in inner if isinstance(op, Exit))
    return last.construct is loop and stays and all(map(_leaves_arrays_alone, inner))


def _is_arithmetic(op: Op) -> bool:
    return not (op.has_effect or isinstance(op, Phi | TileOp) or op.code in (*LOADS, "alloca"))


def _recipe(loop: Construct, load: Op) -> set[Op] | None:
    """The operations of the body that give a load's operands. None unless the counter settles them."""
    own = set(inside(loop)) - {loop}

    def own_operands(op: Op) -> list[Op]:
        return [operand for operand in op.operands if isinstance(operand, Op) and operand in own]

    found = reached(own_operands(load), own_operands)
    return found if all(map(_is_arithmetic, found)) else None


def early_loads(loop: Construct, buffered: Collection[Value]) -> list[Op]:
    if loop.code != "for" or not _is_plain(loop):
        return []
    loads = (op for op in loop.body.ops if op in buffered and name_of(op) == "load")
    return [load for load in loads if _recipe(loop, load) is not None]


def bytes_a_turn(loads: Sequence[Op], pool: Pool) -> int:
    sizes = (bytes_for(type_of(load), minor_axis(load.operands[1], type_of(load))) for load in loads)
    return sum(aligned(size, pool.alignment) for size in sizes)


class Ring(NamedTuple):
    stages: int
    blocks: int  # that have room on a multiprocessor
    lags: bool  # whether a turn's products go on into the next, and so keep their stage for longer


def _registers_for(kernel: Kernel, loop: Construct) -> int:
    """Of a block, roughly."""
    plan, sums = kernel.plan, 0
    for product in (op for op in walk(loop.body) if name_of(op) == "matmul"):
        has_two_sets = product in plan.by_groups and forms_of(product)[0] in SHORT_SUMS
        sums += math.prod(type_of(product).shape) * (2 if has_two_sets else 1)
        if (first := product.operands[0]) not in plan.buffered and plan.is_reused(first, product):
            sums += math.prod(type_of(first).shape) * size_of(type_of(first).element) // 4
    carried = sum(math.prod(type_of(op).shape) for op in loop.regions[0].ops if is_tile(op))
    others = _OTHER_REGISTERS_IN_GROUPS if plan.by_groups else _OTHER_REGISTERS
    return max(sums, carried) + others * kernel.writer.threads


def ring_for(kernel: Kernel, loop: Construct, loads: Sequence[Op], most_stages: int) -> Ring:
    """A second block on the multiprocessor hides more waits than a longer ring, if the registers allow it."""
    pool = kernel.pool
    size = bytes_a_turn(loads, pool)
    blocks, stages = 2, ((pool.capacity - _DRIVER_BYTES) // 2 - pool.used) // size
    if 2 * _registers_for(kernel, loop) > REGISTERS or stages < 2:
        blocks, stages = 1, (pool.capacity - pool.used) // size
    stages = min(stages, most_stages)
    return Ring(stages, blocks, lags=stages > 2)


class Pipeline(ABC):
    """Made ahead of the loop, where it starts the first copies."""

    def __init__(self, kernel: Kernel, loop: Construct, loads: Sequence[Op], ring: Ring) -> None:
        writer, pool = kernel.writer, kernel.pool
        self._writer, self._pool, self._loop, self._loads = writer, pool, loop, loads
        self._stages, self._counter = ring.stages, Num(writer, loop, loop.signed)
        self.lagging = kernel.plan.lagging(loop, loads) if ring.lags else []
        needed = {op for load in loads for op in _recipe(loop, load) or ()}
        self._recipe = [op for op in loop.body.ops if op in needed]
        self._ring = pool.take(ring.stages * bytes_a_turn(loads, pool), kernel.outline.end[loop])
        self._slot = Phi(I32, [integer(I32, 0)], [writer.block])
        pool.blocks = min(pool.blocks or ring.blocks, ring.blocks)
        pool.wait_for(Touch.POOL_READ, Touch.POOL_WRITE, Touch.ARRAY_WRITE)

    def _buffers(self, slot: Num) -> dict[Value, Buffer]:
        writer, pool, found = self._writer, self._pool, dict[Value, Buffer]()
        start = writer.moved(self._ring, slot * bytes_a_turn(self._loads, pool))
        for number, load in enumerate(self._loads):
            kind, own = type_of(load), writer.moved(start, bytes_a_turn(self._loads[:number], pool))
            found[load] = Buffer(
                writer, pool, own, kind.element, kind.shape, minor_axis(load.operands[1], kind)
            )
        return found

    def _later_slot(self, turns: int) -> Num:
        slot = self._writer.number(self._slot)
        if turns == self._stages:
            return slot
        return where(slot < self._stages - turns, slot + turns, slot - (self._stages - turns))

    def _has_turn_before(self) -> Num:
        return self._counter != self._counter.like(self._loop.operands[0])

    @abstractmethod
    def _start_copies(self, slot: Num, values: Mapping[Value, Value]) -> None:
        """`values` has what the body's operations give in the turn that the copies are for."""

    def _fetch(self, counter: Num, ahead: int, slot: Num, *conditions: Num) -> None:
        """A turn past the end copies nothing."""
        writer, (_, stop, step) = self._writer, self._loop.operands
        distance = counter.like(step) * ahead
        exists = writer.number((counter.like(stop) - counter).ir) > distance
        later = counter + distance
        # The last test follows from the first, but is the one that the ranges understand.
        with writer.only_if(writer.all_of([exists, *conditions, later < counter.like(stop)])):
            values: dict[Value, Value] = {self._loop: later.ir}
            writer.repeat_code(self._recipe, values)
            self._start_copies(slot, values)

    def _fetch_first(self, turns: int) -> None:
        start, stop = map(self._counter.like, self._loop.operands[:2])
        for turn in range(turns):
            self._fetch(start, turn, self._writer.number(turn), start < stop)

    def begin_turn(self) -> dict[Value, Buffer]:
        """Gives the buffer of each load."""
        self._loop.regions[0].ops.append(self._slot)
        self._slot.add(self._later_slot(1).ir, self._writer.block)
        return self._buffers(self._writer.number(self._slot))

    def wait_for_turn_before(self) -> None:
        """After the last of a turn's lagging products has started."""
        if self._writer.is_checked:
            with self._writer.only_if(self._has_turn_before()):
                buffers = self._buffers(self._later_slot(self._stages - 1))
                for factor in (each for product in self.lagging for each in product.operands[:2]):
                    if (load := untransposed(factor)) in buffers:
                        show_reads_to_checker(buffers[load])
        self._writer.primitive(f"group_wait_{len(self.lagging)}")

    def end_turn(self) -> None:  # noqa: B027
        """At the end of the loop's body."""

    def end(self) -> None:  # noqa: B027
        """After the loop."""


class ThreadPipeline(Pipeline):
    """Every thread copies some pieces."""

    def __init__(self, kernel: Kernel, loop: Construct, loads: Sequence[Op], ring: Ring) -> None:
        if ring.blocks > 1 and ring.stages < 4:  # the other block fills the gaps, and copies need two turns
            ring = ring._replace(lags=False)
        super().__init__(kernel, loop, loads, ring)
        self._ahead = ring.stages - (2 if self.lagging else 1)
        self._fetch_first(self._ahead)

    def _start_copies(self, slot: Num, values: Mapping[Value, Value]) -> None:
        for load, buffer in zip(self._loads, self._buffers(slot).values(), strict=True):
            fill, view, *offsets = (values.get(operand, operand) for operand in load.operands)
            Window(self._writer, type_of(load), view, offsets).copy_to(buffer, fill, is_global=True)

    def _fetch(self, counter: Num, ahead: int, slot: Num, *conditions: Num) -> None:
        """A turn past the end still counts as a group."""
        super()._fetch(counter, ahead, slot, *conditions)
        self._writer.primitive("copy_commit")

    def begin_turn(self) -> dict[Value, Buffer]:
        self._writer.primitive(f"copy_wait_{self._ahead - 1}")
        self._pool.since_barrier.add(Touch.POOL_WRITE)
        self._pool.barrier()
        self._fetch(self._counter, self._ahead, self._later_slot(self._ahead))
        return super().begin_turn()
