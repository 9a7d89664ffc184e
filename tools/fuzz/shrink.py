"""Makes a failing case smaller, for as long as it fails in the same way."""

import ast
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from . import reference
from .case import Case


def _bodies(tree: ast.Module) -> list[list[ast.stmt]]:
    parts = (getattr(node, name, None) for node in ast.walk(tree) for name in ("body", "orelse"))
    return [part for part in parts if isinstance(part, list)]


def _replacements(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Nothing at all, or one of the statement's own blocks."""
    if isinstance(statement, ast.Pass):
        return []
    if isinstance(statement, ast.If | ast.For):
        return [[], *(block for block in (statement.body, statement.orelse) if block)]
    return [[]]


def _without_statements(tree: ast.Module) -> Iterator[None]:
    """Each generator here changes the tree, yields, and changes it back."""
    for body in _bodies(tree):
        before = body[:]
        for index in reversed(range(len(before))):
            for instead in _replacements(before[index]):
                body[:] = before[:index] + instead + before[index + 1 :] or [ast.Pass()]
                yield
        body[:] = before


def _simpler(node: object) -> list[ast.expr]:
    if not isinstance(node, ast.BinOp | ast.BoolOp | ast.Call | ast.IfExp | ast.Subscript | ast.UnaryOp):
        return []
    parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [ast.Name("t"), *(part for part in parts if isinstance(part, ast.expr))]


def _simpler_fields(value: object) -> Iterator[object]:
    """A field of a node holds one child, or a list of them."""
    if not isinstance(value, list):
        yield from _simpler(value)
        return
    for index, child in enumerate(value):
        for instead in _simpler(child):
            yield [*value[:index], instead, *value[index + 1 :]]


def _with_simpler_expressions(tree: ast.Module) -> Iterator[None]:
    for node in list(ast.walk(tree)):
        for name, value in ast.iter_fields(node):
            for instead in _simpler_fields(value):
                setattr(node, name, instead)
                yield
            setattr(node, name, value)


def _is_valid(case: Case) -> bool:
    try:
        for launch in case.launches:
            reference.run(case, launch)
    except Exception:  # a cut can break the source in any way
        return False
    return True


def shrink(case: Case, fails: Callable[[Case], bool], seconds: float) -> Case:
    deadline = time.monotonic() + seconds
    with_one_launch = (replace(case, launches=[launch]) for launch in case.launches)
    case = next(filter(fails, with_one_launch), case)
    for edits in (_without_statements, _with_simpler_expressions, _without_statements):
        rejected, progress = 0, True
        while progress:
            tree, progress = ast.parse(case.source), False
            for number, _ in enumerate(edits(tree)):
                if number < rejected:  # resumes about where the last cut was made
                    continue
                smaller = replace(case, source=ast.unparse(tree))
                if time.monotonic() > deadline:
                    return case
                if _is_valid(smaller) and fails(smaller):
                    case, rejected, progress = smaller, number, True
                    break
    return case
