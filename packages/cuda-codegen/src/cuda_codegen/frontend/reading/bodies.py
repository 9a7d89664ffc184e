"""What the text of a function says before any kind is known: its syntax, and which names are whose."""

import ast
import functools
import inspect
import types
from typing import cast

from cuda_codegen.frontend.reading.liveness import (
    COMPREHENSIONS,
    SCOPES,
    Liveness,
    captured_by,
    evaluated_outside,
)
from cuda_codegen.frontend.reading.origins import names_that_forget
from cuda_codegen.frontend.reading.yields import without_yields
from cuda_codegen.options import Options
from cuda_codegen.source.function import Helper, Helpers, Source
from cuda_codegen.source.text import Definition, NoSource, definition_of


class _Library(Helper):
    """A function of our own that is written in the kernel language."""


def library_source(function: object) -> Source:
    assert isinstance(function, types.FunctionType)
    if "__library_source__" not in vars(function):
        vars(function)["__library_source__"] = _Library(function, Helpers(Options()))
    return cast(Source, vars(function)["__library_source__"])


def _parameters(arguments: ast.arguments) -> list[str]:
    listed = (
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    )
    return [each.arg for each in listed if each]


def _evaluated_inside(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.FunctionDef):
        return [*node.body]
    if isinstance(node, ast.Lambda):
        return [node.body]
    assert isinstance(node, COMPREHENSIONS)
    first, *others = node.generators
    results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    return [first.target, *first.ifs, *others, *results]


def _used_at_once(node: ast.AST) -> list[ast.expr]:
    """The children that, if they are generators, run out before any variable can be assigned again."""
    match node:
        case ast.Starred(value) | ast.Assign([ast.Tuple() | ast.List()], value):
            return [value]
        case ast.Call(ast.Name("sum" | "min" | "max" | "any" | "all" | "tuple" | "list" | "sorted"), given):
            return given
        case ast.Call(ast.Attribute(_, "prod"), given):
            return given
    return []


class Body:
    """A `def`, a lambda or a comprehension, within `function` or as the whole of it.

    In one that `settles`, any constant condition decides its branch. Elsewhere only those do that Numba's
    front end would drop, so that variables get the same types.
    """

    def __init__(self, node: ast.AST, source: Source, outer: "Body | None" = None) -> None:
        self.node, self.outer, self._source = node, outer, source
        self.function: types.FunctionType = outer.function if outer else source.snapshot.function
        self.root: Body = outer.root if outer else self
        self.name: str = getattr(node, "name", "<lambda>") if outer else self.function.__code__.co_name
        self.is_library = isinstance(source, _Library)
        self.settles: bool = (
            isinstance(source, Helper) or isinstance(node, COMPREHENSIONS) or bool(outer and outer.settles)
        )
        if outer and isinstance(node, COMPREHENSIONS):
            self.name = outer.name
        self.cells: list[str] = []  # its own variables that something within it shares
        self.free: list[str] = []  # the names that it takes from further out
        self._shared_free: set[str] = set()  # those of them that must be cells
        self._assigned_outside: set[str] = set()  # by `:=` in a comprehension
        self._inner: dict[ast.AST, Body] = {}
        own = self.function.__code__
        self.locals = {*own.co_varnames, *own.co_cellvars}
        if outer or self.liveness.has_scopes:
            self._find_names()

    def __repr__(self) -> str:
        return f"<function {self.name}>"

    @property
    def definition(self) -> Definition:
        return cast(Definition, self.node)

    @functools.cached_property
    def taken(self) -> list[str]:
        """The variables of the functions around it that it uses."""
        return [name for name in self.free if self.is_variable(name)]

    @functools.cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.definition, self.function.__code__.co_filename)

    @functools.cached_property
    def forgetful(self) -> set[str]:
        return names_that_forget(self.node)

    @functools.cached_property
    def size(self) -> int:
        """About as many statements as Numba's front end makes of the function."""
        nodes = ast.walk(self.node)
        return sum(isinstance(node, ast.stmt | ast.expr) and not isinstance(node, ast.Name) for node in nodes)

    def inner(self, node: ast.AST) -> "Body":
        if node not in self._inner:
            self._inner[node] = Body(node, self._source, self)
        return self._inner[node]

    def is_variable(self, name: str) -> bool:
        """Whether the name is its own, or that of a function around it which is compiled too."""
        return name in self.locals or bool(self.outer and name in self.free and self.outer.is_variable(name))

    def _find_names(self) -> None:
        bound = set(_parameters(self.node.args) if isinstance(self.node, Definition) else ())
        used: set[str] = set()
        shared: set[str] = set()
        declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
        by_walrus = self._assigned_outside if isinstance(self.node, COMPREHENSIONS) else bound
        pending, at_once = _evaluated_inside(self.node), set[ast.AST]()
        while pending:
            node = pending.pop()
            at_once.update(_used_at_once(node))
            bound.update(captured_by(node))
            if isinstance(node, ast.Name):
                (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                declared[type(node)].update(node.names)
            elif isinstance(node, ast.NamedExpr):
                by_walrus.add(node.target.id)
                pending.append(node.value)
            elif isinstance(node, SCOPES):
                inner = self.inner(node)
                runs_later = isinstance(node, Definition | ast.GeneratorExp) and node not in at_once
                used.update(inner.free)
                shared.update(
                    inner.free if runs_later or isinstance(node, Definition) else inner._shared_free
                )
                by_walrus.update(inner._assigned_outside)
                pending += evaluated_outside(node)
            else:
                pending += ast.iter_child_nodes(node)
        self.locals = bound - declared[ast.Global] - declared[ast.Nonlocal]
        self.cells = sorted(self.locals & shared)
        outside = used | declared[ast.Nonlocal] | self._assigned_outside
        self.free = sorted(outside - self.locals - declared[ast.Global])
        self._shared_free = (shared | self._assigned_outside) - self.locals


def body_of(source: Source) -> Body:
    """Raises NoSource."""
    snapshot = source.snapshot
    if "body" not in snapshot.derived:
        definition = definition_of(cast(types.FunctionType, source.function))
        if isinstance(source, Helper) and source.function.__code__.co_flags & inspect.CO_GENERATOR:
            definition = without_yields(definition)
        snapshot.derived["body"] = Body(definition, source)
    return cast(Body, snapshot.derived["body"])


def has_source(source: Source) -> bool:
    try:
        body_of(source)
    except NoSource:
        return False
    return True
