"""Keeps the GPU's approximate instructions from being computed at compile time in only some variants.

libNVVM and ptxas both fold `ex2.approx` and its kin with the host's arithmetic, which can differ from the
hardware's in the last bit. So an argument that launch facts could turn into a constant first passes through
an operation that neither can see through.
"""

from collections.abc import Callable

from cuda_codegen.ir.primitives import PREFIX, Declaration, Effect, Family
from cuda_codegen.ir.primitives.table import FAMILIES
from cuda_codegen.optimizer.accesses import Accesses
from cuda_codegen.optimizer.ir import Function, Instruction, Module

_IN_BOTH_PRECISIONS = """acos acosh asin asinh atan atanh cbrt cosh cyl_bessel_i0 cyl_bessel_i1 erf erfc
    erfcinv erfcx erfinv hypot j0 j1 jn lgamma norm3d norm4d normcdf normcdfinv pow rcbrt rhypot rnorm3d
    rnorm4d rsqrt tan tanh tgamma y0 y1 yn"""
_IN_ONE = "exp10f exp2f expf expm1f frsqrt_rn log log10 log1p log2 sinhf"
_APPROXIMATE = {*_IN_ONE.split(), *(name + f for name in _IN_BOTH_PRECISIONS.split() for f in ("", "f"))}
_FLOATS = ("float", "double")
_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "fneg", "fpext", "fptrunc"})


def is_approximate(symbol: str) -> bool:
    """Whether an approximate instruction reaches this function's result."""
    name = symbol.removeprefix("__nv_")
    return name != symbol and (name in _APPROXIMATE or name.startswith("fast_"))


def _on_gpu(declaration: Declaration, _: str) -> str:
    """Flips no bit, since shared memory is smaller than 2 GiB. One instruction for each word."""
    kind = declaration.result
    zero = ".reg .b32 zero; mov.u32 zero, %dynamic_smem_size; shr.u32 zero, zero, 31;"
    flip, registers = {
        "float": ("xor.b32 $0, $1, zero;", "=f,f"),
        "double": (".reg .b64 wide; mov.b64 wide, {zero, zero}; xor.b64 $0, $1, wide;", "=d,d"),
    }[kind]
    assembly = f'asm "{{ {zero} {flip} }}", "{registers}"'
    return f"%r = call {kind} {assembly}({kind} %a) readnone nounwind\nret {kind} %r"


FAMILIES["opaque"] = Family(Effect.PURE, _on_gpu, lambda declaration, _: f"ret {declaration.result} %a")


def _alike_in_all_variants(module: Module, function: Function, is_entry: bool) -> Callable[[str], bool]:
    """A value is so if it is a constant in every variant, or in none."""
    constant: set[str] = set()

    def is_constant(value: str) -> bool:
        return value[0] != "%" or value in constant

    for instruction in function.instructions():
        computes = instruction.op not in ("phi", "load", "alloca") and not module.has_effect(instruction)
        if computes and instruction.args and all(map(is_constant, instruction.args)):
            constant.add(instruction.name)

    accesses = Accesses(module, function)
    unwritten = function.parameters.keys() - accesses.written if is_entry else set()
    floats = [i for i in function.instructions() if i.type in _FLOATS and i.name not in constant]
    unknown = {i.name for i in floats} | (function.parameters.keys() if is_entry else set())

    def stays_unknown(instruction: Instruction) -> bool:
        op, args = instruction.op, instruction.args
        if op == "load":  # a store to the same array could be forwarded
            return bool(accesses.roots[args[0]]) and accesses.roots[args[0]] <= unwritten
        if op in _ARITHMETIC or instruction.detail.startswith("llvm.fma."):
            return not unknown.isdisjoint(args)
        if op == "call" and instruction.detail.startswith("__nv_"):
            operands = zip(args, instruction.types, strict=True)
            known = all(is_constant(arg) or (arg in unknown and kind in _FLOATS) for arg, kind in operands)
            return known or (is_approximate(instruction.detail) and len(args) == 1)
        return op in ("phi", "select") and unknown.issuperset(args[op == "select" :])

    while lost := {i.name for i in floats if i.name in unknown and not stays_unknown(i)}:
        unknown -= lost
    return lambda value: value in unknown or is_constant(value)


def hide_arguments(module: Module, entry: str) -> None:
    """Must see the module before any fact does."""
    for function in module.functions.values():
        if not any(i.op == "call" and is_approximate(i.detail) for i in function.instructions()):
            continue
        is_alike, count = _alike_in_all_variants(module, function, function.name == entry), 0
        for block in function.blocks.values():
            for call in [i for i in block if i.op == "call" and is_approximate(i.detail)]:
                for position, (arg, kind) in enumerate(zip(call.args, call.types, strict=True)):
                    if kind in _FLOATS and not is_alike(arg):
                        name, value = f"{PREFIX}opaque_{kind}", f"%opaque{count}"
                        module.declarations[name] = Declaration(name, kind, (kind,))
                        module.pure.add(name)
                        hidden = Instruction("call", value, kind, [arg], [kind], name, location=call.location)
                        block.insert(block.index(call), hidden)
                        call.args[position], count = value, count + 1
