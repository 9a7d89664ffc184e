"""Python's format specifications, as conversions of printf."""

import re
from collections.abc import Iterator

from cuda_codegen.ir.types import I32, I64
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Refusal, try_convert
from cuda_codegen.semantics.device.memory import constant_bytes
from cuda_codegen.semantics.integers.refined import exact_of, is_any_integer
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import FLOAT64, Num, where
from cuda_codegen.semantics.printing import Piece, pieces_of, refusal

_SPECIFICATION = re.compile(
    r"(?: ?(?P<align>[<>]))?(?P<sign>[-+ ])?(?P<prefix>#)?(?P<zero>0)?"
    r"(?P<width>\d+)?(?P<precision>\.\d+)?(?P<type>[dxXofeEgG%])?"
)
_BASES = {"d": 10, "x": 16, "X": 16, "o": 8}
_MOST_WIDTH = 256


def _refusal(spec: str, datum: Datum) -> Refusal:
    return Refusal(
        f"a kernel cannot print {datum.kind.shown} with the format '{spec}'",
        "use a width, a sign, `<`, `>` or `0`, and d, x or o for an integer or f, e, g or % for any number",
    )


def _text(code: Code, text: str, skipped: Num) -> Piece:
    """The text without as many of its first characters."""
    return "%s", code.offset(constant_bytes(code, text.encode() + b"\0"), skipped.to(I64).ir)


def _integer(code: Code, is_negative: Num, magnitude: Num, spec: re.Match[str]) -> Iterator[Piece]:
    """printf has no sign for `x`, so the sign and the padding are strings of their own."""
    letter = spec["type"] or "d"
    width = int(spec["width"] or 0)
    plus = (spec["sign"] or "-").strip("-")
    prefix = f"0{letter}" if spec["prefix"] and letter != "d" else ""
    used = (is_negative | bool(plus)).to(I32) + len(prefix) + 1
    bound = _BASES[letter]
    for _ in range(width - 1):
        if bound >= 2**64:
            break
        used += (magnitude >= bound).to(I32)
        bound *= _BASES[letter]
    padding = (
        _text(code, ("0" if spec["zero"] else " ") * width, where(used < width, used, width)) if width else ""
    )
    signs = (constant_bytes(code, text.encode() + b"\0") for text in ("-", plus))
    sign: list[Piece] = [("%s", code.select(is_negative.ir, *signs)), prefix]
    digits = f"%ll{letter.replace('d', 'u')}", magnitude.ir
    if spec["align"] == "<":
        yield from (*sign, digits, padding)
    elif spec["zero"] and not spec["align"]:
        yield from (*sign, padding, digits)
    else:
        yield from (padding, *sign, digits)


def _real(value: Num, spec: re.Match[str]) -> Iterator[Piece]:
    value = where(value.isnan, float("nan"), value)  # Python shows no sign for one
    letter, width = spec["type"] or "f", int(spec["width"] or 0)
    if letter == "%":
        value, letter, width = value * 100.0, "f", width - 1
    flags = (
        ("-" if spec["align"] == "<" else "")
        + (spec["sign"] or "").strip("-")
        + (spec["prefix"] or "")
        + (spec["zero"] or "")
    )
    yield f"%{flags}{width if width > 0 else ''}{spec['precision'] or '.6'}{letter}", value.ir
    if spec["type"] == "%":
        yield "%"


def formatted(code: Code, datum: Datum, text: str) -> Iterator[Piece]:
    if isinstance(datum, Array) and not datum.kind.is_small:
        raise Refusal(refusal(datum.kind), "print its `.copy()`, which is a small array")
    if not text:
        return pieces_of(code, datum)
    spec = _SPECIFICATION.fullmatch(text)
    if not spec or int(spec["width"] or 0) > _MOST_WIDTH or text.startswith((" <0", " >0")):
        raise _refusal(text, datum)
    if is_any_integer(datum) and (spec["type"] or "d") in _BASES and not spec["precision"]:
        exact = exact_of(datum)
        return _integer(code, exact.negative, exact.magnitude.to(I64, signed=False), spec)
    is_real = isinstance(datum, Num | Half) or is_any_integer(datum)
    value = try_convert(code, datum, FLOAT64) if is_real else None
    # With no letter, Python chooses among forms that printf does not have.
    has_form = spec["type"] not in _BASES and (spec["type"] or not spec["precision"])
    pads_as_printf = not (spec["align"] and spec["zero"]) and not (
        spec["align"] == "<" and spec["type"] == "%"
    )
    if not (isinstance(value, Num) and has_form and pads_as_printf):
        raise _refusal(text, datum)
    return _real(value, spec)
