"""Numba's pointers, and its type for a `cffi.FFI`."""

from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba.core import errors, types, typing
from numba.core.base import BaseContext

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import call_of
from cuda_codegen.numba_target.adapter.kinds import BYTES, Unknown, kind_of, numba_type, parts_of, value_of
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.semantics.data import Kind
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.pointers import PointerKind, from_buffer


@kind_of.register(types.CPointer)
@kind_of.register(types.RawPointer)
def _pointer_kind(given: types.Type) -> Kind:
    if given == types.voidptr:
        return PointerKind(None)
    if type(given) is types.CPointer and given.addrspace is None:
        element = kind_of(given.dtype)
        if isinstance(element, Element):
            return PointerKind(element)
    raise Unknown(f"only Numba knows the type {given}")


@numba_type.register
def _pointer_type(kind: PointerKind) -> types.Type:
    return types.voidptr if kind.element is None else types.CPointer(numba_type(kind.element))


@parts_of.register
def _pointer_parts(
    kind: PointerKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return [builder.bitcast(value, BYTES)]


@value_of.register
def _pointer_value(
    kind: PointerKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    return builder.bitcast(next(parts), context.get_value_type(numba_type(kind)))


@registry.method(type(types.ffi), "from_buffer")
def _from_buffer(this: types.Type, *given: types.Type) -> Call | None:
    if this != types.ffi:
        return None
    call = call_of(from_buffer, *given)
    if call is None:
        raise errors.TypingError(f"from_buffer() takes one C-contiguous array, not {given}")

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        return call.emit(context, builder, signature, values[1:])

    return Call(call.result, (this, *call.arguments), emit)


@registry.lowering.lower_constant(types.ffi)
def _ffi(context: BaseContext, builder: ir.IRBuilder, given: types.Type, value: object) -> ir.Value:
    return context.get_dummy_value()
