"""From the structured level to the flat one: regions become blocks, and items become addresses.

    %i = i64 for i64 0, %n, i64 1 {           head:  %i = i64 phi(entry, body) i64 0, %next
    head:                                            %c = i1 icmp(slt) %i, %n
    body:                              ->            branch(body, done) %c
      %v = float load_item %a, %i             body:  %p = ptr getelementptr(float, in_range) %a.data, %i
      continue(%i)                                   %v = float load(align 4) %p
    done: ... }                                      %next = i64 add %i, i64 1
                                                     jump(head)

What Numba compiled is flat already, and takes the place of its calls here.
"""

from collections import defaultdict
from collections.abc import Sequence

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, Module, copy_blocks
from cuda_codegen.ir.ops import Block, Call, Construct, Exit, Jump, Op, Phi
from cuda_codegen.ir.types import I8, I64, VOID, Struct, View
from cuda_codegen.ir.values import IntConstant, Value, integer

_Edges = dict[Block, Block]  # for each structured source of a join, the flat block that it ended in


def item_address(builder: Builder, view: Op, positions: Sequence[Value]) -> Value:
    kind = view.type
    assert isinstance(kind, View)
    data, *sizes = view.operands
    extents, strides = sizes[: kind.ndim], sizes[kind.ndim :]
    offset: Value = integer(I64, 0)
    if kind.layout == "A":
        for position, stride in zip(positions, strides, strict=False):
            distance = builder.arithmetic("mul", position, stride, in_range=True)
            offset = builder.arithmetic("add", offset, distance, in_range=True)
        return builder.offset(data, offset, I8)
    axes = range(kind.ndim)
    for axis in reversed(axes) if kind.layout == "F" else axes:
        offset = builder.arithmetic("mul", offset, extents[axis], in_range=True)
        if axis < len(positions):
            offset = builder.arithmetic("add", offset, positions[axis], in_range=True)
    return builder.offset(data, offset, kind.element)


class _Flattener:
    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._function = module, function
        self._builder = Builder()
        self._blocks = [self._builder.block]
        self._slots: list[Op] = []
        self._same: dict[Value, Value] = {}
        self._breaks: dict[Construct, _Edges] = defaultdict(dict)
        self._continues: dict[Construct, _Edges] = defaultdict(dict)

    def run(self) -> None:
        function = self._function
        self._region(function.blocks[0], function.blocks[0].ops)
        self._blocks[0].ops[:0] = self._slots
        function.blocks, function.structured = self._blocks, False
        function.substitute(self._same)

    def _start(self, block: Block | None = None) -> Block:
        self._builder.block = block or Block()
        self._blocks.append(self._builder.block)
        return self._builder.block

    def _join(self, edges: _Edges) -> None:
        """Goes on in a block that these all jump to."""
        joined = Block()
        for end in edges.values():
            end.ops.append(Jump("jump", [joined]).at(self._builder.location))
        self._start(joined)

    def _region(self, region: Block, ops: Sequence[Op]) -> None:
        builder = self._builder
        edges: _Edges = {}
        for op in ops:
            builder.location = op.location
            if self._same:
                op.operands = [self._same.get(operand, operand) for operand in op.operands]
            if isinstance(op, Construct):
                self._construct(op, region)
                edges = self._breaks.pop(op, {})
                self._join(edges)
            elif isinstance(op, Phi):
                op.sources = [edges[source] for source in op.sources]
                builder.append(op)
            elif isinstance(op, Exit):
                exits = self._breaks if op.code == "break" else self._continues
                exits[op.construct][region] = builder.block
            else:
                self._plain(op)

    def _plain(self, op: Op) -> None:
        builder = self._builder
        match op:
            case Op("view"):
                pass
            case Op("alloca"):
                self._slots.append(op)
            case Op("item_address", [Op(type=View()) as view, *positions]):
                self._same[op] = item_address(builder, view, positions)
            case Op("load_item", [Op(type=View() as kind) as view, *positions]):
                self._same[op] = builder.load(op.type, item_address(builder, view, positions), kind.alignment)
            case Op("store_item", [Op(type=View() as kind) as view, *positions, value]):
                builder.store(value, item_address(builder, view, positions), kind.alignment)
            case Op("return", results) if isinstance(self._function.result, Struct):
                builder.give(self._function.result, results)
            case Call() if op.callee.name in self._module.compiled_by_numba:
                self._splice(op)
            case _:
                builder.block.ops.append(op)

    def _splice(self, call: Call) -> None:
        callee = self._module.functions[call.callee.name]
        after = Block()
        result = Phi(call.type)
        body = copy_blocks(callee.blocks, dict(zip(callee.parameters, call.operands, strict=True)))
        self._builder.append(Jump("jump", body[:1]))
        for block in body:
            self._slots += [op for op in block.ops if op.code == "alloca"]
            block.ops = [op.at(call.location) for op in block.ops if op.code != "alloca"]
            if block.ops[-1].code == "return":
                for value in block.ops[-1].operands:
                    result.add(value, block)
                block.ops[-1] = Jump("jump", [after]).at(call.location)
        self._blocks += body
        self._start(after)
        if call.type is not VOID:
            self._same[call] = self._builder.append(result)

    def _construct(self, op: Construct, holder: Block) -> None:
        if op.code == "scope":
            self._region(op.regions[0], op.regions[0].ops)
        elif op.code == "if":
            arms = self._builder.append(Jump("branch", [Block(), Block()], op.operands)).targets
            for arm, region in zip(arms, op.regions, strict=True):
                self._start(arm)
                self._region(region, region.ops)
        else:
            self._loop(op, holder)
        self._builder.location = op.location

    def _loop(self, loop: Construct, holder: Block) -> None:
        builder, before = self._builder, self._builder.block
        carried = loop.regions[0].phis
        self._join({holder: before})
        head = builder.block
        head.ops += carried
        if loop.code == "while":
            self._region(loop.regions[0], loop.regions[0].ops[len(carried) :])
            self._close(loop, head, carried, {holder: before})
            return
        (start, stop, step), (_, body, done) = loop.operands, loop.regions
        counter = self._same[loop] = builder.append(Phi(loop.type, [start], [before]))
        goes_on = self._is_short_of(counter, stop, step, loop.signed)
        arms = builder.append(Jump("branch", [Block(), Block()], [goes_on])).targets
        self._start(arms[0])
        self._region(body, body.ops)
        if tail := self._close(loop, head, carried, {holder: before}):
            jump = tail.ops.pop()
            counter.add(self._advanced(counter, step, loop.signed), tail)
            tail.ops.append(jump)
        self._start(arms[1])
        self._region(done, done.ops)

    def _close(self, loop: Construct, head: Block, carried: Sequence[Phi], entry: _Edges) -> Block | None:
        """Gives the loop one tail, which every `continue` leads to. Returns it, if there is any."""
        builder, edges = self._builder, self._continues.pop(loop, {})
        builder.location = loop.location
        ((holder, before),) = entry.items()
        if edges:
            self._join(edges)
        for phi in carried:
            first = phi.remove(holder)
            again = Phi(phi.type, phi.operands, [edges[source] for source in phi.sources])
            phi.operands, phi.sources = [first], [before]
            if edges:
                phi.add(builder.append(again), builder.block)
        if not edges:
            return None
        builder.append(Jump("jump", [head])).keep_rolled = loop.keep_rolled
        return builder.block

    def _is_short_of(self, counter: Value, stop: Value, step: Value, signed: bool) -> Value:
        builder = self._builder
        if not signed:
            return builder.compare("ult", counter, stop)
        if isinstance(step, IntConstant):
            return builder.compare("slt" if step.value > 0 else "sgt", counter, stop)
        below = builder.compare("slt", counter, stop)
        above = builder.compare("sgt", counter, stop)
        return builder.select(builder.compare("sgt", step, integer(step.type, 0)), below, above)

    def _advanced(self, counter: Value, step: Value, signed: bool) -> Value:
        if isinstance(step, IntConstant) and (step.value == 1 or (signed and step.value == -1)):
            return self._builder.arithmetic("add", counter, step)  # which cannot pass the stop
        return self._builder.primitive(
            f"advance_{'s' if signed else 'u'}_{step.type}", step.type, counter, step
        )


def flatten(module: Module) -> None:
    for function in module.functions.values():
        if function.structured:
            _Flattener(module, function).run()
    for name in module.compiled_by_numba:
        del module.functions[name]
    module.compiled_by_numba = set()
