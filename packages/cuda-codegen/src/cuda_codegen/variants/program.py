"""A kernel after the front end: plain data, from which variants are built without Numba."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict, cast

from cuda_codegen.options import OptionData
from cuda_codegen.variants.sizes import Size

if TYPE_CHECKING:  # a cached launch imports none of these
    from cuda_codegen.analysis.launch import Argument
    from cuda_codegen.analysis.roles import NumberedSite
    from cuda_codegen.ir.module import Memory, Module
    from cuda_codegen.linking.linkable import LinkData
    from cuda_codegen.semantics.code import Adapter


class Checks(TypedDict, total=False):
    """What the reports of a checked kernel need."""

    sites: "list[NumberedSite]"
    serial: bool  # its threads signal to one another, so its blocks must run in order
    exceptions: dict[str, dict[str, str]]  # the class and the message, by status


@dataclass(eq=False)
class Program:
    """A kernel, compiled as far as is the same for every device and variant. JSON can hold each field."""

    entry: str
    signature: str
    options: OptionData
    ssa: str  # the IR that all variants start from, as ir/printer.py writes it; flat if any of it is Numba's
    modules: list[str]  # Numba's unoptimised LLVM, where libNVVM is to read that instead; else empty
    inputs: list[str]  # the name of each parameter of the entry point
    parameters: "list[Argument]"
    memory: "dict[str, Memory]"  # shared and constant arrays, by the callee that gives their address
    exceptions: dict[str, dict[str, object]]  # by status code
    cooperative: bool
    notes: list[str]  # what makes the kernel slower than it need be
    relevant: list[str]  # the measures that facts can usefully bound
    warnings: list[dict[str, object]] = field(default_factory=list)  # that Numba gave while compiling it
    foreign: "dict[str, Adapter]" = field(default_factory=dict)
    links: "list[LinkData]" = field(default_factory=list)
    checks: Checks = field(default_factory=Checks)  # empty if unchecked
    front_end: str = ""  # which one compiled it, and why
    sizes: list[Size] = field(default_factory=list)  # it serves only the launches that have these
    # The arrays that count as written only because foreign code, or a hinted load, has their address.
    only_lent: list[str] = field(default_factory=list)
    tiles: bool = False  # whether it uses any, which are still operations of their own in `ssa`

    _flattened = cast("Module | None", None)  # what the variants with no schedule start from

    def __post_init__(self) -> None:
        self.sizes = list(map(Size._make, self.sizes))  # JSON holds each as a list

    @functools.cached_property
    def module(self) -> "Module":
        """Shared by all variants, which must not change it."""
        from cuda_codegen.ir.reader import read

        return read(self.ssa)

    def structured(self) -> "Module | None":
        """A copy of the code to transform; None if it has only a flat form, or has tiles."""
        return self.module.copy() if self.module.entry.structured and not self.tiles else None

    @property
    def shared_bytes(self) -> int:
        """The static shared memory of a block."""
        from cuda_codegen.ir.module import shared_layout

        return shared_layout(self.memory)[1]
