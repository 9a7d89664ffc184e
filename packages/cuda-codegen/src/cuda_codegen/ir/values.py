"""What operations take as operands. Values compare by identity."""

import math
import struct
import threading
import weakref

from cuda_codegen.ir.types import F32, I1, I32, Float, Int, Type


class Value:
    type: Type


class Parameter(Value):
    """A kernel's are named as a launch's measures are, such as "x.shape.0"."""

    def __init__(self, kind: Type, name: str) -> None:
        self.type, self.name = kind, name


class Constant(Value):
    """Equal constants are one object: `integer`, `real` and `verbatim` make them."""


class IntConstant(Constant):
    __match_args__ = ("value",)
    type: Int
    value: int


class FloatConstant(Constant):
    __match_args__ = ("value",)
    type: Float
    value: float


class Verbatim(Constant):
    """A constant that only LLVM needs to understand, such as `undef`, `null` or an intrinsic's global."""

    __match_args__ = ("value",)
    value: str


_constants: "weakref.WeakValueDictionary[tuple[Type, object], Constant]" = weakref.WeakValueDictionary()
_adding = threading.RLock()


def _unique(cls: type[Constant], kind: Type, value: object, key: object) -> Constant:
    found = _constants.get((kind, key))
    if found is None:
        new = cls()
        vars(new).update(type=kind, value=value)
        with _adding:
            found = _constants.setdefault((kind, key), new)
    return found


def integer(kind: Type, number: int) -> IntConstant:
    """Wraps the number to the type."""
    assert isinstance(kind, Int), f"{kind} is not an integer type"
    number = kind.wrap(number)
    return _unique(IntConstant, kind, number, number)  # type: ignore[return-value]


def real(kind: Type, number: float) -> FloatConstant:
    """Rounds the number to a float32 or a float64."""
    if kind is F32:
        try:
            (number,) = struct.unpack("=f", struct.pack("=f", number))
        except OverflowError:
            number = math.copysign(math.inf, number)
    return _unique(FloatConstant, kind, float(number), struct.pack("d", number))  # type: ignore[return-value]


def verbatim(kind: Type, text: str) -> Verbatim:
    return _unique(Verbatim, kind, text, text)  # type: ignore[return-value]


def undefined(kind: Type) -> Verbatim:
    return verbatim(kind, "undef")


def is_undefined(value: Value) -> bool:
    return isinstance(value, Verbatim) and value.value == "undef"


def zero(kind: Type) -> Constant:
    if isinstance(kind, Int):
        return integer(kind, 0)
    if isinstance(kind, Float) and kind.bits > 16:
        return real(kind, 0.0)
    return verbatim(kind, "null" if kind.text.startswith("ptr") else "zeroinitializer")


TRUE, FALSE = integer(I1, 1), integer(I1, 0)
WARP = 32  # threads
ALL_LANES = integer(I32, -1)  # the mask of a whole warp
