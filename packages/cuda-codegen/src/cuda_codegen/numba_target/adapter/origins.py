"""Gives Numba's numbers the `Origin` that our own front end gives them, so that both choose one formula."""

import functools
import operator

import numpy as np
from llvmlite.ir import Value
from numba.core import ir, lowering, types

from cuda_codegen.semantics.numbers import Origin

AS_IF_CALLED = ".called"  # in the name of a parameter of a function with inline=True
_NOTHING = Origin()


def origin_of(value: Value) -> Origin:
    """Of a value that was just read from a variable."""
    return getattr(value, "origin", _NOTHING)


def _of_constant(value: object) -> Origin:
    if type(value) in (int, float, np.float64):
        return Origin(np.asarray(value).item())
    return _NOTHING


class _WithOrigins(lowering.Lower):
    def _find_singly_assigned_variable(self) -> None:
        super()._find_singly_assigned_variable()
        self._in_one_block = set(self._singly_assigned_vars)  # which shrinks as variables are deleted

    def loadvar(self, name: str) -> Value:
        value = super().loadvar(name)
        if isinstance(self.typeof(name), types.Number):
            value.origin = self._origin(name)
        return value

    def _definition(self, name: str) -> ir.Inst | None:
        """Through copies. None for a variable that is assigned in several places, or a float in memory."""
        while len(definitions := self.func_ir._definitions.get(name, ())) == 1:
            is_lost = name not in self._in_one_block or AS_IF_CALLED in name
            if is_lost and isinstance(self.typeof(name), types.Float):
                return None
            if not isinstance(definitions[0], ir.Var):
                return definitions[0]
            name = definitions[0].name
        return None

    def _origin(self, name: str) -> Origin:
        match self._definition(name):
            case ir.Const(value=value) | ir.Global(value=value) | ir.FreeVar(value=value):
                return _of_constant(value)
            case ir.Expr(op="getattr") as read:
                owner = self.typeof(read.value.name)
                if isinstance(owner, types.Module):
                    return _of_constant(getattr(owner.pymod, read.attr))
            case ir.Expr(op="unary") as same if same.fn is operator.pos:
                return self._origin(same.value.name)
            case ir.Expr(op="static_getitem") as item if isinstance(item.index, int):
                if isinstance(self.typeof(name), types.Integer):
                    return self._of_item(item.value.name, item.index)
            case ir.Expr(op="call") as call if len(call.args) == 1 and self._is_float_cast(
                call.func.name, name
            ):
                return self._after_cast(call.args[0].name, self.typeof(name))
        return _NOTHING

    def _of_item(self, name: str, index: int) -> Origin:
        """Of a tuple that the function spells out. The items of a global tuple have no origin."""
        match self._definition(name):
            case ir.Const(value=tuple(items)):
                return _of_constant(items[index])
            case ir.Expr(op="build_tuple") as built:
                return self._origin(built.items[index].name)
            case ir.Expr(op="exhaust_iter") as unpacked:
                return self._of_item(unpacked.value.name, index)
        return _NOTHING

    def _is_float_cast(self, callee: str, result: str) -> bool:
        function = self.typeof(callee)
        is_cast = isinstance(function, types.NumberClass) or getattr(function, "typing_key", None) is float
        return is_cast and self.typeof(result) in (types.float32, types.float64)

    def _after_cast(self, argument: str, target: types.Type) -> Origin:
        before = self._origin(argument)
        widened = target == types.float64 and (self.typeof(argument) == types.float32 or before.widened)
        return Origin(before.constant, widened)


@functools.cache
def with_origins(base: type[lowering.Lower]) -> type[lowering.Lower]:
    return type(base.__name__, (_WithOrigins, base), {})
