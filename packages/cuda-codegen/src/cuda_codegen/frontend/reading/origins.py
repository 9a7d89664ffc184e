"""Finds the variables through which a float's `Origin` does not pass, so that `x ** e` rounds as from Numba.

Numba keeps a variable out of memory, and so sees its constant, only if no branch lies between its assignment
and any of its uses.
"""

import ast
from collections.abc import Iterator

from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.numbers import Num, Origin

_BRANCH = ast.Pass()  # stands where straight code ends
_LONGEST_SWAP = 3  # Python assigns `a, b = x, y` without a tuple


def forget_origin(datum: Datum) -> Datum:
    """An integer constant is part of its type, and keeps it."""
    if isinstance(datum, Num) and datum.is_float:
        datum.origin = Origin()
    return datum


def _in_order(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.Assign(targets, value):
            return [value, *targets]
        case ast.AnnAssign(target, _, ast.expr() as value):
            return [value, target]
        case ast.If(test, body, orelse) | ast.For(_, test, body, orelse):
            return [test, _BRANCH, *body, _BRANCH, *orelse, _BRANCH]
        case ast.While(test, body, orelse):
            return [_BRANCH, test, _BRANCH, *body, _BRANCH, *orelse, _BRANCH]
        case ast.IfExp() | ast.BoolOp() | ast.Assert() | ast.Compare(_, [_, _, *_]):
            operands = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
            return [each for operand in operands for each in (operand, _BRANCH)]
    return list(ast.iter_child_nodes(node))


def _unpacked(node: ast.Assign) -> Iterator[str]:
    items = node.value.elts if isinstance(node.value, ast.Tuple) else []
    is_swap = len(items) <= _LONGEST_SWAP and not all(isinstance(item, ast.Constant) for item in items)
    targets = node.targets
    if is_swap and isinstance(targets[0], ast.Tuple | ast.List):
        targets = targets[0].elts
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def names_that_forget(definition: ast.AST) -> set[str]:
    found: set[str] = set()
    assigned_after: dict[str, int] = {}  # this many branches
    branches, pending = 0, [definition]
    while pending:
        node = pending.pop()
        if node is _BRANCH:
            branches += 1
        elif not isinstance(node, ast.Name):
            found.update(_unpacked(node) if isinstance(node, ast.Assign) else ())
            pending += reversed(_in_order(node))
        elif isinstance(node.ctx, ast.Store):
            assigned_after[node.id] = branches
        elif assigned_after.get(node.id, 0) != branches:
            found.add(node.id)
    return found
