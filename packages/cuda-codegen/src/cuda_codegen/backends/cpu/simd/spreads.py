"""How each value differs from lane to lane: not at all, by a constant step, or in any way."""

from typing import NamedTuple

from cuda_codegen.backends.cpu.simd.gangs import LANE
from cuda_codegen.backends.cpu.simd.order import Order, Waiting
from cuda_codegen.ir.ops import Block, Offset, Op, Phi
from cuda_codegen.ir.types import I1, I64, Int, size_of
from cuda_codegen.ir.values import IntConstant, Value


class Spread(NamedTuple):
    """If it is certain, the active lane k holds `base + k * step`: an address, or a signed 64-bit number.

    Otherwise the step is a guess, which an access tests before it relies on it.
    """

    step: int | None
    is_certain: bool = False


UNIFORM, ANY = Spread(0, True), Spread(None)
_OFTEN_KEEP_STEP = frozenset({"trunc", "zext", "freeze", "and", "urem", "srem"})
_FOR_THE_GANG = frozenset({"spend", "fence", "barrier", "turn"})
_LONGEST_STEP = 2**40


def runs_once(op: Op) -> bool:
    """Whether one run serves all lanes, if they have the same operands."""
    if op.primitive[:1] == ("warp",):
        return op.primitive[1] != "shuffle"
    if op.primitive and op.primitive[0] in _FOR_THE_GANG:
        return True
    return not op.has_effect or op.code == "fence"


def _either(spreads: list[Spread], lanes_agree: bool) -> Spread:
    if lanes_agree and len(set(spreads)) == 1:
        return spreads[0]
    steps = {spread.step for spread in spreads} - {0}
    return Spread(steps.pop()) if len(steps) == 1 else ANY


def _step_of(op: Op, steps: list[int]) -> int | None:
    match op:
        case Offset(_, [_, _]):
            return steps[0] + steps[1] * size_of(op.element)
        case Op("add"):
            return steps[0] + steps[1]
        case Op("sub"):
            return steps[0] - steps[1]
        case Op("mul", [_, IntConstant(factor)] | [IntConstant(factor), _]):
            return sum(steps) * factor
        case Op("shl", [_, IntConstant(count)]) if 0 <= count < 31:
            return steps[0] << count
        case Op("sext"):
            return steps[0]
    return None


class Spreads:
    def __init__(self, order: Order) -> None:
        self._order = order
        divergent: set[Block] = set()
        while True:
            self.waiting = Waiting(order, divergent)
            self._found: dict[Value, Spread] = {LANE: Spread(1, True)}
            while self._sweep():
                pass
            branches = (block for block in order.blocks if block.ops[-1].code == "branch")
            more = {each for each in branches if self.at(each.ops[-1].operands[0], each) != UNIFORM}
            if more <= divergent:
                return
            divergent = divergent | more

    def of(self, value: Value) -> Spread:
        return self._found.get(value, UNIFORM)

    def at(self, value: Value, user: Block) -> Spread:
        if isinstance(value, Op) and self.waiting.is_left_behind(value, user):
            return ANY
        return self.of(value)

    def _sweep(self) -> bool:
        """Says whether a phi has changed."""
        changed = False
        for block in self._order.blocks:
            for op in block.ops:
                if not isinstance(op, Phi):
                    self._found[op] = self._computed(op, [self.at(each, block) for each in op.operands])
                elif (spread := self._joined(op, block)) != self._found.get(op):
                    self._found[op], changed = spread, True
        return changed

    def _joined(self, phi: Phi, block: Block) -> Spread:
        """It only ever becomes less definite, so the sweeps end."""
        spreads = [
            self.at(value, source)
            for value, source in zip(phi.operands, phi.sources, strict=True)
            if value in self._found or not isinstance(value, Op)
        ]
        if phi in self._found:
            spreads.append(self._found[phi])
        return _either(spreads, lanes_agree=not self.waiting.merges_at(block))

    def _computed(self, op: Op, spreads: list[Spread]) -> Spread:
        if op.primitive[:1] == ("barrier",):
            return UNIFORM
        if op.primitive[:2] in (("warp", "ballot"), ("warp", "reduce")):
            return UNIFORM if spreads[0] == UNIFORM else ANY
        if all(spread == UNIFORM for spread in spreads):
            return UNIFORM if runs_once(op) else ANY
        if op.code == "select":
            return _either(spreads[1:], lanes_agree=spreads[0] == UNIFORM)
        steps = [spread.step for spread in spreads if spread.step is not None]
        kinds = [value.type for value in (op, *op.operands)]
        if len(steps) < len(spreads) or any(isinstance(k, Int) and (k is I1 or k.bits > 64) for k in kinds):
            return ANY
        if op.code in _OFTEN_KEEP_STEP and not any(steps[1:]):
            return Spread(steps[0])
        step = _step_of(op, steps)
        if step is None or abs(step) > _LONGEST_STEP:
            return ANY
        cannot_wrap = op.in_range or op.type is I64 or op.code in ("sext", "getelementptr")
        return Spread(step, cannot_wrap and all(spread.is_certain for spread in spreads))
