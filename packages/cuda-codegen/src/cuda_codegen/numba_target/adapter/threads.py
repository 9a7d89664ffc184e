"""The types that Numba has for threadIdx and its kin, and for the grid group."""

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models

from cuda_codegen.language import indexing
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import OWNERS, write
from cuda_codegen.numba_target.adapter.kinds import kind_of, numba_type, parts_of, value_of
from cuda_codegen.numba_target.adapter.structs import members_of, struct_of
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.device import barriers, threads


class Dim3(types.Type):
    """The type of `threadIdx` and its kin."""

    def __init__(self) -> None:
        super().__init__("Dim3")


class GridGroup(types.Dummy):
    """The type of `cg.this_grid()`."""

    def __init__(self) -> None:
        super().__init__("GridGroup")


def _dim3_model(manager: DataModelManager, given: Dim3) -> models.StructModel:
    return models.StructModel(manager, given, [(axis, types.int32) for axis in threads.AXES])


registry.models.register(Dim3, _dim3_model)
registry.models.register(GridGroup, models.OpaqueModel)
registry.VALUE_TYPES |= {indexing.Dim3: lambda _: Dim3(), indexing.Register: lambda _: types.int32}
OWNERS[threads.Dim3], OWNERS[barriers.GridGroup] = (Dim3,), (GridGroup,)
kind_of.register(Dim3, lambda _: threads.DIM3)
kind_of.register(GridGroup, lambda _: barriers.GRID)
numba_type.register(threads.Dim3Kind, lambda _: Dim3())
numba_type.register(barriers.GridGroup, lambda _: GridGroup())
parts_of.register(threads.Dim3Kind, members_of)
value_of.register(threads.Dim3Kind, struct_of)


@registry.lowering.lower_constant(Dim3)
def read(context: BaseContext, builder: ir.IRBuilder, given: types.Type, stub: indexing.Register) -> ir.Value:
    """The value of `threadIdx`, `laneid` or one of their kin."""
    parts = write(context, builder, [], lambda code, _: constant(stub, code).parts())
    return value_of(kind_of(given), context, builder, iter(parts))
