"""Turns a kernel's source into Python that the reference can run.

def kernel(out):                     def kernel(out):
    for i in range(3):                   yield from ()
        cuda.syncthreads()               for i in range(constant(3)):
        out[i] = helper(i)                   tick()
                                             yield Wait(3, "syncthreads")
                                             out[i] = yield from helper(i)
"""

import ast
import functools
from types import CodeType

from .threads import WAITS

FILENAME = "<reference>"


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _ForPython(ast.NodeTransformer):
    def __init__(self, functions: set[str], watched: frozenset[int]) -> None:
        self._functions, self._watched = functions, watched

    def visit(self, node: ast.AST) -> ast.AST | list[ast.AST]:
        changed: ast.AST = super().visit(node)
        if isinstance(node, ast.stmt) and node.lineno in self._watched:
            return [ast.Expr(_call("reach", ast.Constant(node.lineno))), changed]
        return changed

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if type(node.value) not in (int, float):
            return node
        return ast.copy_location(_call("constant", node), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        """As in Python, a negative constant is one number: the least int64 has no positive twin."""
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return ast.copy_location(_call("constant", ast.Constant(-value)), node)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(attr=name) if name in WAITS:
                wait = _call("Wait", ast.Constant(node.lineno), ast.Constant(name), *node.args)
                return ast.copy_location(ast.Yield(wait), node)
            case ast.Name(id=name) if name in self._functions:
                return ast.copy_location(ast.YieldFrom(node), node)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(ast.YieldFrom(ast.Tuple([], ast.Load()))))
        return node

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_call("tick")))
        return node

    visit_While = visit_For


@functools.lru_cache(1)
def translate(source: str, watched: frozenset[int]) -> CodeType:
    """A statement on a watched line first calls `reach` with the line's number."""
    tree = ast.parse(source)
    functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    _ForPython(functions, watched).visit(tree)
    return compile(ast.fix_missing_locations(tree), FILENAME, "exec")
