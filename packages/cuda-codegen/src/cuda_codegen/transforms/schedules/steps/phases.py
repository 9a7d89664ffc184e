"""Takes a loop apart into what its repeats can do side by side, and what they must do in order."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Op, Phi, callee_name
from cuda_codegen.ir.types import Float, Int, size_of
from cuda_codegen.ir.values import Parameter, Value
from cuda_codegen.transforms.schedules.forms import (
    Coordinate,
    Linear,
    Obstacle,
    Root,
    is_access,
    is_atomic,
    item_bytes,
    may_trap,
    offset_of,
    root_of,
)
from cuda_codegen.transforms.schedules.outline import Outline, acts, carried_by, trips_of
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.steps.searches import Search, search_in
from cuda_codegen.transforms.schedules.writing.team import Operator


class Phases(NamedTuple):
    """The operations at the top of a loop's body."""

    ahead: list[Op]  # need nothing that the loop carries in order
    in_order: list[Op]
    after: list[Op]  # every store, and what only uses the results of `in_order`
    ordered: list[Phi]
    unordered: dict[Phi, Operator]
    inputs: list[Value]  # from `ahead` to `in_order`
    outputs: list[Value]  # from there to `after`
    search: Search | None  # which takes the place of `in_order`


def _unordered(outline: Outline, loop: Op, phi: Phi) -> Operator | None:
    """The operation, if the variable only gathers values by one whose order makes no difference."""
    own, step = set(inside(loop)), phi.operands[1]
    if not isinstance(step, Op) or step not in loop.body.ops or size_of(phi.type) < 4:
        return None
    if [user for user in outline.users[phi] if user in own] != [step] or outline.users[step] != [phi]:
        return None
    if isinstance(step, Linear):
        return Operator("add", phi.type) if step.form.factor(phi) == 1 and not step.root else None
    name = callee_name(step).removeprefix("__nv_")[:4] or step.code
    return Operator(name, phi.type) if name in ("fmin", "fmax", "and", "or", "xor") else None


def _top_of(loop: Op) -> list[Op]:
    """What its body computes. The variables of an inner loop are among that loop's results."""
    ops: list[Op] = []
    for op in loop.body.ops[:-1]:
        ops += [op, *carried_by(op)] if op.is_loop else [op]
    return ops


def phases_of(outline: Outline, loop: Op) -> Phases:
    unordered = {phi: operator for phi in carried_by(loop) if (operator := _unordered(outline, loop, phi))}
    ordered = [phi for phi in carried_by(loop) if phi not in unordered]
    ops = _top_of(loop)

    def needs(op: Op) -> list[Value]:
        """A construct and its results go together."""
        (whole,) = outline.deciders(op) if isinstance(op, Phi) else [op]
        parts = [*inside(whole), *outline.results[whole]]
        return [whole, *(operand for part in parts for operand in part.operands)]

    late: set[Value] = set(ordered)
    for op in ops:
        if not late.isdisjoint(needs(op)) or any(map(acts, inside(op))):
            late.add(op)
    feeding: set[Value] = {phi.operands[1] for phi in ordered}
    for op in reversed(ops):
        if op in feeding and (op in late or isinstance(op, Linear)):
            feeding.update(needs(op))
    feeding.update(phi for op in ops if op in feeding for phi in outline.results[op] if op in late)
    in_order = [op for op in ops if op in feeding and (op in late or isinstance(op, Linear))]
    ahead = [op for op in ops if op not in late]
    after = [op for op in ops if op in late and op not in feeding]
    _require_separable(ahead, in_order, after, [phi.operands[1] for phi in unordered])
    unchanging = set(outline.invariants(loop))
    inputs = [op for op in ahead if op in feeding and op not in in_order and op not in unchanging]
    wanted = {value for op in after for value in needs(op)}
    outputs = [value for value in (*ordered, *in_order) if value in late and value in wanted]
    if not all(isinstance(value.type, Int | Float) for value in (*inputs, *outputs, *ordered)):
        raise Obstacle("this loop carries more than numbers", loop)
    search = None if outputs else search_in(ordered, in_order, late)
    if search:
        inputs = []
    return Phases(ahead, in_order, after, ordered, unordered, list(inputs), list(outputs), search)


def _require_separable(
    ahead: Sequence[Op], in_order: Sequence[Op], after: Sequence[Op], sums: Values
) -> None:
    for op in (each for whole in in_order for each in inside(whole)):
        if is_access(op) or acts(op) or op.is_loop or may_trap(op):
            raise Obstacle("this needs what the repeats before it computed", op)
    if not set(sums) <= set(ahead):
        raise Obstacle("a sum of this loop needs what the repeats before it computed", after[0])


def commute_exactly(outline: Outline, accesses: Sequence[Op]) -> bool:
    return legality.are_commuting_updates(outline, accesses) and not legality.is_rounded(accesses[0])


def _require_own_cells(outline: Outline, loop: Op, root: Root) -> None:
    """Each repeat has cells of its own, and reads them before it stores."""
    accesses = [access for access in outline.accesses[root] if loop in outline.around[access]]
    stores = [position for position, access in enumerate(accesses) if acts(access)]
    if not stores or commute_exactly(outline, accesses):
        return
    if root.space == "local":
        raise Obstacle("this loop fills a local array", accesses[stores[0]])
    if not all(map(acts, accesses[stores[0] :])):
        raise Obstacle(f"this loop reads {root.name} after it has written it", loop)
    offsets = [offset_of(access) for access in accesses]
    changing = set(inside(loop)) - set(outline.invariants(loop))
    if (
        any(map(is_atomic, accesses))
        or any(offset.terms != offsets[0].terms for offset in offsets)
        or not changing.isdisjoint(offsets[0].without(loop).atoms)
        or abs(offsets[0].factor(loop)) < _bytes_covered(accesses)
    ):
        raise Obstacle(
            f"one repeat of a loop may use an item of {root.name} that another writes", accesses[0]
        )


def _bytes_covered(accesses: Sequence[Op]) -> int:
    constants = [offset_of(access).constant for access in accesses]
    return max(constants) - min(constants) + max(map(item_bytes, accesses))


def stays_with_members(outline: Outline, loops: Iterable[Op], root: Root) -> bool:
    """Whether each cell is only ever touched by one member of a crew."""
    accesses, shapes = outline.accesses[root], set()
    for access in accesses:
        loop = next((each for each in loops if each in outline.around[access]), None)
        if not loop:
            return False
        shapes.add((offset_of(access).without(loop).terms, offset_of(access).factor(loop)))
    terms, step = shapes.pop()
    is_fixed = all(isinstance(atom, Coordinate | Parameter) for atom, _ in terms)
    return not shapes and is_fixed and abs(step) >= _bytes_covered(accesses)


def _written_roots(op: Op) -> list[Root]:
    """Those of the kernel's written arrays that it touches."""
    return list(
        dict.fromkeys(root_of(each) for each in inside(op) if is_access(each) and root_of(each).written)
    )


def loops_to_split(outline: Outline, fewest_trips: int) -> dict[Op, Phases]:
    found: dict[Op, Phases] = {}
    obstacle = Obstacle(f"no loop has a constant number of repeats, of {fewest_trips} or more")
    for loop in outline.loops:
        is_long = (trips_of(loop) or 0) >= fewest_trips and outline.is_regular(loop)
        if is_long and not any(outer in found for outer in outline.around[loop]):
            try:
                for root in _written_roots(loop):
                    _require_own_cells(outline, loop, root)
                found[loop] = phases_of(outline, loop)
            except Obstacle as reason:
                obstacle = reason
    if not found:
        raise obstacle
    for op in outline.ops:
        if is_atomic(op) and outline.users.get(op):
            raise Obstacle("the result of this atomic is used", op)
    return found
