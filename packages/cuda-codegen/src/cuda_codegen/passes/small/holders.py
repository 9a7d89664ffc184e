"""Which values of a structured function can point into the memory of a small array, and where they are live.

A *holder* is a fresh slot, or an operation that may give the address of one and does not show which, such as
a phi. Every other pointer or view into that memory is derived from one holder.
"""

from collections import defaultdict
from collections.abc import Iterator

from cuda_codegen.ir.module import Function, users_among
from cuda_codegen.ir.ops import Op, Phi, Slot
from cuda_codegen.ir.segments import Segment, Start, segments
from cuda_codegen.ir.types import PTR, Row, Struct
from cuda_codegen.ir.values import Value

MOST_ITEMS_IN_REGISTERS = 64  # of one array
DERIVATIONS = ("view", "item_address", "getelementptr")
ACCESSES = ("load_item", "store_item")


def fresh_slots(function: Function) -> list[Slot]:
    return [op for op in function.ops() if isinstance(op, Slot) and op.is_fresh]


def fits_registers(slot: Slot) -> bool:
    return isinstance(slot.element, Row) and slot.element.count <= MOST_ITEMS_IN_REGISTERS


def _passes_pointer_on(op: Op) -> bool:
    if op.code in ACCESSES:
        return False
    return op.type is PTR or (isinstance(op.type, Struct) and PTR.text in op.type.text)


class Holders:
    def __init__(self, function: Function) -> None:
        self.slots = fresh_slots(function)
        self.of: dict[Value, Op] = {slot: slot for slot in self.slots}  # also of itself
        self.users = users_among(function.ops() if self.slots else ())
        self.slots_of: dict[Op, set[Slot]] = defaultdict(set)  # that each holder may point into
        for slot in self.slots:
            self._follow(slot)

    def _follow(self, slot: Slot) -> None:
        pending: list[Op] = [slot]
        seen = set(pending)
        while pending:
            value = pending.pop()
            self.slots_of[self.of[value]].add(slot)
            for user in self.users[value]:
                if user not in seen and (user.code in DERIVATIONS or _passes_pointer_on(user)):
                    self.of[user] = self.of[value] if user.code in DERIVATIONS else user
                    seen.add(user)
                    pending.append(user)

    def used_by(self, op: Op) -> list[Op]:
        """A derivation touches no memory, so it is no use."""
        if op.code in DERIVATIONS:
            return []
        return [self.of[operand] for operand in op.operands if operand in self.of]


class Liveness:
    """A holder is live where some later operation may use it."""

    def __init__(self, function: Function, holders: Holders) -> None:
        self.pieces = segments(function)
        self._holders = holders
        self.at_start: dict[Start, set[Op]] = {start: set() for start in self.pieces}  # after the phis
        # All that matters of each segment, last first.
        self._steps = {
            start: [
                op
                for op in reversed(piece.ops)
                if not isinstance(op, Phi)
                and (op in holders.slots_of or op.has_effect or holders.used_by(op))
            ]
            for start, piece in self.pieces.items()
        }
        is_changing = True
        while is_changing:
            is_changing = False
            for start in reversed(self.pieces):
                live = self._at_end(self.pieces[start])
                for op in self._steps[start]:
                    self._step_back(live, op)
                is_changing |= live != self.at_start[start]
                self.at_start[start] = live

    def _step_back(self, live: set[Op], op: Op) -> None:
        live.discard(op)
        live.update(self._holders.used_by(op))

    def _at_end(self, piece: Segment) -> set[Op]:
        live: set[Op] = set()
        for successor in piece.successors:
            phis, wanted = self.pieces[successor].phis, self.at_start[successor]
            live |= wanted.difference(phis)
            given = [phi.value_from(piece.block) for phi in phis if phi in wanted]
            live.update(self._holders.of[value] for value in given if value in self._holders.of)
        return live

    def after_each(self, start: Start) -> Iterator[tuple[Op, frozenset[Op]]]:
        """In order, each operation of a segment that has an effect, or makes or uses a holder."""
        live, found = self._at_end(self.pieces[start]), []
        for op in self._steps[start]:
            found.append((op, frozenset(live)))
            self._step_back(live, op)
        return reversed(found)
