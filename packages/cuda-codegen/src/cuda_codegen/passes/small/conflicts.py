"""Finds where a program could tell a pointer to a small array from a copy of that array.

It could if it wrote through one pointer while another to the same array is live. *Outside* memory, which is
no small array's, counts as always live.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from cuda_codegen.ir.module import Function, Memory
from cuda_codegen.ir.ops import Call, Op, Phi, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.segments import Segment, Start
from cuda_codegen.ir.types import PTR
from cuda_codegen.ir.values import Constant, Value
from cuda_codegen.passes.small.holders import ACCESSES, DERIVATIONS, Holders, Liveness

_OUTSIDE = Op("alloca", PTR)  # the holder of all outside memory
_Aliases = set[tuple[Op, Op]]  # holders that may point into the same array, in both orders


def _writes_outside(op: Op) -> bool:
    """Or lets other threads' writes show."""
    if isinstance(op, Call):
        return op.has_effect and op.effect is not Effect.OUTPUT
    return op.code in ("store", "store_item", "atomicrmw", "cmpxchg", "fence")


class Conflicts:
    """`found` has the holders that a write would tell from a copy.

    `stale` has, for each write to outside memory, the live holders that may point there.
    """

    def __init__(self, function: Function, holders: Holders, memory: Mapping[str, Memory]) -> None:
        self._holders, self._memory = holders, memory
        self._liveness = Liveness(function, holders)
        self._writes = {start: list(self._liveness.after_each(start)) for start in self._liveness.pieces}
        self.found: set[Op] = set()
        self.stale: dict[Op, set[Op]] = defaultdict(set)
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
                    if first is written is _OUTSIDE and second in live:
                        self.stale[op].add(second)
                    elif first is written and (second is _OUTSIDE or second in live):
                        self.found |= {first, second}
        return aliases

    def rereads(self) -> Iterator[tuple[Op, Op]]:
        """Each stale holder, and the operation by which it must be read again. Several writes share that."""
        for steps in self._writes.values():
            waiting: dict[Op, None] = {}
            for op, _ in steps:
                is_last = op is steps[-1][0]
                for holder in [each for each in waiting if is_last or each in self._holders.used_by(op)]:
                    del waiting[holder]
                    yield holder, op
                waiting |= dict.fromkeys(
                    each for each in self._holders.slots_of if each in self.stale.get(op, ())
                )

    def is_outside(self, pointer: Value) -> bool:
        return self._origin(pointer) is _OUTSIDE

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


def escaping(holders: Holders) -> Iterable[Op]:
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


def with_relatives(stuck: set[Op], holders: Holders) -> set[Op]:
    """Also the holders that share a slot with one of them, and so on."""
    stuck = stuck - {_OUTSIDE}
    while True:
        slots = {slot for holder in stuck for slot in holders.slots_of[holder]}
        wider = {holder for holder, held in holders.slots_of.items() if not slots.isdisjoint(held)}
        if wider == stuck:
            return stuck
        stuck = wider
