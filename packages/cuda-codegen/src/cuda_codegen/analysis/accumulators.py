"""Bounds what a loop adds up, by how often it can repeat. Ranges alone see such a sum grow without end."""

from collections.abc import Sequence

from cuda_codegen.analysis.intervals import INT32, INT64, Interval, hull, minus, plus, within
from cuda_codegen.analysis.ranges import Ranges, limits
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.ops import Op, Phi
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import Constant, IntConstant, Value

_MAX_DEPTH = 64
_ZERO: Interval = (0, 0)
_FAR_FROM_LIMITS: Interval = (-(2**62), 2**62)


class Accumulators:
    def __init__(self, flow: Flow, ranges: Ranges) -> None:
        self._ranges = ranges
        # A cycle with two ways in has no single head at which to count its repeats.
        loops = flow.loops.values() if flow.is_reducible else ()
        self._loop_of: dict[Value, Loop] = {
            phi: loop for loop in loops for phi in loop.head.phis if limits(phi)
        }
        self._changes: dict[tuple[Value, Value | None], Interval | None] = {}

    def bounds(self) -> dict[Value, Interval]:
        """The loop variables that fit 32 bits or are never negative, where the ranges did not show it."""
        found = {}
        for variable in self._loop_of:
            known = self._ranges.of.get(variable)
            if known and not within(known, INT32) and (bound := self._change(variable, None, 0)):
                is_useful = within(bound, INT32) or known[0] < 0 <= bound[0]
                if is_useful and within(bound, INT64):
                    found[variable] = bound
        return found

    def _incoming(self, phi: Phi, again: bool) -> list[Value]:
        """The values that come round the loop, or else those that enter it."""
        tails = self._loop_of[phi].tails
        return [
            value
            for value, source in zip(phi.operands, phi.sources, strict=True)
            if (source in tails) == again
        ]

    def _hull(self, values: Sequence[Value], base: Value | None, depth: int) -> Interval | None:
        found = None
        for value in values:
            change = self._change(value, base, depth + 1)
            if change is None:
                return None
            found = hull(found or change, change)
        return found

    def _change(self, value: Value, base: Value | None, depth: int) -> Interval | None:
        """`value - base`, modulo 2**64, within one repeat of the loop of `base`. With no base: `value`."""
        if value is base:
            return _ZERO
        if isinstance(value, Constant):
            return (value.value, value.value) if base is None and isinstance(value, IntConstant) else None
        if (value, base) not in self._changes:
            self._changes[value, base] = None  # for a cycle
            known = self._ranges.of.get(value) if base is None else None
            if known and (not isinstance(value, Op) or within(known, INT32)):
                self._changes[value, base] = known
            elif isinstance(value, Op) and value.type is I64 and depth < _MAX_DEPTH:
                self._changes[value, base] = self._derive(value, base, depth) or known
        return self._changes[value, base]

    def _derive(self, op: Op, base: Value | None, depth: int) -> Interval | None:
        if isinstance(op, Phi):
            if op in self._loop_of:
                return self._after_repeats(op, base, depth)
            return self._hull(op.operands, base, depth)
        if op.code == "select":
            return self._hull(op.operands[1:], base, depth)
        known = self._ranges.operands.get(op)
        if not known:
            return None
        # Each is a value, and what is added to it.
        sums: list[tuple[Value, Interval | None]] = []
        if op.code == "add":
            sums = [(op.operands[0], known[1]), (op.operands[1], known[0])]
        elif op.code == "sub" and known[1] and within(known[1], INT32):
            change = self._change(op.operands[0], base, depth + 1)
            return change and minus(change, known[1])
        elif op.primitive[:1] == ("advance",) and within(self._ranges.of[op], _FAR_FROM_LIMITS):
            sums = [(op.operands[0], known[1])]  # it saturates only at the limits
        for value, added in sums:
            if added and within(added, INT32) and (change := self._change(value, base, depth + 1)):
                return plus(change, added)
        return None

    def _after_repeats(self, phi: Phi, base: Value | None, depth: int) -> Interval | None:
        loop = self._loop_of[phi]
        if base is not None and self._loop_of[base] is loop:
            return None
        start = self._hull(self._incoming(phi, again=False), base, depth)
        step = start and self._hull(self._incoming(phi, again=True), phi, depth)
        if not start or not step or (repeats := self._repeats(loop)) is None:
            return None
        return plus(start, hull(_ZERO, (step[0] * repeats, step[1] * repeats)))

    def _repeats(self, loop: Loop) -> int | None:
        """The most times that a loop can repeat: each time, a counter moves one way in its range."""
        most = []
        for phi in loop.head.phis:
            known = self._ranges.of.get(phi)
            if not known or not within(known, INT32):
                continue
            step = self._hull(self._incoming(phi, again=True), phi, 0)
            if step and within(step, INT32) and (least := max(step[0], -step[1])) > 0:
                most.append((known[1] - known[0]) // least)
        return min(most, default=None)
