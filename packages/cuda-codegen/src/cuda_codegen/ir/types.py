"""The types of values. Equal types are one object, and each prints as LLVM spells it."""

from collections.abc import Sequence
from typing import Literal, TypeVar, cast

Layout = Literal["C", "F", "A"]  # contiguous by rows, by columns, or with any strides
_T = TypeVar("_T")


class _Unique(type):
    """Makes one instance for each spelling, so that `is` compares types."""

    _by_text: "dict[str, Type]" = {}  # noqa: RUF012

    def __call__(cls: type[_T], *args: object) -> _T:
        new: Type = super().__call__(*args)  # type: ignore[misc]
        return cast(_T, _Unique._by_text.setdefault(new.text, new))


class Type(metaclass=_Unique):
    """By itself, a type that the compiler only passes on, such as `void` or an intrinsic's `fp128`."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


class Int(Type):
    """Bits with no sign of their own. A constant is held as a signed number, and a truth value as 0 or 1."""

    __match_args__ = ("bits",)

    def __init__(self, bits: int) -> None:
        super().__init__(f"i{bits}")
        self.bits = bits
        half = 1 << bits - 1
        self.limits = (0, 1) if bits == 1 else (-half, half - 1)

    def wrap(self, number: int) -> int:
        least = self.limits[0]
        return (number - least) % (1 << self.bits) + least

    def unsigned(self, number: int) -> int:
        return number % (1 << self.bits)


class Float(Type):
    __match_args__ = ("bits",)

    def __init__(self, bits: int) -> None:
        super().__init__({16: "half", 32: "float", 64: "double"}[bits])
        self.bits = bits


class Pointer(Type):
    def __init__(self, space: int = 0) -> None:
        super().__init__(f"ptr addrspace({space})" if space else "ptr")
        self.space = space


class Vector(Type):
    """Lanes that one operation works on together."""

    def __init__(self, element: Type, count: int) -> None:
        super().__init__(f"<{count} x {element}>")
        self.element, self.count = element, count


class Row(Type):
    """A fixed number of values of one type."""

    def __init__(self, element: Type, count: int) -> None:
        super().__init__(f"[{count} x {element}]")
        self.element, self.count = element, count


class Struct(Type):
    def __init__(self, members: Sequence[Type], packed: bool = False) -> None:
        text = "{" + ", ".join(member.text for member in members) + "}"
        super().__init__(f"<{text}>" if packed else text)
        self.members = tuple(members)


class View(Type):
    """An array, on the structured level. Each element's address is a multiple of `alignment`."""

    def __init__(self, element: Type, ndim: int, layout: Layout, alignment: int) -> None:
        super().__init__(f"view({element}, {ndim}, {layout}, {alignment})")
        self.element, self.ndim, self.layout, self.alignment = element, ndim, layout, alignment

    @property
    def operand_types(self) -> list[Type]:
        """Of a `view`: the address, the extents, and for the layout "A" the strides."""
        return [PTR, *[I64] * (2 * self.ndim if self.layout == "A" else self.ndim)]


class Tile(Type):
    """An array that a whole block holds, on the structured level."""

    def __init__(self, element: Type, shape: Sequence[int]) -> None:
        super().__init__(f"tile({element}, {', '.join(map(str, shape))})")
        self.element, self.shape = element, tuple(shape)


VOID = Type("void")
I1, I8, I16, I32, I64 = Int(1), Int(8), Int(16), Int(32), Int(64)
F16, F32, F64 = Float(16), Float(32), Float(64)
PTR = Pointer()


def member_type(aggregate: Type, path: Sequence[int]) -> Type:
    for index in path:
        if isinstance(aggregate, Struct):
            aggregate = aggregate.members[index]
        else:
            assert isinstance(aggregate, Row | Vector), f"{aggregate} has no members"
            aggregate = aggregate.element
    return aggregate


def alignment_of(kind: Type) -> int:
    """The same on both devices."""
    if isinstance(kind, Struct):
        return 1 if kind.text.startswith("<") else max(map(alignment_of, kind.members), default=1)
    return alignment_of(kind.element) if isinstance(kind, Row) else size_of(kind)


def size_of(kind: Type) -> int:
    """The bytes from one value to the next in memory."""
    if isinstance(kind, Int | Float):
        return power_of_two_from((kind.bits + 7) // 8)
    if isinstance(kind, Vector):
        return power_of_two_from(kind.count * size_of(kind.element))
    if isinstance(kind, Row):
        return kind.count * size_of(kind.element)
    if not isinstance(kind, Struct):
        return 8
    size, most = 0, alignment_of(kind)
    for member in kind.members:
        size = aligned(size, min(alignment_of(member), most)) + size_of(member)
    return aligned(size, most)


def aligned(offset: int, alignment: int) -> int:
    """The first multiple of `alignment` from `offset` on."""
    return -(-offset // alignment) * alignment


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()
