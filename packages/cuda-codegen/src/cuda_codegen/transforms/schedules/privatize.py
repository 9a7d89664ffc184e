"""Gathers atomic updates close to the threads that make them.

atomic.add(total, 0, v)      ->   a sum in each thread, and one atomic for a block at its end
atomic.add(counts, b, 1)     ->   bins in shared memory, added to the array at the block's end
p = atomic.add(count, 0, 1)  ->   one atomic for a block, whose threads share the result out by a prefix sum
atomic.add(rows, i, v)       ->   one atomic for the lanes, or the warp, that have the same `i`
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.ops import Call, Op, Slot, primitive
from cuda_codegen.ir.types import F32, F64, I32, I64, PTR, Int, size_of
from cuda_codegen.ir.values import FALSE, TRUE, IntConstant, Value, integer, zero
from cuda_codegen.transforms.schedules import legality
from cuda_codegen.transforms.schedules.forms import (
    WARP,
    Coordinate,
    Obstacle,
    Root,
    is_atomic,
    is_index,
    offset_of,
    place_of,
    root_of,
)
from cuda_codegen.transforms.schedules.lanes import Copier, Lanes
from cuda_codegen.transforms.schedules.outline import Outline
from cuda_codegen.transforms.schedules.space import Space
from cuda_codegen.transforms.schedules.team import Operator, Team, shared_array

MOST_SUMS = 16  # in the registers of a thread
BIN_BYTES = 44 * 1024
_TYPES = (I32, I64, F32, F64)


def operator_of(atomic: Op) -> Operator:
    """What combines two of its operands into one."""
    _, name, kind = atomic.primitive
    return Operator("add" if name == "sub" else name, atomic.type, kind[0] != "u")


def is_mergeable(outline: Outline, atomic: Op) -> bool:
    """Whether updates by different threads at this place may be made as one."""
    return is_atomic(atomic) and atomic.type in _TYPES and legality.are_commuting_updates(outline, [atomic])


def obstacle_to_gathering(space: Space, accesses: Sequence[Op], fastmath: bool) -> Obstacle | None:
    """Why the atomics on a target must reach it one by one."""
    outline, root = space.thread.outline, root_of(accesses[0])
    first = next(filter(is_atomic, accesses))
    if plain := [access for access in accesses if not is_atomic(access)]:
        return Obstacle(f"{root.name} is the target of atomics, and is also read or written here", plain[0])
    if first.type not in _TYPES:
        return Obstacle(f"the items of {root.name} have under 32 bits", first)
    if not legality.are_commuting_updates(outline, accesses):
        return Obstacle(f"the atomics on {root.name} differ in kind, or their results are used", first)
    witnesses = [axis for axis in space.thread.box if axis in space.witnesses]
    if (
        legality.is_rounded(first)
        and not fastmath
        and not legality.is_updated_once_a_thread(outline, accesses)
        and not legality.is_updated_by_many(outline, accesses, witnesses)
    ):
        return Obstacle(f"a thread may update one float of {root.name} twice, and its order is kept", first)
    return None


def is_counter(outline: Outline, root: Root) -> bool:
    """Whether threads only take places from fixed cells of the array."""
    accesses = outline.accesses[root]
    return any(outline.users.get(each) for each in accesses) and all(
        is_atomic(access)
        and access.primitive[1] == "add"
        and access.type in (I32, I64)
        and not offset_of(access).terms
        and offset_of(access).constant in (root.bytes or ())
        and outline.is_regular(access)
        for access in accesses
    )


def fits_in_bins(accesses: Sequence[Op], budget: int) -> bool:
    root, size = root_of(accesses[0]), size_of(accesses[0].type)
    is_whole = all(
        (offset.common_factor | offset.constant) % size == 0 for offset in map(offset_of, accesses)
    )
    return (
        root.bytes is not None and 0 < len(root.bytes) <= budget and root.bytes.start % size == 0 and is_whole
    )


def atomic_targets(outline: Outline) -> list[list[Op]]:
    return [accesses for accesses in legality.targets_in(outline) if any(map(is_atomic, accesses))]


def fixed_cells(target: Sequence[Op], unrolled: Outline) -> list[Affine]:
    """The offsets of a target, if they are a few constants once short loops are written out."""
    offsets = dict.fromkeys(map(offset_of, target))
    if any(offset.terms for offset in offsets):
        offsets = dict.fromkeys(map(offset_of, unrolled.accesses.get(root_of(target[0]), ())))
    return [] if len(offsets) > MOST_SUMS or any(offset.terms for offset in offsets) else list(offsets)


class _Sum(NamedTuple):
    model: Op  # one of the atomics that it stands for
    own: Root


class _Bins(NamedTuple):
    model: Op
    array: Root
    operator: Operator  # of the bins, which may be narrower than the items
    copies: int  # neighbouring lanes use different ones, in different banks


class Privatizer:
    """Writes the start of a block's private sums and bins when it is made."""

    def __init__(self, team: Team, space: Space, unrolled: Outline, copies: int, fastmath: bool) -> None:
        self._team, self._writer = team, team.writer
        self._sums: dict[tuple[Root, Affine], _Sum] = {}
        self._bins: dict[Root, _Bins] = {}
        scattered = []
        for accesses in atomic_targets(space.thread.outline):
            if obstacle_to_gathering(space, accesses, fastmath):
                continue
            if cells := fixed_cells(accesses, unrolled):
                self._start_sums(accesses[0], cells)
            elif fits_in_bins(accesses, BIN_BYTES):
                scattered.append(accesses)
        for accesses in scattered:
            if fits_in_bins(accesses, BIN_BYTES // len(scattered)):
                self._start_bins(space, accesses[0], copies, BIN_BYTES // len(scattered))
        if self._bins:
            self._writer.barrier()

    def __bool__(self) -> bool:
        return bool(self._sums or self._bins)

    @property
    def scratch(self) -> list[Root]:
        return [each.own for each in self._sums.values()]

    def _start_sums(self, model: Op, offsets: Sequence[Affine]) -> None:
        identity = operator_of(model).identity
        size = size_of(identity.type)
        for offset in offsets:
            own = Root("a private sum", "local", True, size, range(size), Slot(identity.type, size))
            self._sums[root_of(model), offset] = _Sum(model, own)
            self._writer.write_item(identity, own, ZERO)

    def _start_bins(self, space: Space, model: Op, copies: int, budget: int) -> None:
        writer, root, operator = self._writer, root_of(model), operator_of(model)
        cells = len(root.bytes or ()) // size_of(operator.type)
        if operator.name == "add" and operator.type is I64 and _greatest_count(space, root) < 2**32:
            operator = Operator("add", I32, signed=False)  # shared memory has no 64-bit addition of its own
        while copies > 1 and cells * copies * size_of(operator.type) > budget:
            copies //= 2
        array = shared_array(f"bins of {root.name}", cells * copies * size_of(operator.type))
        self._bins[root] = _Bins(model, array, operator, copies)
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
        writer, own, operator = self._writer, self._sums[root_of(op), offset_of(op)].own, operator_of(op)
        total = writer.read_item(op.type, own, ZERO)
        for lane in lanes:
            more = operator.apply(writer, total, lane[op.operands[1]])
            total = writer.select(copier.guard_of(op, lane), more, total)
        writer.write_item(total, own, ZERO)

    def _add_to_bin(self, copier: Copier, op: Op, lanes: Lanes) -> None:
        writer, root = self._writer, root_of(op)
        _, array, operator, copies = self._bins[root]
        size = size_of(op.type)
        _, copy = writer.divided(self._team.lane, copies)
        kind = op.primitive[2] if operator.type is op.type else "u32"
        callee = primitive(f"atomic_{operator.name}_{kind}", operator.type, PTR, operator.type)
        for lane in lanes:
            offset = copier.form_for(offset_of(op), lane) - (root.bytes or range(0)).start
            cell = offset.multiples_of(size) + offset.constant // size
            address = writer.address(array, (cell * copies + copy) * size_of(operator.type))
            amount = writer.cast("trunc", lane[op.operands[1]], operator.type)
            writer.act(Call(callee, [address, amount]), copier.guard_of(op, lane))

    def finish(self) -> None:
        writer, team = self._writer, self._team
        for (_, offset), (model, own) in self._sums.items():
            operator = operator_of(model)
            total = team.over_block(operator, writer.read_item(operator.type, own, ZERO))
            self._hand_in(model, offset, total, writer.is_below(team.thread, 1))
        if self._bins:
            writer.barrier()
        for root, bins in self._bins.items():
            cells = len(root.bytes or ()) // size_of(bins.model.type)
            writer.for_each(team.thread, cells, team.size, functools.partial(self._empty_bin, root), ())

    def _empty_bin(self, root: Root, cell: Affine) -> None:
        model, array, operator, copies = self._bins[root]
        writer, kind = self._writer, model.type
        rotated = [writer.divided(self._team.lane + copy, copies)[1] for copy in range(copies)]
        total = operator.fold(
            writer, [writer.read_item(operator.type, array, cell * copies + copy) for copy in rotated]
        )
        offset = cell * size_of(kind) + (root.bytes or range(0)).start
        self._hand_in(model, offset, writer.cast("zext", total, kind), TRUE)

    def _hand_in(self, model: Op, offset: Affine, total: Value, guard: Value) -> None:
        """A cell that nothing has updated is left alone: it may be a gap in a view."""
        writer, root = self._writer, root_of(model)
        bits = Int(8 * size_of(total.type))
        identity = writer.cast("bitcast", operator_of(model).identity, bits)
        has_changed = writer.compare("ne", writer.cast("bitcast", total, bits), identity)
        writer.act(model.copy([writer.address(root, offset), total]), writer.both(guard, has_changed))


def _greatest_count(space: Space, root: Root) -> float:
    """A bound on all that is added to an array, if every amount is a constant and none is negative."""
    outline, total = space.thread.outline, 0
    for access in outline.accesses[root]:
        amount = access.operands[1]
        if not isinstance(amount, IntConstant) or amount.value < 0 or not outline.is_regular(access):
            return float("inf")
        total += amount.value * outline.repeats(access) * space.thread.count
    return total


def _share_out(team: Team, copier: Copier, op: Op, lanes: Lanes) -> None:
    """Neighbouring threads get neighbouring places, so that what they store there coalesces."""
    writer, kind, warps = team.writer, op.type, team.size // WARP
    add = functools.partial(writer.arithmetic, "add")
    in_warp: Value = zero(kind)
    places = []
    for lane in lanes:
        amount = lane[op.operands[1]]
        if isinstance(amount, IntConstant):
            ahead, total = (
                writer.arithmetic("mul", count, amount) for count in team.counts_in_warp(lane.mask, kind)
            )
        else:
            ahead, total = team.sums_in_warp(writer.select(lane.mask, amount, zero(kind)))
        places.append(add(in_warp, ahead))
        in_warp = add(in_warp, total)
    board = shared_array("the warps' counts", (warps + 1) * size_of(kind))
    writer.write_item(in_warp, board, team.warp, writer.is_below(team.lane, 1))
    writer.barrier()
    in_block: Value = zero(kind)
    before: Value = zero(kind)
    for warp in range(warps):
        in_block = add(in_block, writer.read_item(kind, board, ZERO + warp))
        before = writer.select(writer.is_below(team.warp, warp + 1), before, in_block)

    def take() -> None:
        start = writer.act(op.copy([writer.address(root_of(op), offset_of(op)), in_block]))
        writer.write_item(start, board, ZERO + warps)

    has_takers = writer.compare("ne", in_block, zero(kind)) if _is_small_step(op.operands[1]) else TRUE
    writer.only_if(writer.both(writer.is_below(team.thread, 1), has_takers), take)
    writer.barrier()
    start = add(writer.read_item(kind, board, ZERO + warps), before)
    for lane, place in zip(lanes, places, strict=True):
        lane.values[op] = add(start, place)


def _is_small_step(amount: Value) -> bool:
    return isinstance(amount, IntConstant) and 0 < abs(amount.value) < 2**12


def _merge(team: Team, copier: Copier, in_warp: bool, op: Op, lanes: Lanes) -> None:
    writer, operator = team.writer, operator_of(op)
    for address in dict.fromkeys(lane[op.operands[0]] for lane in lanes):
        meeting = [lane for lane in lanes if lane[op.operands[0]] is address]
        amounts = [writer.select(lane.mask, lane[op.operands[1]], operator.identity) for lane in meeting]
        total = operator.fold(writer, amounts)
        guard = functools.reduce(
            functools.partial(writer.arithmetic, "or"), [lane.mask for lane in meeting], FALSE
        )
        if in_warp:
            total = team.over_warp(operator, total)
            guard = writer.both(
                writer.is_below(team.lane, 1), writer.compare("ne", team.votes(guard), integer(I32, 0))
            )
        writer.act(op.copy([writer.address(*place_of(address)), total]), guard)


def gather_in_place(team: Team, copier: Copier, across_warp: Sequence[Coordinate]) -> bool:
    """For the atomics that have no rule yet. A warp's threads differ in the coordinates in `across_warp`.

    Returns whether all threads must then reach any of them.
    """
    outline, converges = copier.outline, False
    for op in outline.ops:
        if not is_atomic(op) or op in copier.rules:
            continue
        address = op.operands[0]
        if is_counter(outline, root_of(op)):
            copier.rules[op], needs_all = functools.partial(_share_out, team, copier), True
        elif is_mergeable(outline, op):
            is_alike = is_index(address) or isinstance(address, Root)
            needs_all = (
                is_alike and outline.is_regular(op) and outline.varies_with(address).isdisjoint(across_warp)
            )
            copier.rules[op] = functools.partial(_merge, team, copier, needs_all)
        else:
            continue
        if needs_all:
            copier.keep_together(op)
            converges = True
    return converges
