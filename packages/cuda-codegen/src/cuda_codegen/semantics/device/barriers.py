"""Barriers, fences and sleeps, and the barrier of a whole grid."""

import functools
import operator
from collections.abc import Sequence

from cuda_codegen.ir.types import I32, I64, PTR, VOID
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.language import cg, sync
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Static, convert
from cuda_codegen.semantics.device.threads import read_axes
from cuda_codegen.semantics.numbers import UINT32, Num, where
from cuda_codegen.semantics.registry import Method, apply, builtin

_REDUCTIONS = {sync.syncthreads_count: "popc", sync.syncthreads_and: "and", sync.syncthreads_or: "or"}
_FENCE_SCOPES = {sync.threadfence: "gl", sync.threadfence_block: "cta", sync.threadfence_system: "sys"}
_TOP_BIT = 2**31


def truth_of(code: Code, predicate: Datum) -> Num:
    (holds,) = apply(code, operator.truth, predicate).parts()
    return Num(code, holds)


@builtin(sync.syncthreads)
def _syncthreads(code: Code) -> Datum:
    code.primitive("barrier")
    return NONE


def _define_reduction(stub: object, reduction: str) -> None:
    @builtin(stub)
    def reduce(code: Code, predicate: Datum) -> Num:
        return Num(code, code.primitive(f"barrier_{reduction}", I32, truth_of(code, predicate).to(I32).ir))


def _mark_wait(code: Code, wait: str) -> None:
    """Tells the checker that the program itself waits here, so that a load before this may be of a flag."""
    if code.checks:
        code.primitive("check_at", VOID, integer(I64, code.checks.site(wait=wait)))


def _define_fence(stub: object, scope: str) -> None:
    @builtin(stub)
    def fence(code: Code) -> Datum:
        _mark_wait(code, "fence")
        code.primitive(f"fence_{scope}")
        return NONE


for _stub, _reduction in _REDUCTIONS.items():
    _define_reduction(_stub, _reduction)
for _fence, _scope in _FENCE_SCOPES.items():
    _define_fence(_fence, _scope)


@builtin(sync.nanosleep)
def _nanosleep(code: Code, nanoseconds: Datum) -> Datum:
    _mark_wait(code, "sleep")
    code.primitive("sleep", VOID, *convert(code, nanoseconds, UINT32).parts())
    return NONE


class GridGroup(Static):
    """What `cg.this_grid()` gives."""

    def __str__(self) -> str:
        return "GridGroup"


GRID = GridGroup(cg.GridGroup)


@builtin(cg.this_grid)
def _this_grid(code: Code) -> GridGroup:
    code.needs.cooperative = True
    return GRID


def _is_first(code: Code, register: str) -> Num:
    x, y, z = read_axes(code, register)
    return (x | y | z) == 0


@builtin(Method(GridGroup, "sync"))
def _sync_grid(code: Code, group: GridGroup) -> Datum:
    """One thread of each block adds to a counter, whose top bit flips when all have."""
    code.primitive("barrier")
    with code.when(_is_first(code, "tid").ir):
        counter = code.primitive("counter", PTR)
        blocks = functools.reduce(operator.mul, read_axes(code, "nctaid"))
        share = where(_is_first(code, "ctaid"), _TOP_BIT + 1 - blocks, 1)
        code.primitive("fence_gl")
        before = Num(code, code.primitive("atomic_add_u32", I32, counter, share.ir))

        def is_unflipped(_: Sequence[Value]) -> Value:
            now = Num(code, code.primitive("atomic_load_u32", I32, counter))
            return ((before ^ now) >= 0).ir

        code.repeat([], is_unflipped, lambda _: [])
        code.primitive("fence_gl")
    code.primitive("barrier")
    return NONE
