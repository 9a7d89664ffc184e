"""A kernel as the work of one thread at some coordinates, for the facts of a launch."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from cuda_codegen.analysis.accesses import Accesses
from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.intervals import Interval
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Block, Call, Construct, Op, Slot
from cuda_codegen.ir.types import I32, I64, size_of
from cuda_codegen.ir.values import TRUE, Parameter, Value, integer
from cuda_codegen.passes.fold import fold_constants
from cuda_codegen.passes.sharing import settle_sharing
from cuda_codegen.transforms.schedules.forms import (
    Box,
    Coordinate,
    Obstacle,
    Root,
    Touch,
    form_of,
    lies_inside,
    offset_of,
    root_of,
)
from cuda_codegen.transforms.schedules.outline import Outline, does_work, trips_of
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.reading.counting import count_loops
from cuda_codegen.transforms.schedules.reading.lifting import lift_loads
from cuda_codegen.transforms.schedules.reading.promote import promote_cells
from cuda_codegen.transforms.schedules.reading.recurrences import carry_values
from cuda_codegen.transforms.schedules.reading.untangle import untangled
from cuda_codegen.transforms.schedules.writing.integers import Doubt
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lane, Lanes
from cuda_codegen.transforms.schedules.writing.writer import Writer

THREAD_INDICES = [Parameter(I64, f"tid_{axis}") for axis in "xyz"]  # in a kernel that is read by block
_ANYTHING: Interval = (-(2**63), 2**63)


@dataclass(frozen=True)
class Thread:
    """`body` is right for the threads in `box`. Those outside the launch's whole box do nothing."""

    body: Block
    box: Box
    parameters: Mapping[Value, Interval]
    doubts: tuple[Doubt, ...] = ()
    private: frozenset[Root] = frozenset()  # arrays in which each thread of the launch has its own cells

    @functools.cached_property
    def outline(self) -> Outline:
        return Outline(self.body, self.box)

    @property
    def count(self) -> int:
        return math.prod(map(len, self.box.values()))

    def axis(self, name: str) -> Coordinate:
        for coordinate in self.box:
            if coordinate.name == name:
                return coordinate
        raise Obstacle(f"it has no axis {name}, only {', '.join(each.name for each in self.box)}")

    def span(self, form: Affine) -> Interval:
        """Over the whole box and all repeats, whatever the branches."""

        def range_of(atom: Value) -> Interval:
            if isinstance(atom, Coordinate):
                return self.box[atom][0], self.box[atom][-1]
            if isinstance(atom, Parameter):
                return self.parameters.get(atom, _ANYTHING)
            trips = trips_of(atom) if isinstance(atom, Construct) else None
            return (0, trips - 1) if trips else _ANYTHING

        return form.span(range_of)

    def is_always_inside(self, load: Touch) -> bool:
        """Whether it is sound whatever the branches around it."""
        offset = offset_of(load)
        return lies_inside(root_of(load), offset, self.span(offset), size_of(load.type), load.alignment)

    def rewritten(
        self,
        box: Box,
        forms: Mapping[Coordinate, Affine] | None = None,
        prepare: Callable[[Copier], object] | None = None,
    ) -> "Thread":
        """Simplified for other coordinates. `forms` gives the old ones by the new, where they differ.

        Threads whose old coordinates lie outside the old box do nothing.
        """
        ranges: dict[Value, Interval] = {
            axis: (values[0], values[-1]) for axis, values in box.items() if len(values) > 1
        }
        fixed = {axis: ZERO + values[0] for axis, values in box.items() if len(values) == 1}
        writer = Writer({**self.parameters, **ranges})
        copier, lane = Copier(writer, self.outline), Lane()
        lane.values |= {axis: writer.linear(form) for axis, form in fixed.items()}
        lane.values |= {
            axis: writer.linear(copier.form_for(form, lane)) for axis, form in (forms or {}).items()
        }
        if prepare:
            prepare(copier)
        is_inside: Value = TRUE
        for axis in forms or ():
            is_inside = writer.both(is_inside, writer.is_among(form_of(lane[axis]), self.box[axis]))
        writer.only_if(is_inside, lambda: copier.run(self.body.ops, [lane]))
        reached = {axis: range(low, high + 1) for axis, (low, high) in writer.reach.items()}
        return Thread(
            writer.finish(), reached if writer.has_acted else {}, self.parameters, tuple(writer.doubts)
        )

    def within(self, box: Box) -> "Thread":
        """Simplified for a part of its box."""
        return replace(self.rewritten(box), box=box, private=self.private)

    def tightened(self) -> "Thread":
        """Simplified until its box and its code stop shrinking."""
        thread = self
        for _ in range(4):
            before, thread = thread, thread.rewritten(thread.box)
            if thread.box == before.box and len(thread.outline.ops) >= len(before.outline.ops):
                break
        return thread

    def unrolled(self, budget: int, most_trips: int) -> "Thread":
        """With short loops written out, each within `budget` operations, and updated cells in variables."""

        def prepare(copier: Copier) -> None:
            copier.peels = True
            _size_when_unrolled(copier.outline.body, budget, most_trips, copier.unrolled)

        def peel(copier: Copier) -> None:
            copier.peels = True

        thread = self.rewritten(self.box, prepare=peel).rewritten(self.box, prepare=prepare)
        promote_cells(Outline(thread.body, self.box), self.private)
        carry_values(Outline(thread.body, self.box))
        lift_loads(Outline(thread.body, self.box), self.is_always_inside)
        return replace(thread.rewritten(self.box), box=self.box)


def _size_when_unrolled(block: Block, budget: int, most_trips: int, unrolled: dict[Op, int]) -> float:
    """Adds the loops to write out. It is infinite if a loop stays."""
    size = 0.0
    for op in block.ops:
        if not op.is_loop:
            size += does_work(op) + sum(
                _size_when_unrolled(each, budget, most_trips, unrolled) for each in op.regions
            )
            continue
        each = max(1, _size_when_unrolled(op.body, budget, most_trips, unrolled))
        trips = trips_of(op)
        if trips and trips <= most_trips and trips * each <= budget:
            unrolled[op] = trips
            size += trips * each
        else:
            size = math.inf
    return size


def _roots(module: Module, launch: Launch, accesses: Accesses) -> dict[Value, Root]:
    roots: dict[Value, Root] = {}
    for address, name in launch.arrays(module.entry).items():
        alignment = 16 if launch.bound(f"{name}.alignment")[0] >= 16 else 1
        is_written = address in accesses.written
        roots[address] = Root(name, "argument", is_written, alignment, launch.offsets_in(name), address)
    named = {}
    for name, array in module.memory.items():
        is_shared = array["space"] != "constant"
        space = "shared" if is_shared else "constant"
        named[name] = Root(name, space, is_shared, array["alignment"], range(array["bytes"]))  # type: ignore[arg-type]
    for op in module.entry.ops():
        if isinstance(op, Slot):
            roots[op] = Root("a local array", "local", True, op.alignment, range(size_of(op.element)), op)
        elif isinstance(op, Call) and op.callee.is_memory:
            roots[op] = named[op.callee.name]
    return roots


class Kernel:
    """What both ways to read a kernel start from. Making one uses the module's entry point up."""

    def __init__(self, module: Module, launch: Launch) -> None:
        settle_sharing(module, launch)
        entry, accesses = module.entry, Accesses(module, module.entry)
        legality.require_plain_code(module, launch, accesses)
        self.launch = launch
        known: dict[Value, Value] = dict(_roots(module, launch, accesses))
        self._parameters: dict[Value, Interval] = {}
        for parameter, (low, high) in launch.integers(entry).items():
            if low == high:
                known[parameter] = integer(parameter.type, low)
            else:
                self._parameters[parameter] = low, high
        for op in entry.ops():
            match op.primitive:
                case ["register", "ntid" | "nctaid" as name, axis]:
                    sizes = launch.block if name == "ntid" else launch.grid
                    known[op] = integer(I32, sizes["xyz".index(axis)])
        for block in entry.all_blocks():
            block.ops = [op for op in block.ops if op not in known and not _marks_lifetime(op)]
        entry.substitute(known)
        fold_constants(entry)
        count_loops(entry, self._parameters)
        self._body = untangled(entry)

    def _read(self, sizes: list[int], position: Callable[[Writer, str, int, Affine], Affine]) -> Thread:
        axes = [Coordinate(name) for name in "xyz"]
        source = Thread(self._body, dict(zip(axes, map(range, sizes), strict=True)), self._parameters)

        def prepare(copier: Copier) -> None:
            def register(op: Op, lanes: Lanes) -> None:
                _, name, letter = op.primitive
                number = "xyz".index(letter)
                (lane,) = lanes
                found = position(copier.writer, name, number, copier.writer.exact(lane[axes[number]]))
                lane.values[op] = copier.writer.linear(found, I32)

            for op in source.outline.ops:
                if op.primitive[:2] in (("register", "tid"), ("register", "ctaid")):
                    copier.rules[op] = register

        thread = source.rewritten(source.box, prepare=prepare).tightened()
        legality.require_no_waiting(thread.outline)
        if not thread.box:
            raise Obstacle("only one thread has work")
        return thread

    def by_thread(self) -> Thread:
        """Its coordinates are those of `cuda.grid(3)`."""
        grid, block = self.launch.grid, self.launch.block

        def position(writer: Writer, name: str, axis: int, coordinate: Affine) -> Affine:
            of_block, in_block = writer.divided(coordinate, block[axis])
            return in_block if name == "tid" else of_block

        return self._read([blocks * threads for blocks, threads in zip(grid, block, strict=True)], position)

    def by_block(self) -> Thread:
        """Its coordinates are those of the block, in which each thread keeps its place."""

        def position(_: Writer, name: str, axis: int, coordinate: Affine) -> Affine:
            if name == "ctaid":
                return coordinate
            return Affine.atom(THREAD_INDICES[axis]) if self.launch.block[axis] > 1 else ZERO

        self._parameters |= {
            each: (0, count - 1) for each, count in zip(THREAD_INDICES, self.launch.block, strict=True)
        }
        return self._read(self.launch.grid, position)


def _marks_lifetime(op: Op) -> bool:
    return isinstance(op, Call) and op.callee.name.startswith("llvm.lifetime")
