"""Gives a variable that holds one of several small arrays memory of its own, where no program could tell.

    %v = ptr phi(before, body) %first, %next     ->    %v = ptr alloca([3 x float], align 8, fresh)
                                                       and on each way in, a copy of %first or %next

Then no pointer is chosen at run time, and the items can be promoted. A variable may still hold an argument's
row when the kernel writes to some argument. Then a flag says so, and its copy is read again after that write.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, Memory
from cuda_codegen.ir.ops import Block, Construct, Op, Phi, Slot
from cuda_codegen.ir.types import I1, I64, PTR, VOID, Row, View, alignment_of
from cuda_codegen.ir.values import FALSE, TRUE, Constant, IntConstant, Value, integer, zero
from cuda_codegen.passes.small.conflicts import Conflicts, escaping, with_relatives
from cuda_codegen.passes.small.holders import MOST_ITEMS_IN_REGISTERS, Holders


def _row_of(phi: Phi, holders: Holders) -> tuple[View, int] | None:
    """The array that a phi stands for, as one axis and its length. The front end's first view shows that."""
    view = next((user for user in holders.users[phi] if user.code == "view"), None)
    if view is None or not isinstance(kind := view.type, View) or kind.layout == "A":
        return None
    extents = [extent.value for extent in view.operands[1:] if isinstance(extent, IntConstant)]
    if len(extents) < kind.ndim or math.prod(extents) > MOST_ITEMS_IN_REGISTERS:
        return None
    return View(kind.element, 1, "C", kind.alignment), math.prod(extents)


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


def _with_sources(stale: Iterable[Op], holders: Holders) -> list[Phi]:
    """These phis, and those that they take their arrays from."""
    found = [phi for phi in dict.fromkeys(stale) if isinstance(phi, Phi)]
    for phi in found:
        sources = dict.fromkeys(holders.of.get(pointer) for pointer in phi.operands)
        found += [source for source in sources if isinstance(source, Phi) and source not in found]
    return found


def _takes_a_part(phi: Phi, holders: Holders) -> bool:
    """Of another phi's array."""
    return any(
        isinstance(holders.of.get(each), Phi) and holders.of[each] is not each for each in phi.operands
    )


def _flags(phis: Iterable[Phi], conflicts: Conflicts) -> dict[Value, tuple[Phi, Phi]]:
    """For each phi, one that says whether it points to outside memory, and one that says where."""
    found: dict[Value, tuple[Phi, Phi]] = {phi: (Phi(I1), Phi(PTR)) for phi in phis}
    for phi, (flag, address) in found.items():
        assert isinstance(phi, Phi)
        for pointer, source in zip(phi.operands, phi.sources, strict=True):
            # An address that does not matter is left as it is round a loop, so that it needs no phi.
            unused = (
                address if source.ops[-1].code == "continue" and source is not phi.sources[0] else zero(PTR)
            )
            own = (TRUE, pointer) if conflicts.is_outside(pointer) else (FALSE, unused)
            holds, where = found.get(pointer, own)
            flag.add(holds, source)
            address.add(where, source)
    return found


def give_own_copies(function: Function, memory: Mapping[str, Memory]) -> None:
    holders = Holders(function)
    found = {holder: _row_of(holder, holders) for holder in holders.slots_of if isinstance(holder, Phi)}
    if not any(found.values()):
        return
    conflicts = Conflicts(function, holders, memory)
    rereads = list(conflicts.rereads())
    flagged = _with_sources([holder for holder, _ in rereads], holders)
    unknown = [phi for phi, row in found.items() if row is None]
    parted = [phi for phi in flagged if _takes_a_part(phi, holders)]
    stuck = with_relatives({*unknown, *parted, *escaping(holders), *conflicts.found}, holders)
    flags = _flags([phi for phi in flagged if phi not in stuck], conflicts)
    own: dict[Value, Slot] = {}
    rows: dict[Slot, tuple[View, int]] = {}
    for phi, row in found.items():
        if row and phi not in stuck:
            element = row[0].element
            own[phi] = slot = Slot(Row(element, row[1]), max(8, alignment_of(element))).at(phi.location)
            slot.is_fresh, rows[slot] = True, row
    ahead: dict[Op, list[Op]] = defaultdict(list)  # what is to stand before an operation
    for holder, op in rereads:
        if holder in own:
            builder, (flag, address) = Builder(), flags[holder]
            builder.location = op.location
            with builder.when(flag):
                builder.block.ops += _copies([(address, own[holder])], rows, op)
            ahead[op] += builder.block.ops

    def copy_on_the_ways_in(phis: Iterable[Phi], construct: Construct, holder: Block) -> None:
        ways: dict[Block, list[tuple[Value, Slot]]] = defaultdict(list)
        for phi in filter(own.__contains__, phis):
            ahead[construct].append(own[phi])
            for pointer, source in zip(phi.operands, phi.sources, strict=True):
                if not isinstance(pointer, Constant):
                    ways[source].append((pointer, own[phi]))
        for source, pairs in ways.items():
            last = construct if source is holder else source.ops[-1]
            ahead[last] += _copies(pairs, rows, last)

    blocks = function.all_blocks()
    for block in blocks:
        for position, op in enumerate(block.ops):
            if isinstance(op, Construct):
                copy_on_the_ways_in(op.regions[0].phis, op, block)
                copy_on_the_ways_in(Block(block.ops[position + 1 :]).phis, op, block)
    for block in blocks:
        ops, block.ops = block.ops, []
        for op in ops:
            block.ops += flags.get(op, ()) if op in own else [*ahead.get(op, ()), op]
    function.substitute(own)
