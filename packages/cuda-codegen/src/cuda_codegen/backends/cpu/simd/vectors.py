"""Writes flat operations on vectors. What crosses a jump is a variable, which LLVM makes a register."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.ops import Block, Code, Compare, Jump, Offset, Op, Slot
from cuda_codegen.ir.types import I1, I8, I32, I64, PTR, VOID, Float, Int, Row, Type, Vector
from cuda_codegen.ir.values import TRUE, Value, integer, verbatim, zero

_LINE = 64


class Variable(NamedTuple):
    address: Value
    type: Type


def mangled(kind: Type) -> str:
    """As in the name of an intrinsic."""
    if isinstance(kind, Vector):
        return f"v{kind.count}{mangled(kind.element)}"
    if isinstance(kind, Float):
        return f"f{kind.bits}"
    return "p0" if kind is PTR else kind.text


class Vectors(Builder):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.blocks = [self.block]
        self.mask_type = Vector(I1, width)
        self.everyone = verbatim(self.mask_type, "splat (i1 true)")
        self.nobody = zero(self.mask_type)

    def lanes_of(self, kind: Type) -> Vector:
        if not (isinstance(kind, Int | Float) or kind is PTR):
            raise ScheduleError(f"the kernel cannot run in SIMD lanes, because threads differ in a {kind}")
        return Vector(kind, self.width)

    def op(self, code: Code, kind: Type, *operands: Value) -> Value:
        return self.append(Op(code, kind, operands))

    def combine(self, code: Code, a: Value, b: Value) -> Value:
        return self.op(code, a.type, a, b)

    def test(self, predicate: str, a: Value, b: Value) -> Value:
        assert isinstance(a.type, Vector)
        code: Code = "fcmp" if isinstance(a.type.element, Float) else "icmp"
        return self.append(Compare(code, predicate, (a, b), self.mask_type))

    def blend(self, mask: Value, chosen: Value, other: Value) -> Value:
        return chosen if mask is self.everyone else self.op("select", chosen.type, mask, chosen, other)

    def splat(self, value: Value) -> Value:
        kind = self.lanes_of(value.type)
        nothing = verbatim(kind, "poison")
        first = self.op("insertelement", kind, nothing, value, integer(I32, 0))
        return self.op("shufflevector", kind, first, nothing, zero(self.lanes_of(I32)))

    def multiples(self, kind: Type, step: int) -> Value:
        items = (f"{kind} {integer(kind, lane * step).value}" for lane in range(self.width))
        return verbatim(self.lanes_of(kind), f"<{', '.join(items)}>")

    def moved(self, pointer: Value, counts: Sequence[Value], element: Type = I8) -> Value:
        """An idle lane's address may be anywhere."""
        op = self.append(Offset(element, (pointer, *counts), in_range=False))
        if any(isinstance(count.type, Vector) for count in counts):
            op.type = self.lanes_of(PTR)
        return op

    def ramp(self, base: Value, step: int, kind: Type) -> Value:
        if kind is PTR:
            return self.moved(base, [self.multiples(I64, step)])
        return self.combine("add", self.splat(self.cast("trunc", base, kind)), self.multiples(kind, step))

    def intrinsic(self, name: str, result: Type, overloads: Sequence[Type], *arguments: Value) -> Value:
        return self.call(".".join(["llvm", name, *map(mangled, overloads)]), result, *arguments)

    # Masks

    def bits(self, mask: Value) -> Value:
        return self.op("bitcast", Int(self.width), mask)

    def any(self, mask: Value) -> Value:
        return self.compare("ne", self.bits(mask), zero(Int(self.width)))

    def all(self, mask: Value) -> Value:
        return self.compare("eq", self.bits(mask), integer(Int(self.width), -1))

    def among(self, mask: Value, holds: Value) -> Value:
        """An idle lane's condition may be poison."""
        return self.combine("and", mask, self.op("freeze", self.mask_type, holds))

    def without(self, mask: Value, others: Value) -> Value:
        return self.combine("and", mask, self.combine("xor", others, self.everyone))

    def count_bits(self, name: str, bits: Value) -> Value:
        """`name` is ctpop, or for bits that are not all zero ctlz or cttz."""
        flags = [] if name == "ctpop" else [TRUE]
        count = self.intrinsic(name, bits.type, [bits.type], bits, *flags)
        return self.cast("zext" if self.width < 32 else "trunc", count, I32)

    # Variables and jumps

    def variable(self, kind: Type) -> Variable:
        self.blocks[0].ops.insert(0, slot := Slot(kind, _LINE))
        return Variable(slot, kind)

    def item(self, row: Variable, index: Value) -> Variable:
        assert isinstance(row.type, Row | Vector)
        return Variable(self.offset(row.address, index, row.type.element), row.type.element)

    def get(self, variable: Variable) -> Value:
        return self.load(variable.type, variable.address, 1)

    def set(self, variable: Variable, value: Value) -> None:
        self.store(value, variable.address, 1)

    def new_block(self) -> Block:
        self.blocks.append(block := Block())
        return block

    def jump(self, target: Block) -> None:
        self.append(Jump("jump", [target]))

    def go_on_if(self, condition: Value, otherwise: Block) -> None:
        self.append(Jump("branch", [then := self.new_block(), otherwise], [condition]))
        self.block = then

    def either(self, condition: Value, usual: Callable[[], Value], rare: Callable[[], Value]) -> Value:
        """Only one of the two runs. They may be stores, which have no value."""
        other, after = self.new_block(), self.new_block()
        self.go_on_if(self.call("llvm.expect.i1", I1, condition, TRUE), other)
        value = usual()
        result = None if value.type is VOID else self.variable(value.type)
        if result:
            self.set(result, value)
        self.jump(after)
        self.block = other
        value = rare()
        if result:
            self.set(result, value)
        self.jump(after)
        self.block = after
        return self.get(result) if result else value

    @contextlib.contextmanager
    def each_lane(self, mask: Value) -> Iterator[Value]:
        """A loop over the active lanes in order. There is at least one."""
        left, head, after = self.variable(Int(self.width)), self.new_block(), self.new_block()
        self.set(left, self.bits(mask))
        self.jump(head)
        self.block = head
        bits = self.get(left)
        yield self.count_bits("cttz", bits)
        rest = self.combine("and", bits, self.combine("sub", bits, integer(bits.type, 1)))
        self.set(left, rest)
        self.append(Jump("branch", [head, after], [self.compare("ne", rest, zero(rest.type))]))
        self.block = after
