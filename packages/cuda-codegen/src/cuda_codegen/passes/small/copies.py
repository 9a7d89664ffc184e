"""Gives a variable that holds one of several small arrays memory of its own, where no program could tell.

    %v = ptr phi(before, body) %first, %next     ->    %v = ptr alloca([3 x float], align 8, fresh)
                                                       and on each way in, a copy of %first or %next

Then no pointer is chosen at run time, and the items can be promoted. A program could tell if it wrote through
one pointer while another to the same array is live. Memory of any other origin counts as always live.
"""

import itertools
import math
from collections.abc import Iterable, Mapping

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, Memory
from cuda_codegen.ir.ops import Block, Call, Construct, Op, Phi, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.segments import Segment, Start
from cuda_codegen.ir.types import I64, PTR, VOID, Row, View, alignment_of
from cuda_codegen.ir.values import Constant, IntConstant, Value, integer
from cuda_codegen.passes.small.holders import (
    ACCESSES,
    DERIVATIONS,
    MOST_ITEMS_IN_REGISTERS,
    Holders,
    Liveness,
)

_OUTSIDE = Op("alloca", PTR)  # stands for all memory that is no small array's
_Aliases = set[tuple[Op, Op]]  # holders that may point into the same array, in both orders


def _row_of(phi: Phi, holders: Holders) -> tuple[View, int] | None:
    """The array that a phi stands for, as one axis and its length. The front end's first view shows that."""
    view = next((user for user in holders.users[phi] if user.code == "view"), None)
    if view is None or not isinstance(kind := view.type, View) or kind.layout == "A":
        return None
    extents = [extent.value for extent in view.operands[1:] if isinstance(extent, IntConstant)]
    if len(extents) < kind.ndim or math.prod(extents) > MOST_ITEMS_IN_REGISTERS:
        return None
    return View(kind.element, 1, "C", kind.alignment), math.prod(extents)


def _writes_outside(op: Op) -> bool:
    """Or lets other threads' writes show."""
    if isinstance(op, Call):
        return op.has_effect and op.effect is not Effect.OUTPUT
    return op.code in ("store", "store_item", "atomicrmw", "cmpxchg", "fence")


class _Conflicts:
    """Finds the holders that must stay pointers."""

    def __init__(self, function: Function, holders: Holders, memory: Mapping[str, Memory]) -> None:
        self._holders, self._memory = holders, memory
        self._liveness = Liveness(function, holders)
        self._writes = {start: list(self._liveness.after_each(start)) for start in self._liveness.pieces}
        self.found: set[Op] = set()
        pieces = self._liveness.pieces
        at_start: dict[Start, _Aliases] = {start: set() for start in pieces}
        is_changing = True
        while is_changing:
            is_changing = False
            for start, piece in pieces.items():
                aliases = self._through(start, at_start[start])
                for successor in piece.successors:
                    arriving = self._along(piece, successor, aliases)
                    is_changing |= not arriving <= at_start[successor]
                    at_start[successor] |= arriving

    def _through(self, start: Start, aliases: _Aliases) -> _Aliases:
        for op, live in self._writes[start]:
            if not aliases:
                break
            if isinstance(op, Slot):
                aliases = {pair for pair in aliases if op not in pair}
            elif _writes_outside(op):
                written = self._holders.of.get(op.operands[0], _OUTSIDE) if op.code in ACCESSES else _OUTSIDE
                for first, second in aliases:
                    if first is written and (second is _OUTSIDE or second in live):
                        self.found |= {first, second}
        return aliases

    def _origin(self, pointer: Value) -> Op | None:
        """None for memory that never changes, and for the null of a variable that has no value yet."""
        if pointer in self._holders.of:
            return self._holders.of[pointer]
        while isinstance(pointer, Op) and pointer.code in DERIVATIONS:
            pointer = pointer.operands[0]
        if isinstance(pointer, Call) and pointer.callee.is_memory:
            return None if self._memory[pointer.callee.name]["space"] == "constant" else _OUTSIDE
        return None if isinstance(pointer, Constant) else _OUTSIDE

    def _along(self, piece: Segment, successor: Start, aliases: _Aliases) -> _Aliases:
        live = self._liveness.at_start[successor]
        phis = [phi for phi in self._liveness.pieces[successor].phis if phi in live]
        if not phis:
            return aliases
        origins: dict[Op, Op | None] = {holder: holder for holder in (*live, _OUTSIDE)}
        origins |= {phi: self._origin(phi.value_from(piece.block)) for phi in phis}
        return {
            (first, second)
            for (first, a), (second, b) in itertools.permutations(origins.items(), 2)
            if a is not None and (a is b or (a, b) in aliases)
        }


def _escaping(holders: Holders) -> Iterable[Op]:
    """The holders that something uses which this pass cannot follow."""
    for value, holder in holders.of.items():
        if not isinstance(holder, Slot | Phi):
            yield holder
        for user in holders.users[value]:
            is_followed = (
                user.code in (*DERIVATIONS, *ACCESSES, "phi") and user.operands[0].type is value.type
            )
            if not is_followed and user.effect is not Effect.OUTPUT:
                yield holder


def _with_relatives(stuck: set[Op], holders: Holders) -> set[Op]:
    """Also the holders that share a slot with one of them, and so on."""
    stuck = stuck - {_OUTSIDE}
    while True:
        slots = {slot for holder in stuck for slot in holders.slots_of[holder]}
        wider = {holder for holder, held in holders.slots_of.items() if not slots.isdisjoint(held)}
        if wider == stuck:
            return stuck
        stuck = wider


def _copies(pairs: Iterable[tuple[Value, Slot]], rows: Mapping[Slot, tuple[View, int]], at: Op) -> list[Op]:
    """All is read before anything is written, since variables may swap their arrays."""
    reading, writing = Builder(), Builder()
    reading.location = writing.location = at.location
    for pointer, slot in pairs:
        kind, count = rows[slot]
        source = reading.append(Op("view", kind, [pointer, integer(I64, count)]))
        target = writing.append(Op("view", kind, [slot, integer(I64, count)]))
        for position in [integer(I64, item) for item in range(count)]:
            item = reading.append(Op("load_item", kind.element, [source, position]))
            writing.append(Op("store_item", VOID, [target, position, item]))
    return reading.block.ops + writing.block.ops


def give_own_copies(function: Function, memory: Mapping[str, Memory]) -> None:
    holders = Holders(function)
    found = {holder: _row_of(holder, holders) for holder in holders.slots_of if isinstance(holder, Phi)}
    if not any(found.values()):
        return
    unknown = {phi for phi, row in found.items() if row is None}
    stuck = _with_relatives(
        {*unknown, *_escaping(holders), *_Conflicts(function, holders, memory).found}, holders
    )
    own: dict[Value, Value] = {}
    rows: dict[Slot, tuple[View, int]] = {}
    ahead: dict[Op, list[Op]] = {}  # what is to stand before an operation

    def replace(phis: Iterable[Phi], construct: Construct, holder: Block) -> None:
        ways: dict[Block, list[tuple[Value, Slot]]] = {}
        for phi in phis:
            if (row := found.get(phi)) and phi not in stuck:
                element = row[0].element
                own[phi] = slot = Slot(Row(element, row[1]), max(8, alignment_of(element))).at(
                    construct.location
                )
                slot.is_fresh, rows[slot] = True, row
                ahead.setdefault(construct, []).append(slot)
                for pointer, source in zip(phi.operands, phi.sources, strict=True):
                    if not isinstance(pointer, Constant):
                        ways.setdefault(source, []).append((pointer, slot))
        for source, pairs in ways.items():
            last = construct if source is holder else source.ops[-1]
            ahead.setdefault(last, []).extend(_copies(pairs, rows, last))

    blocks = function.all_blocks()
    for block in blocks:
        for position, op in enumerate(block.ops):
            if isinstance(op, Construct):
                replace(op.regions[0].phis, op, block)
                replace(Block(block.ops[position + 1 :]).phis, op, block)
    for block in blocks:
        block.ops = [new for op in block.ops if op not in own for new in (*ahead.get(op, ()), op)]
    function.substitute(own)
