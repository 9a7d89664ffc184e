"""Writes the code of several threads as that of one. Each of those threads is a lane.

    %v = load a[i]                        %v0 = load a[4 * g];  %v1 = load a[4 * g + 1]; ...
    if %v > 0 { store b[i] }      ->      store b[4 * g] if %v0 > 0;  store b[4 * g + 1] if %v1 > 0; ...

Each operation is written for all lanes before the next, so each lane keeps its own order, and what lanes
have in common is computed once. Lanes share a loop if they repeat it equally often. Where they part at a
branch, both arms run under masks. Any other construct is written for one lane after another.
"""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.intervals import hull
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Construct, Exit, Op, Phi
from cuda_codegen.ir.types import I64, size_of
from cuda_codegen.ir.values import FALSE, TRUE, IntConstant, Value, zero
from cuda_codegen.transforms.schedules.forms import (
    Coordinate,
    Linear,
    Obstacle,
    Root,
    Touch,
    form_of,
    is_access,
    is_costly,
    may_trap,
    root_of,
    waits,
)
from cuda_codegen.transforms.schedules.outline import (
    Axes,
    Outline,
    acts,
    carried_by,
    does_work,
    exit_of,
    trips_of,
)
from cuda_codegen.transforms.schedules.writing.writer import Writer

_SHIFTS = ("shl", "lshr", "ashr")
_LIGHT_OPERATIONS = 12  # so few cost less than a branch round them


@dataclass
class Lane:
    values: dict[Value, Value] = field(default_factory=dict)  # what stands for each value of the thread
    mask: Value = TRUE  # whether its thread gets here
    speaks: Value = TRUE  # of several lanes that stand for the same thread, whether this one stores
    steps: Mapping[Coordinate, int] = field(default_factory=dict)  # its place among its real thread's lanes

    def __getitem__(self, old: Value) -> Value:
        return self.values[old] if isinstance(old, Op) else self.values.get(old, old)

    def fork(self) -> "Lane":
        return replace(self, values=dict(self.values))


Lanes = Sequence[Lane]
Rule = Callable[[Op, Lanes], None]
Turns = Callable[["Carried", Affine, int, Values], Values]


def give_own_arrays(outline: Outline, lanes: Lanes) -> None:
    """Each lane gets its own local arrays. Lanes share a shared array if its contents would be the same."""
    for root in outline.accesses:
        copies: dict[object, Root] = {}
        for number, lane in enumerate(lanes):
            if root.space == "local":
                lane.values[root] = replace(root) if number else root
            elif root.space == "shared":
                position = frozenset((axis, lane[axis]) for axis in outline.varies_with(root))
                lane.values[root] = copies.setdefault(position, replace(root) if copies else root)


class Carried:
    """The variables of a loop, for all lanes, as one list of values."""

    def __init__(self, loop: Op, lanes: Lanes, is_common: Callable[[Value], bool]) -> None:
        self.loop, self.lanes = loop, lanes
        self._slots: list[tuple[Phi, Lanes]] = []
        for phi in carried_by(loop):
            groups = [lanes] if is_common(phi) else [[lane] for lane in lanes]
            self._slots += [(phi, group) for group in groups]

    def first(self) -> Values:
        return [group[0][phi.operands[0]] for phi, group in self._slots]

    def following(self) -> Values:
        return [group[0][phi.operands[1]] for phi, group in self._slots]

    def bind(self, state: Values) -> None:
        for (phi, group), value in zip(self._slots, state, strict=True):
            for lane in group:
                lane.values[phi] = value


def _is_light(choice: Op) -> bool:
    work = [op for op in inside(choice) if does_work(op) and op.code != "if"]
    is_arithmetic = not any(op.has_effect or is_access(op) or is_costly(op) or may_trap(op) for op in work)
    return is_arithmetic and len(work) <= _LIGHT_OPERATIONS


def _pays_to_mask(choice: Op) -> bool:
    return not any(is_costly(op) or (op.is_loop and trips_of(op) is None) for op in inside(choice))


class Copier:
    """Lanes differ only in the coordinates in `differing`, if that is given."""

    def __init__(self, writer: Writer, outline: Outline, differing: Axes | None = None) -> None:
        self.writer, self.outline = writer, outline
        self.rules: dict[Op, Rule] = {}  # which take the place of copying
        self.unrolled: dict[Op, int] = {}  # how many repeats of a loop are written out
        self.turns: dict[Op, Turns] = {}  # which take the place of `write_turns`
        self.peels = False  # whether a loop whose repeats differ by at most one is made regular
        self.scratch: set[Root] = set()  # arrays that rules write
        self._differing = differing
        self._together: set[Op] = set()

    def keep_together(self, op: Op, within: Op | None = None) -> None:
        """Has every thread that starts the kernel, or the construct `within`, reach the operation."""
        around: Sequence[Op] = self.outline.around[op]
        for construct in around[around.index(within) + 1 :] if within else around:
            if construct.is_loop and trips_of(construct) is None:
                raise Obstacle("threads repeat this loop a different number of times", construct)
            self._together.add(construct)

    def written_in(self, op: Op, lanes: Lanes) -> Collection[Root]:
        roots = {root_of(each) for each in inside(op) if is_access(each) and acts(each)}
        if any(map(waits, inside(op))):
            roots |= {root for root in self.outline.accesses if root.written}
        found = {lane[root] for root in roots for lane in lanes} | self.scratch
        return [root for root in found if isinstance(root, Root)]

    def run(self, ops: Iterable[Op], lanes: Lanes) -> None:
        if not lanes:
            return
        for op in ops:
            self.writer.location = op.location
            if op in self.rules:
                self.rules[op](op, lanes)
            else:
                self.copy(op, lanes)

    def copy(self, op: Op, lanes: Lanes) -> None:
        if isinstance(op, Phi | Exit) or op.code == "return":
            return
        if op.code == "if":
            self._choice(op, lanes)
        elif isinstance(op, Construct):
            self._loop(op, lanes)
        elif waits(op) and any(lane.mask is not TRUE for lane in lanes):
            raise Obstacle("not all of the blocks reach this", op)
        else:
            for lane in lanes[:1] if op.primitive == ("barrier",) else lanes:
                self._plain(op, lane)

    def form_for(self, form: Affine, lane: Lane, bytes_kept: int = 8) -> Affine:
        found = ZERO + form.constant
        for atom, factor in form.terms:
            new = lane[atom]
            found += (form_of(new) if size_of(new.type) >= bytes_kept else self.writer.exact(new)) * factor
        return found

    def guard_of(self, access: Op, lane: Lane) -> Value:
        """Of a store or an atomic."""
        return lane.mask if root_of(access).space == "local" else self.writer.both(lane.mask, lane.speaks)

    def _plain(self, op: Op, lane: Lane) -> None:
        writer = self.writer
        if isinstance(op, Linear):
            root = lane[op.root] if op.root else None
            assert root is None or isinstance(root, Root)
            lane.values[op] = writer.linear(self.form_for(op.form, lane, size_of(op.type)), op.type, root)
            return
        operands = [lane[operand] for operand in op.operands]
        if isinstance(op, Touch) and op.code == "load":
            lane.values[op] = writer.read(op.type, operands[0], op.alignment, lane.mask)
        elif isinstance(op, Touch):
            if op.guard is not FALSE:
                writer.write(operands[2], operands[0], op.alignment, self.guard_of(op, lane))
        elif is_access(op):
            lane.values[op] = writer.act(op.copy(operands), self.guard_of(op, lane))
        elif op.has_effect or may_trap(op):
            lane.values[op] = writer.act(op.copy(operands), lane.mask)
        else:
            if op.code in _SHIFTS and lane.mask is not TRUE:
                operands[1] = writer.count_for_shift(operands[1])
            lane.values[op] = writer.add(op.copy(operands))

    # Branches

    def _choice(self, choice: Op, lanes: Lanes) -> None:
        conditions = {lane[choice.operands[0]] for lane in lanes}
        if choice in self._together or _is_light(choice) or conditions <= {TRUE, FALSE}:
            self._both_arms(choice, lanes)
        elif len(conditions) == 1:
            self._one_arm(choice, conditions.pop(), lanes)
        elif _pays_to_mask(choice):
            self._both_arms(choice, lanes)
        else:
            self._one_by_one(choice, lanes, self.outline.results[choice])

    def _one_arm(self, choice: Op, condition: Value, lanes: Lanes) -> None:
        slots = [(lane, phi) for phi in self.outline.results[choice] for lane in lanes]

        def arm(number: int) -> Values:
            region = choice.regions[number]
            self.run(region.ops, lanes)
            return [lane[phi.value_from(region)] for lane, phi in slots]

        found = self.writer.choose(condition, lambda: arm(0), lambda: arm(1))
        for (lane, phi), value in zip(slots, found, strict=True):
            lane.values[phi] = value

    def _both_arms(self, choice: Op, lanes: Lanes) -> None:
        writer, (then, otherwise) = self.writer, choice.regions
        conditions = [lane[choice.operands[0]] for lane in lanes]
        opposites = list(map(writer.negated, conditions))
        for region, tests in ((then, conditions), (otherwise, opposites)):
            pairs = zip(lanes, tests, strict=True)
            taking = [
                replace(lane, mask=writer.both(lane.mask, test)) for lane, test in pairs if test is not FALSE
            ]
            self.run(region.ops, taking)
        for phi in self.outline.results[choice]:
            chosen, other = phi.value_from(then), phi.value_from(otherwise)
            for lane, condition, opposite in zip(lanes, conditions, opposites, strict=True):
                if condition is FALSE or opposite is FALSE:  # the opposite may fold where the test did not
                    lane.values[phi] = lane[other if condition is FALSE else chosen]
                else:
                    lane.values[phi] = writer.select(condition, lane[chosen], lane[other])

    def _one_by_one(self, construct: Op, lanes: Lanes, results: Sequence[Phi]) -> None:
        if len(lanes) > 1:
            for op in inside(construct):
                if waits(op) or (is_access(op) and acts(op) and root_of(op).space == "shared"):
                    raise Obstacle("blocks take different ways to this", op)

        def alone(lane: Lane) -> Values:
            self.copy(construct, [replace(lane, mask=TRUE)])
            return [lane[phi] for phi in results]

        for lane in lanes:
            found = self.writer.choose(
                lane.mask, functools.partial(alone, lane), lambda: [zero(phi.type) for phi in results]
            )
            lane.values.update(zip(results, found, strict=True))

    # Loops

    def carried(self, loop: Op, lanes: Lanes) -> Carried:
        if len(lanes) == 1 or any(lane.mask is not TRUE for lane in lanes):
            return Carried(loop, lanes, lambda _: False)
        return Carried(loop, lanes, self._is_common)

    def _is_common(self, value: Value) -> bool:
        return self._differing is not None and self._differing.isdisjoint(self.outline.varies_with(value))

    def _trips(self, loop: Construct, lane: Lane) -> tuple[int, int] | None:
        """The fewest and the most."""
        if loop.code != "for":
            return None
        start, stop, step = (lane[operand] for operand in loop.operands)
        writer = self.writer
        if not isinstance(step, IntConstant) or step.value == 0:
            return None
        if not loop.signed and min(writer.range_of(each)[0] for each in (start, stop, step)) < 0:
            return None
        direction = 1 if step.value > 0 else -1
        fewest, most = writer.span((writer.exact(stop) - writer.exact(start)) * direction)
        return max(0, -(-fewest // abs(step.value))), max(0, -(-most // abs(step.value)))

    def _loop(self, loop: Construct, lanes: Lanes) -> None:
        found = [self._trips(loop, lane) for lane in lanes]
        if not exit_of(loop) and all(found):
            fewest, most = functools.reduce(hull, filter(None, found))
            if most < 2**62 and (fewest == most or (self.peels and fewest + 1 == most)):
                self._regular(loop, lanes, fewest, most)
                return
        bounds = {tuple(lane[operand] for operand in loop.operands) for lane in lanes}
        ends_alike = len(lanes) == 1 or not (leaving := exit_of(loop)) or self._is_common(leaving)
        if len(bounds) == 1 and ends_alike and all(lane.mask is TRUE for lane in lanes):
            self._irregular(loop, lanes)
        else:
            self._one_by_one(loop, lanes, [*carried_by(loop), *self.outline.results[loop]])

    def hoist(self, loop: Op, lanes: Lanes) -> None:
        """Ahead of a loop that is sure to run, where its body will find them."""
        self.run(self.outline.invariants(loop), lanes)

    def _regular(self, loop: Construct, lanes: Lanes, fewest: int, most: int) -> None:
        writer, carried = self.writer, self.carried(loop, lanes)
        if fewest > 1:
            self.hoist(loop, lanes)
        state = self.repeat(carried, ZERO, fewest, carried.first())
        carried.bind(state)
        if most <= fewest:
            return
        for lane in lanes:
            own = Carried(loop, [lane], lambda _: False)
            before = [lane[phi] for phi in carried_by(loop)]
            counter = self._counter(loop, lane, ZERO + fewest)
            step = form_of(lane[loop.operands[2]]).constant
            stop = writer.exact(lane[loop.operands[1]])
            goes_on = writer.is_below((counter - stop) * (1 if step > 0 else -1), 0)
            last = functools.partial(self.write_turns, own, ZERO + fewest, 1, before)
            own.bind(writer.choose(goes_on, last, before.copy))

    def repeat(self, carried: Carried, first: Affine, count: int, state: Values) -> Values:
        """Writes `count` repeats from the one numbered `first`, and gives the state after them."""
        loop = carried.loop
        turns = self.turns.get(loop, self.write_turns)
        together = max(1, min(self.unrolled.get(loop, 1), count))
        rounds, left = divmod(count, together)
        state = self.writer.over(
            ZERO,
            rounds,
            1,
            state,
            lambda number, now: turns(carried, first + number * together, together, now),
            self.written_in(loop, carried.lanes),
        )
        return turns(carried, first + rounds * together, left, state) if left else state

    def _counter(self, loop: Op, lane: Lane, number: Affine) -> Affine:
        start, _, step = (lane[operand] for operand in loop.operands)
        return self.writer.exact(start) + number * form_of(step).constant

    def write_turns(self, carried: Carried, first: Affine, count: int, state: Values) -> Values:
        loop = carried.loop
        for turn in range(count):
            carried.bind(state)
            for lane in carried.lanes:
                lane.values[loop] = self.writer.linear(self._counter(loop, lane, first + turn), loop.type)
            self.run(loop.body.ops, carried.lanes)
            state = carried.following()
        return state

    def _irregular(self, old: Construct, lanes: Lanes) -> None:
        writer, carried, leaving = self.writer, self.carried(old, lanes), exit_of(old)
        loop = Construct(old.code, len(old.regions), [lanes[0][each] for each in old.operands], old.type)
        loop.signed = old.signed
        if old.code == "for":
            self._bound_counter(loop)
        slots = [(lane, phi) for phi in self.outline.results[old] for lane in lanes]
        results = [Phi(phi.type) for _, phi in slots]
        with writer.repeating(loop, carried.first(), self.written_in(old, lanes)) as state:
            carried.bind(state)
            for lane in lanes:
                lane.values[old] = loop
            if (
                old.code == "for"
                and old.type is I64
                and old.signed
                and writer.range_of(loop.operands[2])[0] > 0
            ):
                writer.assume(writer.compare("slt", loop, loop.operands[1]), True)
            self.run([op for op in old.body.ops if op is not leaving], lanes)
            if leaving and (old.code == "while" or lanes[0][leaving.operands[0]] is not FALSE):
                with writer.when(lanes[0][leaving.operands[0]]):
                    for result, (lane, phi) in zip(results, slots, strict=True):
                        result.add(lane[phi.value_from(leaving.regions[0])], writer.block)
                    writer.leave(loop)
            writer.go_round(loop, state, carried.following())
        for result, (lane, phi) in zip(results, slots, strict=True):
            if old.code == "for":
                result.add(lane[phi.value_from(old.regions[2])], loop.regions[2])
            lane.values[phi] = writer.append(result) if exit_of(loop) else result.operands[0]

    def _bound_counter(self, loop: Construct) -> None:
        start, stop, step = map(self.writer.range_of, loop.operands)
        if step[0] > 0 and start[0] < stop[1] and (loop.signed or min(start[0], stop[0]) >= 0):
            self.writer.ranges[loop] = start[0], stop[1] - 1
        elif step[1] < 0 and stop[0] < start[1] and loop.signed:
            self.writer.ranges[loop] = stop[0] + 1, start[1]
