"""Groups the loads and stores of a block that one access of up to 16 bytes can make."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import F32, F64, I8, I16, I32, I64, size_of
from cuda_codegen.transforms.schedules.forms import (
    VECTOR_BYTES,
    Root,
    Touch,
    is_access,
    item_bytes,
    item_type,
    offset_of,
    place_of,
    root_of,
    waits,
)
from cuda_codegen.transforms.schedules.outline import acts
from cuda_codegen.transforms.schedules.writing.cells import Cell

_ITEMS = (I8, I16, I32, I64, F32, F64)


class Wide(NamedTuple):
    root: Root
    offset: Affine
    size: int
    members: list[tuple[int, Touch]]  # each with its position in bytes, in that order
    written_at: Touch  # the first load, or the last store


def alignment_of_terms(root: Root, offset: Affine) -> int:
    """Of an address without the constant part of its offset."""
    if root.space in ("local", "constant"):  # registers and the constant bank gain nothing
        return 1
    return math.gcd(VECTOR_BYTES, root.alignment, offset.common_factor)


def _cell(access: Op) -> Cell:
    return Cell(*place_of(access.operands[0]), item_type(access))


class _Group:
    """Accesses to one aligned stretch of an array."""

    def __init__(self, root: Root, start: Affine, size: int) -> None:
        self.root, self.start, self.size = root, start, size
        self.members: dict[int, Touch] = {}  # by position, in the order of the code
        self.stored_since: list[Cell] = []  # which a later load cannot move ahead of

    def _may_read_gaps(self, first: int, size: int) -> bool:
        position, touch = next(iter(self.members.items()))
        low = touch.reach[0] - position + first
        high = touch.reach[1] - position + first + size - 1
        return self.root.bytes is not None and low in self.root.bytes and high in self.root.bytes

    def pieces(self, first: int, size: int) -> Iterator[Wide]:
        members = {at: touch for at, touch in self.members.items() if first <= at < first + size}
        touches = list(members.values())
        if len(members) < 2:
            yield from (
                Wide(self.root, self.start + at, 0, [(0, each)], each) for at, each in members.items()
            )
            return
        used, is_load = len(members) * item_bytes(touches[0]), touches[0].code == "load"
        if used == size or (is_load and 2 * used > size and self._may_read_gaps(first, size)):
            placed = [(at - first, members[at]) for at in sorted(members)]
            yield Wide(self.root, self.start + first, size, placed, touches[0 if is_load else -1])
        else:
            yield from self.pieces(first, size // 2)
            yield from self.pieces(first + size // 2, size // 2)


class _Grouping:
    def __init__(self) -> None:
        self.groups: list[_Group] = []
        self._loads: dict[Root, dict[tuple[object, ...], _Group]] = defaultdict(dict)
        self._stores: dict[Root, dict[tuple[object, ...], _Group]] = defaultdict(dict)

    def pass_over(self, op: Op) -> None:
        """No access moves across what may depend on it."""
        for each in inside(op):
            if waits(each):
                written = [root for root in [*self._loads, *self._stores] if root.written and not root.apart]
            else:
                written = [root_of(each)] if is_access(each) else []
            for root in written:
                self._stores[root] = {}
                if acts(each):
                    self._loads[root] = {}

    def add(self, touch: Touch) -> None:
        cell = _cell(touch)
        root, offset, size = cell.root, offset_of(touch), size_of(cell.type)
        self._stores[root] = {
            key: group
            for key, group in self._stores[root].items()
            if not any(cell.may_overlap(_cell(member)) for member in group.members.values())
        }
        if root.space == "shared":  # published kernels count on a warp's lanes to go in step
            (self._loads if touch.code == "store" else self._stores)[root] = {}
        stretch = alignment_of_terms(root, offset)
        if cell.type not in _ITEMS or stretch <= size or offset.constant % size:
            self._join(_Group(root, offset, 1), 0, touch)
            return
        position = offset.constant % stretch
        table = self._stores[root] if touch.code == "store" else self._loads[root]
        key = offset - position, cell.type, touch.guard
        group = table.get(key)
        if not group or position in group.members or any(map(cell.may_overlap, group.stored_since)):
            group = table[key] = _Group(root, offset - position, stretch)
        self._join(group, position, touch)

    def _join(self, group: _Group, position: int, touch: Touch) -> None:
        if not group.members:
            self.groups.append(group)
        group.members[position] = touch
        if touch.code == "store":  # which the group's earlier stores now wait for
            for loads in self._loads[group.root].values():
                loads.stored_since += map(_cell, group.members.values())


def wide_accesses(ops: Sequence[Op]) -> dict[Touch, Wide]:
    """For every load and store among the operations, the access that it is part of."""
    grouping = _Grouping()
    for op in ops:
        if isinstance(op, Touch):
            grouping.add(op)
        elif op.has_effect:
            grouping.pass_over(op)
    pieces = (piece for group in grouping.groups for piece in group.pieces(0, group.size))
    return {touch: piece for piece in pieces for _, touch in piece.members}
