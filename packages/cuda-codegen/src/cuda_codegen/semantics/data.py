"""What an expression of the kernel language evaluates to, and the type that the language gives it.

A datum is a tree whose leaves, its `parts`, are values of the IR. Joins, loops and calls pass only parts, so
they work for every kind without knowing any.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.ops import Location
from cuda_codegen.ir.types import Type
from cuda_codegen.ir.values import Value, zero
from cuda_codegen.semantics.code import Code


class KindError(Exception):
    """The program asks for something that these kinds do not allow. The message is for its author.

    Numba's front end then gets its turn, and pipeline/reporting.py chooses whose words the author sees.
    """

    places: tuple[Location, ...] = ()  # the front end adds where it happened, and the calls that led there
    is_beyond_numba = False  # the code before it has used what Numba's front end lacks

    def __init__(self, what: str, fix: str = "") -> None:
        super().__init__(what)
        self.fix = fix


class Refusal(KindError):
    """A mistake with something that only our front end has. The author sees it at once, with the line."""


class NeedsConstant(KindError):
    """It might compile if the caller's constants were known."""


class NeedsLaunch(NeedsConstant):
    """A launch would give the constant, but the function is being compiled for a signature."""


class NeedsUnrolling(KindError):
    """It might compile if a loop around it were written out turn by turn."""

    def at(self, place: Location) -> "NeedsUnrolling":
        """Keeps the place of the failure, while the front end moves on to try that."""
        if not self.places or self.places[-1]._replace(line=0) != place._replace(line=0):
            self.places += (place,)
        return self


class Kind:
    """Subclasses are frozen dataclasses, and print as Numba's type of the same meaning does."""

    def part_types(self) -> Sequence[Type]:
        raise NotImplementedError

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Datum":
        """Takes as many parts as it needs."""
        raise NotImplementedError

    def join(self, other: "Kind") -> "Kind | None":
        """The kind of a variable that may hold either. Both are asked."""
        return None

    def accept(self, code: Code, datum: "Datum") -> "Datum | None":
        """A datum of another kind, converted to this one."""
        return None

    @property
    def general(self) -> "Kind":
        """The same, for any constant."""
        return self

    @property
    def passed(self) -> "Kind":
        """What it becomes as an argument or a result of a device function."""
        return self.general

    @property
    def shown(self) -> "Kind":
        """What users and extensions see."""
        return self.general

    @property
    def tile_element(self) -> "Kind | None":
        """None for anything but a tile."""
        return None


class Datum:
    known: object = None  # what Python makes of it, if the function's own constants settle that

    @property
    def kind(self) -> Kind:
        raise NotImplementedError

    def parts(self) -> Sequence[Value]:
        raise NotImplementedError

    def converted(self, kind: Kind) -> "Datum | None":
        """For the conversions that `kind` does not know of."""
        return None

    def plain(self) -> "Datum":
        """With numbers of 64 bits in place of weak ones, which only `promotion="numpy"` has."""
        return self

    def as_index(self) -> "Datum | None":
        """The int64 or uint64 that it stands for, if it is no plain integer and can index all the same."""
        return None


# Joins that give a kind which neither of the two knows of. They are asked first.
SPECIAL_JOINS: list[Callable[[Kind, Kind], Kind | None]] = []


def join(first: Kind, second: Kind) -> Kind:
    if first == second:
        return first
    special = next(filter(None, (find(first, second) for find in SPECIAL_JOINS)), None)
    joined = special or first.join(second) or second.join(first)
    if joined is None:
        raise KindError(f"a variable cannot hold both {first} and {second}")
    return joined


def try_convert(code: Code, datum: Datum, kind: Kind) -> Datum | None:
    if datum.kind == kind:
        return datum
    found: Datum | None = code.own_cast(code, datum, kind) if code.own_cast else None
    if found is None:
        found = datum.converted(kind)
    return kind.accept(code, datum) if found is None else found


def convert(code: Code, datum: Datum, kind: Kind) -> Datum:
    found = try_convert(code, datum, kind)
    if found is None:
        raise KindError(f"cannot convert {datum.kind} to {kind}")
    return found


def zero_of(code: Code, kind: Kind) -> Datum:
    return kind.assemble(code, map(zero, kind.part_types()))


class OwnKind(Kind, Datum):
    """A datum with no parts. Its kind says all there is to it, and so the two are one object."""

    @property
    def kind(self) -> Kind:
        return self

    def parts(self) -> Sequence[Value]:
        return ()

    def part_types(self) -> Sequence[Type]:
        return ()

    def assemble(self, code: Code, parts: Iterator[Value]) -> Datum:
        return self


@dataclass(frozen=True, eq=False)
class Static(OwnKind):
    """What is known when compiling: None, a string, a module, a function or a dtype."""

    value: object

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Static):
            return False
        return self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> object:
        """Text and kinds are told by their value, and all else by its identity."""
        return self.value if isinstance(self.value, str | bytes | Kind) else id(self.value)

    def __str__(self) -> str:
        return "none" if self.value is None else repr(self.value)


NONE = Static(None)


@dataclass(frozen=True)
class TupleKind(Kind):
    items: tuple[Kind, ...]
    named: type | None = None  # the class of a named tuple

    def __str__(self) -> str:
        name = self.named.__name__ if self.named else "Tuple"
        if self.items and len(set(self.items)) == 1:
            return f"{name if self.named else 'UniTuple'}({self.items[0]} x {len(self.items)})"
        return f"{name}({', '.join(map(str, self.items))})"

    def part_types(self) -> Sequence[Type]:
        return [part for item in self.items for part in item.part_types()]

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Tuple":
        return Tuple([item.assemble(code, parts) for item in self.items], self.named)

    def join(self, other: Kind) -> Kind | None:
        if (
            not isinstance(other, TupleKind)
            or other.named != self.named
            or len(other.items) != len(self.items)
        ):
            return None
        return TupleKind(tuple(map(join, self.items, other.items)), self.named)

    def accept(self, code: Code, datum: Datum) -> Datum | None:
        if not isinstance(datum, Tuple) or len(datum.items) != len(self.items):
            return None
        return Tuple([convert(code, *pair) for pair in zip(datum.items, self.items, strict=True)], self.named)

    @property
    def general(self) -> Kind:
        return TupleKind(tuple(item.general for item in self.items), self.named)

    @property
    def passed(self) -> Kind:
        return TupleKind(tuple(item.passed for item in self.items), self.named)

    @property
    def shown(self) -> Kind:
        return TupleKind(tuple(item.shown for item in self.items), self.named)


class Tuple(Datum):
    def __init__(self, items: Sequence[Datum], named: type | None = None) -> None:
        self.items, self.named = tuple(items), named

    @property
    def kind(self) -> TupleKind:
        return TupleKind(tuple([item.kind for item in self.items]), self.named)

    def parts(self) -> Sequence[Value]:
        return [part for item in self.items for part in item.parts()]

    def plain(self) -> "Tuple":
        items = tuple([item.plain() for item in self.items])
        return self if all(map(operator.is_, items, self.items)) else Tuple(items, self.named)
