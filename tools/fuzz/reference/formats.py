"""The four binary float formats. A Python float holds any value of each exactly."""

import math
import struct
from fractions import Fraction
from typing import NamedTuple

from .undefined import Invalid


class Format(NamedTuple):
    name: str
    size: int  # in bytes
    precision: int  # in bits, with the leading one
    greatest_exponent: int
    code: str  # of `struct`; a bfloat16 is the upper half of a float32

    @property
    def epsilon(self) -> float:
        return math.ldexp(1, 1 - self.precision)

    @property
    def tiniest(self) -> float:
        return math.ldexp(self.epsilon, 1 - self.greatest_exponent)

    def round(self, exact: float | Fraction) -> float:
        """The nearest value, with ties to even. A fraction's denominator must be a power of two."""
        if isinstance(exact, float) and (self.size == 8 or exact == 0 or not math.isfinite(exact)):
            return exact
        numerator, denominator = exact.as_integer_ratio()
        exponent = max(numerator.bit_length() - denominator.bit_length(), 1 - self.greatest_exponent)
        last_place = exponent - self.precision + 1
        if last_place < 0:
            numerator <<= -last_place
        else:
            denominator <<= last_place
        units, rest = divmod(abs(numerator), denominator)
        if 2 * rest > denominator or (2 * rest == denominator and units % 2):
            units += 1
        overflows = units.bit_length() + last_place > self.greatest_exponent + 1
        magnitude = math.inf if overflows else math.ldexp(units, last_place)
        return -magnitude if numerator < 0 else magnitude

    def encode(self, value: float) -> bytes:
        return struct.pack(self.code, value)[-self.size :]

    def decode(self, data: bytes) -> float:
        (value,) = struct.unpack(self.code, data.rjust(struct.calcsize(self.code), b"\0"))
        return float(value)

    def decode_quiet(self, data: bytes) -> float:
        """Refuses a signalling NaN: C leaves open what `fmin`, `pow` and `hypot` make of one."""
        value = self.decode(data)
        if math.isnan(value) and not int.from_bytes(data, "little") >> (self.precision - 2) & 1:
            raise Invalid("a signalling NaN")
        return value


FLOAT16 = Format("float16", 2, 11, 15, "<e")
BFLOAT16 = Format("bfloat16", 2, 8, 127, "<f")
FLOAT32 = Format("float32", 4, 24, 127, "<f")
FLOAT64 = Format("float64", 8, 53, 1023, "<d")
FORMATS = {each.name: each for each in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)}


def common(*formats: Format) -> Format:
    """The format in which these are combined."""
    if len(set(formats)) == 1:
        return formats[0]
    return FLOAT64 if FLOAT64 in formats else FLOAT32
