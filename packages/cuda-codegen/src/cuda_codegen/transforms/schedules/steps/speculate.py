"""Divides and takes roots without a branch, and does a few repeats of a loop again if an operand was extreme.

    for j { %w = fdiv %m, %r ... }    ->    for each 8 repeats { %w = quick_divide %m, %r ...
                                                                 if any operand was unsafe { the 8 again } }

The branch inside each `div.rn` keeps ptxas from overlapping one repeat with the next. With `widen=2`,
every other addition of a float32 to a float64 leaves the unit for conversions, which is the slowest, alone.
"""

import itertools
import math

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Call, Callee, Op, callee_name
from cuda_codegen.ir.primitives.quick import SAFE_WORDS
from cuda_codegen.ir.types import F32, F64, I32, I64, size_of
from cuda_codegen.ir.values import Value, integer, real
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.schedules.forms import Touch, may_trap
from cuda_codegen.transforms.schedules.outline import Outline, acts, trips_of
from cuda_codegen.transforms.schedules.writing.lanes import Carried, Copier, Lane, Lanes

_WITHOUT_SIGN = integer(I32, 2**31 - 1)


def _is_division_or_root(op: Op) -> bool:
    return op.type in (F32, F64) and (op.code == "fdiv" or callee_name(op) in ("__nv_sqrtf", "__nv_sqrt"))


def _widened_term(op: Op) -> Op | None:
    """The conversion, if it adds a float32 to a float64."""
    for operand in op.operands if op.code == "fadd" and op.type is F64 else ():
        if isinstance(operand, Op) and operand.code == "fpext" and operand.operands[0].type is F32:
            return operand
    return None


def slow_operations(outline: Outline, loop: Op, widens: bool = False) -> list[Op]:
    """The divisions and roots of a loop that can run twice, and where a wrong number does no harm.

    With `widens`, its additions of a float32 to a float64 count too.
    """
    ops = list(inside(loop))[1:]
    if trips_of(loop) is None or not outline.is_regular(loop):
        return []
    if any(acts(op) or op.is_loop or may_trap(op) for op in ops):
        return []
    invariants = set(outline.invariants(loop))
    is_slow = (op for op in ops if _is_division_or_root(op) or (widens and _widened_term(op)))
    found = [op for op in is_slow if op not in invariants]
    wrong = _reached_from(outline, found, set(ops))
    loads = (op for op in ops if isinstance(op, Touch))
    return found if all(wrong.isdisjoint([load, *outline.around[load]]) for load in loads) else []


def _reached_from(outline: Outline, sources: list[Op], within: set[Op]) -> set[Op]:
    """All that a wrong number can change, in this repeat or a later one."""

    def following(op: Op) -> set[Op]:
        return within.intersection([*outline.users[op], *outline.results[op]])

    return reached(within.intersection(sources), following)


class _Speculation:
    def __init__(self, copier: Copier, operations: list[Op], widen: int) -> None:
        self._copier, self._writer, self._operations = copier, copier.writer, operations
        self._is_quick = itertools.cycle([True] + [False] * (widen - 1))  # for each addition in turn
        self._sizes: dict[Value, None] = {}  # the top words of the operands, without a sign that may be any
        self._terms: list[Value] = []  # the float32s that were added

    def _top_word(self, number: Value) -> Value:
        writer = self._writer
        if number.type is F32:
            return writer.cast("bitcast", number, I32)
        bits = writer.cast("bitcast", number, I64)
        return writer.cast("trunc", writer.arithmetic("lshr", bits, integer(I64, 32)), I32)

    def _divide_or_take_root(self, op: Op, lane: Lane) -> None:
        writer, operands = self._writer, [lane[operand] for operand in op.operands]
        words = [self._top_word(operand) for operand in operands]
        if op.code == "fdiv":
            words = [writer.arithmetic("and", word, _WITHOUT_SIGN) for word in words]
        self._sizes |= dict.fromkeys(words)
        name = "divide" if op.code == "fdiv" else "root"
        lane.values[op] = writer.pure(f"quick_{name}_f{8 * size_of(op.type)}", op.type, *operands)

    def _quick(self, op: Op, lanes: Lanes) -> None:
        conversion = _widened_term(op)
        for lane in lanes:
            if not conversion:
                self._divide_or_take_root(op, lane)
            elif next(self._is_quick):
                total = op.operands[1] if op.operands[0] is conversion else op.operands[0]
                self._terms.append(lane[conversion.operands[0]])
                lane.values[op] = self._writer.pure("quick_add_f64", F64, lane[total], self._terms[-1])
            else:
                self._copier.copy(op, [lane])

    def _were_finite(self) -> Value:
        """An infinity or a NaN stays in a sum of products, which tests two terms with each instruction."""
        writer, terms = self._writer, self._terms
        total: Value = real(F32, 0)
        for first, second in itertools.zip_longest(terms[::2], terms[1::2], fillvalue=real(F32, 1)):
            total = writer.add(Call(Callee("__nv_fmaf", F32, (F32,) * 3, True), [first, second, total]))
        size = writer.arithmetic("and", self._top_word(total), _WITHOUT_SIGN)
        return writer.compare("ult", size, self._top_word(real(F32, math.inf)))

    def _were_safe(self) -> Value:
        writer = self._writer
        worst: Value = integer(I32, 0)
        for size in self._sizes:
            above = writer.arithmetic("sub", size, integer(I32, SAFE_WORDS.start))
            worst = writer.add(Call(Callee("__nv_umax", I32, (I32, I32), True), [worst, above]))
        return writer.both(writer.compare("ult", worst, integer(I32, len(SAFE_WORDS))), self._were_finite())

    def write_turns(self, carried: Carried, first: Affine, count: int, state: Values) -> Values:
        copier, self._sizes, self._terms = self._copier, {}, []
        copier.rules |= dict.fromkeys(self._operations, self._quick)
        hoped = copier.write_turns(carried, first, count, state)
        for op in self._operations:
            del copier.rules[op]

        def one_turn(turn: Affine, now: Values) -> Values:
            return copier.write_turns(carried, first + turn, 1, now)

        def with_care() -> Values:
            """Unrolled, it would share values with the quick repeats, which would have to keep them."""
            return self._writer.over(ZERO, count, 1, state, one_turn, (), keep_rolled=True)

        return self._writer.choose(self._were_safe(), lambda: hoped, with_care)


def speculate(copier: Copier, widen: int) -> bool:
    """Returns whether any loop has something to speculate on. `widen` is 0 to leave all additions alone."""
    for loop in copier.outline.loops:
        if operations := slow_operations(copier.outline, loop, widens=widen > 0):
            for op in operations:
                copier.keep_together(op, within=loop)
            copier.turns[loop] = _Speculation(copier, operations, widen).write_turns
    return bool(copier.turns)
