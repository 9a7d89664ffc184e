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
    test: Op
    replaces_if: bool  # the value of the test that lets a new item in
    news: list[Value]  # what each variable then gets
    key: int  # the position, among the variables, of the one that is compared
    predicate: str  # of the new item, against that variable

    def better(self, writer: Writer, first: Values, second: Values) -> Values:
        """Each has the loop's variables, and then the number of the repeat that set them."""
        sign, relation = self.predicate[0], self.predicate[1:]
        new, old = second[self.key], first[self.key]
        is_better = writer.compare(f"{sign}{relation[0]}t", new, old)
        is_equal = writer.compare("oeq" if sign == "o" else "eq", new, old)
        wins_tie = writer.compare("slt" if relation[1] == "t" else "sgt", second[-1], first[-1])
        wins = writer.arithmetic("or", is_better, writer.both(is_equal, wins_tie))
        return [writer.select(wins, chosen, other) for chosen, other in zip(second, first, strict=True)]


def search_in(variables: Sequence[Phi], ops: Sequence[Op], late: set[Value]) -> Search | None:
    """`ops` compute the variables' next values, and `late` is all that depends on the variables."""
    steps = [phi.operands[1] for phi in variables]
    others = [op for op in ops if op not in steps and not (isinstance(op, Linear) and op not in late)]
    if len(others) != 1 or not isinstance(test := others[0], Compare) or test.predicate[1:] not in _MIRRORED:
        return None
    arms: dict[Value, tuple[bool, Value]] = {}  # for each variable: when it is replaced, and by what
    for phi, step in zip(variables, steps, strict=True):
        match step:
            case Op("select", [condition, chosen, other]) if condition is test and phi in (chosen, other):
                arms[phi] = (True, chosen) if other is phi else (False, other)
    if len(arms) < len(variables) or any(new in late or new.type is I1 for _, new in arms.values()):
        return None
    (item, held), sign, relation = test.operands, test.predicate[0], test.predicate[1:]
    if item in arms:
        item, held, relation = held, item, _MIRRORED[relation]
    if held not in arms or arms[held][1] is not item or len({when for when, _ in arms.values()}) > 1:
        return None
    replaces_if = arms[held][0]
    if test.code == "fcmp" and (sign != "o" or not replaces_if):  # a NaN would get in
        return None
    key = next(position for position, phi in enumerate(variables) if phi is held)
    return Search(
        test,
        replaces_if,
        [new for _, new in arms.values()],
        key,
        sign + (relation if replaces_if else _NEGATED[relation]),
    )
