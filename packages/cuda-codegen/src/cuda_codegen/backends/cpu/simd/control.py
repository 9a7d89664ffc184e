"""Writes the function that runs a whole block of threads, gang by gang.

A *round* takes each gang from where it stopped to its next barrier, or to its end. Rounds follow one another
until no gang is at a barrier, so a kernel with none is one loop over the gangs.
"""

from cuda_codegen.backends.cpu.simd.gangs import Gangs
from cuda_codegen.backends.cpu.simd.operations import Operations
from cuda_codegen.backends.cpu.simd.order import Order, ends_at_barrier
from cuda_codegen.backends.cpu.simd.preparing import Tally
from cuda_codegen.backends.cpu.simd.spreads import Spreads
from cuda_codegen.backends.cpu.simd.storage import Storage
from cuda_codegen.backends.cpu.simd.vectors import Variable, Vectors
from cuda_codegen.ir.ops import Block, Jump, Op, Phi, Slot
from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import Value, integer

_ZERO, _ONE = integer(I32, 0), integer(I32, 1)
_ENDED = integer(I32, -1)


class BlockWriter:
    def __init__(self, order: Order, spreads: Spreads, gangs: Gangs, masks_are_free: bool) -> None:
        self._order, self._spreads, self._waiting, self._gangs = order, spreads, spreads.waiting, gangs
        self._code = code = Vectors(gangs.width)
        self._storage = Storage(code, order, spreads, gangs.total)
        self._operations = Operations(code, self._storage, masks_are_free)
        self._starts = {block: code.new_block() for block in order.blocks}
        self._next_gang = code.new_block()
        # By the block that follows it. Its position here, from 1, is where a gang has stopped.
        self._barriers = {each.successors[0]: each.ops[-2] for each in order.blocks if ends_at_barrier(each)}
        # The threads that have come to a barrier in this round, and the sum of what they offer there.
        self._tallies = [code.variable(I32), code.variable(I32)]
        self._last_tallies: list[Value] = []
        self._written_first: set[Op] = set()

    def write(self) -> list[Block]:
        code = self._code
        round_, gang_number = code.variable(I32), code.variable(I32)
        new_round, new_gang, end_of_round, done = (code.new_block() for _ in range(4))
        for variable in (round_, *self._tallies):
            code.set(variable, _ZERO)
        code.jump(new_round)

        code.block = new_round
        self._last_tallies = [code.get(tally) for tally in self._tallies]
        for variable in (gang_number, *self._tallies):
            code.set(variable, _ZERO)
        code.jump(new_gang)

        code.block = new_gang
        gang = code.get(gang_number)
        self._start_gang(gang, is_first_round=code.compare("eq", code.get(round_), _ZERO))
        for block in self._order.blocks:
            self._write_block(block)

        code.block = self._next_gang
        code.set(gang_number, following := code.arithmetic("add", gang, _ONE, in_range=True))
        is_last = code.compare("eq", following, integer(I32, self._gangs.total))
        code.append(Jump("branch", [end_of_round, new_gang], [is_last]))

        code.block = end_of_round
        code.set(round_, _ONE)
        code.append(
            Jump("branch", [new_round, done], [code.compare("ne", code.get(self._tallies[0]), _ZERO)])
        )
        done.ops.append(Op("return", VOID))
        return code.blocks

    def _start_gang(self, gang: Value, is_first_round: Value) -> None:
        code, storage, first = self._code, self._storage, self._order.blocks[0]
        storage.start_gang(gang)
        for block in self._order.blocks[:-1]:
            if block in self._waiting.places:
                code.set(self._lanes_at(block), code.nobody)
        self._write_cheap_values(first)
        if not self._barriers:
            code.jump(self._starts[first])
            return
        stop = code.select(is_first_round, _ZERO, code.get(self._stop()))
        starts = [self._starts[block] for block in (first, *self._barriers)]
        numbers = [integer(I32, number) for number in range(len(starts))]
        code.append(Jump("switch", [self._next_gang, *starts], [stop, *numbers]))

    def _write_cheap_values(self, block: Block) -> None:
        """Indices and addresses are computed anew in each round, where LLVM can see what they are."""
        while True:
            for op in block.ops[:-1]:
                inputs = {value for value in op.operands if isinstance(value, Op)}
                is_computed = not (op.has_effect or op.code == "load" or isinstance(op, Phi | Tally))
                if isinstance(op, Slot):
                    self._code.blocks[0].ops.insert(0, op)
                    self._storage.define_everywhere(op, op)
                elif is_computed and self._spreads.of(op).is_certain and inputs <= self._written_first:
                    self._storage.define_everywhere(op, self._operations.write(op))
                else:
                    continue
                self._written_first.add(op)
            if len(block.successors) != 1 or len(self._order.flow.predecessors[block.successors[0]]) > 1:
                return
            block = block.successors[0]

    def _stop(self) -> Variable:
        return self._storage.variable("stop", I32, for_each_gang=True)

    def _lanes_at(self, block: Block) -> Variable:
        return self._storage.variable(block, self._code.mask_type, for_each_gang=block in self._barriers)

    def _arriving(self, phi: Phi) -> Variable:
        return self._storage.variable((phi, "arriving"), self._storage.form(phi))

    def _enter(self, block: Block) -> None:
        """With no lane waiting elsewhere, all are here."""
        code, others = self._code, self._waiting.during[block]
        mask = code.get(self._lanes_at(block)) if others else code.everyone
        if block in self._waiting.places:
            code.set(self._lanes_at(block), code.nobody)
        if others and block in self._waiting.may_be_empty:
            code.go_on_if(code.any(mask), self._starts[self._order.earliest(others)])
        self._storage.enter(block, mask)

    def _write_block(self, block: Block) -> None:
        code, storage = self._code, self._storage
        code.block = self._starts[block]
        if block is self._order.last:
            self._stop_at(_ENDED)
            return
        self._enter(block)
        for op in block.ops[: -2 if ends_at_barrier(block) else -1]:
            if isinstance(op, Phi):
                storage.define(op, code.get(self._arriving(op)))
            elif isinstance(op, Tally):
                storage.define(op, self._outcome_of_barrier(op.reduction))
            elif op not in self._written_first:
                storage.define(op, self._operations.write(op))
        if ends_at_barrier(block):
            self._arrive_at_barrier(block)
        else:
            self._leave(block)

    def _leave(self, block: Block) -> None:
        code, storage, end = self._code, self._storage, block.ops[-1]
        if block in self._waiting.divergent:
            taken = code.among(storage.mask, storage.vector(end.operands[0]))
            self._go(block, {end.targets[0]: taken, end.targets[1]: code.without(storage.mask, taken)})
            return
        if end.code == "branch":
            otherwise = code.new_block()
            code.go_on_if(storage.held(end.operands[0]), otherwise)
            self._go(block, {end.targets[0]: storage.mask})
            code.block = otherwise
        self._go(block, {end.targets[-1]: storage.mask})

    def _go(self, block: Block, masks: dict[Block, Value]) -> None:
        for target, mask in masks.items():
            self._send(block, target, mask)
        self._code.jump(self._starts[self._order.earliest(self._waiting.during[block] | masks.keys())])

    def _send(self, block: Block, target: Block, mask: Value) -> None:
        """These lanes now wait at the target, with the values for its phis."""
        if target is self._order.last:
            return
        code, joins_others = self._code, target in self._waiting.during[block]
        for phi in target.phis:
            variable = self._arriving(phi)
            value = self._storage.in_form(phi.value_from(block), self._spreads.of(phi))
            code.set(variable, code.blend(mask, value, code.get(variable)) if joins_others else value)
        lanes = self._lanes_at(target)
        code.set(lanes, code.combine("or", mask, code.get(lanes)) if joins_others else mask)

    def _stop_at(self, number: Value) -> None:
        if self._barriers:
            self._code.set(self._stop(), number)
        self._code.jump(self._next_gang)

    def _arrive_at_barrier(self, block: Block) -> None:
        code, storage, (after,) = self._code, self._storage, block.successors
        barrier = self._barriers[after]
        counts = [code.count_bits("ctpop", code.bits(storage.mask))]
        for offer in barrier.operands:
            offers = code.blend(storage.mask, storage.vector(offer), code.splat(_ZERO))
            counts.append(code.intrinsic("vector.reduce.add", I32, [offers.type], offers))
        for tally, count in zip(self._tallies, counts, strict=False):
            code.set(tally, code.arithmetic("add", code.get(tally), count))
        self._send(block, after, storage.mask)
        self._stop_at(integer(I32, list(self._barriers).index(after) + 1))

    def _outcome_of_barrier(self, reduction: str) -> Value:
        code, (arrived, offered) = self._code, self._last_tallies
        if reduction == "popc":
            return offered
        holds = (
            code.compare("eq", offered, arrived) if reduction == "and" else code.compare("ne", offered, _ZERO)
        )
        return code.cast("zext", holds, I32)
