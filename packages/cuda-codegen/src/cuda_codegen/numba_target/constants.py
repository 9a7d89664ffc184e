"""The values of a function's variables that constants alone determine."""

import contextlib
import math
from collections.abc import Callable

from numba.core import ir, ir_utils

_UNKNOWN = object()
_FOLDED_FUNCTIONS = (abs, divmod, int, len, max, min, pow, round, math.ceil, math.floor, math.log2, math.sqrt)
_FAILURES = AttributeError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError


class Constants:
    """`apply(function, *arguments)` does the arithmetic."""

    def __init__(self, func_ir: ir.FunctionIR, apply: Callable[..., object]) -> None:
        self._func_ir, self._apply = func_ir, apply
        self._known: dict[str, object] = {}

    def __call__(self, variable: ir.Var) -> object:
        """Raises GuardException for a variable that is no constant."""
        if variable.name not in self._known:
            self._known[variable.name] = _UNKNOWN
            with contextlib.suppress(*_FAILURES):
                self._known[variable.name] = self._evaluate(ir_utils.get_definition(self._func_ir, variable))
        ir_utils.require(self._known[variable.name] is not _UNKNOWN)
        return self._known[variable.name]

    def _evaluate(self, definition: ir.Inst) -> object:
        match definition:
            case ir.Const() | ir.Global() | ir.FreeVar():
                return definition.value
            case ir.Expr(op="build_tuple"):
                return tuple(map(self, definition.items))
            case ir.Expr(op="getattr"):
                return getattr(self(definition.value), definition.attr)
            case ir.Expr(op="exhaust_iter"):
                return self(definition.value)
            case ir.Expr(op="static_getitem"):
                return self(definition.value)[definition.index]  # type: ignore[index]
            case ir.Expr(op="unary"):
                return self._apply(definition.fn, self(definition.value))
            case ir.Expr(op="binop"):
                return self._apply(definition.fn, self(definition.lhs), self(definition.rhs))
            case ir.Expr(op="inplace_binop"):
                return self._apply(definition.immutable_fn, self(definition.lhs), self(definition.rhs))
            case ir.Expr(op="call", vararg=None) if not definition.kws:
                callee = self(definition.func)
                if any(callee is known for known in _FOLDED_FUNCTIONS):
                    return self._apply(callee, *map(self, definition.args))
        return _UNKNOWN
