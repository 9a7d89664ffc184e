"""Shuffles, votes and matches."""

import functools
import zlib
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types

from cuda_codegen.language import warp
from cuda_codegen.numba_target.lowering.emit import I32, I64, primitive
from cuda_codegen.numba_target.lowering.indexing import read_register
from cuda_codegen.numba_target.registry import Call, rule

MASK = types.int32


def _number(kind: Any) -> Any:
    if not isinstance(kind, types.Integer | types.Float | types.Boolean):
        raise errors.TypingError(f"lanes can exchange a real number or a boolean, not {kind}")
    return types.unliteral(kind)


def _bits(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    width = getattr(value.type, "width", None) or {"float": 32, "double": 64}[str(value.type)]
    return builder.bitcast(value, ir.IntType(width))


def _shuffle(mode: str, mask: Any, kind: Any, lane: Any) -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def word(value: ir.Value) -> ir.Value:
            return primitive(builder, f"warp_shuffle_{mode}", I32, args[0], value, args[2])

        bits = _bits(builder, args[1])
        if bits.type != I64:
            return builder.bitcast(builder.trunc(word(builder.zext(bits, I32)), bits.type), args[1].type)
        low, high = (
            builder.zext(word(builder.trunc(half, I32)), I64) for half in (bits, builder.lshr(bits, I64(32)))
        )
        return builder.bitcast(builder.or_(low, builder.shl(high, I64(32))), args[1].type)

    return Call(_number(kind), (MASK, _number(kind), types.int32), emit)


def _vote(question: str, mask: Any, predicate: Any) -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def ballot(truth: bool) -> ir.Value:  # lanes that have exited are in neither ballot
            return primitive(
                builder, "warp_ballot", I32, args[0], args[1] if truth else builder.not_(args[1])
            )

        if question == "ballot":
            return ballot(True)
        if question == "any":
            return cgutils.is_not_null(builder, ballot(True))
        all_true = cgutils.is_null(builder, ballot(False))
        return (
            all_true if question == "all" else builder.or_(all_true, cgutils.is_null(builder, ballot(True)))
        )

    return Call(types.int32 if question == "ballot" else types.boolean, (MASK, types.boolean), emit)


def _same_value(builder: ir.IRBuilder, mask: ir.Value, value: ir.Value) -> ir.Value:
    bits = _bits(builder, value)
    bits = bits if bits.type == I64 else builder.zext(bits, I32)
    return primitive(builder, f"warp_match_{bits.type}", I32, mask, bits)


@rule(warp.match_any_sync)
def _match_any(mask: Any, kind: Any) -> Call:
    return Call(
        types.int32,
        (MASK, _number(kind)),
        lambda context, builder, signature, args: _same_value(builder, *args),
    )


@rule(warp.match_all_sync)
def _match_all(mask: Any, kind: Any) -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        present = primitive(builder, "warp_ballot", I32, args[0], cgutils.true_bit)
        same = builder.icmp_unsigned("==", _same_value(builder, *args), present)
        return context.make_tuple(
            builder, signature.return_type, [builder.select(same, present, I32(0)), same]
        )

    return Call(types.Tuple([types.int32, types.boolean]), (MASK, _number(kind)), emit)


@rule(warp.activemask)
def _activemask() -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # On the CPU device, lanes are active together when they wait at the same place.
        library = context.active_code_library
        place = f"{library.name}:{len(builder.function.blocks)}:{library.location.line}"
        return primitive(builder, "warp_active", I32, I32(zlib.crc32(place.encode()) // 2))

    return Call(types.uint32, (), emit)


@rule(warp.lanemask_lt)
def _lanemask_lt() -> Call:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(builder.shl(I32(1), read_register(builder, "laneid")), I32(1))

    return Call(types.uint32, (), emit)


rule(warp.syncwarp)(
    lambda mask: Call(
        types.none,
        (MASK,),
        lambda _, builder, __, args: primitive(builder, "warp_sync", ir.VoidType(), *args) and None,
    )
)
for _mode, _name in {
    "idx": "shfl_sync",
    "up": "shfl_up_sync",
    "down": "shfl_down_sync",
    "xor": "shfl_xor_sync",
}.items():
    rule(getattr(warp, _name))(functools.partial(_shuffle, _mode))
for _question in ("all", "any", "eq", "ballot"):
    rule(getattr(warp, f"{_question}_sync"))(functools.partial(_vote, _question))
