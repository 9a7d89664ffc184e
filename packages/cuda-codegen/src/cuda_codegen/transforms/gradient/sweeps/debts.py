"""Gathers in a register what a thread adds to one item of an array that does not change, and adds it once.

for j: x.shadow[i] += d(j)     ->     debt = 0; for j: debt += d(j); x.shadow[i] += debt
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.gradient.derivatives import function_of
from cuda_codegen.transforms.gradient.reading.kernel import Kernel
from cuda_codegen.transforms.gradient.reading.memory import is_float_sum
from cuda_codegen.transforms.gradient.reading.threads import varying
from cuda_codegen.transforms.gradient.tree import Carried, Loop, anchors, inputs

# The places at which a sum so far can enter an operation that only adds to it.
_SUMMED_AT = {"add": [[0], [1]], "sub": [[0]], "fma": [[2]], "fpext": [[0]], "fptrunc": [[0]]}


@dataclass(eq=False)
class Debt:
    load: Op  # the first of those of its address
    block: Block  # in which it is paid
    is_common: bool  # the lanes of a warp owe it to the same item
    may_be_void: bool  # no load may have run, and then the address means nothing


class Debts:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, tree = kernel, kernel.tree
        self.of_load: dict[Op, Debt] = {}
        self.in_block: dict[Block, list[Debt]] = defaultdict(list)
        self.paid_after: dict[Op, list[Debt]] = defaultdict(list)  # the reverse of this operation
        self._by_lane = varying(tree, kernel.areas, ["tid_x"])
        self._users: dict[Value, list[Op]] = defaultdict(list)
        found: dict[object, Debt] = {}
        for op in tree.ops:
            for value in inputs(op):
                self._users[value].append(op)
            if op.code != "load" or op not in kernel.active or not kernel.is_repeatable(op):
                continue
            address, statement = op.operands[0], self._outermost(op)
            block = tree.home[statement]
            if (key := (address, op.type, block)) not in found:
                is_common = kernel.request.in_warps and address not in self._by_lane
                is_common &= not kernel.is_owned(kernel.areas.of(address))
                debt = found[key] = Debt(op, block, is_common, statement is not op)
                self.in_block[block].append(debt)
                self.paid_after[statement].append(debt)
            self.of_load[op] = found[key]

    def _outermost(self, load: Op) -> Op:
        """The load, or a construct around it within which its address cannot change. It stays under a
        branch that no loop holds, whose condition tells the optimiser about the index."""
        tree, statement = self._kernel.tree, load
        fixed = {tree.block_of(anchor) for anchor in anchors(load.operands)}
        while (block := tree.home[statement]) not in fixed and tree.loops_around(block):
            statement = tree.holder[block]
        return statement

    def _only_sums(self, carried: Carried) -> bool:
        """Whether each turn only adds to it, so that its gradient is the same in all."""
        if carried not in self._kernel.active:
            return True

        def users(value: Op) -> Iterable[Op]:
            return [op for op in self._users[value] if op is not carried.final and op is not carried]

        chain: set[Op] = reached([carried], users)
        for op in chain - {carried}:
            places = [place for place, operand in enumerate(op.operands) if operand in chain]
            is_joined = op.code == "phi" and len(places) == len(op.operands)
            if not (is_joined or places in _SUMMED_AT.get(function_of(op), ())):
                return False
        return carried.operands[1] in chain

    def has_any_order(self, loop: Loop) -> bool:
        """Whether the reverses of its turns can run in any order, if none pops the stack."""
        kernel = self._kernel
        for op in walk(loop.body):
            areas = [area for area in kernel.areas.touched_by(op) if area in kernel.active]
            is_plain = op.code == "load" or (is_float_sum(op) and not any(area.reads for area in areas))
            if op.effect is Effect.WAIT or (areas and not is_plain):
                return False
        return all(map(self._only_sums, loop.carried))

    def common_to_turns(self, loop: Loop) -> list[Debt]:
        """Those that every lane has in the same turns."""
        if loop.turns or not self._by_lane.isdisjoint(loop.operands):
            return []
        return [debt for debt in self.in_block[loop.body] if debt.is_common]
