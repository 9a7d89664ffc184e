"""popc, brev, clz, ffs, selp, fma and cbrt, and the integers' `bit_count` and `bit_length`."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from cuda_codegen.language import bits
from cuda_codegen.numba_target import refined, registry
from cuda_codegen.numba_target.lowering import exact, unsigned
from cuda_codegen.numba_target.lowering.emit import I32, call
from cuda_codegen.numba_target.registry import Call, rule


def _intrinsic(builder: ir.IRBuilder, name: str, x: ir.Value, *rest: ir.Value) -> ir.Value:
    return call(builder, f"llvm.{name}.{x.type.intrinsic_name}", x.type, x, *rest, attribute="readnone")


def _first_set(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    position = builder.add(_intrinsic(builder, "cttz", x, cgutils.false_bit), x.type(1))
    resize = builder.trunc if x.type.width > 32 else builder.zext
    return builder.select(cgutils.is_null(builder, x), I32(0), resize(position, I32))


_ON_INTEGERS: dict[str, Callable[[ir.IRBuilder, ir.Value], ir.Value]] = {
    "popc": lambda builder, x: _intrinsic(builder, "ctpop", x),
    "clz": lambda builder, x: _intrinsic(builder, "ctlz", x, cgutils.false_bit),
    "brev": lambda builder, x: _intrinsic(builder, "bitreverse", x),
    "ffs": _first_set,
}


def _on_integer(name: str, given: Any) -> Call:
    kind = types.unliteral(given)
    if not isinstance(kind, types.Integer):
        raise errors.TypingError(f"{name}() needs an integer, not {kind}")
    if name == "brev":
        kind = types.uint64 if kind.bitwidth == 64 else types.uint32
    result = types.uint32 if name == "ffs" else kind
    return Call(result, (kind,), lambda context, builder, signature, args: _ON_INTEGERS[name](builder, *args))


for _name in _ON_INTEGERS:
    rule(getattr(bits, _name))(functools.partial(_on_integer, _name))


def _of_magnitude(name: str, *kinds: types.Type) -> Call | None:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        value = unsigned.unpack(context, builder, kinds[0], args[0])
        return getattr(exact, name)(
            value if refined.describe(kinds[0]).shows_sign else value.without_sign()
        ).ir

    return Call(types.int64, kinds, emit) if len(kinds) == 1 and refined.is_integer(kinds[0]) else None


_METHODS = ("bit_count", "bit_length")
for _name in _METHODS:
    _rule = functools.partial(_of_magnitude, _name)
    rule((types.Integer, _name), (types.Boolean, _name), getattr(int, _name))(_rule)


@registry.attribute
def _unbound_method(owner: types.Type, name: str) -> Call | None:
    """As in `int.bit_count(x)`."""
    from cuda_codegen.numba_target.descriptor import cuda_target

    if name not in _METHODS or getattr(owner, "typing_key", None) is not int:
        return None
    kind = cuda_target.typing_context.resolve_value_type(getattr(int, name))
    return Call(kind, (owner,), lambda context, builder, signature, args: context.get_dummy_value())


def _common(*kinds: Any) -> Any:
    from cuda_codegen.numba_target.descriptor import cuda_target

    return cuda_target.typing_context.unify_types(*kinds)


@rule(bits.selp)
def _select(predicate: Any, first: Any, second: Any) -> Call | None:
    kind = types.unliteral(_common(first, second))
    if not isinstance(kind, types.Number | types.Boolean):
        return None
    return Call(
        kind, (types.boolean, kind, kind), lambda context, builder, signature, args: builder.select(*args)
    )


def _float_type(*kinds: Any) -> Any:
    if not all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in kinds):
        raise errors.TypingError(f"real numbers are needed, not {', '.join(map(str, kinds))}")
    return _common(types.float32, *map(types.unliteral, kinds))


@rule(bits.fma)
def _fma(*kinds: Any) -> Call:
    kind = _float_type(*kinds)
    return Call(
        kind, (kind,) * 3, lambda context, builder, signature, args: _intrinsic(builder, "fma", *args)
    )


@rule(bits.cbrt)
def _cube_root(given: Any) -> Call:
    kind = _float_type(given)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = "__nv_cbrtf" if kind == types.float32 else "__nv_cbrt"
        return call(builder, name, args[0].type, *args, attribute="readnone")

    return Call(kind, (kind,), emit)
