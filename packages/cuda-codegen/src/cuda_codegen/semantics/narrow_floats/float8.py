"""The floats of 8 bits, as what arrays and tiles hold. No variable has such a kind: an item is a float32."""

from collections.abc import Iterator, Sequence

import numpy as np

from cuda_codegen.ir.types import F32, F64, I8, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.language import float8
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS, OTHER_ELEMENTS
from cuda_codegen.semantics.data import Datum, Kind, try_convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import FLOAT32, FLOAT64, Complex, Num, where

_NAN = 0x7F


class Float8Kind(Element):
    """`overflow` has the bits of what is too large: infinity, or NaN in a format that has none."""

    stored = I8

    def __init__(self, name: str, form: str, fraction_bits: int, overflow: int) -> None:
        self.name, self.form, self._fraction_bits, self._overflow = name, form, fraction_bits, overflow

    def __str__(self) -> str:
        return self.name

    def part_types(self) -> Sequence[Type]:
        return (I8,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> Num:
        return Num(code, code.primitive(f"quarter_widen_{self.form}", F32, next(parts)))

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        wide = FLOAT32 if datum.kind.shown == FLOAT32 else FLOAT64
        number = None if isinstance(datum, Complex) else try_convert(code, datum, wide)
        return _Rounded(self, self._bits_of(number)) if isinstance(number, Num) else None

    def _bits_of(self, number: Num) -> Value:
        """Of the nearest, with ties to even."""
        given = np.finfo(np.float64 if number.ir.type is F64 else np.float32)
        bias, lost = 2 ** (6 - self._fraction_bits) - 1, given.nmant - self._fraction_bits
        size = abs(number)
        bits = Num(number.code, size.reinterpreted().ir, signed=False)
        rounded = (bits + (2 ** (lost - 1) - 1) + (bits >> lost & 1)) >> lost
        normal = rounded - (given.maxexp - 1 - bias << self._fraction_bits)
        # The last bit of this sum is worth the format's smallest number, so the addition does the rounding.
        shifter = size.like(2.0 ** (1 - bias + lost))
        subnormal = (size + shifter).reinterpreted() - shifter.reinterpreted()
        finite = where(
            size < 2.0 ** (1 - bias), subnormal, where(normal < self._overflow, normal, self._overflow)
        )
        return (where(number.isnan, _NAN, finite).to(I8) | number.signbit.to(I8) << 7).ir


class _Rounded(Datum):
    """A number on its way into memory."""

    def __init__(self, kind: Float8Kind, bits: Value) -> None:
        self._kind, self._bits = kind, bits

    @property
    def kind(self) -> Kind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self._bits,)


_BY_DTYPE: dict[np.dtype[np.generic], Float8Kind] = {
    float8.float8_e4m3fn.dtype: Float8Kind("float8_e4m3fn", "e4m3", fraction_bits=3, overflow=_NAN),
    float8.float8_e5m2.dtype: Float8Kind("float8_e5m2", "e5m2", fraction_bits=2, overflow=0x7C),
}
ELEMENTS.update({kind.name: kind for kind in _BY_DTYPE.values()})
OTHER_ELEMENTS.insert(0, _BY_DTYPE.get)  # they are no records
