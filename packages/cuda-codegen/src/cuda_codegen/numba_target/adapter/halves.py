"""float16 and bfloat16 between Numba and semantics/. Numba would hold a float16 as LLVM's `half`."""

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models

from cuda_codegen.language import half
from cuda_codegen.language.half_functions import HalfFunction
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import type_of_called
from cuda_codegen.numba_target.adapter.kinds import kind_of, numba_type
from cuda_codegen.numba_target.type_system.half_types import HALVES, BrainFloat, bfloat16
from cuda_codegen.semantics.data import Kind
from cuda_codegen.semantics.narrow_floats.halves import BFLOAT16, FLOAT16, HalfKind

_BITS = ir.IntType(16)


def _model(manager: DataModelManager, kind: types.Float) -> models.DataModel:
    return models.PrimitiveModel(manager, kind, _BITS) if kind in HALVES else models.FloatModel(manager, kind)


registry.models.register(types.Float, _model)
registry.models.register(BrainFloat, _model)
registry.VALUE_TYPES[half.BrainFloat] = lambda _: types.NumberClass(bfloat16)
registry.VALUE_TYPES[HalfFunction] = type_of_called


@kind_of.register
def _bfloat16_kind(given: BrainFloat) -> Kind:
    return BFLOAT16


@numba_type.register
def _half_type(kind: HalfKind) -> types.Type:
    return bfloat16 if kind == BFLOAT16 else types.float16


@registry.lowering.lower_constant(types.float16)
@registry.lowering.lower_constant(bfloat16)
def _constant(context: BaseContext, builder: ir.IRBuilder, kind: types.Float, value: float) -> ir.Value:
    return _BITS((BFLOAT16 if kind == bfloat16 else FLOAT16).bits_of(value))
