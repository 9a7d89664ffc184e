"""Numba's `Linker`. It links for `cc`, or else for the current device."""

import os
from typing import Any

from cuda_codegen import CUSource, LinkableCode, PTXSource, link
from cuda_codegen.embedding import linkables
from cuda_jit import runtime


class Linker:
    def __init__(
        self, max_registers: int = 0, lineinfo: bool = False, cc: object = None, lto: bool = False
    ) -> None:
        self._options: dict[str, Any] = {"lineinfo": lineinfo, "max_registers": max_registers, "lto": lto}
        self._cc = cc
        self._inputs: list[LinkableCode] = []

    @classmethod
    def new(
        cls, max_registers: int = 0, lineinfo: bool = False, cc: object = None, lto: bool = False
    ) -> "Linker":
        return cls(max_registers, lineinfo, cc, lto)

    def add_ptx(self, ptx: str | bytes, name: str = "<ptx>") -> None:
        self._inputs.append(PTXSource(ptx, name))

    def add_cu(self, cu: str | bytes, name: str) -> None:
        self._inputs.append(CUSource(cu, name))

    def add_file_guess_ext(self, path_or_code: str | os.PathLike[str] | LinkableCode) -> None:
        self._inputs += linkables(path_or_code)

    add_cu_file = add_file_guess_ext

    def complete(self) -> bytes:
        """The cubin."""
        cc = self._cc or runtime.current_context().device.compute_capability
        return link(self._inputs, cc, **self._options)
