"""How the real threads of a block combine their values."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.ops import Call, Callee, Code, primitive
from cuda_codegen.ir.types import I32, I64, Float, Int, Type, size_of
from cuda_codegen.ir.values import ALL_LANES, WARP, Value, integer, real
from cuda_codegen.transforms.schedules.forms import VECTOR_BYTES, Obstacle, Root, form_of
from cuda_codegen.transforms.schedules.writing.writer import Writer

Join = Callable[[Values, Values], Values]
_FLOAT_IDENTITIES = {"add": -0.0, "min": math.inf, "max": -math.inf}  # for any other, NaN
_REPLACES = {"max": "olt", "min": "ogt", "nanmax": "ult", "nanmin": "ugt"}


class Operator(NamedTuple):
    """An atomic's operation, or "fmin" or "fmax"."""

    name: str
    type: Type
    signed: bool = True

    @property
    def identity(self) -> Value:
        if isinstance(self.type, Float):
            return real(self.type, _FLOAT_IDENTITIES.get(self.name, math.nan))
        assert isinstance(self.type, Int)
        least, most = self.type.limits if self.signed else (0, -1)
        return integer(self.type, {"and": -1, "min": most, "max": least}.get(self.name, 0))

    def apply(self, writer: Writer, old: Value, new: Value) -> Value:
        name, kind = self.name, self.type
        if old is self.identity and name not in _REPLACES:
            return new
        if name in ("fmin", "fmax"):
            symbol = f"__nv_{name}{'f' if size_of(kind) == 4 else ''}"
            return writer.add(Call(Callee(symbol, kind, (kind, kind), True), (old, new)))
        if name not in _REPLACES:
            code: Code = "fadd" if isinstance(kind, Float) else name  # type: ignore[assignment]
            return writer.arithmetic(code, old, new)
        predicate = _REPLACES[name]
        if isinstance(kind, Int):
            predicate = ("s" if self.signed else "u") + predicate[1:]
        replaces = writer.compare(predicate, old, new)
        if name.startswith("nan"):
            replaces = writer.both(replaces, writer.compare("ord", new, new))
        return writer.select(replaces, new, old)

    def fold(self, writer: Writer, values: Sequence[Value]) -> Value:
        return functools.reduce(functools.partial(self.apply, writer), values, self.identity)


def shared_array(name: str, size: int) -> Root:
    return Root(name, "shared", True, VECTOR_BYTES, range(size))


class Team:
    """The threads of a real block, of which all must reach each of these calls."""

    def __init__(self, writer: Writer, size: int) -> None:
        self.writer, self.size = writer, size
        self.thread = writer.register("tid_x", size)
        self.warp, self.lane = writer.divided(self.thread, WARP)

    def _in_warp(self, name: str, *arguments: Value) -> Value:
        if self.size % WARP:
            raise Obstacle(f"its block must have whole warps, not {self.size} threads")
        callee = primitive(f"warp_{name}", I32, I32, *[each.type for each in arguments])
        return self.writer.act(Call(callee, [ALL_LANES, *arguments]))

    def votes(self, condition: Value) -> Value:
        return self._in_warp("ballot", condition)

    def shuffled(self, mode: str, value: Value, operand: int) -> Value:
        writer, whole = self.writer, Int(8 * size_of(value.type))
        bits = writer.cast("bitcast", value, whole)
        if whole.bits <= 32:
            moved = self._in_warp(f"shuffle_{mode}", writer.cast("zext", bits, I32), integer(I32, operand))
            return writer.cast("bitcast", writer.cast("trunc", moved, whole), value.type)
        halves = bits, writer.arithmetic("lshr", bits, integer(I64, 32))
        low, high = (
            writer.cast("zext", self.shuffled(mode, writer.cast("trunc", half, I32), operand), I64)
            for half in halves
        )
        joined = writer.arithmetic("or", low, writer.arithmetic("shl", high, integer(I64, 32)))
        return writer.cast("bitcast", joined, value.type)

    def _joined_in_warp(self, join: Join, values: Values, stride: int) -> Values:
        while stride < WARP:
            values = join(values, [self.shuffled("xor", value, stride) for value in values])
            stride *= 2
        return values

    def joined_in_block(self, join: Join, values: Values, stride: int) -> Values:
        """Of the threads that are a multiple of `stride` apart. Each of them gets the result."""
        writer, warps = self.writer, self.size // WARP
        values = self._joined_in_warp(join, values, stride)
        if warps == 1:
            return values
        boards = [
            shared_array("the warps' results", warps * stride * size_of(value.type)) for value in values
        ]
        start = writer.divided(self.thread, stride)[1] * warps
        for value, board in zip(values, boards, strict=True):
            writer.write_item(value, board, start + self.warp, writer.is_below(self.lane, stride))
        writer.barrier()
        found: list[Values] = [
            [
                writer.read_item(value.type, board, start + warp)
                for value, board in zip(values, boards, strict=True)
            ]
            for warp in range(warps)
        ]
        writer.barrier()
        return functools.reduce(join, found)

    def over_warp(self, operator: Operator, value: Value) -> Value:
        return self._joined_in_warp(self._join_by(operator), [value], 1)[0]

    def over_block(self, operator: Operator, value: Value, stride: int = 1) -> Value:
        return self.joined_in_block(self._join_by(operator), [value], stride)[0]

    def _join_by(self, operator: Operator) -> Join:
        return lambda first, second: [operator.apply(self.writer, first[0], second[0])]

    def sums_in_warp(self, amount: Value) -> tuple[Value, Value]:
        """Of the lanes ahead of this one, and of all."""
        writer, running, distance = self.writer, amount, 1
        while distance < WARP:
            more = writer.arithmetic("add", running, self.shuffled("up", running, distance))
            running = writer.select(writer.is_below(self.lane, distance), running, more)
            distance *= 2
        return writer.arithmetic("sub", running, amount), self.shuffled("idx", running, WARP - 1)

    def counts_in_warp(self, condition: Value, kind: Type) -> tuple[Value, Value]:
        """The same, for an amount of 1 where the condition holds."""
        writer, votes = self.writer, self.votes(condition)
        own = writer.arithmetic("shl", integer(I32, 1), writer.linear(self.lane, I32))
        ahead = writer.arithmetic("and", votes, writer.linear(form_of(own) - 1, I32))
        before, total = (
            writer.cast("zext", writer.add(Call(Callee("llvm.ctpop.i32", I32, (I32,), True), [bits])), kind)
            for bits in (ahead, votes)
        )
        return before, total
