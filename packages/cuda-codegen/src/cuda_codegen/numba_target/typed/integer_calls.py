"""The signatures of operators and builtins where an operand or the result is a refined integer.

Only our own type inference asks here. An extension that asks the typing context gets Numba's types.
"""

import dataclasses
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numba.core import types, typing

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import call_of
from cuda_codegen.numba_target.adapter.kinds import kind_of
from cuda_codegen.numba_target.registry import Call, Emit
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.type_system.refined import Refined
from cuda_codegen.semantics import ranges
from cuda_codegen.semantics.data import KindError
from cuda_codegen.semantics.integers import unsigned, unsigned_calls
from cuda_codegen.semantics.registry import Direct

Types = tuple[types.Type, ...]

_HOLD_ITEMS = (enumerate, zip, operator.getitem, operator.add, operator.iadd)


class Redirected(typing.Signature):
    """A signature that says how to lower its call: with `emit`, or as a call of `callee`."""

    def __init__(
        self, plain: typing.Signature, emit: Emit | None = None, callee: types.Dispatcher | None = None
    ) -> None:
        super().__init__(plain.return_type, plain.args, plain.recvr, plain.pysig)
        self.emit, self.callee = emit, callee


def _signature(call: Call | None) -> Redirected | None:
    return call and Redirected(typing.signature(call.result, *call.arguments), emit=call.emit)


def _present(kind: types.Type | None) -> types.Type | None:
    return kind.type if isinstance(kind, types.Optional) and refined.holds_refined(kind) else kind


def of_operator(
    function: object, kinds: Sequence[types.Type | None], constants: Callable[[], list[int | None]]
) -> Redirected | None:
    """None if Numba's signature is the right one."""
    kinds = [_present(kind) for kind in kinds]
    if function not in unsigned.OPERATORS or not all(map(refined.is_integer, kinds)):
        return None
    described = [refined.describe(kind) for kind in kinds]
    if all(kind.signed and kind.is_plain for kind in described):
        return None
    operands = [dataclasses.replace(kind, constant=n) for kind, n in zip(described, constants(), strict=True)]
    key = Direct(unsigned.operate, (unsigned.OPERATORS[function], tuple(operands)))
    return _signature(call_of(key, *map(types.unliteral, kinds)))


def _on_integers(function: object, args: Types) -> Call | None:
    args = tuple(map(_present, args))
    in_tuple = len(args) == 1 and isinstance(args[0], types.BaseTuple)
    if not unsigned.takes(function) or not all(map(refined.is_integer, args[0] if in_tuple else args)):
        return None
    return call_of(Direct(unsigned.call, (function,)), *args)


def _range(context: typing.BaseContext, callee: types.Type, args: Types) -> typing.Signature | None:
    """Numba would take a negative argument of an unsigned range to be a huge one."""
    usual = context.resolve_function_type(callee, args, {})
    if (
        usual
        and usual.return_type == types.unsigned_range_state64_type
        and all(map(refined.is_integer, args))
    ):
        return _signature(call_of(Direct(ranges.mostly_unsigned), *args))
    return usual


def _is_ordinary(kind: types.Type) -> bool:
    """Whether it is no type of an extension's."""
    if isinstance(kind, types.Number) or type(kind) in refined.INDEXED:
        return True
    try:
        kind_of(kind)
    except KindError:
        return False
    return True


def _is_builtin(callee: object, args: Types) -> bool:
    """Whether the call is known not to reach an extension's code."""
    function = getattr(callee, "typing_key", callee)
    ours = isinstance(callee, types.NumberClass) or function in registry.RULES
    return ours and all(_is_ordinary(leaf) for kind in args for leaf in refined.leaves(kind))


def _with_signs(callee: types.Type, args: Types, result: types.Type) -> Types:
    """Types for a builtin's arguments that keep their signs. It gives `result` for the shown types."""
    function = getattr(callee, "typing_key", callee)
    takes_index = not isinstance(function, np.ufunc) and function is not operator.contains
    fills = function == (types.Array, "fill")
    if fills:
        result = callee.this.dtype
    is_cast = fills or isinstance(callee, types.NumberClass)
    real = result if is_cast and isinstance(result, types.Float) else types.float64

    def number(leaf: Refined) -> types.Type:
        if leaf.description.shows_sign and not leaf.description.tracked:
            return types.int64
        if leaf.description.shows_sign and isinstance(result, types.Float | types.Complex):
            return real
        return refined.shown(leaf)

    def argument(position: int, kind: types.Type) -> types.Type:
        is_index = takes_index and position > 0 and type(args[position - 1]) in refined.INDEXED
        if is_index or (position == 1 and function in unsigned_calls.TAKE_A_COUNT):
            return refined.as_index(kind)
        return refined.replaced(kind, number)

    return tuple(argument(*pair) for pair in enumerate(args))


def _holds_difference(args: Types) -> bool:
    """Whether any has a value that no plain integer type holds: it may be negative, or past 2**63."""
    leaves = (leaf for kind in args for leaf in refined.leaves(kind) if isinstance(leaf, Refined))
    return any(leaf.description.tracked and leaf.description.shows_sign for leaf in leaves)


def _holds_no_uint64(container: types.Type) -> bool:
    """Whether this is a tuple, a range or an array whose items all fit an int64."""
    if isinstance(container, types.RangeType) or type(container) in refined.INDEXED:
        container = getattr(container, "dtype", container)
    items = refined.leaves(container)
    return all(refined.is_integer(item) and not refined.describe(item).is_full for item in items)


def of_call(
    context: typing.BaseContext, callee: types.Type | str, args: Types, kws: dict[str, types.Type]
) -> typing.Signature | None:
    """The signature of any call but one of our own functions."""
    function = getattr(callee, "typing_key", callee)
    if function is range and not kws:
        return _range(context, callee, args)
    if isinstance(callee, types.Function) and not kws and (call := _on_integers(function, args)):
        return _signature(call)
    if not refined.holds_refined(*args, *kws.values()):
        return context.resolve_function_type(callee, args, kws)

    as_they_are = typing.BaseContext.resolve_function_type
    if isinstance(callee, types.NamedTupleClass):
        return as_they_are(context, context.resolve_getattr(callee, "__call__"), args, kws)
    if function is operator.contains and _holds_no_uint64(args[0]):
        return context.resolve_function_type(callee, tuple(map(refined.as_index, args)), kws)
    if function is print:
        return as_they_are(context, callee, args, kws)
    loops_over_range = function in ("getiter", enumerate, zip) and refined.ExactRange in map(type, args)
    if loops_over_range or (function in ("getiter", *_HOLD_ITEMS) and isinstance(args[0], types.BaseTuple)):
        uniform = refined.Joiner(context).uniform
        held = [refined.as_index(kind) if isinstance(kind, Refined) else uniform(kind) for kind in args]
        return as_they_are(context, callee, tuple(held), kws)

    signature = context.resolve_function_type(callee, args, kws)
    if signature is None or not _is_builtin(callee, args):
        return signature
    needs_flags = isinstance(callee, types.Function) and not kws and _holds_difference(args)
    if needs_flags and (call := call_of(Direct(unsigned_calls.with_plain_arguments, (function,)), *args)):
        return _signature(call)
    return context.resolve_function_type(callee, _with_signs(callee, args, signature.return_type), kws)
