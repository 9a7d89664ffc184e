"""Recognises a flat loop that counts, as a `range` does."""

from typing import NamedTuple

from cuda_codegen.ir.flow import Loop
from cuda_codegen.ir.ops import Compare, Op, Phi
from cuda_codegen.ir.values import IntConstant, Value


class Counter(NamedTuple):
    """The loop's head only tests that `phi` is below `stop`. Each repeat adds `step` to it."""

    phi: Phi
    test: Compare
    start: Value
    stop: Value
    step: int

    @property
    def trip_count(self) -> int | None:
        """The most repeats, if constants settle that."""
        if not isinstance(self.start, IntConstant) or not isinstance(self.stop, IntConstant):
            return None
        distance = self.stop.value - self.start.value
        return None if distance < 0 else -(-distance // self.step)


def is_step(op: Op) -> bool:
    return op.code == "add" or op.primitive[:1] == ("advance",)


def counter_of(loop: Loop) -> Counter | None:
    *others, branch = loop.head.ops
    if branch.code != "branch" or branch.targets[1] in loop.blocks or any(op.has_effect for op in others):
        return None
    test = branch.operands[0]
    if not isinstance(test, Compare) or test.code != "icmp" or test.predicate not in ("slt", "ult"):
        return None
    phi, stop = test.operands
    if not isinstance(phi, Phi) or phi not in others or len(phi.sources) != 2 or len(loop.tails) != 1:
        return None
    if isinstance(stop, Op) and stop in loop.ops():
        return None
    (start,) = (phi.value_from(source) for source in phi.sources if source not in loop.blocks)
    match phi.value_from(loop.tails[0]):
        case Op(_, [counted, IntConstant(step)]) as following if is_step(following):
            return Counter(phi, test, start, stop, step) if counted is phi and step > 0 else None
    return None
