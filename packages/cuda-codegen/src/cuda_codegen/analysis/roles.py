"""Which loads and atomics of a kernel are there for threads to talk to one another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from cuda_codegen.ir.primitives import MEMORY_PREFIX, PREFIX
from cuda_codegen.ir.primitives.events import CheckEvent
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.ir import Function, Instruction, Module

_ORDERING = frozenset(
    {CheckEvent.FLAG, CheckEvent.ACQUIRE, CheckEvent.SWAP, CheckEvent.FENCE, CheckEvent.GRID}
)
_GRID_COUNTER = f"{PREFIX}counter"


def is_load(instruction: Instruction) -> bool:
    return instruction.op == "load" or instruction.primitive[:2] == ["hinted", "ld"]


def is_store(instruction: Instruction) -> bool:
    return instruction.op == "store" or instruction.primitive[:2] == ["hinted", "st"]


def is_atomic(instruction: Instruction) -> bool:
    return instruction.op in ("atomicrmw", "cmpxchg") or instruction.primitive[:1] == ["atomic"]


class Roles:
    """`events` has the event of each instruction that touches memory or is a fence."""

    def __init__(self, module: Module, sites: Mapping[str, Mapping[str, Any]]) -> None:
        self._sites = sites
        self.events: dict[Instruction, CheckEvent] = {}
        functions = module.functions.values()
        self._has_fence = any(self._wait(i) == "fence" for f in functions for i in f.instructions())
        for function in functions:
            self._classify(function)

    @property
    def order_threads(self) -> bool:
        return not _ORDERING.isdisjoint(self.events.values())

    def _wait(self, instruction: Instruction) -> str | None:
        """The marks tell the program's own fences from those of a grid barrier."""
        is_mark = instruction.primitive == ["check", "at"]
        return self._sites.get(instruction.args[0], {}).get("wait") if is_mark else None

    def _classify(self, function: Function) -> None:
        flow, definitions = Flow(function), function.definitions()
        looping = set().union(*(flow.loop(*edge) for edge in flow.back_edges))
        used = {arg for instruction in function.instructions() for arg in instruction.args}
        steering = _steering(function, definitions)
        before_wait = _reaching(function, flow, self._wait, lambda _: False)
        before_atomic: dict[str, set[Instruction]] = {}
        for label, block in function.blocks.items():
            for each in block:
                if self._wait(each) == "fence":
                    self.events[each] = CheckEvent.FENCE
                elif is_store(each):
                    self.events[each] = CheckEvent.WRITE
                elif is_load(each):
                    self.events[each] = CheckEvent.READ
                    if each.name not in steering:
                        continue
                    if each in before_wait or (label in looping and (each.op == "call" or each.flags)):
                        self.events[each] = CheckEvent.FLAG
                    elif any(
                        each in _before_atomic(function, flow, definitions, origin, before_atomic)
                        for origin in _origins(each.args[0], definitions)
                    ):
                        self.events[each] = CheckEvent.PEEK
                elif is_atomic(each):
                    operation = each.primitive[1] if each.primitive else each.detail or "cas"
                    if _GRID_COUNTER in _origins(each.args[0], definitions):
                        self.events.update({each: CheckEvent.GRID} if operation == "add" else {})
                    elif operation == "xchg":
                        self.events[each] = CheckEvent.SWAP
                    else:
                        signals = self._has_fence or label in looping or operation == "cas"
                        self.events[each] = (
                            CheckEvent.ACQUIRE if signals and each.name in used else CheckEvent.ATOMIC
                        )


def _before_atomic(
    function: Function,
    flow: Flow,
    definitions: Mapping[str, Instruction],
    origin: str,
    known: dict[str, set[Instruction]],
) -> set[Instruction]:
    """What can be followed by an atomic on this array, with no barrier between."""
    if origin not in known:
        known[origin] = _reaching(
            function,
            flow,
            lambda each: is_atomic(each) and origin in _origins(each.args[0], definitions),
            lambda each: each.primitive[:1] == ["barrier"],
        )
    return known[origin]


def _sources(
    values: Iterable[str],
    definitions: Mapping[str, Instruction],
    follow: Callable[[Instruction], Iterable[str]],
) -> set[str]:
    found, pending = set(), list(values)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += follow(definitions[value]) if value in definitions else ()
    return found


def _origins(pointer: str, definitions: Mapping[str, Instruction]) -> Iterator[str]:
    """The arrays that a pointer may be into."""

    def bases(each: Instruction) -> list[str]:
        pairs = zip(each.args, each.types, strict=True)
        return [] if each.op in ("load", "call") else [arg for arg, kind in pairs if kind == "ptr"]

    for value in _sources([pointer], definitions, bases):
        if not (source := definitions.get(value)) or not bases(source):
            is_named = source and source.detail.startswith((MEMORY_PREFIX, _GRID_COUNTER))
            yield source.detail if source and is_named else value


def _steering(function: Function, definitions: Mapping[str, Instruction]) -> set[str]:
    """The values that a compare-and-swap expects, or that decide a branch other than an index's check."""
    failing = {
        label
        for label, block in function.blocks.items()
        if any(i.primitive[:2] == ["check", "index"] for i in block)
    }
    deciding = [
        each.args[each.op in ("call", "cmpxchg")]
        for each in function.instructions()
        if (each.op in ("br", "switch") and each.args and failing.isdisjoint(each.labels))
        or each.op == "cmpxchg"
        or each.primitive[:2] == ["atomic", "cas"]
    ]
    return _sources(deciding, definitions, lambda each: () if is_load(each) or is_atomic(each) else each.args)


def _reaching(
    function: Function,
    flow: Flow,
    is_goal: Callable[[Instruction], object],
    stops: Callable[[Instruction], bool],
) -> set[Instruction]:
    """The instructions from which a path leads to a goal without passing a stop."""
    found: set[Instruction] = set()
    entered: set[str] = set()  # blocks from whose end a goal is reached
    pending = [(label, False) for label in flow.order]
    while pending:
        label, reaches = pending.pop()
        for each in reversed(function.blocks[label]):
            reaches = bool(is_goal(each)) or (reaches and not stops(each))
            if reaches:
                found.add(each)
        fresh = set(flow.predecessors[label]) - entered if reaches else set()
        entered |= fresh
        pending += ((before, True) for before in fresh)
    return found
