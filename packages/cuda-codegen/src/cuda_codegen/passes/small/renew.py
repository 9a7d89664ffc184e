"""Gives ordinary local memory to the small arrays that are left. Each run of a fresh slot needs its own.

    %new = ptr alloca([80 x float], align 8, fresh)     ->    %new = ptr select %old_is_first, %second, %first

An array from an earlier turn of a loop may still be held, by one variable or by several. So the slot gets one
copy more than there are such holders, and takes one that none of them points into. Arrays that are never live
together share their memory.
"""

from collections import defaultdict
from collections.abc import Sequence

from cuda_codegen.errors import ResourceError
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Op, Slot
from cuda_codegen.ir.types import I64, PTR, size_of
from cuda_codegen.ir.values import FALSE, Value, integer
from cuda_codegen.passes.small.holders import Holders, Liveness

MOST_BYTES = 512 * 1024  # the local memory of a thread


def _unheld(builder: Builder, copies: Sequence[Slot], holders: Sequence[Op]) -> Value:
    chosen: Value = copies[-1]
    for copy in copies[:-1]:
        end = builder.offset(copy, integer(I64, size_of(copy.element)))
        is_held: Value = FALSE
        for holder in holders:
            bounds = builder.compare("uge", holder, copy), builder.compare("ult", holder, end)
            is_held = builder.arithmetic("or", is_held, builder.arithmetic("and", *bounds))
        chosen = builder.select(is_held, chosen, copy)
    return chosen


def renew(function: Function) -> None:
    holders = Holders(function)
    if not holders.slots:
        return
    liveness = Liveness(function, holders)
    order = {op: number for number, op in enumerate(function.ops())}
    earlier: dict[Slot, list[Op]] = defaultdict(list)  # what may hold an earlier run's memory
    rivals: dict[Slot, set[Slot]] = defaultdict(set)
    for start in liveness.pieces:
        for slot, live in liveness.after_each(start):
            if not (isinstance(slot, Slot) and slot.is_fresh):
                continue
            for holder in sorted(live - {slot}, key=order.__getitem__):
                if slot in holders.slots_of[holder] and holder.type is PTR:
                    earlier[slot].append(holder)
                for other in holders.slots_of[holder]:
                    rivals[slot].add(other)
                    rivals[other].add(slot)
    tenants: dict[Slot, set[Slot]] = {}  # of each piece of memory

    def memory_for(slot: Slot) -> Slot:
        for memory, others in tenants.items():
            fits = (memory.element, memory.alignment) == (slot.element, slot.alignment)
            if fits and slot not in others and others.isdisjoint(rivals[slot]):
                others.add(slot)
                return memory
        memory = Slot(slot.element, slot.alignment).at(slot.location)
        tenants[memory] = {slot}
        return memory

    same: dict[Value, Value] = {}
    for block in function.all_blocks():
        ops, block.ops, builder = block.ops, [], Builder(block)
        for op in ops:
            if isinstance(op, Slot) and op.is_fresh:
                builder.location = op.location
                same[op] = _unheld(
                    builder, [memory_for(op) for _ in range(len(earlier[op]) + 1)], earlier[op]
                )
            else:
                block.ops.append(op)
    function.blocks[0].ops[:0] = tenants
    function.substitute(same)
    if (taken := sum(size_of(memory.element) for memory in tenants)) > MOST_BYTES:
        raise ResourceError(f"the small arrays take {taken} bytes of local memory; the limit is {MOST_BYTES}")
