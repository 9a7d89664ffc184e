"""Keeps a cell in a variable while a loop updates it.

    for k { c[i] = c[i] + a[k] }      ->      %v = c[i];  for k { %v = %v + a[k] };  c[i] = %v

If the loop may never store to it, it is stored only if it has changed: another kernel may be using it.
"""

import functools
from collections.abc import Collection

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.intervals import Interval
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, inside
from cuda_codegen.ir.ops import Block, Construct, Op, Phi
from cuda_codegen.ir.types import PTR, VOID, Int, Struct, size_of
from cuda_codegen.ir.values import TRUE, Value
from cuda_codegen.transforms.schedules.forms import (
    Box,
    Linear,
    Root,
    Touch,
    is_access,
    item_bytes,
    item_type,
    lies_inside,
    offset_of,
    place_of,
    root_of,
    waits,
)
from cuda_codegen.transforms.schedules.outline import Outline, trips_of
from cuda_codegen.transforms.schedules.reading.legality import tell_apart
from cuda_codegen.transforms.schedules.writing.cells import Cell


def private_arrays(outline: Outline, box: Box) -> frozenset[Root]:
    """Those in which every thread has cells of its own, which exist whether or not it touches them."""
    ranges: dict[Value, Interval] = {axis: (values[0], values[-1]) for axis, values in box.items()}

    def exists(access: Op) -> bool:
        offset, size = offset_of(access), item_bytes(access)
        if not ranges.keys() >= set(offset.atoms):
            return False
        alignment = access.alignment if isinstance(access, Touch) else size
        return lies_inside(root_of(access), offset, offset.span(ranges.__getitem__), size, alignment)

    return frozenset(
        root
        for root, accesses in outline.accesses.items()
        if root.space == "argument" and all(map(exists, accesses)) and tell_apart(accesses, list(box), box)
    )


def _cells_of(loop: Construct, private: Collection[Root]) -> dict[Cell, list[Touch]]:
    """Those that the loop stores to, in arrays where it touches nothing that may overlap them."""
    own, top = set(inside(loop)), set(loop.body.ops)
    nested = {op for inner in own if inner is not loop and inner.is_loop for op in inside(inner)}
    accesses = [op for op in inside(loop) if is_access(op) and root_of(op).written]
    cells: dict[Cell, list[Touch]] = {}
    for op in accesses:
        if isinstance(op, Touch):
            cells.setdefault(Cell(*place_of(op.operands[0]), item_type(op)), []).append(op)
    found = {}
    for cell, touches in cells.items():
        others = [op for op in accesses if root_of(op) is cell.root and op not in touches]
        stores = [touch for touch in touches if touch.code == "store"]
        if cell.root.space == "shared" and others:  # published kernels count on a warp's lanes to go in step
            continue
        if (
            stores
            and nested.isdisjoint(touches)
            and own.isdisjoint(cell.offset.atoms)
            and not any(cell.may_overlap(Cell(cell.root, offset_of(op), item_type(op))) for op in others)
            and (not top.isdisjoint(stores) or cell.root in private)
        ):
            found[cell] = touches
    return found


def _follow(block: Block, touches: Collection[Op], held: Value, same: dict[Value, Value]) -> Value:
    """Takes the accesses out of the block, and gives what the cell holds at its end."""
    ops, block.ops = block.ops, []
    for op in ops:
        if op not in touches:
            block.ops.append(op)
        elif op.code == "store":
            held = op.operands[2]
        else:
            same[op] = held
        if op.code == "if":
            arms = [_follow(region, touches, held, same) for region in op.regions]
            if arms != [held, held]:
                held = Phi(held.type, arms, op.regions)
                block.ops.append(held)
    return held


def _differ(builder: Builder, first: Value, second: Value) -> Value:
    """Whether any bit does. A complex number is a struct."""
    if isinstance(first.type, Struct):
        members = [
            _differ(builder, builder.member(first, index), builder.member(second, index))
            for index in range(len(first.type.members))
        ]
        return functools.reduce(functools.partial(builder.arithmetic, "or"), members)
    bits = Int(8 * size_of(first.type))
    return builder.compare("ne", *(builder.cast("bitcast", each, bits) for each in (first, second)))


def _promote(
    loop: Construct, holder: Block, cell: Cell, touches: list[Touch], same: dict[Value, Value]
) -> None:
    address, alignment = Linear(PTR, cell.offset, cell.root), touches[0].alignment
    first = Touch("load", cell.type, [address, TRUE], alignment).at(touches[0].location)
    variable = Phi(cell.type, [first], [holder])
    is_sure = any(op.code == "store" and op in touches for op in loop.body.ops)
    variable.add(_follow(loop.body, touches, variable, same), loop.body)
    loop.regions[0].ops.append(variable)
    last = Touch("store", VOID, [address, TRUE, variable], alignment).at(touches[-1].location)
    position = holder.ops.index(loop)
    after = Builder()
    if is_sure:
        after.append(last)
    else:
        with after.when(_differ(after, first, variable)):
            after.append(last)
    holder.ops[position : position + 1] = [address, first, loop, *after.block.ops]


def promote_cells(outline: Outline, private: Collection[Root]) -> None:
    """The outline no longer holds after it."""
    function = Function("", VOID, (), [outline.body], structured=True)
    holders = {op: block for block in function.all_blocks() for op in block.ops}
    same: dict[Value, Value] = {}
    for loop in reversed(outline.loops):
        if trips_of(loop) and not any(map(waits, inside(loop))):
            for cell, touches in _cells_of(loop, private).items():
                _promote(loop, holders[loop], cell, touches, same)
    replace_values(function, same)


def replace_values(function: Function, same: dict[Value, Value]) -> None:
    function.substitute(same)
    if not same:
        return
    for op in function.ops():
        if isinstance(op, Linear):
            op.form = sum(
                (Affine.atom(_final(atom, same)) * factor for atom, factor in op.form.terms),
                ZERO + op.form.constant,
            )


def _final(value: Value, same: dict[Value, Value]) -> Value:
    while value in same:
        value = same[value]
    return value
