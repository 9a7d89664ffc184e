"""Elements that hold text or bytes of a fixed length, and the constants that are stored in them."""

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cuda_codegen.ir.ops import Member
from cuda_codegen.ir.types import I8, I32, Row, Type
from cuda_codegen.ir.values import TRUE, Value, integer, undefined
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import OTHER_ELEMENTS
from cuda_codegen.semantics.data import Datum, KindError, Static
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import BOOL, Num, number
from cuda_codegen.semantics.registry import builtin


@dataclass(frozen=True)
class TextKind(Element):
    """NumPy's `U` or `S`. Zeros pad what is shorter than `count`."""

    count: int
    is_unicode: bool

    def __str__(self) -> str:
        return f"[{'unichr' if self.is_unicode else 'char'} x {self.count}]"

    @property
    def stored(self) -> Row:  # type: ignore[override]
        return Row(I32 if self.is_unicode else I8, self.count)

    def part_types(self) -> Sequence[Type]:
        return (self.stored,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Text":
        return Text(self, next(parts))

    def characters(self, text: str | bytes) -> list[Value]:
        """Cut or padded to the element's length, as in NumPy."""
        codes = list(text if isinstance(text, bytes) else map(ord, text)) + [0] * self.count
        return [integer(self.stored.element, each) for each in codes[: self.count]]

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        if not isinstance(datum, Static) or not isinstance(text := datum.value, str | bytes):
            return None
        if isinstance(text, str) and not self.is_unicode and not text.isascii():
            raise KindError(f"cannot store {text!r} as bytes: it is not ASCII")
        whole: Value = undefined(self.stored)
        for position, character in enumerate(self.characters(text)):
            whole = code.append(Member("insertvalue", self.stored, [whole, character], [position]))
        return Text(self, whole)


class Text(Datum):
    def __init__(self, kind: TextKind, value: Value) -> None:
        self._kind, self.value = kind, value

    @property
    def kind(self) -> TextKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self.value,)


def _text_of(dtype: np.dtype[np.generic]) -> TextKind | None:
    if dtype.kind == "U" and dtype.isnative:
        return TextKind(dtype.itemsize // 4, is_unicode=True)
    return TextKind(dtype.itemsize, is_unicode=False) if dtype.kind == "S" else None


OTHER_ELEMENTS.append(_text_of)


@builtin(operator.eq, numba_has_it=True)
def _equal(code: Code, first: Text | Static, second: Text | Static) -> Num | None:
    """Of a constant with an element of its own sort, or with another constant."""
    held, given = (second, first) if isinstance(second, Text) else (first, second)
    if not isinstance(given, Static) or not isinstance(text := given.value, str | bytes):
        return None
    if isinstance(held, Static):
        return number(code, BOOL, held.value == text) if type(held.value) is type(text) else None
    if held.kind.is_unicode != isinstance(text, str):
        return None
    if len(text) > held.kind.count or text[-1:] in ("\0", b"\0"):
        return number(code, BOOL, False)
    matches = [
        Num(code, code.compare("eq", code.member(held.value, position), character))
        for position, character in enumerate(held.kind.characters(text))
    ]
    return functools.reduce(operator.and_, matches, Num(code, TRUE))


@builtin(operator.ne, numba_has_it=True)
def _unequal(code: Code, first: Text | Static, second: Text | Static) -> Num | None:
    is_equal = _equal(code, first, second)
    return None if is_equal is None else ~is_equal
