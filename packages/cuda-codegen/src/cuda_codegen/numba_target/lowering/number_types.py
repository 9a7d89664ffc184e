"""Joins Numba's number types to the formulas of expression.py."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from cuda_codegen.numba_target.lowering.expression import Complex, Num
from cuda_codegen.numba_target.registry import Call

_SINGLE = {types.float32, types.complex64}
_FITS_SINGLE = {*_SINGLE, types.boolean, types.int8, types.uint8, types.int16, types.uint16}


def plain(kind: Any) -> Any:
    """The number type behind a literal, an optional value or an IntEnum."""
    kind = kind.type if isinstance(kind, types.Optional) else kind
    return types.unliteral(kind.dtype if isinstance(kind, types.IntEnumMember) else kind)


def are_numbers(*kinds: Any) -> bool:
    """float16 has rules of its own."""
    return all(isinstance(k, types.Number | types.Boolean) and k != types.float16 for k in map(plain, kinds))


def are_real(*kinds: Any) -> bool:
    return are_numbers(*kinds) and not any(isinstance(plain(kind), types.Complex) for kind in kinds)


def are_integers(*kinds: Any) -> bool:
    return all(isinstance(plain(kind), types.Integer | types.Boolean) for kind in kinds)


def float_for(*kinds: Any) -> Any:
    """float32 where an argument has single precision and no other needs more."""
    given = set(map(plain, kinds))
    return types.float32 if given & _SINGLE and given <= _FITS_SINGLE else types.float64


def complex_for(*kinds: Any) -> Any:
    return types.complex64 if float_for(*kinds) == types.float32 else types.complex128


def unpack(builder: ir.IRBuilder, kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, types.Complex):
        return Complex(*(Num(builder, builder.extract_value(value, part)) for part in range(2)))
    return Num(builder, value, getattr(kind, "signed", kind != types.boolean))


def pack(context: Any, builder: ir.IRBuilder, kind: Any, result: Any) -> ir.Value:
    if isinstance(kind, types.BaseTuple):
        items = [pack(context, builder, *pair) for pair in zip(kind, result, strict=True)]
        return context.make_tuple(builder, kind, items)
    if isinstance(kind, types.Complex):
        return cgutils.make_anonymous_struct(builder, [part.ir for part in result])
    return result.ir


def emitter(formula: Callable[..., Any]) -> Callable[..., ir.Value]:
    """The lowering of `formula(context, *numbers)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        numbers = [unpack(builder, *pair) for pair in zip(signature.args, values, strict=True)]
        return pack(context, builder, signature.return_type, formula(context, *numbers))

    return emit


def formula_call(result: Any, arguments: tuple[Any, ...], formula: Callable[..., Any]) -> Call:
    """A call of `formula(*numbers)`."""
    return Call(result, arguments, emitter(lambda context, *numbers: formula(*numbers)))


def check_divisor(context: Any, is_zero: Num, message: str) -> None:
    """Raises ZeroDivisionError under debug=True."""
    if context.error_model.raise_on_fp_zero_division:
        with cgutils.if_unlikely(is_zero.builder, is_zero.ir):
            context.error_model.fp_zero_division(is_zero.builder, (message,))
