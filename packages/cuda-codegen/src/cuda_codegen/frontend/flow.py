"""The variables of one function along its branches. Each branch is a region, and ways out meet after it."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from cuda_codegen.frontend.alternatives import Either, Presence
from cuda_codegen.frontend.heap import Heap, is_on_heap
from cuda_codegen.frontend.joins import RESULT, Variables, Way, meet
from cuda_codegen.frontend.richness import holds_reference
from cuda_codegen.ir.ops import Block, Construct, Exit, Op
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import FALSE, TRUE, Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, convert, join
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.sequences import choose

Condition = Value | bool  # a Python bool settles a branch, whose other arm is then not compiled
Arm = Callable[[], Datum]


class Ended(Exception):
    """Control has left the block in the middle of an expression, as by a call that always raises."""


class Exits(NamedTuple):
    """The ways out of a loop's body that have been written so far."""

    breaks: list[Way]
    continues: list[Way]


def as_value(holds: Condition) -> Value:
    if isinstance(holds, bool):
        return TRUE if holds else FALSE
    return holds


def settled(holds: Condition) -> Condition:
    """A Python bool if it is a constant."""
    if holds is TRUE or holds is FALSE:
        return holds is TRUE
    return holds


def on_heap(variables: Variables) -> Variables:
    return {name: datum for name, datum in variables.items() if is_on_heap(name)}


class Flow:
    def __init__(self, code: Code, heap: Heap) -> None:
        self.code, self.heap = code, heap
        self.variables: Variables = {}  # with the heap's objects, while this function is being written
        self.returns: list[Way] = []
        self.loops: list[Exits] = []
        self.loop_kinds: dict[object, dict[str, Kind]] = {}  # so that a nest does not start anew each time
        self.doubt: Callable[[], None] | None = None  # raises an error that may go when kinds widen
        self.rolled_depth = 0
        self.presence = Presence()
        self._marks: dict[Construct, int] = {}

    def take_heap(self, other: "Flow") -> None:
        """As control passes from another function to this one."""
        if self.heap.count:
            own = {name: datum for name, datum in self.variables.items() if not is_on_heap(name)}
            self.variables = own | on_heap(other.variables)

    def here(self) -> Way:
        return Way(self.code.block, self.variables)

    def checkpoint(self) -> Callable[[], None]:
        """Gives a function that takes back all that is written from now on."""
        ops, variables, doubt = self.code.block.ops, dict(self.variables), self.doubt
        lists: list[list[Op] | list[Way]] = [
            ops,
            self.returns,
            *(ways for each in self.loops for ways in each),
        ]
        lengths, local_bytes = [len(each) for each in lists], self.code.needs.local_bytes

        def take_back() -> None:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]
            self.variables = dict(variables)
            self.doubt = doubt
            self.code.needs.local_bytes = local_bytes

        return take_back

    # Statements

    def begin(self, construct: Construct, mark: int | None = None) -> Construct:
        """`mark` is the number of objects that were made before it."""
        self._marks[construct] = self.heap.count if mark is None else mark
        return self.code.append(construct)

    def ways_through(self, region: Block, write: Callable[[], bool]) -> list[Way]:
        """The way out at the end, if `write` says control gets there. The variables stay as they were."""
        before, tags = self.variables, self.presence.tags
        self.variables = dict(before)
        try:
            with self.code.inside(region):
                return [self.here()] if write() else []
        except Ended:
            return []
        finally:
            self.variables, self.presence.tags = before, tags

    def _arm(self, choice: Construct, outcome: bool, write: Callable[[], bool]) -> list[Way]:
        """Of an `if`."""

        def assuming() -> bool:
            self.presence.assume(choice.operands[0], outcome)
            return write()

        return self.ways_through(choice.regions[0 if outcome else 1], assuming)

    def meet(self, construct: Construct, ways: Sequence[Way], names: Sequence[str]) -> bool:
        """Joins the variables with these names, and the objects. Returns whether there is any way."""
        if not ways:
            self.code.append(Op("unreachable", VOID))
            return False
        if self.heap.count:
            from cuda_codegen.frontend.objects.merging import Merger

            states = Merger(self.code, self.heap, self._marks[construct])(
                [way.variables for way in ways], names
            )
            ways = [Way(way.block, state) for way, state in zip(ways, states, strict=True)]
            names = [*names, *dict.fromkeys(name for state in states for name in state if is_on_heap(name))]
        self.variables = meet(self.code, construct, ways, names)
        return True

    def branch(
        self, holds: Condition, then: Callable[[], bool], otherwise: Callable[[], bool], names: Sequence[str]
    ) -> bool:
        if isinstance(holds, bool):
            return then() if holds else otherwise()
        choice = self.begin(Construct("if", 2, [holds]))
        first, second = self._arm(choice, True, then), self._arm(choice, False, otherwise)
        if not (first and second):
            self.presence.assume(holds, bool(first))
        return self.meet(choice, first + second, names)

    def _chain(
        self,
        arms: Iterable[tuple[Callable[[], Condition], Callable[[], bool]]],
        otherwise: Callable[[], bool],
    ) -> tuple[Construct, list[Way]]:
        """Each arm breaks out of one scope, so that a long chain is not deep."""
        scope, ways = self.begin(Construct("scope", 1)), []

        def write() -> bool:
            for test, body in arms:
                holds = test()
                if holds is True:
                    return body()
                if holds is not False:
                    choice = self.code.append(Construct("if", 2, [holds]))
                    ways.extend(self._arm(choice, True, body))
                    self.presence.assume(holds, False)
                    choice.regions[1].ops.append(Exit("break", choice))
            return otherwise()

        last = self.ways_through(scope.regions[0], write)
        return scope, ways + last

    def chain(
        self,
        arms: Iterable[tuple[Callable[[], Condition], Callable[[], bool]]],
        otherwise: Callable[[], bool],
        names: Sequence[str],
    ) -> bool:
        """Runs the body of the first arm whose test holds."""
        return self.meet(*self._chain(arms, otherwise), names)

    # Expressions

    def _giving(self, arm: Arm) -> Callable[[], bool]:
        def write() -> bool:
            result = arm()  # which may put other variables in place of these
            self.variables[RESULT] = result
            return True

        return write

    def _result(self, construct: Construct, ways: Sequence[Way]) -> Datum:
        """`:=` may have assigned any variable."""
        before = self.variables
        changed = (
            name for way in ways for name, datum in way.variables.items() if before.get(name) is not datum
        )
        if not self.meet(construct, ways, [name for name in dict.fromkeys(changed) if not is_on_heap(name)]):
            raise Ended
        return self.variables.pop(RESULT)

    def choice(self, holds: Condition, chosen: Arm, other: Arm) -> Datum:
        if isinstance(holds, bool):
            return chosen() if holds else other()
        choice = self.begin(Construct("if", 2, [holds]))
        ways = self._arm(choice, True, self._giving(chosen)) + self._arm(choice, False, self._giving(other))
        return self._result(choice, ways)

    def switch(self, position: Num, arms: Sequence[Arm]) -> Datum:
        """The value of the arm at this position."""

        def is_at(index: int) -> Condition:
            return settled((position == index).ir)

        tested = [(functools.partial(is_at, index), self._giving(arm)) for index, arm in enumerate(arms[:-1])]
        return self._result(*self._chain(tested, self._giving(arms[-1])))

    def by_option(self, datum: Either, use: Callable[[Datum], Datum]) -> Datum:
        return self.switch(datum.tag, [functools.partial(use, option) for option in datum.options])

    def select(self, holds: Num, chosen: Datum, other: Datum) -> Datum:
        """One of two data, with no branch unless they refer to objects."""
        if isinstance(known := settled(holds.ir), bool):
            return chosen if known else other
        if holds_reference(chosen.kind) or holds_reference(other.kind):
            return self.choice(holds.ir, lambda: chosen, lambda: other)
        code, kind = self.code, join(chosen.kind, other.kind)
        return choose(code, holds, convert(code, chosen, kind), convert(code, other, kind))
