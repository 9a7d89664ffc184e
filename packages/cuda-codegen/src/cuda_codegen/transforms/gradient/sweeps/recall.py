"""Gives the reverse sweep the original code's values: computed again if possible, and else stored."""

import functools
from collections.abc import Iterator

from cuda_codegen.ir.ops import Block, Op, Slot, callee_name
from cuda_codegen.ir.types import F32, Float, Int, Pointer
from cuda_codegen.ir.values import FALSE, Parameter, Value, undefined
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.transforms.gradient.reading.kernel import Kernel
from cuda_codegen.transforms.gradient.sweeps.replay import Replay, mark
from cuda_codegen.transforms.gradient.sweeps.stack import Plan, Stack
from cuda_codegen.transforms.gradient.tree import Carried, Join, Loop, anchors, is_cheap, owner_of
from cuda_codegen.transforms.gradient.writer import Scope, Writer


def kept(value: Op) -> tuple[str, Op]:
    """The variable that holds a value from the forward sweep to the reverse one."""
    return "kept", value


def _when_going_on(value: Value, goes_on: Value) -> Iterator[Value]:
    """What a value at the end of a turn can be, if another turn follows."""
    if isinstance(value, Join) and isinstance(goes_on, Join) and value.branch is goes_on.branch:
        for choice, holds in zip(value.operands, goes_on.operands, strict=True):
            yield from _when_going_on(choice, holds)
    elif goes_on is not FALSE:
        yield value


class Recall:
    def __init__(self, writer: Writer, kernel: Kernel, plan: Plan, stack: Stack | None) -> None:
        self._writer, self._kernel, self._plan, self._stack = writer, kernel, plan, stack
        self._tree = kernel.tree
        self._scopes: dict[Block, Scope] = {}
        self._slice_for = functools.cache(lambda result: self._tree.needed([result], owner_of(result)))

    def enter(self, block: Block) -> None:
        """The reverse of the block begins."""
        self._scopes[block] = self._writer.scope
        if self._stack and (stored := self._plan.stored.get(block)):
            for original, value in zip(stored, self._stack.pop([each.type for each in stored]), strict=True):
                self._writer.remember(original, value)

    def begin_turn(self, loop: Loop, turn: Num) -> None:
        self._writer.remember(("turn", loop), turn.ir)
        self._scopes[loop.body] = self._writer.scope

    def turn_of(self, loop: Loop) -> Num:
        turn = self._writer.recalled(("turn", loop))
        assert turn
        return Num(self._writer, turn)

    def turns_of(self, loop: Loop) -> Num:
        if loop.turns:
            return Num(self._writer, self(loop.turns.final))
        return self._writer.length_of_range([self(bound) for bound in loop.operands], loop.signed)

    def __call__(self, original: Value) -> Value:
        writer = self._writer
        if not isinstance(original, Op) or isinstance(original, Slot):
            return original
        if found := writer.recalled(original):
            return found
        # Other values go where the original stood, so that no inner loop repeats their work.
        with writer.at(writer.scope if is_cheap(original) else self._scopes[self._tree.block_of(original)]):
            found = self._find(original)
            writer.remember(original, found)
        return found

    def _find(self, op: Op) -> Value:
        if isinstance(op, Loop):
            return self._advanced(op, op.operands[0], op.operands[2], "add")
        if isinstance(op, Carried):
            stepping = self._stepping(op)
            if stepping is None:
                return self._saved(op)
            return self._advanced(op.loop, op.operands[0], stepping.operands[1], stepping.code)
        if owner := owner_of(op):
            return self._result(op, owner)
        if not self._kernel.is_repeatable(op):
            return self._saved(op)
        operands = [self(operand) for operand in op.operands]
        if op.type is F32 and op not in self._kernel.deciding:
            if op.code == "fdiv":
                return self._writer.arithmetic("fdiv", operands[0], operands[1])
            if callee_name(op) == "__nv_sqrtf":
                return self._writer.primitive("nearly_sqrt", F32, *operands)
        mark(self._writer, self._kernel, op)
        return self._writer.again(op, operands)

    def _advanced(self, loop: Loop, first: Value, step: Value, code: str) -> Value:
        start = Num(self._writer, self(first))
        distance = self.turn_of(loop).to(first.type) * start.like(self(step))
        return (start + distance if code == "add" else start - distance).ir

    def _stepping(self, carried: Carried) -> Op | None:
        """The operation that changes an integer by the same amount in each turn."""
        loop = carried.loop
        match list(dict.fromkeys(_when_going_on(carried.operands[1], loop.goes_on))):
            case [Op("add" | "sub", [counted, step], type=Int()) as stepping] if counted is carried:
                if not any(self._tree.is_inside(each, loop) for each in anchors([step])):
                    return stepping
        return None

    def _saved(self, op: Op) -> Value:
        plan, block = self._plan, self._tree.home[op]
        if self._tree.loops_around(block):
            if not isinstance(op.type, Int | Float | Pointer):
                self._kernel.refuse(op, "a loop would have to store a vector or a struct", "use numbers")
                return undefined(op.type)
            assert not plan.is_complete, "it has been popped"
            plan.stored[block][op] = None
        elif plan.is_complete:
            assert op in plan.kept
            return self._writer.latest(kept(op), op.type)
        else:
            plan.kept[op] = None
        return Parameter(op.type, "saved")

    def _result(self, result: Op, construct: Op) -> Value:
        needed = self._slice_for(result)
        # Outside loops a result costs only a register, which is less than to run a loop twice.
        is_free = not self._tree.loops_around(self._tree.home[result]) and any(
            isinstance(op, Loop) for op in needed
        )
        if is_free or not all(map(self._kernel.is_repeatable, needed)):
            return self._saved(result)
        results = self._plan.recomputed[construct]
        results[result] = None
        replay = Replay(self._writer, self._kernel, self._tree.needed(results, construct), self)
        replay.op(construct)
        for each in results:
            self._writer.remember(each, replay.value(each))
        return replay.value(result)

    def _stored_within(self, loop: Loop) -> list[Op]:
        return [value for block in self._plan.frames(loop.body) for value in self._plan.stored[block]]

    def plan_replay(self, loop: Loop) -> None:
        """An inner loop that can run again needs a stack for one run of it, and not for all."""
        stored = self._stored_within(loop)
        is_inner = bool(stored and self._tree.loops_around(self._tree.home[loop]))
        if is_inner and all(map(self._kernel.is_repeatable, self._tree.needed(stored, loop))):
            self._plan.replayed[loop] = None
            self.replay(loop)

    def replay(self, loop: Loop) -> None:
        frames = set(self._plan.frames(loop.body))

        def push(replay: Replay, block: Block) -> None:
            values = [replay.value(value) for value in self._plan.stored[block]] if block in frames else []
            if self._stack and values:
                self._stack.push(values)

        Replay(self._writer, self._kernel, self._tree.needed(self._stored_within(loop), loop), self, push).op(
            loop
        )
