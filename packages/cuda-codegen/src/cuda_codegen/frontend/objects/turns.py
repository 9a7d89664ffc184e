"""A `for` statement that is not one loop of the IR: over a generator, or written out turn by turn."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cuda_codegen.frontend.flow import Exits
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.iteration import item_at, iterated
from cuda_codegen.frontend.joins import Way
from cuda_codegen.frontend.loops import Loop
from cuda_codegen.frontend.objects.generators import Running, start
from cuda_codegen.ir.ops import Construct
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.compile_time.sizes import possible_integer, required_integer
from cuda_codegen.semantics.data import Datum, KindError, NeedsUnrolling, Tuple
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.sequences import Items, Range

MOST_UNROLLED = 256  # turns of one loop, where a loop would do but for the kinds in it


@dataclass
class Turns:
    """The turns of one `for` statement, where they are not those of one loop of the IR."""

    frame: Frame
    node: ast.For
    carried: Sequence[str]
    breaks: list[Way]
    body: Callable[[Datum], bool]

    def through(self, over: Items | Tuple, failure: KindError | None) -> bool:
        """Returns whether the items can run out. With a `failure`, a loop has been tried."""
        if failure and isinstance(over, Items):
            return self._unrolled(over, self._turn, failure)
        return self._each(over, self._turn, self.node)

    def _turn(self, item: Datum) -> bool:
        flow, exits = self.frame.flow, Exits(self.breaks, [])
        scope = flow.begin(Construct("scope", 1))
        self.frame.go_to(self.node)
        flow.loops.append(exits)
        try:
            last = flow.ways_through(scope.regions[0], lambda: self.body(item))
        finally:
            flow.loops.pop()
        return flow.meet(scope, exits.continues + last, self.carried)

    def _each(self, over: Items | Tuple, visit: Callable[[Datum], bool], key: object) -> bool:
        frame, code = self.frame, self.frame.code
        if isinstance(over, Tuple):
            return self._clause(start(frame, over), 0, visit)
        if over.is_switched:
            return self._switched(over, visit, key)
        if not over.is_rolled and (count := integer_of(over.length(code))) is not None:
            return self._in_turn(over, count, visit)
        take_back = frame.flow.checkpoint()
        try:
            return self._rolled(over, visit, key)
        except NeedsUnrolling as error:
            failure = error.at(frame.place)
            take_back()
        return self._unrolled(over, visit, failure)

    def _rolled(self, items: Items, visit: Callable[[Datum], bool], key: object) -> bool:
        at_head = functools.partial(self.frame.go_to, self.node)
        names = self.carried, self.carried
        return Loop(
            self.frame.flow, key, items, visit, lambda: True, *names, at_head, self.frame.mark_iteration
        ).write()

    def _unrolled(self, items: Items, visit: Callable[[Datum], bool], failure: KindError) -> bool:
        count = possible_integer(self.frame.code, items.length(self.frame.code))
        if count is None or count > MOST_UNROLLED:
            raise failure
        return self._in_turn(items, count, visit)

    def _in_turn(self, items: Items, count: int, visit: Callable[[Datum], bool]) -> bool:
        frame, code = self.frame, self.frame.code
        frame.unit.count_turns(count)
        outer, code.settles_branches = code.settles_branches, True
        try:
            for position in range(count):
                frame.flow.loop_kinds = {}  # those of the loops within it may differ from turn to turn
                if not visit(item_at(frame, items, position)):
                    return False
            items.finish()
            return True
        finally:
            code.settles_branches = outer

    def _switched(self, items: Items, visit: Callable[[Datum], bool], key: object) -> bool:
        """As Numba compiles `literal_unroll`: one loop with an arm for each item, for the same types."""
        frame, code = self.frame, self.frame.code
        length = items.length(code)

        def arm(position: int) -> bool:
            frame.flow.loop_kinds = {}
            return visit(item_at(frame, items, position))

        def choose_arm(counter: Datum) -> bool:
            assert isinstance(counter, Num)
            *others, last = range(required_integer(code, length, "the length"))
            tested = [(lambda at=at: (counter == at).ir, functools.partial(arm, at)) for at in others]
            return frame.flow.chain(tested, functools.partial(arm, last), self.carried)

        return self._rolled(Range(length.like(0), length, length.like(1)), choose_arm, key)

    def _clause(self, running: Running, level: int, visit: Callable[[Datum], bool]) -> bool:
        if level == running.depth:
            return visit(running.result())

        def filtered(item: Datum) -> bool:
            holds = running.accepts(level, item)
            inner = functools.partial(self._clause, running, level + 1, visit)
            return self.frame.flow.branch(holds, inner, lambda: True, self.carried)

        return self._each(iterated(self.frame, running.iterable(level)), filtered, (running, level))
