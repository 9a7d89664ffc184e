"""What stands where in a structured function: the constructs around each operation, and their results."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from cuda_codegen.ir.module import users_among
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.values import Value

Around = tuple[Construct, ...]  # the outermost first


class Nesting:
    """Holds until the body changes."""

    def __init__(self, body: Block) -> None:
        self.ops: list[Op] = []  # each construct ahead of what it holds
        self.around: dict[Value, Around] = {}
        self.blocks: dict[Block, Around] = {}
        self.results: dict[Op, list[Phi]] = defaultdict(list)
        self.owner: dict[Op, Construct] = {}  # of a phi: whose variable or result it is
        self._visit(body, ())

    def _visit(self, block: Block, around: Around) -> None:
        self.blocks[block] = around
        previous = None
        for op in block.ops:
            self.ops.append(op)
            self.around[op] = around
            if isinstance(op, Construct):
                previous = op
                for region in op.regions:
                    self._visit(region, (*around, op))
            elif isinstance(op, Phi):
                self.owner[op] = previous or around[-1]
                if previous:
                    self.results[previous].append(op)

    @functools.cached_property
    def users(self) -> dict[Value, list[Op]]:
        return users_among(self.ops)

    def loops_around(self, op: Op) -> list[Construct]:
        return [construct for construct in self.around[op] if construct.is_loop]

    def left_by(self, op: Exit) -> Around:
        """The construct that it names, and those between."""
        around = self.around[op]
        return around[around.index(op.construct) :]

    def uses(self, op: Op) -> Iterator[tuple[Value, Around]]:
        """Each operand, and where it is used. A phi uses one in the block that control comes from."""
        for position, operand in enumerate(op.operands):
            yield operand, self.blocks[op.sources[position]] if isinstance(op, Phi) else self.around[op]

    @functools.cached_property
    def with_one_break(self) -> set[Construct]:
        """Those that one `break` leaves, from no loop. What follows such a construct can stand there."""
        breaks: dict[Construct, list[Exit]] = defaultdict(list)
        for op in self.ops:
            if isinstance(op, Exit) and op.code == "break":
                breaks[op.construct].append(op)
        return {
            construct
            for construct, (first, *others) in breaks.items()
            if not others and not any(each.is_loop for each in self.left_by(first))
        }
