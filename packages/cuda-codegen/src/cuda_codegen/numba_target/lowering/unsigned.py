"""Operations on small and tracked integers, and their conversions."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils, types, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models

from cuda_codegen.numba_target import refined, registry
from cuda_codegen.numba_target.lowering import exact, real_formulas
from cuda_codegen.numba_target.lowering.emit import I64
from cuda_codegen.numba_target.lowering.exact import Exact
from cuda_codegen.numba_target.lowering.expression import Num, where
from cuda_codegen.numba_target.lowering.integers import divide_integers
from cuda_codegen.numba_target.lowering.number_types import check_divisor
from cuda_codegen.numba_target.refined import Refined
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.semantics import integer_types
from cuda_codegen.semantics.integer_types import COMPARISONS, INT64, IntegerType

# Their low 64 bits do not depend on signs.
_WRAPPING: dict[str, Callable[..., Num]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "invert": operator.invert,
}  # fmt: skip
_OPERAND_COUNTS = {"neg": 1, "pos": 1, "invert": 1, "abs": 1, "int": 1, "sign": 1, "select": 3, "clip": 3}


def _model(manager: DataModelManager, kind: Refined) -> models.DataModel:
    if not kind.description.tracked:
        return models.PrimitiveModel(manager, kind, I64)
    members = [("low", types.uint64), ("negative", types.boolean), ("wrapped", types.boolean)]
    return models.StructModel(manager, kind, members)


registry.models.register(Refined, _model)


def unpack(context: BaseContext, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> Exact:
    described = refined.describe(kind)
    if described.tracked:
        found = Exact(*(Num(builder, builder.extract_value(value, i), signed=False) for i in range(3)))
        return found if described.negative else found.without_sign()
    low = Num(builder, value if described.widened else context.cast(builder, value, kind, types.int64))
    return exact.from_signed(low) if described.may_be_negative else exact.natural(low)


def pack(builder: ir.IRBuilder, kind: IntegerType, value: Exact) -> ir.Value:
    if kind.tracked:
        return cgutils.make_anonymous_struct(builder, [value.low.ir, value.negative.ir, value.wrapped.ir])
    return value.low.to(ir.IntType(kind.bits) if kind.is_plain else I64).ir


class _Operand(NamedTuple):
    kind: IntegerType
    value: Exact

    def read_by(self, name: str, *others: "_Operand") -> "_Operand":
        if integer_types.reads_sign(name, self.kind, *(other.kind for other in others)):
            return self
        kind = integer_types.UINT64 if self.kind.negative else self.kind
        return _Operand(kind, self.value.without_sign())

    def held_by(self, target: IntegerType) -> Exact:
        return self.value if integer_types.keeps_sign(self.kind, target) else self.value.without_sign()


def _compare(name: str, first: _Operand, second: _Operand) -> Num:
    first, second = first.read_by(name, second), second.read_by(name, first)
    if (
        first.kind.is_full
        or second.kind.is_full
        or max(first.kind.constant or 0, second.kind.constant or 0) >> 63
    ):
        return exact.compare(name, first.value, second.value)
    holds: Num = getattr(operator, name)(first.value.signed, second.value.signed)
    return holds


def _extreme(name: str, first: _Operand, second: _Operand) -> _Operand:
    kind = integer_types.result(name, first.kind, second.kind)
    is_first = _compare("le" if name == "min" else "ge", first, second)
    return _Operand(kind, exact.choose(is_first, first.held_by(kind), second.held_by(kind)))


def _divide(context: BaseContext, name: str, top: _Operand, bottom: _Operand) -> Exact:
    builder = top.value.low.builder

    def by_hardware(part: str, kinds: Sequence[types.Type], *values: Num) -> Num:
        signature = typing.signature(types.int64, *kinds)
        return values[0].like(
            divide_integers(part, context, builder, signature, [each.ir for each in values])
        )

    part = "quotient" if name == "floordiv" else "remainder"
    signs = [operand.kind.may_be_negative for operand in (top, bottom)]
    if not any(signs):
        return exact.natural(by_hardware(part, [types.uint64] * 2, top.value.low, bottom.value.low))
    if not (top.kind.is_full or bottom.kind.is_full):
        return exact.from_signed(by_hardware(part, [types.int64] * 2, top.value.low, bottom.value.low))

    def unsigned(a: Num, b: Num) -> tuple[Num, Num]:
        # The wanted part comes first, as its name is in the message for a zero divisor.
        found = {
            each: by_hardware(each, [types.uint64] * 2, a, b)
            for each in dict.fromkeys((part, "quotient", "remainder"))
        }
        return found["quotient"], found["remainder"]

    quotient, remainder = exact.floored_divmod(top.value, bottom.value, unsigned)
    return quotient if name == "floordiv" else remainder


def _power(context: BaseContext, base: _Operand, exponent: _Operand) -> Exact:
    known = exponent.kind.constant
    if known is not None and 0 <= known <= real_formulas.SQUARING_LIMIT:
        return exact.power(base.value, known)
    count = exponent.value.low.to(I64, signed=exponent.kind.shows_sign)
    if count.signed:
        check_divisor(context, base.value.low.is_zero & (count < 0), "0 cannot be raised to a negative power")
    return exact.power(base.value, count)


def _arithmetic(context: BaseContext, name: str, result: IntegerType, given: Sequence[_Operand]) -> Exact:
    operands = [each.read_by(name, *given[:i], *given[i + 1 :]) for i, each in enumerate(given)]
    values = [operand.value for operand in operands]
    first = given[0].kind
    if integer_types.wraps_at_own_width(name, first):
        return exact.natural(_WRAPPING[name](values[0].low) & (2**first.bits - 1))
    if name in _WRAPPING and not result.tracked:
        return exact.natural(_WRAPPING[name](*(value.low for value in values)))
    if name == "rshift" and operands[0].kind.negative and not first.tracked:
        return exact.from_signed(values[0].signed >> where(values[1].low < 64, values[1].low, 63))
    if name in ("floordiv", "mod"):
        return _divide(context, name, *operands)
    if name == "pow":
        return _power(context, *given)
    return exact.FORMULAS[name](*values)


def _result(name: str, operands: Sequence[IntegerType]) -> IntegerType:
    match name:
        case "sign":
            return INT64
        case "select":
            return integer_types.join(*operands[1:])
        case "clip":
            return integer_types.result("min", integer_types.result("max", *operands[:2]), operands[2])
        case "divmod":
            return integer_types.join(
                *(integer_types.result(part, *operands) for part in ("floordiv", "mod"))
            )
    return integer_types.result(name, *operands)


def _compute(context: BaseContext, name: str, result: IntegerType, operands: Sequence[_Operand]) -> Exact:
    first = operands[0].value
    match name:
        case "sign":
            return exact.from_signed(where(first.negative, -1, (first.low != 0).to(I64)))
        case "select":
            return exact.choose(first.low != 0, *(each.held_by(result) for each in operands[1:]))
        case "clip":
            return _extreme("min", _extreme("max", *operands[:2]), operands[2]).value
        case "min" | "max":
            return functools.reduce(functools.partial(_extreme, name), operands).value
    return _arithmetic(context, name, result, operands)


def operation(name: str, described: Sequence[IntegerType], kinds: Sequence[types.Type]) -> Call | None:
    """A call on integers of these types; None where plain integers give a plain result."""
    if len(kinds) != _OPERAND_COUNTS.get(name, 2) and not (name in ("min", "max") and len(kinds) > 2):
        return None
    if name == "divmod":  # beside a constant it is signed, as it is beside any other int64
        described = [dataclasses.replace(kind, constant=None) for kind in described]
    if name in COMPARISONS:
        result, is_ours = INT64, any(kind.negative for kind in described)
    else:
        result = _result(name, described)
        is_ours = not all(kind.is_plain for kind in (result, *described))
    if not is_ours:
        return None
    arguments = tuple(map(types.unliteral, kinds))

    def emit(
        context: BaseContext, builder: ir.IRBuilder, _: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        operands = []
        for kind, argument, value in zip(described, arguments, values, strict=True):
            found = unpack(context, builder, argument, value)
            operands.append(_Operand(kind, found if kind.may_be_negative else found.without_sign()))
        if name in COMPARISONS:
            return _compare(name, *operands).ir
        if name == "divmod":
            parts = (_compute(context, part, result, operands) for part in ("floordiv", "mod"))
            return cgutils.pack_array(builder, [pack(builder, result, part) for part in parts])
        return pack(builder, result, _compute(context, name, result, operands))

    kind = types.boolean if name in COMPARISONS else refined.numba_type(result)
    return Call(types.UniTuple(kind, 2) if name == "divmod" else kind, arguments, emit)


@registry.attribute
def _real_part(kind: types.Type, name: str) -> Call | None:
    if not isinstance(kind, Refined) or name != "real":
        return None
    return Call(kind, (kind,), lambda context, builder, signature, values: values[0])


def converts(source: types.Type, target: types.Type) -> bool:
    """Whether `convert` does this cast. Numba's own casts open optional values and unnamed tuples."""
    if isinstance(source, types.BaseNamedTuple) and isinstance(target, types.BaseNamedTuple):
        return source != target and refined.holds_refined(source, target)
    numbers = all(isinstance(kind, types.Number | types.Boolean) for kind in (source, target))
    return numbers and source != target and (isinstance(source, Refined) or isinstance(target, Refined))


def convert(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, source: types.Type, target: types.Type
) -> ir.Value:
    if isinstance(source, types.BaseTuple):
        items = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
        return context.make_tuple(builder, target, [context.cast(builder, *item) for item in items])
    operand = _Operand(refined.describe(source), unpack(context, builder, source, value))
    if isinstance(target, Refined):
        return pack(builder, target.description, operand.held_by(target.description))
    low = operand.value.low.ir
    if refined.is_integer(target) or not operand.kind.shows_sign:
        return context.cast(builder, low, types.uint64, target)
    as_signed = context.cast(builder, low, types.int64, target)
    if not operand.kind.tracked:
        return as_signed
    return builder.select(
        operand.value.negative.ir, as_signed, context.cast(builder, low, types.uint64, target)
    )


registry.CONVERSIONS.append((converts, convert))
