"""Constant data and new arrays, for Numba's context and for extensions."""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numpy.typing import NDArray

from cuda_codegen.ir.values import Value
from cuda_codegen.numba_target.adapter.builtins import write
from cuda_codegen.numba_target.adapter.kinds import element_kind, value_of
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.device import memory

_MAKERS = {"local": memory.local_array, "shared": memory.shared_array}


def value_made_by(context: BaseContext, builder: ir.IRBuilder, make: Callable[[Code], Datum]) -> ir.Value:
    """Numba's value for a datum that is made from nothing of Numba's."""
    made = []

    def body(code: Code, _: object) -> Sequence[Value]:
        made.append(make(code))
        return made[0].parts()

    parts = write(context, builder, [], body)
    return value_of(made[0].kind, context, builder, iter(parts))


def constant_bytes(context: BaseContext, builder: ir.IRBuilder, data: bytes) -> ir.Value:
    """The address of read-only data that is compiled into the kernel."""
    return write(context, builder, [], lambda code, _: [memory.constant_bytes(code, data)])[0]


def constant_array(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: NDArray[np.generic]
) -> ir.Value:
    """A captured NumPy array or device array."""
    element, view = element_kind(kind.dtype), memory.captured_view(array)
    if view is None:
        return value_made_by(context, builder, lambda code: memory.constant_array(code, array, element))
    return value_made_by(context, builder, lambda code: memory.device_array(code, view, element))


def allocate(
    context: BaseContext,
    builder: ir.IRBuilder,
    space: str,
    extents: tuple[int, ...],
    element: types.Type,
    alignment: int,
) -> ir.Value:
    """A new "local" or "shared" array. A shared one of the shape (0,) is the launch's dynamic memory."""
    make, held = _MAKERS[space], element_kind(element)
    return value_made_by(context, builder, lambda code: make(code, list(extents), held, alignment))
