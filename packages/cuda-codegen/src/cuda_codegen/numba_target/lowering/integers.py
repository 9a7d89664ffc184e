"""Comparisons of signed with unsigned."""

from llvmlite import ir

from cuda_codegen.numba_target.lowering.emit import I64


def compare_mixed(
    builder: ir.IRBuilder, symbol: str, first_signed: bool, first: ir.Value, second: ir.Value
) -> ir.Value:
    negative = builder.icmp_signed("<", first if first_signed else second, I64(0))
    unsigned = builder.icmp_unsigned(symbol, first, second)
    holds_for_negative = symbol == "!=" or symbol[0] == ("<" if first_signed else ">")
    return (
        builder.or_(negative, unsigned)
        if holds_for_negative
        else builder.and_(builder.not_(negative), unsigned)
    )
