"""The builder that the schedules write with: branches, loops and memory, simplified as they are written."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.intervals import Interval, hull
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Call, Construct, Op, Phi, primitive
from cuda_codegen.ir.types import I1, I32, I64, VOID, Int, Type, size_of
from cuda_codegen.ir.values import FALSE, TRUE, Constant, Value, integer, is_undefined, zero
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.transforms.schedules.forms import (
    Coordinate,
    Root,
    Touch,
    is_atomic,
    lies_inside,
    place_of,
    root_of,
)
from cuda_codegen.transforms.schedules.writing.cells import Cell, Cells, either
from cuda_codegen.transforms.schedules.writing.integers import Integers


class Writer(Integers):
    """`ranges` bounds the parameters and the coordinates."""

    def __init__(self, ranges: Mapping[Value, Interval]) -> None:
        super().__init__()
        self.ranges.update(ranges)
        self.reach: dict[Coordinate, Interval] = {}  # of the threads that may do anything
        self.has_acted = False
        self._coordinates = [each for each in ranges if isinstance(each, Coordinate)]
        self._cells = Cells()

    def finish(self) -> Block:
        self.append(Op("return", VOID))
        remove_dead_code(Function("", VOID, (), [self.block], structured=True))
        return self.block

    def pure(self, name: str, result: Type, *arguments: Value) -> Value:
        return self.add(Call(primitive(name, result, *[each.type for each in arguments]), arguments))

    def register(self, name: str, count: int) -> Affine:
        """Such as "tid_x", which is less than `count`."""
        if count == 1:
            return ZERO
        value = self.pure(f"register_{name}", I32)
        self.ranges[value] = 0, count - 1
        return Affine.atom(value)

    # Effects

    def _note_effect(self) -> None:
        self.has_acted = True
        for coordinate in self._coordinates:
            here = self.range_of(coordinate)
            self.reach[coordinate] = hull(self.reach.get(coordinate, here), here)

    def act(self, op: Op, guard: Value = TRUE) -> Value:
        """An atomic, a wait, or arithmetic that may trap. Its value is 0 where the guard fails."""
        if guard is not TRUE:
            if op.type is VOID:
                self.only_if(guard, lambda: self.act(op))
                return op
            return self.choose(guard, lambda: [self.act(op)], lambda: [zero(op.type)])[0]
        if not op.has_effect:
            return self.add(op)
        self._note_effect()
        if is_atomic(op):
            self._cells.forget([root_of(op)])
        else:
            self._cells.forget_what_others_can_write()
        return self.append(op)

    def barrier(self) -> None:
        self.act(Call(primitive("barrier")))

    def _needs_no_guard(self, cell: Cell, alignment: int) -> bool:
        root, offset, kind = cell
        if root.space == "local":  # what a masked lane has not stored is undefined, and so is a branch on it
            return False
        return lies_inside(root, offset, self.span(offset), size_of(kind), alignment)

    def read(self, kind: Type, address: Value, alignment: int, guard: Value = TRUE) -> Value:
        root, offset = place_of(address)
        if guard is FALSE:
            return zero(kind)
        cell = Cell(root, offset, kind)
        if root.written and (known := self._cells.value_of(cell, guard)):
            return known
        if guard is not TRUE and self._needs_no_guard(cell, alignment):
            guard = TRUE
        load = Touch("load", kind, [address, guard], alignment)
        load.reach = self.span(offset)
        if not root.written:
            return self._available.get(("load", kind, False, address, TRUE)) or self._shared(load)
        self._cells.note_load(cell, load)
        return self.append(load)

    def write(self, value: Value, address: Value, alignment: int, guard: Value = TRUE) -> None:
        if guard is FALSE:
            return
        cell = Cell(*place_of(address), value.type)
        if cell.root.space != "local":
            self._note_effect()
        earlier = self._cells.unread_stores(cell)
        while earlier and earlier[-1][1] is self.block and (wider := either(earlier[-1][0].guard, guard)):
            replaced, _ = earlier.pop()
            if wider is not guard:
                value = self.select(guard, value, replaced.operands[2])
            guard, replaced.operands[1:] = wider, [FALSE, zero(value.type)]
        store = self.append(Touch("store", VOID, [address, guard, value], alignment))
        self._cells.note_store(cell, store, self.block)

    def read_item(self, kind: Type, root: Root, index: Affine, guard: Value = TRUE) -> Value:
        return self.read(kind, self.address(root, index * size_of(kind)), size_of(kind), guard)

    def write_item(self, value: Value, root: Root, index: Affine, guard: Value = TRUE) -> None:
        size = size_of(value.type)
        self.write(value, self.address(root, index * size), size, guard)

    # Control

    def only_if(self, condition: Value, write: Callable[[], object]) -> None:
        def then() -> Values:
            write()
            return ()

        self.choose(condition, then, tuple)

    def choose(self, condition: Value, then: Callable[[], Values], otherwise: Callable[[], Values]) -> Values:
        if condition is TRUE or condition is FALSE:
            return then() if condition is TRUE else otherwise()
        choice, before = self.append(Construct("if", 2, (condition,))), self._cells.saved()
        arms, spans, left = [], [], []
        for region, write in zip(choice.regions, (then, otherwise), strict=True):
            with self.inside(region), self.scope():
                self.assume(condition, write is then)
                arms.append(write())
                spans.append([self._span_if_any(value) for value in arms[-1]])
                self.leave(choice)
            left.append(self._cells.contents)
            self._cells.contents = before
            before = self._cells.saved()
        for contents in left:
            self._cells.keep_only(contents)
        joined = [self._joined(pair, choice.regions) for pair in zip(*arms, strict=True)]
        for value, *both in zip(joined, *spans, strict=True):
            known = [span for span in both if span]
            if isinstance(value, Phi) and value.sources == choice.regions and known:
                self.ranges[value] = hull(known[0], known[-1])
        return [self._explained(condition, value, choice) for value in joined]

    def _span_if_any(self, value: Value) -> Interval | None:
        return self.range_of(value) if isinstance(value.type, Int) else None

    def _joined(self, pair: Sequence[Value], sources: Sequence[Block]) -> Value:
        if pair[0] is pair[1] or (is_undefined(pair[1]) and isinstance(pair[0], Constant)):
            return pair[0]
        return self.append(Phi(pair[0].type, pair, sources))

    def _explained(self, condition: Value, value: Value, choice: Construct) -> Value:
        """Lets a later test of `a and b` see that `a` holds."""
        if value.type is not I1 or not isinstance(value, Phi) or value.sources != choice.regions:
            return value
        chosen, other = (each if each is TRUE or each is FALSE else value for each in value.operands)
        return value if chosen is other else self.select(condition, chosen, other)

    @contextlib.contextmanager
    def repeating(self, loop: Construct, start: Values, written: Collection[Root]) -> Iterator[list[Phi]]:
        """Writes inside the body of a new loop, which may change the arrays in `written`."""
        outer = self.block
        self.append(loop)
        state = [Phi(value.type, [value], [outer]).at(self.location) for value in start]
        loop.regions[0].ops += state
        self._cells.forget(written)
        self._cells.forget(root for root in list(self._cells.contents) if root.space == "shared")
        before = self._cells.saved()
        with self.inside(loop.body), self.scope():
            yield state
        self._cells.keep_only(before)
        for done in loop.regions[2:]:
            with self.inside(done):
                self.leave(loop)

    def over(
        self,
        start: Affine,
        stop: int,
        step: int,
        state: Values,
        turn: Callable[[Affine, Values], Values],
        written: Collection[Root],
        keep_rolled: bool = False,
    ) -> Values:
        """Replaces the state by `turn(counter, state)` for each counter in `range(start, stop, step)`."""
        first, last = self.span(start)
        if first >= stop:
            return state
        if last < stop <= first + step:
            return turn(start, state)
        loop = Construct("for", 3, (self.linear(start), integer(I64, stop), integer(I64, step)), I64)
        self.ranges[loop], loop.keep_rolled = (first, stop - 1), keep_rolled
        with self.repeating(loop, state, written) as phis:
            self.go_round(loop, phis, turn(Affine.atom(loop), phis))
        return phis

    def for_each(
        self, start: Affine, stop: int, step: int, turn: Callable[[Affine], object], written: Collection[Root]
    ) -> None:
        def without_state(counter: Affine, _: Values) -> Values:
            turn(counter)
            return ()

        self.over(start, stop, step, (), without_state, written)
