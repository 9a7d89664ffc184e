"""The order of a kernel's operations, its maps, and how long each tile is needed."""

from cuda_codegen.ir.module import Function, users_among, walk
from cuda_codegen.ir.nesting import Nesting
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.operations import Map, as_map, name_of


class Outline(Nesting):
    def __init__(self, function: Function) -> None:
        super().__init__(function.blocks[0])
        self.users = users_among(self.ops)  # now, since the lowering takes the code apart
        self.step = {op: step for step, op in enumerate(self.ops)}
        self.end = dict(self.step)  # the last step inside a construct
        for op, step in self.step.items():
            self.end.update(dict.fromkeys(self.around[op], step))
        self.maps = {op: found for op in self.ops if (found := as_map(op))}  # by their scopes
        self.map_of = {found.result: found for found in self.maps.values() if found.result}

    def may_follow(self, later: Op, earlier: Op) -> bool:
        shares_a_loop = not set(self.loops_around(later)).isdisjoint(self.loops_around(earlier))
        return shares_a_loop or self.step[later] > self.step[earlier]

    def ends_plainly(self, loop: Construct) -> bool:
        """Whether code can stand straight after a `for`, and will run once its range is used up."""
        end, *others = loop.regions[2].ops
        return not others and isinstance(end, Exit) and end.construct is loop and not self.results[loop]

    def last_need(self, tile: Op) -> int:
        """The last step at which something reads the tile, or its transpose."""
        last = self.step[tile]
        for user in self.users[tile]:
            outer = [loop for loop in self.loops_around(user) if loop not in self.around[tile]]
            holders = [self.owner[user]] if isinstance(user, Phi) else []
            last = max(last, *(self.end[each] for each in (user, *outer, *holders)))
            if name_of(user) == "axes":
                last = max(last, self.last_need(user))
        return last

    def operands_of(self, found: Map, name: str) -> list[Value]:
        """The tiles that a map takes by `item`, or by `pick`."""
        return list(dict.fromkeys(op.operands[0] for op in walk(Block(found.body)) if name_of(op) == name))
