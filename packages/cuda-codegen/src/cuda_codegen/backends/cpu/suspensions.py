"""Finds where a thread of the CPU device must let the block's other threads run."""

from typing import NamedTuple

from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Call, Op, callee_name
from cuda_codegen.ir.primitives import Effect


class Suspensions(NamedTuple):
    waits: set[Op]  # for other threads
    spins: set[Op]  # in a loop that maybe only another thread can end
    coroutines: set[str]  # the functions that have either, or call one that has


def _with_callers(names: set[str], calls: dict[Function, list[Call]]) -> set[str]:
    while True:
        callers = {f.name for f, made in calls.items() if not names.isdisjoint(map(callee_name, made))}
        if callers <= names:
            return names
        names = names | callers


def find_suspensions(module: Module) -> Suspensions:
    calls = {function: function.calls() for function in module.functions.values()}
    listening: set[Op] = set()  # what can tell a thread of another's progress
    for function, made in calls.items():
        used = function.used_values() if any(call.effect is Effect.ATOMIC for call in made) else set()
        listening.update(
            c for c in made if c.effect is Effect.FENCE or (c.effect is Effect.ATOMIC and c in used)
        )
    listeners = _with_callers({f.name for f, made in calls.items() if not listening.isdisjoint(made)}, calls)
    waits: set[Op] = {call for made in calls.values() for call in made if call.effect is Effect.WAIT}
    spins: set[Op] = set()
    for function in calls:
        if function.name in listeners:
            for block in Flow(function).looping:
                spins.update(op for op in block.ops if op in listening or callee_name(op) in listeners)
    suspending = {
        f.name for f, made in calls.items() if not (waits.isdisjoint(made) and spins.isdisjoint(made))
    }
    return Suspensions(waits, spins, _with_callers(suspending, calls))
