"""Real numbers, and their plain bits for the instructions that only move them."""

from cuda_codegen.ir.types import Float, Int
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.enums import Member
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.semantics.halves import Half
from cuda_codegen.semantics.numbers import Num


def is_real(datum: Datum) -> bool:
    """Whether it is a bool, an integer, a float of any width, or a member of an IntEnum."""
    return isinstance(datum, Num | Half) or (isinstance(datum, Member) and datum.kind.is_integer)


def to_word(code: Code, value: Datum, least_bits: int) -> Num:
    """An unsigned integer, padded with zeros to fill a register."""
    (part,) = value.parts()
    bits = Num(code, part)
    if bits.is_float:
        bits = bits.reinterpreted()
    return Num(code, bits.ir, signed=False).to(Int(max(bits.bits, least_bits)), signed=False)


def from_word(code: Code, word: Num, kind: Kind) -> Datum:
    (part,) = kind.part_types()
    assert isinstance(part, Int | Float)
    return kind.assemble(code, iter([code.cast("bitcast", word.to(Int(part.bits)).ir, part)]))
