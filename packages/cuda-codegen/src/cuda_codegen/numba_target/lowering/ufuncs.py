"""NumPy's ufuncs: on numbers, or on arrays with the outputs given, which one thread then fills."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, errors, types
from numba.np.numpy_support import as_dtype, from_dtype

from cuda_codegen.numba_target.half_types import HALVES
from cuda_codegen.numba_target.lowering import half_steps, real_formulas
from cuda_codegen.numba_target.lowering.emit import F64, I64, primitive
from cuda_codegen.numba_target.lowering.expression import Complex, Num, libm, where
from cuda_codegen.numba_target.lowering.number_types import (
    are_integers,
    are_numbers,
    are_real,
    formula_call,
    pack,
    plain,
    unpack,
)
from cuda_codegen.numba_target.lowering.ufunc_formulas import FORMULAS, WITH_FASTMATH
from cuda_codegen.numba_target.registry import Call, rule

_IN_PLACE = {
    "iadd": np.add, "isub": np.subtract, "imul": np.multiply, "itruediv": np.divide,
    "ifloordiv": np.floor_divide, "imod": np.remainder, "ipow": np.power, "iand": np.bitwise_and,
    "ior": np.bitwise_or, "ixor": np.bitwise_xor, "ilshift": np.left_shift, "irshift": np.right_shift,
}  # fmt: skip


def _without_half(kind: Any) -> Any:
    return types.float32 if kind in HALVES else kind


class _Loop(NamedTuple):
    """A ufunc for one choice of types."""

    name: str
    kind: str
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]

    def apply(self, context: Any, builder: Any, values: Sequence[Any]) -> list[Any]:
        """As in NumPy, a float of 16 bits is computed in float32, unless the result is about its own bits."""
        if self.name in half_steps.FORMULAS and self.outputs[0] in HALVES:
            return [half_steps.apply(self.name, context, builder, self.outputs[0], values)]
        numbers = [
            unpack(builder, _without_half(kind), context.cast(builder, value, kind, _without_half(kind)))
            for kind, value in zip(self.inputs, values, strict=True)
        ]
        if self.kind == "f" and self.name in WITH_FASTMATH:
            found = WITH_FASTMATH[self.name](bool(context.fastmath), *numbers)
        else:
            found = FORMULAS[self.name, self.kind](*numbers)
        return [
            context.cast(builder, pack(context, builder, _without_half(kind), x), _without_half(kind), kind)
            for kind, x in zip(self.outputs, found if len(self.outputs) > 1 else [found], strict=True)
        ]


def _find_loop(ufunc: np.ufunc, kinds: Sequence[Any]) -> _Loop:
    refusal = errors.TypingError(
        f"np.{ufunc.__name__} does not take ({', '.join(map(str, kinds))}) in a kernel"
    )
    if not all(isinstance(plain(kind), types.Number | types.Boolean) for kind in kinds):
        raise refusal

    halves = HALVES.keys() & set(kinds)
    stand_in = np.float16 if len(halves) == 1 else np.float32  # NumPy does not know bfloat16

    def dtype(kind: Any) -> Any:
        """An integer constant adapts to a float or a uint64. Beside other integers it is an int64."""
        if isinstance(kind, types.IntegerLiteral) and (
            not are_integers(*kinds) or (types.uint64 in kinds and kind.literal_value >= 0)
        ):
            return int
        return np.dtype(stand_in) if kind in HALVES else as_dtype(plain(kind))

    try:
        dtypes = ufunc.resolve_dtypes((*map(dtype, kinds), *[None] * ufunc.nout))
    except TypeError:
        raise refusal from None
    half = halves.pop() if halves else types.float32  # NumPy's choice for small integers
    chosen = tuple(half if each == np.float16 else from_dtype(each) for each in dtypes)
    name, kind = ufunc.__name__, dtypes[0].kind.replace("u", "i")
    if (name, kind) not in FORMULAS and not (kind == "f" and name in WITH_FASTMATH):
        raise refusal
    return _Loop(name, kind, chosen[: ufunc.nin], chosen[ufunc.nin :])


def _call(context: Any, builder: Any, function: Any, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
    callee = context.typing_context.resolve_value_type(function)
    signature = callee.get_call_type(context.typing_context, tuple(kinds), {})
    cast = [context.cast(builder, *triple) for triple in zip(values, kinds, signature.args, strict=True)]
    return context.get_function(callee, signature)(builder, cast)


def _fill(loop: _Loop, context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]) -> None:
    """Broadcasts the inputs to the first output's shape."""
    count = len(loop.inputs)
    shapes = [
        [
            Num(builder, n)
            for n in cgutils.unpack_tuple(builder, context.make_array(k)(context, builder, v).shape)
        ]
        if isinstance(k, types.Array)
        else []
        for k, v in zip(kinds, values, strict=True)
    ]
    goal = shapes[count]
    for position, shape in enumerate(shapes):
        for extent, wanted in zip(reversed(shape), reversed(goal), strict=False):
            misfit = (extent != wanted) & (extent != 1) if position < count else extent != wanted
            with cgutils.if_unlikely(builder, misfit.ir):
                message = "operands could not be broadcast to the shape of the output"
                context.call_conv.return_user_exc(builder, ValueError, (message,))

    with cgutils.loop_nest(builder, [extent.ir for extent in goal], I64) as indices:

        def place(position: int) -> tuple[list[Any], list[Any]]:
            shape = shapes[position]
            own = [Num(builder, index) for index in indices[len(indices) - len(shape) :]]
            at = [
                (where(n == 1, 0, i) if position < count else i).ir for n, i in zip(shape, own, strict=True)
            ]
            index_type = types.Tuple([types.intp] * len(at))
            return [kinds[position], index_type], [
                values[position],
                context.make_tuple(builder, index_type, at),
            ]

        elements = [
            context.cast(
                builder, _call(context, builder, operator.getitem, *place(n)), kinds[n].dtype, wanted
            )
            if isinstance(kinds[n], types.Array)
            else context.cast(builder, values[n], kinds[n], wanted)
            for n, wanted in enumerate(loop.inputs)
        ]
        for n, (kind, result) in enumerate(
            zip(loop.outputs, loop.apply(context, builder, elements), strict=True)
        ):
            (target, where_to), dtype = place(count + n), kinds[count + n].dtype
            stored = context.cast(builder, result, kind, dtype)
            _call(context, builder, operator.setitem, [*target, dtype], [*where_to, stored])


def _results(kinds: Sequence[Any]) -> Any:
    return types.Tuple(kinds) if len(kinds) > 1 else kinds[0]


def _returned(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
    return context.make_tuple(builder, signature.return_type, values) if len(values) > 1 else values[0]


def _ufunc(ufunc: np.ufunc, *kinds: Any) -> Call:
    name, inputs, outputs = f"np.{ufunc.__name__}", kinds[: ufunc.nin], kinds[ufunc.nin :]
    if len(kinds) not in (ufunc.nin, ufunc.nargs):
        raise errors.TypingError(f"{name} takes {ufunc.nin} or {ufunc.nargs} arguments, not {len(kinds)}")
    loop = _find_loop(ufunc, [kind.dtype if isinstance(kind, types.Array) else kind for kind in inputs])
    if not outputs:
        if any(isinstance(kind, types.Array) for kind in inputs):
            raise errors.TypingError(f"a kernel cannot allocate the result of {name}: pass an output array")

        def on_numbers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _returned(context, builder, signature, loop.apply(context, builder, values))

        return Call(_results(loop.outputs), loop.inputs, on_numbers)
    for output, result in zip(outputs, loop.outputs, strict=True):
        if not isinstance(output, types.Array) or not output.mutable:
            raise errors.TypingError(f"the output of {name} must be a writable array, not {output}")
        if output.ndim < max(getattr(kind, "ndim", 0) for kind in kinds):
            raise errors.TypingError(f"the output of {name} has fewer dimensions than another argument")
        if isinstance(result, types.Complex) and not isinstance(output.dtype, types.Complex):
            raise errors.TypingError(f"{name} cannot write {result} to an array of {output.dtype}")

    def on_arrays(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _fill(loop, context, builder, kinds, values)
        return _returned(context, builder, signature, values[ufunc.nin :])

    return Call(_results(outputs), kinds, on_arrays)


def _in_place(ufunc: np.ufunc, *kinds: Any) -> Call | None:
    if len(kinds) != 2 or not isinstance(kinds[0], types.Array):
        return None
    emit = _ufunc(ufunc, *kinds, kinds[0]).emit
    return Call(
        kinds[0],
        kinds,
        lambda context, builder, sig, values: emit(context, builder, sig, [*values, values[0]]),
    )


for _name in dict.fromkeys([*(name for name, _ in FORMULAS), *WITH_FASTMATH]):
    rule(getattr(np, _name))(functools.partial(_ufunc, getattr(np, _name)))
for _name in half_steps.FORMULAS:  # ahead of half.py, which would step in float32
    rule(getattr(np, _name), first=True)(functools.partial(_ufunc, getattr(np, _name)))
for _name, _function in _IN_PLACE.items():
    rule(getattr(operator, _name))(functools.partial(_in_place, _function))


def _rounded(x: Any, *digits: Num) -> Any:
    if isinstance(x, Complex):
        return Complex(*(_rounded(part, *digits) for part in x))
    if x.is_float:
        return real_formulas.round_as_numpy(x, *digits) if digits else libm("rint", x)
    if not digits:
        return x
    nearest = _rounded(x.to(F64), *digits)
    whole = primitive(x.builder, f"truncate_{'s' if x.signed else 'u'}64_f64", I64, nearest.ir)
    return where(digits[0] < 0, x.like(whole).to(x.ir.type, x.signed), x)


@rule(np.round, np.around)
def _round(*kinds: Any) -> Call | None:
    if len(kinds) not in (1, 2) or not are_numbers(*kinds) or not are_integers(*kinds[1:]):
        return None
    kind = plain(kinds[0])
    return formula_call(kind, (kind, types.int64)[: len(kinds)], _rounded)


@rule(np.where)
def _where(*kinds: Any) -> Call | None:
    if len(kinds) != 3 or not are_numbers(*kinds):
        return None
    kind = _find_loop(np.maximum, kinds[1:]).outputs[0]
    return Call(
        kind, (types.boolean, kind, kind), lambda context, builder, _, values: builder.select(*values)
    )


@rule(np.clip)
def _clip(*kinds: Any) -> Call | None:
    if len(kinds) != 3 or not are_real(*kinds):
        return None
    kind = _find_loop(np.minimum, [_find_loop(np.maximum, kinds[:2]).outputs[0], kinds[2]]).outputs[0]
    larger, smaller = FORMULAS["maximum", "f"], FORMULAS["minimum", "f"]
    return formula_call(kind, (kind,) * 3, lambda x, low, high: smaller(larger(x, low), high))
