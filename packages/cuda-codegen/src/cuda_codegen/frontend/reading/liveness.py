"""Which variables matter where control joins. Only those need one type, and a phi."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.errors import ResourceError
from cuda_codegen.source.text import Definition
from cuda_codegen.support.recursion import allow_frames

MOST_NESTING = 1000
COMPREHENSIONS = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
SCOPES = Definition | COMPREHENSIONS
_COMPOUND = ast.If | ast.For | ast.While | ast.Match
_FRAMES_PER_LEVEL = 12
_Names = frozenset[str]
_NOTHING: _Names = frozenset()


class _Exits(NamedTuple):
    """What is live where a `break` and a `continue` lead."""

    after: _Names = _NOTHING
    head: _Names = _NOTHING


def arms(node: ast.If) -> tuple[list[ast.If], list[ast.stmt]]:
    """The `if` and each `elif`, and the last `else`. A long chain is not deep."""
    chain = [node]
    while len(chain[-1].orelse) == 1 and isinstance(following := chain[-1].orelse[0], ast.If):
        chain.append(following)
    return chain, chain[-1].orelse


def statements_of(definition: Definition) -> list[ast.stmt]:
    if isinstance(definition, ast.Lambda):
        return [ast.copy_location(ast.Return(definition.body), definition.body)]
    return definition.body


def captured_by(node: ast.AST) -> list[str]:
    """The name that a `def` or a pattern assigns, for which it has no `Name`."""
    is_named = isinstance(node, ast.FunctionDef | ast.MatchAs | ast.MatchStar)
    name = getattr(node, "name" if is_named else "rest", None)
    return [name] if name else []


def evaluated_outside(node: ast.AST) -> list[ast.AST]:
    """The parts of an inner function or a comprehension that the function around it evaluates."""
    if isinstance(node, COMPREHENSIONS):
        return [node.generators[0].iter]
    assert isinstance(node, Definition)
    return [*getattr(node, "decorator_list", ()), *node.args.defaults, *filter(None, node.args.kw_defaults)]


class Liveness:
    """For each `if` and loop, the variables that it assigns and that are read later."""

    def __init__(self, definition: Definition, file: str) -> None:
        self.after: dict[ast.stmt, list[str]] = {}
        self.carried: dict[ast.stmt, list[str]] = {}  # round a loop
        self.has_scopes = False  # inner functions or comprehensions
        self._file = file
        self._maybe_written: dict[ast.AST, _Names] = {}  # by `:=`, which may be passed over
        self._names: dict[ast.AST, tuple[_Names, _Names]] = {}
        self._assigned: dict[ast.stmt, _Names] = {}
        self._read_by_loop: dict[ast.stmt, _Names] = {}
        self._records = True
        self._before(statements_of(definition), _NOTHING, _Exits())

    def _read_and_written(self, root: ast.AST) -> tuple[_Names, _Names]:
        """By an expression or a simple statement."""
        if root not in self._names:
            read: set[str] = set()
            written: set[str] = set()
            pending, deepest = [(root, 0)], 0
            while pending:
                node, depth = pending.pop()
                if isinstance(node, ast.Name):
                    (read if isinstance(node.ctx, ast.Load) else written).add(node.id)
                elif isinstance(node, ast.BinOp):  # `a + b + c` is not deep either
                    pending += (node.left, depth), (node.right, depth + 1)
                elif isinstance(node, ast.NamedExpr):
                    self._maybe_written[root] = self._maybe_written.get(root, _NOTHING) | {node.target.id}
                    pending.append((node.value, depth + 1))
                elif isinstance(node, SCOPES):
                    self.has_scopes = True
                    written.update(captured_by(node))
                    read |= self._read_within(node)
                    pending += [(child, depth + 1) for child in evaluated_outside(node)]
                elif not isinstance(node, ast.Constant):
                    deepest = max(deepest, depth)
                    if isinstance(node, ast.pattern):
                        written.update(captured_by(node))
                    pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
            if isinstance(root, ast.AugAssign):
                read |= written
            self._make_room(deepest, root)
            self._names[root] = frozenset(read), frozenset(written)
        return self._names[root]

    @staticmethod
    def _read_within(scope: ast.AST) -> set[str]:
        """A comprehension takes the present values. An inner function shares cells, which are always live."""
        if not isinstance(scope, COMPREHENSIONS):
            return set()
        names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
        own = (node for clause in scope.generators for node in ast.walk(clause.target))
        targets = {node.id for node in own if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        return {node.id for node in names} - targets

    def _written(self, root: ast.AST | None) -> _Names:
        if root is None:
            return _NOTHING
        return self._read_and_written(root)[1] | self._maybe_written.get(root, _NOTHING)

    def _make_room(self, depth: int, root: ast.AST) -> None:
        if depth > MOST_NESTING:
            raise ResourceError(
                f"{self._file}:{getattr(root, 'lineno', 0)}: an expression nests {depth} deep; the limit is "
                f"{MOST_NESTING}\nFix: give its parts names"
            )
        if depth > 20:
            allow_frames(_FRAMES_PER_LEVEL * depth + 1000)

    def _read(self, node: ast.AST) -> _Names:
        return self._read_and_written(node)[0]

    def _assigned_in(self, statements: Sequence[ast.stmt]) -> _Names:
        return _NOTHING.union(*[self._assigned_by(statement) for statement in statements])

    def _assigned_by(self, node: ast.stmt) -> _Names:
        if not isinstance(node, _COMPOUND):
            return self._written(node)
        if node not in self._assigned:
            heads: list[ast.AST | None]
            if isinstance(node, ast.If):
                chain, otherwise = arms(node)
                inner = [statement for arm in chain for statement in arm.body] + otherwise
                heads = [arm.test for arm in chain]
            elif isinstance(node, ast.Match):
                inner = [statement for case in node.cases for statement in case.body]
                heads = [node.subject, *(part for case in node.cases for part in (case.pattern, case.guard))]
            else:
                inner = node.body + node.orelse
                heads = [node.target, node.iter] if isinstance(node, ast.For) else [node.test]
            self._assigned[node] = self._assigned_in(inner).union(*map(self._written, heads))
        return self._assigned[node]

    def _before(self, statements: Sequence[ast.stmt], live: _Names, exits: _Exits) -> _Names:
        """What is live before the statements, if `live` is after them."""
        for node in reversed(statements):
            if self._records and isinstance(node, _COMPOUND):
                self.after[node] = sorted(self._assigned_by(node) & live)
            match node:
                case ast.If():
                    chain, otherwise = arms(node)
                    ways = [self._read(arm.test) | self._before(arm.body, live, exits) for arm in chain]
                    live = self._before(otherwise, live, exits).union(*ways)
                case ast.For() | ast.While():
                    live = self._before_loop(node, live, exits)
                case ast.Match(subject, cases):
                    live = live.union(
                        self._read(subject), *(self._before_case(case, live, exits) for case in cases)
                    )
                case ast.Break():
                    live = exits.after
                case ast.Continue():
                    live = exits.head
                case ast.Return() | ast.Raise():
                    live = self._read(node)
                case _:
                    read, written = self._read_and_written(node)
                    live = live - written | read
        return live

    def _before_case(self, case: ast.match_case, after: _Names, exits: _Exits) -> _Names:
        read, captured = self._read_and_written(case.pattern)
        guard = self._read(case.guard) if case.guard else _NOTHING
        return (guard | self._before(case.body, after, exits)) - captured | read

    def _before_loop(self, node: ast.For | ast.While, after: _Names, exits: _Exits) -> _Names:
        if node not in self._read_by_loop:
            records, self._records = self._records, False
            read = self._before(node.body, _NOTHING, _Exits())
            self._records = records
            in_head, target = self._read_and_written(node.target if isinstance(node, ast.For) else node.test)
            self._read_by_loop[node] = read - target | in_head
        # What is live after the loop may be reached by a `break`, whatever an `else` assigns.
        head = self._read_by_loop[node] | self._before(node.orelse, after, exits) | after
        if self._records:
            self.carried[node] = sorted(self._assigned_by(node) & head)
            self._before(node.body, head, _Exits(after, head))
        return head | self._read(node.iter) if isinstance(node, ast.For) else head
