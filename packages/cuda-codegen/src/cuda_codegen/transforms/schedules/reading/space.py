"""Finds the axes along which a kernel really works, whatever the shape of its launch.

    for i in range(x, n, gridsize)      ->   the axis x runs to n, with no loop
    for j in range(w): out[x, j] = ...  ->   j is an axis too
    x // w, x % w                       ->   two axes, x1 and x0
    only w * y + x is used              ->   one axis

A loop becomes an axis only if its repeats can run in any order.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Construct, Op
from cuda_codegen.ir.values import IntConstant
from cuda_codegen.transforms.schedules.forms import Box, Coordinate, Linear, form_of, root_of
from cuda_codegen.transforms.schedules.outline import acts, carried_by, exit_of, trips_of
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.reading.promote import private_arrays
from cuda_codegen.transforms.schedules.reading.thread import Thread
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lanes

_MOST_AXES = 6


class Space(NamedTuple):
    thread: Thread
    witnesses: frozenset[Coordinate]  # axes that are sure to pass through several of the launch's threads
    has_loops: bool = False  # among its axes, so that one thread of the launch has become several


def _split(space: Space) -> Space | None:
    thread = space.thread
    divisions = [op.operands for op in thread.outline.ops if op.primitive[:1] == ("divide",)]
    found = [(b.value, a) for a, b in divisions if isinstance(a, Coordinate) and isinstance(b, IntConstant)]
    for divisor, axis in sorted(found, key=lambda pair: pair[0]):
        values = thread.box[axis]
        if not 2 <= divisor < len(values):
            continue
        rows = range(values.start // divisor, -(-values.stop // divisor))
        inner, outer = Coordinate(f"{axis.name}0"), Coordinate(f"{axis.name}1")
        box = _with(thread.box, axis, {inner: range(divisor), outer: rows})
        forms = {axis: Affine.of({outer: divisor, inner: 1})}
        witnesses = space.witnesses - {axis}
        if axis in space.witnesses:
            witnesses |= {inner} if space.has_loops else {inner, outer}
        return Space(thread.rewritten(box, forms).tightened(), witnesses, space.has_loops)
    return None


def _with(box: Box, old: Coordinate, new: Box) -> Box:
    """The box with other axes in the place of one."""
    parts = [new if axis is old else {axis: values} for axis, values in box.items()]
    return {axis: values for part in parts for axis, values in part.items()}


def _only_loop(thread: Thread) -> Construct | None:
    """The loop that does all the work, with no variables, and after nothing but a little arithmetic."""
    busy = [op for op in thread.body.ops if any(acts(each) or each.is_loop for each in inside(op))]
    match busy:
        case [Construct("for") as loop] if not carried_by(loop) and not exit_of(loop):
            return loop
    return None


def _unfolded(space: Space) -> Space | None:
    thread = space.thread
    if not (loop := _only_loop(thread)):
        return None
    start, stop, step = map(form_of, loop.operands)
    witnesses = space.witnesses
    if trips := trips_of(loop):
        number = sum(axis.name.startswith("k") for axis in thread.box)
        new = Coordinate("k" * (number + 1))
        box = {**thread.box, new: range(trips)}
    else:
        axis = next(iter(start.atoms), None)
        if not isinstance(axis, Coordinate) or start.terms != Affine.atom(axis).terms or stop.terms:
            return None
        uses = [user for user in thread.outline.users[axis] if user is not loop.operands[0]]
        uses += thread.outline.users[loop.operands[0]] if loop.operands[0] is not axis else []
        values = range(thread.box[axis].start + start.constant, stop.constant)
        if uses != [loop] or step != ZERO + len(thread.box[axis]) or len(values) < 2 or not loop.signed:
            return None
        new = Coordinate(axis.name)
        box = _with(thread.box, axis, {new: values})
        witnesses = witnesses - {axis} | ({new} if axis in witnesses else set())

    def prepare(copier: Copier) -> None:
        def once(_: Op, lanes: Lanes) -> None:
            lanes[0].values[loop] = copier.writer.linear(Affine.atom(new), loop.type)
            copier.run(loop.body.ops, lanes)

        copier.rules[loop] = once

    gone = {each: ZERO + values[0] for each, values in thread.box.items() if each not in box}
    return Space(thread.rewritten(box, gone, prepare).tightened(), witnesses, True)


def _fused(space: Space) -> Space | None:
    thread = space.thread
    for inner, outer in itertools.permutations(thread.box, 2):
        columns, rows = thread.box[inner], thread.box[outer]
        users = thread.outline.users[inner] + thread.outline.users[outer]
        if users and all(
            isinstance(user, Linear) and user.form.factor(outer) == len(columns) * user.form.factor(inner)
            for user in users
        ):
            box = _with(thread.box, outer, {})
            box[inner] = range(columns.start, columns.start + len(columns) * len(rows))
            witnesses = space.witnesses - {outer} | ({inner} if outer in space.witnesses else set())
            return Space(thread.rewritten(box, {outer: ZERO + rows.start}), witnesses, space.has_loops)
    return None


def _is_independent(space: Space) -> bool:
    """Whether the repeats of the loops that became axes can run in any order."""
    thread, outline = space.thread, space.thread.outline
    for accesses in legality.targets_in(outline):
        if root_of(accesses[0]).space == "argument" and legality.tell_apart(
            accesses, list(thread.box), thread.box
        ):
            continue
        if not legality.are_commuting_updates(outline, accesses):
            return False
        witnesses = [axis for axis in thread.box if axis in space.witnesses]
        if legality.is_rounded(accesses[0]) and not legality.is_updated_by_many(outline, accesses, witnesses):
            return False
    return True


def space_of(thread: Thread) -> Space:
    """Of a thread that works with no other."""
    best = space = Space(thread, frozenset(thread.box))
    while len(space.thread.box) < _MOST_AXES and (following := _split(space) or _unfolded(space)):
        space = following
        if space.thread.box and (not space.has_loops or _is_independent(space)):
            best = space
    while following := _fused(best):
        best = following
    thread = best.thread
    return best._replace(thread=replace(thread, private=private_arrays(thread.outline, thread.box)))
