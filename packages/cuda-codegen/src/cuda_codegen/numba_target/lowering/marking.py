"""Lowers a function with marks that say which statement is running, as frontend/marks.py does for ours.

A site is what a report says of a statement. Its number is the same in every function and process.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from types import UnionType

from llvmlite import ir as llvm
from numba.core import ir, types
from numba.core.lowering import Lower

from cuda_codegen.ir.types import VOID
from cuda_codegen.numba_target.adapter.primitives import primitive
from cuda_codegen.semantics.code import Site, site_number

_WORD = llvm.IntType(64)
_ARRAYS = types.Array | types.Record | types.CPointer | types.NumpyFlatType
_SUFFIXES = {"getitem": "[...]", "static_getitem": "[...]", "call": "(...)"}
_IMPLEMENTATIONS = ("numba.", "cuda_codegen.")  # whose exceptions are reported at the line that calls them
_checking: list[bool] = []  # for each function that is being compiled, under the compiler's lock


@contextlib.contextmanager
def compiling(check: bool) -> Iterator[None]:
    """What a checked function needs is checked too: overloads and `@njit` functions have no options."""
    _checking.append(check)
    try:
        yield
    finally:
        _checking.pop()


def lowering_class(plain: type) -> type:
    return _with_marks(plain) if any(_checking) else plain


@functools.cache
def _with_marks(plain: type) -> type:
    class Marking(plain):
        def lower_inst(self, inst: ir.Stmt) -> None:
            self.builder.checks = statement = Statement(self, inst)
            first_block, known = self.builder.block, len(self.function.blocks)
            statement.mark()
            super().lower_inst(inst)
            statement.report_exceptions([first_block, *self.function.blocks[known:]])

    return Marking


class Statement:
    """While it is lowered, it is the builder's `checks`."""

    def __init__(self, lower: Lower, inst: ir.Stmt) -> None:
        self._lower, self._inst = lower, inst
        value = inst.value if isinstance(inst, ir.Assign) else None
        self._is_call = isinstance(value, ir.Expr) and value.op == "call"
        if isinstance(inst, ir.SetItem | ir.StaticSetItem | ir.SetAttr):
            self._operands = [inst.target]
        else:
            self._operands = value.list_vars() if isinstance(value, ir.Expr) else []

    def _name_of(self, variable: ir.Var, seen: frozenset[str] = frozenset()) -> str | None:
        """The expression for an array, as nearly as the bytecode tells."""
        if not variable.is_temp:
            return str(variable.unversioned_name.partition(".")[0])
        definitions = [] if variable.name in seen else self._lower.func_ir._definitions.get(variable.name, [])
        names = {self._describe(definition, seen | {variable.name}) for definition in definitions}
        return " or ".join(sorted(name for name in names if name)) or None

    def _describe(self, definition: ir.AbstractRHS, seen: frozenset[str]) -> str | None:
        if isinstance(definition, ir.Var):
            return self._name_of(definition, seen)
        if isinstance(definition, ir.Global | ir.FreeVar | ir.Arg):
            return str(definition.name)
        op = getattr(definition, "op", "")
        suffix = f".{definition.attr}" if op == "getattr" else _SUFFIXES.get(op)
        base = suffix and self._name_of(definition.func if op == "call" else definition.value, seen)
        return base and f"{base}{suffix}"

    def _site(self, subject: ir.Var | None, **details: object) -> int:
        library, place = self._lower.library, self._inst.loc
        site: Site = {"function": library.name.rpartition(".")[2], "file": place.filename, "line": place.line}
        site |= {"array": subject and self._name_of(subject), **details}
        number = site_number(site)
        library.needs.sites[number] = site
        return number

    def site(self, **details: object) -> int:
        return self._site(self._inst.target if "space" in details else self._first(_ARRAYS), **details)

    def raising(self, status: int) -> None:
        """The statement reports that, wherever the exception came from."""

    def _first(self, kinds: type | UnionType) -> ir.Var | None:
        return next((v for v in self._operands if isinstance(self._lower.typeof(v.name), kinds)), None)

    def mark(self) -> None:
        subject, iterator = self._first(_ARRAYS), self._first(types.IteratorType)
        iterates = iterator and not isinstance(self._lower.typeof(iterator.name), types.RangeIteratorType)
        if subject or self._is_call or iterates:
            primitive(self._lower.builder, "check_at", VOID, _WORD(self._site(subject)))

    def report_exceptions(self, blocks: Sequence[llvm.Block]) -> None:
        """Unless the statement is a `return`, it leaves the function only with the code of an exception."""
        lower, builder = self._lower, self._lower.builder
        is_users = not lower.fndesc.modname.startswith(_IMPLEMENTATIONS)
        if isinstance(self._inst, ir.Return) or not is_users:
            return
        for block in blocks:
            if isinstance(block.terminator, llvm.Ret):
                with builder.goto_block(block):
                    code = builder.sext(block.terminator.return_value, _WORD)
                    primitive(builder, "check_index_2", VOID, _WORD(self._site(None, raises=True)), code)
