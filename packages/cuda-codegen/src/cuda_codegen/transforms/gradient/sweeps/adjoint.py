"""Puts an adjoint together: clear the shadows, replay, and sweep backwards."""

from collections.abc import Mapping, Sequence

from cuda_codegen.ir.ops import Block, Op, Slot
from cuda_codegen.ir.types import I32, I64
from cuda_codegen.ir.values import Parameter, Value, integer
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.gradient.lowering import lowered
from cuda_codegen.transforms.gradient.reading.kernel import Kernel
from cuda_codegen.transforms.gradient.sweeps.recall import kept
from cuda_codegen.transforms.gradient.sweeps.replay import (
    Replay,
    is_barrier,
    meet,
    refuse_signals,
    refuse_what_may_differ,
    with_effects,
)
from cuda_codegen.transforms.gradient.sweeps.reverse import Reversal, Sweep
from cuda_codegen.transforms.gradient.sweeps.shadows import Addresses
from cuda_codegen.transforms.gradient.sweeps.stack import MOST_LOCAL_WORDS, Stack
from cuda_codegen.transforms.gradient.tree import Loop
from cuda_codegen.transforms.gradient.writer import Writer

_IDLE = "idle"


def _nowhere(value: Value) -> Value:
    raise AssertionError(f"{value} has not been replayed")


class Adjoint:
    """`shadows` has the address of each active array's shadow, by the name of the array's own address.

    `stack` is the address and the shape of an array with a column for each thread.
    """

    def __init__(
        self, kernel: Kernel, shadows: Mapping[str, Parameter], dynamic_bytes: Value, stack: Sequence[Value]
    ) -> None:
        self.addresses = Addresses(kernel, shadows, dynamic_bytes)
        self._kernel, self._stack_array = kernel, stack
        self._reversal = Reversal(kernel, self.addresses)
        self._plan = plan = self._reversal.plan
        Sweep(Writer(), self._reversal, None).block(kernel.tree.root)
        plan.is_complete = True
        self.stack_words = plan.most_words(kernel.tree.root)  # for each thread; None if `sizing` must tell

    @property
    def has_local_stack(self) -> bool:
        return self.stack_words is not None and self.stack_words <= MOST_LOCAL_WORDS

    def _new_writer(self) -> Writer:
        writer = Writer()
        writer.block.ops += [op for op in self._kernel.tree.root.ops if isinstance(op, Slot)]
        return writer

    def body(self) -> Block:
        writer = self._new_writer()
        kernel = self._kernel
        plan = self._plan
        reversal = self._reversal
        tree = kernel.tree
        if self.has_local_stack:
            stack = Stack.local(writer, self.stack_words or 1)
        else:
            stack = Stack.of_array(writer, self._stack_array)
        frames = dict.fromkeys(plan.frames(tree.root))
        wanted = [*plan.kept, *(value for block in frames for value in plan.stored[block])]
        barriers = [op for op in tree.ops if reversal.threads_leave and is_barrier(op)]
        live = with_effects(kernel, [*wanted, *barriers])
        refuse_what_may_differ(kernel, live, wanted, reversal.threads_leave)
        refuse_signals(kernel, live)

        def save(replay: Replay, block: Block) -> None:
            for value in plan.kept:
                if tree.home[value] is block:
                    writer.write(kept(value), replay.value(value))
            if block in frames:
                stack.push([replay.value(value) for value in plan.stored[block]])

        self.addresses.clear(writer)
        forwards = Replay(writer, kernel, live, _nowhere, save)
        forwards.threads_leave = reversal.threads_leave
        forwards.block(tree.root)
        if reversal.threads_leave:
            self._wait_for_the_others(writer)
        Sweep(writer, reversal, stack).block(tree.root)
        return lowered(writer.block)

    def _wait_for_the_others(self, writer: Writer) -> None:
        """A thread that has ended early attends the barriers that it left out, forwards and backwards."""

        def attend(_: Value) -> Value:
            others_run = Num(writer, meet(writer, self._kernel, 0)) != 0
            writer.write(_IDLE, (Num(writer, writer.read(_IDLE, I32)) + others_run.to(I32)).ir)
            return others_run.ir

        writer.loop([], attend)
        writer.times(Num(writer, writer.latest(_IDLE, I32)), lambda _: meet(writer, self._kernel))

    def sizing(self) -> Block:
        """A kernel that leaves the most words that any thread needs in the stack's first item."""
        writer, plan, tree = self._new_writer(), self._plan, self._kernel.tree
        # The whole kernel, and each loop that is replayed, has a count of its words and a peak of that count.
        runs: dict[Loop | None, Block] = {None: tree.root, **{loop: loop.body for loop in plan.replayed}}
        run_of = {block: run for run, start in runs.items() for block in plan.frames(start)}

        def count(name: str, run: Loop | None) -> Num:
            return Num(writer, writer.read((name, run), I64))

        def tally(_: Replay, block: Block) -> None:
            if block in run_of:
                writer.write(("words", run_of[block]), (count("words", run_of[block]) + plan.words(block)).ir)
            for run in runs:
                if (tree.home[run] if run else tree.root) is block:
                    words, peak = count("words", run), count("peak", run)
                    writer.write(("peak", run), where(words > peak, words, peak).ir)
                    writer.write(("words", run), integer(I64, 0))

        holders: list[Op] = [tree.holder[block] for block in run_of]
        Replay(writer, self._kernel, with_effects(self._kernel, holders), _nowhere, tally).block(tree.root)
        total = sum((count("peak", run) for run in runs), writer.word(0))
        depth = where(total < I32.limits[1], total, I32.limits[1]).to(I32)
        result = self._stack_array[0]
        is_deeper = depth > depth.like(writer.load(I32, result, 4))
        writer.branch(is_deeper.ir, lambda: writer.primitive("atomic_max_s32", I32, result, depth.ir))
        return lowered(writer.block)
