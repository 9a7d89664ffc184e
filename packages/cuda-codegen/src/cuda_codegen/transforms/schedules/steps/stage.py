"""Has a block fetch what its threads read in a loop, a stretch at a time, into shared memory.

    for k { acc += a[i, k] * b[k, j] }    ->    for each 16 values of k {
                                                    fetch the next tiles of a and b into registers
                                                    16 repeats, which read the present tiles
                                                    store the registers in the other buffer; barrier }

The loads of one stretch are then in flight while the one before it is used.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import F32, F64, Float, Int, Struct, Type, size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.schedules.forms import (
    VECTOR_BYTES,
    Coordinate,
    Obstacle,
    Touch,
    form_of,
    offset_of,
    root_of,
)
from cuda_codegen.transforms.schedules.outline import trips_of
from cuda_codegen.transforms.schedules.reading.thread import Thread
from cuda_codegen.transforms.schedules.steps.tiles import Place
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lane, Lanes
from cuda_codegen.transforms.schedules.writing.team import Team, shared_array
from cuda_codegen.transforms.schedules.writing.widen import alignment_of_terms

_MOST_TILE_BYTES = 48 * 1024


class Operand(NamedTuple):
    load: Touch
    axis: Coordinate | None  # the one of the block's axes that it depends on


def _is_number(kind: Type) -> bool:
    return isinstance(kind, Int | Float) or kind in (Struct((F32, F32)), Struct((F64, F64)))


def operands_of(thread: Thread, loop: Op, spanned: Sequence[Coordinate]) -> list[Operand]:
    """The loads of an innermost loop that threads along one of the spanned axes have in common."""
    ops = list(inside(loop))[1:]
    if trips_of(loop) is None or not thread.outline.is_regular(loop) or any(each.is_loop for each in ops):
        return []
    found = []
    for op in ops:
        if not isinstance(op, Touch) or root_of(op).written or not _is_number(op.type):
            continue
        offset = offset_of(op)
        own = [axis for axis in spanned if offset.factor(axis)]
        if offset.factor(loop) and len(own) < min(2, len(spanned)) and thread.is_always_inside(op):
            found.append(Operand(op, own[0] if own else None))
    return found


class _Tile:
    """Two buffers of `depth` rows for one operand. A row has an item for each coordinate of the block."""

    def __init__(self, team: Team, loop: Op, load: Touch, place: Place | None, depth: int) -> None:
        self._team, self._writer = team, team.writer
        self.load, self._place, self._loop, self._depth = load, place, loop, depth
        size, offset = size_of(load.type), offset_of(load)
        self._items = VECTOR_BYTES // size
        self._width = place.axis.width if place else 1
        across = place.axis.coordinate if place else None
        self._runs_down = not across or abs(offset.factor(loop)) < abs(offset.factor(across))
        runs_along = loop if self._runs_down or not across else across
        limit = depth if self._runs_down or not place else place.axis.each
        aligned = alignment_of_terms(root_of(load), offset.without(runs_along))
        self._run = 1  # of the neighbouring items that a thread fetches at once
        if offset.factor(runs_along) == size and offset.constant % aligned == 0:
            self._run = math.gcd(limit, max(1, aligned // size))
        # Threads that fetch down a column would otherwise store into one bank.
        self._pitch = self._width + (self._items if place and self._runs_down else 0)
        self._buffer = depth * self._pitch
        if 2 * self._buffer * size > _MOST_TILE_BYTES:
            raise Obstacle("it would need too much shared memory", load)
        self.array = shared_array(f"tiles of {root_of(load).name}", 2 * self._buffer * size)

    def _index(self, buffer: Affine, row: Affine, column: Affine) -> Affine:
        """What neighbouring threads read with one instruction lies side by side."""
        start = buffer * self._buffer + row * self._pitch
        if not self._place:
            return start
        axis, items = self._place.axis, self._items
        if axis.each % items or not self._place.is_fastest:
            return start + column
        thread, step = self._writer.divided(column, axis.each)
        part, item = self._writer.divided(step, items)
        return start + (part * axis.threads + thread) * items + item

    def _shares(self) -> list[tuple[Affine, Affine, Value]]:
        """The row and the column of each item that this thread fetches, and whether the tile has it."""
        writer, team, run = self._writer, self._team, self._run
        count, found = self._depth * self._width // run, []
        for first in range(0, count, team.size):
            number = team.thread + first
            slow, fast = writer.divided(number, (self._depth if self._runs_down else self._width) // run)
            for item in range(run):
                row, column = (fast * run + item, slow) if self._runs_down else (slow, fast * run + item)
                found.append((row, column, writer.is_below(number, count)))
        return found

    def fetch(self, copier: Copier, lane: Lane, stretch: Affine) -> list[Value]:
        writer, found, offset = self._writer, [], offset_of(self.load)
        for row, column, exists in self._shares():
            at = lane.fork()
            at.values[self._loop] = writer.linear(stretch * self._depth + row)
            if self._place:
                axis = self._place.axis
                thread, step = writer.divided(column, axis.each)
                group = writer.clamped(self._place.first + thread, axis.groups)
                at.values[axis.coordinate] = writer.linear(group * axis.each + step)
            address = writer.address(root_of(self.load), copier.form_for(offset, at))
            found.append(writer.read(self.load.type, address, self.load.alignment, exists))
        return found

    def store(self, values: Values, buffer: Affine) -> None:
        for value, (row, column, exists) in zip(values, self._shares(), strict=True):
            self._writer.write_item(value, self.array, self._index(buffer, row, column), exists)

    def read(self, buffer: Affine, first_row: Affine, load: Op, lanes: Lanes) -> None:
        for lane in lanes:
            row, column = form_of(lane[self._loop]) - first_row, ZERO
            if self._place:
                axis = self._place.axis
                column = self._place.own * axis.each + lane.steps[axis.coordinate]
            lane.values[load] = self._writer.read_item(
                load.type, self.array, self._index(buffer, row, column)
            )


def _write_loop(copier: Copier, tiles: Sequence[_Tile], depth: int, loop: Op, lanes: Lanes) -> None:
    writer, carried = copier.writer, copier.carried(loop, lanes)
    stretches, left = divmod(trips_of(loop) or 0, depth)
    copier.hoist(loop, lanes)

    def fetch(stretch: Affine) -> Callable[[Affine], None]:
        fetched = [tile.fetch(copier, lanes[0], stretch) for tile in tiles]

        def store(buffer: Affine) -> None:
            for tile, values in zip(tiles, fetched, strict=True):
                tile.store(values, buffer)
            writer.barrier()

        return store

    def write_stretch(stretch: Affine, state: Values) -> Values:
        _, buffer = writer.divided(stretch, 2)
        store = fetch(writer.clamped(stretch + 1, range(stretches))) if stretches > 1 else None
        for tile in tiles:
            copier.rules[tile.load] = functools.partial(tile.read, buffer, stretch * depth)
        state = copier.repeat(carried, stretch * depth, depth, state)
        for tile in tiles:
            del copier.rules[tile.load]
        if store:
            store(writer.divided(stretch + 1, 2)[1])
        else:
            writer.barrier()
        return state

    fetch(ZERO)(ZERO)
    state = writer.over(ZERO, stretches, 1, carried.first(), write_stretch, copier.written_in(loop, lanes))
    copier.unrolled[loop] = min(copier.unrolled.get(loop, 1), 2)  # what is left runs once, so keep it short
    carried.bind(copier.repeat(carried, ZERO + stretches * depth, left, state))


def stage(team: Team, copier: Copier, thread: Thread, places: Sequence[Place], depth: int) -> None:
    spanned = {place.axis.coordinate: place for place in places if place.axis.width > 1}
    is_staged = False
    for loop in thread.outline.loops:
        operands = operands_of(thread, loop, list(spanned)) if (trips_of(loop) or 0) >= depth else []
        tiles = [_Tile(team, loop, load, spanned[axis] if axis else None, depth) for load, axis in operands]
        if tiles:
            copier.keep_together(loop)
            copier.rules[loop] = functools.partial(_write_loop, copier, tiles, depth)
            is_staged = True
    if not is_staged:
        raise Obstacle(f"no loop of {depth} or more repeats reads what other threads read too")
