"""The builder that the lowering writes with. It knows each thread's place, and packs items into words."""

import contextlib
import functools
import operator
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar, cast

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.module import copy_blocks, walk
from cuda_codegen.ir.ops import NOWHERE, Block, Exit, Op, Phi
from cuda_codegen.ir.types import I8, I32, I64, Int, Type, Vector, size_of
from cuda_codegen.ir.values import TRUE, WARP, Value, integer, undefined
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.tiles.layouts import Axis, Digit, Layout, Place

_T = TypeVar("_T")
Reader = Callable[[Place], Value]  # gives a thread's item, and may write code for it


class Index(NamedTuple):
    """A position on one axis. The constant part is kept apart, so that it can end up in an instruction."""

    moving: Num
    most: int  # of the moving part
    fixed: int = 0

    @property
    def whole(self) -> Num:
        return self.moving + self.fixed

    def may_pass(self, extent: int) -> bool:
        return self.most + self.fixed >= extent

    def within(self, extent: int) -> "Index":
        """0 where it would be past the extent."""
        return Index(where(self.whole < extent, self.whole, 0), extent - 1) if self.may_pass(extent) else self


class Writer(Code):
    def __init__(self, block_shape: Sequence[int], is_checked: bool) -> None:
        super().__init__(NOWHERE)
        self.block_shape, self.is_checked = block_shape, is_checked
        self.threads: int = functools.reduce(operator.mul, block_shape)
        self._known: ChainMap[Hashable, object] = ChainMap()  # of the blocks that are open
        self._words: dict[tuple[Value, ...], Value] = {}  # by the items that were taken from them
        # The blocks that raise an exception in repeated code, each with a copy of it.
        self.ways_out: list[tuple[Block, Block]] = []
        self._regions: dict[Block, Block] = {}  # the copies of those of the construct that was repeated last

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        self._known = self._known.new_child()
        with super().inside(block):
            yield
        self._known = self._known.parents

    def once(self, key: Hashable, write: Callable[[], _T]) -> _T:
        """What `write` gave before, if that is still in reach."""
        found = self._known.get(key)
        if found is None:
            found = self._known[key] = write()
        return cast(_T, found)

    def _fold_or_append(self, op: Op) -> Value:
        key = op.code, op.type, op.detail, *op.operands
        return folded(op, op.operands) or self.once(key, lambda: self.append(op))

    def repeat_code(self, ops: Sequence[Op], values: dict[Value, Value]) -> None:
        """Writes these operations again, but for the keys of `values`, to which it adds the copies."""
        for op in ops:
            if op in values:
                continue
            operands = [values.get(operand, operand) for operand in op.operands]
            if op.regions:
                self._repeat_construct(op, values)
            elif isinstance(op, Phi):
                sources = [self._regions.get(source, source) for source in op.sources]
                values[op] = self.append(Phi(op.type, operands, sources))
            elif op.has_effect or op.code in ("load", "load_item", "alloca"):
                values[op] = self.append(op.copy(operands))
            else:
                values[op] = self._fold_or_append(op.copy(operands))

    def _repeat_construct(self, op: Op, values: dict[Value, Value]) -> None:
        original = Block([op])
        inner = list(walk(original))
        left = {each.construct for each in inner if isinstance(each, Exit)}.difference(inner)
        values.update({construct: construct for construct in left})
        entries = {source for each in inner if isinstance(each, Phi) for source in each.sources}
        entries -= {region for each in inner for region in each.regions}
        if entries:  # a loop's variables come from the block that holds it
            (original,) = entries
        held, original.ops = original.ops, [op]
        (copy,) = copy_blocks([original], values)
        original.ops = held
        for each in walk(copy):
            if isinstance(each, Phi):
                each.sources = [self.block if source is copy else source for source in each.sources]
        pairs = ((each, cast(Op, values[each])) for each in inner if each.regions)
        self._regions = {old: new for a, b in pairs for old, new in zip(a.regions, b.regions, strict=True)}
        for old, new in self._regions.items():
            if old.ops and isinstance(last := old.ops[-1], Exit) and last.construct in left:
                self.ways_out.append((old, new))
        self.block.ops += copy.ops

    # The thread's place

    def number(self, value: int | Value) -> Num:
        return Num(self, value if isinstance(value, Value) else integer(I32, value), signed=False)

    @property
    def thread(self) -> Num:
        def rank() -> Num:
            found = self.number(0)
            for axis, extent in zip("zyx", self.block_shape[::-1], strict=True):
                if extent > 1:
                    found = found * extent + self.number(self.primitive(f"register_tid_{axis}", I32))
            return found

        return self.once("thread", rank)

    def _lane(self, digit: Digit) -> Num:
        return self.thread // digit.step % digit.values if digit.values > 1 else self.number(0)

    def warp(self, digit: Digit) -> Num:
        return self.thread // (WARP * digit.step) % digit.values if digit.values > 1 else self.number(0)

    def index(self, axis: Axis, distance: int) -> Index:
        def first() -> Num:
            return self.warp(axis.warps) * (axis.side * axis.repeats) + self._lane(axis.lanes) * axis.run

        most = axis.span - (axis.repeats - 1) * axis.side - axis.run
        return Index(self.once(axis, first), most, distance)

    def indices(self, layout: Layout, place: Place) -> list[Index]:
        return list(map(self.index, layout, place))

    def all_of(self, tests: Sequence[Num]) -> Num:
        return functools.reduce(operator.and_, tests, self.number(TRUE))

    def is_first_holder(self, layout: Layout) -> Num:
        """Whether no earlier thread holds the same items."""
        rank, holders = self.number(0), 1
        for _, lanes, warps, _ in layout:
            rank += self._lane(lanes) * lanes.step + self.warp(warps) * (warps.step * WARP)
            holders *= lanes.values * warps.values
        return self.number(TRUE) if holders == self.threads else rank == self.thread

    def is_inside(self, indices: Sequence[Index], shape: Sequence[int]) -> Num:
        return self.all_of(
            [index.whole < n for index, n in zip(indices, shape, strict=True) if index.may_pass(n)]
        )

    def only_if(self, condition: Num) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if condition.ir is TRUE else self.when(condition.ir)

    def moved(self, pointer: Value, count: Num | int, element: Type = I8) -> Value:
        distance = integer(I64, count) if isinstance(count, int) else count.to(I64, count.signed).ir
        if distance is integer(I64, 0):
            return pointer
        return self.once((pointer, distance, element), lambda: self.offset(pointer, distance, element))

    # Words

    def packed(self, items: Sequence[Value]) -> Value:
        """Items as one integer, with the first in its lowest bits."""
        if len(items) == 1:
            return items[0]
        if (word := self._words.get(tuple(items))) is not None:
            return word
        match items:
            case [
                Op(primitive=("half", "round", form, "f32") as first, operands=[a]),
                Op(operands=[b]) as second,
            ]:
                if second.primitive == first:
                    return self.once((form, a, b), lambda: self.primitive(f"pair_{form}", I32, a, b))
        bits = 8 * size_of(items[0].type)
        wide = [self.number(item).to(Int(bits * len(items)), signed=False) for item in items]
        return functools.reduce(operator.or_, [item << bits * index for index, item in enumerate(wide)]).ir

    def unpacked(self, word: Value, element: Type) -> list[Value]:
        if size_of(word.type) == size_of(element):
            return [word if word.type is element else self.cast("bitcast", word, element)]
        shifts = range(0, 8 * size_of(word.type), 8 * size_of(element))
        items = [(self.number(word) >> shift).to(element).ir for shift in shifts]
        self._words[tuple(items)] = word
        return items

    def as_one(self, items: Sequence[Value]) -> Value:
        """For one access to memory."""
        element = items[0].type
        kind = access_type(element, len(items))
        if not isinstance(kind, Vector):
            return self.packed(items)
        whole: Value = undefined(kind)
        each = len(items) // kind.count
        for index in range(kind.count):
            part = self.packed(items[index * each : (index + 1) * each])
            whole = self.append(Op("insertelement", kind, [whole, part, integer(I32, index)]))
        return whole

    def as_items(self, whole: Value, element: Type) -> list[Value]:
        kind = whole.type
        if not isinstance(kind, Vector):
            return self.unpacked(whole, element)
        parts = [
            self.append(Op("extractelement", kind.element, [whole, integer(I32, n)]))
            for n in range(kind.count)
        ]
        return [item for part in parts for item in self.unpacked(part, element)]


def access_type(element: Type, count: int) -> Type:
    size = size_of(element)
    if count == 1:
        return element
    if size >= 4:
        return Vector(element, count)
    return Vector(I32, size * count // 4) if size * count > 4 else Int(8 * size * count)
