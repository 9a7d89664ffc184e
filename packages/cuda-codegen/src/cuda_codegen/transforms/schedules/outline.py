"""What stands where in an untangled body, and what each value depends on."""

import functools
import math
from collections.abc import Iterable, Sequence

from cuda_codegen.ir.module import inside
from cuda_codegen.ir.nesting import Nesting
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.transforms.schedules.forms import Coordinate, Linear, Root, Touch, is_access, root_of

Axes = frozenset[Coordinate]


def carried_by(loop: Op) -> list[Phi]:
    return loop.regions[0].phis


def exit_of(loop: Op) -> Op | None:
    """The `if` that breaks from the loop."""
    for op in loop.body.ops[-2:-1]:
        end = op.regions[0].ops[-1] if op.code == "if" else None
        if isinstance(end, Exit) and end.construct is loop:
            return op
    return None


def trips_of(loop: Op) -> int | None:
    """Of a loop that counts from 0 to a constant and always gets there."""
    match loop.operands:
        case [IntConstant(0), IntConstant(stop), IntConstant(1)] if loop.code == "for" and not exit_of(loop):
            return stop
    return None


def acts(op: Op) -> bool:
    """Whether it writes memory or waits."""
    return op.has_effect and op.code in ("store", "call")


def does_work(op: Op) -> bool:
    """Whether it is more than bookkeeping, of which unrolling leaves little."""
    return not isinstance(op, Linear | Phi | Exit)


class Outline(Nesting):
    """Holds until the body changes."""

    def __init__(self, body: Block, coordinates: Iterable[Coordinate]) -> None:
        super().__init__(body)
        self.body, self._coordinates = body, frozenset(coordinates)
        self.loops = [op for op in self.ops if isinstance(op, Construct) and op.is_loop]

    @functools.cached_property
    def accesses(self) -> dict[Root, list[Op]]:
        found: dict[Root, list[Op]] = {}
        for op in filter(is_access, self.ops):
            found.setdefault(root_of(op), []).append(op)
        return found

    def is_regular(self, op: Op) -> bool:
        """Whether every loop around it has a constant number of repeats."""
        return all(trips_of(loop) is not None for loop in self.loops_around(op))

    def repeats(self, op: Op, guess: int = 16) -> int:
        """How often a thread runs it, where `guess` stands for a number of trips that is not known."""
        return math.prod(trips_of(loop) or guess for loop in self.loops_around(op))

    def invariants(self, loop: Op) -> list[Op]:
        """The operations at the top of a loop's body that give the same in every repeat."""
        changing: set[Value] = set(inside(loop))
        found = []
        for op in loop.body.ops:
            if op.has_effect or isinstance(op, Phi) or not changing.isdisjoint(op.operands):
                continue
            if not isinstance(op, Touch) or not root_of(op).written:
                changing.remove(op)
                found.append(op)
        return found

    def deciders(self, op: Op) -> list[Op]:
        """What settles its value, besides its operands and memory."""
        if isinstance(op, Phi):
            return [self.owner[op]]
        leaving = exit_of(op) if op.is_loop else None
        return [leaving] if leaving else []

    def varies_with(self, value: Value) -> Axes:
        """Threads that agree in these coordinates get the same value."""
        return (
            frozenset([value]) if isinstance(value, Coordinate) else self._dependences.get(value, frozenset())
        )

    @functools.cached_property
    def _dependences(self) -> dict[Value, Axes]:
        """A shared array has an entry too: what its contents depend on."""
        everything = self._coordinates
        found: dict[Value, Axes] = {each: frozenset([each]) for each in everything}

        def add(value: Value, sources: Sequence[Value], more: Axes = frozenset()) -> bool:
            before = found.get(value, frozenset())
            found[value] = before.union(more, *[found.get(source, ()) for source in sources])
            return found[value] != before

        changed = True
        while changed:
            changed = False
            for op in self.ops:
                sources = [*op.operands, *self.deciders(op)]
                is_own = acts(op) and op.code == "call"
                if is_access(op):
                    root = root_of(op)
                    sources.append(root)
                    is_own |= root.written and root.space != "shared"
                    if root.space == "shared" and acts(op):
                        changed |= add(root, [op, *self.around[op]])
                changed |= add(op, sources, everything if is_own else frozenset())
        return found
