"""Moves tiles between arrays and the block.

Each way has wide accesses, for when the array's address, strides and offset allow them, and single items
for the rest. The whole block takes the same one, and a hot variant's facts remove the other.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from cuda_codegen.ir.ops import Offset, Op, Slot
from cuda_codegen.ir.types import I8, I32, I64, VOID, Row, Tile, View, size_of
from cuda_codegen.ir.values import FALSE, Value, integer
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.layouts import (
    WIDEST_ACCESS,
    Layout,
    Place,
    last_long_axis,
    places,
    replaced,
)
from cuda_codegen.transforms.tiles.writer import Index, Writer, access_type

MOST_UNROLLED = 32  # single items; more go through local memory, in a loop


def minor_axis(view: Value, kind: Tile) -> int:
    """The one along which the items are expected to lie side by side."""
    layout = cast(View, view.type).layout
    return {"C": len(kind.shape) - 1, "F": 0}.get(layout, last_long_axis(kind.shape))


class Window:
    """The part of an array that a tile covers."""

    def __init__(self, writer: Writer, kind: Tile, view: Value, offsets: Sequence[Value]) -> None:
        assert isinstance(view, Op) and isinstance(view.type, View)
        self._writer, self._shape, self._element = writer, kind.shape, kind.element
        self._minor = minor_axis(view, kind)
        self._size = size_of(kind.element)
        self._alignment = view.type.alignment
        self._data, ndim = view.operands[0], view.type.ndim
        sizes = [Num(writer, value) for value in view.operands[1:]]
        self._extents, self._strides = sizes[:ndim], sizes[ndim:]
        self._offsets = [Num(writer, offset) for offset in offsets]
        if view.type.layout != "A":
            size = Num(writer, integer(I64, self._size))
            inner = [
                self._extents[:n] if view.type.layout == "F" else self._extents[n + 1 :] for n in range(ndim)
            ]
            self._strides = [math.prod(extents, start=size) for extents in inner]

    def _address(self, indices: Sequence[Index]) -> Value:
        """In three steps, of which a loop changes the first, and the last is a constant in a hot variant."""
        writer, address = self._writer, self._data
        movings = [index.moving.to(I64) for index in indices]
        constants = [Num(writer, integer(I64, index.fixed)) for index in indices]
        for parts in (self._offsets, movings, constants):
            first, *others = (stride * part for stride, part in zip(self._strides, parts, strict=True))
            step = Offset(I8, [address, sum(others, first).ir], in_range=False)
            address = writer.once(("window", *step.operands), lambda step=step: writer.append(step))  # type: ignore[misc]
        return address

    def _has(self, indices: Sequence[Index]) -> Num:
        """Whether the tile and the array both have this item."""
        tests = [self._writer.is_inside(indices, self._shape)]
        for offset, index, extent in zip(self._offsets, indices, self._extents, strict=True):
            tests.append((offset + index.whole.to(I64)).to(I64, signed=False) < extent)
        return self._writer.all_of(tests)

    def _is_whole(self) -> Num:
        triples = zip(self._offsets, self._extents, self._shape, strict=True)
        return self._writer.all_of([(offset >= 0) & (offset <= extent - n) for offset, extent, n in triples])

    def _allows_runs(self, width: int) -> Num:
        """Whether each run is aligned, and lies wholly inside the array or wholly outside."""
        writer, minor = self._writer, self._minor
        if self._alignment < self._size:
            return writer.number(FALSE)
        bits = Num(writer, writer.primitive("address", I64, self._data))
        for axis, stride in enumerate(self._strides):
            bits |= (self._offsets[axis] | self._extents[axis]) * self._size if axis == minor else stride
        return (bits & width * self._size - 1 == 0) & (self._strides[minor] == self._size)

    def _width(self, run: int) -> int:
        return math.gcd(run, self._shape[self._minor], WIDEST_ACCESS // self._size)

    def _run(self, place: Place, width: int) -> list[Place]:
        return [replaced(place, self._minor, place[self._minor] + step) for step in range(width)]

    def _read(self, indices: Sequence[Index], width: int, fill: Value) -> Value:
        writer, kind = self._writer, access_type(self._element, width)
        alignment = size_of(kind) if width > 1 else self._alignment
        address, outside = self._address(indices), writer.as_one([fill] * width)
        (found,) = writer.choose(
            self._has(indices).ir, lambda: [writer.load(kind, address, alignment)], lambda: [outside]
        )
        return found

    def _in_a_loop(self, layout: Layout, visit: Callable[[list[Index], Value], None]) -> None:
        """Visits each of the thread's items, with its number."""
        writer = self._writer
        counts = [len(axis.distances(extent)) for axis, extent in zip(layout, self._shape, strict=True)]

        def step(counter: Value, _: Sequence[Value]) -> list[Value]:
            indices = []
            for number, axis in enumerate(layout):
                own = writer.number(counter) // math.prod(counts[number + 1 :]) % counts[number]
                first = writer.index(axis, 0)
                runs = own // axis.run
                distance = runs // axis.repeats * axis.span + runs % axis.repeats * axis.side + own % axis.run
                indices.append(
                    Index(first.moving + distance, first.most + axis.distances(self._shape[number])[-1])
                )
            visit(indices, counter)
            return []

        writer.count(integer(I32, math.prod(counts)), [], step)

    def _local_cells(self, count: int) -> Callable[[Value | int], Value]:
        writer = self._writer
        slot = writer.append(Slot(Row(self._element, count), WIDEST_ACCESS))
        return lambda number: writer.moved(slot, writer.number(number), self._element)

    # To registers and back

    def load(self, layout: Layout, fill: Value) -> dict[Place, Value]:
        writer = self._writer
        width = self._width(layout[self._minor].run)
        held = places(layout, self._shape)
        starts = [place for place in held if place[self._minor] % width == 0]

        def by_runs() -> list[Value]:
            return [self._read(writer.indices(layout, place), width, fill) for place in starts]

        def by_items() -> list[Value]:
            if len(held) <= MOST_UNROLLED:
                items = {place: self._read(writer.indices(layout, place), 1, fill) for place in held}
            else:
                cell = self._local_cells(len(held))
                self._in_a_loop(
                    layout, lambda at, n: writer.store(self._read(at, 1, fill), cell(n), self._size)
                )
                items = {
                    place: writer.load(self._element, cell(n), self._size) for n, place in enumerate(held)
                }
            return [writer.as_one([items[each] for each in self._run(place, width)]) for place in starts]

        runs = by_runs() if width == 1 else writer.choose(self._allows_runs(width).ir, by_runs, by_items)
        found: dict[Place, Value] = {}
        for place, run in zip(starts, runs, strict=True):
            found.update(zip(self._run(place, width), writer.as_items(run, self._element), strict=True))
        return found

    def _write(self, indices: Sequence[Index], items: Sequence[Value]) -> None:
        writer, address = self._writer, self._address(indices)
        whole = writer.as_one(items)
        with writer.only_if(self._has(indices)):
            writer.store(whole, address, size_of(whole.type) if len(items) > 1 else self._alignment)

    def store(self, layout: Layout, items: Mapping[Place, Value]) -> None:
        writer, width = self._writer, self._width(layout[self._minor].run)

        def by_runs(width: int) -> list[Value]:
            for place in items:
                if place[self._minor] % width == 0:
                    self._write(
                        writer.indices(layout, place), [items[each] for each in self._run(place, width)]
                    )
            return []

        def by_items() -> list[Value]:
            if len(items) <= MOST_UNROLLED:
                return by_runs(1)
            cell = self._local_cells(len(items))
            for number, place in enumerate(places(layout, self._shape)):
                writer.store(items[place], cell(number), self._size)
            self._in_a_loop(
                layout, lambda at, n: self._write(at, [writer.load(self._element, cell(n), self._size)])
            )
            return []

        with writer.only_if(writer.is_first_holder(layout)):
            if width == 1:
                by_runs(1)
            else:
                writer.choose(self._allows_runs(width).ir, lambda: by_runs(width), by_items)

    def add(self, form: str, layout: Layout, items: Mapping[Place, Value]) -> None:
        writer = self._writer
        with writer.only_if(writer.is_first_holder(layout)):
            for place, item in items.items():
                indices = writer.indices(layout, place)
                with writer.only_if(self._has(indices)):
                    writer.primitive(f"atomic_add_{form}", self._element, self._address(indices), item)

    # To shared memory

    def copy_to(self, buffer: Buffer, fill: Value, is_global: bool) -> None:
        """Of a tile with two axes. The copy may go on in the background."""
        writer, width = self._writer, self._width(WIDEST_ACCESS)
        pieces = math.prod(self._shape) // width
        rounds = -(-pieces // writer.threads)
        in_background = is_global and width * self._size == WIDEST_ACCESS and not writer.is_checked

        def copy_piece(indices: Sequence[Index]) -> list[Value]:
            source, target = self._address(indices), buffer.address(indices)
            if in_background:
                writer.primitive("copy_start", VOID, target, source)
            else:
                kind = access_type(self._element, width)
                writer.store(writer.load(kind, source, size_of(kind)), target, size_of(kind))
            return []

        def whole() -> list[Value]:
            for turn in range(rounds):
                indices = self._piece(turn, width)
                with writer.only_if(writer.is_inside(indices, self._shape)):
                    copy_piece(indices)
            return []

        def copy_items(indices: Sequence[Index]) -> list[Value]:
            items = []
            for step in range(width):
                at = [
                    each._replace(fixed=step) if n == self._minor else each for n, each in enumerate(indices)
                ]
                items.append(self._read(at, 1, fill))
            writer.store(writer.as_one(items), buffer.address(indices), width * self._size)
            return []

        def at_an_edge(turn: Value, _: Sequence[Value]) -> list[Value]:
            indices = self._piece(writer.number(turn), width)
            with writer.only_if(writer.is_inside(indices, self._shape)):
                is_plain = allows_runs & self._has(indices)
                writer.choose(is_plain.ir, lambda: copy_piece(indices), lambda: copy_items(indices))
            return []

        allows_runs = self._allows_runs(width)
        is_whole = allows_runs & self._is_whole()
        writer.choose(is_whole.ir, whole, lambda: writer.count(integer(I32, rounds), [], at_an_edge))

    def _piece(self, turn: Num | int, width: int) -> list[Index]:
        """Where a thread's piece of this turn begins. Neighbouring threads take neighbouring pieces."""
        writer, threads = self._writer, self._writer.threads
        in_a_row, rows = self._shape[self._minor] // width, self._shape[1 - self._minor]
        if isinstance(turn, int) and threads % in_a_row == 0:
            piece, step = writer.thread, threads // in_a_row
            row = Index(piece // in_a_row, step - 1, turn * step)
        else:
            piece = writer.thread + turn * threads
            last = -(-rows * in_a_row // threads) * threads - 1
            row = Index(piece // in_a_row, last // in_a_row)
        column = Index(piece % in_a_row * width, (in_a_row - 1) * width)
        return [row, column] if self._minor else [column, row]
