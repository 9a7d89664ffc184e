"""Products by Hopper's warpgroups, whose tensor cores read shared memory themselves, in the background.

    arrive; sums = wgmma(A, B, sums) for each 32 bytes of depth and each 64 rows; commit; wait

planning.py says which products these are, and which of them a loop need not wait for until its next turn.
"""

from collections.abc import Iterator, Sequence

from cuda_codegen.ir.ops import Access, Op
from cuda_codegen.ir.primitives.warpgroups import DEPTH_BYTES, SWIZZLES
from cuda_codegen.ir.types import I32, I64, Struct, Vector, size_of
from cuda_codegen.ir.values import ALL_LANES, WARP, Value, integer
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.holders import staged
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.layouts import (
    GROUP_WARPS,
    WIDEST_ACCESS,
    Axis,
    Layout,
    Place,
    coalesced,
    groups_along,
    of_factors,
)
from cuda_codegen.transforms.tiles.matrix_reads import MATRIX_ROWS
from cuda_codegen.transforms.tiles.operations import forms_of, type_of
from cuda_codegen.transforms.tiles.planning import SHORT_SUMS
from cuda_codegen.transforms.tiles.pool import Touch
from cuda_codegen.transforms.tiles.products import Factor, Sums, as_tf32
from cuda_codegen.transforms.tiles.writer import Index, Writer

_UNIT = 16  # of a descriptor's bytes


def group_of_thread(writer: Writer) -> Num:
    """From a shuffle, by which ptxas knows that a warp's lanes agree, as they must on a descriptor."""

    def shuffled() -> Num:
        own = writer.thread // (WARP * GROUP_WARPS)
        return writer.number(writer.primitive("warp_shuffle_idx", I32, ALL_LANES, own.ir, integer(I32, 0)))

    return writer.once("group", shuffled) if writer.threads > WARP * GROUP_WARPS else writer.number(0)


class Described:
    """An operand in shared memory. Its *lines* are the rows of A or the columns of B, and follow `lines`."""

    def __init__(self, buffer: Buffer, k_axis: int, lines: Axis) -> None:
        self.buffer, self._is_along_k = buffer, buffer.minor == k_axis
        self.place = "k" if self._is_along_k else "across"
        writer, groups = buffer.writer, groups_along(lines)
        own = group_of_thread(writer) // groups.step % groups.values
        address = writer.number(writer.primitive("described", I32, buffer.start))
        self._start = address // _UNIT + own * (self._offset(lines.span // groups.values, 0) // _UNIT)

    def _offset(self, line: int, k: int) -> int:
        row, item = (line, k) if self._is_along_k else (k, line)
        slab, byte = divmod(item * size_of(self.buffer.element), self.buffer.width)
        return slab * self.buffer.slab_bytes + row * self.buffer.width + byte

    def operands(self, line: int, k: int) -> list[Value]:
        """The descriptor, for a line that counts from the warpgroup's first."""
        width = self.buffer.width
        leading = _UNIT if self._is_along_k else self.buffer.slab_bytes
        low = self._start + (self._offset(line, k) // _UNIT + (leading // _UNIT << 16))
        high = MATRIX_ROWS * width // _UNIT << 32 | SWIZZLES[width] << 62
        return [(low.to(I64, signed=False) | high).ir]


class InWords:
    """A first operand in registers. All its words are ready before the first instruction starts."""

    place = "words"

    def __init__(self, writer: Writer, factor: Factor, layout: Layout, shape: Sequence[int]) -> None:
        half = layout[1].span
        self._words = {
            (row, k): [
                pinned(writer, factor.word(row + n % 2 * MATRIX_ROWS, k + n // 2 * half)) for n in range(4)
            ]
            for k in range(0, shape[1], 2 * half)
            for row in range(0, shape[0], layout[0].span)
        }

    def operands(self, line: int, k: int) -> list[Value]:
        return self._words[line, k]


def pinned(writer: Writer, value: Value) -> Value:
    return writer.primitive(f"pin_{value.type}", value.type, value)


def _all_pinned(writer: Writer, sums: Sums) -> dict[Place, Value]:
    return {place: pinned(writer, value) for place, value in sums.items()}


def show_reads_to_checker(buffer: Buffer) -> None:
    """The checker does not see into the instruction, so each warp reads the whole operand."""
    writer, minor = buffer.writer, buffer.minor
    run = WIDEST_ACCESS // size_of(buffer.element)
    rows, in_a_row = buffer.shape[1 - minor], buffer.shape[minor] // run

    def read(turn: Value, _: Sequence[Value]) -> list[Value]:
        piece = (writer.number(turn) * WARP + writer.thread % WARP) % (rows * in_a_row)
        row, column = Index(piece // in_a_row, rows - 1), Index(piece % in_a_row * run, (in_a_row - 1) * run)
        address = buffer.address([row, column] if minor else [column, row])
        writer.append(Access("load", Vector(I32, 4), [address], WIDEST_ACCESS)).volatile = True
        return []

    if writer.is_checked:
        writer.count(integer(I32, -(-rows * in_a_row // WARP)), [], read)


class Product:
    """Made where its operands are ready."""

    def __init__(self, kernel: Kernel, op: Op, scratch: Value) -> None:
        self._writer, self._pool, self._scratch = kernel.writer, kernel.pool, scratch
        self._forms, self._kind, self._layout = forms_of(op), type_of(op), kernel.plan.layouts[op]
        self._columns = self._kind.shape[1] // self._layout[1].warps.values  # of a warpgroup
        first, second = op.operands[:2]
        self._depth, self._item_bytes = type_of(second).shape[0], size_of(type_of(second).element)
        self._b = Described(self._second_in_shared(kernel, second), 0, self._layout[1])
        self._a: Described | InWords
        if kernel.plan.is_read_in_place(op, 0):
            self._a = Described(kernel.in_shared(first), 1, self._layout[0])
        else:
            layout, _ = of_factors(self._layout, self._item_bytes)
            factor = Factor(
                self._writer, self._forms[0], type_of(first), layout, kernel.reader(first, layout), 1
            )
            self._a = InWords(self._writer, factor, layout, type_of(first).shape)
        self._pool.settle()

    def _second_in_shared(self, kernel: Kernel, tile: Value) -> Buffer:
        if self._forms[1] != "tf32":
            return kernel.in_shared(tile)
        kind, writer = type_of(tile), self._writer  # the instruction would cut the numbers short
        layout = coalesced(kind.shape, self._item_bytes, writer.threads, minor=0)
        items = kernel.reader(tile, layout)
        return staged(writer, self._pool, kind, layout, lambda place: as_tf32(writer, items(place)), minor=0)

    def note_reads(self) -> None:
        """They may come at any time from the start to the wait."""
        self._pool.since_barrier.add(Touch.POOL_READ)
        for operand in (self._a, self._b):
            if isinstance(operand, Described):
                show_reads_to_checker(operand.buffer)

    def _places(self, top: int) -> Iterator[Place]:
        """Of one instruction's sums, in its order."""
        for left in range(0, self._columns, 8):
            for n in range(4):
                yield top + n // 2 * MATRIX_ROWS, left + n % 2

    @property
    def _tops(self) -> range:
        return range(0, self._kind.shape[0], self._layout[0].span)

    def start(self, sums: Sums, tops: Sequence[int] = ()) -> Sums:
        """For the 64 rows from each of `tops` on, or for all. With no sums it starts from zero."""
        writer, a, b = self._writer, self._a, self._b
        name = "_".join(["wgmma", str(self._columns), *self._forms, a.place, b.place])
        self.note_reads()
        sums = _all_pinned(writer, sums)
        writer.primitive("group_arrive")
        for k in range(0, self._depth, DEPTH_BYTES // self._item_bytes):
            for top in tops or self._tops:
                held = list(self._places(top))
                before = [sums[place] for place in held if place in sums]
                operands = self._scratch, *a.operands(top, k), *b.operands(0, k), *before
                kind = Struct([self._kind.element] * len(held))
                after = writer.primitive(f"{name}_{'add' if before else 'new'}", kind, *operands)
                sums.update({place: writer.member(after, n) for n, place in enumerate(held)})
        writer.primitive("group_commit")
        return sums

    def complete(self, sums: Sums) -> Sums:
        writer = self._writer
        if self._forms[0] not in SHORT_SUMS or not sums:
            total = finished(writer, self.start(sums))
        else:
            total = dict(sums)
            for top in self._tops:
                for place, term in finished(writer, self.start({}, [top])).items():
                    total[place] = (Num(writer, total[place]) + Num(writer, term)).ir
        self.note_reads()
        return total


def finished(writer: Writer, sums: Sums) -> dict[Place, Value]:
    """Those that `Product.start` gave, once they can be used."""
    writer.primitive("group_wait_0")
    return _all_pinned(writer, sums)
