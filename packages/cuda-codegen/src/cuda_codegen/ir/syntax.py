"""What LLVM's text and our own have in common: types, and lists that nest."""

import functools
import re
from collections.abc import Iterator

from cuda_codegen.ir.types import F16, F32, F64, Int, Pointer, Row, Struct, Tile, Type, Vector, View

_PLAIN_TYPE = re.compile(r"ptr addrspace\(\d+\)|view\(|tile\(|[\w.]+")
_PUNCTUATION = re.compile(r'"(?:[^"\\]|\\.)*"|[][(){}<>,]')
_FLOATS = {kind.text: kind for kind in (F16, F32, F64)}


def _outermost(text: str) -> Iterator[re.Match[str]]:
    """The commas that are outside brackets and strings, and the brackets that close an outermost pair."""
    depth = 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] in "[({<":
            depth += 1
        elif mark[0] in "])}>":
            depth -= 1
        if depth == 0 and mark[0] in ",])}>":
            yield mark


def split_list(text: str) -> list[str]:
    pieces, start = [], 0
    for mark in _outermost(text):
        if mark[0] == ",":
            pieces.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*pieces, text[start:].strip()] if text.strip() else []


def end_of_brackets(text: str) -> int:
    """The position after the bracket that closes the first."""
    return next(_outermost(text)).end()


def leading_type(text: str) -> tuple[Type, str]:
    """The type that `text` begins with, and the rest."""
    plain = _PLAIN_TYPE.match(text)
    end = plain.end() if plain and not plain[0].endswith("(") else end_of_brackets(text)
    return parse_type(text[:end]), text[end:].lstrip()


@functools.cache
def parse_type(text: str) -> Type:
    if text.startswith("<{"):
        return Struct([parse_type(member) for member in split_list(text[2:-2])], True)
    if text.startswith("{"):
        return Struct([parse_type(member) for member in split_list(text[1:-1])])
    if text.startswith(("[", "<")):
        count, _, element = text[1:-1].partition(" x ")
        kind = Row if text[0] == "[" else Vector
        return kind(parse_type(element), int(count))
    if text.startswith("view("):
        element, ndim, layout, alignment = split_list(text[5:-1])
        return View(parse_type(element), int(ndim), layout, int(alignment))  # type: ignore[arg-type]
    if text.startswith("tile("):
        element, *extents = split_list(text[5:-1])
        return Tile(parse_type(element), [int(extent) for extent in extents])
    if pointer := re.fullmatch(r"ptr(?: addrspace\((\d+)\))?", text):
        return Pointer(int(pointer[1] or 0))
    if re.fullmatch(r"i\d+", text):
        return Int(int(text[1:]))
    return _FLOATS.get(text) or Type(text)
