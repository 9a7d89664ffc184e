"""`value in array` and `np.count_nonzero`, which Numba writes with temporary arrays."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from cuda_codegen.numba_target.lowering import arrays
from cuda_codegen.numba_target.lowering.emit import I64
from cuda_codegen.numba_target.registry import Call, rule

_NUMBER = types.Number | types.Boolean


def _holds_numbers(kind: Any) -> bool:
    return arrays.is_plain(kind) and isinstance(kind.dtype, _NUMBER)


def _count(context: Any, builder: ir.IRBuilder, test: Any, kinds: Any, values: Any) -> ir.Value:
    """For how many elements of the first value `test(element, *other_values)` holds."""
    kind, array = kinds[0], arrays.parts(builder, kinds[0], values[0])
    function = context.typing_context.resolve_value_type(test)
    signature = context.typing_context.resolve_function_type(function, (kind.dtype, *kinds[1:]), {})
    total = cgutils.alloca_once_value(builder, I64(0))
    with cgutils.loop_nest(builder, array.shape, I64) as positions:
        element = arrays.load(context, builder, kind, arrays.address_at(builder, kind, array, positions))
        given = zip((element, *values[1:]), (kind.dtype, *kinds[1:]), signature.args, strict=True)
        holds = context.get_function(function, signature)(builder, [context.cast(builder, *g) for g in given])
        builder.store(builder.add(builder.load(total), builder.zext(holds, I64)), total)
    return builder.load(total)


@rule(operator.contains)
def _contains(kind: Any, value: Any) -> Call | None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.is_not_null(builder, _count(context, builder, operator.eq, signature.args, args))

    if not (_holds_numbers(kind) and isinstance(value, _NUMBER)):
        return None
    return Call(types.boolean, (kind, types.unliteral(value)), emit)


@rule(np.count_nonzero)
def _count_nonzero(*kinds: Any) -> Call | None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _count(context, builder, bool, signature.args, args)

    return Call(types.int64, kinds, emit) if len(kinds) == 1 and _holds_numbers(kinds[0]) else None
