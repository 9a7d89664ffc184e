"""Finds the syntax tree of a function, and makes sure that it is what Python compiled.

A file can be missing, or edited since it was imported, and a tool can have rewritten the code. So the text
counts only if compiling it gives the function's own code.
"""

import __future__

import ast
import functools
import linecache
import types
import warnings
from collections.abc import Iterator, Sequence

Definition = ast.FunctionDef | ast.Lambda
_FUTURE = __future__.annotations.compiler_flag
_COMPARED = (
    "co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars",
    "co_argcount", "co_posonlyargcount", "co_kwonlyargcount",
)  # fmt: skip


class NoSource(Exception):
    """Says why."""


def _same_constant(first: object, second: object) -> bool:
    if isinstance(first, types.CodeType) and isinstance(second, types.CodeType):
        return _same_code(first, second)
    return repr(first) == repr(second) or (isinstance(first, frozenset) and first == second)


def _same_code(first: types.CodeType, second: types.CodeType) -> bool:
    return (
        all(getattr(first, name) == getattr(second, name) for name in _COMPARED)
        and len(first.co_consts) == len(second.co_consts)
        and all(map(_same_constant, first.co_consts, second.co_consts))
    )


def _outside_functions(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield node
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield from _outside_functions(list(ast.iter_child_nodes(node)))


class _File:
    def __init__(self, text: str) -> None:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it compiled the file
            self._tree = ast.parse(text)
        statements = _outside_functions(self._tree.body)
        imports = (node for node in statements if isinstance(node, ast.Import | ast.ImportFrom))
        self.imported = {
            (alias.asname or alias.name).partition(".")[0] for node in imports for alias in node.names
        }

    def definitions(self, code: types.CodeType) -> Iterator[Definition]:
        """Those that begin on the code's first line."""
        line = code.co_firstlineno
        pending: list[ast.AST] = [self._tree]
        while pending:
            node = pending.pop()
            decorators = getattr(node, "decorator_list", None)
            first = decorators[0].lineno if decorators else getattr(node, "lineno", None)
            if first is not None and not first <= line <= getattr(node, "end_lineno", line):
                continue
            if (
                isinstance(node, Definition)
                and first == line
                and getattr(node, "name", "<lambda>") == code.co_name
            ):
                yield node
            pending += ast.iter_child_nodes(node)


_parsed = functools.lru_cache(maxsize=16)(_File)


def _compiles_to(node: Definition, code: types.CodeType, imported: Sequence[str]) -> bool:
    """Python compiles a method call on an imported name differently, and free variables need an outer function."""
    head = "".join(f"import {name}\n" for name in imported)
    module = ast.parse(f"{head}def outer({', '.join(code.co_freevars)}): pass")
    outer = module.body[-1]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = [node if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Expr(node), node)]
    if isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars:
        outer.body.insert(0, ast.copy_location(ast.Global([node.name]), node))
    with warnings.catch_warnings(action="ignore"):
        compiled = compile(module, code.co_filename, "exec", code.co_flags & _FUTURE, dont_inherit=True)
    (inner,) = (each for each in compiled.co_consts if isinstance(each, types.CodeType))
    return any(isinstance(each, types.CodeType) and _same_code(each, code) for each in inner.co_consts)


def text_of(function: types.FunctionType) -> str:
    """The whole file or notebook cell that holds it; empty if that is unknown."""
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def definition_of(function: types.FunctionType) -> Definition:
    code = function.__code__
    for is_retry in (False, True):
        if is_retry:  # the lines may be from before a reload
            linecache.checkcache(code.co_filename)
        if not (text := text_of(function)):
            raise NoSource("it has no source")
        try:
            file = _parsed(text)
            imported = sorted(file.imported.intersection(code.co_names + code.co_freevars))
            for node in file.definitions(code):
                # A notebook compiles each statement of a cell by itself, and so sees no import.
                if _compiles_to(node, code, imported) or (imported and _compiles_to(node, code, ())):
                    return node
        except (SyntaxError, ValueError):
            continue
        except (RecursionError, MemoryError):
            raise NoSource("Python cannot parse its source again: it nests too deeply") from None
    raise NoSource("its source is not what Python compiled")
