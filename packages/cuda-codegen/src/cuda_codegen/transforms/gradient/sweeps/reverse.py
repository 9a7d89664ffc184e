"""The reverse sweep. The gradient of each value is a variable, to which each of its uses adds."""

import functools
import math
from collections.abc import Callable, Collection, Hashable

from cuda_codegen.ir.ops import Block, Call, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import VOID, Float, Int
from cuda_codegen.ir.values import WARP, FloatConstant, Value, zero
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.gradient.derivatives import GATES, Point, function_of, gradient_type, slopes_of
from cuda_codegen.transforms.gradient.reading.kernel import Kernel
from cuda_codegen.transforms.gradient.reading.lanes import has_mask
from cuda_codegen.transforms.gradient.reading.memory import is_float_sum
from cuda_codegen.transforms.gradient.reading.threads import THREAD_INDICES, splits_threads, varying
from cuda_codegen.transforms.gradient.sweeps import warps
from cuda_codegen.transforms.gradient.sweeps.debts import Debt, Debts
from cuda_codegen.transforms.gradient.sweeps.recall import Recall
from cuda_codegen.transforms.gradient.sweeps.replay import is_barrier, mark, meet
from cuda_codegen.transforms.gradient.sweeps.shadows import Addresses, Shadows, accessed
from cuda_codegen.transforms.gradient.sweeps.stack import Plan, Stack
from cuda_codegen.transforms.gradient.tree import Branch, Loop, Shuffle
from cuda_codegen.transforms.gradient.writer import Writer

_CUT = "or cut the gradient off with cuda.stop_gradient()"


class Reversal:
    """What both runs of the sweep share."""

    def __init__(self, kernel: Kernel, addresses: Addresses) -> None:
        self.kernel, self.addresses = kernel, addresses
        self.debts, self.plan = Debts(kernel), Plan()
        tree = kernel.tree
        self.varies = varying(tree, kernel.areas, THREAD_INDICES)
        self.waits = any(map(kernel.is_exchanged, kernel.active_areas))
        # A barrier does not wait for a thread that has exited. In an adjoint such a thread is still running.
        around = {each for op in tree.ops if is_barrier(op) for each in tree.around(tree.home[op])}
        self.threads_leave = self.waits and any(splits_threads(each, self.varies) for each in around)
        self.has_work = functools.cache(self._has_work)

    def _has_work(self, op: Op) -> bool:
        kernel = self.kernel
        if op.regions:
            results = op.joins if isinstance(op, Branch) else ()
            inner = (each for region in op.regions for each in region.ops)
            return not kernel.active.isdisjoint(results) or any(map(self.has_work, inner))
        if op in kernel.active or (self.waits and op.effect is Effect.WAIT):
            return True
        return op.code != "load" and any(area in kernel.active for area in kernel.areas.touched_by(op))


class Sweep:
    def __init__(self, writer: Writer, reversal: Reversal, stack: Stack | None) -> None:
        self._writer, self._reversal, self._kernel = writer, reversal, reversal.kernel
        self._plan, self._debts = reversal.plan, reversal.debts
        self._recall = Recall(writer, self._kernel, self._plan, stack)
        self._shadows = Shadows(writer, self._kernel, reversal.addresses)
        self._rotating: Collection[Debt] = ()

    # Gradients as variables

    def _gradient(self, key: Hashable, like: Value) -> Num:
        return Num(self._writer, self._writer.read(key, gradient_type(like.type)))

    def _take(self, key: Hashable, like: Value) -> Num:
        gradient = self._gradient(key, like)
        self._writer.forget(key)
        return gradient

    def _add(self, value: Value, gradient: Num, slope: Num | float = 1, key: Hashable = None) -> None:
        if value not in self._kernel.active or _is_zero(gradient):
            return
        writer, key = self._writer, key or value
        before = self._gradient(key, value)
        kind = before.ir.type
        share = gradient.to(kind)
        factor = slope.to(kind) if isinstance(slope, Num) else share.like(slope)
        if _is_zero(before):
            total = share * factor
        elif isinstance(slope, int):
            total = before + share if slope > 0 else before - share
        else:
            total = share.like(
                writer.call(f"llvm.fma.f{share.bits}", kind, share.ir, factor.ir, before.ir, pure=True)
            )
        if not (isinstance(factor.ir, FloatConstant) and math.isfinite(factor.ir.value)):
            # A value that nothing used may have an infinite slope, as the root of a distance of 0 has.
            total = where(share == 0, before, total)
        writer.write(key, total.ir)

    # Control

    def block(self, block: Block, incoming: Collection[tuple[Value, Num]] = ()) -> None:
        """`incoming` has the gradients of the values that the block passes on."""
        writer, reversal = self._writer, self._reversal
        self._recall.enter(block)
        owed = [debt for debt in self._debts.in_block[block] if debt not in self._rotating]
        for key, like in [
            *((op, op) for op in block.ops if op in self._kernel.active),
            *((debt, debt.load) for debt in owed),
        ]:
            writer.write(key, zero(gradient_type(like.type)))
        common = [debt for debt in owed if debt.is_common and not self._rotating]
        for value, gradient in incoming:
            self._add(value, gradient)
        for op in reversed(block.ops):
            if op.code != "phi" and reversal.has_work(op):
                self._op(op)
            for debt in self._debts.paid_after.get(op, ()):
                if debt not in common and debt not in self._rotating:
                    self._add_to_shadow(debt.load, self._take(debt, debt.load), debt.may_be_void)
        self._pay_together(block, common)

    def _op(self, op: Op) -> None:
        if isinstance(op, Branch):
            self._branch(op)
        elif isinstance(op, Loop):
            self._loop(op)
        elif op.effect is Effect.WAIT:
            self._wait(op)
        elif op.code in ("load", "store") or op.effect is Effect.ATOMIC:
            self._access(op)
        else:
            self._arithmetic(op)

    def _branch(self, branch: Branch) -> None:
        gradients = [(join, self._take(join, join)) for join in branch.joins if join in self._kernel.active]

        def arm(side: int) -> None:
            self.block(
                branch.regions[side], [(join.operands[side], gradient) for join, gradient in gradients]
            )

        self._writer.branch(self._recall(branch.operands[0]), lambda: arm(0), lambda: arm(1))

    def _loop(self, loop: Loop) -> None:
        writer, plan, recall = self._writer, self._plan, self._recall
        variables = [carried for carried in loop.carried if carried in self._kernel.active]
        for carried in variables:
            is_used = carried.final in self._kernel.active
            after = self._take(carried.final, carried).ir if is_used else zero(gradient_type(carried.type))
            writer.write(("between turns", carried), after)
        turns = recall.turns_of(loop)
        if loop in plan.replayed:
            recall.replay(loop)

        def run(turn: Num) -> None:
            recall.begin_turn(loop, turn)
            self.block(
                loop.body,
                [(each.operands[1], self._gradient(("between turns", each), each)) for each in variables],
            )
            for carried in variables:
                writer.write(("between turns", carried), self._take(carried, carried).ir)

        if plan.is_complete and not any(plan.frames(loop.body)) and self._debts.has_any_order(loop):
            self._in_any_order(loop, turns, run)
        else:
            writer.loop([(turns - 1).ir, *[turns.like(-1).ir] * 2], lambda turn: run(turns.like(turn)))
        if not plan.is_complete:
            recall.plan_replay(loop)
        for carried in variables:
            self._add(carried.operands[0], self._take(("between turns", carried), carried))

    def _in_any_order(self, loop: Loop, turns: Num, run: Callable[[Num], None]) -> None:
        writer, common = self._writer, self._debts.common_to_turns(loop)
        if not common or self._rotating:
            writer.times(turns, run)
            return

        def pay(turn: Num) -> None:
            self._recall.begin_turn(loop, turn)
            for debt in common:
                self._add_to_shadow(debt.load, self._gradient(debt, debt.load), may_be_void=True)

        def rotate() -> None:
            sums = [(debt, Num(writer, zero(gradient_type(debt.load.type)))) for debt in common]
            self._rotating = common
            warps.rotate(writer, turns >> 5, sums, run, pay)
            self._rotating = ()

        together = self._are_together(self._kernel.tree.home[loop])
        writer.branch(together, rotate)
        done = where(Num(writer, together), turns & -WARP, 0)
        writer.loop([done.ir, turns.ir, turns.like(1).ir], lambda turn: run(turns.like(turn)))

    def _are_together(self, block: Block) -> Value:
        turns = [self._recall.turn_of(loop) for loop in self._kernel.tree.loops_around(block)]
        return warps.are_together(self._writer, turns)

    def _wait(self, op: Op) -> None:
        writer, recall, reversal = self._writer, self._recall, self._reversal
        mark(writer, self._kernel, op)
        if isinstance(op, Shuffle) and op in self._kernel.active:
            mask, value, lane = op.operands
            gradient, is_uniform = self._take(op, op), lane not in reversal.varies
            self._add(
                value, warps.unshuffled(writer, op.mode, recall(mask), recall(lane), gradient, is_uniform)
            )
        elif op in self._kernel.active:
            self._refuse_unknown(op)
        elif has_mask(op):
            writer.primitive("warp_sync", VOID, recall(op.operands[0]))
        elif is_barrier(op) and reversal.threads_leave:
            meet(writer, self._kernel)
        elif is_barrier(op):
            writer.primitive("barrier")
        elif op.type is VOID and not op.operands:
            writer.again(op, [])
        elif self._kernel.areas.touched_by(op):
            self._refuse_unknown(op)

    # Memory

    def _shadow_address(self, op: Op) -> Value:
        address = self._recall(self._reversal.addresses.of(accessed(op)[0]))
        mark(self._writer, self._kernel, op)
        return address

    def _access(self, op: Op) -> None:
        if op.effect is Effect.ATOMIC and (op in self._kernel.active or not is_float_sum(op)):
            self._refuse_atomic(op)
        elif not self._shadows.holds_gradient(op):
            return
        elif op in self._debts.of_load:
            self._add(op, self._take(op, op), key=self._debts.of_load[op])
        elif op.code == "load":
            self._add_to_shadow(op, self._take(op, op))
        elif op.code == "store":
            self._add(op.operands[0], Num(self._writer, self._shadows.take(op, self._shadow_address(op))))
        elif op.operands[1] in self._kernel.active:
            self._add(op.operands[1], Num(self._writer, self._shadows.read(op, self._shadow_address(op))))

    def _refuse_atomic(self, op: Op) -> None:
        kernel, (_, operation, kind) = self._kernel, op.primitive
        if is_float_sum(op):
            what = "a gradient flows through what cuda.atomic.add returns, which differs from run to run"
            kernel.refuse(op, what, f"read the total in a later kernel, {_CUT}")
        elif op in kernel.active or kind[0] == "f" or operation in ("cas", "xchg", "store"):
            name = {"xchg": "exch", "cas": "cas"}.get(operation, operation)
            fix = f"use cuda.atomic.add, or a reduction such as cuda.block.max, {_CUT}"
            kernel.refuse(op, f"a gradient flows through cuda.atomic.{name}, which has no derivative", fix)

    def _add_to_shadow(self, load: Op, gradient: Num, may_be_void: bool = False) -> None:
        def add() -> None:
            self._shadows.add(load, self._shadow_address(load), gradient.ir)

        if _is_zero(gradient):
            return
        if self._kernel.is_owned(self._kernel.areas.of(load.operands[0])) and not may_be_void:
            add()
        else:
            self._writer.branch((gradient != 0).ir, add)

    def _pay_together(self, block: Block, debts: Collection[Debt]) -> None:
        """Where the whole warp is here, its first lane pays for all."""
        writer = self._writer

        def gather() -> None:
            is_first = writer.register("laneid") == 0
            for debt in debts:
                writer.write(
                    debt, where(is_first, warps.sum_over_warp(self._gradient(debt, debt.load)), 0).ir
                )

        if debts:
            writer.branch(self._are_together(block), gather)
        for debt in debts:
            self._add_to_shadow(debt.load, self._take(debt, debt.load), debt.may_be_void)

    # Numbers

    def _arithmetic(self, op: Op) -> None:
        slopes = slopes_of(op)
        if op.code == "select":
            condition, chosen, other = op.operands
            gradient, holds = self._take(op, op), Num(self._writer, self._recall(condition))
            self._add(chosen, where(holds, gradient, 0))
            self._add(other, where(holds, 0, gradient))
        elif slopes is None:
            self._refuse_unknown(op)
        elif op in self._kernel.active:
            gradient, point = self._take(op, op), Point(self._writer, op, self._recall)
            if function_of(op) in ("mul", "fma") and op.operands[0] is op.operands[1]:  # a square
                slopes = [lambda at: at.x + at.x, 0, *slopes[2:]]
            for operand, slope in zip(op.operands, slopes, strict=False):
                if slope and operand in self._kernel.active:
                    rate = slope(point) if callable(slope) else slope
                    passed = gradient
                    if isinstance(rate, Num) and function_of(op) in GATES:
                        passed = where(rate == 0, 0, gradient)
                    self._add(operand, passed, rate)

    def _refuse_unknown(self, op: Op) -> None:
        own = f"call it in a device function that has its own derivative (cuda.with_derivative), {_CUT}"
        if isinstance(op, Call) and not op.primitive and "__nv_" not in op.callee.name:
            self._kernel.refuse(op, "a gradient flows through linked code or inline PTX", own)
        elif not isinstance(op.type, Int | Float) or op.primitive:
            name = "_".join(op.primitive) or op.code
            self._kernel.refuse(
                op, f"a gradient flows through the instruction {name}, which has no derivative", own
            )
        else:
            self._kernel.refuse(
                op, "a gradient flows through arithmetic on the bits of a float", own.replace("call", "do")
            )


def _is_zero(gradient: Num) -> bool:
    return gradient.ir is zero(gradient.ir.type)
