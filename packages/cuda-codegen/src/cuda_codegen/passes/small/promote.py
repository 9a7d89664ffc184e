"""Makes plain values of the items of small arrays.

    %a = ptr alloca([2 x float], align 8, fresh)
    store_item %view, i64 1, %x
    %y = float load_item %view, i64 1      ->     uses of %y become uses of %x

Items that a branch or a loop changes become phis. A position that is known only at run time becomes a chain
of selects, if it has few items to choose from. An array that is used in any other way stays in memory.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, inside
from cuda_codegen.ir.ops import Block, Construct, Exit, Member, Offset, Op, Phi, Slot
from cuda_codegen.ir.types import I64, Row, View, size_of
from cuda_codegen.ir.values import IntConstant, Value, integer, zero
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.small.holders import ACCESSES, DERIVATIONS, Holders, fits_registers

MOST_CHOICES = 16
_Items = dict[Slot, tuple[Value, ...]]


class _Place(NamedTuple):
    """Bytes into a slot: a constant, and for each position that is not one, the bytes of its step."""

    constant: int = 0
    steps: tuple[tuple[Value, int], ...] = ()

    def moved(self, position: Value, stride: int) -> "_Place":
        if isinstance(position, IntConstant):
            return _Place(self.constant + position.value * stride, self.steps)
        return _Place(self.constant, (*self.steps, (position, stride))) if stride else self


class _Unpromotable(Exception):
    pass


def _constant(value: Value) -> int:
    if not isinstance(value, IntConstant):
        raise _Unpromotable
    return value.value


def _stride(view: Op, axis: int) -> int:
    kind = view.type
    assert isinstance(kind, View)
    sizes = view.operands[1:]
    if kind.layout == "A":
        return _constant(sizes[kind.ndim + axis])
    inner = sizes[axis + 1 :] if kind.layout == "C" else sizes[:axis]
    return size_of(kind.element) * math.prod(map(_constant, inner))


def _place(op: Op, start: _Place) -> _Place:
    """Where an operation leads, if its first operand is at `start`."""
    base, *positions = op.operands[:-1] if op.code == "store_item" else op.operands
    if op.code == "view":
        return start
    if isinstance(op, Offset):
        if len(positions) != 1 or positions[0].type is not I64:
            raise _Unpromotable
        return start.moved(positions[0], size_of(op.element))
    assert isinstance(base, Op)
    for axis, position in enumerate(positions):
        start = start.moved(position, _stride(base, axis))
    return start


def _choices(place: _Place, row: Row) -> range:
    """The items that a place can be. An index out of bounds is undefined, and may give none."""
    size = size_of(row.element)
    step = math.gcd(*(stride for _, stride in place.steps))
    if place.constant % size or step % size:
        raise _Unpromotable
    first = place.constant // size
    if not step:
        return range(max(first, 0), min(first + 1, row.count))
    return range(first % (step // size), row.count, step // size)


def _accesses(slot: Slot, holders: Holders) -> Iterator[tuple[Op, _Place | None]]:
    """All that uses the slot. A derivation has no place."""
    assert isinstance(slot.element, Row)
    pending: list[tuple[Op, _Place]] = [(slot, _Place())]
    while pending:
        pointer, start = pending.pop()
        for user in holders.users[pointer]:
            if user.code not in (*DERIVATIONS, *ACCESSES) or user.operands[0] is not pointer:
                raise _Unpromotable
            place = _place(user, start)
            if user.code in DERIVATIONS:
                pending.append((user, place))
                yield user, None
                continue
            assert isinstance(pointer.type, View)
            if pointer.type.element is not slot.element.element:
                raise _Unpromotable
            if len(_choices(place, slot.element)) > MOST_CHOICES:
                raise _Unpromotable
            yield user, place


class _Promotion:
    def __init__(self, function: Function) -> None:
        holders = Holders(function)
        self.uses: dict[Op, tuple[Slot, _Place | None]] = {}
        for slot in filter(fits_registers, holders.slots):
            try:
                self.uses |= {op: (slot, place) for op, place in [(slot, None), *_accesses(slot, holders)]}
            except _Unpromotable:
                continue
        order = {op: number for number, op in enumerate(function.ops())}
        self._last_use: dict[Slot, int] = defaultdict(int)
        for op, (slot, _) in self.uses.items():
            self._last_use[slot] = max(self._last_use[slot], order[op])
        self._order = order
        self._loop_starts: list[int] = []
        self.same: dict[Value, Value] = {}
        self._ways: dict[tuple[str, Construct], list[tuple[Block, _Items]]] = defaultdict(list)

    def rewrite(self, block: Block, items: _Items) -> None:
        ops, block.ops = block.ops, []
        builder = Builder(block)
        for op in ops:
            if op in self.uses:
                builder.location = op.location
                self._access(op, items, builder)
                continue
            if isinstance(op, Member) and (member := self._inserted(op)):
                self.same[op] = member
                continue
            block.ops.append(op)
            if isinstance(op, Exit):
                self._ways[op.code, op.construct].append((block, items))
            elif isinstance(op, Construct):
                items = self._construct(op, block, self._still_needed(items, op))

    def _inserted(self, op: Member) -> Value | None:
        """The part of a complex item that was put there."""
        whole = self.same.get(op.operands[0])
        while op.code == "extractvalue" and isinstance(whole, Member) and whole.code == "insertvalue":
            if whole.path == op.path:
                return whole.operands[1]
            whole = whole.operands[0]
        return None

    def _still_needed(self, items: _Items, construct: Construct) -> _Items:
        """This only saves time. An array from before a loop is needed all through it."""
        now, loops = self._order[construct], self._loop_starts
        return {
            slot: values
            for slot, values in items.items()
            if self._last_use[slot] > next((start for start in loops if start > self._order[slot]), now)
        }

    def _access(self, op: Op, items: _Items, builder: Builder) -> None:
        slot, place = self.uses[op]
        row = slot.element
        assert isinstance(row, Row)
        if op is slot:
            items[slot] = (zero(row.element),) * row.count
        if place is None:
            return
        values, size = list(items[slot]), size_of(row.element)
        index: Value = integer(I64, place.constant // size)
        for position, stride in place.steps:
            moved = builder.arithmetic("mul", position, integer(I64, stride // size))
            index = builder.arithmetic("add", index, moved)
        choices = _choices(place, row)
        if op.code == "load_item":
            found = values[choices[0]] if choices else zero(row.element)
            for item in choices[1:]:
                found = builder.select(builder.compare("eq", index, integer(I64, item)), values[item], found)
            self.same[op] = found
            return
        stored = self.same.get(op.operands[-1], op.operands[-1])
        for item in choices:
            values[item] = builder.select(
                builder.compare("eq", index, integer(I64, item)), stored, values[item]
            )
        items[slot] = tuple(values)

    def _construct(self, construct: Construct, holder: Block, items: _Items) -> _Items:
        """Gives the items after it."""
        if construct.is_loop:
            self._loop(construct, holder, items)
        else:
            for region in construct.regions:
                self.rewrite(region, dict(items))
        ways = self._ways.pop(("break", construct), [])
        return self._joined(ways, holder) if ways else {}

    def _loop(self, loop: Construct, holder: Block, items: _Items) -> None:
        stores = [op for op in inside(loop) if op.code == "store_item" and op in self.uses]
        written = {self.uses[op][0] for op in stores}
        carried = {
            slot: tuple(Phi(value.type, [value], [holder]).at(loop.location) for value in values)
            for slot, values in items.items()
            if slot in written
        }
        loop.regions[0].ops[:0] = [phi for phis in carried.values() for phi in phis]
        self._loop_starts.append(self._order[loop])
        for region in loop.regions:
            self.rewrite(region, {**items, **carried})
        self._loop_starts.pop()
        for block, last in self._ways.pop(("continue", loop), []):
            for slot, phis in carried.items():
                for phi, value in zip(phis, last[slot], strict=True):
                    phi.add(value, block)

    @staticmethod
    def _joined(ways: Sequence[tuple[Block, Mapping[Slot, tuple[Value, ...]]]], holder: Block) -> _Items:
        blocks, states = zip(*ways, strict=True)

        def joined(*values: Value) -> Value:
            if all(value is values[0] for value in values):
                return values[0]
            holder.ops.append(Phi(values[0].type, values, blocks))
            return holder.ops[-1]

        return {
            slot: tuple(map(joined, *(state[slot] for state in states)))
            for slot in states[0]
            if all(slot in state for state in states)
        }


def promote(function: Function) -> None:
    remove_dead_code(function)
    promotion = _Promotion(function)
    if promotion.uses:
        promotion.rewrite(function.blocks[0], {})
        function.substitute(promotion.same)
