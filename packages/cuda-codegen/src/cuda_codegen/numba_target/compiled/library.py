"""The LLVM module of one compiled function, with all else that its code refers to."""

import functools
import weakref
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from cuda_codegen.ir.gpu_target import DATA_LAYOUT, TRIPLE
from cuda_codegen.linking.linkable import declared_links
from cuda_codegen.semantics.code import Needs, Raised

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
        self.needs = Needs()
        self.warnings: list[dict[str, object]] = []
        self.location: Any = None  # of the statement being lowered

    def add_linking_file(self, code: object) -> None:
        """Takes whatever `link=` does."""
        self.needs.links += declared_links(code)

    @property
    def use_cooperative(self) -> bool:
        """`cooperative`, by the name that extensions assign to."""
        return self.needs.cooperative

    @use_cooperative.setter
    def use_cooperative(self, needed: bool) -> None:
        self.needs.cooperative |= needed

    def create_ir_module(self, name: str) -> ir.Module:
        return self.module

    def add_ir_module(self, module: ir.Module) -> None:
        _by_symbol.update({function.name: self for function in module.functions if function.blocks})

    def add_linking_library(self, library: "Library") -> None:
        self.callees[library] = None

    def add_exception(self, kind: Any, args: tuple[Any, ...], place: Any) -> int:
        """A status code that is the same in every function, so that it can pass through callers."""
        raised = Raised(kind, args, place)
        self.needs.exceptions[raised.status] = raised
        return raised.status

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
