"""Gathers atomic updates close to the threads that make them.

    atomic.add(total, 0, v)      ->   a sum in each thread
    atomic.add(counts, b, 1)     ->   bins in shared memory

A block adds what it has gathered to the array at its end.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.ops import Call, Op, Slot, primitive
from cuda_codegen.ir.types import I32, I64, PTR, Int, size_of
from cuda_codegen.ir.values import FALSE, TRUE, IntConstant, Value, integer
from cuda_codegen.transforms.schedules.forms import Root, is_atomic, offset_of, root_of
from cuda_codegen.transforms.schedules.outline import Outline
from cuda_codegen.transforms.schedules.reading.space import Space
from cuda_codegen.transforms.schedules.steps import targets
from cuda_codegen.transforms.schedules.steps.targets import operator_of
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lane, Lanes
from cuda_codegen.transforms.schedules.writing.team import Operator, Team, shared_array

_NOBODY, _SEVERAL = integer(I32, 0), integer(I32, -1)


class _Owners:
    """Which thread of the block last updated each cell.

    A float that only one thread updates must get the updates one by one. So they go to the array until a
    second thread has been seen at the cell.
    """

    def __init__(self, team: Team, cells: int) -> None:
        self._team, self._writer = team, team.writer
        self._array = shared_array("the cells' owners", cells * size_of(I32))
        clear = functools.partial(self._writer.write_item, _NOBODY, self._array)
        self._writer.for_each(team.thread, cells, team.size, clear, ())

    def _has_several(self, cell: Affine) -> Value:
        writer, own = self._writer, self._writer.linear(self._team.thread + 1, I32)

        def announce() -> Values:
            exchange = primitive("atomic_xchg_u32", I32, PTR, I32)
            address = writer.address(self._array, cell * size_of(I32))
            before = writer.act(Call(exchange, [address, own]))
            is_others = writer.both(writer.compare("ne", before, _NOBODY), writer.compare("ne", before, own))
            writer.act(Call(exchange, [address, _SEVERAL]), is_others)
            return [is_others]

        is_known = writer.compare("eq", writer.read_item(I32, self._array, cell), _SEVERAL)
        return writer.choose(is_known, lambda: [TRUE], announce)[0]

    def left_to_gather(self, atomic: Op, lane: Lane, cell: Affine, guard: Value) -> Value:
        """Makes the update at once where it must. Gives the guard for gathering it."""
        writer = self._writer

        def write() -> Values:
            may_gather = self._has_several(cell)
            writer.act(
                atomic.copy([lane[operand] for operand in atomic.operands]), writer.negated(may_gather)
            )
            return [may_gather]

        return writer.choose(guard, write, lambda: [FALSE])[0]


class _Sum(NamedTuple):
    model: Op  # one of the atomics that it stands for
    own: Root
    owners: _Owners | None


class _Bins(NamedTuple):
    model: Op
    array: Root
    operator: Operator  # of the bins, which may be narrower than the items
    cells: int  # the first of the target's; updates of any others go to the target
    copies: int  # neighbouring lanes use different ones, in different banks
    owners: _Owners | None
    may_wrap: bool  # whether a narrow bin can overflow


def _greatest_count(space: Space, target: Sequence[Op]) -> float | None:
    """A bound on all that is added to the target, if it only counts up by constants of 32 bits."""
    outline, total = space.thread.outline, 0.0
    for access in target:
        amount = access.operands[1]
        if (
            access.primitive[1] != "add"
            or not isinstance(amount, IntConstant)
            or not 0 <= amount.value < 2**31
        ):
            return None
        repeats = outline.repeats(access) if outline.is_regular(access) else math.inf
        total += max(1, amount.value) * repeats * space.thread.count
    return total


class Privatizer:
    """Writes the start of a block's private sums and bins when it is made."""

    def __init__(
        self, team: Team, space: Space, unrolled: Outline, copies: int, budget: int, fastmath: bool
    ) -> None:
        self._team, self._writer, self._space = team, team.writer, space
        self._sums: dict[tuple[Root, Affine], _Sum] = {}
        self._bins: dict[Root, _Bins] = {}
        scattered = []
        for target in targets.atomic_targets(space.thread.outline):
            if targets.obstacle_to_gathering(space.thread.outline, target):
                continue
            has_owners = not fastmath and targets.may_be_one_threads(space, target)
            if cells := targets.fixed_cells(target, unrolled):
                self._start_sums(target[0], cells, has_owners)
            elif targets.fits_in_bins(target, budget):
                scattered.append((target, has_owners))
        for target, has_owners in scattered:
            self._start_bins(target, copies, budget // len(scattered), has_owners)
        if self._bins or any(each.owners for each in self._sums.values()):
            self._writer.barrier()

    def __bool__(self) -> bool:
        return bool(self._sums or self._bins)

    @property
    def scratch(self) -> list[Root]:
        return [each.own for each in self._sums.values()]

    def _start_sums(self, model: Op, offsets: Sequence[Affine], has_owners: bool) -> None:
        identity = operator_of(model).identity
        size = size_of(identity.type)
        for offset in offsets:
            own = Root("a private sum", "local", True, size, range(size), Slot(identity.type, size))
            owners = _Owners(self._team, 1) if has_owners else None
            self._sums[root_of(model), offset] = _Sum(model, own, owners)
            self._writer.write_item(identity, own, ZERO)

    def _start_bins(self, target: Sequence[Op], copies: int, budget: int, has_owners: bool) -> None:
        writer, model = self._writer, target[0]
        root, operator = root_of(model), operator_of(model)
        cells = len(root.bytes or ()) // size_of(model.type)
        count = _greatest_count(self._space, target) if model.type is I64 else None
        if count:  # shared memory has no 64-bit addition of its own
            operator = Operator("add", I32, signed=False)
        owner_bytes = size_of(I32) if has_owners else 0
        while copies > 1 and cells * (copies * size_of(operator.type) + owner_bytes) > budget:
            copies //= 2
        cells = min(cells, budget // (size_of(operator.type) + owner_bytes))
        array = shared_array(f"bins of {root.name}", cells * copies * size_of(operator.type))
        owners = _Owners(self._team, cells) if has_owners else None
        self._bins[root] = _Bins(model, array, operator, cells, copies, owners, (count or 0) >= 2**32)
        clear = functools.partial(writer.write_item, operator.identity, array)
        writer.for_each(self._team.thread, cells * copies, self._team.size, clear, ())

    def install(self, copier: Copier) -> None:
        copier.scratch.update(self.scratch)
        for op in filter(is_atomic, copier.outline.ops):
            if (root_of(op), offset_of(op)) in self._sums:
                copier.rules[op] = functools.partial(self._add_to_sum, copier)
            elif root_of(op) in self._bins:
                copier.rules[op] = functools.partial(self._add_to_bin, copier)

    def _add_to_sum(self, copier: Copier, op: Op, lanes: Lanes) -> None:
        _, own, owners = self._sums[root_of(op), offset_of(op)]
        writer, operator = self._writer, operator_of(op)
        total = writer.read_item(op.type, own, ZERO)
        for lane in lanes:
            guard = copier.guard_of(op, lane)
            if owners:
                guard = owners.left_to_gather(op, lane, ZERO, guard)
            total = writer.select(guard, operator.apply(writer, total, lane[op.operands[1]]), total)
        writer.write_item(total, own, ZERO)

    def _add_to_bin(self, copier: Copier, op: Op, lanes: Lanes) -> None:
        writer, root, size = self._writer, root_of(op), size_of(op.type)
        bins = self._bins[root]
        kind, sign = bins.operator.type, op.primitive[2][0]
        callee = primitive(f"atomic_{bins.operator.name}_{sign}{8 * size_of(kind)}", kind, PTR, kind)
        _, copy = writer.divided(self._team.lane, bins.copies)
        for lane in lanes:
            offset = copier.form_for(offset_of(op), lane) - (root.bytes or range(0)).start
            cell = offset.multiples_of(size) + offset.constant // size
            guard = copier.guard_of(op, lane)
            if bins.cells * size < len(root.bytes or ()):
                has_bin = writer.is_below(cell, bins.cells)
                direct = op.copy([lane[operand] for operand in op.operands])
                writer.act(direct, writer.both(guard, writer.negated(has_bin)))
                guard = writer.both(guard, has_bin)
            if bins.owners:
                guard = bins.owners.left_to_gather(op, lane, cell, guard)
            address = writer.address(bins.array, (cell * bins.copies + copy) * size_of(kind))
            amount = writer.cast("trunc", lane[op.operands[1]], kind)
            before = writer.act(Call(callee, [address, amount]), guard)
            if bins.may_wrap:
                has_wrapped = writer.compare("ult", writer.arithmetic("add", before, amount), before)
                writer.act(op.copy([lane[op.operands[0]], integer(I64, 2**32)]), has_wrapped)

    def finish(self) -> None:
        writer, team = self._writer, self._team
        for (_, offset), (model, own, _) in self._sums.items():
            operator = operator_of(model)
            total = team.over_block(operator, writer.read_item(operator.type, own, ZERO))
            self._hand_in(model, offset, total, writer.is_below(team.thread, 1))
        if self._bins:
            writer.barrier()
        for root, bins in self._bins.items():
            writer.for_each(team.thread, bins.cells, team.size, functools.partial(self._empty_bin, root), ())

    def _empty_bin(self, root: Root, cell: Affine) -> None:
        model, array, operator, _, copies, *_ = self._bins[root]
        writer, kind = self._writer, model.type
        rotated = [writer.divided(self._team.lane + copy, copies)[1] for copy in range(copies)]
        parts = [writer.read_item(operator.type, array, cell * copies + copy) for copy in rotated]
        total = operator_of(model).fold(writer, [writer.cast("zext", part, kind) for part in parts])
        offset = cell * size_of(kind) + (root.bytes or range(0)).start
        self._hand_in(model, offset, total, TRUE)

    def _hand_in(self, model: Op, offset: Affine, total: Value, guard: Value) -> None:
        """A cell that nothing has updated is left alone: it may be a gap in a view."""
        writer, root = self._writer, root_of(model)
        bits = Int(8 * size_of(total.type))
        identity = writer.cast("bitcast", operator_of(model).identity, bits)
        has_changed = writer.compare("ne", writer.cast("bitcast", total, bits), identity)
        writer.act(model.copy([writer.address(root, offset), total]), writer.both(guard, has_changed))
