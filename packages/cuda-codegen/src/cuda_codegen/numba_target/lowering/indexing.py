"""Reads a special register, for code that is written with llvmlite."""

from llvmlite import ir

from cuda_codegen.numba_target.lowering.emit import I32, primitive


def read_register(builder: ir.IRBuilder, register: str) -> ir.Value:
    return I32(32) if register == "warpsize" else primitive(builder, f"register_{register}", I32)
