"""Unrolls the short loops whose counters choose the items of small arrays, so that positions are constant.

    %k = i64 for i64 0, i64 2, i64 1 {           %0 = float load_item %v, i64 0
      %x = float load_item %v, %k         ->     %1 = float load_item %v, i64 1
      ...

The function is written anew, with constants folded on the way, so an inner loop whose bounds come from an
outer counter unrolls too. A choice between two small arrays becomes an `if`, which the next pass can read.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.module import Function, inside
from cuda_codegen.ir.nesting import Nesting
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi, TileOp
from cuda_codegen.ir.types import VOID, Int, View
from cuda_codegen.ir.values import FALSE, TRUE, IntConstant, Value, integer, undefined
from cuda_codegen.passes.fold import fold_constants
from cuda_codegen.passes.small.holders import ACCESSES, MOST_ITEMS_IN_REGISTERS, Holders, fits_registers
from cuda_codegen.support.graphs import reached

MOST_OPERATIONS = 40_000  # that one nest of loops may become, before constants are folded
MOST_BESIDE_LARGE = 1_000  # the same, if it also goes through an array that stays in memory


class _Edge(NamedTuple):
    """A way out of a construct, or back to the head of a loop."""

    block: Block
    values: list[Value]


def _choosing_values(function: Function, holders: Holders, chosen: Container[Op]) -> set[Value]:
    """The integers, loops included, that decide which item of these holders is read or written."""
    loop_of = {phi: op for op in function.ops() if op.code == "for" for phi in op.regions[0].phis}
    pending: list[Value] = []
    for op in function.ops():
        if op.code == "select" and op in chosen:
            pending.append(op.operands[0])
        elif op.code in (*ACCESSES, "item_address", "view") and holders.of.get(op.operands[0]) in chosen:
            pending += op.operands[1:-1] if op.code == "store_item" else op.operands[1:]

    def sources(value: Value) -> list[Value]:
        if not isinstance(value, Op) or not isinstance(value.type, Int) or value.code == "load_item":
            return []
        return [*value.operands, loop_of[value]] if value in loop_of else value.operands

    found = reached(pending, sources)
    return {value for value in found if isinstance(value, Op) and isinstance(value.type, Int)}


def _outliving_values(function: Function, loops: set[Value]) -> dict[Construct, list[Value]]:
    """For each construct, what one of these loops in it defines and later code uses with no phi between."""
    nesting = Nesting(function.blocks[0])
    found: dict[Construct, dict[Value, None]] = defaultdict(dict)
    for op in nesting.ops:
        for operand, use in nesting.uses(op):
            home = nesting.around.get(operand, ())
            if isinstance(operand, Construct):  # a loop's counter is defined within it
                home += (operand,)
            left = [construct for construct in home if construct not in use]
            while left and left[-1] not in loops:
                left.pop()
            for construct in left:
                found[construct][operand] = None
    return {construct: list(values) for construct, values in found.items()}


def _folded_primitive(op: Op, operands: Sequence[Value]) -> Value | None:
    match op.primitive, operands:
        case ("index", sign), [IntConstant(index), _] if sign == "u" or index >= 0:
            return operands[0]
        case ("index", "s"), [IntConstant(index), IntConstant(extent)]:
            return integer(op.type, index + extent)
        case ("divide", part, sign, _), [IntConstant(top), IntConstant(bottom)] if bottom > 0:
            if sign == "s" or top >= 0:
                return integer(op.type, top // bottom if part == "quotient" else top % bottom)
    return None


class _Unroller:
    def __init__(self, function: Function) -> None:
        self._holders = Holders(function)
        slots_of = self._holders.slots_of
        short = {holder for holder, slots in slots_of.items() if any(map(fits_registers, slots))}
        self._choosing = _choosing_values(function, self._holders, short)
        self._in_large = _choosing_values(function, self._holders, slots_of.keys() - short)
        self._outliving = _outliving_values(function, self._choosing)
        # No phi can hold a view.
        for construct, values in list(self._outliving.items()):
            if any(isinstance(value.type, View) for value in values):
                self._choosing -= {op for op in inside(construct) if op.code == "for"}
                self._outliving = _outliving_values(function, self._choosing)
        self._new: dict[Value, Value] = {}
        self._results: dict[Construct, list[Phi]] = {}
        # By the old construct: the new one that an exit leads to, and the ways taken so far.
        self._breaks: dict[Construct, tuple[Construct, list[_Edge]]] = {}
        self._continues: dict[Construct, tuple[Construct, list[_Edge]]] = {}

    def _values(self, values: Sequence[Value]) -> list[Value]:
        new = self._new
        return [new.get(value, value) for value in values]

    def write(self, source: Block, ops: Sequence[Op], into: Block) -> None:
        """Copies these operations of `source`, up to the one that ends control."""
        for position, op in enumerate(ops):
            if isinstance(op, Construct):
                self._results[op] = Block(ops[position + 1 :]).phis
                if not self._construct(op, source, into):
                    return
            elif isinstance(op, Exit):
                self._exit(op, source, into)
            elif not isinstance(op, Phi):
                self._plain(op, into)

    def _plain(self, op: Op, into: Block) -> None:
        operands = self._values(op.operands)
        found = folded(op, operands)
        if found is None and op in self._choosing:
            found = _folded_primitive(op, operands)
        if found is None and op.code == "select" and op in self._holders.of:
            choice = Construct("if", 2, operands[:1]).at(op.location)
            for region in choice.regions:
                region.ops.append(Exit("break", choice))
            found = Phi(op.type, operands[1:], choice.regions).at(op.location)
            into.ops += choice, found
        if found is None:
            found = op.copy(operands)
            into.ops.append(found)
        self._new[op] = found

    def _exit(self, op: Exit, source: Block, into: Block) -> None:
        construct = op.construct
        if op.code == "break":
            (target, edges), phis = self._breaks[construct], self._results[construct]
        else:
            (target, edges), phis = self._continues[construct], construct.regions[0].phis
        values = self._values([phi.value_from(source) for phi in phis])
        if op.code == "break":  # a way that lacks one of these never leads to its use
            values += [
                self._new.get(each, undefined(each.type)) for each in self._outliving.get(construct, ())
            ]
        edges.append(_Edge(into, values))
        into.ops.append(Exit("break" if target.code == "scope" else op.code, target).at(op.location))

    def _construct(self, op: Construct, source: Block, into: Block) -> bool:
        """Returns whether control goes on after it."""
        operands = self._values(op.operands)
        counters = self._counters(op, operands)
        is_settled = op.code == "if" and operands[0] in (TRUE, FALSE)
        if counters is not None or is_settled or op.code == "scope":
            new = Construct("scope", 1).at(op.location)
        else:
            new = op.copy(operands)
            new.regions = [Block() for _ in op.regions]
        edges: list[_Edge] = []
        self._breaks[op] = new, edges
        if counters is not None:
            self._unroll(op, counters, source, new.regions[0])
        elif op.is_loop:
            self._loop(op, new, source, into)
        else:
            regions = op.regions[1:] if is_settled and operands[0] is FALSE else op.regions
            for region, copy in zip(regions, new.regions, strict=False):
                self.write(region, region.ops, copy)
        return self._finish(new, edges, [*self._results[op], *self._outliving.get(op, ())], into)

    def _finish(self, new: Construct, edges: Sequence[_Edge], results: Sequence[Value], into: Block) -> bool:
        """Appends a construct and its results. A scope that is left only at its end becomes straight code."""
        blocks = [edge.block for edge in edges]
        if new.code == "scope" and blocks == list(new.regions) and not _is_map_of_tile(new):
            (region,) = blocks
            for loop in region.ops:
                if loop.regions:
                    for phi in loop.regions[0].phis:
                        phi.sources[0] = into
            into.ops += region.ops[:-1]
            self._new.update(zip(results, edges[0].values, strict=True))
            return True
        into.ops.append(new)
        if not edges:
            into.ops.append(Op("unreachable", VOID))
        for position, result in enumerate(results if edges else ()):
            values = [edge.values[position] for edge in edges]
            if all(value is values[0] for value in values):
                self._new[result] = values[0]
            else:
                self._new[result] = phi = Phi(result.type, values, blocks).at(new.location)
                into.ops.append(phi)
        return bool(edges)

    def _loop(self, loop: Construct, new: Construct, source: Block, into: Block) -> None:
        carried = loop.regions[0].phis
        firsts = self._values([phi.value_from(source) for phi in carried])
        phis = [Phi(first.type, [first], [into]).at(loop.location) for first in firsts]
        new.regions[0].ops += phis
        self._new.update(zip(carried, phis, strict=True))
        self._new[loop] = new
        edges: list[_Edge] = []
        self._continues[loop] = new, edges
        for region, copy in zip(loop.regions, new.regions, strict=True):
            self.write(region, region.ops, copy)
        for edge in edges:
            for phi, value in zip(phis, edge.values, strict=True):
                phi.add(value, edge.block)

    def _unroll(self, loop: Construct, counters: range, source: Block, into: Block) -> None:
        head, body, done = loop.regions
        carried = head.phis
        self._new.update(zip(carried, self._values([phi.value_from(source) for phi in carried]), strict=True))
        for counter in counters:
            self._new[loop] = integer(loop.type, counter)
            turn = Construct("scope", 1).at(loop.location)
            edges: list[_Edge] = []
            self._continues[loop] = turn, edges
            self.write(body, body.ops, turn.regions[0])
            if not self._finish(turn, edges, carried, into):
                return
        self.write(done, done.ops, into)

    def _counters(self, loop: Construct, operands: Sequence[Value]) -> range | None:
        """None unless it is a loop to unroll."""
        counters = _constant_range(loop, operands) if loop in self._choosing else None
        if counters is None or len(counters[: MOST_ITEMS_IN_REGISTERS + 1]) > MOST_ITEMS_IN_REGISTERS:
            return None
        size = len(counters) * self._size(loop.regions[1], len(counters))
        return (
            counters if size <= (MOST_BESIDE_LARGE if loop in self._in_large else MOST_OPERATIONS) else None
        )

    def _size(self, block: Block, outer_turns: int) -> int:
        """Once unrolled. A loop whose bounds are still unknown is taken for one side of a triangle."""
        size = len(block.ops)
        for op in block.ops:
            turns = 1
            if isinstance(op, Construct) and op in self._choosing:
                counters = _constant_range(op, op.operands)
                turns = (outer_turns + 1) // 2 if counters is None else len(counters[:MOST_OPERATIONS])
            if turns > MOST_ITEMS_IN_REGISTERS:
                turns = 1
            size += turns * sum(self._size(region, outer_turns) for region in op.regions)
        return size


def _is_map_of_tile(scope: Construct) -> bool:
    """Its scope is what tells the code for one item from the rest."""
    return any(isinstance(op, TileOp) and op.name == "each" for op in scope.regions[0].ops)


def _constant_range(loop: Construct, operands: Sequence[Value]) -> range | None:
    match operands:
        case [IntConstant(start), IntConstant(stop), IntConstant(step)] if step:
            if loop.signed or min(start, stop, step) >= 0:
                return range(start, stop, step)
    return None


def unroll(function: Function) -> None:
    fold_constants(function)
    (old,), new = function.blocks, Block()
    _Unroller(function).write(old, old.ops, new)
    function.blocks = [new]
    fold_constants(function)
