"""Loads and stores with a cache operator."""

import functools
from typing import Any

from llvmlite import ir
from numba.core import errors, types

from cuda_codegen.language import hints
from cuda_codegen.numba_target.lowering import arrays
from cuda_codegen.numba_target.lowering.emit import VOID, primitive
from cuda_codegen.numba_target.registry import Call, rule


def _access(name: str, kind: Any, given: Any, *value: Any) -> Call:
    is_pointer = isinstance(kind, types.CPointer)
    if not (is_pointer or (isinstance(kind, types.Array) and kind.aligned)) or not isinstance(
        kind.dtype, types.Integer | types.Float
    ):
        raise errors.TypingError(f"{name}() needs an aligned array of integers or floats, not {kind}")
    index, ndim = arrays.integer_indices(given), 1 if is_pointer else kind.ndim
    if index is None or arrays.index_count(index) != ndim:
        raise errors.TypingError(f"{name}() needs {ndim} integer indices for {kind}, not {given}")
    if value and not (is_pointer or kind.mutable):
        raise errors.TypingError(f"{name}() cannot write to {kind}")
    bits = kind.dtype.bitwidth
    exact, register = ir.IntType(bits), ir.IntType(max(bits, 16))
    instruction = f"hinted_{name[:2]}_{name[2:]}_{bits}"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if is_pointer:
            pointer = builder.gep(args[0], [args[1]])
        else:
            pointer = arrays.address(builder, kind, arrays.parts(builder, kind, args[0]), index, args[1])
        if value:
            primitive(
                builder, instruction, VOID, pointer, builder.zext(builder.bitcast(args[2], exact), register)
            )
            return None
        loaded = builder.trunc(primitive(builder, instruction, register, pointer), exact)
        return builder.bitcast(loaded, context.get_value_type(kind.dtype))

    return Call(types.none if value else kind.dtype, (kind, index, *[kind.dtype] * len(value)), emit)


for _name in ("ldca", "ldcg", "ldcs", "ldlu", "ldcv", "stcg", "stcs", "stwb", "stwt"):
    rule(getattr(hints, _name))(functools.partial(_access, _name))
