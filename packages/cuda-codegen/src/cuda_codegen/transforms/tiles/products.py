"""Matrix products: on the tensor cores, or with one multiply-add for each term, in the order of k."""

import math
from collections.abc import Mapping, Sequence

from cuda_codegen.ir.ops import Slot
from cuda_codegen.ir.primitives.matrices import ITEMS_IN_A_WORD, SCRATCH_WORDS
from cuda_codegen.ir.types import I16, I32, Float, Row, Struct, Tile, size_of
from cuda_codegen.ir.values import Value, integer, zero
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.holders import Holder
from cuda_codegen.transforms.tiles.layouts import Axis, Layout, Place, of_factors
from cuda_codegen.transforms.tiles.writer import Index, Reader, Writer

Sums = Mapping[Place, Value]
_TF32_LOST_BITS = 13
_MOST_TERMS_A_TURN = 512


def scratch_for_models(writer: Writer) -> Value:
    """Where the CPU device's lanes leave their operands for each other. No GPU code uses it."""
    slot = writer.append(Slot(Row(I32, SCRATCH_WORDS), 4))
    writer.store(zero(I32), writer.moved(slot, SCRATCH_WORDS - 1, I32), 4)
    return slot


def as_tf32(writer: Writer, item: Value) -> Value:
    """Rounds to the nearest, for instructions that ignore the bits that are lost."""
    number = Num(writer, item)
    bits = where(number.isnan, 0x7FFFFFFF, number.reinterpreted() + (1 << _TF32_LOST_BITS - 1))
    return bits.reinterpreted().ir


class Factor:
    """One operand's words, by the row or column that they belong to and the k at which they begin."""

    def __init__(
        self, writer: Writer, form: str, kind: Tile, layout: Layout, items: Reader, k_axis: int
    ) -> None:
        self._writer, self._form, self._kind, self._items = writer, form, kind, items
        self._along, self._k_axis = layout[k_axis], k_axis
        self._words: dict[tuple[int, int], list[Value]] = {}

    def _item(self, line: int, k: int) -> Value:
        """Past the tile it is zero, where 0 times what the register holds might be a NaN."""
        depth, nothing = self._kind.shape[self._k_axis], zero(self._kind.element)
        if k >= depth or line >= self._kind.shape[1 - self._k_axis]:
            return nothing
        item = self._items((line, k) if self._k_axis else (k, line))
        return self._writer.select(
            self._writer.is_inside([self._writer.index(self._along, k)], [depth]).ir, item, nothing
        )

    def word(self, line: int, k: int) -> Value:
        items = [self._item(line, k + n) for n in range(self._along.run)]
        if self._form == "tf32":
            return Num(self._writer, as_tf32(self._writer, items[0])).reinterpreted().ir
        return self._writer.packed(items)

    def words(self, line: int, k: int) -> list[Value]:
        """For `mma`: one, or two for floats of 8 bits, which become float16."""
        if (line, k) not in self._words:
            writer, words = self._writer, [self.word(line, k)]
            if self._form not in ITEMS_IN_A_WORD:
                pairs = writer.unpacked(words[0], I16)
                words = [writer.primitive(f"quarter_pair_{self._form}", I32, pair) for pair in pairs]
            self._words[line, k] = words
        return self._words[line, k]


def on_tensor_cores(
    writer: Writer,
    forms: Sequence[str],
    kinds: Sequence[Tile],
    holders: Sequence[Holder],
    layout: Layout,
    start: Sums,
    scratch: Value,
) -> Sums:
    layouts = of_factors(layout, size_of(kinds[0].element))
    a, b = (
        Factor(writer, forms[n], kinds[n], layouts[n], holders[n].reader(layouts[n]), 1 - n) for n in (0, 1)
    )
    name = "_".join(["mma", *(form if form in ITEMS_IN_A_WORD else "f16" for form in forms)])
    (rows, depth), columns = kinds[0].shape, kinds[1].shape[1]
    down, half = layout[0].span, layouts[0][1].span
    factor_columns, interleaved = layouts[1][1].distances(columns), layouts[1][1].run
    sums, element = dict(start), start[0, 0].type
    for k in range(0, depth, 2 * half):
        for column in factor_columns:
            for row in range(0, rows, 2 * down):
                if forms[0] in ITEMS_IN_A_WORD:
                    first = [a.words(row + n % 2 * down, k + n // 2 * half)[0] for n in range(4)]
                    steps = [[*first, *b.words(column, k), *b.words(column, k + half)]]
                else:  # both operands have their k in the same other order, which leaves the sum alone
                    steps = []
                    for at in (k, k + half):
                        upper, lower = a.words(row, at), a.words(row + down, at)
                        steps.append([upper[0], lower[0], upper[1], lower[1], *b.words(column, at)])
                held = [(row + n // 2 * down, column + n % 2 * interleaved) for n in range(4)]
                for words in steps:
                    before = [sums.get(place, zero(element)) for place in held]
                    after = writer.primitive(name, Struct([element] * 4), scratch, *words, *before)
                    sums.update(
                        {place: writer.member(after, n) for n, place in enumerate(held) if place in sums}
                    )
    return sums


def _multiply_add(writer: Writer, a: Value, b: Value, total: Value) -> Value:
    if isinstance(total.type, Float):
        return writer.call(f"llvm.fma.f{total.type.bits}", total.type, a, b, total, pure=True)
    return (Num(writer, a) * Num(writer, b) + Num(writer, total)).ir


def exactly(writer: Writer, a: Buffer, b: Buffer, layout: Layout, start: Sums) -> Sums:
    depth = a.shape[1]
    at_once = math.gcd(depth, 8 if 8 * len(start) <= _MOST_TERMS_A_TURN else 4)
    a.pool.settle()

    def turn(counter: Value, before: Sequence[Value]) -> list[Value]:
        first = Index(writer.number(counter) * at_once, depth - at_once)
        along = Axis(run=at_once)
        left = a.reader((layout[0], along), {1: first})
        right = b.reader((along, layout[1]), {0: first})
        sums = dict(zip(start, before, strict=True))
        for k in range(at_once):
            for row, column in start:
                sums[row, column] = _multiply_add(
                    writer, left((row, k)), right((k, column)), sums[row, column]
                )
        return list(sums.values())

    return dict(
        zip(start, writer.count(integer(I32, depth // at_once), list(start.values()), turn), strict=True)
    )
