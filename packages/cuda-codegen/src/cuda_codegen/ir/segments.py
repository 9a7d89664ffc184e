"""A function of either level as straight runs of operations, for the passes that work on both."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi

Start = Block | Construct  # a segment starts a block, or follows a construct


class Segment(NamedTuple):
    block: Block  # which holds it, and which phis name as their source
    ops: list[Op]
    successors: Sequence[Start]

    @property
    def phis(self) -> list[Phi]:
        return list(itertools.takewhile(lambda op: isinstance(op, Phi), self.ops))  # type: ignore[arg-type]


def _successors(last: Op, enclosing_try: Construct | None) -> Sequence[Start]:
    if isinstance(last, Exit):
        return [last.construct if last.code == "break" else last.construct.regions[0]]
    if last.code == "raise" and enclosing_try:
        return [enclosing_try]
    return last.regions if last.code == "if" else last.regions[:1]


def segments(function: Function) -> dict[Start, Segment]:
    """In an order that has each value's definition ahead of its uses, phis aside.

    A flat function's are those of the blocks that can be reached.
    """
    if not function.structured:
        return {block: Segment(block, block.ops, block.successors) for block in Flow(function).order}
    found: dict[Start, Segment] = {}

    def split(block: Block, enclosing_try: Construct | None) -> None:
        start: Start = block
        first = 0
        for position, op in enumerate(block.ops, 1):
            if not op.regions and position < len(block.ops):
                continue
            found[start] = Segment(block, block.ops[first:position], _successors(op, enclosing_try))
            if isinstance(op, Construct):
                start, first, regions = op, position, op.regions
                if op.code == "for":
                    head, *regions = regions
                    found[head] = Segment(head, head.ops, regions)
                for region in regions:
                    split(region, op if op.code == "try" else enclosing_try)

    split(function.blocks[0], None)
    return found
