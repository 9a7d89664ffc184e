"""What Numba needs around the builtins for arrays: stores of its own types, and loops."""

import functools
import operator
from collections.abc import Hashable, Sequence

import numpy as np
from llvmlite import ir
from numba.core import datamodel, imputils, types, typing
from numba.core.base import BaseContext
from numba.np.arrayobj import make_array_nditer

from cuda_codegen.ir.values import Value
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import call_of, write
from cuda_codegen.numba_target.adapter.kinds import AsElement, array_kind, parts_of, value_of
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.semantics.arrays import Array, ArrayKind
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.registry import Method

_TEXT = types.CharSeq | types.UnicodeCharSeq


def _is_element(value: types.Type, dtype: types.Type) -> bool:
    return bool(value == dtype) or (isinstance(value, types.Bytes) and isinstance(dtype, _TEXT))


def storing(key: Hashable, place: Sequence[types.Type], value: types.Type, dtype: types.Type) -> Call | None:
    """A call that stores a value. One that only Numba knows is cast to `dtype`, and is opaque from there."""
    if _is_element(value, dtype):
        cast, told = dtype, AsElement(dtype)
    elif isinstance(value, types.BaseTuple) and all(_is_element(item, dtype) for item in value):
        cast = types.UniTuple(dtype, len(value))
        told = types.UniTuple(AsElement(dtype), len(value))
    else:
        return None
    call = call_of(key, *place, told)
    return call and call._replace(arguments=(*call.arguments[:-1], cast))


@registry.rule(operator.setitem)
def _setitem(target: types.Type, index: types.Type, value: types.Type) -> Call | None:
    if not isinstance(target, types.Array | types.NumpyFlatType):
        return None
    array = target.array_type if isinstance(target, types.NumpyFlatType) else target
    return storing(operator.setitem, (target, index), value, array.dtype)


@registry.method(types.Array, "fill")
def _fill(array: types.Array, value: types.Type) -> Call | None:
    return storing(Method(Array, "fill"), (array,), value, array.dtype)


def _of_subclass(name: str, array: types.Array, *others: types.Type) -> Call | None:
    """An extension's subclass has our methods, which see a plain array."""
    if type(array) is types.Array:
        return None
    plain = types.Array(array.dtype, array.ndim, array.layout, not array.mutable, aligned=array.aligned)
    call = _fill(plain, *others) if name == "fill" else None
    call = call or call_of(Method(Array, name), plain, *others)
    return call and call._replace(arguments=(array, *call.arguments[1:]))


for _name in ("reshape", "ravel", "transpose", "view", "fill"):
    registry.method(types.Array, _name)(functools.partial(_of_subclass, _name))


def _member(
    field: str, context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value
) -> ir.Value:
    """Numba's own would copy the whole array's description to memory first."""
    return builder.extract_value(array, context.data_model_manager[kind].get_field_position(field))


for _name, _field in {"size": "nitems", "shape": "shape", "strides": "strides"}.items():
    registry.lowering.lower_getattr(types.Array, _name)(functools.partial(_member, _field))


# Loops


def _row(
    context: BaseContext, builder: ir.IRBuilder, kind: ArrayKind, array: ir.Value, position: ir.Value
) -> ir.Value:
    found = []

    def take(code: Code, parts: Sequence[Value]) -> Sequence[Value]:
        found.append(kind.assemble(code, iter(parts)).at(code, parts[-1:]))
        return found[0].parts()

    parts = write(context, builder, [*parts_of(kind, context, builder, array), position], take)
    return value_of(found[0].kind, context, builder, iter(parts))


@registry.lowering.lower("iternext", types.ArrayIterator)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next_row(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
    result: imputils._IternextResult,
) -> None:
    (iterator,) = signature.args
    state = context.make_helper(builder, iterator, args[0])
    position = builder.load(state.index)
    shape = _member("shape", context, builder, iterator.array_type, state.array)
    is_valid = builder.icmp_signed("<", position, builder.extract_value(shape, 0))
    result.set_valid(is_valid)
    with builder.if_then(is_valid):
        result.yield_(_row(context, builder, array_kind(iterator.array_type), state.array, position))
        builder.store(builder.add(position, position.type(1), flags=["nsw"]), state.index)


class _UnalignedNdIter(types.NumpyNdIterType):
    """Numba's own gives aligned views of the elements of any array."""

    @property
    def views(self) -> list[types.Array]:
        flags = (getattr(each, "aligned", True) for each in self.arrays)
        return [
            types.Array(dtype, 0, "C", aligned=flag) for dtype, flag in zip(self.dtypes, flags, strict=True)
        ]


registry.models.register(_UnalignedNdIter, datamodel.models.NdIter)


@registry.rule(np.nditer)
def _nditer(*given: types.Type) -> Call | None:
    if len(given) != 1:
        return None
    operands = list(given[0] if isinstance(given[0], types.BaseTuple) else given)
    if all(getattr(each, "aligned", True) for each in operands):
        return None
    return Call(_UnalignedNdIter(operands), given, make_array_nditer)
