"""A kernel after the front end: plain data, from which variants are built without Numba."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cuda_codegen.optimizer.ir import Module


@dataclass(eq=False)
class Program:
    """Every field is what JSON can hold."""

    entry: str
    signature: str
    options: dict[str, Any]
    ssa: str  # all functions, inlined where that is sensible, as LLVM prints them
    modules: list[str]  # the same unoptimised, where libNVVM is to read that instead; else empty
    inputs: list[str]  # the name of each argument of the entry point
    parameters: list[dict[str, Any]]
    memory: dict[str, dict[str, Any]]  # shared and constant arrays, by the primitive that gives their address
    exceptions: dict[str, dict[str, Any]]  # by status code
    cooperative: bool
    notes: list[str]  # what makes the kernel slower than it need be
    relevant: list[str]  # the measures that facts can usefully bound
    warnings: list[dict[str, Any]] = field(default_factory=list)  # that Numba gave while compiling it
    foreign: dict[str, dict[str, Any]] = field(default_factory=dict)  # the adapters of lowering/foreign.py
    links: list[list[Any]] = field(default_factory=list)  # as `linkable.to_data` gives them
    checks: dict[str, Any] = field(default_factory=dict)  # from checking/sites.py; empty if unchecked

    @functools.cached_property
    def module(self) -> "Module":
        """Shared by all variants, which must not change it."""
        from cuda_codegen.optimizer.opaque import hide_arguments
        from cuda_codegen.optimizer.parse import parse
        from cuda_codegen.optimizer.simplify import simplify

        module = parse(self.ssa)
        simplify(module, fuse=self.options["opt"])
        if not self.options["fastmath"]:
            hide_arguments(module, self.entry)
        return module

    @property
    def shared_bytes(self) -> int:
        """The static shared memory of a block."""
        return shared_layout(self.memory)[1]


def shared_layout(memory: dict[str, dict[str, Any]]) -> tuple[dict[str, int], int]:
    """The offset of each static shared array, and the bytes of all."""
    offsets, end = {}, 0
    for name, array in sorted(memory.items(), key=lambda item: -item[1]["alignment"]):
        if array["space"] == "shared":
            offsets[name] = -(-end // array["alignment"]) * array["alignment"]
            end = offsets[name] + array["bytes"]
    return offsets, end
