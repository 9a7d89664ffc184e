"""float16 and bfloat16 as data, with their joins, conversions and constants. Both are held as their bits."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cuda_codegen.ir.types import F32, F64, I16, Type
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.language.half import bfloat16
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS, OTHER_ELEMENTS, constant
from cuda_codegen.semantics.data import Datum, Kind, KindError, convert, join
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.integers.unsigned_calls import Difference
from cuda_codegen.semantics.numbers import BOOL, FLOAT32, FLOAT64, INT8, UINT8, Complex, Num, Number

_FIT_16_BITS = {BOOL, INT8, UINT8}


@dataclass(frozen=True)
class HalfKind(Element):
    name: str
    form: str  # its name in PTX
    stored = I16

    def __str__(self) -> str:
        return self.name

    def part_types(self) -> Sequence[Type]:
        return (I16,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Half":
        return Half(self, Num(code, next(parts)))

    def join(self, other: Kind) -> Kind | None:
        return promoted([self, other])

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        if isinstance(datum, Complex):
            raise KindError(f"cannot convert {datum.kind} to {self}: take its real part")
        if isinstance(datum, Difference):
            return datum.whole.converted(self)
        return self.rounded(datum) if isinstance(datum, Num) else None

    def bits_of(self, value: float) -> int:
        """Of the nearest number."""
        if self == BFLOAT16:
            return _nearest_bfloat16(value)
        with np.errstate(over="ignore"):
            return int(np.float16(value).view(np.uint16))

    def number(self, code: Code, value: float) -> "Half":
        return Half(self, Num(code, integer(I16, self.bits_of(value))))

    def rounded(self, value: Num, rounding: str = "rn") -> "Half":
        """To the nearest, or with "rz", "rd" or "ru" towards zero, down or up."""
        code, whole = value.code, value.known
        if rounding == "rn" and value.is_written and type(whole) is int and abs(whole) < 2**53:
            return self.number(code, whole)  # a float64 holds it
        source = f"f{value.bits}" if value.is_float else f"{'s' if value.signed else 'u'}{value.bits}"
        if value.bits < 16:  # no register has 8 bits, and only float16 converts from them
            if self == BFLOAT16 or value.bits == 1:
                source = "s16"
            value = value.to(I16)
        name = f"half_round_{self.form}_{source}_{rounding}".removesuffix("_rn")
        return Half(self, Num(code, code.primitive(name, I16, value.ir)))


FLOAT16, BFLOAT16 = HalfKind("float16", "f16"), HalfKind("bfloat16", "bf16")
ELEMENTS.update(float16=FLOAT16, bfloat16=BFLOAT16)
OTHER_ELEMENTS.insert(0, lambda dtype: BFLOAT16 if dtype == bfloat16.dtype else None)  # it is no record


class Half(Datum):
    def __init__(self, kind: HalfKind, bits: Num) -> None:
        self._kind, self.bits = kind, bits

    @property
    def kind(self) -> HalfKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self.bits.ir,)

    def with_bits(self, bits: Num) -> "Half":
        return Half(self._kind, bits)

    def widened(self, to_double: bool = False) -> Num:
        """A float32 holds it exactly."""
        code, wide = self.bits.code, F64 if to_double else F32
        return Num(code, code.primitive(f"half_widen_{self._kind.form}_f{wide.bits}", wide, self.bits.ir))

    def converted(self, kind: Kind) -> Datum | None:
        if not isinstance(kind, Number | HalfKind):
            return None
        return convert(self.bits.code, self.widened(kind == FLOAT64), kind)


def _nearest_bfloat16(value: float) -> int:
    """Its bits. Going by way of float32 would round twice."""
    if math.isnan(value):
        return 0x7FFF
    if math.isfinite(value):
        exponent = max(math.frexp(value)[1], -125)
        value = float(np.rint(math.ldexp(value, 8 - exponent))) * 2.0 ** (exponent - 8)
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32)) >> 16


def promoted(kinds: Sequence[Kind]) -> Kind | None:
    """The kind in which these numbers, a 16-bit float among them, are combined; None if any is no number."""
    if not all(isinstance(kind, Number | HalfKind) for kind in kinds):
        return None
    wide = {kind.general for kind in kinds} - _FIT_16_BITS
    if len(wide) == 1:
        return wide.pop()
    common: Kind = FLOAT32
    return functools.reduce(join, wide - {FLOAT16, BFLOAT16}, common)


@constant.register
def _float16(value: np.float16, code: Code) -> Datum:
    return Half(FLOAT16, Num(code, integer(I16, int(value.view(np.uint16)))))
