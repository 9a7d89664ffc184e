"""Writes a kernel anew, by the steps of a schedule. docs/schedules.md describes each step."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Memory, Module, inside, shared_layout
from cuda_codegen.ir.ops import Block
from cuda_codegen.ir.values import TRUE, WARP, Value
from cuda_codegen.transforms.schedules.forms import Coordinate, Obstacle
from cuda_codegen.transforms.schedules.outline import Axes
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.reading.padding import padded
from cuda_codegen.transforms.schedules.reading.space import Space, space_of
from cuda_codegen.transforms.schedules.reading.thread import THREAD_INDICES, Kernel, Thread
from cuda_codegen.transforms.schedules.steps.gather import Windows, gather_from_blocks, gather_in_place
from cuda_codegen.transforms.schedules.steps.jam import jam
from cuda_codegen.transforms.schedules.steps.privatize import Privatizer
from cuda_codegen.transforms.schedules.steps.rows import Crew, RowSplitter
from cuda_codegen.transforms.schedules.steps.speculate import speculate
from cuda_codegen.transforms.schedules.steps.stage import stage
from cuda_codegen.transforms.schedules.steps.targets import BIN_BYTES
from cuda_codegen.transforms.schedules.steps.tiles import Place, Tiling, interior_of
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lane, give_own_arrays
from cuda_codegen.transforms.schedules.writing.lower import lower_into
from cuda_codegen.transforms.schedules.writing.team import Team
from cuda_codegen.transforms.schedules.writing.writer import Writer
from cuda_codegen.variants.schedule import Steps

MOST_THREADS = 1024
MOST_LANES = 64
MOST_BLOCKS = 2**31 - 1
SHARED_BYTES = 48 * 1024
_UNROLLED_TRIPS = 32
_UNROLLED_OPERATIONS = 6400  # over all lanes
_UNROLLED_OPERATIONS_A_LANE = 600


class _Written(NamedTuple):
    body: Block
    blocks: int
    block: Sequence[int]


def unrolled_for(thread: Thread, lanes: int, steps: Steps) -> Thread:
    budget = min(_UNROLLED_OPERATIONS_A_LANE, _UNROLLED_OPERATIONS // lanes)
    return thread.unrolled(budget, steps.get("unroll", {}).get("upto", _UNROLLED_TRIPS))


def free_space(kernel: Kernel, steps: Steps) -> Space:
    """Of a kernel whose threads each work alone."""
    thread = kernel.by_thread()
    if op := legality.cooperation_in(thread.outline):
        raise Obstacle("the threads of a block work together", op)
    return space_of(padded(thread) if "pad" in steps else thread)


def _tiling(thread: Thread, steps: Steps) -> Tiling:
    def by_axis(*names: str) -> dict[Coordinate, int]:
        return {thread.axis(axis): count for name in names for axis, count in steps.get(name, {}).items()}

    keeps_edges_apart = not steps.keys().isdisjoint({"coarsen", "stage", "merge"})
    interior = interior_of(thread) if keeps_edges_apart else thread.box
    tiling = Tiling(thread.box, interior, by_axis("remap"), by_axis("coarsen", "merge"))
    if tiling.lanes * steps.get("jam", {}).get("by", 1) > MOST_LANES:
        raise Obstacle(f"a real thread can stand for at most {MOST_LANES}")
    return tiling


def _unroll(copier: Copier, steps: Steps) -> None:
    for loop in copier.outline.loops:
        if sum(each.is_loop for each in inside(loop)) == 1:
            copier.unrolled[loop] = steps.get("unroll", {}).get("by", 1)


def _groups_of(writer: Writer, places: Sequence[Place], have_work: bool) -> list[Affine]:
    """A thread that has no work stands in for the nearest that has, so that its addresses are sound."""
    bound = writer.as_atom if have_work else writer.clamped
    return [bound(place.first + place.own, place.axis.groups) for place in places]


def _frame_first(
    writer: Writer, tiles: int, frames: int, tile: Callable[[Affine], None], frame: Callable[[Affine], None]
) -> None:
    """Each block does one piece. Those of the frame are the slower, and start first."""
    block = writer.register("ctaid_x", frames + tiles)

    def write(piece: Callable[[Affine], None], first: int, count: int) -> tuple[()]:
        piece(writer.as_atom(block - first, range(count)))
        return ()

    writer.choose(
        writer.is_below(block, frames), lambda: write(frame, 0, frames), lambda: write(tile, frames, tiles)
    )


class _Tiled:
    """Threads that work alone, in tiles of any shape."""

    def __init__(self, space: Space, steps: Steps, fastmath: bool) -> None:
        self._thread, self._steps, self._fastmath = space.thread, steps, fastmath
        self._tiling = _tiling(space.thread, steps)
        self._interior = unrolled_for(space.thread.within(self._tiling.interior), self._tiling.lanes, steps)
        self._writer = Writer(space.thread.parameters)
        self._team = Team(self._writer, self._tiling.threads)
        self._private = None
        if "privatize" in steps:
            copies, outline = steps["privatize"].get("copies", 1), self._interior.outline
            budget = 1024 * steps["privatize"].get("kb", BIN_BYTES // 1024)
            self._private = Privatizer(self._team, space, outline, copies, budget, fastmath)
            if not self._private:
                raise Obstacle("it has no atomics that can be gathered in registers or in shared memory")

    def write(self) -> _Written:
        writer, tiling = self._writer, self._tiling
        frames = -(-tiling.frame_size // tiling.threads)
        blocks = frames + tiling.tiles
        if self._private:
            blocks = min(self._steps["privatize"].get("blocks", blocks), max(frames, tiling.tiles))
            block = writer.register("ctaid_x", blocks)
            written = [*self._private.scratch, *self._thread.outline.accesses]
            writer.for_each(block * -1 + blocks - 1, frames, blocks, self._write_frame, written)
            writer.for_each(block, tiling.tiles, blocks, self._write_tile, written)
            self._private.finish()
        else:
            _frame_first(writer, tiling.tiles, frames, self._write_tile, self._write_frame)
        return _Written(writer.finish(), blocks, (tiling.threads, 1, 1))

    def _copier(self, thread: Thread, differing: Axes | None) -> Copier:
        copier = Copier(self._writer, thread.outline, differing)
        if self._private:
            self._private.install(copier)
        return copier

    def _write_frame(self, piece: Affine) -> None:
        writer, tiling = self._writer, self._tiling
        number = piece * tiling.threads + self._team.thread

        def write() -> None:
            lane = tiling.lane_in_frame(writer, writer.as_atom(number, range(tiling.frame_size)))
            self._copier(self._thread, frozenset()).run(self._thread.body.ops, [lane])

        writer.only_if(writer.is_below(number, tiling.frame_size), write)

    def _write_tile(self, tile: Affine) -> None:
        writer, tiling, steps, thread = self._writer, self._tiling, self._steps, self._interior
        copier = self._copier(thread, None if "jam" in steps else tiling.coarsened)
        places = tiling.places(writer, tile, self._team.thread)
        _unroll(copier, steps)
        needs_all = "stage" in steps
        if "stage" in steps:
            stage(self._team, copier, thread, places, steps["stage"].get("depth", 8))
        windows = Windows(copier) if "gather" in steps else None
        if "gather" in steps:
            needs_all |= gather_in_place(self._team, copier, tiling.across_warp, "jam" in steps)
        if "speculate" in steps and (
            self._fastmath or not speculate(copier, steps["speculate"].get("widen", 0))
        ):
            raise Obstacle("no loop of it divides or takes roots in a way that can be speculated on")
        if "jam" in steps and not jam(copier, steps["jam"].get("by", 1)):
            raise Obstacle("no loop of it has repeats that can go together")
        has_work = tiling.has_work(writer, places)

        def write(mask: Value) -> None:
            lanes = tiling.lanes_at(writer, _groups_of(writer, places, not needs_all), mask)
            give_own_arrays(thread.outline, lanes)
            copier.run(thread.body.ops, lanes)
            if windows:
                windows.write()

        if needs_all:
            write(has_work)
        else:
            writer.only_if(has_work, functools.partial(write, TRUE))


def _in_rows(space: Space, steps: Steps) -> _Written:
    thread, amounts = unrolled_for(space.thread, MOST_LANES, steps), steps["split-rows"]
    tiling = _tiling(thread, steps)
    crew = Crew(tiling.threads, amounts.get("threads", WARP), amounts.get("run", 1), amounts.get("each", 1))
    if WARP % crew.rows or crew.each % crew.run or crew.each > MOST_LANES:
        raise Obstacle("the crews of a block must divide a warp, and a member's repeats must be whole runs")
    writer = Writer(thread.parameters)
    team, copier = Team(writer, crew.rows * crew.size), Copier(writer, thread.outline)
    splitter = RowSplitter(team, copier, crew)
    places = tiling.places(writer, writer.register("ctaid_x", tiling.tiles), splitter.row)
    (lane,) = tiling.lanes_at(writer, _groups_of(writer, places, False), tiling.has_work(writer, places))
    splitter.install(lane)
    copier.run(thread.body.ops, [lane])
    return _Written(writer.finish(), tiling.tiles, (team.size, 1, 1))


def _merged(kernel: Kernel, steps: Steps) -> _Written:
    """Several blocks in one, whose threads keep their places."""
    thread = kernel.by_block()
    tiling = _tiling(thread, steps)
    interior = unrolled_for(thread.within(tiling.interior), tiling.lanes, steps)
    writer = Writer(thread.parameters)
    indices: dict[Value, Value] = {
        each: writer.linear(writer.register(each.name, count))
        for each, count in zip(THREAD_INDICES, kernel.launch.block, strict=True)
    }

    def run(code: Thread, lanes: Sequence[Lane]) -> None:
        for lane in lanes:
            lane.values |= indices
        give_own_arrays(code.outline, lanes)
        copier = Copier(writer, code.outline, tiling.coarsened)
        if "gather" in steps:
            gather_from_blocks(copier, tiling.coarsened)
        copier.run(code.body.ops, lanes)

    def write_tile(tile: Affine) -> None:
        run(interior, tiling.lanes_at(writer, _groups_of(writer, tiling.places(writer, tile, ZERO), True)))

    def write_frame(piece: Affine) -> None:
        run(thread, [tiling.lane_in_frame(writer, piece)])

    _frame_first(writer, tiling.tiles, tiling.frame_size, write_tile, write_frame)
    return _Written(writer.finish(), tiling.tiles + tiling.frame_size, kernel.launch.block)


def _make_shared_memory_dynamic(module: Module) -> None:
    """Only that can be larger than `SHARED_BYTES`. Each launch of the variant then asks for it."""
    for name, array in module.memory.items():
        if array["space"] == "shared":
            size, alignment = array["bytes"], array["alignment"]
            module.memory[name] = Memory(space="dynamic", bytes=0, alignment=alignment, reserved=size)


def apply_schedule(module: Module, launch: Launch, steps: Steps, fastmath: bool) -> Launch:
    """Rewrites the module, and gives the launch that it then needs. Raises ScheduleError."""
    if not module.entry.structured:
        raise Obstacle("Numba's front end compiled some of it")
    kernel = Kernel(module, launch)
    if "merge" in steps:
        written = _merged(kernel, steps)
    elif "split-rows" in steps:
        written = _in_rows(free_space(kernel, steps), steps)
    else:
        written = _Tiled(free_space(kernel, steps), steps, fastmath).write()
    lower_into(module, written.body)
    if written.block[0] > MOST_THREADS or written.blocks > MOST_BLOCKS:
        raise Obstacle("its launch would be too large")
    if shared_layout(module.memory)[1] > SHARED_BYTES:
        if "kb" not in steps.get("privatize", {}):
            raise Obstacle("it would need too much shared memory")
        _make_shared_memory_dynamic(module)
    return launch.reshaped((written.blocks, 1, 1), written.block)
