"""Values as plain bits, for the instructions that only move them."""

import math
from collections.abc import Iterator

from cuda_codegen.ir.ops import Block
from cuda_codegen.ir.types import I32, I64, Float, Int, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.allocation import has_small_arrays
from cuda_codegen.semantics.containers.enums import Member
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, Tuple
from cuda_codegen.semantics.narrow_floats.halves import Half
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


def _numbers_in(code: Code, value: Datum) -> list[Datum]:
    if isinstance(value, Tuple):
        return [number for item in value.items for number in _numbers_in(code, item)]
    if isinstance(value, Array) and has_small_arrays(code):
        from cuda_codegen.semantics.small import storage

        return _numbers_in(code, Tuple(storage.items_of(code, value)))
    parts = value.kind.part_types()
    if value.kind != NONE and not (parts and all(isinstance(part, Int | Float) for part in parts)):
        raise KindError(f"threads can exchange numbers, tuples, structs and small arrays, not {value.kind}")
    return [value]


def to_words(code: Code, value: Datum, splits: bool = True) -> list[Value]:
    """An i32 for each number in it. A long one gives two, or without `splits` an i64.

    An array gives its items.
    """
    words = []
    for part in Tuple(_numbers_in(code, value)).parts():
        whole = Num(code, part)
        bits = Num(code, code.cast("bitcast", part, Int(whole.bits)), signed=False)
        words.append(bits.ir if bits.bits > 32 and not splits else bits.to(I32).ir)
        if bits.bits > 32 and splits:
            words.append((bits >> 32).to(I32).ir)
    return words


def whole_word_types(code: Code, like: Datum) -> list[Type]:
    """Of the words that `to_words` gives without `splits`."""
    with code.inside(Block()):  # these operations are never run
        return [word.type for word in to_words(code, like, splits=False)]


def word_count(code: Code, like: Datum) -> int:
    with code.inside(Block()):  # these operations are never run
        return len(to_words(code, like))


def from_words(code: Code, words: Iterator[Value], like: Datum) -> Datum:
    """Takes as many words as it needs."""
    if isinstance(like, Tuple):
        return Tuple([from_words(code, words, item) for item in like.items], like.named)
    if isinstance(like, Array):
        from cuda_codegen.semantics.small import storage

        shape, element = storage.shape_of(code, like), like.kind.element
        items = [_assembled(code, words, element) for _ in range(math.prod(shape))]
        return storage.from_items(code, shape, element, items)
    return _assembled(code, words, like.kind.general)


def _assembled(code: Code, words: Iterator[Value], kind: Kind) -> Datum:
    parts = []
    for part in kind.part_types():
        assert isinstance(part, Int | Float)
        bits = Num(code, next(words), signed=False)
        if part.bits > bits.bits:
            bits = bits.to(I64) | Num(code, next(words), signed=False).to(I64) << 32
        parts.append(code.cast("bitcast", bits.to(Int(part.bits)).ir, part))
    return kind.assemble(code, iter(parts))
