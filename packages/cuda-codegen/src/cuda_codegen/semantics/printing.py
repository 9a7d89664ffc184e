"""`print`, as one call of printf."""

import functools
import operator
from collections.abc import Iterator, Sequence

from cuda_codegen.ir.ops import Slot
from cuda_codegen.ir.types import F64, I8, I64, VOID, Row
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import required_integer
from cuda_codegen.semantics.containers.enums import Member
from cuda_codegen.semantics.data import NONE, Datum, KindError, Static, Tuple, convert
from cuda_codegen.semantics.device.memory import constant_bytes
from cuda_codegen.semantics.device.threads import Dim3
from cuda_codegen.semantics.integers.refined import Refined
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import FLOAT64, Complex, Num, libm
from cuda_codegen.semantics.registry import builtin

MAX_VALUES = 32  # of one printf on a GPU
MOST_HIDDEN = 5e-4  # the part of a float that six decimals may leave out
Piece = str | tuple[str, Value]  # text, or a conversion and its value
_LETTERS = {"i64": "i", "double": "d", "ptr": "s"}  # for the values' types, in the primitive's name


def refusal(kind: object) -> str:
    return f"kernels can print numbers, constant strings and tuples of them, not {kind}"


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _either(code: Code, condition: Num, chosen: str, other: str) -> Piece:
    texts = (constant_bytes(code, _encoded(text) + b"\0") for text in (chosen, other))
    return "%s", code.select(condition.ir, *texts)


def pieces_of(code: Code, datum: Datum) -> Iterator[Piece]:
    match datum:
        case Static(str() | None as value):
            yield str(value)
        case Num(bits=1):
            yield _either(code, datum, "True", "False")
        case Num(is_float=False):
            yield "%lld" if datum.signed else "%llu", datum.to(I64).ir
        case Num() | Half():
            yield "%f", convert(code, datum, FLOAT64).parts()[0]
        case Refined() if datum.rules.shows_sign:
            yield _either(code, datum.exact.negative, "-", "")
            yield "%llu", datum.exact.magnitude.ir
        case Refined():
            yield from pieces_of(code, datum.shown)
        case Complex():
            real, imaginary = datum.to(F64)
            yield from ("(", ("%f", real.ir), ("%+f", imaginary.ir), "j)")
        case Member(value=member):
            yield from pieces_of(code, member)
        case Dim3(axes):
            yield from pieces_of(code, Tuple(axes))
        case Array() if datum.kind.is_small and datum.kind.ndim:
            rows = range(required_integer(code, datum.shape[0], "the length of what is printed"))
            yield "["
            yield from _joined(code, " ", [datum.at(code, [integer(I64, row)]) for row in rows])
            yield "]"
        case Tuple(items=items):
            yield "("
            yield from _joined(code, ", ", items)
            yield ",)" if len(items) == 1 else ")"
        case _:
            raise KindError(refusal(datum.kind))


def _joined(code: Code, separator: str, items: Sequence[Datum]) -> Iterator[Piece]:
    for index, item in enumerate(items):
        if index:
            yield separator
        yield from pieces_of(code, item)


def _is_hidden(value: Num) -> Num:
    """Whether `%f` would round too much of a number away. It never does from 0.001 up."""
    millionths = abs(value) * 1e6
    lost = abs(millionths - libm("rint", millionths))
    return (millionths < 1000) & (lost > millionths * MOST_HIDDEN)


class _Printf:
    """A format and its values."""

    def __init__(self) -> None:
        self.format = b""
        self.values: list[Value] = []
        self._floats: dict[int, Value] = {}  # by where the `f` of each one's conversion is

    def add(self, piece: Piece) -> None:
        if isinstance(piece, str):
            self.format += _encoded(piece.replace("%", "%%").replace("\0", "\\x00"))
            return
        conversion, value = piece
        self.format += conversion.encode()
        self.values.append(value)
        if conversion in ("%f", "%+f"):
            self._floats[len(self.format) - 1] = value

    def write(self, code: Code) -> None:
        text = constant_bytes(code, self.format + b"\0")
        if self._floats:
            text = self._with_exponents(code, text)
        letters = "".join(_LETTERS[value.type.text] for value in self.values)
        code.primitive(f"print_v{letters}", VOID, text, *self.values)

    def _with_exponents(self, code: Code, text: Value) -> Value:
        """The format, or a copy that has `%e` for the small numbers, so that a line stays one call."""
        hidden = {position: _is_hidden(Num(code, value)) for position, value in self._floats.items()}
        differs = functools.reduce(operator.or_, hidden.values())
        size = len(self.format) + 1
        copy = code.append(Slot(Row(I8, size), 1))

        def copy_byte(position: Value, _: Sequence[Value]) -> Sequence[Value]:
            code.store(code.load(I8, code.offset(text, position), 1), code.offset(copy, position), 1)
            return []

        with code.when(differs.ir):
            code.count(integer(I64, size), [], copy_byte)
            for position, is_hidden in hidden.items():
                letter = code.select(is_hidden.ir, integer(I8, ord("e")), integer(I8, ord("f")))
                code.store(letter, code.offset(copy, integer(I64, position)), 1)
        return code.select(differs.ir, copy, text)


def write_pieces(code: Code, pieces: Sequence[Piece]) -> None:
    calls = [_Printf()]
    for piece in pieces:
        if not isinstance(piece, str) and len(calls[-1].values) == MAX_VALUES:
            calls.append(_Printf())
        calls[-1].add(piece)
    for each in calls:
        each.write(code)


@builtin(print)
def _print(code: Code, *items: Datum) -> Datum:
    write_pieces(code, [*_joined(code, " ", items), "\n"])
    return NONE
