"""The control flow of a flat function: order, dominators and loops."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Op


def reverse_postorder(entry: Block, successors: Mapping[Block, Sequence[Block]]) -> list[Block]:
    """The blocks that can be reached, each ahead of its successors but for the heads of loops."""
    seen, finished = {entry}, []
    stack = [(entry, reversed(successors[entry]))]
    while stack:
        for successor in stack[-1][1]:
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, reversed(successors[successor])))
                break
        else:
            finished.append(stack.pop()[0])
    return finished[::-1]


class Loop:
    """`tails` jump back to `head`. `blocks` reach a tail without passing the head, and include both."""

    def __init__(self, head: Block, tails: Sequence[Block], flow: "Flow") -> None:
        self.head, self.tails = head, tails
        self.blocks = {head}
        pending = list(tails)
        while pending:
            block = pending.pop()
            if block not in self.blocks:
                self.blocks.add(block)
                pending += flow.predecessors[block]

    def ops(self) -> list[Op]:
        """In no fixed order."""
        return [op for block in self.blocks for op in block.ops]

    @property
    def exits(self) -> set[tuple[Block, Block]]:
        """The edges that leave it."""
        return {(block, to) for block in self.blocks for to in block.successors if to not in self.blocks}


class Flow:
    """Holds until a jump changes."""

    def __init__(self, function: Function) -> None:
        self.successors = {block: block.successors for block in function.blocks}
        self.order = reverse_postorder(function.blocks[0], self.successors)
        self.position = {block: index for index, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in self.successors[block]:
                self.predecessors[successor].append(block)

    def is_back_edge(self, tail: Block, head: Block) -> bool:
        return self.position[tail] >= self.position[head]

    @functools.cached_property
    def loops(self) -> dict[Block, Loop]:
        """By their heads, outer loops first."""
        found = {}
        for head in self.order:
            if tails := [tail for tail in self.predecessors[head] if self.is_back_edge(tail, head)]:
                found[head] = Loop(head, tails, self)
        return found

    @property
    def looping(self) -> set[Block]:
        """The blocks of all loops."""
        return {block for loop in self.loops.values() for block in loop.blocks}

    @property
    def loop_exits(self) -> set[tuple[Block, Block]]:
        return {edge for loop in self.loops.values() for edge in loop.exits}

    @property
    def is_reducible(self) -> bool:
        """Whether every loop is entered only through its head."""
        entry = self.order[0]
        return all(loop.head is entry or entry not in loop.blocks for loop in self.loops.values())

    @functools.cached_property
    def _dominated(self) -> dict[Block, list[Block]]:
        """The children of each block in the dominator tree."""
        parents, changed = {self.order[0]: self.order[0]}, True
        while changed:
            changed = False
            for block in self.order[1:]:
                common, *others = (each for each in self.predecessors[block] if each in parents)
                for other in others:
                    while common is not other:
                        if self.position[common] > self.position[other]:
                            common = parents[common]
                        else:
                            other = parents[other]
                changed |= parents.get(block) is not common
                parents[block] = common
        children: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            children[parents[block]].append(block)
        return children

    def scopes(self) -> Iterator[tuple[Block, bool]]:
        """Walks the dominator tree: (block, True) before a block, (block, False) after all it dominates."""
        children, stack = self._dominated, [(self.order[0], True)]
        while stack:
            block, entering = stack.pop()
            yield block, entering
            if entering:
                stack.append((block, False))
                stack += [(child, True) for child in reversed(children[block])]
