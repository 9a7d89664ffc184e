"""Keeps a cell in a variable while a loop updates it.

for k { c[i] = c[i] + a[k] }      ->      %v = c[i];  for k { %v = %v + a[k] };  c[i] = %v
"""

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Construct, Op, Phi
from cuda_codegen.ir.types import PTR, VOID
from cuda_codegen.ir.values import TRUE, Value
from cuda_codegen.transforms.schedules.cells import Cell
from cuda_codegen.transforms.schedules.forms import (
    Linear,
    Touch,
    is_access,
    item_type,
    offset_of,
    place_of,
    root_of,
    waits,
)
from cuda_codegen.transforms.schedules.outline import Outline, body_of, inside, trips_of


def _cells_of(loop: Construct) -> dict[Cell, list[Touch]]:
    """Those that every repeat stores to, in arrays where the loop touches nothing that may overlap them."""
    own, top = set(inside(loop)), set(body_of(loop).ops)
    accesses = [op for op in inside(loop) if is_access(op) and root_of(op).written]
    cells: dict[Cell, list[Touch]] = {}
    for op in accesses:
        if isinstance(op, Touch):
            cells.setdefault(Cell(*place_of(op.operands[0]), item_type(op)), []).append(op)
    found = {}
    for cell, touches in cells.items():
        others = (op for op in accesses if root_of(op) is cell.root and op not in touches)
        if (
            top.issuperset(touches)
            and own.isdisjoint(cell.offset.atoms)
            and any(touch.code == "store" for touch in touches)
            and not any(cell.may_overlap(Cell(cell.root, offset_of(op), item_type(op))) for op in others)
        ):
            found[cell] = touches
    return found


def _promote(loop: Construct, holder: Block, same: dict[Value, Value]) -> None:
    body = body_of(loop)
    for cell, touches in _cells_of(loop).items():
        address, alignment = Linear(PTR, cell.offset, cell.root), touches[0].alignment
        first = Touch("load", cell.type, [address, TRUE], alignment).at(touches[0].location)
        variable = Phi(cell.type, [first], [holder])
        held: Value = variable
        for touch in touches:
            if touch.code == "store":
                held = touch.operands[2]
            else:
                same[touch] = held
        variable.add(held, body)
        loop.regions[0].ops.append(variable)
        body.ops = [op for op in body.ops if op not in touches]
        last = Touch("store", VOID, [address, TRUE, variable], alignment).at(touches[-1].location)
        position = holder.ops.index(loop)
        moved: list[Op] = [address, first, loop, last]
        holder.ops[position : position + 1] = moved


def promote_cells(outline: Outline) -> None:
    """The outline no longer holds after it."""
    function = Function("", VOID, (), [outline.body], structured=True)
    holders = {op: block for block in function.all_blocks() for op in block.ops}
    same: dict[Value, Value] = {}
    for loop in reversed(outline.loops):
        if trips_of(loop) and not any(map(waits, inside(loop))):
            _promote(loop, holders[loop], same)
    replace_values(function, same)


def replace_values(function: Function, same: dict[Value, Value]) -> None:
    function.substitute(same)
    for op in function.ops() if same else ():
        if isinstance(op, Linear):
            op.form = sum(
                (Affine.atom(_final(atom, same)) * factor for atom, factor in op.form.terms),
                ZERO + op.form.constant,
            )


def _final(value: Value, same: dict[Value, Value]) -> Value:
    while value in same:
        value = same[value]
    return value
