"""Shares the repeats of a thread's long loops out among a crew of real threads.

    for j { e = exp(x[i, j]); total += e; out[i, j] = e }

becomes, for each stretch of `j`: the crew computes every `e`, and puts them in shared memory; its first
thread adds them up, in their order; and the crew stores them. A maximum, a sum of integers and a
search for the best item have no order to keep.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I1, I8, I32, I64, Type, aligned, size_of
from cuda_codegen.ir.values import TRUE, Value, integer
from cuda_codegen.transforms.schedules.forms import VECTOR_BYTES
from cuda_codegen.transforms.schedules.outline import acts, trips_of
from cuda_codegen.transforms.schedules.steps.phases import (
    Phases,
    commute_exactly,
    loops_to_split,
    stays_with_members,
)
from cuda_codegen.transforms.schedules.steps.searches import Search
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lane, Lanes, Rule
from cuda_codegen.transforms.schedules.writing.team import Team, shared_array

_IN_ORDER_AT_ONCE = 32  # operations, so that their operands are loaded well ahead
_BANK_BYTES = 128


def stored_type(value: Value) -> Type:
    return I8 if value.type is I1 else value.type


class Crew(NamedTuple):
    """The real threads that stand for one thread. The first members of all crews are in one warp."""

    rows: int  # crews in a block
    size: int
    run: int  # neighbouring repeats that one member takes
    each: int  # repeats of a stretch that one member takes


class _Repeat(NamedTuple):
    lane: Lane
    column: Affine  # its place in the stretch
    exists: Value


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
            if stays_with_members(outline, loops, root):
                lane.values[root] = replace(root, apart=True)
                continue
            places = {
                access: next((each for each in outline.around[access] if each in loops), access)
                for access in accesses
            }
            is_leaders = all(access is place and acts(access) for access, place in places.items())
            if not is_leaders and not commute_exactly(outline, accesses):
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
        writer, crew, (lane,) = self._writer, self._crew, lanes
        trips, length = trips_of(loop) or 0, crew.size * crew.each
        self._copier.hoist(loop, lanes)
        state = [operator.identity for operator in phases.unordered.values()]
        state += [lane[phi.operands[0]] for phi in phases.ordered]
        if phases.search:
            state.append(integer(I32 if trips < 2**31 else I64, -1))
        else:
            columns = aligned(min(trips, length), crew.size * crew.run)
            self._inputs.lay_out(phases.inputs, columns)
            self._outputs.lay_out(phases.outputs, columns)
            self._results.lay_out(phases.ordered, 1)
        stretches, left = divmod(trips, length)
        write = functools.partial(self._write_stretch, phases, loop, lane)
        written = self._copier.written_in(loop, lanes)
        found = writer.over(
            ZERO, stretches, 1, state, lambda number, now: write(number * length, length, now), written
        )
        if left:
            found = write(ZERO + stretches * length, left, found)
        sums, variables = found[: len(phases.unordered)], found[len(phases.unordered) :]
        if phases.search:
            better = functools.partial(phases.search.better, writer)
            variables = self._team.joined_in_block(better, variables, crew.rows)[:-1]
        else:
            variables = [self._results.get(phi, ZERO) for phi in phases.ordered]
        lane.values.update(zip(phases.ordered, variables, strict=True))
        for (phi, operator), own in zip(phases.unordered.items(), sums, strict=True):
            total = self._team.over_block(operator, own, crew.rows)
            lane.values[phi] = operator.apply(writer, lane[phi.operands[0]], total)

    def _repeats(self, loop: Op, lane: Lane, first: Affine, count: int) -> list[_Repeat]:
        """Those of a stretch that this member takes, in their order."""
        writer, crew, found = self._writer, self._crew, []
        for start in range(0, count, crew.size * crew.run):
            run = self._member * crew.run + start
            for column in (run + step for step in range(crew.run)):
                # The items of a run exist together if they can, so that one access takes them all.
                exists = writer.is_below(column if count % crew.run else run, count)
                own = replace(lane.fork(), mask=writer.both(lane.mask, exists), speaks=TRUE)
                own.values[loop] = writer.linear(first + column, loop.type)
                found.append(_Repeat(own, column, exists))
        return found

    def _write_stretch(
        self, phases: Phases, loop: Op, lane: Lane, first: Affine, count: int, state: Values
    ) -> Values:
        writer, repeats = self._writer, self._repeats(loop, lane, first, count)
        lanes = [repeat.lane for repeat in repeats]
        for each in lanes:
            each.values |= {phi: operator.identity for phi, operator in phases.unordered.items()}
        self._copier.run(phases.ahead, lanes)
        sums, variables = list(state[: len(phases.unordered)]), state[len(phases.unordered) :]
        for position, (phi, operator) in enumerate(phases.unordered.items()):
            for own, _, exists in repeats:
                term = writer.select(exists, own[phi.operands[1]], operator.identity)
                sums[position] = operator.apply(writer, sums[position], term)
        if phases.search:
            variables = self._search(phases, phases.search, repeats, first, variables)
        elif phases.ordered:
            in_order = functools.partial(
                self._write_in_order, phases, loop, lane.fork(), first, count, variables
            )
            variables = self._through_leader(phases, repeats, in_order, variables)
        self._copier.run(phases.after, lanes)
        return [*sums, *variables]

    def _search(
        self, phases: Phases, search: Search, repeats: Sequence[_Repeat], first: Affine, best: Values
    ) -> Values:
        writer = self._writer
        for lane, column, exists in repeats:
            lane.values.update(zip(phases.ordered, best, strict=False))
            self._copier.run(search.tests, [lane])
            test = lane[search.tests[-1]]
            replaces = writer.both(exists, test if search.replaces_if else writer.negated(test))
            new = [*(lane[value] for value in search.news), writer.linear(first + column, best[-1].type)]
            best = [writer.select(replaces, chosen, kept) for chosen, kept in zip(new, best, strict=True)]
        return best

    def _through_leader(
        self, phases: Phases, repeats: Sequence[_Repeat], in_order: Callable[[], Values], variables: Values
    ) -> Values:
        for value in phases.inputs:
            for lane, column, _ in repeats:
                self._inputs.put(value, column, lane[value])
        self._writer.barrier()
        following = self._writer.choose(self._leads, in_order, lambda: variables)
        self._writer.barrier()
        for value in phases.outputs:
            for lane, column, _ in repeats:
                lane.values[value] = self._outputs.get(value, column)
        return following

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
