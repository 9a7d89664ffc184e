"""Proves what ranges cannot, since it depends on how two variables compare.

    if reach <= x:
        for k in range(reach + 1):
            a[x - k]                    # is not negative
    if y < h:
        (y + 1) % h                     # needs one subtraction at most

An inequality is a sum that is not negative. A proof subtracts known ones until ranges settle the rest.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from cuda_codegen.analysis import intervals
from cuda_codegen.analysis.affine import Affine
from cuda_codegen.analysis.extrema import extremum_of
from cuda_codegen.analysis.intervals import Interval, within
from cuda_codegen.analysis.ranges import Ranges, limits
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.ops import Block, Compare, Op, Phi
from cuda_codegen.ir.types import I1, I64, Int
from cuda_codegen.ir.values import TRUE, IntConstant, Value

# These keep the time of a proof that fails short, whatever the kernel's size.
_MOST_STEPS = 24
_NEAREST_GUARDS = 4
_DEEPEST_SUM = 8
_DEEPEST_CONDITION = 6

# For `a < b` and the like: whether `b` is the greater, and by how much at least.
_ORDERS = {"lt": (True, 1), "le": (True, 0), "gt": (False, 1), "ge": (False, 0)}


class Laps(NamedTuple):
    """The dividend of a remainder is at most one divisor away from it, on these sides."""

    below: bool
    above: bool


class Inequalities:
    """`naturals` are the indexings and divisions whose first operand only this shows not to be negative."""

    def __init__(self, flow: Flow, ranges: Ranges) -> None:
        self.naturals: set[Op] = set()
        self.laps: dict[Op, Laps] = {}
        self._flow, self._ranges = flow, ranges
        self._sums: dict[Value, Affine] = {}
        self._numbers: dict[Value, int] = {}  # of the atoms, so that every compile searches in one order
        self._guards: dict[Value, list[Affine]] = defaultdict(list)  # what holds here, by each of its atoms
        self._definitions: dict[Value, list[Affine]] = {}
        loops = flow.loops.values() if flow.is_reducible else ()
        self._loop_of = {phi: loop for loop in loops for phi in loop.head.phis}
        questions = {block: list(filter(self._is_in_doubt, block.ops)) for block in flow.order}
        if any(questions.values()):
            self._answer(questions)

    def _is_in_doubt(self, op: Op) -> bool:
        if not op.primitive or not (known := self._ranges.operands.get(op)) or not known[0]:
            return False
        match op.primitive:
            case ["index", "s"] | ["divide", "quotient", "s", "i64"]:
                return known[0][0] < 0 <= known[0][1]
            case ["divide", "remainder", "s", "i64"]:
                return True
        return False

    def _answer(self, questions: dict[Block, list[Op]]) -> None:
        guarded: list[list[Value]] = []
        for block, entering in self._flow.scopes():
            if not entering:
                for atom in guarded.pop():
                    self._guards[atom].pop()
                continue
            guarded.append([])
            for guard in self._on_entering(block):
                for atom in guard.atoms:
                    self._guards[atom].append(guard)
                    guarded[-1].append(atom)
            for op in questions[block]:
                self._examine(op)

    def _examine(self, op: Op) -> None:
        value, (low, high) = self._sum(op.operands[0]), self._known(op)[0]
        is_natural = low >= 0 or (high >= 0 and self._proves(value))
        if is_natural and low < 0:
            self.naturals.add(op)
        if op.primitive[1] != "remainder":
            return
        divisor, least = self._sum(op.operands[1]), self._known(op)[1][0]
        if not (is_natural or low >= -least or self._proves(value + divisor)):
            return
        if high < 2 * least or self._proves(divisor * 2 - value - 1):
            is_less = high < least or self._proves(divisor - value - 1)
            self.laps[op] = Laps(below=not is_natural, above=not is_less)

    def _proves(self, claim: Affine) -> bool:
        """Whether the sum is not negative here. False may also mean that the search gave up."""
        pending, seen = deque([claim]), {claim}
        while pending:
            claim = pending.popleft()
            if claim.span(self._range)[0] >= 0:
                return True
            for rest in self._remainders(claim):
                if len(seen) >= _MOST_STEPS:
                    break
                if rest not in seen:
                    seen.add(rest)
                    pending.append(rest)
        return False

    def _remainders(self, claim: Affine) -> Iterator[Affine]:
        """Claims that each imply this one, and lack one of its atoms."""
        for atom in sorted(claim.atoms, key=self._numbers.__getitem__):
            wanted = claim.factor(atom)
            for fact in (*self._guards[atom][-_NEAREST_GUARDS:], *self._by_definition(atom)):
                if (given := fact.factor(atom)) * wanted > 0:
                    yield claim * abs(given) - fact * abs(wanted)

    def _range(self, value: Value) -> Interval:
        found = self._ranges.of.get(value) or limits(value)
        assert found
        return found

    def _known(self, op: Op) -> list[Interval]:
        """The ranges of its operands. Empty if it cannot run, or if one is not an integer."""
        known = [each for each in self._ranges.operands.get(op, ()) if each]
        return known if len(known) == len(op.operands) else []

    # Values as sums

    def _sum(self, value: Value, depth: int = 0) -> Affine:
        if isinstance(value, IntConstant):
            return Affine(constant=value.value)
        if value not in self._sums:
            found = self._expanded(value, depth + 1) if isinstance(value, Op) else None
            if found is None or len(found.terms) > _DEEPEST_SUM:
                self._numbers[value], found = len(self._numbers), Affine.atom(value)
            self._sums[value] = found
        return self._sums[value]

    def _expanded(self, op: Op, depth: int) -> Affine | None:
        """The sum that an operation is equal to, with no wrapping."""
        known = self._known(op)
        if depth > _DEEPEST_SUM or not known or not isinstance(op.type, Int):
            return None
        if I1 in (op.type, op.operands[0].type):
            return None
        code = "add" if op.primitive[:2] == ("advance", "s") else op.code
        if code in ("sext", "zext", "trunc"):
            keeps_value = within(known[0], op.type.limits) and (code != "zext" or known[0][0] >= 0)
            return self._sum(op.operands[0], depth) if keeps_value else None
        if code not in ("add", "sub", "mul"):
            return None
        result = intervals.exact(code, known[0], known[1], op.type.limits)
        if not result or not within(result, op.type.limits):
            return None
        a, b = (self._sum(operand, depth) for operand in op.operands)
        if code == "add":
            return a + b
        if code == "sub":
            return a - b
        if a.terms and b.terms:
            return None
        return a * b.constant if a.terms else b * a.constant

    # What is known

    def _on_entering(self, block: Block) -> list[Affine]:
        match [source.ops[-1] for source in self._flow.predecessors[block]]:
            case [Op("branch", [condition]) as branch]:
                return self._implied(condition, branch.targets[0] is block)
        return []

    def _implied(self, condition: Value, holds: bool, depth: int = 0) -> list[Affine]:
        if depth > _DEEPEST_CONDITION:
            return []
        match condition:
            case Compare("icmp", [a, _]) if a.type is not I1 and condition.predicate[1:] in _ORDERS:
                return self._of_comparison(condition, holds)
            case Op("and" | "or", [a, b]) if holds == (condition.code == "and"):
                return self._implied(a, holds, depth + 1) + self._implied(b, holds, depth + 1)
            case Op("xor", [a, b]) if b is TRUE:
                return self._implied(a, not holds, depth + 1)
        return []

    def _of_comparison(self, test: Compare, holds: bool) -> list[Affine]:
        known = self._known(test)
        if not known or (test.predicate[0] == "u" and any(low < 0 for low, _ in known)):
            return []
        a, b = map(self._sum, test.operands)
        rises, gap = _ORDERS[test.predicate[1:]]
        slack = (b - a if rises else a - b) - gap
        return [slack if holds else slack * -1 - 1]

    def _by_definition(self, atom: Value) -> list[Affine]:
        """What holds of a value wherever it is used."""
        if atom not in self._definitions:
            self._definitions[atom] = self._derive(atom) if isinstance(atom, Op) else []
        return self._definitions[atom]

    def _derive(self, op: Op) -> list[Affine]:
        value = Affine.atom(op)
        if isinstance(op, Phi) and op in self._loop_of:
            return self._of_counter(op, self._loop_of[op])
        if op.type is I64 and (extremum := extremum_of(op)):
            sign = 1 if extremum.is_least else -1
            return [(self._sum(arm) - value) * sign for arm in (extremum.first, extremum.second)]
        if op.primitive[:3] == ("divide", "remainder", "s") and (known := self._known(op)):
            return [self._sum(op.operands[1]) - value - 1] if known[1][0] > 0 else []
        return []

    def _of_counter(self, phi: Phi, loop: Loop) -> list[Affine]:
        """A variable that only rises, or only falls, stays on that side of its start."""
        starts = [phi.value_from(source) for source in phi.sources if source not in loop.tails]
        if len(starts) != 1:
            return []
        value = Affine.atom(phi)
        steps = [(self._sum(phi.value_from(tail)) - value).span(self._range) for tail in loop.tails]
        if all(low >= 0 for low, _ in steps):
            return [value - self._sum(starts[0])]
        if all(high <= 0 for _, high in steps):
            return [self._sum(starts[0]) - value]
        return []
