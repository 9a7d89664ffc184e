"""Barriers and fences, and the barrier of a whole grid."""

import functools
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types, typing
from numba.core.datamodel import models
from numba.core.typing.templates import AttributeTemplate, bound_function

from cuda_codegen.language import cg, sync
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.lowering.emit import BYTES, I32, VOID, primitive
from cuda_codegen.numba_target.lowering.indexing import read_register
from cuda_codegen.numba_target.registry import Call, rule


def statement(name: str, *kinds: Any) -> Call:
    """A call of a primitive that has no result."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        primitive(builder, name, VOID, *args)

    return Call(types.none, kinds, emit)


def _counting_barrier(reduction: str, predicate: Any) -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return primitive(builder, f"barrier_{reduction}", I32, builder.zext(args[0], I32))

    return Call(types.int32, (types.boolean,), emit)


for _stub, _name in {
    sync.syncthreads: "barrier",
    sync.threadfence: "fence_gl",
    sync.threadfence_block: "fence_cta",
    sync.threadfence_system: "fence_sys",
}.items():
    rule(_stub)(functools.partial(statement, _name))
for _counting, _name in {
    sync.syncthreads_count: "popc",
    sync.syncthreads_and: "and",
    sync.syncthreads_or: "or",
}.items():
    rule(_counting)(functools.partial(_counting_barrier, _name))
rule(sync.nanosleep)(lambda nanoseconds: statement("sleep", types.uint32))


class GridGroup(types.Dummy):
    """The type of `cg.this_grid()`."""

    def __init__(self) -> None:
        super().__init__("GridGroup")


registry.models.register(GridGroup, models.OpaqueModel)


@rule(cg.this_grid)
def _this_grid() -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.active_code_library.needs.cooperative = True
        return context.get_dummy_value()

    return Call(GridGroup(), (), emit)


@registry.typing.register_attr
class _GridGroupMethods(AttributeTemplate):
    key = GridGroup

    @bound_function("GridGroup.sync")
    def resolve_sync(self, group: Any, args: Any, kws: Any) -> Any:
        return None if args or kws else typing.signature(types.none)


def _over_axes(builder: ir.IRBuilder, combine: Any, register: str) -> ir.Value:
    return functools.reduce(combine, (read_register(builder, f"{register}_{axis}") for axis in "xyz"))


@registry.lowering.lower("GridGroup.sync", GridGroup)
def _sync_grid(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """One thread of each block adds to a counter, whose top bit flips when all have."""
    primitive(builder, "barrier", VOID)
    with cgutils.if_zero(builder, _over_axes(builder, builder.or_, "tid")):
        counter = primitive(builder, "counter", BYTES)
        first_block = cgutils.is_null(builder, _over_axes(builder, builder.or_, "ctaid"))
        rest = builder.sub(I32(-(2**31) + 1), _over_axes(builder, builder.mul, "nctaid"))
        primitive(builder, "fence_gl", VOID)
        before = primitive(builder, "atomic_add_u32", I32, counter, builder.select(first_block, rest, I32(1)))
        wait, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(wait)
        builder.position_at_end(wait)
        changed = builder.xor(before, primitive(builder, "atomic_load_u32", I32, counter))
        builder.cbranch(builder.icmp_signed("<", changed, I32(0)), done, wait)
        builder.position_at_end(done)
        primitive(builder, "fence_gl", VOID)
    primitive(builder, "barrier", VOID)
