"""Passes Numba's values to foreign code. Its data models say how, so an extension's types can travel too."""

import functools
from collections.abc import Sequence

from llvmlite import ir
from numba.core import errors, types, typing
from numba.core.base import BaseContext
from numba.core.typing import templates

from cuda_codegen.ir.types import VOID
from cuda_codegen.language.foreign import ExternalFunction, InlinePtx
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import call_of, write
from cuda_codegen.numba_target.adapter.opaque import retyped
from cuda_codegen.numba_target.adapter.replay import llvm_type, our_type
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.numba_target.typing_context import Function, TypingContext
from cuda_codegen.semantics.data import KindError
from cuda_codegen.semantics.foreign.linked import call_linked
from cuda_codegen.semantics.foreign.ptx import call_ptx, register_for
from cuda_codegen.semantics.pointers import from_buffer

Declared = ExternalFunction | InlinePtx


def _plain(builder: ir.IRBuilder, values: Sequence[ir.Value]) -> list[ir.Value]:
    return [retyped(builder, value, llvm_type(our_type(value.type))) for value in values]


def _linked(
    declared: ExternalFunction, context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]
) -> ir.Value:
    signature = declared.sig
    packed = _plain(builder, context.get_arg_packer(signature.args).as_arguments(builder, values))
    returned = context.data_model_manager[signature.return_type].get_return_type()
    plain = VOID if signature.return_type == types.none else our_type(returned)
    results = write(context, builder, packed, lambda code, given: call_linked(code, declared, plain, given))
    if not results:
        return context.get_dummy_value()
    return context.get_returned_value(builder, signature.return_type, retyped(builder, results[0], returned))


def _inline(
    declared: InlinePtx, context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]
) -> ir.Value:
    signature = declared.sig
    returned = signature.return_type
    is_tuple = isinstance(signature.return_type, types.BaseTuple)
    results = []
    if returned != types.none:
        results = list(returned) if is_tuple else [returned]
    operands = [*results, *signature.args]
    registers = [register_for([our_type(context.get_value_type(each))], each) for each in operands]
    outputs = write(
        context,
        builder,
        _plain(builder, values),
        lambda code, given: call_ptx(code, declared, registers[: len(results)], given),
    )
    items = [
        retyped(builder, output, context.get_value_type(result))
        for output, result in zip(outputs, results, strict=True)
    ]
    if is_tuple:
        return context.make_tuple(builder, returned, items)
    return items[0] if items else context.get_dummy_value()


def _as_pointer(given: types.Type, wanted: types.Type) -> Call | None:
    """A contiguous array stands for a pointer to its first item."""
    if not isinstance(given, types.Array) or wanted not in (types.CPointer(given.dtype), types.voidptr):
        return None
    try:
        return call_of(from_buffer, given)
    except errors.TypingError:
        return None


def _call(declared: Declared, *given: types.Type) -> Call:
    parameters = declared.sig.args
    if len(given) != len(parameters):
        raise errors.TypingError(f"{declared.name} is declared with {len(parameters)} arguments")
    pointers = list(map(_as_pointer, given, parameters))
    taken = []
    for argument, wanted, pointer in zip(given, parameters, pointers, strict=True):
        if not pointer and TypingContext().can_convert(argument, wanted) is None:
            hint = "; only a C-contiguous array of that type" if isinstance(argument, types.Array) else ""
            raise errors.TypingError(f"{declared.name} takes {wanted}, not {argument}{hint}")
        taken.append(argument if pointer else wanted)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        passed = list(values)
        for position, pointer in enumerate(pointers):
            if pointer:
                address = pointer.emit(context, builder, signature, [values[position]])
                passed[position] = builder.bitcast(address, context.get_value_type(parameters[position]))
        try:
            if isinstance(declared, InlinePtx):
                return _inline(declared, context, builder, passed)
            return _linked(declared, context, builder, passed)
        except KindError as error:
            raise errors.TypingError(str(error)) from None

    return Call(declared.sig.return_type, tuple(taken), emit)


@functools.cache
def _function_type(declared: Declared) -> Function:
    registry.rule(declared)(functools.partial(_call, declared))
    return Function(templates.make_concrete_template(declared.name, declared, []))


registry.VALUE_TYPES |= dict.fromkeys((ExternalFunction, InlinePtx), _function_type)
