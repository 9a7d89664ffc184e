"""From the structured level to a tree. What follows a `break`, `continue` or `return` goes under a branch.

    while { if %c { break }; A; continue }     ->     loop { if %c { } else { A }; goes on unless %c }

Every access becomes a `load` or a `store` of one number.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.ir.module import Module
from cuda_codegen.ir.nesting import Nesting
from cuda_codegen.ir.ops import Access, Block, Call, Construct, Exit, Member, Op, Phi, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I1, I32, I64, PTR, Int, Struct, Type, View, aligned, alignment_of, size_of
from cuda_codegen.ir.values import FALSE, TRUE, Constant, Value, integer, undefined, zero
from cuda_codegen.support.recursion import allow_frames
from cuda_codegen.transforms.gradient.reading import idioms
from cuda_codegen.transforms.gradient.tree import Carried, GridBarrier, Tree, prune
from cuda_codegen.transforms.gradient.writer import Writer

# How control leaves: "break" or "continue" and which construct, or "return".
Way = tuple[str, Construct | None]
Ways = set[Way]
_RETURN: Way = ("return", None)
_WAY = "way"  # the variable that holds the number of the way that was taken
_FRAMES_PER_CONSTRUCT = 12


class Lifted(NamedTuple):
    tree: Tree
    marks: Mapping[Op, Value]  # in checked code, the site of each operation that a report can name
    polls: bool  # whether a fence or a volatile load suggests that threads wait for one another


class _Lifter:
    def __init__(self, body: Block, given: Mapping[Value, Value]) -> None:
        self.writer = Writer()
        self.marks: dict[Op, Value] = {}
        self.polls = False
        self._given = given
        self._mark: Value | None = None
        self._slots: dict[Op, Op] = {}
        self._apart: set[Value] = set()  # the structs that have a variable for each member
        self._numbers: dict[Way, int] = {}
        self._nesting = Nesting(body)
        self._sequels: dict[Construct, Callable[[], Ways]] = {}
        allow_frames(_FRAMES_PER_CONSTRUCT * sum(bool(op.regions) for op in self._nesting.ops) + 1000)
        self._ops(body, 0)
        self.writer.block.ops[:0] = self._slots.values()

    # Values

    def _value(self, value: Value) -> Value:
        if value in self._given:
            return self._given[value]
        if not isinstance(value, Op):
            return value
        if value.code == "view":  # which no join can hold
            return self.writer.again(value, self._values(value.operands))
        if isinstance(value, Slot):
            return self._slots.setdefault(value, value.copy(value.operands))
        if value in self._apart and isinstance(value.type, Struct):
            whole: Value = undefined(value.type)
            for index in range(len(value.type.members)):
                member = self._member(value, index)
                whole = self.writer.append(Member("insertvalue", value.type, [whole, member], [index]))
            return whole
        return self.writer.latest(value, value.type)

    def _values(self, values: Sequence[Value]) -> list[Value]:
        return [self._value(value) for value in values]

    def _member(self, whole: Value, index: int) -> Value:
        """Structs, such as complex numbers, are taken apart."""
        assert isinstance(whole.type, Struct)
        if whole in self._apart:
            return self.writer.latest((whole, index), whole.type.members[index])
        if isinstance(whole, Constant):
            return zero(whole.type.members[index])
        return self.writer.member(self._value(whole), index)

    def _variables(self, op: Op) -> list[Hashable]:
        """Those that hold what a phi or a select gives."""
        if not isinstance(op.type, Struct):
            return [op]
        self._apart.add(op)
        return [(op, index) for index in range(len(op.type.members))]

    def _parts(self, value: Value) -> list[Value]:
        """One for each such variable."""
        if not isinstance(value.type, Struct):
            return [self._value(value)]
        return [self._member(value, index) for index in range(len(value.type.members))]

    def _arriving(self, phis: Sequence[Phi], block: Block) -> dict[Hashable, Value]:
        """What the variables of these phis get from a block."""
        pairs = (zip(self._variables(phi), self._parts(phi.value_from(block)), strict=True) for phi in phis)
        return dict(itertools.chain.from_iterable(pairs))

    # Control

    def _number(self, way: Way) -> Value:
        return integer(I32, self._numbers.setdefault(way, len(self._numbers)))

    def _leave(self, way: Way) -> Ways:
        self.writer.write(_WAY, self._number(way))
        return {way}

    def _after(self, way: Way, ways: Ways, sequel: Callable[[], Ways]) -> Ways:
        """Runs the sequel if, of these ways, that one was taken."""
        if way not in ways:
            return ways
        writer, found = self.writer, ways - {way}
        is_taken = writer.compare("eq", writer.latest(_WAY, I32), self._number(way)) if found else TRUE
        writer.branch(is_taken, lambda: found.update(sequel()))
        return found

    def _ops(self, block: Block, start: int) -> Ways:
        for position, op in enumerate(block.ops[start:], start + 1):
            self.writer.location = op.location
            if isinstance(op, Exit):
                return self._exit(op, block)
            if not isinstance(op, Construct):
                self._plain(op)
            elif idioms.is_grid_barrier(op):
                self._append(GridBarrier(idioms.grid_barrier_of(op)))
            elif not idioms.reports_exception(op):
                return self._construct(op, block, position)
        return self._leave(_RETURN)

    def _construct(self, op: Construct, block: Block, following: int) -> Ways:
        def sequel() -> Ways:
            return self._ops(block, following)

        # With one way to it, what follows can stand there, and needs no test.
        if op in self._nesting.with_one_break:
            self._sequels[op] = sequel
        ways: Ways = set()
        if op.code == "scope":
            ways = self._ops(op.regions[0], 0)
        elif op.code == "if":
            then, otherwise = op.regions
            self.writer.branch(
                self._value(op.operands[0]),
                lambda: ways.update(self._ops(then, 0)),
                lambda: ways.update(self._ops(otherwise, 0)),
            )
        else:
            ways = self._loop(op, block)
        return self._after(("break", op), ways, sequel)

    def _exit(self, op: Exit, block: Block) -> Ways:
        writer, construct = self.writer, op.construct
        phis = self._nesting.results[construct] if op.code == "break" else construct.regions[0].phis
        for name, value in self._arriving(phis, block).items():
            writer.write(name if op.code == "break" else ("carried", name), value)
        if op.code == "continue":
            writer.write(("goes on", construct), TRUE)
        elif construct in self._sequels:
            return self._sequels[construct]()
        return self._leave((op.code, construct))

    def _loop(self, op: Construct, holder: Block) -> Ways:
        writer, phis, again = self.writer, op.regions[0].phis, ("continue", op)
        ways = self._leave(again)
        starts = self._arriving(phis, holder)
        for name, start in starts.items():
            writer.write(("carried", name), start)
        writer.write(("turns", op), integer(I64, 0))
        turns: list[Carried] = []

        def turn(counter: Value) -> Value:
            for name, start in starts.items():
                writer.write(name, writer.read(("carried", name), start.type))
            before = writer.read(("turns", op), I64)
            assert isinstance(before, Carried)
            turns.append(before)
            writer.write(("turns", op), writer.arithmetic("add", before, integer(I64, 1)))
            if op.operands:
                writer.write(op, counter)
            writer.write(("goes on", op), FALSE)
            ways.update(self._ops(op.body, 0))
            return writer.latest(("goes on", op), I1)

        loop = writer.loop(self._values(op.operands), turn, op.signed)
        if loop.goes_on is not TRUE or not op.operands:
            (loop.turns,) = turns
        for name, start in starts.items():
            writer.write(name, writer.latest(("carried", name), start.type))
        if not op.operands:
            return ways - {again}
        return self._after(again, ways, lambda: self._ops(op.regions[2], 0))

    # Operations

    def _append(self, op: Op) -> Op:
        if self._mark:
            self.marks[op] = self._mark
        return self.writer.append(op)

    def _plain(self, op: Op) -> None:
        writer = self.writer
        match op:
            case Op("phi" | "view" | "alloca" | "return" | "unreachable"):
                pass
            case Op(primitive=("check", "at"), operands=[site]):
                self._mark = site
            case Op(effect=Effect.OUTPUT):
                pass
            case Op(primitive=("fence" | "sleep", *_)):
                self.polls = True
            case Call() if op.callee.name.startswith("llvm.lifetime"):
                pass
            case Member("extractvalue", [Value(type=Struct()) as whole], path=(index,)):
                writer.write(op, self._member(whole, index))
            case Member("insertvalue", [whole, member], type=Struct(members=kinds), path=(place,)):
                self._apart.add(op)
                for index in range(len(kinds)):
                    writer.write(
                        (op, index), self._value(member) if index == place else self._member(whole, index)
                    )
            case Op("select", [condition, chosen, other], type=Struct()):
                for name, first, second in zip(
                    self._variables(op), self._parts(chosen), self._parts(other), strict=True
                ):
                    writer.write(name, writer.select(self._value(condition), first, second))
            case Op("load_item", [Op(type=View(alignment=alignment)), *_]):
                self._load(op, self._item_address(op.operands), alignment)
            case Op("store_item", [Op(type=View(alignment=alignment)), *_]):
                self._store(op.operands[-1], self._item_address(op.operands[:-1]), alignment)
            case Access("load"):
                self.polls |= op.has_effect
                self._load(op, self._value(op.address), op.alignment)
            case Access("store"):
                self._store(op.operands[0], self._value(op.address), op.alignment)
            case Op(primitive=("hinted", *_)):
                self._hinted(op)
            case _:
                writer.write(op, self._general(op))

    def _general(self, op: Op) -> Value:
        found = idioms.rewritten(self.writer, op, self._values(op.operands))
        if isinstance(found, Op) and found.has_effect and self._mark:
            self.marks.setdefault(found, self._mark)
        return found

    def _item_address(self, operands: Sequence[Value]) -> Value:
        return self.writer.append(Op("item_address", PTR, self._values(operands)))

    def _places(self, kind: Struct, address: Value, alignment: int) -> Iterator[tuple[Type, Value, int]]:
        """The type, the address and the alignment of each member of a struct in memory."""
        offset = 0
        for member in kind.members:
            offset = aligned(offset, min(alignment_of(member), alignment_of(kind)))
            yield member, self.writer.offset(address, integer(I64, offset)), math.gcd(alignment, offset)
            offset += size_of(member)

    def _load(self, op: Op, address: Value, alignment: int) -> None:
        if not isinstance(op.type, Struct):
            self.writer.write(op, self._append(Access("load", op.type, [address], alignment)))
            return
        self._apart.add(op)
        for index, (kind, place, aligned_to) in enumerate(self._places(op.type, address, alignment)):
            self.writer.write((op, index), self._append(Access("load", kind, [place], aligned_to)))

    def _store(self, value: Value, address: Value, alignment: int) -> None:
        if not isinstance(value.type, Struct):
            self._append(idioms.store(self._value(value), address, alignment))
            return
        for index, (_, place, aligned_to) in enumerate(self._places(value.type, address, alignment)):
            self._append(idioms.store(self._member(value, index), place, aligned_to))

    def _hinted(self, op: Op) -> None:
        """The hint is dropped."""
        _, access, policy, bits = op.primitive
        writer, kind = self.writer, Int(int(bits))
        address, *stored = self._values(op.operands)
        if access == "st":
            self._append(idioms.store(writer.cast("trunc", stored[0], kind), address, size_of(kind)))
            return
        self.polls |= policy == "cv"
        loaded = self._append(Access("load", kind, [address], size_of(kind)))
        writer.write(op, writer.cast("zext", loaded, op.type))


def lift(module: Module, given: Mapping[Value, Value]) -> Lifted:
    """Of a module with one function. `given` has the values that are to take the place of some operations."""
    (body,) = module.entry.blocks
    lifter = _Lifter(body, given)
    return Lifted(prune(lifter.writer.block), lifter.marks, lifter.polls)
