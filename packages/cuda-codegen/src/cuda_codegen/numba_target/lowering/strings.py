"""Constant strings and bytes as elements of arrays. Numba compares them and gives their length."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types

from cuda_codegen.numba_target.lowering.emit import I8, I64
from cuda_codegen.numba_target.registry import lowering


@lowering.lower_cast(types.StringLiteral, types.UnicodeCharSeq)
@lowering.lower_cast(types.StringLiteral, types.CharSeq)
def _from_text(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Cut or padded to the element's length, as in NumPy."""
    text, element = source.literal_value, context.get_value_type(target)
    if isinstance(target, types.CharSeq) and not text.isascii():
        raise errors.TypingError(f"cannot store {text!r} as bytes: it is not ASCII")
    result = element(ir.Undefined)
    for position, character in enumerate(text.ljust(target.count, "\0")[: target.count]):
        result = builder.insert_value(result, element.element(ord(character)), position)
    return result


@lowering.lower_cast(types.Bytes, types.CharSeq)
@lowering.lower_cast(types.Bytes, types.UnicodeCharSeq)
def _from_bytes(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    given, element = context.make_helper(builder, source, value), context.get_value_type(target)
    result = element(ir.Undefined)
    for position in range(target.count):
        byte = cgutils.alloca_once_value(builder, I8(0))
        with builder.if_then(builder.icmp_signed("<", I64(position), given.nitems)):
            builder.store(builder.load(builder.gep(given.data, [I64(position)])), byte)
        result = builder.insert_value(result, builder.zext(builder.load(byte), element.element), position)
    return result
