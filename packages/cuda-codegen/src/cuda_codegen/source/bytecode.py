"""Guesses the syntax tree of a function with no source and no branch, such as a one-liner from `exec`.

A guess counts only if it compiles to the same code, so a new Python's instructions can cost nothing but time.
"""

import ast
import dis
import types
from collections.abc import Iterator

_BINARY: dict[str, type[ast.operator]] = {
    "+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv, "%": ast.Mod, "**": ast.Pow,
    "<<": ast.LShift, ">>": ast.RShift, "&": ast.BitAnd, "|": ast.BitOr, "^": ast.BitXor,
}  # fmt: skip
_RELATIONS: dict[str, type[ast.cmpop]] = {
    "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq,
}  # fmt: skip
_UNARY: dict[str, type[ast.unaryop]] = {"UNARY_NEGATIVE": ast.USub, "UNARY_INVERT": ast.Invert}
_SILENT = ("RESUME", "NOP", "COPY_FREE_VARS", "EXTENDED_ARG", "PUSH_NULL", "PRECALL")
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
}


class _NotStraight(Exception):
    pass


def _steps(code: types.CodeType) -> Iterator[tuple[str, dis.Instruction]]:
    """Each instruction, or each half of a double one, under its plainest name."""
    for instruction in dis.get_instructions(code):
        name = instruction.opname.replace("_BORROW", "")
        if name in _PAIRS:
            for half, variable in zip(_PAIRS[name], instruction.argval, strict=True):
                yield half, instruction._replace(argval=variable)
        elif name not in _SILENT:
            yield (
                ("BINARY_SUBSCR" if (name, instruction.argrepr) == ("BINARY_OP", "[]") else name),
                instruction,
            )


class _Reader:
    def __init__(self) -> None:
        self._stack: list[ast.expr] = []

    def _take(self, count: int) -> list[ast.expr]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _expression(self, name: str, instruction: dis.Instruction) -> ast.expr:
        given, symbol, pop = instruction.argval, instruction.argrepr, self._stack.pop
        match name:
            case "LOAD_FAST" | "LOAD_GLOBAL" | "LOAD_DEREF":
                return ast.Name(given, ast.Load())
            case "LOAD_CONST" | "LOAD_SMALL_INT" if not isinstance(given, types.CodeType):
                return ast.Constant(given)
            case "LOAD_ATTR" | "LOAD_METHOD":
                return ast.Attribute(pop(), given, ast.Load())
            case "BUILD_TUPLE":
                return ast.Tuple(self._take(given), ast.Load())
            case "CALL":
                function, *arguments = self._take(given + 1)
                return ast.Call(function, arguments, [])
            case "BINARY_SUBSCR":
                container, index = self._take(2)
                return ast.Subscript(container, index, ast.Load())
            case "BINARY_OP" if symbol in _BINARY:
                left, right = self._take(2)
                return ast.BinOp(left, _BINARY[symbol](), right)
            case "COMPARE_OP" if symbol in _RELATIONS:
                left, right = self._take(2)
                return ast.Compare(left, [_RELATIONS[symbol]()], [right])
            case _ if name in _UNARY:
                return ast.UnaryOp(_UNARY[name](), pop())
        raise _NotStraight

    def read(self, name: str, instruction: dis.Instruction) -> ast.stmt | None:
        """The statement that the instruction ends, if it ends one."""
        match name:
            case "STORE_FAST":
                return ast.Assign([ast.Name(instruction.argval, ast.Store())], self._stack.pop())
            case "STORE_SUBSCR":
                value, container, index = self._take(3)
                return ast.Assign([ast.Subscript(container, index, ast.Store())], value)
            case "POP_TOP":
                return ast.Expr(self._stack.pop())
            case "RETURN_VALUE":
                return ast.Return(self._stack.pop())
            case "RETURN_CONST":
                return ast.Return(ast.Constant(instruction.argval))
        self._stack.append(self._expression(name, instruction))
        return None


def guessed_definition(code: types.CodeType) -> ast.FunctionDef | None:
    reader, body = _Reader(), []
    try:
        for name, instruction in _steps(code):
            if statement := reader.read(name, instruction):
                line = instruction.positions and instruction.positions.lineno
                statement.lineno = statement.end_lineno = line or code.co_firstlineno
                body.append(statement)
    except (_NotStraight, IndexError):
        return None
    parameters = ", ".join(code.co_varnames[: code.co_argcount])
    (definition,) = ast.parse("\n" * (code.co_firstlineno - 1) + f"def guess({parameters}): pass").body
    assert isinstance(definition, ast.FunctionDef)
    definition.body = body
    return ast.fix_missing_locations(definition)
