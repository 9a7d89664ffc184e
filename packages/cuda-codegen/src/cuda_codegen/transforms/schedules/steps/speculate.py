"""Divides and takes roots without a branch, and does a few repeats of a loop again if an operand was extreme.

    for j { %w = fdiv %m, %r ... }    ->    for each 8 repeats { %w = quick_divide %m, %r ...
                                                                 if any operand was unsafe { the 8 again } }

The branch inside each `div.rn` keeps ptxas from overlapping one repeat with the next.
"""

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import Call, Callee, Op, callee_name
from cuda_codegen.ir.primitives.quick import SAFE
from cuda_codegen.ir.types import F32
from cuda_codegen.ir.values import Value, real
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.schedules.forms import Touch, may_trap
from cuda_codegen.transforms.schedules.outline import Outline, acts, trips_of
from cuda_codegen.transforms.schedules.writing.lanes import Carried, Copier, Lanes


def slow_operations(outline: Outline, loop: Op) -> list[Op]:
    """The divisions and roots of a loop that can run twice, and where a wrong number does no harm."""
    ops = list(inside(loop))[1:]
    if trips_of(loop) is None or not outline.is_regular(loop):
        return []
    if any(acts(op) or op.is_loop or may_trap(op) for op in ops):
        return []
    invariants = set(outline.invariants(loop))
    is_slow = (op for op in ops if op.code == "fdiv" or callee_name(op) == "__nv_sqrtf")
    found = [op for op in is_slow if op.type is F32 and op not in invariants]
    wrong = _reached_from(outline, found, set(ops))
    loads = (op for op in ops if isinstance(op, Touch))
    return found if all(wrong.isdisjoint([load, *outline.around[load]]) for load in loads) else []


def _reached_from(outline: Outline, sources: list[Op], within: set[Op]) -> set[Op]:
    """All that a wrong number can change, in this repeat or a later one."""

    def following(op: Op) -> set[Op]:
        return within.intersection([*outline.users[op], *outline.results[op]])

    return reached(within.intersection(sources), following)


class _Speculation:
    def __init__(self, copier: Copier, operations: list[Op]) -> None:
        self._copier, self._writer, self._operations = copier, copier.writer, operations
        self._sizes: dict[Value, None] = {}  # of the operands

    def _call(self, name: str, *arguments: Value) -> Value:
        return self._writer.add(Call(Callee(f"__nv_{name}f", F32, (F32,) * len(arguments), True), arguments))

    def _quick(self, op: Op, lanes: Lanes) -> None:
        for lane in lanes:
            operands = [lane[operand] for operand in op.operands]
            if op.code == "fdiv":
                self._sizes |= dict.fromkeys(self._call("fabs", operand) for operand in operands)
            else:
                self._sizes |= dict.fromkeys(operands)
            name = "quick_divide" if op.code == "fdiv" else "quick_root"
            lane.values[op] = self._writer.pure(name, F32, *operands)

    def _were_safe(self) -> Value:
        """A NaN is passed over, and gives a NaN either way."""
        writer = self._writer
        floor, ceiling = real(F32, SAFE[0]), real(F32, SAFE[1])
        least: Value = floor
        most: Value = ceiling
        for size in self._sizes:
            least, most = self._call("fmin", least, size), self._call("fmax", most, size)
        return writer.both(writer.compare("oge", least, floor), writer.compare("ole", most, ceiling))

    def write_turns(self, carried: Carried, first: Affine, count: int, state: Values) -> Values:
        copier, self._sizes = self._copier, {}
        copier.rules |= dict.fromkeys(self._operations, self._quick)
        hoped = copier.write_turns(carried, first, count, state)
        for op in self._operations:
            del copier.rules[op]

        def with_care() -> Values:
            return self._writer.over(
                ZERO, count, 1, state, lambda turn, now: copier.write_turns(carried, first + turn, 1, now), ()
            )

        return self._writer.choose(self._were_safe(), lambda: hoped, with_care)


def speculate(copier: Copier) -> bool:
    """Returns whether any loop has something to speculate on."""
    for loop in copier.outline.loops:
        if operations := slow_operations(copier.outline, loop):
            for op in operations:
                copier.keep_together(op, within=loop)
            copier.turns[loop] = _Speculation(copier, operations).write_turns
    return bool(copier.turns)
