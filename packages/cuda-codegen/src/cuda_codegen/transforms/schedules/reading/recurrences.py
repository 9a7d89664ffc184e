"""Hands a value on to a loop's next repeat, which would load it again.

    for j { out[j] = out[j - 1] + x[j] }         ->    for j { %last = %last + x[j]; out[j] = %last }
    for j { if x[j] > x[best] { best = j } }     ->    for j { if x[j] > %top { best = j; %top = x[j] } }

The loop is then one that a crew can share.
"""

from typing import NamedTuple

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.module import Function, inside
from cuda_codegen.ir.ops import Block, Op, Phi
from cuda_codegen.ir.types import PTR, VOID
from cuda_codegen.ir.values import TRUE, IntConstant, Value
from cuda_codegen.transforms.schedules.forms import (
    Linear,
    Touch,
    form_of,
    is_access,
    item_bytes,
    item_type,
    offset_of,
    root_of,
    waits,
)
from cuda_codegen.transforms.schedules.outline import Outline, acts, carried_by, trips_of
from cuda_codegen.transforms.schedules.reading.promote import replace_values


class _Recurrence(NamedTuple):
    first: Affine  # the offset in the first repeat
    following: Value  # what the next repeat would load
    choice: Op | None = None  # a select; the value is `following` only where it takes its first arm


def _stored_before(loop: Op, load: Touch, top: set[Op]) -> _Recurrence | None:
    offset = offset_of(load)
    step = offset.factor(loop)
    match [op for op in inside(loop) if is_access(op) and acts(op) and root_of(op) is root_of(load)]:
        case [Touch() as store] if store in top and item_type(store) is load.type:
            if offset_of(store) == offset + step and abs(step) >= item_bytes(load):
                return _Recurrence(offset.without(loop), store.operands[2])
    return None


def _loaded_before(loop: Op, load: Touch, top: set[Op]) -> _Recurrence | None:
    """At an index that the loop carries, and that is not negative."""
    offset = offset_of(load)
    if root_of(load).written:
        return None
    for atom, factor in offset.terms:
        index = atom.operands[0] if isinstance(atom, Op) and atom.primitive[:1] == ("index",) else atom
        if index not in carried_by(loop) or not isinstance(index, Phi):
            continue
        match index.operands:
            case [IntConstant(start), Op("select", [_, chosen, kept]) as choice] if (
                start >= 0 and kept is index
            ):
                new = form_of(chosen)
                if new.terms != Affine.atom(loop).terms or new.constant < 0 or choice not in top:
                    continue
                wanted = root_of(load), offset.without(atom) + new * factor, load.type
                for other in loop.body.ops:
                    if other.code == "load" and (root_of(other), offset_of(other), other.type) == wanted:
                        return _Recurrence(offset.without(atom) + start * factor, other, choice)
    return None


def _carry(loop: Op, holder: Block, same: dict[Value, Value]) -> None:
    body, own = loop.body, set(inside(loop))
    top = set(body.ops)
    for load in [op for op in body.ops if isinstance(op, Touch) and op.code == "load"]:
        found = _stored_before(loop, load, top) or _loaded_before(loop, load, top)
        if not found or not own.isdisjoint(found.first.atoms):
            continue
        address = Linear(PTR, found.first, root_of(load))
        first = Touch("load", load.type, [address, TRUE], load.alignment).at(load.location)
        position = holder.ops.index(loop)
        holder.ops[position:position] = [address, first]
        variable = same[load] = Phi(load.type, [first], [holder])
        following = found.following
        if found.choice:
            following = Op("select", load.type, [found.choice.operands[0], following, variable])
            body.ops.insert(-1, following.at(load.location))
        variable.add(following, body)
        loop.regions[0].ops.append(variable)
        body.ops.remove(load)


def carry_values(outline: Outline) -> None:
    """The outline no longer holds after it."""
    function = Function("", VOID, (), [outline.body], structured=True)
    holders = {op: block for block in function.all_blocks() for op in block.ops}
    same: dict[Value, Value] = {}
    for loop in outline.loops:
        if trips_of(loop) and not any(map(waits, inside(loop))):
            _carry(loop, holders[loop], same)
    replace_values(function, same)
