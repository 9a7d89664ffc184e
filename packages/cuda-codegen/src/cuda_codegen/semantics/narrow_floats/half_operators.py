"""Operators and functions on floats of 16 bits. What has no instruction of its own is done in float32."""

import math
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from cuda_codegen.ir.types import I16
from cuda_codegen.language import bits
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, Tuple, convert
from cuda_codegen.semantics.integers.integer_types import COMPARISONS
from cuda_codegen.semantics.narrow_floats.halves import Half, HalfKind, promoted
from cuda_codegen.semantics.numbers import FLOAT32, FLOAT64, UINT16
from cuda_codegen.semantics.operators import spellings
from cuda_codegen.semantics.registry import Attribute, builtin, interception, try_apply

_NATIVE: dict[Hashable, str] = {
    **{function: name for name in ("add", "sub", "mul") for function in spellings(name)},
    operator.neg: "neg",
    abs: "abs",
}
# As in numba.cuda, the rest give float32: the square of a float16 must not overflow at 256.
_KEEP_16_BITS = {
    *(*spellings("truediv"), operator.pos, max, min, math.fabs, math.ceil, math.floor, math.trunc, math.sqrt),
    *(math.sin, math.cos, math.tanh, math.exp, math.exp2, math.log, math.log2, math.log10),
}
_TAKE_A_COUNT = {*spellings("pow"), pow, math.pow, math.ldexp, np.ldexp, round}
_BINARY = {
    *(
        function
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod")
        for function in spellings(name)
    ),
    *(getattr(operator, name) for name in COMPARISONS),
}
_FUNCTIONS = {
    *(*_NATIVE, *_KEEP_16_BITS, *_TAKE_A_COUNT, *_BINARY),
    *(operator.not_, operator.truth, bool, complex, divmod, float, int, bits.fma, bits.cbrt),
    *(value for name, value in vars(math).items() if callable(value) and not name.startswith("_")),
}
_ABOUT_OWN_BITS = (np.nextafter, np.spacing)  # see half_steps.py


def native(name: str, first: Half, *others: Half) -> Half:
    """add, sub, mul, fma, neg or abs, on floats of one kind."""
    if name == "neg":
        return first.with_bits(first.bits ^ 0x8000)
    if name == "abs":
        return first.with_bits(first.bits & 0x7FFF)
    operands = [each.bits.ir for each in (first, *others)]
    result = first.bits.code.primitive(f"half_{name}_{first.kind.form}", I16, *operands)
    return first.with_bits(first.bits.like(result))


def as_half(code: Code, value: Datum, kind: HalfKind) -> Half:
    found = convert(code, value, kind)
    assert isinstance(found, Half)
    return found


def _rounded(code: Code, result: Datum, kind: HalfKind) -> Datum:
    if isinstance(result, Tuple):
        return Tuple([_rounded(code, item, kind) for item in result.items])
    return convert(code, result, kind) if result.kind == FLOAT32 else result


def _widened(code: Code, function: Hashable, argument: Datum, common: Kind) -> Datum:
    if isinstance(argument, Half):
        return argument.widened(to_double=common == FLOAT64 and function in _BINARY)
    if argument.kind == UINT16 and common == FLOAT32 and function not in _TAKE_A_COUNT:
        return convert(code, argument, FLOAT32)  # an operator would widen it to float64
    return argument


@interception()
def _on_halves(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    if Half not in map(type, arguments):
        return None
    is_ufunc = isinstance(function, np.ufunc) and function not in _ABOUT_OWN_BITS
    common = promoted([argument.kind for argument in arguments])
    if common is None or not (is_ufunc or function in _FUNCTIONS):
        return None
    if function is np.ldexp and isinstance(arguments[0], Half):  # its integer is a count
        common = arguments[0].kind
    if isinstance(common, HalfKind) and function in _NATIVE:
        return native(_NATIVE[function], *(as_half(code, argument, common) for argument in arguments))
    result = try_apply(code, function, [_widened(code, function, each, common) for each in arguments])
    if result is not None and isinstance(common, HalfKind) and (is_ufunc or function in _KEEP_16_BITS):
        return _rounded(code, result, common)
    return result


@builtin(min, max)
def _only_item(code: Code, values: Tuple) -> Half | None:
    match values.items:
        case [Half() as only]:
            return only
    return None


@builtin(Attribute(Half, "real"), numba_has_it=True)
def _real_part(code: Code, value: Half) -> Half:
    return value


@builtin(Attribute(Half, "imag"), numba_has_it=True)
def _imaginary_part(code: Code, value: Half) -> Half:
    return value.kind.number(code, 0)
