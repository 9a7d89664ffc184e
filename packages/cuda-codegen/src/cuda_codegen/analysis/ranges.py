"""Proves a range for every integer of a flat function, at every place where it is used."""

import functools
from collections.abc import Mapping, Sequence

from cuda_codegen.analysis import intervals
from cuda_codegen.analysis.intervals import EMPTY, INT32, Interval, hull, is_empty, meet, within
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import INTEGER_ARITHMETIC, Block, Compare, Op, Phi
from cuda_codegen.ir.types import I1, Int
from cuda_codegen.ir.values import TRUE, Constant, IntConstant, Value, is_undefined

Known = Sequence[Interval | None]  # of an operation's operands; None for one that is not an integer
_Bounds = dict[Value, Interval]

_WIDER = (0, 2**30 - 1, 2**31 - 1)  # where a growing range stops before it takes all values
_NARROWING_PASSES = 2
_DEEPEST_CONDITION = 12
_DEEPEST_RECOMPUTATION = 2
_TRUTH = {True: (1, 1), False: (0, 0)}


def limits(value: Value) -> Interval | None:
    """Every value of its type; None if it is not an integer."""
    kind = value.type
    return kind.limits if isinstance(kind, Int) else None


class Ranges:
    """`seeds` bounds parameters, registers and products; the rest follows from the code and its branches."""

    def __init__(self, function: Function, flow: Flow, seeds: Mapping[Value, Interval]) -> None:
        self.of: _Bounds = {}  # where a value is defined
        self.operands: dict[Op, Known] = {}  # no entry for code that cannot run
        self._flow, self._seeds = flow, seeds
        self._guarded: _Bounds = {}  # what the branches that led here add
        # For each block and each way into it that can be taken: what holds along that edge.
        self._edges: dict[Block, dict[Block, _Bounds]] = {block: {} for block in flow.order}
        self._exits = flow.loop_exits
        self._scopes = list(flow.scopes())
        self._phis = {block: [phi for phi in block.phis if limits(phi)] for block in flow.order}
        self._work = {block: [op for op in block.ops if _meets_integers(op)] for block in flow.order}
        for parameter in function.parameters:
            if whole := limits(parameter):
                self.of[parameter] = seeds.get(parameter, whole)
        while self._visit(widening=True) and flow.loops:
            pass
        for _ in range(_NARROWING_PASSES if flow.loops else 0):
            self._visit(widening=False)

    def _at(self, value: Value) -> Interval | None:
        found = self._guarded.get(value) or self.of.get(value)
        if found:
            return found
        return (value.value, value.value) if isinstance(value, IntConstant) else limits(value)

    def _visit(self, widening: bool) -> bool:
        """One pass over the code that can run. Returns whether a loop's ranges changed."""
        flow, changed = self._flow, False
        undo: list[dict[Value, Interval | None]] = []
        for block, entering in self._scopes:
            if not entering:
                self._restore(undo.pop())
                continue
            edges = self._edges[block]
            has_one_way_in = len(flow.predecessors[block]) == 1 and edges
            undo.append(self._apply(*edges.values()) if has_one_way_in else {})
            if not edges and block is not flow.order[0]:
                for successor in block.successors:
                    self._edges[successor].pop(block, None)
                continue
            for phi in self._phis[block]:
                changed |= self._merge(phi, block, widening and block in flow.loops)
            for op in self._work[block]:
                known = self.operands[op] = self._operands(op)
                if isinstance(op.type, Int):
                    self.of[op] = self._evaluate(op, known)
            changed |= self._leave(block, widening)
        return changed

    def _merge(self, phi: Phi, block: Block, widening: bool) -> bool:
        whole = limits(phi)
        assert whole
        incoming = {
            source: edge[phi] for source, edge in self._edges[block].items() if not is_empty(edge[phi])
        }
        found = functools.reduce(hull, incoming.values() or [whole])
        before = self.of.get(phi)
        if widening and before:
            # Only what comes round the loop can grow without end.
            starts = (each for source, each in incoming.items() if not self._flow.is_back_edge(source, block))
            found = _widened(functools.reduce(hull, starts, before), found, whole)
        self.of[phi] = self._capped(phi, found)
        return self.of[phi] != before

    def _capped(self, value: Value, found: Interval) -> Interval:
        if value not in self._seeds:
            return found
        capped = meet(found, self._seeds[value])
        return found if is_empty(capped) else capped

    def _leave(self, block: Block, widening: bool) -> bool:
        """Records what holds along each edge out of a block. Returns whether a back edge brings news."""
        end, news = block.ops[-1], False
        branches = end.code == "branch" and end.targets[0] is not end.targets[1]
        for position, successor in enumerate(end.targets):
            implied: _Bounds = {}
            if branches and not self._restrict(end.operands[0], _TRUTH[position == 0], implied):
                # Waiting until each loop can end would cost a pass for each loop of a sequence.
                if not widening or (block, successor) not in self._exits:
                    self._edges[successor].pop(block, None)
                    continue
                implied = {}
            if phis := self._phis[successor]:
                undo = self._apply(implied)
                passed = {phi: self._passed(phi.value_from(block)) for phi in phis}
                self._restore(undo)
                # A phi is not yet defined on the edge, so it is free to carry the incoming range.
                implied.update(passed.items())
            if successor in self._flow.loops and self._edges[successor].get(block) != implied:
                news = True
            self._edges[successor][block] = implied
        return news

    def _passed(self, value: Value) -> Interval:
        return EMPTY if is_undefined(value) else self._now(value, {})

    def _apply(self, implied: Mapping[Value, Interval]) -> dict[Value, Interval | None]:
        undo = {}
        for value, bound in implied.items():
            if not is_empty(bound):
                undo[value] = self._guarded.get(value)
                self._guarded[value] = bound
        return undo

    def _restore(self, undo: Mapping[Value, Interval | None]) -> None:
        for value, before in undo.items():
            if before:
                self._guarded[value] = before
            else:
                del self._guarded[value]

    def _now(self, value: Value, implied: _Bounds) -> Interval:
        found = implied.get(value) or self._at(value)
        assert found
        return found

    def _restrict(self, value: Value, bound: Interval, implied: _Bounds, depth: int = 0) -> bool:
        """Adds to `implied` what follows if the value is within `bound`. Returns False if it cannot be."""
        left = meet(self._now(value, implied), bound)
        if is_empty(left):
            return False
        if isinstance(value, Constant):
            return True
        implied[value] = left
        if not isinstance(value, Op) or depth > _DEEPEST_CONDITION:
            return True
        if not value.operands or not isinstance(value.operands[-1].type, Int):
            return True
        for operand, its_bound in self._consequences(value, left, implied):
            if not self._restrict(operand, its_bound, implied, depth + 1):
                return False
        return True

    def _consequences(self, op: Op, result: Interval, implied: _Bounds) -> list[tuple[Value, Interval]]:
        """Bounds on the operands of an operation whose result is within `result`."""
        first = op.operands[0]
        if op.code == "sext":
            return [] if first.type is I1 else [(first, result)]
        if op.code == "zext":
            return [(first, result)] if self._now(first, implied)[0] >= 0 else []
        if op.type is I1:
            return self._of_condition(op, bool(result[0]), implied) if result[0] == result[1] else []
        if op.code in ("add", "sub") and isinstance(op.operands[1], IntConstant):  # as in `i + 1 < n`
            a, b = self._now(first, implied), self._now(op.operands[1], implied)
            step = b if op.code == "add" else (-b[0], -b[0])
            if within(intervals.plus(a, step), op.operands[1].type.limits):
                return [(first, intervals.minus(result, step))]
        return []

    def _of_condition(self, op: Op, holds: bool, implied: _Bounds) -> list[tuple[Value, Interval]]:
        match op:
            case Compare("icmp", [a, b]) if a.type is not I1 or op.predicate[0] != "s":
                left = intervals.given(op.predicate, holds, self._now(a, implied), self._now(b, implied))
                return [(a, left[0]), (b, left[1])]
            case Op("and" | "or", [a, b]) if holds == (op.code == "and"):
                return [(a, _TRUTH[holds]), (b, _TRUTH[holds])]
            case Op("xor", [a, b]) if b is TRUE:
                return [(a, _TRUTH[not holds])]
            case Op("select", [condition, chosen, other]):
                ways = [
                    [(condition, _TRUTH[side]), (arm, _TRUTH[holds])]
                    for side, arm in ((False, other), (True, chosen))
                    if within(_TRUTH[side], self._now(condition, implied))
                    and within(_TRUTH[holds], self._now(arm, implied))
                ]
                return ways[0] if len(ways) == 1 else []
        return []

    def _operands(self, op: Op) -> Known:
        known = [self._at(operand) for operand in op.operands]
        if op.code == "select" and isinstance(op.type, Int):
            for position, holds in ((1, True), (2, False)):
                implied: _Bounds = {}
                if self._restrict(op.operands[0], _TRUTH[holds], implied):
                    undo = self._apply(implied)
                    known[position] = self._afresh(op.operands[position], _DEEPEST_RECOMPUTATION)
                    self._restore(undo)
        elif op.code == "call" and known and known[0] and self._guarded:
            known[0] = self._afresh(op.operands[0], 0)
        return known

    def _afresh(self, value: Value, depth: int) -> Interval | None:
        """Recomputes a value under the guards of this place, which may come after its definition."""
        known = self._at(value)
        if not known or not isinstance(value, Op) or depth > _DEEPEST_RECOMPUTATION:
            return known
        if value.code not in ("add", "sub", "mul", "sext"):
            return known
        both = meet(known, self._evaluate(value, [self._afresh(each, depth + 1) for each in value.operands]))
        return known if is_empty(both) else both

    def _evaluate(self, op: Op, known: Known) -> Interval:
        kind = op.type
        assert isinstance(kind, Int)
        found = None if None in known else transfer(op, known, kind.limits)  # type: ignore[arg-type]
        if found and not within(found, kind.limits):
            found = (kind.wrap(found[0]),) * 2 if found[0] == found[1] else None
        return self._capped(op, found or kind.limits)


def _meets_integers(op: Op) -> bool:
    if isinstance(op, Phi):
        return False
    return isinstance(op.type, Int) or any(isinstance(operand.type, Int) for operand in op.operands)


def _widened(before: Interval, found: Interval, whole: Interval) -> Interval:
    low, high = before
    if found[0] < low:
        low = next((-stop for stop in _WIDER if whole[0] <= -stop <= found[0]), whole[0])
    if found[1] > high:
        high = next((stop for stop in _WIDER if found[1] <= stop <= whole[1]), whole[1])
    return low, high


def transfer(op: Op, known: Sequence[Interval], whole: Interval) -> Interval | None:
    """The range of a result, from those of the operands."""
    if op.code in INTEGER_ARITHMETIC:
        return intervals.exact(op.code, known[0], known[1], whole)
    if op.primitive:
        return _of_primitive(op, known, whole)
    match op:
        case Compare("icmp", [a, _]) if a.type is not I1 or op.predicate[0] != "s":
            for holds in (True, False):
                first, second = intervals.given(op.predicate, holds, known[0], known[1])
                if is_empty(first) or is_empty(second):
                    return _TRUTH[not holds]
        case Op("select"):
            condition, chosen, other = known
            if condition[0] != condition[1]:
                return hull(chosen, other)
            return chosen if condition[0] else other
        case Op("sext", [a]):
            return (-known[0][1], -known[0][0]) if a.type is I1 else known[0]
        case Op("zext", [Value(type=Int() as narrow)]):
            return intervals.unsigned(known[0], narrow.limits)
        case Op("trunc"):
            return known[0]
    return None


def _of_primitive(op: Op, known: Sequence[Interval], whole: Interval) -> Interval | None:
    match op.primitive:
        case ["index", sign]:
            return _position(known[0], known[1], sign == "s")
        case ["advance", "s", _]:  # it saturates
            low, high = (min(max(end, whole[0]), whole[1]) for end in intervals.plus(*known))
            return low, high
        case ["advance", "u", _] if known[0][0] >= 0 and known[1][0] >= 0:
            return intervals.plus(*known)
        case ["divide", part, sign, _]:
            if sign == "u":
                known = [intervals.unsigned(each, whole) for each in known]
            return intervals.quotient(*known) if part == "quotient" else intervals.remainder(*known)
    return None


def _position(index: Interval, extent: Interval, signed: bool) -> Interval | None:
    """An index out of bounds is undefined, so one into a short axis is short, whatever computed it."""
    if within(extent, INT32):
        return index if within(index, (0, INT32[1])) else (0, INT32[1])
    return index if index[0] >= 0 or not signed else None
