"""Which loads and atomics of a checked kernel are there for threads to talk to one another."""

from collections.abc import Callable, Sequence
from typing import NotRequired, TypedDict

from cuda_codegen.analysis.accesses import pointers_of
from cuda_codegen.ir.events import CheckEvent
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Access, Block, Call, Op, callee_name
from cuda_codegen.ir.primitives import PREFIX
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.support.graphs import reached

_ORDERING = frozenset(
    {CheckEvent.FLAG, CheckEvent.ACQUIRE, CheckEvent.SWAP, CheckEvent.FENCE, CheckEvent.GRID}
)
_GRID_COUNTER = f"{PREFIX}counter"
_Origin = Value | str  # a pointer that comes from no other, or the callee that gives a shared array


class NumberedSite(TypedDict):
    """Of what a report says of an operation, the part that the compiler reads."""

    number: str
    in_kernel: bool
    kernel_line: int
    wait: NotRequired[str]


def site_number(mark: Op) -> str:
    """Of a `check_at`. Empty where LLVM has merged the marks of several branches."""
    number = mark.operands[0]
    return str(number.value) if isinstance(number, IntConstant) else ""


def is_load(op: Op) -> bool:
    return op.code == "load" or op.primitive[:2] == ("hinted", "ld")


def is_store(op: Op) -> bool:
    return op.code == "store" or op.primitive[:2] == ("hinted", "st")


def is_atomic(op: Op) -> bool:
    return op.code in ("atomicrmw", "cmpxchg") or op.primitive[:1] == ("atomic",)


def _operation(atomic: Op) -> str:
    if isinstance(atomic, Access):
        return atomic.operation or "cas"
    return atomic.primitive[1]


class Roles:
    """`events` has the event of each operation that touches memory or is a fence."""

    def __init__(self, module: Module, sites: Sequence[NumberedSite]) -> None:
        self._waits = {site["number"]: site["wait"] for site in sites if "wait" in site}
        self.events: dict[Op, CheckEvent] = {}
        self._has_fence = any(self._wait(op) == "fence" for op in module.ops())
        for function in module.functions.values():
            self._classify(function)

    @property
    def order_threads(self) -> bool:
        return not _ORDERING.isdisjoint(self.events.values())

    def _wait(self, op: Op) -> str | None:
        """The marks tell the program's own fences from those of a grid barrier."""
        return self._waits.get(site_number(op)) if op.primitive == ("check", "at") else None

    def _classify(self, function: Function) -> None:
        flow, used, steering = Flow(function), function.used_values(), _steering(function)
        looping = {op for block in flow.looping for op in block.ops}
        before_wait = _reaching(flow, self._wait, lambda _: False)
        before_atomic: dict[_Origin, set[Op]] = {}

        def precedes_atomic(load: Op, origin: _Origin) -> bool:
            """On the same array, with no barrier between."""
            if origin not in before_atomic:
                before_atomic[origin] = _reaching(
                    flow,
                    lambda op: is_atomic(op) and origin in _origins(op.operands[0]),
                    lambda op: op.primitive[:1] == ("barrier",),
                )
            return load in before_atomic[origin]

        def role_of_load(load: Op) -> CheckEvent:
            if load not in steering:
                return CheckEvent.READ
            if load in before_wait or (load in looping and load.has_effect):
                return CheckEvent.FLAG
            peeks = any(precedes_atomic(load, origin) for origin in _origins(load.operands[0]))
            return CheckEvent.PEEK if peeks else CheckEvent.READ

        for op in function.ops():
            if self._wait(op) == "fence":
                self.events[op] = CheckEvent.FENCE
            elif is_store(op):
                self.events[op] = CheckEvent.WRITE
            elif is_load(op):
                self.events[op] = role_of_load(op)
            elif is_atomic(op) and (event := self._role_of_atomic(op, op in used, op in looping)):
                self.events[op] = event

    def _role_of_atomic(self, atomic: Op, is_used: bool, is_looping: bool) -> CheckEvent | None:
        operation = _operation(atomic)
        if _GRID_COUNTER in _origins(atomic.operands[0]):
            return CheckEvent.GRID if operation == "add" else None
        if operation == "xchg":
            return CheckEvent.SWAP
        signals = self._has_fence or is_looping or operation == "cas"
        return CheckEvent.ACQUIRE if signals and is_used else CheckEvent.ATOMIC


def _bases(pointer: Value) -> list[Value]:
    return pointers_of(pointer) if isinstance(pointer, Op) and pointer.code not in ("load", "call") else []


def _origins(pointer: Value) -> set[_Origin]:
    """The arrays that a pointer may be into."""
    found: set[_Origin] = set()
    for value in reached([pointer], _bases):
        if isinstance(value, Call) and (value.callee.is_memory or callee_name(value) == _GRID_COUNTER):
            found.add(value.callee.name)
        elif not _bases(value):
            found.add(value)
    return found


def _computed_from(value: Value) -> list[Value]:
    """Nothing for what is read from memory."""
    return value.operands if isinstance(value, Op) and not (is_load(value) or is_atomic(value)) else []


def _steering(function: Function) -> set[Value]:
    """The values that a compare-and-swap expects, or that decide a branch other than an index's check."""
    failing = {
        block for block in function.blocks if any(op.primitive[:2] == ("check", "index") for op in block.ops)
    }
    deciding = []
    for op in function.ops():
        if op.code in ("branch", "switch") and failing.isdisjoint(op.targets):
            deciding.append(op.operands[0])
        elif is_atomic(op) and _operation(op) == "cas":
            deciding.append(op.operands[1])
    return reached(deciding, _computed_from)


def _reaching(flow: Flow, is_goal: Callable[[Op], object], stops: Callable[[Op], bool]) -> set[Op]:
    """The operations from which a path leads to a goal without passing a stop."""
    found: set[Op] = set()
    entered: set[Block] = set()  # those from whose end a goal is reached
    pending = [(block, False) for block in flow.order]
    while pending:
        block, reaches = pending.pop()
        for op in reversed(block.ops):
            reaches = bool(is_goal(op)) or (reaches and not stops(op))
            if reaches:
                found.add(op)
        fresh = set(flow.predecessors[block]) - entered if reaches else set()
        entered |= fresh
        pending += ((before, True) for before in fresh)
    return found
