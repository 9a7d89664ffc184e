"""What a runtime says of a launch whose gradient it wants, and what it is told."""

from typing import NamedTuple

from cuda_codegen.variants.program import Program

UNSEEN = "<unseen>"  # memory that a kernel reaches through a raw address, which may be any array's
SHARED_ALIGNMENT = 16


class ArrayTraits(NamedTuple):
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
    """Arrays are named as in `Program.parameters`."""

    arrays: tuple[ArrayTraits, ...]
    varied: frozenset[str] = frozenset()  # those that depend on a source before the launch
    useful: frozenset[str] = frozenset()  # those that the target depends on after it
    spread: frozenset[str] = frozenset()  # the registers that are not 0 in every thread, such as "tid_y"
    threads: int = 0  # the most in a block, if that may limit the registers
    in_warps: bool = False  # whether to sum within warps what many threads add to one item


class Survey(NamedTuple):
    flows: dict[str, frozenset[str]]  # for each array, those that its values can reach
    written: frozenset[str]
    needed: frozenset[str]  # those whose values before the launch some adjoint may read


class Derived(NamedTuple):
    program: Program
    touched: frozenset[str]  # the arrays that it reads or writes


class Gradient(NamedTuple):
    """Both kernels take the launch's own arguments, the captured arrays, a shadow for each of `shadowed`, the
    launch's bytes of dynamic shared memory as an int32, and an int32 array of the shape (words, threads)."""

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
