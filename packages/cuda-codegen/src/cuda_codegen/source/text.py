"""Finds the syntax tree of a function, and makes sure that it is what Python compiled.

A file can be missing, or edited since it was imported, and a tool can have rewritten the code. So the text
counts only if compiling it gives the function's own code.
"""

import __future__

import ast
import contextlib
import functools
import linecache
import re
import types
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from cuda_codegen.support.recursion import allow_frames

Definition = ast.FunctionDef | ast.Lambda
_FUTURE = __future__.annotations.compiler_flag
_COMPARED = (
    "co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars",
    "co_argcount", "co_posonlyargcount", "co_kwonlyargcount",
)  # fmt: skip
_T = TypeVar("_T")
_FRAMES_FOR_DEEP_TREES = 4000  # with its usual limit, Python compiles text that nests 3,000 deep
_FILE = "<source of a kernel>"
_OWN_WARNINGS = "ignore", None, Warning, re.compile(re.escape(_FILE)), 0


class NoSource(Exception):
    """Says why."""

    fix = "define the function in a file or a notebook's cell, and import a file again after editing it"


class Excerpt(NamedTuple):
    """The text of one function, for where there is no file that holds it."""

    text: str
    line: int
    imported: Sequence[str]  # the names in it that Python knew to be imported


_excerpts: dict[int, Excerpt] = {}  # by the id of the code


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Python gave its warnings when it compiled the file. `catch_warnings` would hide other threads' too."""
    filters = warnings.filters
    assert isinstance(filters, list)
    filters.insert(0, _OWN_WARNINGS)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # another thread has reset the filters
            filters.remove(_OWN_WARNINGS)


def _same_constant(first: object, second: object) -> bool:
    if isinstance(first, types.CodeType) and isinstance(second, types.CodeType):
        return _same_code(first, second)
    return repr(first) == repr(second) or (isinstance(first, frozenset) and first == second)


def _same_code(first: types.CodeType, second: types.CodeType) -> bool:
    return (
        all(getattr(first, name) == getattr(second, name) for name in _COMPARED)
        and list(first.co_lines()) == list(second.co_lines())  # reports and line tables name them
        and len(first.co_consts) == len(second.co_consts)
        and all(map(_same_constant, first.co_consts, second.co_consts))
    )


def names_in(code: types.CodeType) -> Iterator[str]:
    """The globals and attributes that it names, or that a function within it does."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


def _outside_functions(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield node
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield from _outside_functions(list(ast.iter_child_nodes(node)))


class _File:
    def __init__(self, text: str) -> None:
        self.text = text
        with _quietly():
            self._tree = ast.parse(text, _FILE)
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


def _mangle(node: Definition, code: types.CodeType) -> None:
    """Within a class, Python reads `self.__size` as `self._Class__size`."""
    classes = re.findall(r"(\w+)\.(?!<locals>)", code.co_qualname)
    if not classes:
        return
    for each in ast.walk(node):
        for field in {"attr", "id", "arg"}.intersection(
            () if isinstance(each, ast.keyword) else each._fields
        ):
            if (name := getattr(each, field)).startswith("__") and not name.endswith("__"):
                setattr(each, field, f"_{classes[-1].lstrip('_')}{name}")


def _compiles_to(node: Definition, code: types.CodeType, imported: Sequence[str]) -> bool:
    """Python compiles a method call on an imported name differently. Free variables need a function."""
    _mangle(node, code)
    head = "".join(f"import {name}\n" for name in imported)
    module = ast.parse(f"{head}def outer({', '.join(code.co_freevars)}): pass")
    outer = module.body[-1]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = [node if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Expr(node), node)]
    if isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars:
        outer.body.insert(0, ast.copy_location(ast.Global([node.name]), node))
    with _quietly():
        compiled = compile(module, _FILE, "exec", code.co_flags & _FUTURE, dont_inherit=True)
    (inner,) = (each for each in compiled.co_consts if isinstance(each, types.CodeType))
    return any(isinstance(each, types.CodeType) and _same_code(each, code) for each in inner.co_consts)


class _Found(NamedTuple):
    node: Definition
    file: _File
    imported: Sequence[str]


def _search(function: types.FunctionType) -> _Found:
    code = function.__code__
    for is_retry in (False, True):
        if is_retry:  # the lines may be from before a reload
            linecache.checkcache(code.co_filename)
        if not (text := "".join(linecache.getlines(code.co_filename, function.__globals__))):
            raise NoSource("it has no source")
        try:
            file = _parsed(text)
            names = sorted(file.imported.intersection([*names_in(code), *code.co_freevars]))
            for node in file.definitions(code):
                # A notebook compiles each statement of a cell by itself, and so sees no import.
                for imported in (names, []) if names else ([],):
                    if _compiles_to(node, code, imported):
                        return _Found(node, file, imported)
        except (SyntaxError, ValueError, MemoryError):  # the last is the parser's own stack
            continue
    raise NoSource("its source is not what Python compiled")


def _read(excerpt: Excerpt, code: types.CodeType) -> Definition:
    text = f"({excerpt.text})" if code.co_name == "<lambda>" else excerpt.text
    with _quietly():
        (statement,) = ast.parse("\n" * (excerpt.line - 1) + text, _FILE).body
    node = statement.value if isinstance(statement, ast.Expr) else statement
    if isinstance(node, ast.FunctionDef) and code.co_firstlineno < node.lineno:
        # The code's first line is that of its first decorator.
        node.decorator_list = [ast.Constant(None, lineno=code.co_firstlineno, col_offset=0)]
    if not (isinstance(node, Definition) and _compiles_to(node, code, excerpt.imported)):
        raise NoSource("its source is not what Python compiled")
    return node


def _from_bytecode(function: types.FunctionType) -> Definition | None:
    from cuda_codegen.source.bytecode import guessed_definition

    code = function.__code__
    modules = [name for name in code.co_names if isinstance(function.__globals__.get(name), types.ModuleType)]
    node = guessed_definition(code)
    return node if node and any(_compiles_to(node, code, imported) for imported in ([], modules)) else None


def _with_room(work: Callable[[], _T]) -> _T:
    """Python compiles a deep tree, such as a long sum, with more recursion than it needed for the text."""
    with contextlib.suppress(RecursionError):
        return work()
    allow_frames(_FRAMES_FOR_DEEP_TREES)
    try:
        return work()
    except RecursionError:
        raise NoSource("Python cannot parse its source again: it nests too deeply") from None


def definition_of(function: types.FunctionType) -> Definition:
    code = function.__code__
    if excerpt := _excerpts.get(id(code)):
        return _with_room(lambda: _read(excerpt, code))
    try:
        return _with_room(lambda: _search(function)).node
    except NoSource:
        if node := _with_room(lambda: _from_bytecode(function)):
            return node
        raise


def excerpt_of(function: types.FunctionType) -> Excerpt | None:
    """What another process needs to find the definition. None if this one cannot find it either."""
    if known := _excerpts.get(id(function.__code__)):
        return known
    with contextlib.suppress(NoSource):
        node, file, imported = _with_room(lambda: _search(function))
        return Excerpt(ast.get_source_segment(file.text, node) or "", node.lineno, imported)
    return None


def attach_excerpt(code: types.CodeType, excerpt: Excerpt) -> None:
    """Makes `excerpt` the source of `code`, for as long as that lives."""
    _excerpts[id(code)] = excerpt
    weakref.finalize(code, _excerpts.pop, id(code), None)


def function_from(text: str, file_name: str, scope: dict[str, object]) -> types.FunctionType:
    """Runs one `def` in `scope`, as `exec` would, and keeps its text for the compiler."""
    defined: dict[str, types.FunctionType] = {}
    exec(compile(text, file_name, "exec", dont_inherit=True), scope, defined)
    (function,) = defined.values()
    attach_excerpt(function.__code__, Excerpt(text, 1, ()))
    return function
