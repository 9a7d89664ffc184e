"""Code in which control leaves a region only at its end, so that every region can be run backwards.

Blocks have no terminators. A value is seen only by later operations of its own block, and what they hold.
"""

from collections.abc import Iterable, Iterator, Sequence

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import INTEGER_ARITHMETIC, Access, Block, Call, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import VOID, Float
from cuda_codegen.ir.values import TRUE, Value

_CHEAP = INTEGER_ARITHMETIC - {"udiv", "sdiv", "urem", "srem"}
_CHEAP |= {"trunc", "zext", "sext", "icmp", "select", "getelementptr", "view", "item_address"}


class Branch(Op):
    """Runs the first region if the operand holds, and else the second. Its `Join`s follow it."""

    def __init__(self, condition: Value) -> None:
        super().__init__("if", VOID, [condition])
        self.regions = [Block(), Block()]
        self.joins: list[Join] = []


class Join(Op):
    """The operand of the region that ran."""

    def __init__(self, branch: Branch, choices: Sequence[Value]) -> None:
        super().__init__("phi", choices[0].type, choices)
        self.branch = branch


class Loop(Op):
    """The counter of `range(*operands)`, if there are any. A turn that ends without `goes_on` is the last."""

    def __init__(self, bounds: Sequence[Value], signed: bool) -> None:
        super().__init__("for" if bounds else "while", bounds[0].type if bounds else VOID, bounds)
        self.regions, self.signed = [Block()], signed
        self.goes_on: Value = TRUE
        self.carried: list[Carried] = []
        self.turns: Carried | None = None  # counts them, where the range does not tell

    @property
    def body(self) -> Block:
        return self.regions[0]


class Carried(Op):
    """A variable at the start of a turn. The operands are its first value, and that at the end of a turn."""

    def __init__(self, loop: Loop, first: Value) -> None:
        super().__init__("phi", first.type, [first, self])
        self.loop = loop
        self.final = Final(self)


class Final(Op):
    """A variable after its loop."""

    def __init__(self, carried: Carried) -> None:
        super().__init__("phi", carried.type, [carried])
        self.carried = carried


class Shuffle(Op):
    """Of a value of any width. The operands are the mask, the value, and the lane or the distance."""

    effect = Effect.WAIT

    def __init__(self, mode: str, operands: Sequence[Value]) -> None:
        super().__init__("call", operands[1].type, operands)
        self.mode, self.primitive = mode, ("warp", "shuffle", mode)

    @property
    def has_effect(self) -> bool:
        return True


class GridBarrier(Op):
    """What one thread of each block does in `grid.sync()`. `code_of_it` is on the structured level."""

    effect = Effect.WAIT

    def __init__(self, code_of_it: Block) -> None:
        super().__init__("call", VOID)
        self.code_of_it = code_of_it

    @property
    def has_effect(self) -> bool:
        return True


def is_pure(op: Op) -> bool:
    """Whether its operands alone settle its value."""
    return not (op.has_effect or isinstance(op, Access) or op.code in ("phi", "alloca"))


def is_cheap(value: Value) -> bool:
    """Indices and addresses. They are computed again wherever they are needed, and never stored."""
    if isinstance(value, Call):
        return value.callee.is_memory or value.primitive[:1] in (("index",), ("register",))
    return isinstance(value, Op) and value.code in _CHEAP and not isinstance(value.type, Float)


def anchors(values: Iterable[Value]) -> list[Op]:
    """The operations that these are, or are cheaply computed from."""
    found: dict[Op, None] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, Op) and value not in found:
            found[value] = None
            pending += value.operands if is_cheap(value) else ()
    return [op for op in found if not is_cheap(op)]


def inputs(op: Op) -> list[Value]:
    """All that it takes to compute it."""
    match op:
        case Join():
            return [*op.operands, op.branch]
        case Loop():
            return [*op.operands, op.goes_on]
    return op.operands


class Tree:
    """A kernel's body, and where each operation stands in it. Holds until the code changes."""

    def __init__(self, root: Block) -> None:
        self.root = root
        self.ops = list(walk(root))
        self.holder: dict[Block, Op] = {region: op for op in self.ops for region in op.regions}
        self.home: dict[Value, Block] = {op: block for block in (root, *self.holder) for op in block.ops}

    def around(self, block: Block) -> Iterator[Op]:
        """The constructs that hold a block, the innermost first."""
        while block in self.holder:
            yield self.holder[block]
            block = self.home[self.holder[block]]

    def loops_around(self, block: Block) -> list[Loop]:
        return [op for op in self.around(block) if isinstance(op, Loop)]

    def block_of(self, value: Op) -> Block:
        """Where its value can be used. A counter belongs to its loop's body."""
        return value.body if isinstance(value, Loop) else self.home[value]

    def is_inside(self, value: Op, construct: Op) -> bool:
        return construct in self.around(self.block_of(value))

    def needed(self, wanted: Iterable[Value], within: Op | None = None) -> set[Op]:
        """What must run to get these. With `within`, only that construct's part of it."""
        found: set[Op] = set()
        pending = list(wanted)
        while pending:
            op = pending.pop()
            if not isinstance(op, Op) or op in found:
                continue
            if within and not (within in (op, owner_of(op)) or within in self.around(self.home[op])):
                continue
            found.add(op)
            pending += inputs(op)
            if self.home[op] in self.holder:
                pending.append(self.holder[self.home[op]])
        return found


def owner_of(value: Value) -> Op | None:
    """The construct whose result it is."""
    if isinstance(value, Join):
        return value.branch
    return value.carried.loop if isinstance(value, Final) else None


def prune(root: Block) -> Tree:
    """Drops what no effect depends on. Unlike the pass for dead code, this drops loops too."""
    tree = Tree(root)
    effects: list[Value] = [op for op in tree.ops if op.has_effect and not op.regions]
    live = tree.needed(effects)
    while counts := [op.turns.final for op in live if isinstance(op, Loop) and op.turns]:
        if live.issuperset(counts):
            break
        live |= tree.needed(counts)
    for block in (root, *tree.holder):
        block.ops = [op for op in block.ops if op in live]
    for op in live:
        if isinstance(op, Branch):
            op.joins = [join for join in op.joins if join in live]
        elif isinstance(op, Loop):
            op.carried = [carried for carried in op.carried if carried in live]
    return Tree(root)
