"""Calls of primitives from code that no builtin writes: an entry point, and the marks of checked code."""

from llvmlite import ir
from numba.core import cgutils

from cuda_codegen.ir import ops
from cuda_codegen.ir.types import Type
from cuda_codegen.numba_target.adapter.replay import llvm_type, our_type


def primitive(builder: ir.IRBuilder, name: str, result: Type, *arguments: ir.Value) -> ir.Value:
    """Each pointer among the arguments is an `i8*`."""
    callee = ops.primitive(name, result, *(our_type(each.type) for each in arguments))
    kind = ir.FunctionType(llvm_type(result), [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, callee.name)
    function.attributes.add("nounwind")
    if callee.pure:
        function.attributes.add("readnone")
    return builder.call(function, arguments)
