"""Settles whether two arrays share memory, where their origins or the launch's facts tell. On either level.

    %c = i1 call(__cj_sharing_possible, pure) %out.data, %x.data     ->    uses of %c become uses of i1 0

The careful way to assign one array to another then goes, and its buffer with it.
"""

from collections.abc import Collection
from typing import TypeGuard

from cuda_codegen.analysis.accesses import DERIVED, pointers_of
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Call, Op, Slot
from cuda_codegen.ir.values import FALSE, Parameter, Value
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.fold import fold_constants
from cuda_codegen.support.graphs import reached


def _is_derived(pointer: Value) -> TypeGuard[Op]:
    return isinstance(pointer, Op) and pointer.code in DERIVED


def origins(pointer: Value) -> set[Value]:
    """The addresses that it may be derived from."""
    found = reached([pointer], lambda value: pointers_of(value) if _is_derived(value) else ())
    return {value for value in found if not _is_derived(value)}


def _is_declared(origin: Value) -> bool:
    """Whether it is a local, shared or constant array."""
    return isinstance(origin, Slot) or (isinstance(origin, Call) and origin.callee.is_memory)


def _are_apart(first: Value, second: Value, arguments: Collection[Value], alone: Collection[Value]) -> bool:
    if first is second or not all(_is_declared(each) or each in arguments for each in (first, second)):
        return False
    if isinstance(first, Parameter) and isinstance(second, Parameter):
        return first in alone or second in alone
    return not (
        isinstance(first, Call) and isinstance(second, Call) and first.callee.name == second.callee.name
    )


def settle_sharing(module: Module, launch: Launch) -> None:
    arguments = launch.arrays(module.entry)
    alone = [address for address, name in arguments.items() if launch.bound(f"{name}.overlaps") == (0, 0)]
    for function in module.functions.values():
        settled: dict[Value, Value] = {}
        for op in function.ops():
            if op.primitive == ("sharing", "possible"):
                firsts, seconds = map(origins, op.operands)
                if all(_are_apart(first, second, arguments, alone) for first in firsts for second in seconds):
                    settled[op] = FALSE
        if settled:
            function.substitute(settled)
            fold_constants(function)
            remove_dead_code(function)
