"""Values as plain bits, for the instructions that only move them."""

from collections.abc import Iterable, Iterator

from cuda_codegen.ir.types import I32, I64, Float, Int
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.enums import Member
from cuda_codegen.semantics.data import Datum, Kind, KindError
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


def _part_types(like: Datum) -> list[Int | Float]:
    parts = like.kind.general.part_types()
    numbers = [part for part in parts if isinstance(part, Int | Float)]
    if not parts or len(numbers) < len(parts):
        raise KindError(f"threads can exchange numbers, tuples, structs and small arrays, not {like.kind}")
    return numbers


def word_count(like: Datum) -> int:
    """How many words `to_words` gives."""
    return sum(-(-part.bits // 32) for part in _part_types(like))


def to_words(code: Code, value: Datum) -> list[Value]:
    """An i32 for each number in it, or two for a long one."""
    words = []
    for kind, part in zip(_part_types(value), value.parts(), strict=True):
        bits = Num(code, code.cast("bitcast", part, Int(kind.bits)), signed=False)
        words.append(bits.to(I32).ir)
        if kind.bits > 32:
            words.append((bits >> 32).to(I32).ir)
    return words


def from_words(code: Code, words: Iterable[Value], like: Datum) -> Datum:
    remaining = (Num(code, word, signed=False) for word in words)

    def parts() -> Iterator[Value]:
        for kind in _part_types(like):
            bits = next(remaining)
            if kind.bits > 32:
                bits = bits.to(I64) | next(remaining).to(I64) << 32
            yield code.cast("bitcast", bits.to(Int(kind.bits)).ir, kind)

    return like.kind.general.assemble(code, parts())
