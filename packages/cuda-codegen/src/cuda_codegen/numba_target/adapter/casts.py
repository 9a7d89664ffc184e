"""The casts between numbers that Numba lacks, or leaves undefined."""

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import call_of
from cuda_codegen.numba_target.adapter.kinds import Unknown, kind_of
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.type_system.half_types import HALVES
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, convert
from cuda_codegen.semantics.registry import Direct

_Scalar = types.Number | types.Boolean


def _converted(kind: Kind, code: Code, datum: Datum) -> Datum:
    return convert(code, datum, kind)


def _by_semantics(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, source: types.Type, target: types.Type
) -> ir.Value:
    call = call_of(Direct(_converted, (kind_of(target),)), source)
    if call is None:
        raise Unknown(f"only Numba knows the type {source}")
    return call.emit(context, builder, None, [value])


def _is_ours(kind: types.Type) -> bool:
    return isinstance(kind, refined.Refined) or kind in HALVES


def _converts(source: types.Type, target: types.Type) -> bool:
    """Numba's own casts open optional values and unnamed tuples."""
    if isinstance(source, types.BaseNamedTuple) and isinstance(target, types.BaseNamedTuple):
        return source != target and refined.holds_refined(source, target)
    are_numbers = isinstance(source, _Scalar) and isinstance(target, _Scalar)
    return are_numbers and source != target and (_is_ours(source) or _is_ours(target))


def _convert(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, source: types.Type, target: types.Type
) -> ir.Value:
    if isinstance(source, types.BaseTuple):
        items = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
        return context.make_tuple(builder, target, [context.cast(builder, *item) for item in items])
    try:
        return _by_semantics(context, builder, value, source, target)
    except Unknown:  # an extension's number, whose own casts know only Numba's types
        ours = source if _is_ours(source) else target
        plain = types.float32 if ours in HALVES else refined.shown(ours)
        return context.cast(builder, context.cast(builder, value, source, plain), plain, target)


registry.CONVERSIONS.append((_converts, _convert))


@registry.lowering.lower_cast(types.Float, types.Integer)
def _saturate(
    context: BaseContext, builder: ir.IRBuilder, source: types.Float, target: types.Integer, value: ir.Value
) -> ir.Value:
    plain = (
        types.Float(f"float{source.bitwidth}"),
        types.Integer.from_bitwidth(target.bitwidth, target.signed),
    )
    return _by_semantics(context, builder, value, *plain)


@registry.lowering.lower_cast(types.IntEnumMember, types.Number)
def _enum_value(
    context: BaseContext,
    builder: ir.IRBuilder,
    source: types.IntEnumMember,
    target: types.Number,
    value: ir.Value,
) -> ir.Value:
    return context.cast(builder, value, source.dtype, target)
