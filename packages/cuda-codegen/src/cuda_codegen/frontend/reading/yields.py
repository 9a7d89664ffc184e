"""Writes a function that yields as one that returns a generator expression, where that means the same.

for i in range(n):                return (half
    if i % 2: continue       ->           for i in range(n) if not i % 2
    half = i // 2                         for half in (i // 2,))
    yield half
"""

import ast
import copy
from collections import Counter
from collections.abc import Sequence

from cuda_codegen.source.text import Definition

_ITEM = "_item"


def _in_turn(statements: Sequence[ast.stmt]) -> str | None:
    """For a function that does nothing but yield, as `__iter__` often does."""
    parts = []
    for statement in statements:
        match statement:
            case ast.Expr(ast.Yield(ast.expr() as value)):
                parts.append(f"lambda: ({ast.unparse(value)},)")
            case ast.Expr(ast.YieldFrom(value)):
                parts.append(f"lambda: {ast.unparse(value)}")
            case _:
                return None
    return f"for _part in [{', '.join(parts)}] for {_ITEM} in _part()"


def _clauses(statements: Sequence[ast.stmt]) -> str | None:
    """Those that give `_ITEM` each value that the statements yield."""
    match statements:
        case [ast.Expr(ast.Yield(ast.expr() as value))]:
            return f"for {_ITEM} in ({ast.unparse(value)},)"
        case [ast.For(target, over, rest, [])]:
            first = f"for {ast.unparse(target)} in ({ast.unparse(over)})"
        case [ast.If(test, rest, [])]:
            first = f"if ({ast.unparse(test)})"
        case [ast.If(test, [ast.Continue()], []), *rest] if rest:
            first = f"if not ({ast.unparse(test)})"
        case [ast.Assign([ast.Name() | ast.Tuple() as target], value), *rest] if rest:
            first = f"for {ast.unparse(target)} in ({ast.unparse(value)},)"
        case _:
            return _in_turn(statements)
    inner = _clauses(rest)
    return inner and f"{first} {inner}"


def _assigns_twice(definition: ast.FunctionDef) -> bool:
    """Such a variable may carry a value from one item to the next."""
    nodes = list(ast.walk(definition))
    names = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    names += [node.arg for node in nodes if isinstance(node, ast.arg)]
    return max(Counter(names).values(), default=0) > 1


def without_yields(definition: Definition) -> Definition:
    if not isinstance(definition, ast.FunctionDef):
        return definition
    statements = definition.body[1 if ast.get_docstring(definition) else 0 :]
    clauses = _in_turn(statements) or (None if _assigns_twice(definition) else _clauses(statements))
    if not clauses:
        return definition
    returning = copy.copy(definition)
    returning.body = ast.parse(f"return ({_ITEM} for _once in (0,) {clauses})").body
    ast.increment_lineno(returning.body[0], definition.body[-1].lineno - 1)
    return returning
