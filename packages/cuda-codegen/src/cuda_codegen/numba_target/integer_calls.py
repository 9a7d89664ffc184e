"""The signatures of operators and builtins where an operand or the result is a refined integer.

Only our own type inference asks here. An extension that asks the typing context gets Numba's types.
"""

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numba.core import types, typing

from cuda_codegen.language import selp
from cuda_codegen.numba_target import refined, registry
from cuda_codegen.numba_target.lowering import ranges, unsigned
from cuda_codegen.numba_target.refined import Refined
from cuda_codegen.numba_target.registry import Call, Emit
from cuda_codegen.semantics import integer_types
from cuda_codegen.semantics.integer_types import IntegerType

Types = tuple[types.Type, ...]

_BINARY = ("add", "sub", "mul", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_OPERATORS: dict[object, str] = {
    **{getattr(operator, f"__{prefix}{name}__"): name for name in _BINARY for prefix in ("", "i")},
    **{getattr(operator, name): name for name in ("neg", "pos", "invert", *integer_types.COMPARISONS)},
}
_FUNCTIONS: dict[object, str] = {
    **_OPERATORS,
    **{abs: "abs", divmod: "divmod", int: "int", max: "max", min: "min", pow: "pow", selp: "select"},
}
# These keep NumPy's types, unless an operand may be negative.
_ON_DIFFERENCES: dict[object, str] = {
    np.add: "add", np.subtract: "sub", np.multiply: "mul", np.floor_divide: "floordiv", np.remainder: "mod",
    np.power: "pow", np.right_shift: "rshift", np.left_shift: "lshift", np.divmod: "divmod",
    np.less: "lt", np.less_equal: "le", np.greater: "gt", np.greater_equal: "ge", np.equal: "eq",
    np.not_equal: "ne", np.negative: "neg", np.absolute: "abs", np.minimum: "min", np.maximum: "max",
    np.fmin: "min", np.fmax: "max", np.where: "select", np.clip: "clip", np.sign: "sign", round: "int",
}  # fmt: skip
_TAKE_A_COUNT = (operator.pow, operator.ipow, pow, round, math.ldexp, np.ldexp, np.round, np.around)
_HOLD_ITEMS = (enumerate, zip, operator.getitem, operator.add, operator.iadd)
_ORDINARY = types.Number | types.Boolean | types.NoneType | types.SliceType | types.EllipsisType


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
    if function not in _OPERATORS or not all(map(refined.is_integer, kinds)):
        return None
    described = [refined.describe(kind) for kind in kinds]
    if all(kind.signed and kind.is_plain for kind in described):
        return None
    operands = [dataclasses.replace(kind, constant=n) for kind, n in zip(described, constants(), strict=True)]
    return _signature(unsigned.operation(_OPERATORS[function], operands, tuple(kinds)))


def _builtin(function: object, args: Types) -> Call | None:
    in_tuple = function in (min, max) and len(args) == 1 and isinstance(args[0], types.BaseTuple)
    kinds = tuple(args[0]) if in_tuple else tuple(map(_present, args))
    if not kinds or not all(map(refined.is_integer, kinds)):
        return None
    operands: list[IntegerType] = [refined.describe(kind) for kind in kinds]
    name = _FUNCTIONS.get(function)
    if any(kind.negative and kind.shows_sign for kind in operands) or (
        function is round and operands[0].tracked
    ):
        name = name or _ON_DIFFERENCES.get(function)
    call = name and unsigned.operation(name, operands, kinds)
    if not call or not in_tuple:
        return call or None
    emit = call.emit
    return Call(
        call.result,
        (types.Tuple(call.arguments),),
        lambda context, builder, signature, values: emit(
            context, builder, signature, [builder.extract_value(values[0], i) for i in range(len(kinds))]
        ),
    )


def _is_builtin(callee: object, args: Types) -> bool:
    """Whether the call is known not to reach an extension's code."""
    function = getattr(callee, "typing_key", callee)
    ours = isinstance(callee, types.NumberClass) or function in registry.RULES or function in (float, complex)
    leaves = (leaf for kind in args for leaf in refined.leaves(kind))
    return ours and all(isinstance(leaf, _ORDINARY) or type(leaf) in refined.INDEXED for leaf in leaves)


def _with_signs(callee: object, args: Types, result: types.Type) -> Types:
    """Types for a builtin's arguments that keep their signs. It gives `result` for the shown types."""
    function = getattr(callee, "typing_key", callee)
    takes_index = not isinstance(function, np.ufunc) and function is not operator.contains
    real = (
        result if isinstance(callee, types.NumberClass) and isinstance(result, types.Float) else types.float64
    )

    def number(leaf: Refined) -> types.Type:
        if leaf.description.shows_sign and not leaf.description.tracked:
            return types.int64
        if leaf.description.shows_sign and isinstance(result, types.Float | types.Complex):
            return real
        return refined.shown(leaf)

    def argument(position: int, kind: types.Type) -> types.Type:
        is_index = takes_index and position > 0 and type(args[position - 1]) in refined.INDEXED
        if is_index or (position == 1 and function in _TAKE_A_COUNT):
            return refined.as_index(kind)
        return refined.replaced(kind, number)

    return tuple(argument(*pair) for pair in enumerate(args))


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
        return _signature(ranges.unsigned_range(context, args)) or context.resolve_function_type(
            callee, args, kws
        )
    if isinstance(callee, types.Function) and not kws and (call := _builtin(function, args)):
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
    return context.resolve_function_type(callee, _with_signs(callee, args, signature.return_type), kws)
