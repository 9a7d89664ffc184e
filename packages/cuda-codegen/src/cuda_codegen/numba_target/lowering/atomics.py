"""`cuda.atomic`."""

import functools
from typing import Any

from llvmlite import ir
from numba.core import errors, types

from cuda_codegen.language import atomic
from cuda_codegen.numba_target.half_types import HALVES
from cuda_codegen.numba_target.lowering import arrays
from cuda_codegen.numba_target.lowering.emit import I64, primitive
from cuda_codegen.numba_target.lowering.number_types import plain
from cuda_codegen.numba_target.registry import Call, rule

_UNSIGNED = (types.uint32, types.uint64)
_INTEGERS = (types.int32, types.int64, *_UNSIGNED)
_NUMBERS = (*_INTEGERS, types.float32, types.float64)
_OPERATIONS = {
    **{name: (name, _NUMBERS) for name in ("max", "min", "nanmax", "nanmin", "cas")},
    **{name: (name, (*_NUMBERS, *HALVES)) for name in ("add", "sub")},
    **{name: (name.rstrip("_"), _INTEGERS) for name in ("and_", "or_", "xor")},
    **{name: (name, _UNSIGNED) for name in ("inc", "dec")},
    "exch": ("xchg", _NUMBERS),
}


def _update(
    builder: ir.IRBuilder, operation: str, dtype: Any, pointer: ir.Value, values: list[ir.Value]
) -> ir.Value:
    kind, bits = values[0].type, dtype.bitwidth
    if isinstance(dtype, types.Integer):
        name = f"atomic_{operation.removeprefix('nan')}_{'s' if dtype.signed else 'u'}{bits}"
        return primitive(builder, name, kind, pointer, *values)
    if dtype in HALVES:
        addend = builder.xor(values[0], kind(-0x8000)) if operation == "sub" else values[0]
        return primitive(builder, f"atomic_add_{HALVES[dtype]}", kind, pointer, addend)
    if operation in ("cas", "xchg"):
        raw = [builder.bitcast(value, ir.IntType(bits)) for value in values]
        return builder.bitcast(
            primitive(builder, f"atomic_{operation}_u{bits}", raw[0].type, pointer, *raw), kind
        )
    if operation == "sub":
        operation, values = "add", [builder.fsub(kind(-0.0), values[0])]
    return primitive(builder, f"atomic_{operation}_f{bits}", kind, pointer, *values)


def _truncated(index: Any) -> Any:
    """numba.cuda's atomics take floats as indices, though nothing else does."""
    if isinstance(index, types.BaseTuple):
        return types.Tuple([_truncated(item) for item in index])
    return types.int64 if isinstance(plain(index), types.Float | types.Boolean) else plain(index)


def _atomic(name: str, kind: Any, given: Any, *values: Any) -> Call:
    operation, dtypes = _OPERATIONS[name]
    if not isinstance(kind, types.Array) or kind.dtype not in dtypes:
        raise errors.TypingError(f"atomic.{name} needs an array of {', '.join(map(str, dtypes))}, not {kind}")
    if not (kind.mutable and kind.aligned):
        raise errors.TypingError(f"atomic.{name} needs an array that is writable and aligned, not {kind}")
    index = arrays.integer_indices(_truncated(given))
    if index is None or arrays.index_count(index) != kind.ndim:
        raise errors.TypingError(f"atomic.{name} needs {kind.ndim} integer indices for {kind}, not {given}")
    if not all(isinstance(plain(value), types.Integer | types.Float | types.Boolean) for value in values):
        raise errors.TypingError(f"atomic.{name} needs a real number, not {', '.join(map(str, values))}")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = arrays.address(builder, kind, arrays.parts(builder, kind, args[0]), index, args[1])
        return _update(builder, operation, kind.dtype, pointer, args[2:])

    return Call(kind.dtype, (kind, index, *[kind.dtype] * len(values)), emit)


for _name in _OPERATIONS:
    rule(getattr(atomic, _name))(functools.partial(_atomic, _name))


@rule(atomic.compare_and_swap)
def _compare_and_swap(kind: Any, old: Any, new: Any) -> Call:
    cas = _atomic("cas", kind, types.int64, old, new)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cas.emit(context, builder, signature, [args[0], I64(0), *args[1:]])

    return Call(cas.result, (kind, *cas.arguments[2:]), emit)
