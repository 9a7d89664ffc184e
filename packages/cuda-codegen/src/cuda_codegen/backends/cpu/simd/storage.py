"""Where a gang keeps each value of the kernel, and in which form.

A uniform value is one scalar, a value with a certain step is its base, and any other is a vector. What is
needed after a barrier has a place for each gang of the block.
"""

from cuda_codegen.backends.cpu.simd.gangs import GANG, LANE
from cuda_codegen.backends.cpu.simd.order import Order, ends_at_barrier
from cuda_codegen.backends.cpu.simd.spreads import ANY, UNIFORM, Spread, Spreads
from cuda_codegen.backends.cpu.simd.vectors import Variable, Vectors
from cuda_codegen.ir.ops import Block, Op, Phi
from cuda_codegen.ir.types import I64, PTR, Row, Type
from cuda_codegen.ir.values import Value, integer


def _uses(order: Order) -> list[tuple[Op, Block]]:
    """A phi uses each operand in the block that it comes from."""
    found = []
    for op, block in order.home.items():
        users = op.sources if isinstance(op, Phi) else [block] * len(op.operands)
        found += [(v, user) for v, user in zip(op.operands, users, strict=True) if isinstance(v, Op)]
    return found


def _outlasting_barriers(order: Order, uses: list[tuple[Op, Block]]) -> set[Op]:
    found: set[Op] = set()
    seen: set[tuple[Op, Block]] = set()
    pending = list(uses) if any(map(ends_at_barrier, order.blocks)) else []
    while pending:
        op, block = use = pending.pop()
        if use not in seen and order.home[op] is not block and op not in found:
            seen.add(use)
            for source in order.flow.predecessors[block]:
                pending.append((op, source))
                if ends_at_barrier(source):
                    found.add(op)
    return found


class Storage:
    def __init__(self, code: Vectors, order: Order, spreads: Spreads, gangs: int) -> None:
        self._code, self._spreads, self._gangs = code, spreads, gangs
        uses = _uses(order)
        left_behind = {use for use in uses if spreads.waiting.is_left_behind(*use)}
        self._outlive_loops = {op for op, _ in left_behind}
        self._outlive_blocks = {op for op, user in set(uses) - left_behind if order.home[op] is not user}
        self._outlive_barriers = _outlasting_barriers(order, uses)
        self._variables: dict[object, Variable] = {}
        self._everywhere: dict[Value, Value] = {LANE: integer(I64, 0)}
        self._here: dict[Value, Value] = {}
        self._block = order.blocks[0]
        self.mask: Value = code.everyone  # the lanes that run the current block

    def start_gang(self, number: Value) -> None:
        self._everywhere[GANG] = number

    def enter(self, block: Block, mask: Value) -> None:
        self._block, self.mask, self._here = block, mask, {}

    def variable(self, key: object, kind: Type, for_each_gang: bool = False) -> Variable:
        if key not in self._variables:
            self._variables[key] = self._code.variable(Row(kind, self._gangs) if for_each_gang else kind)
        found = self._variables[key]
        return self._code.item(found, self._everywhere[GANG]) if for_each_gang else found

    def form(self, value: Value) -> Type:
        spread = self._spreads.of(value)
        if spread == UNIFORM:
            return value.type
        if spread.is_certain:
            return PTR if value.type is PTR else I64
        return self._code.lanes_of(value.type)

    def _latest(self, op: Op) -> Variable:
        return self.variable(op, self.form(op), op in self._outlive_barriers)

    def _last_of_each_lane(self, op: Op) -> Variable:
        return self.variable((op, "last"), self._code.lanes_of(op.type), op in self._outlive_barriers)

    def define(self, op: Op, value: Value) -> None:
        code, self._here[op] = self._code, value
        if op in self._outlive_blocks:
            code.set(self._latest(op), value)
        if op in self._outlive_loops:
            last = self._last_of_each_lane(op)
            code.set(last, code.blend(self.mask, self.vector(op), code.get(last)))

    def define_everywhere(self, op: Op, value: Value) -> None:
        self._everywhere[op] = value

    def spread(self, value: Value) -> Spread:
        return self._spreads.at(value, self._block)

    def held(self, value: Value) -> Value:
        """In the form that `spread` says."""
        if known := self._everywhere.get(value) or self._here.get(value):
            return known
        if not isinstance(value, Op):
            return value
        if self._spreads.waiting.is_left_behind(value, self._block):
            return self._code.get(self._last_of_each_lane(value))
        return self._code.get(self._latest(value))

    def base(self, value: Value) -> Value:
        """What lane 0 holds of a value with a certain step, or would if it were active."""
        held = self.held(value)
        return held if held.type is PTR else self._code.cast("sext", held, I64)

    def vector(self, value: Value) -> Value:
        spread, held = self.spread(value), self.held(value)
        if spread == UNIFORM:
            return self._code.splat(held)
        if spread.is_certain and spread.step:
            return self._code.ramp(held, spread.step, value.type)
        return held

    def in_form(self, value: Value, spread: Spread = ANY) -> Value:
        """As a phi with this spread holds it."""
        return self.held(value) if spread.is_certain else self.vector(value)
