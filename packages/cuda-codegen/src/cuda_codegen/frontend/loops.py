"""Writes a loop for the kinds that its variables have, and again for as long as it widens them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.flow import Condition, Exits, Flow
from cuda_codegen.frontend.heap import is_on_heap
from cuda_codegen.frontend.joins import Variables, Way, assembled, kinds_of, parts_along
from cuda_codegen.frontend.richness import holds_reference
from cuda_codegen.ir.ops import Block, Construct, Exit, Phi
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import integer
from cuda_codegen.semantics.data import Datum, Kind, KindError, NeedsUnrolling, join
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.sequences import Items, Range

if TYPE_CHECKING:
    from cuda_codegen.frontend.objects.merging import Merger

_MOST_ATTEMPTS = 20  # at a loop's kinds, which only ever widen


class Loop(NamedTuple):
    """`body` and `otherwise` return whether control reaches their end."""

    flow: Flow
    key: object  # which tells it from the function's other loops
    over: Items | Callable[[], Condition]  # what a `for` goes through, or the test of a `while`
    body: Callable[..., bool]  # that of a `for` gets the item
    otherwise: Callable[[], bool]
    carried: Sequence[str]
    after: Sequence[str]
    at_head: Callable[[], None]  # moves the place to the loop's own line
    at_item: Callable[[Items], None]  # tells the checker that an item is about to be read

    def write(self) -> bool:
        """Returns whether control goes on after it."""
        flow, code = self.flow, self.flow.code
        counted = self._counted(self.over) if isinstance(self.over, Items) else Construct("while", 1)
        before, mark, take_back = flow.here(), flow.heap.count, flow.checkpoint()
        merger, entry, findings = None, before, 0
        kinds = kinds_of(self.carried, [entry])
        for name, kind in flow.loop_kinds.get(self.key, {}).items():
            kinds[name] = join(kinds.get(name, kind), kind)
        for _ in range(_MOST_ATTEMPTS):
            first = parts_along(code, entry, kinds)
            loop = flow.begin(counted.copy(counted.operands), mark)
            loop.regions = [Block() for _ in loop.regions]
            phis = [Phi(value.type, [value], [entry.block]) for value in first]
            loop.regions[0].ops += phis
            exits = Exits([], [])
            head, ends = self._turn(loop, exits, entry, kinds, phis)
            continues, has_moved = exits.continues, False
            if flow.heap.count:
                merger = merger or self._merger(mark)
                entry, *continues = self._merged(merger, [before, *continues])
                has_moved, findings = merger.findings > findings, merger.findings
            # Where variables have come to refer to other objects, the kinds so far no longer hold.
            wider = self._widened(kinds_of(kinds, [entry]) if has_moved else kinds, head, entry, continues)
            if wider == kinds and not has_moved:
                break
            kinds = wider
            flow.loop_kinds[self.key] = {
                name: kind for name, kind in kinds.items() if not (is_on_heap(name) or holds_reference(kind))
            }
            take_back()
        else:
            raise Declined("a variable's type keeps changing in a loop")
        if flow.doubt and not flow.rolled_depth:
            flow.doubt()
        self.at_head()
        for way in continues:
            for phi, value in zip(phis, parts_along(code, way, kinds), strict=True):
                phi.add(value, way.block)
            way.block.ops.append(Exit("continue", loop).at(code.location))
        for end in ends:
            flow.variables = end.variables
            exits.breaks.extend(flow.ways_through(end.block, self.otherwise))
        return flow.meet(loop, exits.breaks, self.after)

    def _counted(self, items: Items) -> Construct:
        """A `for` that counts through the items."""
        code = self.flow.code
        if not isinstance(items, Range):
            return Construct("for", 3, [integer(I64, 0), items.length(code).ir, integer(I64, 1)], I64)
        items.check_step(code)
        loop = Construct("for", 3, [items.start.ir, items.stop.ir, items.step.ir], items.start.ir.type)
        loop.signed = items.start.signed
        return loop

    def _merger(self, mark: int) -> "Merger":
        from cuda_codegen.frontend.objects.merging import Merger

        return Merger(self.flow.code, self.flow.heap, mark, is_loop=True)

    def _merged(self, merger: "Merger", ways: Sequence[Way]) -> list[Way]:
        states = merger([way.variables for way in ways], self.carried)
        return [Way(way.block, state) for way, state in zip(ways, states, strict=True)]

    def _widened(
        self, kinds: dict[str, Kind], head: Variables, entry: Way, continues: Sequence[Way]
    ) -> dict[str, Kind]:
        """With the objects that the turn has changed."""
        changed = []
        if self.flow.heap.count:
            names = dict.fromkeys(
                name for way in (entry, *continues) for name in way.variables if is_on_heap(name)
            )
            changed = [
                name
                for name in names
                if any(way.variables.get(name) is not head.get(name) for way in continues)
            ]
        try:
            known = kinds_of(changed, [entry]) | kinds
            wider = known | kinds_of([*self.carried, *changed], continues)
            return {name: join(known.get(name, kind), kind) for name, kind in wider.items()}
        except KindError as error:
            raise NeedsUnrolling(str(error), error.fix) from None

    def _turn(
        self, loop: Construct, exits: Exits, entry: Way, kinds: dict[str, Kind], phis: Sequence[Phi]
    ) -> tuple[Variables, list[Way]]:
        """Gives the variables at the head, and the way on which the loop runs out and its `else` is due."""
        flow, code, over = self.flow, self.flow.code, self.over
        head: Variables = {}
        ends: list[Way] = []

        def write() -> bool:
            head.update(entry.variables | assembled(code, kinds, phis))
            flow.variables = dict(head)
            if isinstance(over, Items):
                return self.body(self._item(over, Num(code, loop, loop.signed)))
            holds = over()
            if holds is False:
                ends.append(flow.here())
                return False
            if holds is not True:
                choice = code.append(Construct("if", 2, [holds]))
                choice.regions[0].ops.append(Exit("break", choice))
                ends.append(Way(choice.regions[1], dict(flow.variables)))
                flow.presence.assume(holds, True)
            return self.body()

        self.at_head()
        if isinstance(over, Items):
            with code.inside(loop.regions[2]):
                ends.append(Way(code.block, entry.variables | assembled(code, kinds, phis)))
        flow.loops.append(exits)
        flow.rolled_depth += 1
        code.open_loops += 1
        try:
            exits.continues.extend(flow.ways_through(loop.body, write))
        finally:
            flow.loops.pop()
            flow.rolled_depth -= 1
            code.open_loops -= 1
        return head, ends

    def _item(self, items: Items, counter: Num) -> Datum:
        code = self.flow.code
        self.at_item(items)
        return items.counted(code, counter) if isinstance(items, Range) else items.item(code, counter)
