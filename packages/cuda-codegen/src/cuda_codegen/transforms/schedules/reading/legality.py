"""When threads may run in any order and grouping. Each check raises an Obstacle, or gives its answer."""

import math
from collections.abc import Sequence

from cuda_codegen.analysis.accesses import Accesses, Area
from cuda_codegen.analysis.affine import Affine
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Module, inside
from cuda_codegen.ir.ops import Access, Call, Offset, Op, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import Float, Pointer
from cuda_codegen.ir.values import Parameter, Value
from cuda_codegen.transforms.schedules.forms import (
    Box,
    Coordinate,
    Obstacle,
    is_access,
    is_atomic,
    item_bytes,
    offset_of,
    root_of,
    waits,
)
from cuda_codegen.transforms.schedules.outline import Outline, exit_of, trips_of

MOST_OPERATIONS = 4000
_SEES_ITS_PLACE = {
    ("register", "laneid"): "it reads laneid",
    ("warp", "active"): "it asks which lanes are active",
    ("atomic", "load"): "threads may wait for one another here",
    ("atomic", "store"): "threads may wait for one another here",
    ("cluster",): "it uses a cluster",
    ("counter",): "it waits for the whole grid",
    ("meet",): "its threads may wait at different barriers",
    ("hinted",): "it has its own cache hints",
}
_BY_EFFECT = {Effect.OUTPUT: "it prints", Effect.FENCE: "threads may wait for one another here"}


def _objection(module: Module, op: Op) -> str | None:
    if isinstance(op, Access) and (op.volatile or op.ordering or op.code not in ("load", "store")):
        return _BY_EFFECT[Effect.FENCE]
    if (isinstance(op, Slot) and op.operands) or (isinstance(op, Offset) and len(op.operands) != 2):
        return "it computes an address in a way of its own"
    if not isinstance(op, Call):
        return "it catches an exception" if op.code in ("try", "raise") else None
    name = op.callee.name
    if op.callee.is_memory:
        return "it uses dynamic shared memory" if module.memory[name]["space"] == "dynamic" else None
    if op.primitive == ("report",):
        return None
    if op.effect is Effect.WAIT and any(isinstance(operand.type, Pointer) for operand in op.operands):
        return "a warp reads or writes memory here as a whole"
    if op.effect:
        found = _SEES_ITS_PLACE.get(op.primitive[:2]) or _SEES_ITS_PLACE.get(op.primitive[:1])
        return found or _BY_EFFECT.get(op.effect)
    if name.startswith("llvm.lifetime") or (op.callee.pure and name.startswith(("llvm.", "__nv_"))):
        return None
    return "it calls code that the compiler cannot see into"


def require_plain_code(module: Module, launch: Launch, accesses: Accesses) -> None:
    """Every operation is one whose effects are known, and no array that is written overlaps another."""
    ops = list(module.entry.ops())
    if len(ops) > MOST_OPERATIONS:
        raise Obstacle(f"it has more than {MOST_OPERATIONS} operations")
    for op in ops:
        if objection := _objection(module, op):
            raise Obstacle(objection, op)
    if launch.exactly("cluster.blocks") != 1:
        raise Obstacle("it is launched in clusters")
    if Area.UNKNOWN in accesses.touched:
        raise Obstacle("it uses a pointer that belongs to no argument")
    for address, name in launch.arrays(module.entry).items():
        if address in accesses.written and launch.bound(f"{name}.overlaps") != (0, 0):
            raise Obstacle(f"{name} is written, and overlaps another argument")


def require_no_waiting(outline: Outline) -> None:
    """No loop can go on until another thread has written something."""
    for loop in outline.loops:
        leaving = exit_of(loop)
        pending: list[Value] = list(leaving.operands) if leaving else []
        own, seen = set(inside(loop)), set()
        while pending:
            value = pending.pop()
            if not isinstance(value, Op) or value not in own or value in seen:
                continue
            seen.add(value)
            if is_access(value) and root_of(value).space == "local":
                for other in outline.accesses[root_of(value)]:
                    pending += [other, *outline.around[other]]
            elif is_access(value) and root_of(value).written:
                raise Obstacle("threads may wait for one another here", value)
            pending += [*value.operands, *outline.deciders(value)]


def cooperation_in(outline: Outline) -> Op | None:
    """An operation by which the threads of a block work together."""
    shares = (op for op in outline.ops if waits(op) or (is_access(op) and root_of(op).space == "shared"))
    return next(shares, None)


def _extent(atom: Value, box: Box) -> int | None:
    if isinstance(atom, Coordinate):
        return len(box[atom])
    if isinstance(atom, Op) and atom.code == "for":
        return trips_of(atom)
    return 1 if isinstance(atom, Parameter) else None


def tell_apart(accesses: Sequence[Op], by: Sequence[Coordinate], box: Box) -> bool:
    """Whether these accesses never meet unless the coordinates in `by` are all equal."""
    offsets = [offset_of(access) for access in accesses]
    terms = Affine(offsets[0].terms)
    if any(offset.terms != terms.terms for offset in offsets) or not all(map(terms.factor, by)):
        return False
    digits = []
    for atom, factor in terms.terms:
        if (extent := _extent(atom, box)) is None:
            return False
        digits.append((abs(factor), extent))
    constants = sorted({offset.constant for offset in offsets})
    if step := math.gcd(*[constant - constants[0] for constant in constants]):
        digits.append((step, (constants[-1] - constants[0]) // step + 1))
    return _never_carry(digits, max(map(item_bytes, accesses)))


def _never_carry(digits: Sequence[tuple[int, int]], size: int) -> bool:
    """Whether different digits give different cells. Each has a weight, and a count of values."""
    covered = size
    for weight, extent in sorted(digits):
        if extent > 1 and weight < covered:
            return False
        covered += weight * (extent - 1)
    return True


def is_rounded(atomic: Op) -> bool:
    """Whether the order of such updates shows in their result."""
    return isinstance(atomic.type, Float) or atomic.primitive[2].endswith("f16")


def are_commuting_updates(outline: Outline, accesses: Sequence[Op]) -> bool:
    """Whether they are all one atomic operation that can be grouped in any way, with unused results."""
    kinds = {access.primitive for access in accesses}
    if len(kinds) > 1 or not is_atomic(accesses[0]) or any(outline.users.get(each) for each in accesses):
        return False
    return accesses[0].primitive[1] in ("add", "sub", "min", "max", "nanmin", "nanmax", "and", "or", "xor")


def is_updated_by_many(outline: Outline, accesses: Sequence[Op], threads: Sequence[Coordinate]) -> bool:
    """Whether each cell is sure to get updates from threads that differ on one of these axes."""
    return all(
        all(trips_of(construct) for construct in outline.around[access])
        and not outline.varies_with(access.operands[0]).issuperset(threads)
        for access in accesses
    )


def is_updated_once_a_thread(outline: Outline, accesses: Sequence[Op]) -> bool:
    """Whether no thread updates a cell twice."""
    loops = outline.loops_around(accesses[0])
    offsets = [offset_of(access) for access in accesses]
    if len(set(offsets)) < len(offsets) or any(outline.loops_around(each) != loops for each in accesses):
        return False
    if any(offset.terms != offsets[0].terms for offset in offsets):
        return False
    if not loops:
        return True
    changing = set(inside(loops[0])) - set(outline.invariants(loops[0]))
    moving = Affine(frozenset([term for term in offsets[0].terms if term[0] in changing]))
    if len(accesses) > 1 or set(moving.atoms) != set(loops) or not outline.is_regular(accesses[0]):
        return False
    digits = [(abs(moving.factor(loop)), trips_of(loop) or 0) for loop in loops]
    return _never_carry(digits, item_bytes(accesses[0]))


def targets_in(outline: Outline) -> list[list[Op]]:
    """The accesses to written arrays, in groups that never meet: by cell where all are at fixed ones."""
    found: list[list[Op]] = []
    for root, accesses in outline.accesses.items():
        cells: dict[Affine, list[Op]] = {}
        for access in accesses:
            cells.setdefault(offset_of(access), []).append(access)
        size = max(map(item_bytes, accesses))
        if root.written:
            are_apart = not any(offset.terms or offset.constant % size for offset in cells)
            found += cells.values() if are_apart else [accesses]
    return found
