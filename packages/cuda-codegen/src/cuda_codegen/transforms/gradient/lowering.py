"""From a tree back to the structured level."""

from collections.abc import Sequence

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import copy_blocks
from cuda_codegen.ir.ops import Access, Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.types import I32, I64, VOID, Float, Int, Pointer, Type, View, size_of
from cuda_codegen.ir.values import TRUE, Value, integer
from cuda_codegen.transforms.gradient.tree import Branch, GridBarrier, Loop, Shuffle, prune


def word_count(kind: Type) -> int:
    return 2 if size_of(kind) == 8 else 1


def to_words(builder: Builder, value: Value) -> list[Value]:
    """A number or an address as one i32 or two."""
    kind = value.type
    if isinstance(kind, Float):
        value = builder.cast("bitcast", value, Int(kind.bits))
    elif isinstance(kind, Pointer):
        value = builder.cast("ptrtoint", value, I64)
    if value.type is not I64:
        return [builder.cast("zext", value, I32)]
    high = builder.arithmetic("lshr", value, integer(I64, 32))
    return [builder.cast("trunc", half, I32) for half in (value, high)]


def from_words(builder: Builder, words: Sequence[Value], kind: Type) -> Value:
    value = words[0]
    if len(words) == 2:
        low, high = (builder.cast("zext", word, I64) for word in words)
        value = builder.arithmetic("or", low, builder.arithmetic("shl", high, integer(I64, 32)))
    if isinstance(kind, Int):
        return builder.cast("trunc", value, kind)
    return builder.cast("bitcast" if isinstance(kind, Float) else "inttoptr", value, kind)


def _item_at(address: Value, kind: Type) -> list[Value] | None:
    """The view and the positions, if this is the address of a whole item."""
    match address:
        case Op("item_address", [Op(type=View() as view), *positions]):
            return address.operands if len(positions) == view.ndim and view.element is kind else None
    return None


class _Lowering:
    def __init__(self) -> None:
        self.builder = Builder()
        self._new: dict[Value, Value] = {}

    def _values(self, values: Sequence[Value]) -> list[Value]:
        return [self._new.get(value, value) for value in values]

    def block(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, Branch):
                self._branch(op)
            elif isinstance(op, Loop):
                self._loop(op)
            elif isinstance(op, GridBarrier):
                self.builder.block.ops += copy_blocks([op.code_of_it], {})[0].ops
            elif op.code != "phi":
                self._new[op] = self._plain(op, self._values(op.operands))

    def _plain(self, op: Op, operands: list[Value]) -> Value:
        builder = self.builder
        if isinstance(op, Shuffle):
            mask, value, lane = operands
            name = f"warp_shuffle_{op.mode}"
            words = [builder.primitive(name, I32, mask, word, lane) for word in to_words(builder, value)]
            return from_words(builder, words, op.type)
        if isinstance(op, Access) and op.code == "load" and (item := _item_at(operands[0], op.type)):
            return builder.append(Op("load_item", op.type, item))
        if op.code == "store" and (item := _item_at(operands[1], operands[0].type)):
            return builder.append(Op("store_item", VOID, [*item, operands[0]]))
        return builder.append(op.copy(operands).at(None))

    def _branch(self, branch: Branch) -> None:
        def arm(side: int) -> list[Value]:
            self.block(branch.regions[side])
            return self._values([join.operands[side] for join in branch.joins])

        (condition,) = self._values(branch.operands)
        results = self.builder.choose(condition, lambda: arm(0), lambda: arm(1))
        self._new.update(zip(branch.joins, results, strict=True))

    def _loop(self, loop: Loop) -> None:
        builder, holder = self.builder, self.builder.block
        new = Construct(loop.code, 3 if loop.operands else 1, self._values(loop.operands), loop.type)
        new.signed = loop.signed
        self._new[loop] = builder.append(new)
        firsts = self._values([carried.operands[0] for carried in loop.carried])
        heads = [Phi(first.type, [first], [holder]) for first in firsts]
        results = [Phi(head.type) for head in heads]
        new.regions[0].ops += heads
        self._new.update(zip(loop.carried, heads, strict=True))

        def leave(phis: Sequence[Phi], values: Sequence[Value], way: Exit) -> None:
            for phi, value in zip(phis, values, strict=True):
                phi.add(value, builder.block)
            builder.append(way)

        with builder.inside(new.body):
            self.block(loop.body)
            goes_on, *nexts = self._values([loop.goes_on, *(each.operands[1] for each in loop.carried)])
            if goes_on is not TRUE:
                with builder.when(builder.arithmetic("xor", goes_on, TRUE)):
                    leave(results, nexts, Exit("break", new))
            leave(heads, nexts, Exit("continue", new))
        if loop.operands:
            with builder.inside(new.regions[2]):
                leave(results, heads, Exit("break", new))
        holder.ops += results
        self._new.update(zip((carried.final for carried in loop.carried), results, strict=True))


def lowered(root: Block) -> Block:
    """The body of a kernel."""
    prune(root)
    lowering = _Lowering()
    lowering.block(root)
    lowering.builder.append(Op("return", VOID))
    return lowering.builder.block
