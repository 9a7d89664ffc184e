"""Which memory each pointer or view of a function can point into, and so which arrays a kernel writes."""

from collections import defaultdict
from enum import Enum, auto

from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Call, Op, callee_name
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import PTR, Pointer, Vector, View
from cuda_codegen.ir.values import Parameter, Value, Verbatim

# Pointers and views that come from others.
DERIVED = frozenset({"getelementptr", "bitcast", "addrspacecast", "phi", "select", "view", "item_address"})
LOADS = ("load", "load_item")


class Area(Enum):
    """Memory that is not an argument's."""

    PRIVATE = auto()  # shared and local arrays: small, and apart from every argument
    CONSTANT = auto()  # captured tables: of any size, and apart too
    UNKNOWN = auto()


Root = Parameter | Area


def pointers_of(op: Op) -> list[Value]:
    return [operand for operand in op.operands if isinstance(operand.type, Pointer | View)]


class Accesses:
    def __init__(self, module: Module, function: Function) -> None:
        self._module = module
        self._roots: dict[Value, set[Root]] = {
            each: {each} for each in function.parameters if each.type is PTR
        }
        self.written: set[Root] = set()
        self.stored: set[Root] = set()  # of the written ones, those that are not only lent
        self.touched: set[Root] = set()
        self._trace(function)
        for op in function.ops():
            self._classify(op)

    @property
    def other_writers(self) -> bool:
        """Whether a fence or foreign code suggests that memory changes behind the kernel."""
        return Area.UNKNOWN in self.written or any(map(self._suggests_writer, self._module.ops()))

    def roots(self, pointer: Value) -> set[Root]:
        if pointer in self._roots:
            return self._roots[pointer]
        is_nothing = isinstance(pointer, Verbatim) and pointer.value in ("null", "undef")
        return set() if is_nothing else {Area.UNKNOWN}

    def _trace(self, function: Function) -> None:
        users: dict[Value, list[Op]] = defaultdict(list)
        for op in function.ops():
            if not isinstance(op.type, Pointer | View):
                continue
            self._roots[op] = set() if op.code in DERIVED else {self._area(op)}
            if op.code in DERIVED:
                for operand in pointers_of(op):
                    users[operand].append(op)
        pending = list(users)[::-1]
        while pending:
            pointer = pending.pop()
            roots = self.roots(pointer)
            for user in users.get(pointer, ()):
                if not roots <= self._roots[user]:
                    self._roots[user] |= roots
                    pending.append(user)

    def _area(self, op: Op) -> Area:
        if isinstance(op, Call) and op.callee.is_memory:
            is_constant = self._module.memory[op.callee.name]["space"] == "constant"
            return Area.CONSTANT if is_constant else Area.PRIVATE
        return Area.PRIVATE if op.code == "alloca" else Area.UNKNOWN

    def _classify(self, op: Op) -> None:
        if op.code == "icmp" or (op.code in DERIVED and not isinstance(op.type, Vector)):
            return
        # Any use but a plain load counts as a write, since a pointer that escapes can be written through.
        only_reads = (op.code in LOADS and not op.has_effect) or op.effect is Effect.OUTPUT
        only_reads |= op.primitive[:1] in (("sharing",), ("address",))
        for pointer in pointers_of(op):
            self.touched |= self.roots(pointer)
            if not only_reads:
                self.written |= self.roots(pointer)
                self.stored |= self.roots(pointer) if self._stores(op) else set()

    def _stores(self, op: Op) -> bool:
        if not isinstance(op, Call):
            return op.code in ("store", "store_item", "atomicrmw", "cmpxchg")
        if callee := self._module.functions.get(op.callee.name):
            return any(
                callee_name(each) in self._module.functions or self._stores(each) for each in callee.ops()
            )
        return op.effect is Effect.ATOMIC and op.primitive[1] not in ("ld", "load")

    def _suggests_writer(self, op: Op) -> bool:
        if not isinstance(op, Call):
            return op.code == "fence"
        name = op.callee.name
        if op.callee.pure or name.startswith(("llvm.", "__nv_")):
            return False
        if name in self._module.functions:  # it may write through a pointer that it makes or loads
            ops = self._module.functions[name].ops()
            return any(each.code in ("inttoptr", *LOADS) and each.type is PTR for each in ops)
        return op.effect in (None, Effect.FENCE)
