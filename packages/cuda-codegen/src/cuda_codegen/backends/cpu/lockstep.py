"""Keeps the lanes of a warp in step through shared memory on the CPU device, as a GPU mostly does.

CUDA does not promise it, but published kernels leave out `syncwarp` and work. So where a read and a write
of a shared array have no wait between them, a lane gives way, and the lanes that are furthest behind go on.
"""

import copy
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from cuda_codegen.ir.primitives import PREFIX, Declaration, Effect, Family
from cuda_codegen.ir.primitives.host_abi import Wait, write
from cuda_codegen.ir.primitives.table import FAMILIES
from cuda_codegen.optimizer.accesses import DERIVED, pointer_of
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.ir import Function, Instruction
from cuda_codegen.variants.program import Program

_LINEAR = frozenset({"add", "sub", "mul", "shl", "sext", "zext", "trunc"})
_DEPTH = 6
_TURN = Declaration(f"{PREFIX}turn", "void", ("i64",))
_ARRIVAL = f"{write('wait', int(Wait.TURN))}{write('value', '%a')}ret void"
FAMILIES["turn"] = Family(Effect.WAIT, lambda _: "ret void", lambda _: "ret void", lambda _: _ARRIVAL)


class _Access(NamedTuple):
    array: str
    writes: bool
    own: frozenset[str]  # from `_Addresses.own`

    def may_meet(self, other: "_Access") -> bool:
        return self.array == other.array and self.writes != other.writes and self.own.isdisjoint(other.own)


class _Addresses:
    def __init__(self, function: Function) -> None:
        self._definitions = function.definitions()

    def own(self, value: str, stride: str = "1") -> set[str]:
        """The parts of an address that set a lane's elements apart: `t` in `s[t, i]` or `s[16 * t + i]`.

        Accesses that share one stay with their lane. To make those take turns would only cost time.
        """
        source = self._definitions.get(value)
        if source and source.primitive[:1] == ["index"]:
            terms = self._terms(source.args[0])
            scaled = [term for term in terms if self._op(term) in ("mul", "shl")]
            parts = [source.args[0], *(terms if len(terms) <= len(scaled) + 1 else scaled)]
            formulas = map(self._formula, parts)
            return {f"{text}*{stride}" for text in formulas if "_tid_x" in text and "?" not in text}
        if source and source.op == "mul":
            return self.own(source.args[0], source.args[1])
        if source and source.op in ("getelementptr", "bitcast", "add"):
            return set().union(*(self.own(arg, stride) for arg in source.args))
        return set()

    def _op(self, value: str) -> str:
        source = self._definitions.get(value)
        return "_".join(source.primitive) or source.op if source else ""

    def _terms(self, value: str, depth: int = _DEPTH) -> list[str]:
        if not depth or self._op(value) not in ("add", "sub"):
            return [value]
        return [term for arg in self._definitions[value].args for term in self._terms(arg, depth - 1)]

    def _formula(self, value: str, depth: int = _DEPTH) -> str:
        """Equal for equal values. `?` stands for one that may change, or be the same for several lanes."""
        op = self._op(value)
        if depth and op in _LINEAR:
            return f"{op}({' '.join(self._formula(arg, depth - 1) for arg in self._definitions[value].args)})"
        return op if op.startswith("register") else "?" if op else value


def _shared_arrays(program: Program, function: Function) -> dict[str, set[str]]:
    """The shared arrays that each pointer can point into."""
    users: dict[str, list[str]] = defaultdict(list)
    pending = []
    for instruction in function.instructions():
        if instruction.op in DERIVED:
            for arg in instruction.args:
                users[arg].append(instruction.name)
        elif (array := program.memory.get(instruction.detail)) and array["space"] != "constant":
            pending.append(
                (instruction.name, "dynamic" if array["space"] == "dynamic" else instruction.detail)
            )
    found: dict[str, set[str]] = defaultdict(set)
    while pending:
        pointer, name = pending.pop()
        if name not in found[pointer]:
            found[pointer].add(name)
            pending += [(user, name) for user in users[pointer]]
    return dict(found)


def _accesses(function: Function, arrays: dict[str, set[str]]) -> dict[Instruction, set[_Access]]:
    addresses, found = _Addresses(function), {}
    for each in function.instructions():
        pointer = each.args[0] if each.effect is Effect.ATOMIC else pointer_of(each)
        if pointer in arrays:
            own = frozenset({pointer, *addresses.own(pointer)})
            found[each] = {_Access(name, each.op != "load", own) for name in arrays[pointer]}
    return found


def _meetings(function: Function, flow: Flow, arrays: dict[str, set[str]]) -> set[Instruction]:
    """The accesses that may meet another lane's access since the last wait."""
    accesses, found, changed = _accesses(function, arrays), set(), True
    leaving: dict[str, set[_Access]] = defaultdict(set)
    while changed:
        changed = False
        for label in flow.order:
            since = set().union(*(leaving[each] for each in flow.predecessors[label]))
            for instruction in function.blocks[label]:
                if instruction.name in arrays:  # a loop computes this pointer anew
                    since = {access._replace(own=access.own - {instruction.name}) for access in since}
                now = accesses.get(instruction, set())
                if any(access.may_meet(earlier) for access in now for earlier in since):
                    found.add(instruction)
                if instruction in found or instruction.effect is Effect.WAIT:
                    since = set()
                since |= now
            changed |= not since <= leaving[label]
            leaving[label] |= since
    return found


def _program_order(function: Function, flow: Flow) -> list[str]:
    """The blocks, with a loop ahead of what follows it."""
    exits, jumps = flow.exits(), {}
    for label, successors in flow.successors.items():
        staying = [each for each in successors if (label, each) not in exits]
        jumps[label] = [Instruction("br", labels=list(dict.fromkeys(staying + successors)))]
    return Flow(replace(function, blocks=jumps)).order


def with_turns(program: Program) -> Program:
    """Checked code is left as it is: the checker reports such accesses as a race."""
    module = program.module
    function = module.functions[program.entry]
    if program.checks or not (arrays := _shared_arrays(program, function)):
        return program
    flow = Flow(function)
    turns = _meetings(function, flow, arrays)
    for tail, head in flow.back_edges:
        # Else a lane that skips a branch would start the next repeat, and seem to be behind.
        inside = [i for label in flow.loop(tail, head) for i in function.blocks[label]]
        if not turns.isdisjoint(inside) and not any(i.effect is Effect.WAIT for i in inside):
            turns.add(function.blocks[tail][-1])
    blocks, position = dict(function.blocks), 0
    for label in _program_order(function, flow):
        blocks[label] = []
        for instruction in function.blocks[label]:
            if instruction in turns:
                position += 1
                blocks[label].append(
                    Instruction("call", args=[str(position)], types=["i64"], detail=_TURN.name)
                )
            blocks[label].append(instruction)
    functions = module.functions | {program.entry: replace(function, blocks=blocks)}
    stepping = copy.copy(program)
    stepping.module = replace(
        module, functions=functions, declarations=module.declarations | {_TURN.name: _TURN}
    )
    return stepping
