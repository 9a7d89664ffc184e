"""Turns what forms.py adds into ordinary operations, and neighbouring accesses into wide ones.

    %a = load linear(x + 16 * g)
    %b = load linear(x + 16 * g + 4)      ->     %v = <4 x float> load(align 16) ...
    ...                                          %a = extractelement %v, 0 ...

widen.py chooses the groups.
"""

import itertools
import math
from collections.abc import Sequence

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Memory, Module, walk
from cuda_codegen.ir.ops import Block, Call, Callee, Code, Op, Phi
from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.ir.types import I32, I64, PTR, Int, Type, Vector, aligned, size_of
from cuda_codegen.ir.values import FALSE, TRUE, Parameter, Value, integer, is_undefined, undefined, zero
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.transforms.schedules.forms import Linear, Obstacle, Root, Touch, item_type, place_of
from cuda_codegen.transforms.schedules.writing.widen import Wide, wide_accesses

_NEAR = 2**30  # bytes, for a constant that stands apart from the rest of an offset
_NEAR_IN_SMALL_ARRAYS = 2**20


class _Lowering:
    def __init__(self, module: Module, body: Block) -> None:
        self._builder = Builder()
        self.start = Builder()  # gives the arrays' addresses
        self.memory: dict[str, Memory] = {}
        self._tables = module.memory
        self._shared = Memory(space="shared", bytes=0, alignment=1)
        self._shared_start: Value | None = None
        self.same: dict[Value, Value] = {}
        self._available: dict[tuple[object, ...], Value] = {}
        values = itertools.chain(module.entry.parameters, walk(body))
        self._order: dict[Value, int] = {value: number for number, value in enumerate(values)}

    def block(self, block: Block) -> None:
        builder, size = self._builder, len(self._available)
        ops = [op for op in block.ops if not (isinstance(op, Touch) and op.guard is FALSE)]
        block.ops = []
        wide = wide_accesses(ops)
        with builder.inside(block):
            for op in ops:
                builder.location = op.location
                if isinstance(op, Linear):
                    if not op.root:
                        self.same[op] = self._sum(op.form, op.type)
                elif isinstance(op, Touch):
                    if op is wide[op].written_at:
                        self._access(wide[op])
                elif isinstance(op, Phi):
                    op.operands = [_for_phi(op, each) for each in op.operands]
                    block.ops.append(op)
                else:
                    op.operands = [self._pointer(each) if _is_place(each) else each for each in op.operands]
                    block.ops.append(op)
                    for region in op.regions:
                        self.block(region)
        while len(self._available) > size:
            self._available.popitem()

    def _new(self, value: Value) -> Value:
        return self.same.get(value, value)

    def _once(self, code: Code, a: Value, b: Value) -> Value:
        if (code, a, b) not in self._available:
            self._available[code, a, b] = self._builder.arithmetic(code, a, b)
        return self._available[code, a, b]

    def _sum(self, form: Affine, kind: Type) -> Value:
        """The oldest terms come first, so that what a loop leaves alone can be computed ahead of it."""
        total: Value = zero(kind)
        for atom, factor in sorted(form.terms, key=lambda term: self._order[term[0]]):
            value = self._new(atom)
            assert isinstance(value.type, Int) and isinstance(kind, Int)
            if (value, kind) not in self._available:
                code: Code = "sext" if value.type.bits < kind.bits else "trunc"
                self._available[value, kind] = self._builder.cast(code, value, kind)
            term = self._once("mul", self._available[value, kind], integer(kind, abs(factor)))
            total = self._once("add" if factor > 0 else "sub", total, term)
        return self._once("add", total, integer(kind, form.constant))

    def _start_of(self, root: Root) -> Value:
        if root not in self.same:
            if isinstance(root.source, Parameter):
                self.same[root] = root.source
            elif isinstance(root.source, Op):
                self.same[root] = self.start.append(root.source.copy(()))
            elif root.space == "constant":
                self.same[root] = self._declared(self._tables[root.name])
            else:  # one array for all, so that one register can address them
                self._shared_start = self._shared_start or self._declared(self._shared)
                offset = aligned(self._shared["bytes"], root.alignment)
                self._shared["bytes"] = offset + len(root.bytes or ())
                self._shared["alignment"] = max(self._shared["alignment"], root.alignment)
                self.same[root] = self.start.offset(self._shared_start, integer(I64, offset))
        return self.same[root]

    def _declared(self, array: Memory) -> Value:
        name = f"{MEMORY_PREFIX}{len(self.memory)}"
        self.memory[name] = array
        return self.start.append(Call(Callee(name, PTR, (), True)))

    def _moved(self, pointer: Value, offset: Affine) -> Value:
        if offset == Affine():
            return pointer
        if (pointer, offset) not in self._available:
            unit = _unit(offset)
            count = self._sum(offset.multiples_of(unit) + offset.constant // unit, I64)
            moved = self._available[pointer, offset] = self._builder.offset(pointer, count, Int(8 * unit))
            assert isinstance(moved, Op)
            moved.in_range = False  # a part of an offset may lead outside the array
        return self._available[pointer, offset]

    def _address(self, root: Root, offset: Affine) -> Value:
        """Neighbours share all but a constant, which the instruction holds."""
        near = _NEAR if root.space == "argument" else _NEAR_IN_SMALL_ARRAYS
        # Offsets into an array of up to 2**31 units are computed in 32 bits, and a part must fit them too.
        limit, constant = 2**31 * _unit(Affine(offset.terms)), abs(offset.constant)
        if root.bytes is None or constant >= near or len(root.bytes) <= limit <= len(root.bytes) + constant:
            return self._moved(self._start_of(root), offset)
        shared = self._moved(self._start_of(root), Affine(offset.terms))
        return self._moved(shared, Affine(constant=offset.constant))

    def _pointer(self, place: Value) -> Value:
        return self._address(*place_of(place))

    def _access(self, wide: Wide) -> None:
        builder, first = self._builder, wide.members[0][1]
        item, guard = item_type(first), self._new(first.guard)
        address = self._address(wide.root, wide.offset)
        if len(wide.members) == 1:
            kind = item
        else:
            word = item if size_of(item) >= 4 else Int(8 * min(4, wide.size))
            kind = Vector(word, wide.size // size_of(word)) if wide.size > size_of(word) else word
        alignment = first.alignment if kind is item else wide.size
        if first.code == "store":
            value = self._packed([self._new(touch.operands[2]) for _, touch in wide.members], kind)
            if guard is TRUE:
                builder.store(value, address, alignment)
            else:
                with builder.when(guard):
                    builder.store(value, address, alignment)
            return
        (value,) = builder.choose(
            guard, lambda: [builder.load(kind, address, alignment)], lambda: [zero(kind)]
        )
        for position, touch in wide.members:
            self.same[touch] = self._unpacked(value, position, item)

    def _unpacked(self, value: Value, position: int, item: Type) -> Value:
        builder = self._builder
        if isinstance(value.type, Vector) and value.type is not item:
            number, position = divmod(position, size_of(value.type.element))
            value = builder.append(Op("extractelement", value.type.element, [value, integer(I32, number)]))
        if value.type is item:
            return value
        return builder.cast(
            "trunc", builder.arithmetic("lshr", value, integer(value.type, 8 * position)), item
        )

    def _packed(self, items: Sequence[Value], kind: Type) -> Value:
        builder = self._builder
        if len(items) == 1:
            return items[0]
        if isinstance(kind, Vector):
            whole: Value = undefined(kind)
            each = len(items) // kind.count
            for number in range(kind.count):
                word = self._packed(items[number * each : (number + 1) * each], kind.element)
                whole = builder.append(Op("insertelement", kind, [whole, word, integer(I32, number)]))
            return whole
        word = zero(kind)
        for number, item in enumerate(items):
            shift = integer(kind, 8 * number * size_of(item.type))
            word = builder.arithmetic(
                "or", word, builder.arithmetic("shl", builder.cast("zext", item, kind), shift)
            )
        return word


def _unit(offset: Affine) -> int:
    return math.gcd(8, offset.common_factor, offset.constant)


def _is_place(value: Value) -> bool:
    return isinstance(value, Root) or (isinstance(value, Linear) and value.root is not None)


def _for_phi(phi: Phi, value: Value) -> Value:
    """A masked lane goes on past the branch that would have kept it from an undefined value."""
    if _is_place(value):
        raise Obstacle("the array that it uses is chosen at run time", phi)
    return zero(value.type) if is_undefined(value) else value


def lower_into(module: Module, body: Block) -> None:
    """Makes the body that of the module's entry point."""
    lowering = _Lowering(module, body)
    lowering.block(body)
    body.ops[:0] = lowering.start.block.ops
    module.entry.blocks, module.memory = [body], lowering.memory
    module.entry.substitute(lowering.same)
    remove_dead_code(module.entry)
