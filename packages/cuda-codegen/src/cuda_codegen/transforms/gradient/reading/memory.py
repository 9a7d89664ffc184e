"""Sorts a kernel's memory into areas that do not overlap, and finds what the kernel does with each."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from cuda_codegen.analysis.accesses import DERIVED, pointers_of
from cuda_codegen.ir.module import Memory
from cuda_codegen.ir.ops import Access, Call, Op, Slot, callee_name
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import Pointer, View
from cuda_codegen.ir.values import Constant, Parameter, Value
from cuda_codegen.transforms.gradient.tree import Tree
from cuda_codegen.variants.gradients import UNSEEN, ArrayTraits

DYNAMIC = "dynamic"


@dataclass(eq=False)
class Area:
    """Arrays that overlap, or that one pointer can point into."""

    arrays: list[ArrayTraits] = field(default_factory=list)
    spaces: set[str] = field(default_factory=set)  # "global", "shared", "local", "constant" and UNSEEN
    roots: list[Hashable] = field(default_factory=list)
    reads: list[Op] = field(default_factory=list)
    writes: list[Op] = field(default_factory=list)
    is_steady: bool = True  # whether every load sees what was there before the launch

    @property
    def names(self) -> set[str]:
        return {array.name for array in self.arrays} | (self.spaces & {UNSEEN})

    @property
    def is_private(self) -> bool:
        return self.spaces == {"local"}


def is_address(value: Value) -> bool:
    return isinstance(value.type, Pointer | View)


def is_float_sum(op: Op) -> bool:
    return op.primitive[:2] == ("atomic", "add") and op.primitive[2][0] in "fb"


class Areas:
    """`signals` says that threads may wait for one another without a barrier."""

    def __init__(
        self, tree: Tree, arrays: Sequence[ArrayTraits], memory: Mapping[str, Memory], signals: bool
    ) -> None:
        self._memory = memory
        self._traits = {f"{array.name}.data": array for array in arrays}
        self._leaders: dict[Hashable, Hashable] = {}
        for array in arrays:
            self._unite(array, array.group)
        for op in filter(is_address, tree.ops):
            if op.code not in DERIVED:
                continue
            for source in pointers_of(op):
                if not isinstance(source, Constant):
                    self._unite(op, self._root(source))
        self._areas: dict[Hashable, Area] = defaultdict(Area)
        roots = [self._root(op) for op in tree.ops if is_address(op) and op.code not in DERIVED]
        for root in dict.fromkeys([*arrays, *roots]):
            self._add_root(root)
        self._classify(tree, signals)

    @property
    def all(self) -> list[Area]:
        return list(self._areas.values())

    def of(self, address: Value) -> Area:
        return self._areas[self._leader(self._root(address))]

    def touched_by(self, op: Op) -> list[Area]:
        if op.code in DERIVED or op.code == "icmp" or op.primitive[:1] == ("sharing",):
            return []
        return [self.of(pointer) for pointer in pointers_of(op)]

    def _root(self, address: Value) -> Hashable:
        """An address that comes from others stands for itself."""
        if isinstance(address, Parameter):
            return self._traits.get(address.name, UNSEEN)
        if isinstance(address, Call) and address.callee.is_memory:
            name = callee_name(address)
            return DYNAMIC if self._memory[name]["space"] == DYNAMIC else name
        is_known = isinstance(address, Op) and (isinstance(address, Slot) or address.code in DERIVED)
        return address if is_known else UNSEEN

    def _add_root(self, root: Hashable) -> None:
        area = self._areas[self._leader(root)]
        area.roots.append(root)
        if isinstance(root, ArrayTraits):
            area.arrays.append(root)
            area.spaces.add("global")
        elif isinstance(root, Slot):
            area.spaces.add("local")
        elif root in (DYNAMIC, UNSEEN):
            area.spaces.add("shared" if root == DYNAMIC else UNSEEN)
        else:
            area.spaces.add(self._memory[str(root)]["space"])

    def _leader(self, key: Hashable) -> Hashable:
        while (leader := self._leaders.get(key, key)) != key:
            self._leaders[key], key = self._leaders.get(leader, leader), leader
        return key

    def _unite(self, first: Hashable, second: Hashable) -> None:
        self._leaders[self._leader(first)] = self._leader(second)

    def _classify(self, tree: Tree, has_waited: bool) -> None:
        after_wait: set[Area] = set()
        for op in tree.ops:
            has_waited |= op.effect is Effect.WAIT
            for area in self.touched_by(op):
                only_writes = op.code == "store" or op.primitive[:1] == ("atomic",)
                if not only_writes:
                    area.reads.append(op)
                    area.is_steady &= not area.writes
                    after_wait.update([area] if has_waited else [])
                if not (isinstance(op, Access) and op.code == "load"):
                    area.writes.append(op)
        for area in (area for area in self.all if area.writes):
            reading, writing = (
                {loop for op in ops for loop in tree.loops_around(tree.home[op])}
                for ops in (area.reads, area.writes)
            )
            area.is_steady &= area not in after_wait and reading.isdisjoint(writing)
