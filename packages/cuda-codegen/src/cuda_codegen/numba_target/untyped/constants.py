"""The values of a function's variables that constants alone determine."""

import contextlib
from collections.abc import Callable, Sized
from typing import SupportsIndex

from numba.core import ir, ir_utils

from cuda_codegen.ir.ops import NOWHERE
from cuda_codegen.semantics import registry
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time import known, python_values
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.data import Datum, KindError, Tuple

_UNKNOWN = object()
_FAILURES = AttributeError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError, KindError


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
                if any(callee is each for each in python_values.KEEP_CONSTANTS):
                    return self._apply(callee, *map(self, definition.args))
        return _UNKNOWN


class Shapes(Constants):
    """By the kernel's own arithmetic, in which narrow NumPy constants widen. What it computes is a datum."""

    def __init__(self, func_ir: ir.FunctionIR) -> None:
        super().__init__(func_ir, self._in_kernel)
        self._code = Code(NOWHERE)  # which nothing runs

    def extents(self, variable: ir.Var) -> tuple[int, ...]:
        """Raises GuardException for a variable that is no constant shape."""
        given = self(variable)
        extents = [self._integer(extent) for extent in (given if isinstance(given, tuple) else [given])]
        ir_utils.require(None not in extents)
        return tuple(extent for extent in extents if extent is not None)

    @staticmethod
    def _integer(value: object) -> int | None:
        if isinstance(value, Datum):
            return known.integer_of(value)
        return int(value) if isinstance(value, SupportsIndex) and not isinstance(value, Sized) else None

    def _datum(self, value: object) -> Datum:
        if isinstance(value, tuple):
            return Tuple([self._datum(item) for item in value])
        return value if isinstance(value, Datum) else python_values.noted(constant(value, self._code), value)

    def _in_kernel(self, function: Callable[..., object], *given: object) -> object:
        if function is len and isinstance(given[0], Sized):  # a captured array need not be copied for that
            return len(given[0])
        operands = [self._datum(value) for value in given]
        result = registry.apply(self._code, function, *operands)
        result = python_values.with_known_value(self._code, result, function, operands)
        return result.items if isinstance(result, Tuple) else result
