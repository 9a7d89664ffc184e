"""The order of a kernel's operations, who uses each value, and which constructs lie around each."""

from collections import Counter, defaultdict

from cuda_codegen.ir.module import Function, walk
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi, TileOp
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.operations import Map, as_map, name_of

LOOPS = ("for", "while")


class Outline:
    def __init__(self, function: Function) -> None:
        self.ops: list[Op] = []
        self.step: dict[Op, int] = {}
        self.end: dict[Op, int] = {}  # the last step inside a construct
        self.around: dict[Op, tuple[Construct, ...]] = {}  # the outermost first
        self.users: dict[Value, list[Op]] = defaultdict(list)
        self.owner: dict[Op, Construct] = {}  # of a phi: whose variable or result it is
        self.maps: dict[Op, Map] = {}  # by their scopes
        self._survey(function.blocks[0], ())
        self.map_of = {found.result: found for found in self.maps.values() if found.result}

    def _survey(self, block: Block, around: tuple[Construct, ...]) -> None:
        last = around[-1] if around else None
        for op in block.ops:
            self.step[op], self.around[op] = len(self.ops), around
            self.ops.append(op)
            for operand in op.operands:
                self.users[operand].append(op)
            if isinstance(op, Phi) and last:
                self.owner[op] = last
            elif isinstance(op, Construct):
                last = op
                if found := as_map(op):
                    self.maps[op] = found
                for region in op.regions:
                    self._survey(region, (*around, op))
            self.end[op] = len(self.ops) - 1

    def loops_around(self, op: Op) -> list[Construct]:
        return [construct for construct in self.around[op] if construct.code in LOOPS]

    def may_follow(self, later: Op, earlier: Op) -> bool:
        shares_a_loop = not set(self.loops_around(later)).isdisjoint(self.loops_around(earlier))
        return shares_a_loop or self.step[later] > self.step[earlier]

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


def dissolve_scopes(function: Function) -> None:
    """A scope that is left only at its end joins the block around it, so that no function hides a load."""
    exits = Counter(op.construct for op in function.ops() if isinstance(op, Exit))
    same: dict[Value, Value] = {}
    merged: dict[Block, Block] = {}

    def dissolve(block: Block) -> None:
        pending, block.ops = block.ops[::-1], []
        while pending:
            op = pending.pop()
            last = op.regions[0].ops[-1] if op.code == "scope" else None
            if (
                isinstance(last, Exit)
                and last.construct is op
                and exits[last.construct] == 1
                and not as_map(op)
            ):
                while pending and isinstance(result := pending[-1], Phi):
                    same[pending.pop()] = result.operands[0]
                merged[op.regions[0]] = block
                pending += op.regions[0].ops[-2::-1]
                continue
            block.ops.append(op)
            for region in op.regions:
                dissolve(region)

    body = function.blocks[0]
    for op in body.ops:  # the outermost scope stays: exceptions leave it
        for region in op.regions:
            dissolve(region)
    for op in function.ops():
        if isinstance(op, Phi):
            op.sources = [merged.get(source, source) for source in op.sources]
    function.substitute(same)


def accumulate_in_products(function: Function) -> None:
    """`total + a @ b` becomes a product that starts from `total`."""
    outline = Outline(function)
    same: dict[Value, Value] = {}
    for block in function.all_blocks():
        for scope in [op for op in block.ops if op in outline.maps]:
            match outline.maps[scope]:
                case Map([TileOp() as a, TileOp() as b, Op("fadd" | "add") as total], TileOp() as result):
                    if (
                        result.operands != [total]
                        or set(total.operands) != {a, b}
                        or {a.name, b.name} != {"item"}
                    ):
                        continue
                case _:
                    continue
            for product, start in ((b.operands[0], a.operands[0]), (a.operands[0], b.operands[0])):
                if not (
                    isinstance(product, TileOp) and name_of(product) == "matmul" and product in block.ops
                ):
                    continue
                if (
                    len(product.operands) == 2
                    and len(outline.users[product]) == 1
                    and product.type is start.type
                ):
                    block.ops.remove(product)
                    block.ops[block.ops.index(scope)] = same[result] = product
                    product.operands.append(start)
                    break
    function.substitute(same)
