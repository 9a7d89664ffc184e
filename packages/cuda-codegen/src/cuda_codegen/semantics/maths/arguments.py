"""Converts the arguments of a mathematical function to the types that its formula takes."""

from collections.abc import Sequence

from cuda_codegen.ir.types import I64
from cuda_codegen.semantics.numbers import Complex, Num, cast_with_origin, float_for

Scalar = Num | Complex


def as_floats(*values: Num) -> list[Num]:
    """In their common type."""
    kind = float_for(*values)
    return [cast_with_origin(value, kind) for value in values]


def in_64_bits(value: Num) -> Num:
    """Of the integers, only a uint64 stays unsigned."""
    return value.to(I64, signed=value.signed or value.bits < 64)


def known_as(name: str, results: Sequence[Num], arguments: Sequence[Num]) -> list[Num]:
    """Marks a formula's results, whose derivatives are then the function's own, also where the formula takes
    a short cut. No result may be a product, which could then not be fused."""
    values = [each.ir for each in (*arguments, *results)]
    return [
        result.like(
            result.code.primitive(f"known_{name}_{part}_{result.ir.type}", result.ir.type, result.ir, *values)
        )
        for part, result in enumerate(results)
    ]
