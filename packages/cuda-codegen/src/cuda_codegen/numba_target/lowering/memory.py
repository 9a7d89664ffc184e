"""Shared, local and constant arrays."""

import base64
import hashlib
import itertools
import math
import weakref
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import errors, types
from numba.core.typing.npydecl import parse_dtype

from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.language import const, local, shared
from cuda_codegen.numba_target.captured import captured_view
from cuda_codegen.numba_target.lowering import arrays, indexing
from cuda_codegen.numba_target.lowering.emit import BYTES, I64, call, primitive
from cuda_codegen.numba_target.registry import Call, rule

MAX_LOCAL_BYTES = 512 * 1024
_PYTHON_TYPES: dict[Any, Any] = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    complex: types.complex128,
}
_shared_arrays = itertools.count()
_local_bytes: weakref.WeakKeyDictionary[ir.Function, int] = weakref.WeakKeyDictionary()


def _address(context: Any, builder: ir.IRBuilder, identity: object, **description: Any) -> ir.Value:
    name = f"{MEMORY_PREFIX}{identity}"
    context.active_code_library.needs.memory[name] = description
    return call(builder, name, BYTES, attribute="readnone")


def constant_bytes(context: Any, builder: ir.IRBuilder, data: bytes) -> ir.Value:
    """The address of read-only data that is compiled into the kernel."""
    identity, text = hashlib.sha256(data).hexdigest()[:32], base64.b64encode(data).decode()
    return _address(context, builder, identity, space="constant", bytes=len(data), alignment=16, data=text)


def constant_array(context: Any, builder: ir.IRBuilder, kind: Any, array: np.ndarray[Any, Any]) -> ir.Value:
    if (view := captured_view(array)) is not None:
        shape, strides = ([I64(number) for number in numbers] for numbers in (view.shape, view.strides))
        # Through a call, so that the optimiser sees a pointer that may overlap any argument.
        address = builder.inttoptr(
            primitive(builder, "index_u", I64, I64(view.ctypes.data), I64(2**63 - 1)), BYTES
        )
        return arrays.make(context, builder, kind, address, shape, strides)
    data = constant_bytes(context, builder, array.tobytes("F" if kind.layout == "F" else "C"))
    return arrays.make(context, builder, kind, data, [I64(extent) for extent in array.shape])


@rule(const.array_like)
def _array_like(kind: Any) -> Call | None:
    return (
        Call(kind, (kind,), lambda context, builder, signature, args: args[0])
        if isinstance(kind, types.Array)
        else None
    )


def _constant_shape(shape: Any) -> tuple[int, ...]:
    items = shape if isinstance(shape, types.BaseTuple) else [shape]
    if not all(isinstance(item, types.IntegerLiteral) and item.literal_value >= 0 for item in items):
        raise errors.TypingError(
            f"the shape of a shared or local array must be a constant integer or a tuple of them, not {shape}"
        )
    return tuple(item.literal_value for item in items)


def element_type(dtype: Any) -> Any:
    element = getattr(dtype, "instance_type", None) or parse_dtype(dtype)
    element = _PYTHON_TYPES.get(getattr(dtype, "typing_key", None), element)
    if element is None:
        raise errors.TypingError(f"a dtype must be a NumPy or Numba type, not {dtype}")
    return element


@rule(np.dtype)
def _dtype(given: Any) -> Call:
    return Call(types.DType(element_type(given)), (given,), lambda context, *_: context.get_dummy_value())


def allocate(
    context: Any,
    builder: ir.IRBuilder,
    space: str,
    extents: tuple[int, ...],
    element: types.Type,
    alignment: int,
) -> ir.Value:
    """A new "local" or "shared" array. A shared one of the shape (0,) is the launch's dynamic memory."""
    item = context.get_data_type(element)
    count, itemsize = math.prod(extents), arrays.itemsize_of(context, element)
    lengths = [I64(extent) for extent in extents]
    if space == "shared" and extents == (0,):
        data = _address(context, builder, "dynamic", space="dynamic", bytes=0, alignment=max(alignment, 16))
        lengths = [builder.udiv(builder.sext(indexing.read_register(builder, "dynamic"), I64), I64(itemsize))]
    elif space == "shared":
        # Sixteen bytes allow the widest loads. The lowest bit of a size suits any record.
        align = max(alignment, 16 if count * itemsize >= 16 else itemsize & -itemsize)
        data = _address(
            context, builder, next(_shared_arrays), space=space, bytes=count * itemsize, alignment=align
        )
    else:
        taken = _local_bytes[builder.function] = _local_bytes.get(builder.function, 0) + count * itemsize
        if taken > MAX_LOCAL_BYTES:
            raise errors.TypingError(
                f"the arrays take {taken} bytes of local memory; the limit is {MAX_LOCAL_BYTES}"
            )
        with builder.goto_entry_block():
            data = builder.alloca(ir.ArrayType(item, count))
            data.align = max(alignment, 8, context.get_abi_alignment(item))
    return arrays.make(context, builder, types.Array(element, len(extents), "C"), data, lengths)


def _allocation(space: str, shape: Any, dtype: Any, alignment: Any) -> Call:
    extents, element = _constant_shape(shape), element_type(dtype)
    asked = 1 if alignment == types.none else getattr(alignment, "literal_value", 0)
    if asked <= 0 or asked & (asked - 1):
        raise errors.TypingError(f"alignment must be a constant power of two, not {alignment}")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return allocate(context, builder, space, extents, element, asked)

    return Call(types.Array(element, len(extents), "C"), (shape, dtype, alignment), emit)


rule(shared.array)(lambda *args: _allocation("shared", *args))
rule(local.array)(lambda *args: _allocation("local", *args))
