"""What the choice of a schedule knows of a thread: its work, its loops, and how its accesses move."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.forms import (
    VECTOR_BYTES,
    Coordinate,
    Root,
    Touch,
    is_atomic,
    is_costly,
    item_bytes,
    offset_of,
    root_of,
)
from cuda_codegen.transforms.schedules.outline import does_work, trips_of
from cuda_codegen.transforms.schedules.reading.thread import Thread
from cuda_codegen.transforms.schedules.writing.widen import alignment_of_terms

SHORT_AXIS = 4  # such as the colours of a pixel, which one thread can take
_SHORT_ROW_BYTES = 256
_SCATTERED_SECTORS = 12  # a guess, where data decides
_COSTLY_OPERATIONS, _ATOMIC_OPERATIONS = 20, 100


def work_of(ops: Iterable[Op]) -> int:
    """Roughly, in instructions."""
    return sum(_COSTLY_OPERATIONS if is_costly(op) else does_work(op) for op in ops)


class Stream(NamedTuple):
    """An access to an argument."""

    op: Op
    size: int
    repeats: int


class Survey:
    def __init__(self, thread: Thread) -> None:
        self.thread, self.outline = thread, thread.outline
        self.size = work_of(self.outline.ops)
        self.work = sum(work_of([op]) * self.outline.repeats(op) for op in self.outline.ops)
        self.streams = [
            Stream(op, item_bytes(op), self.outline.repeats(op))
            for op in self.outline.ops
            if isinstance(op, Touch) and root_of(op).space == "argument"
        ]
        self.short = [axis for axis, values in thread.box.items() if len(values) <= SHORT_AXIS]
        long = [axis for axis in thread.box if axis not in self.short]
        if not long:
            long, self.short = list(thread.box), []
        # The one that coalesces best is first. Of those that do not, the one with shorter steps is ahead.
        self.axes = sorted(long, key=lambda axis: (self.sectors_along(axis), self._bytes_along(axis)))

    @property
    def work_with_atomics(self) -> int:
        atomics = sum(self.outline.repeats(op) for op in self.outline.ops if is_atomic(op))
        return self.work + _ATOMIC_OPERATIONS * atomics

    def sectors(self, stream: Stream, axis: Coordinate) -> int:
        """Of 32 bytes, that a warp along this axis touches."""
        if stride := abs(offset_of(stream.op).factor(axis)):
            return min(WARP, stride)
        return _SCATTERED_SECTORS if axis in self.outline.varies_with(stream.op.operands[0]) else 1

    def sectors_along(self, axis: Coordinate) -> int:
        weights = {"load": 2, "store": 3}
        return sum(self.sectors(each, axis) * each.repeats * weights[each.op.code] for each in self.streams)

    def _bytes_along(self, axis: Coordinate) -> int:
        return sum(abs(offset_of(each.op).factor(axis)) for each in self.streams)

    def contiguous_along(self, axis: Coordinate) -> list[Stream]:
        return [each for each in self.streams if 0 < abs(offset_of(each.op).factor(axis)) <= VECTOR_BYTES]

    def vector_counts(self, axis: Coordinate) -> list[int]:
        """How many neighbours on the axis fill a wide access, for each array where that is aligned."""
        counts = set()
        for stream in self.contiguous_along(axis):
            offset = offset_of(stream.op)
            others = functools.reduce(lambda form, short: form.without(short), [axis, *self.short], offset)
            aligned = alignment_of_terms(root_of(stream.op), others)
            stride = abs(offset.factor(axis))
            if aligned > stream.size:
                counts.add(max(1, aligned // (stride & -stride)))
        return sorted(counts)

    def rows_to_align(self, axis: Coordinate) -> int:
        """Where threads take short rows, how many of them make a whole number of wide accesses; else 0."""
        steps = [abs(offset_of(each.op).factor(axis)) for each in self.streams]
        rows = [step for step in steps if VECTOR_BYTES < step <= _SHORT_ROW_BYTES]
        return min(4, VECTOR_BYTES // math.gcd(VECTOR_BYTES, *rows)) if rows else 0

    def overlaps_along(self, axis: Coordinate) -> bool:
        """Whether neighbours on the axis load windows that overlap."""
        windows: dict[tuple[Root, Affine], set[int]] = defaultdict(set)
        for stream in self.streams:
            offset = offset_of(stream.op)
            if stream.op.code == "load" and offset.factor(axis):
                windows[root_of(stream.op), Affine(offset.terms)].add(offset.constant)
        for (_, terms), constants in windows.items():
            moved = {constant + steps * terms.factor(axis) for constant in constants for steps in (1, 2)}
            if not moved.isdisjoint(constants):
                return True
        return False

    def is_reused_along(self, axis: Coordinate) -> bool:
        """Whether neighbours on the axis load some of the same items, beyond those that all threads load."""
        loads = (each.op for each in self.streams if each.op.code == "load")
        varying = (self.outline.varies_with(load.operands[0]) for load in loads)
        return any(axes and axis not in axes for axes in varying) or self.overlaps_along(axis)

    @functools.cached_property
    def main_loop(self) -> Op | None:
        """The innermost loop with a constant number of repeats that does most of the work, if one does."""
        work = {
            loop: work_of(inside(loop)) * self.outline.repeats(loop) * (trips_of(loop) or 0)
            for loop in self.outline.loops
            if sum(each.is_loop for each in inside(loop)) == 1 and self.outline.is_regular(loop)
        }
        return max(work, key=work.__getitem__) if 2 * sum(work.values()) > self.work else None

    @property
    def is_irregular(self) -> bool:
        return any(trips_of(loop) is None for loop in self.outline.loops)
