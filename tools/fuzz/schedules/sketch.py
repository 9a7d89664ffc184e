"""A kernel while it is being written: its lines, its arguments and what is in scope."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal, NamedTuple

import numpy as np

ARGUMENTS = "ARGUMENTS"  # stands for the kernel's parameters, which are known only at the end
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "int64", "int64", "uint64")
ODD_ONES = ("bool", "float16", "complex64", "complex128", "record", "packed")
_MOST_ITEMS = 400_000


class Index(NamedTuple):
    """An integer expression, and the least and the greatest value that it can have."""

    text: str
    low: int
    high: int

    @classmethod
    def below(cls, text: str, extent: int) -> "Index":
        return cls(text, 0, max(extent, 1) - 1)

    @classmethod
    def fixed(cls, number: int) -> "Index":
        return cls(str(number), number, number)

    @property
    def extent(self) -> int:
        """Of the shortest axis that it can index."""
        return max(self.high + 1, -self.low)

    def plus(self, other: "Index") -> "Index":
        return Index(f"({self.text} + {other.text})", self.low + other.low, self.high + other.high)

    def times(self, factor: int) -> "Index":
        return Index(f"{factor} * {self.text}", *sorted((self.low * factor, self.high * factor)))


class Variable(NamedTuple):
    name: str
    dtype: str


@dataclass(eq=False)
class Operand:
    """An array argument. Threads write an output only in their own cells, and a target only by atomics."""

    name: str
    dtype: str
    shape: list[int]
    role: Literal["input", "output", "target"]
    contents: Literal["any", "small", "zeros"] = "any"
    is_unordered: bool = False  # a counter decides where each of its items goes
    owner: tuple[Index, ...] = ()  # of an output: the first indices of a thread's own cells
    width: int = 0  # of an output: how many cells each owner has, on a further axis
    form: Literal["rows", "columns", "flat"] = "rows"
    same_as: "Operand | None" = None  # the one whose memory it is

    def grow(self, indices: Sequence[Index]) -> None:
        self.shape = [max(extent, index.extent) for extent, index in zip(self.shape, indices, strict=True)]

    def can_hold(self, indices: Sequence[Index]) -> bool:
        if len(indices) != len(self.shape):
            return False
        shape = [max(extent, index.extent) for extent, index in zip(self.shape, indices, strict=True)]
        return math.prod(shape) <= _MOST_ITEMS


@dataclass
class Scope:
    indices: list[Index] = field(default_factory=list)  # the latest last
    variables: list[Variable] = field(default_factory=list)
    readable: list[tuple[Variable, int]] = field(default_factory=list)  # local and shared arrays, with sizes
    exits: tuple[str, ...] = ()  # the statements that may leave it
    owner: tuple[Index, ...] = ()  # no two threads get here with the same values of these
    repeats: int = 1  # at most, of all threads together
    depth: int = 0


class Sketch:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.real = random.choice(("float32", "float32", "float32", "float64"))  # most of its floats
        self.is_tidy = random.random() < 0.5  # whether sizes and layouts favour wide accesses
        self.is_plain = random.random() < 0.5  # whether indices are mostly a textbook's
        self.share_of_indices = 0.5  # among the integers that an expression starts from
        self.operands: list[Operand] = []
        self.scalars: dict[str, np.generic] = {}
        self.lines: list[str] = []
        self.functions: list[str] = []
        self.scope = Scope()
        self.grid, self.block = [1, 1, 1], [1, 1, 1]
        self._names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def line(self, text: str) -> None:
        self.lines.append("    " * (self.scope.depth + 1) + text)

    def enter(self, head: str) -> None:
        """What follows is inside this statement."""
        self.line(head)
        old = self.scope
        self.scope = replace(
            old,
            indices=old.indices[:],
            variables=old.variables[:],
            readable=old.readable[:],
            depth=old.depth + 1,
        )

    @contextlib.contextmanager
    def inside(self, head: str) -> Iterator[Scope]:
        outer = self.scope
        self.enter(head)
        yield self.scope
        self.scope = outer

    def dtype(self) -> str:
        """Of an array."""
        return self.random.choice(self.random.choices(((self.real,), INTEGERS, ODD_ONES), (6, 3, 1))[0])

    def add(self, operand: Operand) -> Operand:
        self.operands.append(operand)
        return operand

    def scalar(self, value: np.generic) -> str:
        self.scalars[name := self.name("n")] = value
        return name

    def size(self, number: int) -> str:
        """A literal, or an argument."""
        if self.chance(0.5):
            return str(number)
        return self.scalar(self.random.choice((np.int32, np.int64))(number))

    def source(self) -> str:
        names = ", ".join([*(each.name for each in self.operands), *self.scalars])
        widths = [f"{each.name.upper()} = {each.width}" for each in self.operands if each.form == "flat"]
        lines = [*widths, *self.functions, "@cuda.jit", f"def kernel({ARGUMENTS}):", *self.lines, ""]
        return "\n".join(lines).replace(ARGUMENTS, names)
