"""Refuses a kernel unless all threads of a block reach each tile operation, with the same operands."""

from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Call, Construct, Exit, Op, Phi, Slot, TileOp
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.operations import TileError, forms_of, is_tile, name_of
from cuda_codegen.transforms.tiles.outline import Outline

_OF_THE_THREAD = {("register", "tid"), ("register", "laneid")}
_FROM_ONE_THREAD = "to share one thread's number, use `cuda.tile.from_threads(value)[0]`"


def _starts_to_differ(module: Module, op: Op) -> bool:
    """A thread's own memory counts, whatever it holds."""
    if isinstance(op, Call) and (callee := module.functions.get(op.callee.name)):
        return any(_starts_to_differ(module, each) for each in callee.ops() if not isinstance(each, Slot))
    if isinstance(op, Call):
        is_own = not op.callee.pure and op.type is not VOID and op.primitive[:1] != ("barrier",)
        return is_own or op.primitive[:2] in _OF_THE_THREAD
    return isinstance(op, Slot) or op.code in ("atomicrmw", "cmpxchg") or name_of(op) == "to_threads"


def _shows(op: Op) -> bool:
    """Whether a program could tell how often it runs."""
    if isinstance(op, Call):
        return bool(op.effect) and not op.callee.pure and op.primitive[0] not in ("check", "report")
    return op.code == "store_item"


class _Uniformity:
    def __init__(self, module: Module, outline: Outline) -> None:
        self._outline = outline
        self.differing: set[Value] = set()
        self.partly_run: set[Op] = set()  # by some threads only
        self.parted: set[Construct] = set()  # those that threads may leave in different ways, or turns
        self._alone_in: dict[Construct, range] = {}  # the steps of each of those
        # A thread that raises an exception ends the kernel's work, so those exits do not count.
        self.attempt = next((op for op in outline.ops if op.code == "scope"), None)
        self._ops = [op for op in outline.ops if outline.maps.keys().isdisjoint(outline.around[op])]
        self._sources = {op for op in self._ops if _starts_to_differ(module, op)}
        size = -1
        while size != (size := len(self.differing) + len(self.parted) + len(self.partly_run)):
            for op in self._ops:
                self._visit(op)

    def _visit(self, op: Op) -> None:
        differs = op in self._sources or not self.differing.isdisjoint(op.operands)
        if isinstance(op, Phi):
            differs |= self._outline.owner.get(op) in self.parted
        if differs and not is_tile(op):
            self.differing.add(op)
        if isinstance(op, Construct) and differs:
            self._part(op, self._outline.step[op])
        if isinstance(op, Exit) and op in self.partly_run and op.construct is not self.attempt:
            self._leave_early(op)

    def _leave_early(self, op: Exit) -> None:
        """The threads that stay are alone in the rest of what it leaves, and in any later turn of a loop."""
        around = self._outline.around[op]
        left = around[around.index(op.construct) :]
        if parted := next(
            (each for each in left if self._outline.step[op] in self._alone_in.get(each, ())), None
        ):
            loop = next((each for each in left if each.is_loop), parted)
            start = min(self._outline.step[loop], self._alone_in[parted].start - 1)
            for construct in left:
                self._part(construct, start)

    def _part(self, construct: Construct, start: int) -> None:
        outline = self._outline
        steps = range(max(start, outline.step[construct]) + 1, outline.end[construct] + 1)
        if construct not in self.parted or len(steps) > len(self._alone_in[construct]):
            self.parted.add(construct)
            self._alone_in[construct] = steps
            self.partly_run.update(outline.ops[steps.start : steps.stop])


def may_lose_threads(module: Module) -> bool:
    """Whether an exception may end some threads ahead of a product, and leave the others to go on."""
    outline = Outline(module.entry)
    found, products = _Uniformity(module, outline), list(filter(forms_of, outline.ops))
    for op in outline.ops:
        if isinstance(op, Exit) and op.construct is found.attempt:
            is_of_some = op in found.partly_run or not outline.maps.keys().isdisjoint(outline.around[op])
            if is_of_some and any(outline.may_follow(product, op) for product in products):
                return True
    return False


def require_uniform(module: Module) -> None:
    outline = Outline(module.entry)
    found = _Uniformity(module, outline)
    for op in outline.ops:
        scope = next((each for each in outline.around[op] if each in outline.maps), None)
        if (
            scope
            and isinstance(op, TileOp)
            and name_of(op) not in ("each", "item", "position", "pick", "map", "block")
        ):
            raise TileError(
                "a function of items cannot use tiles", "give them to `map` as operands", op.location
            )
        if scope and _shows(op):
            raise TileError(
                "a function of items cannot write to arrays, print or wait",
                "return the value: the compiler may compute an item several times",
                op.location,
            )
        if not (scope or isinstance(op, TileOp)):
            continue
        if op in found.partly_run:
            raise TileError(
                "only some threads of the block may reach this tile operation",
                "move it out of any branch or loop that depends on the thread, and ahead of such a `return`; "
                + _FROM_ONE_THREAD,
                op.location,
            )
        may_differ = not scope and name_of(op) in ("from_threads", "pick")
        asks_for_its_thread = op.primitive[:2] in _OF_THE_THREAD
        if asks_for_its_thread or not (may_differ or found.differing.isdisjoint(op.operands)):
            raise TileError(
                "this tile operation gets a number or an array that may differ among the threads",
                f"compute it from cuda.blockIdx and the arguments; {_FROM_ONE_THREAD}",
                op.location,
            )
    for op in outline.ops:
        is_chosen = isinstance(op, Phi) and outline.owner.get(op) in found.parted
        if is_tile(op) and (is_chosen or (op.code == "select" and op.operands[0] in found.differing)):
            raise TileError(
                "the threads of the block may choose different tiles here",
                "choose among items with `np.where`",
                op.location or outline.owner[op].location,
            )
