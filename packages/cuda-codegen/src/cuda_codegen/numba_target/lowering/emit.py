"""Small helpers for writing LLVM IR."""

from typing import Any

from llvmlite import ir

from cuda_codegen.ir.primitives import PREFIX, Effect, family_of

I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64, VOID = ir.FloatType(), ir.DoubleType(), ir.VoidType()
BYTES = I8.as_pointer()


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value, attribute: str = "") -> ir.Value:
    """Calls a function that another module defines."""
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(result, [arg.type for arg in args]), name)
        for word in ("nounwind", *attribute.split()):
            function.attributes.add(word)
    return builder.call(function, args)


def primitive(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    family = family_of(PREFIX + name)
    assert family
    if hasattr(builder, "checks") and family.effect in (Effect.ATOMIC, Effect.FENCE, Effect.WAIT):
        primitive(builder, "check_stop", VOID)  # the thread that this one waits for may have had a fault
    attribute = {Effect.PURE: "readnone", Effect.WAIT: "convergent"}.get(family.effect, "")
    args = tuple(builder.bitcast(arg, BYTES) if arg.type.is_pointer else arg for arg in args)
    return call(builder, PREFIX + name, result, *args, attribute=attribute)


def raise_if(context: Any, builder: ir.IRBuilder, condition: ir.Value, kind: type, message: str) -> None:
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, kind, (message,))
