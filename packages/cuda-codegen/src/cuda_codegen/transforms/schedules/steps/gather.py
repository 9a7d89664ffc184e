"""Makes one atomic of those that threads make at the same place.

    p = atomic.add(count, 0, 1)  ->   one for the block, whose threads share the result out by a prefix sum
    atomic.add(rows, i, v)       ->   one for the lanes, or the warp, that have the same `i`
    atomic.add(u, i - 1, v); atomic.add(u, i + 1, w)   ->   one for each cell, which two lanes update

Each thread's updates keep their order.
"""

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I32, size_of
from cuda_codegen.ir.values import TRUE, WARP, IntConstant, Value, integer, zero
from cuda_codegen.transforms.schedules.forms import (
    Coordinate,
    Root,
    is_atomic,
    is_index,
    offset_of,
    place_of,
    root_of,
)
from cuda_codegen.transforms.schedules.outline import Outline
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.steps.targets import (
    atomic_targets,
    is_counter,
    is_mergeable,
    operator_of,
    windows,
)
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lanes
from cuda_codegen.transforms.schedules.writing.team import Team, shared_array
from cuda_codegen.transforms.schedules.writing.writer import Writer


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


class _Update(NamedTuple):
    address: Value
    amount: Value
    mask: Value


def _updates(op: Op, lanes: Lanes) -> list[_Update]:
    return [_Update(lane[op.operands[0]], lane[op.operands[1]], lane.mask) for lane in lanes]


def _merge(writer: Writer, warps: Team | None, op: Op, lanes: Lanes) -> None:
    """Among the lanes of a real thread, and with `warps` among the threads of each warp too."""
    _write_merged(writer, warps, op, _updates(op, lanes))


def _write_merged(writer: Writer, warps: Team | None, op: Op, updates: Sequence[_Update]) -> None:
    operator = operator_of(op)
    for address in dict.fromkeys(update.address for update in updates):
        meeting = [update for update in updates if update.address is address]
        amounts = [writer.select(update.mask, update.amount, operator.identity) for update in meeting]
        total = operator.fold(writer, amounts)
        guard = functools.reduce(functools.partial(writer.arithmetic, "or"), [each.mask for each in meeting])
        if warps:
            total = warps.over_warp(operator, total)
            guard = writer.both(
                writer.is_below(warps.lane, 1), writer.compare("ne", warps.votes(guard), integer(I32, 0))
            )
        writer.act(op.copy([writer.address(*place_of(address)), total]), guard)


def _made_by_warps(outline: Outline, across_warp: Sequence[Coordinate]) -> set[Op]:
    """The atomics that a warp's first lane can make for the others, since no later access depends on that."""

    def is_alike_in_warp(atomic: Op) -> bool:
        address = atomic.operands[0]
        is_known = is_index(address) or isinstance(address, Root)
        return (
            is_known and outline.is_regular(atomic) and outline.varies_with(address).isdisjoint(across_warp)
        )

    found: set[Op] = set()
    for target in atomic_targets(outline):
        alike = list(filter(is_alike_in_warp, target))
        if legality.are_commuting_updates(outline, target) and (
            alike == target or not legality.is_rounded(target[0])
        ):
            found.update(alike)
    return found


def gather_in_place(team: Team, copier: Copier, across_warp: Sequence[Coordinate], jams: bool) -> bool:
    """For the atomics that have no rule yet. A warp's threads differ in the coordinates in `across_warp`.

    With `jams`, several lanes may stand for one thread. Returns whether all threads must reach any of them.
    """
    outline, converges = copier.outline, False
    by_warp = _made_by_warps(outline, across_warp)
    for op in outline.ops:
        if not is_atomic(op) or op in copier.rules:
            continue
        if is_counter(outline, root_of(op)):
            copier.rules[op], needs_all = functools.partial(_share_out, team, copier), True
        elif is_mergeable(outline, op) and not (jams and legality.is_rounded(op)):
            needs_all = op in by_warp
            copier.rules[op] = functools.partial(_merge, team.writer, team if needs_all else None)
        else:
            continue
        if needs_all:
            copier.keep_together(op)
            converges = True
    return converges


def common_to_blocks(outline: Outline, axes: Collection[Coordinate]) -> list[Op]:
    """The atomics that blocks along one of the axes make at one address. The kernel is read by block."""
    return [
        op
        for op in outline.ops
        if is_mergeable(outline, op)
        and root_of(op).space == "argument"
        and not outline.varies_with(op.operands[0]).issuperset(axes)
    ]


def gather_from_blocks(copier: Copier, merged: Collection[Coordinate]) -> None:
    for op in common_to_blocks(copier.outline, merged):
        copier.rules[op] = functools.partial(_merge, copier.writer, None)


class Windows:
    """Holds back the updates to each lane's window of cells, so that those of neighbouring lanes can meet."""

    def __init__(self, copier: Copier) -> None:
        self._writer = copier.writer
        self._held: list[tuple[Op, list[_Update]]] = []
        for target in windows(copier.outline):
            if target[0] not in copier.rules:
                self._hold(copier, target)

    def _hold(self, copier: Copier, target: Sequence[Op]) -> None:
        updates: list[_Update] = []
        self._held.append((target[0], updates))
        for atomic in target:
            copier.keep_together(atomic)
            copier.rules[atomic] = lambda op, lanes: updates.extend(_updates(op, lanes))

    def write(self) -> None:
        for model, updates in self._held:
            _write_merged(self._writer, None, model, updates)
