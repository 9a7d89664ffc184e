"""Has several repeats of a loop go through its body together, as lanes do.

    for c { d = 0; for k { d += p[k] * q[c, k] }; best = min(best, d) }

becomes, for each four values of `c`, one inner loop with four sums that loads each `p[k]` once, and then the
four minima in their order.
"""

import functools

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Exit, Op, Phi
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.schedules.forms import is_access, root_of
from cuda_codegen.transforms.schedules.outline import Outline, acts, carried_by, trips_of
from cuda_codegen.transforms.schedules.writing.lanes import Carried, Copier


def is_free_as_a_whole(outline: Outline, loop: Op) -> bool:
    """Whether each array that the loop writes has one access in it, which then sees the repeats in order."""
    ops = list(inside(loop))[1:]
    written = [root_of(op) for op in ops if is_access(op) and root_of(op).written]
    has_other_effects = any(acts(op) and not is_access(op) for op in ops)
    if (
        carried_by(loop)
        or has_other_effects
        or any(each.is_loop for each in ops)
        or len(set(written)) < len(written)
    ):
        return False
    return bool(trips_of(loop)) and outline.is_regular(loop)


def free_part(outline: Outline, loop: Op) -> list[Op]:
    """What no other repeat of the loop can affect, if that is all of it, or has regular loops."""
    if is_free_as_a_whole(outline, loop):
        return loop.body.ops
    bound: set[Value] = set(carried_by(loop))
    free = []
    for op in loop.body.ops:
        parts = list(inside(op))
        needs = [*(operand for part in parts for operand in part.operands), *outline.deciders(op)]
        needs += [operand for phi in outline.results[op] for operand in phi.operands]
        uses_memory = any(acts(part) or (is_access(part) and root_of(part).written) for part in parts)
        if uses_memory or not bound.isdisjoint(needs):
            bound.update(parts)
        elif not isinstance(op, Exit):
            free.append(op)
    loops = [part for op in free for part in inside(op) if part.is_loop]
    is_regular = trips_of(loop) and outline.is_regular(loop) and all(map(trips_of, loops))
    return free if loops and is_regular else []


def _write_turns(
    copier: Copier, free: list[Op], carried: Carried, first: Affine, count: int, state: Values
) -> Values:
    loop = carried.loop
    turns = [[lane.fork() for lane in carried.lanes] for _ in range(count)]
    for turn, lanes in enumerate(turns):
        for lane in lanes:
            lane.values[loop] = copier.writer.linear(first + turn, loop.type)
    copier.run(free, [lane for lanes in turns for lane in lanes])
    rest = [op for op in loop.body.ops if op not in free and not isinstance(op, Phi)]
    for lanes in turns:
        own = copier.carried(loop, lanes)
        own.bind(state)
        copier.run(rest, lanes)
        state = own.following()
    return state


def jam(copier: Copier, count: int) -> bool:
    """Returns whether any loop allows it. The copier must take no value to be common to its lanes."""
    outline, jammed = copier.outline, set[Op]()
    for loop in reversed(outline.loops):
        if jammed.isdisjoint(inside(loop)) and (free := free_part(outline, loop)):
            copier.turns[loop] = functools.partial(_write_turns, copier, free)
            copier.unrolled[loop] = count
            jammed.add(loop)
    return bool(jammed)
