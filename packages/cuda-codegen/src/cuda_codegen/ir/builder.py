"""Writes operations at the end of a block, and folds those that constants settle."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.ops import (
    TERMINATORS,
    Access,
    Block,
    Call,
    Callee,
    Code,
    Compare,
    Construct,
    Exit,
    Location,
    Member,
    Offset,
    Op,
    Phi,
    primitive,
)
from cuda_codegen.ir.types import I8, VOID, Int, Type, member_type
from cuda_codegen.ir.values import FALSE, TRUE, Value, integer, undefined

_Op = TypeVar("_Op", bound=Op)
Values = Sequence[Value]


class Builder:
    def __init__(self, block: Block | None = None) -> None:
        self.block = block or Block()
        self.location: Location | None = None

    def append(self, op: _Op) -> _Op:
        """As it is, without folding."""
        if self.location:
            op.location = self.location
        self.block.ops.append(op)
        return op

    def _fold_or_append(self, op: Op) -> Value:
        return folded(op, op.operands) or self.append(op)

    # Both levels

    def arithmetic(self, code: Code, a: Value, b: Value, in_range: bool = False) -> Value:
        op = Op(code, a.type, (a, b))
        if in_range:
            op.in_range = True
        return self._fold_or_append(op)

    def compare(self, predicate: str, a: Value, b: Value) -> Value:
        code: Code = "icmp" if isinstance(a.type, Int) or a.type.text.startswith("ptr") else "fcmp"
        return self._fold_or_append(Compare(code, predicate, (a, b)))

    def cast(self, code: Code, value: Value, kind: Type) -> Value:
        return self._fold_or_append(Op(code, kind, (value,)))

    def select(self, condition: Value, chosen: Value, other: Value) -> Value:
        return self._fold_or_append(Op("select", chosen.type, (condition, chosen, other)))

    def member(self, aggregate: Value, index: int) -> Value:
        return self.append(Member("extractvalue", member_type(aggregate.type, [index]), [aggregate], [index]))

    def give(self, result: Type, values: Sequence[Value]) -> None:
        """Ends a flat function. Several values go as one struct."""
        if len(values) > 1:
            whole: Value = undefined(result)
            for index, value in enumerate(values):
                whole = self.append(Member("insertvalue", result, [whole, value], [index]))
            values = [whole]
        self.append(Op("return", VOID, values))

    def call(self, name: str, result: Type, *arguments: Value, pure: bool = False) -> Value:
        """Of a function that a back end supplies, such as libdevice's."""
        return self.append(
            Call(Callee(name, result, tuple([each.type for each in arguments]), pure), arguments)
        )

    def primitive(self, name: str, result: Type = VOID, *arguments: Value) -> Value:
        return self.append(Call(primitive(name, result, *[each.type for each in arguments]), arguments))

    def offset(self, pointer: Value, count: Value, element: Type = I8) -> Value:
        """An address in the same array, `count` elements on."""
        return self.append(Offset(element, (pointer, count)))

    def load(self, kind: Type, address: Value, alignment: int) -> Value:
        return self.append(Access("load", kind, (address,), alignment))

    def store(self, value: Value, address: Value, alignment: int) -> None:
        self.append(Access("store", VOID, (value, address), alignment))

    # The structured level

    @property
    def has_ended(self) -> bool:
        """Whether control has left the current block."""
        return bool(self.block.ops) and self.block.ops[-1].code in TERMINATORS

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def leave(self, construct: Construct) -> None:
        if not self.has_ended:
            self.append(Exit("break", construct))

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """`with builder.when(condition):` is an `if` with no else and no results."""
        choice = self.append(Construct("if", 2, (condition,)))
        then, otherwise = choice.regions
        with self.inside(otherwise):
            self.leave(choice)
        with self.inside(then):
            yield
            self.leave(choice)

    def choose(self, condition: Value, then: Callable[[], Values], otherwise: Callable[[], Values]) -> Values:
        """The values of one of two functions, of which only that one's code runs."""
        if condition is TRUE or condition is FALSE:
            return then() if condition is TRUE else otherwise()
        choice = self.append(Construct("if", 2, (condition,)))
        arms = []
        for region, write in zip(choice.regions, (then, otherwise), strict=True):
            with self.inside(region):
                arms.append(write())
                self.leave(choice)
        return [self.append(Phi(pair[0].type, pair, choice.regions)) for pair in zip(*arms, strict=True)]

    def repeat(
        self, start: Values, more: Callable[[Values], Value], step: Callable[[Values], Values]
    ) -> Values:
        """Replaces the state by `step(state)` while `more(state)` holds, and gives the last state."""
        outer, loop = self.block, self.append(Construct("while", 1))
        with self.inside(loop.regions[0]):
            state = [self.append(Phi(value.type, [value], [outer])) for value in start]
            with self.when(self.arithmetic("xor", more(state), TRUE)):
                self.leave(loop)
            self.go_round(loop, state, step(state))
        return state

    def count(self, stop: Value, start: Values, step: Callable[[Value, Values], Values]) -> Values:
        """Replaces the state by `step(counter, state)` for each counter in `range(stop)`."""
        outer, kind = self.block, stop.type
        loop = self.append(Construct("for", 3, (integer(kind, 0), stop, integer(kind, 1)), kind))
        head, body, done = loop.regions
        with self.inside(head):
            state = [self.append(Phi(value.type, [value], [outer])) for value in start]
        with self.inside(body):
            self.go_round(loop, state, step(loop, state))
        with self.inside(done):
            self.leave(loop)
        return state

    def go_round(self, loop: Construct, state: Sequence[Phi], following: Values) -> None:
        for phi, value in zip(state, following, strict=True):
            phi.add(value, self.block)
        self.append(Exit("continue", loop))
