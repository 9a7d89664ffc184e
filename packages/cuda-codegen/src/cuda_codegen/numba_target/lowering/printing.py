"""`print`, as one call of printf."""

import functools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.base import BaseContext

from cuda_codegen.numba_target import refined
from cuda_codegen.numba_target.adapter.threads import Dim3
from cuda_codegen.numba_target.lowering import unsigned
from cuda_codegen.numba_target.lowering.emit import BYTES, F64, I8, I64, VOID, call, primitive
from cuda_codegen.numba_target.lowering.memory import constant_bytes
from cuda_codegen.numba_target.registry import Call, rule

MAX_VALUES = 32  # of one printf on a GPU
MOST_HIDDEN = 5e-4  # the part of a float that six decimals may leave out
Piece = str | tuple[str, ir.Value]  # text, or a conversion and its value
_PRINTABLE = types.StringLiteral | types.Number | types.Boolean | types.NoneType | types.EnumMember | Dim3


def _check(kind: Any) -> None:
    if isinstance(kind, types.BaseTuple):
        for item in kind:
            _check(item)
    elif not isinstance(kind, _PRINTABLE):
        raise errors.TypingError(
            f"kernels can print numbers, constant strings and tuples of them, not {kind}"
        )


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _text(context: Any, builder: ir.IRBuilder, text: str) -> ir.Value:
    return constant_bytes(context, builder, _encoded(text) + b"\0")


def _pieces(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> Iterator[Piece]:
    if isinstance(kind, types.StringLiteral | types.NoneType):
        yield str(getattr(kind, "literal_value", None))
    elif isinstance(kind, types.Boolean):
        yield "%s", builder.select(value, *(_text(context, builder, word) for word in ("True", "False")))
    elif isinstance(kind, refined.Refined) and kind.description.shows_sign:
        number = unsigned.unpack(context, builder, kind, value)
        yield "%s", builder.select(number.negative.ir, *(_text(context, builder, sign) for sign in ("-", "")))
        yield "%llu", number.magnitude.ir
    elif isinstance(kind, types.Integer):
        yield "%lld" if kind.signed else "%llu", context.cast(builder, value, kind, types.int64)
    elif isinstance(kind, types.Float):
        yield "%f", context.cast(builder, value, kind, types.float64)
    elif isinstance(kind, types.Complex):
        real, imaginary = cgutils.unpack_tuple(
            builder, context.cast(builder, value, kind, types.complex128), 2
        )
        yield from ("(", ("%f", real), ("%+f", imaginary), "j)")
    elif isinstance(kind, types.EnumMember):
        yield from _pieces(context, builder, kind.dtype, value)
    else:
        items = [types.int32] * 3 if isinstance(kind, Dim3) else list(kind)
        yield "("
        yield from _joined(context, builder, ", ", items, cgutils.unpack_tuple(builder, value, len(items)))
        yield ",)" if len(items) == 1 else ")"


def _joined(context: Any, builder: ir.IRBuilder, separator: str, kinds: Any, values: Any) -> Iterator[Piece]:
    for index, (kind, value) in enumerate(zip(kinds, values, strict=True)):
        yield separator if index else ""
        yield from _pieces(context, builder, kind, value)


def _is_hidden(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Whether `%f` would round too much of a number away. It never does from 0.001 up."""

    def libdevice(name: str, argument: ir.Value) -> ir.Value:
        return call(builder, f"__nv_{name}", F64, argument, attribute="readnone")

    millionths = builder.fmul(libdevice("fabs", value), F64(1e6))
    lost = libdevice("fabs", builder.fsub(millionths, libdevice("rint", millionths)))
    shows_few_digits = builder.fcmp_ordered("<", millionths, F64(1000))
    return builder.and_(
        shows_few_digits, builder.fcmp_ordered(">", lost, builder.fmul(millionths, F64(MOST_HIDDEN)))
    )


class _Printf:
    """A format and its values."""

    def __init__(self) -> None:
        self.format = b""
        self.values: list[ir.Value] = []
        self._floats: dict[int, ir.Value] = {}  # by where the `f` of each one's conversion is

    def add(self, piece: Piece) -> None:
        if isinstance(piece, str):
            self.format += _encoded(piece.replace("%", "%%").replace("\0", "\\x00"))
            return
        conversion, value = piece
        self.format += conversion.encode()
        self.values.append(value)
        if value.type == F64:
            self._floats[len(self.format) - 1] = value

    def emit(self, context: BaseContext, builder: ir.IRBuilder) -> None:
        text = constant_bytes(context, builder, self.format + b"\0")
        if self._floats:
            text = self._with_exponents(builder, builder.bitcast(text, BYTES))
        letters = "".join("s" if value.type.is_pointer else str(value.type)[0] for value in self.values)
        primitive(builder, f"print_v{letters}", VOID, text, *self.values)

    def _with_exponents(self, builder: ir.IRBuilder, text: ir.Value) -> ir.Value:
        """The format, or a copy that has `%e` for the small numbers, so that a line stays one call."""
        hidden = {position: _is_hidden(builder, value) for position, value in self._floats.items()}
        differs = functools.reduce(builder.or_, hidden.values())
        size = len(self.format) + 1
        copy = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(I8, size)), BYTES)
        with builder.if_then(differs, likely=False):
            with cgutils.for_range(builder, I64(size)) as loop:
                builder.store(builder.load(builder.gep(text, [loop.index])), builder.gep(copy, [loop.index]))
            for position, is_hidden in hidden.items():
                letter = builder.select(is_hidden, I8(ord("e")), I8(ord("f")))
                builder.store(letter, builder.gep(copy, [I64(position)]))
        return builder.select(differs, copy, text)


def _emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    calls = [_Printf()]
    for piece in (*_joined(context, builder, " ", signature.args, args), "\n"):
        if not isinstance(piece, str) and len(calls[-1].values) == MAX_VALUES:
            calls.append(_Printf())
        calls[-1].add(piece)
    for each in calls:
        each.emit(context, builder)
    return context.get_dummy_value()


@rule(print)
def _print(*kinds: Any) -> Call:
    for kind in kinds:
        _check(kind)
    return Call(types.none, kinds, _emit)
