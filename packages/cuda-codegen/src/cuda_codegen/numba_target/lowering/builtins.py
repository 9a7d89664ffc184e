"""`int`, `min` and `max` on numbers."""

import functools
from typing import Any

from numba.core import types

from cuda_codegen.numba_target.descriptor import cuda_target
from cuda_codegen.numba_target.lowering.emit import call
from cuda_codegen.numba_target.lowering.integers import compare_mixed, is_mixed, widened
from cuda_codegen.numba_target.registry import Call, rule

Real = types.Integer | types.Float | types.Boolean


@rule(int)
def _int(*args: Any) -> Call | None:
    if len(args) != 1 or not isinstance(args[0], Real):
        return None
    result = types.unliteral(args[0]) if isinstance(args[0], types.Integer) else types.int64
    return Call(result, (result,), lambda context, builder, signature, values: values[0])


def _common_type(least: bool, first: Any, second: Any) -> Any:
    if is_mixed(first, second):  # the answer always fits one of the two
        natural = any(getattr(kind, "literal_value", -1) >= 0 for kind in (first, second))
        return types.int64 if least and not natural else types.uint64
    return cuda_target.typing_context.unify_pairs(types.unliteral(first), types.unliteral(second))


def _choose(least: bool, context: Any, builder: Any, kinds: tuple[Any, Any], values: tuple[Any, Any]) -> Any:
    result, symbol = _common_type(least, *kinds), "<=" if least else ">="
    via = widened(*kinds) if is_mixed(*kinds) else [types.float32 if result == types.float16 else result] * 2
    first, second = (context.cast(builder, *triple) for triple in zip(values, kinds, via, strict=True))
    if isinstance(result, types.Float):  # skips a NaN, as fmin and fmax do
        name = f"__nv_f{'min' if least else 'max'}{'f' if via[0] == types.float32 else ''}"
        return context.cast(
            builder, call(builder, name, first.type, first, second, attribute="readnone"), via[0], result
        )
    if is_mixed(*kinds):
        return builder.select(compare_mixed(builder, symbol, kinds[0].signed, first, second), first, second)
    compare = builder.icmp_signed if getattr(result, "signed", False) else builder.icmp_unsigned
    return builder.select(compare(symbol, first, second), first, second)


def _extreme(least: bool, *args: Any) -> Call | None:
    in_tuple = len(args) == 1 and isinstance(args[0], types.BaseTuple)
    kinds = tuple(args[0]) if in_tuple else args
    if len(kinds) < (1 if in_tuple else 2) or not all(isinstance(kind, Real) for kind in kinds):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = [builder.extract_value(values[0], i) for i in range(len(kinds))] if in_tuple else values
        best, best_kind = items[0], kinds[0]
        for kind, item in zip(kinds[1:], items[1:], strict=True):
            best = _choose(least, context, builder, (best_kind, kind), (best, item))
            best_kind = _common_type(least, best_kind, kind)
        return best

    return Call(functools.reduce(functools.partial(_common_type, least), kinds), args, emit)


rule(min)(functools.partial(_extreme, True))
rule(max)(functools.partial(_extreme, False))
