"""Keeps the GPU's approximate instructions from being computed at compile time in only some variants.

    %y = float call(__nv_expf, pure) %x     ->     %h = float call(opaque_float, pure) %x
                                                   %y = float call(__nv_expf, pure) %h

libNVVM and ptxas both fold `ex2.approx` and its kin with the host's arithmetic, which can differ from the
hardware's in the last bit. So an argument that launch facts could turn into a constant is hidden from both.
"""

from cuda_codegen.analysis.accesses import LOADS, Accesses
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Call, Op, callee_name, primitive
from cuda_codegen.ir.types import F32, F64
from cuda_codegen.ir.values import Constant, Value

_IN_BOTH_PRECISIONS = """acos acosh asin asinh atan atanh cbrt cosh cyl_bessel_i0 cyl_bessel_i1 erf erfc
    erfcinv erfcx erfinv hypot j0 j1 jn lgamma norm3d norm4d normcdf normcdfinv pow rcbrt rhypot rnorm3d
    rnorm4d rsqrt tan tanh tgamma y0 y1 yn"""
_IN_ONE = "exp10f exp2f expf expm1f frsqrt_rn log log10 log1p log2 sinhf"
_APPROXIMATE = {*_IN_ONE.split(), *(name + f for name in _IN_BOTH_PRECISIONS.split() for f in ("", "f"))}
_FLOATS = (F32, F64)
_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "fneg", "fpext", "fptrunc"})


def is_approximate(symbol: str) -> bool:
    """Whether an approximate instruction reaches this function's result."""
    name = symbol.removeprefix("__nv_")
    return name != symbol and (name in _APPROXIMATE or name.startswith("fast_"))


def _alike_in_all_variants(module: Module, function: Function) -> set[Value]:
    """The values that are constants in every variant, or in none."""
    constant = {operand for op in function.ops() for operand in op.operands if isinstance(operand, Constant)}
    alike: set[Value] = set(constant)
    for op in function.ops():
        computes = op.code not in ("phi", "alloca", *LOADS) and not op.has_effect
        if computes and op.operands and alike.issuperset(op.operands):
            alike.add(op)

    accesses = Accesses(module, function)
    given = function.parameters if function is module.entry else []
    unwritten = set(given) - accesses.written
    floats = [op for op in function.ops() if op.type in _FLOATS and op not in alike]
    unknown: set[Value] = {*floats, *given}

    def stays_unknown(op: Op) -> bool:
        name = callee_name(op)
        if op.code in LOADS:  # a store to the same array could be forwarded
            roots = accesses.roots(op.operands[0])
            return bool(roots) and roots <= unwritten
        if op.code in _ARITHMETIC or name.startswith("llvm.fma."):
            return not unknown.isdisjoint(op.operands)
        if name.startswith("__nv_"):
            settled = all(each in alike or (each in unknown and each.type in _FLOATS) for each in op.operands)
            return settled or (is_approximate(name) and len(op.operands) == 1)
        if op.code == "select":
            return unknown.issuperset(op.operands[1:])
        return op.code == "phi" and unknown.issuperset(op.operands)

    changed = True
    while changed:
        changed = False
        for op in floats:
            if op in unknown and not stays_unknown(op):
                unknown.remove(op)
                changed = True
    return alike | unknown


def hide_approximated_arguments(module: Module) -> None:
    """Must see the module before any fact does."""
    for function in module.functions.values():
        calls = {call for call in function.calls() if is_approximate(call.callee.name)}
        alike = _alike_in_all_variants(module, function) if calls else set()
        if not calls:
            continue
        for block in function.all_blocks():
            ops, block.ops = block.ops, []
            for op in ops:
                for position, value in enumerate(op.operands if op in calls else ()):
                    if value.type in _FLOATS and value not in alike:
                        opaque = primitive(f"opaque_{value.type}", value.type, value.type)
                        op.operands[position] = hidden = Call(opaque, [value]).at(op.location)
                        block.ops.append(hidden)
                block.ops.append(op)
