"""The order in which a gang goes through the blocks, and where some of its lanes may be waiting meanwhile.

After a branch on which lanes disagree, each lane waits at its own target. The gang always runs the earliest
block at which lanes wait. So they meet again where their ways do, and a loop ends before what follows it.
"""

import itertools
from collections.abc import Callable, Collection

from cuda_codegen.backends.cpu.simd.preparing import is_barrier
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Op
from cuda_codegen.support.graphs import reached


class Order:
    def __init__(self, function: Function, last: Block) -> None:
        self.flow, self.last = Flow(function), last
        self.blocks = [*self._sorted(), last]
        self.position = {block: index for index, block in enumerate(self.blocks)}
        self.home = {op: block for block in self.blocks for op in block.ops}

    def leading_to(self, is_goal: Callable[[Op], bool]) -> set[Block]:
        """The blocks from which a thread can reach such an operation with no barrier on the way."""
        goals = [block for block in self.flow.order if any(map(is_goal, block.ops))]
        predecessors = self.flow.predecessors
        return reached(goals, lambda block: itertools.filterfalse(ends_at_barrier, predecessors[block]))

    def _sorted(self) -> list[Block]:
        """A loop's blocks stay together, and so do those that one block dominates."""
        flow, depth = self.flow, 0
        depths: dict[Block, int] = {}
        for block, entering in flow.scopes():
            depth += 1 if entering else -1
            depths.setdefault(block, depth)
        must_wait = self.leading_to(is_barrier)  # lanes that will not come to a barrier should end first
        missing = {
            block: sum(not flow.is_back_edge(source, block) for source in sources)
            for block, sources in flow.predecessors.items()
        }
        found, ready, open_loops = [], [flow.order[0]], list[Loop]()
        while ready:
            allowed = [each for each in ready if not open_loops or each in open_loops[-1].blocks]
            block = min(allowed, key=lambda each: (each in must_wait, -depths[each], flow.position[each]))
            ready.remove(block)
            found.append(block)
            if block in flow.loops:
                open_loops.append(flow.loops[block])
            for successor in block.successors:
                if flow.is_back_edge(block, successor):
                    open_loops.pop()
                    continue
                missing[successor] -= 1
                if not missing[successor] and successor is not self.last:
                    ready.append(successor)
        return found

    def earliest(self, blocks: Collection[Block]) -> Block:
        return min(blocks, key=self.position.__getitem__)


def ends_at_barrier(block: Block) -> bool:
    return len(block.ops) > 1 and is_barrier(block.ops[-2])


class Waiting:
    """What follows if lanes may disagree at the ends of the `divergent` blocks."""

    def __init__(self, order: Order, divergent: Collection[Block]) -> None:
        self._order, self.divergent = order, divergent
        self.during: dict[Block, set[Block]] = {block: set() for block in order.blocks}
        self.may_be_empty: set[Block] = set()  # the gang can come to these with no lane that is there
        self._changed = True
        while self._changed:
            self._changed = False
            for block in order.blocks[:-1]:
                self._leave(block)
        self.places = {place for places in self.during.values() for place in places}
        self._ragged_loops = [
            loop.blocks
            for head, loop in order.flow.loops.items()
            if any(to in self.during[head] and to is not order.last for _, to in loop.exits)
        ]

    def _leave(self, block: Block) -> None:
        others = self.during[block]
        if block in self.divergent:
            self._go_to_earliest(others | set(block.successors), certain=None)
        else:
            for successor in block.successors:
                self._go_to_earliest(others | {successor}, certain=successor)
        if block in self.may_be_empty and others:
            self._go_to_earliest(others, certain=None)

    def _go_to_earliest(self, places: set[Block], certain: Block | None) -> None:
        first = self._order.earliest(places)
        rest = places - {first}
        if not rest <= self.during[first]:
            self.during[first] |= rest
            self._changed = True
        if first is not certain and first not in self.may_be_empty:
            self.may_be_empty.add(first)
            self._changed = True

    def merges_at(self, block: Block) -> bool:
        """Whether lanes can arrive when others are there already."""
        return any(block in self.during[source] for source in self._order.flow.predecessors[block])

    def is_left_behind(self, op: Op, user: Block) -> bool:
        """Whether the value comes from a loop that lanes leave in different repeats."""
        home = self._order.home[op]
        return any(home in blocks and user not in blocks for blocks in self._ragged_loops)
