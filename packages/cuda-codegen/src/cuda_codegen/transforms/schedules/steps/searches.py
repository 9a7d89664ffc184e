"""Finds a loop that only keeps the best item so far, so that parts of it can be searched apart.

    for j { if x[j] > top { top = x[j]; best = j } }

Each part keeps its own best, and the repeat that found it. Of two equal ones the loop would have kept the
first, or with `>=` the last.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.ops import Compare, Op, Phi
from cuda_codegen.ir.types import I1
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.schedules.forms import Linear
from cuda_codegen.transforms.schedules.writing.writer import Writer

_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_NEGATED = {"lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


class Search(NamedTuple):
    tests: list[Op]  # the last decides
    replaces_if: bool  # the value of that test which lets a new item in
    news: list[Value]  # what each variable then gets
    key: int  # the position, among the variables, of the one that is compared
    predicate: str  # of the new item, against that variable
    keeps_nan: bool  # whether the first NaN is the best of all, as in NumPy

    def _beats(self, writer: Writer, new: Value, old: Value) -> Value:
        is_better = writer.compare(f"{self.predicate[:2]}t", new, old)
        return writer.both(is_better, writer.compare("ord", old, old)) if self.keeps_nan else is_better

    def better(self, writer: Writer, first: Values, second: Values) -> Values:
        """Each has the loop's variables, and then the number of the repeat that set them."""
        new, old = second[self.key], first[self.key]
        is_no_worse = writer.negated(self._beats(writer, old, new))
        wins_tie = writer.compare("slt" if self.predicate[2] == "t" else "sgt", second[-1], first[-1])
        wins = writer.arithmetic("or", self._beats(writer, new, old), writer.both(is_no_worse, wins_tie))
        return [writer.select(wins, chosen, other) for chosen, other in zip(second, first, strict=True)]


def _comparison_in(tests: Sequence[Op]) -> tuple[Compare, Value | None] | None:
    """Of two items, and the value that must be no NaN beside that."""
    match tests:
        case [Compare() as comparison] if comparison.predicate[1:] in _MIRRORED:
            return comparison, None
        case [
            Compare(predicate="ugt" | "ult") as comparison,
            Compare(predicate="ord") as check,
            Op("and") as both,
        ]:
            is_one_value = check.operands[0] is check.operands[1]
            return (comparison, check.operands[0]) if is_one_value and both.operands == tests[:2] else None
    return None


def search_in(variables: Sequence[Phi], ops: Sequence[Op], late: set[Value]) -> Search | None:
    """`ops` compute the variables' next values, and `late` is all that depends on the variables."""
    steps = [phi.operands[1] for phi in variables]
    tests = [op for op in ops if op not in steps and not (isinstance(op, Linear) and op not in late)]
    if not (found := _comparison_in(tests)):
        return None
    comparison, no_nan = found
    arms: dict[Value, tuple[bool, Value]] = {}  # for each variable: when it is replaced, and by what
    for phi, step in zip(variables, steps, strict=True):
        match step:
            case Op("select", [condition, chosen, other]) if condition is tests[-1] and phi in (
                chosen,
                other,
            ):
                arms[phi] = (True, chosen) if other is phi else (False, other)
    if len(arms) < len(variables) or any(new in late or new.type is I1 for _, new in arms.values()):
        return None
    (item, held), sign, relation = comparison.operands, comparison.predicate[0], comparison.predicate[1:]
    if item in arms:
        item, held, relation = held, item, _MIRRORED[relation]
    if held not in arms or arms[held][1] is not item or len({when for when, _ in arms.values()}) > 1:
        return None
    replaces_if = arms[held][0]
    keeps_nan = no_nan is held and replaces_if
    if comparison.code == "fcmp" and not keeps_nan and (sign != "o" or not replaces_if):
        return None  # a NaN would get in, and out again
    key = next(position for position, phi in enumerate(variables) if phi is held)
    predicate = sign + (relation if replaces_if else _NEGATED[relation])
    return Search(tests, replaces_if, [new for _, new in arms.values()], key, predicate, keeps_nan)
