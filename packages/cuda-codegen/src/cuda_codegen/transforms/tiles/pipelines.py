"""Loads a loop's operands some turns ahead, into a ring of buffers.

    for k in range(n):             start the copies for turns 0 and 1
        use(load(k))         ->    for k in range(n):
                                       wait for turn k; barrier; start the copies for turn k + 2
                                       use(ring[k % 3])

The one barrier also tells that every thread is done with the turn before, whose buffer is filled next.
"""

import math
from collections.abc import Collection, Sequence

from cuda_codegen.analysis.accesses import LOADS
from cuda_codegen.ir.module import inside, walk
from cuda_codegen.ir.ops import Construct, Exit, Op, Phi, TileOp
from cuda_codegen.ir.types import I32
from cuda_codegen.ir.values import IntConstant, Value, integer
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.tiles.buffers import Buffer, bytes_for
from cuda_codegen.transforms.tiles.operations import name_of, type_of
from cuda_codegen.transforms.tiles.pool import Pool, Touch
from cuda_codegen.transforms.tiles.windows import Window, minor_axis
from cuda_codegen.transforms.tiles.writer import Writer

_REGISTERS = 2**16  # of a multiprocessor
_OTHER_REGISTERS = 64  # that a thread needs beside its sums, roughly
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


def bytes_a_turn(loads: Sequence[Op]) -> int:
    return sum(bytes_for(type_of(load), minor_axis(load.operands[1], type_of(load))) for load in loads)


def stages_for(loop: Construct, loads: Sequence[Op], pool: Pool, threads: int) -> int:
    """A second block on the multiprocessor hides more waits than a longer ring, if the registers allow it."""
    size, room = bytes_a_turn(loads), pool.capacity - pool.used
    sums = sum(math.prod(type_of(op).shape) for op in loop.body.ops if name_of(op) == "matmul")
    room_beside_another = (pool.capacity - _DRIVER_BYTES) // 2 - pool.used
    if 2 * (sums + _OTHER_REGISTERS * threads) <= _REGISTERS and room_beside_another >= 2 * size:
        return room_beside_another // size
    return room // size


class Pipeline:
    """Made ahead of the loop, where it starts the first copies."""

    def __init__(
        self, writer: Writer, pool: Pool, loop: Construct, loads: Sequence[Op], stages: int, until: int
    ) -> None:
        self._writer, self._pool, self._loop, self._loads, self._stages = writer, pool, loop, loads, stages
        needed = {op for load in loads for op in _recipe(loop, load) or ()}
        self._recipe = [op for op in loop.body.ops if op in needed]
        self._ring = pool.take(stages * bytes_a_turn(loads), until)
        pool.wait_for(Touch.POOL_READ, Touch.POOL_WRITE, Touch.ARRAY_WRITE)
        start, stop = (Num(writer, bound, loop.signed) for bound in loop.operands[:2])
        for turn in range(stages - 1):
            self._fetch(start, turn, writer.number(turn), start < stop)
        self._slot = Phi(I32, [integer(I32, 0)], [writer.block])

    def _buffers(self, slot: Num) -> dict[Value, Buffer]:
        writer, found = self._writer, dict[Value, Buffer]()
        start = writer.moved(self._ring, slot * bytes_a_turn(self._loads))
        for number, load in enumerate(self._loads):
            kind, own = type_of(load), writer.moved(start, bytes_a_turn(self._loads[:number]))
            found[load] = Buffer(
                writer, self._pool, own, kind.element, kind.shape, minor_axis(load.operands[1], kind)
            )
        return found

    def _fetch(self, counter: Num, ahead: int, slot: Num, *conditions: Num) -> None:
        """A turn past the end copies nothing, but still counts as a group."""
        writer, (_, stop, step) = self._writer, self._loop.operands
        distance = counter.like(step) * ahead
        exists = writer.number((counter.like(stop) - counter).ir) > distance
        with writer.only_if(writer.all_of([exists, *conditions])):
            values: dict[Value, Value] = {self._loop: (counter + distance).ir}
            writer.repeat_code(self._recipe, values)
            for load, buffer in zip(self._loads, self._buffers(slot).values(), strict=True):
                fill, view, *offsets = (values.get(operand, operand) for operand in load.operands)
                Window(writer, type_of(load), view, offsets).copy_to(buffer, fill, is_global=True)
        writer.primitive("copy_commit")

    def begin_turn(self) -> dict[Value, Buffer]:
        """Gives the buffer of each load."""
        writer, slot = self._writer, self._writer.number(self._slot)
        self._loop.regions[0].ops.append(self._slot)
        writer.primitive(f"copy_wait_{self._stages - 2}")
        self._pool.barrier()
        self._fetch(
            Num(writer, self._loop, self._loop.signed),
            self._stages - 1,
            where(slot == 0, self._stages, slot) - 1,
        )
        self._slot.add(where(slot == self._stages - 1, 0, slot + 1).ir, writer.block)
        return self._buffers(slot)
