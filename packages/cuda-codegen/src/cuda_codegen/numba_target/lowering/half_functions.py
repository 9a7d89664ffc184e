"""Calls of the functions of `fp16` and `bf16`. Each gets its type when a kernel first names it."""

import functools
from typing import Any

from llvmlite import ir
from numba.core import errors, types
from numba.core.typing import templates

from cuda_codegen.language import fp16
from cuda_codegen.language.half_functions import ARITY, HalfFunction
from cuda_codegen.numba_target.half_types import HALVES, bfloat16
from cuda_codegen.numba_target.lowering import half
from cuda_codegen.numba_target.lowering.emit import F32, I16, I32, call, primitive
from cuda_codegen.numba_target.lowering.number_types import plain
from cuda_codegen.numba_target.registry import VALUE_TYPES, Call, rule

_NAN = I16(0x7FFF)  # the one that a GPU gives, in both formats
_COMPARISONS = {"eq": "==", "ne": "!=", "ge": ">=", "gt": ">", "le": "<=", "lt": "<"}
_TO_WHOLE = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_SAME_AS = {"add_rn": "add", "sub_rn": "sub", "mul_rn": "mul", "tanh_approx": "tanh"}


def _libdevice(builder: ir.IRBuilder, name: str, value: ir.Value) -> ir.Value:
    return call(builder, f"__nv_{name}f", F32, value, attribute="readnone")


class _Operations:
    """Emits the operations of one format. Values are its bits, and float32 holds each exactly."""

    def __init__(self, builder: ir.IRBuilder, kind: types.Float) -> None:
        self._builder, self._kind, self._form = builder, kind, HALVES[kind]

    def _wide(self, bits: ir.Value) -> ir.Value:
        return primitive(self._builder, f"half_widen_{self._form}_f32", F32, bits)

    def _rounded(self, single: ir.Value) -> ir.Value:
        return primitive(self._builder, f"half_round_{self._form}_f32", I16, single)

    def apply(self, operation: str, *values: ir.Value) -> ir.Value:
        builder, operation = self._builder, _SAME_AS.get(operation, operation)
        if operation in half.NATIVE:
            return half.NATIVE[operation](builder, self._kind, *values)
        if operation in _COMPARISONS:
            return builder.fcmp_ordered(_COMPARISONS[operation], *map(self._wide, values))
        if operation.removesuffix("u") in _COMPARISONS:
            return builder.fcmp_unordered(_COMPARISONS[operation[:2]], *map(self._wide, values))
        match operation.split("_"):
            case [inner, "sat"]:
                return self._saturated(self.apply(inner, *values))
            case [inner, "relu"]:
                return self.apply("max_nan", self.apply(inner, *values), I16(0))
            case [inner, "nan"]:
                has_nan = builder.fcmp_unordered("uno", *map(self._wide, values))
                return builder.select(has_nan, _NAN, self.apply(inner, *values))
            case ["max" | "min"]:
                return self._extreme(operation, *values)
            case ["isnan"]:
                return self.apply("neu", values[0], values[0])
            case ["isinf"]:
                return self._sign_if_infinite(values[0])
            case ["div"]:
                return self._rounded(builder.fdiv(*map(self._wide, values)))
            case ["rcp"]:
                return self._rounded(builder.fdiv(F32(1), self._wide(values[0])))
        return self._rounded(_libdevice(builder, operation, self._wide(values[0])))

    def _saturated(self, bits: ir.Value) -> ir.Value:
        """Within [0, 1], and 0 for a NaN."""
        builder, one = self._builder, half.bits_of(self._kind, 1)
        at_most_one = builder.select(self.apply("gt", bits, one), one, bits)
        return builder.select(self.apply("gt", bits, I16(0)), at_most_one, I16(0))

    def _extreme(self, operation: str, first: ir.Value, second: ir.Value) -> ir.Value:
        """A NaN is skipped, and -0 is less than 0."""
        builder = self._builder
        beats, merge = ("gt", builder.and_) if operation == "max" else ("lt", builder.or_)
        first_wins = builder.or_(self.apply(beats, first, second), self.apply("isnan", second))
        extreme = builder.select(first_wins, first, second)
        return builder.select(self.apply("eq", first, second), merge(first, second), extreme)

    def _sign_if_infinite(self, bits: ir.Value) -> ir.Value:
        above, below = (
            self._builder.zext(self._builder.icmp_unsigned("==", bits, half.bits_of(self._kind, end)), I32)
            for end in (float("inf"), float("-inf"))
        )
        return self._builder.sub(above, below)

    def to_integer(self, bits: ir.Value, target: types.Integer, rounding: str) -> ir.Value:
        """The result saturates."""
        builder, width = self._builder, max(target.bitwidth, 16)  # no register has 8 bits
        whole = _libdevice(builder, _TO_WHOLE[rounding], self._wide(bits))
        name = f"truncate_{'s' if target.signed else 'u'}{width}_f32"
        value = primitive(builder, name, ir.IntType(width), whole)
        if target.bitwidth == width:
            return value
        compare = builder.icmp_signed if target.signed else builder.icmp_unsigned
        for beyond, limit in ((">", I16(target.maxval)), ("<", I16(target.minval))):
            value = builder.select(compare(beyond, value, limit), limit, value)
        return builder.trunc(value, ir.IntType(target.bitwidth))


def _numba_type(name: str) -> types.Number:
    return bfloat16 if name == "bfloat16" else getattr(types, name)


def _result_of(function: HalfFunction) -> types.Type:
    if function.operation == "isinf":
        return types.int32
    if function.operation == "isnan" or function.operation.removesuffix("u") in _COMPARISONS:
        return types.boolean
    return _numba_type(function.target)


def _emit(function: HalfFunction, context: Any, builder: ir.IRBuilder, _: object, values: Any) -> ir.Value:
    source, target = _numba_type(function.source), _numba_type(function.target)
    if function.operation == "as":
        return values[0]
    if function.operation == "atomic_add":
        return primitive(builder, f"atomic_add_{HALVES[source]}", I16, *values)
    if function.operation != "to":
        return _Operations(builder, source).apply(function.operation, *values)
    if isinstance(target, types.Integer):
        return _Operations(builder, source).to_integer(values[0], target, function.rounding)
    return half.convert(context, builder, values[0], source, target, function.rounding or "rn")


def _call(function: HalfFunction, *given: types.Type) -> Call:
    source = _numba_type(function.source)
    wanted = (source,) * ARITY.get(function.operation, 1)
    if function.operation == "atomic_add":
        wanted = types.CPointer(source), source
    if len(given) != len(wanted) or not all(map(_passes_for, given, wanted)):
        raise errors.TypingError(
            f"{function.__name__} takes ({', '.join(map(str, wanted))}), not ({', '.join(map(str, given))})"
        )
    return Call(_result_of(function), wanted, functools.partial(_emit, function))


def _passes_for(given: types.Type, wanted: types.Type) -> bool:
    if isinstance(wanted, types.CPointer):
        return bool(given == wanted)
    return isinstance(plain(given), types.Integer | types.Float | types.Boolean)


@functools.cache
def _type_of(function: HalfFunction) -> types.Type:
    from cuda_codegen.numba_target.typing_context import Function

    rule(function)(functools.partial(_call, function))
    return Function(templates.make_concrete_template(function.__name__, function, []))


VALUE_TYPES[HalfFunction] = _type_of
for _operation in ARITY:
    if _stub := vars(fp16).get(f"h{_operation}"):
        rule(_stub)(functools.partial(_call, HalfFunction(_operation, "float16", "float16")))
