"""Keeps the lanes of a warp in step through shared memory on the CPU device, as a GPU mostly does.

    store(align 4) %v, %mine                 store(align 4) %v, %mine
    %n = float load(align 4) %next     ->    call(turn) i64 1
                                             %n = float load(align 4) %next

CUDA does not promise it, but published kernels leave out `syncwarp` and work. So where a read and a write
of a shared array have no wait between them, a lane gives way, and the lanes that are furthest behind go on.
"""

from collections import defaultdict
from typing import NamedTuple

from cuda_codegen.analysis.accesses import DERIVED
from cuda_codegen.ir.flow import Flow, reverse_postorder
from cuda_codegen.ir.module import Function, Module, users_among
from cuda_codegen.ir.ops import Block, Call, Op, callee_name, primitive
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I32, I64, VOID
from cuda_codegen.ir.values import IntConstant, Parameter, Value, integer
from cuda_codegen.support.graphs import reached

_LINEAR = frozenset({"add", "sub", "mul", "shl", "sext", "zext", "trunc"})
_DEPTH = 6


class _Access(NamedTuple):
    array: str
    writes: bool
    own: frozenset[object]  # its pointer, and what `_own_parts` finds

    def may_meet(self, other: "_Access") -> bool:
        return self.array == other.array and self.writes != other.writes and self.own.isdisjoint(other.own)


def _formula(value: Value, depth: int = _DEPTH) -> str:
    """Equal for equal values. `?` stands for one that may change, or be the same for several lanes."""
    match value:
        case IntConstant(number):
            return str(number)
        case Parameter():
            return f"%{value.name}"
        case Op(code, operands) if depth and code in _LINEAR:
            return f"{code}({' '.join(_formula(operand, depth - 1) for operand in operands)})"
        case Op(primitive=("register", *name)):
            return f"@{'_'.join(name)}"
    return "?"


def _terms(value: Value, depth: int = _DEPTH) -> list[Value]:
    if depth and isinstance(value, Op) and value.code in ("add", "sub"):
        return [term for operand in value.operands for term in _terms(operand, depth - 1)]
    return [value]


def _own_parts(value: Value, stride: Value | None = None) -> set[tuple[str, Value | None]]:
    """The parts of an address that set a lane's elements apart: `t` in `s[t, i]` or `s[16 * t + i]`.

    Accesses that share one stay with their lane. To make those take turns would only cost time.
    """
    match value:
        case Op(primitive=("index", _), operands=[index, _]):
            terms = _terms(index)
            scaled = [term for term in terms if isinstance(term, Op) and term.code in ("mul", "shl")]
            formulas = map(_formula, [index, *(terms if len(terms) <= len(scaled) + 1 else scaled)])
            return {(text, stride) for text in formulas if "@tid_x" in text and "?" not in text}
        case Op("mul", [position, extent]):
            return _own_parts(position, extent)
        case Op("getelementptr" | "bitcast" | "add", operands):
            return {part for operand in operands for part in _own_parts(operand, stride)}
    return set()


def _shared_arrays(module: Module) -> dict[Value, set[str]]:
    """The shared arrays that each pointer of the entry point can point into."""
    starts: dict[str, list[Value]] = defaultdict(list)
    for op in module.entry.ops():
        if (array := module.memory.get(callee_name(op))) and array["space"] != "constant":
            starts["dynamic" if array["space"] == "dynamic" else callee_name(op)].append(op)
    users = users_among(op for op in module.entry.ops() if op.code in DERIVED) if starts else {}
    found: dict[Value, set[str]] = defaultdict(set)
    for name, addresses in starts.items():
        for pointer in reached(addresses, users.__getitem__):
            found[pointer].add(name)
    return dict(found)


def _accesses(function: Function, arrays: dict[Value, set[str]]) -> dict[Op, set[_Access]]:
    found = {}
    for op in function.ops():
        if op.code not in ("load", "store") and op.effect is not Effect.ATOMIC:
            continue
        pointer = op.operands[1 if op.code == "store" else 0]
        if pointer in arrays:
            own = frozenset({pointer, *_own_parts(pointer)})
            writes = (False, True) if op.primitive[:2] == ("atomic", "xchg") else (op.code != "load",)
            found[op] = {_Access(name, each, own) for name in arrays[pointer] for each in writes}
    return found


def _meetings(function: Function, flow: Flow, arrays: dict[Value, set[str]]) -> set[Op]:
    """The accesses that may meet another lane's access since the last wait."""
    accesses, found, changed = _accesses(function, arrays), set(), True
    leaving: dict[Block, set[_Access]] = defaultdict(set)
    while changed:
        changed = False
        for block in flow.order:
            since = {access for before in flow.predecessors[block] for access in leaving[before]}
            for op in block.ops:
                if op in arrays:  # a loop computes this pointer anew
                    since = {access._replace(own=access.own - {op}) for access in since}
                now = accesses.get(op, set())
                if any(access.may_meet(earlier) for access in now for earlier in since):
                    found.add(op)
                if op in found or op.effect is Effect.WAIT:
                    since = set()
                since |= now
            changed |= not since <= leaving[block]
            leaving[block] |= since
    return found


def _program_order(flow: Flow) -> list[Block]:
    """The blocks, with a loop ahead of what follows it."""
    exits = flow.loop_exits
    staying_first = {
        block: sorted(block.successors, key=lambda successor: (block, successor) in exits)
        for block in flow.order
    }
    return reverse_postorder(flow.order[0], staying_first)


def take_turns(module: Module) -> None:
    if not (arrays := _shared_arrays(module)):
        return
    flow = Flow(module.entry)
    turns = _meetings(module.entry, flow, arrays)
    for loop in reversed(flow.loops.values()):
        # Else a lane that skips a branch would start the next repeat, and seem to be behind.
        inside = loop.ops()
        if not turns.isdisjoint(inside) and not any(op.effect is Effect.WAIT for op in inside):
            turns.update(tail.ops[-1] for tail in loop.tails)
    position = 0
    for block in _program_order(flow):
        ops, block.ops = block.ops, []
        for op in ops:
            if op in turns:
                position += 1
                block.ops.append(Call(primitive("turn", VOID, I64), [integer(I64, position)]))
            block.ops.append(op)


def number_meeting_places(module: Module) -> None:
    """For `activemask`, lanes are active together when they wait at the same place, after inlining."""
    places = (op for op in module.ops() if op.primitive == ("warp", "active"))
    for number, place in enumerate(places):
        place.operands = [integer(I32, number)]
