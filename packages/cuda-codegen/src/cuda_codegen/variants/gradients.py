"""What a runtime says of a launch whose gradient it wants, and what it is told."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.variants.program import Program

UNSEEN = "<unseen>"  # memory that a kernel reaches through a raw address, which may be any array's
SHARED_ALIGNMENT = 16


class ArrayTraits(NamedTuple):
    """What an adjoint's code depends on of one array."""

    name: str
    floats: str  # "f16", "bf16", "f32" or "f64"; "mixed" for a record of several; empty if it has none
    group: int  # arrays that may overlap have the same
    is_record: bool = False
    repeats: bool = False  # several of its items may lie at one address
    is_misplaced: bool = False  # some float in it is not aligned
    captured_at: int = 0  # its address, if it is no argument
    ndim: int = 0
    itemsize: int = 0


class Request(NamedTuple):
    """Which gradients an adjoint is to compute. Arrays are named as in `Program.parameters`."""

    arrays: tuple[ArrayTraits, ...]
    varied: frozenset[str] = frozenset()  # those that depend on a source before the launch
    useful: frozenset[str] = frozenset()  # those that the target depends on after it
    spread: frozenset[str] = frozenset()  # the registers that are not 0 in every thread, such as "tid_y"
    threads: int = 0  # the most in a block, if that may limit the registers
    in_warps: bool = False  # whether to sum within warps what many threads add to one item


# A number, the name of an integer parameter such as "t" or "x.shape.0", or an operation on two formulas.
Formula = int | str | tuple[str, "Formula", "Formula"]
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "quotient": lambda a, b: a // b if b else 0,
    "remainder": lambda a, b: a % b if b else 0,
    "index": lambda index, extent: index + extent if index < 0 else index,
}


def _evaluated(formula: Formula, parameter: Callable[[str], int]) -> int:
    if isinstance(formula, tuple):
        operation, first, second = formula
        exact = _OPERATIONS[operation](_evaluated(first, parameter), _evaluated(second, parameter))
    else:
        exact = parameter(formula) if isinstance(formula, str) else formula
    return (exact + 2**63) % 2**64 - 2**63


class Window(NamedTuple):
    """The part of an array that a kernel touches."""

    sizes: tuple[Formula, ...]  # the shape, and any strides, with which it sees the array
    positions: dict[int, tuple[Formula, ...]]  # on some of its axes

    def ranges(
        self, shape: Sequence[int], strides: Sequence[int], parameter: Callable[[str], int]
    ) -> list[range]:
        """For each axis, in one launch."""
        ranges = list(map(range, shape))
        if [_evaluated(size, parameter) for size in self.sizes] in ([*shape], [*shape, *strides]):
            for axis, formulas in self.positions.items():
                positions = [_evaluated(formula, parameter) for formula in formulas]
                ranges[axis] = ranges[axis][max(min(positions), 0) : max(max(positions) + 1, 0)]
        return ranges


class Survey(NamedTuple):
    """What a kernel does with its arrays, whichever of them a gradient is wanted for."""

    flows: dict[str, frozenset[str]]  # for each array, those that its values can reach
    written: frozenset[str]
    needed: frozenset[str]  # those whose values before the launch some adjoint may read
    windows: Mapping[str, Window] = {}  # of those that are needed only in part


class Derived(NamedTuple):
    """A kernel that was made from another."""

    program: Program
    touched: frozenset[str]  # the arrays that it reads or writes


class Gradient(NamedTuple):
    """A kernel's adjoint, and the kernel that sizes its stack.

    Both take the launch's own arguments, the captured arrays, a shadow for each of `shadowed`, the
    launch's bytes of dynamic shared memory as an int32, and an int32 array of the shape (words, threads).
    """

    adjoint: Derived
    shadowed: tuple[str, ...]
    stack_words: int | None  # for each thread; None if `sizing` must tell
    sizing: Derived | None  # raises the first item of the last array to the number of words
    static_shadow_bytes: int
    shadows_dynamic_memory: bool

    def shared_bytes(self, launch_bytes: int) -> int:
        """The dynamic shared memory that the adjoint needs."""
        copies = 2 if self.shadows_dynamic_memory else 1
        return copies * (launch_bytes + -launch_bytes % SHARED_ALIGNMENT) + self.static_shadow_bytes
