"""threadIdx and its kin, grid() and gridsize()."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.datamodel import models
from numba.core.typing.templates import AttributeTemplate

from cuda_codegen.language import indexing as stubs
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.lowering.emit import I32, I64, primitive
from cuda_codegen.numba_target.registry import Call, rule


def read_register(builder: ir.IRBuilder, register: str) -> ir.Value:
    family = "cluster" if "cluster" in register else "register"
    return I32(32) if register == "warpsize" else primitive(builder, f"{family}_{register}", I32)


class Dim3(types.Type):
    """The type of `threadIdx` and its kin."""

    def __init__(self) -> None:
        super().__init__("Dim3")


@registry.typing.register_attr
class _Dim3Attributes(AttributeTemplate):
    key = Dim3

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return types.int32 if name in ("x", "y", "z") else None


@registry.lowering.lower_constant(Dim3)
def _read_dim3(context: Any, builder: Any, kind: Any, stub: stubs.Dim3) -> Any:
    return cgutils.make_anonymous_struct(
        builder, [read_register(builder, f"{stub.register}_{axis}") for axis in "xyz"]
    )


@registry.lowering.lower_getattr_generic(Dim3)
def _dim3_axis(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    return builder.extract_value(value, "xyz".index(name))


registry.models.register(
    Dim3, lambda manager, kind: models.StructModel(manager, kind, [(a, types.int32) for a in "xyz"])
)
registry.VALUE_TYPES.update({stubs.Dim3: lambda _: Dim3(), stubs.Register: lambda _: types.int32})


def _along_axes(ndim: Any, blocks: str, with_thread: bool) -> Call:
    count = getattr(ndim, "literal_value", None)
    if count not in (1, 2, 3):
        raise errors.RequireLiteralValue(
            f"the argument of grid() and gridsize() must be the constant 1, 2 or 3, not {ndim}"
        )

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = []
        for axis in "xyz"[:count]:
            block, width, thread = (
                builder.sext(read_register(builder, f"{r}_{axis}"), I64) for r in (blocks, "ntid", "tid")
            )
            start = builder.mul(block, width)
            values.append(builder.add(start, thread) if with_thread else start)
        return values[0] if count == 1 else cgutils.pack_array(builder, values)

    return Call(types.int64 if count == 1 else types.UniTuple(types.int64, count), (ndim,), emit)


rule(stubs.grid)(lambda ndim: _along_axes(ndim, "ctaid", with_thread=True))
rule(stubs.gridsize)(lambda ndim: _along_axes(ndim, "nctaid", with_thread=False))
