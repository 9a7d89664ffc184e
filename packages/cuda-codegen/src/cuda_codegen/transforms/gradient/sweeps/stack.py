"""Each thread's stack, for the values of a loop that cannot be computed again.

A block that has such values pushes them as it ends, and pops them as its reverse begins.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cuda_codegen.ir.ops import Block, Op, Slot
from cuda_codegen.ir.types import I32, I64, PTR, Row, Type, View
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.transforms.gradient.lowering import from_words, to_words, word_count
from cuda_codegen.transforms.gradient.reading.idioms import store
from cuda_codegen.transforms.gradient.tree import Loop
from cuda_codegen.transforms.gradient.writer import Writer

MOST_LOCAL_WORDS = 128  # a GPU reserves local memory for every thread that it could run at once
_TOP = "top"


class Plan:
    """What the reverse sweep needs. A first, discarded sweep finds that out."""

    def __init__(self) -> None:
        self.kept: dict[Op, None] = {}  # outside loops, in registers
        self.stored: dict[Block, dict[Op, None]] = defaultdict(dict)
        self.recomputed: dict[Op, dict[Op, None]] = defaultdict(dict)  # the results of each construct
        self.replayed: dict[Loop, None] = {}  # inner loops, which push only just before they are reversed
        self.is_complete = False

    def frames(self, block: Block) -> Iterator[Block]:
        """The blocks that push when this one runs."""
        if self.stored.get(block):
            yield block
        for op in block.ops:
            if op not in self.replayed:
                for region in op.regions:
                    yield from self.frames(region)

    def words(self, block: Block) -> int:
        return sum(word_count(value.type) for value in self.stored.get(block, ()))

    def most_words(self, root: Block) -> int | None:
        """None if only a launch can tell."""
        totals = [self._pushed_by(root), *map(self._pushed_within, self.replayed)]
        known = [total for total in totals if total is not None]
        return sum(known) if len(known) == len(totals) else None

    def _pushed_by(self, block: Block) -> int | None:
        total = self.words(block)
        for op in block.ops:
            words = self._pushed_within(op) if op.regions and op not in self.replayed else 0
            if words is None:
                return None
            total += words
        return total

    def _pushed_within(self, construct: Op) -> int | None:
        regions = [self._pushed_by(region) for region in construct.regions]
        if None in regions:
            return None
        most = max(words or 0 for words in regions)
        if not most or not isinstance(construct, Loop):
            return most
        turns = construct.operands and Writer().length_of_range(construct.operands, construct.signed).ir
        return most * turns.value if isinstance(turns, IntConstant) else None


class Stack:
    """Of 32-bit words: in local memory, or in a column of an array, so that a warp's words lie together."""

    def __init__(self, writer: Writer, view: Value, is_local: bool) -> None:
        self._writer, self._view, self._is_local = writer, view, is_local

    @classmethod
    def local(cls, writer: Writer, words: int) -> "Stack":
        slot = writer.append(Slot(Row(I32, words), 8))
        return cls(
            writer, writer.append(Op("view", View(I32, 1, "C", 4), [slot, writer.word(words).ir])), True
        )

    @classmethod
    def of_array(cls, writer: Writer, data_and_shape: Sequence[Value]) -> "Stack":
        return cls(writer, writer.append(Op("view", View(I32, 2, "C", 4), data_and_shape)), False)

    def _address(self, depth: Num) -> Value:
        writer, positions = self._writer, [depth.ir]
        if not self._is_local:
            block, _ = writer.linear("ctaid", "nctaid")
            thread, threads = writer.linear("tid", "ntid")
            positions.append((block * threads + thread).ir)
        return writer.append(Op("item_address", PTR, [self._view, *positions]))

    def _top(self) -> Num:
        return Num(self._writer, self._writer.read(_TOP, I64))

    def push(self, values: Sequence[Value]) -> None:
        writer, top = self._writer, self._top()
        words = [word for value in values for word in to_words(writer, value)]
        for offset, word in enumerate(words):
            writer.append(store(word, self._address(top + offset), 4))
        writer.write(_TOP, (top + len(words)).ir)

    def pop(self, kinds: Sequence[Type]) -> list[Value]:
        writer, count = self._writer, sum(map(word_count, kinds))
        top = self._top() - count
        writer.write(_TOP, top.ir)
        words = iter([writer.load(I32, self._address(top + offset), 4) for offset in range(count)])
        return [from_words(writer, [next(words) for _ in range(word_count(kind))], kind) for kind in kinds]
