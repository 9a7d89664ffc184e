"""What a thread is known to have in memory, so that it need not load it again or store it twice."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.ops import Block, Op
from cuda_codegen.ir.types import Type, size_of
from cuda_codegen.ir.values import FALSE, TRUE, Value
from cuda_codegen.transforms.schedules.forms import Root, Touch, consequences


class Cell(NamedTuple):
    root: Root
    offset: Affine
    type: Type

    def may_overlap(self, other: "Cell") -> bool:
        """Of the same array."""
        if self.offset.terms != other.offset.terms:
            return True
        distance = other.offset.constant - self.offset.constant
        return -size_of(other.type) < distance < size_of(self.type)


def implies(condition: Value, consequence: Value) -> bool:
    if consequence is TRUE or consequence is condition:
        return True
    if condition is TRUE or consequence is FALSE:
        return False
    tests = (known for known in consequences(consequence, True) if not _is_conjunction(*known))
    return set(consequences(condition, True)).issuperset(tests)


def _is_conjunction(part: Value, holds: bool) -> bool:
    return holds and isinstance(part, Op) and part.code == "and"


def either(a: Value, b: Value) -> Value | None:
    """A guard at hand that holds exactly where one of these does, as `c` for `c and d` and `c and not d`."""
    if implies(a, b):
        return b
    if implies(b, a):
        return a
    for outer, test in _last_tests(a):
        for other_outer, other_test in _last_tests(b):
            if outer is other_outer and (_negates(test, other_test) or _negates(other_test, test)):
                return outer
    return None


def _last_tests(guard: Value) -> list[tuple[Value, Value]]:
    """The ways to read it as the guard of the code around a branch, and that branch's test."""
    match guard:
        case Op("and", [outer, test]):
            return [(TRUE, guard), (outer, test)]
    return [(TRUE, guard)]


def _negates(a: Value, b: Value) -> bool:
    return isinstance(a, Op) and a.code == "xor" and a.operands == [b, TRUE]


Contents = dict[Root, dict[Cell, tuple[Value, Value]]]  # a value, and the guard under which the cell holds it


class Cells:
    def __init__(self) -> None:
        self.contents: Contents = defaultdict(dict)
        self._unread: dict[Root, dict[Cell, list[tuple[Touch, Block]]]] = defaultdict(dict)

    def saved(self) -> Contents:
        return defaultdict(dict, {root: dict(cells) for root, cells in self.contents.items()})

    def keep_only(self, other: Contents) -> None:
        """Where two ways join."""
        for root, cells in self.contents.items():
            self.contents[root] = {
                cell: held for cell, held in cells.items() if other[root].get(cell) == held
            }

    def forget(self, roots: Iterable[Root]) -> None:
        for root in roots:
            self.contents[root], self._unread[root] = {}, {}

    def forget_what_others_can_write(self) -> None:
        known = [*self.contents, *self._unread]
        self.forget(root for root in known if root.space != "local" and not root.apart)

    def value_of(self, cell: Cell, guard: Value) -> Value | None:
        value, where = self.contents[cell.root].get(cell, (None, TRUE))
        return value if implies(guard, where) else None

    def note_load(self, cell: Cell, load: Touch) -> None:
        unread = self._unread[cell.root]
        is_shared = cell.root.space == "shared"  # then another lane may be reading any of them
        for other in [other for other in unread if is_shared or cell.may_overlap(other)]:
            del unread[other]
        self.contents[cell.root][cell] = load, load.guard

    def unread_stores(self, cell: Cell) -> list[tuple[Touch, Block]]:
        """Those to this cell that could as well happen now, the latest last."""
        return self._unread[cell.root].setdefault(cell, [])

    def note_store(self, cell: Cell, store: Touch, block: Block) -> None:
        for table in (self.contents[cell.root], self._unread[cell.root]):
            for other in [other for other in table if other != cell and cell.may_overlap(other)]:
                del table[other]
        self.unread_stores(cell).append((store, block))
        if cell.root.space == "shared":  # published kernels count on a warp's lanes to store in step
            self.contents[cell.root] = {}
        else:
            self.contents[cell.root][cell] = store.operands[2], store.guard
