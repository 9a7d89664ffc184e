"""In checked code, says which operation is running, so that a report can name its line and its array."""

import ast

from cuda_codegen.ir.types import I64, VOID
from cuda_codegen.ir.values import integer
from cuda_codegen.semantics.code import Code, Site, site_number


def name_of(node: ast.expr | None) -> str | None:
    """A short spelling of the expression for an array."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name):
            return _extended(owner, f".{name}")
        case ast.Subscript(owner):
            return _extended(owner, "[...]")
        case ast.Call(function):
            return _extended(function, "(...)")
        case ast.IfExp(_, chosen, other):
            return " or ".join(sorted({name for name in (name_of(chosen), name_of(other)) if name})) or None
    return None


def _extended(node: ast.expr, suffix: str) -> str | None:
    name = name_of(node)
    return name and name + suffix


class Marks:
    def __init__(self, code: Code) -> None:
        self._code = code
        self.subject: ast.expr | None = None  # the array that the operation is on
        self.target: ast.expr | None = None  # which names an array that the operation makes

    def site(self, **details: object) -> int:
        place, named = self._code.place, self.target if "space" in details else self.subject
        site: Site = {"function": place.function, "file": place.file, "line": place.line}
        site |= {"array": name_of(named), **details}
        number = site_number(site)
        self._code.needs.sites[number] = site
        return number

    def mark(self, subject: ast.expr | None) -> None:
        self.subject = subject
        self._code.primitive("check_at", VOID, integer(I64, self.site()))

    def raising(self, status: int) -> None:
        self.subject = None
        self._code.primitive(
            "check_index_2", VOID, integer(I64, self.site(raises=True)), integer(I64, status)
        )
