"""Runs a part of the original code again."""

from collections.abc import Callable, Collection, Iterable

from cuda_codegen.ir.ops import Block, Op, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I32, I64, VOID
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.transforms.gradient.reading.kernel import Kernel
from cuda_codegen.transforms.gradient.tree import Branch, Loop, inputs, is_cheap
from cuda_codegen.transforms.gradient.writer import Writer
from cuda_codegen.variants.gradients import UNSEEN

_TWO_KERNELS = "split the kernel in two at that point, and pass the values on in an array"


def is_barrier(op: Op) -> bool:
    return op.primitive[:1] == ("barrier",)


def mark(writer: Writer, kernel: Kernel, op: Op) -> None:
    """Tells the checker which line the next operations belong to."""
    if op in kernel.marks:
        writer.primitive("check_at", VOID, kernel.marks[op])


def meet(writer: Writer, kernel: Kernel, offer: int | None = None) -> Value:
    """A barrier for threads that may be at different places. The checker is told of one place for all."""
    if kernel.marks:
        writer.primitive("place", VOID, integer(I64, 0), integer(I64, 0))
    return (
        writer.primitive("meet") if offer is None else writer.primitive("meet_or", I32, integer(I32, offer))
    )


class Replay:
    """Copies the operations in `live`. `outside` gives the values that they take from elsewhere."""

    threads_leave = False  # then the barriers also tell those that have ended that others have not

    def __init__(
        self,
        writer: Writer,
        kernel: Kernel,
        live: Collection[Op],
        outside: Callable[[Value], Value],
        at_end: Callable[["Replay", Block], None] = lambda *_: None,
    ) -> None:
        self._writer, self._kernel, self._live = writer, kernel, live
        self._outside, self._at_end = outside, at_end
        self._copies: dict[Value, Value] = {}

    def value(self, original: Value) -> Value:
        writer = self._writer
        if not isinstance(original, Op) or isinstance(original, Slot):
            return original
        if not is_cheap(original):
            return self._copies.get(original) or self._outside(original)
        if (found := writer.recalled((self, original))) is None:
            found = writer.again(original, [self.value(operand) for operand in original.operands])
            writer.remember((self, original), found)
        return found

    def block(self, block: Block) -> None:
        for op in block.ops:
            if op in self._live and op.code not in ("phi", "alloca") and not is_cheap(op):
                self.op(op)
        self._at_end(self, block)

    def op(self, op: Op) -> None:
        writer = self._writer
        if isinstance(op, Branch):
            self._branch(op)
        elif isinstance(op, Loop):
            self._loop(op)
        elif self.threads_leave and is_barrier(op):
            self._copies[op] = meet(writer, self._kernel, 1)
        else:
            operands = [self.value(operand) for operand in op.operands]
            mark(writer, self._kernel, op)
            self._copies[op] = writer.again(op, operands)

    def _collect(self, variable: Op, result: Op) -> None:
        self._copies[result] = self._writer.latest((self, variable), variable.type)
        self._writer.forget((self, variable))

    def _branch(self, branch: Branch) -> None:
        joins = [join for join in branch.joins if join in self._live]

        def arm(side: int) -> None:
            self.block(branch.regions[side])
            for join in joins:
                self._writer.write((self, join), self.value(join.operands[side]))

        self._writer.branch(self.value(branch.operands[0]), lambda: arm(0), lambda: arm(1))
        for join in joins:
            self._collect(join, join)

    def _loop(self, loop: Loop) -> None:
        writer = self._writer
        variables = [carried for carried in loop.carried if carried in self._live]
        for carried in variables:
            writer.write((self, carried), self.value(carried.operands[0]))

        def turn(counter: Value) -> Value:
            self._copies[loop] = counter
            for carried in variables:
                self._copies[carried] = writer.read((self, carried), carried.type)
            self.block(loop.body)
            for carried in variables:
                writer.write((self, carried), self.value(carried.operands[1]))
            return self.value(loop.goes_on)

        writer.loop([self.value(bound) for bound in loop.operands], turn, loop.signed)
        for carried in variables:
            self._collect(carried, carried.final)


def with_effects(kernel: Kernel, wanted: Iterable[Op]) -> set[Op]:
    """What must run from the kernel's start to get these: also the stores and waits that loads rely on."""
    tree = kernel.tree
    live = tree.needed(wanted)
    while True:
        areas = {area for op in live for area in kernel.areas.touched_by(op) if not area.is_steady}
        effects = {op for area in areas for op in area.writes}
        if any(map(kernel.is_exchanged, areas)):
            effects |= {op for op in tree.ops if op.effect is Effect.WAIT}
        if effects <= live:
            return live
        live |= tree.needed(effects)


def refuse_what_may_differ(
    kernel: Kernel, live: Collection[Op], wanted: Iterable[Op], threads_leave: bool
) -> None:
    """A second run must see what the first saw."""
    used = {*wanted, *(value for op in live for value in inputs(op))}
    for op in (op for op in kernel.tree.ops if op in live):
        if op.effect is Effect.ATOMIC and op in used:
            what = "the gradient depends on what an atomic operation returns, which differs from run to run"
            kernel.refuse(op, what, _TWO_KERNELS)
        elif threads_leave and is_barrier(op) and op in used:
            what = (
                "the gradient depends on a barrier's count, and some threads may have left the kernel by then"
            )
            kernel.refuse(op, what, "let every thread of the block reach every barrier")
        elif any(UNSEEN in area.spaces for area in kernel.areas.touched_by(op)):
            kernel.refuse(op, "the gradient depends on memory behind a raw pointer", "pass an array instead")


def refuse_signals(kernel: Kernel, live: Collection[Op]) -> None:
    """A barrier can be run backwards, but not a lock or a flag."""
    if not kernel.signals:
        return
    for area in kernel.areas.all:
        matters = area in kernel.active or any(op in live for op in area.reads)
        if matters and area.reads and kernel.is_exchanged(area) and (kernel.polls or "global" in area.spaces):
            what = "threads pass values to one another here, and may be ordered by atomics or fences"
            kernel.refuse(area.reads[0], what, _TWO_KERNELS)
