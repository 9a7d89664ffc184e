"""The LLVM module of one compiled function, with all else that its code refers to."""

import functools
import hashlib
import weakref
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from cuda_codegen.backends.gpu.nvvm import DATA_LAYOUT, TRIPLE
from cuda_codegen.linking.linkable import LinkableCode, declared_links

_by_symbol: "weakref.WeakValueDictionary[str, Library]" = weakref.WeakValueDictionary()


def new_module() -> ir.Module:
    module = ir.Module(name="cuda_jit")
    module.triple, module.data_layout = TRIPLE, DATA_LAYOUT
    return module


class Library:
    def __init__(self, name: str) -> None:
        self.name = name
        self.module = new_module()
        self.callees: dict[Library, None] = {}
        self.unresolved: list[str] = []  # functions that were still being compiled: mutual recursion
        self.memory: dict[str, dict[str, Any]] = {}  # shared and constant arrays, by primitive
        self.exceptions: dict[int, tuple[Any, tuple[Any, ...], Any]] = {}
        self.notes: list[str] = []  # what makes the code slower than it need be
        self.warnings: list[dict[str, Any]] = []
        self.foreign: dict[str, dict[str, Any]] = {}  # the adapters that it calls, by name
        self.links: list[LinkableCode] = []
        self.cooperative = False
        self.location: Any = None  # of the statement being lowered

    def add_linking_file(self, code: object) -> None:
        """Takes whatever `link=` does."""
        self.links += declared_links(code)

    @property
    def use_cooperative(self) -> bool:
        """`cooperative`, by the name that extensions assign to."""
        return self.cooperative

    @use_cooperative.setter
    def use_cooperative(self, needed: bool) -> None:
        self.cooperative |= needed

    def create_ir_module(self, name: str) -> ir.Module:
        return self.module

    def add_ir_module(self, module: ir.Module) -> None:
        _by_symbol.update({function.name: self for function in module.functions if function.blocks})

    def add_linking_library(self, library: "Library") -> None:
        self.callees[library] = None

    def add_exception(self, kind: Any, args: tuple[Any, ...], place: Any) -> int:
        """A status code that is the same in every function, so that it can pass through callers."""
        digest = hashlib.sha256(repr((kind, args, place)).encode()).digest()
        code = int.from_bytes(digest[:4]) // 2 | 1
        self.exceptions[code] = kind, args, place
        return code

    @functools.cached_property
    def text(self) -> str:
        return str(self.module)

    def direct_callees(self) -> list["Library"]:
        return [*self.callees, *(_by_symbol[name] for name in self.unresolved)]

    def closure(self, seen: "set[Library] | None" = None) -> Iterator["Library"]:
        """This library and all that it reaches, callees first."""
        seen = set() if seen is None else seen
        seen.add(self)
        for callee in self.direct_callees():
            if callee not in seen:
                yield from callee.closure(seen)
        yield self
