"""Writes a tree. Its variables can be assigned anywhere, and become joins and carried values."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar, cast

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.ops import NOWHERE, Block, Op
from cuda_codegen.ir.ops import Code as OpCode
from cuda_codegen.ir.types import F32, I1, I64, Type
from cuda_codegen.ir.values import FALSE, TRUE, Constant, IntConstant, Value, integer, zero
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.device.threads import read_register
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.gradient.tree import Branch, Carried, Join, Loop, is_pure

_Op = TypeVar("_Op", bound=Op)
Action = Callable[[], object]


class Scope:
    """A block that is being written."""

    def __init__(self, block: Block, outer: "Scope | None" = None, loop: Loop | None = None) -> None:
        self.block, self.outer, self.loop = block, outer, loop
        self.variables: dict[Hashable, Value] = {}
        self.carried: dict[Hashable, Carried] = {}
        self.computed: dict[Hashable, Value] = {}

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


class Writer(Code):
    """A construct joins its block only once it is complete, so code can still be put ahead of it (`at`).

    A loop carries a variable only if it reads that before it assigns to it.
    """

    def __init__(self) -> None:
        super().__init__(NOWHERE)
        self.scope = Scope(self.block)

    def append(self, op: _Op) -> _Op:
        """Gives the earlier operation, if the same has been computed."""
        if not is_pure(op):
            return super().append(op)
        key = op.code, op.type, op.detail, *op.operands
        if found := self.recalled(key):
            return cast(_Op, found)
        self.remember(key, op)
        return super().append(op)

    def arithmetic(self, code: OpCode, a: Value, b: Value, in_range: bool = False) -> Value:
        """Only slopes divide floats this way. An exact division branches, so turns could not overlap."""
        if code == "fdiv" and a.type is F32 and not isinstance(b, Constant):
            return self.primitive("nearly_div", F32, a, b)
        return super().arithmetic(code, a, b, in_range)

    def remember(self, key: Hashable, value: Value) -> None:
        """Until the current block ends."""
        self.scope.computed[key] = value

    def recalled(self, key: Hashable) -> Value | None:
        return next((scope.computed[key] for scope in self.scope.chain() if key in scope.computed), None)

    def again(self, op: Op, operands: Sequence[Value]) -> Value:
        """The same operation on other operands."""
        return folded(op, operands) or self.append(op.copy(operands))

    @contextlib.contextmanager
    def at(self, scope: Scope) -> Iterator[None]:
        before, self.scope, self.block = self.scope, scope, scope.block
        try:
            yield
        finally:
            self.scope, self.block = before, before.block

    # Variables. One that has no value yet is zero.

    def write(self, key: Hashable, value: Value) -> None:
        self.scope.variables[key] = value

    def forget(self, key: Hashable) -> None:
        """Ends a variable that belongs to the current block."""
        self.scope.variables.pop(key, None)

    def latest(self, key: Hashable, kind: Type) -> Value:
        """The value that was last written, for a variable that no enclosing loop has to carry."""
        holders = (scope for scope in self.scope.chain() if key in scope.variables)
        return holder.variables[key] if (holder := next(holders, None)) else zero(kind)

    def read(self, key: Hashable, kind: Type) -> Value:
        value, crossed = self.latest(key, kind), []
        for scope in self.scope.chain():
            if key in scope.variables:
                break
            crossed.append(scope)
        for scope in reversed(crossed):
            if scope.loop:
                value = scope.variables[key] = scope.carried[key] = Carried(scope.loop, value)
        return value

    # Control

    def branch(self, condition: Value, then: Action, otherwise: Action = tuple) -> None:
        if condition is TRUE or condition is FALSE:
            (then if condition is TRUE else otherwise)()
            return
        branch = Branch(condition).at(self.location)
        arms = [Scope(region, self.scope) for region in branch.regions]
        for arm, action in zip(arms, (then, otherwise), strict=True):
            with self.at(arm):
                action()
        for key, value in (arms[0].variables | arms[1].variables).items():
            choices = [arm.variables.get(key) or self.latest(key, value.type) for arm in arms]
            if choices[0] is not choices[1]:
                value = Join(branch, choices).at(branch.location)
                branch.joins.append(value)
            self.write(key, value)
        self.block.ops += [branch, *branch.joins]

    def loop(
        self, bounds: Sequence[Value], body: Callable[[Value], Value | None], signed: bool = True
    ) -> Loop:
        """`body` gets the counter. It may give a truth value, which says whether to go on."""
        loop = Loop(bounds, signed).at(self.location)
        inner = Scope(loop.body, self.scope, loop)
        with self.at(inner):
            loop.goes_on = body(loop) or TRUE
        for key, value in inner.variables.items():
            carried = inner.carried.get(key) or Carried(loop, self.latest(key, value.type))
            carried.operands[1] = value
            loop.carried.append(carried)
            if value is not carried:
                self.write(key, carried.final)
        loop.body.ops[:0] = loop.carried
        self.block.ops += [loop, *(carried.final for carried in loop.carried)]
        return loop

    def times(self, count: Num, body: Callable[[Num], object]) -> None:
        def turn(counter: Value) -> None:
            body(Num(self, counter))

        self.loop([count.like(0).ir, count.ir, count.like(1).ir], turn)

    # Integers

    def register(self, name: str) -> Num:
        return read_register(self, name)

    def linear(self, position: str, extents: str) -> tuple[Num, Num]:
        """The number of a thread in its block or of a block in its grid, and how many there are."""
        number, count = self.word(0), self.word(1)
        for axis in "zyx":
            extent = self.register(f"{extents}_{axis}").to(I64)
            number = number * extent + self.register(f"{position}_{axis}").to(I64)
            count = count * extent
        return number, count

    def word(self, number: int) -> Num:
        return Num(self, integer(I64, number))

    def negation(self, holds: Value) -> Value:
        assert holds.type is I1
        return self.arithmetic("xor", holds, TRUE)

    def length_of_range(self, bounds: Sequence[Value], signed: bool) -> Num:
        start, stop, step = (Num(self, bound, signed).to(I64, signed) for bound in bounds)
        is_down = step < 0 if signed else Num(self, FALSE)
        low, high = where(is_down, stop, start), where(is_down, start, stop)
        distance, pace = (each.to(I64, signed=False) for each in (high - low, where(is_down, -step, step)))
        if not (isinstance(pace.ir, IntConstant) and pace.ir.value == 1):
            distance = (distance - 1) // where(pace == 0, 1, pace) + 1
        return where(low < high, distance, 0).to(I64)
