"""`parts_of` and `value_of` for a kind that Numba holds as a struct with one member for each part."""

from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba.core import cgutils
from numba.core.base import BaseContext

from cuda_codegen.semantics.data import Kind


def members_of(
    kind: Kind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return [builder.extract_value(value, index) for index in range(len(kind.part_types()))]


def struct_of(kind: Kind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]) -> ir.Value:
    return cgutils.make_anonymous_struct(builder, [next(parts) for _ in kind.part_types()])
