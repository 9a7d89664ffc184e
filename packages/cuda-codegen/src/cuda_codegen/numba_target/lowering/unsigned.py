"""The sign and magnitude of a small or tracked integer."""

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext

from cuda_codegen.numba_target import refined
from cuda_codegen.numba_target.lowering import exact
from cuda_codegen.numba_target.lowering.exact import Exact
from cuda_codegen.numba_target.lowering.expression import Num


def unpack(context: BaseContext, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> Exact:
    described = refined.describe(kind)
    if described.tracked:
        found = Exact(*(Num(builder, builder.extract_value(value, i), signed=False) for i in range(3)))
        return found if described.negative else found.without_sign()
    low = Num(builder, value if described.widened else context.cast(builder, value, kind, types.int64))
    return exact.from_signed(low) if described.may_be_negative else exact.natural(low)
