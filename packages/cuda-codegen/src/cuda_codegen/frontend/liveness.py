"""Which variables matter where control joins. Only those need one type, and a phi."""

import ast
import sys
from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.errors import ResourceError
from cuda_codegen.source.text import Definition

MOST_NESTING = 1000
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


def body_of(definition: Definition) -> list[ast.stmt]:
    if isinstance(definition, ast.Lambda):
        return [ast.copy_location(ast.Return(definition.body), definition.body)]
    return definition.body


class Liveness:
    """For each `if` and loop, the variables that it assigns and that are read later."""

    def __init__(self, definition: Definition, file: str) -> None:
        self.after: dict[ast.stmt, list[str]] = {}
        self.carried: dict[ast.stmt, list[str]] = {}  # round a loop
        self._file = file
        self._names: dict[ast.AST, tuple[_Names, _Names]] = {}
        self._assigned: dict[ast.stmt, _Names] = {}
        self._read_by_loop: dict[ast.stmt, _Names] = {}
        self._records = True
        self._before(body_of(definition), _NOTHING, _Exits())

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
                elif not isinstance(node, ast.Constant):
                    deepest = max(deepest, depth)
                    pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
            if isinstance(root, ast.AugAssign):
                read |= written
            self._make_room(deepest, root)
            self._names[root] = frozenset(read), frozenset(written)
        return self._names[root]

    def _make_room(self, depth: int, root: ast.AST) -> None:
        if depth > MOST_NESTING:
            raise ResourceError(
                f"{self._file}:{getattr(root, 'lineno', 0)}: an expression nests {depth} deep; the limit is "
                f"{MOST_NESTING}\nFix: give its parts names"
            )
        if depth > 20:
            sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * depth + 1000))

    def _read(self, node: ast.AST) -> _Names:
        return self._read_and_written(node)[0]

    def _assigned_in(self, statements: Sequence[ast.stmt]) -> _Names:
        return _NOTHING.union(*[self._assigned_by(statement) for statement in statements])

    def _assigned_by(self, node: ast.stmt) -> _Names:
        if not isinstance(node, ast.If | ast.For | ast.While):
            return self._read_and_written(node)[1]
        if node not in self._assigned:
            if isinstance(node, ast.If):
                chain, otherwise = arms(node)
                inner = [statement for arm in chain for statement in arm.body] + otherwise
            else:
                inner = node.body + node.orelse
            target = self._read_and_written(node.target)[1] if isinstance(node, ast.For) else _NOTHING
            self._assigned[node] = self._assigned_in(inner) | target
        return self._assigned[node]

    def _before(self, statements: Sequence[ast.stmt], live: _Names, exits: _Exits) -> _Names:
        """What is live before the statements, if `live` is after them."""
        for node in reversed(statements):
            if self._records and isinstance(node, ast.If | ast.For | ast.While):
                self.after[node] = sorted(self._assigned_by(node) & live)
            match node:
                case ast.If():
                    chain, otherwise = arms(node)
                    ways = [self._read(arm.test) | self._before(arm.body, live, exits) for arm in chain]
                    live = self._before(otherwise, live, exits).union(*ways)
                case ast.For() | ast.While():
                    live = self._before_loop(node, live, exits)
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
