"""Shares the repeats of a thread's long loops out among a crew of real threads.

    for j { e = exp(x[i, j]); total += e; out[i, j] = e }

becomes, for each stretch of `j`: the crew computes every `e`, and puts them in shared memory; its first
thread adds them up, in their order; and the crew stores them. A maximum, or a sum of integers, has no
order to keep.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.ops import Exit, Op, Phi, callee_name
from cuda_codegen.ir.types import I1, I8, Float, Int, Type, size_of
from cuda_codegen.ir.values import TRUE, Parameter, Value
from cuda_codegen.transforms.schedules import legality
from cuda_codegen.transforms.schedules.forms import (
    VECTOR_BYTES,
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
from cuda_codegen.transforms.schedules.lanes import Copier, Lane, Lanes, Rule
from cuda_codegen.transforms.schedules.outline import (
    Outline,
    acts,
    body_of,
    carried_by,
    inside,
    is_loop,
    trips_of,
)
from cuda_codegen.transforms.schedules.team import Operator, Team, shared_array

_IN_ORDER_AT_ONCE = 32  # operations, so that their operands are loaded well ahead
_BANK_BYTES = 128


class Phases(NamedTuple):
    """The operations at the top of a loop's body."""

    ahead: list[Op]  # need nothing that the loop carries in order
    in_order: list[Op]
    after: list[Op]  # every store, and what only uses the results of `in_order`
    ordered: list[Phi]
    unordered: dict[Phi, Operator]
    inputs: list[Value]  # from `ahead` to `in_order`
    outputs: list[Value]  # from there to `after`


def _unordered(outline: Outline, loop: Op, phi: Phi) -> Operator | None:
    """The operation, if the variable only gathers values by one whose order makes no difference."""
    own, step = set(inside(loop)), phi.operands[1]
    if not isinstance(step, Op) or step not in body_of(loop).ops or size_of(phi.type) < 4:
        return None
    if [user for user in outline.users[phi] if user in own] != [step] or outline.users[step] != [phi]:
        return None
    if isinstance(step, Linear):
        return Operator("add", phi.type) if step.form.factor(phi) == 1 and not step.root else None
    name = callee_name(step).removeprefix("__nv_")[:4] or step.code
    return Operator(name, phi.type) if name in ("fmin", "fmax", "and", "or", "xor") else None


def phases_of(outline: Outline, loop: Op) -> Phases:
    unordered = {phi: operator for phi in carried_by(loop) if (operator := _unordered(outline, loop, phi))}
    ordered = [phi for phi in carried_by(loop) if phi not in unordered]
    ops = [op for op in body_of(loop).ops if not isinstance(op, Exit)]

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
    return Phases(ahead, in_order, after, ordered, unordered, list(inputs), list(outputs))


def _require_separable(
    ahead: Sequence[Op], in_order: Sequence[Op], after: Sequence[Op], sums: Values
) -> None:
    for op in (each for whole in in_order for each in inside(whole)):
        if is_access(op) or acts(op) or is_loop(op) or may_trap(op):
            raise Obstacle("this needs what the repeats before it computed", op)
    if not set(sums) <= set(ahead):
        raise Obstacle("a sum of this loop needs what the repeats before it computed", after[0])


def _commute_exactly(outline: Outline, accesses: Sequence[Op]) -> bool:
    return legality.are_commuting_updates(outline, accesses) and not legality.is_rounded(accesses[0])


def _require_own_cells(outline: Outline, loop: Op, root: Root) -> None:
    """Each repeat has cells of its own, and reads them before it stores."""
    accesses = [access for access in outline.accesses[root] if loop in outline.around[access]]
    stores = [position for position, access in enumerate(accesses) if acts(access)]
    if not stores or _commute_exactly(outline, accesses):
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


def _stays_with_members(outline: Outline, loops: Iterable[Op], root: Root) -> bool:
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


def stored_type(value: Value) -> Type:
    return I8 if value.type is I1 else value.type


class Crew(NamedTuple):
    """The real threads that stand for one thread. The first members of all crews are in one warp."""

    rows: int  # crews in a block
    size: int
    run: int  # neighbouring repeats that one member takes
    each: int  # repeats of a stretch that one member takes


class _Board:
    """Shared memory in which each crew has a row for each of some values. Loops use it one after another."""

    def __init__(self, team: Team, rows: int, row: Affine) -> None:
        self._writer, self._rows, self._row = team.writer, rows, row
        self._array = shared_array("values of rows", 0)
        self._starts: dict[Value, Affine] = {}

    def lay_out(self, values: Values, length: int) -> None:
        end = 0
        for value in values:
            # Crews then read different banks.
            pitch = -(-length * size_of(stored_type(value)) // _BANK_BYTES) * _BANK_BYTES + VECTOR_BYTES
            self._starts[value] = self._row * pitch + end
            end += self._rows * pitch
        self._array.bytes = range(max(end, len(self._array.bytes or ())))

    def _address(self, value: Value, column: Affine) -> Value:
        return self._writer.address(self._array, self._starts[value] + column * size_of(stored_type(value)))

    def put(self, value: Value, column: Affine, new: Value) -> None:
        kind = stored_type(value)
        self._writer.write(self._writer.cast("zext", new, kind), self._address(value, column), size_of(kind))

    def get(self, value: Value, column: Affine) -> Value:
        kind = stored_type(value)
        return self._writer.cast(
            "trunc", self._writer.read(kind, self._address(value, column), size_of(kind)), value.type
        )


class RowSplitter:
    def __init__(self, team: Team, copier: Copier, crew: Crew) -> None:
        self._team, self._writer, self._copier, self._crew = team, team.writer, copier, crew
        self._member, self.row = team.writer.divided(team.thread, crew.rows)
        self._leads = team.writer.is_below(self._member, 1)
        self._inputs, self._outputs, self._results = (_Board(team, crew.rows, self.row) for _ in range(3))

    def install(self, lane: Lane) -> None:
        copier, outline = self._copier, self._copier.outline
        loops = loops_to_split(outline, self._crew.size)
        lane.speaks = self._leads
        for loop, phases in loops.items():
            copier.keep_together(loop)
            copier.rules[loop] = functools.partial(self._write_loop, phases)
        fenced: dict[Op, None] = {}
        for root, accesses in outline.accesses.items():
            if not root.written or root.space == "local":
                continue
            if _stays_with_members(outline, loops, root):
                lane.values[root] = replace(root, apart=True)
                continue
            places = {
                access: next((each for each in outline.around[access] if each in loops), access)
                for access in accesses
            }
            is_leaders = all(access is place and acts(access) for access, place in places.items())
            if not is_leaders and not _commute_exactly(outline, accesses):
                fenced |= {place: None for access, place in places.items() if acts(access)}
        for op in fenced:
            copier.keep_together(op)
            copier.rules[op] = functools.partial(self._between_barriers, copier.rules.get(op, copier.copy))

    def _between_barriers(self, write: Rule, op: Op, lanes: Lanes) -> None:
        """For what stores to cells that other members use, before or after."""
        self._writer.barrier()
        write(op, lanes)
        self._writer.barrier()

    def _write_loop(self, phases: Phases, loop: Op, lanes: Lanes) -> None:
        writer, (lane,) = self._writer, lanes
        trips, length = trips_of(loop) or 0, self._crew.size * self._crew.each
        self._copier.hoist(loop, lanes)
        rounded = (
            -(-min(trips, length) // (self._crew.size * self._crew.run)) * self._crew.size * self._crew.run
        )
        self._inputs.lay_out(phases.inputs, rounded)
        self._outputs.lay_out(phases.outputs, rounded)
        self._results.lay_out(phases.ordered, 1)
        state = [lane[phi.operands[0]] for phi in phases.ordered]
        state += [operator.identity for operator in phases.unordered.values()]
        stretches, left = divmod(trips, length)
        write = functools.partial(self._write_stretch, phases, loop, lane)
        written = self._copier.written_in(loop, lanes)
        found = writer.over(
            ZERO, stretches, 1, state, lambda number, now: write(number * length, length, now), written
        )
        if left:
            found = write(ZERO + stretches * length, left, found)
        for phi in phases.ordered:
            lane.values[phi] = self._results.get(phi, ZERO)
        for (phi, operator), own in zip(phases.unordered.items(), found[len(phases.ordered) :], strict=True):
            total = self._team.over_block(operator, own, self._crew.rows)
            lane.values[phi] = operator.apply(writer, lane[phi.operands[0]], total)

    def _write_stretch(
        self, phases: Phases, loop: Op, lane: Lane, first: Affine, count: int, state: Values
    ) -> Values:
        writer, crew = self._writer, self._crew
        starts = range(0, count, crew.size * crew.run)
        columns = [self._member * crew.run + start + step for start in starts for step in range(crew.run)]
        lanes, exists = [], []
        for column in columns:
            # The items of a run exist together if they can, so that one access takes them all.
            tested = column - column.constant % crew.run if count % crew.run == 0 else column
            exists.append(writer.is_below(tested, count))
            lanes.append(replace(lane.fork(), mask=writer.both(lane.mask, exists[-1]), speaks=TRUE))
            lanes[-1].values[loop] = writer.linear(first + column, loop.type)
            lanes[-1].values |= {phi: operator.identity for phi, operator in phases.unordered.items()}
        self._copier.run(phases.ahead, lanes)
        ordered, sums = state[: len(phases.ordered)], []
        for (phi, operator), total in zip(
            phases.unordered.items(), state[len(phases.ordered) :], strict=True
        ):
            for each, is_there in zip(lanes, exists, strict=True):
                total = operator.apply(
                    writer, total, writer.select(is_there, each[phi.operands[1]], operator.identity)
                )
            sums.append(total)
        if phases.ordered:
            for value in phases.inputs:
                for each, column in zip(lanes, columns, strict=True):
                    self._inputs.put(value, column, each[value])
            writer.barrier()
            in_order = functools.partial(
                self._write_in_order, phases, loop, lane.fork(), first, count, ordered
            )
            ordered = writer.choose(self._leads, in_order, lambda: state[: len(phases.ordered)])
            writer.barrier()
            for value in phases.outputs:
                for each, column in zip(lanes, columns, strict=True):
                    each.values[value] = self._outputs.get(value, column)
        self._copier.run(phases.after, lanes)
        return [*ordered, *sums]

    def _write_in_order(
        self, phases: Phases, loop: Op, lane: Lane, first: Affine, count: int, state: Values
    ) -> Values:
        writer = self._writer

        def write_turns(start: Affine, turns: int, now: Values) -> Values:
            for column in (start + turn for turn in range(turns)):
                lane.values[loop] = writer.linear(first + column, loop.type)
                lane.values.update(zip(phases.ordered, now, strict=True))
                lane.values |= {value: self._inputs.get(value, column) for value in phases.inputs}
                self._copier.run(phases.in_order, [lane])
                for value in phases.outputs:
                    self._outputs.put(value, column, lane[value])
                now = [lane[phi.operands[1]] for phi in phases.ordered]
            return now

        together = _IN_ORDER_AT_ONCE if len(phases.in_order) <= 2 else _IN_ORDER_AT_ONCE // 4
        rounds, left = divmod(count, together)
        state = writer.over(
            ZERO, rounds, 1, state, lambda number, now: write_turns(number * together, together, now), ()
        )
        state = write_turns(ZERO + rounds * together, left, state)
        for phi, value in zip(phases.ordered, state, strict=True):
            self._results.put(phi, ZERO, value)
        return state
