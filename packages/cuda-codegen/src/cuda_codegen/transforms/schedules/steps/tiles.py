"""Lays a box of coordinates out over the real blocks and threads.

Each real thread takes a small box of its own, and each block a tile of those. They cover the interior,
where tests of the edges are settled. The frame that is left gets a real thread for each coordinate.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.values import TRUE, WARP, Value
from cuda_codegen.transforms.schedules.forms import Box, Coordinate, Obstacle, form_of
from cuda_codegen.transforms.schedules.reading.thread import Thread
from cuda_codegen.transforms.schedules.writing.lanes import Lane
from cuda_codegen.transforms.schedules.writing.writer import Writer


class Axis(NamedTuple):
    coordinate: Coordinate
    threads: int  # of a block
    each: int  # coordinates to a thread, which form a group
    groups: range  # in the interior

    @property
    def tiles(self) -> range:
        """They start at multiples of their size, so that a warp's accesses are aligned if its array is."""
        return range(self.groups.start // self.threads, -(-self.groups.stop // self.threads))

    @property
    def values(self) -> range:
        return range(self.groups.start * self.each, self.groups.stop * self.each)

    @property
    def width(self) -> int:
        return self.threads * self.each


def interior_of(thread: Thread) -> Box:
    """The box without thin margins where the thread's tests and wraparounds can go either way."""
    box = dict(thread.box)
    for _ in range(3):  # one test that is settled may bare another
        before = dict(box)
        for axis, first, last in thread.doubts:
            whole = thread.box.get(axis, range(0))
            reach = max(len(whole) // 16, min(len(whole) // 4, 8))
            if axis in box and last <= whole.start + reach:
                box[axis] = range(max(box[axis].start, last), box[axis].stop)
            elif axis in box and first >= whole.stop - reach:
                box[axis] = range(box[axis].start, min(box[axis].stop, first))
        if box == before:
            break
        thread = thread.within(box)
    return box


def digits(writer: Writer, number: Affine, bases: Sequence[int]) -> list[Affine]:
    """Of a number that is less than the product of the bases, the lowest first."""
    found = []
    for base in bases:
        number, digit = writer.divided(number, base)
        found.append(digit)
    return found


class Place(NamedTuple):
    """Where a real thread stands on one axis, counted in groups."""

    axis: Axis
    first: Affine  # of its block
    own: Affine  # in its block
    is_fastest: bool


class Tiling:
    """`threads` has the fastest axis first."""

    def __init__(
        self, box: Box, interior: Box, threads: Mapping[Coordinate, int], each: Mapping[Coordinate, int]
    ) -> None:
        self.box, self.axes = box, []
        for coordinate in dict.fromkeys([*threads, *box]):
            size, values = each.get(coordinate, 1), interior[coordinate]
            groups = range(-(-values.start // size), values.stop // size)
            if not groups:
                raise Obstacle(f"the axis {coordinate.name} is too short for {size} to a thread")
            self.axes.append(Axis(coordinate, threads.get(coordinate, 1), size, groups))
        self.threads = math.prod(axis.threads for axis in self.axes)
        self.tiles = math.prod(len(axis.tiles) for axis in self.axes)
        self.lanes = math.prod(axis.each for axis in self.axes)
        self.interior: Box = {axis.coordinate: axis.values for axis in self.axes}
        self._strips = [strip for strip in self._frame() if all(strip.values())]
        self.frame_size = sum(math.prod(map(len, strip.values())) for strip in self._strips)

    @property
    def coarsened(self) -> frozenset[Coordinate]:
        return frozenset(axis.coordinate for axis in self.axes if axis.each > 1)

    @property
    def across_warp(self) -> list[Coordinate]:
        """The axes on which the threads of a warp can differ."""
        found, threads = [], 1
        for axis in self.axes:
            if axis.threads > 1 and threads % WARP:
                found.append(axis.coordinate)
            threads *= axis.threads
        return found

    def _frame(self) -> Iterator[Box]:
        left = {axis.coordinate: self.box[axis.coordinate] for axis in self.axes}
        for axis in reversed(self.axes):
            whole = left[axis.coordinate]
            yield left | {axis.coordinate: range(whole.start, axis.values.start)}
            yield left | {axis.coordinate: range(axis.values.stop, whole.stop)}
            left[axis.coordinate] = axis.values

    def places(self, writer: Writer, tile: Affine, thread: Affine) -> list[Place]:
        tiles = digits(writer, tile, [len(axis.tiles) for axis in self.axes])
        threads = digits(writer, thread, [axis.threads for axis in self.axes])
        return [
            Place(axis, (number + axis.tiles.start) * axis.threads, own, axis is self.axes[0])
            for axis, number, own in zip(self.axes, tiles, threads, strict=True)
        ]

    def has_work(self, writer: Writer, places: Sequence[Place]) -> Value:
        found: Value = TRUE
        for axis, first, own, _ in places:
            found = writer.both(found, writer.is_among(first + own, axis.groups))
        return found

    def lanes_at(self, writer: Writer, groups: Sequence[Affine], mask: Value = TRUE) -> list[Lane]:
        """Neighbours along the fastest axis follow one another."""
        lanes = []
        for steps in itertools.product(*[range(axis.each) for axis in reversed(self.axes)]):
            lane = Lane(mask=mask, steps=dict(zip(self.interior, reversed(steps), strict=True)))
            for axis, group in zip(self.axes, groups, strict=True):
                lane.values[axis.coordinate] = writer.linear(group * axis.each + lane.steps[axis.coordinate])
            lanes.append(lane)
        return lanes

    def lane_in_frame(self, writer: Writer, number: Affine) -> Lane:
        """`number` is less than the frame's size."""
        found: dict[Coordinate, Value] = {}
        end = self.frame_size
        for strip in reversed(self._strips):
            sizes = [len(values) for values in strip.values()]
            is_ahead_of_later = writer.is_below(number, end)
            end -= math.prod(sizes)
            for (axis, values), digit in zip(strip.items(), digits(writer, number - end, sizes), strict=True):
                value = writer.linear(digit + values.start)
                found[axis] = writer.select(is_ahead_of_later, value, found.get(axis, value))
        return Lane(
            {axis: writer.linear(writer.as_atom(form_of(found[axis]), self.box[axis])) for axis in found}
        )
