"""What a statement can refer to."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..case import SIGNED, UNSIGNED, Dtype

Lines = list[str]


def indented(lines: Lines) -> Lines:
    return [f"    {line}" for line in lines]


def kind_of(dtype: str) -> str:
    """A kind is a type, but for integers, which are only "signed" or "unsigned"."""
    if dtype in SIGNED:
        return "signed"
    return "unsigned" if dtype in UNSIGNED else dtype


class ArrayName(NamedTuple):
    name: str  # or an expression
    dtype: str
    ndim: int
    writable: bool = False  # by this thread alone
    constant: bool = False
    dense_shape: tuple[int, ...] | None = None  # if it is known, and the type says C order

    def is_like(self, other: "ArrayName") -> bool:
        """Whether one variable can hold either."""
        return self._replace(name="", dense_shape=None) == other._replace(name="", dense_shape=None)


@dataclass
class Scope:
    numbers: dict[str, str] = field(default_factory=dict)  # the kind of each variable or fixed expression
    variables: list[str] = field(default_factory=list)  # those that may be assigned to
    arrays: list[ArrayName] = field(default_factory=list)
    records: list[ArrayName] = field(default_factory=list)  # arrays of them
    functions: list[str] = field(default_factory=list)  # each takes two int64, and returns a pair
    in_loop: bool = False
    uniform: bool = True  # every thread of the block comes here, and only once

    def inner(self) -> "Scope":
        return replace(
            self,
            numbers=dict(self.numbers),
            variables=list(self.variables),
            arrays=list(self.arrays),
            records=list(self.records),
            uniform=False,
        )


@dataclass
class Function:
    """What all the statements of one function share."""

    names: Iterator[str]
    block_threads: int = 0
    launch_threads: int = 0
    may_wait: bool = False  # at a barrier
    record_type: Dtype | None = None
    slots: Iterator[int] = field(default_factory=lambda: iter(()))  # the free columns of `out`
    real_slots: Iterator[int] = field(default_factory=lambda: iter(()))  # and of `reals`
    helpers: Lines = field(default_factory=list)  # device functions that the latest statements call
